/* fork.h: a forked child starts with no charge, no records and open locks. */
#pragma once

/* Call before first taking any of the library's locks. */
void tess_prepare_for_forks(void);
