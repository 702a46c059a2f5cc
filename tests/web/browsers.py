"""Starts headless browsers, and drives the editor's page with real input events."""

import base64
import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.web.fake_server import get_seed_color, wait_until

GRAY, BLUE, INPAINTED = [90, 90, 90], [30, 60, 220], get_seed_color(0)
LEFT, MIDDLE, RIGHT = (100, 150), (200, 150), (300, 150)
DESKTOP, PHONE = (1000, 700), (390, 664)
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]


def start_chromium(download_directory):
    options = webdriver.ChromeOptions()
    options.binary_location = find_executable("chromium", "google-chrome")
    options.arguments.extend(CHROMIUM_FLAGS)
    preferences = {
        "download.default_directory": str(download_directory),
        "profile.default_content_setting_values.automatic_download_directory": 1,
    }
    options.add_experimental_option("prefs", preferences)
    return webdriver.Chrome(options, webdriver.ChromeService(find_executable("chromedriver")))


def start_firefox(download_directory):
    options = webdriver.FirefoxOptions()
    options.binary_location = find_executable("firefox-esr", "firefox")
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(download_directory))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    return webdriver.Firefox(options, webdriver.FirefoxService(find_executable("geckodriver")))


def find_executable(*names):
    """Without an explicit path, Selenium would download the executable."""
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    report = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    report(f"{' or '.join(names)} is not on the PATH")


def get_colors(pixels, *points):
    return [pixels[y, x].tolist() for x, y in points]


def start_blocked_inpainting(page, server):
    server.inpainter.unblocked.clear()
    page.draw_stroke(LEFT)
    page.click_button("Fill")
    wait_until(lambda: server.inpainter.seeds)


class EditorPage:
    """Points are (x, y) in image pixels, and assume that the image is fitted to the window."""

    def __init__(self, browser, download_directory):
        self.browser, self._download_directory = browser, download_directory
        self.run_script = browser.execute_script

    def __getitem__(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def find_button(self, label):
        return self[f"button[aria-label='{label}']"]

    def click_button(self, label):
        self.find_button(label).click()

    def press_keys(self, *keys, modifiers=()):
        actions = webdriver.ActionChains(self.browser)
        for key in modifiers:
            actions.key_down(key)
        actions.send_keys(*keys)
        for key in modifiers:
            actions.key_up(key)
        actions.perform()

    def undo_step(self):
        self.press_keys("z", modifiers=[Keys.CONTROL])

    def dispatch_keydown(self, **properties):
        """For the events that WebDriver cannot generate: auto-repeat and other layouts."""
        script = "document.activeElement.dispatchEvent(new KeyboardEvent('keydown', arguments[0]))"
        self.run_script(script, {"bubbles": True, **properties})

    def is_enabled(self, label):
        return self.find_button(label).get_attribute("aria-disabled") == "false"

    def is_unload_blocked(self):
        script = "return dispatchEvent(new Event('beforeunload', {cancelable: true}))"
        return not self.run_script(script)

    def list_requested_urls(self):
        return self.run_script("return performance.getEntriesByType('resource').map((e) => e.name)")

    def choose_file(self, *files):
        self["#file"].send_keys("\n".join(map(str, files)))

    def open_file(self, file):
        self.choose_file(file)
        self.wait_for_image(file.name)

    def wait_for_image(self, name):
        wait_until(lambda: self["#name"].text == name)
        self.wait_until_idle()

    def wait_until_idle(self):
        """Waits until no action is pending, and every visible tile is drawn."""
        script = """
            const isIdle = () => document.querySelector('main[aria-busy=false] [data-loaded]');
            const wasIdle = isIdle(), done = arguments[0];
            requestAnimationFrame(() => done(Boolean(wasIdle && isIdle())));"""
        wait_until(lambda: self.browser.execute_async_script(script))

    def wait_for_message(self):
        return wait_until(lambda: self["#message"].text)

    def to_window_point(self, point):
        stage = self["#stage"].rect
        size = np.array([stage["width"], stage["height"]])
        image_size = np.array(self["#details"].get_property("textContent").split("×"), int)
        offset = (point - image_size / 2) * ((size - 24) / image_size).min()
        return np.rint((stage["x"], stage["y"]) + size / 2 + offset).astype(int).tolist()

    def draw_stroke(self, *points):
        self.drag_pointers(list(map(self.to_window_point, points)))

    def drag_pointers(self, *paths, kind="mouse"):
        """Each path is the window points of one pointer."""
        actions = ActionBuilder(self.browser)
        for index, path in enumerate(paths):
            pointer = actions.add_pointer_input(kind, f"{kind} {index}")
            pointer.create_pointer_move(0, *path[0])
            pointer.create_pointer_down(button=0)
            for point in path[1:]:
                pointer.create_pointer_move(0, *point)
            pointer.create_pointer_up(0)
        actions.perform()

    def inpaint_stroke(self, *points):
        self.draw_stroke(*points)
        self.click_button("Fill")
        self.wait_until_idle()

    def read_canvas(self, name="image"):
        """Returns the RGBA pixels of the next frame."""
        script = f"requestAnimationFrame(() => arguments[0]({name}.toDataURL()))"
        contents = base64.b64decode(self.browser.execute_async_script(script).split(",")[1])
        return np.asarray(Image.open(io.BytesIO(contents)).convert("RGBA"))

    def read_color(self, point, canvas="image"):
        (x, y), stage = self.to_window_point(point), self["#stage"].rect
        return self.read_canvas(canvas)[y - round(stage["y"]), x - round(stage["x"])].tolist()

    def read_displayed_colors(self, *points):
        self.wait_until_idle()
        return [self.read_color(point)[:3] for point in points]

    def is_painted(self, point):
        return self.read_color(point, "overlay")[3] > 0

    def request_download(self, kind="image", format=None):
        for file in self._download_directory.iterdir():
            file.unlink()
        self.click_button("Download")
        if format:
            Select(self["#format"]).select_by_visible_text(format)
        self[f"#save-{kind}"].click()

    def wait_for_download(self):
        def find_complete_file():
            files = list(self._download_directory.iterdir())
            is_complete = len(files) == 1 and files[0].suffix in (".png", ".jpg", ".tif")
            return is_complete and files[0].stat().st_size and files[0]

        return wait_until(find_complete_file)

    def download_pixels(self, kind="image"):
        self.request_download(kind)
        return self.read_download()

    def read_download(self):
        with Image.open(self.wait_for_download()) as image:
            return np.asarray(image)
