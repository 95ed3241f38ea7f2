/* nvidia-cuda-mps-control: starts the daemon, or passes commands to it. Under another name it is the server.
 */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "machine/physical.h"
#include "machine/switches.h"
#include "mps/daemon.h"
#include "mps/servers.h"

struct options {
    bool background, foreground, quit;
    const char *protocol, *configuration;
};

static int complain(const char *text)
{
    fprintf(stderr, "%s\n", text);
    return 1;
}

static bool read_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {
        { "daemon", no_argument, NULL, 'd' },      { "foreground", no_argument, NULL, 'f' },
        { "multiuser", no_argument, NULL, 'm' },   { "multiuser-server", no_argument, NULL, 'm' },
        { "apply", required_argument, NULL, 'a' }, { "protocol", required_argument, NULL, 'p' },
        { "quit", no_argument, NULL, 'q' },        { NULL, 0, NULL, 0 },
    };
    for (int letter = 0; (letter = getopt_long_only(argc, argv, "+dfma:p:q", known, NULL)) != -1;) {
        if (letter == '?')
            return false;
        options->background |= letter == 'd';
        options->foreground |= letter == 'f';
        options->quit |= letter == 'q';
        sim_daemon.multiuser |= letter == 'm';
        options->configuration = letter == 'a' ? optarg : options->configuration;
        options->protocol = letter == 'p' ? optarg : options->protocol;
    }
    return true;
}

static int choose_protocol(const struct options *options, struct tess_error *err)
{
    if (!sim_driver_is_r615()) {
        if (options->protocol || options->configuration || options->quit)
            return tess_fail(err, -EINVAL, "invalid option: -p, -a and -q need driver 615");
        return 0;
    }
    const char *variable = getenv("CUDA_MPS_PROTOCOL_VERSION");
    const char *wanted = variable ? variable : options->protocol ? options->protocol : "2";
    if (strcmp(wanted, "2") != 0 && strcmp(wanted, "3") != 0)
        return tess_fail(err, -EINVAL, "the protocol is 2 or 3");
    sim_daemon.protocol = *wanted - '0';
    if (options->configuration && sim_daemon.protocol == 2)
        return tess_fail(err, -EINVAL, "-a needs protocol 3");
    return 0;
}

static void leave_the_terminal(void)
{
    tess_autoclose int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; nothing >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    setsid();
}

/* In the background, it writes to `ready` once it listens. */
static int be_the_daemon(const char *configuration, int ready)
{
    struct tess_error err = { 0 };
    const int result = sim_daemon_open(configuration, &err);
    if (result == 0 && ready >= 0)
        leave_the_terminal();
    if (result == 0 && (ready < 0 || write(ready, "", 1) == 1))
        sim_daemon_serve();
    sim_daemon_close();
    return result < 0 ? complain(err.text) : 0;
}

static int start_in_background(const char *configuration)
{
    int ready[2];
    char byte = 0;
    const pid_t child = pipe2(ready, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0)
        return complain(strerror(errno));
    close(ready[child == 0 ? 0 : 1]);
    return child == 0 ? be_the_daemon(configuration, ready[1]) : read(ready[0], &byte, 1) != 1;
}

static int ask(int fd, enum sim_pipe_wish wish, const char *words)
{
    struct sim_pipe_request request = { .wish = wish };
    if (snprintf(request.words, sizeof request.words, "%s", words) >= (int)sizeof request.words)
        return complain("the command is too long");
    tess_autofree struct sim_pipe_reply *reply = sim_pipe_ask(fd, request);
    if (!reply)
        return complain("the daemon has hung up");
    fputs(reply->text, reply->status ? stderr : stdout);
    fflush(stdout);
    return reply->status;
}

static int pass_commands(const struct options *options, char **arguments)
{
    tess_autoclose int fd = sim_pipe_connect();
    if (fd < 0)
        return complain("Cannot find MPS control daemon process");
    if (options->quit)
        return ask(fd, SIM_PIPE_QUIT, "");
    if (*arguments) {
        tess_autobuffer words = { 0 };
        for (; *arguments; arguments++)
            tess_buffer_printf(&words, "%s ", *arguments);
        return ask(fd, SIM_PIPE_ARGUMENTS, words.data);
    }
    char line[2048];
    int status = 0;
    while (status == 0 && fgets(line, sizeof line, stdin))
        status = ask(fd, SIM_PIPE_LINE, line);
    return status;
}

int main(int argc, char **argv)
{
    struct tess_error err = { 0 };
    struct options options = { 0 };
    if (strcmp(argv[0], SIM_SERVER_NAME) == 0)
        return sim_server_main();
    if (!read_options(argc, argv, &options))
        return complain(
            "Usage: nvidia-cuda-mps-control [-p 2|3] [-d|-f [-m] [-a FILE] | -q | MODULE VERB ...]");
    if (!sim_physical_open())
        return 1;
    if (choose_protocol(&options, &err) < 0)
        return complain(err.text);
    if (options.background)
        return start_in_background(options.configuration);
    return options.foreground ? be_the_daemon(options.configuration, -1)
                              : pass_commands(&options, argv + optind);
}
