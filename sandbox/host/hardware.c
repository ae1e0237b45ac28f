#include "host/hardware.h"

#include <string.h>

#include "common/text.h"
#include "host/files.h"

enum { FLAPS = 6, MOST_XID = 999, KVP_KEY_BYTES = 512, KVP_VALUE_BYTES = 2048 };

typedef enum { ABSENT, UNTIL_REBOOT, UNTIL_REIMAGE, PERMANENT, AFTER_REIMAGE } Span;

static const char *const SPANS[] = {
    [UNTIL_REBOOT] = "until-reboot",
    [UNTIL_REIMAGE] = "until-reimage",
    [PERMANENT] = "permanent",
    [AFTER_REIMAGE] = "after-reimage",
};

typedef enum {
    BAD_SERVICE,
    FEWER_CPUS,
    KILLS_JOBS,
    GPU_LOST, /* this and the rest need GPUs or InfiniBand */
    GPU_HANG,
    IB_DOWN,
    IB_FLAP,
    NCCL_SLOW,
    NCCL_SLOW_ACROSS,
    FAULT_COUNT,
} HardwareFault;

/* Faults strike the last GPU and the last port. */
struct Hardware {
    char *folder, *serial, *physical_host;
    int cpus, gpus, ports;
    Span faults[FAULT_COUNT];

    /* Since the boot. */
    int64_t booted_us;
    GString *log;
    int log_records, links_downed;
};

/* As /dev/kmsg has it: priority, sequence, microseconds. */
G_GNUC_PRINTF(3, 4)
static void log_kernel(Hardware *hardware, int priority, const char *format, ...)
{
    va_list args;

    g_string_append_printf(hardware->log, "%d,%d,%" G_GINT64_FORMAT ",-;", priority,
                           hardware->log_records++, g_get_monotonic_time() - hardware->booted_us);
    va_start(args, format);
    g_string_append_vprintf(hardware->log, format, args);
    va_end(args);
    g_string_append_c(hardware->log, '\n');
}

static const char *xid_text(unsigned code)
{
    switch (code) {
    case 13:
        return "pid=4242, name=gpu-work, Graphics Exception: ESR 0x504730=0xc000e";
    case 31:
        return "pid=4242, name=gpu-work, Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS";
    case 48:
        return "An uncorrectable double bit error (DBE) has been detected on GPU";
    case 79:
        return "pid='<unknown>', name=<unknown>, GPU has fallen off the bus.";
    case 154:
        return "GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)";
    default:
        return "pid='<unknown>', name=<unknown>, Ch 00000008";
    }
}

static void log_xid(Hardware *hardware, unsigned code)
{
    log_kernel(hardware, 4, "NVRM: Xid (PCI:%04x:00:00): %u, %s", hardware->gpus, code,
               xid_text(code));
}

static void lose_gpu(Hardware *hardware)
{
    log_xid(hardware, 79);
    log_kernel(hardware, 4, "NVRM: GPU %04x:00:00.0: GPU has fallen off the bus.", hardware->gpus);
}

static void log_link(Hardware *hardware, const char *state)
{
    log_kernel(hardware, 6, "mlx5_core %04x:00:00.0 ib%d: Link %s", 0x100 + hardware->ports,
               hardware->ports - 1, state);
}

static void drop_link(Hardware *hardware)
{
    hardware->links_downed++;
    log_link(hardware, "down");
}

static void flap_link(Hardware *hardware)
{
    for (int i = 0; i < FLAPS; i++) {
        drop_link(hardware);
        log_link(hardware, "up");
    }
}

