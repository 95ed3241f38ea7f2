"""`tessera run` on simulated cards."""

import subprocess
import sys

import pytest
from run_helpers import BUILD, MIB, SHOW_LIMIT, compile_c, gpu_lines, refusal, run, with_variables

from sim.gpu.machine import ROOT, Card, Machine

FILL = BUILD / "examples/fill-gpu"

# An NVML from before the second memory call. Card 1 is as SECOND_CARD says.
OLD_NVML = r"""
#include <stdio.h>
int nvmlInit_v2(void) { return INIT; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) { return index ? SECOND_CARD : 0; }
int nvmlDeviceGetName(void *device, char *text, unsigned size) { return !snprintf(text, size, "T4"); }
int nvmlDeviceGetUUID(void *device, char *text, unsigned size) { return !snprintf(text, size, UUID); }
int nvmlDeviceGetMemoryInfo(void *device, unsigned long long *memory) { *memory = 15109ULL << 20; return 0; }
"""
UUID = "GPU-5d1f0a52-93c7-4e08-b6a1-7c2e84f90d13"


def old_nvml(folder, init="0", second_card=4):
    compile_c(folder / "libnvidia-ml.so.1", OLD_NVML, "-shared", "-fPIC", f"-DINIT={init}",
              f"-DSECOND_CARD={second_card}", f'-DUUID="{UUID}"')
    return with_variables(LD_LIBRARY_PATH=folder)


@pytest.mark.parametrize("fraction, mib", [("0.33", [15001, 3300]), ("0.29", [13183, 2900]),
                                           (".5", [22729, 5000]), ("1", [45459, 10000])])
def test_a_fraction_is_of_each_cards_usable_memory_rounded_down(tmp_path, fraction, mib):
    machine = Machine(tmp_path, [Card(45459, 609), Card(10000, 400)])
    done = run("--fraction", fraction, *SHOW_LIMIT, env=machine.environment())
    expected = [f"gpu {card.uuid} limit={each * MIB}" for card, each in zip(machine.cards, mib)]
    assert (gpu_lines(done), done.stderr) == (expected, "")


def test_a_fraction_too_small_for_a_context_is_refused_unless_some_card_has_room(tmp_path):
    environment = Machine(tmp_path, [Card(2000, product="display-card"), Card()]).environment()
    assert "--context-memory" in refusal("--fraction", "0.005", env=environment)
    done = run("--fraction", "0.1", "true", env=environment)
    assert done.returncode == 0 and "warning: on the display-card, a limit of 200Mi" in done.stderr


def test_a_size_above_every_card_runs_with_a_warning(tmp_path):
    environment = Machine(tmp_path, [Card(2000), Card(45459)]).environment()
    assert run("--memory", "45459Mi", "true", env=environment).stderr == ""
    done = run("--memory", "48Gi", "true", env=environment)
    assert done.returncode == 0 and "warning" in done.stderr and "45459Mi" in done.stderr


def test_an_old_nvml_serves_and_another_jobs_card_is_passed_over(tmp_path):
    done = run("--fraction", "0.5", *SHOW_LIMIT, env=old_nvml(tmp_path))
    assert (gpu_lines(done), done.stderr) == ([f"gpu {UUID} limit={7554 * MIB}"], "")


def test_a_lost_card_gets_no_memory_and_a_warning(tmp_path):
    done = run("--fraction", "0.5", *SHOW_LIMIT, env=old_nvml(tmp_path, second_card=15))
    assert len(gpu_lines(done)) == 1 and "GPU 1: opening it: the GPU has fallen off the bus" in done.stderr


@pytest.mark.parametrize("init, why", [("9", "driver is not loaded"), ("18", "different versions"),
                                       ("999", "NVML error 999"), ("(__builtin_trap(),0)", "crashed"),
                                       (None, "libnvidia-ml.so.1")])
def test_only_a_fraction_needs_a_working_nvml(tmp_path, init, why):
    environment = old_nvml(tmp_path, init or "0")
    if not init:
        (tmp_path / "libnvidia-ml.so.1").write_text("not a library")
    said = refusal("--fraction", "0.5", env=environment, status=1)
    assert why in said and "--memory" in said
    done = run("--memory", "1Gi", "true", env=environment)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_fraction_of_a_card_with_no_memory_figure_is_refused(tmp_path):
    environment = Machine(tmp_path, nvml_memory_unsupported=True).environment()
    assert "not supported" in refusal("--fraction", "0.5", env=environment, status=1)


def test_the_commands_children_share_one_limit(tmp_path):
    script = """mkfifo over
                (echo; read line <over) | "$0" first 600 | (head -1; echo | "$0" second 600; echo >over)"""
    done = run("--memory", "1Gi", "--context-memory", "100Mi", "sh", "-c", script, FILL,
               env=Machine(tmp_path).environment(), cwd=tmp_path)
    assert [" ".join(line.split()) for line in done.stdout.splitlines()] == [
        "first asks for 600 MiB: granted, sees 324 of 1024 MiB free",
        "second asks for 600 MiB: OUT OF MEMORY, sees 224 of 1024 MiB free"], done.stderr


def test_the_demo_shows_one_process_refused_while_its_neighbour_carries_on():
    shown = subprocess.check_output([sys.executable, "-m", "sim.limit_demo"], cwd=ROOT, text=True, timeout=60)
    turns = [(line.split()[0], "granted" in line) for line in shown.splitlines() if "asks for" in line]
    assert turns == [("greedy", True), ("neighbour", True)] * 2 + [("greedy", False), ("neighbour", True)] * 3
    assert "simulated" in shown
