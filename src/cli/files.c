#include "cli/files.h"

#include <errno.h>
#include <stdio.h>

#include "common/file.h"
#include "common/home.h"
#include "spec/definition.h"

char *path_absolute(const char *path)
{
    g_autofree char *here = g_get_current_dir();

    return !path || g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(here, path, NULL);
}

/* Leaves the cause in errno. */
static bool put_text(const char *path, const char *mode, const char *text)
{
    FILE *file = fopen(path, mode);
    bool written = file && fputs(text, file) >= 0;

    return file && fclose(file) == 0 && written;
}

bool write_new_file(const char *path, const char *text, Error **err)
{
    if (put_text(path, "wxe", text))
        return true;
    error_set(err, errno == EEXIST ? ERR_INVALID : ERR_FAILED,
              errno == EEXIST ? "Choose another name, or remove it first." : NULL,
              "cannot write %s: %s", path, g_strerror(errno));
    return false;
}

bool write_file(const char *path, const char *text, const char *option, Error **err)
{
    g_autofree char *remedy =
        g_strdup_printf("Give %s a file in a folder that you can write.", option);

    if (put_text(path, "we", text))
        return true;
    error_set(err, ERR_INVALID, remedy, "cannot write %s: %s", path, g_strerror(errno));
    return false;
}

json_t *read_cluster_file(const char *given, Spec **spec, Error **err)
{
    g_autofree char *path = path_absolute(given), *home = home_of_daemon();
    g_autofree char *text = file_read_text(given, SPEC_MAX_BYTES, err);

    if (!text || !(*spec = definition_preview((SpecFile){text, path}, home, err)))
        return NULL;
    return json_pack("{so so}", "text", json_text(text), "path", json_text(path));
}
