/* commands.h: what the control daemon can be told. */
#pragma once

#include "base/buffer.h"
#include "mps/servers.h"

/* `words` ends with NULL, and has at least one word. */
int sim_run_classic(char **words, struct tess_buffer *out, struct tess_error *err); /* protocol 2 */
int sim_run_verb(char **words, struct tess_buffer *out, struct tess_error *err);    /* protocol 3 */

/* A limit of a server or a namespace, named as on the command line or in a configuration file. */
int sim_set_limit(const char *name, const char *value, double *percent, struct tess_error *err);

int sim_apply_configuration(const char *path, struct tess_error *err);
