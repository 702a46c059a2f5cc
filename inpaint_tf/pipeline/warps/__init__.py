"""Continues lines and repeats across a hole with locally fitted warps of the known image."""
