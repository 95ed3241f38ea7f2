#include "run/run.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "run/cards.h"
#include "run/front.h"
#include "run/preload.h"
#include "run/reach.h"

/* A process has one limit file. A new one would lift the outer limit, or be ignored in a container. */
static int refuse_nesting(struct tess_error *err)
{
    const char *outer = access(TESS_LIMIT_FOLDER, F_OK) == 0 ? TESS_LIMIT_PATH : getenv(TESS_LIMIT_VARIABLE);
    if (!outer || !*outer)
        return 0;
    return tess_fail(err, -EALREADY,
                     "already under the GPU memory limit in %s, and limits do not nest; run the command "
                     "directly to share that limit",
                     outer);
}

int tess_run(const struct tess_run_options *options, struct tess_error *err)
{
    struct tess_cards cards;
    struct tess_limits limits;
    tess_autofree char *preload = NULL;
    if (refuse_nesting(err) < 0 || tess_cards_limit(options, &cards, &limits, err) < 0 ||
        tess_preload_list(&preload, err) < 0)
        return tess_error_code(err);
    tess_warn_if_out_of_reach(options->command[0]);
    return tess_front_run(&(struct tess_job){ options->command, preload, &limits }, err);
}
