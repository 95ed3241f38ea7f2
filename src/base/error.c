#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Truncation must not leave half a UTF-8 character: the text goes into JSON. */
static void drop_cut_character(struct tess_error *err)
{
    size_t end = strlen(err->text);
    if (end < sizeof err->text - 1)
        return;
    while (end > 0 && (err->text[end - 1] & 0xc0) == 0x80)
        end--;
    if (end > 0 && (err->text[end - 1] & 0x80))
        end--;
    err->text[end] = '\0';
}

void tess_error_set(struct tess_error *err, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->text, sizeof err->text, format, arguments);
    va_end(arguments);
    err->code = code;
    drop_cut_character(err);
}

void tess_error_prefix(struct tess_error *err, const char *format, ...)
{
    const struct tess_error inner = *err;
    char context[sizeof err->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    tess_error_set(err, inner.code, "%s: %s", context, inner.text);
}
