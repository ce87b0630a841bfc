"""`train_segmenter` and `wbd train`, on the tiny encoder."""

import json
import logging
import os
import pickle
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
import toy
from datasets import Dataset, DatasetDict
from file_tree import read_tree
from safetensors.torch import load_file

import run_wbd
import wbd
from wbd import Segmenter, WbdError
from wbd.training.encoder.trainer import WbdTrainer

SENTENCES = toy.generate_sentences(80, 0)
TEST_SENTENCES = toy.generate_sentences(20, 1)
TEST_TEXT = "\n".join(toy.generate_texts(20, 1))
QUICK_OPTIONS = {"max_steps": 3, "learning_rate": 3e-3, "bf16": False, "disable_tqdm": True}


@pytest.fixture(scope="module")
def train_quickly(encoder):
    def call_train_segmenter(sentences=SENTENCES, **options):
        return wbd.train_segmenter(sentences, encoder, **QUICK_OPTIONS | options)

    return call_train_segmenter


@pytest.fixture(scope="module")
def reference(train_quickly):
    """The segmenter that `SENTENCES` and `QUICK_OPTIONS` give."""
    return train_quickly()


@pytest.fixture(scope="module")
def converged(train_quickly):
    return train_quickly(toy.generate_sentences(400, 0), max_steps=150)


def have_equal_weights(first, second):
    first_weights, second_weights = first.model.network.state_dict(), second.model.network.state_dict()
    return all(torch.equal(value, second_weights[name]) for name, value in first_weights.items())


def read_metrics(output_directory):
    return json.loads((output_directory / "all_results.json").read_text())


SOURCE_BUILDERS = {
    "list": lambda _: SENTENCES,
    "generator": lambda _: (words for words in SENTENCES),
    "path": lambda directory: toy.write_corpus(directory / "a.txt", SENTENCES),
    "string_path": lambda directory: str(toy.write_corpus(directory / "a.txt", SENTENCES)),
    "paths": lambda directory: [
        toy.write_corpus(directory / "a.txt", SENTENCES[:30]),
        toy.write_corpus(directory / "b.txt", SENTENCES[30:]),
    ],
    "dataset": lambda _: Dataset.from_dict({"words": SENTENCES, "id": range(len(SENTENCES))}),
    "dataset_dict": lambda _: DatasetDict(train=Dataset.from_dict({"words": SENTENCES})),
}


@pytest.mark.parametrize("source_type", SOURCE_BUILDERS)
def test_every_source_type_gives_the_same_model(train_quickly, reference, tmp_path, source_type):
    segmenter = train_quickly(SOURCE_BUILDERS[source_type](tmp_path))
    assert have_equal_weights(segmenter, reference)
    assert segmenter.fingerprint == reference.fingerprint


def test_dataset_dict_supplies_the_evaluation_splits(train_quickly, tmp_path):
    splits = {"train": SENTENCES, "dev": TEST_SENTENCES[:7], "test": TEST_SENTENCES[7:]}
    datasets = DatasetDict({name: Dataset.from_dict({"words": rows}) for name, rows in splits.items()})
    train_quickly(datasets, output_dir=tmp_path)
    metrics = read_metrics(tmp_path)
    assert (metrics["eval_sentences"], metrics["test_sentences"]) == (7, 13)
    assert metrics["train_words"] == sum(map(len, SENTENCES))


@pytest.mark.parametrize(
    ("sentences", "message"),
    [
        ([], "no words"),
        (["一丁 七"], "row 0"),
        ("absent.txt", "absent.txt"),
        (Dataset.from_dict({"text": ["一丁"]}), "no `words` column"),
        ({"training": SENTENCES}, "unknown split 'training'"),
        ({"train": []}, "no train, validation or test split"),
    ],
)
def test_invalid_source_is_rejected(train_quickly, sentences, message):
    with pytest.raises(WbdError, match=message):
        train_quickly(sentences)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_layer": 1}, "unknown option 'num_layer'; the nearest is 'num_layers'"),
        ({"weight_decai": 0.1}, "the nearest is 'weight_decay'"),
        ({"num_layers": "1"}, "num_layers must be of type int, not '1'"),
        ({"num_layers": True}, "num_layers must be of type int, not True"),
        ({"use_lora": "false"}, "use_lora must be of type bool"),
        ({"weight_decay": "0.1"}, "weight_decay must be of type float"),
        ({"unlabeled_texts": "一丁"}, "must be a list of lines"),
    ],
)
def test_unknown_or_mistyped_option_raises_type_error(train_quickly, options, message):
    with pytest.raises(TypeError, match=message) as error:
        train_quickly(**options)
    assert isinstance(error.value, WbdError)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheme": "bio"}, "one of wbd, bmes"),
        ({"held_out_fraction": 1}, "less than 1"),
        ({"push_to_hub": True}, "push_to_hub needs output_dir"),
    ],
)
def test_invalid_option_value_is_rejected(train_quickly, options, message):
    with pytest.raises(WbdError, match=message):
        train_quickly(**options)


