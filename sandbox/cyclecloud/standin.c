#include "cyclecloud/parts.h"

#include <openssl/x509.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cloud/tls.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/process.h"
#include "common/text.h"

enum { PORT = 9443, SPARE_NAMES = 2, TEMPLATE_BYTES = 1 << 20, SHA256_BYTES = 32 };

static bool put(const StandIn *server, const char *name, const char *text, Error **err)
{
    g_autofree char *path = g_build_filename(server->folder, name, NULL);

    if (g_mkdir_with_parents(server->folder, 0700) == 0 &&
        g_file_set_contents(path, text, -1, NULL) && chmod(path, 0600) == 0)
        return true;
    error_set(err, ERR_FAILED, NULL, "cannot write %s", path);
    return false;
}

static char *key_pin(SSL_CTX *tls)
{
    unsigned char *der = NULL, digest[SHA256_BYTES];
    int length = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(SSL_CTX_get0_certificate(tls)), &der);

    EVP_Digest(der, (size_t)length, digest, NULL, EVP_sha256(), NULL);
    OPENSSL_free(der);

    g_autofree char *hash = g_base64_encode(digest, sizeof digest);

    return g_strconcat("sha256//", hash, NULL);
}

static bool listen_at(StandIn *server, struct event_base *loop, const char *address, Error **err)
{
    g_autofree char *authority = NULL;

    server->tls = tls_context_new(address, &authority, err);
    if (!server->tls)
        return false;

    g_autofree char *pin = key_pin(server->tls);

    server->server = server_open(loop, address, PORT, server->tls, standin_serve, server, err);
    return server->server && put(server, "ca.pem", authority, err) &&
           put(server, "pin", pin, err) && put(server, "url", server_url(server->server), err) &&
           put(server, "password", server->admin_password, err) &&
           put(server, "node-password", server->node_password, err);
}

static bool lay_out(const StandIn *server, const char *recipe, Error **err)
{
    g_autofree char *folder = g_build_filename(recipe, "cyclecloud", NULL);
    g_autofree char *count = g_strdup_printf("%d", server->max_count);
    const char *argv[] = {"./prepare", server->folder, count, NULL};
    const char *env[] = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL};
    g_autoptr(Outcome) outcome = process_run(
        &(Command){.argv = argv, .env = env, .directory = folder, .timeout_ms = MINUTE_MS});
    g_autofree char *why = outcome->status == 0 ? NULL : outcome_describe(outcome);

    if (why)
        error_set(err, ERR_FAILED, NULL, "cannot lay out CycleCloud's files: %s", why);
    return !why;
}

static bool define(StandIn *server, bool gallery, Error **err)
{
    const char *image =
        gallery ? CLOUD_GALLERY_IMAGE "/versions/1.0.0" : CLOUD_MARKETPLACE_IMAGE ":1.0.0";
    g_autofree char *path = g_build_filename(server->folder, "slurm.txt", NULL);
    g_autofree char *template = file_read_text(path, TEMPLATE_BYTES, err);
    g_autoptr(json_t) parameters =
        json_pack("{ss ss ss ss si sn}", "Region", CLOUD_REGION, "SchedulerImageName", image,
                  "HPCImageName", image, "HTCImageName", "cycle.image.ubuntu22", "MaxHPCCount",
                  server->max_count, "AdditionalClusterInitSpecs");

    server->remembered = g_strdup(image);
    return template && definition_import(server, template, "Slurm", parameters, err);
}

StandIn *standin_new(struct event_base *loop, Cloud *cloud, const StandInConfig *config,
                     Error **err)
{
    StandIn *server = g_new(StandIn, 1);

    *server = (StandIn){
        .cloud = cloud,
        .folder = g_build_filename(config->directory, "cyclecloud", NULL),
        .admin_password = g_uuid_string_random(),
        .node_password = g_uuid_string_random(),
        .scheduler_address = g_strdup(config->scheduler_address),
        .max_count = 2 * config->nodes + SPARE_NAMES,
        .nodes = json_array(),
    };
    if (listen_at(server, loop, config->address, err) && lay_out(server, config->recipe, err) &&
        define(server, config->gallery, err))
        return server;
    standin_free(server);
    return NULL;
}

void standin_free(StandIn *server)
{
    if (!server)
        return;
    g_clear_pointer(&server->server, server_close);
    SSL_CTX_free(server->tls);
    json_decref(server->parameters);
    json_decref(server->images);
    json_decref(server->arrays);
    json_decref(server->nodes);
    g_free(server->folder);
    g_free(server->admin_password);
    g_free(server->node_password);
    g_free(server->scheduler_address);
    g_free(server->remembered);
    g_free(server);
}

bool standin_take_over(StandIn *server, const char *cluster_file, Error **err)
{
    FILE *file = fopen(cluster_file, "ae");

    cloud_tag_scale_set(server->cloud, STANDIN_SET, "ClusterName", CLUSTER);
    cloud_tag_scale_set(server->cloud, STANDIN_SET, "CycleCloudCluster",
                        "/sites/sandbox/clusters/" CLUSTER);
    cloud_tag_scale_set(server->cloud, STANDIN_SET, "CycleCloudNodeArray",
                        "/sites/sandbox/clusters/" CLUSTER "/nodearrays/" ARRAY);
    if (file)
        fprintf(file,
                "cyclecloud:\n"
                "  cluster: " CLUSTER "\n"
                "  url: %s\n"
                "  user: " ADMIN "\n"
                "  password_file: cyclecloud/password\n"
                "  ca_file: cyclecloud/ca.pem\n"
                "  template_file: cyclecloud/slurm.txt\n"
                "  cli: cyclecloud/cyclecloud\n",
                server_url(server->server));
    if (file && fclose(file) == 0)
        return true;
    error_set(err, ERR_FAILED, NULL, "cannot write %s", cluster_file);
    return false;
}

bool standin_set(StandIn *server, const char *value, Error **err)
{
    if (!server) {
        error_set(err, ERR_INVALID, "Start it with --cyclecloud.", "the sandbox has no CycleCloud");
        return false;
    }
    if (!text_equal(value, "always") && !text_equal(value, "unless-model")) {
        error_set(err, ERR_INVALID, NULL,
                  STANDIN_SETTING " is \"%.40s\"; expected always or unless-model", value);
        return false;
    }
    server->strict = text_equal(value, "always");
    return true;
}
