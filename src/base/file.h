/* file.h: whole files, and folders. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* Append the contents to out. Past the limit they give -EFBIG; a regular file is refused before it is read.
 * The error of tess_file_read() names the path. */
int tess_file_read(const char *path, size_t limit, struct tess_buffer *out, struct tess_error *err);
int tess_fd_read(int fd, size_t limit, struct tess_buffer *out, struct tess_error *err);

/* Makes or replaces the file in one step, with exactly that mode. A failure leaves the old one as it was. */
int tess_file_replace(const char *path, const void *bytes, size_t length, mode_t mode,
                      struct tess_error *err);

/* With exactly that mode, unless it exists. Its parent must. */
int tess_folder_create(const char *path, mode_t mode, struct tess_error *err);

void tess_tree_remove(const char *path); /* as much as it can, following no link and entering no mount */

void tess_close_fd(const int *fd);
#define tess_autoclose tess_cleanup(tess_close_fd)