static const struct {
    const char *name;
    Span span; /* unless another is asked for */
    const char *about;
    void (*strike)(Hardware *hardware); /* when it begins, and at each boot that it outlasts */
    const char *unit;
} FAULTS[FAULT_COUNT] = {
    [BAD_SERVICE] = {"bad-service", PERMANENT, "a unit fails, whatever the image",
                     .unit = "node-devices"},
    [FEWER_CPUS] = {"fewer-cpus", PERMANENT, "slurmd finds half of the CPUs, and Slurm refuses it",
                    .unit = "slurmd"},
    [KILLS_JOBS] = {"kills-jobs", PERMANENT, "users' tasks die as they start, yet checks pass"},
    [GPU_LOST] = {"gpu-lost", UNTIL_REBOOT, "a GPU falls off the bus, and GPU jobs die", lose_gpu},
    [GPU_HANG] = {"gpu-hang", UNTIL_REBOOT, "nvidia-smi and GPU jobs hang"},
    [IB_DOWN] = {"ib-down", UNTIL_REBOOT, "an InfiniBand port goes down", drop_link},
    [IB_FLAP] = {"ib-flap", UNTIL_REBOOT, "a port goes down and up six times", flap_link},
    [NCCL_SLOW] = {"nccl-slow", UNTIL_REBOOT, "NCCL has 40% of its bandwidth"},
    [NCCL_SLOW_ACROSS] = {"nccl-slow-across", UNTIL_REBOOT, "the same, but only across nodes"},
};

static bool has(const Hardware *hardware, HardwareFault fault)
{
    return hardware->faults[fault] != ABSENT && hardware->faults[fault] != AFTER_REIMAGE;
}

/* A running guest never reads half of one. */
static bool put_bytes(const char *folder, const char *name, const char *bytes, size_t length,
                      Error **err)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);

    if (g_mkdir_with_parents(parent, 0755) != 0)
        return system_error(err, "create", parent);
    return g_file_set_contents(path, bytes, (gssize)length, NULL) ||
           system_error(err, "write", path);
}

G_GNUC_PRINTF(4, 5)
static bool put(const char *folder, const char *name, Error **err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    return put_bytes(folder, name, text, strlen(text), err);
}

static bool write_kvp_pool(const Hardware *hardware, Error **err)
{
    const char *const pairs[][2] = {
        {"HostName", ""},
        {"PhysicalHostName", hardware->physical_host},
        {"PhysicalHostNameFullyQualified", hardware->physical_host},
    };
    char pool[G_N_ELEMENTS(pairs)][KVP_KEY_BYTES + KVP_VALUE_BYTES] = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        g_strlcpy(pool[i], pairs[i][0], KVP_KEY_BYTES);
        g_strlcpy(pool[i] + KVP_KEY_BYTES, pairs[i][1], KVP_VALUE_BYTES);
    }
    return put_bytes(hardware->folder, "hyperv/.kvp_pool_3", (char *)pool, sizeof pool, err);
}

typedef struct {
    const char *link_layer, *rate;
    bool down;
    int links_downed;
} Port;

static bool write_port(const Hardware *hardware, const char *device, Port port, Error **err)
{
    g_autofree char *at = g_build_filename(hardware->folder, "adapters", device, "ports/1", NULL);

    return put(at, "link_layer", err, "%s\n", port.link_layer) &&
           put(at, "state", err, port.down ? "1: DOWN\n" : "4: ACTIVE\n") &&
           put(at, "phys_state", err, port.down ? "2: Polling\n" : "5: LinkUp\n") &&
           put(at, "rate", err, "%s\n", port.down ? "10 Gb/sec (4X SDR)" : port.rate) &&
           put(at, "counters/link_downed", err, "%d\n", port.links_downed) &&
           put(at, "counters/link_error_recovery", err, "0\n") &&
           put(at, "counters/symbol_error", err, "0\n");
}

/* Named as on Azure's HPC images, where accelerated networking adds an Ethernet device. */
static bool write_adapters(const Hardware *hardware, Error **err)
{
    g_autofree char *rate = g_strdup_printf("%d Gb/sec (4X NDR)", INFINIBAND_GBITS);

    for (int i = 0; i < hardware->ports; i++) {
        g_autofree char *device = g_strdup_printf("mlx5_ib%d", i);
        bool last = i == hardware->ports - 1;
        Port port = {"InfiniBand", rate, last && has(hardware, IB_DOWN),
                     last ? hardware->links_downed : 0};

        if (!write_port(hardware, device, port, err))
            return false;
    }
    return hardware->ports == 0 ||
           write_port(hardware, "mlx5_an0", (Port){"Ethernet", "100 Gb/sec (4X EDR)"}, err);
}

