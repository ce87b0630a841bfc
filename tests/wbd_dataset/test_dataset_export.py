import csv
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from datasets import get_dataset_config_names, load_dataset
from huggingface_hub import HfApi, constants
from mock_hub import Repo, start_mock_hub

from wbd.errors import WbdError
from wbd_dataset import export
from wbd_dataset.builder import WbdDataset
from wbd_dataset.corpora import CORPORA
from wbd_dataset.download import CorpusFile, compute_blob_id

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def disable_downloads(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)


@pytest.fixture
def mock_split(tmp_path, monkeypatch):
    """Make every corpus unavailable, and return a function that sets the text of one split."""
    monkeypatch.setenv("WBD_DATA_DIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "pycantonese", None)

    def mock_split(name, split, text):
        file = CorpusFile("owner/repo/commit", f"{name}-{split}.txt", compute_blob_id(text.encode()))
        (tmp_path / file.name).write_bytes(text.encode())
        monkeypatch.setitem(
            CORPORA, name, replace(CORPORA[name], splits={**CORPORA[name].splits, split: file})
        )

    return mock_split


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def hub(monkeypatch):
    """A mock Hub that receives this process's pushes."""
    with start_mock_hub() as hub:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", hub.env["HF_TOKEN"])
        for env in os.environ, hub.env:
            monkeypatch.setitem(env, "WBD_DATA_URL", f"{hub.url}/no-files")
        assert HfApi().endpoint == hub.url
        yield hub


def load_config(directory, config):
    return load_dataset(str(directory), config, cache_dir=str(directory.parent / "cache"))


def run_python(env, *arguments, cwd=ROOT):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, env=env, capture_output=True, text=True)


def test_both_schemes_load_without_training_file(mock_split, output_directory):
    mock_split("msr", "test", "𠮷 喜欢 图书馆")
    messages = []
    export.build_dataset(output_directory, log_message=messages.append)

    assert get_dataset_config_names(str(output_directory)) == ["msr_wbd", "msr_bmes"]
    wbd, bmes = load_config(output_directory, "msr_wbd"), load_config(output_directory, "msr_bmes")["test"]
    assert list(wbd) == ["test"]
    assert list(wbd["test"]) == [
        {"text": "𠮷喜欢图书馆", "words": ["𠮷", "喜欢", "图书馆"], "labels": [1, 0, 1, 0, 0, 1]}
    ]
    assert bmes.features["labels"].feature.int2str(bmes[0]["labels"]) == list("SBEBME")
    assert "built msr: test 3 words" in messages
    assert any(line.startswith("skipped msr train") and "msr_training.utf8" in line for line in messages)
    assert any(line.startswith("skipped hkcancor test") and "pip install" in line for line in messages)


def test_builder_runs_standalone(mock_split, tmp_path):
    mock_split("pku", "test", "下雨 了")
    builder = WbdDataset(config_name="pku_wbd", cache_dir=str(tmp_path))
    with pytest.warns(UserWarning, match="skipped pku train"):
        builder.download_and_prepare()
    assert builder.as_dataset("test")[0]["labels"] == [0, 1, 1]
    with pytest.raises(WbdError, match=r"msr_test_gold\.utf8"):
        WbdDataset(config_name="msr_wbd", cache_dir=str(tmp_path)).download_and_prepare()
    with pytest.raises(WbdError, match="set WBD_DATA_DIR"):
        WbdDataset(config_name="msr_wbd", cache_dir=str(tmp_path), data_dir="raw")


def test_rebuild_replaces_stale_rows_and_keeps_other_files(mock_split, output_directory):
    mock_split("pku", "test", "天")
    mock_split("hkcc", "test", "下雨 了")
    export.build_dataset(output_directory)
    assert load_config(output_directory, "hkcc_wbd")["test"][0]["words"] == ["下雨", "了"]
    (output_directory / "data/mine.parquet").touch()

    mock_split("hkcc", "test", "下 雨了")
    export.build_dataset(output_directory, ["hkcc"])
    assert load_config(output_directory, "hkcc_wbd")["test"][0]["words"] == ["下", "雨了"]
    remaining_files = sorted(path.stem.partition("-")[0] for path in (output_directory / "data").iterdir())
    assert remaining_files == ["hkcc_bmes", "hkcc_wbd", "mine"]


