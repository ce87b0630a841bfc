"""The definition of whitespace: that of `str.isspace`, plus two zero-width word separators."""

import re

# U+200B marks word boundaries in Khmer, Lao, Burmese and Thai. U+FEFF remains where files were concatenated.
ZERO_WIDTH_SEPARATORS = "\u200b\ufeff"
# Character classes to use in place of `\s` and `\S`.
WHITESPACE = rf"[\s{ZERO_WIDTH_SEPARATORS}]"
NON_WHITESPACE = rf"[^\s{ZERO_WIDTH_SEPARATORS}]"

# No whitespace character lies above U+3000 except U+FEFF.
_CHARACTERS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + ZERO_WIDTH_SEPARATORS
_CHARACTER_SET = frozenset(_CHARACTERS)
_TOKEN = re.compile(f"{NON_WHITESPACE}+")


def is_whitespace(character: str) -> bool:
    return character in _CHARACTER_SET


def strip_whitespace(text: str) -> str:
    return text.strip(_CHARACTERS)


def split_on_whitespace(text: str) -> list[str]:
    return _TOKEN.findall(text) if "\u200b" in text or "\ufeff" in text else text.split()
