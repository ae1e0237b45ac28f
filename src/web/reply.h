/* reply.h - answering a request, always with the headers that keep a browser strict */
#pragma once

#include <stdbool.h>

#include "common/json.h"
#include "web/server.h"

/* A body that many will ask for: it is compressed once, and sent without being copied. */
typedef struct {
    const char *type;
    GBytes *plain, *gzipped; /* the second is NULL until somebody accepts it */
    char *etag;
} Page;

/* Takes the bytes, and borrows the type. */
Page *page_new(const char *type, GBytes *bytes);
/* Does now what the first reply that accepts gzip would. */
void page_compress(Page *page);
void page_free(Page *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Page, page_free)

void reply_header(Http *http, const char *name, const char *value);
/* Those that every reply has. The functions below call it. */
void reply_begin(Http *http, const char *type);

/* 304 if the client has it already. The page may be freed at once. */
void reply_page(Http *http, Page *page);
void reply_json(Http *http, const json_t *body);
void reply_error(Http *http, int status, const Error *err);
