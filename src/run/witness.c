#include "run/witness.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "run/helper.h"

/* A sighting that the front never asked about must not swallow a later signal. */
#define MEMORY_SPAN (2 * TESS_SECOND)

enum {
    NUDGE_MS = 200,
};

struct sighting {
    uint32_t sender;
    unsigned count;
    int64_t expires;
};

static bool is_current(const struct sighting *sighting, const struct signalfd_siginfo *info)
{
    return sighting->count && sighting->sender == info->ssi_pid && tess_monotonic_now() < sighting->expires;
}

/* Real-time signals queue, so the front will ask about each. Others may merge on their way to it. */
static void note(struct sighting *sighting, const struct signalfd_siginfo *info)
{
    unsigned earlier = (int)info->ssi_signo >= SIGRTMIN && is_current(sighting, info) ? sighting->count : 0;
    *sighting = (struct sighting){ info->ssi_pid, earlier + 1, tess_monotonic_now() + MEMORY_SPAN };
}

static _Noreturn void watch(int channel)
{
    struct sighting sightings[NSIG] = { 0 };
    int signals = tess_signals_open();
    for (struct signalfd_siginfo info;;) {
        bool asked = tess_await(channel, signals);
        while (tess_signals_next(signals, &info))
            note(&sightings[info.ssi_signo], &info);
        if (!asked)
            continue;
        if (!tess_receive(channel, &info, sizeof info))
            _exit(0);
        struct sighting *sighting = &sightings[info.ssi_signo];
        bool seen = is_current(sighting, &info);
        sighting->count -= seen;
        tess_send(channel, &seen, sizeof seen);
    }
}

struct tess_witness tess_witness_start(char **command)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return (struct tess_witness){ -1, -1 };
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* when stopped, it would not see the channel close */
        tess_become_helper("limit-witness", ends[1], command);
        watch(ends[1]);
    }
    close(ends[1]);
    return (struct tess_witness){ pid, ends[0] };
}

bool tess_witness_saw(const struct tess_witness *witness, const struct signalfd_siginfo *signal)
{
    if (witness->pid <= 0 || !tess_send(witness->channel, signal, sizeof *signal))
        return false;
    /* The group may have been stopped, and the front alone continued. */
    while (poll(&(struct pollfd){ .fd = witness->channel, .events = POLLIN }, 1, NUDGE_MS) == 0)
        kill(witness->pid, SIGCONT);
    bool seen = false;
    return tess_receive(witness->channel, &seen, sizeof seen) && seen;
}

void tess_witness_stop(const struct tess_witness *witness)
{
    if (witness->pid > 0) {
        kill(witness->pid, SIGKILL);
        waitpid(witness->pid, NULL, 0);
    }
    if (witness->channel >= 0)
        close(witness->channel);
}
