/* holdings.h: the beginning and the end of anything in the books. */
#pragma once

#include "limit/books.h"

/* After the driver was asked for something that has been charged: records it, or gives the charge back.
 * Returns the result. */
cu_result tess_holding_begin(cu_result result, struct tess_record record);

/* After the driver was asked to free what was removed from the books: lets go of it, or puts it back. Returns
 * the result. The record may be TESS_NOTHING. */
cu_result tess_holding_end(cu_result result, struct tess_record record);

/* Lets go of the memory and arrays that a context took along. */
void tess_holdings_end_with(cu_handle context);
