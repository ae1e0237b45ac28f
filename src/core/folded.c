#include "core/folded.h"

#include "common/text.h"

enum { RESULT, TEXT };

json_t *evidence_folded(const Guest *guest)
{
    g_autoptr(json_t) evidence = guest_evidence(guest);
    g_autofree char *text = json_format(evidence, false);

    return json_pack("[ss]", evidence_result(evidence), text);
}

json_t *evidence_unfold(json_t *evidence)
{
    const json_t *text = json_array_get(evidence, TEXT);

    return text ? json_parse(json_string_value(text), json_string_length(text), "evidence", NULL)
                : json_incref(evidence);
}

const char *evidence_result(const json_t *evidence)
{
    const char *result = json_string_value(json_array_get(evidence, RESULT));

    if (result)
        return result;
    result = json_array_size(json_at(evidence, "checks")) ? "pass" : "unknown";
    JSON_EACH (check, json_at(evidence, "checks")) {
        const char *status = json_text_at(check, "status");

        if (text_equal(status, "pending"))
            result = "pending";
        else if (!text_equal(status, "pass") && !text_equal(status, "skip"))
            return "fail";
    }
    return result;
}
