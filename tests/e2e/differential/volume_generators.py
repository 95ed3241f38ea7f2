"""Volume claims: bound, waiting for a pod, and beyond use. They are all in the first namespace."""

from storage_objects import (DRIVER, HOSTNAME, SELECTED_NODE, ZONE, bound_pair, capacity, claim, csi_driver,
                             csi_node, mounts, storage_class, volume)
from world import NAMESPACES, furnishing, rule

from sim.cluster.api import path_of

HOME = NAMESPACES[0]
OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
TRACKED = "tracked.example.com"
UNLIMITED = {"csi": None, "nfs": {"server": "nfs.example.com", "path": "/"}}


def some_place(rng, names):
    return rng.choice([{HOSTNAME: rng.choice(names)}, {"zone": rng.choice("ab")}, {"rack": "r3"}])


def some_size(rng):
    return f"{rng.randint(1, 3)}Gi"


def bound_objects(rng, names):
    zones = {rng.choice([ZONE, OLD_ZONE]): rng.choice(["a", "b", "a__c"])}
    made = [*bound_pair("placed", HOME, on=some_place(rng, names), **UNLIMITED),
            *bound_pair("zoned", HOME, labels=zones, **UNLIMITED),
            *bound_pair("disk-0", HOME), *bound_pair("disk-1", HOME),
            *bound_pair("solo-0", HOME, ["ReadWriteOncePod"], **UNLIMITED),
            *bound_pair("solo-1", HOME, ["ReadWriteOncePod"], **UNLIMITED), bound_pair("orphan", HOME)[1]]
    for each in made:
        each["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return made


def free_volumes(rng, names):
    return [volume(f"free-{index}", "static", some_size(rng), on=some_place(rng, names),
                   labels={"tier": rng.choice(["gold", "tin"])},
                   accessModes=rng.choice([["ReadWriteOnce"], ["ReadWriteOnce", "ReadOnlyMany"]]),
                   volumeMode=rng.choice(["Filesystem"] * 4 + ["Block"]), **UNLIMITED) for index in range(5)]


def unbound_claims(rng, names):
    picky = rng.choice([{"selector": {"matchLabels": {"tier": "gold"}}}, {"accessModes": ["ReadOnlyMany"]},
                        {"volumeMode": "Block"}])
    return [claim("static-0", "static", "1Gi", HOME), claim("static-1", "static", some_size(rng), HOME),
            claim("picky", "static", "1Gi", HOME, **picky), claim("zonal", "zonal", "1Gi", HOME),
            claim("tracked", "tracked", "2Gi", HOME), claim("immediate", "immediate", "1Gi", HOME),
            claim("selected", "zonal", "1Gi", HOME, {SELECTED_NODE: rng.choice(names)})]


@furnishing
def storage(world):
    rng = world.random
    names = [each["metadata"]["name"] for each in world.nodes]
    for each in world.nodes:
        if "zone" in each["metadata"]["labels"]:
            each["metadata"]["labels"][ZONE] = each["metadata"]["labels"]["zone"]
    free = free_volumes(rng, names)
    protected = bound_objects(rng, names) + free + unbound_claims(rng, names)
    world.others += [
        *protected, storage_class("static", None), storage_class("immediate", mode="Immediate"),
        storage_class("zonal", DRIVER, allowed={"zone": rng.sample("abc", 2)}),
        storage_class("tracked", TRACKED), csi_driver(TRACKED),
        *[csi_node(name, rng.choice([0, 1, 1, 2])) for name in rng.sample(names, 4)],
        *[capacity(f"pool-{index}", "tracked", some_size(rng),
                   rng.choice([some_place(rng, names)] * 5 + [None]),
                   maximumVolumeSize=rng.choice([None, None, some_size(rng)])) for index in range(4)]]
    at_home = [each for each in world.residents if each["metadata"]["namespace"] == HOME]
    for resident, name in zip(at_home, ["solo-0", "disk-0", "disk-1", "disk-0", "zonal"]):
        resident["spec"]["volumes"] = mounts(name)

    def stand_in_for_controllers(api):
        for each in protected:
            api.patch(path_of(each), {"metadata": {"finalizers": None}})
        for each in free[1:]:
            api.patch(path_of(each) + "/status", {"status": {"phase": "Available"}})
    world.afterwards.append(stand_in_for_controllers)


def mount(probe, *names):
    if probe["metadata"]["namespace"] == HOME:
        known = [each["persistentVolumeClaim"]["claimName"] for each in probe["spec"].get("volumes", [])]
        probe["spec"]["volumes"] = mounts(*dict.fromkeys([*known, *names]))


@rule()
def claim_beyond_use(probe, rng, world):
    mount(probe, *rng.choice([["missing"], ["orphan"], ["immediate"], []]))


@rule()
def volume_affinity(probe, rng, world):
    mount(probe, "placed")


@rule()
def volume_zone(probe, rng, world):
    mount(probe, "zoned")


@rule()
def read_write_once_pod(probe, rng, world):
    mount(probe, rng.choice(["solo-0", "solo-1"]))


@rule()
def attach_limit(probe, rng, world):
    mount(probe, *rng.sample(["disk-0", "disk-1"], rng.randint(1, 2)))


@rule()
def free_volume(probe, rng, world):
    mount(probe, *rng.sample(["static-0", "static-1", "picky"], rng.randint(1, 2)))


@rule()
def provisioning(probe, rng, world):
    mount(probe, rng.choice(["zonal", "selected"]))


@rule()
def storage_capacity(probe, rng, world):
    mount(probe, "tracked")
