/* witness.h: tells a signal sent to the whole process group from one sent to `tessera run` alone.
 *
 * The command is in the group too, so only the second kind must be passed on, and nothing in the signal
 * says which it is. The witness is an idle member of the group: what it also got went to the group. Linux
 * signals a group's newest members first, so it knows before the front can ask. */
#pragma once

#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/types.h>

struct tess_witness {
    pid_t pid; /* not above 0 if it could not start; it then sees nothing */
    int channel;
};

/* Call with every signal blocked. It ends when its parent does. */
struct tess_witness tess_witness_start(char **command);
bool tess_witness_saw(const struct tess_witness *witness, const struct signalfd_siginfo *signal);
void tess_witness_stop(const struct tess_witness *witness);
