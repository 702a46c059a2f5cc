"""The contract of every generator, as a function of two tensors and as a `keras.Model`."""

import json
import os
import zipfile
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf

from inpaint_core.hardware import KernelConfig
from inpaint_core.model import predict_uint8
from inpaint_core.tensor_ops import to_float
from inpaint_tf import UserError, load_generator
from inpaint_tf.architectures import ARCHITECTURES
from inpaint_tf.model_loading import StoredModel
from pepsi_tf.discriminator import RegionEnsembleDiscriminator
from pepsi_tf.generator import PepsiGenerator
from structure_tf.discriminator import PatchDiscriminator
from structure_tf.generator import TwoStreamGenerator
from tests.helpers import load_sample_images

pytestmark = pytest.mark.slow

DYNAMIC_INPUTS = [tf.TensorSpec([None, None, None, channel_count]) for channel_count in (3, 1)]


def trace_generator(architecture, kernels):
    """Returns a function on arrays of any shape. Every call uses the same random weights."""
    keras.utils.set_random_seed(0)
    network = ARCHITECTURES[architecture].network.from_dict({"width": 4})
    return trace_dynamic_graph(network.build_generator(kernels=kernels))


def trace_dynamic_graph(generator):
    graph = tf.function(generator, autograph=False).get_concrete_function(*DYNAMIC_INPUTS)
    return lambda images, masks: graph(tf.constant(images), tf.constant(masks)).numpy()


def create_inputs(seed, batch_size, height, width):
    rng = np.random.default_rng(seed)
    images = rng.uniform(-1, 1, (batch_size, height, width, 3)).astype(np.float32)
    masks = np.zeros((batch_size, height, width, 1), np.float32)
    for mask in masks:
        top, left = rng.integers([height, width])
        mask[top : top + 25, left : left + 25] = 1
    return images, masks


def capture_summary(model):
    lines = []
    with mock.patch.dict(os.environ, COLUMNS="200"):
        model.summary(line_length=160, print_fn=lambda text, **_: lines.append(text))
    return "\n".join(lines)


@pytest.fixture(scope="module", params=ARCHITECTURES)
def architecture(request):
    return request.param


@pytest.fixture(scope="module")
def generate(architecture):
    return trace_generator(architecture, KernelConfig("cpu"))


@pytest.fixture(scope="module")
def generate_reference(architecture):
    return trace_generator(architecture, KernelConfig("gpu"))


@pytest.mark.parametrize(("height", "width"), [(1, 1), (2, 70), (33, 47), (135, 9)])
def test_generator_any_size_changes_only_the_hole(generate, height, width):
    images, partial_masks = create_inputs(0, 1, height, width)
    for masks in (partial_masks, np.ones_like(partial_masks), np.zeros_like(partial_masks)):
        result = generate(images, masks)
        assert result.shape == images.shape
        assert np.abs(result).max() <= 1
        np.testing.assert_array_equal((result != images).any(-1, keepdims=True), masks > 0)


def test_generator_nan_under_mask_does_not_affect_result(generate):
    images, masks = create_inputs(1, 2, 50, 61)
    corrupted_images = np.where(masks, np.float32(np.nan), images)
    np.testing.assert_array_equal(generate(corrupted_images, masks), generate(images, masks))


@pytest.mark.parametrize("seed", range(3))
def test_generator_batch_matches_single_images(generate, seed):
    images, masks = create_inputs(seed, 3, 160, 144)
    expected = [generate(images[[index]], masks[[index]])[0] for index in range(3)]
    np.testing.assert_allclose(generate(images, masks), expected, atol=2e-5)


@pytest.mark.parametrize("seed", range(6))
def test_generator_cpu_target_matches_standard_kernels(generate, generate_reference, seed):
    inputs = create_inputs(seed, 1, *np.random.default_rng(seed).integers(100, 230, 2))
    np.testing.assert_allclose(generate(*inputs), generate_reference(*inputs), atol=2e-5)


def test_generator_frozen_kernels_are_bit_exact(architecture, generate):
    """`Inpainter` is frozen and an export is not, and PatchMatch amplifies any difference."""
    generate_frozen = trace_generator(architecture, KernelConfig("cpu", is_frozen=True))
    inputs = create_inputs(0, 1, 120, 90)
    np.testing.assert_array_equal(generate_frozen(*inputs), generate(*inputs))


