#include <errno.h>
#include <getopt.h>

#include "base/alloc.h"
#include "base/encoding.h"
#include "cli/commands.h"
#include "cli/usage.h"
#include "plan/input.h"
#include "plan/report.h"
#include "plan/timeline.h"

static const char help[] =
    "Usage: tessera plan --nodes FILE --pods FILE [OPTIONS]\n"
    "       kubectl get nodes,pods -A -o json | tessera plan -f -\n\n"
    "Shows how many GPUs and nodes these pods need, beside one GPU per pod. It needs no cluster.\n"
    "FILE is Kubernetes JSON or YAML, openb CSV, a folder of such files, or - for standard input.\n\n"
    "Options:\n"
    "      --nodes FILE         the nodes; may be repeated\n"
    "      --pods FILE          pods, Deployments, Jobs and so on, in order of arrival; may be repeated\n"
    "  -f, --file FILE          both nodes and pods; may be repeated\n"
    "      --strategy NAME      one of those below; the first is the default\n"
    "  -o, --output FORMAT      text (the default), json, or html: one page with a map of the cards\n"
    "      --replay             let pods arrive and leave at their recorded times\n"
    "      --keep-bound         leave running pods where they are, and place only the others\n"
    "      --ignore-unchecked   place pods whose constraints Tessera cannot check, such as DRA claims\n"
    "      --mix-sm-namespaces  let sm-sharing pods of different namespaces share a card\n"
    "  -h, --help               print this\n\n";

static const struct format {
    const char *name;
    void (*write)(const struct tess_report *report, struct tess_buffer *out);
} formats[] = {
    { "text", tess_report_text },
    { "json", tess_report_json },
    { "html", tess_report_html },
};

struct settings {
    struct tess_source *sources;
    size_t source_count;
    enum tess_wanted given;
    struct tess_read_options reading;
    struct tess_forecast_options forecast;
    const struct format *format;
    bool help;
};

enum option_code {
    NODES = 256,
    PODS,
    STRATEGY,
    REPLAY,
    KEEP_BOUND,
    IGNORE_UNCHECKED,
    MIX_SM_NAMESPACES,
};

static const struct option options[] = {
    { "nodes", required_argument, NULL, NODES },
    { "pods", required_argument, NULL, PODS },
    { "file", required_argument, NULL, 'f' },
    { "strategy", required_argument, NULL, STRATEGY },
    { "output", required_argument, NULL, 'o' },
    { "replay", no_argument, NULL, REPLAY },
    { "keep-bound", no_argument, NULL, KEEP_BOUND },
    { "ignore-unchecked", no_argument, NULL, IGNORE_UNCHECKED },
    { "mix-sm-namespaces", no_argument, NULL, MIX_SM_NAMESPACES },
    { "help", no_argument, NULL, 'h' },
    { 0 },
};

static int add_source(struct settings *settings, const char *path, enum tess_wanted wanted)
{
    *TESS_APPEND(settings->sources, settings->source_count) = (struct tess_source){ path, wanted };
    settings->given |= wanted;
    return TESS_EXIT_DONE;
}

static int set_format(struct settings *settings, const char *name)
{
    for (size_t i = 0; i < TESS_COUNT(formats); i++) {
        if (strcmp(name, formats[i].name) == 0) {
            settings->format = &formats[i];
            return TESS_EXIT_DONE;
        }
    }
    return tess_usage_error(
        "plan", "unknown output format \"%s\"; choose text, json or html, and save it with >", name);
}

static int apply_option(struct settings *settings, int code, char **argv)
{
    switch (code) {
    case NODES:
        return add_source(settings, optarg, TESS_WANT_NODES);
    case PODS:
        return add_source(settings, optarg, TESS_WANT_PODS);
    case 'f':
        return add_source(settings, optarg, TESS_WANT_BOTH);
    case STRATEGY:
        return tess_strategy_option("plan", optarg, &settings->forecast.placer.strategy);
    case 'o':
        return set_format(settings, optarg);
    case REPLAY:
        settings->forecast.replay = settings->reading.keep_finished = true;
        break;
    case KEEP_BOUND:
        settings->reading.keep_bound = true;
        break;
    case IGNORE_UNCHECKED:
        settings->reading.ignore_unchecked = true;
        break;
    case MIX_SM_NAMESPACES:
        settings->forecast.placer.mix_sm_namespaces = true;
        break;
    case 'h':
        settings->help = true;
        break;
    default:
        return tess_option_error("plan", code, argv);
    }
    return TESS_EXIT_DONE;
}

static int read_settings(int argc, char **argv, struct settings *settings)
{
    for (int code; (code = getopt_long(argc, argv, ":f:o:h", options, NULL)) != -1;) {
        int status = apply_option(settings, code, argv);
        if (status != TESS_EXIT_DONE || settings->help)
            return status;
    }
    if (optind < argc)
        return tess_usage_error("plan", "unexpected \"%s\"; put --nodes, --pods or -f before each file",
                                argv[optind]);
    if (settings->given != TESS_WANT_BOTH)
        return tess_usage_error("plan",
                                "%s is missing; give --nodes FILE and --pods FILE, or -f FILE for both",
                                settings->given & TESS_WANT_NODES ? "--pods" : "--nodes");
    if (settings->forecast.replay && settings->reading.keep_bound)
        return tess_usage_error("plan", "--replay places every pod anew, so it cannot go with --keep-bound");
    return TESS_EXIT_DONE;
}

static int run(const struct settings *settings)
{
    struct tess_error err = { 0 };
    tess_autobuffer out = { 0 };
    tess_autoscenario scenario = { 0 };
    if (tess_input_read(settings->sources, settings->source_count, settings->reading, &scenario, &err) < 0 ||
        (settings->forecast.replay && tess_timeline_check(&scenario, &err) < 0)) {
        tess_text_add_printable(&out, err.text);
        fprintf(stderr, "tessera plan: %s\n", tess_buffer_text(&out));
        return TESS_EXIT_BAD_INPUT;
    }
    tess_autoforecast forecast = { 0 };
    tess_forecast_run(&forecast, &scenario, settings->forecast);
    tess_autoreport report = { 0 };
    tess_report_build(&report, &forecast);
    settings->format->write(&report, &out);
    if (fwrite(out.data, 1, out.length, stdout) == out.length && fflush(stdout) == 0)
        return TESS_EXIT_DONE;
    fprintf(stderr, "tessera plan: cannot write the report: %s\n", strerror(errno));
    return TESS_EXIT_FAILED;
}

int tess_plan_command(int argc, char **argv)
{
    struct settings settings = { .format = &formats[0] };
    int status = read_settings(argc, argv, &settings);
    if (settings.help) {
        fputs(help, stdout);
        tess_print_strategies(stdout);
    } else if (status == TESS_EXIT_DONE) {
        status = run(&settings);
    }
    free(settings.sources);
    return status;
}
