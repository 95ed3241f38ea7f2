#include "core/storage/match.h"

#include "base/alloc.h"
#include "base/quantity.h"

#define ZONE_PREFIX "topology.kubernetes.io/"
#define OLD_ZONE_PREFIX "failure-domain.beta.kubernetes.io/"

static bool suits(const struct tess_storage_object *volume, const struct tess_storage_object *claim)
{
    const struct tess_volume_terms *offered = &volume->volume.terms, *wanted = &claim->claim.terms;
    return volume->bytes >= claim->bytes && !volume->deleting && offered->block == wanted->block &&
           (offered->modes & wanted->modes) == wanted->modes &&
           strcmp(offered->attributes_class ? offered->attributes_class : "",
                  wanted->attributes_class ? wanted->attributes_class : "") == 0;
}

static bool is_better(const struct tess_storage_object *volume, const struct tess_storage_object *best)
{
    return !best ||
           (volume->bytes != best->bytes ? volume->bytes < best->bytes : strcmp(volume->key, best->key) < 0);
}

const struct tess_storage_object *tess_volume_set_aside_for(const struct tess_storage_entry *claim)
{
    const struct tess_storage_object *best = NULL;
    for (size_t i = 0; i < claim->member_count; i++) {
        const struct tess_storage_object *volume = claim->members[i];
        if (tess_volume_names_claim(volume, claim->object) && suits(volume, claim->object) &&
            is_better(volume, best))
            best = volume;
    }
    return best;
}

/* A node with no zone or region at all is taken to be in a cluster that has only one. */
static bool has_zone(const struct tess_labels *labels)
{
    return tess_labels_get(labels, ZONE_PREFIX "zone") || tess_labels_get(labels, ZONE_PREFIX "region") ||
           tess_labels_get(labels, OLD_ZONE_PREFIX "zone") ||
           tess_labels_get(labels, OLD_ZONE_PREFIX "region");
}

static const struct tess_requirement *unmet_zone(const struct tess_selector *zones,
                                                 const struct tess_labels *labels)
{
    for (size_t i = 0; i < zones->count; i++) {
        const struct tess_requirement *zone = &zones->items[i];
        const char *value = tess_labels_get(labels, zone->key);
        if (!value && tess_starts_with(zone->key, OLD_ZONE_PREFIX))
            value = tess_labels_get(labels, strcmp(zone->key, OLD_ZONE_PREFIX "zone") == 0
                                                ? ZONE_PREFIX "zone"
                                                : ZONE_PREFIX "region");
        if (value ? !tess_strings_contain(zone->values, zone->value_count, value) : has_zone(labels))
            return zone;
    }
    return NULL;
}

static bool reaches(const struct tess_storage_object *volume, const struct tess_node *node,
                    const struct tess_requirement **unmet)
{
    const struct tess_labels *labels = &node->spec.traits.labels;
    if (!tess_reach_covers(&volume->reach, node->name, labels, unmet))
        return false;
    *unmet = unmet_zone(&volume->volume.zones, labels);
    return !*unmet;
}

static bool is_taken(const struct tess_volume_check *check, const struct tess_claim_use *use,
                     const struct tess_storage_object *volume)
{
    for (const struct tess_claim_use *earlier = check->uses; earlier < use; earlier++)
        if (earlier->chosen == volume)
            return true;
    return tess_storage_find(check->storage, TESS_VOLUME, volume->key)->users > 0;
}

static struct tess_shelf_walk walk_for(const struct tess_volume_check *check,
                                       const struct tess_claim_use *use, enum tess_storage_kind kind,
                                       const struct tess_node *node)
{
    return (struct tess_shelf_walk){ .storage = check->storage,
                                     .kind = kind,
                                     .class_name = use->claim->class_name,
                                     .labels = &node->spec.traits.labels };
}

static const struct tess_storage_object *smallest_free(const struct tess_volume_check *check,
                                                       const struct tess_claim_use *use,
                                                       const struct tess_node *node)
{
    const struct tess_storage_object *best = NULL;
    const struct tess_requirement *unmet = NULL;
    struct tess_shelf_walk walk = walk_for(check, use, TESS_VOLUME, node);
    for (const struct tess_storage_object *volume; (volume = tess_shelf_walk_next(&walk));)
        if (suits(volume, use->claim) && is_better(volume, best) &&
            !tess_selector_unmet(&use->claim->claim.selector, volume->key, &volume->volume.labels) &&
            reaches(volume, node, &unmet) && !is_taken(check, use, volume))
            best = volume;
    return best;
}

static bool has_capacity(const struct tess_volume_check *check, const struct tess_claim_use *use,
                         const struct tess_node *node)
{
    const struct tess_storage_object *driver =
        tess_storage_get(check->storage, TESS_CSI_DRIVER, use->class->class.driver);
    if (!driver || !driver->tracks_capacity)
        return true;
    struct tess_shelf_walk walk = walk_for(check, use, TESS_CSI_CAPACITY, node);
    for (const struct tess_storage_object *capacity; (capacity = tess_shelf_walk_next(&walk));)
        if (capacity->bytes >= use->claim->bytes &&
            tess_reach_covers(&capacity->reach, node->name, walk.labels, NULL))
            return true;
    return false;
}

static bool refuse_for(const struct tess_requirement *unmet, struct tess_buffer *why)
{
    if (why && unmet) {
        tess_buffer_add_text(why, " (it needs: ");
        tess_requirement_describe(unmet, why);
        tess_buffer_add_text(why, ")");
    }
    return false;
}

static bool can_provision(const struct tess_volume_check *check, const struct tess_claim_use *use,
                          const struct tess_node *node, struct tess_buffer *why)
{
    const struct tess_storage_object *class = use->class;
    const struct tess_requirement *unmet = NULL;
    bool allowed = tess_reach_covers(&class->reach, node->name, &node->spec.traits.labels, &unmet);
    if (class->class.driver && allowed && has_capacity(check, use, node))
        return true;
    if (!why)
        return false;
    struct tess_quantity_text size = tess_bytes_text(use->claim->bytes);
    if (!class->class.driver)
        tess_buffer_printf(why, "no free volume of class %s suits claim %s (%s)", class->key, use->name,
                           size.text);
    else if (allowed)
        tess_buffer_printf(why, "not enough storage of class %s for claim %s (%s)", class->key, use->name,
                           size.text);
    else
        tess_buffer_printf(why, "class %s cannot provision claim %s there", class->key, use->name);
    return refuse_for(class->class.driver && !allowed ? unmet : NULL, why);
}

bool tess_match_claim(const struct tess_volume_check *check, struct tess_claim_use *use,
                      const struct tess_node *node, struct tess_buffer *why)
{
    use->chosen = use->volume;
    if (!use->claim->claim.bound && use->node && strcmp(use->node, node->name) != 0) {
        if (why)
            tess_buffer_printf(why, "claim %s is being provisioned for node %s", use->name, use->node);
        return false;
    }
    if (use->volume) {
        const struct tess_requirement *unmet = NULL;
        if (reaches(use->volume, node, &unmet))
            return true;
        if (why)
            tess_buffer_printf(why, "volume %s of claim %s is out of reach", use->volume->key, use->name);
        return refuse_for(unmet, why);
    }
    use->chosen = use->node ? NULL : smallest_free(check, use, node);
    return use->chosen || can_provision(check, use, node, why);
}
