"""PyTorch and nvidia-smi, which need a real card."""

import json
import os
import re
import shutil
import subprocess
import unittest

from built import REAL_CARD, output_of
from cuda import GIB, MIB
from harness import LIMIT, Behaviour, for_each

PYTHON = os.environ.get("TORCH_PYTHON", "python3")
CONTEXT = 256 * MIB

# Grows until refused, then shows that the process is still of use.
TORCH = """
import json, torch
x = torch.ones(1024, 1024, device="cuda")
before, blocks = (x @ x).sum().item(), []
try:
    while len(blocks) < 24:
        blocks.append(torch.zeros(128 * 2**20, dtype=torch.uint8, device="cuda"))
except RuntimeError as error:
    assert "out of memory" in str(error).lower() or "exceed allowed memory" in str(error), error
held = len(blocks) * 128 * 2**20
del blocks
torch.cuda.synchronize()
torch.cuda.empty_cache()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = x + x
graph.replay()
works = (x @ x).sum().item() == before and y[0, 0].item() == 2
totals = [torch.cuda.mem_get_info()[1], torch.cuda.get_device_properties(0).total_memory]
print(json.dumps({"held": held, "works": works, "totals": totals}))
"""


@unittest.skipUnless(REAL_CARD and "TESSERA_SIM_GPU" not in os.environ, "needs a real card")
class RealPrograms(Behaviour):
    @for_each(allocator=["backend:native", "expandable_segments:True", "backend:cudaMallocAsync"])
    def test_pytorch_sees_the_slice_fills_it_and_lives_on(self, allocator):
        probe = subprocess.run(["env", PYTHON, "-c", "import torch; assert torch.cuda.is_available()"],
                               capture_output=True)
        if probe.returncode:
            self.skipTest(f"{PYTHON} has no PyTorch for this GPU; name another Python in TORCH_PYTHON")
        self.limit.set(2 * GIB, context_bytes=CONTEXT)
        output = output_of(PYTHON, "-c", TORCH, env=self.environment(PYTORCH_CUDA_ALLOC_CONF=allocator))
        seen = json.loads(output.splitlines()[-1])
        self.assertEqual((seen["totals"], seen["works"]), ([2 * GIB] * 2, True))
        self.assertLessEqual(seen["held"], 2 * GIB - CONTEXT)
        self.assertGreaterEqual(seen["held"], 2 * GIB - CONTEXT - 384 * MIB)

    def smi(self, *arguments):
        if not shutil.which("nvidia-smi"):
            self.skipTest("nvidia-smi is not installed")
        self.cuda = self.program()
        self.cuda.allocate(300 * MIB)
        self.outsider().allocate(100 * MIB)
        return output_of("nvidia-smi", "-i", self.cuda.uuid(), *arguments, env=self.environment())

    def test_nvidia_smi_shows_the_slice(self):
        shown = self.smi("--query-gpu=memory.total,memory.used,memory.free", "--format=csv,noheader,nounits")
        self.assertEqual(shown.strip(), f"{LIMIT // MIB}, 300, {LIMIT // MIB - 300}")

    def test_nvidia_smi_shows_the_slice_in_its_table(self):
        self.assertRegex(self.smi(), rf"\b300MiB / +{LIMIT // MIB}MiB")

    def test_nvidia_smi_lists_only_the_limits_own_processes(self):
        shown = self.smi("--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits")
        self.assertEqual(re.findall(r"\d+", shown), [str(self.cuda.client.pid), "300"])
