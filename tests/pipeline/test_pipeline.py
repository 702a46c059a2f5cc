"""The whole pipeline. The bounds are meant to hold for any well-trained weights."""

import cv2
import numpy as np
import pytest

from inpaint_core.image_io.decoding import read_rgb
from inpaint_core.metrics.pixel_metrics import compute_fine_detail, compute_psnr
from inpaint_tf import Inpainter
from tests.helpers import SAMPLE_DIRECTORY
from tests.pipeline.samples import (
    compute_edge_step,
    create_box_mask,
    create_disk_mask,
    generate_lattice,
    generate_texture,
)

pytestmark = pytest.mark.slow

SOIL = read_rgb(SAMPLE_DIRECTORY / "snail.jpg")[380:820, 60:460]
MAGENTA = np.uint8([255, 0, 255])
SIDE_LENGTHS = 256, 257, 600  # on both sides of the training size


def create_line_mask(image, width):
    mask = np.zeros(image.shape[:2], np.uint8)
    return cv2.line(mask, (60, 60), (340, 300), 1, width).view(bool)


def add_grain(image):
    return cv2.add(image, np.random.default_rng(0).integers(16, size=image.shape, dtype=np.uint8))


def test_gradient_has_no_seam_or_color_bias(inpainter):
    image = np.linspace([70, 130, 200], [150, 190, 240], 900)[:, None].repeat(1200, 1)
    image, mask = image.astype(np.uint8), create_disk_mask(image, 200)
    error = inpainter(image, mask).astype(int) - image
    assert np.abs(error[mask & ~create_disk_mask(image, 197)]).mean() < 1
    assert np.abs(error[mask].mean(0)).max() < 2


@pytest.mark.parametrize("scale", [1, 4])
def test_texture_keeps_detail_and_has_no_edge(inpainter, scale):
    """At scale 4 the search is downsampled, so the grain must come from detail upsampling."""
    image = add_grain(cv2.resize(SOIL, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC))
    mask = create_disk_mask(image, 70 * scale)
    output = inpainter(image, mask)
    assert 0.6 < compute_fine_detail(output, mask) / compute_fine_detail(image, mask) < 1.4
    assert compute_edge_step(output, mask) / compute_edge_step(image, mask) < 1.2


@pytest.mark.parametrize(("period", "angle"), [(32, 0), (27.5, 0.4), (45, 0.1)])
def test_lattice_keeps_phase(inpainter, period, angle):
    image, mask = generate_lattice(period, angle)
    assert compute_psnr(inpainter(image, mask), image, mask) > 28


@pytest.mark.parametrize("scale", [1, 4])
def test_lattice_in_perspective_keeps_phase(inpainter, scale):
    image, mask = generate_lattice(36, 0.3, perspective=1e-3)
    image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    mask = mask.repeat(scale, 0).repeat(scale, 1)
    assert compute_psnr(inpainter(image, mask), image, mask) > 25


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("center", [(170, 300), (205, 215), (440, 250)])
def test_object_beside_hole_is_not_copied_along_horizon(inpainter, center, seed):
    """Blue exceeds red in every pixel of the sky, the shore and the water."""
    rows = np.arange(480)[:, None, None]
    colors = np.select([rows < 165, rows < 190], [(190, 225, 250), (20, 70, 50)], (50, 110, 160))
    image = (colors + (generate_texture(480, 640, 1, 1.2) - 128.0) / 7).clip(0, 255)
    image = cv2.ellipse(image.astype(np.uint8), center, (14, 45), 0, 0, 360, (235, 150, 110), -1)
    mask = create_box_mask(image, 240, 120, 380, 370)
    output = inpainter(image, mask, seed=seed).astype(int)
    assert (output[..., 0] - output[..., 2])[mask].max() < 10


@pytest.mark.parametrize("angle", [0.15, 0.7, 1.3])
def test_single_edge_stays_straight(inpainter, angle):
    y, x = np.mgrid[-250:250, -300:300]
    is_bright = y * np.cos(angle) + x * np.sin(angle) > 25
    image = np.where(is_bright[..., None], (200, 190, 170), (40, 60, 90))
    image = np.uint8(image + (generate_texture(500, 600, 1, 1.5) - 128.0) / 5)
    mask = create_disk_mask(image, 110)
    is_misplaced = (inpainter(image, mask)[..., 0] > 120) != is_bright
    assert is_misplaced.sum() / 214 < 2  # the mean displacement along the chord, in pixels


