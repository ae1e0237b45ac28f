#include "agent/xid.h"

#include <stdio.h>
#include <string.h>

#include "agent/node.h"
#include "agent/xid_rules.h"
#include "common/each.h"
#include "common/text.h"

enum { INCIDENT_GAP_S = 180, MOST_DEVICES = 256, MOST_CODES = 8 };
enum { XID_CLEAN_UP = 45, XID_OFF_BUS = 79, XID_NO_START = 143, XID_RECOVERY = 154 };

/* A zeroed one is none. */
typedef struct {
    int code;
    bool numbered; /* else the driver gave only words, and the code is our reading of them */
    XidRule rule;
    int others[MOST_CODES]; /* every code that was seen; the rest are 0 */
    int count;              /* of incidents, once this stands for several */
} Incident;

typedef struct {
    char *address;
    bool sxid;
    Incident open;
    KernelTime last;
    GArray *closed; /* of Incident, one for each code */
    Action worst;   /* of those */
} Device;

struct XidTally {
    GArray *site_rules[2]; /* of XidRule; the second for SXids */
    GPtrArray *devices;
    char address[20]; /* the last that the driver named */
    char *unreadable; /* a line with an event that we cannot make out */
};

static void device_free(void *data)
{
    Device *device = data;

    g_free(device->address);
    g_array_unref(device->closed);
    g_free(device);
}

XidTally *xid_tally_new(char *const *rules, Error **err)
{
    g_autoptr(XidTally) tally = g_new0(XidTally, 1);

    tally->devices = g_ptr_array_new_with_free_func(device_free);
    for (size_t i = 0; i < G_N_ELEMENTS(tally->site_rules); i++)
        tally->site_rules[i] = g_array_new(FALSE, FALSE, sizeof(XidRule));
    for (; rules && *rules; rules++) {
        XidRule rule;
        bool sxid = false;

        if (!xid_rule_parse(*rules, &sxid, &rule, err))
            return NULL;
        g_array_append_val(tally->site_rules[sxid], rule);
    }
    return g_steal_pointer(&tally);
}

void xid_tally_free(XidTally *tally)
{
    if (!tally)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(tally->site_rules); i++)
        g_array_unref(tally->site_rules[i]);
    g_ptr_array_unref(tally->devices);
    g_free(tally->unreadable);
    g_free(tally);
}

static XidRule rule_for(const XidTally *tally, bool sxid, int code, const char *text)
{
    const GArray *site = tally->site_rules[sxid];
    XidRule rule = xid_rule_find(sxid, code, text);

    for (unsigned i = 0; i < site->len && rule.fault != BLAME_NONE; i++) {
        const XidRule *own = &g_array_index(site, XidRule, i);

        if (own->first == code) {
            rule.fault = own->fault;
            rule.action = own->action;
            rule.meaning = rule.first || sxid ? rule.meaning : "by the site's rule";
        }
    }
    return rule;
}

static Device *device_for(XidTally *tally, bool sxid)
{
    EACH (Device, device, tally->devices) {
        if (device->sxid == sxid && g_str_equal(device->address, tally->address))
            return device;
    }
    if (tally->devices->len == MOST_DEVICES)
        return tally->devices->pdata[MOST_DEVICES - 1];

    Device *added = g_new0(Device, 1);

    *added = (Device){g_strdup(*tally->address ? tally->address : "(unnamed)"), sxid,
                      .closed = g_array_new(FALSE, FALSE, sizeof(Incident))};
    g_strlcpy(tally->address, added->address, sizeof tally->address);
    g_ptr_array_add(tally->devices, added);
    return added;
}

static void remember_code(Incident *incident, int code)
{
    int i = 0;

    while (i < MOST_CODES - 1 && incident->others[i] && incident->others[i] != code)
        i++;
    incident->others[i] = code;
}

static void incident_close(Device *device)
{
    Incident done = device->open;

    device->open = (Incident){0};
    if (!done.code)
        return;
    for (unsigned i = 0; i < device->closed->len; i++) {
        Incident *same = &g_array_index(device->closed, Incident, i);

        if (same->code != done.code || same->rule.action != done.rule.action)
            continue;
        same->count++;
        for (int k = 0; k < MOST_CODES && done.others[k]; k++)
            remember_code(same, done.others[k]);
        return;
    }
    done.count = 1;
    if (device->closed->len < MOST_DEVICES || done.rule.action > device->worst)
        g_array_append_val(device->closed, done);
    device->worst = MAX(device->worst, done.rule.action);
}

static bool takes_lead(const Incident *open, XidRule rule, int code)
{
    if (!open->code || rule.action != open->rule.action)
        return !open->code || rule.action > open->rule.action;
    /* Among equals the first leads, unless it only follows from another. */
    return rule.fault > open->rule.fault || (open->code == XID_RECOVERY && code != XID_RECOVERY);
}

