"""The ready model's student. Its n-gram classes also encode what word lists say of each n-gram.

The open text is small, so many words occur only in the lists. Each n-gram gets a feature vector from the
text and from the lists, and its class is that vector's k-means cluster.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import MiniBatchKMeans

from wbd.distillation.ngrams import MIN_COUNT, Ngrams, pack_ngrams, unpack_ngrams
from wbd.distillation.student import Student
from wbd.models.ngram_network import BREAK_ID, CONTEXT_RADIUS
from wbd.text.sentence import Sentence

CLASS_COUNT = 3000
# Few folds make many n-grams unseen in training, as they are in text from other domains.
FOLD_COUNT = 2
_CLUSTERING_SAMPLE_SIZE = 400_000
# A mean of this many occurrences is shrunk halfway towards a probability of 0.5.
_PRIOR_COUNT = 0.3

type Floats = NDArray[np.float32]


@dataclass(frozen=True)
class LabeledText:
    """Lines that each end in a line feed, with the probability of a boundary before each character.

    `weight` scales the text in the n-gram statistics, and `sampling_rate` in training.
    """

    text: str
    targets: Floats
    weight: float = 1
    sampling_rate: float = 1

    @classmethod
    def from_sentences(cls, rows: list[list[str]], weight: float = 1, sampling_rate: float = 1) -> Self:
        sentences = [Sentence.from_words(words) for words in rows]
        targets = np.concatenate([sentence.padded_gaps for sentence in sentences]).astype(np.float32)
        return cls("".join(f"{sentence.text}\n" for sentence in sentences), targets, weight, sampling_rate)


def _pad[Scalar: np.generic](values: NDArray[Scalar], value: float = 1) -> NDArray[Scalar]:
    return np.pad(values, CONTEXT_RADIUS, constant_values=value)


def _sum_by_ngram(
    indices: NDArray[np.intp], size: int, length: int, targets: Floats, weights: Floats
) -> Floats:
    """Return a row for each n-gram: its total weight, then each gap's weighted sum of 2 * target - 1."""
    columns = [weights, *(weights * (2 * np.roll(targets, -offset) - 1) for offset in range(length + 1))]
    return np.stack([np.bincount(indices, column, size) for column in columns], axis=1, dtype=np.float32)


def _to_features(sums: Floats) -> Floats:
    totals = np.maximum(sums[:, :1], 0)
    features = np.hstack([np.log1p(totals) / 3, sums[:, 1:] / (totals + _PRIOR_COUNT)], dtype=np.float32)
    return features * (totals > 1e-3)


