"""The hyperparameters of a run. This module does not import TensorFlow, so `--help` is fast.

A field's name is also its flag and its key in `config.json`.
"""

import dataclasses
import functools
import math
import os
import pkgutil
from typing import TYPE_CHECKING, Any, ClassVar

from inpaint_core.errors import UserError
from inpaint_core.options import Options, define_option

if TYPE_CHECKING:
    from inpaint_core.model import Generator

POSITIVE = (1, math.inf)
FRACTION = (0, 1)
_AUTO_INTERVAL_HELP = "0 selects steps / 10, clipped to [50, 5000]"

define_paper_option = functools.partial(define_option, objective="paper")
define_balanced_option = functools.partial(define_option, objective="balanced")


@dataclasses.dataclass(frozen=True)
class NetworkConfig(Options):
    """The constructor arguments of a generator, which are stored with its weights."""

    GENERATOR_CLASS: ClassVar[str]  # "module:class", imported on first use

    def build_generator(self, **kwargs: Any) -> Generator:
        """Returns a generator with random weights. `kwargs` are `Generator`'s arguments."""
        generator_class = pkgutil.resolve_name(self.GENERATOR_CLASS)
        return generator_class(**dataclasses.asdict(self), **kwargs).build_weights()


@dataclasses.dataclass(frozen=True)
class Recipe(Options):
    """The losses and optimizers. Each paper's subclass has that paper's values as defaults."""

    OBJECTIVE_CLASS: ClassVar[str]  # "module:class", imported on first use

    objective: str = define_option(
        "paper",
        "The losses and discriminators: the paper's, or gradient-balanced ones for texture.",
        choices=("paper", "balanced"),
    )
    generator_rate: float = define_option(1e-4, "The generator's learning rate.", bounds=FRACTION)
    discriminator_rate: float = define_option(
        1e-4, "The discriminator's learning rate.", bounds=FRACTION
    )
    beta_1: float = define_option(0.5, "Adam's first-moment decay.", bounds=FRACTION)
    beta_2: float = define_option(0.999, "Adam's second-moment decay.", bounds=FRACTION)
    rate_decay: str = define_option(
        "none",
        "'step' divides the learning rates by 10 at 90% of the schedule; 'linear' decays them "
        "to 2%; 'trapezoid' holds them for half of it, then decays them linearly to 4%.",
        choices=("none", "step", "linear", "trapezoid"),
    )
    generator_warmup_steps: int = define_option(
        0, "Steps over which the generator's learning rate increases from 0."
    )
    discriminator_warmup_steps: int = define_option(
        0, "Steps over which the discriminator's learning rate increases from 0."
    )
    optimizer: str = define_option(
        "adam",
        "The generator's optimizer; 'muon' orthogonalizes the updates of hidden kernels.",
        choices=("adam", "muon"),
    )
    muon_momentum: float = define_option(0.9, "Muon's Nesterov momentum.", bounds=FRACTION)
    muon_weight_decay: float = define_option(0.0, "Muon's decoupled weight decay.", bounds=FRACTION)
    clip_norm: float = define_option(
        0.0, "The maximum global norm of the generator's gradient; 0 disables clipping."
    )
    adversarial_weight: float = define_paper_option(
        0.0, "Weight of the paper's adversarial loss; 0 omits its discriminator."
    )
    perceptual_weight: float = define_paper_option(0.0, "Weight of the VGG-16 perceptual loss.")
    style_weight: float = define_paper_option(0.0, "Weight of the VGG-16 style (Gram matrix) loss.")
    psnr_weight: float = define_paper_option(0.0, "Weight of 40 dB minus the composite's PSNR.")
    tint_weight: float = define_paper_option(0.0, "Weight of the chroma error over 8 px cells.")
    lpips_weight: float = define_paper_option(0.0, "Weight of the composite's LPIPS distance.")
    texture_weight: float = define_paper_option(
        0.0, "Weight of the error in VGG-16's means and standard deviations over 16 px cells."
    )
    vgg_blocks: int = define_paper_option(
        5, "The number of VGG-16 blocks that the losses use.", bounds=(2, 5)
    )
    vgg_weights: str = define_option(
        "", "A safetensors file of torchvision's VGG-16; downloaded if empty.", can_change=True
    )

    @property
    def needs_vgg(self) -> bool:
        """Whether a loss uses VGG-16 features."""
        weights = self.perceptual_weight, self.style_weight, self.lpips_weight, self.texture_weight
        return self.objective == "balanced" or any(weights)


