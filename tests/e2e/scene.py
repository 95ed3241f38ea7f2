"""What end-to-end tests do to a cluster and wait to see in it."""

import itertools

from checker import check_cluster

from sim.cluster import ApiError, node, pod, wait_for
from sim.cluster.api import EVENTS, NODES, PODS, collection_path, path_of
from sim.cluster.objects import grant_of, scheduled_condition

THIRD = {"gpu-fraction": "0.33"}
HALF = {"gpu-fraction": "0.5"}
MOST = {"gpu-fraction": "0.6"}  # Two never fit on one GPU.

REQUEST, LIMIT, MODE, DEVICES = "gpu-memory.request", "gpu-memory.limit", "gpu-compute.mode", "gpus.devices"


def key(suffix, container="main"):
    return f"nvidia.com/container.{container}.{suffix}"


def node_of(bound):
    return bound["spec"].get("nodeName")


def gpus_of(bound, container="main"):
    return next(entry["gpus"] for entry in grant_of(bound)["containers"] if entry["name"] == container)


def uuids_of(bound, container="main"):
    return [gpu["uuid"] for gpu in gpus_of(bound, container)]


class Scene:
    def __init__(self, api):
        self.api = api
        self.scheduler_names = ["tessera"]
        self.edited = set()  # Names of bound pods whose annotations no longer say what they were given.
        self._markers = itertools.count()

    def add(self, *resources):
        for resource in resources:
            self.api.create(resource)

    def add_once(self, resource):
        """For the kinds that stay in the cluster between tests."""
        try:
            self.api.create(resource)
        except ApiError as error:
            if error.status != 409:
                raise
        if resource["kind"] == "PriorityClass":  # Admission learns of it by a watch.
            user = pod("probe", priorityClassName=resource["metadata"]["name"])
            wait_for(lambda: self._would_admit(user), "admission to know the class")

    def _would_admit(self, resource):
        try:
            return self.api.post(collection_path(resource) + "?dryRun=All", resource)
        except ApiError as error:
            if error.status != 403:
                raise
            return None

    def check(self):
        check_cluster(self.api.list(NODES), self.api.list(PODS), self.scheduler_names, self.edited)

    def current(self, resource):
        return self.api.get(path_of(resource))

    def edit(self, bound, annotations):
        self.edited.add(bound["metadata"]["name"])
        return self.api.patch(path_of(bound), {"metadata": {"annotations": annotations}})

    def resized(self, bound, revision=1):
        """Waits for that revision of a pod's grant, and returns the pod."""
        found = wait_for(lambda: grant_of(now := self.current(bound)).get("revision") == revision and now,
                         f"revision {revision} of the grant")
        self.check()
        return found

    def decided(self, wanted):
        return wait_for(lambda: scheduled_condition(now := self.current(wanted)) and now,
                        f"a decision on {wanted['metadata']['name']}", timeout=30)

    def bound(self, wanted):
        """Waits for an existing pod to be bound, and returns it."""
        found = wait_for(lambda: node_of(now := self.current(wanted)) and now,
                         f"{wanted['metadata']['name']} to be bound", timeout=60)
        self.check()
        return found

    def place(self, wanted):
        """Creates a pod that must be bound, and returns it."""
        return self.bound(self.api.create(wanted))

    def reason(self, wanted):
        """The message of an existing pod that must be waiting."""
        found = self.decided(wanted)
        condition = scheduled_condition(found)
        assert (node_of(found), condition["status"], found["status"]["phase"]) == (None, "False", "Pending")
        return condition["message"]

    def refuse(self, wanted):
        """Creates a pod that must wait, and returns its message."""
        return self.reason(self.api.create(wanted))

    def settle(self):
        """Returns once the scheduler has seen every change so far: watches keep their order, so it has when
        it binds a new pod to a new node."""
        name = f"marker-{next(self._markers)}"
        marker_node = node(name, taints=[{"key": "marker", "effect": "NoSchedule"}])
        marker_pod = pod(name, nodeSelector={"kubernetes.io/hostname": name}, tolerations=[{"key": "marker"}])
        self.add(marker_node)
        self.place(marker_pod)
        self.api.delete(path_of(marker_pod))
        self.api.delete(path_of(marker_node))

    def still_waits(self, wanted):
        self.settle()
        return self.reason(wanted)

    def all_decided(self, bound_count, timeout=90):
        """Waits until that many pods are bound and all others say why they wait. Returns those others."""
        def done():
            pods = self.api.list(PODS)
            return all(map(scheduled_condition, pods)) and sum(map(bool, map(node_of, pods))) >= bound_count
        wait_for(done, f"{bound_count} bindings and a reason for every other pod", timeout)
        self.settle()
        pods = self.api.list(PODS)
        waiting = [each for each in pods if not node_of(each)]
        assert len(pods) - len(waiting) == bound_count
        return waiting

    def events(self, wanted, reason):
        selector = f"involvedObject.name={wanted['metadata']['name']},reason={reason}"
        return wait_for(lambda: self.api.list(EVENTS, fieldSelector=selector), f"a {reason} Event", 30)
