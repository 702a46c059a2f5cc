"""Evaluation: deterministic samples, inpainting methods, metrics and reports."""
