/* encoding.h: text files as editors, spreadsheets and PowerShell save them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Rewrites a file's bytes as UTF-8 with "\n" line ends, no byte-order mark and no NUL. It reads UTF-8, UTF-16
 * with or without a mark, UTF-32 with one, and failing those Windows-1252. Errors start with "name:line". */
int tess_text_decode(const char *name, struct tess_buffer *text, struct tess_error *err);

/* The line, from 1, that holds the byte at that offset. */
size_t tess_text_line(const char *text, size_t offset);

/* Adds UTF-8 text with everything that could steer a terminal spelled out, as \x1b or \u202e. */
void tess_text_add_printable(struct tess_buffer *out, const char *text);
