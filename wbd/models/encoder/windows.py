"""Overlapping windows over lines of any length, for training and for prediction."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wbd.text.rules import find_line_spans

_CONTEXT_LENGTH = 16


class Windows(NamedTuple):
    """Text offsets. The encoder's input is `start:end`; its output is used for `output_start:output_end`."""

    start: NDArray[np.int64]
    output_start: NDArray[np.int64]
    output_end: NDArray[np.int64]
    end: NDArray[np.int64]


def plan_windows(text: str, max_seq_length: int) -> Windows:
    """Assign each character of each line to exactly one window, with context on both sides.

    `max_seq_length` includes the encoder's two special tokens.
    """
    width = max_seq_length - 2
    margin = min(_CONTEXT_LENGTH, width // 4)
    line_start, line_end = np.array(find_line_spans(text), dtype=np.int64).reshape(-1, 2).T
    inner_length = line_end - line_start - 2 * margin
    window_counts = np.maximum(-(-inner_length // (width - 2 * margin)), 1)
    line_index = np.repeat(np.arange(len(window_counts)), window_counts)
    window_index = np.arange(len(line_index)) - (np.cumsum(window_counts) - window_counts)[line_index]
    min_start, max_end, inner_length, window_counts = (
        line_start[line_index],
        line_end[line_index],
        inner_length[line_index],
        window_counts[line_index],
    )
    start = min_start + inner_length * window_index // window_counts
    end = min_start + inner_length * (window_index + 1) // window_counts + 2 * margin
    return Windows(
        start,
        np.where(start == min_start, min_start, start + margin),
        np.where(end == max_end, max_end, end - margin),
        end,
    )
