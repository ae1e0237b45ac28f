/* nhc_hw.c - processors, memory and devices, counted as NHC counts them */
#include <string.h>

#include "agent/nhc_check.h"
#include "common/each.h"

enum { SOCKETS, CORES, THREADS, CPU_COUNTS };
enum { MOST_SOCKETS = 4096 };

static void cpus_count(const char *cpuinfo, int64_t counts[CPU_COUNTS])
{
    g_autoptr(GHashTable) sockets = g_hash_table_new(NULL, NULL);
    int64_t processors = 0;

    for (const char *line = cpuinfo; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, "processor", strlen("processor")) == 0)
            processors++;
        else if (strncmp(line, "physical id", strlen("physical id")) == 0)
            g_hash_table_add(sockets, GINT_TO_POINTER(field_number(line, "physical id", ':')));
    }
    int64_t known = MIN(g_hash_table_size(sockets), MOST_SOCKETS);

    /* Arm names no sockets, and NHC then takes each processor for one. */
    counts[SOCKETS] = known ? known : processors;
    counts[CORES] = known ? known * field_number(cpuinfo, "cpu cores", ':') : processors;
    counts[THREADS] = known ? known * field_number(cpuinfo, "siblings", ':') : processors;
}

static void add_variable(GHashTable *variables, const char *name, int64_t value)
{
    g_hash_table_insert(variables, g_strdup(name), g_strdup_printf("%" G_GINT64_FORMAT, value));
}

void nhc_hw_variables(const Node *node, GHashTable *variables)
{
    g_autofree char *cpuinfo = node_read(node, "/proc/cpuinfo", NULL);
    g_autofree char *meminfo = node_read(node, "/proc/meminfo", NULL);
    int64_t counts[CPU_COUNTS];

    if (!cpuinfo || !meminfo)
        return;
    cpus_count(cpuinfo, counts);
    add_variable(variables, "HW_SOCKETS", counts[SOCKETS]);
    add_variable(variables, "HW_CORES", counts[CORES]);
    add_variable(variables, "HW_THREADS", counts[THREADS]);
    add_variable(variables, "HW_RAM_TOTAL", field_number(meminfo, "MemTotal", ':'));
    add_variable(variables, "HW_SWAP_TOTAL", field_number(meminfo, "SwapTotal", ':'));
}

Verdict nhc_hw_cpuinfo(NhcCall *call)
{
    static const char *const names[] = {"sockets", "cores", "threads"};
    g_autofree char *cpuinfo = nhc_read(call, "/proc/cpuinfo");
    int64_t counts[CPU_COUNTS];

    cpus_count(cpuinfo, counts);
    for (int i = 0; i < CPU_COUNTS; i++) {
        if (nhc_number(call, nhc_arg(call, i), counts[i]) != counts[i])
            return verdict(CHECK_FAIL, "%s: %d; expected %s", names[i], (int)counts[i],
                           nhc_arg(call, i));
    }
    return verdict(CHECK_PASS, "sockets: %d, cores: %d, threads: %d", (int)counts[SOCKETS],
                   (int)counts[CORES], (int)counts[THREADS]);
}

static const char *memory_name(const NhcCall *call)
{
    return call->variant == NHC_RAM ? "RAM" : call->variant == NHC_SWAP ? "swap" : "RAM and swap";
}

static int64_t memory_kb(NhcCall *call, const char *const *ram_fields, const char *swap_field)
{
    g_autofree char *meminfo = nhc_read(call, "/proc/meminfo");
    int64_t sum = call->variant & NHC_SWAP ? field_number(meminfo, swap_field, ':') : 0;

    for (; call->variant & NHC_RAM && *ram_fields; ram_fields++)
        sum += field_number(meminfo, *ram_fields, ':');
    return sum;
}

