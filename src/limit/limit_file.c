#include "limit/limit_file.h"

#include <string.h>

#include "base/macros.h"

struct span {
    const char *start, *end;
};

static size_t length_of(struct span span)
{
    return (size_t)(span.end - span.start);
}

static bool is(struct span span, const char *word)
{
    return length_of(span) == strlen(word) && memcmp(span.start, word, length_of(span)) == 0;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static struct span trimmed(struct span span)
{
    while (span.start < span.end && is_blank(*span.start))
        span.start++;
    while (span.start < span.end && is_blank(span.end[-1]))
        span.end--;
    return span;
}

/* Takes everything up to the separator, and the separator, off the front. A space stands for any blank. */
static struct span cut(struct span *rest, char separator)
{
    struct span front = { rest->start, rest->start };
    while (front.end < rest->end && *front.end != separator && !(separator == ' ' && is_blank(*front.end)))
        front.end++;
    rest->start = front.end + (front.end < rest->end);
    return front;
}

static struct span next_word(struct span *rest)
{
    *rest = trimmed(*rest);
    return cut(rest, ' ');
}

static bool read_number(struct span digits, uint64_t most, uint64_t *number)
{
    *number = 0;
    for (const char *c = digits.start; c < digits.end; c++) {
        if (*c < '0' || *c > '9' || *number > most)
            return false;
        *number = *number * 10 + (uint64_t)(*c - '0');
    }
    return digits.start < digits.end && *number <= most;
}

/* The word's index among the choices, or -1. */
static int choose(struct span word, const char *const *choices, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is(word, choices[i]))
            return (int)i;
    return -1;
}

