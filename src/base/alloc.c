#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *tess_allocated(void *memory)
{
    if (!memory) {
        fputs("tessera: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *tess_alloc(size_t count, size_t size)
{
    return tess_allocated(calloc(TESS_MAX(count, 1), TESS_MAX(size, 1)));
}

void *tess_resize(void *memory, size_t count, size_t size)
{
    return tess_allocated(reallocarray(memory, TESS_MAX(count, 1), TESS_MAX(size, 1)));
}

char *tess_strdup(const char *text)
{
    return tess_allocated(strdup(text));
}

char *tess_strdup_optional(const char *text)
{
    return text ? tess_strdup(text) : NULL;
}

bool tess_strings_contain(char *const *strings, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(strings[i], text) == 0)
            return true;
    return false;
}

void tess_strings_free(char **strings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(strings[i]);
    free(strings);
}

char *tess_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return tess_allocated(length < 0 ? NULL : text);
}

void *tess_grow(void *items, size_t count, size_t size)
{
    if ((count & (count - 1)) == 0) /* zero or a power of two: the array may be full */
        items = tess_resize(items, count * 2, size);
    memset((char *)items + count * size, 0, size);
    return items;
}

bool tess_replace(char **string, const char *text)
{
    if (*string && text ? strcmp(*string, text) == 0 : *string == text)
        return false;
    char *copy = tess_strdup_optional(text);
    free(*string);
    *string = copy;
    return true;
}
