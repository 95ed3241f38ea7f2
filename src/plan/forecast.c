#include "plan/forecast.h"

#include "base/alloc.h"
#include "plan/baseline.h"
#include "plan/timeline.h"

struct run {
    struct tess_forecast *forecast;
    struct tess_scenario *scenario;
    struct tess_trial *ours;
    struct tess_baseline baseline;
    struct tess_placement *placements; /* of a replay, to rebuild its peak from */
    struct waiting {
        size_t pod;
        uint64_t unfit_at;
    } * waiting; /* for pods that are still to come */
    size_t waiting_count;
    uint64_t waiting_checked_at;
};

static void give_reason(struct tess_forecast *forecast, size_t pod, const char *text)
{
    char *reason = tess_map_get(&forecast->reasons, TESS_KEY(text));
    if (!reason) {
        reason = tess_strdup(text);
        tess_map_put(&forecast->reasons, TESS_KEY(text), reason);
    }
    forecast->fates[pod].reason = reason;
}

static void explain(struct run *run, size_t pod)
{
    const struct tess_request *request = run->scenario->pods[pod].request;
    tess_autobuffer why = { 0 };
    tess_placer_explain(run->ours->placer, request, &why);
    give_reason(run->forecast, pod, tess_buffer_text(&why));
}

static bool choose_on_own_node(struct run *run, size_t index, struct tess_placement *placement)
{
    const struct tess_plan_pod *pod = &run->scenario->pods[index];
    if (pod->request->hold == TESS_HOLD_MALFORMED)
        return false;
    struct tess_node *node = tess_cluster_find_node(run->ours->cluster, pod->node);
    tess_autobuffer why = { 0 };
    tess_buffer_printf(&why, "it is tied to node %.253s: ", pod->node);
    if (!node)
        tess_buffer_add_text(&why, "there is no such node in the input");
    else if (tess_placer_choose_on(run->ours->placer, pod->request, node, placement, &why))
        return true;
    give_reason(run->forecast, index, why.data);
    return false;
}

/* Another scheduler's fraction may have no record of its card, and labels give no UUIDs to match a record
 * with. It is on some card of that node, so it is fitted there, or failing that takes whole cards. */
static void guess_cards(struct run *run, const struct tess_request *request, struct tess_node *node,
                        struct tess_pod *holder)
{
    struct tess_placement placement;
    if (!tess_placer_choose_on(run->ours->placer, request, node, &placement, NULL)) {
        if (holder->share_count == 0)
            holder->unlocated_gpus = request->asks[0].devices;
        return;
    }
    struct tess_pod *fitted = tess_pod_from_placement(request, &placement);
    const struct tess_pod recorded = *holder;
    holder->shares = fitted->shares;
    holder->share_count = fitted->share_count;
    holder->unlocated_gpus = 0;
    fitted->shares = recorded.shares;
    fitted->share_count = recorded.share_count;
    tess_pod_free(fitted);
}

static void keep(struct run *run, size_t index)
{
    struct tess_plan_pod *pod = &run->scenario->pods[index];
    struct tess_node *node = tess_cluster_find_node(run->ours->cluster, pod->node);
    bool located = pod->holder->share_count > 0 && node->spec.gpu_count > 0 && node->spec.gpus[0].uuid;
    if (!located && tess_request_is_fractional(pod->request))
        guess_cards(run, pod->request, node, pod->holder);
    tess_trial_add(run->ours, index, node, pod->holder);
    pod->holder = NULL;
}

static void place(struct run *run, size_t index)
{
    const struct tess_plan_pod *pod = &run->scenario->pods[index];
    struct tess_placement placement;
    if (!pod->node)
        tess_placer_observe(run->ours->placer, pod->request);
    if (pod->node ? !choose_on_own_node(run, index, &placement)
                  : !tess_placer_choose(run->ours->placer, pod->request, &placement))
        return;
    tess_trial_place(run->ours, index, &placement);
    if (run->placements)
        run->placements[index] = placement;
}

