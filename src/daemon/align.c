#include "daemon/align.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "common/text.h"
#include "core/image.h"
#include "core/message.h"
#include "cyclecloud/image_edit.h"
#include "cyclecloud/records.h"
#include "daemon/owner.h"

#define RECORD_KEY "align"
#define TEST_PREFIX "pitcrew-test-"
#define TEMPLATE_FILE "template.txt"
#define BACKUP_FILE "before.json"
#define MISMATCH "does not match existing scaleset"

enum { MOST_IMPORTS = 3, TEST_STAGES = 3, TEST_NUMBERS = 1000000 };

/* One step's view of it. */
typedef struct {
    Cluster *cluster;
    json_t *record;
    json_t *status; /* just read */
} Alignment;

json_t *align_record(const Cluster *cluster)
{
    g_autofree char *text = owner_recall(cluster, RECORD_KEY);

    return text ? json_parse(text, strlen(text), "the alignment", NULL) : NULL;
}

bool align_is_under_way(const Cluster *cluster)
{
    g_autoptr(json_t) record = align_record(cluster);

    return record && !json_at(record, "ended");
}

static const char *field(const Alignment *self, const char *path)
{
    return json_text_at(self->record, path);
}

static void save(const Alignment *self)
{
    g_autofree char *text = json_format(self->record, false);

    owner_remember(self->cluster, RECORD_KEY, text);
}

G_GNUC_PRINTF(3, 4)
static void enter(const Alignment *self, const char *state, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *why = g_strdup_vprintf(format, args);
    va_end(args);
    json_object_set_new(self->record, "state", json_text(state));
    json_object_set_new(self->record, "why", json_text(why));
    json_object_set_new(self->record, "since_ms", json_integer(daemon_now_ms()));
    json_object_del(self->record, "attempts");
    cluster_save(self->cluster, "align", why);
    save(self);
}

/* Takes `why`. */
static void end(const Alignment *self, const char *state, char *why)
{
    g_autofree char *outcome = why;
    const char *left = field(self, "left_behind");
    g_autofree char *text = g_strjoin(". Also, ", outcome, left, NULL);
    g_autofree char *title =
        g_strdup_printf("The alignment of node array %s has not succeeded", field(self, "array"));

    if (left)
        state = "failed";
    if (!text_equal(state, "aligned")) {
        Pass *pass = cluster_begin(self->cluster);

        message_send(pass,
                     &(Message){"align",
                                text_equal(state, "failed") ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                                title, text});
        cluster_commit(self->cluster, pass);
    }
    json_object_set_new(self->record, "ended", json_time(daemon_now_ms()));
    enter(self, state, "%s", text);
}

static bool is_late(const Alignment *self)
{
    return daemon_now_ms() - json_int_at(self->record, "since_ms") >
           self->cluster->world->timing.boot_timeout_ms;
}

/* Counts one before it is made. */
static int64_t attempt(const Alignment *self)
{
    int64_t count = json_int_at(self->record, "attempts") + 1;

    json_object_set_new(self->record, "attempts", json_integer(count));
    save(self);
    return count;
}

/* The daemon's umask keeps it private. */
static bool write_file(const char *folder, const char *name, const char *text, Error **err)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);

    if (g_mkdir_with_parents(folder, 0700) == 0 && g_file_set_contents(path, text, -1, NULL))
        return true;
    error_set(err, ERR_FAILED, NULL, "cannot write %s: %s", path, g_strerror(errno));
    return false;
}

static bool write_json(const char *folder, const char *name, const json_t *value, Error **err)
{
    g_autofree char *text = json_format(value, true);

    return write_file(folder, name, text, err);
}

static bool array_names(const Alignment *self, const json_t *status, const char *image)
{
    g_autofree char *named =
        attributes_image(json_at(status_array(status, field(self, "array")), "nodearray"));

    return image_equal(named, image);
}

static bool read_back(const Alignment *self, const json_t *parameters, const char *image,
                      Error **err)
{
    g_autoptr(json_t) exported = owner_export(self->cluster, err);
    g_autoptr(json_t) status = exported ? owner_status(self->cluster, err) : NULL;
    g_auto(GStrv) differing = status ? parameters_differing(parameters, exported) : NULL;
    g_autofree char *names = differing ? g_strjoinv(", ", differing) : NULL;

    if (!status)
        return false;
    if (names)
        error_set(err, ERR_CONFLICT, NULL, "these parameters did not read back as imported: %s",
                  names);
    else if (!array_names(self, status, image))
        error_set(err, ERR_CONFLICT, NULL, "after the import, the array does not name %s", image);
    else
        return true;
    return false;
}

static json_t *read_backup(const Alignment *self, Error **err)
{
    g_autofree char *path = g_build_filename(field(self, "folder"), BACKUP_FILE, NULL);
    json_t *parameters = json_load_file(path, 0, NULL);

    if (!parameters)
        error_set(err, ERR_FAILED, NULL, "cannot read %s", path);
    return parameters;
}

