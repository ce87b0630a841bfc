"""The record of the files that wbd wrote in a directory, with the checksums of those that make up a model."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Self

from wbd.errors import WbdError, check_format, wrap_errors
from wbd.storage.files import write_text

MANIFEST_FILE = "wbd_manifest.json"
CARD_FILE = "README.md"
CONFIG_FILE = "config.json"
FORMAT_VERSION = 1


@dataclass
class Manifest:
    """File names are relative to the directory, with forward slashes.

    `checksums` has the SHA-256 digest of each file that may be published. `private_files` are never
    published: they can contain the user's text. `unfinished_run` describes the training run that wrote
    `checkpoint_files`, until it finishes.
    """

    checksums: dict[str, str] = field(default_factory=dict)
    private_files: list[str] = field(default_factory=list)
    checkpoint_files: list[str] = field(default_factory=list)
    unfinished_run: dict[str, str] | None = None

    @property
    def files(self) -> set[str]:
        return {*self.checksums, *self.private_files, *self.checkpoint_files}

    @classmethod
    def read(cls, directory: Path) -> Self | None:
        path = directory / MANIFEST_FILE
        if not path.exists():
            return None
        with wrap_errors(f"{path} is damaged; restore it, or delete it to go without checksums"):
            values = dict(json.loads(path.read_bytes()))
            check_format(path, values.pop("format_version"), FORMAT_VERSION)
            manifest = cls(**values)
            manifest.checksums = dict(manifest.checksums)
            # A manifest can come from another person, and its names decide what is deleted and uploaded.
            for name in manifest.files:
                if Path(name).anchor or ".." in Path(name).parts:
                    raise ValueError(f"{name!r} is outside the directory")
        return manifest

    def to_json(self) -> str:
        values = {key: value for key, value in asdict(self).items() if value}
        return json.dumps({"format_version": FORMAT_VERSION} | values, indent=2) + "\n"

    def save(self, directory: Path) -> None:
        write_text(directory / MANIFEST_FILE, self.to_json())

    def verify_checksums(self, directory: Path) -> None:
        """Raise WbdError if a file that is present has changed. The model card is meant to be edited."""
        for name, expected in self.checksums.items():
            path = directory / name
            if path.name != CARD_FILE and path.is_file() and compute_checksum(path) != expected:
                raise WbdError(
                    f"{path} is damaged: its checksum differs from that in {MANIFEST_FILE}. "
                    f"Restore the file; if you changed it on purpose, delete {MANIFEST_FILE}"
                )


def compute_checksum(path: Path) -> str:
    """The file's SHA-256 digest. CRLF in a JSON file counts as LF, since Git on Windows converts it."""
    status = path.stat()
    return _compute_checksum(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=64)
def _compute_checksum(path: Path, cache_key: tuple[int, ...]) -> str:
    if path.suffix == ".json":
        return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def list_files(directory: Path) -> list[str]:
    """The names of all files below `directory`, as a manifest spells them."""
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())
