/* harness.h: runs each test in a process and on a machine of its own, since a driver starts only once. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "../unit/check.h"
#include "cuda_api.h"

#define MIB ((size_t)1 << 20)

/* The machine has cards of 1024, 2048 and 8192 MiB, and contexts cost nothing, until a test says otherwise.
 */
#define UUID_0 "GPU-aaaaaaaa-0000-1111-2222-0123456789ab"
#define UUID_1 "GPU-aaaabbbb-0000-1111-2222-0123456789ab"
#define UUID_2 "GPU-cccccccc-0000-1111-2222-0123456789ab"

#define OK(call) assert_int_equal((call), 0)
#define GIVES(call, result) assert_int_equal((call), (result))
#define CARD_HOLDS(card, bytes) assert_int_equal(sim_gpu_used_bytes(card), (bytes))

int run_apart(const struct CMUnitTest *tests, size_t count);

void write_machine_file(const char *name, const char *text); /* before the card is first used */

sim_context *start_on(sim_device device); /* cuInit, and a new current context */
sim_address allocate(size_t bytes);

/* Forks a child that runs `work` and then sleeps, and waits for `work` to return. A failed check in it fails
 * the test. */
pid_t start_child(void (*work)(void));
void kill_child(pid_t child);
