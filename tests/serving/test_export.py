"""What TF Serving relies on in a real export, checked through a session in a fresh process."""

import base64
import runpy

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2

from inpaint_tf import Inpainter
from inpaint_tf.model_loading import StoredModel
from tests.helpers import FIXTURE_DIRECTORY, ROOT, load_sample_images, run_command
from tests.image_io.round_trip import decode_with_pillow, encode_image
from tests.serving.sessions import (
    build_encoded_request,
    build_options_request,
    build_pixel_request,
    serve_export,
)

pytestmark = pytest.mark.slow

IMAGES = load_sample_images(6, 96)[:, :80]
MASKS = np.zeros((6, 80, 96, 1), np.uint8)
for index, mask in enumerate(MASKS):
    mask[20:50, 10 * index : 10 * index + 30] = 1 + 50 * index


def encode_png(pixels):
    return encode_image("PNG", pixels)


def decode_output(response):
    return decode_with_pillow(response["output_bytes"][0])


def convert_proto(request):
    inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
    return request.model_spec.signature_name, inputs


@pytest.fixture(scope="module", params=["pepsi", "structure"])
def version_directory(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    (directory / "9").mkdir()  # an earlier version
    assert run_command("export", model=request.param, export_dir=directory) is None
    assert sorted(child.name for child in directory.iterdir()) == ["10", "9"]
    np.testing.assert_equal(
        StoredModel.read(directory).weights, StoredModel.read(request.param).weights
    )
    return directory / "10"


@pytest.fixture(scope="module")
def send_requests(version_directory):
    with serve_export(version_directory) as send:
        yield send


@pytest.fixture(scope="module")
def reference_inpainter(version_directory):
    return Inpainter.load(version_directory)


def test_warmup_records_run_every_signature(version_directory, send_requests):
    path = version_directory / "assets.extra/tf_serving_warmup_requests"
    records = tf.data.TFRecordDataset(str(path)).as_numpy_iterator()
    logs = map(prediction_log_pb2.PredictionLog.FromString, records)
    responses = send_requests(*(convert_proto(log.predict_log.request) for log in logs))
    assert [list(response) for response in responses] == [["output"], ["output_bytes"]] * 2


def test_concurrent_requests_match_inpainter(send_requests, reference_inpainter):
    expected = reference_inpainter(IMAGES, MASKS)
    single_requests = [
        build_encoded_request([encode_png(image)], [encode_png(mask)])
        for image, mask in zip(IMAGES, MASKS, strict=True)
    ]
    send_requests(single_requests[0])  # or each thread would optimize the graph
    batch_response, *responses = send_requests(build_pixel_request(IMAGES, MASKS), *single_requests)
    np.testing.assert_allclose(batch_response["output"], expected, atol=1)
    np.testing.assert_allclose(list(map(decode_output, responses)), expected, atol=1)


@pytest.mark.parametrize(
    "shape", [(0, 8, 8), (1, 1, 2), (2, 300, 290), (1, 2, 30000), (1, 1800, 2400)]
)
def test_any_shape_ignores_masked_pixels_and_keeps_the_rest(send_requests, shape):
    _, height, width = shape
    images = np.broadcast_to(np.uint8([90, 140, 200]), (*shape, 3))
    is_masked = np.zeros(shape, bool)
    is_masked[:, height // 3 : height // 2 + 1, width // 4 : width // 3 + 1] = True
    masks = is_masked[..., None] * np.uint8(255)
    requests = build_pixel_request(images, masks), build_pixel_request(images | masks, masks)
    first, second = (response["output"] for response in send_requests(*requests))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(first[~is_masked], images[~is_masked], strict=True)
    if height > 100:
        np.testing.assert_allclose(first[is_masked].mean(0), [90, 140, 200], atol=25)


def test_large_image_with_options_matches_inpainter(send_requests, reference_inpainter):
    image = load_sample_images(1, 2 * reference_inpainter.training_size + 60)[0, 50:]
    mask, avoid = np.zeros((2, *image.shape[:2], 1), np.uint8)
    mask[200:290, 180:300] = mask[60:63, 40:400] = avoid[:, 310:] = 255
    files = [encode_png(pixels) for pixels in (image, mask, avoid)]
    inputs = {"image": [image], "mask": [mask], "avoid": [avoid], "seed": [5]}
    options = {"avoid": avoid, "seed": 5}
    cases = [
        ({}, build_pixel_request([image], [mask]), build_encoded_request(files[:1], files[1:2])),
        (options, ("with_options", inputs), build_options_request(*files, seed=5)),
    ]
    for arguments, *requests in cases:
        expected = reference_inpainter(image, mask, **arguments)
        pixel_response, encoded_response = send_requests(*requests)
        np.testing.assert_allclose(pixel_response["output"][0], expected, atol=1)
        np.testing.assert_allclose(decode_output(encoded_response), expected, atol=1)


def test_transparent_image_matches_inpainter(send_requests, reference_inpainter):
    alpha = np.broadcast_to(np.linspace(0, 255, 96, dtype=np.uint8), (80, 96))
    image = np.dstack([IMAGES[0], alpha])
    [response] = send_requests(build_encoded_request([encode_png(image)], [encode_png(MASKS[0])]))
    expected = reference_inpainter(image, MASKS[0])
    np.testing.assert_allclose(decode_output(response), expected, atol=1)


def test_example_client_requests_match_inpainter(send_requests, reference_inpainter):
    files = encode_png(IMAGES[0]), encode_png(MASKS[0])
    proto = runpy.run_path(ROOT / "docs/examples/grpc_client.py")["build_request"](*files)
    body = runpy.run_path(ROOT / "docs/examples/rest_client.py")["build_request"](*files)
    [instance] = body["instances"]
    rest_inputs = {name: [base64.b64decode(value["b64"])] for name, value in instance.items()}
    grpc_request = convert_proto(predict_pb2.PredictRequest.FromString(proto.SerializeToString()))
    expected = reference_inpainter(IMAGES[0], MASKS[0])
    for response in send_requests(grpc_request, (body["signature_name"], rest_inputs)):
        np.testing.assert_allclose(decode_output(response), expected, atol=1)


def test_export_has_only_built_in_ops_and_stores_weights_once(version_directory):
    data = (version_directory / "saved_model.pb").read_bytes()
    graph = saved_model_pb2.SavedModel.FromString(data).meta_graphs[0].graph_def
    functions = graph.library.function
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    ops = {node.op for node in nodes}
    assert [op for op in ops if "PyFunc" in op or not hasattr(tf.raw_ops, op)] == []
    assert not any(function.attr["_XlaMustCompile"].b for function in functions)
    weight_size = sum(
        array.nbytes for array in StoredModel.read(version_directory).weights.values()
    )
    variable_size = sum(path.stat().st_size for path in version_directory.glob("variables/*"))
    constant_size = sum(node.attr["value"].ByteSize() for node in nodes if node.op == "Const")
    assert variable_size + constant_size < 1.05 * weight_size


def test_float16_with_xla_approximates_network_at_any_shape(tmp_path):
    flags = {
        "precision": "float16",
        "xla_sizes": "80",
        "network_only": True,
        "signatures": "serving_default",
        "max_request_images": 10,
    }
    assert run_command("export", export_dir=tmp_path, **flags) is None
    path = tmp_path / "1/assets.extra/tf_serving_warmup_requests"
    records = tf.data.TFRecordDataset(str(path)).as_numpy_iterator()
    logs = map(prediction_log_pb2.PredictionLog.FromString, records)
    warmup_shapes = [convert_proto(log.predict_log.request)[1]["image"].shape for log in logs]
    assert warmup_shapes == [(batch_size, 80, 80, 3) for batch_size in (1, 8, 10)]

    inpainter = Inpainter.load(network_only=True)
    with serve_export(tmp_path / "1") as send:
        for region in np.s_[:2, :, :80], np.s_[:1, :75]:  # compiled, then not
            [response] = send(build_pixel_request(IMAGES[region], MASKS[region]))
            expected = inpainter(IMAGES[region], MASKS[region])
            np.testing.assert_allclose(response["output"], expected, atol=4)


def test_network_only_with_large_mask_and_dilation_matches_inpainter(tmp_path):
    model = FIXTURE_DIRECTORY / "format_1/weights.npz"  # trained at 32 px, so IMAGES are large
    flags = {"network_only": True, "allow_large_mask": True, "signatures": "with_dilation"}
    assert run_command("export", model=model, export_dir=tmp_path, **flags) is None
    masks = np.stack([MASKS[0], MASKS[1] == 0]).astype(np.uint8)
    options = {"avoid": np.zeros((2, 1, 1, 1)), "seed": [0, 0], "dilate": [3, 3]}
    with serve_export(tmp_path / "1") as send:
        [response] = send(("with_dilation", {"image": IMAGES[:2], "mask": masks, **options}))
    inpainter = Inpainter.load(model, network_only=True)
    expected = inpainter(IMAGES[:2], masks, dilate=3, allow_large_mask=True)
    np.testing.assert_allclose(response["output"], expected, atol=1)
