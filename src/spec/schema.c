#include "spec/schema.h"

#include <string.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/settings.h"
#include "spec/hints.h"

/* Where in the schema the walk is. */
typedef struct {
    const Field *top;
    const char *key; /* "azure.auth", or NULL at the top */
} Scope;

char *key_join(const char *parent, const char *key)
{
    return parent ? g_strconcat(parent, ".", key, NULL) : g_strdup(key);
}

const Field *field_find(const Field *fields, const char *key)
{
    for (; fields->key; fields++) {
        if (text_equal(fields->key, key))
            return fields;
    }
    return NULL;
}

/* For g_free(); the keys are borrowed. */
static const char **field_keys(const Field *fields, bool required_only)
{
    GPtrArray *keys = g_ptr_array_new();

    for (; fields->key; fields++) {
        if (fields->required || !required_only)
            g_ptr_array_add(keys, (char *)fields->key);
    }
    g_ptr_array_add(keys, NULL);
    return (const char **)g_ptr_array_free(keys, FALSE);
}

char *field_advice(const Field *field)
{
    if (field->form)
        return g_strdup(form_advice(field->form));
    if (field->choices) {
        g_autofree char *choices = hint_list(field->choices);

        return g_strdup_printf("Choose %s.", choices);
    }
    if (field->fields) {
        g_autofree const char **keys = field_keys(field->fields, field->required);
        g_autofree char *list = g_strjoinv(", ", (char **)keys);

        return g_strdup_printf(field->kind == FIELD_RECORDS
                                   ? "Start each entry with \"- \", and give it keys: %s."
                                   : "Indent its keys under it, each as \"key: value\": %s.",
                               list);
    }
    if (field->kind == FIELD_NUMBER)
        return g_strdup_printf("Give a whole number%s%s from %d to %d.", field->unit ? " of " : "",
                               field->unit ? field->unit : "", (int)field->least, (int)field->most);
    if (field->kind == FIELD_FLAG)
        return g_strdup("Write true or false.");
    if (field->kind == FIELD_FILE)
        return g_strdup_printf("Give the path of a file to take %s from.", field->into);
    if (field->kind == FIELD_NOTES)
        return g_strdup("List what must be settled before the cluster is made.");
    return g_strdup_printf("Give one value, such as %s.", field->fallback);
}

static bool expect(const Field *field, const Value *value, const char *key, ValueKind kind,
                   Error **err)
{
    static const char *const KINDS[] = {
        [VALUE_NOTHING] = "an empty entry",
        [VALUE_TEXT] = "a single value",
        [VALUE_LIST] = "a list",
        [VALUE_MAP] = "a mapping",
        [VALUE_PENDING] = "a TODO",
    };

    if (value->kind == kind)
        return true;

    g_autofree char *advice = field_advice(field);
    bool unquoted = value->kind == VALUE_MAP && kind == VALUE_TEXT;
    g_autofree char *remedy =
        g_strconcat(advice, unquoted ? " Quote text that has \": \" or braces." : "", NULL);

    return refuse(err, value->place, remedy, "%s has %s where %s is expected", key,
                  KINDS[value->kind], KINDS[kind]);
}

/* Unknown keys */

static void find_homes(const Field *fields, const char *parent, const char *key, GString *homes)
{
    if (field_find(fields, key))
        g_string_append_printf(homes, "%s%s%s", homes->len ? " or " : "",
                               parent ? "under " : "at the top level", parent ? parent : "");
    for (; fields->key; fields++) {
        g_autofree char *section = fields->fields ? key_join(parent, fields->key) : NULL;

        if (section)
            find_homes(fields->fields, section, key, homes);
    }
}

