"""Benchmarks against other runtimes and reference implementations: `python -m benchmarks`."""
