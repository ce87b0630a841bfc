"""Detection of text that overlaps scored sentences, ignoring whitespace, punctuation and width."""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterable

from wbd.text.characters import normalize_width
from wbd.text.whitespace import is_whitespace, split_on_whitespace

# Shorter matches are common words and phrases, which independent texts share too.
MIN_CONTAINED_LENGTH = 4
MIN_SHARED_LENGTH = 12


class _NormalizationTable(dict[int, str | None]):
    """A `str.translate` table that computes each entry on first use."""

    def __missing__(self, code_point: int) -> str | None:
        character = chr(code_point)
        is_ignored = is_whitespace(character) or unicodedata.category(character).startswith("P")
        self[code_point] = replacement = None if is_ignored else normalize_width(character)
        return replacement


_NORMALIZATION_TABLE = _NormalizationTable()


def compute_overlap_key(text: str) -> str:
    """Return `text` without whitespace or punctuation, in ordinary width. Equal keys mean duplicates.

    A text of only punctuation keeps it, so that such texts are not all duplicates of each other.
    """
    # NFC composes a half-width kana with its voicing mark.
    key = unicodedata.normalize("NFC", text.translate(_NORMALIZATION_TABLE))
    return key or "".join(map(normalize_width, "".join(split_on_whitespace(text))))


class OverlapFilter:
    """An index of scored sentences. Its size is linear in their length, and a lookup in the query's."""

    def __init__(self, scored_texts: Iterable[str]) -> None:
        self._keys = set(map(compute_overlap_key, scored_texts))
        # Windows near the end of a key are shorter, so every short substring is a prefix of a window.
        self._windows = {
            key[start : start + MIN_SHARED_LENGTH]
            for key in self._keys
            for start in range(len(key) - MIN_CONTAINED_LENGTH + 1)
        }
        self._sorted_windows = sorted(self._windows)

    def has_overlap(self, text: str) -> bool:
        """Return whether `text` equals a scored sentence, lies inside one, or shares a substring with one.

        The last two require MIN_CONTAINED_LENGTH and MIN_SHARED_LENGTH characters, respectively.
        """
        if not self._keys:
            return False
        key = compute_overlap_key(text)
        if len(key) < MIN_CONTAINED_LENGTH:
            return key in self._keys
        if len(key) < MIN_SHARED_LENGTH:
            index = bisect_left(self._sorted_windows, key)
            return index < len(self._sorted_windows) and self._sorted_windows[index].startswith(key)
        starts = range(len(key) - MIN_SHARED_LENGTH + 1)
        return not self._windows.isdisjoint(key[start : start + MIN_SHARED_LENGTH] for start in starts)
