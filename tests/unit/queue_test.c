#include "check.h"

#include "base/alloc.h"
#include "base/random.h"
#include "scheduler/queue.h"

enum {
    PODS = 60
};

struct world {
    struct tess_cluster *cluster;
    struct tess_placer *placer;
    struct tess_queue queue;
    struct tess_waiter waiters[PODS]; /* in the queue if they have a shape */
    struct tess_pod *rooms[PODS];
    uint64_t arrivals;
};

static void check_is_parked(struct tess_waiter *waiter)
{
    assert_true(tess_queue_is_parked(waiter));
}

static void set_node(struct world *world, const char *name, int64_t cores)
{
    struct tess_node_spec spec = { .allocatable.common = { [TESS_CPU] = cores * 1000, [TESS_PODS] = PODS } };
    tess_cluster_set_node(world->cluster, name, &spec);
}

static struct world *new_world(void)
{
    struct world *world = TESS_NEW(struct world);
    world->cluster = tess_cluster_new();
    world->placer = tess_placer_new(world->cluster, (struct tess_placer_options){ 0 });
    tess_queue_init(&world->queue, world->cluster, world->placer, check_is_parked);
    set_node(world, "a", 8);
    return world;
}

static void free_world(struct world *world)
{
    for (size_t i = 0; i < PODS; i++) {
        tess_queue_remove(&world->queue, &world->waiters[i]);
        tess_request_free(world->waiters[i].request);
    }
    assert_int_equal(world->queue.shapes.count + world->queue.parked_pods, 0);
    tess_queue_free(&world->queue);
    tess_placer_free(world->placer);
    tess_cluster_free(world->cluster);
    free(world);
}

/* For a pod that is already waiting, this is an edit of its request. */
static void submit(struct world *world, size_t index, int64_t cores, int32_t priority, int64_t created)
{
    struct tess_waiter *waiter = &world->waiters[index];
    tess_request_free(waiter->request);
    if (!waiter->shape)
        *waiter =
            (struct tess_waiter){ .priority = priority, .created = created, .arrival = world->arrivals++ };
    waiter->request = tess_request_new("default");
    waiter->request->resources.common[TESS_CPU] = cores * 1000;
    tess_queue_put(&world->queue, waiter);
}

/* The index of the pod that it placed, or -1. */
static int place_next(struct world *world)
{
    tess_queue_wake(&world->queue);
    while (tess_queue_has_ready(&world->queue)) {
        struct tess_placement placement;
        struct tess_waiter *waiter = tess_queue_try_next(&world->queue, &placement);
        if (!waiter)
            continue;
        int index = (int)(waiter - world->waiters);
        world->rooms[index] = tess_pod_from_placement(waiter->request, &placement);
        tess_cluster_add_pod(world->cluster, placement.node->name, world->rooms[index]);
        return index;
    }
    return -1;
}

TEST(pods_go_by_priority_then_age_then_arrival)
{
    struct world *world = new_world();
    submit(world, 3, 1, 0, 20);
    submit(world, 4, 2, 0, 20);
    submit(world, 2, 2, 0, 10);
    submit(world, 5, 1, -1, 0);
    submit(world, 1, 1, 7, 30);
    for (int want = 1; want <= 5; want++)
        assert_int_equal(place_next(world), want);
    free_world(world);
}

TEST(pods_that_fit_nowhere_are_not_tried_again_until_a_change_could_help_them)
{
    struct world *world = new_world();
    submit(world, 0, 9, 0, 0);
    assert_int_equal(place_next(world), -1);
    submit(world, 1, 9, 0, 0);
    set_node(world, "small", 4);
    tess_queue_wake(&world->queue);
    assert_false(tess_queue_has_ready(&world->queue));
    assert_int_equal(world->queue.parked_pods, 2);
    set_node(world, "large", 9);
    assert_int_equal(place_next(world), 0);
    assert_int_equal(place_next(world), -1);
    free_world(world);
}

static int first_that_fits(struct world *world)
{
    int first = -1;
    for (int i = 0; i < PODS; i++) {
        struct tess_waiter *waiter = &world->waiters[i];
        struct tess_placement placement;
        if (waiter->shape && (first < 0 || tess_waiter_goes_before(waiter, &world->waiters[first])) &&
            tess_placer_choose(world->placer, waiter->request, &placement))
            first = i;
    }
    return first;
}

static void change_something(struct world *world, struct tess_random *random)
{
    size_t index = tess_random_below(random, PODS);
    int64_t cores = 1 + (int64_t)tess_random_below(random, 12);
    uint64_t dice = tess_random_below(random, 20);
    if (dice < 2) {
        set_node(world, dice ? "a" : "b", cores * 2);
    } else if (dice < 4) {
        tess_queue_remove(&world->queue, &world->waiters[index]);
    } else if (world->rooms[index]) {
        tess_cluster_remove_pod(world->cluster, world->rooms[index]);
        world->rooms[index] = NULL;
    } else {
        submit(world, index, cores, (int32_t)(dice % 3), (int64_t)tess_random_below(random, 4));
    }
}

TEST(whatever_happens_it_places_the_pod_that_trying_every_pod_would)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct tess_random random = { seed };
        struct world *world = new_world();
        for (int step = 0; step < 2000; step++) {
            change_something(world, &random);
            if (tess_random_below(&random, 3) == 0)
                continue;
            int want = first_that_fits(world);
            CHECK(place_next(world) == want, "seed %d, step %d", (int)seed, step);
        }
        free_world(world);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pods_go_by_priority_then_age_then_arrival),
        cmocka_unit_test(pods_that_fit_nowhere_are_not_tried_again_until_a_change_could_help_them),
        cmocka_unit_test(whatever_happens_it_places_the_pod_that_trying_every_pod_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
