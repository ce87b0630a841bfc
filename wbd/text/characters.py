"""Conversion of text to code point arrays, and vectorized lookup of character properties."""

import sys
import unicodedata
from codecs import utf_32_le_decode, utf_32_le_encode
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from wbd.text.whitespace import is_whitespace

_BLOCK_SIZE = 64
_MAX_SYLLABLE_LENGTH = 8
_CODE_POINT_DTYPE = np.dtype("<u4")
_QUOTE_TRANSLATION = str.maketrans("“”„‟〝〞‘’‚‛", '""""""\'\'\'\'')


def to_code_points(text: str) -> NDArray[np.uint32]:
    """Return the code point of each character of `text`, including lone surrogates."""
    return np.frombuffer(utf_32_le_encode(text, "surrogatepass")[0], _CODE_POINT_DTYPE)


def from_code_points(codes: NDArray[np.uint32]) -> str:
    return utf_32_le_decode(codes, "surrogatepass")[0]


def normalize_width(character: str) -> str:
    """Map a full-width or half-width `character` to its standard-width form."""
    tag, _, code = unicodedata.decomposition(character).partition(" ")
    return chr(int(code, 16)) if tag in ("<wide>", "<narrow>") else character


def normalize_case_and_width(character: str) -> str:
    """Map all case, width and quote-style variants of `character` to one canonical character."""
    return normalize_width(character).lower()[0].translate(_QUOTE_TRANSLATION)


@cache
def normalize_character(character: str) -> str:
    """Apply `normalize_case_and_width`, and map every decimal digit to "0"."""
    return "0" if character.isdecimal() else normalize_case_and_width(character)


def get_gap_context(text: str, gap: int) -> str:
    """Return the two normalized characters around `gap`.

    If one of them is a space, return that space with the normalized syllable on each side.
    """
    if text[gap] == " " or text[gap + 1] == " ":
        index = gap + (text[gap] != " ")
        before, after = (
            text[max(index - _MAX_SYLLABLE_LENGTH, 0) : index],
            text[index + 1 : index + 1 + _MAX_SYLLABLE_LENGTH],
        )
        return "".join(map(normalize_character, f"{before.rpartition(' ')[2]} {after.partition(' ')[0]}"))
    return normalize_character(text[gap]) + normalize_character(text[gap + 1])


class CharacterTable:
    """A lazily populated lookup table from code point to non-negative integer.

    It is thread-safe: concurrent writers can only store the same value.
    """

    def __init__(self, compute: Callable[[str], Sequence[int]]) -> None:
        """`compute` takes a string of distinct characters and returns one value per character."""
        self._compute = compute
        # Read by kernels: each value plus one, or 0 until `populate_cache` has computed it.
        self.offset_values = np.zeros(sys.maxunicode + 1, dtype=np.int32)

    def populate_cache(self, codes: NDArray[np.uint32]) -> None:
        """Compute the missing values for `codes` in whole blocks, since nearby code points tend to follow."""
        blocks = set((codes[self.offset_values.take(codes) == 0] // _BLOCK_SIZE).tolist())
        new_codes = [block * _BLOCK_SIZE + offset for block in blocks for offset in range(_BLOCK_SIZE)]
        self.offset_values[new_codes] = np.add(self._compute("".join(map(chr, new_codes))), 1)

    def __getitem__(self, codes: NDArray[np.uint32]) -> NDArray[np.int32]:
        values = self.offset_values.take(codes)
        if np.count_nonzero(values) < len(values):
            self.populate_cache(codes)
            values = self.offset_values.take(codes)
        values -= 1
        return values


_WHITESPACE_TABLE = CharacterTable(lambda characters: [is_whitespace(character) for character in characters])


def compute_whitespace_mask(codes: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """Return `is_whitespace` for each code point in `codes`."""
    return _WHITESPACE_TABLE[codes].astype(bool)
