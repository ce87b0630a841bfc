"""The core data type: unmodified text, and a label for each gap between its characters."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wbd.text.whitespace import strip_whitespace

NON_BOUNDARY, BOUNDARY, UNKNOWN = 0, 1, 2

# A character's index into BMES is 2 * (it starts a word) + (it ends a word).
BMES = ("M", "E", "B", "S")


@dataclass(frozen=True, slots=True)
class Sentence:
    """`gaps[i]` labels the gap between `text[i]` and `text[i + 1]`: NON_BOUNDARY, BOUNDARY or UNKNOWN."""

    text: str
    gaps: bytes

    def __post_init__(self) -> None:
        if len(self.gaps) != max(len(self.text) - 1, 0):
            raise ValueError(f"{len(self.text)} characters cannot have {len(self.gaps)} gaps")

    @classmethod
    def from_words(cls, words: Iterable[str]) -> Self:
        """Concatenate `words` without a separator. A whitespace-only item stays in the text."""
        if isinstance(words, str):
            raise TypeError("expected a list of words, got one string: pass text.split()")
        words = [word for word in words if word]
        return cls("".join(words), bytes([BOUNDARY]).join([bytes(len(word) - 1) for word in words]))

    @property
    def is_partial(self) -> bool:
        return UNKNOWN in self.gaps

    @property
    def known_gap_count(self) -> int:
        return len(self.gaps) - self.gaps.count(UNKNOWN)

    def _iterate_segments(self) -> Iterator[tuple[int, int]]:
        return pairwise(accumulate([len(run) + 1 for run in self.gaps.split(bytes([BOUNDARY]))], initial=0))

    @property
    def spans(self) -> list[tuple[int, int]]:
        """The (start, end) offsets of the segments between boundaries, excluding whitespace-only ones."""
        return [
            (start, end) for start, end in self._iterate_segments() if strip_whitespace(self.text[start:end])
        ]

    @property
    def words(self) -> list[str]:
        text = self.text
        return list(filter(strip_whitespace, [text[start:end] for start, end in self._iterate_segments()]))

    @property
    def padded_gaps(self) -> NDArray[np.uint8]:
        """`gaps` padded with BOUNDARY at both ends, so that `edges[i]` precedes `text[i]`."""
        boundary = bytes([BOUNDARY])
        return np.frombuffer(boundary + self.gaps + boundary if self.text else boundary, dtype=np.uint8)

    @property
    def bmes_tags(self) -> NDArray[np.int8]:
        """Each character's index into BMES, or -1 if an adjacent gap is UNKNOWN."""
        before, after = self.padded_gaps[:-1], self.padded_gaps[1:]
        tags = (2 * before + after).astype(np.int8)
        tags[(before == UNKNOWN) | (after == UNKNOWN)] = -1
        return tags


def merge_sentences(sentences: Iterable[Sentence]) -> list[Sentence]:
    """Merge the labels of sentences with the same text. On a conflict, the later label takes precedence."""
    merged: dict[str, Sentence] = {}
    for sentence in sentences:
        pairs = zip(merged.get(sentence.text, sentence).gaps, sentence.gaps, strict=True)
        merged[sentence.text] = Sentence(
            sentence.text, bytes(old if new == UNKNOWN else new for old, new in pairs)
        )
    return list(merged.values())
