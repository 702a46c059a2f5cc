"""The stateful routes under /api/photos."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from inpaint_core.image_io.image_file import ImageFile
from inpaint_tf.web import edit_cache, edit_session
from inpaint_tf.web.canvas import Box
from inpaint_tf.web.strokes import Stroke, rasterize_strokes
from tests.helpers import ROOT, SAMPLE_DIRECTORY
from tests.image_io import hdr_samples
from tests.web.api_client import (
    DOT_REQUEST,
    NOISE,
    RemoteImage,
    assert_error,
    decode_response,
    encode_image,
)
from tests.web.fake_server import get_seed_color


@pytest.mark.parametrize("seed", range(3))
def test_history_random_edits_match_full_snapshots(client, seed):
    rng, image = np.random.default_rng(seed), RemoteImage(client)
    snapshots, index = [(NOISE, np.zeros(NOISE.shape[:2], bool), None)], 0
    for version in range(1, 25):
        before, cumulative_mask, mask = snapshots[index]
        can_undo, can_redo = index > 0, index < len(snapshots) - 1
        route = rng.choice(["fill", *["retry", "undo"] * can_undo, *["redo"] * can_redo])
        body = {"seed": version % 6}
        if route == "fill":
            left, top = rng.integers(-10, 50, 2).tolist()
            body["strokes"] = [{"tool": "box", "points": [[left + 40, top], [left, top + 20]]}]
            mask = np.zeros_like(cumulative_mask)
            mask[max(top, 0) : top + 20, max(left, 0) : left + 40] = True
        if route in ("fill", "retry"):
            inpainted = np.where(mask[..., None], get_seed_color(body["seed"]), before)
            snapshots[index + 1 :] = [(inpainted, cumulative_mask | mask, mask)]
        index += -1 if route == "undo" else 1
        image.apply_edit(route, body)

        after = image.fetch_pixels().copy()
        np.testing.assert_array_equal(after, snapshots[index][0])
        np.testing.assert_array_equal(image.fetch_mask(), snapshots[index][1])
        changed = Box(**image.state["changed"]).slices
        after[changed] = before[changed]
        np.testing.assert_array_equal(after, before)
        assert (image.state["version"], image.state["can_undo"]) == (version, index > 0)


@pytest.mark.parametrize("shrink", [1, 2, 8])
def test_preview_aligned_box_matches_crop_of_full_preview(client, shrink):
    image = RemoteImage(client)
    query = {"left": 0, "top": 0, "right": 83, "bottom": 61, "shrink": shrink}
    before = decode_response(image.get("picture", **query))
    assert before[0, 0] == pytest.approx(NOISE[:shrink, :shrink].mean((0, 1)), abs=1)
    image.apply_edit("fill", DOT_REQUEST)
    after = decode_response(image.get("picture", **query))
    crop = decode_response(image.get("picture", **query | {"left": 16, "top": 8}))
    np.testing.assert_array_equal(crop, after[8 // shrink :, 16 // shrink :])
    assert (after != before).any()
    original = decode_response(image.get("picture", **query, original=True))
    np.testing.assert_array_equal(original, before)


def test_open_rotated_jpeg_applies_orientation_and_keeps_profile(client):
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[ExifTags.Base.Orientation] = 6
    contents = encode_image(NOISE, "JPEG", exif=exif, icc_profile=profile)
    image = RemoteImage(client, contents, r"C:\Users\me\IMG.JPEG")
    assert [image.state[key] for key in ("name", "width", "height")] == ["IMG.JPEG", 61, 83]
    assert next(iter(image.state["formats"].items())) == ("jpeg", "JPEG")
    preview = image.get("picture", left=0, top=0, right=61, bottom=83)
    expected = np.rot90(Image.open(io.BytesIO(contents)), -1)
    np.testing.assert_array_equal(decode_response(preview), expected)
    for response in (preview, image.get("file")):
        assert Image.open(io.BytesIO(response.content)).info["icc_profile"] == profile
    for suffix, format in image.state["formats"].items():
        assert ImageFile.from_bytes(image.get("file", format=suffix).content, "").format == format


@pytest.mark.parametrize("channel_count", [1, 2, 3, 4])
def test_16_bit_image_has_8_bit_preview_and_16_bit_download(client, channel_count):
    pixels = np.random.default_rng(0).integers(0, 2**16, (61, 83, channel_count), np.uint16)
    contents = ImageFile.from_bytes(encode_image(NOISE), "").replace_pixels(pixels).encode("PNG")
    image = RemoteImage(client, contents)
    mask = image.fetch_mask(DOT_REQUEST)
    image.apply_edit("fill", DOT_REQUEST)
    np.testing.assert_array_equal((image.fetch_pixels() != pixels).any(-1), mask)
    preview = decode_response(image.get("picture", left=40, top=0, right=83, bottom=61))
    np.testing.assert_allclose(preview, pixels[:, 40:] / 257, atol=0.51)


def test_retry_earlier_seed_reuses_result_unless_avoid_mask_differs(client, fake_inpainter):
    image = RemoteImage(client)
    image.apply_edit("fill", DOT_REQUEST)
    for seed in (1, 2, 0, 1):
        image.apply_edit("retry", {"seed": seed})
        assert image.fetch_pixels()[20, 20].tolist() == get_seed_color(seed)
    assert fake_inpainter.seeds == [0, 1, 2]
    image.apply_edit("retry", {"seed": 0, **create_stroke_request("avoid", [50, 5], [50, 9])})
    assert fake_inpainter.seeds == [0, 1, 2, 0]
    assert fake_inpainter.avoid_masks[-1][7, 48:52].any()


def test_extend_keeps_stroke_coordinates_and_is_undoable(client):
    image = RemoteImage(client)
    dot_mask = image.fetch_mask(DOT_REQUEST)
    image.apply_edit("extend", {"margins": [5, 7, 0, 2]})
    assert [image.state[key] for key in ("width", "height", "origin")] == [88, 70, [5, 7]]
    image.apply_edit("retry", {"seed": 1})
    image.apply_edit("fill", DOT_REQUEST | {"seed": 1})
    padding = (7, 2), (5, 0)
    mask = np.pad(dot_mask, padding, constant_values=True)
    expected = np.where(mask[..., None], get_seed_color(1), np.pad(NOISE, (*padding, (0, 0))))
    for route, pixels, expected_mask in [("undo", NOISE, False), ("redo", expected, mask)]:
        for _ in range(3):
            image.apply_edit(route)
        np.testing.assert_array_equal(image.fetch_pixels(), pixels)
        np.testing.assert_array_equal(image.fetch_mask(), expected_mask)


@pytest.mark.parametrize("channel_count", [1, 2, 3, 4])
def test_layer_is_transparent_outside_inpainted_pixels(client, channel_count):
    pixels = np.random.default_rng(0).integers(0, 256, (61, 83, channel_count), np.uint8)
    image = RemoteImage(client, encode_image(pixels.squeeze()))
    image.apply_edit("fill", DOT_REQUEST)
    layer, mask = decode_response(image.get("layer")), image.fetch_mask()
    assert not layer[~mask].any()
    assert (layer[mask, -1] == 255).all()
    np.testing.assert_array_equal(layer[mask, :channel_count], image.fetch_pixels()[mask])


def test_import_mask_on_extended_canvas_round_trips(client):
    image = RemoteImage(client)
    image.apply_edit("extend", {"margins": [5, 7, 0, 0]})
    mask = np.random.default_rng(0).random((68, 88)) < 0.3
    stroke = client.post(image.get_url("import_mask"), content=encode_image(mask)).json()
    actual = image.fetch_mask({"strokes": [stroke]})
    np.testing.assert_array_equal(actual, mask | image.fetch_mask())


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"text", "Cannot read mask"),
        (encode_image(np.eye(9, dtype=bool)), "aspect ratio"),
        (encode_image(np.zeros((61, 83), bool)), "got 0"),
    ],
    ids=["text", "square", "empty"],
)
def test_import_mask_invalid_file_returns_400(client, contents, message):
    url = RemoteImage(client).get_url("import_mask")
    assert_error(client.post(url, content=contents), 400, message)


def test_download_jpeg_keeps_pixels_away_from_edit(client):
    image = RemoteImage(client, contents := encode_image(NOISE, "JPEG"))
    image.apply_edit("fill", DOT_REQUEST)
    expected = ImageFile.from_bytes(contents, "").pixels
    np.testing.assert_array_equal(image.fetch_pixels()[:, 40:], expected[:, 40:])


def test_download_removes_highlight_that_is_only_in_gain_map():
    contents = hdr_samples.create_ultra_hdr(hdr_samples.create_gains(1, 1))
    image = ImageFile.from_bytes(contents, "")
    session = edit_session.EditSession(image, "", lambda pixels, *_, **__: pixels.copy())
    session.inpaint_strokes(0, [Stroke.from_mask(hdr_samples.MASK, (0, 0))], seed=0)
    gains, _ = hdr_samples.split_ultra_hdr(session.canvas.image.encode("JPEG"))
    np.testing.assert_allclose(gains, hdr_samples.BACKGROUND_GAIN, atol=6)


def create_stroke_request(tool, *points):
    return {"strokes": [{"tool": tool, "points": points}]}


@pytest.mark.parametrize(
    ("route", "body", "message"),
    [
        ("fill", {}, "cover no pixel"),
        ("fill", create_stroke_request("brush", [-1e7, 1e7], [1e7, 1e7]), "cover no pixel"),
        ("fill", create_stroke_request("box", [-5, -5], [99, 99]), "whole photo"),
        ("fill", create_stroke_request("pen", [0, 0]), "strokes.0.tool"),
        ("fill", create_stroke_request("brush", [1e30, 0]), "points.0.0"),
        ("fill", create_stroke_request("brush", [10**400, 0]), "points.0.0"),
        ("fill", {"strokes": DOT_REQUEST["strokes"] * 10_001}, "at most 10000"),
        ("fill", DOT_REQUEST | {"seed": -1}, "seed must be"),
        ("fill", DOT_REQUEST | {"seed": 10**400}, "seed must be"),
        ("extend", {"margins": [0, 0, 0, 0]}, "must be positive"),
        ("extend", {"margins": [-1, 0, 0, 0]}, "margins.0"),
        ("extend", {"margins": [10**400, 0, 0, 0]}, "margins.0"),
        ("extend", {"margins": [10**9, 0, 0, 0]}, "megapixels"),
        ("retry", {"seed": 1}, "no fill to try again"),
        ("undo", None, "no fill to undo"),
        ("redo", None, "no fill to redo"),
    ],
)
def test_edit_invalid_request_returns_400_and_keeps_image(client, route, body, message):
    image = RemoteImage(client)
    assert_error(image.post(route, body), 400, message)
    np.testing.assert_array_equal(image.fetch_pixels(), NOISE)


@pytest.mark.parametrize("name", ["left", "right", "shrink"])
def test_preview_400_digit_value_returns_400(client, name):
    query = {"left": 0, "top": 0, "right": 9, "bottom": 9, name: 10**400}
    assert_error(RemoteImage(client).get("picture", **query), 400, name)


def test_fill_internal_error_hides_paths_and_keeps_session(client, fake_inpainter, monkeypatch):
    image = RemoteImage(client)
    with monkeypatch.context() as patch:
        patch.setattr(fake_inpainter.unblocked, "wait", lambda _: (ROOT / "missing").read_text())
        response = image.post("fill", DOT_REQUEST)
    assert_error(response, 500, "FileNotFoundError")
    assert str(ROOT) not in response.text
    image.apply_edit("fill", DOT_REQUEST)


def test_cache_over_limit_evicts_least_recent_session_and_oldest_step(client, monkeypatch):
    monkeypatch.setattr(edit_cache, "MAX_CACHE_BYTES", 6 * NOISE.nbytes)
    monkeypatch.setattr(edit_session, "MAX_HISTORY_BYTES", 1)
    active, idle = RemoteImage(client), RemoteImage(client)
    active.apply_edit("fill", DOT_REQUEST)
    active.apply_edit("fill", DOT_REQUEST)
    newest = RemoteImage(client)
    assert [image.get("file").status_code for image in (active, idle, newest)] == [200, 404, 200]
    active.apply_edit("undo")
    assert not active.state["can_undo"]
    assert active.fetch_mask().any()
    client.delete(f"/api/photos/{active.state['id']}")
    assert active.get("file").status_code == 404


@pytest.mark.slow
def test_retry_real_inpainter_matches_same_seed_on_original(inpainter):
    image = ImageFile.read(SAMPLE_DIRECTORY / "komodo.jpg")
    session = edit_session.EditSession(image, "komodo.jpg", inpainter)
    strokes = [Stroke(tool="brush", size=90, points=[(200, 600)])]
    session.inpaint_strokes(0, strokes, seed=0)
    session.retry_inpainting(1, [], seed=1)
    expected = inpainter(image.pixels, rasterize_strokes(strokes, image.pixels.shape[:2]), seed=1)
    np.testing.assert_array_equal(session.canvas.pixels, expected)
