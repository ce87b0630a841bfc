"""The protocol that every kind of model implements."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from wbd.errors import WbdError
from wbd.models.config import ModelConfig

type Logits = NDArray[np.float32]


class Model(Protocol):
    """Subclass it to inherit the defaults. One instance must be able to serve many threads."""

    config: ModelConfig
    # Whether `compute_logits` uses one core and releases the GIL, so that threads can share a stream.
    is_single_threaded: bool = False

    def compute_logits(self, text: str) -> Logits:
        """Return `len(text)` finite logits. Element i is that of a boundary before `text[i]`.

        CR and LF end a line, and no logit depends on another line. The logits of a line's first character
        and of whitespace that always separates words are unspecified.
        """

    def save(self, directory: Path, name: str) -> None:
        """Write the files that may be published to the empty `directory`. `name` is for the model card."""

    def get_embeddings(self) -> Mapping[str, NDArray[np.float32]]:
        """Return a vector for each known character, if the model has any. Distillation starts from them."""
        return {}

    def get_vocabulary(self) -> set[str] | None:
        """Return the words of the training data, or None if they are not known."""
        return None


@dataclass
class FunctionModel(Model):
    """A model made of a function with the contract of `compute_logits`."""

    function: Callable[[str], Logits]
    config: ModelConfig = field(default_factory=lambda: ModelConfig(backend="function"))

    def compute_logits(self, text: str) -> Logits:
        return self.function(text)

    def save(self, directory: Path, name: str) -> None:
        raise WbdError("a model that is only a function cannot be saved")