@dataclasses.dataclass(frozen=True)
class BalancedLossConfig(Options):
    """The loss weights of `objective="balanced"`. The defaults are tuned for PEPSI."""

    hole_l1_weight: float = define_balanced_option(0.5, "Weight of the L1 loss in the hole.")
    border_l1_weight: float = define_balanced_option(
        0.5, "Weight of the L1 loss within 4 px of the hole's edge."
    )
    hole_rmse_weight: float = define_balanced_option(0.2, "Weight of the RMS error in the hole.")
    low_frequency_weight: float = define_balanced_option(
        0.6, "Weight of the L1 loss of the blurred error in the hole."
    )
    known_l1_weight: float = define_balanced_option(0.7, "Weight of the L1 loss outside the hole.")
    auxiliary_weight: float = define_balanced_option(
        0.15, "Weight of the L1 loss of PEPSI's coarse path, or of the structure stream."
    )
    perceptual_ratio: float = define_balanced_option(
        1.5, "The gradient norm of the deep VGG-16 feature loss, relative to the pixel losses'."
    )
    statistics_ratio: float = define_balanced_option(
        0.4, "That ratio for the loss on local VGG-16 means and standard deviations."
    )
    pixel_adversarial_ratio: float = define_balanced_option(
        0.2, "That ratio for the pixel discriminator's adversarial loss."
    )
    feature_adversarial_ratio: float = define_balanced_option(
        0.5, "That ratio for the VGG-16 feature discriminators' adversarial loss."
    )
    max_balanced_weight: float = define_balanced_option(
        3.0, "The maximum weight of each of those four losses."
    )
    ramp_steps: int = define_balanced_option(
        600, "Steps over which the weights of those four losses increase from 0."
    )


