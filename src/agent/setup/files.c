/* files.c - the kit's ready-made files, and what systemd must know before Slurm is installed */
#include "agent/setup/stages.h"
#include "agent/setup/unit.h"
#include "common/text.h"

/* {path: the hash of what we wrote there} */
#define WRITTEN_FILE SETUP_DIR "/files.json"
#define RESTART_KEY_FILE SETUP_DIR "/restart-key"
/* Not on-failure: a daemon that rejects its files must stay down, for set-up to see that. */
#define AFTER_A_CRASH "\n[Service]\nRestart=on-abnormal\nRestartSec=2\n"

/* Through env, since SELinux lets systemd run nothing under /var/lib. */
static const char BOOT_SERVICE[] = "[Unit]\n"
                                   "Description=Pitcrew: host name, mounts and scratch space\n"
                                   "Wants=network-online.target\n"
                                   "After=network-online.target cloud-config.service\n"
                                   "Before=nfs-server.service mariadb.service\n"
                                   "ConditionPathExists=" NODE_STATE_DIR "/agent\n"
                                   "\n"
                                   "[Service]\n"
                                   "Type=oneshot\n"
                                   "ExecStart=/usr/bin/env " NODE_STATE_DIR "/agent setup boot\n"
                                   "\n"
                                   "[Install]\n"
                                   "WantedBy=multi-user.target\n";

/* Prologs and the like are read each time that they run. */
static const char *debt_of(const char *path)
{
    return g_str_has_prefix(path, SLURM_ETC "/") &&
                   (g_str_has_suffix(path, ".conf") || g_str_has_suffix(path, ".lua"))
               ? DEBT_RECONFIGURE
               : NULL;
}

static bool is_kept_in_line(const json_t *file)
{
    return !json_bool_at(file, "directory") && !json_bool_at(file, "once");
}

/* A file that is neither what we last wrote nor what we are about to is somebody's work. */
static bool was_edited(Run *run, const File *file, const json_t *written)
{
    const char *last = json_string_value(json_object_get(written, file->path));
    const char *present = memo_hash(run, file->path);

    return last && present && !g_str_equal(present, last) &&
           !text_equal(memo_read(run, file->path), file->content);
}

static void restore(Run *run, File file)
{
    const char *copy = run_text(run, "%s.edited", file.path);

    if (!run_change(run, "restore %s (the edited file is kept as %s)", file.path, copy))
        return;
    run_tool(run, ARGV("cp", "-pT", "--remove-destination", run_path(run, file.path),
                       run_path(run, copy)));
    file.noted = true;
    ensure_file(run, file);
}

static void apply_one(Run *run, const json_t *entry, const json_t *written)
{
    const char *path = json_text_at(entry, "path");
    File file = {path, kit_text(entry, "content", ""),
                 .mode = g_ascii_strtoull(kit_text(entry, "mode", "0"), NULL, 8),
                 .owner = json_text_at(entry, "owner"), .debt = debt_of(path)};

    if (json_bool_at(entry, "directory"))
        ensure_folder(run, path, file.mode ? file.mode : 0755, file.owner);
    else if (is_kept_in_line(entry) && was_edited(run, &file, written))
        restore(run, file);
    else if (is_kept_in_line(entry) || !node_has(run->node, path))
        ensure_file(run, file);
}

void files_apply(Run *run, const json_t *files)
{
    g_autoptr(json_t) written = memo_read_json(run->node, WRITTEN_FILE);
    g_autoptr(json_t) known = written ? json_copy(written) : json_object();
    g_autoptr(json_t) wanted = json_object();

    JSON_EACH (file, files) {
        g_autofree char *hash =
            g_compute_checksum_for_string(G_CHECKSUM_SHA256, kit_text(file, "content", ""), -1);

        if (is_kept_in_line(file))
            json_object_set_new(wanted, json_text_at(file, "path"), json_string(hash));
        else
            json_object_del(known, json_text_at(file, "path"));
    }
    /* Listed before they are written, so that a run that is cut short leaves no stray. */
    json_object_update_missing(known, wanted);
    memo_write_json(run, WRITTEN_FILE, known);
    JSON_EACH (file, files)
        apply_one(run, file, written);
    for (void *at = json_object_iter(known); at; at = json_object_iter_next(known, at)) {
        const char *path = json_object_iter_key(at);

        if (!json_object_get(wanted, path))
            ensure_file(run, (File){path, .debt = debt_of(path)});
    }
    memo_write_json(run, WRITTEN_FILE, wanted);
}

/* Assertions, not dependencies: losing a mount must not stop a daemon that has jobs. */
static const char *mount_assertions(Run *run)
{
    g_autoptr(GString) lines = g_string_new(NULL);

    JSON_EACH (mount, json_at(run->kit, "mounts")) {
        g_auto(GStrv) parts = g_strsplit(json_text_at(mount, "path"), "%", -1);
        g_autofree char *path = g_strjoinv("%%", parts);

        g_string_append_printf(lines, "AssertPathIsMountPoint=%s\n", path);
    }
    return run_text(run, "%s", lines->str);
}

static void ensure_drop_in(Run *run, const char *unit, const char *more)
{
    ensure_file(run, (File){run_text(run, UNIT_DIR "/%s.service.d/pitcrew.conf", unit),
                            run_text(run,
                                     "[Unit]\nConditionPathExists=%s\nAfter=" BOOT_UNIT
                                     " munge.service\n%s",
                                     unit_gate(run, unit), more),
                            .debt = DEBT_SYSTEMD});
}

void stage_files(Run *run)
{
    const char *key = kit_text(run->kit, "slurm.restart_key", "");

    ensure_file(run, (File){UNIT_DIR "/" BOOT_UNIT, BOOT_SERVICE, .debt = DEBT_SYSTEMD});
    ensure_drop_in(run, "slurmdbd", "After=mariadb.service\n" AFTER_A_CRASH);
    ensure_drop_in(run, "slurmctld",
                   "After=slurmdbd.service\nAssertPathIsMountPoint=" KIT_DATA "\n" AFTER_A_CRASH);
    ensure_drop_in(run, "slurmd",
                   run_text(run, "%s\n[Service]\nEnvironmentFile=-" FIRST_START_FILE "\n",
                            mount_assertions(run)));
    units_reload(run);
    if (!text_equal(memo_read(run, RESTART_KEY_FILE), key)) {
        run_owe(run, kit_has_role(run->kit, "scheduler") ? "slurmctld" : "slurmd");
        memo_write(run, RESTART_KEY_FILE, key);
    }
    files_apply(run, json_at(run->kit, "files"));
}
