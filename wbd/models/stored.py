"""The base class of the kinds of model that stay backed by their directory."""

import hashlib
import os
import shutil
import threading
from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self

from wbd.errors import WbdError, wrap_errors
from wbd.models.config import ModelConfig
from wbd.models.protocol import Logits
from wbd.models.registry import ModelKind, list_model_files, read_config
from wbd.storage.manifest import compute_checksum
from wbd.text.lines import read_lines

# It holds the user's text, so it is never published.
TRAINING_WORDS_FILE = "training_words.txt"


def compute_directory_fingerprint(directory: Path) -> str:
    """Hash the content of the files that determine the logits of the model in `directory`."""
    with wrap_errors(f"cannot read the model in {directory}"):
        names = list_model_files(directory, required_only=True)
        checksums = "".join(f"{name} {compute_checksum(directory / name)}\n" for name in names)
    return hashlib.sha256(checksums.encode()).hexdigest()


def read_training_words(directory: Path) -> set[str] | None:
    path = directory / TRAINING_WORDS_FILE
    return set(read_lines(path, encoding_option=None)) if path.is_file() else None


class StoredModel(ModelKind):
    """It pickles as its path and fingerprint, and opens its files again in each process that uses it."""

    # False if the opened model owns threads, which a forked process would lack.
    is_fork_safe: ClassVar[bool] = False

    def __init__(
        self,
        directory: Path,
        config: ModelConfig,
        fingerprint: str,
        device: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.directory, self.config, self.fingerprint = directory, config, fingerprint
        self.device, self.threads = device, threads
        self._functions: dict[int, Callable[[str], Logits]] = {}
        self._lock = threading.Lock()

    @classmethod
    def load(cls, directory: Path, device: str | None = None, threads: int | None = None) -> Self:
        model = cls(
            directory, read_config(directory), compute_directory_fingerprint(directory), device, threads
        )
        model._get_function()
        return model

    @abstractmethod
    def open_files(self) -> Callable[[str], Logits]:
        """Read the model's files, and return the function that computes its logits."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.directory, self.config, self.fingerprint, self.device)

    def _check_unchanged(self) -> None:
        if compute_directory_fingerprint(self.directory) != self.fingerprint:
            raise WbdError(f"the model in {self.directory} has changed since it was loaded: load it again")

    def _get_function(self) -> Callable[[str], Logits]:
        process_id = 0 if self.is_fork_safe else os.getpid()
        if process_id not in self._functions:
            with self._lock, wrap_errors(f"cannot load the model in {self.directory}"):
                if process_id not in self._functions:
                    self._check_unchanged()
                    self._functions[process_id] = self.open_files()
        return self._functions[process_id]

    def compute_logits(self, text: str) -> Logits:
        return self._get_function()(text)

    def save(self, directory: Path, name: str) -> None:
        """Copy the files, since the weights in memory may have a lower precision."""
        self._check_unchanged()
        for file_name in list_model_files(self.directory):
            if (self.directory / file_name).is_file():
                (directory / file_name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self.directory / file_name, directory / file_name)

    def get_vocabulary(self) -> set[str] | None:
        return read_training_words(self.directory)
