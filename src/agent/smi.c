/* smi.c - the forms that nvidia-smi's output takes */
#include <stdio.h>
#include <string.h>

#include "agent/gpu.h"
#include "common/each.h"
#include "common/text.h"

#define XML_START "<nvidia_smi_log"
#define XML_END "</nvidia_smi_log>"

enum { DEEPEST_XML = 16, LONGEST_LONE_CELL = 48 };
/* A heading's name is read again for every field below it, and a header for every row. */
enum { LONGEST_NAME = 200, MOST_COLUMNS = 500 };

typedef struct {
    GpuReport *report;
    Gpu *gpu;
    GString *path, *text;
    int depth;
} XmlReader;

static void on_start(GMarkupParseContext *context G_GNUC_UNUSED, const char *name,
                     const char **keys, const char **values, void *arg, GError **error)
{
    XmlReader *reader = arg;

    if (++reader->depth > DEEPEST_XML || strlen(name) > LONGEST_NAME)
        g_set_error_literal(error, G_MARKUP_ERROR, G_MARKUP_ERROR_PARSE, "it is past a limit");
    if (g_str_equal(name, "gpu") && text_equal(keys[0], "id"))
        reader->gpu = gpu_report_gpu(reader->report, values[0]);
    else if (reader->depth > 1)
        g_string_append_printf(reader->path, "/%s", name);
    g_string_truncate(reader->text, 0);
}

static void on_text(GMarkupParseContext *context G_GNUC_UNUSED, const char *text, gsize length,
                    void *arg, GError **error G_GNUC_UNUSED)
{
    g_string_append_len(((XmlReader *)arg)->text, text, (gssize)length);
}

static void on_end(GMarkupParseContext *context G_GNUC_UNUSED, const char *name G_GNUC_UNUSED,
                   void *arg, GError **error G_GNUC_UNUSED)
{
    XmlReader *reader = arg;
    const char *slash = strrchr(reader->path->str, '/');

    reader->depth--;
    if (slash) {
        gpu_report_note(reader->report, reader->gpu, reader->path->str,
                        g_strstrip(reader->text->str));
        g_string_truncate(reader->path, slash - reader->path->str);
    }
    g_string_truncate(reader->text, 0);
}

static char *without_element(const char *xml, const char *open, const char *close)
{
    GString *rest = g_string_new(NULL);

    for (const char *from = NULL, *to = NULL;
         (from = strstr(xml, open)) && (to = strstr(from, close)); xml = to + strlen(close))
        g_string_append_len(rest, xml, from - xml);
    return g_string_free(g_string_append(rest, xml), FALSE);
}

bool smi_read_xml(const char *text, GpuReport *report)
{
    const char *root = strstr(text, XML_START), *start = root ? root : strstr(text, "<gpu id=");

    if (!start)
        return false;

    const char *end = g_strrstr(start, XML_END);
    g_autofree char *whole =
        end ? g_strndup(start, end + strlen(XML_END) - start) : g_strdup(start);
    /* Users name their processes as they like, and the clocks are nine tenths of the text. */
    g_autofree char *tame = without_element(whole, "<processes>", "</processes>");
    g_autofree char *xml = without_element(tame, "<supported_clocks>", "</supported_clocks>");
    g_autoptr(GString) path = g_string_new(NULL);
    g_autoptr(GString) content = g_string_new(NULL);
    XmlReader reader = {report, .path = path, .text = content};
    static const GMarkupParser parser = {on_start, on_end, on_text};
    g_autoptr(GMarkupParseContext) context = g_markup_parse_context_new(&parser, 0, &reader, NULL);
    g_autoptr(GError) problem = NULL;

    if (g_markup_parse_context_parse(context, xml, -1, &problem))
        g_markup_parse_context_end_parse(context, &problem);
    if (!root || !end)
        text_set(&report->incomplete, "the XML is cut off");
    else if (problem)
        text_set(&report->incomplete, "the XML is damaged");
    return true;
}

