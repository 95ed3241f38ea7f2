/* Open addressing with linear probing. Removal shifts records back, so there are no tombstones.
 *
 * A large table misses the processor's cache at every new address. Most blocks are freed soon after they are
 * made, so each stays in a small table in front until another takes its place. */
#include "limit/books.h"

#include <stdlib.h>

#include "limit/fork.h"
#include "limit/host.h"

enum {
    RECENT_BITS = 6
};

static struct books {
    struct tess_lock lock;
    struct tess_record recent[1 << RECENT_BITS];
    struct tess_record *records;
    size_t count;
    unsigned bits; /* the capacity is 2^bits once there are records */
} books;

static unsigned key_space(unsigned thing)
{
    return thing == TESS_POOL_BLOCK ? TESS_MEMORY_BLOCK : thing;
}

static size_t capacity(void)
{
    return books.records ? (size_t)1 << books.bits : 0;
}

static size_t hash_of(uint64_t key, unsigned bits)
{
    key *= UINT64_C(0x9e3779b97f4a7c15);
    return (key ^ key >> 32) * UINT64_C(0xbf58476d1ce4e5b9) >> (64 - bits);
}

static size_t home_of(uint64_t key)
{
    return hash_of(key, books.bits);
}

/* NULL for anything but a block. */
static struct tess_record *recent_place(unsigned thing, uint64_t key)
{
    return key_space(thing) == TESS_MEMORY_BLOCK ? &books.recent[hash_of(key, RECENT_BITS)] : NULL;
}

/* The record, or the empty place where it would go. */
static struct tess_record *find(unsigned thing, uint64_t key)
{
    for (size_t at = home_of(key);; at = (at + 1) & (capacity() - 1)) {
        struct tess_record *record = &books.records[at];
        if (record->thing == TESS_NOTHING ||
            (record->key == key && key_space(record->thing) == key_space(thing)))
            return record;
    }
}

static bool enlarge(void)
{
    size_t old_capacity = capacity();
    struct tess_record *old = books.records;
    unsigned bits = old ? books.bits + 1 : 8;
    struct tess_record *records = calloc((size_t)1 << bits, sizeof *records);
    if (!records)
        return false;
    books.records = records;
    books.bits = bits;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].thing != TESS_NOTHING)
            *find(old[i].thing, old[i].key) = old[i];
    free(old);
    return true;
}

static struct tess_lock *books_lock(void)
{
    tess_prepare_for_forks();
    return &books.lock;
}

struct tess_record tess_books_put(struct tess_record record)
{
    TESS_LOCKED_SCOPE(books_lock());
    struct tess_record *recent = recent_place(record.thing, record.key);
    if (recent) {
        struct tess_record displaced = *recent;
        *recent = record;
        if (displaced.thing == TESS_NOTHING || displaced.key == record.key)
            return displaced;
        record = displaced;
    }
    if (books.count >= capacity() / 2 && !enlarge() && books.count + 1 >= capacity())
        return (struct tess_record){ 0 };
    struct tess_record *place = find(record.thing, record.key);
    struct tess_record previous = *place;
    books.count += previous.thing == TESS_NOTHING;
    *place = record;
    return previous;
}

struct tess_record tess_books_get(enum tess_thing thing, uint64_t key)
{
    TESS_LOCKED_SCOPE(books_lock());
    return books.records ? *find(thing, key) : (struct tess_record){ 0 };
}

static void erase(size_t hole)
{
    size_t mask = capacity() - 1;
    for (size_t at = (hole + 1) & mask; books.records[at].thing != TESS_NOTHING; at = (at + 1) & mask) {
        if (((at - home_of(books.records[at].key)) & mask) >= ((at - hole) & mask)) {
            books.records[hole] = books.records[at];
            hole = at;
        }
    }
    books.records[hole] = (struct tess_record){ 0 };
    books.count--;
}

struct tess_record tess_books_remove(enum tess_thing thing, uint64_t key)
{
    TESS_LOCKED_SCOPE(books_lock());
    struct tess_record *recent = recent_place(thing, key);
    if (recent && recent->thing != TESS_NOTHING && recent->key == key) {
        struct tess_record record = *recent;
        recent->thing = TESS_NOTHING;
        return record;
    }
    if (!books.records)
        return (struct tess_record){ 0 };
    struct tess_record *place = find(thing, key);
    struct tess_record record = *place;
    if (record.thing != TESS_NOTHING)
        erase((size_t)(place - books.records));
    return record;
}

bool tess_records_add(struct tess_records *records, struct tess_record record)
{
    if (records->count == records->capacity) {
        size_t larger = records->capacity * 2 + 4;
        struct tess_record *items = realloc(records->items, larger * sizeof *items);
        if (!items)
            return false;
        records->items = items;
        records->capacity = larger;
    }
    records->items[records->count++] = record;
    return true;
}

void tess_books_remove_all(bool (*matches)(const struct tess_record *, const void *), const void *argument,
                           struct tess_records *removed)
{
    TESS_LOCKED_SCOPE(books_lock());
    for (struct tess_record *recent = books.recent; recent < books.recent + TESS_COUNT(books.recent);
         recent++)
        if (recent->thing != TESS_NOTHING && matches(recent, argument) && tess_records_add(removed, *recent))
            recent->thing = TESS_NOTHING;
    for (size_t at = 0; at < capacity();) {
        const struct tess_record *record = &books.records[at];
        if (record->thing != TESS_NOTHING && matches(record, argument) && tess_records_add(removed, *record))
            erase(at); /* which may have moved another record here */
        else
            at++;
    }
}

void tess_books_after_fork(void)
{
    books = (struct books){ 0 };
}
