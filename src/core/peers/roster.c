#include "core/peers/roster.h"

#include "base/alloc.h"

enum {
    MADE_BETWEEN_SWEEPS = 1024
};

struct kin {
    LIST_HEAD(, tess_pod) pods; /* never empty; they all have the same profile */
    struct kin *next;           /* with the same hash */
};

struct census {
    struct tess_pod_filter *filters;
    size_t filter_count;
    bool skips_terminating;
    bool awaited;
    bool asked; /* since the last sweep */
    struct tess_tally pods;
};

static struct tess_profile *profile_of(const struct kin *kin)
{
    return LIST_FIRST(&kin->pods)->profile;
}

static void join_kin(struct tess_roster *roster, struct tess_pod *pod)
{
    uint64_t hash = pod->profile->hash;
    struct kin *kin = tess_map_get(&roster->kin, &hash, sizeof hash);
    while (kin && !tess_profile_equal(profile_of(kin), pod->profile))
        kin = kin->next;
    if (kin) {
        struct tess_profile *own = pod->profile;
        pod->profile = tess_profile_share(profile_of(kin));
        tess_profile_release(own);
    } else {
        kin = TESS_NEW(struct kin);
        kin->next = tess_map_put(&roster->kin, &hash, sizeof hash, kin);
    }
    LIST_INSERT_HEAD(&kin->pods, pod, among_kin);
}

static void leave_kin(struct tess_roster *roster, struct tess_pod *pod)
{
    LIST_REMOVE(pod, among_kin);
    if (LIST_NEXT(pod, among_kin))
        return;
    uint64_t hash = pod->profile->hash;
    struct kin *first = tess_map_get(&roster->kin, &hash, sizeof hash), **link = &first;
    while (*link && !LIST_EMPTY(&(*link)->pods))
        link = &(*link)->next;
    struct kin *empty = *link;
    if (!empty)
        return;
    *link = empty->next;
    free(empty);
    if (first)
        tess_map_put(&roster->kin, &hash, sizeof hash, first);
    else
        tess_map_remove(&roster->kin, &hash, sizeof hash);
}

static bool picks(const struct tess_roster *roster, const struct census *census,
                  const struct tess_profile *profile)
{
    for (size_t i = 0; i < census->filter_count; i++)
        if (!tess_pod_filter_picks(&census->filters[i], &roster->namespaces, profile->namespace,
                                   &profile->labels))
            return false;
    return true;
}

static bool count_in(struct census *census, const struct tess_pod *pod, int change, uint64_t version)
{
    if (pod->terminating && census->skips_terminating)
        return false;
    tess_tally_change(&census->pods, pod->node->index, change, version);
    return true;
}

static void take_census(const struct tess_roster *roster, struct census *census)
{
    size_t cursor = 0;
    for (const struct kin *kin; (kin = tess_map_next(&roster->kin, &cursor));)
        for (; kin; kin = kin->next) {
            const struct tess_pod *pod =
                picks(roster, census, profile_of(kin)) ? LIST_FIRST(&kin->pods) : NULL;
            for (; pod; pod = LIST_NEXT(pod, among_kin))
                count_in(census, pod, 1, 0);
        }
}

const struct tess_tally *tess_roster_census(struct tess_roster *roster,
                                            const struct tess_pod_filter *const *filters, size_t count,
                                            enum tess_census_flags flags)
{
    bool skips_terminating = flags & TESS_SKIP_TERMINATING;
    tess_autobuffer key = { 0 };
    TESS_BUFFER_ADD_VALUE(&key, skips_terminating);
    for (size_t i = 0; i < count; i++)
        tess_pod_filter_add_key(filters[i], &key);
    struct census *census = tess_map_get(&roster->censuses, key.data, key.length);
    if (!census) {
        census = TESS_NEW(struct census);
        census->skips_terminating = skips_terminating;
        for (size_t i = 0; i < count; i++)
            tess_pod_filter_copy(TESS_APPEND(census->filters, census->filter_count), filters[i]);
        take_census(roster, census);
        tess_map_put(&roster->censuses, key.data, key.length, census);
        tess_selector_index_add(&roster->census_index, &filters[0]->selector, census);
        roster->made_since_sweep++;
    }
    census->asked = true;
    census->awaited |= (flags & TESS_AWAITED) != 0;
    return &census->pods;
}

static struct tess_stance *stance_for(struct tess_roster *roster, struct tess_profile *profile,
                                      const struct tess_peer_term *term)
{
    tess_autobuffer key = { 0 };
    tess_peer_term_add_key(term, &key);
    struct tess_stance *stance = tess_map_get(&roster->stances, key.data, key.length);
    if (!stance) {
        stance = TESS_NEW(struct tess_stance);
        *stance = (struct tess_stance){ .term = term, .profile = tess_profile_share(profile) };
        tess_map_put(&roster->stances, key.data, key.length, stance);
        tess_selector_index_add(&roster->stance_index, &term->pods.selector, stance);
        roster->made_since_sweep++;
    }
    return stance;
}

struct tess_candidates tess_roster_stances(struct tess_roster *roster, const struct tess_request *newcomer)
{
    struct tess_candidates found = tess_selector_index_find(&roster->stance_index, &newcomer->labels);
    size_t kept = 0;
    for (size_t i = 0; i < found.count; i++) {
        struct tess_stance *stance = found.items[i];
        if (tess_pod_filter_picks(&stance->term->pods, &roster->namespaces, newcomer->namespace,
                                  &newcomer->labels))
            found.items[kept++] = stance;
    }
    return (struct tess_candidates){ found.items, kept };
}

