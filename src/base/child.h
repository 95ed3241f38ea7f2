/* child.h: runs a program for its output without holding up the loop. It gets no input, and shares our
 * standard error. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/loop.h"

struct tess_child;

struct tess_child_options {
    char *const *argv;        /* the first is looked up on PATH */
    char *const *environment; /* NAME=VALUE, ending with NULL; these add to ours, or replace */
    int64_t timeout;          /* past this or the limit it is killed, with its process group */
    size_t output_limit;

    /* The failure is NULL if it exited with 0. The child is freed afterwards. */
    void (*done)(void *context, const struct tess_buffer *output, const struct tess_error *failure);
    void *context;
};

int tess_child_start(struct event_base *loop, const struct tess_child_options *options,
                     struct tess_child **child, struct tess_error *err);
void tess_child_cancel(struct tess_child *child); /* kills it and calls nothing; accepts NULL */
