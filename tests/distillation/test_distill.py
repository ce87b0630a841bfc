"""Distillation. test_segmenter.py and test_cli.py test what all model kinds have in common."""

import os
import random
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
import toy
from distilling import distill_directory
from file_tree import read_tree
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from wbd import Segmenter, WbdError
from wbd.distillation import labeling
from wbd.distillation.distiller import get_label_cache_directory
from wbd.distillation.ngrams import Ngrams
from wbd.distillation.student import Student
from wbd.kernels import compile_kernels
from wbd.models import ngram_network
from wbd.models.loading import load_model
from wbd.models.ngram_network import BREAK_ID, NgramNetwork
from wbd.models.stored import StoredModel
from wbd.text import kytea
from wbd.text.characters import to_code_points
from wbd.text.segmentation import to_probabilities
from wbd.text.sentence import Sentence


def test_distilled_model_is_accurate_and_has_card(small):
    assert Segmenter.from_pretrained(small).segment_batch(
        toy.generate_texts(50, 1)
    ) == toy.generate_sentences(50, 1)
    assert {path.name for path in small.iterdir()} == {
        "config.json",
        "small.npz",
        "README.md",
        "wbd_manifest.json",
    }
    card = (small / "README.md").read_text()
    assert "Agreement with the teacher" in card
    assert "## Data and terms" in card
    assert not get_label_cache_directory(small).exists()


def test_training_and_inference_networks_agree():
    """Uses random weights, whitespace, and stored n-gram classes instead of leave-one-out classes."""
    rng = random.Random(0)
    text = "".join(rng.choices("一丁七万丈Aa1２ \n", k=3000))
    targets = np.random.default_rng(0).random(len(text), dtype=np.float32)
    student = Student(text, targets, np.ones_like(targets), {"一": np.ones(4, "f"), "丁": np.zeros(4, "f")})
    for parameter in student.network.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    model = student.build_network()
    classes = {}
    for length, ngrams in student.ngrams.items():
        class_by_ngram = {
            tuple(ids[:length]): class_id
            for ids, class_id in zip(ngrams.ids.T.tolist(), ngrams.classes.tolist(), strict=True)
        }
        ids = student.ids.tolist()
        classes[length] = torch.tensor(
            [class_by_ngram.get(tuple(ids[start : start + length]), 0) for start in range(len(ids))]
        )
    expected = student.network(torch.from_numpy(student.ids), classes, torch.from_numpy(student.gaps))
    actual = to_probabilities(model.compute_logits(text))[student.gaps - ngram_network.CONTEXT_RADIUS]
    assert actual.std() > 0.02
    np.testing.assert_allclose(actual, expected.sigmoid().detach(), atol=1e-5)


def test_leave_one_out_class_excludes_own_label():
    ids = np.array([BREAK_ID, 5, 6, BREAK_ID, 5, 6, BREAK_ID, 7, 8, BREAK_ID], np.int32)
    targets = np.array([1, 1, 0, 1, 1, 1, 1, 1, 0, 1], np.float32)
    before = Ngrams.count(2, ids, targets, np.ones_like(targets)).leave_one_out_classes
    targets[2] = 1
    after = Ngrams.count(2, ids, targets, np.ones_like(targets)).leave_one_out_classes
    assert (before[1] == after[1], before[4] == after[4], before[7]) == (True, False, 0)


@given(text=st.text(st.sampled_from(toy.HAN[:40]) | st.characters(), max_size=30))
def test_interpreted_and_compiled_code_agree(small, text):
    compile_kernels()
    model = NgramNetwork.load(small)
    compiled, interpreted = model.compute_logits(text), np.empty(len(text), np.float32)
    arrays = model._ids.offset_values, model.table, model.vectors, len(model.names)
    for fill_logits in ngram_network._fill_logits_with_loops, ngram_network._fill_logits_with_numpy:
        interpreted.fill(np.nan)
        assert fill_logits(to_code_points(text), *arrays, interpreted)
        np.testing.assert_allclose(compiled, interpreted, atol=1e-4)


