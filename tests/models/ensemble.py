"""A nested model kind that only the tests register: the mean of its children's logits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wbd.models.config import ModelConfig
from wbd.models.loading import load_model
from wbd.models.stored import StoredModel

REGISTRY_ROW = (__name__, "EnsembleModel")


@dataclass(frozen=True, kw_only=True)
class EnsembleConfig(ModelConfig):
    backend: str = "ensemble"
    members: Sequence[str]

    @property
    def children(self):
        return self.members


class EnsembleModel(StoredModel):
    config_class = EnsembleConfig

    def open_files(self):
        models = [
            load_model(self.directory / name, self.device, self.threads) for name in self.config.children
        ]
        return lambda text: np.mean([model.compute_logits(text) for model in models], axis=0)
