#include "fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/file.h"

static const struct {
    const char *name;
    TargetFn *run;
} TARGETS[] = {
    {"agent_json", fuzz_agent_json},
    {"cloud_reply", fuzz_cloud_reply},
    {"cluster_file", fuzz_cluster_file},
    {"encoding", fuzz_encoding},
    {"guest_report", fuzz_guest_report},
    {"hostlist", fuzz_hostlist},
    {"nhc_conf", fuzz_nhc_conf},
    {"node_checks", fuzz_node_checks},
    {"node_output", fuzz_node_output},
    {"price_list", fuzz_price_list},
    {"project_ini", fuzz_project_ini},
    {"slurm_conf", fuzz_slurm_conf},
    {"slurm_reply", fuzz_slurm_reply},
    {"template", fuzz_template},
    {"trace", fuzz_trace},
    {"value", fuzz_value},
    {"web", fuzz_web},
};

TargetFn *target_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(TARGETS); i++) {
        if (text_equal(TARGETS[i].name, name))
            return TARGETS[i].run;
    }
    return NULL;
}

size_t target_count(void)
{
    return G_N_ELEMENTS(TARGETS);
}

/* The copy has no spare room, so that the sanitizer sees a read past its end. */
bool target_run(TargetFn *target, const void *bytes, size_t length)
{
    g_autofree char *text = g_malloc0(length + 1);

    if (length > 0)
        memcpy(text, bytes, length);
    return target((Input){text, length});
}

char **input_halves(Input input)
{
    g_autofree char *text = g_utf8_make_valid(input.text, -1);
    const char *divide = strchrnul(text, '\f');
    char **halves = g_new0(char *, 3);

    halves[0] = g_strndup(text, divide - text);
    halves[1] = *divide ? g_strdup(divide + 1) : NULL;
    return halves;
}

const char *input_path(Input input)
{
    static int fd = -1;
    static char path[32];

    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        g_snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    g_assert_cmpint(pwrite(fd, input.text, input.length, 0), ==, input.length);
    g_assert_cmpint(ftruncate(fd, (off_t)input.length), ==, 0);
    return path;
}

/* A cluster file can name any file. The linker sends the product's reads here instead. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
char *__wrap_file_read_regular(const char *path, size_t max_bytes, Error **err);

char *__wrap_file_read_regular(const char *path, size_t max_bytes, Error **err)
{
    if (g_str_has_suffix(path, ".pub"))
        return file_read_text(FUZZ_DIR "/node/key.pub", max_bytes, err);
    if (g_str_has_suffix(path, ".sh"))
        return g_strdup("#!/bin/sh\n\ttrue \n");
    if (g_str_has_suffix(path, ".large"))
        return g_strnfill(max_bytes, '#');
    error_set(err, ERR_INVALID, NULL, "cannot read the file");
    return NULL;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void expect_sentence(const char *text)
{
    enum { LONGEST_MESSAGE = 8000 };

    if (!*text || strlen(text) > LONGEST_MESSAGE || !g_utf8_validate(text, -1, NULL))
        g_error("this message is empty, too long or not UTF-8: %s", text);
}

bool expect_outcome(bool done, Error **err)
{
    g_autoptr(Error) taken = g_steal_pointer(err);

    if (done == (taken != NULL))
        g_error("%s", taken ? taken->cause : "there is neither a result nor an error");
    if (taken)
        expect_sentence(taken->cause);
    if (taken && taken->remedy)
        expect_sentence(taken->remedy);
    return done;
}

void expect_line(const char *text)
{
    g_autofree char *printable = text_printable(text);

    if (text && (strcmp(text, printable) != 0 || strchr(text, '\n')))
        g_error("this is not one printable line: %s", text);
}

void expect_json(json_t *value)
{
    g_assert_nonnull(value);
    g_assert_cmpuint(json_dumpb(value, NULL, 0, JSON_ENCODE_ANY), >, 0);
    json_decref(value);
}
