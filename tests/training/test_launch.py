"""run_wbd.py as a process: under `accelerate launch`, and against a mock Hub."""

import io
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import toy
from mock_hub import Repo, start_mock_hub
from safetensors.torch import load_file

from wbd.cli.process import _is_launch_command

SCRIPT_PATH = Path(__file__).parents[2] / "run_wbd.py"
LAUNCH_COMMAND = [sys.executable, "-m", "accelerate.commands.launch"]


def run_command(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, **options)


def test_two_processes_train_one_model_and_evaluate_each_sentence_once(encoder, corpus, tmp_path):
    with socket.socket() as probe_socket:
        probe_socket.bind(("127.0.0.1", 0))
        port = probe_socket.getsockname()[1]
    rows = toy.generate_sentences(31, 9)
    test_file = toy.write_corpus(tmp_path / "test.txt", rows)
    launch_command = [
        *LAUNCH_COMMAND,
        "--multi_gpu",
        "--num_processes",
        2,
        "--main_process_ip",
        "127.0.0.1",
        "--main_process_port",
        port,
    ]
    flags = [
        "--model_name_or_path",
        encoder,
        "--train_file",
        corpus,
        "--test_file",
        test_file,
        "--use_cpu",
        *toy.QUICK_FLAGS,
    ]
    (tmp_path / "raw.txt").write_text("\n".join(toy.generate_texts(200, 10)), encoding="utf-8")
    flags += ["--unlabeled_file", "raw.txt"]
    loopback_interface = "lo0" if sys.platform == "darwin" else "lo"
    process = run_command(
        *launch_command,
        SCRIPT_PATH,
        *flags,
        cwd=tmp_path,
        env=os.environ | {"GLOO_SOCKET_IFNAME": loopback_interface},
    )
    assert process.returncode == 0, process.stderr
    assert "2 x cpu" in process.stdout
    assert process.stdout.count("Saved the model") == 1
    (output_directory,) = (tmp_path / "outputs").iterdir()
    results = json.loads((output_directory / "all_results.json").read_text())
    assert (results["test_sentences"], results["test_gold_words"]) == (31, sum(map(len, rows)))
    assert results["test_f1"] > 0.98


def test_user_error_under_launcher_is_one_line_with_status_1(tmp_path):
    process = run_command(*LAUNCH_COMMAND, SCRIPT_PATH, "--train_file", "absent.txt", cwd=tmp_path)
    assert process.returncode == 1
    # The launcher repeats the script's output in a RuntimeError, then adds its own traceback.
    script_output = process.stderr.partition("RuntimeError")[0].strip()
    assert "Traceback" not in script_output
    assert script_output.splitlines()[-1].startswith("run_wbd: error: absent.txt")
    assert "WbdError" not in process.stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["/venv/bin/python", "/venv/bin/accelerate", "launch", "run_wbd.py"], True),
        (["python", "-m", "accelerate.commands.launch", "run_wbd.py"], True),
        ([r"C:\Program Files\python.exe", r"C:\venv\Scripts\accelerate.exe", "launch"], True),
        (["python.exe", r"C:\venv\Scripts\Accelerate-Launch.EXE", "run_wbd.py"], True),
        (["python.exe", r"C:\conda\Scripts\accelerate-script.py", "launch"], True),
        (["python.exe", r"C:\accelerate-launch\run_wbd.py"], False),
        (["bash", "-c", "accelerate launch a.py; python run_wbd.py"], False),
        (["bash"], False),
    ],
)
def test_launcher_command_is_recognized(arguments, expected):
    assert _is_launch_command(arguments) is expected


REDIRECTED_SCRIPT = """
import os, subprocess, sys
if "REDIRECTED" not in os.environ:  # As a venv's python.exe does on Windows.
    sys.exit(subprocess.call(sys.orig_argv, env=os.environ | {"REDIRECTED": "1"}))
from wbd.cli.process import is_started_by_accelerate
print(is_started_by_accelerate())
"""


def test_launcher_is_found_through_a_venv_redirector(tmp_path):
    (tmp_path / "train.py").write_text(REDIRECTED_SCRIPT)
    for parent_name, expected in ("accelerate.exe", "True"), ("other.exe", "False"):
        (tmp_path / parent_name).write_text(
            "import subprocess, sys; subprocess.call([sys.executable, sys.argv[2]])"
        )
        process = run_command(sys.executable, tmp_path / parent_name, "launch", tmp_path / "train.py")
        assert process.stdout.strip() == expected, process.stderr


