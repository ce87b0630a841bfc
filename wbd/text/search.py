"""Search mode: the words of a segmentation, and the overlapping spans that are plausible words too."""

import numpy as np
from numpy.typing import NDArray

from wbd.text.character_classes import CLASS_TABLE, HAN, WORD
from wbd.text.characters import to_code_points
from wbd.text.rules import Rule, Rules
from wbd.text.segmentation import Segmentation
from wbd.text.sentence import BOUNDARY

# Raise `RULES_VERSION` when a change here can change any text's tokens, so that users rebuild their indexes.
# The most that a span may cost: the sum of the absolute logits of the decisions that it reverses.
MAX_SPAN_COST = 5.0
# The most units in a span that is not a word. It keeps time and output linear in the text's length.
MAX_SPAN_UNITS = 8
_MIN_PROBABILITY = 1e-12

# One `(start, end)` row per span.
type Spans = NDArray[np.intp]


def find_search_spans(result: Segmentation, rules: Rules, bigrams: bool = False) -> list[tuple[int, int]]:
    """Return the spans of the search tokens, sorted by end and then by length: a word follows its parts.

    `rules` are those that produced `result`. A unit is a grapheme cluster, or a longer run that a rule keeps
    whole, such as a number. `bigrams` adds each pair of adjacent units, even if it is a token already.
    """
    if not len(result.starts):
        return []
    codes = to_code_points(result.text)
    is_breakable = _find_breakable_offsets(result, rules, codes)
    offsets = is_breakable.nonzero()[0]
    unit_flags = CLASS_TABLE[codes[offsets[:-1]]]
    is_word_unit = unit_flags & WORD != 0
    # A model is too confident of a frequent compound to rank its inner gaps: 图书馆 would not yield 图书.
    han_pairs = _find_pairs(offsets, unit_flags & HAN != 0)
    candidate_parts = np.concatenate([han_pairs, _find_listed_spans(result.text, rules, is_breakable)])
    spans = np.concatenate(
        [
            np.column_stack([result.starts, result.ends]),
            offsets[_find_plausible_spans(*_compute_costs(result, offsets), is_word_unit)],
            _filter_inside_words(candidate_parts, result),
        ]
    )
    radix = len(codes) + 1
    sort_keys = np.unique(_to_sort_keys(spans, radix))
    if bigrams:
        sort_keys = np.sort(np.append(sort_keys, _to_sort_keys(_find_pairs(offsets, is_word_unit), radix)))
    ends, lengths = np.divmod(sort_keys, radix)
    return list(zip((ends - lengths).tolist(), ends.tolist(), strict=True))


def _to_sort_keys(spans: Spans, radix: int) -> NDArray[np.intp]:
    """Encode each span as one integer, whose two digits in base `radix` are its end and its length."""
    starts, ends = spans.T
    return ends * radix + ends - starts


def _find_pairs(offsets: NDArray[np.intp], unit_mask: NDArray[np.bool_]) -> Spans:
    """Return the span of every two adjacent units that are both in `unit_mask`."""
    return np.column_stack([offsets[:-2], offsets[2:]])[unit_mask[:-1] & unit_mask[1:]]


def _find_breakable_offsets(
    result: Segmentation, rules: Rules, codes: NDArray[np.uint32]
) -> NDArray[np.bool_]:
    """For each of the `len(codes) + 1` offsets, whether a token can start or end there."""
    # `result.rules` does not suffice: a dictionary match overwrites the rules of its inner gaps, and a model
    # that disables the rule for Latin words or digits should still not index their fragments.
    decisions = Rules(patterns=rules.patterns).apply(result.text, codes)
    is_breakable = (decisions == 0) | (decisions & BOUNDARY != 0)
    is_breakable[result.starts] = is_breakable[result.ends] = True
    return is_breakable


def _compute_costs(
    result: Segmentation, offsets: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the cost of a boundary and of a non-boundary at each of `offsets`. The actual one costs 0."""
    gaps = offsets[1:-1] - 1
    probabilities, is_cut = result.probabilities[gaps].astype(np.float64), result.cuts[gaps]
    probabilities = probabilities.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    logits = np.log(probabilities / (1 - probabilities))
    boundary_costs, join_costs = np.zeros((2, len(offsets)))
    boundary_costs[1:-1] = np.maximum(-logits, 0) * ~is_cut
    join_costs[1:-1] = np.where(result.rules[gaps] == Rule.MODEL, np.maximum(logits, 0), np.inf)
    join_costs[1:-1][~is_cut] = 0
    return boundary_costs, join_costs


def _find_plausible_spans(
    boundary_costs: NDArray[np.float64], join_costs: NDArray[np.float64], is_word_unit: NDArray[np.bool_]
) -> Spans:
    """Return the spans, in units, that cost at most MAX_SPAN_COST and have a word unit at each end."""
    starts = is_word_unit.nonzero()[0]
    costs, spans = boundary_costs[starts], []
    for unit_count in range(1, MAX_SPAN_UNITS + 1):
        ends = starts + unit_count
        is_plausible = (costs + boundary_costs[ends] <= MAX_SPAN_COST) & is_word_unit[ends - 1]
        spans.append(np.column_stack([starts, ends])[is_plausible])
        costs = costs + join_costs[ends]
        is_extensible = (costs <= MAX_SPAN_COST) & (ends < len(is_word_unit))
        if not is_extensible.any():
            break
        starts, costs = starts[is_extensible], costs[is_extensible]
    return np.concatenate(spans)


def _find_listed_spans(text: str, rules: Rules, is_breakable: NDArray[np.bool_]) -> Spans:
    """Return the occurrences of the dictionary's and the lexicon's words that consist of whole units."""
    word_lists = filter(None, (rules.dictionary, rules.lexicon))
    matches = [span for word_list in word_lists for span in word_list.find_word_spans(text)]
    spans = np.array(matches, np.intp).reshape(-1, 2)
    return spans[is_breakable[spans].all(axis=1)]


def _filter_inside_words(spans: Spans, result: Segmentation) -> Spans:
    """Return the `spans` that lie inside one word of `result`. None may start at whitespace."""
    word_indices = result.starts.searchsorted(spans[:, 0], "right") - 1
    return spans[spans[:, 1] <= result.ends[word_indices]]