static char *advise_on_key(Scope scope, const Field *fields, const char *typed)
{
    static const char *const SECRETS[] = {
        "secret", "client_secret", "password", "token", "key", "private_key", NULL,
    };
    static const char *const URLS[] = {"url", "uri", "webhook", "webhook_url", NULL};
    g_autofree char *key = g_strdelimit(g_ascii_strdown(typed, -1), "- ", '_');
    g_autofree const char **keys = field_keys(fields, false);
    g_autofree char *all = hint_list(keys);
    g_autoptr(GString) homes = g_string_new(NULL);
    const char *nearest = text_nearest(key, keys);
    const char *foreign = hint_foreign(key, field_find(fields, "export"));

    if (foreign)
        return g_strdup(foreign);
    if (field_find(fields, "password_file") && g_strv_contains(SECRETS, key))
        return g_strdup(
            "Secrets stay out of this file: name the one that holds it, as password_file.");
    if (field_find(fields, "keys") &&
        (text_equal(key, "key") || strstr(key, "ssh") || strstr(key, "public")))
        return g_strdup("Give public keys as \"keys\", or their files as \"key_files\".");
    if (field_find(fields, "url_file") &&
        (g_strv_contains(URLS, key) || g_strv_contains(SECRETS, key)))
        return g_strdup(form_advice(&FORM_URL_FILE));
    if (g_strv_contains(SECRETS, key))
        return g_strdup("Secrets stay out of this file: name the file that holds one, with "
                        "azure.auth.secret_file, azure.auth.token_file or ssh.key_file.");
    if (strchr(key, ':'))
        return g_strdup("Put a space after the colon.");
    if (!text_equal(nearest, key))
        find_homes(scope.top, NULL, key, homes);
    if (homes->len && nearest)
        return g_strdup_printf("Did you mean \"%s\"? \"%s\" belongs %s.", nearest, key, homes->str);
    if (homes->len)
        return g_strdup_printf("\"%s\" belongs %s; check its indentation.", key, homes->str);
    return nearest ? g_strdup_printf("Did you mean \"%s\"?", nearest)
                   : g_strdup_printf("Use %s.", all);
}

static bool check_keys(Scope scope, const Field *fields, const Value *map, Error **err)
{
    EACH (const Value, key, map->keys) {
        if (field_find(fields, key->text) || (!scope.key && g_str_has_prefix(key->text, "x-")))
            continue;

        g_autofree char *remedy = advise_on_key(scope, fields, key->text);
        g_autofree char *shown = hint_quote(key->text);

        return refuse(err, key->place, remedy, "unknown key %s %s%s", shown,
                      scope.key ? "in " : "at the top level", scope.key ? scope.key : "");
    }
    return true;
}

/* Single values */

static bool read_number(const Field *field, const Value *value, const char *key, int *slot,
                        Error **err)
{
    g_autofree char *digits = g_strstrip(g_strdup(value->text));
    g_autofree char *remedy = field_advice(field);
    guint64 number = 0;

    if (field->unit && g_str_has_suffix(digits, field->unit))
        digits[strlen(digits) - strlen(field->unit)] = '\0';
    if (!g_ascii_string_to_unsigned(g_strchomp(digits), 10, field->least, field->most, &number,
                                    NULL))
        return form_refuse(value, key, "a number in range", remedy, err);
    *slot = (int)number;
    return true;
}

static bool read_flag(const Field *field, const Value *value, const char *key, bool *slot,
                      Error **err)
{
    static const char *const YES[] = {"true", "yes", "y", "on", "1", "enabled", NULL};
    static const char *const NO[] = {"false", "no", "n", "off", "0", "disabled", NULL};
    g_autofree char *typed = g_strstrip(g_ascii_strdown(value->text, -1));
    g_autofree char *remedy = field_advice(field);

    *slot = g_strv_contains(YES, typed);
    return *slot || g_strv_contains(NO, typed) ||
           form_refuse(value, key, "true or false", remedy, err);
}

/* Slurm's ways to write a time, but for MM:SS, which as many people would read as HH:MM. */
static bool read_clock(const char *text, int64_t *duration_ms)
{
    static const int64_t UNITS[] = {DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS};
    bool days = strchr(text, '-');

    if (!g_regex_match_simple(
            "\\A([0-9]{1,4}(:[0-5][0-9]){2}|[0-9]{1,4}-[0-9]{1,2}(:[0-5][0-9]){0,2})\\z", text,
            G_REGEX_RAW, 0))
        return false;

    g_auto(GStrv) parts = g_strsplit_set(text, "-:", -1);

    *duration_ms = 0;
    for (int i = 0; parts[i]; i++)
        *duration_ms += g_ascii_strtoll(parts[i], NULL, 10) * UNITS[days ? i : i + 1];
    return true;
}

