#include "base/url.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/alloc.h"

void tess_url_escape(struct tess_buffer *out, const char *text)
{
    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || strchr("-._~", *text))
            tess_buffer_add(out, text, 1);
        else
            tess_buffer_printf(out, "%%%02X", (unsigned char)*text);
    }
}

char *tess_url_fill(const char *pattern, ...)
{
    struct tess_buffer url = { 0 };
    va_list names;
    va_start(names, pattern);
    for (const char *gap; (gap = strstr(pattern, "{}")); pattern = gap + 2) {
        tess_buffer_add(&url, pattern, (size_t)(gap - pattern));
        tess_url_escape(&url, va_arg(names, const char *));
    }
    va_end(names);
    tess_buffer_add_text(&url, pattern);
    return tess_buffer_take(&url);
}

void tess_url_add_query(struct tess_buffer *url, const char *key, const char *value)
{
    if (!value || !*value)
        return;
    tess_buffer_printf(url, "%c%s=", strchr(tess_buffer_text(url), '?') ? '&' : '?', key);
    tess_url_escape(url, value);
}

/* NULL if the URL has no such part. */
static char *part_of(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    if (curl_url_get(url, which, &part, CURLU_DEFAULT_PORT) != CURLUE_OK)
        return NULL;
    char *copy = tess_strdup(part);
    curl_free(part);
    return copy;
}

static void free_url(CURLU **url)
{
    curl_url_cleanup(*url);
}

int tess_origin_parse(const char *text, struct tess_origin *origin, struct tess_error *err)
{
    tess_cleanup(free_url) CURLU *url = tess_allocated(curl_url());
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, CURLU_DEFAULT_SCHEME | CURLU_DISALLOW_USER);
    if (code != CURLUE_OK)
        return tess_fail(err, -EINVAL, "not a URL such as https://host:6443 (%s)", curl_url_strerror(code));
    tess_autofree char *scheme = part_of(url, CURLUPART_SCHEME);
    if (!scheme || (strcmp(scheme, "https") != 0 && strcmp(scheme, "http") != 0))
        return tess_fail(err, -EINVAL, "the URL must start with https:// or http://");
    if (strpbrk(text, "?#"))
        return tess_fail(err, -EINVAL, "the URL must have no query or fragment");
    *origin = (struct tess_origin){
        .secure = strcmp(scheme, "https") == 0,
        .host = tess_allocated(part_of(url, CURLUPART_HOST)),
        .port = tess_allocated(part_of(url, CURLUPART_PORT)),
        .prefix = tess_allocated(part_of(url, CURLUPART_PATH)),
    };
    for (size_t end = strlen(origin->prefix); end > 0 && origin->prefix[end - 1] == '/'; end--)
        origin->prefix[end - 1] = '\0';
    return 0;
}

bool tess_origin_is_loopback(const struct tess_origin *origin)
{
    struct in_addr address;
    if (inet_pton(AF_INET, origin->host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(origin->host, "localhost") == 0 || strcmp(origin->host, "[::1]") == 0;
}

void tess_origin_free(struct tess_origin *origin)
{
    free(origin->host);
    free(origin->port);
    free(origin->prefix);
    *origin = (struct tess_origin){ 0 };
}
