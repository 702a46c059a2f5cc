"""Inpaints the masked region of an image, or of a directory of images. White is the hole.

inpaint --image=photo.jpg --mask=mask.png --output=inpainted.jpg
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from absl import flags

from inpaint_tf import model_loading
from inpaint_tf.architectures import DEFAULT_MODEL
from inpaint_tf.commands import runner
from inpaint_tf.files.job_runner import inpaint_files
from inpaint_tf.inpaint_options import OPTION_FIELDS, Edges, InpaintOptions

_DEFINE_FLAG_BY_TYPE: dict[object, Callable[..., object]] = {
    Sequence[Edges]: flags.DEFINE_multi_string,  # also `Sequence[Point]`, which is the same type
    Edges | None: flags.DEFINE_string,
    float: flags.DEFINE_float,
    int: flags.DEFINE_integer,
    bool: flags.DEFINE_bool,
}


def define_flags() -> flags.FlagValues:
    """Returns the command's flags, with one for each field of `InpaintOptions`."""
    flag_values = flags.FlagValues()
    flags.DEFINE_string("image", None, "An image or a directory.", flag_values, required=True)
    flags.DEFINE_string(
        "mask",
        None,
        "One mask for all images, or a directory of masks named like the images. Without --mask, "
        "--box, --select or --extend, each image's transparent region is inpainted.",
        flag_values,
    )
    flags.DEFINE_string("output", None, "A file or a directory.", flag_values, required=True)
    for name, field in OPTION_FIELDS.items():
        define_flag = _DEFINE_FLAG_BY_TYPE[field.type]
        define_flag(name, field.default, field.metadata["help"], flag_values=flag_values)
    flags.DEFINE_string("avoid", None, "A mask of regions not to copy patches from.", flag_values)
    flags.DEFINE_string("model", DEFAULT_MODEL, model_loading.MODEL_HELP, flag_values)
    flags.DEFINE_bool("network_only", False, "Copy no patches from the image.", flag_values)
    flags.DEFINE_bool("overwrite", False, "Replace existing outputs.", flag_values)
    return flag_values


def _run_inpainting(flag_values: flags.FlagValues) -> None:
    is_single_image = not Path(flag_values.image).expanduser().is_dir()
    if flag_values.select:
        # This freezes the garbage collector's objects, so it must precede the import of PyTorch,
        # which would otherwise report its own objects as leaked at exit.
        runner.import_tensorflow_quietly()
    inpaint_files(
        flag_values.image,
        flag_values.mask,
        flag_values.avoid,
        flag_values.output,
        options=InpaintOptions.from_external_values(flag_values.flag_values_dict()),
        load_inpainter=lambda: runner.load_inpainter(
            flag_values.model, flag_values.network_only, is_single_image
        ),
        overwrite=flag_values.overwrite,
    )


def main() -> None:
    parameter_flags = {field.name: name for name, field in OPTION_FIELDS.items()}
    runner.run_command(__doc__, define_flags(), _run_inpainting, parameter_flags)
