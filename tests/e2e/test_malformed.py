"""A bad request holds up only its own pod, which says what to change."""

import pytest
from scene import HALF, LIMIT, MODE, REQUEST, gpus_of, key

from sim.cluster import L40S, node, pod, wait_for
from sim.cluster.api import path_of

# Annotations, and words that the message must have: the annotation, then the fix.
MISTAKES = {
    "fraction above one": ({"gpu-fraction": "1.5"}, ["gpu-fraction", "1.5", "below 1"]),
    "fraction of zero": ({"gpu-fraction": "0"}, ["gpu-fraction", "below 1"]),
    "fraction in words": ({"gpu-fraction": "half"}, ["gpu-fraction", "half", "below 1"]),
    "fraction that is not a number": ({"gpu-fraction": "NaN"}, ["gpu-fraction", "below 1"]),
    "memory with a unit": ({"gpu-memory": "8Gi"}, ["gpu-memory", "8Gi", "MiB"]),
    "negative memory": ({"gpu-memory": "-1"}, ["gpu-memory", "MiB"]),
    "enormous memory": ({"gpu-memory": "9" * 40}, ["gpu-memory", "unit"]),
    "fraction and memory": (HALF | {"gpu-memory": "1024"}, ["gpu-fraction", "gpu-memory", "remove"]),
    "devices without a slice": ({"gpu-fraction-num-devices": "2"}, ["gpu-fraction-num-devices", "add"]),
    "no devices": (HALF | {"gpu-fraction-num-devices": "0"}, ["gpu-fraction-num-devices", "1"]),
    "unknown container name": (HALF | {"gpu-fraction-container-name": "mian"},
                               ["gpu-fraction-container-name", "mian", "main"]),
    "request for an unknown container": ({key(REQUEST, "mian"): "1Gi"}, [key(REQUEST, "mian"), "main"]),
    "request that is not a size": ({key(REQUEST): "lots"}, [key(REQUEST), "lots", "Gi"]),
    "request above limit": ({key(REQUEST): "8Gi", key(LIMIT): "4Gi"}, [LIMIT, "raise"]),
    "memory and a different request": ({"gpu-memory": "1024", key(REQUEST): "2Gi"}, [key(REQUEST), "remove"]),
    "misspelt suffix": ({key("gpu-memory.requests"): "1Gi"}, [key("gpu-memory.requests"), LIMIT]),
    "unknown mode": (HALF | {key(MODE): "mps"}, [key(MODE), "time-slicing", "sm-sharing"]),
    "fraction limit below fraction": (HALF | {"gpu-fraction.limit": "0.25"}, ["gpu-fraction.limit", "raise"]),
    "fraction limit alone": ({"gpu-fraction.limit": "0.5"}, ["gpu-fraction.limit", "add"]),
    "memory limit without a unit": ({"gpu-memory": "1024", "gpu-memory.limit": "2048"},
                                    ["gpu-memory.limit", "unit"]),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_message_names_the_annotation_and_the_fix(scene, run_with, mistake):
    annotations, words = MISTAKES[mistake]
    run_with(node("n", [L40S] * 2))
    message = scene.refuse(pod("bad", annotations))
    assert [word for word in words if word.lower() not in message.lower()] == [], message
    scene.place(pod("good", HALF))


def test_a_fraction_together_with_a_whole_gpu_is_refused(scene, run_with):
    run_with(node("n", [L40S] * 2))
    message = scene.refuse(pod("p", HALF, gpus=1))
    assert "gpu-fraction" in message and "nvidia.com/gpu" in message


def test_editing_the_annotation_changes_the_message_and_then_fixes_the_pod(scene, api, run_with):
    def edit(annotations):
        api.patch(path_of(wanted), {"metadata": {"annotations": annotations}})

    run_with(node("n", [L40S]))
    wanted = pod("p", {"gpu-fraction": "33%"})
    assert "33%" in scene.refuse(wanted)
    edit({"gpu-fraction": "0,33"})
    wait_for(lambda: "0,33" in scene.reason(wanted), "the new message")
    edit({"gpu-fraction": "0.33"})
    assert gpus_of(scene.bound(wanted))[0]["memoryMiB"] == 15001


@pytest.mark.parametrize("text", [
    '"}\\',
    "\x1b[2J\nforged line",
    "%s%n", "\0", "é" * 9999, "x" + "é" * 9999,
], ids=["quotes", "escapes", "format", "nul", "long", "long and shifted"])
def test_any_text_in_an_annotation_gives_a_short_message_and_a_clean_log(scene, run_with, text):
    scheduler = run_with(node("n", [L40S]))
    message = scene.refuse(pod("p", {"gpu-fraction": text}))
    assert "gpu-fraction" in message and len(message) <= 1024 and message.isprintable()
    assert scene.events(pod("p"), "FailedScheduling")[0]["message"] == message
    assert "\x1b" not in scheduler.process.log() and "\nforged" not in scheduler.process.log()


def test_a_node_with_an_unreadable_inventory_gets_no_slices_and_others_go_on(scene, api, run_with):
    broken = node("broken", [L40S])
    broken["metadata"]["annotations"]["tessera.dev/gpus"] = '[{"uuid":'
    scheduler = run_with(broken)
    scene.refuse(pod("p", HALF))
    assert "tessera.dev/gpus" in scheduler.process.log()
    api.delete(path_of(broken))
    scene.add(node("sound", [L40S]))
    scene.bound(pod("p"))
