/* alloc.h: allocation that cannot fail.
 *
 * Running out of memory ends the process. Every Tessera program rebuilds its state from the API server or its
 * input files, so that is safer than thousands of untested recovery paths. Bound sizes that come from outside
 * before asking for them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define TESS_ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

/* Returns its argument, which came from another library's allocator, or ends the process if it is NULL. */
TESS_ALLOCATES void *tess_allocated(void *memory);

TESS_ALLOCATES void *tess_alloc(size_t count, size_t size); /* zeroed */
TESS_ALLOCATES void *tess_resize(void *memory, size_t count, size_t size);
TESS_ALLOCATES char *tess_strdup(const char *text);
TESS_ALLOCATES char *tess_format(const char *format, ...) TESS_PRINTF(1, 2);

char *tess_strdup_optional(const char *text); /* NULL stays NULL */

/* Makes an allocated string, or NULL, a copy of the text, or NULL. Returns true if that changed it. */
bool tess_replace(char **string, const char *text);

static inline bool tess_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* For arrays of allocated strings. */
bool tess_strings_contain(char *const *strings, size_t count, const char *text);
void tess_strings_free(char **strings, size_t count);

#define TESS_NEW(type) ((type *)tess_alloc(1, sizeof(type)))

/* Makes room for one more zeroed item. The capacity is implied by the count, so the array must start as NULL
 * and grow only through this function. */
TESS_ALLOCATES void *tess_grow(void *items, size_t count, size_t size);

/* Appends a zeroed item to a growing array and gives its address. */
#define TESS_APPEND(items, count) \
    ((items) = tess_grow((items), (count), sizeof *(items)), &(items)[(count)++])

static inline void tess_free_pointer(void *pointer)
{
    free(*(void **)pointer);
}
#define tess_autofree tess_cleanup(tess_free_pointer)