static tess_card_set cards_of(const struct tess_pod *holder)
{
    tess_card_set cards = 0;
    for (size_t i = 0; i < holder->share_count; i++)
        if (holder->shares[i].card >= 0)
            cards |= TESS_BIT(holder->shares[i].card);
    return cards;
}

static void record(struct run *run, size_t index)
{
    struct tess_forecast *forecast = run->forecast;
    const struct tess_pod *holder = run->ours->held[index];
    forecast->fates[index] = (struct tess_fate){ .node = holder->node, .cards = cards_of(holder) };
    forecast->placed++;
    if (!forecast->options.no_baseline)
        tess_baseline_add(&run->baseline, index, holder);
}

static bool try_again(struct run *run, const struct waiting *waiting)
{
    const struct tess_request *request = run->scenario->pods[waiting->pod].request;
    struct tess_placement placement;
    if (!tess_placer_worth_retrying(run->ours->placer, request, waiting->unfit_at) ||
        !tess_placer_choose(run->ours->placer, request, &placement))
        return false;
    tess_trial_place(run->ours, waiting->pod, &placement);
    record(run, waiting->pod);
    return true;
}

/* As the scheduler would, when a pod comes that another's affinity or spread was waiting for. */
static void wake(struct run *run)
{
    const struct tess_cluster *cluster = run->ours->cluster;
    while (tess_cluster_versions(cluster).relief > run->waiting_checked_at) {
        run->waiting_checked_at = tess_cluster_versions(cluster).any;
        const struct tess_request *refused = NULL; /* replicas share one */
        size_t kept = 0;
        for (size_t i = 0; i < run->waiting_count; i++) {
            struct waiting waiting = run->waiting[i];
            const struct tess_request *request = run->scenario->pods[waiting.pod].request;
            bool placed = request != refused && try_again(run, &waiting);
            refused = placed ? NULL : request;
            if (!placed)
                run->waiting[kept++] = (struct waiting){ waiting.pod, tess_cluster_versions(cluster).any };
        }
        run->waiting_count = kept;
    }
}

static void arrive(struct run *run, size_t index)
{
    const struct tess_plan_pod *pod = &run->scenario->pods[index];
    bool replay = run->forecast->options.replay;
    if (pod->kept)
        keep(run, index);
    else
        place(run, index);
    if (run->ours->held[index])
        record(run, index);
    else if (replay && !run->forecast->fates[index].reason)
        explain(run, index);
    else if (!replay && !pod->node && tess_peer_rules_await_others(&pod->request->peers))
        *TESS_APPEND(run->waiting, run->waiting_count) =
            (struct waiting){ index, tess_cluster_versions(run->ours->cluster).any };
    wake(run);
}

static bool is_departure(const struct tess_event *event)
{
    return event->step == TESS_LEAVE || event->step == TESS_LEAVE_AT_ONCE;
}

static void depart(struct run *run, size_t index)
{
    tess_trial_remove(run->ours, index);
    if (!run->forecast->options.no_baseline)
        tess_baseline_remove(&run->baseline, index);
}

/* The weight is the share of the whole time for which this need lasts. */
static void sample(struct tess_demand_curve *curve, struct tess_need need, double weight)
{
    curve->peak.gpus = TESS_MAX(curve->peak.gpus, need.gpus);
    curve->peak.nodes = TESS_MAX(curve->peak.nodes, need.nodes);
    curve->mean_gpus += weight * (double)need.gpus;
    curve->mean_nodes += weight * (double)need.nodes;
}

/* Returns how many events had happened at the peak: the last moment of the first run of arrivals to reach it.
 */
static size_t play(struct run *run, const struct tess_event *events, size_t count)
{
    struct tess_forecast *forecast = run->forecast;
    double span = (double)(forecast->end - forecast->start);
    size_t peak = 0;
    for (size_t i = 0; i < count; i++) {
        const struct tess_event *event = &events[i];
        if (is_departure(event))
            depart(run, event->pod);
        else
            arrive(run, event->pod);
        if (run->ours->need.gpus > forecast->ours.peak.gpus || (peak == i && !is_departure(event))) {
            peak = i + 1;
            forecast->peak_time = event->time;
        }
        double weight = span > 0 && i + 1 < count ? (double)(event[1].time - event->time) / span : 0;
        if (span == 0 && i + 1 == count)
            weight = 1;
        sample(&forecast->ours, run->ours->need, weight);
        sample(&forecast->baseline, tess_baseline_need(&run->baseline), weight);
    }
    return peak;
}

