"""Whatever fails, no GPU is overfilled and no pod is forgotten."""

import signal

import pytest
from scene import MOST, THIRD, node_of

from sim.cluster import L40S, node, pod, wait_for
from sim.cluster.api import PODS, path_of

BINDING = "POST .*/binding"
FIRST_BINDING = "POST .*/pods/first/binding"

# 16 nodes of 8 GPUs hold exactly 384 thirds, so one lost slice or one too many shows in the count.
ROOM, BURST = 384, 400


@pytest.fixture
def burst(api):
    """Fills the cluster, and gives a function that returns when so many more pods have been bound."""
    api.create_all(node(f"n{index}", [L40S] * 8) for index in range(16))
    api.create_all(pod(f"p{index}", THIRD) for index in range(BURST))
    bindings = api.watch(PODS, api.version_of(PODS), metadata_only=True, fieldSelector="spec.nodeName!=")
    yield lambda count: [next(bindings) for _ in range(count)]
    bindings.close()


def assert_mid_burst(api):
    assert 0 < sum(map(bool, map(node_of, api.list(PODS)))) < ROOM


def assert_exactly_full(scene):
    assert len(scene.all_decided(bound_count=ROOM)) == BURST - ROOM


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGTERM], ids=lambda number: number.name)
def test_a_successor_finishes_a_burst_that_was_cut_short(scene, api, burst, start_scheduler, death):
    scheduler = start_scheduler(wait=False)
    burst(5)
    scheduler.process.signal(death)
    assert scheduler.process.wait() == (0 if death == signal.SIGTERM else -death)
    assert_mid_burst(api)
    start_scheduler()
    assert_exactly_full(scene)


def test_a_burst_survives_the_api_server_being_killed(scene, api, cluster, burst, start_scheduler):
    scheduler = start_scheduler(wait=False)
    burst(5)
    cluster.apiserver.kill()
    scheduler.process.signal(signal.SIGSTOP)  # Only to see below that the burst was interrupted.
    cluster.start_apiserver()
    assert_mid_burst(api)
    scheduler.process.signal(signal.SIGCONT)
    assert_exactly_full(scene)


def test_changes_around_a_restart_of_the_api_server_are_not_missed(scene, api, cluster, run_with):
    scheduler = run_with(node("n", [L40S]))
    first = scene.place(pod("first", MOST))
    scene.refuse(pod("second", MOST))
    cluster.apiserver.stop()
    assert scheduler.get("/healthz")[0] == 200
    cluster.start_apiserver()
    api.delete(path_of(first))
    scene.bound(pod("second"))
    scene.refuse(pod("third", MOST))


def test_a_burst_survives_lost_requests_lost_replies_and_throttling(scene, proxy, burst, start_scheduler):
    faults = [proxy.drop_reply(r"POST .*1/binding", times=20),
              proxy.drop_request(r"POST .*2/binding", times=20),
              proxy.drop_reply(r"POST .*3/binding", times=20, status=502),
              proxy.answer(r"POST .*4/binding", 429, times=20, retry_after=1),
              proxy.answer(r"POST .*5/binding", 500, times=20), proxy.answer("PATCH .*/status", 500, times=5)]
    start_scheduler(kubeconfig=proxy.kubeconfig, wait=False)
    burst(300)
    proxy.cut_connections()
    assert_exactly_full(scene)
    assert all(fault.hits for fault in faults)


@pytest.mark.parametrize("status", [None, 504], ids=["connection cut", "gateway timeout"])
def test_a_binding_whose_reply_is_lost_keeps_its_room(scene, proxy, run_with, status):
    lost = proxy.drop_reply(FIRST_BINDING, status=status)
    run_with(node("n", [L40S]), kubeconfig=proxy.kubeconfig)
    scene.add(pod("first", MOST), pod("second", MOST))
    scene.bound(pod("first"))
    scene.still_waits(pod("second"))
    assert lost.statuses == [201]
    scene.place(pod("in-the-rest", THIRD))


def test_a_binding_that_timed_out_cannot_land_late_on_room_given_to_another_pod(scene, proxy, run_with):
    late = proxy.hold(FIRST_BINDING, times=None, status=504)
    run_with(node("n", [L40S]), kubeconfig=proxy.kubeconfig)
    scene.add(pod("first", MOST))
    wait_for(lambda: late.hits, "the Binding")
    scene.add(pod("second", MOST))
    wait_for(lambda: late.hits >= 2 or node_of(scene.current(pod("second"))), "the scheduler's next step")
    late.release()
    wait_for(lambda: len(late.statuses) == late.hits, "the late Bindings to arrive")
    assert len(scene.all_decided(bound_count=1)) == 1


@pytest.mark.parametrize("had_waited", [False, True], ids=["new pod", "pod that had waited"])
def test_a_dead_schedulers_binding_cannot_land_late_on_room_that_its_successor_gave_away(
        scene, api, proxy, run_with, had_waited):
    late = proxy.hold(FIRST_BINDING)
    dead = run_with(node("n", [L40S]), kubeconfig=proxy.kubeconfig)
    if had_waited:  # Then its condition already says what the successor would write.
        resident = scene.place(pod("resident", MOST))
        scene.refuse(pod("first", MOST))
        api.delete(path_of(resident))
    else:
        scene.add(pod("first", MOST))
    wait_for(lambda: late.hits, "the Binding")
    dead.process.kill()
    scene.add_once({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1000,
                    "metadata": {"name": "urgent"}})
    run_with(pod("second", MOST, priorityClassName="urgent"))
    scene.all_decided(bound_count=1)
    late.release()
    wait_for(lambda: late.statuses, "the late Binding to arrive")
    assert late.statuses == [409]


def test_a_slow_binding_keeps_its_room_and_holds_up_no_other_pod(scene, proxy, run_with):
    slow = proxy.hold(FIRST_BINDING, times=None)
    run_with(node("n", [L40S]), pod("first", MOST), kubeconfig=proxy.kubeconfig)
    wait_for(lambda: slow.hits, "the Binding")
    scene.refuse(pod("second", MOST))
    scene.place(pod("small", THIRD))
    slow.release()
    assert node_of(scene.bound(pod("first"))) == "n"


@pytest.mark.parametrize("change", ["edited", "replaced"])
def test_a_binding_does_not_land_on_a_pod_that_changed_meanwhile(scene, api, proxy, run_with, change):
    stale = proxy.hold(FIRST_BINDING)
    run_with(node("n", [L40S]), pod("first", THIRD), kubeconfig=proxy.kubeconfig)
    wait_for(lambda: stale.hits, "the Binding")
    if change == "edited":
        api.patch(path_of(pod("first")), {"metadata": {"annotations": MOST}})
    else:
        api.delete(path_of(pod("first")))
        scene.add(pod("first", MOST))
    stale.release()
    scene.bound(pod("first"))
    assert wait_for(lambda: stale.statuses, "the stale Binding to arrive") == [409]
    scene.place(pod("in-the-rest", THIRD))


def test_a_binding_that_is_forbidden_for_a_while_is_reported_and_tried_again(scene, proxy, run_with):
    forbidden = proxy.answer(BINDING, 403, times=None)
    scheduler = run_with(node("n", [L40S]), pod("p", MOST), kubeconfig=proxy.kubeconfig)
    wait_for(lambda: "injected fault" in scheduler.process.log(), "the refusal to be logged")
    forbidden.release()
    assert node_of(scene.bound(pod("p"))) == "n"
