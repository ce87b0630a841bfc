"""Real models, of every kind, through the Python API."""

import itertools
import json
import pickle
import shutil
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import strategies
import toy
from hypothesis import given
from hypothesis import strategies as st
from invariants import assert_lossless, find_cluster_boundaries
from safetensors.torch import load_file, save_file

from wbd import Segmenter, WbdError
from wbd.models.encoder.config import LABELS, EncoderConfig
from wbd.models.registry import list_model_files
from wbd.storage.manifest import MANIFEST_FILE
from wbd.text.whitespace import strip_whitespace
from wbd_metric.scoring import score


def test_model_segments_unseen_text(segmenter):
    assert (
        score(segmenter.segment_batch(toy.generate_texts(50, 1)), toy.generate_sentences(50, 1))["f1"] > 0.98
    )


@given(st.lists(strategies.text, max_size=4))
def test_text_is_preserved_and_probabilities_are_independent_of_batch(segmenter, texts):
    for text, result in zip(texts, segmenter.stream(texts), strict=True):
        assert_lossless(text, result)
        assert {edge for span in result.spans for edge in span} <= find_cluster_boundaries(text)
        np.testing.assert_allclose(result.probabilities, segmenter.gap_probabilities(text), atol=0.03)


@pytest.mark.parametrize("length", [*range(60, 66), 5600])
def test_window_edge_forces_no_boundary(segmenter, length):
    words = [toy.HAN[0]] * (length % 3) + [toy.LEXICON[-1]] * (length // 3)
    assert segmenter.segment("".join(words)) == words


def test_case_and_width_are_preserved_and_do_not_affect_boundaries(segmenter):
    assert segmenter.spans("一Ｓ１０３丁３．５㎎İ") == segmenter.spans("一s103丁3.5㎎i")
    assert "".join(segmenter.segment("做MRI和İCT𠝹")) == "做MRI和İCT𠝹"
    assert len(segmenter.gap_probabilities("血压\ufffd\ufffd偏高\x00。")) == 7


def test_probabilities_are_independent_of_other_lines_and_indentation(segmenter):
    first, second = toy.generate_texts(2, 2)
    joined = segmenter.gap_probabilities(f"\u3000{first}\r\n{second}")
    assert joined[1 : len(first)] == pytest.approx(segmenter.gap_probabilities(first), abs=0.01)


def test_higher_threshold_only_removes_boundaries(model):
    text = "".join(toy.HAN) + "锂离子电池正极材料"
    boundaries = [
        {end for _, end in Segmenter.from_pretrained(model, threshold=t).spans(text)}
        for t in (0, 0.2, 0.8, 1)
    ]
    assert boundaries[0] > boundaries[1] >= boundaries[2] > boundaries[3] == {len(text)}


def test_empty_inputs_and_invalid_types(segmenter):
    assert segmenter.segment_batch([]) == []
    assert segmenter.segment_batch(iter(["", "好", " \n"])) == [[], ["好"], []]
    assert segmenter.gap_probabilities("") == segmenter.gap_probabilities("好") == []
    for call, argument, message in [
        (segmenter.segment, None, "NoneType"),
        (segmenter.segment, ["今日"], "segment_batch"),
        (segmenter.segment_batch, "今日", r"segment\(text\)"),
        (segmenter.segment_batch, [b"x"], "bytes"),
    ]:
        with pytest.raises(TypeError, match=message):
            call(argument)


def test_a_dictionary_is_a_list_or_a_file(exported, tmp_path):
    (tmp_path / "words").write_text("一丁 3 n\n", encoding="utf-8")
    for dictionary in (["一丁"], {"一丁"}, tmp_path / "words", str(tmp_path / "words")):
        assert Segmenter.from_pretrained(exported, dictionary=dictionary).segment("一丁丂") == ["一丁", "丂"]
    with pytest.raises(WbdError, match="entries go in a list"):
        Segmenter.from_pretrained(exported, dictionary="一丁")


def test_infinite_stream_is_read_lazily(segmenter):
    counter = itertools.count()
    results = segmenter.stream(f"第{i}号样本" * 20 for i in counter)
    assert next(results).text.startswith("第0号")
    assert next(counter) < 1000


def test_memory_and_thread_count_are_bounded(exported):
    segmenter = Segmenter.from_pretrained(exported)
    segmenter.segment("第0123456789号样本batch合格")
    thread_count = threading.active_count()
    tracemalloc.start()
    for i in range(1000):
        segmenter.segment_batch([f"第{i}号样本", f"batch{i}合格"])
    allocated_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert allocated_bytes < 200_000
    assert threading.active_count() == thread_count


def test_concurrent_and_serial_results_are_equal(model):
    texts = ["并发测试" * n + text for n, text in enumerate(toy.generate_texts(100, 3))]
    with ThreadPoolExecutor(8) as pool:
        threaded = list(pool.map(Segmenter.from_pretrained(model).segment, texts))
    assert threaded == list(map(Segmenter.from_pretrained(model).segment, texts))


def test_pickle_is_small_keeps_options_and_detects_changed_model(model, tmp_path):
    model_directory = shutil.copytree(model, tmp_path / "model")
    stored = pickle.dumps(Segmenter.from_pretrained(model_directory, ["一丁"]))
    assert len(stored) < 5000
    assert pickle.loads(stored).segment("一丁丂") == ["一丁", "丂"]
    with (model_directory / list_model_files(model_directory, required_only=True)[-1]).open(
        "ab"
    ) as weights_file:
        weights_file.write(b"\0")
    with pytest.raises(WbdError, match="has changed"):
        pickle.loads(stored).segment("一")


def test_datasets_map_in_two_processes(segmenter):
    from datasets import Dataset

    texts = toy.generate_texts(40, 4)
    expected = segmenter.segment_batch(texts)
    mapped = Dataset.from_dict({"text": texts}).map(
        lambda rows: {"words": segmenter.segment_batch(rows["text"])}, batched=True, num_proc=2
    )
    assert list(mapped["words"]) == expected


def test_pretrained_encoder_or_missing_model_is_rejected(encoder, tmp_path):
    for name, message in [
        (encoder, "not a trained wbd model"),
        (tmp_path, "no finished model"),
        (tmp_path / "absent", "no such model directory"),
        (encoder / "config.json", "is a file"),
    ]:
        with pytest.raises(WbdError, match=message):
            Segmenter.from_pretrained(name)


@pytest.mark.parametrize("has_manifest", [True, False])
@pytest.mark.parametrize("file_index", [0, -2, -1])
@pytest.mark.parametrize("damage", ["missing", "empty", "truncated"])
def test_corrupt_model_raises_one_line_error(model, tmp_path, has_manifest, file_index, damage):
    path = (
        shutil.copytree(model, tmp_path / "model") / list_model_files(model, required_only=True)[file_index]
    )
    if not has_manifest:
        (path.parent / MANIFEST_FILE).unlink()
    if damage == "missing":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 if damage == "truncated" else 0])
    with pytest.raises(WbdError, match=r"\A[^\n]*model[^\n]*\Z"):
        Segmenter.from_pretrained(path.parent)


