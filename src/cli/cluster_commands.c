/* validate, and the commands that take a cluster on or let it go. */
#include "cli/cli.h"

#include "cli/client.h"
#include "cli/files.h"
#include "cli/output.h"
#include "common/clock.h"
#include "common/each.h"
#include "spec/definition.h"

/* An adopted pool's size and node count are Azure's to say, not the file's. */
static json_t *pool_summary(const PoolSpec *pool)
{
    const ManagedPool *managed = pool->managed;
    json_t *summary = json_pack("{ss ss? ss? sn ss}", "name", pool->name, "size",
                                managed ? managed->recipe.size : NULL, "image", pool->image,
                                "max_nodes", "partition", pool->partition);

    if (!managed) {
        json_object_set_new(summary, "scale_sets", json_strv(pool->scale_sets));
        return summary;
    }
    if (managed->scale.max > 0)
        json_object_set_new(summary, "max_nodes", json_integer(managed->scale.max));
    json_object_set_new(summary, "min_nodes", json_integer(managed->scale.min));
    json_object_set_new(summary, "kind", json_text(POOL_KIND_NAMES[managed->kind]));
    json_object_set_new(summary, "spot", json_boolean(managed->spot));
    json_object_set_new(summary, "idle_seconds",
                        managed->scale.idle_ms < 0
                            ? json_null()
                            : json_integer(managed->scale.idle_ms / SECOND_MS));
    return summary;
}

static json_t *file_summary(const Spec *spec)
{
    const ManagedSpec *managed = spec->managed;
    json_t *summary =
        json_pack("{ss ss s[] so}", "name", spec->name, "kind", managed ? "managed" : "adopted",
                  "pools", "warnings", json_strv(managed ? managed->unsettled : NULL));

    EACH (const PoolSpec, pool, spec->pools)
        json_array_append_new(json_at(summary, "pools"), pool_summary(pool));
    if (!managed)
        return summary;
    json_object_set_new(summary, "slurm_version", json_text(managed->slurm.version));
    json_object_set_new(
        summary, "scheduler",
        json_pack("{ss? ss?}", "size", managed->scheduler.size, "image", managed->scheduler.image));
    if (managed->login_max > 0)
        json_object_set_new(summary, "login",
                            json_pack("{ss? ss? si si}", "size", managed->login.size, "image",
                                      managed->login.image, "min_nodes", managed->login_min,
                                      "max_nodes", managed->login_max));
    return summary;
}

static void show_warnings(const json_t *warnings)
{
    say_lines("Warning: ", warnings);
}

int command_validate(const Invocation *call, Error **err)
{
    g_autoptr(Spec) spec = NULL;
    g_autoptr(json_t) file = read_cluster_file(call->operands[0], &spec, err);

    if (!file)
        return EXIT_USAGE;

    g_autoptr(json_t) summary = file_summary(spec);
    size_t open = json_array_size(json_at(summary, "warnings"));

    say_aside(show_warnings, json_at(summary, "warnings"));
    if (call->options->json) {
        say_json(summary);
        return EXIT_DONE;
    }
    say("%s is valid: cluster %s, with %u pool%s.", call->operands[0], spec->name, spec->pools->len,
        plural(spec->pools->len));
    if (open)
        say("`pitcrew cluster create` refuses it until %s settled.",
            open == 1 ? "that is" : "those are");
    return EXIT_DONE;
}

static void show_heads(const json_t *heads)
{
    if (json_array_size(heads) == 0)
        return;

    Table *table = table_new("  ", "MACHINE\tADDRESS\tPUBLIC ADDRESS\tIMAGE");

    say("\nScheduler and login nodes");
    JSON_EACH (head, heads)
        table_row(table, shown(head, "name"), shown(head, "address"), shown(head, "public_address"),
                  shown(head, "image"), NULL);
    table_finish(table);
}

static void show_shape(const json_t *pool)
{
    int min = (int)json_int_at(pool, "min_nodes"), max = (int)json_int_at(pool, "max_nodes");
    g_autofree char *count =
        min == max ? g_strdup_printf("%d", max) : g_strdup_printf("%d to %d", min, max);

    say("  %s %s%s node%s (%s) on %s", count, json_bool_at(pool, "spot") ? "Spot " : "",
        shown(pool, "size"), plural(max), shown(pool, "kind"), shown(pool, "image"));
}

