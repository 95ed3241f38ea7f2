/* buffer.h: growing bytes, always followed by a NUL. A zeroed buffer is empty and ready. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

struct tess_buffer {
    char *data; /* NULL until something is added */
    size_t length;
    size_t capacity;
};

void tess_buffer_add(struct tess_buffer *buffer, const void *bytes, size_t length);
void tess_buffer_add_text(struct tess_buffer *buffer, const char *text);
void tess_buffer_printf(struct tess_buffer *buffer, const char *format, ...) TESS_PRINTF(2, 3);

/* Adds the bytes of a variable that has no padding, or a string (or NULL) with an end mark: for building map
 * keys. */
#define TESS_BUFFER_ADD_VALUE(buffer, value) tess_buffer_add((buffer), &(value), sizeof(value))
void tess_buffer_add_field(struct tess_buffer *buffer, const char *text);

/* Makes room for that many more bytes and returns where they go. The length is the caller's to advance. */
char *tess_buffer_reserve(struct tess_buffer *buffer, size_t extra);

const char *tess_buffer_text(const struct tess_buffer *buffer); /* never NULL */
bool tess_buffer_equal(const struct tess_buffer *a, const struct tess_buffer *b);
void tess_buffer_truncate(struct tess_buffer *buffer, size_t length);
void tess_buffer_drop_front(struct tess_buffer *buffer, size_t length);

/* Hands the text to the caller, who frees it, and leaves the buffer empty. */
char *tess_buffer_take(struct tess_buffer *buffer);
void tess_buffer_free(struct tess_buffer *buffer);

#define tess_autobuffer tess_cleanup(tess_buffer_free) struct tess_buffer