static bool read_duration(const Field *field, const Value *value, const char *key, int64_t *slot,
                          Error **err)
{
    g_autofree char *least = duration_format(field->least);
    g_autofree char *most = duration_format(field->most);
    g_autofree char *remedy = g_strdup_printf(
        "Give a number and a unit, from %s to %s%s%s; the default is %s.", least, most,
        field->or_word ? ", or " : "", field->or_word ? field->or_word : "", field->fallback);
    g_autofree char *typed = g_strstrip(g_ascii_strdown(value->text, -1));

    if (text_equal(typed, field->or_word)) {
        *slot = -1;
        return true;
    }
    if (g_regex_match_simple("\\A[0-9]+:[0-9]+\\z", typed, G_REGEX_RAW, 0))
        return form_refuse(value, key, "clear: it may be hours and minutes, or minutes and seconds",
                           "Write all three parts, as in 08:00:00, or units, as in 8h.", err);
    if (!read_clock(typed, slot) && !duration_parse(typed, slot, NULL))
        return form_refuse(value, key, "a duration", remedy, err);
    if (*slot < field->least || *slot > field->most)
        return form_refuse(value, key, "a reasonable duration", remedy, err);
    return true;
}

static bool read_budget(const Value *value, const char *key, Budget *slot, Error **err)
{
    g_autoptr(Error) problem = NULL;

    return budget_parse(value->text, slot, &problem) ||
           form_refuse(value, key, "a number of nodes or a percentage", problem->remedy, err);
}

static bool read_choice(const Field *field, const Value *value, const char *key, int *slot,
                        Error **err)
{
    g_autofree char *typed = g_strstrip(g_strdup(value->text));

    /* A tool that reads YAML 1.1 and writes it out again turns a bare "off" into "false". */
    if (g_ascii_strcasecmp(typed, "false") == 0 && g_strv_contains(field->choices, "off"))
        text_set(&typed, "off");
    if (g_ascii_strcasecmp(typed, "false") == 0 && g_strv_contains(field->choices, "none"))
        text_set(&typed, "none");
    for (int i = 0; field->choices[i]; i++) {
        if (g_ascii_strcasecmp(field->choices[i], typed) == 0) {
            *slot = i;
            return true;
        }
    }
    const char *nearest = text_nearest(typed, field->choices);
    const char *foreign = hint_foreign(typed, false);
    g_autofree char *remedy = foreign   ? g_strdup(foreign)
                              : nearest ? g_strdup_printf("Did you mean \"%s\"?", nearest)
                                        : field_advice(field);

    return form_refuse(value, key, "one of the choices", remedy, err);
}

static char *read_text(const Field *field, const Value *value, const char *key, Error **err)
{
    return expect(field, value, key, VALUE_TEXT, err) ? form_read(field->form, value, key, err)
                                                      : NULL;
}

static bool read_single(const Field *field, const Value *value, const char *key, void *slot,
                        Error **err)
{
    if (!expect(field, value, key, VALUE_TEXT, err))
        return false;
    switch (field->kind) {
    case FIELD_FLAG:
        return read_flag(field, value, key, slot, err);
    case FIELD_NUMBER:
        return read_number(field, value, key, slot, err);
    case FIELD_DURATION:
        return read_duration(field, value, key, slot, err);
    case FIELD_BUDGET:
        return read_budget(value, key, slot, err);
    case FIELD_CHOICE:
        return read_choice(field, value, key, slot, err);
    default:
        *(char **)slot = form_read(field->form, value, key, err);
        return *(char **)slot != NULL;
    }
}

/* Collections. Their value is NULL when the key is absent, and they then come out empty. */

static bool read_texts(const Field *field, const Value *list, const char *key, char ***slot,
                       Error **err)
{
    const Value *entry = NULL;

    *slot = g_new0(char *, (list && list->items ? list->items->len : 1) + 1);
    for (unsigned i = 0; (entry = value_entry(list, i)); i++) {
        (*slot)[i] = read_text(field, entry, key, err);
        if ((*slot)[i])
            continue;
        if (err && entry == list && entry->text && strpbrk(entry->text, ", "))
            text_setf(&(*err)->remedy, "%s Write several as [a, b].", (*err)->remedy);
        return false;
    }
    return true;
}

static bool read_table_entry(const Field *field, const Value *name, const Value *value,
                             const char *key, GHashTable *table, Error **err)
{
    g_autofree char *entry = form_read(field->table->key_form, name, key, err);
    char *text = entry ? read_text(field, value, key, err) : NULL;
    g_autofree char *shown = hint_quote(name->text);

    return text && (g_hash_table_insert(table, g_steal_pointer(&entry), text) ||
                    refuse(err, name->place, "Keep one of them.", "%s has %s twice", key, shown));
}

