#include "run/cards.h"

#include <errno.h>

#include "base/quantity.h"
#include "run/helper.h"
#include "run/sizes.h"

static int list_cards(void *data, struct tess_error *err)
{
    struct tess_cards *cards = data;
    struct tess_nvml *nvml = NULL;
    if (tess_nvml_open(NULL, &nvml, err) < 0)
        return tess_error_code(err);
    unsigned count = 0;
    int status = tess_nvml_count_cards(nvml, &count, err);
    for (unsigned i = 0; status == 0 && i < count && cards->count < TESS_COUNT(cards->list); i++) {
        struct tess_error why = { 0 };
        if (tess_nvml_read_card(nvml, i, &cards->list[cards->count], &why) == 0)
            cards->count++;
        else if (why.code != -EACCES) /* that is another job's card */
            cards->unreadable = why;
    }
    tess_nvml_close(nvml);
    if (status == 0 && cards->count == 0)
        return tess_fail(err, -ENODEV, "%s",
                         cards->unreadable.code ? cards->unreadable.text : "no GPU found");
    return status;
}

static int64_t largest_card_mib(const struct tess_cards *cards)
{
    int64_t largest = 0;
    for (size_t i = 0; i < cards->count; i++)
        largest = TESS_MAX(largest, cards->list[i].usable_mib);
    return largest;
}

static int check_room(int64_t limit, int64_t context_bytes, struct tess_error *err)
{
    if (limit > context_bytes)
        return 0;
    return tess_fail(err, -EDOM,
                     "a limit of %s leaves nothing after the %s charged for each CUDA context; raise it, or "
                     "lower --context-memory",
                     tess_bytes_text(limit).text, tess_bytes_text(context_bytes).text);
}

static void add_limit(struct tess_limits *limits, const char *uuid, int64_t bytes)
{
    limits->gpus[limits->gpu_count++] = (struct tess_gpu_limit){ uuid, bytes, bytes, .limit = bytes };
}

static int limit_by_size(int64_t bytes, struct tess_cards *cards, struct tess_limits *limits,
                         struct tess_error *err)
{
    if (check_room(bytes, limits->context_bytes, err) < 0)
        return tess_error_code(err);
    add_limit(limits, TESS_EVERY_GPU, bytes);
    struct tess_error no_nvml;
    if (tess_call_apart(list_cards, cards, sizeof *cards, &no_nvml) < 0 || cards->unreadable.code)
        return 0;
    int64_t largest = largest_card_mib(cards) * TESS_MIB;
    if (bytes > largest)
        tess_run_say("warning: --memory %s holds nothing back: the largest GPU here has %s",
                     tess_bytes_text(bytes).text, tess_bytes_text(largest).text);
    return 0;
}

static int64_t portion_bytes(int64_t mib, int64_t billionths)
{
    return (int64_t)((__int128)mib * billionths / TESS_BILLION) * TESS_MIB;
}

static int limit_by_fraction(int64_t billionths, struct tess_cards *cards, struct tess_limits *limits,
                             struct tess_error *err)
{
    if (tess_call_apart(list_cards, cards, sizeof *cards, err) < 0)
        return tess_wrap(err, "--fraction needs NVML for the size of each GPU, which --memory does not");
    if (check_room(portion_bytes(largest_card_mib(cards), billionths), limits->context_bytes, err) < 0)
        return tess_error_code(err);
    if (cards->unreadable.code)
        tess_run_say("warning: %s; the command gets no memory there", cards->unreadable.text);
    for (size_t i = 0; i < cards->count; i++) {
        int64_t bytes = portion_bytes(cards->list[i].usable_mib, billionths);
        add_limit(limits, cards->list[i].uuid, bytes);
        /* A small card for the display should not stop work on the big one. */
        struct tess_error too_small;
        if (check_room(bytes, limits->context_bytes, &too_small) < 0)
            tess_run_say("warning: on the %s, %s", cards->list[i].product, too_small.text);
    }
    return 0;
}

int tess_cards_limit(const struct tess_run_options *options, struct tess_cards *cards,
                     struct tess_limits *limits, struct tess_error *err)
{
    *cards = (struct tess_cards){ 0 };
    *limits = (struct tess_limits){ .context_bytes = options->context_bytes, .managed = options->managed };
    return options->memory_bytes ? limit_by_size(options->memory_bytes, cards, limits, err)
                                 : limit_by_fraction(options->billionths, cards, limits, err);
}
