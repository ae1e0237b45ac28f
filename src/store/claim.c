#include "store/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { NOTE_BYTES = 4096 };

int claim_take(const char *home, Error **err)
{
    int fd =
        g_mkdir_with_parents(home, 0700) == 0 ? open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    if (errno == EWOULDBLOCK) {
        g_auto(Note) note = note_read(home);
        g_autofree char *who = g_strdup_printf(" (process %" G_GINT64_FORMAT ")", note.pid);

        error_set(err, ERR_CONFLICT, "Stop that one first, or set another PITCREW_HOME.",
                  "another daemon%s is using %s", note.pid ? who : "", home);
    } else {
        error_set(err, ERR_FAILED, "Set PITCREW_HOME to a local folder that you can write.",
                  "cannot use %s: %s", home, g_strerror(errno));
    }
    if (fd >= 0)
        close(fd);
    return -1;
}

Note note_read(const char *home)
{
    g_autofree char *path = g_build_filename(home, CLAIM_NOTE, NULL);
    g_autoptr(json_t) body = json_load_file(path, 0, NULL);
    const char *cause = json_text_at(body, "trouble.error.cause");

    return (Note){
        json_int_at(body, "pid"), json_int_at(body, "serial"),
        cause ? error_new(ERR_FAILED, json_text_at(body, "trouble.error.remedy"), "%s", cause)
              : NULL};
}

void note_clear(Note *note)
{
    g_clear_pointer(&note->trouble, error_free);
}

void note_write(const char *home, int64_t serial, const Error *trouble)
{
    g_autofree char *path = g_build_filename(home, CLAIM_NOTE, NULL);
    g_autoptr(json_t) body = json_pack("{si sI so?}", "pid", getpid(), "serial", (json_int_t)serial,
                                       "trouble", trouble ? error_to_json(trouble) : NULL);
    g_autofree char *text = json_format(body, false);
    g_autofree char *padded = g_strdup_printf("%-*s\n", NOTE_BYTES - 1, text);
    int fd = strlen(padded) == NOTE_BYTES ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;

    if (fd < 0)
        return;
    /* Half a note reads as none, and there is nobody to tell. */
    G_GNUC_UNUSED ssize_t written = write(fd, padded, NOTE_BYTES);

    close(fd);
}
