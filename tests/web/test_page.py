"""The editor's page, in real browsers."""

import base64
import io
import signal

import numpy as np
import pytest
from PIL import ExifTags, Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from tests.helpers import SAMPLE_DIRECTORY, find_free_port, start_command
from tests.web.browsers import (
    BLUE,
    GRAY,
    INPAINTED,
    LEFT,
    MIDDLE,
    PHONE,
    RIGHT,
    find_executable,
    get_colors,
    start_blocked_inpainting,
)
from tests.web.fake_server import TIMEOUT_SECONDS, get_seed_color, wait_until

pytestmark = pytest.mark.slow


def test_open_during_inpainting_does_not_affect_next_image(page, server, write_image):
    start_blocked_inpainting(page, server)
    page.choose_file(write_image("blue.png", BLUE))
    page.wait_for_image("blue.png")
    server.inpainter.unblocked.set()
    assert (page.download_pixels() == BLUE).all()
    assert page.read_displayed_colors(LEFT) == [BLUE]
    assert not page.is_painted(LEFT)
    page.click_button("Previous photo")
    assert page.read_displayed_colors(LEFT) == [INPAINTED]


def test_undo_after_open_does_not_restore_previous_image(page, write_image):
    page.draw_stroke(LEFT)
    page.open_file(write_image("blue.png", BLUE))
    page.draw_stroke(MIDDLE)
    page.press_keys("z", "z", "z", modifiers=[Keys.CONTROL])
    assert page.read_displayed_colors(LEFT) == [BLUE]
    assert not page.read_canvas("overlay").any()
    page.inpaint_stroke(RIGHT)
    assert get_colors(page.download_pixels(), LEFT, MIDDLE, RIGHT) == [BLUE, BLUE, INPAINTED]


def test_open_damaged_file_keeps_current_image(page, tmp_path):
    damaged = tmp_path / "<img src=x onerror=alert(1)>.jpg"
    damaged.write_bytes((SAMPLE_DIRECTORY / "barn.jpg").read_bytes()[:3000])
    page.draw_stroke(LEFT)
    page.choose_file(damaged)
    assert page.wait_for_message().startswith(f"Cannot read {damaged.name}: ")
    assert page["#name"].text == "gray.png"
    page.inpaint_stroke(RIGHT)
    assert get_colors(page.download_pixels(), LEFT, MIDDLE, RIGHT) == [INPAINTED, GRAY, INPAINTED]
    assert not page["#notification"].is_displayed()


def test_clear_button_removes_only_strokes(page):
    page.inpaint_stroke(LEFT)
    page.draw_stroke(RIGHT)
    page.click_button("Clear the strokes")
    assert not page.is_painted(RIGHT)
    assert page.read_displayed_colors(LEFT, RIGHT) == [INPAINTED, GRAY]
    page.click_button("Undo")
    assert page.is_painted(RIGHT)


def test_actions_during_inpainting_are_queued(page, server):
    start_blocked_inpainting(page, server)
    page.click_button("Fill")
    page.request_download("image")
    page.draw_stroke(RIGHT)
    assert page.is_painted(RIGHT)
    server.inpainter.unblocked.set()
    assert get_colors(page.read_download(), LEFT, RIGHT) == [INPAINTED, GRAY]
    page.wait_until_idle()
    assert server.inpainter.seeds == [0]
    assert page.is_painted(RIGHT)
    assert not page.is_painted(LEFT)


@pytest.mark.parametrize(("event", "target"), [("drop", "#image"), ("paste", "body")])
def test_open_by_drop_or_paste_shows_image(page, write_image, event, target):
    script = """
        const [type, target, contents] = arguments, data = new DataTransfer();
        const bytes = Uint8Array.from(atob(contents), (character) => character.charCodeAt(0));
        data.items.add(new File([bytes], "<b>blue.png"));
        const event = new Event(type, {bubbles: true, cancelable: true});
        Object.assign(event, {dataTransfer: data, clipboardData: data});
        return target.dispatchEvent(event);
    """
    contents = base64.b64encode(write_image("blue.png", BLUE).read_bytes()).decode()
    is_default_allowed = page.run_script(script, event, page[target], contents)
    assert is_default_allowed == (event == "paste")
    page.wait_for_image("<b>blue.png")
    assert page.read_displayed_colors(MIDDLE) == [BLUE]


