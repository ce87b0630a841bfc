"""The bundled model `zh`."""

import os
import pickle
import shutil
import subprocess
import sys

import pytest

from wbd import Segmenter, WbdError, train_segmenter
from wbd.models.loading import load_ready_model
from wbd.models.ready import READY_MODEL_DIRECTORY
from wbd_dataset.corpora import load_split

MAX_MODEL_BYTES = 15_000_000


@pytest.fixture(scope="module")
def ready_segmenter():
    return Segmenter(load_ready_model())


@pytest.mark.parametrize(
    "sentence",
    [
        "我们 明天 去 图书馆 学习 。",
        "我們 明天 去 圖書館 學習 。",
        "佢哋 今日 去 旅行 。",
        "孟子 曰 ： 「 天下 之 本 在 國 。 」",
    ],
)
def test_each_variety_is_segmented(ready_segmenter, sentence):
    assert ready_segmenter.segment(sentence.replace(" ", "")) == sentence.split()


def test_unseen_cantonese_conversations_are_segmented(ready_segmenter):
    assert ready_segmenter.compute_metrics(load_split("hkcancor", "test"))["f1"] > 0.9


def test_model_is_within_size_limit_and_states_its_license(ready_segmenter):
    assert sum(path.stat().st_size for path in READY_MODEL_DIRECTORY.iterdir()) <= MAX_MODEL_BYTES
    assert [corpus["terms"] for corpus in ready_segmenter.model.config.training_data] == ["CC BY-SA 4.0"]


def test_local_directory_wins_only_if_it_holds_a_wbd_model(ready_segmenter, small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "zh").mkdir()
    for content in None, "not JSON", '{"locale": "zh"}':
        if content:
            (tmp_path / "zh" / "config.json").write_text(content)
        assert Segmenter.from_pretrained("zh").fingerprint == ready_segmenter.fingerprint
    shutil.copytree(small, tmp_path / "zh", dirs_exist_ok=True)
    assert Segmenter.from_pretrained("zh").fingerprint == Segmenter.from_pretrained(small).fingerprint
    assert Segmenter(load_ready_model()).fingerprint == ready_segmenter.fingerprint


def test_pickle_holds_no_path_and_refuses_another_model(ready_segmenter):
    data = pickle.dumps(ready_segmenter)
    assert os.fsencode(READY_MODEL_DIRECTORY.parent) not in data
    assert pickle.loads(data).fingerprint == ready_segmenter.fingerprint
    with pytest.raises(WbdError, match="another release"):
        pickle.loads(data.replace(ready_segmenter.model.fingerprint.encode(), b"0" * 64))


def test_short_script_loads_neither_compiler_nor_large_libraries():
    script = """
import sys, wbd
segmenter = wbd.Segmenter.from_pretrained("zh")
for number in range(100):
    segmenter.segment(f"第{number}号样本已经送到实验室")
print(*{"numba", "torch", "onnxruntime", "tokenizers", "huggingface_hub"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


def test_fine_tuning_is_refused():
    with pytest.raises(WbdError, match="cannot be fine-tuned"):
        train_segmenter([["天", "地"]], "zh", held_out_fraction=0)


def test_command_refuses_to_replace_a_file_of_the_ready_model():
    card_file = READY_MODEL_DIRECTORY / "README.md"
    # Invalid input would stop the command before any replacement, even if the check were missing.
    command = [sys.executable, "-m", "wbd", "segment", "zh", "-o", card_file, "--overwrite"]
    assert b"also an input" in subprocess.run(command, input=b"\xff", capture_output=True).stderr
