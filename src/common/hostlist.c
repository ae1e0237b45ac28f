/* A list is patterns separated by commas or white space. As in Slurm, a range's numbers are
 * padded to the width of its first one: [08-10] is 08, 09, 10 and [8-10] is 8, 9, 10.
 */
#include "common/hostlist.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#include "common/text.h"

#define DIGITS "0123456789"
#define SEPARATORS ", \t\r\n"

enum { LONGEST_NAME = 255, LONGEST_NUMBER = 18, SHOWN_CHARS = 60 };

static const char TOO_MANY[] = "it has more than 200000 names";
static const char TOO_LONG[] = "a name is longer than 255 characters";

typedef struct {
    uint64_t first, last;
    int width;
} Range;

static bool read_number(const char **cursor, uint64_t *value)
{
    size_t digits = strspn(*cursor, DIGITS);

    if (digits == 0 || digits > LONGEST_NUMBER)
        return false;
    *value = g_ascii_strtoull(*cursor, NULL, 10);
    *cursor += digits;
    return true;
}

/* This and the functions that call it move past what they read, and return a problem or NULL. */
static const char *read_range(const char **cursor, Range *range)
{
    *cursor += strspn(*cursor, " ");
    range->width = (int)strspn(*cursor, DIGITS);
    if (!read_number(cursor, &range->first))
        return "a number of up to 18 digits must follow \"[\" or \",\"";
    range->last = range->first;
    if (**cursor == '-') {
        ++*cursor;
        if (!read_number(cursor, &range->last))
            return "a number of up to 18 digits must follow \"-\"";
    }
    *cursor += strspn(*cursor, " ");
    return range->last < range->first ? "a range runs backwards" : NULL;
}

/* A stretch of a name: plain text, or a group's numbers. */
typedef struct {
    const char *text;
    GArray *ranges; /* NULL for plain text */
    size_t longest;
    uint64_t count;
} Part;

static void part_clear(void *data)
{
    g_clear_pointer(&((Part *)data)->ranges, g_array_unref);
}

static const char *read_group(const char **cursor, Part *part)
{
    part->ranges = g_array_new(false, false, sizeof(Range));
    do {
        Range range = {0};

        ++*cursor;
        const char *problem = read_range(cursor, &range);

        if (problem)
            return problem;
        part->count += range.last - range.first + 1;
        if (part->count > HOSTLIST_MAX_NAMES)
            return TOO_MANY;

        size_t digits = g_snprintf(NULL, 0, "%0*" PRIu64, range.width, range.last);

        part->longest = MAX(part->longest, digits);
        g_array_append_val(part->ranges, range);
    } while (**cursor == ',');

    if (**cursor != ']')
        return "a \"[\" is not closed after its numbers";
    ++*cursor;
    return NULL;
}

static const char *read_part(const char **cursor, Part *part)
{
    size_t length = strcspn(*cursor, SEPARATORS "[]");

    if (**cursor == '[')
        return read_group(cursor, part);
    if (length == 0)
        return "a \"]\" has no \"[\"";
    for (size_t i = 0; i < length; i++) {
        if (!g_ascii_isgraph((*cursor)[i]))
            return "a name has a character that no host name can have";
    }
    *part = (Part){.text = *cursor, .longest = length, .count = 1};
    *cursor += length;
    return NULL;
}

/* Adds every combination of the parts' choices, the last part changing fastest. */
static void combine(const GArray *parts, unsigned index, GString *name, GPtrArray *names)
{
    if (index == parts->len) {
        g_ptr_array_add(names, g_strdup(name->str));
        return;
    }
    const Part *part = &g_array_index(parts, Part, index);
    size_t stem = name->len;

    if (!part->ranges) {
        combine(parts, index + 1, g_string_append_len(name, part->text, (gssize)part->longest),
                names);
        return;
    }
    for (unsigned i = 0; i < part->ranges->len; i++) {
        Range range = g_array_index(part->ranges, Range, i);

        for (uint64_t n = range.first; n <= range.last; n++) {
            g_string_append_printf(g_string_truncate(name, stem), "%0*" PRIu64, range.width, n);
            combine(parts, index + 1, name, names);
        }
    }
}

/* Adds to the total, and to the names unless they are NULL. */
static const char *read_pattern(const char **cursor, uint64_t *total, GPtrArray *names)
{
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(Part));
    g_autoptr(GString) name = g_string_new(NULL);
    uint64_t count = 1;
    size_t length = 0;

    g_array_set_clear_func(parts, part_clear);
    while (**cursor && !strchr(SEPARATORS, **cursor)) {
        Part part = {0};
        const char *problem = read_part(cursor, &part);

        g_array_append_val(parts, part);
        if (problem)
            return problem;
        count *= part.count;
        length += part.longest;
        if (*total + count > HOSTLIST_MAX_NAMES)
            return TOO_MANY;
        if (length > LONGEST_NAME)
            return TOO_LONG;
    }
    *total += count;
    if (names)
        combine(parts, 0, name, names);
    return NULL;
}