static void free_census(void *item)
{
    struct census *census = item;
    for (size_t i = 0; i < census->filter_count; i++)
        tess_pod_filter_free(&census->filters[i]);
    free(census->filters);
    tess_tally_free(&census->pods);
    free(census);
}

static void free_stance(void *item)
{
    struct tess_stance *stance = item;
    tess_profile_release(stance->profile);
    tess_tally_free(&stance->holders);
    free(stance);
}

static bool sweep_census(void *item, void *index)
{
    struct census *census = item;
    if (!census->asked) {
        free_census(census);
        return false;
    }
    census->asked = false;
    tess_selector_index_add(index, &census->filters[0].selector, census);
    return true;
}

static bool sweep_stance(void *item, void *index)
{
    struct tess_stance *stance = item;
    if (stance->holders.count == 0) {
        free_stance(stance);
        return false;
    }
    tess_selector_index_add(index, &stance->term->pods.selector, stance);
    return true;
}

/* A pod may be waiting on what is dropped, so that is an upheaval: the pod is tried again, and asks anew. */
static void sweep(struct tess_roster *roster, uint64_t version)
{
    size_t before = roster->censuses.count + roster->stances.count;
    tess_selector_index_free(&roster->census_index);
    tess_selector_index_free(&roster->stance_index);
    tess_map_retain(&roster->censuses, sweep_census, &roster->census_index);
    tess_map_retain(&roster->stances, sweep_stance, &roster->stance_index);
    roster->made_since_sweep = 0;
    if (roster->censuses.count + roster->stances.count < before)
        roster->upheaval_at = version;
}

/* Returns true if a waiting pod has its eye on such pods. */
static bool count_pod(struct tess_roster *roster, const struct tess_pod *pod, int change, uint64_t version)
{
    if (roster->made_since_sweep >= MADE_BETWEEN_SWEEPS)
        sweep(roster, version);
    const struct tess_peer_rules *rules = &pod->profile->rules;
    for (size_t i = 0; i < rules->port_count; i++)
        tess_ports_change(&roster->ports, &rules->ports[i], pod->node->index, change);
    for (size_t i = 0; i < rules->term_count; i++) {
        struct tess_stance *stance = stance_for(roster, pod->profile, &rules->terms[i]);
        tess_tally_change(&stance->holders, pod->node->index, change, version);
        if (change < 0 && rules->terms[i].kind == TESS_ANTI_AFFINITY)
            roster->repulsion_lost_at = version;
    }
    bool awaited = false;
    struct tess_candidates found = tess_selector_index_find(&roster->census_index, &pod->profile->labels);
    for (size_t i = 0; i < found.count; i++) {
        struct census *census = found.items[i];
        if (picks(roster, census, pod->profile) && count_in(census, pod, change, version))
            awaited |= census->awaited;
    }
    return awaited;
}

bool tess_roster_add(struct tess_roster *roster, struct tess_pod *pod, uint64_t version)
{
    if (!pod->profile)
        return false;
    join_kin(roster, pod);
    return count_pod(roster, pod, 1, version) || roster->upheaval_at == version;
}

void tess_roster_remove(struct tess_roster *roster, struct tess_pod *pod, uint64_t version)
{
    if (!pod->profile)
        return;
    count_pod(roster, pod, -1, version);
    leave_kin(roster, pod);
}

static bool census_covers(const struct tess_roster *roster, const struct census *census,
                          const char *namespace)
{
    for (size_t i = 0; i < census->filter_count; i++)
        if (!tess_pod_filter_covers(&census->filters[i], &roster->namespaces, namespace))
            return false;
    return true;
}

/* One byte for each census, then each stance, in the order of their maps. */
static void list_coverage(const struct tess_roster *roster, const char *namespace, struct tess_buffer *out)
{
    size_t cursor = 0;
    for (const struct census *census; (census = tess_map_next(&roster->censuses, &cursor));)
        tess_buffer_add_text(out, census_covers(roster, census, namespace) ? "y" : "n");
    cursor = 0;
    for (const struct tess_stance *stance; (stance = tess_map_next(&roster->stances, &cursor));)
        tess_buffer_add_text(
            out, tess_pod_filter_covers(&stance->term->pods, &roster->namespaces, namespace) ? "y" : "n");
}

bool tess_roster_set_namespace(struct tess_roster *roster, const char *name, const struct tess_labels *labels,
                               uint64_t version)
{
    tess_autobuffer before = { 0 };
    tess_autobuffer after = { 0 };
    list_coverage(roster, name, &before);
    tess_namespaces_set(&roster->namespaces, name, labels);
    list_coverage(roster, name, &after);
    if (tess_buffer_equal(&before, &after))
        return false;
    size_t cursor = 0, i = 0;
    for (struct census *census; (census = tess_map_next(&roster->censuses, &cursor)); i++) {
        if (tess_buffer_text(&before)[i] == tess_buffer_text(&after)[i])
            continue;
        tess_tally_free(&census->pods);
        take_census(roster, census);
    }
    roster->upheaval_at = version;
    return true;
}

static void free_kin(void *first)
{
    for (struct kin *kin = first, *next; kin; kin = next) {
        next = kin->next;
        free(kin);
    }
}

void tess_roster_free(struct tess_roster *roster)
{
    tess_namespaces_free(&roster->namespaces);
    tess_ports_free(&roster->ports);
    tess_map_clear(&roster->kin, free_kin);
    tess_map_clear(&roster->censuses, free_census);
    tess_map_clear(&roster->stances, free_stance);
    tess_selector_index_free(&roster->census_index);
    tess_selector_index_free(&roster->stance_index);
}
