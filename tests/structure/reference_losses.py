"""A reference implementation of the two-stream model's losses, on arrays by their stored names.

It reuses only the RTV targets and LPIPS's channel weights, which have their own tests.
"""

import numpy as np
import tensorflow as tf

from inpaint_core.metrics.lpips import CHANNEL_WEIGHTS
from structure_tf.rtv import remove_texture

VGG_LAYERS = {
    "1_1": 0,
    "1_2": 2,
    "2_1": 5,
    "2_2": 7,
}  # the first two blocks, by torchvision's indices


def compute_reference_losses(weights, vgg, uint8_images, masks, flags):
    """Returns every loss by its TensorBoard tag. `weights` is {group: {name: tensor}}."""
    images, masks = tf.cast(uint8_images, tf.float32) / 127.5 - 1, tf.cast(masks, tf.float32)
    structure_targets = 2 * remove_texture((images + 1) / 2, flags["rtv_iterations"]) - 1
    main, structure = predict_pyramids(weights["generator"], weights["heads"], images, masks)
    result = masks * main[-1] + (1 - masks) * images
    real, fake = (compute_scores(weights["discriminator"], x) for x in (images, main[-1]))
    features, target_features = extract_activations(vgg, main[-1]), extract_activations(vgg, images)
    terms = {
        "main_pyramid": compute_pyramid_l1(main, images),
        "main_perceptual": compute_perceptual(features, target_features),
        "main_style": compute_l1(
            compute_gram(features["2_2"]), compute_gram(target_features["2_2"])
        ),
        "structure_pyramid": compute_pyramid_l1(structure, structure_targets),
        "structure_perceptual": compute_perceptual(
            *(extract_activations(vgg, x) for x in (structure[-1], structure_targets))
        ),
        "adversarial": compute_relativistic(fake, real),
        **compute_optional_terms(vgg, result, images),
    }
    total = 0
    for name, term in terms.items():
        weight = 1 if "pyramid" in name else flags[f"{name.removeprefix('main_')}_weight"]
        total += weight * term
    return terms | {"generator": total, "discriminator": compute_relativistic(real, fake)}


def predict_pyramids(weights, heads, images, masks):
    def apply_conv(x, name, stride=1):
        return tf.nn.conv2d(x, weights[f"{name}.kernel"], stride, "SAME") + weights.get(
            f"{name}.bias", 0
        )

    def apply_norm(x, name):
        mean, variance = tf.nn.moments(x, [1, 2], keepdims=True)
        return (
            weights[f"{name}.gamma"] * (x - mean) / tf.sqrt(variance + 1e-5)
            + weights[f"{name}.beta"]
        )

    def downsample_features(x, stream, level):
        x = apply_conv(x, f"{stream}.encoder.{level}.conv", 2)
        return apply_leaky_relu(apply_norm(x, f"{stream}.encoder.{level}.norm") if level else x)

    def apply_bottleneck(x, stream):
        for block in (f"{stream}.bottleneck.{block_index}" for block_index in range(4)):
            y = x
            for index, rate in enumerate((2, 1)):
                y = tf.pad(y, [(0, 0), (rate, rate), (rate, rate), (0, 0)], "REFLECT")
                y = tf.nn.atrous_conv2d(y, weights[f"{block}.convs.{index}.kernel"], rate, "VALID")
                y = apply_norm(y, f"{block}.norms.{index}")
                y = y if index else tf.nn.relu(y)
            x = x + y
        return x

    def upsample_features(x, name):
        kernel, (batch_size, size, _, _) = weights[f"{name}.conv.kernel"], x.shape
        x = tf.nn.conv2d_transpose(x, kernel, [batch_size, 2 * size, 2 * size, kernel.shape[2]], 2)
        return tf.nn.relu(apply_norm(x, f"{name}.norm"))

    def fuse_streams(x, s, name):
        fused = apply_leaky_relu(apply_conv(tf.concat([x, s], -1), f"{name}.mix"))
        channel_attention = tf.reduce_mean(fused, [1, 2], keepdims=True)
        for layer, activation in (("squeeze", tf.nn.relu), ("excite", tf.sigmoid)):
            channel_attention = activation(
                channel_attention @ weights[f"{name}.{layer}.kernel"]
                + weights[f"{name}.{layer}.bias"]
            )
        pooled = tf.stack([tf.reduce_mean(fused, -1), tf.reduce_max(fused, -1)], -1)
        spatial_attention, alpha = (
            tf.sigmoid(apply_conv(pooled, f"{name}.spatial")),
            weights[f"{name}.alpha"],
        )
        return alpha * channel_attention * fused + (1 - alpha) * spatial_attention * fused

    weights = weights | {f"heads.{name}": value for name, value in heads.items()}
    inputs = tf.concat([images * (1 - masks), masks], -1)
    main_skips, structure_skips = (
        [downsample_features(inputs, "main", 0)],
        [downsample_features(inputs, "structure", 0)],
    )
    for level in (1, 2, 3):
        gate = tf.sigmoid(apply_leaky_relu(apply_conv(main_skips[-1], f"gates.{level - 1}.conv")))
        structure_skips.append(
            downsample_features(
                tf.concat([structure_skips[-1], gate * main_skips[-1]], -1), "structure", level
            )
        )
        main_skips.append(downsample_features(main_skips[-1], "main", level))
    x, s = (
        apply_bottleneck(main_skips.pop(), "main"),
        apply_bottleneck(structure_skips.pop(), "structure"),
    )
    main, structure = [], []
    for level in range(4):
        if level:
            x, s = tf.concat([x, main_skips.pop()], -1), tf.concat([s, structure_skips.pop()], -1)
        s = upsample_features(s, f"structure.decoder.{level}")
        x = fuse_streams(upsample_features(x, f"main.decoder.{level}"), s, f"fusions.{level}")
        main.append(
            tf.tanh(apply_conv(x, "head.conv" if level == 3 else f"heads.main.{level}.conv"))
        )
        structure.append(tf.tanh(apply_conv(s, f"heads.structure.{level}.conv")))
    return main, structure


