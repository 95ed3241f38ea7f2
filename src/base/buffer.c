#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

char *tess_buffer_reserve(struct tess_buffer *buffer, size_t extra)
{
    size_t needed = buffer->length + extra + 1;
    if (!buffer->data || needed > buffer->capacity) {
        buffer->capacity = TESS_MAX(needed, buffer->capacity * 2 + 64);
        buffer->data = tess_resize(buffer->data, buffer->capacity, 1);
        buffer->data[buffer->length] = '\0';
    }
    return buffer->data + buffer->length;
}

void tess_buffer_add(struct tess_buffer *buffer, const void *bytes, size_t length)
{
    char *end = tess_buffer_reserve(buffer, length);
    if (length > 0)
        memcpy(end, bytes, length);
    end[length] = '\0';
    buffer->length += length;
}

void tess_buffer_add_text(struct tess_buffer *buffer, const char *text)
{
    tess_buffer_add(buffer, text, strlen(text));
}

void tess_buffer_add_field(struct tess_buffer *buffer, const char *text)
{
    if (text)
        tess_buffer_add(buffer, text, strlen(text) + 1);
    else
        tess_buffer_add(buffer, "\xff", 2); /* no UTF-8 text holds this byte */
}

void tess_buffer_printf(struct tess_buffer *buffer, const char *format, ...)
{
    for (size_t guess = 64;;) {
        char *end = tess_buffer_reserve(buffer, guess);
        size_t room = buffer->capacity - buffer->length;
        va_list arguments;
        va_start(arguments, format);
        int written = vsnprintf(end, room, format, arguments);
        va_end(arguments);
        guess = (size_t)TESS_MAX(written, 0);
        if (guess < room) {
            tess_buffer_truncate(buffer, buffer->length + guess);
            return;
        }
    }
}

const char *tess_buffer_text(const struct tess_buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

bool tess_buffer_equal(const struct tess_buffer *a, const struct tess_buffer *b)
{
    return a->length == b->length && memcmp(tess_buffer_text(a), tess_buffer_text(b), a->length) == 0;
}

void tess_buffer_truncate(struct tess_buffer *buffer, size_t length)
{
    buffer->length = length;
    if (buffer->data)
        buffer->data[length] = '\0';
}

void tess_buffer_drop_front(struct tess_buffer *buffer, size_t length)
{
    if (length == 0)
        return;
    memmove(buffer->data, buffer->data + length, buffer->length - length);
    tess_buffer_truncate(buffer, buffer->length - length);
}

char *tess_buffer_take(struct tess_buffer *buffer)
{
    char *text = buffer->data ? buffer->data : tess_strdup("");
    *buffer = (struct tess_buffer){ 0 };
    return text;
}

void tess_buffer_free(struct tess_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct tess_buffer){ 0 };
}
