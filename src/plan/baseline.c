#include "plan/baseline.h"

#include "base/alloc.h"

void tess_baseline_start(struct tess_baseline *baseline, const struct tess_scenario *scenario)
{
    const struct tess_placer_options whole = { .strategy = tess_strategy_find("whole-gpu") };
    *baseline = (struct tess_baseline){ 0 };
    tess_trial_start(&baseline->given, scenario, scenario->node_count, whole);
    tess_trial_start(&baseline->added, scenario, 0, whole);
}

void tess_baseline_free(struct tess_baseline *baseline)
{
    tess_trial_free(&baseline->given);
    tess_trial_free(&baseline->added);
    tess_map_clear(&baseline->cursors, free);
    free(baseline->originals);
    *baseline = (struct tess_baseline){ 0 };
}

/* Takes as many whole cards as the pod touches in the plan, without asking whether they fit. */
static void impose(struct tess_trial *trial, size_t pod, struct tess_node *node,
                   const struct tess_pod *planned)
{
    struct tess_pod *holder = tess_pod_new(planned->namespace);
    tess_resources_add(&holder->resources, &planned->resources);
    holder->terminating = planned->terminating;
    holder->profile = tess_profile_share(planned->profile);
    holder->unlocated_gpus = planned->unlocated_gpus + (int32_t)planned->share_count;
    tess_trial_add(trial, pod, node, holder);
}

static bool try_node(struct tess_trial *trial, size_t pod, struct tess_node *node)
{
    struct tess_placement placement;
    if (!tess_placer_choose_on(trial->placer, trial->scenario->pods[pod].request, node, &placement, NULL))
        return false;
    tess_trial_place(trial, pod, &placement);
    return true;
}

static size_t *cursor_for(struct tess_baseline *baseline, const struct tess_plan_pod *pod)
{
    tess_autobuffer key = { 0 };
    tess_buffer_add_field(&key, pod->node ? pod->node : "");
    tess_request_add_key(pod->request, &key);
    size_t *cursor = tess_map_get(&baseline->cursors, key.data, key.length);
    if (!cursor) {
        cursor = TESS_NEW(size_t);
        tess_map_put(&baseline->cursors, key.data, key.length, cursor);
    }
    return cursor;
}

static bool may_use(const struct tess_plan_pod *pod, const struct tess_plan_node *node)
{
    return pod->node ? strcmp(pod->node, node->name) == 0
                     : tess_rules_admit(&pod->request->rules, node->name, &node->spec.traits, NULL);
}

static void overflow(struct tess_baseline *baseline, size_t index, const struct tess_pod *planned)
{
    struct tess_trial *added = &baseline->added;
    const struct tess_plan_pod *pod = &added->scenario->pods[index];
    for (size_t *next = cursor_for(baseline, pod); *next < baseline->added_count; ++*next)
        if (may_use(pod, &added->scenario->nodes[baseline->originals[*next]]) &&
            try_node(added, index, tess_cluster_node(added->cluster, *next)))
            return;
    *TESS_APPEND(baseline->originals, baseline->added_count) = planned->node->index;
    struct tess_node *node = tess_trial_copy_node(added, planned->node->index);
    /* Even an empty node can refuse: two containers, say, that must share its only card. */
    if (!try_node(added, index, node))
        impose(added, index, node, planned);
}

void tess_baseline_add(struct tess_baseline *baseline, size_t index, const struct tess_pod *planned)
{
    struct tess_trial *given = &baseline->given;
    const struct tess_plan_pod *pod = &given->scenario->pods[index];
    struct tess_node *own = tess_cluster_node(given->cluster, planned->node->index);
    struct tess_placement placement;
    if (pod->node && planned->share_count == 0)
        impose(given, index, own, planned);
    else if (!pod->node && tess_placer_choose(given->placer, pod->request, &placement))
        tess_trial_place(given, index, &placement);
    else if (!pod->node || !try_node(given, index, own))
        overflow(baseline, index, planned);
}

void tess_baseline_remove(struct tess_baseline *baseline, size_t index)
{
    if (baseline->added.held[index])
        tess_map_clear(&baseline->cursors, free);
    tess_trial_remove(&baseline->given, index);
    tess_trial_remove(&baseline->added, index);
}

struct tess_need tess_baseline_need(const struct tess_baseline *baseline)
{
    const struct tess_need *given = &baseline->given.need, *added = &baseline->added.need;
    return (struct tess_need){ given->gpus + added->gpus, given->nodes + added->nodes };
}
