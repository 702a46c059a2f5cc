"""PEPSI's hyperparameters, with the paper's values (section 4.1) as defaults."""

import dataclasses

from inpaint_core.config import NetworkConfig, Recipe, define_paper_option
from inpaint_core.options import define_option

SIMILARITIES = ("squared", "euclidean", "cosine")


@dataclasses.dataclass(frozen=True)
class PepsiNetwork(NetworkConfig):
    GENERATOR_CLASS = "pepsi_tf.generator:PepsiGenerator"

    similarity: str = define_option(
        "squared",
        "The CAM's patch similarity: as in the authors' code, in eq. 5, or in eq. 2.",
        choices=SIMILARITIES,
    )


@dataclasses.dataclass(frozen=True)
class PepsiRecipe(Recipe):
    OBJECTIVE_CLASS = "pepsi_tf.objective:PepsiObjective"

    discriminator_rate: float = Recipe.override_default("discriminator_rate", 4e-4)
    beta_2: float = Recipe.override_default("beta_2", 0.9)
    rate_decay: str = Recipe.override_default("rate_decay", "step")
    adversarial_weight: float = Recipe.override_default("adversarial_weight", 0.1)
    inpainting_weight: float = define_paper_option(
        10.0, "λi, the weight of the inpainting path's L1."
    )
    coarse_weight: float = define_paper_option(
        5.0, "λc, the initial weight of the coarse path's L1; 0 omits that path."
    )
