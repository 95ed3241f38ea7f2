"""Benchmarks on a real API server. Run one with `scripts/python -m bench.NAME --help`."""
