"""Simulated NVIDIA cards: see docs/simulated-gpu.md."""

from .machine import Card, Machine

__all__ = ["Card", "Machine"]
