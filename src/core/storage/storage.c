#include "core/storage/storage.h"

#include "base/alloc.h"

static void free_entry(void *value)
{
    struct tess_storage_entry *entry = value;
    free(entry->members);
    free(entry->promised_volume);
    free(entry->promised_node);
    free(entry);
}

void tess_storage_free(struct tess_storage *storage)
{
    for (size_t kind = 0; kind < TESS_STORAGE_KINDS; kind++)
        tess_map_clear(&storage->entries[kind], free_entry);
    tess_map_clear(&storage->shelves, free_entry);
    for (size_t i = 0; i < TESS_SHELF_LABELS; i++)
        free(storage->shelf_labels[i]);
    free(storage->unknown);
    *storage = (struct tess_storage){ 0 };
}

/* Finds or makes an entry that is about to change. */
static struct tess_storage_entry *touch(struct tess_storage *storage, struct tess_map *map, const char *key)
{
    struct tess_storage_entry *entry = tess_map_get(map, TESS_KEY(key));
    if (!entry) {
        size_t size = strlen(key) + 1;
        entry = tess_alloc(1, sizeof *entry + size);
        memcpy(entry->key, key, size);
        tess_map_put(map, TESS_KEY(key), entry);
    }
    entry->changed_at = ++storage->version;
    return entry;
}

static void prune(struct tess_map *map, struct tess_storage_entry *entry)
{
    if (!entry->object && entry->member_count == 0 && entry->users == 0)
        free_entry(tess_map_remove(map, TESS_KEY(entry->key)));
}

struct tess_storage_entry *tess_storage_use(struct tess_storage *storage, enum tess_storage_kind kind,
                                            const char *key)
{
    struct tess_storage_entry *entry = touch(storage, &storage->entries[kind], key);
    entry->users++;
    return entry;
}

void tess_storage_release(struct tess_storage *storage, enum tess_storage_kind kind, const char *key)
{
    struct tess_storage_entry *entry = touch(storage, &storage->entries[kind], key);
    entry->users--;
    struct tess_storage_entry *class =
        kind == TESS_VOLUME && entry->object
            ? tess_storage_find(storage, TESS_STORAGE_CLASS, entry->object->class_name)
            : NULL;
    if (class) /* other claims may now have the volume */
        class->changed_at = storage->version;
    prune(&storage->entries[kind], entry);
}

static void set_member(struct tess_storage *storage, struct tess_map *map, const char *key,
                       const struct tess_storage_object *object, bool present)
{
    struct tess_storage_entry *entry = touch(storage, map, key);
    if (present) {
        *TESS_APPEND(entry->members, entry->member_count) = object;
        return;
    }
    for (size_t i = 0; i < entry->member_count; i++)
        if (entry->members[i] == object)
            entry->members[i] = entry->members[--entry->member_count];
    prune(map, entry);
}

enum {
    SHELF_KEY_PART = 253 /* cutting a longer one short only merges two shelves */
};

/* It is made for every node that a claim is tried on, which printf would be too slow for. */
struct shelf_key {
    char text[2 * SHELF_KEY_PART + 4];
};

static const char *shelf_key(struct shelf_key *key, enum tess_storage_kind kind, const char *class_name,
                             size_t shelf, const char *value)
{
    key->text[0] = (char)('0' + kind);
    key->text[1] = (char)('0' + shelf);
    char *end = mempcpy(&key->text[2], value, strnlen(value, SHELF_KEY_PART));
    *end++ = ' ';
    *(char *)mempcpy(end, class_name, strnlen(class_name, SHELF_KEY_PART)) = '\0';
    return key->text;
}

