/* yaml_document.h: the YAML half of document.h, which is what callers use. */
#pragma once

#include "base/document.h"

int tess_yaml_parse(const char *name, const char *text, struct tess_documents *documents,
                    struct tess_error *err);
