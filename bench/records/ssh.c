/* ssh, and the agent behind it. The only scripts that are run are those for Slurm's commands, so
 * nothing is ever installed on this machine. */
#include "standin.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

enum { AGENT_MISSING = 97, SSH_FAILED = 255 };

#define SUDO "sudo -n "
#define LOG_SETTING "SlurmctldLogFile"

/* As many and as long as a GPU node's, since the daemon stores them. A %d differs between nodes. */
static const char *const CHECKS[][2] = {
    {"systemd", "running, with no failed unit"},
    {"boot-errors", "nothing serious (%d warnings)"},
    {"cloud-init", "done"},
    {"mounts", "mounted and answering: /shared, /sched"},
    {"dns", "found big-scheduler"},
    {"time-sync", "chronyd follows PHC0, 0.000%d s fast"},
    {"users", "found user1, user2"},
    {"services", "active: munge, slurmd"},
    {"kernel", "6.1.0 matches *"},
    {"cpu", "96 CPUs are online"},
    {"memory", "1900000 MB, of which %d MB are in use"},
    {"disks", "in order: / has %d MB free, /mnt has 2800000 MB free"},
    {"gpu", "8 GPUs answer, with no retired page and every link up"},
    {"xid", "no new Xid"},
    {"infiniband", "8 ports are active at 400 Gb/s"},
};

static GString *read_input(const Table *table)
{
    GString *input = g_string_new(NULL);
    char chunk[1 << 16];

    table_unlock(table);
    for (ssize_t count = 0; (count = read(STDIN_FILENO, chunk, sizeof chunk)) > 0;) {
        /* An executable is only counted. */
        if (input->len == 0 || input->str[0] != '\x7f')
            g_string_append_len(input, chunk, count);
    }
    table_lock(table);
    return input;
}

/* Each disk has a key of its own. */
static bool present_key(const char *known_hosts, const Node *node)
{
    g_autofree char *key = g_strdup_printf("pinned ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI%043d\n",
                                           node ? node->disks : 0);
    g_autofree char *known = NULL;

    if (g_file_get_contents(known_hosts, &known, NULL, NULL))
        return strcmp(known, key) == 0;

    FILE *file = fopen(known_hosts, "a");

    return file && (fputs(key, file) >= 0) & (fclose(file) == 0);
}

static int run_script(const Table *table, const GString *script)
{
    int fd = memfd_create("script", 0);

    if (!strstr(script->str, "section nodes") && !strstr(script->str, "--states=F,NF") &&
        !strstr(script->str, "--states=PD") && !strstr(script->str, LOG_SETTING))
        return refuse();
    table_unlock(table);
    if (pwrite(fd, script->str, script->len, 0) == (ssize_t)script->len &&
        dup2(fd, STDIN_FILENO) == STDIN_FILENO)
        execl("/bin/sh", "sh", "-s", NULL);
    return SSH_FAILED;
}

static void print_checks(int figure)
{
    for (size_t i = 0; i < G_N_ELEMENTS(CHECKS); i++) {
        printf("%s{\"name\":\"%s\",\"status\":\"pass\",\"detail\":\"", i ? "," : "", CHECKS[i][0]);
        printf(CHECKS[i][1], figure);
        printf("\"}");
    }
}

static void note_check(int number)
{
    g_autofree char *path = g_build_filename(g_getenv("RECORDS"), "checked", NULL);
    FILE *log = fopen(path, "ae");

    if (log) {
        fprintf(log, "%d\n", number);
        fclose(log);
    }
}

static int inspect(const Table *table, Node *node, const char *request)
{
    bool with_checks = strstr(request, "\"checks\":") != NULL;

    node->marks += strstr(request, "\"renew_disk_id\":true") != NULL;
    node->checked |= with_checks;
    if (with_checks)
        note_check(node_number(table, node));
    printf("{\"vm_id\":\"%1$s\",\"disk_id\":\"%1$.24s%2$06d%3$06d\",\"boot_id\":\"%1$.24s%4$012d\","
           "\"image\":\"pitcrew:sandbox:hpc:%5$s\",\"job_steps\":%6$d,",
           node->vm_id, node->disks, node->marks, node->boots, node->version, node->job != 0);
    printf("\"kernel\":\"6.1.0\",\"architecture\":\"x64\",\"slurm_version\":\"24.11.5\","
           "\"os_release\":\"Records 1\",\"mounts\":[\"/shared\",\"/sched\"],\"events\":[],"
           "\"kernel_cursor\":\"%s:%ld\",\"checks\":[",
           node->vm_id, (long)time(NULL));
    if (with_checks)
        print_checks(node_number(table, node) + (int)(time(NULL) % 1000));
    printf("]}\n");
    return 0;
}

static int visit(const Table *table, Node *node, const char *command, const GString *input)
{
    if (strstr(command, "sha256sum")) {
        node->has_agent = true;
        return 0;
    }
    if (strstr(command, "nvidia-smi"))
        return puts("0, NVIDIA H100, 97, 70000, 81559, 61") < 0;
    if (!strstr(command, "exec ") || !strstr(command, "/agent-"))
        return refuse();
    if (!node->has_agent) {
        struct utsname host; /* so that the daemon has an agent for it */

        uname(&host);
        puts(host.machine);
        return AGENT_MISSING;
    }
    if (strstr(command, " logs"))
        return printf("%s is only a record\n", node_address(table, node)) < 0;
    return inspect(table, node, input->str);
}

int run_ssh(const Table *table, char **args)
{
    unsigned count = g_strv_length(args);
    const char *known_hosts = option(args, "-oUserKnownHostsFile=");

    if (count < 2 || !known_hosts)
        return refuse();

    const char *host = args[count - 2], *command = args[count - 1];
    Node *node = node_at(table, host);
    bool scripted = strstr(command, "exec /bin/sh -s") != NULL;
    /* Some streams never end their input. */
    g_autoptr(GString) input = node || scripted ? read_input(table) : NULL;

    if (node && !node->on) {
        fprintf(stderr, "ssh: connect to host %s port 22: Connection refused\n", host);
        return SSH_FAILED;
    }
    if (!present_key(known_hosts, node)) {
        fputs("Host key verification failed.\n", stderr);
        return SSH_FAILED;
    }
    if (scripted)
        return run_script(table, input);
    if (!node && g_str_has_prefix(command, SUDO) && strstr(command, LOG_SETTING)) {
        table_unlock(table);
        execl("/bin/sh", "sh", "-c", command + strlen(SUDO), NULL);
    }
    return node ? visit(table, node, command, input) : refuse();
}
