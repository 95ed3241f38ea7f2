/* http_pool.h: libcurl's connections, driven by the event loop. It is the lower half of http_client.h. */
#pragma once

#include <curl/curl.h>

#include "base/loop.h"

struct tess_http_pool;

/* progressed() is called, outside libcurl, whenever transfers may have moved on. */
struct tess_http_pool *tess_http_pool_new(struct event_base *loop, void (*progressed)(void *), void *context);
void tess_http_pool_free(struct tess_http_pool *pool); /* remove every transfer first */

/* Reads less often while the other pool is saturated, when news could not be acted on at once anyway. */
void tess_http_pool_pace(struct tess_http_pool *pool, const struct tess_http_pool *other);

CURLM *tess_http_pool_multi(struct tess_http_pool *pool);
CURL *tess_http_pool_new_handle(struct tess_http_pool *pool);

/* Breaks every connection: their transfers fail, and later ones connect anew. */
void tess_http_pool_disconnect(struct tess_http_pool *pool);
