/* mirror.h: which objects of one kind exist, each with whatever its owner made of it. It keeps no JSON. */
#pragma once

#include "base/json.h"
#include "base/map.h"

struct tess_mirror_handlers {
    /* Gets what it returned for this object last time, or NULL for a new one. An object that has not changed
     * may come again. */
    void *(*update)(void *context, void *state, yyjson_val *object);
    void (*remove)(void *context, void *state); /* not called for a NULL state */
    void *context;
};

/* Set the handlers and zero the rest. */
struct tess_mirror {
    struct tess_mirror_handlers handlers;
    struct tess_map objects; /* by namespace and name */
    unsigned listing;
};

/* A known name with another UID removes the old object first. */
void tess_mirror_update(struct tess_mirror *mirror, yyjson_val *object);
void tess_mirror_remove(struct tess_mirror *mirror, yyjson_val *object);

/* Ending removes every object that was not updated since the latest beginning. */
void tess_mirror_begin_list(struct tess_mirror *mirror);
void tess_mirror_end_list(struct tess_mirror *mirror);

void tess_mirror_clear(struct tess_mirror *mirror); /* removes every object */
