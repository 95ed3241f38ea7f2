"""The agent, the kubelet, containerd and the API server each die in turn."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

import pytest
from steps import (QUICK, THIRD, THIRD_MIB, bind, container_ids, device_nodes, grant_for, inventory, key,
                   seen_by, stock_pod, unscheduled_pod, uuids, wait_reason, wait_samples, workload_pids)

from sim.cluster import wait_for
from sim.cluster.objects import FRACTIONS_READY, annotations_of
from sim.node import NAME, OUT_OF_MEMORY, R615, workload_pod


def fill(node):
    """Three cards: one shared, so that a token is withdrawn; one whole; one free."""
    node.start_tessera(3, QUICK, **R615)
    node.start_kube_scheduler()
    pods = node.run(workload_pod("a", THIRD, does=["hold 10000"]), workload_pod("b", THIRD),
                    stock_pod("whole"))
    node.wait_allocatable(2)
    return pods


def restart(node, victim):
    if victim == "agent":
        node.agent.process.kill()
        node.start_agent(*QUICK)
    else:
        getattr(node, victim).kill()
        getattr(node, f"start_{victim}")()
        node.agent.wait_until_ready()


def check_unharmed(node, pods, ids):
    a, b, whole = pods
    node.wait_condition(FRACTIONS_READY)
    node.wait_allocatable(2)
    wait_samples(node, 5)
    assert container_ids(*pods) == ids and all(pod.get()["status"]["phase"] == "Running" for pod in pods)
    assert a.hold(6000) == OUT_OF_MEMORY and b.gpus()[0]["totalMiB"] == THIRD_MIB
    assert len(node.machine.cgroup_limits()) == 2


def check_still_serves(node, pods):
    a, _, whole = pods
    c, last = node.run(workload_pod("c", THIRD), stock_pod("last"))
    assert seen_by(c) == seen_by(a) and c.gpus()[0]["totalMiB"] == THIRD_MIB
    assert sorted(seen_by(a) + seen_by(whole) + seen_by(last)) == sorted(uuids(node))


def test_running_pods_notice_no_restart_of_agent_kubelet_or_containerd(node):
    pods = fill(node)
    ids = container_ids(*pods)
    for victim in ("agent", "kubelet", "containerd"):
        restart(node, victim)
        check_unharmed(node, pods, ids)
    check_still_serves(node, pods)


def test_nor_with_the_api_server_down(node):
    pods = fill(node)
    ids, pids = container_ids(*pods), workload_pids()
    node.apiserver.kill()
    for victim in ("agent", "containerd", "kubelet"):
        restart(node, victim)
        wait_samples(node, 5)
        assert workload_pids() == pids
    node.start_apiserver()
    node.wait_for_kubelet()
    check_unharmed(node, pods, ids)
    check_still_serves(node, pods)


def test_a_container_restarts_under_its_latest_grant_with_the_api_server_down(node):
    node.start_tessera(1, QUICK)
    a, = node.run(workload_pod("a", THIRD, does=["gpus"]))
    a.annotate({key("gpu-memory.request"): "4Gi"})
    a.wait(lambda: annotations_of(a.get()).get("tessera.dev/grant-applied"), "to shrink")
    node.apiserver.kill()
    node.agent.process.kill()
    node.kubelet.signal(signal.SIGSTOP)
    pid, = workload_pids()
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: len(node.ctr("tasks", "list", "--quiet").split()) == 1, "only the sandbox to be left")
    node.start_agent(*QUICK, wait=False)
    wait_for(lambda: "Generated CDI spec" in node.agent.process.log(), "the agent")
    node.kubelet.signal(signal.SIGCONT)
    wait_for(lambda: workload_pids() - {pid}, "the container to restart")
    node.start_apiserver()
    assert a.wait_running(restarts=1).logged()[0]["gpus"][0]["totalMiB"] == 4096


def test_what_starts_while_the_agent_is_away_gets_no_gpu_or_is_stopped(node):
    node.start_tessera(2)
    fraction, whole = node.apply(unscheduled_pod("fraction", THIRD), workload_pod("whole", gpus=1))
    card = seen_by(whole.wait_running())
    node.agent.process.kill()
    other, = set(uuids(node)) - set(card)
    bind(node, fraction, grant_for(fraction, other, THIRD_MIB))
    everything = {"NVIDIA_VISIBLE_DEVICES": "all"}
    greedy, innocent = node.run(
        workload_pod("greedy", env=everything, runtimeClassName="nvidia", nodeName=NAME),
        workload_pod("innocent", env=everything, nodeName=NAME))
    assert device_nodes(fraction.wait_running()) == [] and len(seen_by(greedy)) == 2
    whole.quit()
    whole.wait_event("PreStartContainer")

    node.start_agent(*QUICK)
    for pod in (fraction, greedy):
        pod.wait_event("GPUContainerUnadjusted")
        assert pod.wait_ended()["exitCode"] == 137
        pod.wait_running(restarts=1)
    assert fraction.gpus()[0]["totalMiB"] == THIRD_MIB and device_nodes(greedy) == []
    assert seen_by(whole.wait_running(restarts=1)) == card
    assert innocent.restarts() == 0


def test_the_scheduler_stops_trusting_a_dead_agents_node(node):
    node.start_tessera(1, ["--lease-duration", "2s"])
    node.agent.process.kill()
    wait_for(lambda: "expired" in node.scheduler.process.log(), "the Lease to expire")
    a, = node.apply(workload_pod("a", THIRD))
    assert "agent" in a.wait_event("FailedScheduling")
    node.start_agent("--lease-duration", "2s")
    assert a.wait_running().gpus()[0]["totalMiB"] == THIRD_MIB


def test_pods_get_their_cards_and_limits_back_after_a_reboot(node):
    pods = fill(node)
    cards = [seen_by(pod) for pod in pods]
    node.agent.process.kill()
    node.kubelet.signal(signal.SIGSTOP)
    for task in node.ctr("tasks", "list", "--quiet").split():
        node.ctr("tasks", "kill", "--signal=SIGKILL", task)
    for folder in ("containers", "pods"):
        shutil.rmtree(f"/run/tessera/{folder}")
    node.kubelet.signal(signal.SIGCONT)
    node.start_agent(*QUICK)

    def cards_now():
        with contextlib.suppress(RuntimeError):  # Its container is between lives.
            return [seen_by(pod) for pod in pods]

    wait_for(lambda: cards_now() == cards, "each to have its card")
    assert pods[0].gpus()[0]["totalMiB"] == THIRD_MIB
    node.wait_allocatable(2)


@pytest.mark.parametrize("driver", [{}, R615], ids=["library", "driver"])
def test_a_hung_nvml_holds_up_no_answer_to_the_runtime(node, driver):
    node.start_tessera(1, QUICK, **driver)
    before = inventory(node)
    node.machine.hang_nvml()
    wait_for(node.machine.hung_pids, "a call to hang")
    plain, fraction = node.apply(workload_pod("plain", env={"NVIDIA_VISIBLE_DEVICES": "all"}),
                                 workload_pod("fraction", THIRD))
    assert plain.wait_running().exec("sh", "-c", "echo $NVIDIA_VISIBLE_DEVICES") == "void\n"
    fraction.wait_event("Created")
    if driver:
        assert "running" not in fraction.status()["state"]  # It has no limit yet.
    node.machine.hang_nvml(False)
    assert fraction.wait_running().gpus()[0]["totalMiB"] == THIRD_MIB
    assert inventory(node) == before


def test_an_overrun_is_stopped_with_containerd_down(node):
    node.start_tessera(1, ["--sample-interval", "500ms"])
    a, = node.run(workload_pod("a", THIRD))
    node.agent.process.signal(signal.SIGSTOP)
    assert a.errors("dodge", "hold 20000") == [0, 0]
    node.containerd.kill()
    node.agent.process.signal(signal.SIGCONT)
    wait_reason(node, "NRIUnavailable")
    wait_for(lambda: node.machine.used_bytes() == 0, "its memory to be freed")


def test_a_new_release_overwrites_no_library_and_a_second_agent_is_refused(node, tmp_path, monkeypatch):
    node.start_tessera(1, QUICK)
    old, = node.run(workload_pod("old", THIRD))
    first, = Path("/var/lib/tessera").glob("*/libtessera-limit.so")
    inode, agent = first.stat().st_ino, node.agent
    second = node.start_agent(wait=False).process
    assert second.wait() == 1 and "already running" in second.log()

    built = Path(os.readlink(f"/proc/{agent.process.pid}/exe")).parent
    assert agent.process.stop() == 0 and node.condition(FRACTIONS_READY)["reason"] == "AgentStopped"
    for name in ("tessera", "tessera-hook", "libtessera-limit.so"):
        (tmp_path / name).write_bytes((built / name).read_bytes() + b"\0")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("TESSERA", str(tmp_path / "tessera"))
    libraries = {line.split()[-1].rpartition("/")[0] for line in Path(f"/proc/{node.mps.pid}/maps").open()
                 if "libyyjson" in line}
    node.start_agent(*QUICK, env={"LD_LIBRARY_PATH": ":".join(libraries)})
    new, = node.run(workload_pod("new", THIRD))
    assert len(list(Path("/var/lib/tessera").glob("*/libtessera-limit.so"))) == 2
    assert first.stat().st_ino == inode and new.gpus()[0]["totalMiB"] == THIRD_MIB
    old.annotate({key("gpu-memory.request"): "4Gi"})
    old.wait(lambda: old.gpus()[0]["totalMiB"] == 4096, "to be resized by the new agent")
    assert old.restarts() == 0
