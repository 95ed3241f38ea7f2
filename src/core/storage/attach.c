#include "core/storage/attach.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "core/pod.h"

struct disk {
    const char *driver; /* NULL: it counts against no limit */
    const char *handle;
};

/* A claim with no volume yet stands for the one that its class will make. */
static struct disk disk_of(const struct tess_storage *storage, const struct tess_storage_object *claim,
                           const struct tess_storage_object *volume)
{
    if (volume)
        return (struct disk){ volume->volume.driver, volume->volume.handle };
    const struct tess_storage_object *class =
        tess_storage_get(storage, TESS_STORAGE_CLASS, claim->class_name);
    return (struct disk){ class ? class->class.driver : NULL, claim->key };
}

static struct disk disk_in_use(const struct tess_storage *storage, const struct tess_claim_ref *ref)
{
    if (!ref->entry || !ref->entry->object)
        return (struct disk){ ref->driver, ref->name };
    const struct tess_storage_object *claim = ref->entry->object;
    const char *volume = claim->claim.volume ? claim->claim.volume : ref->entry->promised_volume;
    return disk_of(storage, claim, tess_storage_get(storage, TESS_VOLUME, volume));
}

static bool is_of(struct disk disk, const char *driver)
{
    return disk.driver && strcmp(disk.driver, driver) == 0;
}

static void add_wanted(const struct tess_volume_check *check, const char *driver, struct tess_map *disks)
{
    for (size_t i = 0; i < check->count; i++) {
        struct disk disk = disk_of(check->storage, check->uses[i].claim, check->uses[i].chosen);
        if (is_of(disk, driver))
            tess_map_put(disks, TESS_KEY(disk.handle), disks);
    }
}

static void add_attached(const struct tess_storage *storage, const struct tess_node *node, const char *driver,
                         struct tess_map *disks)
{
    const struct tess_pod *pod = NULL;
    LIST_FOREACH (pod, &node->pods, on_node) {
        for (size_t i = 0; i < pod->claims.count; i++) {
            struct disk disk = disk_in_use(storage, &pod->claims.items[i]);
            if (is_of(disk, driver))
                tess_map_put(disks, TESS_KEY(disk.handle), disks);
        }
    }
}

/* Far from the limit, as most nodes are, no volume need be looked up. */
static int64_t most_disks(const struct tess_volume_check *check, const struct tess_node *node)
{
    int64_t count = (int64_t)check->count;
    const struct tess_pod *pod = NULL;
    LIST_FOREACH (pod, &node->pods, on_node)
        count += pod->claims.count;
    return count;
}

static bool limit_admits(const struct tess_volume_check *check, const struct tess_node *node,
                         const struct tess_attach_limit *limit, struct tess_buffer *why)
{
    struct tess_map disks = { 0 };
    add_attached(check->storage, node, limit->driver, &disks);
    size_t attached = disks.count;
    add_wanted(check, limit->driver, &disks);
    size_t more = disks.count - attached;
    tess_map_clear(&disks, NULL);
    if (more == 0 || (int64_t)(attached + more) <= limit->count)
        return true;
    if (why)
        tess_buffer_printf(why, "%zu more volume%s of driver %s would pass the attach limit of %" PRId64,
                           more, more == 1 ? "" : "s", limit->driver, limit->count);
    return false;
}

bool tess_attach_limits_admit(const struct tess_volume_check *check, const struct tess_node *node,
                              struct tess_buffer *why)
{
    const struct tess_storage_object *drivers = tess_storage_get(check->storage, TESS_CSI_NODE, node->name);
    if (!drivers || drivers->csi_node.limit_count == 0)
        return true;
    int64_t most = most_disks(check, node);
    for (size_t i = 0; i < drivers->csi_node.limit_count; i++) {
        const struct tess_attach_limit *limit = &drivers->csi_node.limits[i];
        if (most > limit->count && !limit_admits(check, node, limit, why))
            return false;
    }
    return true;
}
