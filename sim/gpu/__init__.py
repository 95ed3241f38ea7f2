"""Simulated NVIDIA cards: see docs/simulated-gpu.md."""

from .machine import Card, CgroupLimit, Holder, Machine

__all__ = ["Card", "CgroupLimit", "Holder", "Machine"]
