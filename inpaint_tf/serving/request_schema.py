"""The inputs of each signature, and the limits on a request. This imports no TensorFlow."""

import dataclasses

from inpaint_core.errors import UserError
from inpaint_core.image_io.decoding import MAX_PIXELS

PIXEL_INPUTS = "image", "mask", "avoid", "seed", "dilate"
ENCODED_INPUTS = "image_bytes", "mask_bytes", "avoid_bytes", "seed", "jpeg_quality", "dilate"
# TF Serving has no optional inputs, so each set of options has its own signature.
SIGNATURE_INPUTS = {
    "serving_default": PIXEL_INPUTS[:2],
    "encoded": ENCODED_INPUTS[:2],
    "with_options": PIXEL_INPUTS[:-1],
    "encoded_with_options": ENCODED_INPUTS[:-1],
    "with_dilation": PIXEL_INPUTS,
    "encoded_with_dilation": ENCODED_INPUTS,
}
# The server optimizes each signature's graph separately, which dominates its start-up time.
DEFAULT_SIGNATURES = "serving_default", "encoded", "with_options", "encoded_with_options"


@dataclasses.dataclass(frozen=True)
class RequestLimits:
    """A request above either limit is refused before any of its images is decoded."""

    max_request_images: int = 64
    max_request_megapixels: float = 50  # the sum over its images

    def __post_init__(self) -> None:
        if not 1 <= self.max_request_images <= 10**6:
            raise UserError(
                f"`max_request_images` must be from 1 to 1000000, got {self.max_request_images}."
            )
        if not 1 <= self.max_request_megapixels <= 10**6:
            raise UserError(
                "`max_request_megapixels` must be from 1 to 1000000, got "
                f"{self.max_request_megapixels}."
            )

    @property
    def max_request_pixels(self) -> int:
        return round(self.max_request_megapixels * 10**6)

    @property
    def max_image_pixels(self) -> int:
        return min(self.max_request_pixels, MAX_PIXELS)
