#include "common/error.h"

#include <stdio.h>

#include "common/text.h"

const char *const ERROR_KIND_NAMES[] = {"failed",    "invalid", "not-found", "denied", "conflict",
                                        "transient", "unknown", "unsafe",    NULL};

G_GNUC_PRINTF(3, 0)
static Error *error_from_list(ErrorKind kind, const char *remedy, const char *format, va_list args)
{
    Error *err = g_new0(Error, 1);
    g_autofree char *cause = g_strdup_vprintf(format, args);

    /* Both may quote any bytes, and "%.40s" may cut a character in two. */
    err->kind = kind;
    err->cause = g_utf8_make_valid(cause, -1);
    err->remedy = remedy ? g_utf8_make_valid(remedy, -1) : NULL;
    return err;
}

Error *error_new(ErrorKind kind, const char *remedy, const char *cause_format, ...)
{
    va_list args;

    va_start(args, cause_format);
    Error *err = error_from_list(kind, remedy, cause_format, args);
    va_end(args);
    return err;
}

void error_set(Error **err, ErrorKind kind, const char *remedy, const char *cause_format, ...)
{
    va_list args;

    if (!err)
        return;
    g_assert(*err == NULL);
    va_start(args, cause_format);
    *err = error_from_list(kind, remedy, cause_format, args);
    va_end(args);
}

Error *error_copy(const Error *err)
{
    return err ? error_new(err->kind, err->remedy, "%s", err->cause) : NULL;
}

void error_free(Error *err)
{
    if (!err)
        return;
    g_free(err->cause);
    g_free(err->remedy);
    g_free(err);
}

void error_print(const char *program, const Error *err)
{
    g_autofree char *cause = text_printable(err->cause);
    g_autofree char *remedy = err->remedy ? text_printable(err->remedy) : NULL;

    fflush(stdout);
    fprintf(stderr, "%s: %s\n", program, cause);
    if (remedy)
        fprintf(stderr, "%s\n", remedy);
}

int error_exit_status(const Error *err)
{
    switch (err->kind) {
    case ERR_INVALID:
    case ERR_NOT_FOUND:
        return 2;
    case ERR_UNSAFE:
        return 4;
    default:
        return 1;
    }
}
