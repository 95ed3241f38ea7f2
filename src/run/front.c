#include "run/front.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "run/helper.h"
#include "run/witness.h"

struct front {
    pid_t keeper, command;
    int channel, signals;
    struct tess_witness witness;
    bool owes_continue; /* it has passed on a stop */
};

static bool is_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static bool is_pending(int number)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, number) == 1;
}

/* A stop and a SIGCONT each erase the other while it is pending, so the witness may have missed the first of
 * a quick pair. That one is dropped; should it slip through, what undoes it must follow. */
static bool must_pass_on(struct front *front, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    bool has_it = tess_witness_saw(&front->witness, info) && getpgid(front->command) == getpgrp();
    if (is_stop(number)) {
        bool needed = !has_it && !is_pending(SIGCONT);
        front->owes_continue |= needed;
        return needed;
    }
    if (number != SIGCONT)
        return !has_it;
    bool owed = front->owes_continue;
    front->owes_continue = false;
    return (owed || !has_it) && !is_pending(SIGTSTP);
}

static void pass_on_signals(struct front *front)
{
    for (struct signalfd_siginfo info; tess_signals_next(front->signals, &info);) {
        int number = (int)info.ssi_signo;
        pid_t sender = (pid_t)info.ssi_pid;
        if (number != SIGCHLD && sender != front->keeper && sender != getpid() && must_pass_on(front, &info))
            tess_send(front->channel, &number, sizeof number);
    }
}

/* Lets a signal that is pending have its default effect. */
static void take_signal(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

static bool is_stopped(pid_t pid)
{
    tess_autofree char *path = tess_format("/proc/%d/stat", (int)pid);
    tess_autobuffer text = { 0 };
    struct tess_error gone;
    const char *name_end = tess_file_read(path, 4096, &text, &gone) == 0 ? strrchr(text.data, ')') : NULL;
    return name_end && strncmp(name_end, ") T", 3) == 0;
}

/* The report may be stale. So raise a stop that can be blocked, then look: from then on, the SIGCONT that
 * the keeper sends when the command goes on either cancels the stop or ends it. */
static void stop_with_command(struct front *front, int number)
{
    if (!is_stop(number))
        number = SIGTSTP;
    while (is_pending(SIGCONT)) /* raising would erase it */
        pass_on_signals(front);
    raise(number);
    if (is_stopped(front->command))
        take_signal(number);
}

/* Returns false if the keeper was killed. */
static bool follow(struct front *front, struct tess_keeper_report *report)
{
    while (report->event != TESS_ENDED) {
        bool has_report = tess_await(front->channel, front->signals);
        pass_on_signals(front);
        if (has_report && !tess_receive(front->channel, report, sizeof *report))
            return false;
        if (has_report && report->event == TESS_STOPPED)
            stop_with_command(front, WSTOPSIG(report->wait_status));
    }
    return true;
}

/* A shell leaves its loop on Ctrl-C only if the child died of the signal, so 130 is not the same. */
static int end_as_command(int wait_status)
{
    if (WIFEXITED(wait_status))
        return WEXITSTATUS(wait_status);
    prctl(PR_SET_DUMPABLE, 0); /* our core would overwrite the command's */
    raise(WTERMSIG(wait_status));
    take_signal(WTERMSIG(wait_status));
    return 128 + WTERMSIG(wait_status);
}

static int start_keeper(struct front *front, const struct tess_job *job, struct tess_error *err)
{
    struct tess_inheritance inheritance;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inheritance.mask);
    sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inheritance.on_child);
    int ends[2], gate[2];
    if ((front->signals = tess_signals_open()) < 0 || pipe2(gate, O_CLOEXEC) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 || (front->keeper = fork()) < 0)
        return tess_fail(err, -errno, "cannot start a process: %s", strerror(errno));
    if (front->keeper == 0)
        tess_keeper_main(job, &inheritance, ends[1], gate);
    close(ends[1]);
    front->channel = ends[0];
    return 0;
}

int tess_front_run(const struct tess_job *job, struct tess_error *err)
{
    /* If the caller closed standard error, its number may go to the gate. */
    int error_fd = fcntl(STDERR_FILENO, F_GETFD) < 0 ? -1 : STDERR_FILENO;
    struct front front = { 0 };
    if (start_keeper(&front, job, err) < 0)
        return tess_error_code(err);
    struct tess_keeper_report report;
    if (!tess_receive(front.channel, &report, sizeof report))
        return tess_fail(err, -ECHILD, "the limit-keeper process was killed");
    if (report.event == TESS_NOT_STARTED)
        return tess_fail(err, report.err.code, "%s", report.err.text);
    front.command = report.command;
    front.witness = tess_witness_start(job->command);
    const int kept[] = { error_fd, front.channel, front.signals, front.witness.channel };
    tess_close_all_but(kept, TESS_COUNT(kept)); /* which opens the gate */

    bool ended = follow(&front, &report);
    tess_witness_stop(&front.witness);
    if (!ended)
        return tess_fail(err, -ECHILD, "the limit-keeper process was killed; the command (pid %d) may run on",
                         (int)front.command);
    if (report.is_last)
        waitpid(front.keeper, NULL, 0);
    return end_as_command(report.wait_status);
}
