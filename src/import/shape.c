/* How large machines are, and how many. */
#include "import/importer.h"

#include <string.h>

#include "common/text.h"
#include "spec/hints.h"
#include "spec/managed.h"
#include "spec/managed_forms.h"
#include "spec/schema.h"

enum { ABSENT = -1, LONGEST_IDLE_S = 365 * 24 * 3600 };

/* In the oldest families the number is a rank, not a count of vCPUs. */
static const struct {
    const char *pattern;
    int vcpus[16];
} RANKED[] = {
    {"^[a-z]+_A[0-9]+$", {1, 1, 2, 4, 8, 2, 4, 8, 8, 16, 8, 16}},
    {"^[a-z]+_DS?[0-9]+(_v2)?(_Promo)?$", {0, 1, 2, 4, 8, 16, [11] = 2, 4, 8, 16, 20}},
    {"^[a-z]+_GS?[0-9]$", {0, 2, 4, 8, 16, 32}},
};

static bool matches(const char *pattern, const char *text)
{
    return text && g_regex_match_simple(pattern, text, G_REGEX_CASELESS, 0);
}

int size_vcpus(const char *size)
{
    if (!matches("^[a-z]+_[a-z]+[0-9]{1,4}(?![0-9])", size))
        return 0;

    char *end = NULL;
    int number = (int)g_ascii_strtoll(strpbrk(size, G_CSET_DIGITS), &end, 10);

    if (*end == '-') /* Standard_HB120-16rs_v3 has 16 of them switched on */
        return matches("^-[0-9]{1,4}(?![0-9])", end) ? (int)g_ascii_strtoll(end + 1, NULL, 10) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(RANKED); i++) {
        if (matches(RANKED[i].pattern, size))
            return number < (int)G_N_ELEMENTS(RANKED[i].vcpus) ? RANKED[i].vcpus[number] : 0;
    }
    return number;
}

static const char *size_of(const Machine *machine)
{
    return json_text_at(machine->out, "size");
}

static void import_size(Machine *machine)
{
    g_autofree char *sizes = take_text(machine, machine->node, "MachineType");
    char *others = sizes ? strchr(sizes, ',') : NULL;

    if (others) {
        *others++ = '\0';
        note_mark(
            machine->importer, machine, block_line(machine->node, "MachineType"),
            "MachineType also allows %s, but a scale set has one size. Add a pool for each that "
            "you need.",
            others);
    }
    machine_put(machine, "size", &FORM_SIZE, sizes, "MachineType");
}

/* Counts */

/* A count that is given in nodes, in cores or in both. */
typedef struct {
    int nodes, cores;
} Amount;

static Amount take_amount(Machine *machine, const char *nodes_key, const char *cores_key)
{
    return (Amount){take_count(machine, machine->node, nodes_key, ABSENT),
                    take_count(machine, machine->node, cores_key, ABSENT)};
}

static int import_initial(Machine *machine)
{
    Amount initial = take_amount(machine, "InitialCount", "InitialCoreCount");
    int vcpus = size_vcpus(size_of(machine));

    if (initial.cores > 0 && vcpus == 0)
        note_mark(machine->importer, machine, block_line(machine->node, "InitialCoreCount"),
                  "InitialCoreCount is %d; set min_nodes to match.", initial.cores);
    if (initial.cores > 0 && vcpus > 0)
        return MAX(initial.nodes, (initial.cores + vcpus - 1) / vcpus);
    return MAX(initial.nodes, 0);
}

/* The lower of the two limits; ABSENT unless it has been written. */
static int import_limit(Machine *machine)
{
    Importer *importer = machine->importer;
    g_autofree char *path = key_join(machine->path, "max_nodes");
    Amount most = take_amount(machine, "MaxCount", "MaxCoreCount");
    int vcpus = size_vcpus(size_of(machine)), limit = most.nodes;

    if (most.cores != ABSENT && vcpus == 0) {
        g_autofree char *also = g_strdup_printf(", and stay within MaxCount %d", most.nodes);

        leave_open(importer, path, "MaxCoreCount is %d: divide it by the size's vCPUs%s.",
                   most.cores, most.nodes == ABSENT ? "" : also);
        return ABSENT;
    }
    if (most.cores != ABSENT && (limit == ABSENT || most.cores / vcpus < limit)) {
        limit = most.cores / vcpus;
        note_comment(importer, path, "MaxCoreCount %d, at %d vCPUs a node.", most.cores, vcpus);
    }
    if (limit > POOL_MAX_NODES)
        note_mark(importer, machine, 0,
                  "The template allows %d nodes, and a pool holds %d. Add pools.", limit,
                  POOL_MAX_NODES);
    if (limit > 0) {
        put_number(machine->out, "max_nodes", MIN(limit, POOL_MAX_NODES));
        return MIN(limit, POOL_MAX_NODES);
    }
    if (limit == 0)
        leave_open(importer, path, "The template allows no node here. Give a limit, or remove %s.",
                   machine->path);
    else if (machine->role == ROLE_COMPUTE)
        leave_open(importer, path, "The template sets no maximum, and Slurm needs one.");
    else
        note_comment(importer, machine->path,
                     "The template sets no maximum; max_nodes allows more.");
    return ABSENT;
}

