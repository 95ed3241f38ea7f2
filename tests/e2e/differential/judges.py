"""Asks each scheduler which nodes a pod can go on, without touching its selectors or affinity: those decide
which domains topology spread counts."""

import copy
import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from world import delete_pods, furnishing

from sim.cluster import wait_for
from sim.cluster.api import PODS, path_of
from sim.cluster.objects import scheduled_condition

ASKED = "example.com/asked"
_numbers = itertools.count()


def addressed(probe, scheduler_name):
    made = copy.deepcopy(probe)
    made["metadata"]["name"] = f"probe-{next(_numbers)}"
    made["metadata"]["labels"][ASKED] = "yes"
    made["spec"]["schedulerName"] = scheduler_name
    return made


def decide_all(api, pods):
    """Gives the pods as they were once decided, and deletes them."""
    undecided = {each["metadata"]["name"] for each in pods}
    decided = {}
    since = api.version_of(PODS)
    api.create_all(pods)
    for _, seen in api.watch(PODS, since, labelSelector=ASKED) if pods else []:
        if scheduled_condition(seen) and seen["metadata"]["name"] in undecided:
            decided[seen["metadata"]["name"]] = seen
        if len(decided) == len(pods):
            break
    delete_pods(api, f"labelSelector={ASKED}")
    return [decided[each["metadata"]["name"]] for each in pods]


class KubeScheduler:
    """Its extender is shown the nodes that passed every filter, and refuses them all. So nothing is bound."""

    def __init__(self, cluster):
        self._api = cluster.api
        self._passed = passed = {}

        class Extender(BaseHTTPRequestHandler):
            def do_POST(self):
                asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                passed[asked["Pod"]["metadata"]["name"]] = set(asked["NodeNames"])
                self.send_response(200)
                self.end_headers()
                self.wfile.write(b'{"NodeNames": []}')

            def log_message(self, *_):
                pass

        self._server = HTTPServer(("127.0.0.1", 0), Extender)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self._process = cluster.start_kube_scheduler(1000, extenders=[
            {"urlPrefix": f"http://127.0.0.1:{self._server.server_port}", "filterVerb": "filter",
             "nodeCacheCapable": True}])

    def close(self):
        self._process.kill()
        self._server.shutdown()
        self._server.server_close()

    def nodes_for(self, probes):
        """A set of names for each probe."""
        decided = decide_all(self._api, [addressed(probe, "default-scheduler") for probe in probes])
        for condition in map(scheduled_condition, decided):
            assert condition["reason"] == "Unschedulable", condition
        return [self._passed.get(each["metadata"]["name"], set()) for each in decided]


def pass_for_all_but(node_name):
    return f"example.com/not-{node_name}"


@furnishing
def passes(world):
    """A pod is kept off a node by asking for an extended resource that only the other nodes have."""
    for one, other in itertools.permutations(world.nodes, 2):
        for amounts in (one["status"]["capacity"], one["status"]["allocatable"]):
            amounts[pass_for_all_but(other["metadata"]["name"])] = "1000"


def kept_off(probe, node_names):
    made = addressed(probe, "tessera")
    for amounts in made["spec"]["containers"][0]["resources"].values():
        amounts.update({pass_for_all_but(name): "1" for name in node_names})
    return made


def kubeconfig_that_leaves_storage_alone(cluster, scene):
    """Tessera's writes to claims and volumes are refused, so that no probe changes the next one's world."""
    rbac, name = "rbac.authorization.k8s.io", "differential"
    common = {"apiVersion": f"{rbac}/v1", "metadata": {"name": name}}
    scene.add_once({**common, "kind": "ClusterRole", "rules": [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch", "create"]},
        {"apiGroups": [""], "resources": ["pods/status"], "verbs": ["patch"]}]})
    scene.add_once({**common, "kind": "ClusterRoleBinding", "subjects": [{"kind": "User", "name": name}],
                    "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": name}})
    return cluster.write_kubeconfig(cluster.certificate_user(name, None))


def chosen_node(decided):
    """A pod with an unbound claim is never bound here, but says which node it was meant for."""
    meant = re.search(r"(?:is held on|was not bound for) node ([\w-]+)",
                      scheduled_condition(decided).get("message", ""))
    return meant[1] if meant else decided["spec"].get("nodeName")


def tessera_disagreements(api, world, verdicts):
    """Takes pairs of a probe and the nodes that it should fit. Yields a probe and what went wrong.

    Pods that must wait are asked about together. One that must be bound is alone, and gone before the next.
    """
    refusals = decide_all(api, [kept_off(probe, nodes) for probe, nodes in verdicts])
    for (probe, nodes), decided in zip(verdicts, refusals):
        if chosen_node(decided):
            yield probe, f"Tessera chose {chosen_node(decided)}, kube-scheduler allows only {sorted(nodes)}"
        for name in sorted(nodes):
            path = path_of(api.create(kept_off(probe, set(world.node_names) - {name})))
            alone = wait_for(lambda: scheduled_condition(now := api.get(path)) and now, "a decision")
            api.delete(path)
            if chosen_node(alone) != name:
                yield probe, f"kube-scheduler allows {name}, but Tessera says {scheduled_condition(alone)}"
