"""Remove test text that a training file contains as short lines."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate

import regex

from wbd.text.sentence import Sentence

# Shorter lines are common phrases, which also occur in unrelated texts.
_MIN_FRAGMENT_LENGTH = 8

_NOT_HAN = regex.compile(r"\P{Script=Han}+")


def drop_test_text(train: list[Sentence], test: list[Sentence]) -> list[Sentence]:
    """Drop each run of lines that concatenates to a test sentence, and each long substring of one.

    Only Han characters are compared, because the duplicates differ in punctuation, symbols and width. A line
    without Han characters is dropped if it is adjacent to a dropped run.
    """
    lines = [_NOT_HAN.sub("", sentence.text) for sentence in train]
    test_lines = {_NOT_HAN.sub("", sentence.text) for sentence in test} - {""}
    text, starts = "".join(lines), list(accumulate(map(len, lines), initial=0))
    line_boundaries = set(starts)
    duplicate_indices: set[int] = set()
    for test_line in test_lines:
        for start in _find_occurrences(test_line, text):
            if start in line_boundaries and (end := start + len(test_line)) in line_boundaries:
                duplicate_indices.update(range(bisect_left(starts, start), bisect_right(starts, end) - 1))
    # Looking up a line's prefix in `test_ngrams` avoids a search of `test_text` for nearly every line.
    test_ngrams = {
        test_line[index : index + _MIN_FRAGMENT_LENGTH]
        for test_line in test_lines
        for index in range(len(test_line))
    }
    test_text = "\n".join(test_lines)
    duplicate_indices.update(
        index
        for index, line in enumerate(lines)
        if len(line) >= _MIN_FRAGMENT_LENGTH
        and line[:_MIN_FRAGMENT_LENGTH] in test_ngrams
        and line in test_text
    )
    return [sentence for index, sentence in enumerate(train) if index not in duplicate_indices]


def _find_occurrences(substring: str, text: str) -> Iterator[int]:
    start = -1
    while (start := text.find(substring, start + 1)) >= 0:
        yield start
