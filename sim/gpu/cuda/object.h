/* object.h: whatever a handle points to. Handles are looked up before use, so a wrong one is an error and
 * not a crash. As with the real driver, the value of a dead handle may come back. */
#pragma once

#include "cuda/driver.h"

struct sim_kind {
    size_t size;
    void (*finish)(void *object); /* releases what the object holds; may be NULL */
};

/* The first member of every object. */
struct sim_object {
    const struct sim_kind *kind;
    const void *owner; /* a context or another object, whose end is also this one's; may be NULL */
    uint64_t id;
    sim_device device;
    uint64_t bytes; /* of the device's memory, given back at the end */
};

void *sim_object_new(const struct sim_kind *kind, const void *owner); /* zeroed but for the header */

/* The same, holding device memory. NULL if there is too little. */
void *sim_object_new_holding(const struct sim_kind *kind, const void *owner, sim_device device,
                             uint64_t bytes);

void *sim_object_find(const struct sim_kind *kind, const void *handle); /* NULL if there is none */
void *sim_object_next(const struct sim_kind *kind, size_t *cursor);     /* see tess_map_next() */
void sim_object_end(void *object);
void sim_objects_end_owned_by(const void *owner);

/* For the body of a destroy call. */
sim_result sim_handle_destroy(const struct sim_kind *kind, void *handle);
