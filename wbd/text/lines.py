"""Decode a file or binary stream incrementally into lines."""

import codecs
import logging
import re
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from wbd.errors import WbdError

MAX_LINE_CHARACTERS = 50_000_000
_CHUNK_BYTES = 1 << 16
_PREVIEW_CHARACTERS = 40

_logger = logging.getLogger("wbd")
_NON_ASCII = re.compile(r"[^\x00-\x7f]")

# UTF-32 is tested first because its little-endian BOM starts with that of UTF-16.
_BOMS = {
    "\ufeff".encode(name): name for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
}

# Files declared with these encodings often use characters of a later revision or a Windows code page.
_SUPERSET_CODECS = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "big5hkscs",
    "tis-620": "cp874",
    "iso8859-11": "cp874",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
# The hint names each language: Big5 bytes are also valid GBK, and decode to the wrong characters.
_ENCODING_CHOICES = (
    "big5 for Traditional Chinese, gbk for Simplified Chinese, shift_jis for Japanese, "
    "euc-kr for Korean, tis-620 for Thai, or utf-16-le"
)


def read_lines(
    source: str | Path | BinaryIO,
    encoding: str | None = None,
    name: str | None = None,
    *,
    encoding_option: str | None = "--encoding",
) -> Iterator[str]:
    """Yield each line of `source` as soon as it is read, without its line terminator.

    Only LF, CRLF and CR end a line. A leading byte-order mark sets the encoding and is removed;
    otherwise `encoding` applies, or UTF-8 if it is None. A stream is left open. Any error, including a line
    of over MAX_LINE_CHARACTERS, is a WbdError that starts with `name` (by default the source's own)
    and is raised after the lines before it have been yielded. Errors suggest the command-line flag
    `encoding_option`; None is for a file that must be UTF-8.
    """
    for block in read_blocks(source, encoding, name, _CHUNK_BYTES, encoding_option=encoding_option):
        yield from block.split("\n")


def read_blocks(
    source: str | Path | BinaryIO,
    encoding: str | None,
    name: str | None,
    chunk_size: int,
    *,
    encoding_option: str | None = "--encoding",
) -> Iterator[str]:
    """Like `read_lines`, but yield the complete lines of each `chunk_size`-byte read, joined by LF."""
    name = name or str(source if isinstance(source, str | Path) else getattr(source, "name", "<stream>"))
    codec = _resolve_codec(encoding or "utf-8", name, encoding_option)
    line_number = 1
    try:
        with Path(source).open("rb") if isinstance(source, str | Path) else nullcontext(source) as stream:
            chunks = _read_chunks(stream, chunk_size)
            head = next(chunks, b"")
            bom_codec = next((candidate for bom, candidate in _BOMS.items() if head.startswith(bom)), None)
            needs_preview = not (bom_codec or codec).startswith("utf")
            for block in _split_line_blocks(_decode_chunks(chain([head], chunks), bom_codec or codec)):
                if needs_preview and not block.isascii():
                    _log_preview(block, name, line_number, encoding)
                    needs_preview = False
                yield block
                line_number += block.count("\n") + 1
    except OSError as error:
        reason = (
            "expected a file, got a directory" if isinstance(error, IsADirectoryError) else error.strerror
        )
        raise WbdError(f"{name}: cannot read it: {reason or error}") from None
    except UnicodeError:
        if bom_codec:
            hint = ", which the file's byte-order mark declares: it is corrupt or mixes encodings"
        elif encoding_option:
            choices = f"utf-8, {_ENCODING_CHOICES}" if encoding else _ENCODING_CHOICES
            hint = f"; give the file's encoding with {encoding_option} (in Python, encoding=): {choices}"
        else:
            hint = "; save the file as UTF-8"
        raise WbdError(f"{name}:{line_number}: not valid {bom_codec or encoding or 'utf-8'}{hint}") from None
    except OverflowError:
        raise WbdError(
            f"{name}:{line_number}: the line has over {MAX_LINE_CHARACTERS:,} characters; break it into lines"
        ) from None


def _log_preview(block: str, name: str, first_line_number: int, encoding: str | None) -> None:
    """Log the first line with non-ASCII text, since a wrong encoding often decodes without an error."""
    offset = next(_NON_ASCII.finditer(block)).start()
    start = max(block.rfind("\n", 0, offset) + 1, offset - _PREVIEW_CHARACTERS // 2)
    preview = block[start : start + _PREVIEW_CHARACTERS].partition("\n")[0]
    line_number = first_line_number + block.count("\n", 0, offset)
    _logger.info(f"{name}:{line_number}: read as {encoding}: {preview!r}")


def _resolve_codec(encoding: str, name: str, encoding_option: str | None) -> str:
    try:
        "".encode(encoding)  # Unlike codecs.lookup, this rejects byte-to-byte codecs such as base64.
    except LookupError, ValueError:
        raise WbdError(
            f"{name}: unknown encoding {encoding!r}; {encoding_option} takes utf-8, {_ENCODING_CHOICES}"
        ) from None
    codec = codecs.lookup(encoding).name
    return _SUPERSET_CODECS.get(codec, codec)


def _read_chunks(stream: BinaryIO, chunk_size: int) -> Iterator[bytes]:
    """Yield bytes as they become available. The first chunk contains the complete BOM, if any."""
    read = getattr(stream, "read1", stream.read)  # A buffered `read` would wait for a full chunk.
    head = b""
    while any(bom.startswith(head) and bom != head for bom in _BOMS):
        if not (chunk := read(chunk_size)):
            yield head
            return
        head += chunk
    yield head
    yield from iter(lambda: read(chunk_size), b"")


def _decode_chunks(chunks: Iterator[bytes], codec: str) -> Iterator[str]:
    """Yield the decoded text up to the first invalid byte, then raise UnicodeError."""
    decoder = codecs.getincrementaldecoder(codec)()
    for chunk in chunks:
        state = decoder.getstate()
        try:
            yield decoder.decode(chunk)
        except UnicodeError:
            # Replay the chunk byte by byte, so that the error is raised on its own line.
            decoder.setstate(state)
            yield from (decoder.decode(bytes([byte])) for byte in chunk)
    yield decoder.decode(b"", final=True)


def _split_line_blocks(chunks: Iterator[str]) -> Iterator[str]:
    """Regroup `chunks` into blocks of complete lines; raise OverflowError above MAX_LINE_CHARACTERS."""
    line_parts: list[str] = []
    line_length = 0
    skipped_prefix = "\ufeff"
    for chunk in filter(None, chunks):
        text = chunk.removeprefix(skipped_prefix)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        # A trailing CR ends its line immediately: waiting for a possible LF would block on a pipe.
        skipped_prefix = "\n" if chunk.endswith("\r") else ""
        lines, newline, remainder = text.rpartition("\n")
        line_length += text.index("\n") if newline else len(remainder)
        if line_length > MAX_LINE_CHARACTERS:
            raise OverflowError
        if newline:
            yield "".join([*line_parts, lines])
            line_parts, line_length = [], len(remainder)
        line_parts.append(remainder)
    if line_length:
        yield "".join(line_parts)