class ListStudent(Student):
    """`listed` has the words of `word_lists`, one a line, with the teacher's labels."""

    class_hidden_size = 96

    def __init__(
        self,
        texts: list[LabeledText],
        listed: LabeledText,
        word_lists: Mapping[str, Mapping[str, int]],
        embeddings: Mapping[str, Floats],
    ) -> None:
        self._listed, self._word_lists = listed, word_lists
        lengths = [len(part.text) for part in texts]
        # Folds are contiguous, so that a fold's documents and topics are missing from the other folds.
        self._folds = _pad(
            np.concatenate([np.arange(length) * FOLD_COUNT // length for length in lengths]), 0
        )
        super().__init__(
            "".join(part.text for part in texts),
            np.concatenate([part.targets for part in texts]),
            np.repeat([part.weight for part in texts], lengths).astype(np.float32),
            embeddings,
        )
        rates = _pad(np.repeat([part.sampling_rate for part in texts], lengths))[self.gaps]
        repeat_counts = (rates + np.random.default_rng(0).random(len(rates))).astype(int)
        self.gaps, self.weights = np.repeat(self.gaps, repeat_counts), np.ones_like(self.weights)

    def count_ngrams(self, length: int) -> Ngrams:
        list_ids = self.encode_text(self._listed.text)
        keys, indices = np.unique(
            np.concatenate([pack_ngrams(self.ids, length), pack_ngrams(list_ids, length)]),
            return_inverse=True,
        )
        text_indices, list_indices = np.split(indices, [len(self.ids)])
        ngram_ids = unpack_ngrams(keys)
        list_features, list_weights = self._compute_list_features(length, list_ids, list_indices, len(keys))
        has_break = (ngram_ids[:length] == BREAK_ID).any(axis=0)
        list_features[has_break], list_weights[has_break] = 0, 0
        is_readable = (ngram_ids[1] != BREAK_ID) | (length == 2)

        def compute_features(
            is_included: NDArray[np.bool_],
        ) -> tuple[Floats, NDArray[np.bool_], NDArray[np.float64]]:
            """Use only the included offsets of the text. Also return which n-grams are known, and counts."""
            sums = _sum_by_ngram(text_indices, len(keys), length, self.targets, self.weights * is_included)
            counts = np.bincount(text_indices, is_included, len(keys))
            is_known = is_readable & ((counts >= MIN_COUNT[length]) | (list_weights > 0))
            return np.hstack([_to_features(sums), list_features]), is_known, counts

        features, is_known, counts = compute_features(np.ones(len(self.ids), bool))
        # Frequent n-grams get finer clusters.
        generator = np.random.default_rng(0)
        sample = np.concatenate(
            [generator.choice(rows, _CLUSTERING_SAMPLE_SIZE) for rows in (text_indices, list_indices)]
        )
        clusters = MiniBatchKMeans(
            CLASS_COUNT,
            batch_size=16_384,
            max_iter=4,
            n_init=1,
            init_size=30_000,
            reassignment_ratio=0,
            compute_labels=False,
            random_state=0,
        )
        clusters.fit(features[sample[is_known[sample]]])

        out_of_fold_classes = np.zeros(len(self.ids), np.uint16)
        for fold in range(FOLD_COUNT):
            is_in_fold = self._folds == fold
            fold_features, is_known_elsewhere, _ = compute_features(~is_in_fold)
            offsets = np.flatnonzero(is_in_fold & is_known_elsewhere[text_indices])
            rows, inverse = np.unique(text_indices[offsets], return_inverse=True)
            out_of_fold_classes[offsets] = 1 + clusters.predict(fold_features[rows])[inverse]
        priorities = (counts + list_weights / 2)[is_known]
        classes = (1 + clusters.predict(features[is_known])).astype(np.uint16)
        return Ngrams(
            ngram_ids[:, is_known], priorities, classes, out_of_fold_classes, clusters.cluster_centers_
        )

    def _compute_list_features(
        self, length: int, list_ids: NDArray[np.int32], list_indices: NDArray[np.intp], size: int
    ) -> tuple[Floats, Floats]:
        """Return each n-gram's features within listed words and as a word itself, and its total weight."""
        words = self._listed.text.split()
        word_lengths = np.array([len(word) for word in words])
        frequencies = np.array([self._word_lists["general"].get(word, 0) for word in words], np.float32)
        weights = _pad(np.repeat(np.sqrt(np.maximum(frequencies, 2) / 2), word_lengths + 1), 0)
        is_inner = (list_ids != BREAK_ID) & (np.roll(list_ids, 1) != BREAK_ID)
        sums = _sum_by_ngram(
            list_indices, size, length, np.where(is_inner, _pad(self._listed.targets), 1), weights
        )

        starts = CONTEXT_RADIUS + np.cumsum(word_lengths + 1) - word_lengths - 1
        is_whole = word_lengths == length
        whole_words = [word for word in words if len(word) == length]
        log_frequencies = np.log1p(frequencies[is_whole])
        character_frequencies = np.log1p(
            [[self._word_lists["general"].get(c, 0) for c in word] for word in whole_words]
        )
        word_features = np.zeros((size, 2 + len(self._word_lists)), np.float32)
        word_features[list_indices[starts[is_whole]]] = np.column_stack(
            [
                log_frequencies / 5,
                # How much likelier the word is than its most frequent character alone.
                (log_frequencies - character_frequencies.max(axis=1)) / 10,
                *(
                    [0.5 * (word in word_list) for word in whole_words]
                    for word_list in self._word_lists.values()
                ),
            ]
        )
        return np.hstack([_to_features(sums), word_features]), sums[:, 0].copy()