LOAD_BIN_ENCODER_SCRIPT = """
import threading
from wbd.training.semi_supervised.masked_lm import _language_model
from wbd.training.encoder.model import TrainableModel
# Record the names without starting the conversion, which would contact a second host.
thread_names, start = [], threading.Thread.start
threading.Thread.start = lambda t: thread_names.append(t.name) if "conversion" in t.name else start(t)
_language_model(TrainableModel.load("me/encoder"))
assert not thread_names, thread_names
"""


def test_hub_encoder_with_bin_weights_starts_no_conversion(encoder):
    weights = io.BytesIO()
    torch.save(load_file(encoder / "model.safetensors"), weights)
    files = {path.name: path.read_bytes() for path in encoder.glob("*.json")}
    with start_mock_hub() as hub:
        hub.repos["model", "me/encoder"] = Repo(files | {"pytorch_model.bin": weights.getvalue()})
        hub.env.pop("DISABLE_SAFETENSORS_CONVERSION", None)
        process = run_command(sys.executable, "-c", LOAD_BIN_ENCODER_SCRIPT, env=hub.env)
    assert process.returncode == 0, process.stderr


PUSH_AND_LOAD_SCRIPT = """
import sys, datasets, pytest, run_wbd, toy
from transformers import pipeline
from wbd import Segmenter, WbdError
datasets.config.USE_PARQUET_EXPORT = False
encoder, exported, small = sys.argv[1:]
datasets.Dataset.from_dict({"words": toy.generate_sentences(300, 0)}).push_to_hub("me/words")
run_wbd.main(["--model_name_or_path", encoder, "--dataset_name", "me/words", "--use_lora", "--push_to_hub",
              "--output_dir", "toy", "--save_steps", "30", *toy.QUICK_FLAGS])
run_wbd.main(["--model_name_or_path", exported, "--do_train", "false", "--push_to_hub",
              "--hub_model_id", "fast"])
run_wbd.main(["--model_name_or_path", small, "--do_train", "false", "--push_to_hub",
              "--hub_model_id", "small"])
(text,), (words,) = toy.generate_texts(1, 1), toy.generate_sentences(1, 1)
stock = pipeline("token-classification", "me/toy", aggregation_strategy="simple")
assert [word["word"] for word in stock(text)] == words
assert Segmenter.from_pretrained("me/toy").segment(text) == words
assert Segmenter.from_pretrained("me/fast").segment(text) == words
assert Segmenter.from_pretrained("me/small").segment(text) == words
with pytest.raises(WbdError, match="me/toy already holds a model"):
    run_wbd.main(["--model_name_or_path", "toy", "--do_train", "false", "--push_to_hub"])
"""


def test_pushed_model_loads_and_contains_no_training_text(encoder, exported, small, tmp_path):
    with start_mock_hub() as hub:
        env = hub.env | {
            "PYTHONPATH": os.pathsep.join(map(str, (SCRIPT_PATH.parent, Path(__file__).parents[1])))
        }
        process = run_command(
            sys.executable, "-c", PUSH_AND_LOAD_SCRIPT, encoder, exported, small, cwd=tmp_path, env=env
        )
        assert process.returncode == 0, process.stderr
        assert set(hub.files("me/small")) == {"README.md", "config.json", "small.npz", "wbd_manifest.json"}
        files = hub.files("me/toy")
        assert set(files) == {
            "README.md",
            "adapter/adapter_config.json",
            "adapter/adapter_model.safetensors",
            "config.json",
            "model.safetensors",
            "tokenizer.json",
            "tokenizer_config.json",
            "wbd_manifest.json",
        }
        assert not [word for word in toy.LEXICON[15:] for data in files.values() if word.encode() in data]
        assert not [name for name, data in files.items() if str(encoder).encode() in data]
        assert b'from_pretrained("me/toy")' in files["README.md"]
        assert b"**me/words**" in files["README.md"]


def test_rejected_token_is_reported_before_training(encoder, corpus, tmp_path):
    with start_mock_hub() as hub:
        hub.status = 401
        flags = ["--model_name_or_path", encoder, "--train_file", corpus, "--push_to_hub"]
        process = run_command(sys.executable, SCRIPT_PATH, *flags, cwd=tmp_path, env=hub.env)
    assert (process.returncode, process.stdout, process.stderr.count("\n")) == (1, "", 1)
    assert "hf auth login" in process.stderr