/* Shelf 0 is for what demands no one label. Labels are never forgotten, so the answer never changes. */
static size_t shelf_for(struct tess_storage *storage, const struct tess_reach *reach, const char **value)
{
    for (size_t i = 0; reach->term_count == 1 && i < reach->terms[0].count; i++) {
        const struct tess_requirement *demand = &reach->terms[0].items[i];
        if (!demand->key || demand->op != TESS_OP_IN || demand->value_count != 1)
            continue;
        for (size_t label = 0; label < TESS_SHELF_LABELS; label++) {
            if (!storage->shelf_labels[label])
                storage->shelf_labels[label] = tess_strdup(demand->key);
            if (strcmp(storage->shelf_labels[label], demand->key) == 0) {
                *value = demand->values[0];
                return label + 1;
            }
        }
    }
    return 0;
}

static void shelve(struct tess_storage *storage, const struct tess_storage_object *object, bool present)
{
    const char *value = "";
    size_t shelf = shelf_for(storage, &object->reach, &value);
    struct shelf_key key;
    set_member(storage, &storage->shelves, shelf_key(&key, object->kind, object->class_name, shelf, value),
               object, present);
    if (present)
        tess_storage_use(storage, TESS_STORAGE_CLASS, object->class_name);
    else
        tess_storage_release(storage, TESS_STORAGE_CLASS, object->class_name);
}

const struct tess_storage_object *tess_shelf_walk_next(struct tess_shelf_walk *walk)
{
    while (!walk->shelf || walk->next_member == walk->shelf->member_count) {
        size_t shelf = walk->next_shelf++;
        if (shelf > TESS_SHELF_LABELS || (shelf > 0 && !walk->storage->shelf_labels[shelf - 1]))
            return NULL;
        const char *value =
            shelf ? tess_labels_get(walk->labels, walk->storage->shelf_labels[shelf - 1]) : "";
        struct shelf_key key;
        shelf_key(&key, walk->kind, walk->class_name, shelf, value ? value : "");
        walk->shelf = tess_map_get(&walk->storage->shelves, TESS_KEY(key.text));
        walk->next_member = 0;
    }
    return walk->shelf->members[walk->next_member++];
}

static void set_object(struct tess_storage *storage, const struct tess_storage_object *object, bool present)
{
    struct tess_map *map = &storage->entries[object->kind];
    struct tess_storage_entry *entry = touch(storage, map, object->key);
    entry->object = present ? object : NULL;
    prune(map, entry);
    bool is_volume = object->kind == TESS_VOLUME;
    if (is_volume && object->volume.claim)
        set_member(storage, &storage->entries[TESS_CLAIM], object->volume.claim, object, present);
    else if (object->kind == TESS_CSI_CAPACITY ||
             (is_volume && object->volume.available && !object->deleting))
        shelve(storage, object, present);
    else if (object->kind == TESS_CSI_NODE || object->kind == TESS_CSI_DRIVER)
        storage->common_changed_at = storage->version;
}

void tess_storage_add(struct tess_storage *storage, const struct tess_storage_object *object)
{
    set_object(storage, object, true);
}

void tess_storage_remove(struct tess_storage *storage, const struct tess_storage_object *object)
{
    set_object(storage, object, false);
}

void tess_storage_set_unknown(struct tess_storage *storage, const char *why)
{
    if (tess_replace(&storage->unknown, why))
        storage->common_changed_at = ++storage->version;
}

struct tess_storage_entry *tess_storage_find(const struct tess_storage *storage, enum tess_storage_kind kind,
                                             const char *key)
{
    return key ? tess_map_get(&storage->entries[kind], TESS_KEY(key)) : NULL;
}

const struct tess_storage_object *tess_storage_get(const struct tess_storage *storage,
                                                   enum tess_storage_kind kind, const char *key)
{
    const struct tess_storage_entry *entry = tess_storage_find(storage, kind, key);
    return entry ? entry->object : NULL;
}

struct tess_storage_entry *tess_storage_find_claim(const struct tess_storage *storage, const char *namespace,
                                                   const char *name)
{
    tess_autofree char *key = tess_format("%s/%s", namespace, name);
    return tess_storage_find(storage, TESS_CLAIM, key);
}
