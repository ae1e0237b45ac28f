#include "spec/definition.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "common/text.h"
#include "spec/draft.h"
#include "spec/layers.h"

/* A file over its defaults, with the marks taken out. */
typedef struct {
    Document *document, *defaults;
    char **marks;
} Layered;

static void layered_clear(Layered *layered)
{
    document_free(layered->document);
    document_free(layered->defaults);
    g_strfreev(layered->marks);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Layered, layered_clear)

static bool add_layers(Layered *layered, SpecFile defaults, Error **err)
{
    if (!layers_inline_files(layered->document, err))
        return false;
    if (defaults.text) {
        layered->defaults = file_parse(defaults.text, defaults.path, err);
        if (!layered->defaults || !layers_inline_files(layered->defaults, err) ||
            !layers_merge(layered->document, layered->defaults, err))
            return false;
    }
    layers_take_marks(layered->document, &layered->marks);
    return true;
}

static bool check_settled(char *const *marks, Error **err)
{
    if (!marks)
        return true;
    error_set(err, ERR_INVALID,
              "Settle every TODO and remove every todo note; `pitcrew validate` lists them.",
              marks[1] ? "%s (and %u more to settle)" : "%s", marks[0],
              g_strv_length((char **)marks) - 1);
    return false;
}

static json_t *export_if_valid(const Document *document, Error **err)
{
    g_autoptr(Spec) spec = draft_read(document->root, true, err);

    return spec ? schema_export(MANAGED_KEYS, document->root) : NULL;
}

/* Only after the rest, so that a misspelt key is reported as that. */
static void mention_defaults(const char *path, Error **err)
{
    if (err &&
        (strstr((*err)->cause, ": azure") &&
         (g_str_has_suffix((*err)->cause, " is missing") || strstr((*err)->cause, "neither"))))
        text_setf(&(*err)->remedy, "%s What all clusters share may go in %s.", (*err)->remedy,
                  path ? path : DEFAULTS_FILE);
}

json_t *definition_read(SpecFile file, SpecFile defaults, Error **err)
{
    g_auto(Layered) layered = {file_parse(file.text, file.path, err)};

    if (!layered.document)
        return NULL;
    if (file_is_adopted(layered.document->root)) {
        refuse(err, layered.document->root->place,
               "Take it on with `pitcrew cluster adopt`, or start from `pitcrew init`.",
               "the file has scheduler.host or scale_sets, so it describes a cluster that exists");
        return NULL;
    }
    if (!add_layers(&layered, defaults, err) || !check_settled(layered.marks, err))
        return NULL;

    json_t *definition = export_if_valid(layered.document, err);

    if (!definition)
        mention_defaults(defaults.path, err);
    return definition;
}

/* Leaves *text NULL if there are none. */
static bool read_defaults(const char *path, char **text, Error **err)
{
    if (access(path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return true;
    *text = file_read_regular(path, SPEC_MAX_BYTES, err);
    return *text;
}

json_t *definition_read_at_home(SpecFile file, const char *home, Error **err)
{
    g_autofree char *path = g_build_filename(home, DEFAULTS_FILE, NULL);
    g_autofree char *text = NULL;

    return read_defaults(path, &text, err) ? definition_read(file, (SpecFile){text, path}, err)
                                           : NULL;
}

Spec *definition_preview(SpecFile file, const char *home, Error **err)
{
    g_autofree char *path = home ? g_build_filename(home, DEFAULTS_FILE, NULL) : NULL;
    g_autofree char *text = NULL;
    g_auto(Layered) layered = {file_parse(file.text, file.path, err)};

    if (!layered.document)
        return NULL;
    if (!file_is_managed(layered.document->root))
        return draft_read(layered.document->root, false, err);
    /* Somebody who may not look into the daemon's home can still check a file. */
    if (path && access(path, R_OK) == 0 && !read_defaults(path, &text, err))
        return NULL;
    if (!add_layers(&layered, (SpecFile){text, path}, err))
        return NULL;
    layers_excuse_access(layered.document, &layered.marks);

    Spec *spec = draft_read(layered.document->root, true, err);

    if (spec && layered.marks) {
        g_strfreev(spec->managed->unsettled);
        spec->managed->unsettled = g_steal_pointer(&layered.marks);
    }
    return spec;
}

static Document *document_of(const json_t *definition, Error **err)
{
    g_autoptr(Document) document = document_from_json(definition, err);
    g_auto(GStrv) marks = NULL;

    if (!document)
        return NULL;
    layers_take_marks(document, &marks);
    return check_settled(marks, err) ? g_steal_pointer(&document) : NULL;
}

Spec *definition_spec(const json_t *definition, Error **err)
{
    g_autoptr(Document) document = document_of(definition, err);

    return document ? draft_read(document->root, true, err) : NULL;
}

json_t *definition_tidy(const json_t *definition, Error **err)
{
    g_autoptr(Document) document = document_of(definition, err);

    return document ? export_if_valid(document, err) : NULL;
}