/* Headings are told by their words, since pasting often loses the indentation. */
typedef struct {
    GpuReport *report;
    Gpu *gpu;
    const char *section, *counter, *bits;
    bool named;      /* the text names its GPUs, so what comes before the first is no GPU's */
    bool unfinished; /* a full listing of a GPU has begun, and not reached its last field */
    int fields, first_fields; /* of this GPU, and of the first */
} QueryReader;

static void query_end_gpu(QueryReader *reader)
{
    if (reader->unfinished || reader->fields < reader->first_fields / 2)
        text_set(&reader->report->incomplete, "a GPU's listing is cut off");
    if (!reader->first_fields)
        reader->first_fields = reader->fields;
    reader->fields = 0;
    reader->unfinished = false;
}

static void query_heading(QueryReader *reader, const char *line)
{
    if (g_str_equal(line, "Volatile") || g_str_equal(line, "Aggregate")) {
        reader->section = "ECC Errors";
        reader->counter = line;
        reader->bits = "";
    } else if (g_str_equal(line, "Single Bit") || g_str_equal(line, "Double Bit")) {
        reader->bits = line;
    } else {
        reader->section = strlen(line) > LONGEST_NAME ? "" : line;
        reader->counter = reader->bits = "";
    }
}

static void query_field(QueryReader *reader, const char *key, const char *value)
{
    bool general =
        g_strv_contains(ARGV("Timestamp", "Driver Version", "KMD Version", "Attached GPUs"), key) ||
        g_str_has_prefix(key, "CUDA ");
    g_autofree char *path =
        g_strjoin("/", reader->section, reader->counter, reader->bits, key, NULL);

    if (general) {
        gpu_report_note(reader->report, NULL, key, value);
        return;
    }
    if (!reader->gpu && reader->named)
        return;
    if (!reader->gpu)
        reader->gpu = gpu_report_gpu(reader->report, "(unnamed)");
    reader->fields++;
    reader->unfinished |= g_str_equal(key, "Product Name");
    gpu_report_note(reader->report, reader->gpu, path, value);
}

static bool is_query(const char *text)
{
    static const char *const marks[] = {
        "NVSMI LOG",     "Remapped Rows",      "Remapping Failure Occurred",
        "ECC Errors",    "Retired Pages",      "HW Slowdown",
        "GPU 00000000:", "DRAM Uncorrectable", "GPU Recovery Action",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (strstr(text, marks[i]))
            return strstr(text, " : ") != NULL;
    }
    return false;
}

bool smi_read_query(const char *text, GpuReport *report)
{
    if (!is_query(text))
        return false;

    g_autoptr(GPtrArray) lines = lines_split(text);
    QueryReader reader = {report, .section = "", .counter = "", .bits = "",
                          .named = strstr(text, "\nGPU 0000") != NULL};
    char address[20], more = 0;

    EACH (char, line, lines) {
        char *colon = strstr(g_strstrip(g_strdelimit(line, "\t", ' ')), " : ");

        if (g_str_has_prefix(line, "Processes"))
            reader.unfinished = false;
        if (sscanf(line, "GPU %19[0-9A-Fa-f:.]%c", address, &more) == 1 && strchr(address, ':')) {
            if (reader.gpu)
                query_end_gpu(&reader);
            reader.gpu = gpu_report_gpu(report, address);
            query_heading(&reader, "");
        } else if (colon) {
            *colon = '\0';
            query_field(&reader, g_strchomp(line), g_strchug(colon + strlen(" : ")));
        } else if (*line) {
            query_heading(&reader, line);
        }
    }
    query_end_gpu(&reader);
    /* One GPU alone is what -i gives. */
    if (report->gpus->len > 1 && (int)report->gpus->len < report->attached)
        text_setf(&report->incomplete, "it lists %u of %d GPUs", report->gpus->len,
                  report->attached);
    return true;
}

