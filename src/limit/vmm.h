/* vmm.h: allocations of virtual memory management, which last until their last handle and mapping are gone.
 */
#pragma once

#include <stdint.h>

struct tess_allocation;

void tess_vmm_drop(struct tess_allocation *allocation); /* one reference; accepts NULL */
void tess_vmm_array_ended(uint64_t array);              /* drops what backed it */
void tess_vmm_after_fork(void);
