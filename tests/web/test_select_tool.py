"""The select tool: its routes with a fake model, and its page with the real one."""

import numpy as np
import pytest
from fastapi.testclient import TestClient

from inpaint_tf import selection
from inpaint_tf.web.app import create_app
from tests.helpers import SAMPLE_DIRECTORY
from tests.test_selection import BODY, GROUND, SHELL
from tests.web.api_client import DOT_REQUEST, RemoteImage, assert_error
from tests.web.browsers import INPAINTED


@pytest.fixture
def encoded_shapes(monkeypatch):
    """Replaces the model by one that selects a single pixel, and records what it encodes."""
    shapes = []

    class FakeSelector:
        def __init__(self, pixels):
            self.shape = pixels.shape[:2]
            shapes.append(self.shape)

        def select_object(self, x, y, prefer_part):
            mask = np.zeros(self.shape, bool)
            mask[int(y), int(x)] = True
            return mask

    monkeypatch.setattr("inpaint_tf.web.selector_cache.ObjectSelector", FakeSelector)
    return shapes


def test_select_encodes_once_until_point_is_on_inpainted_pixel(fake_inpainter, encoded_shapes):
    app = create_app(fake_inpainter, preload_selection=True)
    image = RemoteImage(TestClient(app, "http://127.0.0.1"))
    assert encoded_shapes == [(61, 83)]
    image.apply_edit("fill", DOT_REQUEST)
    image.apply_edit("extend", {"margins": [5, 7, 0, 0]})
    for (x, y), encoding_count in [((50, 9), 1), ((60, 9), 1), ((20, 20), 2), ((-2, -3), 2)]:
        stroke = image.post("select", {"point": [x, y]}).json()
        assert (stroke["tool"], stroke["points"]) == ("spans", [[x, y], [x + 1, y]])
        assert len(encoded_shapes) == encoding_count


def test_select_point_outside_image_returns_400(client):
    assert_error(RemoteImage(client).post("select", {"point": [83, 0]}), 400, "inside the 83x61")


@pytest.mark.slow
def test_select_tool_without_extra_shows_install_command(page, monkeypatch):
    monkeypatch.setattr(selection, "is_selection_installed", lambda: False)
    monkeypatch.setattr(selection, "_load_model", selection._load_model.__wrapped__)
    page.press_keys("s")
    page.wait_until_idle()
    assert "pip install '.[select]'" in page.wait_for_message()


@pytest.mark.slow
def test_select_tool_real_model_adds_subtracts_and_inpaints(empty_page):
    def list_painted_points():
        page.wait_until_idle()
        return [point for point in (SHELL, BODY, GROUND) if page.is_painted(point)]

    page = empty_page
    page.open_file(SAMPLE_DIRECTORY / "snail.jpg")
    page.press_keys("s")
    page.draw_stroke(SHELL)
    assert list_painted_points() == [SHELL, BODY]
    page.draw_stroke(BODY)
    assert list_painted_points() == [SHELL]
    page.undo_step()
    page.click_button("Fill")
    assert page.read_displayed_colors(SHELL, BODY) == [INPAINTED, INPAINTED]