def compute_scores(weights, x):
    for layer in range(5):
        kernel = weights[f"convs.{layer}.kernel"]
        sigma = tf.norm(tf.reshape(kernel, [-1, kernel.shape[-1]]) @ weights[f"convs.{layer}.u"])
        x = tf.nn.conv2d(apply_leaky_relu(x) if layer else x, kernel / sigma, 2, "SAME")
        x += weights[f"convs.{layer}.bias"]
    return x


def extract_activations(vgg, x):
    activations = {}
    for layer, conv_index in VGG_LAYERS.items():
        x = tf.nn.max_pool2d(x, 2, 2, "VALID") if layer == "2_1" else x
        x = tf.nn.conv2d(x, vgg[f"features.{conv_index}.weight"].transpose(2, 3, 1, 0), 1, "SAME")
        activations[layer] = x = tf.nn.relu(x + vgg[f"features.{conv_index}.bias"])
    return activations


def compute_optional_terms(vgg, result, images):
    errors = tf.reduce_mean(((result - images) / 2) ** 2, [1, 2, 3])
    tints = compute_cell_means(result - images, 8)
    mean, deviation = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    activation_pair = [
        extract_activations(vgg, ((x + 1) / 2 - mean) / deviation) for x in (result, images)
    ]
    lpips = texture = 0
    for layer, channel_weights, cell_size in zip(
        ("1_2", "2_2"), CHANNEL_WEIGHTS, (16, 8), strict=False
    ):
        features, target_features = (
            x[layer] / tf.norm(x[layer], axis=-1, keepdims=True) for x in activation_pair
        )
        lpips += tf.reduce_mean(
            tf.reduce_sum(channel_weights * (features - target_features) ** 2, -1)
        )
        features, target_features = (
            compute_cell_moments(x[layer], cell_size) for x in activation_pair
        )
        texture += compute_l1(features, target_features) / tf.reduce_mean(target_features)
    return {
        "psnr": 40 + tf.reduce_mean(10 * tf.math.log(errors + 1e-4) / np.log(10)),
        "tint": compute_l1(tints, tf.reduce_mean(tints, -1, keepdims=True)),
        "lpips": lpips,
        "texture": texture,
    }


def compute_cell_moments(x, cell_size):
    mean = compute_cell_means(x, cell_size)
    return tf.stack([mean, tf.sqrt(compute_cell_means(x**2, cell_size) - mean**2 + 1e-3)])


def compute_cell_means(x, cell_size):
    batch_size, size, _, channels = x.shape
    cells = tf.reshape(
        x, [batch_size, size // cell_size, cell_size, size // cell_size, cell_size, channels]
    )
    return tf.reduce_mean(cells, [2, 4])


def compute_pyramid_l1(pyramid, targets):
    return sum(
        compute_l1(x, compute_cell_means(targets, targets.shape[1] // x.shape[1])) for x in pyramid
    )


def compute_perceptual(features, target_features):
    return sum(compute_l1(features[layer], target_features[layer]) for layer in ("1_1", "2_1"))


def compute_gram(x):
    return tf.einsum("bhwc,bhwd->bcd", x, x) / np.prod(x.shape[1:]).item()


def compute_relativistic(high_scores, low_scores):
    above, below = (
        high_scores - tf.reduce_mean(low_scores),
        low_scores - tf.reduce_mean(high_scores),
    )
    return (tf.reduce_mean((above - 1) ** 2) + tf.reduce_mean((below + 1) ** 2)) / 2


def compute_l1(first, second):
    return tf.reduce_mean(tf.abs(first - second))


def apply_leaky_relu(x):
    return tf.nn.leaky_relu(x, 0.2)
