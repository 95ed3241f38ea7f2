#include "probe.h"

#include "machine/description.h"
#include "machine/physical.h"

static bool exists(unsigned card)
{
    return sim_physical_open() && card < sim_described()->card_count;
}

int64_t sim_gpu_used_bytes(unsigned card)
{
    return exists(card) ? (int64_t)sim_physical_usage(card).used_bytes : -1;
}

int64_t sim_gpu_peak_bytes(unsigned card)
{
    return exists(card) ? (int64_t)sim_physical_usage(card).peak_bytes : -1;
}

int64_t sim_gpu_reset_peak(unsigned card)
{
    if (exists(card))
        sim_physical_reset_peak(card);
    return sim_gpu_peak_bytes(card);
}
