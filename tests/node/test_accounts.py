"""The real agent and scheduler under the accounts and policies in deploy/."""

import pytest

from sim.cluster import ApiError, wait_for
from sim.cluster.api import collection_path
from sim.cluster.objects import FRACTIONS_READY, GRANT, annotations_of
from sim.cluster.workspace import ROOT
from sim.node.host import NAME
from sim.node.pods import workload_pod


def forgery_is_refused(api):
    forged = workload_pod("forged", {GRANT: "x"})
    try:
        return not api.post(collection_path(forged) + "?dryRun=All", forged)
    except ApiError as error:
        return error.status == 403


@pytest.fixture
def policed(node):
    node.kubectl("apply", "-f", str(ROOT / "deploy/accounts.yaml"), "-f", str(ROOT / "deploy/admission.yaml"))
    wait_for(lambda: forgery_is_refused(node.api), "the policies")
    yield node
    node.kubectl("delete", "-f", str(ROOT / "deploy/admission.yaml"))
    wait_for(lambda: not forgery_is_refused(node.api), "the policies to go")


def kubeconfig_of(node, account):
    """Its token names the node, as a pod's does."""
    token = node.kubectl("create", "token", account, "--namespace=tessera", "--bound-object-kind=Node",
                         f"--bound-object-name={NAME}")
    return node.write_kubeconfig({"token": token.strip()})


def test_a_pod_is_placed_and_resized_with_no_more_than_the_accounts_allow(policed):
    node = policed
    node.set_cards(1)
    node.start_agent("--namespace=tessera", kubeconfig=kubeconfig_of(node, "tessera-agent"))
    node.start_scheduler("--agent-namespace=tessera", kubeconfig=kubeconfig_of(node, "tessera-scheduler"))
    node.wait_condition(FRACTIONS_READY)
    running, = node.run(workload_pod("a", {"gpu-memory": "8192"}))
    running.annotate({"gpu-memory": "4096"})
    running.wait(lambda: annotations_of(running.get()).get("tessera.dev/grant-applied") == "1", "to shrink")
    assert running.gpus()[0]["totalMiB"] == 4096 and running.restarts() == 0
    lease, = node.api.list("/apis/coordination.k8s.io/v1/namespaces/tessera/leases")
    assert lease["spec"]["holderIdentity"] == NAME
    assert "forbidden" not in (node.agent.process.log() + node.scheduler.process.log()).lower()