/* After a daemon's long absence, the saved template may no longer be the cluster's. */
static bool backup_is_recent(const Alignment *self, Error **err)
{
    int64_t age_ms = daemon_now_ms() - json_int_at(self->record, "started_ms");

    if (age_ms <= HOUR_MS + TEST_STAGES * self->cluster->world->timing.boot_timeout_ms)
        return true;
    error_set(err, ERR_FAILED, NULL, "the backup has grown too old to import unasked");
    return false;
}

/* Until an import has read back whole, only the backup is sure to be undamaged. After that a new
 * export is better, as it undoes nobody's edit of another parameter. */
static bool import(const Alignment *self, const char *value_key, const char *image,
                   const char *file, Error **err)
{
    const char *folder = field(self, "folder");
    g_autofree char *template = g_build_filename(folder, TEMPLATE_FILE, NULL);
    g_autofree char *path = g_build_filename(folder, file, NULL);
    g_autoptr(json_t) parameters = json_bool_at(self->record, "imported")
                                       ? owner_export(self->cluster, err)
                                       : read_backup(self, err);

    if (!parameters || !backup_is_recent(self, err))
        return false;
    json_object_set(parameters, field(self, "edit.parameter"), json_at(self->record, value_key));
    return write_json(folder, file, parameters, err) &&
           owner_import(self->cluster, field(self, "edit.section"), template, path, err) &&
           read_back(self, parameters, image, err);
}

static void turn_back(const Alignment *self)
{
    if (json_at(self->record, "edit"))
        enter(self, "reverting", "%s; putting %s back", field(self, "failure"),
              field(self, "from"));
    else
        end(self, "failed",
            g_strdup_printf("%s. Pitcrew did not change the array, so it has nothing to revert",
                            field(self, "failure")));
}

static void blame(const Alignment *self, const char *what, const char *cause)
{
    json_object_set_new(self->record, "failure", json_textf("%s: %s", what, cause));
}

static void conclude(const Alignment *self)
{
    if (json_at(self->record, "failure"))
        turn_back(self);
    else
        end(self, "aligned",
            g_strdup_printf("node array %s names %s%s", field(self, "array"), field(self, "to"),
                            json_bool_at(self->record, "test") ? ", and can add a node" : ""));
}

static void begin_test(const Alignment *self)
{
    enter(self, "adding", "node array %s names %s; asking it for a test node, %s",
          field(self, "array"), field(self, "to"), field(self, "node"));
}

/* The same import twice is harmless, and only one that is read back counts. */
static void step_importing(const Alignment *self)
{
    g_autoptr(Error) err = NULL;
    int64_t count = attempt(self);

    if (import(self, "edit.new_value", field(self, "to"), "after.json", &err)) {
        json_object_set_new(self->record, "imported", json_true());
        (json_bool_at(self->record, "test") ? begin_test : conclude)(self);
    } else if (count >= MOST_IMPORTS || err->kind == ERR_CONFLICT) {
        blame(self, "the import failed", err->cause);
        turn_back(self);
    }
}

/* The order's request id makes CycleCloud refuse a second one. */
static void step_adding(const Alignment *self)
{
    g_autoptr(Error) err = NULL;

    if (!status_node_named(self->status, field(self, "node"))) {
        g_autoptr(json_t) order = order_one_more(self->status, field(self, "array"), TEST_PREFIX,
                                                 (int)json_int_at(self->record, "number"));
        bool first = attempt(self) == 1;
        g_autoptr(json_t) reply = owner_ask(self->cluster->daemon, &self->cluster->spec->cyclecloud,
                                            "nodes/create", order, &err);

        if (!reply && (!first || err->kind == ERR_UNKNOWN || err->kind == ERR_TRANSIENT) &&
            !is_late(self))
            return;
        if (!reply || !reply_added(reply, &err)) {
            blame(self, "the scale-out test failed", err->cause);
            turn_back(self);
            return;
        }
    }
    enter(self, "testing", "waiting for %s to get a VM", field(self, "node"));
}

/* A mismatch is refused before there is a VM. Later the node would fail in any case, at slurmd. */
static void step_testing(const Alignment *self)
{
    const json_t *node = status_node_named(self->status, field(self, "node"));
    const char *message = record_text(node, "StatusMessage");

    if (node_has_vm(node)) {
        enter(self, "removing", "%s has a VM; terminating it", field(self, "node"));
    } else if (text_equal(record_text(node, "Status"), "Failed") || is_late(self)) {
        blame(self, "the scale-out test failed", message ? message : "the node got no VM");
        enter(self, "removing", "%s got no VM; terminating it", field(self, "node"));
    }
}

