#include "azure/profile.h"

#include <string.h>

#include "azure/reply.h"
#include "common/text.h"

enum { NAME_CHARS = 100, VALUE_CHARS = 1000, DIGEST_CHARS = 12 };

#define NONE "none"

typedef struct {
    const char *path;
    const char *when_absent; /* NULL if Azure chooses */
} Field;

static const Field machine_fields[] = {
    {"storageProfile.osDisk.diskSizeGB"},
    {"storageProfile.osDisk.caching"},
    {"storageProfile.osDisk.managedDisk.storageAccountType"},
    {"storageProfile.osDisk.managedDisk.diskEncryptionSet.id"},
    {"storageProfile.osDisk.writeAcceleratorEnabled", "false"},
    {"storageProfile.diskControllerType"},
    {"securityProfile.securityType", "Standard"},
    {"securityProfile.encryptionAtHost", "false"},
    {"securityProfile.uefiSettings.secureBootEnabled"},
    {"securityProfile.uefiSettings.vTpmEnabled"},
    {"diagnosticsProfile.bootDiagnostics.enabled", "false"},
    {"licenseType", NONE},
    {0},
};

static const Field disk_fields[] = {
    {"diskSizeGB"},
    {"caching"},
    {"managedDisk.storageAccountType"},
    {0},
};

static const Field interface_fields[] = {
    {"enableAcceleratedNetworking", "false"},
    {"enableIPForwarding", "false"},
    {"networkSecurityGroup.id", NONE},
    {"dnsSettings.dnsServers", NONE},
    {0},
};

static const Field address_fields[] = {
    {"subnet.id"},
    {"publicIPAddressConfiguration.name", NONE},
    {"loadBalancerBackendAddressPools", NONE},
    {"applicationSecurityGroups", NONE},
    {0},
};

static const Field extension_fields[] = {
    {"publisher"}, {"type"}, {"typeHandlerVersion"}, {"settings"}, {0},
};

static int add_to_checksum(const char *bytes, size_t length, void *checksum)
{
    g_checksum_update(checksum, (const guchar *)bytes, (gssize)length);
    return 0;
}

static char *digest(const json_t *value)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);

    json_dump_callback(value, add_to_checksum, checksum,
                       JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS);
    return g_strdup(g_checksum_get_string(checksum));
}

static int compare_texts(const void *a, const void *b)
{
    return g_ascii_strcasecmp(*(char *const *)a, *(char *const *)b);
}

/* Takes the array. */
static char *join_sorted(GPtrArray *texts)
{
    g_ptr_array_sort(texts, compare_texts);
    g_ptr_array_add(texts, NULL);

    g_auto(GStrv) list = (char **)g_ptr_array_free(texts, FALSE);

    return *list ? g_strjoinv(", ", list) : g_strdup(NONE);
}

static char *value_text(const json_t *value)
{
    if (json_is_string(value))
        return text_line(json_string_value(value), VALUE_CHARS);
    if (json_is_object(value)) { /* an extension's settings, where people do put secrets */
        g_autofree char *whole = digest(value);

        return g_strdup_printf("digest %.*s", DIGEST_CHARS, whole);
    }
    if (!json_is_array(value))
        return json_format(value, false);

    GPtrArray *texts = g_ptr_array_new();

    JSON_EACH (item, value) {
        const json_t *id = json_at(item, "id");

        g_ptr_array_add(texts, value_text(id ? id : item));
    }
    return join_sorted(texts);
}

static void add_fields(GHashTable *settings, const char *prefix, const json_t *object,
                       const Field *fields)
{
    for (const Field *field = fields; field->path; field++) {
        const json_t *value = json_at(object, field->path);
        char *text = value ? value_text(value) : g_strdup(field->when_absent);

        if (text)
            g_hash_table_replace(settings, g_strconcat(prefix, field->path, NULL), text);
    }
}

static char *member_name(const json_t *member)
{
    const json_t *lun = json_at(member, "lun");
    g_autofree char *name =
        lun ? g_strdup_printf("lun%" G_GINT64_FORMAT, json_int_at(member, "lun"))
            : text_line(json_text_at(member, "name"), NAME_CHARS);

    return g_ascii_strdown(name, -1);
}

/* Under `key` go the members' names, so that one added or removed shows; below it, their fields. */
static void add_members(GHashTable *settings, const char *key, const json_t *members,
                        const Field *fields)
{
    GPtrArray *names = g_ptr_array_new();

    JSON_EACH (member, members) {
        const json_t *properties = json_at(member, "properties");

        /* A disk attached to one instance is no part of the model. */
        if (reply_says(member, "createOption", "Attach"))
            continue;

        char *name = member_name(member);
        g_autofree char *prefix = g_strdup_printf("%s.%s.", key, name);
        g_autofree char *addresses = g_strconcat(prefix, "ipConfigurations", NULL);

        g_ptr_array_add(names, name);
        add_fields(settings, prefix, properties ? properties : member, fields);
        if (fields == interface_fields)
            add_members(settings, addresses, json_at(properties, "ipConfigurations"),
                        address_fields);
    }
    g_hash_table_replace(settings, g_strdup(key), join_sorted(names));
}

static GHashTable *settings_from(const json_t *size, const json_t *machine, const json_t *network,
                                 const json_t *extensions)
{
    GHashTable *settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    if (size)
        g_hash_table_replace(settings, g_strdup("sku.name"), value_text(size));
    add_fields(settings, "", machine, machine_fields);
    add_members(settings, "storageProfile.dataDisks", json_at(machine, "storageProfile.dataDisks"),
                disk_fields);
    add_members(settings, "extensions", extensions, extension_fields);
    if (network)
        add_members(settings, "networkInterfaces",
                    json_at(network, "networkInterfaceConfigurations"), interface_fields);
    return settings;
}

GHashTable *profile_of_set(const json_t *set)
{
    const json_t *profile = json_at(set, "properties.virtualMachineProfile");

    return settings_from(json_at(set, "sku.name"), profile, json_at(profile, "networkProfile"),
                         json_at(profile, "extensionProfile.extensions"));
}

GHashTable *profile_of_instance(const json_t *instance)
{
    const json_t *properties = json_at(instance, "properties");
    const json_t *size = json_at(properties, "hardwareProfile.vmSize");

    return settings_from(size ? size : json_at(instance, "sku.name"), properties,
                         json_at(properties, "networkProfileConfiguration"),
                         json_at(instance, "resources"));
}

char *profile_hash(const json_t *set)
{
    g_autoptr(json_t) profile = json_deep_copy(json_at(set, "properties.virtualMachineProfile"));

    /* Azure stamps the profile anew at each change, that of the image included. */
    json_object_del(profile, "timeCreated");
    json_object_del(json_at(profile, "storageProfile"), "imageReference");

    g_autoptr(json_t) both = json_pack("[O?O?]", json_at(set, "sku.name"), profile);

    return digest(both);
}
