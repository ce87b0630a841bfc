"""Segmenting with a local model sends nothing and stores no identifier, and ONNX Runtime is optional."""

import os
import shutil
import subprocess
import sys

import pytest

from wbd import Segmenter, WbdError
from wbd.models.encoder.onnx_backend import require_onnxruntime


def run_script(script, home_directory, *arguments, wrapper=(), **variables):
    """Run with an empty home directory, and without the variables that opt out of telemetry."""
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    environment |= {"HOME": str(home_directory), "OMP_NUM_THREADS": "1"} | variables
    command = [*wrapper, sys.executable, "-c", script, *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


SEGMENT_SCRIPT = "import sys, wbd; assert wbd.Segmenter.from_pretrained(sys.argv[1]).segment('一丁' * 20_000)"


def test_an_export_stores_no_device_id(exported, tmp_path):
    run_script(SEGMENT_SCRIPT, tmp_path, exported)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace on PATH")
def test_a_local_model_opens_no_connection_and_stores_nothing(model, tmp_path):
    home_directory, trace_file = tmp_path / "home", tmp_path / "trace.txt"
    home_directory.mkdir()
    # strace also sees native code, which Python's audit hooks do not. It makes each attempt fail.
    calls = "connect,sendto,sendmsg,sendmmsg"
    wrapper = ["strace", "-f", "--seccomp-bpf", "-o", trace_file, f"--trace={calls}"]
    run_script(SEGMENT_SCRIPT, home_directory, model, wrapper=[*wrapper, f"--inject={calls}:error=ENETDOWN"])
    trace = trace_file.read_text()
    assert "exited with 0" in trace
    assert "AF_INET" not in trace
    assert not list(home_directory.iterdir())


def test_importing_changes_no_environment_variable(tmp_path):
    script = """
import os, sys
environment = dict(os.environ)
import wbd, wbd.models.encoder.onnx_backend
wbd.Segmenter
print(dict(os.environ) == environment, "onnxruntime" in sys.modules)
"""
    assert run_script(script, tmp_path) == "True False"


def test_explicit_telemetry_setting_is_preserved(monkeypatch):
    onnxruntime = require_onnxruntime()  # Initialized with telemetry off, so this test sends nothing.
    monkeypatch.setattr(
        onnxruntime, "disable_telemetry_events", lambda: pytest.fail("telemetry was disabled")
    )
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    require_onnxruntime()
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "0"


@pytest.mark.parametrize(
    ("version", "message"), [((3, 14, 0), "pip install onnxruntime"), ((3, 15, 0), r"needs Python 3\.14")]
)
def test_an_export_without_onnxruntime_is_refused(exported, monkeypatch, version, message):
    with monkeypatch.context() as patch, pytest.raises(WbdError, match=message):
        patch.setitem(sys.modules, "onnxruntime", None)
        patch.setattr(sys, "version_info", version)
        Segmenter.from_pretrained(exported)
