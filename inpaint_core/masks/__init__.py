"""Mask binarization, preprocessing and random generators."""
