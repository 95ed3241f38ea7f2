"""The node with nothing of Tessera's on it: what NVIDIA's own software would do there."""

import json
import subprocess

import yaml

from sim.cluster.scheduler import tessera_program
from sim.node import NAME, OUT_OF_MEMORY, workload_pod
from sim.node.nvidia import cdi, driver

PLUGIN_LABEL = "nvidia.com/gpu.deploy.device-plugin"


def bound(name, **fields):
    return workload_pod(name, nodeName=NAME, **fields)


def uuids(pod):
    return [gpu["uuid"] for gpu in pod.gpus()]


def test_only_the_nvidia_runtime_class_obeys_the_variable(node):
    first, second = (card.uuid for card in node.set_cards(2).cards)
    plain, void, one, every = node.run(
        bound("plain", env={"NVIDIA_VISIBLE_DEVICES": "all"}),
        *(bound(name, runtimeClassName="nvidia", env={"NVIDIA_VISIBLE_DEVICES": value}, does=["nvml"])
          for name, value in {"void": "void", "one": second, "every": "all"}.items()))
    assert (uuids(plain), uuids(void), uuids(one), uuids(every)) == ([], [], [second], [first, second])
    assert every.logged()[0]["gpus"][1]["uuid"] == second

    assert one.errors("hold 40000", "hold 6000", "launch 2", "load 1", "free", "hold 6000") == [
        0, OUT_OF_MEMORY, 0, 0, 0, 0]
    assert node.machine.used_bytes(1) >> 20 == 2 * 256 + 2 * 2 + 6000


def test_the_stock_plugin_gives_whole_gpus_until_a_label_turns_it_off(node):
    cards = node.set_cards(2).cards
    node.start_stock_plugin()
    node.wait_allocatable(2)
    pods = node.run(bound("a", gpus=1), bound("b", gpus=1))
    assert sorted(uuids(pods[0]) + uuids(pods[1])) == sorted(card.uuid for card in cards)

    node.label({PLUGIN_LABEL: "false"})
    node.wait_allocatable(0)
    node.label({PLUGIN_LABEL: "true"})
    node.wait_allocatable(2)


def test_a_pod_and_the_stock_plugin_outlive_each_of_the_node_s_own_programs(node):
    card, = node.set_cards(1).cards
    plugin = node.start_stock_plugin("envvar")
    node.wait_allocatable(1)
    pod, = node.run(bound("a", gpus=1, runtimeClassName="nvidia", does=["hold 40000"]))
    for process in (node.kubelet, node.containerd, node.apiserver):
        process.kill()
    node.start_apiserver()
    node.start_containerd()
    node.start_kubelet()
    plugin.wait_until(lambda: plugin.log().count("registered") == 2)
    assert uuids(pod) == [card.uuid] and pod.hold(40000) == OUT_OF_MEMORY and pod.restarts() == 0


def test_the_workload_can_dodge_a_preloaded_limit(node):
    environment = node.set_cards(1).environment()
    limited = [tessera_program(), "run", "--memory=1Gi", "--", tessera_program().parent / "sim/node/workload"]
    assert [subprocess.call([*limited, "run", *first, "hold 2048"], env=environment)
            for first in ([], ["dodge"])] == [1, 0]


def test_the_toolkit_names_each_card_in_either_format(node):
    cards = node.set_cards(2).cards
    command = [driver.CTK, "cdi", "generate", "--device-name-strategy=uuid", "--driver-root", cdi.DRIVER_ROOT]
    spec = json.loads(subprocess.check_output([*command, "--format=json"]))
    assert [device["name"] for device in spec["devices"]] == [cards[0].uuid, cards[1].uuid, "all"]
    assert yaml.safe_load(subprocess.check_output(command)) == spec
