"""The middleware, concurrent requests and shutdown, over real sockets."""

import contextlib
import http.client
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from inpaint_core.errors import UserError
from inpaint_tf.web import middleware
from inpaint_tf.web.server import HOST, create_listener
from tests.web.api_client import DOT_REQUEST, NOISE, RemoteImage, assert_error, encode_image
from tests.web.fake_server import TIMEOUT_SECONDS, wait_until

BODY_ROUTES = ["/api/photos", "/api/inpaint", "/api/photos/a/0/fill", "/api/photos/a/0/import_mask"]


@contextlib.contextmanager
def send_request(server, route, headers, body=None, method="POST"):
    """Yields the connection, without reading the response."""
    connection = http.client.HTTPConnection(HOST, server.port, timeout=TIMEOUT_SECONDS)
    with contextlib.closing(connection):
        connection.request(method, route, body, headers)
        yield connection


@contextlib.contextmanager
def start_stalled_upload(server, route, body=b"--boundary\r\n"):
    """Sends all but the last byte of a body, once the route has started to read it."""
    headers = {
        "Content-Length": len(body) + 1,
        "Content-Type": "multipart/form-data; boundary=boundary",
        "Expect": "100-continue",
    }
    with send_request(server, route, headers) as connection:
        assert connection.sock.recv(1024, socket.MSG_PEEK).startswith(b"HTTP/1.1 100")
        connection.send(body)
        yield connection


def post_inpaint(client, contents=None):
    files = {"image": contents or encode_image(NOISE)}
    return client.post("/api/inpaint", files=files, data={"box": "0,0,9,9"})


@pytest.fixture
def no_read_timeout(monkeypatch):
    monkeypatch.setattr(middleware, "READ_TIMEOUT_SECONDS", None)


@pytest.mark.usefixtures("no_read_timeout")
def test_upload_stalled_does_not_block_other_requests(server, socket_client):
    with contextlib.ExitStack() as stack:
        for route in BODY_ROUTES * 3:
            stack.enter_context(start_stalled_upload(server, route))
        assert post_inpaint(socket_client).is_success
        assert RemoteImage(socket_client).post("fill", DOT_REQUEST).is_success


@pytest.mark.parametrize("route", BODY_ROUTES)
def test_upload_stalled_returns_408(server, monkeypatch, route):
    monkeypatch.setattr(middleware, "READ_TIMEOUT_SECONDS", 0.01)
    headers = {"Content-Length": 1, "Content-Type": "multipart/form-data; boundary=boundary"}
    with send_request(server, route, headers) as connection:
        assert connection.getresponse().status == 408


@pytest.mark.usefixtures("no_read_timeout")
def test_shutdown_stalled_upload_and_download_ends_quietly(
    server, socket_client, monkeypatch, capfd
):
    monkeypatch.setattr("inpaint_tf.web.server.SHUTDOWN_TIMEOUT_SECONDS", 0)
    image = RemoteImage(socket_client, encode_image(np.zeros((3000, 3000, 3), np.uint8), "BMP"))
    with contextlib.ExitStack() as stack:
        for route in BODY_ROUTES:
            stack.enter_context(start_stalled_upload(server, route))
        download = stack.enter_context(send_request(server, image.get_url("file"), {}, None, "GET"))
        assert download.getresponse().status == 200  # the body exceeds the sockets' buffers
        server.stop()
    assert capfd.readouterr().err == ""


def test_upload_over_buffer_limit_returns_503_until_memory_is_released(
    server, socket_client, monkeypatch
):
    monkeypatch.setattr(middleware, "MAX_BUFFERED_BYTES", 3 * NOISE.nbytes // 2)
    server.inpainter.unblocked.clear()
    with ThreadPoolExecutor() as executor:
        pending_response = executor.submit(post_inpaint, socket_client)
        wait_until(lambda: server.inpainter.seeds)
        assert_error(post_inpaint(socket_client), 503, "retry later")
        server.inpainter.unblocked.set()
    assert pending_response.result().is_success
    wait_until(lambda: post_inpaint(socket_client).is_success)


def test_connection_has_tcp_nodelay(server, socket_client):
    socket_client.get("/")
    (connection,) = server.uvicorn.server_state.connections
    accepted_socket = connection.transport.get_extra_info("socket")
    assert accepted_socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_fill_concurrent_duplicate_returns_409(server, socket_client):
    image = RemoteImage(socket_client)
    server.inpainter.unblocked.clear()
    with ThreadPoolExecutor() as executor:
        futures = [executor.submit(image.post, "fill", DOT_REQUEST) for _ in range(2)]
        wait_until(lambda: server.inpainter.seeds)
        assert image.get("picture", left=0, top=0, right=9, bottom=9).is_success  # not queued
        server.inpainter.unblocked.set()
    assert sorted(future.result().status_code for future in futures) == [200, 409]
    assert server.inpainter.seeds == [0]
    assert image.post("undo").status_code == image.get("file").status_code == 409


def test_middleware_foreign_host_or_origin_returns_403(client):
    def get_status(**headers):
        return client.post("/api/photos", content=encode_image(NOISE), headers=headers).status_code

    assert get_status(Origin="http://127.0.0.1") == 201
    assert get_status(Host="localhost:9000", Origin="http://localhost:9000") == 201
    for host in ("example.test", "localhost.example.test:9000"):
        assert get_status(Host=host) == client.get("/", headers={"Host": host}).status_code == 403
    for origin in ("http://example.test", "null", "http://127.0.0.1:9000"):
        assert get_status(Origin=origin) == 403
    assert client.get("/").headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    ("route", "headers", "status_code"),
    [
        ("/api/photos", {"Content-Length": middleware.MAX_UPLOAD_BYTES + 1}, 413),
        ("/api/inpaint", {"Content-Length": middleware.MAX_UPLOAD_BYTES + 1}, 413),
        ("/api/photos/a/0/fill", {"Content-Length": middleware.MAX_JSON_BYTES + 1}, 413),
        ("/api/photos", {"Transfer-Encoding": "chunked"}, 411),
    ],
)
def test_middleware_oversized_body_is_rejected_unread(server, route, headers, status_code):
    with send_request(server, route, headers) as connection:
        assert connection.getresponse().status == status_code


def test_upload_large_file_uses_no_temporary_file(client, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    contents = encode_image(np.zeros((1500, 1500, 3), np.uint8), "BMP")
    assert RemoteImage(client, contents).get("file").is_success
    assert post_inpaint(client, contents).is_success


def test_create_listener_port_in_use_is_skipped_or_reported(server, monkeypatch):
    monkeypatch.setattr("inpaint_tf.web.server.DEFAULT_PORTS", [server.port, 0])
    with create_listener(None) as listener:
        assert listener.getsockname()[1] != server.port
    with pytest.raises(UserError, match=f"port {server.port}: .* in use"):
        create_listener(server.port)
