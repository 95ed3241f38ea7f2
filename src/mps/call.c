#include "mps/call.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/reaper.h"

#define FIRST_LOOK (2 * TESS_MILLISECOND)

static void look(void *context)
{
    struct tess_mps_call *call = context;
    tess_autobuffer text = { 0 };
    int64_t age = tess_monotonic_now() - call->started;
    int status = 0;
    if (call->pid && waitpid(call->pid, &status, WNOHANG) != 0) {
        call->pid = 0;
        tess_mps_finish_command(call->output, status, &text, &call->failure);
    } else if (call->pid && age < call->timeout) {
        tess_timer_start(&call->timer, FIRST_LOOK + age / 8);
        return;
    } else if (call->pid) {
        tess_error_set(&call->failure, -ETIMEDOUT, "did not finish in %g s",
                       (double)call->timeout / TESS_SECOND);
    }
    tess_mps_call_cancel(call);
    struct tess_error failure = call->failure;
    tess_log(TESS_DEBUG, "asked MPS", "command", call->command.line, "output", tess_buffer_text(&text),
             "error", failure.text);
    if (failure.code)
        tess_error_prefix(&failure, "\"%s\"", call->command.line);
    call->done(call->context, tess_buffer_text(&text), failure.code ? &failure : NULL);
}

void tess_mps_call_start(struct tess_mps_call *call, struct tess_mps_command command)
{
    tess_mps_call_cancel(call);
    call->is_busy = true;
    call->command = command;
    call->started = tess_monotonic_now();
    call->failure = (struct tess_error){ 0 };
    tess_mps_start_command(call->control, command, &call->pid, &call->output, &call->failure);
    tess_timer_init(&call->timer, call->loop, look, call);
    tess_timer_start(&call->timer, FIRST_LOOK);
}

void tess_mps_call_cancel(struct tess_mps_call *call)
{
    if (call->pid) {
        tess_kill_and_reap(call->loop, call->pid);
        close(call->output);
    }
    tess_timer_stop(&call->timer);
    call->pid = 0;
    call->is_busy = false;
}
