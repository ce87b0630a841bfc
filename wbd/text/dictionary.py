"""The user dictionary: words that are never split, and forced boundaries."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from wbd.kernels import Kernel
from wbd.text.matcher import BOUNDARIES_FIELD, Entry
from wbd.text.scan import FIRST_OPTIONAL_DECISION, GapDecisions, Rule
from wbd.text.sentence import BOUNDARY, NON_BOUNDARY
from wbd.text.word_list import WordList

_IN_ENTRY, _AT_ENTRY_BOUNDARY = 2 * Rule.DICTIONARY + NON_BOUNDARY, 2 * Rule.DICTIONARY + BOUNDARY


class Dictionary(WordList):
    """A word list whose matches override the model and the optional rules."""

    kind_name = "dictionary"

    @staticmethod
    @lru_cache(1024)
    def create_entry(length: int, boundaries: tuple[int, ...]) -> Entry:
        return Entry(boundaries)


@Kernel
def force_matches(
    decisions: GapDecisions,
    word_internal: NDArray[np.bool_],
    rows: NDArray[np.int64],
    records: NDArray[np.int32],
) -> None:
    """Write the matches in `rows` to `decisions`: leftmost first, then longest.

    No match starts or ends where `word_internal` is set, or has a boundary that a mandatory rule forbids.
    """
    previous_end, longest_row = 0, -1
    for row in range(len(rows)):
        start, end, cursor = rows[row, 0], rows[row, 1], rows[row, 2] + BOUNDARIES_FIELD
        is_allowed = start >= previous_end and not word_internal[start] and not word_internal[end]
        offset = start
        while is_allowed:
            decision = decisions[offset]
            is_allowed = decision == 0 or decision >= FIRST_OPTIONAL_DECISION or decision & BOUNDARY != 0
            if offset == end:
                break
            offset = start + records[cursor] if records[cursor] else end
            cursor += 1
        if is_allowed:
            longest_row = row
        if longest_row >= 0 and (row + 1 == len(rows) or rows[row + 1, 0] != start):
            previous_end, cursor = rows[longest_row, 1], rows[longest_row, 2] + BOUNDARIES_FIELD
            decisions[start + 1 : previous_end] = _IN_ENTRY
            decisions[start] = decisions[previous_end] = _AT_ENTRY_BOUNDARY
            while records[cursor]:
                decisions[start + records[cursor]] = _AT_ENTRY_BOUNDARY
                cursor += 1
            longest_row = -1
