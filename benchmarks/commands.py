"""The `inpaint` command, timed as a whole process."""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image

from benchmarks import samples
from benchmarks.timing import BenchmarkResult, time_interleaved
from inpaint_tf import Inpainter

ROOT = Path(__file__).parent.parent
CALL_COUNT = 3
DIRECTORY_IMAGE_COUNT = 100
# A child's peak RSS includes its parent's at the fork, so a small process launches the command.
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def benchmark_single_image(data: str) -> Iterator[BenchmarkResult]:
    """Yields the command's cost on one image from `data`, relative to importing TensorFlow."""
    workloads = {"one 640 px photo": samples.generate_photo_sample(data)}
    for megapixels in (12, 24):
        workloads[f"{megapixels} MP with an object and a scratch"] = (
            samples.generate_large_image(data, megapixels),
            samples.generate_disk_and_scratch_mask(megapixels),
        )
    peak_gib = {}
    with tempfile.TemporaryDirectory() as directory:
        paths = {name: _save_sample(workloads[name], Path(directory), name) for name in workloads}

        def run_workload(name: str) -> None:
            peak_gib[name] = _run_inpaint(*paths[name], Path(directory, "output.jpg"))

        import_tensorflow = functools.partial(_run_python, "-c", "import tensorflow")
        calls = [functools.partial(run_workload, name) for name in workloads]
        baseline_ms, *durations = time_interleaved([import_tensorflow, *calls], [()] * CALL_COUNT)
    for name, duration in zip(workloads, durations, strict=True):
        workload = f"`inpaint`, {name} (peak {peak_gib[name]:.2f} GiB)"
        yield BenchmarkResult(workload, "`import tensorflow`", duration, baseline_ms, is_cost=True)


def benchmark_directory(data: str) -> Iterator[BenchmarkResult]:
    """Yields the command's cost on a directory of images from `data`, relative to `Inpainter`."""
    inpainter, inputs = Inpainter.load("pepsi"), samples.load_samples(data, DIRECTORY_IMAGE_COUNT)
    with tempfile.TemporaryDirectory() as directory:
        for index, sample in enumerate(inputs):
            _save_sample(sample, Path(directory), str(index))
        calls: list[Callable[[], object]] = [
            lambda: _run_inpaint(*(Path(directory, name) for name in ("images", "masks", "out"))),
            lambda: [inpainter(image, mask) for image, mask in inputs],
        ]
        durations = time_interleaved(calls, [()] * CALL_COUNT)
    workload = f"`inpaint`, a directory of {DIRECTORY_IMAGE_COUNT} photos of 256 px"
    yield BenchmarkResult(workload, "`Inpainter` on them in memory", *durations, is_cost=True)


def _run_python(*arguments: object) -> float:
    """Runs the interpreter with `arguments`, and returns its peak resident memory in GiB."""
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, sys.executable, *map(str, arguments)]
    return int(subprocess.run(command, check=True, capture_output=True).stdout) / 2**20


def _run_inpaint(image_path: Path, mask_path: Path, output_path: Path) -> float:
    path_flags = f"--image={image_path}", f"--mask={mask_path}", f"--output={output_path}"
    return _run_python(ROOT / "inpaint.py", *path_flags, "--overwrite")


def _save_sample(sample: samples.Sample, directory: Path, stem: str) -> tuple[Path, Path]:
    """Writes `images/STEM.jpg` and `masks/STEM.png` under `directory`, and returns their paths."""
    paths = directory / f"images/{stem}.jpg", directory / f"masks/{stem}.png"
    for array, path in zip(sample, paths, strict=True):
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(array).save(path, quality=92)
    return paths
