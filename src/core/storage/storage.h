/* storage.h: a cluster's storage objects by name, and which claims its pods use. A zeroed value is empty and
 * ready.
 *
 * When a pod that we placed has an unbound claim, the claim is promised a volume, or a node to be provisioned
 * for. The promise binds other pods as the finished binding would, and lasts as long as a pod that shares in
 * it is in the cluster. */
#pragma once

#include "base/map.h"
#include "core/storage/object.h"

enum {
    TESS_SHELF_LABELS = 8
};

/* One name. It exists while it has an object, or something refers to it. */
struct tess_storage_entry {
    const struct tess_storage_object *object; /* or NULL */
    const struct tess_storage_object *
        *members; /* of a claim, the volumes that name it; or what is on a shelf */
    size_t member_count;
    uint64_t changed_at; /* for a class, also when its free volumes or capacities did */
    uint32_t users;      /* pods, of a claim; promises, of a volume; shelved objects, of a class */
    uint32_t promisers;
    char *promised_volume, *promised_node; /* one of them while there are promisers */
    char key[];
};

struct tess_storage {
    struct tess_map entries[TESS_STORAGE_KINDS];

    /* Free volumes and capacities, by class and by a node label that they demand, so that a node is compared
     * with its own local disks and not with every other node's. */
    struct tess_map shelves;
    char *shelf_labels[TESS_SHELF_LABELS];

    char *unknown;              /* why the objects cannot be relied on, as a sentence; or NULL */
    uint64_t version;           /* grows with every change */
    uint64_t common_changed_at; /* the last that concerns every claim */
};

void tess_storage_free(struct tess_storage *storage);

/* The object is borrowed until it is removed. No two of a kind may have one key. */
void tess_storage_add(struct tess_storage *storage, const struct tess_storage_object *object);
void tess_storage_remove(struct tess_storage *storage, const struct tess_storage_object *object);
void tess_storage_set_unknown(struct tess_storage *storage, const char *why);

/* Each gives NULL for what is not there, and for a NULL key. */
struct tess_storage_entry *tess_storage_find(const struct tess_storage *storage, enum tess_storage_kind kind,
                                             const char *key);
const struct tess_storage_object *tess_storage_get(const struct tess_storage *storage,
                                                   enum tess_storage_kind kind, const char *key);
struct tess_storage_entry *tess_storage_find_claim(const struct tess_storage *storage, const char *namespace,
                                                   const char *name);

/* Counts one more or one fewer user of a name. */
struct tess_storage_entry *tess_storage_use(struct tess_storage *storage, enum tess_storage_kind kind,
                                            const char *key);
void tess_storage_release(struct tess_storage *storage, enum tess_storage_kind kind, const char *key);

/* Visits the free volumes, or the capacities, of one class that may serve a node with those labels. */
struct tess_shelf_walk {
    const struct tess_storage *storage;
    enum tess_storage_kind kind;
    const char *class_name;
    const struct tess_labels *labels;
    size_t next_shelf, next_member; /* zero at first, like the shelf */
    const struct tess_storage_entry *shelf;
};
const struct tess_storage_object *tess_shelf_walk_next(struct tess_shelf_walk *walk); /* NULL at the end */