static bool write_faults(const Hardware *hardware, Error **err)
{
    for (HardwareFault fault = 0; fault < FAULT_COUNT; fault++) {
        g_autofree char *name = g_build_filename("faults", FAULTS[fault].name, NULL);
        g_autofree char *path = g_build_filename(hardware->folder, name, NULL);

        if (has(hardware, fault) ? !put_bytes(hardware->folder, name, "", 0, err)
                                 : !tree_remove(path, err))
            return false;
    }
    return true;
}

/* The log only grows, and in place, since it is bound over /dev/kmsg. It comes before the faults,
 * so that no job dies before its cause is logged. */
static bool write_all(Hardware *hardware, Error **err)
{
    const char *folder = hardware->folder;
    g_autofree char *log = g_build_filename(folder, "kmsg", NULL);

    if (!put(folder, "processors", err, "HWLOC_SYNTHETIC=package:1 core:%d pu:1\n",
             has(hardware, FEWER_CPUS) ? hardware->cpus / 2 : hardware->cpus) ||
        !put(folder, "ports", err, "%d\n", hardware->ports) ||
        !put(folder, "gpus", err, "%d\n", hardware->gpus) ||
        !put(folder, "serial", err, "%s\n", hardware->serial) || !write_kvp_pool(hardware, err) ||
        !file_append(log, hardware->log->str, err))
        return false;
    g_string_truncate(hardware->log, 0);
    return write_adapters(hardware, err) && write_faults(hardware, err);
}

Hardware *hardware_new(const char *folder, const char *vm_id, Devices devices)
{
    Hardware *hardware = g_new(Hardware, 1);
    g_autofree char *upper = g_ascii_strup(vm_id, -1);

    *hardware = (Hardware){
        .folder = g_strdup(folder),
        .serial = g_strndup(vm_id, 8),
        .physical_host = g_strdup_printf("WUS2%.8s", upper),
        .cpus = devices.cpus,
        .gpus = devices.gpus,
        .ports = devices.ports,
        .log = g_string_new(NULL),
    };
    return hardware;
}

void hardware_free(Hardware *hardware)
{
    if (!hardware)
        return;
    g_string_free(hardware->log, TRUE);
    g_free(hardware->folder);
    g_free(hardware->serial);
    g_free(hardware->physical_host);
    g_free(hardware);
}

static void change_spans(Hardware *hardware, Span from, Span to)
{
    for (HardwareFault fault = 0; fault < FAULT_COUNT; fault++) {
        if (hardware->faults[fault] == from)
            hardware->faults[fault] = to;
    }
}

bool hardware_boot(Hardware *hardware, Error **err)
{
    change_spans(hardware, UNTIL_REBOOT, ABSENT);
    hardware->booted_us = g_get_monotonic_time();
    hardware->log_records = hardware->links_downed = 0;
    g_string_truncate(hardware->log, 0);
    log_kernel(hardware, 6, "Hypervisor detected: Microsoft Hyper-V");
    if (hardware->gpus > 0)
        log_kernel(hardware, 4, "NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64");
    for (HardwareFault fault = 0; fault < FAULT_COUNT; fault++) {
        if (has(hardware, fault) && FAULTS[fault].strike)
            FAULTS[fault].strike(hardware);
    }
    return put_bytes(hardware->folder, "kmsg", "", 0, err) && write_all(hardware, err);
}

void hardware_take_new_disk(Hardware *hardware)
{
    change_spans(hardware, UNTIL_REIMAGE, ABSENT);
    change_spans(hardware, AFTER_REIMAGE, PERMANENT);
}

