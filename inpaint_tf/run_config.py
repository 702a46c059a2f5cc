"""Resolves a run's configuration from explicit options, defaults and the run directory."""

import dataclasses
import logging
import os
from collections.abc import Callable, Mapping
from typing import Any

from inpaint_core.config import RunConfig
from inpaint_core.data.tfds_records import TFDS_PREFIX
from inpaint_core.errors import UserError
from inpaint_core.masks.generators import parse_mask_kinds
from inpaint_core.storage.archive import Archive
from inpaint_core.storage.run_directory import RunDirectory
from inpaint_tf.architectures import ARCHITECTURES, DEFAULT_MODEL, get_architecture
from inpaint_tf.model_loading import HUB_PREFIX, StoredModel

logger = logging.getLogger(__name__)

# A fine-tuning run inherits these besides the losses and optimizers. The batch size, the data and
# the length of a run depend on the user's hardware and purpose.
INHERITED_NAMES = {"masks", "crop", "min_crop", "shuffle_colors", "average_decay"}
MAX_FINE_TUNING_RATE = 5e-5
# A weights file has no discriminators: new ones train at their full rate during this warmup.
FINE_TUNING_WARMUP_STEPS = 400

# The options that accept a path, each with a predicate for the values that are not paths.
NON_PATH_PREDICATES: dict[str, Callable[[str], object]] = {
    "train_data": lambda value: value.startswith(TFDS_PREFIX),
    "val_data": lambda value: value.startswith(TFDS_PREFIX),
    "masks": parse_mask_kinds,
    "init_from": lambda value: value in ARCHITECTURES or value.startswith(HUB_PREFIX),
    "vgg_weights": lambda value: False,
}


def resolve_run_config(
    explicit_values: Mapping[str, Any], run_directory: RunDirectory
) -> tuple[RunConfig, Archive | None]:
    """Completes the options that the user set.

    Args:
        explicit_values: Values by option name. The others come from the saved run, or in a new
            run from `init_from`'s model and recipe, and then from the architecture's defaults.
        run_directory: The run's directory, which need not exist.

    Returns:
        The configuration, and `init_from`'s weights if the run is new.
    """
    if saved_values := run_directory.read_config():
        _validate_resumed_values(explicit_values, build_run_config(saved_values), run_directory)
        return build_run_config({**saved_values, **explicit_values}), None
    if not explicit_values.get("init_from"):
        return build_run_config(explicit_values), None
    model = StoredModel.read(explicit_values["init_from"])
    architecture = model.config.architecture
    if explicit_values.get("architecture", architecture) != architecture:
        raise UserError(
            f"`init_from={model.name}` is a {architecture} model, which conflicts with "
            f"`architecture={explicit_values['architecture']}`."
        )
    return _build_fine_tuning_config(model, explicit_values), model.archive


def build_run_config(values: Mapping[str, Any]) -> RunConfig:
    """Returns a configuration from `values` by option name, and their architecture's defaults."""
    name = values.get("architecture", DEFAULT_MODEL)
    values = _make_paths_absolute(values)
    network, recipe, data, loop, balanced = get_architecture(name)
    config = RunConfig(
        name,
        network.from_dict(values),
        recipe.from_dict(values),
        data.from_dict(values),
        loop.from_dict(values),
        balanced.from_dict(values),
    )
    if unknown_names := sorted(values.keys() - config.to_dict().keys()):
        raise UserError(f"`architecture={name}` has no `{'`, `'.join(unknown_names)}`.")
    return config


def _build_fine_tuning_config(model: StoredModel, explicit_values: Mapping[str, Any]) -> RunConfig:
    """In increasing precedence: the defaults, `model`'s recipe, its adaptation, explicit values."""
    defaults = build_run_config(model.config.to_dict())
    implicit_values = _inherit_recipe(model, defaults, explicit_values)
    config = build_run_config({**model.config.to_dict(), **implicit_values, **explicit_values})
    implicit_values |= {
        "generator_rate": min(config.recipe.generator_rate, MAX_FINE_TUNING_RATE),
        "generator_warmup_steps": FINE_TUNING_WARMUP_STEPS,
        "discriminator_warmup_steps": 0,
    }
    if config.recipe.objective == "balanced":
        implicit_values["ramp_steps"] = 0  # a ramp starts with only the pixel losses, which blur
    changes = [
        f"`{name}={value}`"
        for name, value in implicit_values.items()
        if name not in explicit_values and value != defaults.fields[name].default
    ]
    logger.info("Fine-tuning %s with %s.", model.name, " ".join(changes) or "the given options")
    return build_run_config({**model.config.to_dict(), **implicit_values, **explicit_values})


def _inherit_recipe(
    model: StoredModel, defaults: RunConfig, explicit_values: Mapping[str, Any]
) -> dict[str, Any]:
    """Returns the inheritable part of `model`'s recipe, unless the user chose an objective."""
    if not isinstance(recipe := model.header.get("recipe"), dict):
        logger.info("%s records no recipe to inherit.", model.name)
        return {}
    objective = recipe.get("objective", "paper")
    overriding_names = [
        name
        for name, field in defaults.fields.items()
        if name in explicit_values
        and (name == "objective" or field.metadata["objective"] not in (None, objective))
    ]
    if overriding_names:
        logger.info("`%s` replaces the recipe of %s.", overriding_names[0], model.name)
        return {}
    names = INHERITED_NAMES.union(*map(dataclasses.asdict, (defaults.recipe, defaults.balanced)))
    names -= defaults.changeable_names
    if not parse_mask_kinds(str(recipe.get("masks"))):  # a file must not select a local directory
        names.remove("masks")
    return {name: value for name, value in recipe.items() if name in names}


def _make_paths_absolute(values: Mapping[str, Any]) -> dict[str, Any]:
    """Lets a run resume from any working directory."""
    return dict(values) | {
        name: os.path.abspath(os.path.expanduser(values[name]))
        for name, is_non_path in NON_PATH_PREDICATES.items()
        if values.get(name) and not is_non_path(values[name])
    }


def _validate_resumed_values(
    explicit_values: Mapping[str, Any], saved_config: RunConfig, run_directory: RunDirectory
) -> None:
    values = _make_paths_absolute(explicit_values)
    fixed_names = values.keys() - saved_config.changeable_names
    conflicts = [
        f"`{name}={explicit_values[name]}` (the run has {saved_value!r})"
        for name, saved_value in saved_config.to_dict().items()
        if name in fixed_names and not _is_compatible(values[name], saved_value)
    ]
    if conflicts:
        raise UserError(
            f"{run_directory.path} was started with other values: {', '.join(conflicts)}. "
            "Omit them to resume, or use another `run_dir`."
        )


def _is_compatible(value: Any, saved_value: Any) -> bool:
    """Paths are compatible if they resolve to one file, or if the saved one does not exist."""
    if os.path.isabs(str(value)) and os.path.isabs(str(saved_value)):
        has_moved = not os.path.exists(saved_value)
        return has_moved or os.path.realpath(value) == os.path.realpath(saved_value)
    return value == saved_value
