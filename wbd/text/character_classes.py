"""The character classes that the rules read, as bit flags in one lookup table.

Compiled kernels embed the flag values, and Numba invalidates its cache only when a kernel's own file changes.
So append new classes at the end, or touch scan.py and segmentation.py after renumbering.
"""

import unicodedata

import numpy as np
import regex

from wbd.text.characters import CharacterTable, normalize_width
from wbd.text.whitespace import WHITESPACE

NOT_ASCII = 0x80
# Bit 0 is set by the table's `offset_values`. PATTERN_DELIMITER marks `.,@:`, one of which is in
# every match of
# the number, e-mail and URL patterns. ASCII_LIKE marks the characters that those patterns read as ASCII.
ASCII_LIKE, PATTERN_DELIMITER = 1 << 1, 1 << 2
_CLASS_PATTERNS: dict[int, regex.Pattern[str]] = {}


def _define_class(members: str) -> int:
    """Allocate the next flag to `members`, the content of a character set in `regex.V1` syntax."""
    flag = PATTERN_DELIMITER << len(_CLASS_PATTERNS) + 1
    _CLASS_PATTERNS[flag] = regex.compile(f"[{members}]+", regex.V1)
    return flag


# Unlike `str.isspace`, the `regex` module does not count U+001C to U+001F as whitespace.
SPACE = _define_class(rf"{WHITESPACE}\x1c-\x1f")

# Grapheme clusters (UAX #29). COMPLEX_GRAPHEME needs more of that algorithm than attaching a MARK.
MARK = _define_class(r"\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=ZWJ}")
CONTROL = _define_class(r"\p{GCB=Control}\p{GCB=CR}\p{GCB=LF}")
COMPLEX_GRAPHEME = _define_class(
    r"\p{GCB=ZWJ}\p{GCB=Prepend}\p{RI}\p{GCB=L}\p{GCB=V}\p{GCB=T}\p{InCB=Linker}"
)

# Word characters. UAX #29 excludes some combining characters from MARK, such as the Burmese vowel sign AA.
WORD = _define_class(r"\p{L}\p{N}%％‰°℃")
COMBINING = _define_class(r"\p{M}")
DIGIT = _define_class(r"\p{Nd}")
LATIN = _define_class(r"\p{Latin}&&\p{L}")
HAN = _define_class(r"\p{Han}")
KANA = _define_class(r"\p{Hiragana}\p{Katakana}ーｰ")
SOUTHEAST_ASIAN = _define_class(r"\p{Line_Break=SA}")

# Syllable structure. NON_INITIAL omits hiragana small TSU and small KE, which begin words (って, ヶ月).
NON_INITIAL = _define_class("ะาๅະາຽぁぃぅぇぉゃゅょゎァィゥェォッャュョヮㇰ-ㇿｧ-ｰーゝゞヽヾ々")
# Leading vowels, consonant stackers, and the Thai and Lao vowel signs that require a final consonant.
NON_FINAL = _define_class(r"\p{Logical_Order_Exception}\p{InSC=Invisible_Stacker}\u0e31\u0eb1\u0ebb")
# Marks that make their base consonant the end of the preceding syllable, or silent.
CODA_MARK = _define_class(r"\u0e4c\u0ecc\u1039\u103a\u17cb\u17cd")
# Marks that can occur between a consonant and its CODA_MARK.
CODA_INFIX = _define_class(r"\u0e34\u0e38\u1037")

# Punctuation. AMBIGUOUS_DELIMITER also occurs inside words and abbreviations, except in Chinese and Japanese.
SENTENCE_PUNCTUATION = _define_class(r"\p{Term}--[\p{SB=ATerm}:：﹕、､﹑]")
DELIMITER = _define_class(r"[\p{Ps}\p{Pe}\p{Pi}\p{Pf}:：﹕、､﹑…]--[‘’]")
AMBIGUOUS_DELIMITER = _define_class(r"""\p{SB=ATerm}'"＇＂‘’""")
APOSTROPHE = _define_class("'＇’")
# Between two digits these can be part of a number, a ratio or a time.
NUMERIC_SEPARATOR = _define_class(",:：")
COLON = _define_class(":：")
SLASH = _define_class("/／")
HYPHEN = _define_class(r"\-－")


def _to_ascii_code(character: str) -> int:
    """Return the byte that represents `character` in the input of the number, e-mail and URL patterns."""
    if character.isdecimal():
        return ord("0") + unicodedata.decimal(character)
    # This full-width punctuation ends a clause far more often than it occurs in a URL or a number.
    normalized = character if character in "，！？；（）" else normalize_width(character)
    return ord(normalized.lower()) if normalized.isascii() else NOT_ASCII


def _compute_class_flags(characters: str) -> list[int]:
    ascii_codes = np.array([_to_ascii_code(character) for character in characters], np.int32)
    class_flags = ASCII_LIKE * (ascii_codes != NOT_ASCII) + PATTERN_DELIMITER * np.isin(
        ascii_codes, list(b".,@:")
    )
    for flag, pattern in _CLASS_PATTERNS.items():
        for match in pattern.finditer(characters):
            class_flags[match.start() : match.end()] |= flag
    class_flags[class_flags & SPACE != 0] &= ~ASCII_LIKE
    return class_flags.tolist()


ASCII_TABLE = CharacterTable(lambda characters: [_to_ascii_code(character) for character in characters])
CLASS_TABLE = CharacterTable(_compute_class_flags)
