#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "base/alloc.h"
#include "base/encoding.h"
#include "base/log.h"
#include "base/quantity.h"
#include "cli/commands.h"
#include "cli/usage.h"
#include "scheduler/scheduler.h"

#define COMMAND "scheduler"

enum {
    OPTION_KUBECONFIG = 256,
    OPTION_CONTEXT,
    OPTION_SCHEDULER_NAME,
    OPTION_STRATEGY,
    OPTION_MIX_NAMESPACES,
    OPTION_LISTEN,
    OPTION_LEADER_ELECT,
    OPTION_LEASE_NAMESPACE,
    OPTION_LEASE_NAME,
    OPTION_LEASE_DURATION,
    OPTION_LOG_LEVEL,
};

static const struct option long_options[] = {
    { "kubeconfig", required_argument, NULL, OPTION_KUBECONFIG },
    { "context", required_argument, NULL, OPTION_CONTEXT },
    { "scheduler-name", required_argument, NULL, OPTION_SCHEDULER_NAME },
    { "strategy", required_argument, NULL, OPTION_STRATEGY },
    { "mix-sm-namespaces", optional_argument, NULL, OPTION_MIX_NAMESPACES },
    { "listen", required_argument, NULL, OPTION_LISTEN },
    { "leader-elect", optional_argument, NULL, OPTION_LEADER_ELECT },
    { "lease-namespace", required_argument, NULL, OPTION_LEASE_NAMESPACE },
    { "lease-name", required_argument, NULL, OPTION_LEASE_NAME },
    { "lease-duration", required_argument, NULL, OPTION_LEASE_DURATION },
    { "log-level", required_argument, NULL, OPTION_LOG_LEVEL },
    { "help", no_argument, NULL, 'h' },
    { 0 },
};

static void print_help(void)
{
    puts("Binds pods to nodes and to slices of their GPUs, until it is stopped.\n\n"
         "Usage: tessera scheduler [OPTIONS]\n\n"
         "Options:\n"
         "  --kubeconfig FILE         default: $KUBECONFIG, ~/.kube/config, then the pod's own account\n"
         "  --context NAME            default: the kubeconfig's current context\n"
         "  --scheduler-name NAME     serve pods with this spec.schedulerName; repeats (default: tessera)\n"
         "  --strategy NAME           how to choose among the places that fit (default: the first below)\n"
         "  --mix-sm-namespaces       let sm-sharing pods of different namespaces share a GPU\n"
         "  --listen ADDRESS:PORT     serve /metrics, /healthz and /readyz there (default: nowhere)\n"
         "  --leader-elect=false      schedule without holding the Lease; safe only for a single process\n"
         "  --lease-namespace NAME    default: the pod's own or the context's, else kube-system\n"
         "  --lease-name NAME         default: " TESS_SCHEDULER_COMPONENT "\n"
         "  --lease-duration SECONDS  how long a silent leader keeps the Lease (default: 15)\n"
         "  --log-level LEVEL         debug, info (the default), warn or error\n");
    tess_print_strategies(stdout);
}

static int read_switch(const char *name, const char *text, bool *value)
{
    if (text && strcmp(text, "true") != 0 && strcmp(text, "false") != 0)
        return tess_usage_error(COMMAND, "--%s must be true or false, not \"%s\"", name, text);
    *value = !text || strcmp(text, "true") == 0;
    return TESS_EXIT_DONE;
}

