"""Synthetic images and masks with a known ground truth, which the benchmarks also use."""

import cv2
import numpy as np


def generate_texture(
    height: int, width: int, channel_count: int = 3, sigma: float = 3, seed: int = 0
) -> np.ndarray:
    """Returns Gaussian-filtered uint8 noise with mean 128 and standard deviation 35."""
    noise = np.random.default_rng(seed).normal(size=(height, width, channel_count))
    filtered = np.atleast_3d(cv2.GaussianBlur(noise.astype(np.float32), (0, 0), sigma))
    return np.clip(128 + 35 * filtered / filtered.std(), 0, 255).astype(np.uint8)


def generate_lattice(
    period: float, angle: float, perspective: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Returns a rotated lattice of dots, and a circular mask three periods wide."""
    rows, columns = np.mgrid[-250:262, -300:340]
    y, x = (coordinates / (1 + perspective * columns) for coordinates in (rows, columns))
    u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    distances = np.hypot(u % period - period / 2, v % period - period / 2) - 0.28 * period
    background = np.clip(distances + 0.5, 0, 1)[..., None]
    image = background * [230, 220, 200] + (1 - background) * [30, 50, 120]
    return image.astype(np.uint8), np.hypot(rows, columns) < 1.5 * period


def create_disk_mask(image: np.ndarray, radius: int) -> np.ndarray:
    """Returns a centered disk."""
    height, width = image.shape[:2]
    mask = np.zeros((height, width), np.uint8)
    return cv2.circle(mask, (width // 2, height // 2), radius, 1, -1).view(bool)


def create_box_mask(image: np.ndarray, left: int, top: int, right: int, bottom: int) -> np.ndarray:
    """Returns a rectangle."""
    mask = np.zeros(image.shape[:2], bool)
    mask[top:bottom, left:right] = True
    return mask


def compute_edge_step(image: np.ndarray, mask: np.ndarray) -> float:
    """Returns the summed absolute difference between neighbors across the edge of `mask`."""
    steps = (
        np.abs(np.diff(image.astype(np.float32), axis=axis)[np.diff(mask, axis=axis)]).sum()
        for axis in (0, 1)
    )
    return float(sum(steps))
