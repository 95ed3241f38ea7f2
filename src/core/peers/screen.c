#include "core/peers/screen.h"

#include <inttypes.h>

#include "base/alloc.h"

struct builder {
    struct tess_screen *screen;
    struct tess_peer_view *view;
    struct tess_roster *roster;
    const struct tess_request *request;
    bool with_words;
};

/* It allows no pod in the domain, until it is told otherwise. Valid until the next is added. */
static struct tess_check *add_check(struct builder *builder, struct tess_domain_sums pods)
{
    struct tess_check *check = TESS_APPEND(builder->screen->checks, builder->screen->count);
    check->pods = pods;
    return check;
}

static struct tess_check *add_check_by(struct builder *builder, const char *topology_key)
{
    return add_check(builder, tess_domain_sums_new(tess_topology_of(builder->view, topology_key)));
}

static bool picks_newcomer(const struct builder *builder, const struct tess_pod_filter *filter)
{
    return tess_pod_filter_picks(filter, &builder->roster->namespaces, builder->request->namespace,
                                 &builder->request->labels);
}

/* The selector comes last, since a long phrase is cut short. */
static char *finish_phrase(struct tess_buffer *phrase, const struct tess_pod_filter *filter)
{
    for (size_t i = 0; i < filter->selector.count; i++) {
        tess_buffer_add_text(phrase, i ? " and " : " where ");
        tess_requirement_describe(&filter->selector.items[i], phrase);
    }
    tess_buffer_add_text(phrase, ")");
    return tess_buffer_take(phrase);
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static char *term_phrase(const char *what, const struct tess_peer_term *term, int64_t pods)
{
    tess_autobuffer phrase = { 0 };
    tess_buffer_printf(&phrase, "the pod's %s matching pod in the same %s (found %" PRId64 " pod%s", what,
                       term->topology_key, pods, plural(pods));
    return finish_phrase(&phrase, &term->pods);
}

static void require_label(const struct builder *builder, struct tess_check *check, const char *rule,
                          const char *key)
{
    check->needs_label = true;
    if (builder->with_words)
        check->unlabelled = tess_format("the pod's %s needs the node label %s", rule, key);
}

/* As in kube-scheduler, a pod counts only if it meets all the affinity terms. NULL if there are none. */
static const struct tess_tally *affinity_census(struct tess_roster *roster,
                                                const struct tess_peer_rules *rules)
{
    tess_autofree const struct tess_pod_filter **filters = NULL;
    size_t count = 0;
    for (size_t i = 0; i < rules->term_count; i++)
        if (rules->terms[i].kind == TESS_AFFINITY)
            *TESS_APPEND(filters, count) = &rules->terms[i].pods;
    return count ? tess_roster_census(roster, filters, count, TESS_AWAITED) : NULL;
}

static const struct tess_tally *anti_affinity_census(struct tess_roster *roster,
                                                     const struct tess_peer_term *term)
{
    const struct tess_pod_filter *filter = &term->pods;
    return tess_roster_census(roster, &filter, 1, 0);
}

static void check_affinity(struct builder *builder)
{
    const struct tess_peer_rules *rules = &builder->request->peers;
    const struct tess_tally *tally = affinity_census(builder->roster, rules);
    size_t first = builder->screen->count;
    bool founds_the_group = true; /* the first of pods that want each other may go anywhere */
    for (size_t i = 0; tally && i < rules->term_count; i++) {
        const struct tess_peer_term *term = &rules->terms[i];
        if (term->kind != TESS_AFFINITY)
            continue;
        struct tess_check *check = add_check_by(builder, term->topology_key);
        int64_t pods = tess_domain_sums_add(&check->pods, tally, 1);
        founds_the_group &= pods == 0 && picks_newcomer(builder, &term->pods);
        check->most = INT64_MAX;
        require_label(builder, check, "affinity", term->topology_key);
        if (builder->with_words)
            check->refusal = term_phrase("affinity needs a", term, pods);
    }
    for (size_t i = first; i < builder->screen->count; i++)
        builder->screen->checks[i].fewest = founds_the_group ? 0 : 1;
}

static void check_anti_affinity(struct builder *builder, const struct tess_peer_term *term)
{
    struct tess_check *check = add_check_by(builder, term->topology_key);
    int64_t pods = tess_domain_sums_add(&check->pods, anti_affinity_census(builder->roster, term), 1);
    if (builder->with_words)
        check->refusal = term_phrase("anti-affinity forbids a", term, pods);
}

static void check_spread(struct builder *builder, const struct tess_spread *spread)
{
    struct tess_spread_count count = tess_spread_count(builder->view, builder->request, spread);
    bool too_few_domains = count.domains < spread->min_domains;
    int64_t allowed = spread->max_skew + (too_few_domains ? 0 : count.fewest);
    struct tess_check *check = add_check(builder, count.pods);
    check->most = allowed - picks_newcomer(builder, &spread->pods);
    require_label(builder, check, "topology spread", spread->topology_key);
    if (!builder->with_words)
        return;
    tess_autobuffer phrase = { 0 };
    tess_buffer_printf(&phrase,
                       "the pod's topology spread allows %" PRId64 " pod%s in one %s (maxSkew is %d, ",
                       allowed, plural(allowed), spread->topology_key, spread->max_skew);
    if (too_few_domains)
        tess_buffer_printf(&phrase, "and minDomains is %d with only %" PRId64 " to use, for pods",
                           spread->min_domains, count.domains);
    else
        tess_buffer_printf(&phrase, "and the emptiest has %" PRId64 " pod%s", count.fewest,
                           plural(count.fewest));
    check->refusal = finish_phrase(&phrase, &spread->pods);
}

/* One check serves them all, however many the pod has. */
static void check_ports(struct builder *builder)
{
    const struct tess_peer_rules *rules = &builder->request->peers;
    if (rules->port_count == 0)
        return;
    struct tess_check *check = add_check_by(builder, NULL);
    tess_autobuffer taken = { 0 };
    for (size_t i = 0; i < rules->port_count; i++) {
        const struct tess_host_port *port = &rules->ports[i];
        struct tess_port_clashes clashes = tess_ports_clashes(&builder->roster->ports, port);
        int64_t uses = 0;
        for (size_t c = 0; c < TESS_COUNT(clashes.tallies); c++)
            uses += clashes.tallies[c] ? tess_domain_sums_add(&check->pods, clashes.tallies[c], 1) : 0;
        if (uses > 0 && builder->with_words)
            tess_buffer_printf(&taken, "%s%d/%s", taken.length ? " or " : "", port->number, port->protocol);
    }
    if (builder->with_words)
        check->refusal = tess_format("another pod has host port %s", tess_buffer_text(&taken));
}

static int by_topology_key(const void *a, const void *b)
{
    const struct tess_stance *const *first = a, *const *second = b;
    return strcmp((*first)->term->topology_key, (*second)->term->topology_key);
}

/* One check for each topology key. */
static void check_running_pods(struct builder *builder)
{
    struct tess_candidates stances = tess_roster_stances(builder->roster, builder->request);
    if (stances.count > 1)
        qsort(stances.items, stances.count, sizeof *stances.items, by_topology_key);
    struct tess_check *check = NULL;
    int64_t terms = 0;
    for (size_t i = 0; i < stances.count; i++) {
        const struct tess_stance *stance = stances.items[i];
        if (stance->term->kind != TESS_ANTI_AFFINITY || !tess_stance_is_in_force(builder->view, stance))
            continue;
        const char *key = stance->term->topology_key;
        if (!check || check->pods.topology != tess_topology_of(builder->view, key)) {
            check = add_check_by(builder, key);
            terms = 0;
        }
        terms += tess_domain_sums_add(&check->pods, &stance->holders, 1);
        if (!builder->with_words)
            continue;
        free(check->refusal);
        check->refusal = tess_format(
            "a running pod's anti-affinity keeps this pod out of its %s (found %" PRId64 " such term%s)", key,
            terms, plural(terms));
    }
}

bool tess_screen_applies(struct tess_peer_view *view, const struct tess_request *request)
{
    const struct tess_peer_rules *rules = &request->peers;
    return rules->term_count > 0 || rules->spread_count > 0 || rules->port_count > 0 ||
           tess_roster_stances(tess_cluster_roster(view->cluster), request).count > 0;
}

void tess_screen_build(struct tess_screen *screen, struct tess_peer_view *view,
                       const struct tess_request *request, bool with_words)
{
    struct builder builder = { screen, view, tess_cluster_roster(view->cluster), request, with_words };
    const struct tess_peer_rules *rules = &request->peers;
    tess_peer_view_refresh(view);
    check_ports(&builder);
    check_affinity(&builder);
    for (size_t i = 0; i < rules->term_count; i++)
        if (rules->terms[i].kind == TESS_ANTI_AFFINITY)
            check_anti_affinity(&builder, &rules->terms[i]);
    for (size_t i = 0; i < rules->spread_count; i++)
        if (rules->spreads[i].required)
            check_spread(&builder, &rules->spreads[i]);
    check_running_pods(&builder);
}

void tess_screen_free(struct tess_screen *screen)
{
    for (size_t i = 0; i < screen->count; i++) {
        free(screen->checks[i].pods.sums);
        free(screen->checks[i].refusal);
        free(screen->checks[i].unlabelled);
    }
    free(screen->checks);
    *screen = (struct tess_screen){ 0 };
}

const char *tess_screen_refusal(const struct tess_screen *screen, const struct tess_node *node)
{
    const struct tess_check *check = tess_screen_failure(screen, node->index);
    if (!check)
        return NULL;
    return tess_domain_of(&check->pods, node->index) ? check->refusal : check->unlabelled;
}

static bool has_changed(const struct tess_tally *tally, uint64_t since)
{
    return tally->gained_at > since || tally->lost_at > since;
}

/* A loss helps affinity too: when the last of a group has left, the next may go anywhere. */
static bool own_rules_may_have_eased(struct tess_peer_view *view, const struct tess_peer_rules *rules,
                                     bool relabelled, uint64_t since)
{
    struct tess_roster *roster = tess_cluster_roster(view->cluster);
    const struct tess_tally *wanted = affinity_census(roster, rules);
    if (wanted && (relabelled || has_changed(wanted, since)))
        return true;
    for (size_t i = 0; i < rules->term_count; i++)
        if (rules->terms[i].kind == TESS_ANTI_AFFINITY &&
            (relabelled || anti_affinity_census(roster, &rules->terms[i])->lost_at > since))
            return true;
    for (size_t i = 0; i < rules->spread_count; i++)
        if (rules->spreads[i].required &&
            (relabelled || has_changed(tess_spread_census(view, &rules->spreads[i]), since)))
            return true;
    return false;
}

bool tess_screen_may_have_opened(struct tess_peer_view *view, const struct tess_request *request,
                                 uint64_t since)
{
    struct tess_roster *roster = tess_cluster_roster(view->cluster);
    bool relabelled = tess_cluster_versions(view->cluster).traits > since;
    if (roster->upheaval_at > since || own_rules_may_have_eased(view, &request->peers, relabelled, since))
        return true;
    if (!relabelled && roster->repulsion_lost_at <= since)
        return false;
    struct tess_candidates stances = tess_roster_stances(roster, request);
    for (size_t i = 0; i < stances.count; i++) {
        const struct tess_stance *stance = stances.items[i];
        if (stance->term->kind == TESS_ANTI_AFFINITY &&
            (stance->holders.lost_at > since || (relabelled && stance->holders.count > 0)))
            return true;
    }
    return false;
}
