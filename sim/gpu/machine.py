"""One simulated machine with NVIDIA cards, kept in a folder."""

import os
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MIB = 1 << 20


@dataclass(frozen=True)
class Card:
    """Without a UUID, a card gets one that depends only on its index."""

    usable_mib: int = 45459
    reserved_mib: int = 609
    product: str = "NVIDIA-L40S"
    uuid: str = ""

    @property
    def usable_bytes(self) -> int:
        return self.usable_mib * MIB


def default_libraries() -> Path:
    """The simulated driver that was built with the program under test."""
    return Path(os.environ.get("TESSERA", ROOT / "build/tessera")).resolve().parent / "sim/gpu"


class Machine:
    """Describes the machine in `folder`. A process reads the description once, when it first uses a card.

    `cards` is a list of cards, or a number of L40S. `libraries` is the folder of the built libcuda.so.1.
    The other arguments are the settings that docs/simulated-gpu.md lists; None keeps the default.
    """

    def __init__(
        self,
        folder: str | Path,
        cards: int | Sequence[Card] = 1,
        *,
        libraries: str | Path | None = None,
        context_bytes: int | None = None,
        module_bytes: int | None = None,
        executable_graph_bytes: int | None = None,
        pool_chunk_bytes: int | None = None,
        pitch_alignment: int | None = None,
        sm_count: int | None = None,
        threads_per_sm: int | None = None,
        cuda_version: int | None = None,
        lazy_loading: bool | None = None,
        private_entry_points: bool | None = None,
        nvml_pid_offset: int | None = None,
        nvml_memory_unsupported: bool | None = None,
    ) -> None:
        self.folder = Path(folder).resolve()
        self.libraries = Path(libraries).resolve() if libraries else default_libraries()
        self.cards = [
            replace(card, uuid=card.uuid or f"GPU-{uuid.uuid5(uuid.NAMESPACE_OID, f'card {index}')}")
            for index, card in enumerate([Card()] * cards if isinstance(cards, int) else cards)
        ]
        settings = {
            "context_bytes": context_bytes,
            "module_bytes": module_bytes,
            "executable_graph_bytes": executable_graph_bytes,
            "pool_chunk_bytes": pool_chunk_bytes,
            "pitch_alignment": pitch_alignment,
            "sm_count": sm_count,
            "threads_per_sm": threads_per_sm,
            "cuda_version": cuda_version,
            "lazy_loading": lazy_loading,
            "private_entry_points": private_entry_points,
            "nvml_pid_offset": nvml_pid_offset,
            "nvml_memory_unsupported": nvml_memory_unsupported,
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "cards").write_text(
            "".join(f"{c.uuid} {c.product} {c.usable_mib} {c.reserved_mib}\n" for c in self.cards)
        )
        (self.folder / "settings").write_text(
            "".join(f"{name} {int(value)}\n" for name, value in settings.items() if value is not None)
        )

    def environment(self, base: Mapping[str, str] | None = None) -> dict[str, str]:
        """A whole environment in which a program finds these cards.

        It extends `base`, which by default is this process's environment without CUDA_VISIBLE_DEVICES.
        """
        if base is None:
            base = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
        path = ":".join(filter(None, [str(self.libraries), base.get("LD_LIBRARY_PATH")]))
        return {**base, "LD_LIBRARY_PATH": path, "TESSERA_SIM_GPU": str(self.folder)}

    def used_bytes(self, index: int = 0) -> int:
        """What living processes hold on a card, contexts included."""
        return self._ask("used", index)

    def peak_bytes(self, index: int = 0) -> int:
        """The most that they have held at one instant."""
        return self._ask("peak", index)

    def reset_peak(self, index: int = 0) -> None:
        """Lowers the peak to what is held now."""
        self._ask("reset-peak", index)

    def _ask(self, question: str, index: int) -> int:
        command = [str(self.libraries / "card-usage"), question, str(index)]
        return int(subprocess.check_output(command, env=self.environment()))
