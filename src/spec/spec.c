/* The keys are tables in keys.c, which schema.c reads and forms.c checks one value at a time. The
 * rules that span several keys are here and, for managed clusters, in managed.c. */
#include "spec/spec.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "spec/draft.h"

static const struct {
    const char *resource_manager_url, *login_url, *prices_url;
} CLOUDS[] = {
    {"https://management.azure.com", "https://login.microsoftonline.com",
     "https://prices.azure.com/api/retail/prices"},
    {"https://management.usgovcloudapi.net", "https://login.microsoftonline.us"},
    {"https://management.chinacloudapi.cn", "https://login.chinacloudapi.cn"},
};

static const struct {
    char *needed[4], *optional[2];
} AUTH_NEEDS[] = {
    [AUTH_MANAGED_IDENTITY] = {.optional = {"client_id"}},
    [AUTH_CLIENT_SECRET] = {.needed = {"tenant", "client_id", "secret_file"}},
    [AUTH_FEDERATED_TOKEN] = {.needed = {"tenant", "client_id", "token_file"}},
    [AUTH_AZURE_CLI] = {.optional = {"tenant"}},
};

/* People waive checks by name, so a site's check may not share one with ours. */
static const char *const FIXED_CHECKS[] = {"identity", "image",         "disk", "boot",
                                           "cloud",    "slurm-release", NULL};
static const char *const WAIVABLE_CHECKS[] = {
    "systemd",   "boot-errors", "cloud-init", "cyclecloud", "mounts",
    "dns",       "time-sync",   "users",      "services",   "kernel",
    "gpu",       "xid",         "infiniband", "cpu",        "memory",
    "disks",     "nhc",         "nccl",       "container",  "slurm-registration",
    "probe-job", "pair-job",    "group-job",  NULL,
};

static bool settle_endpoints(Draft *draft, const Value *azure, Error **err)
{
    CloudAccess *access = &draft->spec.azure;
    const Value *cloud = value_get(azure, "cloud"), *endpoints = value_get(azure, "endpoints");

    if (cloud && endpoints)
        return refuse(err, cloud->place, "Keep one: a cloud's name implies its endpoints.",
                      "azure has both cloud and endpoints");
    if (!value_is_given(azure, "cloud") && !endpoints)
        return refuse(err, azure->place, "Add \"cloud: public\" (or usgov or china).",
                      "azure has neither cloud nor endpoints");
    if (cloud) {
        access->resource_manager_url = g_strdup(CLOUDS[draft->cloud].resource_manager_url);
        access->login_url = g_strdup(CLOUDS[draft->cloud].login_url);
        if (!draft->spec.prices.url)
            draft->spec.prices.url = g_strdup(CLOUDS[draft->cloud].prices_url);
    }
    if (!access->audience)
        access->audience = g_strdup(access->resource_manager_url);
    return true;
}

static bool check_auth(AuthMethod method, const Value *auth, Error **err)
{
    for (const Field *field = AUTH_KEYS; auth && field->key; field++) {
        const Value *value = value_get(auth, field->key);
        bool needed = field->required || text_listed(AUTH_NEEDS[method].needed, field->key);

        if (needed && !value_is_given(auth, field->key))
            return refuse(err, auth->place, form_advice(field->form),
                          "azure.auth.%s is missing; %s needs it", field->key, AUTH_NAMES[method]);
        if (value && !needed && !text_listed(AUTH_NEEDS[method].optional, field->key))
            return refuse(err, value->place, "Remove it, or choose another method.",
                          "azure.auth.%s is not used by %s", field->key, AUTH_NAMES[method]);
    }
    return true;
}

GHashTable *seen_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

bool check_unseen(GHashTable *seen, const char *what, const char *name, const Value *value,
                  Error **err)
{
    g_autofree char *folded = g_ascii_strdown(name, -1);
    const Value *first = g_hash_table_lookup(seen, folded);
    const char *slash = strrchr(name, '/');
    g_autofree char *where = first && first->place.line
                                 ? g_strdup_printf("; the first is on line %zu", first->place.line)
                                 : g_strdup("");

    if (first)
        return refuse(err, value->place, "Name each one once; capitals make no difference.",
                      "the %s \"%s\" appears twice%s", what, slash ? slash + 1 : name, where);
    g_hash_table_insert(seen, g_steal_pointer(&folded), (Value *)value);
    return true;
}

/* Gives a name its id, and an id the usual spelling of its fixed words. */
static bool settle_scale_set(const Draft *draft, char **set, const Value *value, Error **err)
{
    enum { SUBSCRIPTION = 2, GROUP = 4, NAME = 8 };
    bool whole = (*set)[0] == '/';
    g_auto(GStrv) parts = g_strsplit(*set, "/", -1);

    if (!whole && !draft->resource_group)
        return refuse(err, value->place, "Add azure.resource_group, or give the scale set's id.",
                      "the scale set \"%s\" has no resource group", *set);

    g_autofree char *subscription =
        g_ascii_strdown(whole ? parts[SUBSCRIPTION] : draft->spec.azure.subscription, -1);

    text_setf(set,
              "/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Compute/"
              "virtualMachineScaleSets/%s",
              subscription, whole ? parts[GROUP] : draft->resource_group, parts[whole ? NAME : 0]);
    return true;
}

static bool settle_pools(const Draft *draft, const Value *pools, Error **err)
{
    g_autoptr(GHashTable) names = seen_new();
    g_autoptr(GHashTable) sets = seen_new();

    for (unsigned i = 0; i < draft->spec.pools->len; i++) {
        PoolSpec *pool = draft->spec.pools->pdata[i];
        const Value *written = value_entry(pools, i);

        if (!check_unseen(names, "pool", pool->name, value_get(written, "name"), err))
            return false;
        if (!pool->partition)
            pool->partition = g_strdup(pool->name);
        for (unsigned j = 0; pool->scale_sets[j]; j++) {
            const Value *set = value_entry(value_get(written, "scale_sets"), j);

            if (!settle_scale_set(draft, &pool->scale_sets[j], set, err) ||
                !check_unseen(sets, "scale set", pool->scale_sets[j], set, err))
                return false;
        }
    }
    return true;
}

