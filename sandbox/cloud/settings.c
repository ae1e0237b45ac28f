#include "cloud/settings.h"

#include <string.h>

#include "cloud/images.h"
#include "cloud/routes.h"
#include "common/clock.h"
#include "common/text.h"

enum { MAX_PAGE_SIZE = 1000, MAX_QUOTA = 1000000 };

typedef enum { DURATION, LIFETIME, PAGE_SIZE, QUOTA, CHOICE, VERSION, ACTION } Kind;

typedef struct {
    const char *name;
    Kind kind;
    size_t offset;
    const char *values; /* the default; for a choice, then the other words after "|" */
    const char *about;
} Setting;

#define AT(field) offsetof(CloudSettings, field)

static const Setting SETTINGS[] = {
    {"reimage-time", DURATION, AT(reimage_ms), "1s",
     "how long a machine stays off while its disk is replaced"},
    {"operation-time", DURATION, AT(operation_ms), "200ms",
     "the least time that an operation takes; all that a model write takes"},
    {"provisioning-timeout", DURATION, AT(provisioning_timeout_ms), "2s",
     "how long the cloud waits for an image that never boots"},
    {"restart-notice", DURATION, AT(restart_notice_ms), "15m",
     "how long a restart waits for approval, once a guest has asked for Scheduled Events"},
    {"token-lifetime", LIFETIME, AT(token_lifetime_ms), "1h", "how long new tokens last"},
    {"retry-after", DURATION, AT(retry_after_ms), "0",
     "Retry-After on running operations (0: none) and, at least 1s, on a 429"},
    {"listing-lag", DURATION, AT(listing_lag_ms), "0",
     "how old the lists of instances and network interfaces are"},
    {"page-size", PAGE_SIZE, AT(page_size), "3", "items on one page of a list"},
    {"rate-limits", CHOICE, AT(azure_rate_limits), "loose|azure",
     "Azure's published limits, or a thousand times those"},
    {"deny", ACTION, AT(denied_action), "none", "an action that the caller's role lacks"},
    {"regional-quota", QUOTA, AT(regional_quota), "10000", "vCPUs of all VMs but Spot ones"},
    {"family-quota", QUOTA, AT(family_quota), "10000", "vCPUs of each family, Spot VMs apart"},
    {"spot-quota", QUOTA, AT(spot_quota), "10000", "vCPUs of Spot VMs"},

    {"latest-version", VERSION, AT(latest_version), "2.5.0",
     "the newest version that has been published"},
    {"hide-image", VERSION, AT(hidden_version), "none",
     "a version that is gone from the catalogue and cannot be installed"},
    {"unreplicated-image", VERSION, AT(unreplicated_version), "none",
     "a gallery version that is listed, but only for another region"},
    {"exclude-from-latest", VERSION, AT(excluded_version), "none",
     "a gallery version that latest passes over"},

    {"upgrade-mode", CHOICE, AT(upgrade_mode), "Manual|Automatic|Rolling",
     "every set's upgrade policy"},
    {"orchestration", CHOICE, AT(flexible), "Uniform|Flexible", "every set's orchestration mode"},
    {"auto-repairs", CHOICE, AT(auto_repairs), "off|on",
     "whether every set says that it repairs instances"},
    {"auto-os-upgrade", CHOICE, AT(auto_os_upgrade), "off|on",
     "whether every set says that it installs new releases"},
    {"boot-diagnostics", CHOICE, AT(no_boot_diagnostics), "on|off",
     "whether an instance's console can be read"},
    {"etags", CHOICE, AT(no_etags), "on|off", "whether sets have an ETag and honour If-Match"},

    {"manualupgrade", CHOICE, AT(upgrade_is_model_only), "replaces-disk|model-only",
     "whether manualupgrade installs a changed image, or leaves that to a reimage"},
    {"manualupgrade-current", CHOICE, AT(upgrade_replaces_current), "no-op|replaces-disk",
     "what manualupgrade does to an instance whose image has not changed"},
    {"model-taken", CHOICE, AT(model_taken_late), "at-start|at-boot",
     "when, in replacing a disk, an instance takes the set's model"},
    {"reimage-uses", CHOICE, AT(reimage_takes_model), "instance-model|set-model",
     "whose image a reimage installs"},
    {"empty-ids", CHOICE, AT(empty_ids_refused), "all|refused", "what instanceIds: [] means"},
    {"protected-upgrade", CHOICE, AT(protected_upgrade_refused), "proceeds|refused",
     "manualupgrade that names a protected instance"},
    {"latest-release", CHOICE, AT(release_outdates), "stays-applied|out-of-date",
     "latestModelApplied after a release, on a model that says latest"},
    {"concurrent-write", CHOICE, AT(overlap_conflicts), "preempts|conflict",
     "a write to a set that has an operation running"},
    {"preempted-status", CHOICE, AT(preempted_fails), "Canceled|Failed",
     "how a preempted operation ends"},
    {"sku-change", CHOICE, AT(sku_change_refused), "allowed|refused",
     "changing a marketplace image's sku"},
    {"gallery-list", CHOICE, AT(bare_gallery_list), "paged|bare",
     "the form of a gallery image's list of versions"},
    {"unbootable", CHOICE, AT(unbootable_succeeds), "operation-fails|operation-succeeds",
     "whether the cloud notices that an image never boots"},
    {"etag-moves", CHOICE, AT(any_write_moves_etag), "on-model-change|on-any-write",
     "whether actions on instances change the set's ETag too"},
    {"instance-ids", CHOICE, AT(ids_reused), "fresh|reused",
     "whether a new instance takes a deleted one's id and computer name"},
    {"metadata-exact-version", CHOICE, AT(metadata_has_exact_version), "empty|filled",
     "exactVersion in the instance metadata of a gallery image"},
    {"throttle-body", CHOICE, AT(bare_throttle_body), "wrapped|bare",
     "whether the body of a 429 has an error wrapper"},
};

