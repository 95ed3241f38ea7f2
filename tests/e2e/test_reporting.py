"""What the scheduler tells people: conditions, Events, metrics and probes."""

import re

import pytest
from scene import MOST, REQUEST, THIRD, key

from sim.cluster import L40S, node, pod, wait_for
from sim.cluster.api import EVENTS, path_of
from sim.cluster.objects import scheduled_condition


def test_a_waiting_pod_has_a_condition_and_an_event_and_then_a_scheduled_event(scene, cluster, run_with):
    run_with(node("small", [L40S]), node("tainted", [L40S], taints=[{"key": "k", "effect": "NoSchedule"}]))
    wanted = pod("p", {key(REQUEST): "60Gi"})
    message = scene.refuse(wanted)
    assert "60Gi" in message and "taint" in message
    assert scheduled_condition(scene.current(wanted))["reason"] == "Unschedulable"
    [warning] = scene.events(wanted, "FailedScheduling")
    assert (warning["type"], warning["message"]) == ("Warning", message)

    scene.add(node("big", [L40S._replace(usable_mib=80000)]))
    [success] = scene.events(wanted, "Scheduled")
    assert success["type"] == "Normal" and "big" in success["message"]
    assert scheduled_condition(scene.current(wanted))["status"] == "True"
    described = cluster.kubectl("describe", "pod", "p")
    assert re.search(r"Scheduled .* tessera", described) and message in described


def test_the_condition_leaves_other_conditions_alone(scene, api, run_with):
    scene.add(pod("p", THIRD))
    theirs = {"type": "Theirs", "status": "True"}
    api.patch(f"{path_of(pod('p'))}/status", {"status": {"conditions": [theirs]}})
    run_with()
    conditions = scene.decided(pod("p"))["status"]["conditions"]
    assert {each["type"] for each in conditions} == {"Theirs", "PodScheduled"}


def test_an_unchanged_reason_is_not_written_again_even_after_a_restart(scene, proxy, run_with):
    first = run_with(node("n", [L40S]), pod("p", gpus=2), leader_elect=True)
    scene.events(pod("p"), "FailedScheduling")
    scene.reason(pod("p"))
    assert first.process.stop() == 0
    second = run_with(kubeconfig=proxy.kubeconfig, leader_elect=True)
    scene.events(scene.place(pod("no-gpu")), "Scheduled")
    assert second.process.stop() == 0
    assert [each for each in proxy.requests if "/pods/p/" in each] == []


def test_metrics_count_bindings_waiting_pods_and_events(scene, api, run_with):
    def figures():
        metrics = scheduler.metrics()
        bindings = sum(value for series, value in metrics.items() if "tessera_bindings_total{" in series)
        names = ["pods_waiting", "events_written_total", "events_pending", "events_dropped_total", "leader"]
        return [bindings, *(metrics[f"tessera_{name}"] for name in names)]

    scheduler = run_with(node("n", [L40S]))
    assert figures() == [0, 0, 0, 0, 0, 1]
    first = scene.place(pod("first", MOST))
    scene.refuse(pod("second", MOST))
    wait_for(lambda: figures() == [1, 1, 2, 0, 0, 1], "one binding and one waiting pod")
    api.delete(path_of(first))
    wait_for(lambda: figures() == [2, 0, 3, 0, 0, 1], "two bindings")
    assert len(api.list(EVENTS)) == 3


def test_every_metric_has_help_and_a_type(run_with):
    scheduler = run_with(node("n", [L40S]))
    text = scheduler.get("/metrics")[1]
    names = {series.partition("{")[0] for series in scheduler.metrics()}
    assert names
    for name in names:
        family = f"({name}|{re.sub('_(bucket|sum|count)$', '', name)})"
        assert re.search(f"^# HELP {family} .+\n# TYPE {family} (counter|gauge|histogram)$", text, re.M), name


@pytest.mark.parametrize("resource", ["nodes", "pods"])
def test_it_is_healthy_at_once_but_not_ready_until_it_has_listed(scene, proxy, run_with, resource):
    listing = proxy.hold(f"GET /api/v1/{resource}", times=None)
    scheduler = run_with(node("n", [L40S]), pod("p", THIRD), kubeconfig=proxy.kubeconfig, wait=False)
    wait_for(lambda: listing.hits, "the list request")
    assert [scheduler.get(path)[0] for path in ("/healthz", "/readyz", "/other")] == [200, 503, 404]
    assert scheduled_condition(scene.current(pod("p"))) is None
    listing.release()
    scheduler.wait_until_ready()
    scene.bound(pod("p"))


def test_binding_goes_on_while_events_cannot_be_written(scene, api, proxy, run_with):
    stuck = proxy.hold("POST .*/events", times=None)
    scheduler = run_with(*(node(f"n{index}") for index in range(2)), kubeconfig=proxy.kubeconfig)
    api.create_all(pod(f"p{index}") for index in range(150))
    scene.all_decided(bound_count=150)
    assert stuck.hits and scheduler.metrics()["tessera_events_pending"] > 0
    stuck.release()
    wait_for(lambda: len(api.list(EVENTS, fieldSelector="reason=Scheduled")) >= 150, "the Events")