def test_extension_continues_lattice(inpainter):
    """Extrapolation drifts by a pixel or two, so this compares the dots' overlap."""
    image, _ = generate_lattice(32, 0)
    mask = create_box_mask(image, 570, 0, 640, 512)
    actual, expected = (pixels[mask, 0] < 130 for pixels in (inpainter(image, mask), image))
    assert (actual & expected).sum() / (actual | expected).sum() > 0.75


def test_extension_copies_no_sky_below_horizon(inpainter):
    colors = np.where(np.arange(500)[:, None, None] < 250, (90, 140, 220), (110, 100, 30))
    image = (colors + (generate_texture(500, 800, 1) - 128.0) / 2).clip(0, 255).astype(np.uint8)
    output = inpainter(image, create_box_mask(image, 640, 0, 800, 500)).astype(int)
    assert (output[300:, :, 2] < output[300:, :, 0]).all()


@pytest.mark.parametrize("side_length", SIDE_LENGTHS)
class TestExactResults:
    def test_gray_content_gets_no_chroma(self, inpainter, side_length):
        image = generate_texture(side_length, side_length, 1).repeat(3, -1)
        assert not np.ptp(inpainter(image, create_box_mask(image, 80, 80, 150, 140)), -1).any()

    @pytest.mark.parametrize("color", [np.uint8([20, 60, 200]), np.uint16([5001, 15500, 51234])])
    def test_flat_caption_box_gets_its_color(self, inpainter, side_length, color):
        """The box has a margin of 6 pixels around the mask, and texture beyond it."""
        image = generate_texture(side_length, side_length) * (np.iinfo(color.dtype).max / 255)
        image = image.astype(color.dtype)
        image[74:166, 54:206] = color
        mask = create_box_mask(image, 60, 80, 200, 160)
        np.testing.assert_array_equal(inpainter(image, mask), image)


def test_halftone_keeps_contrast_under_thin_strokes(inpainter):
    rows, columns = np.mgrid[:600, :600] * 2 * np.pi / 8
    image = (np.cos(rows + columns) + np.cos(rows - columns) < 0.5) * np.uint8(255)
    mask = np.any([create_box_mask(image, x, 270, x + 6, 330) for x in range(200, 400, 45)], 0)
    assert inpainter(image, mask)[mask].std() / image[mask].std() >= 0.85


def test_scratch_in_grain_has_higher_psnr_than_telea(inpainter):
    image = cv2.resize(read_rgb(SAMPLE_DIRECTORY / "barn.jpg"), None, fx=6, fy=6)
    image = add_grain(image[900:1300, 1500:1900])
    mask = create_line_mask(image, 6)
    baseline = cv2.inpaint(image, mask.view(np.uint8), 3, cv2.INPAINT_TELEA)
    assert compute_psnr(inpainter(image, mask), image, mask) > compute_psnr(baseline, image, mask)


@pytest.mark.parametrize("width", [5, 60])
def test_tight_mask_on_jpeg_leaves_no_chroma_bleed(inpainter, width):
    background = np.random.default_rng(0).integers(100, 120, SOIL.shape, np.uint8)
    mask = create_line_mask(background, width)
    encoded = cv2.imencode(".jpg", np.where(mask[..., None], MAGENTA, background), [1, 85])[1]
    red, green, _ = inpainter(cv2.imdecode(encoded, cv2.IMREAD_COLOR), mask)[mask].mean(0)
    assert abs(red - green) < 5


def test_dense_specks_get_color_from_between_them(inpainter):
    image = read_rgb(SAMPLE_DIRECTORY / "barn.jpg")
    mask = np.random.default_rng(0).random(image.shape[:2]) < 0.7
    error = cv2.blur(inpainter(image, mask).astype(np.float32) - image, (25, 25))
    assert np.abs(error).mean() < 3