static void step_removing(const Alignment *self)
{
    const json_t *node = status_node_named(self->status, field(self, "node"));
    g_autoptr(json_t) ids = json_pack("[O*]", record_get(node, "NodeId"));
    g_autoptr(Error) err = NULL;
    bool going = text_equal(record_text(node, "TargetState"), "Terminated");

    if (node && !going && json_array_size(ids))
        going = owner_terminate(self->cluster, ids, &err);
    if (node && !is_late(self))
        return;
    if (node && !going) {
        g_autofree char *left =
            g_strdup_printf("test node %s may still be running; terminate it in CycleCloud (%s)",
                            field(self, "node"), err ? err->cause : "it has no NodeId");

        json_object_set_new(self->record, "left_behind", json_text(left));
    }
    conclude(self);
}

static void give_up(const Alignment *self, const char *cause)
{
    const char *failure = field(self, "failure"), *folder = field(self, "folder");
    g_autofree char *backup =
        folder ? g_strdup_printf("; the template and the old parameters are in %s", folder) : NULL;

    if (field(self, "node") && !text_equal(field(self, "state"), "importing") &&
        !text_equal(field(self, "state"), "reverting"))
        json_object_set_new(self->record, "left_behind",
                            json_textf("test node %s may still be running", field(self, "node")));
    end(self, "failed",
        g_strdup_printf("%s%sgave up while %s: %s. Look at node array %s in CycleCloud%s",
                        failure ? failure : "", failure ? "; " : "", field(self, "state"), cause,
                        field(self, "array"), backup ? backup : ""));
}

static void step_reverting(const Alignment *self)
{
    g_autoptr(Error) err = NULL;
    g_autoptr(json_t) backup = read_backup(self, NULL);
    const char *failure = field(self, "failure");
    int64_t count = attempt(self);

    if ((backup && read_back(self, backup, field(self, "from"), NULL)) ||
        import(self, "edit.old_value", field(self, "from"), "reverted.json", &err))
        end(self, "reverted",
            g_strdup_printf(
                "%s. Node array %s names %s, as it did before; the backup is in %s.%s", failure,
                field(self, "array"), field(self, "from"), field(self, "folder"),
                strstr(failure, MISMATCH)
                    ? " CycleCloud holds a scale set to the image that its array had when it was "
                      "made. Align again when the array has no running nodes; until then the "
                      "drift stays."
                    : ""));
    else if (count >= MOST_IMPORTS)
        give_up(self, err->cause);
}

bool align_step(Cluster *cluster)
{
    static const struct {
        const char *state;
        void (*step)(const Alignment *self);
    } STEPS[] = {
        {"importing", step_importing}, {"adding", step_adding},       {"testing", step_testing},
        {"removing", step_removing},   {"reverting", step_reverting},
    };

    if (!align_is_under_way(cluster))
        return false;

    g_autoptr(Error) err = NULL;
    g_autoptr(json_t) record = align_record(cluster);
    g_autoptr(json_t) status = owner_status(cluster, &err);
    g_autofree char *state = g_strdup(json_text_at(record, "state"));
    const Alignment self = {cluster, record, status};

    if (!status && is_late(&self))
        give_up(&self, err->cause);
    for (size_t i = 0; status && i < G_N_ELEMENTS(STEPS); i++) {
        if (text_equal(state, STEPS[i].state))
            STEPS[i].step(&self);
    }
    return true;
}

void align_give_up(Cluster *cluster, const char *cause)
{
    g_autoptr(json_t) record = align_is_under_way(cluster) ? align_record(cluster) : NULL;

    if (record)
        give_up(&(Alignment){cluster, record}, cause);
}

static bool back_up(const Alignment *self, const json_t *kept, Error **err)
{
    g_autofree char *time = clock_format(daemon_now_ms());
    g_autofree char *folder = g_build_filename(self->cluster->daemon->home, "cyclecloud",
                                               self->cluster->spec->name, time, NULL);

    json_object_set_new(self->record, "folder", json_text(folder));
    return write_file(folder, TEMPLATE_FILE, json_text_at(kept, "template"), err) &&
           write_json(folder, BACKUP_FILE, json_at(kept, "parameters"), err);
}

bool align_begin(Cluster *cluster, json_t *plan, const json_t *kept, Error **err)
{
    const Alignment self = {cluster, plan};
    int number = g_random_int_range(1, TEST_NUMBERS);

    if (kept && !back_up(&self, kept, err))
        return false;
    json_object_set_new(plan, "started", json_time(daemon_now_ms()));
    json_object_set_new(plan, "started_ms", json_integer(daemon_now_ms()));
    json_object_set_new(plan, "number", json_integer(number));
    if (json_bool_at(plan, "test"))
        json_object_set_new(plan, "node", json_textf(TEST_PREFIX "%d", number));
    if (kept)
        enter(&self, "importing", "importing %s = %s; the backup is in %s",
              field(&self, "edit.parameter"), field(&self, "edit.new_value"),
              field(&self, "folder"));
    else
        begin_test(&self);
    cluster->owner_due_ms = 0;
    cluster_wake(cluster);
    return true;
}
