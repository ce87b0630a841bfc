"""Writing one file atomically."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from wbd.errors import WbdError

TEMPORARY_PREFIX = ".wbd-"

# A path, or the descriptor of an open file.
type FileReference = str | Path | int


class InputFiles:
    """The files that a command reads. They are compared by identity, so a link to one counts as that file."""

    def __init__(self, references: Iterable[FileReference | None] = ()) -> None:
        """A directory in `references` stands for the files directly in it. Missing paths are ignored."""
        self._identities: set[tuple[int, int]] = set()
        for reference in references:
            if reference is None:
                continue
            if not isinstance(reference, int) and (directory := Path(reference).expanduser()).is_dir():
                self._identities.update(filter(None, map(_get_identity, directory.iterdir())))
            elif identity := _get_identity(reference):
                self._identities.add(identity)

    def __contains__(self, reference: FileReference) -> bool:
        return _get_identity(reference) in self._identities

    def check_output(self, reference: FileReference) -> None:
        if reference in self:
            name = "standard output" if isinstance(reference, int) else reference
            raise WbdError(f"{name} is also an input, which wbd never replaces: choose another output")


def _get_identity(reference: FileReference) -> tuple[int, int] | None:
    """The device and inode of a regular file; None for anything else."""
    if not isinstance(reference, int):
        reference = Path(reference).resolve()  # As when writing, `missing/..` is the current directory.
    if not os.path.isfile(reference):  # noqa: PTH113
        return None
    status = os.stat(reference)  # noqa: PTH116
    return status.st_dev, status.st_ino


def iterate_numbered_paths(path: Path) -> Iterator[Path]:
    """Yield `path`, then `path-2`, `path-3` and so on."""
    yield path
    yield from (path.with_name(f"{path.name}-{number}") for number in count(2))


def find_unused_path(path: Path) -> Path:
    return next(candidate for candidate in iterate_numbered_paths(path) if not candidate.exists())


def prepare_replacement(new_file: Path, old_file: Path) -> None:
    """Flush `new_file` to the disk, and give it the mode and, where permitted, the owner of `old_file`."""
    with new_file.open("r+b") as file:
        os.fsync(file.fileno())
    status = old_file.stat()
    if hasattr(os, "chown"):
        with suppress(PermissionError):
            os.chown(new_file, -1, status.st_gid)
            os.chown(new_file, status.st_uid, -1)
    shutil.copymode(old_file, new_file)


def check_output_file(path: str | Path, overwrite: bool, inputs: InputFiles | None = None) -> None:
    """Refuse, before any work, a `path` that the user named and that cannot be written without loss."""
    if os.path.basename(path) in ("", ".") or Path(path).resolve().is_dir():  # noqa: PTH119
        raise WbdError(f"{path} names a directory: give the name of a file to write")
    (inputs or InputFiles()).check_output(path)
    if Path(path).resolve().is_file():
        if not overwrite:
            raise WbdError(f"{path} exists: choose another name, or pass --overwrite")
        if not os.access(Path(path).resolve(), os.W_OK):
            raise WbdError(f"{path} is read-only: choose another name")


@contextmanager
def replace_atomically(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a temporary path, whose file is moved to `path` if the block succeeds.

    Without `overwrite`, a file that was created at `path` meanwhile is kept, the new file gets a numbered
    name, and WbdError reports it.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=f"{TEMPORARY_PREFIX}{path.name[:40]}-") as directory:
        new_file = Path(directory, "new")
        yield new_file
        if path.exists() and not overwrite:
            alternative = new_file.rename(find_unused_path(path))
            raise WbdError(f"{path} was created meanwhile and was not replaced; the output is {alternative}")
        if path.exists():
            prepare_replacement(new_file, path)
            if new_file.stat().st_uid != path.stat().st_uid:
                # Only root can give a file away. Writing in place keeps the owner.
                shutil.copyfile(new_file, path)
                return
        new_file.replace(path)


def write_text(path: Path, text: str, overwrite: bool = True) -> None:
    """Write `text` as UTF-8, atomically and durably."""
    with replace_atomically(path, overwrite) as new_file, new_file.open("wb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())


def require_utf8_path(path: str | Path) -> None:
    """Safetensors, Tokenizers and ONNX Runtime take only paths that are valid UTF-8."""
    absolute_path = str(Path(path).resolve())
    try:
        absolute_path.encode()
    except UnicodeEncodeError:
        shown = os.fsencode(absolute_path).decode(errors="backslashreplace")
        raise WbdError(f"the path {shown} is not valid UTF-8: rename it, or choose another") from None