/* Undoes the events after the peak, last first. */
static void rewind_to(struct run *run, const struct tess_event *events, size_t count, size_t peak)
{
    for (size_t i = count; i > peak; i--) {
        size_t pod = events[i - 1].pod;
        if (!is_departure(&events[i - 1]))
            tess_trial_remove(run->ours, pod);
        else if (run->placements[pod].node)
            tess_trial_place(run->ours, pod, &run->placements[pod]);
    }
}

static int64_t unlocated_cards(const struct tess_pod *holder)
{
    int64_t claimed = TESS_MAX(holder->resources.common[TESS_WHOLE_GPUS],
                               holder->unlocated_gpus + (int64_t)holder->share_count);
    return claimed - tess_card_set_size(cards_of(holder));
}

/* The core sets cards aside for pods that do not say which they have. This hands those cards out in turn. */
static void locate_whole_cards(struct tess_forecast *forecast)
{
    const struct tess_scenario *scenario = forecast->scenario;
    tess_autofree tess_card_set *given = tess_alloc(scenario->node_count, sizeof *given);
    for (size_t i = 0; i < scenario->pod_count; i++) {
        const struct tess_pod *holder = forecast->trial.held[i];
        if (!holder)
            continue;
        int64_t wanted = unlocated_cards(holder);
        TESS_EACH_BIT (card, holder->node->set_aside & ~given[holder->node->index]) {
            if (wanted-- <= 0)
                break;
            given[holder->node->index] |= TESS_BIT(card);
            forecast->fates[i].cards |= TESS_BIT(card);
        }
    }
}

static void start(struct run *run)
{
    const struct tess_scenario *scenario = run->scenario;
    struct tess_forecast_options *options = &run->forecast->options;
    if (!options->placer.strategy)
        options->placer.strategy = tess_strategy_at(0);
    tess_trial_start(run->ours, scenario, scenario->node_count, options->placer);
    if (!options->no_baseline)
        tess_baseline_start(&run->baseline, scenario);
    if (options->replay)
        run->placements = tess_alloc(scenario->pod_count, sizeof *run->placements);
    for (size_t i = 0; i < scenario->pod_count; i++)
        if (!scenario->pods[i].node)
            tess_placer_foresee(run->ours->placer, scenario->pods[i].request);
}

void tess_forecast_run(struct tess_forecast *forecast, struct tess_scenario *scenario,
                       struct tess_forecast_options options)
{
    size_t count = 0;
    tess_autofree struct tess_event *events = tess_timeline(scenario, options.replay, &count);
    *forecast = (struct tess_forecast){
        .scenario = scenario,
        .options = options,
        .fates = tess_alloc(scenario->pod_count, sizeof *forecast->fates),
        .start = count > 0 ? events[0].time : 0,
        .end = count > 0 ? events[count - 1].time : 0,
    };
    struct run run = { .forecast = forecast, .scenario = scenario, .ours = &forecast->trial };
    start(&run);
    size_t peak = play(&run, events, count);
    if (options.replay)
        rewind_to(&run, events, count, peak);
    /* Where nothing leaves, what did not fit still does not. Asking now gives equal pods one reason, and one
     * that agrees with the map. */
    for (size_t i = 0; i < scenario->pod_count; i++)
        if (!forecast->fates[i].node && !forecast->fates[i].reason)
            explain(&run, i);
    locate_whole_cards(forecast);
    forecast->baseline_added_nodes = run.baseline.added_count;
    tess_baseline_free(&run.baseline);
    free(run.placements);
    free(run.waiting);
}

void tess_forecast_free(struct tess_forecast *forecast)
{
    tess_trial_free(&forecast->trial);
    tess_map_clear(&forecast->reasons, free);
    free(forecast->fates);
    *forecast = (struct tess_forecast){ 0 };
}
