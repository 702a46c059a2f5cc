"""Scores the inpainting pipeline and its peers on one object-shaped hole in each photo."""

import argparse
import functools
import itertools
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.samples import Sample
from inpaint_core.data.examples import create_rng
from inpaint_core.image_io.collection import list_images
from inpaint_core.image_io.decoding import read_rgb
from inpaint_core.masks.generators import generate_object_mask
from inpaint_core.metrics.pixel_metrics import compute_fine_detail, compute_psnr
from inpaint_tf import Inpainter
from inpaint_tf.evaluation.methods import inpaint_with_opencv
from inpaint_tf.evaluation.networks import Lpips
from tests.pipeline.samples import compute_edge_step

Method = Callable[[np.ndarray, np.ndarray], np.ndarray]

MAX_SIDE_LENGTH = 800  # larger photos are downsampled
MIN_INRADIUS, MAX_INRADIUS, MAX_MASK_RATIO = 40, 80, 0.15
LPIPS_MARGIN = 16  # pixels around a hole's bounding box
REGRESSION_RATIO = 1.25
COLUMNS = "Method", "LPIPS", "Ratio", "25% worse", "Step", "Detail", "Hole PSNR", "ms"


def load_sample(path: Path, index: int) -> Sample:
    """Returns a photo, and a mask of one object-shaped hole that depends only on `index`."""
    photo = Image.fromarray(read_rgb(path))
    photo.thumbnail((MAX_SIDE_LENGTH, MAX_SIDE_LENGTH), Image.Resampling.LANCZOS)
    side = min(photo.size)
    for attempt in itertools.count():
        rng, mask = create_rng("object", index, attempt), np.zeros(photo.size[::-1], np.uint8)
        top, left = (rng.randint(0, length - side) for length in mask.shape)
        mask[top : top + side, left : left + side] = generate_object_mask(rng, side)
        inradius = cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_5).max()
        is_connected = cv2.connectedComponents(mask)[0] == 2
        is_small = inradius <= MAX_INRADIUS and mask.mean() <= MAX_MASK_RATIO
        if is_connected and is_small and inradius >= MIN_INRADIUS:
            break
    return np.asarray(photo), mask.view(bool)


def inpaint_with_gmic(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Runs G'MIC's PatchMatch in a subprocess."""
    with tempfile.TemporaryDirectory() as directory:
        image_path, mask_path, output = (Path(directory, n) for n in ("a.ppm", "b.pgm", "c.ppm"))
        Image.fromarray(image).save(image_path)
        Image.fromarray(mask).convert("L").save(mask_path)
        steps = "-inpaint_matchpatch[0]", "[1]", "-cut[0]", "0,255", "-round[0]", "-output[0]"
        command: list[str | Path] = ["gmic", image_path, mask_path, *steps, output]
        subprocess.run(command, check=True, capture_output=True)
        return np.asarray(Image.open(output))


def run_method(method: Method, samples: list[Sample]) -> tuple[list[np.ndarray], str]:
    """Returns the outputs, and the mean milliseconds after one warm-up call."""
    inputs = [(image * ~mask[..., None], mask) for image, mask in samples]
    method(*inputs[0])
    start = time.perf_counter()
    outputs = list(itertools.starmap(method, inputs))
    return outputs, f"{1000 * (time.perf_counter() - start) / len(inputs):.0f}"


def score_output(output: np.ndarray, sample: Sample, lpips: Lpips) -> list[float]:
    """Returns LPIPS, hole PSNR, then the edge step and detail of the output and ground truth."""
    ground_truth, mask = sample
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    region = np.s_[
        max(top - LPIPS_MARGIN, 0) : top + height + LPIPS_MARGIN,
        max(left - LPIPS_MARGIN, 0) : left + width + LPIPS_MARGIN,
    ]
    metrics = itertools.product((compute_edge_step, compute_fine_detail), (output, ground_truth))
    return [
        lpips(output[region][None], ground_truth[region])[0],
        compute_psnr(output, ground_truth, mask),
        *(metric(image, mask) for metric, image in metrics),
    ]


def format_scores(scores: np.ndarray, baseline: np.ndarray) -> list[str]:
    """Returns the cells from LPIPS to hole PSNR, for [samples, 6] rows of `score_output`."""
    distance, psnr, step, true_step, detail, true_detail = scores.mean(0)
    regression_count = np.count_nonzero(scores[:, 0] > REGRESSION_RATIO * baseline[:, 0])
    return [
        f"{distance:.3f}",
        f"{distance / baseline[:, 0].mean():.3f}",
        f"{regression_count} of {len(scores)}",
        f"{step / true_step:.2f}",
        f"{detail / true_detail:.2f}",
        f"{psnr:.1f}",
    ]


def save_inputs(samples: list[Sample], directory: Path) -> None:
    """Writes `directory`/images and `directory`/masks for another tool."""
    for index, (image, mask) in enumerate(samples):
        for name, pixels in ("images", image * ~mask[..., None]), ("masks", mask):
            (directory / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(directory / name / f"{index}.png", compress_level=1)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.fill_quality", description=__doc__)
    parser.add_argument("data", type=Path, help="a directory of photos of 320 px or more")
    parser.add_argument("--pattern", default="*", help="a glob that selects among their names")
    parser.add_argument("--models", nargs="+", default=["pepsi", "structure"])
    parser.add_argument("--no_peers", action="store_true", help="skip G'MIC and OpenCV")
    parser.add_argument("--save_inputs", type=Path, help="write images and masks, and stop")
    parser.add_argument("--baseline", type=Path, help="another tool's results for those inputs")
    arguments = parser.parse_args()

    paths = [arguments.data / name for name in list_images(arguments.data)]
    paths = [path for path in paths if path.match(arguments.pattern)]
    if not paths:
        parser.error(f"{arguments.data} has no image that matches {arguments.pattern}")
    samples = [load_sample(path, index) for index, path in enumerate(paths)]
    if arguments.save_inputs:
        save_inputs(samples, arguments.save_inputs)
        return

    methods: dict[str, Method] = {f"`{name}`": Inpainter.load(name) for name in arguments.models}
    if not arguments.no_peers:
        if not shutil.which("gmic"):
            parser.error("install G'MIC's gmic command, or pass --no_peers")
        methods["G'MIC's `inpaint_matchpatch`"] = inpaint_with_gmic
        methods["OpenCV's Telea"] = functools.partial(inpaint_with_opencv, "telea")
    results = {name: run_method(method, samples) for name, method in methods.items()}
    if arguments.baseline:
        outputs = [read_rgb(arguments.baseline / f"{index}.png") for index in range(len(samples))]
        results = {"Baseline": (outputs, "")} | results

    lpips, baseline = Lpips(), None
    print("|", " | ".join(COLUMNS), "|\n|" + " --- |" * len(COLUMNS))
    for name, (outputs, milliseconds) in results.items():
        scores = np.array(
            [score_output(*pair, lpips) for pair in zip(outputs, samples, strict=True)]
        )
        baseline = scores if baseline is None else baseline
        print("|", " | ".join([name, *format_scores(scores, baseline), milliseconds]), "|")


if __name__ == "__main__":
    main()