def test_restore_after_restart_and_deleted_file_replays_edits(page, server, tmp_path):
    page.inpaint_stroke(LEFT)
    page.click_button("Try again")
    page.wait_until_idle()
    (tmp_path / "gray.png").unlink()
    server.stop()
    page.inpaint_stroke(RIGHT)
    assert "Start inpaint-web again" in page.wait_for_message()
    server.start()
    page.click_button("Fill")
    wait_until(lambda: "restarted" in page.wait_for_message())
    page["#notification-action"].click()
    page.wait_until_idle()
    page.click_button("Fill")
    expected = [get_seed_color(1), GRAY, INPAINTED]
    assert get_colors(page.download_pixels(), LEFT, MIDDLE, RIGHT) == expected
    page.press_keys(*"zzz", modifiers=[Keys.CONTROL])
    assert page.read_displayed_colors(LEFT, RIGHT) == [INPAINTED, GRAY]


def test_command_real_model_inpaints_without_temporary_files(blank_page, tmp_path):
    image, exif = Image.open(SAMPLE_DIRECTORY / "komodo.jpg"), Image.Exif()
    exif[ExifTags.Base.Make] = "Maker"
    image.save(tmp_path / "photo.png", exif=exif, compress_level=0)
    (temporary_directory := tmp_path / "temporary").mkdir()
    page, port = blank_page, find_free_port()
    base_url = f"http://127.0.0.1:{port}"
    # With an empty Hugging Face cache there, a download of the selection model would show too.
    environment = dict.fromkeys(("TMPDIR", "HF_HUB_CACHE"), str(temporary_directory))
    with start_command("web", environment, port=port) as command:
        try:
            assert base_url in command.stdout.readline()
            page.browser.get(base_url)
            page.open_file(tmp_path / "photo.png")
            page.inpaint_stroke((300, 380), (340, 380))
            page.request_download("image")
            result = Image.open(page.wait_for_download())
            changed = (np.asarray(result) != np.asarray(image)).any(-1)
            assert result.getexif()[ExifTags.Base.Make] == "Maker"
            mask = page.download_pixels("mask") > 0
            assert not list(temporary_directory.iterdir())  # SIGKILL would leave these behind
            command.send_signal(signal.SIGINT)
            assert (command.wait(TIMEOUT_SECONDS), command.stdout.read()) == (130, "")
        finally:
            command.kill()
    assert not list(temporary_directory.iterdir())
    assert changed[mask].mean() > 0.9
    assert not changed[~mask].any()
    assert all(url.startswith(base_url) for url in page.list_requested_urls())


def test_tools_inpainted_region_matches_overlay(page):
    page.draw_stroke((-20, 40), (150, 40))  # from outside the image
    page.click_button("Eraser")
    page.draw_stroke((80, 10), (80, 70))
    page.click_button("Box")
    page.draw_stroke((380, 100), (300, 20))
    page.click_button("Lasso")
    page.draw_stroke((100, 280), (200, 120), (300, 280))
    overlay = page.read_canvas("overlay")[..., 3] > 127
    page.click_button("Fill")
    page.wait_until_idle()
    inpainted = (page.read_canvas()[..., :3] == INPAINTED).all(-1)
    assert (overlay & inpainted).sum() / (overlay | inpainted).sum() > 0.95
    mask = page.download_pixels("mask")
    assert get_colors(mask, (0, 40), (140, 40), (340, 60), (200, 220)) == [255] * 4
    assert get_colors(mask, (80, 40), (200, 40), (290, 60), (120, 150)) == [0] * 4


