"""What a training run may replace in its output directory."""

import shutil

import pytest
import toy
from file_tree import read_tree, write_tree

from wbd import Segmenter, WbdError
from wbd.storage.directory import OutputDirectory
from wbd.training.encoder.trainer import WbdTrainer

SHORT_RUN = "--max_steps", 8
OVERWRITE = "--overwrite_output_dir"
USER_FILES = dict.fromkeys(
    (
        "my_predictions.txt",
        "adapter/notes.md",
        "checkpoint-4/essay.txt",
        "checkpoint-7/essay.txt",
        ".staging/draft.txt",
    ),
    b"mine",
)


def call_at_step(monkeypatch, step, function):
    training_step = WbdTrainer.training_step

    def patched_step(self, *args):
        if self.state.global_step == step:
            monkeypatch.setattr(WbdTrainer, "training_step", training_step)
            function()
        return training_step(self, *args)

    monkeypatch.setattr(WbdTrainer, "training_step", patched_step)


def raise_interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("has_manifest", [True, False])
def test_overwrite_replaces_earlier_model_and_keeps_user_files(train, tmp_path, has_manifest):
    train(tmp_path, *SHORT_RUN, "--use_lora")
    if not has_manifest:
        (tmp_path / "wbd_manifest.json").unlink()
    write_tree(tmp_path, USER_FILES)
    with pytest.raises(WbdError, match="already holds a finished model"):
        train(tmp_path, *SHORT_RUN)
    train(tmp_path, *SHORT_RUN, OVERWRITE)
    files = read_tree(tmp_path)
    assert {name: content for name, content in files.items() if "/" in name or "my_" in name} == USER_FILES
    assert Segmenter.from_pretrained(tmp_path).segment("a") == ["a"]


def test_kept_checkpoints_are_rotated_and_later_overwritten(train, tmp_path):
    train(tmp_path, *SHORT_RUN, "--save_steps", 2, "--save_total_limit", 2)
    assert sorted(path.name for path in tmp_path.glob("checkpoint-*")) == ["checkpoint-6", "checkpoint-8"]
    train(tmp_path, "--max_steps", 2, OVERWRITE)
    assert not list(tmp_path.glob("checkpoint-*"))


@pytest.mark.parametrize("name", ["training_words.txt", "test_predictions.txt", "README.md"])
def test_training_file_is_never_replaced(train, corpus, tmp_path, name):
    training_file = shutil.copy(corpus, tmp_path / name)
    with pytest.raises(WbdError, match="also an input"):
        train(tmp_path, *SHORT_RUN, OVERWRITE, data=["--train_file", training_file])
    assert read_tree(tmp_path) == {name: corpus.read_bytes()}


def test_initial_model_is_never_replaced(train, checkpoint, tmp_path):
    directory = shutil.copytree(checkpoint, tmp_path / "model")
    with pytest.raises(WbdError, match="also an input"):
        train(directory, "--model_name_or_path", directory, OVERWRITE)
    assert read_tree(directory) == read_tree(checkpoint)


def test_evaluation_into_model_directory_keeps_model(train, checkpoint, corpus, tmp_path):
    directory = shutil.copytree(checkpoint, tmp_path / "model")
    results = train(directory, "--model_name_or_path", directory, OVERWRITE, data=["--test_file", corpus])
    assert results["test_sentences"] == 400
    assert read_tree(directory).keys() == read_tree(checkpoint).keys()
    assert Segmenter.from_pretrained(directory).segment("一丁") == ["一", "丁"]


def test_directory_is_locked_during_training(train, tmp_path, monkeypatch):
    def open_directory():
        with OutputDirectory.open(tmp_path, overwrite=True):
            pass

    call_at_step(monkeypatch, 5, open_directory)
    with pytest.raises(WbdError, match="another wbd process is writing"):
        train(tmp_path, *SHORT_RUN)


def test_run_in_locked_directory_is_refused(train, tmp_path):
    with OutputDirectory.open(tmp_path), pytest.raises(WbdError, match="another wbd process is writing"):
        train(tmp_path, *SHORT_RUN, OVERWRITE)


@pytest.mark.parametrize("name", ["README.md", "config.json"])
def test_file_written_during_run_is_kept_and_so_is_the_model(train, tmp_path, monkeypatch, name):
    call_at_step(monkeypatch, 5, lambda: (tmp_path / name).write_text("mine"))
    with pytest.raises(WbdError, match="the output is in"):
        train(tmp_path, *SHORT_RUN)
    assert (tmp_path / name).read_text() == "mine"
    assert Segmenter.from_pretrained(tmp_path / "wbd-output").segment("a") == ["a"]


def test_changed_encoder_prevents_resuming(train, tmp_path, monkeypatch):
    flags = *SHORT_RUN, "--model_name_or_path", toy.save_encoder(tmp_path / "encoder")
    call_at_step(monkeypatch, 5, raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "out", *flags)
    toy.save_encoder(tmp_path / "encoder", [*toy.SPECIAL, *reversed(toy.VOCABULARY[5:])])
    with pytest.raises(WbdError, match="differs in the encoder's files"):
        train(tmp_path / "out", *flags)


def test_changed_byte_is_detected(model, tmp_path):
    directory = shutil.copytree(model, tmp_path / "model")
    weights_file = max(directory.iterdir(), key=lambda path: path.stat().st_size)
    content = bytearray(weights_file.read_bytes())
    content[len(content) // 2] ^= 1
    weights_file.write_bytes(content)
    with pytest.raises(WbdError, match=f"{weights_file.name} is damaged: its checksum"):
        Segmenter.from_pretrained(directory)
