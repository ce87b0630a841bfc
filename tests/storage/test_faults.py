"""Disk-full and Hub errors: completed output is kept, and the message names the remedy."""

import errno
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import toy
from mock_hub import Repo, start_mock_hub

from wbd import Segmenter, WbdError
from wbd.data.splits import DatasetSplits
from wbd.distillation import labeling
from wbd.distillation.distiller import distill_model, open_student_directory
from wbd.export.exporter import export_model
from wbd.models.loading import load_model
from wbd.models.ngram_network import NgramNetwork
from wbd.training.encoder.trained_model import TrainedModel
from wbd.training.encoder.trainer import WbdTrainer

DISK_FULL_MESSAGE = "the disk is full; make room"


def raise_disk_full(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def mock_free_space(monkeypatch, byte_count):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=byte_count))


def test_insufficient_disk_space_is_reported_before_training(train, tmp_path, monkeypatch):
    mock_free_space(monkeypatch, 1000)
    monkeypatch.setattr(WbdTrainer, "training_step", raise_disk_full)
    with pytest.raises(WbdError, match="make room, or choose another --output_dir"):
        train(tmp_path / "a" / "b")


def test_checkpoint_is_skipped_to_reserve_disk_space_for_model(
    train, checkpoint, tmp_path, monkeypatch, capsys
):
    mock_free_space(monkeypatch, 1.5 * (checkpoint / "model.safetensors").stat().st_size)
    train(tmp_path, "--max_steps", 4, "--save_steps", 1)
    assert capsys.readouterr().out.count("no room for a checkpoint") == 1
    assert not list(tmp_path.glob("checkpoint-*"))
    assert Segmenter.from_pretrained(tmp_path).segment("a") == ["a"]


def test_failed_save_keeps_final_checkpoint_and_previous_model(train, checkpoint, tmp_path, monkeypatch):
    flags = "--max_steps", 20, "--overwrite_output_dir"
    train(tmp_path / "whole", *flags)
    directory = shutil.copytree(checkpoint, tmp_path / "model")
    with monkeypatch.context() as patch, pytest.raises(WbdError, match=DISK_FULL_MESSAGE):
        patch.setattr(TrainedModel, "save", raise_disk_full)
        train(directory, *flags)
    assert (directory / "model.safetensors").read_bytes() == (checkpoint / "model.safetensors").read_bytes()
    assert not (directory / "checkpoint-20" / "optimizer.pt").exists()
    monkeypatch.setattr(WbdTrainer, "training_step", raise_disk_full)
    train(directory, *flags)
    assert read_files(directory)["model.safetensors"] == read_files(tmp_path / "whole")["model.safetensors"]


def test_full_disk_keeps_previous_export(checkpoint, exported, tmp_path, monkeypatch):
    directory = shutil.copytree(exported, tmp_path / "export")
    monkeypatch.setattr(Path, "write_text", raise_disk_full)
    with pytest.raises(WbdError, match=DISK_FULL_MESSAGE):
        export_model(str(checkpoint), directory, overwrite=True)
    assert read_files(directory) == read_files(exported) and list(tmp_path.iterdir()) == [directory]


def test_full_disk_keeps_distillation_label_cache(exported, tmp_path, monkeypatch):
    def run_distillation():
        teacher = load_model(exported)
        with open_student_directory(tmp_path / "small", teacher) as output:
            distill_model(teacher, DatasetSplits(unlabeled=toy.generate_texts(200, 1)), output)

    with monkeypatch.context() as patch, pytest.raises(WbdError, match=DISK_FULL_MESSAGE):
        patch.setattr(NgramNetwork, "save", raise_disk_full)
        run_distillation()
    monkeypatch.setattr(labeling, "replace_atomically", raise_disk_full)
    run_distillation()
    assert [path.name for path in tmp_path.iterdir()] == ["small"]


LOAD_SCRIPT = """
import sys, time, pytest
time.sleep = lambda _: None  # Skips the client's retry backoff.
from wbd import Segmenter, WbdError
from wbd.training.encoder.model import TrainableModel
for load in (Segmenter.from_pretrained, TrainableModel.load):
    with pytest.raises(WbdError, match=sys.argv[1]):
        load("me/model")
"""


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ({"status": 401}, "HTTP 401: the stand-in answers 401.*hf auth login"),
        ({"status": 500}, "HTTP 500.*try again later"),
        ({"cuts_weights_short": True}, "broke off; run the same command again"),
    ],
)
def test_failed_download_reports_remedy_and_keeps_cache_valid(checkpoint, failure, message):
    with start_mock_hub() as hub:
        hub.repos["model", "me/model"] = Repo(read_files(checkpoint))
        vars(hub).update(failure)
        process = subprocess.run(
            [sys.executable, "-c", LOAD_SCRIPT, message], env=hub.env, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        if hub.cuts_weights_short:
            hub.cuts_weights_short = False
            command = [sys.executable, "-m", "wbd", "segment", "me/model"]
            assert subprocess.run(command, env=hub.env, input=b"a", capture_output=True).stdout == b"a\n"
