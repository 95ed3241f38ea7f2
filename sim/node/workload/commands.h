/* commands.h: what the workload can do with a GPU. It finds the driver as CUDA's runtime does. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Carries out one command, and writes a line of JSON whose "error" is the driver's code: 0 for success, and
 * -1 if the command is unknown or the driver is missing. Returns that code. */
int workload_run(const char *command, FILE *reply);

bool workload_is_spinning(void);
void workload_spin_once(void);
