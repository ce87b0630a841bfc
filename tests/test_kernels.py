"""Kernels run regardless of the state of Numba's cache."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import numpy as np
from wbd.kernels import Kernel

@Kernel
def compute_sum(values):
    return values.sum() + {offset}

print(compute_sum.run(np.ones(30_000, np.int64)), len(compute_sum.run.stats.cache_hits))
"""
LIMIT_FILE_SIZE = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))"
COMPILED, CACHED = "30000 0\n", "30000 1\n"


@pytest.fixture
def run_script(tmp_path):
    """Run script.py in a new process, and return its output: the kernel's result and its cache hit count."""
    (tmp_path / "script.py").write_text(SCRIPT.format(offset=0))

    def run(setup="pass", **variables):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        command = [sys.executable, "-B", "-c", f"{setup}; import script"]
        process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert (process.returncode, process.stderr) == (0, "")
        return process.stdout

    return run


def test_truncated_cache_files_are_repaired(run_script, tmp_path):
    assert run_script() == COMPILED
    for pattern in ("*.nbi", "*.nbc"):
        (path,) = tmp_path.rglob(pattern)
        os.truncate(path, path.stat().st_size // 2)
        assert run_script() == COMPILED
        assert run_script() == CACHED


@pytest.mark.skipif(sys.platform == "win32", reason="needs RLIMIT_FSIZE")
def test_failed_write_neither_stops_a_kernel_nor_leaves_outdated_code(run_script, tmp_path):
    assert run_script(LIMIT_FILE_SIZE.format(0)) == COMPILED
    assert run_script() == COMPILED
    (tmp_path / "script.py").write_text(SCRIPT.format(offset=11))
    # This limit admits the index, but not the compiled code.
    assert run_script(LIMIT_FILE_SIZE.format(4096)) == "30011 0\n"
    assert run_script() == "30011 0\n"


def test_kernel_runs_without_a_writable_cache_directory(run_script, tmp_path):
    (tmp_path / "cache").write_text("a file, so that even root cannot create the directory")
    assert run_script(NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator") == COMPILED
