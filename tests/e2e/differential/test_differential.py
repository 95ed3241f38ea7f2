"""Tessera and the real kube-scheduler agree on whether each pod can go on each node, all made at random.

DIFFERENTIAL_CLUSTERS sets how many clusters get a probe for every rule, and SEED the first one's seed.
"""

import json
import os
from contextlib import closing

import peer_generators  # noqa: F401 (it registers its rules, after those of node_generators)
import volume_generators  # noqa: F401
from judges import KubeScheduler, kubeconfig_that_leaves_storage_alone, tessera_disagreements
from world import RULES, World, with_needs

CLUSTERS = int(os.environ.get("DIFFERENTIAL_CLUSTERS", 1))
FIRST_SEED = int(os.environ.get("SEED", 1))
SPARE_CLUSTERS = 8
TRIES_FOR_A_RARE_RULE = 3
ROUNDS = 4


class Coverage:
    """A rule has passed once a pod that has it fits somewhere. It has failed once, for some pod and node,
    kube-scheduler's answer with it and without it differ."""

    def __init__(self):
        self.passed, self.failed = set(), set()

    def lacking(self):
        return [name for name in RULES if name not in self.passed & self.failed]


def ask_kube_scheduler(kube, world, featured, most_extras, coverage):
    """Gives each featured rule's probe, with its nodes and whether it added to the coverage."""
    probes, controls = [], []
    for name in featured:
        seed = world.random.getrandbits(64)
        others = with_needs([*RULES[name].needs,
                             *world.random.sample(list(RULES), world.random.randint(0, most_extras))])
        probes.append(world.probe(seed, others | {name}))
        if name not in coverage.failed and name not in others:
            controls.append((len(probes) - 1, world.probe(seed, others)))
    answers = kube.nodes_for(probes + [control for _, control in controls])
    without = {index: nodes for (index, _), nodes in zip(controls, answers[len(probes):])}
    for index, (name, probe, nodes) in enumerate(zip(featured, probes, answers)):
        before = len(coverage.passed) + len(coverage.failed)
        coverage.passed |= {name} if nodes else set()
        coverage.failed |= {name} if nodes != without.get(index, nodes) else set()
        yield probe, nodes, len(coverage.passed) + len(coverage.failed) > before


def verdicts_in(cluster, world, for_every_rule, coverage):
    with closing(KubeScheduler(cluster)) as kube:
        asked = ask_kube_scheduler(kube, world, list(RULES) if for_every_rule else [], 2, coverage)
        verdicts = [(probe, nodes) for probe, nodes, _ in asked]
        for _ in range(ROUNDS):
            asked = ask_kube_scheduler(kube, world, coverage.lacking() * TRIES_FOR_A_RARE_RULE, 0, coverage)
            verdicts += [(probe, nodes) for probe, nodes, is_news in asked if is_news]
    return verdicts


def test_tessera_and_kube_scheduler_agree_on_where_each_pod_can_go(cluster, api, scene, start_scheduler):
    coverage = Coverage()
    kubeconfig = kubeconfig_that_leaves_storage_alone(cluster, scene)
    pods = pairs = allowed = 0
    for count in range(CLUSTERS + SPARE_CLUSTERS):
        if count >= CLUSTERS and not coverage.lacking():
            break
        world = World(FIRST_SEED + count)
        try:
            world.create(scene)
            verdicts = verdicts_in(cluster, world, count < CLUSTERS, coverage)
            scheduler = start_scheduler(kubeconfig=kubeconfig)
            for probe, problem in tessera_disagreements(api, world, verdicts):
                print(json.dumps({"probe": probe, "nodes": world.nodes, "residents": world.residents,
                                  "others": world.others}))
                raise AssertionError(f"SEED={world.seed}: {problem}")
            assert scheduler.process.stop() == 0
        finally:
            world.delete(api)
        pods += len(verdicts)
        pairs += len(verdicts) * len(world.nodes)
        allowed += sum(len(nodes) for _, nodes in verdicts)
        print(f"after seed {world.seed}: {pods} pods, {pairs} pairs of pod and node, {allowed} allowed;",
              "still to cover:", *coverage.lacking())
    assert coverage.lacking() == [], "these rules never both passed and failed"
