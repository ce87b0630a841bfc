"""Training the distilled model. `Network` only computes its vectors, and is not saved."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from tqdm import tqdm

from wbd.distillation.ngrams import LEVELS, Ngrams, build_table
from wbd.models.ngram_network import (
    BREAK_ID,
    CONTEXT_RADIUS,
    HIDDEN_SIZE,
    NgramNetwork,
    build_id_table,
    get_category,
)
from wbd.text.characters import normalize_character, to_code_points
from wbd.text.whitespace import is_whitespace

_EMBEDDING_SIZE, _PRIOR_SIZE = 32, 64
_BATCH_SIZE, _EPOCHS, _MIN_STEPS, _MAX_STEPS = 2048, 4, 400, 4000
_LEARNING_RATE, _WEIGHT_DECAY = 1e-2, 0.05


@contextmanager
def _use_single_thread() -> Iterator[None]:
    """Steps are too small to parallelize, and under load the threads would wait for each other."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


def _compute_priors(names: list[str], embeddings: Mapping[str, NDArray[np.float32]]) -> torch.Tensor:
    """Return the principal components of the teacher's `embeddings`, which also cover unseen characters."""
    rows = [index for index, name in enumerate(names) if name in embeddings]
    priors = torch.zeros(len(names), _PRIOR_SIZE)
    if len(rows) > 1:
        teacher_vectors = torch.from_numpy(np.stack([embeddings[names[index]] for index in rows]))
        left_vectors, singular_values, _ = torch.pca_lowrank(
            teacher_vectors, min(_PRIOR_SIZE, *teacher_vectors.shape)
        )
        priors[rows, : len(singular_values)] = (
            left_vectors * singular_values / (left_vectors * singular_values).std()
        )
    return priors


class Network(nn.Module):
    def __init__(
        self,
        names: list[str],
        priors: torch.Tensor,
        counts: NDArray[np.int64],
        ngrams: Mapping[int, Ngrams],
        class_hidden_size: int,
    ) -> None:
        super().__init__()
        ids = {name: index for index, name in enumerate(names)}
        self.category = torch.tensor(
            [ids[f"<{get_category(name)}>" if len(name) == 1 else name] for name in names]
        )
        self.priors = priors
        # Rarer characters have their own embedding dropped more often, to simulate unseen characters.
        self.keep_probabilities = torch.from_numpy(0.95 * counts / (counts + 2)).float()
        self.character_embeddings, self.category_embeddings = (
            nn.Parameter(torch.zeros(len(names), _EMBEDDING_SIZE)) for _ in range(2)
        )
        self.prior = nn.Linear(_PRIOR_SIZE, _EMBEDDING_SIZE, bias=False)
        self.position_weights = nn.Parameter(
            torch.randn(2 * CONTEXT_RADIUS, _EMBEDDING_SIZE, HIDDEN_SIZE) * 0.1
        )
        self.features = {length: torch.from_numpy(ngrams[length].class_features) for length in LEVELS}
        self.ngrams = nn.ModuleList(
            nn.Sequential(
                nn.Linear(self.features[length].shape[1], class_hidden_size),
                nn.ReLU(),
                nn.Linear(class_hidden_size, (length + 1) * HIDDEN_SIZE),
            )
            for length in LEVELS
        )
        self.output = nn.Linear(HIDDEN_SIZE, 1)

    def _embed_characters(self, ids: torch.Tensor) -> torch.Tensor:
        """Map `ids` of shape (positions, gaps) to hidden vectors."""
        unique_ids, inverse_indices = ids.unique(return_inverse=True)
        fallback_vectors = self.category_embeddings[self.category[unique_ids]] + self.prior(
            self.priors[unique_ids]
        )
        character_embeddings = nn.functional.embedding(ids, self.character_embeddings)
        if self.training:
            character_embeddings = (
                character_embeddings * (torch.rand(ids.shape) < self.keep_probabilities[ids])[..., None]
            )
        return (
            character_embeddings + nn.functional.embedding(inverse_indices, fallback_vectors)
        ) @ self.position_weights

    def _embed_classes(self, length: int) -> torch.Tensor:
        """Return vectors of shape (classes, positions, HIDDEN_SIZE), with the unseen class first."""
        vectors = self.ngrams[length - 2](self.features[length]).unflatten(1, (-1, HIDDEN_SIZE))
        return nn.functional.pad(vectors, (0, 0, 0, 0, 1, 0))

    def forward(
        self, ids: torch.Tensor, classes: dict[int, torch.Tensor], gaps: torch.Tensor
    ) -> torch.Tensor:
        """Return the boundary logits at the offsets `gaps`. `classes` has each offset's n-gram classes."""
        window = ids[gaps + torch.arange(-CONTEXT_RADIUS, CONTEXT_RADIUS)[:, None]].long()
        window[0, window[1] == BREAK_ID] = window[-1, window[-2] == BREAK_ID] = BREAK_ID
        hidden = self._embed_characters(window).sum(0)
        for length, offset_classes in classes.items():
            positions = torch.arange(length + 1)
            rows = offset_classes[gaps[:, None] + positions - length].long()
            vectors = self._embed_classes(length).flatten(0, 1)
            hidden = hidden + nn.functional.embedding(rows * (length + 1) + positions, vectors).sum(1)
        return self.output(hidden.relu())[:, 0]

    @torch.no_grad()
    def compute_vectors(self) -> NDArray[np.float32]:
        """Return the vectors in the layout of `NgramNetwork.vectors`."""
        self.eval()
        characters = self._embed_characters(
            torch.arange(len(self.character_embeddings)).expand(2 * CONTEXT_RADIUS, -1)
        ).transpose(0, 1)
        characters[0, 0], characters[0, 1, 0] = self.output.weight[0], self.output.bias[0]
        bigram_vectors, trigram_vectors = (
            nn.functional.pad(self._embed_classes(n), (0, 0, 0, 2 * CONTEXT_RADIUS - n - 1)) for n in LEVELS
        )
        return torch.cat([characters, bigram_vectors, trigram_vectors[1:]]).contiguous().numpy()


