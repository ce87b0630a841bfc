"""Recipes: the stages of a training run, and the preset that fills its unset hyperparameters."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal


class Stage(Enum):
    # These two run only with unlabeled text.
    MASKED_LM = auto()
    PSEUDO_LABELING = auto()
    FINE_TUNING = auto()


@dataclass(frozen=True)
class Recipe:
    stages: tuple[Stage, ...]
    # "scaled" depends on the amount of training text; "paper" is that of Wang and Huang (2024).
    hyperparameters: Literal["scaled", "paper"]
    # The fraction of the training sample that becomes a validation split, if none is given.
    validation_fraction: float = 0


_ENCODER_STAGES = (Stage.MASKED_LM, Stage.PSEUDO_LABELING, Stage.FINE_TUNING)
# Published results rely on `plain` and `paper`, which therefore never change.
RECIPES = {
    "default": Recipe(_ENCODER_STAGES, "scaled"),
    "plain": Recipe(_ENCODER_STAGES, "scaled"),
    "paper": Recipe(_ENCODER_STAGES, "paper", validation_fraction=0.2),
}