static int read_list(const char *text, GPtrArray *names, Error **err)
{
    uint64_t total = 0;

    for (const char *cursor = text; *(cursor += strspn(cursor, SEPARATORS));) {
        const char *problem = read_pattern(&cursor, &total, names);

        if (problem) {
            g_autofree char *shown = text_line(text, SHOWN_CHARS);

            error_set(err, ERR_INVALID, "Write names or ranges, such as hpc-1,gpu-[01-16,20].",
                      "\"%s\" is not a list of hosts: %s", shown, problem);
            return -1;
        }
    }
    return (int)total;
}

int hostlist_count(const char *text)
{
    return read_list(text, NULL, NULL);
}

char **hostlist_expand(const char *text, Error **err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    if (read_list(text, names, err) < 0)
        return NULL;
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(g_steal_pointer(&names), FALSE);
}

/* Compares two runs of digits of any length by value, and moves past them. */
static int compare_numbers(const char **a, const char **b)
{
    const char *a_start = *a + strspn(*a, "0"), *b_start = *b + strspn(*b, "0");
    size_t a_digits = strspn(a_start, DIGITS), b_digits = strspn(b_start, DIGITS);

    *a = a_start + a_digits;
    *b = b_start + b_digits;
    if (a_digits != b_digits)
        return a_digits < b_digits ? -1 : 1;
    return memcmp(a_start, b_start, a_digits);
}

int hostlist_compare(const char *a, const char *b)
{
    const char *p = a, *q = b;
    int order = 0;

    while (order == 0 && *p && *q) {
        if (g_ascii_isdigit(*p) && g_ascii_isdigit(*q))
            order = compare_numbers(&p, &q);
        else
            order = (unsigned char)*p++ - (unsigned char)*q++;
    }
    if (order == 0)
        order = (unsigned char)*p - (unsigned char)*q;
    return order != 0 ? order : strcmp(a, b);
}

static int compare_slots(const void *a, const void *b)
{
    return hostlist_compare(*(const char *const *)a, *(const char *const *)b);
}

/* The length of what comes before a name's closing number; all of it if there is none. Only
 * that number is folded, as older Slurm releases read no text after the last "]". */
static size_t stem_length(const char *name)
{
    size_t length = strlen(name), stem = length;

    while (stem > 0 && g_ascii_isdigit(name[stem - 1]))
        stem--;
    return length - stem > LONGEST_NUMBER ? length : stem;
}

static bool same_family(const char *a, const char *b, size_t stem)
{
    return a[stem] && stem_length(b) == stem && strncmp(a, b, stem) == 0 && b[stem];
}

/* Whether `number` is what a range that opens with `first` has, `steps` further on. */
static bool continues(const char *first, size_t steps, const char *number)
{
    char expected[LONGEST_NUMBER + 4];

    g_snprintf(expected, sizeof expected, "%0*" PRIu64, (int)strlen(first),
               g_ascii_strtoull(first, NULL, 10) + steps);
    return strcmp(expected, number) == 0;
}

static void append_family(GString *out, char *const *names, size_t count, size_t stem)
{
    g_string_append_len(out, names[0], (gssize)stem);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && continues(names[first] + stem, end - first, names[end] + stem))
            end++;
        g_string_append_printf(out, "%c%s", first == 0 ? '[' : ',', names[first] + stem);
        if (end - first > 1)
            g_string_append_printf(out, "-%s", names[end - 1] + stem);
    }
    g_string_append_c(out, ']');
}

static GPtrArray *sorted_without_repeats(char *const *names)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *sorted = g_ptr_array_new();

    for (; names && *names; names++) {
        if (g_hash_table_add(seen, *names))
            g_ptr_array_add(sorted, *names);
    }
    g_ptr_array_sort(sorted, compare_slots);
    return sorted;
}

char *hostlist_compress(char *const *names)
{
    g_autoptr(GPtrArray) sorted = sorted_without_repeats(names);
    char *const *list = (char *const *)sorted->pdata;
    GString *out = g_string_new(NULL);

    for (size_t first = 0, end = 1; first < sorted->len; first = end++) {
        size_t stem = stem_length(list[first]);

        while (end < sorted->len && same_family(list[first], list[end], stem))
            end++;
        if (first > 0)
            g_string_append_c(out, ',');
        if (end - first == 1)
            g_string_append(out, list[first]);
        else
            append_family(out, list + first, end - first, stem);
    }
    return g_string_free(out, FALSE);
}
