/* nvml.h: NVIDIA's management library, loaded at run time. Its types and codes stay behind this module.
 * Every call may block for as long as the driver likes. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct tess_nvml;

struct tess_nvml_card {
    char uuid[96]; /* GPU-5d1f0a52-... */
    char product[96];
    int64_t total_bytes;
    int64_t usable_mib; /* total less what the driver reserves, which drivers before r510 do not tell */
};

/* Failures are -ENOENT (no library), -ENODEV (no driver, or the card is lost), -EACCES (not ours to see),
 * -ENOTSUP, -ETIMEDOUT, -EINVAL or -EIO. */
int tess_nvml_open(struct tess_nvml **nvml, struct tess_error *err);
void tess_nvml_close(struct tess_nvml *nvml); /* accepts NULL */

int tess_nvml_count_cards(struct tess_nvml *nvml, unsigned *count, struct tess_error *err);
int tess_nvml_read_card(struct tess_nvml *nvml, unsigned index, struct tess_nvml_card *card,
                        struct tess_error *err);
