"""Where `tessera plan` puts pods, and the figures that it gives."""

import collections
import random

import pytest
from plan_helpers import Plan, node, owned_by, plan_of, pod, refusal, running, tables, template, workload

STRATEGIES = ["value", "spread", "whole-gpu", "first-fit", "best-fit", "kai", "fgd"]


def test_the_baseline_holds_the_same_pods_even_beyond_the_cluster():
    plan = plan_of([node("n"), workload("Deployment", "w", template(0.25), replicas=9)])
    assert list(plan.unplaced) == ["w-8"]
    assert (plan.summary["gpusNeeded"], plan.summary["nodesNeeded"]) == (2, 1)
    assert plan.baseline == {"gpusNeeded": 8, "nodesNeeded": 4, "nodesAdded": 3}
    assert (plan.summary["gpusSaved"], plan.summary["nodesSaved"]) == (6, 3)


def test_the_baseline_reuses_the_nodes_that_it_added_once_pods_leave_them(tmp_path):
    pods = ["a,1,1,1,100,,0,9", "b,1,1,1,100,,1,4", "c,1,1,1,100,,2,9", "d,1,1,1,100,,5,9"]
    plan = Plan(*tables(tmp_path, ["n,9,9,1,T4"], pods), "--replay")
    assert (plan.baseline["nodesNeeded"], plan.baseline["nodesAdded"]) == (3, 2)


def test_the_baseline_counts_a_pod_whose_containers_must_share_a_card():
    sizes = {f"nvidia.com/container.{name}.gpu-memory.request": "4Gi" for name in "ab"}
    plan = plan_of([node("n", 1), pod("p", annotations=sizes, containers=[{"name": "a"}, {"name": "b"}])])
    assert plan.placed == {"p": ("n", [0])}
    assert (plan.baseline["gpusNeeded"], plan.baseline["nodesNeeded"]) == (1, 1)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_no_strategy_overfills_anything_and_the_figures_add_up(tmp_path, strategy):
    dice = random.Random(1)
    nodes = {f"n{i}": (dice.choice([16000, 64000]), 65536, dice.choice([1, 2, 8]), dice.choice("AB"))
             for i in range(20)}
    pods = {f"p{i}": (dice.randrange(9000), dice.randrange(9000),
                      *dice.choice([(0, 0), (1, 1000), (4, 1000), (2, 300), (1, dice.randrange(1, 999))]),
                      dice.choice(["", "", "A", "B|A"])) for i in range(200)}
    rows = [[",".join(map(str, (name, *row))) for name, row in table.items()] for table in (nodes, pods)]
    plan = Plan(*tables(tmp_path, *rows), "--strategy", strategy)

    assert sorted([*plan.placed, *plan.unplaced]) == sorted(pods) and all(plan.unplaced.values())
    cpu, memory, cards = collections.Counter(), collections.Counter(), collections.Counter()
    for name, (where, gpus) in plan.placed.items():
        cpu[where] += pods[name][0]
        memory[where] += pods[name][1]
        cards.update({(where, gpu): pods[name][3] for gpu in gpus})
        assert len(set(gpus)) == pods[name][2] and all(gpu < nodes[where][2] for gpu in gpus)
        assert nodes[where][3] in (pods[name][4] or "AB")
    assert all(cpu[name] <= room[0] and memory[name] <= room[1] for name, room in nodes.items())
    assert max(cards.values()) <= 1000

    summary = plan.summary
    assert (summary["gpusNeeded"], summary["nodesNeeded"]) == (len(cards), len(cpu))
    assert plan.baseline["gpusNeeded"] == sum(pods[name][2] for name in plan.placed)
    assert summary["gpusAllocated"] == pytest.approx(sum(cards.values()) / 1000)
    assert sum(summary["strandedBy"].values()) == pytest.approx(summary["gpusStranded"])
    parts = ["gpusAllocated", "gpusStranded", "gpusUsable", "gpusSpare", "gpusUnhealthy"]
    assert sum(summary[part] for part in parts) == pytest.approx(summary["gpus"])


