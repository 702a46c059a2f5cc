"""Inpainting of image files, and jobs over directories of them."""