def test_checkpoint_and_export_embeddings_agree(checkpoint, exported):
    exact, rounded = (
        load_model(model_directory).get_embeddings() for model_directory in (checkpoint, exported)
    )
    assert exact.keys() == rounded.keys() > set(toy.HAN)
    np.testing.assert_allclose(list(exact.values()), list(rounded.values()), atol=1e-3)


def test_gold_labels_override_teacher(exported, tmp_path):
    new_word = "".join(toy.HAN[:2])
    rows = [Sentence.from_words([*words, new_word]) for words in toy.generate_sentences(60, 2)]
    partial = [
        kytea.parse_line(f"{' '.join(text)} {toy.HAN[2]}-{toy.HAN[3]}") for text in toy.generate_texts(60, 3)
    ]
    distill_directory(exported, tmp_path, toy.generate_texts(300, 4), rows + partial)
    words = [toy.LEXICON[20], new_word], [toy.LEXICON[21], "".join(toy.HAN[2:4])]
    assert Segmenter.from_pretrained(tmp_path).segment_batch(map("".join, words)) == list(words)


def test_weights_scale_the_loss():
    """One gap has the target 1 with weight 3 as often as the target 0 with weight 1: the optimum is 0.75."""
    targets, weights = np.ones((2, 3 * 2000), np.float32)
    targets[1::6], weights[4::6] = 0, 3
    model = Student("一丁\n" * 2000, targets, weights, {}).train()
    assert to_probabilities(model.compute_logits("一丁"))[1] == pytest.approx(0.75, abs=0.03)