def test_no_file_or_output_is_written_without_output_dir(train_quickly, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    training_step, files_during_training = WbdTrainer.training_step, {}

    def record_files(self, *args):
        files_during_training.update(read_tree(tmp_path))
        return training_step(self, *args)

    monkeypatch.setattr(WbdTrainer, "training_step", record_files)
    train_quickly(save_steps=1, unlabeled_texts=toy.generate_texts(30, 2))
    assert not files_during_training
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


def test_progress_is_written_to_standard_error(train_quickly, capfd):
    train_quickly(disable_tqdm=None)
    output, error_output = capfd.readouterr()
    assert not output
    assert "3/3" in error_output
    assert "Scores in %" in error_output


def capture_global_state():
    loggers = [logging.getLogger(name) for name in (None, "transformers", "wbd")]
    return {
        "thread_count": torch.get_num_threads(),
        "python_random": random.getstate(),
        "numpy_random": pickle.dumps(np.random.get_state()),
        "torch_random": torch.get_rng_state().tolist(),
        "deterministic": torch.are_deterministic_algorithms_enabled(),
        "cudnn": (torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark),
        "environment": dict(os.environ),
        "loggers": [(logger.level, list(logger.handlers), logger.propagate) for logger in loggers],
    }


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_global_state_is_restored(train_quickly, monkeypatch, is_interrupted):
    expected_state = capture_global_state()
    options = {"num_threads": torch.get_num_threads() + 1, "log_level": "error", "full_determinism": True}

    def interrupt_training(*_):
        assert torch.get_num_threads() == options["num_threads"]
        raise KeyboardInterrupt

    if is_interrupted:
        monkeypatch.setattr(WbdTrainer, "training_step", interrupt_training)
        with pytest.raises(KeyboardInterrupt):
            train_quickly(**options)
    else:
        train_quickly(**options)
    assert capture_global_state() == expected_state


def test_calls_in_one_process_are_independent(train_quickly, reference):
    expected_probabilities = reference.gap_probabilities(TEST_TEXT)
    other = train_quickly(seed=1, scheme="bmes", bf16=True, use_cpu=True)
    assert other.fingerprint != reference.fingerprint
    assert have_equal_weights(train_quickly(), reference)
    assert reference.gap_probabilities(TEST_TEXT) == expected_probabilities


def test_function_command_and_script_give_the_same_weights(train_quickly, encoder, reference, tmp_path):
    corpus = toy.write_corpus(tmp_path / "corpus.txt", SENTENCES)
    flags = [f"--{name}={value}" for name, value in (QUICK_OPTIONS | {"seed": 7}).items()]
    # Rounding depends on the thread count, which a subprocess does not inherit.
    flags += [f"--model_name_or_path={encoder}", f"--num_threads={torch.get_num_threads()}"]
    segmenter = train_quickly(seed=7)
    segmenter.save_pretrained(tmp_path / "function")
    run_wbd.main([*flags, f"--train_file={corpus}", f"--output_dir={tmp_path / 'script'}"])
    command = [sys.executable, "-m", "wbd", "train", corpus, *flags]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    directories = "function", "script", "outputs/corpus-wbd"
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in directories}) == 1
    assert not have_equal_weights(segmenter, reference)


def test_plain_recipe_equals_default(train_quickly, reference):
    assert have_equal_weights(train_quickly(recipe="plain"), reference)
    assert not have_equal_weights(train_quickly(recipe="paper"), reference)


