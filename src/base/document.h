/* document.h: JSON or YAML text as yyjson documents, with the lines that errors need.
 *
 *     tess_autodocuments documents = { 0 };
 *     if (tess_documents_read(path, limit, &documents, err) < 0)
 *         return tess_error_code(err);
 *
 * JSON may be several values in a row. YAML may be several documents, with anchors and merge keys. As in
 * Kubernetes, yes, no, on and off are booleans. YAML's decimals keep their spelling, so read them with
 * tess_json_scalar(). */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"

enum {
    TESS_MAX_NESTING = 100,
    TESS_MAX_ALIASED_VALUES = 4000000, /* in one file; a string counts once more for every 64 bytes */
};

struct tess_document {
    yyjson_doc *json;
    size_t line;
    size_t *item_lines; /* read with tess_document_item_line() */
    size_t item_count;
};

/* Empty YAML documents are left out, so there may be none. A zeroed value is empty and ready. */
struct tess_documents {
    struct tess_document *items;
    size_t count;
};

/* Both append to documents, which the caller frees even after a failure. Errors read "NAME:LINE: cause". */
int tess_documents_read(const char *path, size_t limit, struct tess_documents *documents,
                        struct tess_error *err);
/* For text that has been through tess_text_decode(). */
int tess_documents_parse(const char *name, const char *text, struct tess_documents *documents,
                         struct tess_error *err);

/* Where an element of the root's "items", or of a root that is an array, starts. */
size_t tess_document_item_line(const struct tess_document *document, size_t index);

void tess_documents_free(struct tess_documents *documents);
#define tess_autodocuments tess_cleanup(tess_documents_free) struct tess_documents
