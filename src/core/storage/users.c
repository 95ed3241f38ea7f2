#include "core/storage/users.h"

#include "base/alloc.h"
#include "core/storage/check.h"

static void promise(struct tess_storage *storage, struct tess_claim_ref *ref,
                    const struct tess_claim_use *use, const struct tess_node *node)
{
    struct tess_storage_entry *entry = ref->entry;
    ref->promised = true;
    if (entry->promisers++ > 0)
        return;
    if (!use->chosen) {
        entry->promised_node = tess_strdup(node->name);
        return;
    }
    entry->promised_volume = tess_strdup(use->chosen->key);
    tess_storage_use(storage, TESS_VOLUME, entry->promised_volume);
}

static void withdraw(struct tess_storage *storage, struct tess_storage_entry *entry)
{
    if (--entry->promisers > 0)
        return;
    if (entry->promised_volume)
        tess_storage_release(storage, TESS_VOLUME, entry->promised_volume);
    tess_replace(&entry->promised_volume, NULL);
    tess_replace(&entry->promised_node, NULL);
}

void tess_storage_add_pod(struct tess_storage *storage, struct tess_pod *pod)
{
    struct tess_claim_refs *refs = &pod->claims;
    for (size_t i = 0; i < refs->count; i++) {
        tess_autofree char *key = tess_format("%s/%s", pod->namespace, refs->items[i].name);
        refs->items[i].entry = refs->items[i].driver ? NULL : tess_storage_use(storage, TESS_CLAIM, key);
    }
    if (refs->count == 0 || !refs->decided)
        return;
    tess_autovolumes check = { 0 };
    tess_volume_check_choose(&check, storage, refs, pod->node);
    for (const struct tess_claim_use *use = check.uses; use < check.uses + check.count; use++)
        for (size_t i = 0; i < refs->count && !use->claim->claim.bound; i++)
            if (refs->items[i].entry && refs->items[i].entry == use->entry)
                promise(storage, &refs->items[i], use, pod->node);
}

void tess_storage_remove_pod(struct tess_storage *storage, struct tess_pod *pod)
{
    for (size_t i = 0; i < pod->claims.count; i++) {
        struct tess_claim_ref *ref = &pod->claims.items[i];
        if (ref->promised)
            withdraw(storage, ref->entry);
        if (ref->entry)
            tess_storage_release(storage, TESS_CLAIM, ref->entry->key);
        ref->entry = NULL;
        ref->promised = false;
    }
}