static bool read_duration(const Setting *setting, const char *value, int64_t *slot, Error **err)
{
    int64_t duration_ms = 0;

    if (!duration_parse(value, &duration_ms, err))
        return false;
    if (setting->kind == LIFETIME && duration_ms < SECOND_MS) {
        error_set(err, ERR_INVALID, "Give at least 1s.", "%s is told in whole seconds",
                  setting->name);
        return false;
    }
    *slot = duration_ms;
    return true;
}

static bool read_page_size(const char *value, int *slot, Error **err)
{
    guint64 size = 0;

    if (!g_ascii_string_to_unsigned(value, 10, 1, MAX_PAGE_SIZE, &size, NULL)) {
        error_set(err, ERR_INVALID, "Give a number from 1 to 1000.", "\"%.40s\" is not a page size",
                  value);
        return false;
    }
    *slot = (int)size;
    return true;
}

static bool read_quota(const char *value, int *slot, Error **err)
{
    guint64 cpus = 0;

    if (!g_ascii_string_to_unsigned(value, 10, 0, MAX_QUOTA, &cpus, NULL)) {
        error_set(err, ERR_INVALID, "Give a number of vCPUs, up to a million.",
                  "\"%.40s\" is not a quota", value);
        return false;
    }
    *slot = (int)cpus;
    return true;
}

/* Reads one of `words`, in any case. Returns its index, or -1. */
static int read_word(const Setting *setting, const char *value, char **words, Error **err)
{
    for (int i = 0; words[i]; i++) {
        if (g_ascii_strcasecmp(words[i], value) == 0)
            return i;
    }
    g_autofree char *list = g_strjoinv(", ", words);
    g_autofree char *remedy = g_strdup_printf("Give one of: %s.", list);

    error_set(err, ERR_INVALID, remedy, "%s cannot be \"%.120s\"", setting->name, value);
    return -1;
}

/* The words that a setting accepts, for g_strfreev(). */
static char **words_of(const Setting *setting)
{
    if (setting->kind == CHOICE)
        return g_strsplit(setting->values, "|", -1);

    GPtrArray *words = setting->kind == VERSION ? image_versions() : route_actions();

    if (text_equal(setting->values, "none"))
        g_ptr_array_add(words, g_strdup("none"));
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, FALSE);
}

static bool store(CloudSettings *settings, const Setting *setting, const char *value, Error **err)
{
    void *slot = G_STRUCT_MEMBER_P(settings, setting->offset);
    g_auto(GStrv) words = NULL;

    if (setting->kind == DURATION || setting->kind == LIFETIME) {
        if (!read_duration(setting, value, slot, err))
            return false;
    } else if (setting->kind == PAGE_SIZE) {
        if (!read_page_size(value, slot, err))
            return false;
    } else if (setting->kind == QUOTA) {
        if (!read_quota(value, slot, err))
            return false;
    } else {
        words = words_of(setting);
        int index = read_word(setting, value, words, err);

        if (index < 0)
            return false;
        value = words[index];
        if (setting->kind == CHOICE)
            *(int *)slot = index;
        else
            text_set(slot, text_equal(value, "none") ? NULL : value);
    }
    g_hash_table_insert(settings->texts, (char *)setting->name, g_strdup(value));
    return true;
}

void settings_init(CloudSettings *settings)
{
    *settings =
        (CloudSettings){.texts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free)};
    for (size_t i = 0; i < G_N_ELEMENTS(SETTINGS); i++) {
        g_autofree char *value = g_strndup(SETTINGS[i].values, strcspn(SETTINGS[i].values, "|"));

        if (!store(settings, &SETTINGS[i], value, NULL))
            g_assert_not_reached();
    }
}

void settings_clear(CloudSettings *settings)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SETTINGS); i++) {
        if (SETTINGS[i].kind == VERSION || SETTINGS[i].kind == ACTION)
            g_free(G_STRUCT_MEMBER(char *, settings, SETTINGS[i].offset));
    }
    g_hash_table_unref(settings->texts);
}

bool settings_change(CloudSettings *settings, const char *name, const char *value, Error **err)
{
    const char *names[G_N_ELEMENTS(SETTINGS) + 1] = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(SETTINGS); i++) {
        if (text_equal(SETTINGS[i].name, name))
            return store(settings, &SETTINGS[i], value, err);
        names[i] = SETTINGS[i].name;
    }
    const char *nearest = text_nearest(name, names);
    g_autofree char *remedy = nearest ? g_strdup_printf("Did you mean %s?", nearest)
                                      : g_strdup("docs/sandbox-cloud.md lists the settings.");

    error_set(err, ERR_INVALID, remedy, "the cloud has no setting \"%.40s\"", name);
    return false;
}

const char *settings_text(const CloudSettings *settings, const char *name)
{
    return g_hash_table_lookup(settings->texts, name);
}

json_t *settings_describe(const CloudSettings *settings)
{
    json_t *list = json_array();

    for (size_t i = 0; i < G_N_ELEMENTS(SETTINGS); i++) {
        const Setting *setting = &SETTINGS[i];
        json_t *about = setting->kind == CHOICE
                            ? json_textf("%s: %s", setting->values, setting->about)
                            : json_text(setting->about);

        json_array_append_new(list,
                              json_pack("{ss ss so}", "name", setting->name, "value",
                                        settings_text(settings, setting->name), "about", about));
    }
    return list;
}
