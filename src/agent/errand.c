#include "agent/errand.h"

#include "agent/state.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"

#define WRITE_TIMEOUT (10 * TESS_SECOND)
#define WATCH_LAG (2 * TESS_SECOND)

bool tess_errand_is_done(const struct tess_errand *errand)
{
    return !errand->call && (errand->status / 100 == 2 || errand->status == 404);
}

static void on_reply(void *context, const struct tess_reply *reply)
{
    struct tess_errand *errand = context;
    errand->call = NULL;
    errand->status = reply->status;
    if (reply->ok)
        errand->backoff.failures = 0;
    else if (errand->backoff.failures % 10 == 0) {
        tess_autofree char *message = tess_format("cannot %s", errand->purpose);
        tess_log(TESS_WARN, message, "error", reply->message);
    }
    errand->rests_until =
        tess_monotonic_now() + (reply->ok ? WATCH_LAG : tess_backoff_next(&errand->backoff));
    tess_agent_poke(errand->agent);
}

bool tess_errand_send(struct tess_agent *agent, struct tess_errand *errand, const struct tess_write *write)
{
    if (errand->call)
        return false;
    tess_autofree char *body = tess_json_write(write->body);
    bool must_rest = errand->backoff.failures > 0 || (errand->body && strcmp(body, errand->body) == 0);
    if (must_rest && !tess_agent_is_due(agent, errand->rests_until))
        return false;
    tess_replace(&errand->body, body);
    errand->agent = agent;
    errand->purpose = write->purpose;
    errand->backoff.first = TESS_SECOND / 4;
    errand->backoff.longest = 5 * TESS_SECOND;
    struct tess_call_options options = { .method = write->method,
                                         .path = write->path,
                                         .body = write->body,
                                         .content_type = write->content_type,
                                         .timeout = WRITE_TIMEOUT,
                                         .done = on_reply,
                                         .context = errand };
    errand->call = tess_client_call(agent->client, &options);
    return true;
}

void tess_errand_cancel(struct tess_errand *errand)
{
    tess_call_cancel(errand->call);
    free(errand->body);
    *errand = (struct tess_errand){ 0 };
}
