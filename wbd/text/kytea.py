"""Parse and format KyTea's partial annotation notation, which has a mark between adjacent characters."""

import re
from collections.abc import Iterable
from contextlib import suppress

from wbd.text.sentence import BOUNDARY, NON_BOUNDARY, UNKNOWN, Sentence
from wbd.text.spaces import normalize_space_labels
from wbd.text.whitespace import WHITESPACE, strip_whitespace

# The ASCII mark, followed by the variants that input methods and autocorrection substitute for it.
BOUNDARY_MARKS = "|｜丨￨│┃¦∣︱ǀㅣ"
NON_BOUNDARY_MARKS = "-－ーｰ‐‑‒–—―−﹣﹘─━ㅡ"
_LABEL_BY_MARK = (
    dict.fromkeys(BOUNDARY_MARKS, BOUNDARY)
    | dict.fromkeys(NON_BOUNDARY_MARKS, NON_BOUNDARY)
    | dict.fromkeys(" \u3000?？", UNKNOWN)
)
_MARK_BY_LABEL = {BOUNDARY: "|", NON_BOUNDARY: "-", UNKNOWN: " "}
# An optionally escaped character, followed by the tags of the word that it ends.
_CHARACTER_WITH_TAGS = re.compile(r"(?:\\(.)|([^\\]))(/(?:\\.|[^\\|\s])*+)?", re.S)
_NEEDS_ESCAPE = re.compile(rf"[\\|\-?/&]|{WHITESPACE}")


def parse_line(line: str) -> Sentence:
    """Parse `line` into a sentence, discarding tags. A ValueError reports the invalid column."""
    try:
        return _parse_from_offset(line, len(line) - len(line.lstrip()))
    except ValueError:
        # U+3000 and the zero-width spaces at either end can be padding, or characters of the text.
        for candidate in (strip_whitespace(line), line.lstrip(" \t")):
            with suppress(ValueError):
                return _parse_from_offset(candidate, 0)
        raise


def _parse_from_offset(line: str, offset: int) -> Sentence:
    characters, gaps = [], bytearray()
    end = len(line.rstrip())
    while offset < len(line):
        if not (match := _CHARACTER_WITH_TAGS.match(line, offset)):
            raise ValueError(f"column {offset + 1} is a backslash with no character after it")
        if match[2] in ("|", "-") and line[offset - 1 : offset + 2] == f" {match[2]} ":
            raise ValueError(
                f"column {offset + 1} has {match[2]} between two spaces; "
                "remove them if it is a mark, or else put a backslash before it"
            )
        characters.append(match[1] or match[2])
        offset = match.end()
        if offset >= end or (offset == end - 1 and line[offset] == "|"):
            break
        if line[offset] not in ("|" if match[3] else _LABEL_BY_MARK):
            column = match.start(3) + 1 if match[3] else offset + 1
            raise ValueError(f"column {column} should be |, - or a space, as between every two characters")
        gaps.append(_LABEL_BY_MARK[line[offset]])
        offset += 1
    if gaps and len(gaps) == len(characters):
        raise ValueError("the line ends with a mark, where a character should follow")
    return normalize_space_labels(Sentence("".join(characters), bytes(gaps)))


def format_line(sentence: Sentence, question_gap_index: int | None = None) -> str:
    """Format `sentence` as one line. The gap at `question_gap_index` gets `?`, which parses as UNKNOWN."""
    marks = [
        "?" if gap_index == question_gap_index else _MARK_BY_LABEL[label]
        for gap_index, label in enumerate(sentence.gaps)
    ]
    escaped = ("\\" + c if _NEEDS_ESCAPE.match(c) else c for c in sentence.text)
    return "".join(character + mark for character, mark in zip(escaped, [*marks, ""], strict=False))


def format_file(lines: Iterable[str], other_encoding: str | None) -> str:
    """Join `lines` for a UTF-8 file. If `other_encoding` is set, prepend a BOM to override `--encoding`."""
    return "\ufeff" * bool(other_encoding) + "".join(f"{line}\n" for line in lines)