def test_label_cache_resumes_and_is_keyed_on_teacher(exported, checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr(labeling, "CHUNK_CHARACTERS", 200)
    teacher, texts, calls = load_model(exported), toy.generate_texts(100, 5), []
    expected = labeling.label_sentences(teacher, texts, tmp_path / "reference")
    chunk_count, compute_logits = len(list((tmp_path / "reference").iterdir())), StoredModel.compute_logits

    def interrupt_fourth_call(self, text):
        calls.append(text)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return compute_logits(self, text)

    monkeypatch.setattr(StoredModel, "compute_logits", interrupt_fourth_call)
    with pytest.raises(KeyboardInterrupt):
        labeling.label_sentences(teacher, texts, tmp_path / "cache")
    next((tmp_path / "cache").iterdir()).write_bytes(b"")  # Simulates truncation by a power failure.
    assert (labeling.label_sentences(teacher, texts, tmp_path / "cache") == expected).all()
    assert len(calls) == chunk_count + 2
    labeling.label_sentences(load_model(checkpoint), texts, tmp_path / "cache")
    assert len(calls) == 2 * chunk_count + 2


def test_distill_command_prints_report(checkpoint, corpus, tmp_path):
    (tmp_path / "raw.txt").write_text("\n".join(toy.generate_texts(200, 6)), encoding="utf-8")
    command = [sys.executable, "-m", "wbd", "distill", checkpoint, tmp_path / "raw.txt", tmp_path / "out"]
    punctuated = toy.write_corpus(
        tmp_path / "gold.txt", [[*words, "。"] for words in toy.generate_sentences(400, 0)]
    )
    result = subprocess.run(
        [*command, "--gold", corpus, punctuated], capture_output=True, text=True, check=True
    )
    for part in (
        "were removed from the training set",
        "Agreement with the teacher",
        "F1 on sentences held out",
        " MB",
        "a second",
        "More raw text",
    ):
        assert part in result.stdout
    assert "Labelling" in result.stderr


def test_invalid_input_or_output_is_rejected(exported, small, tmp_path):
    texts = toy.generate_texts(300, 7)
    (tmp_path / "README.md").write_text("mine")
    for given_texts, output_directory, message in [
        (texts[:5], tmp_path / "new", "too few"),
        (texts, small, "--overwrite"),
        (texts, exported, "is not a model of this kind"),
        (texts, tmp_path, "holds README.md"),
    ]:
        with pytest.raises(WbdError, match=message):
            distill_directory(exported, output_directory, given_texts)
    assert read_tree(tmp_path) == {"README.md": b"mine"}
    assert not (tmp_path / "new").exists()


def test_distilled_model_can_be_a_teacher(small, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert distill_directory(small, tmp_path, toy.generate_texts(600, 7)).agreement > 0.98
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_inconsistent_array_shapes_are_rejected(small, tmp_path):
    model_directory = shutil.copytree(small, tmp_path / "model")
    (model_directory / "wbd_manifest.json").unlink()
    stored = dict(np.load(small / "small.npz"))
    for name, length, message in ("vectors", 200, "table refers to class"), ("table", 2, r"len\(table\)"):
        np.savez(model_directory / "small.npz", **stored | {name: stored[name][:length]})
        with pytest.raises(WbdError, match=message):
            Segmenter.from_pretrained(model_directory)


def test_first_call_imports_no_large_library(small):
    code = (
        f"import sys, wbd; small = wbd.Segmenter.from_pretrained({str(small)!r});"
        "assert small.segment('一丁') == ['一', '丁'];"
        "assert not {'torch', 'numba', 'onnxruntime'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_results_are_independent_of_thread_count(small):
    texts = toy.generate_texts(3000, 8)
    serial, threaded = (Segmenter.from_pretrained(small, threads=threads) for threads in (1, 4))
    threaded.chunk_characters = 500
    assert (
        threaded.segment_batch(texts)
        == serial.segment_batch(texts)
        == [r.words for r in threaded.stream(texts)]
    )


def test_format_2_model_probabilities_are_unchanged(tmp_path):
    """Any change to the hash, the normalization or the layout would change these values."""
    names = "\n".join(["<output>", "<break>", "一", "丁", "七", "a", "0", "<CJK>", "<other>"]).encode()
    table = np.zeros(36, np.uint32)
    table[[8, 17, 30]] = 4281991171, 1777991681, 1987051522
    vectors = (np.sin(np.arange(13 * 6 * 16) ** 2) / 2).reshape(13, 6, 16).astype(np.float16)
    np.savez(tmp_path / "small.npz", names=np.frombuffer(names, np.uint8), vectors=vectors, table=table)
    (tmp_path / "config.json").write_text(
        """{"wbd": {"format_version": 2, "scheme": "wbd", "max_seq_length": 256, "backend": "small",
        "special_ids": {"start": 1, "end": 2, "pad": 0, "unknown": 3},
        "training_data": [], "encoder": null}}"""
    )
    actual = Segmenter.from_pretrained(tmp_path).gap_probabilities("一丁七Ａ9猫ก丁一")
    assert actual == pytest.approx([0.082, 0.158, 0.252, 0.067, 0.12, 0.169, 0.407, 0.081], abs=1e-3)


def test_file_created_during_training_is_preserved(exported, tmp_path, monkeypatch):
    (output_directory := tmp_path / "out").mkdir()
    readme_file = output_directory / "README.md"
    monkeypatch.setattr(
        Student, "train", lambda self: readme_file.write_text("mine") and self.build_network()
    )
    with pytest.raises(WbdError, match="nothing was replaced"):
        distill_directory(exported, output_directory, toy.generate_texts(300, 7))
    assert readme_file.read_text() == "mine"
    assert any(get_label_cache_directory(output_directory).iterdir())
    assert Segmenter.from_pretrained(output_directory / "wbd-output").segment("一") == ["一"]


def test_singleton_trigrams_are_dropped():
    ids = np.array([BREAK_ID, 5, 6, 7, BREAK_ID, 5, 6, 7, 8, BREAK_ID], np.int32)
    kept = Ngrams.count(3, ids, *np.ones((2, len(ids)), np.float32)).ids.T.tolist()
    assert [5, 6, 7] in kept
    assert [6, 7, 8] not in kept


@pytest.mark.skipif(not find_spec("ray"), reason="needs ray[data]")
def test_ray_example_segments_file(small, tmp_path):
    (tmp_path / "raw.txt").write_text("\n".join(toy.generate_texts(50, 1)), encoding="utf-8")
    script = Path(__file__).parents[2] / "examples" / "segment_with_ray.py"
    environment = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_ADDRESS": "local",
    }
    command = [sys.executable, script, small, tmp_path / "raw.txt", tmp_path / "out"]
    subprocess.run(command, check=True, env=os.environ | environment, timeout=300)
    assert sorted(parquet.read_table(tmp_path / "out")["words"].to_pylist()) == sorted(
        toy.generate_sentences(50, 1)
    )
