"""Detect files in KyTea's notation, including `wbd ask` files with malformed edits."""

import re

from wbd.text import kytea
from wbd.text.format_readers import Lines
from wbd.text.whitespace import strip_whitespace

_CHARACTER = r"(?:\\.?+|[^\\])"
_SPACE = "[ \u3000]"
_LABEL = f"[{re.escape(kytea.BOUNDARY_MARKS + kytea.NON_BOUNDARY_MARKS)}?？]"
_MARK = f"(?:{_SPACE}|{_LABEL})"
# Characters that alternate with marks, up to the end of the line or the first tag.
_VALID_LINE = re.compile(rf"(?:{_CHARACTER}{_MARK}(?=.))*+{_CHARACTER}(?:/[^\s|]*+(?:\|.*)?|\|)?")
# The first mark that is not a space. After katakana, `ー` is more probably the long vowel of a word.
_FIRST_LABEL = re.compile(rf"(?:{_CHARACTER}{_SPACE})*+{_CHARACTER}(?:/[^\s|]*)?(?!(?<=[ァ-ヺ])ー){_LABEL}")
# The alternation breaks once, where a `?` was deleted or replaced with a non-mark character.
_MALFORMED_LINE = re.compile(
    rf"(?:{_CHARACTER}{_MARK}(?=.))*+{_CHARACTER}(?:[\W\x00-\x7f一]|{_LABEL}){{0,3}}"
    rf"{_CHARACTER}(?:{_MARK}{_CHARACTER})*+"
)
_SPACED_LINE = re.compile(rf"(?:{_CHARACTER}{_SPACE})*+{_CHARACTER}")
_PADDED_MARK = re.compile(r" [|-] ")
_BAR_TAGS = re.compile(r"(?:\S\|[A-Za-z](?:\s++|$))++")

# With fewer spaces than these thresholds, plain words can match the notation by chance.
_MIN_SPACES_PER_LINE = 3
_MIN_SPACES_MALFORMED = 12
_MIN_SPACES_UNMARKED = 50


def is_kytea(lines: Lines) -> bool:
    """Return whether most lines have the notation's marks, or some do and nearly all lines are valid."""
    valid_lines = [text for text in _strip_lines(lines) if _is_valid_line(text)]
    marked_count = sum(_FIRST_LABEL.match(text) is not None for text in valid_lines)
    return marked_count > len(lines) / 2 or (marked_count > 0 and len(valid_lines) >= 0.9 * len(lines))


def is_answer_file(lines: Lines) -> bool:
    """Return whether the lines are in the notation, or are questions of `wbd ask` with invalid answers.

    A question has a space at every gap but one, so the `words` reader would accept it without an error.
    """
    if is_kytea(lines):
        return True
    texts = set(_strip_lines(lines))
    marked = {text for text in texts if _is_valid_line(text) and _FIRST_LABEL.match(text)}
    unmarked = {
        text for text in texts - marked if _SPACED_LINE.fullmatch(text) and not _PADDED_MARK.search(text)
    }
    malformed = {
        text
        for text in texts - marked - unmarked
        if _is_valid_line(text) or (_MALFORMED_LINE.fullmatch(text) and not _BAR_TAGS.fullmatch(text))
    }
    if sum(text.count(" ") >= _MIN_SPACES_PER_LINE for text in marked) >= max(2, len(texts) / 10):
        return True
    if len(marked) + len(unmarked) + len(malformed) < 0.9 * len(texts):
        return False
    space_count = sum(text.count(" ") for text in texts)
    if marked:
        return True
    if not malformed:
        return space_count >= _MIN_SPACES_UNMARKED and unmarked == texts
    # Classical Chinese has many lines of either shape, but not one longer word on nearly every line.
    minimum_space_count = max(_MIN_SPACES_MALFORMED, _MIN_SPACES_PER_LINE * len(texts))
    return len(malformed) >= 0.8 * len(texts) and space_count >= minimum_space_count


def _strip_lines(lines: Lines) -> list[str]:
    return [strip_whitespace(line) for _, line in lines]


def _is_valid_line(text: str) -> bool:
    # A line can start with a whitespace character and its mark; stripping leaves only the mark.
    return bool(_VALID_LINE.fullmatch(text.removeprefix("|"))) and not _BAR_TAGS.fullmatch(text)