def test_generator_bfloat16_mean_error_is_under_one_level(architecture):
    generate_float32, generate_bfloat16 = (
        trace_dynamic_graph(load_generator(architecture, KernelConfig("cpu", precision)))
        for precision in ("float32", "bfloat16")
    )
    for size in (128, 12):
        images = to_float(load_sample_images(2, size)).numpy()
        masks = np.zeros((2, size, size, 1), np.float32)
        masks[:, size // 3 : size // 2, size // 4 : -size // 4] = 1
        errors = np.abs(generate_bfloat16(images, masks) - generate_float32(images, masks))
        assert 0 < errors[masks[..., 0] > 0].mean() < 1 / 127.5


def test_predict_uint8_any_nonzero_mask_value_marks_the_hole():
    images = np.random.default_rng(0).integers(0, 256, (1, 1, 3, 3), np.uint8)
    masks = np.uint8([0, 1, 255]).reshape(1, 1, 3, 1)
    result = predict_uint8(lambda images, masks: -masks * tf.ones_like(images), images, masks)
    np.testing.assert_array_equal(result, images * (masks == 0))


@pytest.mark.parametrize(
    ("generator", "expected_rows"),
    [
        (PepsiGenerator(), {"encoder_9": (32, 32, 256), "decoder_8": (256, 256, 3)}),
        (
            TwoStreamGenerator(width=4, image_size=64),
            {"main_bottleneck_3": (4, 4, 32), "gate_0": (32, 32, 4), "head": (64, 64, 3)},
        ),
    ],
    ids=ARCHITECTURES,
)
def test_generator_summary_lists_layers_with_output_shapes(generator, expected_rows):
    summary = capture_summary(generator)
    for name, shape in expected_rows.items():
        [row] = [line for line in summary.splitlines() if line.startswith(f"│ {name} (")]
        assert str((None, *shape)) in row
    assert f"Trainable params: {generator.count_params():,}" in summary
    assert "?" not in summary


def test_generator_fit_and_save_round_trips_as_keras_model_and_as_model(architecture, tmp_path):
    images, masks = to_float(load_sample_images(2, 48)).numpy(), create_inputs(0, 2, 48, 48)[1]
    generator = load_generator(architecture)
    initial_result = generator.predict([images, masks], verbose=0)
    np.testing.assert_allclose(generator(images, masks), initial_result, atol=1e-5)

    generator.compile(keras.optimizers.Adam(2e-5), "mae")
    losses = generator.fit([images, masks], images, epochs=3, verbose=0).history["loss"]
    assert losses[0] == pytest.approx(np.abs(initial_result - images).mean(), 1e-4)
    assert losses[-1] < losses[0]

    generator.save(path := tmp_path / "mine.keras")
    expected = generator([images, masks])
    restored = keras.saving.load_model(path)
    assert restored.optimizer.iterations == 3
    for model in (restored, load_generator(path)):
        np.testing.assert_array_equal(model([images, masks]), expected)
    assert StoredModel.read(path).config == StoredModel.read(architecture).config


def test_generator_inside_functional_model_is_trainable():
    inputs = [keras.Input((None, None, channel_count)) for channel_count in (3, 1)]
    generator = TwoStreamGenerator(width=2, structure_stream=False)
    model = keras.Model(inputs, generator(inputs))
    assert model.output.shape == (None, None, None, 3)
    assert len(model.trainable_weights) == len(generator.weights) > 0
    arrays = list(create_inputs(0, 1, 20, 40))
    np.testing.assert_array_equal(model(arrays), generator(arrays))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (np.zeros((2, 8, 8, 3)), r"must be \[images, masks\]"),
        ([np.zeros((1, 8, 8, 3), np.uint8), np.zeros((1, 8, 8, 1))], "floats in .* got uint8"),
        ([np.zeros((1, 8, 8, 3)), np.zeros((1, 8, 8))], r"masks must have .* got \(1, 8, 8\)"),
    ],
)
def test_generator_invalid_inputs_raise_user_error(inputs, message):
    with pytest.raises(UserError, match=message):
        TwoStreamGenerator(width=2, structure_stream=False)(inputs)


@pytest.mark.parametrize(
    ("discriminator_class", "output_shape"),
    [(RegionEnsembleDiscriminator, (None, 2, 2)), (PatchDiscriminator, (None, 4, 4, 1))],
)
def test_discriminator_supports_summary_fit_and_save(discriminator_class, output_shape, tmp_path):
    discriminator, images = discriminator_class(), create_inputs(0, 2, 128, 128)[0]
    discriminator.build((None, 128, 128, 3))
    assert str(output_shape) in capture_summary(discriminator)
    initial_u = discriminator.convs[0].u.numpy()
    scores = discriminator.predict(images, verbose=0)
    np.testing.assert_array_equal(discriminator.convs[0].u, initial_u)

    discriminator.compile("sgd", "mse")
    discriminator.fit(images, np.ones_like(scores), verbose=0)
    assert not np.array_equal(discriminator.convs[0].u, initial_u)
    discriminator.save(tmp_path / "discriminator.keras")
    restored = keras.saving.load_model(tmp_path / "discriminator.keras")
    np.testing.assert_array_equal(restored(images), discriminator(images))


def test_keras_file_with_serialized_objects_deserializes_none(tmp_path):
    generator = TwoStreamGenerator(width=2, structure_stream=False, image_size=64).build_weights()
    generator.save(tmp_path / "original.keras")
    payload = {"class_name": "function", "module": "builtins", "config": "print"}
    with zipfile.ZipFile(tmp_path / "original.keras") as source:
        config = json.loads(source.read("config.json"))
        weights = source.read("model.weights.h5")

    def write_variant(config, weights=weights):
        with zipfile.ZipFile(tmp_path / "variant.keras", "w") as target:
            target.writestr("config.json", json.dumps(config))
            target.writestr("model.weights.h5", weights)
        return tmp_path / "variant.keras"

    path = write_variant(config | {"compile_config": {"loss": payload}})
    with pytest.raises(TypeError, match="locate function 'print'"):
        keras.saving.load_model(path)  # Keras does try to resolve the payload
    assert load_generator(path).image_size == 64
    for arguments, cause in [
        ([config | {"config": config["config"] | {"width": payload}}], "`width` must be of type"),
        ([config | {"config": config["config"] | {"width": 4}}], "could not be loaded"),
        ([config | {"class_name": "Functional"}], "its class is Functional"),
        ([config, weights[: len(weights) // 2]], "truncated"),
        ([[]], "indices"),
    ]:
        with pytest.raises(UserError, match=f"not a saved generator .*{cause}") as error:
            load_generator(write_variant(*arguments))
        assert "\n" not in str(error.value)
