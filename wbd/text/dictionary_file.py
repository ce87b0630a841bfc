"""Parse a dictionary file: a plain list of entries, or jieba's `word [frequency] [tag]` columns."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import count
from pathlib import Path
from typing import NamedTuple

from wbd.errors import WbdError
from wbd.text.lines import read_blocks
from wbd.text.whitespace import WHITESPACE, ZERO_WIDTH_SEPARATORS, split_on_whitespace, strip_whitespace

MAX_ENTRY_LENGTH = 1000

_logger = logging.getLogger("wbd")
_ENCODING_OPTION = "--dictionary-encoding"
_COMMENT = re.compile(rf"{WHITESPACE}#|^#(?:{WHITESPACE}|$)")
# A line's head is a leading run of non-ASCII characters, which cannot affect how its tail is parsed.
_HEAD_AND_TAIL = re.compile(rf"^([^\x00-\x7f\s{ZERO_WIDTH_SEPARATORS}]{{2,}}+|)(.*)", re.MULTILINE)
_BLOCK_BYTES = 1 << 16
_QUOTED_ENTRY = re.compile(rf'"(.+?)"(?={WHITESPACE}|$)')
_FREQUENCY = re.compile(r"[0-9]++(?:\.[0-9]++)?")
_TAG = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_LOWERCASE_TAG = re.compile(r"[a-z]+")
# jieba's part-of-speech tags, except the single letters that also end names such as `维生素 c`.
_DISTINCTIVE_TAGS = frozenset(
    split_on_whitespace(
        "n v ad ag an df dg eng mg mq ng nr nrfg nrt ns nt nw nx nz rg rr rz tg "
        "ud ug uj ul uv uz vd vg vi vn vq xc zg"
    )
)
# With this many lines, a suffix on every one is a column.
_MIN_REGULAR_LINES = 5


class _Suffix(IntEnum):
    """Classification of a line's trailing tokens, used to detect the file's layout."""

    NONE = auto()  # `奥美拉唑`, `维生素 D3`
    NAME_LIKE = auto()  # `iPhone 15`, `歼 20`, `维生素 c`
    AMBIGUOUS = auto()  # `云计算 5`, `波音 747`
    COLUMNS = auto()  # `李小福 2 nr`, `凱特琳 nz`, `台中 0`
    DELIMITED = auto()  # A tab, quotation marks or a second suffix (`iPhone 15 1`) ends the entry.


class _Row(NamedTuple):
    """One line without its comment. `entry` and `columns` apply if the suffix is read as columns."""

    text: str
    entry: str
    columns: list[str]
    suffix: _Suffix


@dataclass(slots=True)
class _LineGroup:
    """The lines that differ only in their heads. Only the first is parsed, so that large files load fast."""

    line_number: int
    head_length: int
    row: _Row
    line_count: int = 0
    entry_tail: str = ""
    is_enabled: bool = True


def _group_lines(
    path: str | Path, encoding: str | None, spaced_words: bool
) -> tuple[list[str], list[_LineGroup], list[_LineGroup]]:
    """Return each line's head, each line's group, and the distinct groups other than blank lines."""
    heads: list[str] = []
    line_groups: list[_LineGroup] = []
    groups: dict[str, _LineGroup] = {}
    for block in read_blocks(path, encoding, None, _BLOCK_BYTES, encoding_option=_ENCODING_OPTION):
        for head, tail in _HEAD_AND_TAIL.findall(block):
            heads.append(head)
            # No tail contains a line feed, so the keys of lines without a head are distinct.
            if (group := groups.get(key := tail if head else f"\n{tail}")) is None:
                try:
                    row = _parse_line(strip_whitespace(head + tail), spaced_words)
                except WbdError as error:
                    raise WbdError(f"{path}:{len(heads)}: {error}") from None
                group = groups[key] = _LineGroup(len(heads), len(head), row)
            group.line_count += 1
            line_groups.append(group)
    return heads, line_groups, [group for group in groups.values() if group.row.text]


def read_entries(
    path: str | Path, encoding: str | None, spaced_words: bool
) -> Iterator[tuple[int, str, bool]]:
    """Yield `(line_number, entry, is_enabled)` for each entry. Frequency 0 gives `is_enabled=False`."""
    heads, line_groups, groups = _group_lines(path, encoding, spaced_words)
    entry_count = _count_lines(groups)
    has_columns = _detect_columns(groups, path)
    # If most lines are `word tag frequency`, a single letter before a frequency is a tag too.
    is_tag_first = (
        2 * _count_lines(group for group in groups if _is_tag_first(group.row.columns)) > entry_count
    )
    for group in groups:
        row, entry = group.row, group.row.text
        if has_columns or row.suffix is not _Suffix.NAME_LIKE:
            entry, group.is_enabled = row.entry, not _has_zero_frequency(row.columns)
            if is_tag_first and len(row.columns) == 1:
                entry = _split_columns(entry, spaced_words)[0]
        group.entry_tail = entry[group.head_length :]
    for line_number, head, group in zip(count(1), heads, line_groups):
        if entry := head + group.entry_tail:
            yield line_number, entry, group.is_enabled
    if disabled_groups := [group for group in groups if not group.is_enabled]:
        _logger.info(
            f"{path}:{disabled_groups[0].line_number}: frequency 0 disables "
            f"{_count_lines(disabled_groups):,} of {entry_count:,} entries; "
            "change or remove the 0 to use them"
        )


def _count_lines(groups: Iterable[_LineGroup]) -> int:
    return sum(group.line_count for group in groups)


def check_entry_length(entry: str) -> None:
    if len(entry) > MAX_ENTRY_LENGTH:
        raise WbdError(
            f"a dictionary entry of {len(entry):,} characters is over the limit of {MAX_ENTRY_LENGTH:,}"
        )


def _detect_columns(groups: list[_LineGroup], path: str | Path) -> bool:
    """Return whether the file has columns after spaces; raise WbdError if its layout is ambiguous."""
    rows = {group.line_number: group.row for group in groups}
    counts: Counter[_Suffix] = Counter()
    for group in groups:
        counts[group.row.suffix] += group.line_count
    ambiguous_count, name_count = counts[_Suffix.AMBIGUOUS], counts[_Suffix.NAME_LIKE]
    if counts[_Suffix.COLUMNS]:
        return True
    if ambiguous_count and any(row.columns for row in rows.values() if row.suffix is _Suffix.DELIMITED):
        return True
    is_regular = ambiguous_count + name_count == counts.total()
    if 2 * ambiguous_count > counts.total() or (
        is_regular and (ambiguous_count or name_count >= _MIN_REGULAR_LINES)
    ):
        # This layout is inferred from line counts alone, so log an example for the user.
        line_number, row = next(item for item in rows.items() if item[1].columns)
        _logger.info(f"{path}:{line_number}: read {row.text!r} as the entry {row.entry!r} with columns")
        return True
    if ambiguous_count or (is_regular and rows):
        suffix = _Suffix.AMBIGUOUS if ambiguous_count else _Suffix.NAME_LIKE
        line_number, row = next(item for item in rows.items() if item[1].suffix is suffix)
        columns = " ".join(row.columns)
        raise WbdError(
            f"{path}:{line_number}: {columns!r} may be the end of the entry, or a frequency or tag; "
            f'write "{row.text}" in double quotes for one entry, or else "{row.entry}" {columns}'
        )
    return False


def _parse_line(line: str, spaced_words: bool) -> _Row:
    if "\0" in line:
        raise WbdError(f"NUL in an entry: if the file is UTF-16, pass {_ENCODING_OPTION} utf-16-le or -be")
    quoted = _QUOTED_ENTRY.match(line)
    if "#" in line and (comment := _COMMENT.search(line, quoted.end() if quoted else 0)):
        line = strip_whitespace(line[: comment.start()])
    check_entry_length(line)
    if quoted:
        if _are_columns(columns := split_on_whitespace(line[quoted.end() :])):
            return _Row(line, quoted[1], columns, _Suffix.DELIMITED)
    elif "\t" in line:
        entry, _, remainder = line.partition("\t")
        if not _are_columns(columns := split_on_whitespace(remainder)):
            raise WbdError(f"expected only a frequency and a tag after the tab, got {remainder!r}")
        return _Row(line, entry, columns, _Suffix.DELIMITED)
    entry, columns = _split_columns(line, spaced_words)
    return _Row(line, entry, columns, _classify_suffix(entry, columns, spaced_words))


def _are_columns(fields: list[str]) -> bool:
    return len(fields) <= 2 and all(map(str.isascii, fields))


def _split_columns(line: str, spaced_words: bool) -> tuple[str, list[str]]:
    """Split a line into its entry and the trailing tokens that have the form of columns."""
    tokens = split_on_whitespace(line)
    columns = tokens[len(tokens) - _count_columns(tokens, spaced_words) :]
    if len(tokens) == len(columns) + 1:
        return tokens[0], columns
    for column in reversed(columns):
        line = strip_whitespace(line.removesuffix(column))
    return line, columns


def _count_columns(tokens: list[str], spaced_words: bool) -> int:
    if len(tokens) < 2:
        return 0
    previous, last = tokens[-2:]
    if len(tokens) > 2 and _FREQUENCY.fullmatch(previous) and _TAG.fullmatch(last):
        return 2
    # With `spaced_words`, a last syllable has the form of a tag, so a tag must follow a frequency.
    if len(tokens) > 2 and not spaced_words and _is_tag_first(tokens[-2:]):
        return 2
    if _FREQUENCY.fullmatch(last):
        return 1
    # After a Latin word, as in `team meeting`, an unknown tag is the end of a phrase.
    is_phrase = previous[-1].isascii() and len(last) > 1 and last not in _DISTINCTIVE_TAGS
    return 0 if spaced_words or is_phrase or not _LOWERCASE_TAG.fullmatch(last) else 1


def _classify_suffix(entry: str, columns: list[str], spaced_words: bool) -> _Suffix:
    if not columns:
        return _Suffix.NONE
    is_latin = entry.isascii() and not spaced_words
    if len(columns) == 2 and len(columns[1]) == 1 and columns[1].islower() and not is_latin:
        return _Suffix.COLUMNS
    if not _DISTINCTIVE_TAGS.isdisjoint(columns) and (len(columns) == 2 or not is_latin):
        return _Suffix.COLUMNS
    if _has_zero_frequency(columns):
        return _Suffix.COLUMNS
    if _FREQUENCY.fullmatch(columns[0]) and _split_columns(entry, spaced_words)[1]:
        return _Suffix.DELIMITED
    is_letter = len(columns[0]) == 1 and columns[0].isalpha()
    return _Suffix.NAME_LIKE if is_latin or is_letter or len(entry) == 1 else _Suffix.AMBIGUOUS


def _is_tag_first(columns: list[str]) -> bool:
    return len(columns) == 2 and bool(columns[0] in _DISTINCTIVE_TAGS and _FREQUENCY.fullmatch(columns[1]))


def _has_zero_frequency(columns: list[str]) -> bool:
    for column in columns:
        if _FREQUENCY.fullmatch(column):
            return float(column) == 0
    return False
