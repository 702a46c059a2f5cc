"""The stateless route, POST /api/inpaint."""

import numpy as np
import pytest

from tests.helpers import SAMPLE_DIRECTORY, run_command
from tests.image_io.hdr_samples import BASE, MASK, create_gains, create_ultra_hdr
from tests.image_io.test_gain_map import create_mpo
from tests.web.api_client import NOISE, assert_error, decode_response, encode_image

IMAGE_FILES = {"image": encode_image(NOISE)}


@pytest.mark.parametrize(
    ("suffix", "is_mask_empty", "fields"),
    [
        ("jpg", False, {}),
        ("jpg", True, {}),
        ("bmp", False, {"dilate": 3, "seed": 2, "extend": "9,0,0,0", "box": "-20,-20,0,0"}),
        ("bmp", False, {"invert_mask": True, "allow_large_mask": True}),
    ],
)
def test_inpaint_valid_form_matches_command_output(
    client, fake_inpainter, monkeypatch, tmp_path, suffix, is_mask_empty, fields
):
    monkeypatch.setattr("inpaint_tf.commands.runner.load_inpainter", lambda *_: fake_inpainter)
    image, mask = SAMPLE_DIRECTORY / "beetle.jpg", tmp_path / "mask.png"
    output = tmp_path / f"output.{suffix}"
    mask.write_bytes(encode_image(np.pad(np.full((99, 99), not is_mask_empty), 100)))
    assert run_command("inpaint", image=image, mask=mask, output=output, **fields) is None
    files = {"image": image.read_bytes(), "mask": mask.read_bytes()}
    response = client.post("/api/inpaint", files=files, data={**fields, "format": suffix})
    assert response.content == output.read_bytes()


def test_inpaint_repeated_box_field_inpaints_each_box(client):
    response = client.post("/api/inpaint", files=IMAGE_FILES, data={"box": ["0,0,2,2", "5,5,8,8"]})
    assert (decode_response(response) != NOISE).any(-1).sum() == 2 * 2 + 3 * 3


@pytest.mark.parametrize(
    ("image", "mask", "suffix", "expected"),
    [
        (create_ultra_hdr(create_gains()), MASK, "png", "HDR gain map"),
        (create_ultra_hdr(create_gains()), np.zeros_like(MASK), "png", "HDR gain map"),
        (create_ultra_hdr(create_gains()), MASK, "jpg", None),
        (create_mpo(BASE), MASK, "jpg", "other stereo or multi-angle views"),
        (create_mpo(BASE), np.zeros_like(MASK), "jpg", None),  # the upload is returned as it is
    ],
    ids=["hdr_to_png", "unchanged_hdr_to_png", "hdr_to_jpeg", "stereo", "unchanged_stereo"],
)
def test_inpaint_names_dropped_content_in_header(client, image, mask, suffix, expected):
    files = {"image": image, "mask": encode_image(mask)}
    response = client.post("/api/inpaint", files=files, data={"format": suffix})
    assert (response.status_code, response.headers.get("Inpaint-Losses")) == (200, expected)


@pytest.mark.parametrize(
    ("files", "fields", "message"),
    [
        ({}, {"image": "a.png"}, "multipart"),
        ({"mask": encode_image(NOISE)}, {}, "image: Field required"),
        ({"image": ("/home/me/a.png", b"text")}, {}, "Cannot read a.png"),
        (IMAGE_FILES, {"mask": "mask.png"}, "-F mask=@"),
        (IMAGE_FILES, {"dilation": 3}, "dilation: Extra"),
        (IMAGE_FILES, {"format": "exe"}, "one of png, jpg"),
        (IMAGE_FILES, {"dilate": "nan"}, "dilate must be finite and >= 0, got nan"),
        (IMAGE_FILES, {"dilate": -3}, "dilate must be"),
        (IMAGE_FILES, {"dilate": "9" * 400}, "dilate must be"),
        (IMAGE_FILES, {"seed": "9" * 400}, "seed must be"),
        (IMAGE_FILES, {"seed": "9" * 5000}, "seed"),
        (IMAGE_FILES, {"box": "0,0,9," + "9" * 400}, "box must be"),
        (IMAGE_FILES, {"select": ["1,1", "83,0"]}, "select must be inside"),
        (IMAGE_FILES, {"extend": "0,0,9," + "9" * 400}, "extend must be"),
        (IMAGE_FILES, {"invert_mask": True, "box": "0,0,9,9"}, "invert_mask requires"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_inpaint_invalid_form_returns_400(client, files, fields, message):
    assert_error(client.post("/api/inpaint", files=files, data=fields), 400, message)