static int hex_digit(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

bool tess_uuid_parse(const char *text, size_t length, struct cu_uuid *uuid)
{
    static const char pattern[] = "...-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    if (length != strlen(pattern) || (memcmp(text, "GPU", 3) != 0 && memcmp(text, "MIG", 3) != 0))
        return false;
    *uuid = (struct cu_uuid){ 0 };
    for (size_t i = 3, digits = 0; i < length; i++) {
        if (pattern[i] == '-' ? text[i] != '-' : hex_digit(text[i]) < 0)
            return false;
        if (pattern[i] == '-')
            continue;
        uuid->bytes[digits / 2] = (unsigned char)(uuid->bytes[digits / 2] * 16 + hex_digit(text[i]));
        digits++;
    }
    return true;
}

static const char *read_sizes(struct span rest, struct tess_sizes *sizes)
{
    enum {
        REQUEST,
        ALLOWED,
        LIMIT,
        CORRECTION,
        LENT_OUT,
        SIZES
    };
    static const char *const names[SIZES] = { "request", "allowed", "limit", "correction", "lent-out" };
    uint64_t values[SIZES] = { 0 };
    bool given[SIZES] = { false }, is_negative = false;
    for (struct span value; length_of(value = next_word(&rest)) > 0;) {
        int which = choose(cut(&value, '='), names, SIZES);
        if (which < 0 || given[which])
            return "expected request=, allowed=, limit=, correction= and lent-out=, each at most once";
        given[which] = true;
        if (which == CORRECTION && length_of(value) > 0 && *value.start == '-') {
            is_negative = true;
            value.start++;
        }
        if (which == LIMIT && is(value, "none"))
            values[which] = TESS_NO_LIMIT;
        else if (!read_number(value, TESS_MOST_BYTES, &values[which]))
            return "a size must be a whole number of bytes, up to 2^50";
    }
    if (!given[LIMIT])
        return "the GPU has no limit=";
    sizes->limit = values[LIMIT];
    sizes->request = given[REQUEST] ? values[REQUEST] : sizes->limit;
    sizes->allowed = given[ALLOWED] ? values[ALLOWED] : sizes->request;
    if (sizes->request > sizes->allowed || sizes->allowed > sizes->limit)
        return "request must be at most allowed, and allowed at most limit";
    sizes->correction = is_negative ? -(int64_t)values[CORRECTION] : (int64_t)values[CORRECTION];
    sizes->lent_out = values[LENT_OUT];
    return sizes->lent_out > sizes->request ? "lent-out must be at most request" : NULL;
}

static const char *read_gpu(struct span rest, struct tess_limit_file *file)
{
    struct span name = next_word(&rest);
    struct tess_limit_line gpu = { .any = is(name, "*") };
    if (!gpu.any && !tess_uuid_parse(name.start, length_of(name), &gpu.uuid))
        return "expected a GPU's UUID, or *";
    for (size_t i = 0; i < file->gpu_count; i++)
        if (file->gpus[i].any == gpu.any && memcmp(&file->gpus[i].uuid, &gpu.uuid, sizeof gpu.uuid) == 0)
            return "the GPU is listed twice";
    if (file->gpu_count == TESS_LIMIT_MAX_GPUS)
        return "more than 64 GPUs are listed";
    const char *problem = read_sizes(rest, &gpu.sizes);
    file->gpus[file->gpu_count++] = gpu;
    return problem;
}

enum key {
    LEDGER,
    CONTEXT_BYTES,
    WAIT_MS,
    AGENT,
    MANAGED,
    KEYS
};

static const char *read_setting(enum key key, struct span value, struct tess_limit_file *file)
{
    static const char *const policies[] = { "charge", "ignore", "refuse" };
    struct tess_settings *settings = &file->settings;
    switch (key) {
    case LEDGER:
        if (length_of(value) == 0 || *value.start != '/' || length_of(value) >= sizeof file->ledger)
            return "ledger must be an absolute path";
        memcpy(file->ledger, value.start, length_of(value));
        return NULL;
    case CONTEXT_BYTES:
        return read_number(value, TESS_MOST_BYTES, &settings->context_bytes)
                   ? NULL
                   : "expected a whole number of bytes";
    case WAIT_MS:
        return read_number(value, TESS_LIMIT_MAX_WAIT_MS, &settings->wait_ms)
                   ? NULL
                   : "wait-ms must be from 0 to 600000";
    case AGENT:
        settings->agent = is(value, "yes");
        return settings->agent || is(value, "no") ? NULL : "agent must be yes or no";
    default: {
        int policy = choose(value, policies, TESS_COUNT(policies));
        settings->managed = (enum tess_managed_policy)TESS_MAX(policy, 0);
        return policy >= 0 ? NULL : "managed must be charge, ignore or refuse";
    }
    }
}

static const char *read_line(struct span rest, bool *given, struct tess_limit_file *file)
{
    static const char *const keys[KEYS] = { "ledger", "context-bytes", "wait-ms", "agent", "managed" };
    struct span word = next_word(&rest);
    if (is(word, "gpu"))
        return read_gpu(rest, file);
    int key = choose(word, keys, KEYS);
    if (key < 0 || given[key])
        return key < 0 ? "unknown key" : "the key is given twice";
    given[key] = true;
    return read_setting((enum key)key, trimmed(rest), file);
}

const char *tess_limit_file_parse(const char *text, size_t length, struct tess_limit_file *file, size_t *line)
{
    memset(file, 0, sizeof *file);
    struct span rest = { text, text + length };
    *line = 1;
    if (length > TESS_LIMIT_FILE_MAX)
        return "the file is larger than 16 KiB";
    if (!is(trimmed(cut(&rest, '\n')), TESS_LIMIT_FIRST_LINE) || memchr(text, '\0', length))
        return "it must be plain text that starts with \"" TESS_LIMIT_FIRST_LINE "\"";
    bool given[KEYS] = { false }, ended = false;
    while (rest.start < rest.end) {
        struct span content = trimmed(cut(&rest, '\n'));
        ++*line;
        if (length_of(content) == 0 || *content.start == '#')
            continue;
        if (ended)
            return "there is more after \"end\"";
        ended = is(content, "end");
        const char *problem = ended ? NULL : read_line(content, given, file);
        if (problem)
            return problem;
    }
    if (!ended)
        return "the file is cut short: its last line must be \"end\"";
    return given[LEDGER] ? NULL : "no ledger is named";
}

struct tess_sizes tess_limit_file_sizes(const struct tess_limit_file *file, const struct cu_uuid *uuid)
{
    struct tess_sizes sizes = { 0 };
    for (size_t i = 0; i < file->gpu_count; i++) {
        if (file->gpus[i].any)
            sizes = file->gpus[i].sizes;
        else if (memcmp(&file->gpus[i].uuid, uuid, sizeof *uuid) == 0)
            return file->gpus[i].sizes;
    }
    return sizes;
}
