"""Fingerprints, pickles, saving and publishing, for every kind of model."""

import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import toy
from file_tree import read_tree
from mock_hub import start_mock_hub

from wbd import Segmenter, WbdError
from wbd.models.loading import find_model

OPTIONS = {"dictionary": ["一丁", "七|万"], "patterns": [r"[A-Z]\d"], "threshold": 0.4}


def get_identity(segmenter):
    return segmenter.fingerprint, pickle.dumps(segmenter)


def test_fingerprint_and_pickle_are_independent_of_use_threads_and_file_times(model, tmp_path):
    model_directory = shutil.copytree(model, tmp_path / "model")
    segmenter = Segmenter.from_pretrained(model_directory, **OPTIONS)
    expected = get_identity(segmenter)
    assert segmenter.segment_batch(["一丁A1", *toy.generate_texts(5, 1)])[0] == ["一丁", "A1"]
    assert get_identity(segmenter) == expected
    assert get_identity(Segmenter.from_pretrained(model_directory, threads=1, **OPTIONS)) == expected
    for path in model_directory.iterdir():
        os.utime(path, (1e9, 1e9))
    assert get_identity(Segmenter.from_pretrained(model_directory, **OPTIONS)) == expected


def test_pickle_omits_thread_count(small):
    first, second = (get_identity(Segmenter.from_pretrained(small, threads=count)) for count in (1, 3))
    assert first == second


def test_pickle_survives_unpacking_the_same_model_again(model, tmp_path):
    model_directory = shutil.copytree(model, tmp_path / "model")
    segmenter = Segmenter.from_pretrained(model_directory, **OPTIONS)
    fingerprint, pickled = get_identity(segmenter)
    expected = segmenter.gap_probabilities("一丁七万丈")
    shutil.rmtree(model_directory)
    shutil.copytree(model, model_directory, copy_function=shutil.copyfile)
    assert pickle.loads(pickled).gap_probabilities("一丁七万丈") == expected
    assert pickle.loads(pickled).fingerprint == fingerprint
    assert get_identity(Segmenter.from_pretrained(model_directory, **OPTIONS)) == (fingerprint, pickled)


def test_fingerprint_depends_on_each_option(small):
    variants = [
        {},
        {"protect": False},
        {"patterns": [r"[A-Z]\d+"]},
        {"patterns": []},
        {"dictionary": ["一丁", "七万"]},
        {"dictionary": None},
        {"threshold": 0.5},
    ]
    fingerprints = {Segmenter.from_pretrained(small, **OPTIONS | variant).fingerprint for variant in variants}
    assert len(fingerprints) == len(variants)


def test_changed_weights_change_fingerprint_and_invalidate_pickle(small, tmp_path):
    model_directory = shutil.copytree(small, tmp_path / "model")
    fingerprint, pickled = get_identity(Segmenter.from_pretrained(model_directory))
    (model_directory / "wbd_manifest.json").unlink()
    with np.load(small / "small.npz") as stored:
        np.savez(model_directory / "small.npz", **dict(stored) | {"vectors": stored["vectors"] / 2})
    assert Segmenter.from_pretrained(model_directory).fingerprint != fingerprint
    with pytest.raises(WbdError, match="has changed"):
        pickle.loads(pickled).segment("一丁")


def test_save_pretrained_round_trip(segmenter, model, tmp_path):
    segmenter.save_pretrained(tmp_path)
    loaded = Segmenter.from_pretrained(tmp_path)
    assert loaded.fingerprint == segmenter.fingerprint
    assert loaded.gap_probabilities("一丁七万丈") == segmenter.gap_probabilities("一丁七万丈")
    assert not list(tmp_path.glob("*.txt"))
    with pytest.raises(WbdError, match="overwrite=True"):
        segmenter.save_pretrained(tmp_path)
    segmenter.save_pretrained(tmp_path, overwrite=True)
    with pytest.raises(WbdError, match="also an input"):
        segmenter.save_pretrained(model, overwrite=True)


def test_overwrite_preserves_pretrained_encoder(checkpoint, encoder, tmp_path):
    encoder_directory = shutil.copytree(encoder, tmp_path / "encoder")
    with pytest.raises(WbdError, match="not a model of this kind"):
        Segmenter.from_pretrained(checkpoint).save_pretrained(encoder_directory, overwrite=True)
    assert read_tree(encoder_directory) == read_tree(encoder)


def test_push_uploads_saved_files_and_only_checkpoint_imports_torch(model, segmenter, tmp_path):
    script = """if True:
        import sys, wbd
        segmenter = wbd.Segmenter.from_pretrained(sys.argv[1])
        segmenter.save_pretrained(sys.argv[2])
        segmenter.push_to_hub("me/model")
        print(wbd.Segmenter.from_pretrained("me/model").fingerprint)
        print(bool({"torch", "transformers"} & sys.modules.keys()))
    """
    with start_mock_hub() as hub:
        command = [sys.executable, "-c", script, model, tmp_path]
        result = subprocess.run(command, env=hub.env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        assert hub.repos["model", "me/model"].private
        assert hub.files("me/model").keys() - {".gitattributes"} == read_tree(tmp_path).keys()
    assert result.stdout.split() == [segmenter.fingerprint, str(find_model(model)[1].backend == "torch")]
