#include "base/reaper.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/alloc.h"

struct corpse {
    struct corpse *next;
    pid_t pid;
};

/* Children belong to the process, not to a loop, and the list outlives whoever started them. */
static struct corpse *corpses;

static void reap(TESS_UNUSED evutil_socket_t fd, TESS_UNUSED short what, void *loop)
{
    for (struct corpse **link = &corpses; *link;) {
        struct corpse *corpse = *link;
        if (waitpid(corpse->pid, NULL, WNOHANG) == 0) {
            link = &corpse->next;
            continue;
        }
        *link = corpse->next;
        free(corpse);
    }
    if (corpses)
        event_base_once(loop, -1, EV_TIMEOUT, reap, loop, &(struct timeval){ .tv_sec = 1 });
}

void tess_kill_and_reap(struct event_base *loop, pid_t pid)
{
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL);
    if (!corpses)
        event_base_once(loop, -1, EV_TIMEOUT, reap, loop, &(struct timeval){ .tv_usec = 50000 });
    struct corpse *corpse = TESS_NEW(struct corpse);
    *corpse = (struct corpse){ corpses, pid };
    corpses = corpse;
}

size_t tess_lingering_children(void)
{
    size_t count = 0;
    for (const struct corpse *corpse = corpses; corpse; corpse = corpse->next) {
        siginfo_t info = { 0 };
        count += waitid(P_PID, (id_t)corpse->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && !info.si_pid;
    }
    return count;
}
