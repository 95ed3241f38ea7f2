#include "base/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

static const char *const binary_suffixes[] = { "", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei" };

/* digits x 2^twos x 10^tens. Digits stay below 2^64 and twos at or below 60, so 128 bits hold the product. */
struct number {
    unsigned __int128 digits;
    int twos;
    int64_t tens;
};

static const char *read_digits(const char *text, struct number *number)
{
    bool any = false, after_point = false, dropped = false;
    for (;; text++) {
        if (*text == '.' && !after_point) {
            after_point = true;
            continue;
        }
        if (!isdigit((unsigned char)*text))
            break;
        any = true;
        if (number->digits < UINT64_C(1000000000000000000)) {
            number->digits = number->digits * 10 + (unsigned)(*text - '0');
            number->tens -= after_point;
        } else {
            dropped |= *text != '0';
            number->tens += !after_point;
        }
    }
    number->digits += dropped;
    return any ? text : NULL;
}

static int read_suffix(const char *text, struct number *number)
{
    for (size_t i = 0; i < TESS_COUNT(binary_suffixes); i++) {
        if (strcmp(text, binary_suffixes[i]) == 0) {
            number->twos = (int)i * 10;
            return 0;
        }
    }
    static const char decimal[] = "num kMGTPE"; /* steps of a thousand from 10^-9 */
    const char *letter = strchr(decimal, *text);
    if (letter && *letter != ' ' && !text[1]) {
        number->tens += (letter - decimal) * 3 - 9;
        return 0;
    }
    if (*text != 'e' && *text != 'E')
        return -EINVAL;
    bool negative = text[1] == '-';
    int64_t exponent = 0;
    int status = tess_integer_parse(text + 1 + (negative || text[1] == '+'), &exponent);
    exponent = TESS_MIN(exponent, INT32_MAX);
    number->tens += negative ? -exponent : exponent;
    return status;
}

static int parse_scaled(const char *text, int tens, int64_t *out)
{
    struct number number = { .tens = tens };
    const char *suffix = read_digits(text + (*text == '+'), &number);
    int status = suffix ? read_suffix(suffix, &number) : -EINVAL;
    if (status < 0)
        return status;
    unsigned __int128 value = number.digits << number.twos;
    for (; number.tens > 0 && value > 0 && value <= INT64_MAX; number.tens--)
        value *= 10;
    for (; number.tens < 0 && value > 1; number.tens++)
        value = (value + 9) / 10;
    if (value > INT64_MAX)
        return -ERANGE;
    *out = (int64_t)value;
    return 0;
}

int tess_quantity_parse(const char *text, int64_t *units)
{
    return parse_scaled(text, 0, units);
}

int tess_quantity_parse_milli(const char *text, int64_t *thousandths)
{
    return parse_scaled(text, 3, thousandths);
}

int tess_integer_parse(const char *text, int64_t *value)
{
    if (!*text || text[strspn(text, "0123456789")])
        return -EINVAL;
    int64_t sum = 0;
    for (; *text; text++)
        if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, *text - '0', &sum))
            return -ERANGE;
    *value = sum;
    return 0;
}

struct tess_quantity_text tess_bytes_text(int64_t bytes)
{
    size_t unit = 0;
    for (; bytes != 0 && bytes % 1024 == 0 && unit + 1 < TESS_COUNT(binary_suffixes); unit++)
        bytes /= 1024;
    struct tess_quantity_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64 "%s", bytes, binary_suffixes[unit]);
    return out;
}

struct tess_quantity_text tess_bytes_rounded(int64_t bytes)
{
    size_t unit = 0;
    int64_t tenths = 0;
    for (; bytes >= 1024; unit++) {
        tenths = bytes % 1024 * 10 / 1024;
        bytes /= 1024;
    }
    struct tess_quantity_text out = tess_milli_text(bytes * 1000 + tenths * 100);
    size_t end = strlen(out.text);
    snprintf(out.text + end, sizeof out.text - end, "%s", binary_suffixes[unit]);
    return out;
}

struct tess_quantity_text tess_milli_text(int64_t thousandths)
{
    struct tess_quantity_text out;
    int end = snprintf(out.text, sizeof out.text, "%s%" PRId64 ".%03" PRId64, thousandths < 0 ? "-" : "",
                       imaxabs(thousandths / 1000), imaxabs(thousandths % 1000));
    while (out.text[end - 1] == '0')
        end--;
    out.text[out.text[end - 1] == '.' ? end - 1 : end] = '\0';
    return out;
}
