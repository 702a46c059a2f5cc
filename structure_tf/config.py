"""The two-stream model's hyperparameters. The paper gives no loss weights: these are MEDFE's."""

import dataclasses

from inpaint_core.config import (
    POSITIVE,
    DataConfig,
    LoopConfig,
    NetworkConfig,
    Recipe,
    define_paper_option,
)
from inpaint_core.options import define_option


@dataclasses.dataclass(frozen=True)
class TwoStreamNetwork(NetworkConfig):
    GENERATOR_CLASS = "structure_tf.generator:TwoStreamGenerator"

    width: int = define_option(64, "The channel count of the first layer.", bounds=(2, 256))
    structure_stream: bool = define_option(True, "If false, only the main stream is built.")
    gated_units: bool = define_option(
        True, "If false, the structure stream receives the main stream's features ungated."
    )
    fusion_blocks: bool = define_option(True, "If false, the streams' features are concatenated.")


@dataclasses.dataclass(frozen=True)
class TwoStreamRecipe(Recipe):
    OBJECTIVE_CLASS = "structure_tf.objective:TwoStreamObjective"

    adversarial_weight: float = Recipe.override_default("adversarial_weight", 0.2)
    perceptual_weight: float = Recipe.override_default("perceptual_weight", 0.2)
    style_weight: float = Recipe.override_default("style_weight", 250.0)
    structure_perceptual_weight: float = define_paper_option(
        0.2, "Weight of the structure stream's perceptual loss (eq. 9)."
    )
    main_pyramid: bool = define_paper_option(
        True, "If false, the main stream's L1 loss is at full resolution only."
    )
    structure_pyramid: bool = define_option(
        True, "If false, the structure stream's L1 loss is at full resolution only."
    )
    rtv_iterations: int = define_option(
        160, "Conjugate gradient iterations for each RTV target.", bounds=POSITIVE
    )

    @property
    def needs_vgg(self) -> bool:
        return super().needs_vgg or bool(self.structure_perceptual_weight)


@dataclasses.dataclass(frozen=True)
class TwoStreamData(DataConfig):
    masks: str = DataConfig.override_default("masks", "by_ratio")


@dataclasses.dataclass(frozen=True)
class TwoStreamLoop(LoopConfig):
    steps: int = LoopConfig.override_default("steps", 500_000)  # the paper gives no step count
