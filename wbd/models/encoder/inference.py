"""From text to logits with a Transformer encoder, whichever library runs it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from wbd.models.encoder.character_tokenizer import CharacterTokenizer
from wbd.models.encoder.config import EncoderConfig
from wbd.models.encoder.windows import plan_windows
from wbd.models.protocol import Logits

# For whitespace at the ends of lines, which no window covers. Its float32 probability is 1.
_BOUNDARY_LOGIT = 30


class Backend(Protocol):
    batch_tokens: int
    # The number of batches to run concurrently.
    workers: int

    def __call__(self, ids: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.float32]:
        """Logits (rows, positions, labels) for rows of ids, or of pairs of ids, padded beyond `lengths`."""


def compute_boundary_logits(label_logits: NDArray[np.float32], scheme: str) -> Logits:
    """Return the logit of a boundary before each position but the first of each row.

    For BMES, the probability is the mean of those that the gap's two neighbors give.
    """
    if scheme == "wbd":
        return label_logits[:, 1:, 1] - label_logits[:, 1:, 0]
    log_probabilities = label_logits - np.logaddexp.reduce(label_logits, axis=-1, keepdims=True)
    middle, end, begin, single = np.moveaxis(log_probabilities, -1, 0)
    boundary = np.logaddexp(np.logaddexp(end, single)[:, :-1], np.logaddexp(begin, single)[:, 1:])
    non_boundary = np.logaddexp(np.logaddexp(begin, middle)[:, :-1], np.logaddexp(end, middle)[:, 1:])
    return boundary - non_boundary


def _group_batches(lengths: NDArray[np.int64], batch_tokens: int) -> Iterator[NDArray[np.intp]]:
    """Group windows of similar length. A batch of a useful size ends early to avoid padding."""
    order = np.argsort(-lengths, kind="stable")
    negated_lengths = -lengths[order]
    start = 0
    while start < len(order):
        max_length = int(-negated_lengths[start])
        similar_count = int(np.searchsorted(negated_lengths, -0.9 * max_length, side="right")) - start
        row_count = max(min(similar_count, batch_tokens // max_length), batch_tokens // 8 // max_length, 1)
        yield order[start : start + row_count]
        start += row_count


class WindowedEncoder:
    """A function with the contract of `Model.compute_logits`. It reads lines in overlapping windows."""

    def __init__(self, backend: Backend, tokenizer: CharacterTokenizer, config: EncoderConfig) -> None:
        self.backend, self.tokenizer, self.config = backend, tokenizer, config

    def __call__(self, text: str) -> Logits:
        special_ids = self.config.special_ids
        ids = self.tokenizer.build_inputs(text)
        windows = plan_windows(text, self.config.max_seq_length)
        lengths = windows.end - windows.start + 2
        logits = np.full(len(text), _BOUNDARY_LOGIT, dtype=np.float32)

        def run_batch(rows: NDArray[np.intp]) -> None:
            start, output_start, output_end, end = (column[rows, None] for column in windows)
            offsets = start + np.arange(-1, lengths[rows[0]] - 1)
            batch = ids.take(offsets, axis=0, mode="clip").astype(np.int64)
            batch[offsets > end] = special_ids.pad
            batch[:, 0] = special_ids.start
            batch[offsets == end] = special_ids.end
            batch_logits = compute_boundary_logits(self.backend(batch, lengths[rows]), self.config.scheme)
            offsets = offsets[:, 1:]
            is_owned = (output_start <= offsets) & (offsets < output_end)
            logits[offsets[is_owned]] = batch_logits[is_owned]

        batches = list(_group_batches(lengths, self.backend.batch_tokens))
        if min(self.backend.workers, len(batches)) > 1:
            with ThreadPoolExecutor(self.backend.workers) as pool:
                list(pool.map(run_batch, batches))
        else:
            for rows in batches:
                run_batch(rows)
        return logits
