"""The page's history, tries, downloads and image list: no action loses the user's work."""

import numpy as np
import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from inpaint_core.image_io.image_file import ImageFile
from tests.helpers import SAMPLE_DIRECTORY
from tests.image_io.hdr_samples import create_gains, create_ultra_hdr
from tests.web.api_client import NOISE, encode_image
from tests.web.browsers import (
    BLUE,
    GRAY,
    INPAINTED,
    LEFT,
    MIDDLE,
    RIGHT,
    get_colors,
    start_blocked_inpainting,
)
from tests.web.fake_server import get_seed_color, wait_until

pytestmark = pytest.mark.slow


def test_unload_with_unsaved_work_in_any_image_is_blocked(page, write_image):
    assert not page.is_unload_blocked()
    page.draw_stroke(LEFT)
    assert page.is_unload_blocked()
    page.click_button("Fill")
    page.download_pixels()
    assert not page.is_unload_blocked()
    page.click_button("Try again")
    page.open_file(write_image("blue.png", BLUE))
    assert page.is_unload_blocked()


def test_image_list_keeps_work_and_skips_invalid_files(page, write_image, tmp_path):
    page.draw_stroke(LEFT)
    (invalid_file := tmp_path / "invalid.png").write_text("text")
    page.choose_file(write_image("a.png", BLUE), invalid_file, write_image("b.png", GRAY))
    page.wait_for_image("a.png")
    assert page["#image-index"].text == "2 of 4"
    page.inpaint_stroke(RIGHT)
    page.press_keys(Keys.PAGE_DOWN)
    page.wait_for_image("b.png")
    assert "invalid.png" in page.wait_for_message()
    assert page["#image-index"].text == "3 of 3"
    page.click_button("Close this photo")
    assert page.read_displayed_colors(LEFT, RIGHT) == [BLUE, INPAINTED]
    page.click_button("Close this photo")
    page.browser.switch_to.alert.dismiss()
    page.click_button("Previous photo")
    page.wait_for_image("gray.png")
    assert page.is_painted(LEFT)
    assert page["#image-index"].text == "1 of 2"


@pytest.mark.parametrize("label", ["Try again", "Fill"])
def test_inpainting_after_undo_uses_new_seed_for_undone_strokes(page, label):
    page.inpaint_stroke(LEFT)
    page.inpaint_stroke(RIGHT)
    page.undo_step()
    page.click_button(label)
    assert page.read_displayed_colors(LEFT, RIGHT) == [INPAINTED, get_seed_color(1)]
    page.click_button("Previous try")
    assert page.read_displayed_colors(LEFT, RIGHT) == [INPAINTED, INPAINTED]


def test_attempts_are_numbered_and_selectable_without_recomputation(page, server):
    page.inpaint_stroke(LEFT)
    assert not page["#attempts"].is_displayed()
    for keys, index, count in [("tt", 2, 3), (",,,", 0, 3), (".", 1, 3), ("t", 3, 4)]:
        page.press_keys(*keys)
        assert page.read_displayed_colors(LEFT) == [get_seed_color(index)]
        assert page["#attempt-index"].text == f"Try {index + 1} of {count}"
    assert server.inpainter.seeds == [0, 1, 2, 3]


def test_retry_real_inpainter_small_image_changes_pixels(page, server, inpainter, write_image):
    server.stop()
    server.inpainter = inpainter
    server.start()
    pixels = ImageFile.read(SAMPLE_DIRECTORY / "gravel.jpg").pixels[:200, :200]
    page.open_file(write_image("small.png", pixels))
    page.inpaint_stroke((80, 100), (120, 100))
    first_attempt = page.download_pixels()
    page.click_button("Try again")
    assert (page.download_pixels() != first_attempt).any()


def test_retry_undo_and_redo_during_first_fill_are_queued(page, server):
    start_blocked_inpainting(page, server)
    page.press_keys("t")
    page.undo_step()
    page.press_keys("z", modifiers=[Keys.CONTROL, Keys.SHIFT])
    server.inpainter.unblocked.set()
    assert page.read_displayed_colors(LEFT) == [get_seed_color(1)]


