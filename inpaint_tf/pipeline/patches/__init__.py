"""Patch-based synthesis: redraws a hole from small patches of the known image."""
