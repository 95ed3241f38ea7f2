/* holding.h: takes and gives back device memory in each of the ways that the kill test uses. Any answer
 * from the driver but success or out-of-memory fails the test. */
#pragma once

#include "board.h"
#include "cuda_api.h"

struct holding {
    enum kind kind;
    size_t bytes; /* 0 while it holds nothing */
    sim_address address;
    sim_array *array;
    sim_context *context;
};

/* True for success, false for out-of-memory. */
bool granted(sim_result result, const char *call);
#define GRANTED(call) granted((call), #call)
#define MUST(call) (GRANTED(call) ? (void)0 : fail("%s was refused", #call))

/* The calling thread needs a current context. Sizes are rounded up as the kind requires. */
bool holding_take(struct holding *holding, enum kind kind, size_t bytes);
void holding_give_back(struct holding *holding);
