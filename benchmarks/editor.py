"""The editor's latency, from submitting a stroke to receiving the updated preview."""

from collections.abc import Iterator

import cv2
from fastapi.testclient import TestClient

from benchmarks.samples import generate_large_image
from benchmarks.timing import BenchmarkResult, time_interleaved
from inpaint_tf import Inpainter
from inpaint_tf.web.app import create_app
from inpaint_tf.web.strokes import Stroke, rasterize_strokes

CALL_COUNT = 6
STROKE = Stroke(tool="brush", size=160, points=[(2000, 2000), (2400, 2100)])
DOWNSCALE_FACTOR = 4  # at which 24 MP fits a browser window


def benchmark_stroke_latency(data: str) -> Iterator[BenchmarkResult]:
    """Yields the cost of one edit relative to `Inpainter`, on a 24 MP image from `data`."""
    inpainter, image = Inpainter.load("pepsi"), generate_large_image(data, 24)
    mask = rasterize_strokes([STROKE], image.shape[:2])
    client = TestClient(create_app(inpainter), "http://127.0.0.1")
    upload = client.post("/api/photos", content=cv2.imencode(".bmp", image)[1].tobytes())
    state = upload.raise_for_status().json()

    def build_url(route: str) -> str:
        return f"/api/photos/{state['id']}/{state['version']}/{route}"

    def apply_stroke() -> None:
        response = client.post(build_url("fill"), json={"strokes": [STROKE.model_dump()]})
        state.update(response.raise_for_status().json())
        query = state["changed"] | {"shrink": DOWNSCALE_FACTOR}
        client.get(build_url("picture"), params=query).raise_for_status()

    durations = time_interleaved([apply_stroke, lambda: inpainter(image, mask)], [()] * CALL_COUNT)
    workload = "The editor, from a stroke to its preview at 24 MP"
    yield BenchmarkResult(workload, "`Inpainter`", *durations, is_cost=True)
