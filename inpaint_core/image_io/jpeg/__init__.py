"""JPEG at the level of segments and blocks."""
