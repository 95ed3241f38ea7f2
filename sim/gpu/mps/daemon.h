/* daemon.h: the control daemon's life. Set sim_daemon's protocol first. */
#pragma once

#include "base/error.h"

int sim_daemon_open(const char *configuration, struct tess_error *err); /* that may be NULL */
void sim_daemon_serve(void);                                            /* until it is told to quit */
void sim_daemon_close(void);                                            /* also after a failure */
