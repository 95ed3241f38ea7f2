/* helper.h: what the processes of `tessera run` have in common. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/signalfd.h>

#include "base/error.h"

/* One line on standard error, safe for a terminal whatever names are in it. */
void tess_run_say(const char *format, ...) TESS_PRINTF(1, 2);

/* Calls work on a copy of data in a child process, and copies it back. So a foreign library that crashes or
 * hangs is an error, and none leaves threads or descriptors for the command to inherit. */
int tess_call_apart(int (*work)(void *data, struct tess_error *err), void *data, size_t size,
                    struct tess_error *err);

/* Closes every descriptor but these, so that whoever waits for the end of a pipe waits for the command alone.
 */
void tess_close_all_but(const int *kept, size_t count);

/* Lets go of the caller's descriptors and folder, and takes a name of its own, so that a signal sent by
 * name to `tessera run` or its command does not come here too. Overwrites the program's arguments. */
void tess_become_helper(const char *name, int channel, char **command);

/* Whole messages on a SOCK_SEQPACKET socket. False when the other end is gone. */
bool tess_send(int channel, const void *message, size_t size);
bool tess_receive(int channel, void *message, size_t size);

/* A descriptor for every blocked signal, and the next one that is pending on it, if any. */
int tess_signals_open(void);
bool tess_signals_next(int signals, struct signalfd_siginfo *info);

/* Sleeps until either can be read, and tells whether the channel can. */
bool tess_await(int channel, int signals);
