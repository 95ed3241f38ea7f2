/* file.h: reading whole files, up to a limit. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Append the contents to out. Past the limit they give -EFBIG; a regular file is refused before it is read.
 * The error of tess_file_read() names the path. */
int tess_file_read(const char *path, size_t limit, struct tess_buffer *out, struct tess_error *err);
int tess_fd_read(int fd, size_t limit, struct tess_buffer *out, struct tess_error *err);

void tess_close_fd(const int *fd);
#define tess_autoclose tess_cleanup(tess_close_fd)
