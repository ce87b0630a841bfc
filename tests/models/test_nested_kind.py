"""A kind that consists of other models needs only its class and a row in `MODEL_KINDS`."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import toy
from distilling import distill_directory
from ensemble import REGISTRY_ROW, EnsembleConfig
from file_tree import read_tree
from mock_hub import start_mock_hub

from wbd import Segmenter, WbdError
from wbd.distillation.labeling import label_sentences
from wbd.models.loading import load_model
from wbd.models.registry import MODEL_KINDS

TEXT = "".join(toy.generate_texts(3, 1))
INNERMOST_WEIGHTS = "inner/distilled/small.npz"


def write_ensemble(output_directory, **source_directories):
    for name, source_directory in source_directories.items():
        shutil.copytree(source_directory, output_directory / name)
    EnsembleConfig(members=list(source_directories)).save(output_directory)
    return output_directory


def modify_innermost_weights(model_directory):
    """Write different, valid weights, and delete the child's manifest."""
    weights_file = model_directory / INNERMOST_WEIGHTS
    with np.load(weights_file) as stored:
        arrays = dict(stored)
    np.savez(weights_file, **arrays | {"vectors": arrays["vectors"] / 2})
    weights_file.with_name("wbd_manifest.json").unlink()


@pytest.fixture
def source_directory(exported, small, tmp_path, monkeypatch):
    monkeypatch.setitem(MODEL_KINDS, "ensemble", REGISTRY_ROW)
    inner_directory = write_ensemble(tmp_path / "inner", distilled=small, exported=exported)
    return write_ensemble(tmp_path / "source", first=small, inner=inner_directory)


@pytest.fixture
def ensemble(source_directory):
    return Segmenter.from_pretrained(source_directory)


@pytest.fixture
def saved_directory(ensemble, tmp_path):
    ensemble.save_pretrained(tmp_path / "saved")
    return tmp_path / "saved"


def test_saved_model_loads_and_pickles(ensemble, saved_directory, small, exported):
    loaded = Segmenter.from_pretrained(saved_directory)
    expected = 0.75 * load_model(small).compute_logits(TEXT) + 0.25 * load_model(exported).compute_logits(
        TEXT
    )
    for segmenter in (loaded, pickle.loads(pickle.dumps(loaded))):
        np.testing.assert_allclose(segmenter.model.compute_logits(TEXT), expected, atol=1e-4)
        assert segmenter.fingerprint == ensemble.fingerprint


def test_overwrite_deletes_only_obsolete_children(saved_directory, small, tmp_path):
    (saved_directory / "inner" / "notes.txt").write_text("mine")
    replacement = Segmenter.from_pretrained(write_ensemble(tmp_path / "other", first=small, second=small))
    with pytest.raises(WbdError, match="overwrite=True"):
        replacement.save_pretrained(saved_directory)
    replacement.save_pretrained(saved_directory, overwrite=True)
    assert Segmenter.from_pretrained(saved_directory).fingerprint == replacement.fingerprint
    assert read_tree(saved_directory / "inner") == {"notes.txt": b"mine"}


def test_overwrite_preserves_model_of_another_kind(ensemble, small, tmp_path):
    output_directory = shutil.copytree(small, tmp_path / "distilled")
    with pytest.raises(WbdError, match="not a model of this kind"):
        ensemble.save_pretrained(output_directory, overwrite=True)
    assert read_tree(output_directory) == read_tree(small)


def test_children_are_never_overwritten_by_their_parent(ensemble, source_directory):
    expected = read_tree(source_directory)
    with pytest.raises(WbdError, match="also an input"):
        ensemble.save_pretrained(source_directory / "inner", overwrite=True)
    assert read_tree(source_directory) == expected


def test_changed_or_missing_child_file_is_detected(saved_directory):
    pickled = pickle.dumps(Segmenter.from_pretrained(saved_directory))
    weights_file = saved_directory / INNERMOST_WEIGHTS
    content = bytearray(weights_file.read_bytes())
    content[len(content) // 2] ^= 1
    weights_file.write_bytes(content)
    with pytest.raises(WbdError, match=r"small\.npz is damaged: its checksum"):
        Segmenter.from_pretrained(saved_directory)
    with pytest.raises(WbdError, match="has changed"):
        pickle.loads(pickled).segment(TEXT)
    weights_file.unlink()
    with pytest.raises(WbdError, match=f"{INNERMOST_WEIGHTS} is missing"):
        Segmenter.from_pretrained(saved_directory)


@pytest.mark.parametrize("child_name", ["", ".", "..", "../inner", "/absent"])
def test_child_must_be_a_subdirectory(source_directory, child_name):
    EnsembleConfig(members=[child_name]).save(source_directory)
    with pytest.raises(WbdError, match="not the name of a subdirectory"):
        Segmenter.from_pretrained(source_directory)


def test_hub_round_trip(ensemble, source_directory, saved_directory):
    (source_directory / "first" / "training_words.txt").write_text("private")
    script = """if True:
        import sys, ensemble, wbd
        from wbd.models.registry import MODEL_KINDS
        MODEL_KINDS["ensemble"] = ensemble.REGISTRY_ROW
        wbd.Segmenter.from_pretrained(sys.argv[1]).push_to_hub("me/nested")
        downloaded = wbd.Segmenter.from_pretrained("me/nested")
        print(downloaded.fingerprint, *downloaded.spans(sys.argv[2]))
    """
    with start_mock_hub() as hub:
        command = [sys.executable, "-c", script, source_directory, TEXT]
        result = subprocess.run(
            command, env=hub.env, cwd=Path(__file__).parent, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        assert hub.files("me/nested").keys() - {".gitattributes"} == read_tree(saved_directory).keys()
    assert result.stdout.strip() == " ".join(map(str, [ensemble.fingerprint, *ensemble.spans(TEXT)]))


def test_teacher_needs_no_embeddings(ensemble, source_directory, tmp_path):
    assert not ensemble.model.get_embeddings()
    assert (
        distill_directory(source_directory, tmp_path / "student", toy.generate_texts(600, 11)).agreement
        > 0.98
    )


def test_label_cache_is_keyed_on_all_children(source_directory, saved_directory, tmp_path):
    cache_directory = tmp_path / "labels"
    original_logits = label_sentences(load_model(source_directory), [TEXT], cache_directory)
    label_sentences(load_model(saved_directory), [TEXT], cache_directory)
    assert len(read_tree(cache_directory)) == 1
    modify_innermost_weights(source_directory)
    assert not np.allclose(
        label_sentences(load_model(source_directory), [TEXT], cache_directory), original_logits
    )
    assert len(read_tree(cache_directory)) == 2