SM_SHARING = {"nvidia.com/container.main.gpu-compute.mode": "sm-sharing"}


@pytest.mark.parametrize("cause, objects, flags", [
    ("remainder", [node("n", 1), pod("a", 0.6)], []),
    ("unshared", [node("n", 1), pod("a", 0.6), pod("b", 0.1)], ["--strategy", "whole-gpu"]),
    ("computeMode", [node("n", 1), pod("a", 0.6), pod("b", 0.1, annotations=SM_SHARING)], []),
    ("nodeRules", [node("n", 1), pod("a", 0.6), pod("b", 0.1, nodeSelector={"zone": "far"})], []),
    ("cpu", [node("n", 1, cpu="1"), pod("a", 0.6), pod("b", 0.1)], []),
    ("memory", [node("n", 1, memory="1Gi"), pod("a", 0.6), pod("b", 0.1)], []),
    ("podCount", [node("n", 1, pods="1"), pod("a", 0.6), pod("b", 0.1)], []),
    ("otherResources", [node("n", 1), pod("a", 0.6), pod("b", 0.1, containers=[
        {"name": "main", "resources": {"limits": {"example.com/nic": 1}}}])], []),
])
def test_stranded_room_is_put_down_to_its_cause(cause, objects, flags):
    stranded = plan_of(objects, *flags).summary["strandedBy"]
    assert {key: amount for key, amount in stranded.items() if amount} == {cause: pytest.approx(0.4)}


def test_room_that_a_pod_could_use_is_not_stranded():
    summary = plan_of([node("n"), node("m"), pod("a", 0.25)]).summary
    assert (summary["gpusStranded"], summary["gpusUsable"], summary["gpusSpare"]) == (0, 1.75, 2)


def test_a_malformed_request_waits_with_its_reason_and_the_rest_go_on():
    plan = plan_of([node("n"), pod("bad", "lots"), pod("good", 0.5), pod("big", cpu="99")])
    assert list(plan.placed) == ["good"]
    assert "gpu-fraction" in plan.unplaced["bad"] and "cpu" in plan.unplaced["big"].lower()


def test_unchecked_constraints_hold_a_pod_unless_they_are_ignored():
    objects = [node("n"), pod("db-0", resourceClaims=[{"name": "device"}]),
               pod("gated", schedulingGates=[{"name": "wait"}])]
    held = plan_of(objects)
    assert "claim" in held.unplaced["db-0"] and "--ignore-unchecked" in held.notes
    lifted = plan_of(objects, "--ignore-unchecked")
    assert list(lifted.placed) == ["db-0"] and list(lifted.unplaced) == ["gated"]
    assert "--ignore-unchecked" not in lifted.notes


def test_running_pods_are_repacked_unless_they_are_kept():
    objects = [node("n"), node("m"), pod("new", whole=2), running("a", "m", whole=1),
               running("b", "n", 0.5), running("c", "n", 0.5), running("d", "m")]
    assert plan_of(objects).unplaced == {}
    kept = plan_of(objects, "--keep-bound")
    assert list(kept.unplaced) == ["new"]
    assert {name: where for name, (where, _) in kept.placed.items()} == dict(a="m", b="n", c="n", d="m")
    assert len(kept.placed["a"][1]) == 1 and kept.placed["b"] == kept.placed["c"]
    assert (kept.summary["gpusNeeded"], kept.baseline["gpusNeeded"]) == (2, 3)
    assert kept.summary["gpusAllocated"] == 2


def test_a_kept_fraction_with_no_record_yields_to_pods_whose_cards_are_known():
    cards = node("n")
    cards["metadata"]["annotations"] = {
        "tessera.dev/gpus": '[{"uuid": "GPU-a", "memoryMiB": 1000}, {"uuid": "GPU-b", "memoryMiB": 1000}]'}
    recorded = {"nvidia.com/container.main.gpus.devices": "GPU-a",
                "nvidia.com/container.main.gpu-memory.request": "700Mi"}
    plan = plan_of([cards, running("loose", "n", 0.7), running("known", "n", annotations=recorded)],
                   "--keep-bound")
    assert plan.placed == {"loose": ("n", [1]), "known": ("n", [0])}


