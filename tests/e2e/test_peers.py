"""Rules between pods: what a waiting pod says, and each kind of change that lets it in."""

from collections import Counter

from scene import THIRD, node_of

from sim.cluster import L40S, container, node, pod
from sim.cluster.api import PODS, path_of
from sim.cluster.objects import namespace, scheduled_condition

WEB = {"app": "web"}
HOST = "kubernetes.io/hostname"


def term(key, labels=WEB, **fields):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}, **fields}


def required(kind, *terms):
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": terms}}


def running(name, node_name, **options):
    return pod(name, nodeName=node_name, schedulerName="other", **options)


def relabel(api, resource, **labels):
    api.patch(path_of(resource), {"metadata": {"labels": labels}})


def zoned(*names):
    return [node(name, [L40S], labels={"zone": name[0]}) for name in names]


def test_affinity_waits_for_a_pod_to_arrive_or_be_relabelled(scene, api, run_with):
    run_with(*zoned("a1", "b1"), running("unlabelled", "a1"))
    near_db = required("podAffinity", term("zone", {"app": "db"}))
    assert "2 nodes: the pod's affinity needs a matching pod in the same zone (found 0 pods where app is " \
        "web)." in scene.refuse(pod("cache", THIRD, affinity=required("podAffinity", term("zone"))))
    scene.refuse(pod("backup", THIRD, affinity=near_db))
    scene.place(pod("web", labels=WEB, nodeSelector={"zone": "b"}))
    assert node_of(scene.bound(pod("cache"))) == "b1"
    relabel(api, pod("unlabelled"), app="db")
    assert node_of(scene.bound(pod("backup"))) == "a1"


def test_a_pod_keeps_its_turn_when_the_pod_that_it_waits_for_is_placed(scene, run_with):
    follower = pod("a-follower", {"gpu-fraction": "0.6"}, affinity=required("podAffinity", term(HOST)))
    run_with(node("n", [L40S]), follower, pod("b-leader", labels=WEB),
             pod("c-later", {"gpu-fraction": "0.5"}))
    scene.bound(follower)
    assert scene.reason(pod("c-later"))


def test_anti_affinity_counts_bindings_in_flight_and_follows_a_nodes_labels(scene, api, run_with):
    run_with(*zoned("a1", "a2", "b1"))
    apart = required("podAntiAffinity", term("zone"))
    api.create_all(pod(f"web-{index}", labels=WEB, affinity=apart) for index in range(4))
    for waiting in scene.all_decided(bound_count=2):
        assert "anti-affinity forbids a matching pod in the same zone (found 2 pods" in scene.reason(waiting)
    relabel(api, node("a2"), zone="c")
    scene.all_decided(bound_count=3)
    assert Counter(map(node_of, api.list(PODS))) == {"a1": 1, "a2": 1, "b1": 1, None: 1}


def test_a_namespace_selector_follows_the_namespaces_labels(scene, api, run_with):
    team = namespace("peers-team")
    scene.add_once(team)
    relabel(api, team, tier="gold")
    gold = {"namespaceSelector": {"matchLabels": {"tier": "gold"}}}
    tin = {"namespaceSelector": {"matchLabels": {"tier": "tin"}}}
    run_with(*zoned("a1"), running("loner", "a1", affinity=required("podAntiAffinity", term("zone", **gold))))
    shunned = pod("shunned", namespace="peers-team", labels=WEB)
    follower = pod("follower", affinity=required("podAffinity", term("zone", **tin)))
    assert "a running pod's anti-affinity keeps this pod out of its zone" in scene.refuse(shunned)
    scene.place(pod("of-another-namespace", labels=WEB))
    scene.refuse(follower)
    relabel(api, team, tier="tin")
    scene.bound(shunned)
    scene.bound(follower)


def test_spread_waits_until_a_pod_terminates_or_the_emptiest_zone_fills(scene, api, run_with):
    run_with(*zoned("a1"), node("b1", labels={"zone": "b"}), running("old", "a1", labels=WEB))
    spread = {"labels": WEB,
              "topologySpreadConstraints": [term("zone", maxSkew=1, whenUnsatisfiable="DoNotSchedule")]}
    assert "allows 1 pod in one zone (maxSkew is 1, and the emptiest has 0 pods where app is web)" in \
        scene.refuse(pod("first", THIRD, **spread))
    api.delete(path_of(pod("old")), grace_seconds=3600)
    scene.bound(pod("first"))
    scene.refuse(pod("second", THIRD, **spread))
    scene.add(running("elsewhere", "b1", labels=WEB))
    scene.bound(pod("second"))


def test_a_host_port_is_free_only_once_its_pod_is_gone(scene, api, run_with):
    serving = {"containers": [container(ports=[{"containerPort": 80, "hostPort": 8080}])]}
    run_with(node("n"))
    scene.place(pod("first", **serving))
    api.delete(path_of(pod("first")), grace_seconds=3600)
    assert "another pod has host port 8080/TCP" in scene.refuse(pod("second", **serving))
    api.delete(path_of(pod("first")))
    scene.bound(pod("second"))


def test_replicas_that_prefer_to_be_apart_are_spread_evenly(scene, api, run_with):
    run_with(*zoned("a1", "a2", "a3"))
    apart = {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [
        {"weight": 1, "podAffinityTerm": term(HOST)}]}}
    api.create_all(pod(f"web-{index}", THIRD, labels=WEB, affinity=apart) for index in range(6))
    scene.all_decided(bound_count=6)
    assert Counter(map(node_of, api.list(PODS))) == {"a1": 2, "a2": 2, "a3": 2}


def test_a_pod_with_a_dra_claim_says_why_it_waits_and_calls_for_no_new_node(scene, run_with):
    run_with(node("n"))
    assert "a DRA resource claim (spec.resourceClaims), which Tessera cannot check" in \
        scene.refuse(pod("p", resourceClaims=[{"name": "device", "resourceClaimName": "device"}]))
    assert scheduled_condition(scene.current(pod("p")))["reason"] == "UnsupportedConstraint"