def test_patent_card_and_rows_reflect_overlap_removal(mock_split, output_directory):
    mock_split("pt", "train", "水 沸腾\n然后 冷却\n油 凝固")
    mock_split("pt", "test", "水 沸腾 ， 然后 冷却 。")
    export.build_dataset(output_directory)
    assert list(load_config(output_directory, "pt_wbd")["train"]["text"]) == ["油凝固"]
    card = (output_directory / "README.md").read_text(encoding="utf-8")
    assert "machine-segmented" in card and "| train | 1 | 2 |" in card


def test_build_without_available_splits_fails(mock_split, output_directory):
    with pytest.raises(WbdError, match="no corpus is available"):
        export.build_dataset(output_directory)
    mock_split("hkcc", "test", "天")
    with pytest.raises(WbdError, match="no split of pku"):
        export.build_dataset(output_directory, ["hkcc", "pku"])
    assert not output_directory.exists()


def test_build_command_preserves_unrelated_readme(hub, tmp_path):
    (tmp_path / "README.md").write_text("Mine")
    result = run_python(hub.env, "-m", "wbd_dataset", "build", "--output_dir", tmp_path)
    assert result.returncode == 1
    assert "choose another --output_dir" in result.stderr and "Traceback" not in result.stderr
    assert (tmp_path / "README.md").read_text() == "Mine"


def test_push_requires_include_restricted_for_restricted_corpora(mock_split, hub):
    mock_split("pku", "test", "天")
    mock_split("hkcc", "test", "地")
    with pytest.raises(WbdError, match=r"Non-commercial.*--include_restricted"):
        export.push_dataset("me/words", ["pku"])
    assert not hub.repos

    export.push_dataset("me/words", include_restricted=True)
    files = hub.files("me/words", "dataset")
    assert hub.repos["dataset", "me/words"].private
    assert any("pku" in path for path in files) and b"pku" in files["README.md"]

    export.push_dataset("me/words")
    assert {path.partition("-")[0] for path in files} == {"README.md", "data/hkcc_wbd", "data/hkcc_bmes"}
    assert b"pku" not in files["README.md"] and b"CC BY" in files["README.md"]


def test_private_push_to_public_repository_uploads_nothing(mock_split, hub):
    mock_split("hkcc", "test", "地")
    hub.repos["dataset", "me/words"] = Repo()
    with pytest.raises(WbdError, match="is public"):
        export.push_dataset("me/words", private=True)
    assert not hub.files("me/words", "dataset")


@pytest.mark.parametrize("status", [401, 500])
def test_push_error_reports_http_status(mock_split, hub, status):
    mock_split("hkcc", "test", "地")
    hub.status = status
    with pytest.raises(WbdError, match=f"(?s)cannot push to me/words.*{status}"):
        export.push_dataset("me/words")


def test_push_command_publishes_loadable_dataset(hub, tmp_path):
    push_result = run_python(hub.env, "-m", "wbd_dataset", "push", "me/words", "--corpora", "hkcancor")
    assert push_result.stdout.strip().endswith(f"{hub.url}/datasets/me/words"), push_result.stderr
    script = (
        "import datasets, json; datasets.config.USE_PARQUET_EXPORT = False;"
        "splits = datasets.load_dataset('me/words', 'hkcancor_bmes');"
        "print(json.dumps({name: sum(map(len, rows['words'][:])) for name, rows in splits.items()}))"
    )
    load_result = run_python(hub.env, "-c", script, cwd=tmp_path)
    assert load_result.returncode == 0, load_result.stderr
    assert json.loads(load_result.stdout) == {"train": 137_638, "test": 16_018}


@pytest.mark.parametrize("scheme", ["wbd", "bmes"])
def test_evahan_labels_match_reference_files(scheme, tmp_path):
    directory = os.environ.get("WBD_DATA_DIR")
    path = Path(directory or "").parent / f"scoring/EvaHan_{scheme.upper()}_testb_gold_processed.csv"
    if not directory or not path.exists():
        pytest.skip("needs WBD_DATA_DIR, with the reference outputs in scoring/ beside it")
    sentences = {"test_b": CORPORA["evahan"].splits["test_b"].read()}
    builder = WbdDataset(config_name=f"evahan_{scheme}", cache_dir=str(tmp_path), sentences=sentences)
    builder.download_and_prepare()
    rows = [(row["text"], "".join(map(str, row["labels"]))) for row in builder.as_dataset("test_b")]
    expected = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
    assert rows == [(row["input"], row["label"]) for row in expected]