@dataclasses.dataclass(frozen=True)
class DataConfig(Options):
    """The dataset, augmentation and masks."""

    train_data: str = define_option(
        "", "The training images: a directory, a text file of paths, or tfds:NAME:SPLIT."
    )
    val_data: str = define_option(
        "", "The validation images, in the same forms; if empty, a split of train_data."
    )
    val_share: float = define_option(
        0.02, "The fraction of train_data in the validation split.", bounds=(0, 0.5)
    )
    image_size: int = define_option(
        256, "The side length of a training image, a multiple of 16.", bounds=(32, 1024)
    )
    batch_size: int = define_option(8, "Images per step, over all devices.", bounds=POSITIVE)
    crop: str = define_option(
        "random",
        "The position of the square crop; 'augmented' also randomizes its scale, aspect ratio, "
        "rotation and colors, and adds synthetic patterns.",
        choices=("random", "center", "augmented"),
    )
    min_crop: float = define_option(
        1.0, "The smallest 'random' crop, as a fraction of the shorter side.", bounds=(0.05, 1)
    )
    shuffle_colors: float = define_option(
        0.0, "The probability of permuting an image's color channels.", bounds=FRACTION
    )
    masks: str = define_option(
        "strokes",
        "strokes, free_form, square, by_ratio, objects, mixed, diverse, a comma-separated list of "
        "those, or a directory of mask files.",
    )
    seed: int = define_option(0, "Seeds the initial weights, data order, crops and masks.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.image_size % 16:
            raise UserError(f"`image_size` must be a multiple of 16, got {self.image_size}.")


@dataclasses.dataclass(frozen=True)
class LoopConfig(Options):
    """The length of a run, its logging and checkpoints, and its execution mode."""

    steps: int = define_option(
        1_000_000, "The last step; a larger value extends a run.", bounds=POSITIVE, can_change=True
    )
    schedule_steps: int = define_option(
        0, "The length of the schedules; 0 selects the run's initial steps."
    )
    init_from: str = define_option("", "A MODEL to fine-tune.")
    average_decay: float = define_option(
        0.0,
        "Decay of the generator's exponential moving average, which is then validated and "
        "exported; 0 disables it.",
        bounds=FRACTION,
    )
    log_every: int = define_option(
        100, "Steps between loss summaries.", bounds=POSITIVE, can_change=True
    )
    val_every: int = define_option(
        0, f"Steps between validations; {_AUTO_INTERVAL_HELP}.", can_change=True
    )
    val_images: int = define_option(
        256, "The maximum number of validation images.", bounds=POSITIVE
    )
    checkpoint_every: int = define_option(
        0, f"Steps between checkpoints; {_AUTO_INTERVAL_HELP}.", can_change=True
    )
    keep_checkpoints: int = define_option(
        3, "The number of recent checkpoints to keep.", bounds=(2, math.inf), can_change=True
    )
    xla: str = define_option(
        "auto",
        "Whether XLA compiles the step; 'auto' does on a GPU.",
        choices=("auto", "on", "off"),
        can_change=True,
    )
    precision: str = define_option(
        "auto",
        "The compute dtype; 'auto' is bfloat16 on CPUs that support it, and on GPUs from compute "
        "capability 8.0.",
        choices=("auto", "float32", "bfloat16"),
        can_change=True,
    )

    def should_validate(self, step: int) -> bool:
        """Returns whether a validation follows `step`, which counts from 1."""
        return step == 1 or self._is_due(step, self.val_every)

    def should_checkpoint(self, step: int) -> bool:
        """Returns whether a checkpoint follows `step`, which counts from 1."""
        return self._is_due(step, self.checkpoint_every)

    def _is_due(self, step: int, interval: int) -> bool:
        auto_interval = min(max(self.steps // 10, 50), 5000)
        return step == self.steps or step % (interval or auto_interval) == 0


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    """Everything that is needed to use a generator's weights."""

    architecture: str
    network: NetworkConfig
    image_size: int

    def build_generator(self, **kwargs: Any) -> Generator:
        """Returns a generator with random weights. `kwargs` are `Generator`'s other arguments."""
        return self.network.build_generator(image_size=self.image_size, **kwargs)

    def to_dict(self) -> dict[str, Any]:
        """Returns the values by option name."""
        values = {"architecture": self.architecture, "image_size": self.image_size}
        return values | dataclasses.asdict(self.network)


@dataclasses.dataclass(frozen=True)
class RunConfig:
    """Everything that defines a training run."""

    architecture: str
    network: NetworkConfig
    recipe: Recipe
    data: DataConfig
    loop: LoopConfig
    balanced: BalancedLossConfig

    def __post_init__(self) -> None:
        values = self.to_dict()
        for name, field in self.fields.items():
            if not self._is_used(field) and values[name] != field.default:
                raise UserError(
                    f"`{name}={values[name]}` requires `objective={field.metadata['objective']}`, "
                    f"got {self.recipe.objective!r}."
                )

    @property
    def model(self) -> ModelConfig:
        return ModelConfig(self.architecture, self.network, self.data.image_size)

    @property
    def groups(self) -> tuple[Options, ...]:
        return self.network, self.recipe, self.data, self.loop, self.balanced

    @property
    def fields(self) -> dict[str, dataclasses.Field[Any]]:
        """The fields of every group, by option name."""
        return {field.name: field for group in self.groups for field in dataclasses.fields(group)}

    @property
    def schedule_steps(self) -> int:
        return self.loop.schedule_steps or self.loop.steps

    @property
    def changeable_names(self) -> set[str]:
        """The options for which a resumed run may use other values."""
        return {name for name, field in self.fields.items() if field.metadata["can_change"]}

    def to_dict(self) -> dict[str, Any]:
        """Returns the values by option name, with `schedule_steps` resolved."""
        values = {"architecture": self.architecture}
        for group in self.groups:
            values |= dataclasses.asdict(group)
        return values | {"schedule_steps": self.schedule_steps}

    def to_recipe_header(self) -> dict[str, Any]:
        """Returns the training options that a weights file records. Paths are private: omitted."""
        excluded_names = self.changeable_names | self.model.to_dict().keys()
        excluded_names |= {name for name, field in self.fields.items() if not self._is_used(field)}
        return {
            name: value
            for name, value in self.to_dict().items()
            if name not in excluded_names and not os.path.isabs(str(value))
        }

    def _is_used(self, field: dataclasses.Field[Any]) -> bool:
        return field.metadata["objective"] in (None, self.recipe.objective)
