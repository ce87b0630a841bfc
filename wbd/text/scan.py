"""A single pass over a text that applies the most frequent rules and finds candidates for the others."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import partial

import numpy as np
import regex
from numpy.typing import NDArray

from wbd.kernels import Kernel
from wbd.text import character_classes as classes
from wbd.text.character_classes import CLASS_TABLE
from wbd.text.characters import CharacterTable
from wbd.text.sentence import BOUNDARY, NON_BOUNDARY


class Rule(IntEnum):
    """The rule, or the model, that decided a gap."""

    MODEL = 0
    NUMBER = 1
    EMAIL = 2
    URL = 3
    PATTERN = 4
    GRAPHEME = 5
    WHITESPACE = 6
    DICTIONARY = 7
    # The optional rules: training labels can disable them, and every rule above overrides them.
    DIGITS = 8
    DATETIME = 9
    LATIN = 10
    APOSTROPHE = 11
    SYLLABLE = 12
    PUNCTUATION = 13
    DELIMITER = 14
    SCRIPT = 15


# Keyed by the name that `--explain` prints and that a model's settings store.
OPTIONAL_RULES = {rule.name.lower(): rule for rule in Rule if rule >= Rule.DIGITS}


# One byte per text offset, both ends included: 2 * Rule, plus NON_BOUNDARY or BOUNDARY.
GapDecisions = NDArray[np.uint8]
FIRST_OPTIONAL_DECISION = 2 * min(OPTIONAL_RULES.values())
WHITESPACE_BOUNDARY, _IN_CLUSTER = 2 * Rule.WHITESPACE + BOUNDARY, 2 * Rule.GRAPHEME + NON_BOUNDARY
_IN_DIGITS, _IN_DATETIME = 2 * Rule.DIGITS + NON_BOUNDARY, 2 * Rule.DATETIME + NON_BOUNDARY
_IN_LATIN, _AT_APOSTROPHE = 2 * Rule.LATIN + NON_BOUNDARY, 2 * Rule.APOSTROPHE + NON_BOUNDARY
_IN_SYLLABLE, _AT_SCRIPT_CHANGE = 2 * Rule.SYLLABLE + NON_BOUNDARY, 2 * Rule.SCRIPT + BOUNDARY
_AT_PUNCTUATION, _AT_DELIMITER = 2 * Rule.PUNCTUATION + BOUNDARY, 2 * Rule.DELIMITER + BOUNDARY

# Flags that `_scan_code_points` returns in addition to the character classes (bits 0 to 30).
HAS_PATTERN_CANDIDATE, _CACHE_MISS = 1 << 31, 1 << 32
# Shorter runs of Latin letters are often part of a Chinese word (卡拉OK, T恤).
_MIN_LATIN_WORD_LENGTH = 3
_SYLLABIC_SCRIPTS = classes.SOUTHEAST_ASIAN | classes.KANA | classes.HAN
_ANY_PUNCTUATION = classes.SENTENCE_PUNCTUATION | classes.DELIMITER | classes.AMBIGUOUS_DELIMITER
# A gap is skipped unless the character on its left or right is in one of that side's classes.
_LEFT_TRIGGERS = _ANY_PUNCTUATION | classes.SPACE | classes.LATIN | classes.DIGIT | classes.NON_FINAL
_RIGHT_TRIGGERS = _ANY_PUNCTUATION | classes.SPACE | classes.LATIN | classes.DIGIT | classes.NON_INITIAL
_RIGHT_TRIGGERS |= classes.MARK | classes.COMBINING | classes.PATTERN_DELIMITER
# Between two characters of these classes there is always a cluster boundary (UAX #29).
_STANDALONE_CHARACTER = regex.compile(
    r"[\p{GCB=Other}\p{GCB=Control}\p{GCB=CR}\p{GCB=LF}\p{GCB=LV}\p{GCB=LVT}]"
)
_CAN_JOIN_CLUSTER = CharacterTable(
    lambda characters: [not _STANDALONE_CHARACTER.match(c) for c in characters]
)
# Regional indicators are paired first, because \X rescans the preceding run for each one.
_CLUSTER = regex.compile(r"\p{RI}\p{RI}(?=\p{RI})|\X")


def build_rule_mask(rules: Iterable[Rule]) -> int:
    return sum(1 << rule for rule in set(rules))


def _filter_decision(decision: int, rule_mask: int) -> int:
    """Return `decision` if its rule is in `rule_mask`, and otherwise 0."""
    return decision * (rule_mask >> (decision >> 1) & 1)


def _get_class_flags(codes: NDArray[np.uint32], class_table: NDArray[np.int32], index: int) -> int:
    return int(class_table[codes[index]]) if index < len(codes) else 0


def _count_digits(codes: NDArray[np.uint32], class_table: NDArray[np.int32], start: int) -> int:
    end = start
    while _get_class_flags(codes, class_table, end) & classes.DIGIT:
        end += 1
    return end - start


def _find_datetime_end(codes: NDArray[np.uint32], class_table: NDArray[np.int32], start: int) -> int:
    """Return the end offset of the time or date that begins at `start`, or 0 if there is none."""
    first_length = _count_digits(codes, class_table, start)
    end = start + first_length
    separator = _get_class_flags(codes, class_table, end) & (classes.COLON | classes.SLASH | classes.HYPHEN)
    if not separator:
        return 0
    second_length = _count_digits(codes, class_table, end + 1)
    end += 1 + second_length
    third_length = (
        _count_digits(codes, class_table, end + 1)
        if _get_class_flags(codes, class_table, end) & separator
        else 0
    )
    if separator == classes.COLON:
        is_time = first_length <= 2 and second_length == 2
        return (end + 3 * (third_length == 2)) * is_time
    is_year_first = first_length == 4 and 1 <= third_length <= 2
    is_year_last = first_length <= 2 and third_length in (2, 4)
    return (end + 1 + third_length) * (1 <= second_length <= 2 and (is_year_first or is_year_last))


def _decide_pair(left: int, right: int) -> int:
    """Return the optional decision that follows from the classes of two adjacent base characters, or 0."""
    if left & right & classes.LATIN:
        return _IN_LATIN
    if left & right & _SYLLABIC_SCRIPTS:
        return _IN_SYLLABLE if left & classes.NON_FINAL or right & classes.NON_INITIAL else 0
    word, other = (left, right) if left & classes.WORD else (right, left)
    if not word & classes.WORD:
        return 0
    if other & classes.SENTENCE_PUNCTUATION:
        return _AT_PUNCTUATION
    is_unambiguous = other & classes.AMBIGUOUS_DELIMITER and word & (classes.HAN | classes.KANA)
    return _AT_DELIMITER if other & classes.DELIMITER or is_unambiguous else 0


@partial(
    Kernel, helpers=(_filter_decision, _get_class_flags, _count_digits, _find_datetime_end, _decide_pair)
)
def _scan_code_points(
    codes: NDArray[np.uint32], class_table: NDArray[np.int32], rule_mask: int, decisions: GapDecisions
) -> int:
    combined_flags, previous_flags = 0, classes.SPACE
    # A base is a character other than an attached mark. These describe the last two before `index`.
    base, previous_base, base_index = classes.SPACE, classes.SPACE, 0
    # The length of the current run of Latin letters, and its start offset if it follows a Han character.
    latin_length = latin_start = datetime_end = 0
    is_datetime_enabled = _filter_decision(_IN_DATETIME, rule_mask) != 0
    in_syllable = _filter_decision(_IN_SYLLABLE, rule_mask)
    for index in range(len(codes)):
        flags = int(class_table[codes[index]])
        if flags == 0:
            return _CACHE_MISS
        combined_flags |= flags
        if not (base & _LEFT_TRIGGERS) | (flags & _RIGHT_TRIGGERS):
            decisions[index] = 0
        elif flags & (classes.MARK | classes.COMBINING) and not previous_flags & (
            classes.CONTROL | classes.SPACE
        ):
            decisions[index] = _IN_CLUSTER if flags & classes.MARK else in_syllable
            is_adjacent = index - base_index == 1 + (previous_flags & classes.CODA_INFIX != 0)
            if flags & classes.CODA_MARK and is_adjacent and base & previous_base & classes.SOUTHEAST_ASIAN:
                decisions[base_index] = in_syllable
            base, previous_flags = base | flags & classes.NON_FINAL, flags
            continue
        else:
            combined_flags |= (
                HAS_PATTERN_CANDIDATE
                * (flags & classes.PATTERN_DELIMITER != 0)
                * (previous_flags & classes.ASCII_LIKE != 0)
            )
            next_flags = int(class_table[codes[index + 1]]) if index + 1 < len(codes) else 0
            if index < datetime_end:
                decision = _IN_DATETIME
            elif flags & previous_flags & classes.DIGIT:
                decision = _IN_DIGITS
            elif previous_flags & next_flags & classes.DIGIT and flags & classes.NUMERIC_SEPARATOR:
                # Without its punctuation flags, the separator also leaves the next gap to the model.
                decision, flags = 0, flags & ~_ANY_PUNCTUATION
            elif (flags & classes.APOSTROPHE and base & next_flags & classes.LATIN) or (
                base & classes.APOSTROPHE and previous_base & flags & classes.LATIN
            ):
                decision = _AT_APOSTROPHE
            elif base & classes.LATIN and flags & classes.HAN and latin_length >= _MIN_LATIN_WORD_LENGTH:
                decision = _AT_SCRIPT_CHANGE
            else:
                decision = _decide_pair(base, flags)
            is_beside_space = (flags | previous_flags) & classes.SPACE
            decisions[index] = (
                WHITESPACE_BOUNDARY if is_beside_space else _filter_decision(decision, rule_mask)
            )
            if flags & classes.LATIN:
                if not base & classes.LATIN:
                    latin_length, latin_start = 0, index if base & classes.HAN else 0
                latin_length += 1
                if latin_start and latin_length == _MIN_LATIN_WORD_LENGTH:
                    decisions[latin_start] = _filter_decision(_AT_SCRIPT_CHANGE, rule_mask)
            elif flags & ~previous_flags & classes.DIGIT and index >= datetime_end and is_datetime_enabled:
                datetime_end = _find_datetime_end(codes, class_table, index)
        previous_base, base, base_index, previous_flags = base, flags, index, flags
    decisions[len(codes)] = WHITESPACE_BOUNDARY
    return combined_flags


def scan_text(codes: NDArray[np.uint32], rule_mask: int) -> tuple[GapDecisions, int]:
    """Apply the whitespace rule, the grapheme rule for simple marks, and the rules in `rule_mask`.

    Return the decisions and the union of the characters' class flags. The union includes
    HAS_PATTERN_CANDIDATE if the number, e-mail or URL pattern could match.
    """
    decisions = np.empty(len(codes) + 1, np.uint8)
    while (
        combined_flags := _scan_code_points.run(codes, CLASS_TABLE.offset_values, rule_mask, decisions)
    ) == _CACHE_MISS:
        CLASS_TABLE.populate_cache(codes)
    return decisions, combined_flags


@Kernel
def _collect_candidate_offsets(
    codes: NDArray[np.uint32], class_table: NDArray[np.int32], offsets: NDArray[np.intp]
) -> int:
    count = index = 0
    while index < len(codes) - 1:
        index += 1
        if (
            class_table[codes[index]] & classes.PATTERN_DELIMITER
            and class_table[codes[index - 1]] & classes.ASCII_LIKE
        ):
            while index and class_table[codes[index - 1]] & classes.ASCII_LIKE:
                index -= 1
            while index < len(codes):
                offsets[count] = index
                count += 1
                if not class_table[codes[index]] & classes.ASCII_LIKE:
                    break
                index += 1
    return count


def find_pattern_candidates(codes: NDArray[np.uint32]) -> NDArray[np.intp]:
    """Return the offsets in and directly after each ASCII_LIKE run that has a PATTERN_DELIMITER.

    Call `scan_text` first, to populate CLASS_TABLE.
    """
    offsets = np.empty(len(codes), np.intp)
    return offsets[: _collect_candidate_offsets.run(codes, CLASS_TABLE.offset_values, offsets)]


def find_grapheme_clusters(text: str, codes: NDArray[np.uint32]) -> Iterator[tuple[int, int]]:
    """Yield the (start, end) span of each grapheme cluster of more than one character."""
    can_join = _CAN_JOIN_CLUSTER[codes].astype(bool)
    if not can_join.any():
        return
    is_candidate_gap = can_join[:-1] | can_join[1:]
    for first, last in (
        np.flatnonzero(np.diff(is_candidate_gap, prepend=False, append=False)).reshape(-1, 2).tolist()
    ):
        start = first
        for cluster in _CLUSTER.findall(text[first : last + 1]):
            if len(cluster) > 1:
                yield start, start + len(cluster)
            start += len(cluster)
