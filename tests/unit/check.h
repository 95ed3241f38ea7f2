/* check.h: cmocka, with a check that says which row of a table failed. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/macros.h"

/* fail_msg() never returns; abort() tells the analyser so. */
#define CHECK(condition, ...)      \
    do {                           \
        if (!(condition)) {        \
            fail_msg(__VA_ARGS__); \
            abort();               \
        }                          \
    } while (0)

#define TEST(name) static void name(TESS_UNUSED void **state)
