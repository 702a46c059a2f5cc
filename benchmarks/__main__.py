"""Prints the timings of docs/performance.md. Run it on an otherwise idle machine."""

import argparse

from inpaint_tf.commands.runner import import_tensorflow_quietly


def main() -> None:
    """Runs the suites that `--only` names, or all of them. The suite `gpu` requires a GPU."""
    import_tensorflow_quietly()
    from benchmarks import commands, editor, gpu, large_images, networks, training, training_inputs
    from inpaint_core.hardware import get_local_target

    suites = {
        "pepsi_inference": networks.benchmark_pepsi_inference,
        "pepsi_exports": networks.benchmark_pepsi_exports,
        "structure_inference": networks.benchmark_two_stream_inference,
        "pepsi_training": training.benchmark_pepsi_training,
        "structure_training": training.benchmark_two_stream_training,
        "pipeline": training_inputs.benchmark_input_pipeline,
        "rtv": training_inputs.benchmark_rtv,
        "one_photo": commands.benchmark_single_image,
        "many_photos": commands.benchmark_directory,
        "scaling": large_images.benchmark_scaling,
        "many_holes": large_images.benchmark_many_holes,
        "signatures": large_images.benchmark_signatures,
        "stroke_to_picture": editor.benchmark_stroke_latency,
    }
    if get_local_target() == "gpu":
        suites["gpu"] = gpu.benchmark_gpu
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--data", default=str(commands.ROOT / "data/photos"), help="JPEG photos")
    parser.add_argument("--only", nargs="+", choices=suites, default=list(suites))
    arguments = parser.parse_args()
    print("| Workload | Time | Baseline | Ratio |\n| --- | --- | --- | --- |")
    for name in arguments.only:
        for result in suites[name](arguments.data):
            print(result, flush=True)


if __name__ == "__main__":
    main()
