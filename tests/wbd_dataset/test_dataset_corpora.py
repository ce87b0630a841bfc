import os
import subprocess
import sys
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from huggingface_hub import constants
from mock_hub import serve

from wbd.errors import WbdError
from wbd.text.sentence import Sentence
from wbd_dataset.corpora import CORPORA, load_split
from wbd_dataset.download import CorpusFile, compute_blob_id
from wbd_dataset.overlap import drop_test_text

CONTENT = "\ufeff我  喜欢\u3000猫\r\n\r\n下雨 了\r\n".encode()
CORPUS_FILE = CorpusFile("owner/repo/commit", "directory/tiny.txt", compute_blob_id(CONTENT))

needs_corpora = pytest.mark.skipif(not os.environ.get("WBD_DATA_DIR"), reason="needs WBD_DATA_DIR")


@pytest.fixture
def served_file(tmp_path, monkeypatch):
    """Serve CORPUS_FILE from a loopback server with an empty cache, and yield the served file's path."""
    path = tmp_path / "server" / CORPUS_FILE.origin / CORPUS_FILE.path
    path.parent.mkdir(parents=True)
    path.write_bytes(CONTENT)

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *args):
            super().__init__(*args, directory=tmp_path / "server")

    monkeypatch.delenv("WBD_DATA_DIR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "cache"))
    with serve(Handler) as url:
        monkeypatch.setenv("WBD_DATA_URL", url)
        yield path


@pytest.fixture
def offline_mode(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


def list_cached_files():
    return [path for path in Path(constants.HF_ASSETS_CACHE).rglob("*") if path.is_file()]


def parse_sentences(*lines):
    return [Sentence.from_words(line.split()) for line in lines]


def test_checksum_matches_git_blob_id():
    assert compute_blob_id(b"hello\n") == "ce013625030ba8dba906f756967f9e9ca394464a"


def test_download_is_cached(served_file):
    assert CORPUS_FILE.read() == parse_sentences("我 喜欢 猫", "下雨 了")
    served_file.unlink()
    assert list_cached_files() == [CORPUS_FILE.resolve_path()]


def test_corrupt_cache_file_is_downloaded_again(served_file):
    CORPUS_FILE.resolve_path().write_bytes(CONTENT[:5])
    assert CORPUS_FILE.resolve_path().read_bytes() == CONTENT


def test_checksum_mismatch_is_rejected_and_not_cached(served_file):
    served_file.write_text("<html>Sign in</html>")
    with pytest.raises(WbdError, match=f"checksum .*not {CORPUS_FILE.checksum}"):
        CORPUS_FILE.read()
    assert not list_cached_files()


def test_download_error_reports_file_url_and_variable(served_file):
    served_file.unlink()
    with pytest.raises(WbdError, match=rf"tiny.txt from {CORPUS_FILE.url} .*404.*WBD_DATA_DIR"):
        CORPUS_FILE.read()


def test_offline_mode_downloads_nothing(served_file, offline_mode):
    with pytest.raises(WbdError, match=rf"tiny.txt from {CORPUS_FILE.url} .*HF_HUB_OFFLINE.*WBD_DATA_DIR"):
        CORPUS_FILE.read()


def test_data_directory_takes_precedence_and_may_be_incomplete(served_file, tmp_path, monkeypatch):
    monkeypatch.setenv("WBD_DATA_DIR", str(tmp_path))
    assert list_cached_files() == [] and CORPUS_FILE.resolve_path() in list_cached_files()
    (tmp_path / "tiny.txt").write_bytes(CONTENT)
    assert CORPUS_FILE.resolve_path() == tmp_path / "tiny.txt"


def test_modified_file_in_data_directory_raises_error(served_file, tmp_path, monkeypatch):
    monkeypatch.setenv("WBD_DATA_DIR", str(tmp_path))
    (tmp_path / "tiny.txt").write_bytes(CONTENT + b"more")
    with pytest.raises(WbdError, match=r"tiny.txt in WBD_DATA_DIR has checksum .*--train_file"):
        CORPUS_FILE.read()


def test_unknown_names_list_the_choices():
    with pytest.raises(WbdError, match=r"'pkuu'.*pku, msr"):
        load_split("pkuu", "test")
    with pytest.raises(WbdError, match=r"'dev'.*train, test, test_b"):
        load_split("evahan", "dev")


def test_duplicated_test_text_is_dropped_and_common_phrases_are_kept():
    test = parse_sentences("如 图 ３ 所 示 ， 水 在 ３９ ℃ 时 沿 着 细 管 流 入 水箱 。")
    test_fragments = parse_sentences("如 图 3 所 示", "水 在", "39", "时 沿 着 细 管 流 入 水箱")
    long_fragment = parse_sentences("沿 着 细 管 流 入 水箱")
    unrelated_sentences = parse_sentences("如 图 5 所 示", "12", "水箱", "油 沿 着 细 管 流 入 水箱")
    assert (
        drop_test_text(
            unrelated_sentences[:3] + test_fragments + unrelated_sentences[3:] + long_fragment, test
        )
        == unrelated_sentences
    )


def test_hkcancor_splits_are_complete_without_importing_torch_or_datasets():
    script = (
        "import sys; from wbd_dataset.corpora import load_split;"
        "print(*(sum(len(s.words) for s in load_split('hkcancor', split)) for split in ('train', 'test')),"
        "*{'torch', 'datasets'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True)
    assert output.split() == ["137638", "16018"]


@needs_corpora
@pytest.mark.parametrize(
    ("name", "split", "word_count", "character_count"),
    [
        ("pku", "test", 104_372, 172_733),
        ("msr", "test", 106_873, 184_355),
        ("as", "test", 122_610, 197_681),
        ("cityu", "test", 40_936, 67_689),
        ("weibo", "train", 421_161, 688_710),
        ("weibo", "test", 43_697, 73_242),
        ("amttl", "train", 45_212, 72_715),
        ("amttl", "test", 13_085, 21_130),
        ("pt", "train", 480_551, 827_353),
        ("pt", "test", 33_934, 56_806),
        ("evahan", "train", 166_141, 194_995),
        ("evahan", "test", 28_131, 33_298),
        ("evahan", "test_b", 53_835, 62_972),
        ("hkcc", "train", 83_432, 114_439),
        ("hkcc", "test", 47_148, 65_680),
    ],
)
def test_corpus_files_have_expected_sizes(offline_mode, name, split, word_count, character_count):
    rows = CORPORA[name].splits[split].read()
    assert (sum(len(row.words) for row in rows), sum(len(row.text) for row in rows)) == (
        word_count,
        character_count,
    )


@needs_corpora
def test_patent_training_split_contains_no_test_sentence(offline_mode):
    def extract_han_texts(rows):
        return ["".join(char for char in row.text if "\u4e00" <= char <= "\u9fff") for row in rows]

    unfiltered, train = CORPORA["pt"].splits["train"].read(), load_split("pt", "train")
    unfiltered_text, train_text = "".join(extract_han_texts(unfiltered)), "".join(extract_han_texts(train))
    test = extract_han_texts(load_split("pt", "test"))
    assert sum(text in unfiltered_text for text in test if len(text) >= 15) == 897
    assert not [text for text in test if len(text) > 6 and text in train_text]
    assert (len(unfiltered), len(train)) == (75_138, 68_212)