def test_daemons_go_first_on_every_node_that_admits_them_and_make_none_needed():
    plan = plan_of([
        node("n", cpu="2"), node("cordoned", spec={"unschedulable": True}),
        node("tainted", spec={"taints": [{"key": "k", "effect": "NoSchedule"}]}),
        pod("big", cpu="2"), workload("DaemonSet", "logs", template()),
        running("static", "tainted", metadata=owned_by("Node", "tainted")),
    ])
    assert plan.placed == {"logs-n": ("n", []), "logs-cordoned": ("cordoned", []), "static": ("tainted", [])}
    assert list(plan.unplaced) == ["big"]
    assert plan.summary["nodesNeeded"] == plan.baseline["nodesNeeded"] == 0


def test_a_node_name_in_a_manifest_is_obeyed():
    plan = plan_of([node("n"), node("m", 1), pod("a", 0.6, nodeName="m"), pod("b", 0.6, nodeName="m"),
                    pod("c", nodeName="typo")])
    assert plan.placed == {"a": ("m", [0])} and plan.summary["nodesNeeded"] == 1
    assert "node m" in plan.unplaced["b"] and "no such node" in plan.unplaced["c"]


def test_a_replay_reuses_the_room_of_pods_that_left(tmp_path):
    arguments = tables(tmp_path, ["n,8000,8192,1,T4"], [
        "later,1,1,1,1000,,60,100", "a,1,1,1,500,,0,60", "b,1,1,1,500,,20,40", "unlucky,1,1,1,500,,30,200"])
    assert list(Plan(*arguments).placed) == ["later"]
    plan = Plan(*arguments, "--replay")
    assert list(plan.unplaced) == ["unlucky"]
    assert (plan.summary["gpusNeeded"], plan.summary["gpusAverage"]) == (1, 0.5)
    assert (plan.baseline["gpusNeeded"], plan.baseline["gpusAverage"]) == (2, 0.6)
    assert plan.summary["replay"] == {"startTime": 0, "endTime": 200, "peakTime": 30}
    assert plan.summary["gpusAllocated"] == 1


def test_a_pod_that_lasts_no_time_needs_room_and_gives_it_back(tmp_path):
    plan = Plan(*tables(tmp_path, ["n,9,9,1,T4"], ["a,1,1,1,1000,,5,5", "b,1,1,1,1000,,6,"]), "--replay")
    assert list(plan.placed) == ["a", "b"] and plan.summary["replay"]["peakTime"] == 5


def test_a_replay_of_a_dump_includes_finished_pods():
    def at(minute):
        return f"2026-01-01T00:{minute:02}:00Z"

    ended = {"phase": "Succeeded", "containerStatuses": [{"state": {"terminated": {"finishedAt": at(10)}}}]}
    plan = plan_of([node("n", 1), pod("first", whole=1, metadata={"creationTimestamp": at(0)}, status=ended),
                    pod("early", whole=1, metadata={"creationTimestamp": at(5)}),
                    pod("late", whole=1, metadata={"creationTimestamp": at(20)})], "--replay")
    assert list(plan.placed) == ["first", "late"] and plan.summary["gpusAverage"] == 0.5


@pytest.mark.parametrize("row, complaint", [("a,1,1,0,0", "pods.csv: a replay needs times"),
                                            ("a,1,1,0,0,,9,8", "pods.csv:2: pod a is deleted before")])
def test_a_replay_refuses_times_that_it_cannot_use(tmp_path, row, complaint):
    assert complaint in refusal(*tables(tmp_path, ["n,9,9,1,T4"], [row]), "--replay")