Verdict nhc_hw_memory(NhcCall *call)
{
    if (call->count < 2)
        return nhc_refuse(call, "it needs a least and a greatest size");

    int64_t total = memory_kb(call, ARGV("MemTotal"), "SwapTotal");
    int64_t least = nhc_size(call, nhc_arg(call, 0), 0), most = nhc_size(call, nhc_arg(call, 1), 0);
    int64_t percent = nhc_percent(call, nhc_arg(call, 2));
    int64_t slack = percent >= 0 ? percent * total / 100 : nhc_size(call, nhc_arg(call, 2), 0);

    if (total < least - slack || total - slack > most)
        return verdict(CHECK_FAIL, "%" G_GINT64_FORMAT " kB of %s; expected at %s %s", total,
                       memory_name(call), total < least ? "least" : "most",
                       nhc_arg(call, total >= least));
    return verdict(CHECK_PASS, "%" G_GINT64_FORMAT " kB of %s", total, memory_name(call));
}

Verdict nhc_hw_memory_free(NhcCall *call)
{
    int64_t spare = memory_kb(call, ARGV("MemFree", "Buffers", "Cached"), "SwapFree");

    if (spare < nhc_size(call, nhc_arg(call, 0), 0))
        return verdict(CHECK_FAIL, "%" G_GINT64_FORMAT " kB of %s free; expected at least %s",
                       spare, memory_name(call), nhc_arg(call, 0));
    return verdict(CHECK_PASS, "%" G_GINT64_FORMAT " kB of %s free", spare, memory_name(call));
}

/* The telling word of "4: ACTIVE" or of "200 Gb/sec (4X HDR)". */
static char *port_word(const Node *node, const char *port, const char *name)
{
    g_autofree char *text = node_attribute(node, port, name);
    const char *word = !text ? "unreadable" : strstr(text, ": ") ? strstr(text, ": ") + 2 : text;

    return g_strndup(word, strcspn(word, " "));
}

Verdict nhc_hw_ib(NhcCall *call)
{
    const Node *node = call->input->node;
    const char *want_rate = nhc_arg(call, 0), *want_port = nhc_arg(call, 1);
    g_autoptr(GPtrArray) ports = node_glob(node, "/sys/class/infiniband/*/ports/*");
    g_autoptr(GString) seen = g_string_new(NULL);

    EACH (const char, port, ports) {
        g_auto(GStrv) parts = g_strsplit(port, "/", -1);
        g_autofree char *name = g_strjoin(":", parts[4], parts[6], NULL);

        if (*want_port && !g_str_equal(name, want_port))
            continue;

        g_autofree char *state = port_word(node, port, "state");
        g_autofree char *link = port_word(node, port, "phys_state");
        g_autofree char *rate = port_word(node, port, "rate");

        if (g_str_equal(state, "ACTIVE") && g_str_equal(link, "LinkUp") &&
            (!*want_rate || g_str_equal(rate, want_rate)))
            return verdict(CHECK_PASS, "%s is active at %s Gb/s", name, rate);
        list_append(seen, "; ", "%s is %s, %s, %s Gb/s", name, state, link, rate);
    }
    Verdict found =
        seen->len ? verdict(CHECK_FAIL, "expected ACTIVE, LinkUp%s%s%s, but %s",
                            *want_rate ? ", " : "", want_rate, *want_rate ? " Gb/s" : "", seen->str)
                  : verdict(CHECK_FAIL, "there is no InfiniBand port %s", want_port);

    found.category = seen->len ? "IBPortDown" : "MissingIB";
    return found;
}

Verdict nhc_hw_eth(NhcCall *call)
{
    if (call->count < 1)
        return nhc_refuse(call, "it needs an interface");

    g_autofree char *table = nhc_read(call, "/proc/net/dev");
    g_autoptr(GPtrArray) lines = lines_split(table);

    EACH (char, line, lines) {
        char *colon = strchr(line, ':');

        if (colon)
            *colon = '\0';
        if (colon && g_pattern_match_simple(call->args[0], g_strchug(line)))
            return verdict(CHECK_PASS, "%s exists", line);
    }
    return verdict(CHECK_FAIL, "there is no interface %s", call->args[0]);
}

Verdict nhc_nvme_count(NhcCall *call)
{
    g_autoptr(GPtrArray) disks = node_glob(call->input->node, "/dev/nvme*[0-9]n1");

    if (call->count < 1)
        return nhc_refuse(call, "it needs a count");
    if (nhc_number(call, call->args[0], 0) != disks->len)
        return verdict(CHECK_FAIL, "NVMe disks: %u; expected %s", disks->len, call->args[0]);
    return verdict(CHECK_PASS, "NVMe disks: %u", disks->len);
}
