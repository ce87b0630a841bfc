"""The teacher's statistics for each bigram and trigram, quantized into classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wbd.kernels import Kernel
from wbd.models.ngram_network import BREAK_ID, PROBE_COUNT, hash_ngram

# For each length: the levels of its count, then of the mean probability at each gap in and around it.
LEVELS = {2: (7, 9, 9, 9), 3: (5, 5, 5, 5, 5)}
# Singleton trigrams barely improve F1, and would allow reconstructing sentences from the table.
MIN_COUNT = {2: 1, 3: 2}
# With twice as many slots, the table stays under 12 MB.
MAX_NGRAMS = 1_400_000
_ID_BITS = 21


def _quantize_statistics(
    length: int, counts: NDArray[np.int64], means: NDArray[np.float32]
) -> NDArray[np.uint16]:
    count_levels, levels, *_ = LEVELS[length]
    classes = np.log2(np.maximum(counts, 1)).astype(np.int32).clip(max=count_levels - 1)
    for mean in means:
        # The levels lie closer together near 0 and 1, where most of the means are.
        level = np.arccos(1 - 2 * mean.clip(0, 1)) * ((levels - 1) / np.pi)
        classes = classes * levels + level.round().astype(np.int32)
    return np.where(counts >= MIN_COUNT[length], 1 + classes, 0).astype(np.uint16)


def _build_class_features(length: int) -> NDArray[np.float32]:
    """Return the network's input features for each class of n-grams of `length`."""
    count, *means = np.indices(LEVELS[length]).reshape(length + 2, -1)
    scaled = [2 * mean / (LEVELS[length][1] - 1) - 1 for mean in means]
    return np.stack([*scaled, count / 3, count == 0], axis=1, dtype=np.float32)


def pack_ngrams(ids: NDArray[np.int32], length: int) -> NDArray[np.int64]:
    """Return an integer key for the n-gram of `length` at each offset. The last ones wrap around."""
    keys = np.zeros(len(ids), np.int64)
    for offset in range(length):
        keys |= np.roll(ids, -offset).astype(np.int64) << _ID_BITS * offset
    return keys


def unpack_ngrams(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return 3 rows of ids. A bigram's third is 0."""
    return np.stack([keys >> _ID_BITS * offset & (1 << _ID_BITS) - 1 for offset in range(3)])


@dataclass(frozen=True)
class Ngrams:
    """The distinct n-grams of one length: their `ids` (3 rows), `counts` and `classes`.

    `leave_one_out_classes` has the class that the n-gram at each offset would have without that occurrence.
    A network that trains on these sees rare and unseen n-grams at their rate in new text.
    """

    ids: NDArray[np.int64]
    counts: NDArray[np.int64 | np.float64]
    classes: NDArray[np.uint16]
    leave_one_out_classes: NDArray[np.uint16]
    # A row for each class from 1 on. Class 0 is that of an unseen n-gram.
    class_features: NDArray[np.float32]

    @classmethod
    def count(
        cls, length: int, ids: NDArray[np.int32], targets: NDArray[np.float32], weights: NDArray[np.float32]
    ) -> Self:
        """`targets` are the probabilities that a word starts at each id."""
        keys, ngram_indices, counts = np.unique(
            pack_ngrams(ids, length), return_inverse=True, return_counts=True
        )
        values = np.stack([np.roll(targets, -offset) * weights for offset in range(length + 1)])
        sums = np.stack([np.bincount(ngram_indices, row) for row in values], dtype=np.float32)
        total_weights = np.bincount(ngram_indices, weights).astype(np.float32)
        leave_one_out_means = (sums[:, ngram_indices] - values) / np.maximum(
            total_weights[ngram_indices] - weights, 1
        )
        leave_one_out_classes = _quantize_statistics(length, counts[ngram_indices] - 1, leave_one_out_means)
        if length == 3:
            leave_one_out_classes[np.roll(ids, -1) == BREAK_ID] = 0
        ngram_ids = unpack_ngrams(keys)
        is_retained = (counts >= MIN_COUNT[length]) & ((ngram_ids[1] != BREAK_ID) | (length == 2))
        return cls(
            ngram_ids[:, is_retained],
            counts[is_retained],
            _quantize_statistics(length, counts, sums / total_weights)[is_retained],
            leave_one_out_classes,
            _build_class_features(length),
        )


@Kernel
def _insert_entries(slots: NDArray[np.int64], entries: NDArray[np.uint32], table: NDArray[np.uint32]) -> None:
    for index in range(len(slots)):
        for slot in range(slots[index], slots[index] + PROBE_COUNT):
            if table[slot] == 0:
                table[slot] = entries[index]
                break


def build_table(bigrams: Ngrams, trigrams: Ngrams) -> NDArray[np.uint32]:
    """Insert n-grams in descending order of count. One with no free slot counts as unseen."""
    order = np.argsort(-np.hstack([bigrams.counts, trigrams.counts]), kind="stable")[:MAX_NGRAMS]
    ids = np.hstack([bigrams.ids, trigrams.ids])[:, order]
    classes = np.hstack([bigrams.classes, trigrams.classes + len(bigrams.class_features)])[order]
    slot_count = min(4 * len(classes), 2 * MAX_NGRAMS)
    slots, fingerprints = hash_ngram(ids[0], ids[1], ids[2], slot_count)
    table = np.zeros(slot_count + PROBE_COUNT, np.uint32)
    _insert_entries.run(slots, (fingerprints << 16 | classes).astype(np.uint32), table)
    return table
