"""A seeded random cluster, and probe pods for it, made by whichever generators have been imported.

A `@furnishing` adds to the cluster. A `@rule` gives a probe one constraint, from what the cluster has. Both
run in the order they were defined.
"""

import random
from collections.abc import Callable
from typing import NamedTuple

from sim.cluster import pod
from sim.cluster.api import path_of

NAMESPACES = ["probes-a", "probes-b", "probes-c"]
NODE_COUNT = 5


class Rule(NamedTuple):
    apply: Callable  # (probe, random, world)
    needs: tuple[str, ...]  # The rules that it refines, which a probe then has too.


RULES = {}
FURNISHINGS = []


def rule(*needs):
    def register(function):
        RULES[function.__name__] = Rule(function, tuple(each.__name__ for each in needs))
        return function
    return register


def furnishing(function):
    FURNISHINGS.append(function)
    return function


def with_needs(names):
    return set(names).union(*(with_needs(RULES[name].needs) for name in names))


class World:
    def __init__(self, seed):
        self.seed = seed
        self.random = random.Random(seed)
        self.namespaces, self.nodes, self.residents = [], [], []
        self.others = []  # Created before the residents, and deleted afterwards.
        self.afterwards = []  # Functions of the API, for what cannot be said at creation.
        for furnish in FURNISHINGS:
            furnish(self)
        self.node_names = [each["metadata"]["name"] for each in self.nodes]

    def probe(self, seed, rules):
        """Each rule has random numbers of its own, so leaving one out changes nothing else."""
        rng = random.Random(seed)
        made = pod("probe", namespace=rng.choices(NAMESPACES, [4, 1, 1])[0], labels=some_labels(rng),
                   tolerations=[{"operator": "Exists"}])
        for name in RULES:
            if name in rules:
                RULES[name].apply(made, random.Random(f"{seed} {name}"), self)
        return made

    def create(self, scene):
        for each in self.namespaces:
            scene.add_once(each)
            scene.api.patch(path_of(each), {"metadata": {"labels": {"$patch": "replace",
                                                                    **each["metadata"]["labels"]}}})
        scene.add(*self.nodes, *self.others)
        scene.api.create_all(self.residents)
        for step in self.afterwards:
            step(scene.api)

    def delete(self, api):
        delete_pods(api)
        for each in self.nodes + self.others:
            api.delete(path_of(each))


def delete_pods(api, query=""):
    for name in NAMESPACES:
        api.delete(f"/api/v1/namespaces/{name}/pods?{query}")


def some_labels(rng):
    choices = {"app": ["web", "web", "db", "cache", None], "version": ["1", "2", None]}
    return {key: value for key, values in choices.items() if (value := rng.choice(values))}
