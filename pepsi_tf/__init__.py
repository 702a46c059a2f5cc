"""PEPSI: Fast Image Inpainting with Parallel Decoding Network (Sagong et al., CVPR 2019)."""

import inpaint_core  # noqa: F401  # selects the Keras backend before a submodule imports Keras
