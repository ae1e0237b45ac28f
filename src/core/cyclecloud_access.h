/* cyclecloud_access.h - which CycleCloud cluster owns ours, and how to reach it, as plain data */
#pragma once

/* Paths are absolute. The password is read from its file at each use, so it can rotate. */
typedef struct {
    char *cluster; /* its name there; NULL if CycleCloud is not the owner */
    char *url;     /* NULL if we have no access to the server */
    char *user, *password_file;
    char *ca_file, *pin; /* at most one; the pin is "sha256//BASE64" of the server's public key */
    char *template_file; /* the site's own, or NULL */
    char *cli;           /* the `cyclecloud` program, or NULL for the one in PATH */
} CycleCloudAccess;