static void show_pool(const json_t *pool)
{
    say("\nPool %s, in partition %s; at most %s unavailable", shown(pool, "name"),
        shown(pool, "partition"), shown(pool, "max_unavailable"));
    if (json_at(pool, "size"))
        show_shape(pool);
    if (json_array_size(json_at(pool, "nodes")) == 0) {
        say("  No node is up.");
        return;
    }
    Table *table = table_new("  ", "NODE\tSCALE SET\tINSTANCE\tADDRESS\tVM ID");

    JSON_EACH (node, json_at(pool, "nodes"))
        table_row(table, shown(node, "name"), shown(node, "scale_set"), shown(node, "instance_id"),
                  shown(node, "address"), shown(node, "vm_id"), NULL);
    table_finish(table);
}

static void show_cluster(const json_t *cluster)
{
    if (json_at(cluster, "location")) {
        say("Cluster %s is %s%s%s", shown(cluster, "name"), shown(cluster, "state"),
            json_at(cluster, "why") ? ": " : "",
            json_at(cluster, "why") ? shown(cluster, "why") : "");
        say("In %s, resource group %s; version %d of its definition", shown(cluster, "location"),
            shown(cluster, "resource_group"), (int)json_int_at(cluster, "version"));
        if (json_at(cluster, "slurm_version"))
            say("Slurm %s", shown(cluster, "slurm_version"));
        show_heads(json_at(cluster, "heads"));
    } else {
        say("Cluster %s: Slurm %s on %s", shown(cluster, "name"), shown(cluster, "slurm_version"),
            shown(cluster, "scheduler"));
    }
    JSON_EACH (pool, json_at(cluster, "pools"))
        show_pool(pool);
}

static void show_adoption(const json_t *preview)
{
    show_cluster(preview);
    say("%s", "");
    say_findings("Warning", json_at(preview, "warnings"));
    if (json_bool_at(preview, "replaces"))
        say("This file replaces the settings of cluster %s.", shown(preview, "name"));
    say("Adopting puts Pitcrew's agent in /var/lib/pitcrew on each node, and changes nothing "
        "else.");
}

int command_cluster_adopt(const Invocation *call, Error **err)
{
    g_autoptr(Spec) spec = NULL;
    g_autoptr(json_t) file = read_cluster_file(call->operands[0], &spec, err);

    if (file && spec->managed) {
        error_set(err, ERR_INVALID,
                  "Make it with `pitcrew cluster create`; or, if it exists, give its "
                  "scheduler.host and each pool's scale_sets.",
                  "%s describes a cluster for Pitcrew to make", call->operands[0]);
        return EXIT_USAGE;
    }
    g_autoptr(json_t) reply = file ? change(call, NULL, "", file, show_adoption, err) : NULL;

    if (!reply)
        return EXIT_FAILED;
    if (call->options->json) {
        say_json(reply);
    } else if (!call->options->dry_run) {
        say_findings("Warning", json_at(reply, "unreached"));
        say("Adopted. Next: pitcrew doctor %s", spec->name);
    }
    return EXIT_DONE;
}

static void show_list(const json_t *clusters)
{
    if (json_array_size(clusters) == 0) {
        say("No clusters yet. Make one with `pitcrew cluster create FILE`, or take one on with "
            "`pitcrew cluster adopt FILE`.");
        return;
    }
    Table *table = table_new("", "CLUSTER\tSTATE\tKIND\tNODES\tUPGRADE");

    JSON_EACH (cluster, clusters) {
        g_autofree char *nodes = g_strdup_printf("%d", (int)json_int_at(cluster, "nodes"));

        table_row(table, shown(cluster, "name"), shown(cluster, "state"), shown(cluster, "kind"),
                  nodes, shown(cluster, "upgrade"), NULL);
    }
    table_finish(table);
}

int command_cluster_list(const Invocation *call, Error **err)
{
    return look(call, "", show_list, err);
}

int command_cluster_show(const Invocation *call, Error **err)
{
    return look(call, "", show_cluster, err);
}

int command_cluster_release(const Invocation *call, Error **err)
{
    g_autoptr(json_t) body = json_pack("{sb}", "force", call->options->force);
    g_autoptr(json_t) reply = change(call, call->operands[0], "/release", body, show_changes, err);

    if (reply && call->options->json) {
        say_json(reply);
    } else if (reply && !call->options->dry_run) {
        say_lines("Not removed: ", json_at(reply, "left_behind"));
        say(json_array_size(json_at(reply, "left_behind"))
                ? "Released."
                : "Released, and no trace is left in Slurm or on the nodes.");
    }
    return EXIT_DONE;
}