/* No cell of nvidia-smi's holds a separator, so the quotes that a spreadsheet adds mean nothing. */
static char **cells_of(const char *line, const char *separator)
{
    char **cells = g_strsplit(line, separator, -1);

    for (char **cell = cells; *cell; cell++)
        g_strstrip(g_strdelimit(*cell, "\"", ' '));
    return cells;
}

static bool is_field_name(const char *cell)
{
    static const char *const starts[] = {
        "pci.",           "pcie.",          "ecc.",    "clocks.",        "clocks_",
        "remapped_rows.", "retired_pages.", "memory.", "temperature.",   "utilization.",
        "power.",         "fabric.",        "gpu_",    "driver_version",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        if (g_ascii_strncasecmp(cell, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

/* The names without their units, or NULL if this is no header. */
static char **csv_header(const char *line, const char *separator)
{
    /* Every name that we know has one of these, and a header has no colon. */
    if (!strpbrk(line, "._") || strchr(line, ':'))
        return NULL;

    g_auto(GStrv) names = cells_of(line, separator);
    bool known = false;

    for (char **name = names; *name; name++) {
        *strchrnul(*name, '[') = '\0';
        /* The command line, pasted above its output, lists the same names. */
        if (strpbrk(g_strchomp(*name), " =") || strlen(*name) > LONGEST_NAME ||
            name - names == MOST_COLUMNS)
            return NULL;
        known |= is_field_name(*name);
    }
    return known ? g_steal_pointer(&names) : NULL;
}

static char *csv_row_id(char **names, char **cells, unsigned row)
{
    static const char *const keys[] = {"pci.bus_id", "gpu_bus_id", "index", "uuid", "gpu_uuid"};

    for (size_t k = 0; k < G_N_ELEMENTS(keys); k++) {
        for (size_t i = 0; names[i] && cells[i]; i++) {
            if (g_ascii_strcasecmp(names[i], keys[k]) == 0)
                return g_strdup(cells[i]);
        }
    }
    return g_strdup_printf("in row %u", row);
}

static void csv_row(GpuReport *report, char **names, char **cells, unsigned row)
{
    g_autofree char *id = csv_row_id(names, cells, row);
    Gpu *gpu = gpu_report_gpu(report, id);

    if (g_strv_length(cells) != g_strv_length(names)) {
        text_setf(&report->incomplete, "row %u has %u cells under %u names", row,
                  g_strv_length(cells), g_strv_length(names));
        return;
    }
    for (size_t i = 0; names[i]; i++)
        gpu_report_note(report, gpu, names[i], cells[i]);
}

/* A shell's prompt, the fence of a code block, or prose. */
static bool ends_table(const char *line, char **names, char **cells, bool last)
{
    if (strpbrk(line, "$#`") || g_str_has_suffix(line, "."))
        return true;
    /* A last line of one cell may be the beginning of a row. */
    return names[1] ? !cells[1] && (!last || strstr(line, ": ")) : strlen(line) > LONGEST_LONE_CELL;
}

bool smi_read_csv(const char *text, GpuReport *report)
{
    g_autoptr(GPtrArray) lines = lines_split(text);
    g_auto(GStrv) names = NULL;
    const char *separator = NULL;
    unsigned rows = 0, left = lines->len;

    EACH (char, line, lines) {
        const char *own = strchr(line, ';') ? ";" : !strchr(line, ',') ? "\t" : ",";
        char **header = csv_header(line, own);

        left--;
        if (header) {
            g_strfreev(names);
            names = header;
            separator = own;
            continue;
        }
        /* nvidia-smi tells of a lost GPU among the rows. */
        if (!names || !line[strspn(line, " \t,;\"")] || strstr(line, "Unable to "))
            continue;

        g_auto(GStrv) cells = cells_of(line, separator);

        if (ends_table(line, names, cells, left == 0))
            g_clear_pointer(&names, g_strfreev);
        else
            csv_row(report, names, cells, ++rows);
    }
    return rows > 0;
}

/* |   0  NVIDIA A100-SXM4-80GB   On  | 00000001:00:00.0 Off |                    0 | */
static Gpu *table_gpu(GpuReport *report, const char *line)
{
    char address[20], errors[20];

    if (sscanf(line, " |%*[^|]| %19[0-9A-Fa-f:.] %*[^|]| %19[^ |]", address, errors) != 2 ||
        !strchr(address, ':'))
        return NULL;

    Gpu *gpu = gpu_report_gpu(report, address);

    report->informative = true;
    /* With MIG, the column says only that ECC is on. */
    if (!g_strv_contains(ARGV("Off", "On"), errors))
        gpu_report_note(report, gpu, "ecc.errors.uncorrected.volatile.total", errors);
    return gpu;
}

bool smi_read_table(const char *text, GpuReport *report)
{
    const char *banner = strstr(text, "| NVIDIA-SMI ");
    const char *driver = banner ? strstr(banner, " Version:") : NULL;
    char version[32];

    if (!banner && !strstr(text, "Volatile Uncorr. ECC"))
        return false;
    if (driver && sscanf(driver, " Version: %31[0-9.]", version) == 1)
        text_set(&report->driver, version);

    g_autoptr(GPtrArray) lines = lines_split(text);
    Gpu *gpu = NULL;

    EACH (char, line, lines) {
        Gpu *next = table_gpu(report, line);

        gpu = next ? next : *g_strchug(line) == '+' ? NULL : gpu;
        if (gpu && strstr(line, "ERR!"))
            gpu_report_note(report, gpu, "table", "ERR!");
    }
    if (!strstr(text, "| Processes:"))
        text_set(&report->incomplete, "the table is cut off before its list of processes");
    return true;
}

bool smi_judge_errors(const char *text, GPtrArray *findings)
{
    static const struct {
        const char *words, *meaning;
        Blame fault;
        Action action;
        const char *category;
    } messages[] = {
        {"Unable to determine the device handle", "a GPU is lost", BLAME_HARDWARE, ACTION_REBOOT,
         "HpcMissingGpu"},
        {"No devices were found", "the driver finds no GPU", BLAME_HARDWARE, ACTION_REBOOT,
         "HpcMissingGpu"},
        {"infoROM is corrupted", "a GPU's own records are damaged", BLAME_HARDWARE, ACTION_REPLACE,
         "HpcInforomCorruption"},
        {"Driver/library version mismatch", "the driver was upgraded under its loaded module",
         BLAME_SOFTWARE, ACTION_REBOOT},
        {"communicate with the NVIDIA driver", "the driver is not loaded", BLAME_SOFTWARE,
         ACTION_REBOOT},
        {"NVML: Driver Not Loaded", "the driver is not loaded", BLAME_SOFTWARE, ACTION_REBOOT},
        {"find libnvidia-ml.so", "the driver's library is missing", BLAME_SOFTWARE, ACTION_INSPECT},
        {"nvidia-smi: command not found", "the driver is not installed", BLAME_SOFTWARE,
         ACTION_INSPECT},
        {"Failed to initialize NVML", "no access to the driver, as in a container that lost it",
         BLAME_SOFTWARE, ACTION_INSPECT},
    };
    /* A process's name is its user's text. */
    g_autofree char *tame = without_element(text, "<processes>", "</processes>");
    g_autoptr(GPtrArray) lines = lines_split(tame);
    bool found = false;

    EACH (char, line, lines) {
        size_t i = 0;

        while (i < G_N_ELEMENTS(messages) && !strstr(line, messages[i].words))
            i++;
        if (i == G_N_ELEMENTS(messages))
            continue;
        findings_add(findings, messages[i].fault, messages[i].action, messages[i].category,
                     "%s: %s", messages[i].meaning, g_strchug(line));
        found = true;
    }
    return found;
}
