"""The method of the authors' WBD notebook, as a baseline.

Its labels say "a word ends after this character" and start on [CLS], one position early. Every row
is padded to 256 tokens, and the padding is trained as class 0. Padding is never attended to, so a few
of its positions, drawn at random and weighted, give the same loss in expectation at a tenth of the cost.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from wbd.models.encoder.inference import Backend, WindowedEncoder
from wbd.models.encoder.torch_backend import TorchBackend
from wbd.models.protocol import FunctionModel
from wbd.segmenter import Segmenter
from wbd.text.rules import Rules
from wbd.text.sentence import Sentence
from wbd.training.encoder.examples import NO_LABEL, Example
from wbd.training.encoder.hyperparameters import build_training_arguments
from wbd.training.encoder.model import TrainableModel
from wbd.training.encoder.trainer import WbdTrainer
from wbd.training.options import TrainingOptions

SAMPLED_PADDING_COUNT = 6


def _build_example(sentence: Sentence, trainable: TrainableModel, ids: NDArray[np.int32]) -> Example:
    special_ids = trainable.config.special_ids
    padding_count = min(SAMPLED_PADDING_COUNT, trainable.config.max_seq_length - len(ids) - 2)
    return {
        "input_ids": np.array([special_ids.start, *ids, special_ids.end, *[special_ids.pad] * padding_count]),
        "labels": np.array([*sentence.padded_gaps[1:].tolist(), *[0] * (2 + padding_count)]),
    }


class _ShiftedBackend:
    """Moves each logit to where wbd expects it: on the character after its gap."""

    workers = 1

    def __init__(self, backend: Backend) -> None:
        self.backend, self.batch_tokens = backend, backend.batch_tokens

    def __call__(self, ids: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.float32]:
        return np.roll(self.backend(ids, lengths), 2, axis=1)


class NotebookTrainer(WbdTrainer):
    @classmethod
    def from_options(
        cls,
        trainable: TrainableModel,
        sentences: Sequence[Sentence],
        options: TrainingOptions,
        *_: Any,
        **__: Any,
    ) -> Self:
        """Sentences that do not fit in one row are left out, as in the notebook."""
        tokenizer, max_length = trainable.character_tokenizer, trainable.config.max_seq_length - 2
        examples: Any = [
            _build_example(s, trainable, tokenizer.encode(s.text))
            for s in sentences
            if len(s.text) <= max_length
        ]
        return cls(
            trainable, build_training_arguments(options, 0, len(examples), is_intermediate=True), examples
        )

    def compute_loss(
        self, model: torch.nn.Module, inputs: dict[str, Any], *_: Any, **__: Any
    ) -> torch.Tensor:
        width, labels = self.trainable.config.max_seq_length, inputs["labels"]
        is_sampled_padding = (inputs["input_ids"] == self.trainable.config.special_ids.pad) & (
            labels != NO_LABEL
        )
        mask = inputs["attention_mask"] & ~is_sampled_padding[:, None, None, :]
        length = mask[:, 0].sum(-1)
        sample_counts = inputs["attention_mask"][:, 0].sum(-1) - length
        random_positions = length + (torch.rand_like(length, dtype=torch.float) * (width - length)).long()
        positions = torch.where(is_sampled_padding, random_positions, inputs["position_ids"])
        weights = torch.where(is_sampled_padding, (width - length) / sample_counts.clamp(min=1), 1) * (
            labels != NO_LABEL
        )
        logits = model(input_ids=inputs["input_ids"], attention_mask=mask, position_ids=positions).logits
        losses = torch.nn.functional.cross_entropy(logits.float().transpose(1, 2), labels, reduction="none")
        return (losses * weights).sum() / weights.sum()

    def build_segmenter(self) -> Segmenter:
        backend = _ShiftedBackend(TorchBackend.from_model(self.copy_merged_model(), self.args.device))
        encoder = WindowedEncoder(backend, self.trainable.character_tokenizer, self.trainable.config)
        return Segmenter(FunctionModel(encoder), Rules(protect=False))
