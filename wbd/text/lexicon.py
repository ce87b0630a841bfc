"""The lexicon: a word list whose matches are evidence, which is added to the model's logits."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from wbd.kernels import Kernel
from wbd.text.character_classes import CLASS_TABLE, SPACE
from wbd.text.matcher import (
    BOUNDARIES_FIELD,
    FORCES_INTERIOR_FIELD,
    WEIGHT_FIELD,
    WEIGHT_SCALE,
    Entry,
    Matches,
)
from wbd.text.scan import FIRST_OPTIONAL_DECISION, GapDecisions
from wbd.text.sentence import BOUNDARY
from wbd.text.word_list import WordList

# The weight in logits of an entry of two characters, and the increase for each further character: a long
# string seldom occurs by accident. A single character is no evidence.
BASE_WEIGHT, WEIGHT_PER_CHARACTER = 4.0, 3.5
# Splitting one of the model's words costs this many times as much as joining two, since entries also occur
# inside longer words. `python -m benchmarks.lexicon --validation` scores a change to these values.
SPLIT_COST_FACTOR = 2.0


class Lexicon(WordList):
    """A match applies if its weight exceeds the model's logits against it, on the best path."""

    kind_name = "lexicon"

    @staticmethod
    @lru_cache(1024)
    def create_entry(length: int, boundaries: tuple[int, ...]) -> Entry:
        return Entry(boundaries, BASE_WEIGHT + WEIGHT_PER_CHARACTER * (length - 2) if length > 1 else 0.0)


def compute_evidence(
    matches: Matches,
    codes: NDArray[np.uint32],
    logits: NDArray[np.float32],
    decisions: GapDecisions,
    word_internal: NDArray[np.bool_],
) -> NDArray[np.float32]:
    """Return what the best path through `matches` adds to each of `logits`.

    No match starts or ends where `word_internal` is set, or contradicts `decisions`. The exception is an
    entry with `forces_interior`: it clears the optional rules' boundaries inside it, in place.
    """
    evidence = np.zeros(len(codes) + 1, np.float32)
    _weigh_matches.run(codes, CLASS_TABLE.offset_values, logits, decisions, word_internal, *matches, evidence)
    return evidence[:-1]


@Kernel
def _weigh_matches(
    codes: NDArray[np.uint32],
    class_flags: NDArray[np.int32],
    logits: NDArray[np.float32],
    decisions: GapDecisions,
    word_internal: NDArray[np.bool_],
    rows: NDArray[np.int64],
    records: NDArray[np.int32],
    evidence: NDArray[np.float32],
) -> None:
    """Find the non-overlapping matches with the highest total gain, and write their weights to `evidence`.

    A match gains its weight, and pays the absolute logit of each gap at which it contradicts the model,
    times SPLIT_COST_FACTOR for a boundary. Adjacent matches pay once for their common boundary.
    """
    # For each match, the gain of the best path that ends with it, and the previous match on that path. The
    # extra last element, at index -1, is the empty path.
    gains, previous_rows = np.zeros(len(rows) + 1), np.full(len(rows) + 1, -1)
    # The best match that ends at each offset, and the best one that ends before `swept_offset`.
    rows_by_end, best_row, swept_offset = np.full(len(codes) + 1, -1), -1, 0
    for row in range(len(rows)):
        start, end, record = rows[row, 0], rows[row, 1], rows[row, 2]
        if records[record + WEIGHT_FIELD] <= 0 or word_internal[start] or word_internal[end]:
            continue
        # If words can contain spaces, the logit after a space stands for both of its gaps.
        if decisions[end] == 0 and class_flags[codes[end]] & SPACE:
            end = rows[row, 1] = end + 1
        while swept_offset <= start:
            if gains[rows_by_end[swept_offset]] > gains[best_row]:
                best_row = rows_by_end[swept_offset]
            swept_offset += 1
        gain, cursor = records[record + WEIGHT_FIELD] / WEIGHT_SCALE, record + BOUNDARIES_FIELD
        start_cost, is_allowed = 0.0, True
        for offset in range(start, end + 1):
            is_split = offset > start and offset - start == records[cursor]
            cursor += is_split
            is_inner = start < offset < end
            is_boundary = is_split or not is_inner
            is_forced = is_inner and records[record + FORCES_INTERIOR_FIELD] != 0
            decision = decisions[offset]
            if decision != 0:
                is_overridden = is_forced and not is_boundary and decision >= FIRST_OPTIONAL_DECISION
                if (decision & BOUNDARY != 0) != is_boundary and not is_overridden:
                    is_allowed = False
                    break
            elif offset == start:
                start_cost = max(-SPLIT_COST_FACTOR * logits[offset], 0.0)
            elif not is_forced and not class_flags[codes[offset]] & SPACE:
                gain -= max((-SPLIT_COST_FACTOR if is_boundary else 1.0) * logits[offset], 0.0)
        if not is_allowed:
            continue
        adjacent_row = rows_by_end[start]
        if adjacent_row >= 0 and gains[adjacent_row] > gains[best_row] - start_cost:
            gains[row], previous_rows[row] = gains[adjacent_row] + gain, adjacent_row
        else:
            gains[row], previous_rows[row] = gains[best_row] - start_cost + gain, best_row
        if rows_by_end[end] < 0 or gains[row] > gains[rows_by_end[end]]:
            rows_by_end[end] = row

    row = int(gains.argmax())
    row = row if gains[row] > 0 else -1
    while row >= 0:
        start, end, record = rows[row, 0], rows[row, 1], rows[row, 2]
        weight, cursor = records[record + WEIGHT_FIELD] / WEIGHT_SCALE, record + BOUNDARIES_FIELD
        evidence[start] += weight / SPLIT_COST_FACTOR
        evidence[end] += weight / SPLIT_COST_FACTOR
        for offset in range(start + 1, end):
            is_split = offset - start == records[cursor]
            cursor += is_split
            sign = 1.0 if is_split else -1.0
            evidence[offset] = weight / SPLIT_COST_FACTOR if is_split else -weight
            if records[record + FORCES_INTERIOR_FIELD]:
                evidence[offset] += sign * max(-sign * logits[offset], 0.0)
                if not is_split and decisions[offset] & BOUNDARY:
                    decisions[offset] = 0
        row = previous_rows[row]
