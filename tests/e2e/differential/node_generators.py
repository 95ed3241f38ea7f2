"""Nodes, and the rules that look at one node alone: room, selectors and taints."""

from world import NODE_COUNT, furnishing, rule

from sim.cluster import L4, container, node
from sim.cluster.objects import GPU

CORDON = "node.kubernetes.io/unschedulable"
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]


@furnishing
def nodes(world):
    rng = world.random
    for index in range(NODE_COUNT):
        choices = {"zone": ["a", "a", "b", "b", "c", None], "rack": ["r1", "r2", "r3", "r3", "", None],
                   "rank": ["1", "5", "10", "many", None]}
        labels = {key: value for key, values in choices.items() if (value := rng.choice(values)) is not None}
        taints = [{"key": "team", "value": rng.choice(["x", "y", ""]), "effect": effect}
                  for effect in EFFECTS if rng.random() < 0.25]
        cordoned = rng.random() < 0.2
        if cordoned:  # As the node controller would.
            taints.append({"key": CORDON, "effect": "NoSchedule"})
        room = {"example.com/nic": str(rng.randint(0, 3)), "ephemeral-storage": f"{rng.randint(1, 4)}Gi"}
        world.nodes.append(node(f"n{index}", [L4] * rng.randint(0, 3), cpu=str(rng.randint(2, 6)),
                                memory=f"{rng.randint(2, 6)}Gi", pods=rng.choice([4] + [110] * 5),
                                labels=labels, resources=room, taints=taints, unschedulable=cordoned))
    world.others.append({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "heavy",
                         "metadata": {"name": "heavy"}, "overhead": {"podFixed": {"cpu": "1500m"}}})


def some_cores(rng, most):
    return f"{500 * rng.randint(1, 2 * most)}m"


def ask(probe, resource, amount):
    for section in probe["spec"]["containers"][0]["resources"].values():
        section[resource] = amount


@rule()
def cpu_and_memory(probe, rng, world):
    ask(probe, "cpu", some_cores(rng, 3))
    ask(probe, "memory", f"{rng.randint(0, 4)}Gi")


@rule()
def other_resources(probe, rng, world):
    ask(probe, *rng.choice([("example.com/nic", "2"), ("ephemeral-storage", "3Gi")]))


@rule()
def whole_gpus(probe, rng, world):
    ask(probe, GPU, str(rng.randint(1, 2)))


@rule(cpu_and_memory)
def init_containers(probe, rng, world):
    for index in range(rng.randint(1, 3)):
        lifetime = rng.choice([{}, {"restartPolicy": "Always"}])
        probe["spec"].setdefault("initContainers", []).append(
            container(f"init-{index}", {"cpu": some_cores(rng, 2)}, **lifetime))


@rule(cpu_and_memory)
def overhead(probe, rng, world):
    probe["spec"]["runtimeClassName"] = "heavy"


@rule()
def pod_level_requests(probe, rng, world):
    """No less than the containers' memory, which the API server would refuse."""
    probe["spec"]["resources"] = {"requests": {"memory": f"{rng.randint(4, 5)}Gi"}}


@rule()
def node_selector(probe, rng, world):
    probe["spec"]["nodeSelector"] = rng.choice([{"zone": "a"}, {"zone": "b"}, {"rack": "r3"}, {"rack": ""}])


def node_term(rng, world):
    expressions = [
        {"key": "zone", "operator": rng.choice(["In", "NotIn"]),
         "values": rng.sample("abc", rng.randint(1, 2))},
        {"key": rng.choice(["rack", "rank"]), "operator": rng.choice(["Exists", "DoesNotExist"])},
        {"key": "rank", "operator": rng.choice(["Gt", "Lt"]), "values": [rng.choice(["1", "5", "7"])]},
    ]
    term = {"matchExpressions": rng.sample(expressions, rng.choice([0, 1, 1, 1, 2]))}
    if rng.random() < 0.25:
        term["matchFields"] = [{"key": "metadata.name", "operator": rng.choice(["In", "NotIn"]),
                                "values": [rng.choice(world.node_names)]}]
    return term


@rule()
def node_affinity(probe, rng, world):
    terms = [node_term(rng, world) for _ in range(rng.randint(1, 2))]
    probe["spec"].setdefault("affinity", {})["nodeAffinity"] = {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}


@rule()
def taints(probe, rng, world):
    matches = [{"operator": "Exists"}, {"value": "x"}, {"operator": "Equal", "value": "y"}, {}]
    probe["spec"]["tolerations"] = [{"key": CORDON, "operator": "Exists"}] + [
        {"key": "team", "effect": rng.choice(["", *EFFECTS]), **rng.choice(matches)}
        for _ in range(rng.randint(0, 2))]


@rule()
def cordon(probe, rng, world):
    kept = [each for each in probe["spec"]["tolerations"] if each.get("key") != CORDON]
    probe["spec"]["tolerations"] = [{"key": "team"} | each for each in kept]
