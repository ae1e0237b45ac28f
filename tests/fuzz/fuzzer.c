/* The program that libFuzzer drives: `fuzzer --target=NAME [OPTION...] [FOLDER or FILE...]`. */
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>

#include "fuzz/fuzz.h"

#define TARGET_OPTION "--target="

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t length, size_t room);

static TargetFn *target;

/* g_error() ends with SIGTRAP, on which libFuzzer would not save the input. */
static void on_trap(int number G_GNUC_UNUSED)
{
    abort();
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    if (*argc > 1 && g_str_has_prefix((*argv)[1], TARGET_OPTION))
        target = target_find((*argv)[1] + strlen(TARGET_OPTION));
    if (!target) {
        g_printerr("Begin with " TARGET_OPTION "NAME, for a file in tests/fuzz/targets.\n");
        exit(2);
    }
    signal(SIGTRAP, on_trap);
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    target_run(target, bytes, length);
    return 0;
}

/* Changed bytes seldom leave JSON well formed, so its values are changed too. */

typedef struct {
    json_t *parent;
    const char *key; /* NULL in an array */
    size_t index;
    json_t *value;
} Slot;

static void list_slots(json_t *parent, GArray *slots)
{
    const char *key = NULL;
    json_t *value = NULL;
    size_t index = 0;

    json_object_foreach (parent, key, value) {
        g_array_append_vals(slots, &(Slot){parent, key, 0, value}, 1);
        list_slots(value, slots);
    }
    json_array_foreach (parent, index, value) {
        g_array_append_vals(slots, &(Slot){parent, NULL, index, value}, 1);
        list_slots(value, slots);
    }
}

static json_t *odd_value(unsigned choice)
{
    static const char *const VALUES[] = {
        "null",
        "true",
        "false",
        "\"\"",
        "[]",
        "{}",
        "[null]",
        "[{}]",
        "0",
        "-1",
        "0.5",
        "1e308",
        "-1e308",
        "2147483647",
        "2147483648",
        "9223372036854775807",
        "-9223372036854775808",
        "\"9223372036854775807\"",
        "\"\\u001b\\n\\u202e\"",
    };

    return json_loads(VALUES[choice % G_N_ELEMENTS(VALUES)], JSON_DECODE_ANY, NULL);
}

static json_t *changed_text(const char *text)
{
    char changed[2048] = "";
    size_t length = strnlen(text, sizeof changed - 1);

    memcpy(changed, text, length);
    changed[LLVMFuzzerMutate((uint8_t *)changed, length, sizeof changed - 1)] = '\0';
    return json_text(changed);
}

static void change_slot(const GArray *slots, unsigned *seed)
{
    Slot slot = g_array_index(slots, Slot, rand_r(seed) % slots->len);
    Slot other = g_array_index(slots, Slot, rand_r(seed) % slots->len);
    int way = rand_r(seed) % 4;
    json_t *value = way == 0 ? json_deep_copy(other.value)
                    : way > 1 && json_is_string(slot.value)
                        ? changed_text(json_string_value(slot.value))
                        : odd_value(rand_r(seed));

    if (slot.key)
        json_object_set_new(slot.parent, slot.key, value);
    else if (way == 0)
        json_array_append_new(slot.parent, value);
    else
        json_array_set_new(slot.parent, slot.index, value);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t room, unsigned seed)
{
    g_autoptr(json_t) root = seed % 4 ? json_loadb((char *)bytes, length, 0, NULL) : NULL;
    g_autoptr(GArray) slots = g_array_new(false, false, sizeof(Slot));

    list_slots(root, slots);
    if (slots->len == 0)
        return LLVMFuzzerMutate(bytes, length, room);
    change_slot(slots, &seed);

    size_t needed = json_dumpb(root, (char *)bytes, room, JSON_COMPACT);

    return MIN(needed, room);
}