def test_escape_cancels_queued_retries_but_not_strokes(page, server):
    start_blocked_inpainting(page, server)
    page.press_keys("t", "t")
    page.draw_stroke(RIGHT)
    page.press_keys(Keys.ESCAPE)
    server.inpainter.unblocked.set()
    assert page.read_displayed_colors(LEFT) == [INPAINTED]
    assert server.inpainter.seeds == [0]
    assert page.is_painted(RIGHT)


def test_server_stopped_during_fill_keeps_image_and_strokes(empty_page, server, write_image):
    page = empty_page
    page.open_file(write_image("wide.png", np.tile(GRAY, (300, 1100, 1))))
    before = page.read_canvas()
    start_blocked_inpainting(page, server)
    server.uvicorn.should_exit = True
    wait_until(lambda: not server.uvicorn.servers[0].is_serving())
    server.inpainter.unblocked.set()
    assert "Start inpaint-web again" in page.wait_for_message()
    np.testing.assert_array_equal(page.read_canvas(), before)
    assert page.is_painted(LEFT)


def test_restore_keeps_extension_and_redo_stack(page, server):
    extend_canvas(page, right=100)
    page.inpaint_stroke(LEFT)
    page.undo_step()
    page.wait_until_idle()
    server.stop()
    server.start()
    page.click_button("Fill")
    page.wait_for_message()
    page["#notification-action"].click()
    page.click_button("Redo")
    expected = [INPAINTED, GRAY, INPAINTED]
    assert get_colors(page.download_pixels(), LEFT, RIGHT, (450, 150)) == expected


def test_download_with_pending_strokes_shows_notification(page):
    page.draw_stroke(LEFT)
    page.request_download()
    assert "not filled" in page.wait_for_message()
    page["#notification-action"].click()
    assert (page.read_download() == GRAY).all()


def test_download_menu_warns_if_format_loses_gain_map(empty_page, tmp_path):
    page, file = empty_page, tmp_path / "hdr.jpg"
    file.write_bytes(create_ultra_hdr(create_gains(1, 1)))
    page.open_file(file)
    extend_canvas(page, left=10)
    page.click_button("Download")
    assert not page["#losses"].is_displayed()
    Select(page["#format"]).select_by_visible_text("PNG")
    assert "HDR gain map" in page["#losses"].text


def test_download_name_without_suffix_keeps_dots(empty_page, write_image):
    empty_page.open_file(write_image("Trip v1.2 final", GRAY, format="JPEG"))
    empty_page.request_download()
    assert empty_page.wait_for_download().name == "Trip v1.2 final-filled.jpg"


@pytest.mark.parametrize("format", ["WEBP", "HEIF"])
def test_open_truncated_file_reports_incomplete(page, tmp_path, format):
    (file := tmp_path / "truncated").write_bytes(encode_image(NOISE, format)[:-200])
    page.choose_file(file)
    assert "incomplete" in page.wait_for_message()


def test_downloaded_mask_opens_again_and_layer_matches_it(page):
    page.draw_stroke(LEFT, MIDDLE)
    mask = page.download_pixels("mask")
    page.click_button("Clear the strokes")
    page["#mask-file"].send_keys(str(page.wait_for_download()))
    wait_until(lambda: page.is_painted(LEFT))
    page.click_button("Fill")
    np.testing.assert_array_equal(page.download_pixels("layer")[..., 3], mask)


def extend_canvas(page, **margins):
    page.click_button("More actions")
    for name, margin in margins.items():
        page[f"[name={name}]"].send_keys(str(margin))
    page.press_keys(Keys.ENTER)
    page.wait_until_idle()


def test_extend_inpaints_margins_and_keeps_strokes_on_their_pixels(page):
    page.draw_stroke(LEFT)
    extend_canvas(page, left=200, bottom=10)
    assert page["#details"].text == "600 × 310"
    assert page.read_displayed_colors(LEFT, RIGHT) == [INPAINTED, GRAY]
    assert [page.is_painted(point) for point in (LEFT, RIGHT)] == [False, True]
    page.inpaint_stroke((500, 150))
    points = RIGHT, (400, 150), (500, 150)
    assert get_colors(page.download_pixels(), *points) == [INPAINTED, GRAY, INPAINTED]
    page.press_keys(*"zzz", modifiers=[Keys.CONTROL])
    assert page.read_displayed_colors(LEFT) == [GRAY]
    assert page["#details"].text == "400 × 300"
    assert page.is_painted(LEFT)
