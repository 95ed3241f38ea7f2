/* url.h: putting names into URLs, and taking a server's address apart. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

/* Percent-encodes everything but letters, digits and "-._~". */
void tess_url_escape(struct tess_buffer *out, const char *text);

/* Replaces each {} with the next argument, escaped. The caller frees the result.
 *     tess_url_fill("/api/v1/namespaces/{}/pods/{}", namespace, name) */
char *tess_url_fill(const char *pattern, ...);

/* Adds ?key=value or &key=value, unless the value is NULL or empty. */
void tess_url_add_query(struct tess_buffer *url, const char *key, const char *value);

/* A zeroed value is empty. */
struct tess_origin {
    bool secure;
    char *host; /* an IPv6 address keeps its brackets */
    char *port;
    char *prefix; /* a path with no final slash, or "" */
};

/* Reads http[s]://HOST[:PORT][/PREFIX]; with no scheme, https. An error does not repeat the text, which may
 * hold a password. */
int tess_origin_parse(const char *text, struct tess_origin *origin, struct tess_error *err);
bool tess_origin_is_loopback(const struct tess_origin *origin);
void tess_origin_free(struct tess_origin *origin);