static void add_event(XidTally *tally, const KernelLine *line, bool sxid, int code, bool numbered)
{
    XidRule rule = rule_for(tally, sxid, code, line->message);

    if (rule.fault == BLAME_NONE)
        return;

    Device *device = device_for(tally, sxid);
    Incident *open = &device->open;

    if (line->time.day != device->last.day ||
        ABS(line->time.seconds - device->last.seconds) > INCIDENT_GAP_S)
        incident_close(device);
    device->last = line->time;
    if (takes_lead(open, rule, code)) {
        open->code = code;
        open->rule = rule;
        open->numbered = false;
    }
    open->numbered |= numbered && code == open->code;
    if (numbered)
        remember_code(open, code);
}

/* Keeps domain, bus and device in one spelling. Azure's GPUs differ only in the domain. */
static bool note_address(XidTally *tally, const char *text)
{
    char domain[9], bus[3], slot[3];

    if (sscanf(text, "%8[0-9a-fA-F]:%2[0-9a-fA-F]:%2[0-9a-fA-F]", domain, bus, slot) != 3)
        return false;
    g_snprintf(tally->address, sizeof tally->address, "%04x:%02x:%02x",
               (unsigned)g_ascii_strtoull(domain, NULL, 16),
               (unsigned)g_ascii_strtoull(bus, NULL, 16),
               (unsigned)g_ascii_strtoull(slot, NULL, 16));
    return true;
}

static int code_at(const char *text)
{
    return (int)CLAMP(g_ascii_strtoll(text, NULL, 10), 0, G_MAXINT);
}

/* "PCI:0001:00:00): 79, ...", where old drivers leave out "PCI:". */
static void add_numbered(XidTally *tally, const KernelLine *line, bool sxid, const char *text)
{
    static const char CAUSE[] = "caused by previous Xid ";
    const char *close = strstr(text, "): "), *cause = strstr(text, CAUSE);
    const char *digits = close ? close + strlen("): ") : "";
    int code = code_at(digits);

    /* A line that ends in the code may have been cut within it. */
    if (!code || !digits[strspn(digits, "0123456789")]) {
        text_set(&tally->unreadable, line->message);
        return;
    }
    if (!note_address(tally, text + (g_str_has_prefix(text, "PCI:") ? strlen("PCI:") : 0)))
        *tally->address = '\0';
    add_event(tally, line, sxid, code, true);
    if (code == XID_CLEAN_UP && cause && code_at(cause + strlen(CAUSE)))
        add_event(tally, line, sxid, code_at(cause + strlen(CAUSE)), true);
}

void xid_tally_add(XidTally *tally, const KernelLine *line)
{
    const char *message = line->message;
    bool gpu = g_str_has_prefix(message, "NVRM:");
    bool sxid = g_str_has_prefix(message, "nvidia-nvswitch") || g_str_has_prefix(message, "SXid (");

    if (!gpu && !sxid && !g_str_has_prefix(message, "Xid ("))
        return;

    const char *event = strstr(message, "Xid ("), *named = strstr(message, "GPU ");

    if (event) {
        add_numbered(tally, line, sxid, event + strlen("Xid ("));
        return;
    }
    if (g_str_has_prefix(message, "NVRM: Xid"))
        text_set(&tally->unreadable, message);
    /* A message of several lines names the GPU in its first. */
    if (named && !note_address(tally, named + strlen("GPU ")) && strstr(named, " at "))
        note_address(tally, strstr(named, " at ") + strlen(" at "));
    if (gpu && strstr(message, "fallen off the bus"))
        add_event(tally, line, false, XID_OFF_BUS, false);
    else if (gpu && strstr(message, "RmInitAdapter failed"))
        add_event(tally, line, false, XID_NO_START, false);
}

static void report(const Device *device, const Incident *incident, GPtrArray *findings)
{
    const XidRule *rule = &incident->rule;
    const char *kind = device->sxid ? "SXid" : "Xid";
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) others = g_string_new(NULL);

    if (incident->numbered)
        g_string_printf(text, "%s %d on ", kind, incident->code);
    g_string_append_printf(text, "%s %s: %s", device->sxid ? "NVSwitch" : "GPU", device->address,
                           rule->meaning);
    for (int i = 0; i < MOST_CODES && incident->others[i]; i++) {
        if (incident->others[i] != incident->code)
            list_append(others, ", ", "%d", incident->others[i]);
    }
    if (others->len > 0)
        g_string_append_printf(text, ", with %s %s", kind, others->str);
    if (incident->count > 1)
        g_string_append_printf(text, " (%d incidents)", incident->count);
    findings_add(findings, rule->fault, rule->action, rule->category, "%s", text->str);
}

void xid_tally_judge(XidTally *tally, GPtrArray *findings)
{
    /* GPUs first: a switch's errors are often the echo of a GPU's. */
    for (int sxid = 0; sxid <= 1; sxid++) {
        EACH (Device, device, tally->devices) {
            incident_close(device);
            for (unsigned i = 0; device->sxid == sxid && i < device->closed->len; i++)
                report(device, &g_array_index(device->closed, Incident, i), findings);
        }
    }
    if (tally->unreadable)
        findings_add_doubt(findings, "an event is cut off or garbled: %s", tally->unreadable);
}