static bool check_gpus(const Hardware *hardware, const char *kind, Error **err)
{
    if (hardware->gpus == 0)
        error_set(err, ERR_INVALID,
                  "Name a compute node of a sandbox that was started with --gpus.",
                  "%s needs a machine with GPUs", kind);
    return hardware->gpus > 0;
}

static bool check_devices(const Hardware *hardware, HardwareFault fault, Error **err)
{
    if (fault != IB_DOWN && fault != IB_FLAP)
        return fault < GPU_LOST || check_gpus(hardware, FAULTS[fault].name, err);
    if (hardware->ports == 0)
        error_set(err, ERR_INVALID,
                  "Name a compute node of a sandbox that was started with --gpus.",
                  "%s needs a machine with InfiniBand", FAULTS[fault].name);
    return hardware->ports > 0;
}

static bool add_xid(Hardware *hardware, const char *code, Error **err)
{
    guint64 number = 0;

    if (!code || !g_ascii_string_to_unsigned(code, 10, 1, MOST_XID, &number, NULL)) {
        error_set(err, ERR_INVALID, "Write, for example: fault NODE xid 48",
                  "xid needs a code from 1 to %d", MOST_XID);
        return false;
    }
    log_xid(hardware, (unsigned)number);
    return true;
}

static bool read_span(const char *word, Span *span, Error **err)
{
    for (*span = UNTIL_REBOOT; *span < G_N_ELEMENTS(SPANS); ++*span) {
        if (text_equal(word, SPANS[*span]))
            return true;
    }
    error_set(err, ERR_INVALID, "Use until-reboot, until-reimage, permanent or after-reimage.",
              "\"%.40s\" does not say how long a fault lasts", word);
    return false;
}

static bool add_fault(Hardware *hardware, HardwareFault fault, const char *word, Error **err)
{
    Span span = FAULTS[fault].span;

    if (!check_devices(hardware, fault, err) || (word && !read_span(word, &span, err)))
        return false;
    hardware->faults[fault] = span;
    if (has(hardware, fault) && FAULTS[fault].strike)
        FAULTS[fault].strike(hardware);
    return true;
}

static bool change(Hardware *hardware, const char *kind, const char *argument, Error **err)
{
    if (text_equal(kind, "xid"))
        return check_gpus(hardware, kind, err) && add_xid(hardware, argument, err);
    if (text_equal(kind, "clear") && !argument) {
        memset(hardware->faults, 0, sizeof hardware->faults);
        hardware->links_downed = 0;
        return true;
    }
    for (HardwareFault fault = 0; fault < FAULT_COUNT; fault++) {
        if (text_equal(kind, FAULTS[fault].name))
            return add_fault(hardware, fault, argument, err);
    }
    error_set(err, ERR_INVALID, "See 'pitcrew-sandbox fault --help'.",
              "there is no node fault \"%.40s%s%.40s\"", kind, argument ? " " : "",
              argument ? argument : "");
    return false;
}

json_t *hardware_fault(Hardware *hardware, const char *kind, const char *argument, Error **err)
{
    Hardware before = *hardware;

    if (!change(hardware, kind, argument, err) || !write_all(hardware, err))
        return NULL;

    json_t *units = json_array();

    for (HardwareFault fault = 0; fault < FAULT_COUNT; fault++) {
        if (FAULTS[fault].unit && has(&before, fault) != has(hardware, fault))
            json_array_append_new(units, json_string(FAULTS[fault].unit));
    }
    return units;
}

json_t *hardware_fault_kinds(void)
{
    json_t *kinds = json_array();

    for (HardwareFault fault = 0; fault < FAULT_COUNT; fault++) {
        json_t *about = json_textf("%s (%s)", FAULTS[fault].about, SPANS[FAULTS[fault].span]);

        json_array_append_new(kinds, json_pack("{s:s, s:s, s:o}", "kind", FAULTS[fault].name,
                                               "arguments", "[SPAN]", "about", about));
    }
    return kinds;
}

const char *hardware_physical_host(const Hardware *hardware)
{
    return hardware->physical_host;
}
