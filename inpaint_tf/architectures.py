"""The registry of architectures. A new paper adds one line here."""

from typing import NamedTuple

from inpaint_core.config import BalancedLossConfig, DataConfig, LoopConfig, NetworkConfig, Recipe
from inpaint_core.errors import UserError
from pepsi_tf.config import PepsiNetwork, PepsiRecipe
from structure_tf.config import TwoStreamData, TwoStreamLoop, TwoStreamNetwork, TwoStreamRecipe


class Architecture(NamedTuple):
    """A paper's option groups, which have its hyperparameters as defaults."""

    network: type[NetworkConfig]
    recipe: type[Recipe]
    data: type[DataConfig] = DataConfig
    loop: type[LoopConfig] = LoopConfig
    balanced: type[BalancedLossConfig] = BalancedLossConfig


ARCHITECTURES = {
    "pepsi": Architecture(PepsiNetwork, PepsiRecipe),
    "structure": Architecture(TwoStreamNetwork, TwoStreamRecipe, TwoStreamData, TwoStreamLoop),
}
DEFAULT_MODEL = "pepsi"


def get_architecture(name: str) -> Architecture:
    """Returns the entry of `ARCHITECTURES` for `name`, or raises `UserError`."""
    if name not in ARCHITECTURES:
        raise UserError(f"`architecture` must be one of {', '.join(ARCHITECTURES)}, got {name!r}.")
    return ARCHITECTURES[name]
