/* host.c - the machine's name, and the names of the others
 *
 * The list of hosts changes whenever a node comes or goes, so it is stored apart from the kit and
 * may be applied while a run is under way.
 */
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "agent/setup/stages.h"
#include "common/text.h"

#define HOSTS_FILE SETUP_DIR "/hosts.json"

void hosts_store(Run *run, const json_t *hosts)
{
    if (hosts)
        memo_write_json(run, HOSTS_FILE, hosts);
}

static char *hosts_lines(const json_t *hosts, const char *own_name)
{
    GString *lines = g_string_new(NULL);
    bool listed = !own_name;

    JSON_EACH (host, hosts) {
        g_auto(GStrv) names = json_strv_at(host, "names");
        g_autofree char *joined = g_strjoinv(" ", names);

        g_string_append_printf(lines, "%s %s\n", json_text_at(host, "address"), joined);
        listed |= own_name && text_listed(names, own_name);
    }
    /* sudo, and so every visit, would otherwise wait for DNS to give up. */
    if (!listed)
        g_string_append_printf(lines, "127.0.1.1 %s\n", own_name);
    return g_string_free(lines, FALSE);
}

void hosts_apply(Run *run, const json_t *hosts)
{
    int lock = open(run_path(run, SETUP_DIR), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (lock >= 0)
        flock(lock, LOCK_EX);
    hosts_store(run, hosts);

    g_autoptr(json_t) stored = hosts ? NULL : memo_read_json(run->node, HOSTS_FILE);
    g_autofree char *lines = hosts_lines(hosts ? hosts : stored, json_text_at(run->kit, "name"));

    /* First, since the first match wins and images map their own name to a loopback address. */
    ensure_block(run, "/etc/hosts", lines, BLOCK_FIRST, NULL);
    if (lock >= 0)
        close(lock);
}

void stage_host(Run *run)
{
    const char *name = json_text_at(run->kit, "name");
    g_autofree char *present = node_attribute(run->node, "/proc/sys/kernel", "hostname");

    hosts_apply(run, run->dry ? json_at(run->kit, "hosts") : NULL);
    ensure_file(run, (File){"/etc/hostname", run_text(run, "%s\n", name)});
    if (!text_equal(present, name) && run_change(run, "set the host name to %s", name))
        run_tool(run, ARGV("hostname", name));
    if (node_has(run->node, "/etc/cloud/cloud.cfg.d"))
        ensure_file(run, (File){"/etc/cloud/cloud.cfg.d/99-pitcrew.cfg",
                                "preserve_hostname: true\nmanage_etc_hosts: false\n"});
}
