"""Detect a file's format from its lines, and reject content that would be misparsed as plain words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, takewhile

from wbd.errors import WbdError
from wbd.text.format_readers import POSITION_TAG, TAGGED_WORD, Lines, format_excerpt
from wbd.text.kytea_detection import is_answer_file, is_kytea
from wbd.text.spaces import MIN_EXAMPLES, SINGLE_SPACE
from wbd.text.whitespace import WHITESPACE, split_on_whitespace, strip_whitespace

# `((line_number, line), reason)`: an offending line, and a message with the cause and the fix.
FormatIssue = tuple[tuple[int, str], str]

# Each is matched against a line without its leading and trailing whitespace.
_SIGNATURES = {
    "jsonl": re.compile(r"""(?:\[\s*+)*(?:\{\s*["']\w+["']\s*:|\[(["'])[^"']*\1[,\]])"""),
    "conllu": re.compile(r"\d{1,9}(?:[-.]\d{1,9})?\t[^\t]++(?:\t[^\t]*+){8}$|# *(?:text|sent_id) *="),
    # `O` is not a position tag, but `read_bmes` has the more specific error for a named-entity file.
    "bmes": re.compile(rf"\S{WHITESPACE}++(?:{POSITION_TAG.pattern}|O)$"),
}
_CONLLU_PLUS_HEADER = re.compile(r"# *global\.columns *=")
_JSON_OPENING = re.compile(r'\s*(?:[\[{]\s*)+"')
_MARKUP_ELEMENT = re.compile(r"</[A-Za-z]\w*>|^\s*<[A-Za-z?][^<>]*>\s*$|\([A-Z][A-Z-]+ [^\s()]+\)")
_HEADER = re.compile(r'"?(?:text|words?|sentences?|tokens?|content|segmented)"?', re.I)
_COLUMN_TAG = re.compile(r"[A-Z][A-Z\d_+$-]*|[A-Za-z]{1,3}\d?|[BIES]-\w+|_")
_ID = re.compile(r"([A-Za-z_-]{0,9}[0-9][0-9A-Za-z_.:)-]*)\s+\w")
_QUOTED = re.compile(r'"[^"]*"')

# This many consecutive matching lines identify a format, even in a file of another format.
_MIN_RUN_LENGTHS = {"jsonl": 1, "conllu": 3, "bmes": 5}
_MIN_DISTINCT_LINES = 5  # Fewer distinct lines can match a table layout by chance.

# Widths are in terminal columns, which are comparable across scripts. Mean word width is 3 to 8.
_MAX_MEAN_WIDTH = 10
_CLAUSE_WIDTH = 30


def detect_format(
    lines: Lines,
    name: str,
    *,
    format_option: str,
    require_segmented: bool,
    partial: bool = False,
    spaced_words: bool = False,
    word_list: bool = False,
) -> str:
    """Return the key in READERS for `lines`; raise WbdError if they have no supported format.

    `format_option` is the command-line flag that the errors suggest.
    """
    texts = [strip_whitespace(line) for _, line in lines]
    if any(map(_CONLLU_PLUS_HEADER.match, takewhile(lambda text: text.startswith("#"), texts))):
        return "conllu"
    # `read_jsonl` raises the error that explains how to convert an indented JSON document.
    if texts[0] in ("[", "{") and _JSON_OPENING.match("".join(texts[:4])):
        return "jsonl"
    for file_format, signature in _SIGNATURES.items():
        match_flags = bytes(signature.match(text) is not None for text in texts)
        run_start = match_flags.find(b"\1" * _MIN_RUN_LENGTHS[file_format])
        if sum(match_flags) > len(lines) / (2 if run_start < 0 else 4):
            if file_format == "bmes" and (issue := next(_detect_chunk_tags(lines), None)):
                raise _build_format_error(name, issue, file_format, format_option)
            return file_format
        if run_start >= 0:
            reason = f"this looks like {file_format} and most lines do not; use one format per file"
            raise _build_format_error(name, (lines[run_start], reason), "words", format_option)
    if spaced_words and (has_tabs(lines) or (word_list and _is_word_list(lines))):
        return "tabbed"
    if is_answer_file(lines) if partial else is_kytea(lines):
        return "kytea"
    token_counts = Counter(chain.from_iterable(split_on_whitespace(line) for _, line in lines))
    tag_matches = {token: match for token in token_counts if (match := TAGGED_WORD.fullmatch(token))}
    if sum(token_counts[token] for token in tag_matches) > token_counts.total() / 2:
        file_format = "tagged"
        issues = _detect_tables(lines)
    else:
        file_format = "words"
        issues = chain(
            _detect_tables(lines),
            _detect_tag_columns(lines),
            _detect_mixed_separators(lines, format_option),
            _detect_partial_tags(lines, token_counts, tag_matches),
            _detect_other_markup(lines, token_counts, format_option),
        )
    if require_segmented:
        issues = chain(
            issues, _detect_unsegmented_text(lines, token_counts if file_format == "words" else Counter())
        )
    if issue := next(issues, None):
        raise _build_format_error(name, issue, file_format, format_option)
    return file_format


def has_tabs(lines: Lines) -> bool:
    """Return whether at least half of the lines with several tokens have an internal tab."""
    tab_flags = ["\t" in strip_whitespace(line) for _, line in lines if len(split_on_whitespace(line)) > 1]
    return 2 * sum(tab_flags) >= len(tab_flags)


def _is_word_list(lines: Lines) -> bool:
    return len(lines) >= MIN_EXAMPLES and sum(len(split_on_whitespace(line)) for _, line in lines) < 3 * len(
        lines
    )


def _build_format_error(name: str, issue: FormatIssue, file_format: str, format_option: str) -> WbdError:
    (line_number, line), reason = issue
    return WbdError(
        f"{name}:{line_number}: {reason} (the line is {format_excerpt(line)}; "
        f"{format_option} {file_format} reads the file as it is)"
    )


def _find_first_line(lines: Lines, predicate: Callable[[str], object]) -> tuple[int, str]:
    """Return the first numbered line with a token that satisfies `predicate`."""
    return next(line for line in lines if any(map(predicate, split_on_whitespace(line[1]))))


def _find_dominant_count(column_counts: list[int]) -> int:
    """Return the value of at least 80% of `column_counts`, or 0 if there is none."""
    column_count, frequency = Counter(column_counts).most_common(1)[0]
    return column_count if frequency >= 0.8 * len(column_counts) else 0


def _detect_tables(lines: Lines) -> Iterator[FormatIssue]:
    """Yield issues for delimited tables, with or without a header, and for lines that start with IDs."""
    hint = "keep only the column of segmented text, with no header"
    distinct_lines = list(dict.fromkeys(strip_whitespace(line) for _, line in lines))
    if len(distinct_lines) > 1 and _HEADER.fullmatch(distinct_lines[0]):
        yield lines[0], f"this looks like a table's header; {hint}"
    for delimiter in "\t,;":
        if sum(delimiter in line for line in distinct_lines) <= len(distinct_lines) / 2:
            continue
        rows = [_QUOTED.sub("q", line).split(delimiter) for line in distinct_lines]
        column_count = _find_dominant_count([len(row) for row in rows])
        has_column_names = all(re.fullmatch(r"[A-Za-z_][\w.]*|", cell.strip(), re.A) for cell in rows[0])
        has_header = (
            len(rows) > 1 and len(rows[0]) > 1 and has_column_names and (column_count or delimiter != "\t")
        )
        # Tabs may separate words, and a punctuation token is preceded by a space.
        if delimiter == "\t":
            tabular_row_count = sum(
                any(" " in cell.strip() or "," in cell[1:] for cell in row) for row in rows
            )
        else:
            tabular_row_count = sum(row[0] == row[0].rstrip() for row in rows)
        is_regular = (
            column_count > 1
            and tabular_row_count > len(rows) / 2
            and (len(rows) >= _MIN_DISTINCT_LINES or " " not in distinct_lines[0])
        )
        if has_header or (is_regular and len(rows) > 1):
            line = next(line for line in lines if delimiter in line[1])
            yield line, f"this looks like a table with {delimiter!r} between columns; {hint}"
    ids = {match[1] for line in distinct_lines if (match := _ID.match(line))}
    if len(ids) >= max(0.8 * len(distinct_lines), _MIN_DISTINCT_LINES):
        yield _find_first_line(lines, ids.__contains__), "the lines seem to start with ids; remove them"


def _detect_tag_columns(lines: Lines) -> Iterator[FormatIssue]:
    """Yield an issue if each line is one word followed by annotation columns."""
    column_count = _find_dominant_count([len(split_on_whitespace(line)) for _, line in lines])
    if column_count < 2:
        return
    rows = {tuple(row) for _, line in lines if len(row := split_on_whitespace(line)) == column_count}
    tag_fractions = [
        sum(map(bool, map(_COLUMN_TAG.fullmatch, cells))) / len(rows) for cells in zip(*rows, strict=True)
    ]
    if (len(rows) >= 3 and max(tag_fractions) > 0.7 and min(tag_fractions) < 0.3) or (
        column_count == 2 and len(rows) >= 4 * _MIN_DISTINCT_LINES
    ):
        line = next(line for line in lines if tuple(split_on_whitespace(line[1])) in rows)
        yield (
            line,
            "this looks like words with columns of tags; write one sentence per line, without tags",
        )


def _detect_mixed_separators(lines: Lines, format_option: str) -> Iterator[FormatIssue]:
    """Yield an issue if separators are mostly tabs and some are spaces, which may be word-internal."""
    tab_count = sum(line.count("\t") for _, line in lines)
    if (
        tab_count
        and has_tabs(lines)
        and 0 < sum(len(SINGLE_SPACE.findall(line)) for _, line in lines) <= tab_count
    ):
        line = next(line for line in lines if SINGLE_SPACE.search(line[1]))
        yield (
            line,
            f"there are both tabs and spaces; if only the tabs separate words, pass {format_option} tabbed",
        )


def _detect_chunk_tags(lines: Lines) -> Iterator[FormatIssue]:
    """Yield an issue if B/I tags label words (phrases or entities). A tagged ASCII number is allowed."""
    word_lines = [
        line for line in lines if len(unit := split_on_whitespace(line[1])[0]) > 1 and not unit.isascii()
    ]
    if len(word_lines) > len(lines) / 10:
        yield (
            word_lines[0],
            "the tags seem to be on words, not characters; write one sentence per line, without tags",
        )


def _detect_partial_tags(
    lines: Lines, token_counts: Counter[str], tag_matches: dict[str, re.Match[str]]
) -> Iterator[FormatIssue]:
    """Yield issues if only some lines or some words have tags."""
    reason = "some words have tags and others do not; tag every word or none"
    # Units, URLs and user names match TAGGED_WORD, but are mostly ASCII or contain digits.
    probable_tags = {
        token: match["mark"] + match["tag"]
        for token, match in tag_matches.items()
        if not match["word"].isascii() and not re.search(r"\d", match["word"])
    }
    for line in lines if probable_tags else []:
        tokens = split_on_whitespace(line[1])
        if (
            len(probable_tags.keys() & tokens) > 1
            and sum(token in tag_matches for token in tokens) >= len(tokens) / 2
        ):
            yield line, reason
    tag_counts = Counter(probable_tags.values())
    common_tag_tokens = {token for token, tag in probable_tags.items() if tag_counts[tag] >= 3}
    tagged_fraction = sum(token_counts[token] for token in probable_tags) / token_counts.total()
    if (common_tag_tokens and tagged_fraction > 0.01) or (len(probable_tags) > 2 and tagged_fraction > 0.2):
        yield _find_first_line(lines, (common_tag_tokens or probable_tags).__contains__), reason


def _detect_other_markup(
    lines: Lines, token_counts: Counter[str], format_option: str
) -> Iterator[FormatIssue]:
    """Yield issues for non-whitespace word separators, XML and bracketed trees."""
    for separator in "/|\\_／｜":
        # Exclude ASCII tokens such as URLs, dates and units from the count.
        separator_tokens = {
            token
            for token in token_counts
            if separator in token and (token == separator or not token.isascii())
        }
        separator_count = sum(token_counts[token] * token.count(separator) for token in separator_tokens)
        if (
            separator_count >= max(token_counts.total() / 3, 2)
            and sum(separator in line for _, line in lines) > len(lines) / 2
        ):
            reason = f"{separator!r} seems to separate words: replace it by spaces, or if tags follow it"
            yield (
                _find_first_line(lines, separator_tokens.__contains__),
                f"{reason} pass {format_option} tagged",
            )
    markup_lines = [
        line for line in lines if ("<" in line[1] or "(" in line[1]) and _MARKUP_ELEMENT.search(line[1])
    ]
    if len(markup_lines) > max(len(lines) / 20, 1):
        yield markup_lines[0], "this looks like XML or a bracketed tree; remove the markup"


def _detect_unsegmented_text(lines: Lines, token_counts: Counter[str]) -> Iterator[FormatIssue]:
    """Yield issues for unsegmented text, a word list, or text with a space after every character."""
    hint = "write one sentence per line, with spaces between its words"
    single_token_lines = [line for line in lines if len(split_on_whitespace(line[1])) == 1]
    if len(single_token_lines) >= 0.8 * len(lines):
        yield (
            single_token_lines[0],
            f"not segmented: {len(single_token_lines):,} of {len(lines):,} lines have no space inside; "
            f"{hint}",
        )
    # URLs and identifiers are long in segmented text too, so ASCII tokens are excluded.
    widths = {token: _compute_display_width(token) for token in token_counts if not token.isascii()}
    total_width = sum(token_counts[token] * width for token, width in widths.items())
    if total_width > _MAX_MEAN_WIDTH * sum(token_counts[token] for token in widths):
        line = _find_first_line(lines, lambda token: widths.get(token, 0) > _MAX_MEAN_WIDTH)
        yield line, f"not segmented: spaces separate phrases that are too long to be words; {hint}"
    clauses = {token for token, width in widths.items() if width > _CLAUSE_WIDTH}
    if len(clauses) >= 3 and sum(token_counts[token] * widths[token] for token in clauses) > total_width / 10:
        yield (
            _find_first_line(lines, clauses.__contains__),
            f"partly not segmented: long spans have no space; {hint}",
        )
    if len(widths) >= 100 and all(len(token) == 1 for token in widths):
        yield lines[0], f"not segmented: every character is a separate token; {hint}"


def _compute_display_width(token: str) -> int:
    return sum(
        2 if unicodedata.east_asian_width(c) == "W" else unicodedata.category(c) != "Mn" for c in token
    )
