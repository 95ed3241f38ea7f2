/* log.h: one logfmt line on standard error for each thing worth knowing.
 *
 *     tess_log(TESS_INFO, "bound", "pod", name, "node", node);
 *     time=2026-01-02T03:04:05.000006Z level=info msg=bound pod=ml/a node=gpu-1
 *
 * Keys and values are strings. Values are quoted and escaped as needed, so no name can forge a line. */
#pragma once

#include <stddef.h>

enum tess_log_level {
    TESS_DEBUG,
    TESS_INFO,
    TESS_WARN,
    TESS_ERROR,
};

/* Takes debug, info (the default), warn or error. Returns 0 or -EINVAL. */
int tess_log_set_level(const char *name);

void tess_log_fields(enum tess_log_level level, const char *message, ...) __attribute__((sentinel));
#define tess_log(level, ...) tess_log_fields((level), __VA_ARGS__, NULL)
