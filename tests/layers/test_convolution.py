"""The optimized convolutions against their definitions, on seeded random shapes."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

from inpaint_core.hardware import KernelConfig
from inpaint_core.layers import winograd
from inpaint_core.layers.convolution import MirrorConv, UpsamplingConv
from inpaint_core.layers.padding import pad_reflect
from inpaint_core.layers.spectral import SpectralConv
from tests.layers.inputs import sample_features


def compute_reference_conv(x, layer):
    kernel, (dilation_y, dilation_x) = layer.kernel.numpy(), layer.dilation_rate
    spans = np.multiply(np.subtract(layer.kernel_size, 1), layer.dilation_rate)
    padded = np.pad(x, [(0, 0), *zip(spans // 2, -(-spans // 2), strict=True), (0, 0)], "reflect")
    windows = sliding_window_view(padded, spans + 1, (1, 2))
    taps = windows[:, :: layer.strides[0], :: layer.strides[1], :, ::dilation_y, ::dilation_x]
    groups = zip(np.split(taps, layer.groups, 3), np.split(kernel, layer.groups, 3), strict=True)
    sums = np.concatenate([np.einsum("bhwcij,ijcf->bhwf", *g, optimize=True) for g in groups], -1)
    return layer.activation(sums + (layer.bias.numpy() if layer.use_bias else 0))


def trace_dynamic_graph(layer, channel_count):
    spec = tf.TensorSpec([None, None, None, channel_count])
    return tf.function(layer, autograph=False).get_concrete_function(spec)


@pytest.mark.parametrize("target", ["cpu", "gpu"])
@pytest.mark.parametrize("seed", range(4))
def test_pad_reflect_any_margin_matches_numpy(seed, target):
    rng = np.random.default_rng(seed)
    x, (rows, columns) = sample_features(rng, 2), rng.integers(0, 3 ** (seed + 1), (2, 2)).tolist()
    expected = np.pad(x, [(0, 0), rows, columns, (0, 0)], "reflect")
    np.testing.assert_array_equal(pad_reflect(tf.constant(x), rows, columns, target), expected)


@pytest.mark.parametrize(
    ("channel_count", "kernels", "uses_winograd"),
    [
        (3, KernelConfig("gpu"), False),
        (128, KernelConfig("gpu"), False),
        (3, KernelConfig("cpu", is_frozen=True), False),
        (128, KernelConfig("cpu", is_frozen=True), True),
        (128, KernelConfig("cpu", needs_gradients=True), True),
    ],
)
@pytest.mark.parametrize("dilation", [1, 2, 8, 16])
def test_mirror_conv_any_kernels_match_reference(channel_count, kernels, uses_winograd, dilation):
    x = sample_features(np.random.default_rng(dilation), channel_count)
    layer = MirrorConv(
        channel_count, 3, dilation_rate=dilation, bias_initializer="ones", kernels=kernels
    )
    result = layer(x)
    np.testing.assert_allclose(result, compute_reference_conv(x, layer), atol=3e-5)
    function = trace_dynamic_graph(layer, channel_count)
    np.testing.assert_allclose(function(tf.constant(x)), result, atol=3e-5)
    assert any(op.type == "Conv2D" for op in function.graph.get_operations()) != uses_winograd


@pytest.mark.parametrize("layer_class", [MirrorConv, UpsamplingConv])
@pytest.mark.parametrize("is_frozen", [False, True])
def test_convolution_graph_reads_kernel_at_run_time_unless_frozen(layer_class, is_frozen):
    x = tf.ones([1, 4, 4, 128])
    layer = layer_class(128, 3, kernels=KernelConfig("cpu", is_frozen=is_frozen))
    layer(x)
    function = trace_dynamic_graph(layer, 128)
    layer.kernel.assign(0 * layer.kernel)
    assert np.any(function(x)) == is_frozen


@pytest.mark.parametrize("tile_size", [2, 4])
@pytest.mark.parametrize("dilation", [1, 2, 16])
def test_winograd_values_and_gradients_match_direct_convolution(tile_size, dilation):
    x = tf.constant(sample_features(np.random.default_rng(dilation), 5))
    layer = MirrorConv(4, 3, dilation_rate=dilation, use_bias=False)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        direct = layer(x)
        kernel = winograd.transform_kernel(layer.kernel, tile_size)
        result = winograd.convolve_tiles(x, kernel, dilation, margin=dilation)
    np.testing.assert_allclose(result, compute_reference_conv(x, layer), atol=3e-5)
    gradients = (tape.gradient(y, [x, layer.kernel.value], direct) for y in (result, direct))
    for actual, expected in zip(*gradients, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(("layer_class", "scale"), [(MirrorConv, 1), (UpsamplingConv, 2)])
@pytest.mark.parametrize(
    "arguments",
    [
        {"activation": "elu"},
        {"activation": "softmax"},
        {"use_bias": False},
        {"kernel_size": (3, 5)},
        {"kernel_size": 4},
        {"strides": 2},
        {"kernel_size": (2, 1), "strides": (1, 3)},
        {"dilation_rate": (3, 1)},
        {"groups": 2},
    ],
    ids=str,
)
def test_convolution_conv2d_arguments_match_reference(layer_class, scale, arguments):
    x = sample_features(np.random.default_rng(len(str(arguments))), 4)
    layer = layer_class(6, **{"kernel_size": 3, "bias_initializer": "random_normal"} | arguments)
    result = layer(x)
    expected = compute_reference_conv(x.repeat(scale, 1).repeat(scale, 2), layer)
    assert layer.compute_output_shape(x.shape) == result.shape == expected.shape
    np.testing.assert_allclose(result, expected, atol=1e-5)
    np.testing.assert_allclose(trace_dynamic_graph(layer, 4)(tf.constant(x)), expected, atol=1e-5)


@pytest.mark.parametrize("layer_class", [MirrorConv, UpsamplingConv])
def test_convolution_channels_first_raises_value_error(layer_class):
    with pytest.raises(ValueError, match="channels_last"):
        layer_class(4, 3, data_format="channels_first")


def test_spectral_conv_power_iteration_converges_to_spectral_norm():
    layer, x = SpectralConv(6, 3), sample_features(np.random.default_rng(0), 4)
    layer(x)
    for _ in range(300):
        layer.run_power_iteration()
    kernel = layer.kernel.numpy()
    expected = tf.nn.conv2d(x, kernel / np.linalg.norm(kernel.reshape(-1, 6), 2), 2, "SAME")
    np.testing.assert_allclose(layer(x), expected, atol=2e-3)
