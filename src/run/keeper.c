#include "run/keeper.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run/folder.h"
#include "run/helper.h"

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

struct keeper {
    pid_t front;
    int channel; /* -1 once the front is gone */
    pid_t command;
    struct tess_run_folder folder;
};

static _Noreturn void become_command(const struct tess_job *job, const struct tess_inheritance *inheritance,
                                     const struct keeper *keeper, const int gate[2])
{
    const char *limit_file = keeper->folder.limit_file;
    char nothing;
    close(keeper->channel);
    close(gate[1]);
    TEMP_FAILURE_RETRY(read(gate[0], &nothing, 1));
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
    if (setenv(TESS_LIMIT_VARIABLE, limit_file, 1) == 0 && setenv("LD_PRELOAD", job->preload, 1) == 0)
        execvp(job->command[0], job->command);
    int error = errno;
    bool searched = error == ENOENT && !strchr(job->command[0], '/');
    tess_run_say("%s: %s", job->command[0], searched ? "command not found" : strerror(error));
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static int start(struct keeper *keeper, const struct tess_job *job,
                 const struct tess_inheritance *inheritance, const int gate[2], struct tess_error *err)
{
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return tess_fail(err, -errno, "cannot follow the command's children: %s", strerror(errno));
    if (tess_run_folder_make(job->limits, &keeper->folder, err) < 0)
        return tess_error_code(err);
    keeper->command = fork();
    if (keeper->command == 0)
        become_command(job, inheritance, keeper, gate);
    if (keeper->command < 0)
        return tess_fail(err, -errno, "cannot start a process: %s", strerror(errno));
    return 0;
}

/* The front stops when the command does, and cannot read a report until it is woken. */
static void wake_front(const struct keeper *keeper)
{
    if (getppid() == keeper->front)
        kill(keeper->front, SIGCONT);
}

/* Returns true when the command has ended. */
static bool reap(struct keeper *keeper, struct tess_keeper_report *report)
{
    int status = 0;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        if (child != keeper->command)
            continue;
        report->wait_status = status;
        if (WIFCONTINUED(status)) {
            wake_front(keeper);
        } else if (WIFSTOPPED(status)) {
            report->event = TESS_STOPPED;
            tess_send(keeper->channel, report, sizeof *report);
        } else {
            return true;
        }
    }
    return false;
}

static void pass_on_signal(struct keeper *keeper)
{
    int number = 0;
    if (!tess_receive(keeper->channel, &number, sizeof number)) {
        number = SIGKILL; /* the one signal that ends the front before it can pass it on */
        keeper->channel = -1;
    }
    kill(keeper->command, number);
}

static void follow_command(struct keeper *keeper, struct tess_keeper_report *report)
{
    int signals = tess_signals_open();
    struct signalfd_siginfo ignored;
    while (!reap(keeper, report)) {
        if (tess_await(keeper->channel, signals))
            pass_on_signal(keeper);
        while (tess_signals_next(signals, &ignored))
            continue;
    }
}

static bool has_descendants(void)
{
    pid_t child;
    while ((child = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return child == 0;
}

void tess_keeper_main(const struct tess_job *job, const struct tess_inheritance *inheritance, int channel,
                      const int gate[2])
{
    struct keeper keeper = { .front = getppid(), .channel = channel };
    struct tess_keeper_report report = { .event = TESS_NOT_STARTED };
    if (start(&keeper, job, inheritance, gate, &report.err) == 0) {
        setsid();
        tess_become_helper("limit-keeper", channel, job->command);
        report = (struct tess_keeper_report){ .event = TESS_STARTED, .command = keeper.command };
        tess_send(channel, &report, sizeof report);
        follow_command(&keeper, &report);
        report.event = TESS_ENDED;
    }
    /* In the usual case the folder is gone by the time `tessera run` returns. */
    report.is_last = !has_descendants();
    if (report.is_last)
        tess_run_folder_remove(&keeper.folder);
    tess_send(channel, &report, sizeof report);
    wake_front(&keeper);
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    tess_run_folder_remove(&keeper.folder);
    _exit(0);
}
