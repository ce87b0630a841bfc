"""Read segmented files into sentences."""

from collections.abc import Iterable
from pathlib import Path

from wbd.errors import WbdError
from wbd.text.format_guess import detect_format, has_tabs
from wbd.text.format_readers import READERS, Lines, parse_word_list
from wbd.text.kytea_detection import is_answer_file
from wbd.text.lines import read_lines
from wbd.text.sentence import Sentence
from wbd.text.whitespace import strip_whitespace

__all__ = ["FORMATS", "numbered_sentences", "parse_word_list", "read_sentences", "read_training_sentences"]

FORMATS = tuple(READERS)


def read_sentences(
    path: str | Path, *, encoding: str | None = None, file_format: str = "auto", partial: bool = False
) -> list[Sentence]:
    """Return the sentences of the segmented file at `path`: at least one, each with at least one word.

    `file_format` is one of FORMATS, or "auto" to detect it from the content and reject a file that is
    unsegmented or has other markup. Any error is a one-line WbdError starting `FILE:LINE:` or `FILE:`.
    Unknown gaps are an error, unless `partial` is set.
    """
    numbered_rows = numbered_sentences(path, encoding=encoding, file_format=file_format, partial=partial)
    return [sentence for _, sentence in numbered_rows]


def read_training_sentences(
    paths: Iterable[str | Path], encoding: str | None, file_format: str
) -> list[Sentence]:
    """Return the training sentences of `paths`. Each file may be partially annotated, but needs a label."""
    sentences = []
    for path in paths:
        rows = read_sentences(path, encoding=encoding, file_format=file_format, partial=True)
        if rows[0].is_partial and not any(row.known_gap_count for row in rows):
            raise WbdError(f"{path}: no gap is labelled; mark cuts with | and joins with -")
        sentences += rows
    return sentences


def numbered_sentences(
    path: str | Path,
    *,
    encoding: str | None = None,
    file_format: str = "auto",
    require_segmented: bool = True,
    partial: bool = False,
    spaced_words: bool = False,
    word_list: bool = False,
    encoding_option: str = "--encoding",
    format_option: str = "--file_format",
) -> list[tuple[int, Sentence]]:
    """Like `read_sentences`, but pair each sentence with the 1-based line number of its first word.

    With `require_segmented=False`, "auto" accepts words of any length, as in a poor segmenter's output.
    With `spaced_words`, "auto" reads a tab-delimited file as `tabbed`, whose words can contain spaces;
    with `word_list`, also a file of short lines. Errors suggest the command-line flags `encoding_option`
    and `format_option`.
    """
    if file_format not in ("auto", *FORMATS):
        raise WbdError(f"{path}: unknown {format_option} {file_format!r}; choose auto, {', '.join(FORMATS)}")
    lines = _read_content_lines(path, encoding, encoding_option)
    resolved_format = file_format
    if file_format == "auto":
        resolved_format = detect_format(
            lines,
            str(path),
            format_option=format_option,
            require_segmented=require_segmented,
            partial=partial,
            spaced_words=spaced_words,
            word_list=word_list,
        )
    elif partial and file_format in ("words", "tabbed") and is_answer_file(lines):
        resolved_format = "kytea"  # The flag covers all input files, and annotations would parse as words.
    elif file_format == "tabbed" and not has_tabs(lines):
        raise WbdError(f"{path}: most lines have spaces and no tab, so this file is not tabbed")
    try:
        sentences = [
            pair for pair in READERS[resolved_format](lines, str(path)) if strip_whitespace(pair[1].text)
        ]
    except WbdError as error:
        if partial and resolved_format == "kytea" and file_format != "kytea":
            raise WbdError(
                f"{error} (the file looks like answers in kytea notation; "
                "if it contains plain words, separate them with tabs)"
            ) from None
        if file_format != "auto":
            raise
        raise WbdError(
            f"{error} (the file looks like {resolved_format}; if it is not, pass {format_option})"
        ) from None
    if not sentences:
        raise WbdError(f"{path}: the file contains no words")
    if not partial and (line_number := next((n for n, sentence in sentences if sentence.is_partial), None)):
        raise WbdError(
            f"{path}:{line_number}: some gaps are unknown; partially annotated text is only for training"
        )
    return sentences


def _read_content_lines(path: str | Path, encoding: str | None, encoding_option: str) -> Lines:
    """Return the numbered non-blank lines, without the leading BOMs that file concatenation leaves."""
    numbered_lines = enumerate(read_lines(path, encoding, encoding_option=encoding_option), 1)
    lines = [
        (line_number, line.lstrip("\ufeff")) for line_number, line in numbered_lines if strip_whitespace(line)
    ]
    if not lines:
        raise WbdError(f"{path}: the file is empty")
    # UTF-16 can decode as valid UTF-8, with a NUL beside every space and line terminator.
    nul_count = sum(line.count("\0") for _, line in lines)
    if nul_count > 1 and nul_count > sum(line.count(" ") + 1 for _, line in lines) / 2:
        line_number = next(line_number for line_number, line in lines if "\0" in line)
        raise WbdError(
            f"{path}:{line_number}: full of NUL bytes, like UTF-16 without a byte-order mark; "
            f"pass {encoding_option} utf-16-le or utf-16-be"
        )
    return lines
