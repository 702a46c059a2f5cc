"""Small images, and a client for the editor's routes."""

import io

import numpy as np
from PIL import Image

from inpaint_core.image_io.image_file import ImageFile

NOISE = np.random.default_rng(0).integers(0, 256, (61, 83, 3), np.uint8)
DOT_REQUEST = {"strokes": [{"tool": "brush", "size": 9, "points": [[20, 20]]}]}


def encode_image(pixels, format="PNG", **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def decode_response(response):
    return ImageFile.from_bytes(response.raise_for_status().content, "response").pixels


def assert_error(response, status_code, message):
    assert response.status_code == status_code, response.text
    assert message in response.json()["detail"]


class RemoteImage:
    """Opens an image on the server, and tracks its version."""

    def __init__(self, client, contents=None, name="noise.png"):
        self.client = client
        contents = contents or encode_image(NOISE)
        response = client.post("/api/photos", params={"name": name}, content=contents)
        self.state = response.raise_for_status().json()

    def get_url(self, route):
        return f"/api/photos/{self.state['id']}/{self.state['version']}/{route}"

    def get(self, route, **query):
        return self.client.get(self.get_url(route), params=query)

    def post(self, route, body=None):
        return self.client.post(self.get_url(route), json=body)

    def apply_edit(self, route, body=None):
        self.state = self.post(route, body).raise_for_status().json()

    def fetch_pixels(self):
        return decode_response(self.get("file"))

    def fetch_mask(self, body=None):
        return decode_response(self.post("mask", body or {}))[..., 0] > 0
