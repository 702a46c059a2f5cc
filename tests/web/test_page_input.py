"""The page's response to pointer and keyboard input."""

import pytest
from selenium.webdriver import ActionChains, Keys

from tests.web.browsers import (
    GRAY,
    INPAINTED,
    LEFT,
    MIDDLE,
    RIGHT,
    get_colors,
)

pytestmark = pytest.mark.slow


def test_avoid_strokes_apply_to_retries_and_later_fills(page, server):
    page.inpaint_stroke(LEFT)
    page.press_keys("a")
    page.draw_stroke(RIGHT)
    assert not page.is_enabled("Fill")
    page.press_keys("t", "b")
    page.inpaint_stroke(MIDDLE)
    first_mask, *later_masks = server.inpainter.avoid_masks
    assert first_mask is None
    assert [get_colors(mask, MIDDLE, RIGHT) for mask in later_masks] == [[False, True]] * 2
    assert page.read_displayed_colors(MIDDLE, RIGHT) == [INPAINTED, GRAY]
    assert page.is_painted(RIGHT)


def test_click_on_margin_or_to_close_menu_paints_nothing(page):
    page.draw_stroke(LEFT)
    page.undo_step()
    page.click_button("Download")
    page.draw_stroke(LEFT)
    assert not page["#downloads"].is_displayed()
    page.draw_stroke((-3, 150))
    page.draw_stroke((-40, 100), (-40, 200))
    assert not page.read_canvas("overlay").any()
    assert page.is_enabled("Redo")


def test_lasso_past_its_start_selects_the_overlap(page):
    page.press_keys("l")
    page.draw_stroke((50, 50), (350, 50), (350, 250), (50, 250), (50, 60), (340, 60), (340, 240))
    assert page.is_painted((300, 100))
    page.click_button("Fill")
    assert page.read_displayed_colors((300, 100)) == [INPAINTED]


def test_fill_button_is_disabled_when_all_paint_is_erased(page):
    page.draw_stroke(LEFT, MIDDLE)
    page.press_keys("e")
    page.draw_stroke(LEFT)
    assert page.is_enabled("Fill")
    page.draw_stroke(LEFT, MIDDLE)
    assert not page.is_enabled("Fill")


def test_retry_key_auto_repeat_is_ignored(page, server):
    page.inpaint_stroke(LEFT)
    for is_repeat in (False, True, True):
        page.dispatch_keydown(key="t", code="KeyT", repeat=is_repeat)
    page.wait_until_idle()
    assert server.inpainter.seeds == [0, 1]


def test_enter_on_focused_tool_button_inpaints(page):
    page.draw_stroke(LEFT)
    page.find_button("Lasso").send_keys(Keys.SPACE, Keys.ENTER)
    assert page.read_displayed_colors(LEFT) == [INPAINTED]
    assert page.find_button("Lasso").get_attribute("aria-pressed") == "true"


def test_undo_shortcut_on_cyrillic_layout_undoes(page):
    page.draw_stroke(LEFT)
    page.dispatch_keydown(key="я", code="KeyZ", ctrlKey=True)
    assert not page.is_painted(LEFT)


def test_shift_release_during_mouse_stroke_continues_stroke(page):
    actions = ActionChains(page.browser, 0).key_down(Keys.SHIFT)
    actions.move_to_element(page["#stage"]).click_and_hold().key_up(Keys.SHIFT)
    before = page.read_canvas()
    actions.move_by_offset(200, 0).release().perform()
    assert page.is_painted((280, 150))
    assert (page.read_canvas() == before).all()


def test_original_button_short_click_shows_hint(page):
    page.inpaint_stroke(LEFT)
    page["#original"].click()
    assert "Hold" in page.wait_for_message()


def test_keys_menu_lists_every_button_shortcut(page):
    page.click_button("Keys")
    rows = page.run_script("return [...keys.querySelectorAll('dd')].map((row) => row.innerText)")
    text = " ".join(rows).replace("Ctrl ", "Control+").replace("Shift Z", "Shift+Z")
    aliases = {"+": "Plus", "PgUp": "PageUp", "PgDn": "PageDown"}
    listed_keys = {aliases.get(key, key) for key in text.split()}
    buttons = page.run_script("return document.querySelectorAll('[aria-keyshortcuts]:not(#help)')")
    shortcuts = {button.get_attribute("aria-keyshortcuts").split()[0] for button in buttons}
    assert {"H", "Control+O", "Control+S"} <= shortcuts <= listed_keys


def test_narrow_window_with_mouse_has_zoom_buttons(page):
    size = page.browser.get_window_size()
    page.browser.set_window_size(600, size["height"])
    try:
        assert page["#zoom-in"].is_displayed() and page["#zoom-out"].is_displayed()
    finally:
        page.browser.set_window_size(**size)


def test_forced_colors_distinguish_the_active_tool(page):
    if page.browser.name != "chrome":
        pytest.skip("Firefox cannot emulate media features at run time")
    features = [{"name": "forced-colors", "value": "active"}]
    page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    try:
        brush, eraser = (page[id].value_of_css_property("color") for id in ("#brush", "#eraser"))
        assert brush != eraser
    finally:
        page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})