def test_cursor_width_matches_stroke_width(page):
    page.press_keys("]", "]")
    page.draw_stroke(MIDDLE)
    width = page.read_canvas("overlay")[..., 3].any(0).sum()
    assert page["#cursor"].rect["width"] == 48 == pytest.approx(width, abs=2)


def test_history_includes_strokes_fills_and_retries(page):
    def read_state():
        return *page.read_displayed_colors(LEFT), page.is_painted(LEFT)

    states = [read_state()]
    for action in (
        lambda: page.draw_stroke(LEFT),
        lambda: page.press_keys(Keys.ENTER),
        lambda: page.press_keys("t"),
    ):
        action()
        states.append(read_state())
    assert states == [(GRAY, False), (GRAY, True), (INPAINTED, False), (get_seed_color(1), False)]
    for expected in states[-2::-1]:
        page.press_keys("z", modifiers=[Keys.CONTROL])
        assert read_state() == expected
    assert not page.is_enabled("Undo")
    for expected in states[1:]:
        page.press_keys("z", modifiers=[Keys.CONTROL, Keys.SHIFT])
        assert read_state() == expected
    page.click_button("Undo")
    page.click_button("Try again")
    assert read_state() == (get_seed_color(2), False)


def test_original_is_shown_while_key_or_button_is_held(page):
    page.inpaint_stroke(LEFT)
    ActionChains(page.browser).key_down("o").perform()
    assert page.read_displayed_colors(LEFT) == [GRAY]
    ActionChains(page.browser).key_up("o").perform()
    assert page.read_displayed_colors(LEFT) == [INPAINTED]
    ActionChains(page.browser, 0).click_and_hold(page["#original"]).perform()
    assert page.read_displayed_colors(LEFT) == [GRAY]
    ActionChains(page.browser).release().perform()
    assert page.read_displayed_colors(LEFT) == [INPAINTED]