static void import_counts(Machine *machine)
{
    int initial = import_initial(machine), limit = import_limit(machine);
    int least = MIN(initial, limit == ABSENT ? POOL_MAX_NODES : limit);
    g_autofree char *path = key_join(machine->path, "min_nodes");

    if (least < initial)
        note_mark(machine->importer, machine, 0,
                  "The template starts %d nodes, which is over the limit.", initial);
    if (least > 0 || machine->role == ROLE_LOGIN)
        put_number(machine->out, "min_nodes", least);
    if (least > 0 && machine->role == ROLE_COMPUTE)
        note_comment(machine->importer, path,
                     "The template starts these at once; here they stay up.");
}

/* Pools */

static void import_spot(Machine *machine)
{
    double price = 0;

    if (!take_flag(machine, machine->node, "Interruptible", false))
        return;
    json_object_set_new(machine->out, "spot", json_string("true"));

    const json_t *most = take_value(machine, machine->node, "MaxPrice");
    g_autofree char *text = datum_text(most);

    if (most && !(datum_number(most, &price) && price == -1))
        machine_put(machine, "max_price", &FORM_SPOT_PRICE, text, "MaxPrice");
}

/* cyclecloud-slurm takes an array for an HPC one unless it says otherwise. */
static void import_kind(Machine *machine)
{
    Importer *importer = machine->importer;
    bool spot = json_at(machine->out, "spot");
    bool fabric = take_flag(machine, machine->settings, "slurm.hpc", !spot);
    int line = block_line(machine->settings, "slurm.hpc");
    const char *size = size_of(machine);
    bool has_gpus = text_equal(size, PENDING) ? matches("gpu", machine->node->name)
                                              : matches("^[a-z]+_N[CDGV]", size);
    PoolKind kind = has_gpus ? POOL_GPU : fabric && !spot ? POOL_HPC : POOL_HTC;
    int set_size = take_count(machine, machine->node, "Azure.MaxScalesetSize", ABSENT);
    double limit = 0;

    json_object_set_new(machine->out, "kind", json_text(POOL_KIND_NAMES[kind]));
    if (kind == POOL_HTC && fabric)
        note_mark(
            importer, machine, line,
            "An hpc pool cannot use Spot, so this is htc, with no placement group. Keep that, or "
            "remove spot and write kind: hpc.");
    if (kind == POOL_GPU && line && !text_equal(size, PENDING) &&
        fabric != matches("^[a-z]+_ND", size))
        note_mark(importer, machine, line,
                  "slurm.hpc is %s, but of the GPU sizes Pitcrew puts the ND ones, and no others, "
                  "in one placement group.",
                  fabric ? "true" : "false");
    if (set_size == ABSENT)
        return;
    if (fabric && datum_number(json_at(machine->out, "max_nodes"), &limit) && limit > set_size)
        note_mark(
            importer, machine, block_line(machine->node, "Azure.MaxScalesetSize"),
            "Azure.MaxScalesetSize is %d, but all %d nodes will be in one scale set. Check that "
            "Azure allows you a placement group so large.",
            set_size, (int)limit);
    else
        set_aside(importer, "a pool is one scale set", "Azure.MaxScalesetSize");
}

static void import_idling(Machine *machine)
{
    int idle_s = take_count(machine, machine->settings,
                            "cyclecloud.cluster.autoscale.idle_time_after_jobs", ABSENT);

    if (take_flag(machine, machine->node, "KeepAlive", false))
        json_object_set_new(machine->out, "idle_time", json_string("never"));
    else if (idle_s != ABSENT)
        json_object_set_new(machine->out, "idle_time",
                            json_textf("%ds", MIN(idle_s, LONGEST_IDLE_S)));
    if (!take_flag(machine, machine->settings, "slurm.autoscale", true))
        note_mark(
            machine->importer, machine, block_line(machine->settings, "slurm.autoscale"),
            "slurm.autoscale is off, so Slurm did not use this array. Keep the pool, or remove "
            "it.");
}

void import_shape(Machine *machine)
{
    import_size(machine);
    if (machine->role != ROLE_SCHEDULER && text_equal(machine->node->type, "nodearray"))
        import_counts(machine);
    if (machine->role != ROLE_COMPUTE)
        return;
    import_spot(machine);
    import_kind(machine);
    import_idling(machine);
}
