"""Random sampling of sentences from unlabeled text, in bounded memory."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import filterfalse
from math import inf
from pathlib import Path

import numpy as np
import regex
from numpy.typing import NDArray
from tqdm import tqdm

from wbd.data.overlap import OverlapFilter
from wbd.errors import WbdError
from wbd.kernels import compile_kernels
from wbd.text.lines import read_lines
from wbd.text.rules import find_unbreakable_offsets
from wbd.text.whitespace import WHITESPACE, split_on_whitespace, strip_whitespace

MAX_SENTENCE_LENGTH = 100
# With a U+200B at least this often, in characters, the text marks all its word boundaries.
_MAX_MEAN_WORD_LENGTH = 12
# After this many characters of long lines, compiling the rules costs less than interpreting them.
_MAX_INTERPRETED_CHARACTERS = 500_000
_MIN_FRAGMENT_LENGTH = 10
# Where to split a long line, best first: after a sentence, after a clause or whitespace, and anywhere.
# `(?r)` searches backwards, and the end of a match is the offset.
_SPLIT_PATTERNS = [
    regex.compile(f"(?r){pattern}", regex.S)
    for pattern in (
        rf"\p{{STerm}}[\p{{Pe}}\p{{Pf}}]*(?=[^\p{{ASCII}}\p{{P}}\p{{M}}]|{WHITESPACE})",
        rf"\p{{Term}}(?=[^\p{{ASCII}}\p{{P}}\p{{M}}])|{WHITESPACE}(?=.)",
        r".(?=.)",
    )
]


def _find_fragment_length(window: str, is_unbreakable: NDArray[np.bool_]) -> int:
    """Return the best offset at which to split `window`, which has MAX_SENTENCE_LENGTH + 1 characters."""
    for pattern in _SPLIT_PATTERNS:
        for match in pattern.finditer(window, _MIN_FRAGMENT_LENGTH):
            if not is_unbreakable[match.end()]:
                return match.end()
    # A long unit, such as a URL, is split only if it does not fit in a fragment of its own.
    offsets = range(_MIN_FRAGMENT_LENGTH, 0, -1)
    return next((offset for offset in offsets if not is_unbreakable[offset]), MAX_SENTENCE_LENGTH)


def split_line(line: str) -> Iterator[str]:
    """Yield fragments of at most MAX_SENTENCE_LENGTH characters, preferably split at punctuation.

    Numbers, URLs and grapheme clusters that fit in a fragment are not split.
    """
    start = 0
    if len(line) > MAX_SENTENCE_LENGTH:
        is_unbreakable = find_unbreakable_offsets(line)
        while len(window := line[start : start + MAX_SENTENCE_LENGTH + 1]) > MAX_SENTENCE_LENGTH:
            length = _find_fragment_length(window, is_unbreakable[start:])
            start += length
            if fragment := strip_whitespace(window[:length]):
                yield fragment
    if fragment := strip_whitespace(line[start:]):
        yield fragment


def _split_lines(lines: Iterable[str]) -> Iterator[str]:
    remaining_characters: float = _MAX_INTERPRETED_CHARACTERS
    for line in lines:
        if len(line) > MAX_SENTENCE_LENGTH and (remaining_characters := remaining_characters - len(line)) < 0:
            compile_kernels()
            remaining_characters = inf
        yield from split_line(line)


def sample_unlabeled(
    lines: Iterable[str], character_count: int, without: Iterable[str] = (), scored_texts: Sequence[str] = ()
) -> list[str]:
    """Return distinct sentences in pseudorandom order, with a total length of about `character_count`.

    None is in `without` or overlaps `scored_texts`. They are ordered by a hash of the text, so a smaller
    sample is a prefix of a larger one.
    """
    # The last fragment of a long evaluation sentence can be too short for the overlap filter.
    excluded_texts = set(_split_lines([*without, *scored_texts]))
    overlap_filter = OverlapFilter(scored_texts)
    heap: list[tuple[int, str]] = []
    sampled_texts: set[str] = set()
    total_length = min_rank = 0
    for text in _split_lines(lines):
        rank = int.from_bytes(blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest())
        if rank < min_rank or len(text) < 2 or text in sampled_texts or text in excluded_texts:
            continue
        if overlap_filter.has_overlap(text):
            continue
        heapq.heappush(heap, (rank, text))
        sampled_texts.add(text)
        total_length += len(text)
        while total_length - len(heap[0][1]) >= character_count:
            min_rank, evicted_text = heapq.heappop(heap)
            sampled_texts.remove(evicted_text)
            total_length -= len(evicted_text)
    return [text for _, text in sorted(heap, reverse=True)]


def exclude_overlaps(texts: Iterable[str], reference_texts: Iterable[str]) -> Iterator[str]:
    """Yield the `texts` that do not overlap `reference_texts`, as `OverlapFilter` defines it."""
    return filterfalse(OverlapFilter(reference_texts).has_overlap, texts)


def read_unlabeled(
    source: str | Path | Iterable[str],
    encoding: str | None,
    character_count: int,
    without: Iterable[str] = (),
    spaced_words: bool = False,
    scored_texts: Sequence[str] = (),
) -> list[str]:
    """Apply `sample_unlabeled` to a file's lines, or to texts in memory.

    Raise WbdError if the text appears to be segmented. With `spaced_words`, spaces do not count as evidence.
    """
    name = source if isinstance(source, str | Path) else "unlabeled_texts"
    lines = tqdm(
        read_lines(source, encoding)
        if isinstance(source, str | Path)
        else (line for text in source for line in text.splitlines()),
        f"Reading {name}",
        unit=" lines",
        unit_scale=True,
        delay=3,
        leave=False,
        disable=None,
    )
    sentences = sample_unlabeled(lines, character_count, without, scored_texts)
    if not sentences:
        qualifier = " that is not labelled already or in the sentences to score" * bool(
            without or scored_texts
        )
        raise WbdError(f"{name}: the file holds no text{qualifier}")
    preview = " ".join(sentences[:1000])
    if preview.count("\0") > len(sentences[:1000]) / 2:
        raise WbdError(f"{name}: full of NUL bytes, like UTF-16; pass --encoding utf-16-le or utf-16-be")
    if preview.count("\u200b") > max(len(sentences[:1000]), len(preview) / _MAX_MEAN_WORD_LENGTH):
        raise WbdError(
            f"{name}: this text has zero-width spaces (U+200B) between its words already; "
            "give it without them, or use it as labelled text"
        )
    # Segmented text has a low mean token length and many very short tokens, unlike phrases or verse.
    token_lengths = [len(token) for token in split_on_whitespace(preview) if not token.isascii()]
    short_token_count = sum(length <= 2 for length in token_lengths)
    has_many_tokens = not spaced_words and len(token_lengths) > 3 * len(sentences[:1000])
    if (
        has_many_tokens
        and sum(token_lengths) < 4.7 * len(token_lengths)
        and short_token_count > len(token_lengths) / 10
    ):
        raise WbdError(
            f"{name}: this text has spaces between its words already; give it without them, "
            "or if they part syllables, begin with labels whose words contain spaces"
        )
    return sentences