static int read_name(const char *name, const char *text, const char **value)
{
    if (text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789.-")] || strchr(".-", text[0]))
        return tess_usage_error(COMMAND, "--%s takes one name of lower-case letters, digits, \"-\" and \".\"",
                                name);
    *value = text;
    return TESS_EXIT_DONE;
}

static int read_duration(const char *text, int *value)
{
    size_t length = strlen(text);
    tess_autofree char *digits =
        tess_format("%.*s", (int)(length - (length > 0 && text[length - 1] == 's')), text);
    int64_t seconds = 0;
    if (tess_integer_parse(digits, &seconds) < 0 || seconds < 2 || seconds > 3600)
        return tess_usage_error(COMMAND, "--lease-duration must be from 2 to 3600 seconds, not \"%s\"", text);
    *value = (int)seconds;
    return TESS_EXIT_DONE;
}

struct arguments {
    struct tess_kubeconfig_choice kubeconfig;
    struct tess_scheduler_options options;
    const char **names;
};

static int read_option(const struct option *option, const char *text, struct arguments *arguments)
{
    struct tess_scheduler_options *options = &arguments->options;
    switch (option->val) {
    case OPTION_KUBECONFIG:
        arguments->kubeconfig.path = *text ? text : NULL;
        return TESS_EXIT_DONE;
    case OPTION_CONTEXT:
        arguments->kubeconfig.context = text;
        return TESS_EXIT_DONE;
    case OPTION_SCHEDULER_NAME:
        return read_name(option->name, text, &arguments->names[options->name_count++]);
    case OPTION_STRATEGY:
        return tess_strategy_option(COMMAND, text, &options->placer.strategy);
    case OPTION_MIX_NAMESPACES:
        return read_switch(option->name, text, &options->placer.mix_sm_namespaces);
    case OPTION_LISTEN:
        options->listen = text;
        return TESS_EXIT_DONE;
    case OPTION_LEADER_ELECT:
        return read_switch(option->name, text, &options->elect);
    case OPTION_LEASE_NAMESPACE:
        return read_name(option->name, text, &options->lease_namespace);
    case OPTION_LEASE_NAME:
        return read_name(option->name, text, &options->lease_name);
    case OPTION_LEASE_DURATION:
        return read_duration(text, &options->lease_seconds);
    default:
        if (tess_log_set_level(text) < 0)
            return tess_usage_error(COMMAND, "--log-level must be debug, info, warn or error, not \"%s\"",
                                    text);
        return TESS_EXIT_DONE;
    }
}

static int report(const struct tess_error *err, int status)
{
    tess_autobuffer text = { 0 };
    tess_text_add_printable(&text, err->text);
    fprintf(stderr, "tessera " COMMAND ": %s\n", tess_buffer_text(&text));
    return status;
}

static int run(struct tess_kubeconfig_choice choice, struct tess_scheduler_options options)
{
    struct tess_error err = { 0 };
    tess_autokubeconfig config = { 0 };
    if (tess_kubeconfig_load(choice, &config, &err) < 0)
        return report(&err, TESS_EXIT_BAD_INPUT);
    if (!options.lease_namespace)
        options.lease_namespace = config.namespace && *config.namespace ? config.namespace : "kube-system";
    if (tess_scheduler_run(&config, &options, &err) < 0)
        return report(&err, err.code == -EINVAL ? TESS_EXIT_BAD_INPUT : TESS_EXIT_FAILED);
    return TESS_EXIT_DONE;
}

int tess_scheduler_command(int argc, char **argv)
{
    tess_autofree const char **names = tess_alloc((size_t)argc, sizeof *names);
    struct arguments arguments = {
        .options = { .names = names,
                     .elect = true,
                     .lease_name = TESS_SCHEDULER_COMPONENT,
                     .lease_seconds = 15 },
        .names = names,
    };
    for (int found, index = 0; (found = getopt_long(argc, argv, ":h", long_options, &index)) != -1;) {
        if (found == 'h') {
            print_help();
            return TESS_EXIT_DONE;
        }
        int status = found < OPTION_KUBECONFIG ? tess_option_error(COMMAND, found, argv)
                                               : read_option(&long_options[index], optarg, &arguments);
        if (status != TESS_EXIT_DONE)
            return status;
    }
    if (optind < argc)
        return tess_usage_error(COMMAND, "unexpected argument \"%s\"", argv[optind]);
    if (arguments.options.name_count == 0)
        names[arguments.options.name_count++] = "tessera";
    return run(arguments.kubeconfig, arguments.options);
}
