import io
import logging
import os
import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wbd.errors import WbdError
from wbd.text.lines import MAX_LINE_CHARACTERS, read_lines

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
UNICODE_ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


class ChunkedStream(io.RawIOBase):
    """A stream that returns one chunk per `read` call, like a pipe."""

    def __init__(self, chunks):
        self.chunks = iter(chunks)

    def read(self, size=-1):
        return next(self.chunks, b"")


def make_chunked_stream(data, size):
    return ChunkedStream(data[i : i + size] for i in range(0, len(data), size))


@seeded
@given(
    st.text(st.sampled_from("\r\n\ufeff") | st.characters(codec="utf-8")).filter(lambda t: t[:1] != "\0"),
    st.sampled_from(UNICODE_ENCODINGS),
    st.integers(1, 9),
)
def test_bom_text_decodes_for_any_chunk_size(text, encoding, size):
    expected = [line.removesuffix("\n") for line in io.StringIO(text, newline=None)]
    assert list(read_lines(make_chunked_stream(f"\ufeff{text}".encode(encoding), size), "big5")) == expected


@seeded
@given(st.binary(), st.sampled_from([None, "gbk", "big5", "utf-16", "utf-32-le"]), st.integers(1, 5))
def test_result_is_independent_of_chunk_size(data, encoding, size):
    def read_lines_or_error(stream):
        try:
            return list(read_lines(stream, encoding))
        except WbdError as error:
            return str(error)

    assert read_lines_or_error(make_chunked_stream(data, size)) == read_lines_or_error(io.BytesIO(data))


def test_only_lf_crlf_and_cr_end_a_line():
    unusual_line = "血\u2028压\x0c\x85\x1c\0\ufffd\ufeff高"
    assert list(read_lines(io.BytesIO(f"{unusual_line}\r\n\rb\n\nc".encode()))) == [
        unusual_line,
        "",
        "b",
        "",
        "c",
    ]


@pytest.mark.parametrize(
    ("text", "actual_encoding", "declared_encoding"),
    [
        ("患者 𠮷", "gb18030", "GBK"),
        ("朱镕基", "gbk", "gb2312"),
        ("佢 喺 度", "big5hkscs", "big5"),
        ("“ไทย”…", "cp874", "tis-620"),
        ("“ไทย”…", "cp874", "iso-8859-11"),
        ("①髙橋", "cp932", "Shift-JIS"),
        ("①髙橋", "cp932", "sjis"),
        ("똠방", "cp949", "euc-kr"),
    ],
)
def test_legacy_encoding_names_use_superset_codecs(tmp_path, text, actual_encoding, declared_encoding):
    (path := tmp_path / "a.txt").write_bytes(f"{text}\r\n".encode(actual_encoding))
    assert list(read_lines(path, declared_encoding)) == list(read_lines(str(path), actual_encoding)) == [text]


@pytest.mark.parametrize("valid_line_count", [0, 1, 30_000])
def test_decoding_error_reports_line_after_yielding_valid_lines(valid_line_count):
    lines = read_lines(
        io.BytesIO("好\r\n".encode() * valid_line_count + "患者\n".encode("gbk")), name="a.txt"
    )
    assert [next(lines) for _ in range(valid_line_count)] == ["好"] * valid_line_count
    with pytest.raises(WbdError, match=rf"^a.txt:{valid_line_count + 1}: not valid utf-8.*--encoding"):
        next(lines)


def test_decoding_error_names_option_and_encoding_languages():
    data = "香港 天氣".encode("big5")
    with pytest.raises(WbdError, match=r"with --other-encoding .*: big5 for Traditional Chinese, gbk for S"):
        list(read_lines(io.BytesIO(data), encoding_option="--other-encoding"))
    with pytest.raises(WbdError, match=r"not valid utf-8; save the file as UTF-8$"):
        list(read_lines(io.BytesIO(data), encoding_option=None))


def test_the_first_non_ascii_line_is_logged_once_as_it_was_decoded(caplog):
    caplog.set_level(logging.INFO, "wbd")
    data = ("id\n" + "\x1b香港天氣\n" * 30_000).encode("big5")
    list(read_lines(io.BytesIO(data), "big5", "a.txt"))
    list(read_lines(io.BytesIO(("a" * 500 + "好" * 500).encode("gbk")), "gbk", "b.txt"))
    assert caplog.messages == [
        r"a.txt:2: read as big5: '\x1b香港天氣'",
        f"b.txt:1: read as gbk: '{'a' * 20}{'好' * 20}'",
    ]


@pytest.mark.parametrize(("actual", "given"), [("utf-8", None), ("utf-8", "utf8"), ("utf-16", "gbk")])
def test_unicode_files_are_not_logged(caplog, actual, given):
    caplog.set_level(logging.INFO, "wbd")
    assert list(read_lines(io.BytesIO("好".encode(actual)), given)) == ["好"]
    assert not caplog.messages


def test_truncated_bom_file_reports_corruption():
    with pytest.raises(WbdError, match=r":2: not valid utf-16-be.*corrupt"):
        list(read_lines(io.BytesIO("\ufeff好\n好".encode("utf-16-be")[:-1])))


@pytest.mark.parametrize("encoding", ["klingon", "base64", "rot13", "a\0b"])
def test_unknown_encoding_is_rejected(encoding):
    with pytest.raises(WbdError, match=r"^a.txt: unknown encoding.*--encoding"):
        list(read_lines(io.BytesIO(b"a"), encoding, "a.txt"))


def test_missing_file_and_directory_errors_report_path(tmp_path):
    for path, reason in [(tmp_path / "none", "No such file"), (tmp_path, "directory")]:
        with pytest.raises(WbdError, match=rf"^{re.escape(str(path))}: .*{reason}"):
            list(read_lines(path))


@pytest.mark.parametrize("first", [b"\n", b"a\n", b"a\r"])
def test_pipe_yields_lines_immediately_and_stays_open(first):
    read_descriptor, write_descriptor = os.pipe()
    os.set_blocking(read_descriptor, False)  # Reading ahead then loses the second line instead of hanging.
    with os.fdopen(read_descriptor, "rb") as stream:
        lines = read_lines(stream)
        os.write(write_descriptor, first)
        assert next(lines) == first.decode().strip()
        os.write(write_descriptor, b"b\n")
        os.close(write_descriptor)
        assert list(lines) == ["b"]
        assert not stream.closed


def test_memory_does_not_grow_with_the_stream():
    tracemalloc.start()
    line_count = sum(1 for _ in read_lines(ChunkedStream([(b"a" * 999 + b"\n") * 50] * 400)))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert line_count == 20_000
    assert peak_bytes < 1_000_000


def test_overlong_line_is_rejected_before_end_of_stream():
    stream = ChunkedStream([b"first\n"] + [b"a" * 50_000] * (MAX_LINE_CHARACTERS // 25_000))
    with pytest.raises(WbdError, match=":2: the line has over 50,000,000 characters"):
        list(read_lines(stream))
    assert next(stream.chunks, None)