def test_zero_held_out_fraction_trains_on_every_word(train_quickly, tmp_path):
    segmenter = train_quickly(held_out_fraction=0, output_dir=tmp_path)
    metrics = read_metrics(tmp_path)
    assert metrics["train_words"] == sum(map(len, SENTENCES))
    assert "test_f1" not in metrics
    assert Segmenter.from_pretrained(tmp_path).fingerprint == segmenter.fingerprint


def test_compute_metrics_uses_the_training_vocabulary(converged):
    metrics = converged.compute_metrics([*TEST_SENTENCES, ["新词", *toy.HAN[:3]]])
    assert metrics["f1"] > 0.95
    assert (metrics["sentences"], metrics["oov_words"]) == (21, 1)


def test_saved_and_pickled_models_equal_the_original(converged, tmp_path):
    converged.save_pretrained(tmp_path)
    assert not (tmp_path / "training_words.txt").exists()
    for restored in Segmenter.from_pretrained(tmp_path), pickle.loads(pickle.dumps(converged)):
        assert restored.fingerprint == converged.fingerprint
        assert restored.gap_probabilities(TEST_TEXT) == converged.gap_probabilities(TEST_TEXT)
    with pytest.raises(WbdError, match="overwrite=True"):
        converged.save_pretrained(tmp_path)
    converged.save_pretrained(tmp_path, overwrite=True)


def test_push_to_hub_uploads_a_private_model_without_training_text(converged, hub, tmp_path):
    assert converged.push_to_hub("mine") == f"{hub.url}/me/mine"
    assert hub.repos["model", "me/mine"].private
    files = hub.files("me/mine")
    assert b'from_pretrained("me/mine")' in files["README.md"]
    assert not [word for word in toy.LEXICON[15:] for content in files.values() if word.encode() in content]
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert Segmenter.from_pretrained(tmp_path).fingerprint == converged.fingerprint


def test_lora_saves_merged_weights_and_the_adapter(train_quickly, encoder, tmp_path):
    segmenter = train_quickly(use_lora=True, lora_rank=2)
    segmenter.save_pretrained(tmp_path)
    assert json.loads((tmp_path / "adapter/adapter_config.json").read_text())["r"] == 2
    initial, merged = (load_file(Path(directory, "model.safetensors")) for directory in (encoder, tmp_path))
    name = "bert.embeddings.word_embeddings.weight"
    assert torch.equal(initial[name], merged[name])
    name = "bert.encoder.layer.0.attention.self.value.weight"
    assert not torch.equal(initial[name], merged[name])
    loaded = Segmenter.from_pretrained(tmp_path)
    assert loaded.gap_probabilities(TEST_TEXT) == segmenter.gap_probabilities(TEST_TEXT)


@pytest.mark.parametrize(
    ("arguments", "expected_status", "expected_text"),
    [
        (["--version"], 0, f"wbd {wbd.__version__}"),
        (["train", "--help"], 0, "--num_layers"),
        (["train", "a.txt", "--weight_decay", "1"], 2, "unrecognized arguments"),
        (["train", "a.txt", "--num_layers", "0"], 1, "wbd: error: --num_layers must be at least 1"),
        (["train", "absent.txt"], 1, "wbd: error: absent.txt"),
    ],
)
def test_help_and_flag_errors_do_not_import_torch(tmp_path, arguments, expected_status, expected_text):
    command = [sys.executable, "-X", "importtime", "-m", "wbd", *arguments]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == expected_status
    assert expected_text in process.stdout + process.stderr
    modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "wbd.training.options" in modules
    assert not modules & {"torch", "transformers"}


def test_pickle_of_trained_model_does_not_change_when_saved(encoder, tmp_path):
    segmenter = wbd.train_segmenter(toy.generate_sentences(40, 0), encoder, max_steps=2, disable_tqdm=True)
    data = pickle.dumps(segmenter)
    segmenter.save_pretrained(tmp_path)
    assert pickle.loads(data).fingerprint == segmenter.fingerprint
    assert pickle.dumps(segmenter) == data


def test_unknown_split_is_refused(encoder):
    sentences = toy.generate_sentences(20, 0)
    with pytest.raises(wbd.WbdError, match="unknown split 'Test'"):
        wbd.train_segmenter({"train": sentences, "Test": sentences}, encoder)
