"""Structure-Aware Image Inpainting with Two Parallel Streams."""

import inpaint_core  # noqa: F401  # selects the Keras backend before a submodule imports Keras
