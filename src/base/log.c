#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"

static const char *const level_names[] = { "debug", "info", "warn", "error" };
static enum tess_log_level threshold = TESS_INFO;

int tess_log_set_level(const char *name)
{
    for (size_t i = 0; i < TESS_COUNT(level_names); i++) {
        if (strcmp(name, level_names[i]) == 0) {
            threshold = (enum tess_log_level)i;
            return 0;
        }
    }
    return -EINVAL;
}

static bool needs_quotes(const char *value)
{
    for (const char *c = value; *c; c++)
        if (*c <= ' ' || *c > '~' || strchr("\"=\\", *c))
            return true;
    return !*value;
}

static void add_field(struct tess_buffer *line, const char *key, const char *value)
{
    if (!needs_quotes(value)) {
        tess_buffer_printf(line, " %s=%s", key, value);
        return;
    }
    tess_buffer_printf(line, " %s=\"", key);
    for (const unsigned char *c = (const unsigned char *)value; *c; c++) {
        if (*c < ' ' || *c == 0x7f)
            tess_buffer_printf(line, "\\u%04x", *c);
        else if (*c == '"' || *c == '\\')
            tess_buffer_printf(line, "\\%c", *c);
        else
            tess_buffer_add(line, c, 1);
    }
    tess_buffer_add_text(line, "\"");
}

void tess_log_fields(enum tess_log_level level, const char *message, ...)
{
    if (level < threshold)
        return;
    tess_autobuffer line = { 0 };
    tess_buffer_printf(&line, "time=%s level=%s", tess_timestamp_micros(tess_wall_now()).text,
                       level_names[level]);
    add_field(&line, "msg", message);
    va_list fields;
    va_start(fields, message);
    for (const char *key; (key = va_arg(fields, const char *));) {
        const char *value = va_arg(fields, const char *);
        add_field(&line, key, value ? value : "");
    }
    va_end(fields);
    tess_buffer_add_text(&line, "\n");
    fwrite(line.data, 1, line.length, stderr);
}