def test_dense_dust_gets_texture(inpainter):
    """An independent sample of a texture has twice the squared error of its mean, or 3 dB."""
    image = cv2.resize(read_rgb(SAMPLE_DIRECTORY / "komodo.jpg"), (1150, 1000))
    mask, rng = np.zeros(image.shape[:2], np.uint8), np.random.default_rng(0)
    for x, y, radius in rng.integers([0, 0, 4], [1150, 1000, 12], (100, 3)).tolist():
        cv2.circle(mask, (x, y), radius, 1, -1)
    baseline, mask = cv2.inpaint(image, mask, 3, cv2.INPAINT_TELEA), mask.view(bool)
    output = inpainter(image * ~mask[..., None], mask)
    assert compute_psnr(output, image, mask) > compute_psnr(baseline, image, mask) - 3
    assert compute_fine_detail(output, mask) > 2 * compute_fine_detail(baseline, mask)


@pytest.mark.parametrize("side_length", [256, 400])
def test_seed_determines_output(inpainter, side_length):
    image = SOIL[:side_length, :side_length]
    mask = create_disk_mask(image, 50)
    first, repeated, other = (inpainter(image, mask, seed=seed) for seed in (7, 7, 8))
    np.testing.assert_array_equal(first, repeated)
    assert np.abs(first.astype(int) - other)[mask].mean() > 3


def test_avoided_texture_is_not_copied(inpainter):
    image = np.full((320, 400, 3), 120, np.uint8)
    image[:, :300] = np.random.default_rng(0).integers(60, 180, (320, 300, 1))
    mask, avoid = create_disk_mask(image, 40), create_box_mask(image, 0, 0, 300, 320)
    baseline, output = inpainter(image, mask), inpainter(image, mask, avoid=avoid)
    assert compute_fine_detail(output, mask) < 0.2 * compute_fine_detail(baseline, mask)


def test_avoided_lattice_is_not_continued(inpainter):
    image, (y, x) = np.full((400, 400, 3), 120, np.uint8), np.indices((400, 400))
    mask, dots = create_disk_mask(image, 60), (y % 50 < 8) & (x % 50 < 8)
    image[dots] = MAGENTA
    baseline, output = inpainter(image, mask), inpainter(image, mask, avoid=dots)
    interior = create_disk_mask(image, 45)
    assert baseline[interior, 1].min() < 30
    assert output[interior, 1].min() > 90


def test_network_only_copies_no_detail():
    image = np.random.default_rng(0).integers(60, 180, (600, 600, 3), np.uint8)
    mask = create_disk_mask(image, 90)
    output = Inpainter.load(network_only=True)(image, mask)
    assert compute_fine_detail(output, mask) < 0.2 * compute_fine_detail(image, mask)


def test_16_bit_image_gets_16_bit_detail(inpainter):
    """The texture is within one 8-bit level."""
    image = np.random.default_rng(0).integers(30000, 30200, (300, 320, 3), np.uint16)
    inpainted = inpainter(image, mask := create_disk_mask(image, 40))[mask]
    assert len(np.unique(inpainted)) > 100
    assert abs(inpainted.mean() - 30100) < 257


@pytest.mark.parametrize("scale", [1, 5])
class TestAlpha:
    """At scale 1 the generator runs alone, and at scale 5 with patches and warps."""

    @pytest.fixture
    def image(self, scale):
        return np.full((64 * scale, 96 * scale, 4), [*SOIL[0, 0], 0], np.uint8)

    @pytest.fixture
    def mask(self, image, scale):
        return create_box_mask(image, 8 * scale, 16 * scale, 40 * scale, 32 * scale)

    def test_text_on_transparency_becomes_transparent(self, inpainter, image, mask, scale):
        image[48 * scale :, :, 3] = 255
        image[20 * scale : 28 * scale, 12 * scale : 36 * scale : 2, 3] = 255
        assert not inpainter(image, mask)[mask, 3].any()

    def test_erased_hole_matches_opaque_image(self, inpainter, image, mask):
        image[~mask, 3] = 255
        output = inpainter(image, mask)
        assert (output[..., 3] == 255).all()
        np.testing.assert_array_equal(output[..., :3], inpainter(image[..., :3], mask))

    def test_color_under_zero_alpha_is_not_read(self, inpainter, image, mask, scale):
        image[..., :3] = generate_texture(*mask.shape, sigma=12)[:, :1]  # stripes, for the warps
        image[:, : 40 * scale, 3] = 255
        other = image.copy()
        other[:, 40 * scale :, :3] = MAGENTA
        np.testing.assert_array_equal(inpainter(image, mask)[mask], inpainter(other, mask)[mask])
