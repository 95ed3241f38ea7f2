#include "run/run.h"

#include <errno.h>
#include <getopt.h>

#include "base/encoding.h"
#include "base/quantity.h"
#include "cli/commands.h"
#include "cli/usage.h"
#include "run/helper.h"
#include "run/sizes.h"

static const char help[] =
    "Usage: tessera run --memory SIZE [OPTIONS] -- COMMAND [ARGUMENT...]\n"
    "       tessera run --fraction F [OPTIONS] -- COMMAND [ARGUMENT...]\n\n"
    "Holds a command and all its children, together, to one memory limit on each GPU. They see a GPU of\n"
    "that size, and get CUDA's out-of-memory error beyond it. It needs no cluster and no privilege.\n\n"
    "Options:\n"
    "      --memory SIZE          the limit, with a unit: 8Gi, 512Mi\n"
    "      --fraction F           or a share of each GPU's memory, above 0 and at most 1: 0.25\n"
    "      --context-memory SIZE  charged for each CUDA context; 256Mi by default, and may be 0\n"
    "      --managed POLICY       for managed memory: charge (the default), ignore or refuse\n"
    "  -h, --help                 print this\n\n"
    "The exit status is the command's. If it did not run: 2 for bad options, 1 if no limit could be set,\n"
    "126 if it cannot be run, 127 if it was not found.\n";

enum option_code {
    MEMORY = 256,
    FRACTION,
    CONTEXT_MEMORY,
    MANAGED,
};

static const struct option options[] = {
    { "memory", required_argument, NULL, MEMORY },
    { "fraction", required_argument, NULL, FRACTION },
    { "context-memory", required_argument, NULL, CONTEXT_MEMORY },
    { "managed", required_argument, NULL, MANAGED },
    { "help", no_argument, NULL, 'h' },
    { 0 },
};

static int apply_option(struct tess_run_options *settings, int code, struct tess_error *err)
{
    switch (code) {
    case MEMORY:
        if (tess_size_argument(optarg, &settings->memory_bytes, err) < 0)
            return tess_error_code(err);
        return settings->memory_bytes ? 0
                                      : tess_fail(err, -EINVAL, "use a size above 0 such as 512Mi or 8Gi");
    case FRACTION:
        return tess_fraction_argument(optarg, &settings->billionths, err);
    case CONTEXT_MEMORY:
        return tess_size_argument(optarg, &settings->context_bytes, err);
    default:
        if (tess_managed_policy_parse(optarg, &settings->managed) < 0)
            return tess_fail(err, -EINVAL, "choose charge, ignore or refuse");
        return 0;
    }
}

static int bad_value(const char *option, const struct tess_error *err)
{
    tess_autobuffer value = { 0 };
    tess_text_add_printable(&value, optarg);
    return tess_usage_error("run", "--%s \"%s\": %s", option, tess_buffer_text(&value), err->text);
}

static int run(const struct tess_run_options *settings)
{
    if (settings->memory_bytes && settings->billionths)
        return tess_usage_error("run", "give --memory or --fraction, not both");
    if (!settings->memory_bytes && !settings->billionths)
        return tess_usage_error("run", "no limit; give --memory SIZE or --fraction F before the command");
    if (!settings->command[0])
        return tess_usage_error("run", "no command; put one after --");
    struct tess_error err = { 0 };
    int status = tess_run(settings, &err);
    if (status >= 0)
        return status;
    tess_run_say("%s", err.text);
    return status == -EDOM ? TESS_EXIT_BAD_INPUT : TESS_EXIT_FAILED;
}

int tess_run_command(int argc, char **argv)
{
    struct tess_run_options settings = { .context_bytes = 256 * TESS_MIB };
    /* The + leaves the command's own options alone, even with no -- before it. */
    for (int code, index = 0; (code = getopt_long(argc, argv, "+:h", options, &index)) != -1;) {
        if (code == 'h') {
            fputs(help, stdout);
            return TESS_EXIT_DONE;
        }
        if (code < MEMORY)
            return tess_option_error("run", code, argv);
        struct tess_error err = { 0 };
        if (apply_option(&settings, code, &err) < 0)
            return bad_value(options[index].name, &err);
    }
    settings.command = argv + optind;
    return run(&settings);
}
