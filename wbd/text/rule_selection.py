"""Selects the optional rules to disable for a model, from its training labels."""

from collections.abc import Collection, Iterable
from itertools import batched
from typing import NamedTuple

import numpy as np

from wbd.text.characters import to_code_points
from wbd.text.rules import Rules
from wbd.text.scan import OPTIONAL_RULES, Rule
from wbd.text.sentence import BOUNDARY, UNKNOWN, Sentence

MAX_CONFLICT_FRACTION = 0.2
MIN_CONFLICT_COUNT = 20
# Below this number of labeled gaps, a rule can exceed the fraction without reaching MIN_CONFLICT_COUNT.
_MIN_REENABLE_GAP_COUNT = MIN_CONFLICT_COUNT / MAX_CONFLICT_FRACTION
_BATCH_SIZE = 1000


class RuleCounts(NamedTuple):
    """The number of labeled gaps that a rule decides, and of those whose label is the opposite."""

    gap_count: int
    conflict_count: int


def count_rule_conflicts(sentences: Iterable[Sentence]) -> dict[str, RuleCounts]:
    """Compare each optional rule with the labels of `sentences`. Unlabeled gaps are not counted."""
    rules, counts = Rules(), np.zeros((len(Rule), 2), np.int64)
    for batch in batched(sentences, _BATCH_SIZE, strict=False):
        text = "\n".join(sentence.text for sentence in batch)
        labels = np.concatenate([sentence.padded_gaps for sentence in batch])
        decisions = rules.apply(text, to_code_points(text))
        is_conflict = labels != decisions & BOUNDARY
        is_labeled = labels != UNKNOWN
        counts[:, 0] += np.bincount(decisions[is_labeled] >> 1, minlength=len(Rule))
        counts[:, 1] += np.bincount(decisions[is_labeled & is_conflict] >> 1, minlength=len(Rule))
    return {name: RuleCounts(*counts[rule].tolist()) for name, rule in OPTIONAL_RULES.items()}


def select_disabled_rules(
    sentences: Iterable[Sentence], previously_disabled: Collection[str] = ()
) -> list[str]:
    """Return the names of the optional rules that the labels of `sentences` contradict.

    A rule in `previously_disabled` stays disabled unless enough labeled gaps support it.
    """
    disabled_rules = []
    for name, (gap_count, conflict_count) in count_rule_conflicts(sentences).items():
        is_contradicted = (
            conflict_count >= MIN_CONFLICT_COUNT and conflict_count / gap_count > MAX_CONFLICT_FRACTION
        )
        if is_contradicted or (name in previously_disabled and gap_count < _MIN_REENABLE_GAP_COUNT):
            disabled_rules.append(name)
    return disabled_rules
