#include "base/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define UTF8_MARK "\xef\xbb\xbf"

struct signature {
    const char *bytes;
    size_t length;
    const char *meaning;
};

/* UTF-32LE's mark starts with UTF-16LE's, so it comes first. */
static const struct signature marks[] = {
    { "\xff\xfe\0\0", 4, "UTF-32LE" }, { "\0\0\xfe\xff", 4, "UTF-32BE" }, { "\xff\xfe", 2, "UTF-16LE" },
    { "\xfe\xff", 2, "UTF-16BE" },     { UTF8_MARK, 3, "UTF-8" },         { 0 },
};

static const struct signature containers[] = {
    { "\x1f\x8b", 2, "gzip data; unpack it first" },
    { "\x28\xb5\x2f\xfd", 4, "zstd data; unpack it first" },
    { "PK\3\4", 4, "a zip archive or a workbook; unpack it, or save the sheet as CSV" },
    { "\xd0\xcf\x11\xe0", 4, "a workbook; save the sheet as CSV" },
    { 0 },
};

static const char *recognise(const struct signature *signatures, const struct tess_buffer *text)
{
    for (const struct signature *known = signatures; known->bytes; known++)
        if (text->length >= known->length && memcmp(text->data, known->bytes, known->length) == 0)
            return known->meaning;
    return NULL;
}

/* Our formats are mostly ASCII, which UTF-16 writes with every other byte zero. */
static const char *unmarked_utf16(const struct tess_buffer *text)
{
    size_t pairs = TESS_MIN(text->length, 256) / 2, little = 0, big = 0;
    for (size_t i = 0; i < pairs; i++) {
        little += text->data[2 * i] && !text->data[2 * i + 1];
        big += !text->data[2 * i] && text->data[2 * i + 1];
    }
    if (little * 2 > pairs)
        return "UTF-16LE";
    return big * 2 > pairs ? "UTF-16BE" : NULL;
}

static bool is_ascii(const struct tess_buffer *text)
{
    unsigned char bits = 0;
    for (size_t i = 0; i < text->length; i++)
        bits |= (unsigned char)text->data[i];
    return bits < 0x80;
}

/* A failure leaves the text alone. */
static int convert(const char *name, const char *encoding, struct tess_buffer *text, struct tess_error *err)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return tess_fail(err, -ENOTSUP, "%s:1: this system cannot read %s; save it as UTF-8", name, encoding);
    tess_autobuffer out = { 0 };
    char *from = text->data;
    bool valid = true;
    for (size_t left = text->length; valid && left > 0;) {
        size_t room = left + 16;
        char *to = tess_buffer_reserve(&out, room);
        valid = iconv(converter, &from, &left, &to, &room) != (size_t)-1 || errno == E2BIG;
        tess_buffer_truncate(&out, (size_t)(to - out.data));
    }
    iconv_close(converter);
    if (!valid)
        return tess_fail(err, -EILSEQ, "%s:%zu: not valid %s text; save it as UTF-8", name,
                         tess_text_line(out.data, out.length), encoding);
    struct tess_buffer original = *text;
    *text = out;
    out = original;
    return 0;
}

static int convert_to_utf8(const char *name, struct tess_buffer *text, struct tess_error *err)
{
    const char *encoding = recognise(marks, text);
    if (!encoding)
        encoding = unmarked_utf16(text);
    if (encoding)
        return convert(name, encoding, text, err);
    if (is_ascii(text) || convert(name, "UTF-8", text, err) == 0)
        return 0;
    struct tess_error ignored;
    return convert(name, "WINDOWS-1252", text, &ignored) == 0 ? 0 : tess_error_code(err);
}

/* A mark may start any line, because `cat` keeps the mark of each file that it joins. */
static void tidy_lines(struct tess_buffer *text)
{
    char *to = text->data;
    for (const char *from = text->data; *from;) {
        while (strncmp(from, UTF8_MARK, 3) == 0)
            from += 3;
        size_t length = strcspn(from, "\r\n");
        memmove(to, from, length);
        to += length;
        from += length;
        if (*from) {
            from += from[0] == '\r' && from[1] == '\n' ? 2 : 1;
            *to++ = '\n';
        }
    }
    tess_buffer_truncate(text, (size_t)(to - text->data));
}

int tess_text_decode(const char *name, struct tess_buffer *text, struct tess_error *err)
{
    tess_buffer_reserve(text, 0);
    const char *container = recognise(containers, text);
    if (container)
        return tess_fail(err, -EINVAL, "%s:1: this is %s", name, container);
    if (convert_to_utf8(name, text, err) < 0)
        return tess_error_code(err);
    size_t nul = strlen(text->data);
    if (nul < text->length)
        return tess_fail(err, -EINVAL, "%s:%zu: a NUL byte; this is not a text file", name,
                         tess_text_line(text->data, nul));
    tidy_lines(text);
    return 0;
}

size_t tess_text_line(const char *text, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n';
    return line;
}

/* Line and paragraph separators, and the marks that reverse the direction of text. */
static bool reorders_text(unsigned code)
{
    return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

void tess_text_add_printable(struct tess_buffer *out, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        unsigned wide = at[0] == 0xe2 && at[1] && at[2] ? 0x2000U | (at[1] & 63U) << 6 | (at[2] & 63U) : 0;
        if (*at < 0x20 || *at == 0x7f) {
            tess_buffer_printf(out, "\\x%02x", *at);
        } else if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) {
            tess_buffer_printf(out, "\\u%04x", *++at);
        } else if (reorders_text(wide)) {
            tess_buffer_printf(out, "\\u%04x", wide);
            at += 2;
        } else {
            tess_buffer_add(out, at, 1);
        }
    }
}
