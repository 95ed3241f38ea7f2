"""Running pods, and the rules between pods: affinity, anti-affinity, topology spread and host ports."""

from node_generators import node_affinity, some_cores, taints
from world import NAMESPACES, furnishing, rule, some_labels

from sim.cluster import container, pod
from sim.cluster.api import path_of
from sim.cluster.objects import namespace

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
KEYS = ["zone", "rack", "kubernetes.io/hostname"]
RESIDENT_COUNT = 16


def some_selector(rng):
    """None picks no pod, and {} every pod."""
    def expression(operator, *values):
        return {"matchExpressions": [{"key": "app", "operator": operator, "values": values}]}
    usual = [{"matchLabels": {"app": app}} for app in ("web", "web", "db", "cache")]
    return rng.choice(2 * usual + [expression("In", "web", "db"), expression("NotIn", "web"),
                                   expression("Exists"), expression("DoesNotExist"), {}, None])


NAMESPACE_SELECTORS = [{}, {"matchLabels": {"tier": "gold"}}, {"matchLabels": {"tier": "tin"}},
                       {"matchLabels": {"kubernetes.io/metadata.name": NAMESPACES[1]}},
                       {"matchExpressions": [{"key": "tier", "operator": "Exists"}]}]

# Only for running pods. In a newcomer's own terms, kube-scheduler 1.34.3 takes these to pick every namespace:
# https://github.com/kubernetes/kubernetes/issues/141526
NEGATIVE_SELECTORS = [{"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]},
                      {"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["gold"]}]}]


def terms_of(of_pod, kind):
    return of_pod["spec"].setdefault("affinity", {}).setdefault(kind, {}).setdefault(REQUIRED, [])


def add_port(to_pod, to_container, rng, field="hostPort"):
    spec = to_pod["spec"]
    own = [port["containerPort"] for each in spec["containers"] + spec.get("initContainers", [])
           for port in each.get("ports", [])]
    number = rng.choice([80, 80, 81])
    port = {"containerPort": number, field: number, "protocol": rng.choice(["TCP", "TCP", "UDP"]),
            "hostIP": rng.choice(["", "0.0.0.0", "192.0.2.1", "192.0.2.2"])}
    if number not in own:
        to_container.setdefault("ports", []).append(port)


def add_init_port(to_pod, rng):
    """Only a sidecar's counts."""
    added = container("ported", **rng.choice([{}, {"restartPolicy": "Always"}, {"restartPolicy": "Always"}]))
    add_port(to_pod, added, rng)
    to_pod["spec"].setdefault("initContainers", []).append(added)


def resident(name, rng, world):
    made = pod(name, namespace=rng.choices(NAMESPACES, [4, 1, 1])[0], labels=some_labels(rng),
               gpus=int(rng.random() < 0.15),
               resources={"cpu": some_cores(rng, 1)} if rng.random() < 0.5 else {},
               schedulerName="other", nodeName=rng.choice(world.nodes)["metadata"]["name"])
    if rng.random() < 0.35:
        add_port(made, made["spec"]["containers"][0], rng)
    if rng.random() < 0.15:
        add_init_port(made, rng)
    if rng.random() < 0.25:
        where = rng.choice([{}, {"namespaces": rng.sample(NAMESPACES, 2)},
                            {"namespaceSelector": rng.choice(NAMESPACE_SELECTORS + NEGATIVE_SELECTORS)}])
        selector = some_selector(rng) if rng.random() < 0.15 else {"matchLabels": {"noisy": "yes"}}
        terms_of(made, "podAntiAffinity").append(
            {"topologyKey": rng.choice(KEYS), "labelSelector": selector, **where})
    return made


@furnishing
def residents(world):
    rng = world.random
    for name in NAMESPACES:
        world.namespaces.append(namespace(name))
        world.namespaces[-1]["metadata"]["labels"] = rng.choice([{}, {"tier": "gold"}, {"tier": "tin"}])
    world.residents += [resident(f"resident-{index}", rng, world) for index in range(RESIDENT_COUNT)]
    finished, *terminating = rng.sample(world.residents, 4)

    def end(api):
        api.patch(path_of(finished) + "/status", {"status": {"phase": "Succeeded"}})
        for each in terminating:
            api.delete(path_of(each), grace_seconds=3600)
    world.afterwards.append(end)


def add_terms(probe, kind, rng):
    for _ in range(rng.choice([1, 1, 2])):
        terms_of(probe, kind).append({"topologyKey": rng.choice(KEYS), "labelSelector": some_selector(rng)})


@rule()
def pod_affinity(probe, rng, world):
    add_terms(probe, "podAffinity", rng)


@rule()
def first_pod_exception(probe, rng, world):
    """No such pod runs, so it fits only if it is one itself."""
    terms_of(probe, "podAffinity").append(
        {"topologyKey": rng.choice(KEYS), "labelSelector": {"matchLabels": {"pioneer": "yes"}}})
    probe["metadata"]["labels"]["pioneer"] = rng.choice(["yes", "yes", "no"])


@rule()
def pod_anti_affinity(probe, rng, world):
    add_terms(probe, "podAntiAffinity", rng)


def all_terms(probe):
    return terms_of(probe, "podAffinity") + terms_of(probe, "podAntiAffinity")


@rule(pod_anti_affinity)
def term_namespaces(probe, rng, world):
    for term in all_terms(probe):
        term["namespaces"] = rng.sample(NAMESPACES, rng.randint(1, 2))


@rule(pod_affinity)
def term_namespace_selector(probe, rng, world):
    for term in all_terms(probe):
        term["namespaceSelector"] = rng.choice(NAMESPACE_SELECTORS)


@rule(pod_anti_affinity)
def term_label_keys(probe, rng, world):
    for term in all_terms(probe):
        if term["labelSelector"] is not None:
            term[rng.choice(["matchLabelKeys", "mismatchLabelKeys"])] = ["version"]


@rule()
def running_pods_anti_affinity(probe, rng, world):
    probe["metadata"]["labels"]["noisy"] = "yes"


@rule()
def spread(probe, rng, world):
    modes = ["DoNotSchedule", rng.choice(["DoNotSchedule", "ScheduleAnyway"])]
    probe["spec"]["topologySpreadConstraints"] = [
        {"topologyKey": key, "maxSkew": rng.choice([1, 1, 2]), "labelSelector": some_selector(rng),
         "whenUnsatisfiable": mode}
        for mode, key in zip(modes, rng.sample(KEYS, rng.choice([1, 1, 2])))]


def first_spread(probe):
    return probe["spec"]["topologySpreadConstraints"][0]


@rule(spread)
def spread_min_domains(probe, rng, world):
    first_spread(probe)["minDomains"] = rng.randint(2, 5)


@rule(spread, node_affinity)
def spread_ignoring_node_affinity(probe, rng, world):
    first_spread(probe)["nodeAffinityPolicy"] = "Ignore"


@rule(spread, taints)
def spread_honouring_taints(probe, rng, world):
    first_spread(probe)["nodeTaintsPolicy"] = "Honor"


@rule(spread)
def spread_label_keys(probe, rng, world):
    if first_spread(probe)["labelSelector"] is not None:
        first_spread(probe)["matchLabelKeys"] = ["version"]


@rule()
def host_port(probe, rng, world):
    add_port(probe, probe["spec"]["containers"][0], rng)


@rule()
def sidecar_host_port(probe, rng, world):
    add_init_port(probe, rng)


@rule()
def host_network(probe, rng, world):
    probe["spec"]["hostNetwork"] = True
    add_port(probe, probe["spec"]["containers"][0], rng, "containerPort")
