/* template.h - a CycleCloud cluster template, worked out as its server would
 *
 * Microsoft publishes no grammar; docs/import.md has the one that is read here. Keywords, keys
 * and names match in any letter case. Values are JSON, and a dotted key stays one key. Work is
 * bounded: whatever is too large, too deep or circular is refused, with its line.
 */
#pragma once

#include "common/json.h"

enum { TEMPLATE_MAX_BYTES = 4 << 20 };

typedef struct {
    char *key;
    int line;
    json_t *value;     /* NULL if it is undefined, or has a problem */
    char *problem;     /* why it could not be worked out, such as an unknown function; or NULL */
    char **parameters; /* those that went into it, spelt as they are declared; may be NULL */
    char *parameter;   /* the one whose value it is, with nothing added; or NULL */
    bool secret;       /* a Password parameter went into it */
    bool doubtful;     /* parameters went into triple quotes, where they may be a script's own */
} Attribute;

/* A section, with all that it inherits. Inherited things come first, and are shared. */
typedef struct {
    char *type; /* in lower case: "cluster", "node", "nodearray", "volume", "cluster-init"… */
    char *name; /* may be empty */
    int line;
    GPtrArray *attributes; /* Attribute */
    /* Block. A cluster's has no abstract nodes. A node has one "configuration" at most, whose
     * keys have their prefixes. */
    GPtrArray *blocks;
} Block;

typedef struct {
    GPtrArray *blocks; /* Block: the clusters, and whatever else is neither one nor a parameter */
    char **unset;      /* parameters that are declared, but not given */
    char **strangers;  /* given a value, but neither declared nor used */
    char **defaulted;  /* given as null, and so left at a default that they have */
    GPtrArray *all_blocks, *all_attributes; /* own the above */
} Template;

/* `path` only places errors. `given` is an object of parameters, or NULL. ClusterName is
 * `cluster_name`, or else what is given, or else the first cluster's own. */
Template *template_read(const char *text, const char *path, const json_t *given,
                        const char *cluster_name, Error **err);
void template_free(Template *template);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Template, template_free)

/* A parameter file, in JSON or as Java properties, as an object. */
json_t *template_read_parameters(const char *text, const char *path, Error **err);

/* These accept NULL, and give NULL if there is none. A NULL `name` finds the first of the type. */
const Block *block_find(const Block *parent, const char *type, const char *name);
const Attribute *block_attribute(const Block *block, const char *key);
/* Or a node array. */
bool block_is_node(const Block *block);

/* The attribute that decides a node's image, among ImageId, ImageName, Image, ImageUrl and
 * Azure.Publisher; or NULL. */
const Attribute *node_image_attribute(const Block *node);
/* That image as an alias, a URN or an id; or NULL. For g_free(). */
char *node_image(const Block *node);

/* A value as text, for g_free(): a list is joined by commas. NULL if it is undefined. */
char *datum_text(const json_t *value);
/* Both also take text that spells one, and each takes the other: templates count with booleans. */
bool datum_flag(const json_t *value, bool *flag);
bool datum_number(const json_t *value, double *number);
