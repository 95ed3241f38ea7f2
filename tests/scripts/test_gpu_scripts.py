"""scripts/gpu-check, with the simulated card in place of a real one, and scripts/install-nvidia."""

import os
import platform
import re
import subprocess

import pytest
from built import BUILD, ROOT, SIMULATED_DRIVER
from test_install import Machine as BareMachine

from sim.gpu import Machine

own_build = pytest.mark.skipif(BUILD != ROOT / "build", reason="gpu-check makes the same build every time")
on_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="NVIDIA's files are for x86-64")


def gpu_check(environment, *arguments):
    return subprocess.run([ROOT / "scripts/gpu-check", *arguments], env=environment, capture_output=True,
                          text=True)


@own_build
def test_gpu_check_measures_a_context_runs_the_tests_and_owns_up_to_a_simulated_card(tmp_path):
    done = gpu_check({**Machine(tmp_path, context_bytes=400 << 20).environment(),
                      "PATH": f"{SIMULATED_DRIVER}:{os.environ['PATH']}"},
                     "-v", "-k", "SeveralProcesses", "-k", "needs_only_glibc", "-k", "AgentCalls")
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"test_mps_\w+ .* ok", done.stderr)
    assert "context takes 400 MiB" in done.stdout and "simulated card, not a real one" in done.stdout


@own_build
def test_gpu_check_says_so_when_the_driver_finds_no_card():
    done = gpu_check({**os.environ, "LD_LIBRARY_PATH": str(SIMULATED_DRIVER)})
    assert done.returncode == 1 and "no usable GPU" in done.stderr and "Nothing was checked" in done.stderr


@on_x86_64
def test_without_a_conda_client_the_tests_against_nvidias_files_are_given_up_with_the_reason(tmp_path):
    done = BareMachine(tmp_path).run("install-nvidia")
    assert done.returncode == 0 and "skipped: they need micromamba" in done.stdout


@on_x86_64
def test_a_failed_download_of_nvidias_files_is_announced_explained_and_leaves_nothing(tmp_path):
    machine = BareMachine(tmp_path)
    machine.add_program("mamba", "echo no network; exit 1")
    done = machine.run("install-nvidia")
    announcement, outcome = done.stdout.splitlines()
    assert "Installing" in announcement and "skipped: mamba failed: no network" in outcome
    assert done.returncode == 0 and list(machine.deps.iterdir()) == []
