"""Unoptimized implementations that tests and benchmarks compare the library with."""
