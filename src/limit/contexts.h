/* contexts.h: each context is charged a set amount, since no call says what it really takes. */
#pragma once

void tess_contexts_after_fork(void);
