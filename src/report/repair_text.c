#include "report/repair_text.h"

#include <string.h>

#include "common/text.h"

char *repair_reason(const json_t *repair)
{
    const char *check = json_text_at(repair, "check"), *detail = json_text_at(repair, "detail");

    return g_strconcat(check ? check : "", json_at(repair, "asked_by") ? " " : ": ", detail, NULL);
}

char *repair_course(const json_t *repair)
{
    g_auto(GStrv) steps = json_strv_at(repair, "done");
    g_autofree char *done = g_strjoinv(", ", steps);

    return g_strconcat(done, *done ? ": " : "", repair_state(repair), NULL);
}

const char *repair_state(const json_t *repair)
{
    const char *result = json_text_at(repair, "result");

    if (text_equal(result, "repaired") && json_array_size(json_at(repair, "done")) == 0)
        return "verified";
    return result ? result : json_text_at(repair, "stage");
}

const char *repair_why(const json_t *repair)
{
    g_autofree char *reason = repair_reason(repair);
    g_autofree char *sentence = g_strconcat(reason, ". ", NULL);
    const char *why = json_text_at(repair, "why");

    if (!why)
        return "";
    return g_str_has_prefix(why, sentence) ? why + strlen(sentence) : why;
}
