#include "cloud/profile.h"

#include <string.h>

#include "cloud/scale_set.h"
#include "cloud/sizes.h"
#include "cloud/words.h"
#include "common/text.h"

enum { MAX_CUSTOM_DATA_CHARS = 87380, MAX_NAME = 64, MAX_NAME_PREFIX = 58 };

static bool matches(const char *pattern, const char *text)
{
    return text && g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static bool check_computer_name(const Call *call, const json_t *os)
{
    const char *prefix = json_text_at(os, "computerNamePrefix");
    const char *name = prefix ? prefix : json_text_at(os, "computerName");

    if (matches("^[A-Za-z0-9][A-Za-z0-9.-]*\\z", name) &&
        strlen(name) <= (prefix ? MAX_NAME_PREFIX : MAX_NAME))
        return true;
    return call_refuse_value(call, prefix ? "computerNamePrefix" : "computerName");
}

static bool check_user(const Call *call, const json_t *os)
{
    const char *user = json_text_at(os, "adminUsername");
    const json_t *keys = json_at(os, "linuxConfiguration.ssh.publicKeys");

    if (!matches("^[A-Za-z_][\\w-]{0,31}\\z", user) ||
        matches("^(a|adm|admin[12]?|administrator|backup|console|guest|owner|root|server|sql|"
                "support|sys|test[123]?|user[1-5]?)\\z",
                user))
        return call_refuse_value(call, "adminUsername");
    if (!json_bool_at(os, "linuxConfiguration.disablePasswordAuthentication") ||
        json_array_size(keys) == 0)
        return call_refuse(call, 400, "InvalidParameter",
                           "With no adminPassword, a VM needs disablePasswordAuthentication and "
                           "an SSH key.");

    g_autofree char *path = g_strdup_printf("/home/%s/.ssh/authorized_keys", user);

    JSON_EACH (key, keys) {
        if (!text_equal(json_text_at(key, "path"), path))
            return call_refuse(call, 400, "InvalidParameter",
                               "The path of an SSH public key can only be %s.", path);
        if (!matches("^ssh-(rsa|ed25519) AAAA[A-Za-z0-9+/=]+( [^\\n]*)?$",
                     json_text_at(key, "keyData")))
            return call_refuse_value(call, "linuxConfiguration.ssh.publicKeys.keyData");
    }
    return true;
}

static bool check_custom_data(const Call *call, const char *data)
{
    if (!data || (strlen(data) <= MAX_CUSTOM_DATA_CHARS && strlen(data) % 4 == 0 &&
                  matches("^[A-Za-z0-9+/]*={0,2}\\z", data)))
        return true;
    return call_refuse(call, 400, "InvalidParameter",
                       "Custom data must be in Base64, and at most 87380 characters long.");
}

bool profile_check(const Call *call, const json_t *model)
{
    const json_t *profile = json_at(model, MODEL_PROFILE);
    const json_t *os = json_at(profile, "osProfile");
    const json_t *disk_gb = json_at(profile, "storageProfile.osDisk.diskSizeGB");
    const char *size = json_text_at(model, "sku.name");

    if (!size_find(size))
        return call_refuse(call, 400, "InvalidParameter",
                           "The value %s provided for the VM size is not valid.", or_empty(size));
    if (disk_gb && json_integer_value(disk_gb) < IMAGE_GB)
        return call_refuse(call, 409, "OperationNotAllowed",
                           "The OS disk is smaller than the image's, which has 30 GB.");
    if (!model_is_spot(model) &&
        (json_at(profile, "evictionPolicy") || json_at(profile, "billingProfile")))
        return call_refuse(call, 400, "InvalidParameter",
                           "evictionPolicy and billingProfile are only for Spot VMs.");
    return check_computer_name(call, os) && check_user(call, os) &&
           check_custom_data(call, json_text_at(os, "customData"));
}

bool profile_check_image(const Call *call, const json_t *reference)
{
    const Image *image = reference_resolve(reference, &call->cloud->settings);
    g_autofree char *text = reference_text(reference);

    if (!image)
        return call_refuse(call, 404,
                           reference_is_gallery(reference) ? "GalleryImageNotFound"
                                                           : "PlatformImageNotFound",
                           "The image '%s' is not available in " CLOUD_REGION ".", text);
    if (!family_fits(image->family))
        return call_refuse(call, 400, "BadRequest",
                           "The VM size cannot boot '%s', which is for generation %s on %s.", text,
                           image->family->generation, image->family->architecture);
    return true;
}

bool profile_check_unchanged(const Call *call, const json_t *model, const char *const *paths)
{
    for (; *paths; paths++) {
        const json_t *from = json_at(json_at(call->set->model, MODEL_PROFILE), *paths);
        const json_t *to = json_at(json_at(model, MODEL_PROFILE), *paths);

        if (from != to && !json_equal(from, to))
            return call_refuse_change(call, *paths);
    }
    return true;
}

bool profile_check_precondition(const Call *call)
{
    const char *wanted = request_header(call->request, "If-Match");

    if (call->cloud->settings.no_etags)
        return true;
    if (!call->set)
        return !wanted || call_refuse(call, 412, "PreconditionFailed", "It does not exist.");

    g_autofree char *etag = g_strdup_printf("\"%d\"", call->set->revision);

    if (text_equal(request_header(call->request, "If-None-Match"), "*"))
        return call_refuse(call, 412, "PreconditionFailed", "%s exists already.", call->set->name);
    if (wanted && !text_equal(wanted, "*") && !text_equal(wanted, etag))
        return call_refuse(call, 412, "PreconditionFailed", "If-Match is %s, but the ETag is %s.",
                           wanted, etag);
    return true;
}
