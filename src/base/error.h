/* error.h: a failure is a negative errno plus a sentence. Each layer adds what only it knows, and the top
 * reports it once. */
#pragma once

#include "base/macros.h"

struct tess_error {
    int code;
    char text[1024];
};

void tess_error_set(struct tess_error *err, int code, const char *format, ...) TESS_PRINTF(3, 4);
void tess_error_prefix(struct tess_error *err, const char *format, ...) TESS_PRINTF(2, 3);

/* Visible to the compiler and the analyser, so they know that a failure is never mistaken for success. */
static inline int tess_error_code(const struct tess_error *err)
{
    return err->code < 0 ? err->code : -1;
}

/* Records a failure and gives its code: return tess_fail(err, -EINVAL, "..."). */
#define tess_fail(err, ...) (tess_error_set((err), __VA_ARGS__), tess_error_code(err))

/* Puts "context: " before the recorded text and gives the recorded code. */
#define tess_wrap(err, ...) (tess_error_prefix((err), __VA_ARGS__), tess_error_code(err))
