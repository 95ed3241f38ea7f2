#include "core/storage/claim_refs.h"

#include "base/alloc.h"

void tess_claim_refs_add(struct tess_claim_refs *refs, const char *name, const char *driver,
                         const char *owner)
{
    *TESS_APPEND(refs->items, refs->count) = (struct tess_claim_ref){ .name = tess_strdup(name),
                                                                      .driver = tess_strdup_optional(driver),
                                                                      .owner = tess_strdup_optional(owner) };
}

static void free_ref(struct tess_claim_ref *ref)
{
    free(ref->name);
    free(ref->driver);
    free(ref->owner);
}

static int by_volume(const struct tess_claim_ref *a, const struct tess_claim_ref *b)
{
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->driver ? a->driver : "", b->driver ? b->driver : "");
}

/* Of two mentions of one claim, the one that demands an owner is kept. */
static int strictest_first(const void *first, const void *second)
{
    const struct tess_claim_ref *a = first, *b = second;
    int order = by_volume(a, b);
    return order ? order : TESS_COMPARE(!a->owner, !b->owner);
}

void tess_claim_refs_drop_repeats(struct tess_claim_refs *refs)
{
    if (refs->count < 2)
        return;
    qsort(refs->items, refs->count, sizeof *refs->items, strictest_first);
    uint32_t kept = 1;
    for (uint32_t i = 1; i < refs->count; i++) {
        if (by_volume(&refs->items[kept - 1], &refs->items[i]) == 0)
            free_ref(&refs->items[i]);
        else
            refs->items[kept++] = refs->items[i];
    }
    refs->count = kept;
}

struct tess_claim_refs tess_claim_refs_decided(const struct tess_claim_refs *refs)
{
    struct tess_claim_refs copy = { .decided = true };
    for (size_t i = 0; i < refs->count; i++)
        tess_claim_refs_add(&copy, refs->items[i].name, refs->items[i].driver, refs->items[i].owner);
    return copy;
}

void tess_claim_refs_add_key(const struct tess_claim_refs *refs, struct tess_buffer *key)
{
    TESS_BUFFER_ADD_VALUE(key, refs->count);
    for (size_t i = 0; i < refs->count; i++) {
        tess_buffer_add_field(key, refs->items[i].name);
        tess_buffer_add_field(key, refs->items[i].driver);
        tess_buffer_add_field(key, refs->items[i].owner);
    }
}

void tess_claim_refs_free(struct tess_claim_refs *refs)
{
    for (size_t i = 0; i < refs->count; i++)
        free_ref(&refs->items[i]);
    free(refs->items);
    *refs = (struct tess_claim_refs){ 0 };
}