class Student:
    """For each character of `text`, `targets` has the probability that a word starts there.

    `weights` scale each target in both the n-gram statistics and the loss.
    """

    # The width of the layer that maps an n-gram class's features to its vectors.
    class_hidden_size = 32

    def __init__(
        self,
        text: str,
        targets: NDArray[np.float32],
        weights: NDArray[np.float32],
        embeddings: Mapping[str, NDArray[np.float32]],
        joins_spaces: bool = False,
    ) -> None:
        characters = (
            sorted({normalize_character(c) for c in {*text, *embeddings} if not is_whitespace(c)})
            + [" "] * joins_spaces
        )
        categories = sorted({f"<{get_category(character)}>" for character in characters})
        self.names = ["<output>", "<break>", *characters, *categories, "<other>"]
        self.ids = self.encode_text(text)
        targets, weights = (
            np.pad(values, CONTEXT_RADIUS, constant_values=1) for values in (targets, weights)
        )
        is_candidate = (self.ids != BREAK_ID) & (np.roll(self.ids, 1) != BREAK_ID)
        self.gaps, self.targets, self.weights = (
            np.flatnonzero(is_candidate),
            np.where(is_candidate, targets, 1),
            weights,
        )
        self.ngrams = {length: self.count_ngrams(length) for length in LEVELS}
        counts = np.bincount(self.ids, minlength=len(self.names))
        torch.manual_seed(0)
        self.network = Network(
            self.names, _compute_priors(self.names, embeddings), counts, self.ngrams, self.class_hidden_size
        )

    def encode_text(self, text: str) -> NDArray[np.int32]:
        """Return the ids of `text`, with CONTEXT_RADIUS breaks at each end."""
        return np.pad(
            build_id_table(self.names, {})[to_code_points(text)] + 1, CONTEXT_RADIUS, constant_values=BREAK_ID
        )

    def count_ngrams(self, length: int) -> Ngrams:
        return Ngrams.count(length, self.ids, self.targets, self.weights)

    @_use_single_thread()
    def train(self, step_count: int | None = None) -> NgramNetwork:
        step_count = step_count or min(max(_EPOCHS * len(self.gaps) // _BATCH_SIZE, _MIN_STEPS), _MAX_STEPS)
        optimizer = torch.optim.AdamW(
            self.network.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(10 * (step + 1) / step_count, 1 - step / step_count)
        )
        ids, gaps, targets, weights = map(torch.from_numpy, (self.ids, self.gaps, self.targets, self.weights))
        classes = {
            n: torch.from_numpy(statistics.leave_one_out_classes.astype(np.int32))
            for n, statistics in self.ngrams.items()
        }
        for _ in tqdm(range(step_count), "Training", unit=" steps"):
            batch = gaps[torch.randint(len(gaps), (_BATCH_SIZE,))]
            nn.functional.binary_cross_entropy_with_logits(
                self.network(ids, classes, batch), targets[batch], weights[batch]
            ).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        return self.build_network()

    def build_network(self) -> NgramNetwork:
        return NgramNetwork(
            self.names, self.network.compute_vectors(), build_table(self.ngrams[2], self.ngrams[3])
        )
