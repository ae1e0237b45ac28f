/* accounting.c - slurmdbd, on the site's database or on a MariaDB on the data disk
 *
 * slurmctld registers the cluster when it first connects. Nothing here ever drops data.
 */
#include <string.h>

#include "agent/setup/install.h"
#include "agent/setup/stages.h"
#include "agent/setup/unit.h"

#define DATABASE_DIR KIT_SLURM_DATA "/mariadb"
#define DATABASE_NAME "slurm_acct_db"
#define GRANTS_FILE SLURM_ETC "/mariadb-grants.sql"
#define CA_FILE SLURM_ETC "/database-ca.pem"

/* The sizes are those that Slurm's accounting guide asks for at the least. */
static const char SERVER_CONF[] = "[mysqld]\n"
                                  "datadir=" DATABASE_DIR "\n"
                                  "init_file=" GRANTS_FILE "\n"
                                  "bind_address=127.0.0.1\n"
                                  "skip_name_resolve\n"
                                  "innodb_buffer_pool_size=1G\n"
                                  "innodb_log_file_size=64M\n"
                                  "innodb_lock_wait_timeout=900\n";

/* From the munge key, so that a new scheduler knows it without anybody's having kept it. */
static const char *local_password(Run *run)
{
    const char *key = json_text_at(run->kit, "munge_key");
    g_autofree char *digest = g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)key,
                                                        strlen(key), "mariadb", -1);

    return run_text(run, "%s", digest);
}

static void ensure_database_files(Run *run)
{
    const char *draft = run_path(run, DATABASE_DIR ".new");

    if (!node_has(run->node, DATABASE_DIR) && run_change(run, "make a database in " DATABASE_DIR)) {
        run_tool(run, ARGV("rm", "-rf", draft));
        run_tool(
            run,
            ARGV(run_has_tool("mariadb-install-db") ? "mariadb-install-db" : "mysql_install_db",
                 "--no-defaults", "--user=mysql", run_text(run, "--datadir=%s", draft),
                 "--skip-test-db", "--skip-name-resolve",
                 "--auth-root-authentication-method=socket", "--innodb-log-file-size=64M"));
        if (run_ask(run, ARGV("selinuxenabled")))
            run_tool(run, ARGV("chcon", "-R", "-t", "mysqld_db_t", draft));
        run_tool(run, ARGV("mv", "-T", draft, run_path(run, DATABASE_DIR)));
    }
    /* Another image may give the account another number. */
    ensure_folder(run, DATABASE_DIR, 0700, "mysql");
}

static void ensure_mariadb(Run *run)
{
    const char *password = local_password(run);

    if (!run_has_tool("mariadb-install-db") && !run_has_tool("mysql_install_db"))
        install(run, "MariaDB", (Packages){ARGV("mariadb-server"), ARGV("mariadb-server")});
    ensure_database_files(run);
    ensure_file(run,
                (File){GRANTS_FILE,
                       run_text(run,
                                "CREATE OR REPLACE USER slurm@'127.0.0.1' IDENTIFIED BY '%s';\n"
                                "GRANT ALL ON " DATABASE_NAME ".* TO slurm@'127.0.0.1';\n",
                                password),
                       .mode = 0400, .owner = "mysql", .debt = "mariadb"});
    ensure_file(run, (File){node_has(run->node, "/etc/my.cnf.d")
                                ? "/etc/my.cnf.d/zz-pitcrew.cnf"
                                : "/etc/mysql/mariadb.conf.d/zz-pitcrew.cnf",
                            SERVER_CONF, .debt = "mariadb"});
    ensure_file(run, (File){UNIT_DIR "/mariadb.service.d/pitcrew.conf",
                            "[Unit]\nAssertPathIsMountPoint=" KIT_DATA "\n", .debt = DEBT_SYSTEMD});
    unit_ensure_running(run, "mariadb");
}

/* In Slurm's files, # begins a comment even between quotes. */
static void add_setting(GString *conf, const char *key, const char *value)
{
    g_string_append_printf(conf, "%s=\"", key);
    for (; *value; value++)
        g_string_append_printf(conf, strchr("#\\", *value) ? "\\%c" : "%c", *value);
    g_string_append(conf, "\"\n");
}

static char *slurmdbd_conf(Run *run, const json_t *database)
{
    int64_t port = json_int_at(database, "port");
    GString *conf = g_string_new("AuthType=auth/munge\n"
                                 "DbdHost=localhost\n"
                                 "SlurmUser=slurm\n"
                                 "LogFile=" SLURM_LOGS "/slurmdbd.log\n"
                                 "StorageType=accounting_storage/mysql\n");

    add_setting(conf, "StorageHost", kit_text(database, "host", "127.0.0.1"));
    add_setting(conf, "StorageUser", kit_text(database, "user", "slurm"));
    add_setting(conf, "StoragePass", kit_text(database, "password", local_password(run)));
    add_setting(conf, "StorageLoc", kit_text(database, "name", DATABASE_NAME));
    g_string_append_printf(conf, "StoragePort=%d\n", port ? (int)port : 3306);
    if (json_at(database, "ca"))
        g_string_append(conf, "StorageParameters=SSL_CA=" CA_FILE "\n");
    return g_string_free(conf, FALSE);
}

/* slurmdbd listens only once it has reached the database and made its tables. It tries for ever,
 * so a refusal is read from the end of its log. */
static bool was_refused(const char *log)
{
    g_autoptr(GPtrArray) lines = lines_split(log);

    return lines->len >= 2 && strstr(lines->pdata[lines->len - 2], "Access denied") &&
           strstr(lines->pdata[lines->len - 1], "Trying again");
}

static void await_slurmdbd(Run *run)
{
    /* By then, the end of the log is this start's. */
    int64_t patient_until_us = g_get_monotonic_time() + 15 * SECOND_MS * 1000;
    const char *log = NULL;

    do {
        g_autoptr(Outcome) outcome =
            run_program(run, (Command){ARGV("sacctmgr", "--noheader", "list", "cluster"),
                                       .timeout_ms = 10 * SECOND_MS});

        if (outcome->status == 0)
            return;
        log = memo_read_tail(run, SLURM_LOGS "/slurmdbd.log");
        if (g_get_monotonic_time() > patient_until_us && was_refused(log))
            break;
    } while (unit_is_active(run, "slurmdbd") && run_pause(run, 300));
    run_fail(run, log ? log : unit_journal(run, "slurmdbd"),
             "Check slurm.database, and that the server admits the scheduler.",
             "slurmdbd does not answer");
}

void stage_accounting(Run *run)
{
    const json_t *database = json_at(run->kit, "accounting");

    if (!database) {
        memo_remove(run, unit_gate(run, "slurmdbd"));
        unit_ensure_stopped(run, "slurmdbd");
        return;
    }
    g_autofree char *conf = slurmdbd_conf(run, database);

    if (!json_at(database, "host"))
        ensure_mariadb(run);
    ensure_file(run, (File){CA_FILE, json_text_at(database, "ca"), .debt = "slurmdbd"});
    ensure_file(run, (File){SLURM_ETC "/slurmdbd.conf", conf, .mode = 0600, .owner = "slurm",
                            .debt = "slurmdbd"});
    unit_open_gate(run, "slurmdbd");
    unit_ensure_running(run, "slurmdbd");
    if (!run->dry && !run->failure)
        await_slurmdbd(run);
}
