"""Dictionary files: layout detection, disabled entries and encodings."""

import logging
from importlib.util import find_spec
from pathlib import Path

import pytest

from wbd.errors import WbdError
from wbd.text.dictionary import Dictionary
from wbd.text.dictionary_file import read_entries


@pytest.fixture
def write_file(tmp_path):
    def write_file(content, name="user.dict", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write_file


def load_entries(path, spaced_words=False):
    return [entry for _, entry, _ in read_entries(path, None, spaced_words)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("奥美拉唑\n歼 20\niPhone 15\n维生素 c", ["奥美拉唑", "歼 20", "iPhone 15", "维生素 c"]),
        ("iPhone 15 Pro\nad hoc\n维生素 D3", ["iPhone 15 Pro", "ad hoc", "维生素 D3"]),
        ("# 药名\n奥美拉唑 # 胃药\nC#\n#话题#\n台中 5 ns #地名", ["奥美拉唑", "C#", "#话题#", "台中"]),
        ("维生素 c 5", ["维生素 c"]),
        ("维生素 c 5\n台南 ns 9\n歼 20", ["维生素 c", "台南", "歼"]),
        ("台南 ns 9\n台北 ns 9\n漂亮 a 3", ["台南", "台北", "漂亮"]),
        ("云计算 5\n好用 300\n台中", ["云计算", "好用", "台中"]),
        ("台中\n台南\n台北\n云计算 5\n凱特琳 nz", ["台中", "台南", "台北", "云计算", "凱特琳"]),
        ("easy_install 3 eng\nEdu Trust认证 2000\nC++ 3", ["easy_install", "Edu Trust认证", "C++"]),
        ("a 1\nb 2\nc 3\nd 4\ne 5", [*"abcde"]),
        ("奥美拉唑\niPhone 15 1\n歼 20", ["奥美拉唑", "iPhone 15", "歼 20"]),
        ("波音 747\t3\tnz\n奶茶\t12\niPhone 15", ["波音 747", "奶茶", "iPhone 15"]),
        ('"波音 747"\n"a # b" 3\n""好""', ["波音 747", "a # b", '"好"']),
        ("\u200b奶茶\u200b\n\ufeff台中\u200b 5 ns\u200b\n\u200b", ["奶茶", "台中"]),
        ("", []),
    ],
)
def test_layout_is_detected_per_file(write_file, content, expected):
    assert load_entries(write_file(content)) == expected


def test_a_last_syllable_is_not_a_tag(write_file):
    path = write_file("công an\nthí sinh 3 n\nhoc sinh 5")
    assert load_entries(path, spaced_words=True) == ["công an", "thí sinh", "hoc sinh"]


@pytest.mark.parametrize(
    ("content", "line_number", "entry", "suffix"),
    [("奥美拉唑\n波音 747\n台中", 2, "波音", "747"), ("歼 20", 1, "歼", "20")],
)
def test_ambiguous_file_error_suggests_two_valid_fixes(write_file, content, line_number, entry, suffix):
    line = f"{entry} {suffix}"
    with pytest.raises(WbdError, match=f'user.dict:{line_number}: .*"{line}" .*"{entry}" {suffix}$'):
        load_entries(write_file(content))
    assert line in load_entries(write_file(content.replace(line, f'"{line}"')))
    assert entry in load_entries(write_file(content.replace(line, f'"{entry}" {suffix}')))


def test_frequency_zero_removes_an_earlier_entry_and_is_logged(write_file, caplog):
    caplog.set_level(logging.INFO, "wbd")
    assert len(Dictionary.from_file(path := write_file("台中 5\n台南 5\n台中 0"))) == 1
    assert caplog.messages[0].startswith(f"{path}:3: frequency 0 disables 1 of 3 entries")
    paths = [write_file("将|来\n歼 20", "first"), write_file("将来 0", "second")]
    assert len(Dictionary.from_files(paths)) == 1
    assert len(Dictionary.from_files(reversed(paths))) == 2


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        ("a\n患者", "gbk", ":2: not valid utf-8.* --dictionary-encoding"),
        ("abc\n", "utf-16-le", ":1: NUL.* --dictionary-encoding"),
        ("好\n将|", "utf-8", ":2: .*between two words"),
        ("好\t一\t二", "utf-8", ":1: .*after the tab"),
        ("奶\u200b茶", "utf-8", ":1: .*zero-width space"),
        ("a" + " " * 200_000 + "b", "utf-8", ":1: .*limit"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_errors_report_the_line(write_file, content, encoding, message):
    with pytest.raises(WbdError, match=f"user.dict{message}"):
        Dictionary.from_file(write_file(content, encoding=encoding))


def test_jieba_default_dictionary_loads(write_file):
    if not (spec := find_spec("jieba")):
        pytest.skip("needs jieba")
    lines = Path(spec.origin).with_name("dict.txt").read_text(encoding="utf-8").splitlines()
    lines = lines[:100] + lines[100::50]
    assert load_entries(write_file("\n".join(lines))) == [line.split()[0] for line in lines]