def test_missing_classifier_is_not_randomly_initialized(checkpoint, tmp_path):
    path = shutil.copytree(checkpoint, tmp_path / "model") / "model.safetensors"
    (path.parent / MANIFEST_FILE).unlink()
    weights = load_file(checkpoint / "model.safetensors")
    save_file({name: value for name, value in weights.items() if "classifier" not in name}, path)
    with pytest.raises(WbdError, match=r"damaged.*classifier"):
        Segmenter.from_pretrained(path.parent)


def test_pickled_weights_and_later_formats_are_refused(checkpoint, tmp_path):
    model_directory = shutil.copytree(checkpoint, tmp_path / "model")
    (model_directory / "model.safetensors").rename(model_directory / "pytorch_model.bin")
    with pytest.raises(WbdError, match=r"model\.safetensors is missing"):
        Segmenter.from_pretrained(model_directory)
    config = json.loads((model_directory / "config.json").read_text())
    assert config["wbd"]["format_version"] == 4
    config["wbd"]["format_version"] = 5
    (model_directory / "config.json").write_text(json.dumps(config))
    with pytest.raises(WbdError, match=r"format 5.*upgrade wbd"):
        Segmenter.from_pretrained(model_directory)


def test_import_loads_no_numpy_and_export_loads_no_torch(exported):
    script = """if True:
        import sys, wbd, wbd.cli.main
        assert "numpy" not in sys.modules
        assert wbd.Segmenter.from_pretrained(sys.argv[1]).segment("ab cd")
        assert not {"torch", "transformers", "huggingface_hub"} & set(sys.modules)
    """
    result = subprocess.run([sys.executable, "-c", script, exported], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.fixture(scope="module")
def nlp(exported):
    spacy = pytest.importorskip("spacy")
    return spacy.blank(
        "xx", config={"nlp": {"tokenizer": {"@tokenizers": "wbd.Tokenizer.v1", "model": str(exported)}}}
    )


@given(strategies.text.map(lambda text: text.encode(errors="replace").decode()))
def test_spacy_preserves_text(nlp, text):
    doc = nlp(text)
    assert doc.text == text
    assert [token.text for token in doc if strip_whitespace(token.text)] == nlp.tokenizer.segmenter.segment(
        text
    )


def test_a_spacy_pipeline_saves_and_loads(nlp, tmp_path):
    import spacy

    nlp.to_disk(tmp_path)
    loaded = spacy.load(tmp_path)
    docs = loaded.pipe(loaded.tokenizer.pipe(toy.generate_texts(3, 1)))
    assert [[token.text for token in doc] for doc in docs] == toy.generate_sentences(3, 1)


def test_format_1_config_loads():
    stored = """{"format_version": 1, "scheme": "bmes", "max_seq_length": 256, "backend": "onnx",
        "special_ids": {"start": 101, "end": 102, "pad": 0, "unknown": 100},
        "training_data": [{"name": "a", "terms": "b", "credit": null, "language": "yue", "words": 3}]}"""
    config = EncoderConfig.from_dict(json.loads(stored), "model")
    assert config.to_dict() == json.loads(stored) | {
        "format_version": 4,
        "encoder": None,
        "joins_spaces": False,
        "pieces": (),
        "disabled_rules": (),
    }
    assert LABELS == {"wbd": ("I-WORD", "B-WORD"), "bmes": ("M", "E", "B", "S")}