static bool read_table(const Field *field, const Value *map, const char *key, GHashTable **slot,
                       Error **err)
{
    *slot = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (map && map->kind != VALUE_MAP)
        return refuse(err, map->place, field->table->advice, "%s is not a mapping from %s", key,
                      field->table->what);
    for (unsigned i = 0; map && i < map->keys->len; i++) {
        const Value *value = map->items->pdata[i];

        if (value->kind != VALUE_PENDING &&
            !read_table_entry(field, map->keys->pdata[i], value, key, *slot, err))
            return false;
    }
    return true;
}

static bool read_fields(Scope scope, const Field *fields, const Value *map, void *target,
                        Error **err);

static bool read_section(Scope scope, const Field *field, const Value *map, void *target,
                         Error **err)
{
    return (!map || expect(field, map, scope.key, VALUE_MAP, err)) &&
           read_fields(scope, field->fields, map, target, err);
}

static bool read_records(Scope scope, const Field *field, const Value *list, GPtrArray **slot,
                         Error **err)
{
    *slot = g_ptr_array_new_with_free_func(g_free);
    if (list && !expect(field, list, scope.key, VALUE_LIST, err))
        return false;
    EACH (const Value, entry, list ? list->items : NULL) {
        void *record = g_malloc0(field->size);

        g_ptr_array_add(*slot, record);
        if (!read_section(scope, field, entry, record, err))
            return false;
    }
    return true;
}

static bool read_field(Scope scope, const Field *field, const Value *value, void *target,
                       Error **err)
{
    const Value fallback = {VALUE_TEXT, .text = (char *)field->fallback};
    void *slot = (char *)target + field->offset;

    switch (field->kind) {
    case FIELD_TEXTS:
        return read_texts(field, value, scope.key, slot, err);
    case FIELD_FILE:
    case FIELD_NOTES:
        return !value ||
               refuse(err, value->place, "Give the file to `pitcrew cluster create` or `apply`.",
                      "%s cannot be used here", scope.key);
    case FIELD_TABLE:
        return read_table(field, value, scope.key, slot, err);
    case FIELD_SECTION:
        return read_section(scope, field, value, target, err);
    case FIELD_RECORDS:
        return read_records(scope, field, value, slot, err);
    default:
        if (value || field->fallback)
            return read_single(field, value ? value : &fallback, scope.key, slot, err);
        if (field->kind == FIELD_NUMBER)
            *(int *)slot = -1;
        return true;
    }
}

static bool check_present(const Field *field, const Value *map, const char *key, Error **err)
{
    const Value *value = value_find(map, field->key);

    if (value && value->kind != VALUE_NOTHING &&
        !(value->kind == VALUE_LIST && value->items->len == 0))
        return true;

    g_autofree char *advice = field_advice(field);
    g_autofree char *remedy = g_strdup_printf("Add \"%s:\". %s", field->key, advice);

    EACH (const Value, written, map->keys) {
        if (text_equal(written->text, field->key))
            return refuse(err, written->place, advice, "%s is empty", key);
    }
    return refuse(err, map->place, remedy, "%s is missing", key);
}

/* An absent section requires nothing and gives its defaults. */
static bool read_fields(Scope scope, const Field *fields, const Value *map, void *target,
                        Error **err)
{
    if (map && !check_keys(scope, fields, map, err))
        return false;
    for (const Field *field = fields; field->key; field++) {
        g_autofree char *key = key_join(scope.key, field->key);

        if (!read_field((Scope){scope.top, key}, field, value_get(map, field->key), target, err))
            return false;
    }
    return true;
}

/* A pass of its own, after all else: a key that seems missing is often only misplaced, and that
 * is the more useful thing to hear. */
static bool check_required(const char *parent, const Field *fields, const Value *map, Error **err)
{
    for (const Field *field = fields; field->key; field++) {
        g_autofree char *key = key_join(parent, field->key);
        const Value *sections = field->fields ? value_get(map, field->key) : NULL;
        const Value *section = NULL;

        if (field->required && !check_present(field, map, key, err))
            return false;
        for (unsigned i = 0; field->fields && (section = value_entry(sections, i)); i++) {
            if (!check_required(key, field->fields, section, err))
                return false;
        }
    }
    return true;
}

