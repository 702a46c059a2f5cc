import httpx
import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image

from inpaint_tf.web.app import create_app
from tests.web.browsers import DESKTOP, GRAY, EditorPage, start_chromium, start_firefox
from tests.web.fake_server import TIMEOUT_SECONDS, FakeInpainter, ServerThread


@pytest.fixture
def fake_inpainter():
    return FakeInpainter()


@pytest.fixture
def client(fake_inpainter):
    """Calls the application in this process, without a socket."""
    app = create_app(fake_inpainter)
    return TestClient(app, "http://127.0.0.1", raise_server_exceptions=False)


@pytest.fixture
def server(fake_inpainter):
    server = ServerThread(fake_inpainter)
    yield server
    fake_inpainter.unblocked.set()
    server.stop()


@pytest.fixture
def socket_client(server):
    with httpx.Client(base_url=server.url, trust_env=False, timeout=TIMEOUT_SECONDS) as client:
        yield client


@pytest.fixture(scope="module", params=[start_chromium, start_firefox], ids=["chromium", "firefox"])
def blank_page(request, tmp_path_factory):
    download_directory = tmp_path_factory.mktemp("downloads")
    with request.param(download_directory) as browser:
        browser.set_window_size(*DESKTOP)
        yield EditorPage(browser, download_directory)


@pytest.fixture
def write_image(tmp_path):
    def write_file(name, pixels, **options):
        pixels = np.asarray(pixels, np.uint8)
        pixels = np.tile(pixels, (300, 400, 1)) if pixels.ndim == 1 else pixels
        Image.fromarray(pixels).save(tmp_path / name, **options)
        return tmp_path / name

    return write_file


@pytest.fixture
def empty_page(blank_page, server):
    blank_page.browser.get(server.url)
    blank_page.run_script("""
        window.errors = [];
        for (const type of ["error", "unhandledrejection", "securitypolicyviolation"])
          addEventListener(type, (e) => errors.push(type + (e.message ?? e.reason)));
    """)
    yield blank_page
    assert not blank_page.run_script("return window.errors")


@pytest.fixture
def page(empty_page, write_image):
    empty_page.open_file(write_image("gray.png", GRAY))
    return empty_page
