#include "core/eligibility.h"

#include "base/alloc.h"

enum {
    RULE_SETS_REMEMBERED = 512
};

static void free_eligibility(void *eligibility)
{
    free(((struct tess_eligibility *)eligibility)->admits);
    free(((struct tess_eligibility *)eligibility)->likings);
    free(eligibility);
}

static void judge_node(struct tess_eligibility *eligibility, const struct tess_rules *rules,
                       const struct tess_node *node, size_t slots)
{
    bool admits = node->present && tess_rules_admit(rules, node->name, &node->spec.traits, NULL);
    eligibility->admits[node->index] = admits;
    struct tess_liking liking = { 0 };
    if (admits)
        liking = tess_rules_liking(rules, node->name, &node->spec.traits);
    if (!eligibility->likings && (liking.weight || liking.soft_taints))
        eligibility->likings = tess_alloc(slots, sizeof *eligibility->likings);
    if (eligibility->likings)
        eligibility->likings[node->index] = liking;
}

static void bring_up_to_date(struct tess_eligibility *eligibility, const struct tess_cluster *cluster,
                             const struct tess_rules *rules)
{
    size_t slots = tess_cluster_node_slots(cluster);
    uint64_t version = tess_cluster_versions(cluster).specs;
    if (eligibility->version == version && eligibility->node_slots == slots)
        return;
    eligibility->admits = tess_resize(eligibility->admits, slots, sizeof *eligibility->admits);
    if (eligibility->likings)
        eligibility->likings = tess_resize(eligibility->likings, slots, sizeof *eligibility->likings);
    tess_model_set admitted = 0, all = 0;
    for (size_t i = 0; i < slots; i++) {
        const struct tess_node *node = tess_cluster_node(cluster, i);
        if (i >= eligibility->node_slots || node->spec_changed_at > eligibility->version)
            judge_node(eligibility, rules, node, slots);
        for (int32_t c = 0; c < node->card_count; c++) {
            tess_model_set model = TESS_BIT(tess_model_slot(&node->cards[c]));
            all |= model;
            admitted |= eligibility->admits[i] ? model : 0;
        }
    }
    eligibility->models = admitted == all ? TESS_ANY_MODEL : admitted;
    eligibility->node_slots = slots;
    eligibility->version = version;
}

const struct tess_eligibility *tess_eligibility_of(struct tess_eligibility_cache *cache,
                                                   const struct tess_cluster *cluster,
                                                   const struct tess_rules *rules)
{
    struct tess_buffer *key = &cache->scratch;
    tess_buffer_truncate(key, 0);
    tess_rules_add_key(rules, key);
    struct tess_eligibility *eligibility = tess_map_get(&cache->by_rules, key->data, key->length);
    if (!eligibility) {
        if (cache->by_rules.count == RULE_SETS_REMEMBERED)
            tess_map_clear(&cache->by_rules, free_eligibility);
        eligibility = TESS_NEW(struct tess_eligibility);
        eligibility->models = TESS_ANY_MODEL;
        tess_map_put(&cache->by_rules, key->data, key->length, eligibility);
    }
    bring_up_to_date(eligibility, cluster, rules);
    return eligibility;
}

void tess_eligibility_cache_free(struct tess_eligibility_cache *cache)
{
    tess_map_clear(&cache->by_rules, free_eligibility);
    tess_buffer_free(&cache->scratch);
}
