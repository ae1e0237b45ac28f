#include "agent/settings.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/durable.h"
#include "common/text.h"

#define FILE_NAME "/settings.json"
#define LINK_NAME "/agent"

static char *read_saved(const Node *node, Error **err)
{
    return node_read(&(Node){.root = node->state_dir}, FILE_NAME, err);
}

Settings *settings_load(const Node *node, Error **err)
{
    g_autoptr(Error) problem = NULL;
    g_autofree char *text = read_saved(node, &problem);
    g_autoptr(json_t) saved = text ? json_parse(text, strlen(text), "it", &problem) : NULL;
    g_autoptr(Settings) settings = g_new0(Settings, 1);

    if (!text && problem->kind != ERR_NOT_FOUND) {
        error_set(err, ERR_FAILED, "Run the agent as root, or give --state-dir.", "%s",
                  problem->cause);
        return NULL;
    }
    if (saved || !text)
        settings->checks = check_settings_parse(json_at(saved, "checks"), saved ? &problem : NULL);
    if (!settings->checks) {
        error_set(err, ERR_FAILED, "Remove it: the daemon writes it again at its next check.",
                  "%s" FILE_NAME " is damaged: %s", node->state_dir, problem->cause);
        return NULL;
    }
    settings->drain = json_bool_at(saved, "drain");
    settings->vm_size = g_strdup(json_text_at(saved, "vm_size"));
    settings->kernel_cursor = g_strdup(json_text_at(saved, "kernel_cursor"));
    return g_steal_pointer(&settings);
}

void settings_free(Settings *settings)
{
    if (!settings)
        return;
    g_free(settings->vm_size);
    g_free(settings->kernel_cursor);
    check_settings_free(settings->checks);
    g_free(settings);
}

static bool cannot_write(const char *path, Error **err)
{
    error_set(err, ERR_FAILED, "Check that the OS disk is writable and not full.",
              "cannot write %s: %s", path, strerror(errno));
    return false;
}

static bool replace_link(const char *path, const char *target, Error **err)
{
    g_autofree char *draft = g_strdup_printf("%s.%d.new", path, getpid());

    if (symlink(target, draft) == 0 && rename(draft, path) == 0)
        return true;
    cannot_write(path, err);
    unlink(draft);
    return false;
}

bool settings_link_agent(const Node *node, Error **err)
{
    g_autofree char *path = g_strconcat(node->state_dir, LINK_NAME, NULL);
    g_autofree char *target = g_file_read_link(path, NULL);
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);

    if (!self) {
        error_set(err, ERR_FAILED, NULL, "cannot find the agent's own path in /proc");
        return false;
    }
    /* A program that was replaced while it ran has " (deleted)" after its path. */
    if (text_equal(target, self) || text_equal(path, self) || access(self, X_OK) != 0)
        return true;
    return replace_link(path, self, err);
}

bool settings_save(const Node *node, const Request *request, const char *vm_size, Error **err)
{
    g_autoptr(json_t) checks = json_copy(request->checks->source);

    json_object_del(checks, "deep");

    g_autoptr(json_t) settings =
        json_pack("{sbsososO}", "drain", request->hook_drains, "vm_size", json_text(vm_size),
                  "kernel_cursor", json_text(request->kernel_cursor), "checks", checks);
    g_autofree char *text = json_format(settings, true);
    g_autofree char *old = read_saved(node, NULL);
    g_autofree char *path = g_strconcat(node->state_dir, FILE_NAME, NULL);

    return text_equal(text, old) || durable_write_own(path, text) || cannot_write(path, err);
}
