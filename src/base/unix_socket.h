/* unix_socket.h: stream sockets in the file system. Each is non-blocking and closed on exec. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

int tess_unix_connect(const char *path, int *fd, struct tess_error *err);

/* For our own user alone. A socket that nobody answers on is replaced; one in use gives -EADDRINUSE. */
int tess_unix_listen(const char *path, int *fd, struct tess_error *err);

bool tess_unix_answers(const char *path);
