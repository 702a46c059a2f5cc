"""Saves and restores a `Trainer`. A checkpoint is a weights file with additional groups."""

import numpy as np

from inpaint_core.errors import UserError
from inpaint_core.storage.archive import Archive
from inpaint_core.storage.variables import assign_variables, read_variables
from inpaint_core.training.trainer import Trainer


class DivergenceError(UserError):
    """A loss or a weight became NaN or infinite."""

    def __init__(self, subject: str, step: int) -> None:
        super().__init__(f"{subject} is not finite at step {step}, so the run stopped.")


def create_checkpoint(trainer: Trainer, run_name: str, group: str | None = None) -> Archive:
    """Copies the variables of `trainer`.

    Args:
        trainer: The trainer to copy.
        run_name: Recorded in the header.
        group: The only group to copy, or None for all.

    Returns:
        The arrays, and a header with the model's configuration and provenance.

    Raises:
        DivergenceError: If a value is not finite.
    """
    state, step = trainer.get_state(), trainer.global_step
    groups = {name: read_variables(state[name]) for name in ([group] if group else state)}
    for name, arrays in groups.items():
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise DivergenceError(f"A weight of the {name.replace('_', ' ')}", step)
    provenance = {"step": step, "run": run_name, "recipe": trainer.config.to_recipe_header()}
    return Archive(trainer.config.model.to_dict() | provenance, groups)


def restore_checkpoint(trainer: Trainer, checkpoint: Archive, source: object) -> None:
    """Assigns every variable of `trainer` from `checkpoint`. Errors name `source`."""
    for name, variables in trainer.get_state().items():
        assign_variables(variables, checkpoint.groups.get(name, {}), source)
