"""Running training rounds in a subprocess, so that they never block a request."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from wbd.annotation.project import LOG_FILE


class BackgroundTrainer:
    """Runs at most one round at a time. `error` is the last round's error message, or None."""

    def __init__(self, project_directory: Path) -> None:
        self.project_directory = project_directory
        self.error: str | None = None
        self._log_file = project_directory / LOG_FILE
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def start_round(self) -> None:
        if self._process:
            return
        self.error = None
        # -P: a module in the working directory must not shadow a library.
        command = [sys.executable, "-P", "-m", "wbd.cli.training_round"]
        command += [str(self.project_directory), str(os.getpid())]
        environment = os.environ | {"PYTHONIOENCODING": "utf-8"}  # `poll_round` decodes the log as UTF-8.
        try:
            self._log_file.touch(mode=0o600)
            with self._log_file.open("wb") as log:
                self._process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment
                )
        except OSError as error:
            self.error = str(error)
            return
        with suppress(psutil.Error):
            psutil.Process(self._process.pid).nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5))

    def poll_round(self) -> bool:
        """Return True once for each round that exited with code 0. Set `error` if the round failed."""
        if not self._process or (exit_code := self._process.poll()) is None:
            return False
        self.stop_round()
        if exit_code:
            lines = self._log_file.read_text(encoding="utf-8", errors="replace").strip().splitlines()
            killed_message = "the system stopped it, perhaps for lack of memory"
            self.error = lines[-1].removeprefix("wbd: error: ") if lines and exit_code > 0 else killed_message
        return not exit_code

    def stop_round(self) -> None:
        if self._process:
            with self._process:
                self._process.kill()
            self._process = None