def test_preview_24_megapixels_fetches_only_changed_box(empty_page, write_image):
    page, noise = empty_page, np.random.default_rng(0).integers(0, 256, (100, 100, 3), np.uint8)
    page.open_file(write_image("large.bmp", image := np.tile(noise, (40, 60, 1))))
    page.press_keys("1")
    page.wait_until_idle()
    before = page.read_canvas()[..., :3]
    height, width = before.shape[:2]
    tops, left = {(4000 - height) // 2, (4001 - height) // 2}, (6000 - width) // 2
    assert any((before == image[top : top + height, left : left + width]).all() for top in tops)

    page.run_script("performance.clearResourceTimings()")
    page.inpaint_stroke((3000, 2000))
    changed = (page.read_canvas()[..., :3] != before).any(-1)
    assert changed.sum() == pytest.approx(np.pi * 20**2, rel=0.1)  # so the view has not moved
    sizes = page.run_script(
        "return performance.getEntriesByType('resource').map((e) => e.transferSize)"
    )
    assert 0 < sum(sizes) < 20_000

    page.press_keys("0")  # the edit evicted these tiles, with their original bitmaps
    assert page.read_displayed_colors((3000, 2000)) == [INPAINTED]
    ActionChains(page.browser).key_down("o").perform()
    assert page.read_displayed_colors((3000, 2000)) != [INPAINTED]
    ActionChains(page.browser).key_up("o").perform()


def test_wheel_zoom_is_anchored_at_pointer(page):
    page.inpaint_stroke(LEFT)
    before = (page.read_canvas()[..., :3] == INPAINTED).all(-1)
    origin = ScrollOrigin.from_viewport(*page.to_window_point(LEFT))
    ActionChains(page.browser).scroll_from_origin(origin, 0, -240).perform()
    wait_until(lambda: (page.read_canvas()[..., :3] == INPAINTED).all(-1).sum() > 2 * before.sum())
    after = (page.read_canvas()[..., :3] == INPAINTED).all(-1)
    np.testing.assert_allclose(np.argwhere(after).mean(0), np.argwhere(before).mean(0), atol=3)


def test_transparent_image_shows_checkerboard_and_limits_formats(empty_page, write_image):
    page, pixels = empty_page, np.tile([*BLUE, 255], (300, 400, 1))
    pixels[:, 200:, 3] = 0
    page.open_file(write_image("cut.out.png", pixels))
    x, y = page.to_window_point(RIGHT)
    assert np.unique(page.read_canvas()[y - 20 : y, x - 20 : x, :3]).tolist() == [204, 255]
    formats = page.run_script("return [...format.options].map((option) => option.text)")
    assert {"PNG", "JPEG", "BMP"} & set(formats) == {"PNG"}
    page.request_download("image", "TIFF")
    assert page.wait_for_download().name == "cut.out-filled.tif"
    np.testing.assert_array_equal(Image.open(page.wait_for_download()), pixels)


def test_accessibility_keyboard_paints_and_controls_have_names(page):
    page.press_keys(*[Keys.ARROW_RIGHT] * 5, modifiers=[Keys.SHIFT])
    page.press_keys(Keys.ENTER)
    assert get_colors(page.download_pixels(), LEFT, MIDDLE, (225, 150)) == [
        GRAY,
        INPAINTED,
        INPAINTED,
    ]
    page.click_button("Download")
    controls = page.run_script("""
        const controls = document.querySelectorAll("button, input, select, [tabindex]");
        return [...controls].filter((control) => control.checkVisibility());""")
    assert len(controls) > 20
    assert all(control.accessible_name.strip() for control in controls)


def test_touch_on_phone_paints_and_zooms(blank_page, server, write_image):
    if blank_page.browser.name != "chrome":
        pytest.skip("Firefox has no window this narrow")
    page, devtools = blank_page, blank_page.browser.execute_cdp_cmd
    screen = {"width": PHONE[0], "height": PHONE[1], "deviceScaleFactor": 1, "mobile": True}
    devtools("Emulation.setDeviceMetricsOverride", screen)
    devtools("Emulation.setTouchEmulationEnabled", {"enabled": True})
    try:
        page.browser.get(server.url)
        page.open_file(write_image("first.png", GRAY))
        page.open_file(write_image(f"{'a long name ' * 8}.png", GRAY))
        for control in page.run_script("return document.querySelectorAll('button, input')"):
            if control.is_displayed():
                box = control.rect
                assert 0 <= box["x"] <= PHONE[0] - box["width"]
                assert 0 <= box["y"] <= PHONE[1] - box["height"]
                assert min(box["width"], box["height"]) >= 44
        page.drag_pointers([page.to_window_point(LEFT), page.to_window_point(MIDDLE)], kind="touch")
        page.click_button("Fill")
        assert page.read_displayed_colors(LEFT, MIDDLE, RIGHT) == [INPAINTED, INPAINTED, GRAY]
        zoom = int(page["#zoom-actual"].text[:-1])
        page.drag_pointers([(150, 300), (100, 300)], [(250, 300), (300, 300)], kind="touch")
        page.wait_until_idle()
        assert int(page["#zoom-actual"].text[:-1]) == pytest.approx(2 * zoom, abs=2)
        assert not page.read_canvas("overlay").any()
    finally:
        devtools("Emulation.clearDeviceMetricsOverride", {})
        devtools("Emulation.setTouchEmulationEnabled", {"enabled": False})


def test_color_scheme_follows_system(page):
    if page.browser.name != "chrome":
        pytest.skip("Firefox cannot change its scheme while it runs")
    for scheme, is_dark in (("dark", True), ("light", False)):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        pixels = np.asarray(Image.open(io.BytesIO(page["footer"].screenshot_as_png)).convert("L"))
        assert (np.median(pixels) < 64) == is_dark


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail), ("", pytest.skip)])
def test_find_executable_missing_browser_fails_only_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as error:
        find_executable("missing-browser")
    assert error.type is outcome.Exception
