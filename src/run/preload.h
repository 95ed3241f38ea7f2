/* preload.h: finds libtessera-limit.so and proves that it loads. The loader would only warn, and run the
 * command with no limit. */
#pragma once

#include "base/error.h"

/* The command's LD_PRELOAD: the library, and whatever the variable holds now. The caller frees it. */
int tess_preload_list(char **list, struct tess_error *err);
