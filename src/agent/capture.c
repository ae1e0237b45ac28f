#include "agent/capture.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { ESCAPE = 0x1b, DOS_END_OF_FILE = 0x1a, NO_BREAK_SPACE = 0xa0, BYTE_ORDER_MARK = 0xfeff };

typedef struct {
    const unsigned char *at, *end;
    int width; /* of a code unit */
    bool big_endian;
} Reader;

static gunichar unit_at(const Reader *reader, const unsigned char *at)
{
    gunichar unit = 0;

    for (int i = 0; i < reader->width; i++)
        unit = unit << 8 | at[reader->big_endian ? i : reader->width - 1 - i];
    return unit;
}

/* A wide encoding shows by its mark, or by the zeros in two characters of ASCII. */
static bool fits(const Reader *reader)
{
    if (reader->end - reader->at < 2L * reader->width)
        return false;

    gunichar first = unit_at(reader, reader->at);
    gunichar second = unit_at(reader, reader->at + reader->width);

    return first == BYTE_ORDER_MARK || (first && first < 0x80 && second && second < 0x80);
}

static Reader reader_for(const char *bytes, size_t length)
{
    Reader reader = {(const unsigned char *)bytes, (const unsigned char *)bytes + length};

    for (reader.width = 4; reader.width > 1; reader.width /= 2) {
        for (int big = 0; big <= 1; big++) {
            reader.big_endian = big;
            if (fits(&reader))
                return reader;
        }
    }
    return reader;
}

/* A byte that is not UTF-8 is read as Latin-1. */
static gunichar next_narrow(Reader *reader)
{
    gunichar c = *reader->at < 0x80 ? *reader->at
                                    : g_utf8_get_char_validated((const char *)reader->at,
                                                                reader->end - reader->at);

    if (!g_unichar_validate(c))
        return *reader->at++;
    reader->at = (const unsigned char *)g_utf8_next_char(reader->at);
    return c;
}

static gunichar next_wide(Reader *reader)
{
    gunichar c = unit_at(reader, reader->at);

    reader->at += reader->width;
    if (c >> 10 == 0xd800 >> 10 && reader->end - reader->at >= reader->width) {
        c = 0x10000 + ((c & 0x3ff) << 10 | (unit_at(reader, reader->at) & 0x3ff));
        reader->at += reader->width;
    }
    return g_unichar_validate(c) ? c : 0xfffd;
}

char *capture_decode(const char *bytes, size_t length)
{
    Reader reader = reader_for(bytes, length);
    GString *text = g_string_sized_new(length);
    bool in_colour = false;

    for (gunichar c = 0, last = 0; reader.end - reader.at >= reader.width; last = c) {
        c = reader.width == 1 ? next_narrow(&reader) : next_wide(&reader);
        if (last == ESCAPE && c == '[')
            in_colour = true;
        else if (in_colour && c >= ' ')
            in_colour = c < '@';
        else if ((c == '\r' || c == '\n') && last != '\r')
            g_string_append_c(text, '\n');
        else if (c == NO_BREAK_SPACE)
            g_string_append_c(text, ' ');
        else if (c >= 0x80 && c != BYTE_ORDER_MARK)
            g_string_append_unichar(text, c);
        else if (c < 0x80 && c && c != '\r' && c != '\n' && c != ESCAPE && c != DOS_END_OF_FILE)
            g_string_append_c(text, (char)c);
    }
    return g_string_free(text, FALSE);
}

/* Returns 0 or an errno. */
static int read_stream(FILE *stream, size_t max_bytes, GString *bytes)
{
    char chunk[16384];
    struct stat status;

    if (fstat(fileno(stream), &status) == 0 && (size_t)status.st_size > max_bytes)
        return EFBIG;
    while (!feof(stream) && !ferror(stream) && bytes->len <= max_bytes)
        g_string_append_len(bytes, chunk, (gssize)fread(chunk, 1, sizeof chunk, stream));
    if (ferror(stream))
        return errno;
    return bytes->len > max_bytes ? EFBIG : 0;
}

static int read_path(const char *path, size_t max_bytes, GString *bytes)
{
    if (g_str_equal(path, "-"))
        return read_stream(stdin, max_bytes, bytes);

    FILE *stream = fopen(path, "re");

    if (!stream)
        return errno;

    int problem = read_stream(stream, max_bytes, bytes);

    fclose(stream);
    return problem;
}

static char *within_most_lines(char *text, const char *name, Error **err)
{
    size_t lines = 0;

    for (const char *at = text; *at; at++)
        lines += *at == '\n';
    if (lines <= CAPTURE_MOST_LINES)
        return text;
    error_set(err, ERR_INVALID, "Give only the part that matters.", "%s has more than %d lines",
              name, CAPTURE_MOST_LINES);
    g_free(text);
    return NULL;
}

char *capture_read(const char *path, size_t max_bytes, Error **err)
{
    const char *name = g_str_equal(path, "-") ? "standard input" : path;
    g_autoptr(GString) bytes = g_string_new(NULL);
    int problem = read_path(path, max_bytes, bytes);

    if (problem == EFBIG)
        error_set(err, ERR_INVALID, "Give only the part that matters.",
                  "%s is larger than the limit of %zu MiB", name, max_bytes >> 20);
    else if (problem)
        error_set(err, ERR_INVALID, "Give the path of a file that you may read.",
                  "cannot read %s: %s", name, strerror(problem));
    else if (g_str_has_prefix(bytes->str, "\x1f\x8b"))
        error_set(err, ERR_INVALID, "Unpack it with gunzip first.", "%s is compressed", name);
    else
        return within_most_lines(capture_decode(bytes->str, bytes->len), name, err);
    return NULL;
}
