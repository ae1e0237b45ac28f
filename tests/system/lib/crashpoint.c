/* crashpoint.c - preloaded into the daemon, kills it around every step that it records
 *
 * The first time that a commit would store some step of an operation, SIGKILL comes just before
 * it, which loses whatever the daemon had learned. The second time it comes just after, when the
 * intent is on disk and nothing has been done about it. Each crash leaves a file, named for it, in
 * the folder CRASHPOINTS.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int RowFn(void *arg, int columns, char **values, char **names);
typedef int ExecFn(sqlite3 *db, const char *sql, RowFn *callback, void *arg, char **errmsg);

static const char STEPS[] =
    "SELECT kind || '.' || coalesce(json_extract(body, '$.purpose') || '.', '') || step "
    "FROM operations WHERE NOT retired AND kind IN ('pit-stop', 'set-update', 'rollout', 'berth') "
    "UNION ALL SELECT 'estate.' || json_extract(body, '$.state') || '.' || "
    "replace(coalesce(substr(json_extract(body, '$.step'), -60), ''), '/', '.') || "
    "CASE WHEN json_extract(body, '$.ticket') NOTNULL THEN '.accepted' "
    "WHEN json_extract(body, '$.unanswered') NOTNULL THEN '.asked' ELSE '' END "
    "FROM operations WHERE NOT retired AND kind = 'estate'";

__attribute__((constructor)) static void spare_children(void)
{
    unsetenv("LD_PRELOAD");
}

typedef struct {
    const char *when;
    bool is_new;
} Point;

static int note_step(void *arg, int columns __attribute__((unused)), char **values,
                     char **names __attribute__((unused)))
{
    Point *point = arg;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s.%s", getenv("CRASHPOINTS"), values[0], point->when);

    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd >= 0) {
        point->is_new = true;
        close(fd);
    }
    return 0;
}

static void crash_if_new(ExecFn *exec, sqlite3 *db, const char *when)
{
    Point point = {when, false};

    exec(db, STEPS, note_step, &point, NULL);
    if (point.is_new)
        raise(SIGKILL);
}

int sqlite3_exec(sqlite3 *db, const char *sql, RowFn *callback, void *arg, char **errmsg)
{
    ExecFn *exec = (ExecFn *)dlsym(RTLD_NEXT, "sqlite3_exec");
    bool commits = strcmp(sql, "COMMIT") == 0;

    if (commits)
        crash_if_new(exec, db, "before");

    int status = exec(db, sql, callback, arg, errmsg);

    if (commits)
        crash_if_new(exec, db, "after");
    return status;
}
