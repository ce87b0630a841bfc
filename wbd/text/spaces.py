"""Words that contain spaces. Only a single space can be word-internal; its two gaps share one label."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from wbd.text.characters import compute_whitespace_mask
from wbd.text.sentence import BOUNDARY, NON_BOUNDARY, UNKNOWN, Sentence
from wbd.text.whitespace import NON_WHITESPACE, WHITESPACE

# Unicode's category Zs: neither a tab nor a line break.
SPACE_CHARACTERS = " \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
# A model predicts boundaries at spaces if its training data has MIN_EXAMPLES word-internal spaces,
# MIN_EXAMPLES separating spaces, and MIN_FRACTION word-internal spaces per word.
MIN_EXAMPLES, MIN_FRACTION = 10, 0.02
SINGLE_SPACE = re.compile(rf"(?<={NON_WHITESPACE})[{SPACE_CHARACTERS}](?={NON_WHITESPACE})")
_SEPARATOR = re.compile(rf"((?!{SINGLE_SPACE.pattern}){WHITESPACE}+)")
_SPACE_CODES = np.array([ord(space) for space in SPACE_CHARACTERS])


def find_single_spaces(codes: NDArray[np.uint32]) -> NDArray[np.intp]:
    """Return the offsets where SINGLE_SPACE matches, vectorized for distilled model inference."""
    is_space = compute_whitespace_mask(codes)
    offsets = 1 + np.flatnonzero(is_space[1:-1] & ~is_space[:-2] & ~is_space[2:])
    return offsets[np.isin(codes[offsets], _SPACE_CODES)]


def split_at_separators(word: str) -> list[str]:
    """Split `word` at whitespace that cannot be word-internal, keeping that whitespace in the result."""
    return _SEPARATOR.split(word)


def normalize_space_labels(sentence: Sentence) -> Sentence:
    """Return a copy with BOUNDARY around whitespace, except at word-internal or unlabeled single spaces.

    An unlabeled space defaults to BOUNDARY if the sentence has other gaps and all of them are labeled.
    """
    text, gaps = sentence.text, bytearray(sentence.gaps)
    whitespace_gaps = set()
    for space in re.finditer(WHITESPACE, text):
        for gap in range(max(space.start() - 1, 0), min(space.end(), len(gaps))):
            gaps[gap] = BOUNDARY
            whitespace_gaps.add(gap)
    default = UNKNOWN if UNKNOWN in gaps or len(whitespace_gaps) == len(gaps) else BOUNDARY
    for space in SINGLE_SPACE.finditer(text):
        adjacent_gaps = slice(space.start() - 1, space.end())
        labels = sentence.gaps[adjacent_gaps]
        gaps[adjacent_gaps] = [
            BOUNDARY if BOUNDARY in labels else NON_BOUNDARY if NON_BOUNDARY in labels else default
        ] * 2
    return Sentence(text, bytes(gaps))


def count_spaces(sentences: Iterable[Sentence]) -> tuple[int, int]:
    """Count the single spaces labeled NON_BOUNDARY (word-internal) and BOUNDARY (separating)."""
    labels = bytes(
        sentence.gaps[space.start()]
        for sentence in sentences
        for space in SINGLE_SPACE.finditer(sentence.text)
    )
    return labels.count(NON_BOUNDARY), labels.count(BOUNDARY)


def has_space_examples(sentences: Sequence[Sentence]) -> bool:
    """Return whether `sentences` meet MIN_EXAMPLES and MIN_FRACTION; a few foreign names do not."""
    internal_count, separator_count = count_spaces(sentences)
    fully_annotated = (sentence for sentence in sentences if not sentence.is_partial)
    if min(internal_count, separator_count) < MIN_EXAMPLES:
        return False
    return internal_count >= MIN_FRACTION * sum(len(sentence.words) for sentence in fully_annotated)


def get_word_separator(joins_spaces: bool) -> str:
    return "\t" if joins_spaces else " "


def has_spaced_syllables(words: Iterable[str]) -> bool:
    """Return whether the script of `words` has a space after each syllable: 10% must contain a space."""
    words = list(words)
    words_with_spaces = [word for word in words if SINGLE_SPACE.search(word)]
    has_evidence = (
        len(words_with_spaces) >= MIN_EXAMPLES
        or not SINGLE_SPACE.sub("", "".join(words_with_spaces)).isascii()
    )
    return has_evidence and 10 * len(words_with_spaces) >= len(words)


def restore_word_spaces(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Insert spaces between the words of sentences built from word lists, if `has_spaced_syllables`."""
    words = (word for sentence in sentences for word in sentence.words)
    if not count_spaces(sentences)[0] or not has_spaced_syllables(words):
        return list(sentences)
    return [
        Sentence.from_words([part for word in sentence.words for part in (" ", word)][1:])
        for sentence in sentences
    ]
