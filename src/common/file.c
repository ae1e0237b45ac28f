#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define UTF8_MARK "\xef\xbb\xbf"
#define DOS_END_OF_FILE '\x1a'

/* Stops soon after max_bytes, so that an endless stream is refused too. Returns errno or 0. */
static int read_some(int fd, size_t max_bytes, GString *bytes)
{
    char chunk[16384];

    while (bytes->len <= max_bytes) {
        ssize_t count = read(fd, chunk, sizeof chunk);

        if (count == 0)
            break;
        if (count > 0)
            g_string_append_len(bytes, chunk, count);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static int read_path(const char *path, size_t max_bytes, GString *bytes)
{
    if (strcmp(path, "-") == 0)
        return read_some(STDIN_FILENO, max_bytes, bytes);

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0)
        return errno;

    int problem = read_some(fd, max_bytes, bytes);

    close(fd);
    return problem;
}

static const char *guess_encoding(const GString *bytes)
{
    const char *start = bytes->str;

    if (bytes->len >= 4 && memcmp(start, "\xff\xfe\0\0", 4) == 0)
        return "UTF-32LE";
    if (bytes->len >= 4 && memcmp(start, "\0\0\xfe\xff", 4) == 0)
        return "UTF-32BE";
    /* Without a mark, UTF-16 shows by the zero half of its first character. */
    if (bytes->len >= 2 && (memcmp(start, "\xff\xfe", 2) == 0 || (start[0] && !start[1])))
        return "UTF-16LE";
    if (bytes->len >= 2 && (memcmp(start, "\xfe\xff", 2) == 0 || (!start[0] && start[1])))
        return "UTF-16BE";
    return g_utf8_validate(start, (gssize)bytes->len, NULL) ? "UTF-8" : "WINDOWS-1252";
}

/* NULL unless the bytes are text. */
static char *decode(const GString *bytes)
{
    gsize length = 0;
    g_autofree char *text = g_convert(bytes->str, (gssize)bytes->len, "UTF-8",
                                      guess_encoding(bytes), NULL, &length, NULL);

    return text && strlen(text) == length ? g_steal_pointer(&text) : NULL;
}

/* In place. A lone CR is a line end too, and CR CR LF is one that was converted twice. */
static char *tidy(char *text)
{
    const char *from = text;
    char *to = text;

    while (strncmp(from, UTF8_MARK, strlen(UTF8_MARK)) == 0)
        from += strlen(UTF8_MARK);
    for (; *from && !(from[0] == DOS_END_OF_FILE && !from[1]); from++) {
        if (strncmp(from, "\r\n", 2) != 0 && strncmp(from, "\r\r\n", 3) != 0)
            *to++ = *from == '\r' ? '\n' : *from;
    }
    *to = '\0';
    return text;
}

char *file_read_text(const char *path, size_t max_bytes, Error **err)
{
    const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
    g_autoptr(GString) bytes = g_string_new(NULL);
    int problem = read_path(path, max_bytes, bytes);

    if (problem) {
        error_set(err, ERR_INVALID, "Give the path of a file that you may read.",
                  "cannot read %s: %s", name, g_strerror(problem));
        return NULL;
    }
    if (bytes->len > max_bytes) {
        error_set(err, ERR_INVALID, "Check that this is the file that you meant.",
                  "%s is larger than the limit of %zu bytes", name, max_bytes);
        return NULL;
    }
    char *text = decode(bytes);

    if (!text) {
        error_set(err, ERR_INVALID, "Save it as plain text in UTF-8.", "%s is not a text file",
                  name);
        return NULL;
    }
    return tidy(text);
}

char *file_read_regular(const char *path, size_t max_bytes, Error **err)
{
    struct stat status;

    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
        error_set(err, ERR_INVALID, "Save the text in a file, and give that file's path.",
                  "%s is a pipe, a socket or a device, and not a file", path);
        return NULL;
    }
    return file_read_text(strcmp(path, "-") == 0 ? "./-" : path, max_bytes, err);
}
