#include "daemon/agents.h"

#include <elf.h>
#include <string.h>

#include "common/each.h"
#include "common/text.h"

#define OTHERS "lib/pitcrew/pitcrew-agent-"

static const struct {
    const char *name;
    Elf64_Half number;
} MACHINES[] = {{"x86_64", EM_X86_64}, {"aarch64", EM_AARCH64}};

static const char *machine_of(const char *bytes, size_t size)
{
    Elf64_Ehdr header;

    if (size < sizeof header || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return NULL;
    memcpy(&header, bytes, sizeof header);
    for (size_t i = 0; i < G_N_ELEMENTS(MACHINES); i++) {
        if (header.e_machine == MACHINES[i].number)
            return MACHINES[i].name;
    }
    return NULL;
}

static void agent_free(Agent *agent)
{
    g_bytes_unref(agent->program);
    g_free(agent->hash);
    g_free(agent);
}

static bool add_agent(GPtrArray *agents, const char *path, Error **err)
{
    g_autoptr(GError) read_error = NULL;
    g_autofree char *bytes = NULL;
    gsize size = 0;

    if (!g_file_get_contents(path, &bytes, &size, &read_error)) {
        error_set(err, ERR_FAILED, "Install Pitcrew again; pitcrew-agent belongs beside pitcrew.",
                  "cannot read the agent: %s", read_error->message);
        return false;
    }
    const char *machine = machine_of(bytes, size);

    if (!machine) {
        error_set(err, ERR_FAILED, "Install Pitcrew again.",
                  "the agent %s is not a program for x86_64 or aarch64", path);
        return false;
    }
    Agent *agent = g_new(Agent, 1);

    agent->machine = machine;
    agent->program = g_bytes_new_take(g_steal_pointer(&bytes), size);
    agent->hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, agent->program);
    g_ptr_array_add(agents, agent);
    return true;
}

GPtrArray *agents_load(const char *folder, Error **err)
{
    g_autoptr(GPtrArray) agents = g_ptr_array_new_with_free_func((GDestroyNotify)agent_free);
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *bin = folder ? g_strdup(folder) : g_path_get_dirname(self ? self : ".");
    g_autofree char *own = g_build_filename(bin, "pitcrew-agent", NULL);

    if (!add_agent(agents, own, err))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(MACHINES); i++) {
        g_autofree char *path = g_strconcat(bin, "/../" OTHERS, MACHINES[i].name, NULL);

        if (g_file_test(path, G_FILE_TEST_EXISTS) && !add_agent(agents, path, err))
            return NULL;
    }
    return g_steal_pointer(&agents);
}

const Agent *agents_choose(const GPtrArray *agents, const char *machine, const char *host,
                           Error **err)
{
    g_autofree char *shown = text_line(machine, 32);
    const char *remedy = "Pitcrew has agents only for x86_64 and aarch64.";

    EACH (const Agent, agent, agents) {
        if (text_equal(agent->machine, machine))
            return agent;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(MACHINES); i++) {
        if (text_equal(MACHINES[i].name, machine))
            remedy = "Install Pitcrew from its package, or build with `scripts/setup --package`; "
                     "then restart the daemon.";
    }
    error_set(err, ERR_FAILED, remedy,
              "%s has the architecture \"%s\", for which this installation has no agent", host,
              shown);
    return NULL;
}
