/* card-usage: probe.h for shells and for machine.py. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "probe.h"

static const struct {
    const char *name;
    int64_t (*answer)(unsigned card);
} questions[] = {
    { "used", sim_gpu_used_bytes },
    { "peak", sim_gpu_peak_bytes },
    { "reset-peak", sim_gpu_reset_peak },
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 3 && i < TESS_COUNT(questions); i++) {
        if (strcmp(argv[1], questions[i].name) != 0)
            continue;
        char *end = NULL;
        unsigned long card = strtoul(argv[2], &end, 10);
        int64_t bytes =
            *end || end == argv[2] || card > UINT32_MAX ? -1 : questions[i].answer((unsigned)card);
        if (bytes < 0) {
            fputs("card-usage: no such card\n", stderr);
            return 2;
        }
        printf("%" PRId64 "\n", bytes);
        return 0;
    }
    fputs("Usage: TESSERA_SIM_GPU=FOLDER card-usage used|peak|reset-peak CARD_INDEX\n", stderr);
    return 2;
}