bool schema_read(const Field *fields, const Value *root, void *target, Error **err)
{
    if (root->kind != VALUE_MAP)
        return refuse(
            err, root->place,
            "A cluster file has keys such as name, azure and pools; `pitcrew init` writes one "
            "to start from, and examples/adopt.yaml is one for a cluster that exists.",
            root->kind == VALUE_NOTHING ? "the file is empty"
                                        : "the file is not a mapping of keys");
    return read_fields((Scope){fields, NULL}, fields, root, target, err) &&
           check_required(NULL, fields, root, err);
}

static void clear_records(const Field *field, GPtrArray **slot)
{
    EACH (char, record, *slot)
        schema_clear(field->fields, record);
    g_clear_pointer(slot, g_ptr_array_unref);
}

void schema_clear(const Field *fields, void *target)
{
    for (const Field *field = fields; field->key; field++) {
        void *slot = (char *)target + field->offset;

        if (field->kind == FIELD_TEXT)
            g_clear_pointer((char **)slot, g_free);
        else if (field->kind == FIELD_TEXTS)
            g_clear_pointer((char ***)slot, g_strfreev);
        else if (field->kind == FIELD_TABLE)
            g_clear_pointer((GHashTable **)slot, g_hash_table_unref);
        else if (field->kind == FIELD_SECTION)
            schema_clear(field->fields, target);
        else if (field->kind == FIELD_RECORDS)
            clear_records(field, slot);
    }
}

/* Writing out what was read */

static char *spell_duration(int64_t duration_ms)
{
    static const struct {
        int64_t ms;
        const char *name;
    } UNITS[] = {{DAY_MS, "d"}, {HOUR_MS, "h"}, {MINUTE_MS, "m"}, {SECOND_MS, "s"}, {1, "ms"}};
    GString *text = g_string_new(duration_ms == 0 ? "0s" : "");

    for (size_t i = 0; duration_ms > 0 && i < G_N_ELEMENTS(UNITS); i++) {
        if (duration_ms >= UNITS[i].ms)
            g_string_append_printf(text, "%d%s", (int)(duration_ms / UNITS[i].ms), UNITS[i].name);
        duration_ms %= UNITS[i].ms;
    }
    return g_string_free(text, FALSE);
}

static char *spell(const Field *field, const Value *value)
{
    union {
        char *text;
        bool flag;
        int number;
        int64_t duration_ms;
        Budget budget;
    } slot = {0};

    read_single(field, value, field->key, &slot, NULL);
    switch (field->kind) {
    case FIELD_FLAG:
        return g_strdup(slot.flag ? "true" : "false");
    case FIELD_NUMBER:
        return g_strdup_printf("%d", slot.number);
    case FIELD_DURATION:
        return slot.duration_ms < 0 ? g_strdup(field->or_word) : spell_duration(slot.duration_ms);
    case FIELD_BUDGET:
        return budget_format(slot.budget);
    case FIELD_CHOICE:
        return g_strdup(field->choices[slot.number]);
    default:
        return slot.text;
    }
}

static json_t *export_one(const Field *field, const Value *value)
{
    g_autofree char *text = field->fields ? NULL : spell(field, value);

    return field->fields ? schema_export(field->fields, value) : json_text(text);
}

static json_t *export_field(const Field *field, const Value *value)
{
    if (field->kind == FIELD_TABLE) {
        json_t *table = json_object();

        for (unsigned i = 0; i < value->keys->len; i++) {
            g_autofree char *name =
                form_read(field->table->key_form, value->keys->pdata[i], field->key, NULL);

            json_object_set_new(table, name, export_one(field, value->items->pdata[i]));
        }
        return table;
    }
    if (field->kind != FIELD_TEXTS && field->kind != FIELD_RECORDS)
        return export_one(field, value);

    json_t *list = json_array();
    const Value *entry = NULL;

    for (unsigned i = 0; (entry = value_entry(value, i)); i++)
        json_array_append_new(list, export_one(field, entry));
    return list;
}

json_t *schema_export(const Field *fields, const Value *map)
{
    json_t *object = json_object();

    for (const Field *field = fields; field->key; field++) {
        const Value *value = value_get(map, field->key);

        if (value)
            json_object_set_new(object, field->key, export_field(field, value));
    }
    return object;
}