static bool settle_cyclecloud(Spec *spec, const Value *written, Error **err)
{
    const CycleCloudAccess *access = &spec->cyclecloud;

    if (!written)
        return true;
    if (access->url && !(access->user && access->password_file))
        return refuse(err, written->place, "Add both, or remove url to work without the server.",
                      "cyclecloud.url needs a user and a password_file");
    if (access->ca_file && access->pin)
        return refuse(err, value_get(written, "pin")->place, "Keep one.",
                      "cyclecloud has both ca_file and pin");
    EACH (PoolSpec, pool, spec->pools) {
        if (!pool->node_array)
            pool->node_array = g_strdup(pool->name);
    }
    /* Its health agent drains a sick node before we do, and azslurmd downs one without a VM. */
    text_append(&spec->take_over_reasons, "Healthcheck failures*");
    text_append(&spec->take_over_reasons, "cyclecloud_no_node*");
    spec->checks.cyclecloud = true;
    return true;
}

static bool check_commands(const GPtrArray *commands, const Value *written, Error **err)
{
    g_autoptr(GHashTable) names = seen_new();

    for (unsigned i = 0; i < commands->len; i++) {
        const SiteCheck *command = commands->pdata[i];
        const Value *name = value_get(value_entry(written, i), "name");
        g_autofree char *folded = g_ascii_strdown(command->name, -1);

        if (g_strv_contains(FIXED_CHECKS, folded) || g_strv_contains(WAIVABLE_CHECKS, folded))
            return refuse(err, name->place,
                          "Choose another name, so that a waiver means one check.",
                          "\"%s\" is the name of a built-in check", command->name);
        if (!check_unseen(names, "check", command->name, name, err))
            return false;
    }
    return true;
}

static bool check_webhooks(const GPtrArray *webhooks, const Value *written, Error **err)
{
    g_autoptr(GHashTable) names = seen_new();

    for (unsigned i = 0; i < webhooks->len; i++) {
        const Webhook *webhook = webhooks->pdata[i];

        if (!check_unseen(names, "webhook", webhook->name,
                          value_get(value_entry(written, i), "name"), err))
            return false;
    }
    return true;
}

static bool settle(Draft *draft, const Value *root, Error **err)
{
    const Value *azure = value_get(root, "azure");
    const Value *commands = value_get(value_get(root, "checks"), "commands");

    return settle_endpoints(draft, azure, err) &&
           check_auth(draft->spec.azure.auth, value_get(azure, "auth"), err) &&
           (draft->spec.managed ? managed_settle(draft, root, err)
                                : settle_pools(draft, value_get(root, "pools"), err)) &&
           settle_cyclecloud(&draft->spec, value_get(root, "cyclecloud"), err) &&
           check_commands(draft->spec.checks.commands, commands, err) &&
           check_webhooks(draft->spec.notify, value_get(root, "notify"), err);
}

static bool any_pool_has(const Value *root, const char *key)
{
    const Value *pool = NULL;

    for (unsigned i = 0; (pool = value_entry(value_get(root, "pools"), i)); i++) {
        if (value_is_given(pool, key))
            return true;
    }
    return false;
}

bool file_is_adopted(const Value *root)
{
    return value_get(value_get(root, "scheduler"), "host") || any_pool_has(root, "scale_sets");
}

bool file_is_managed(const Value *root)
{
    return !file_is_adopted(root) &&
           (value_is_given(value_get(root, "scheduler"), "size") || any_pool_has(root, "size") ||
            !value_get(value_get(root, "ssh"), "user"));
}

Document *file_parse(const char *text, const char *path, Error **err)
{
    if (strlen(text) <= SPEC_MAX_BYTES)
        return document_parse(text, path, err);
    refuse(err, (Place){path, 1, 1}, "Check that this is the file that you meant.",
           "the file is larger than %d MiB", SPEC_MAX_BYTES >> 20);
    return NULL;
}

static const Field *keys_of(const Spec *spec)
{
    return spec->managed ? MANAGED_KEYS : ADOPTED_KEYS;
}

Spec *draft_read(const Value *root, bool managed, Error **err)
{
    Draft *draft = g_new0(Draft, 1);

    draft->spec.managed = managed ? &draft->managed : NULL;
    if (schema_read(keys_of(&draft->spec), root, draft, err) && settle(draft, root, err))
        return &draft->spec;
    spec_free(&draft->spec);
    return NULL;
}

Spec *spec_parse(const char *text, const char *path, Error **err)
{
    g_autoptr(Document) document = file_parse(text, path, err);

    return document ? draft_read(document->root, file_is_managed(document->root), err) : NULL;
}

/* Every Spec is the head of a Draft. */
void spec_free(Spec *spec)
{
    if (!spec)
        return;
    if (spec->managed)
        managed_clear((Draft *)spec);
    schema_clear(keys_of(spec), spec);
    g_free(spec);
}

const PoolSpec *spec_pool(const Spec *spec, const char *name)
{
    EACH (const PoolSpec, pool, spec->pools) {
        if (text_equal(pool->name, name))
            return pool;
    }
    return NULL;
}

char **spec_waivable_checks(const Spec *spec)
{
    char **names = g_strdupv((char **)WAIVABLE_CHECKS);

    EACH (const SiteCheck, check, spec->checks.commands)
        text_append(&names, check->name);
    return names;
}
