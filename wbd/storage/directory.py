"""An output directory: one writer at a time, and a set of files that is replaced as a whole."""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from wbd.errors import WbdError
from wbd.storage.files import (
    TEMPORARY_PREFIX,
    InputFiles,
    find_unused_path,
    prepare_replacement,
    require_utf8_path,
    write_text,
)
from wbd.storage.manifest import CONFIG_FILE, MANIFEST_FILE, Manifest, compute_checksum, list_files

_LOCK_FILE = f"{TEMPORARY_PREFIX}lock"
# Files are written to the staging directory. Renaming it commits them; `_complete_commit` then moves them.
_STAGING_DIRECTORY, _COMMIT_DIRECTORY = f"{TEMPORARY_PREFIX}staging", f"{TEMPORARY_PREFIX}commit"
_OBSOLETE_LIST = f"{TEMPORARY_PREFIX}obsolete.json"


class OutputConflictError(WbdError):
    """The directory is in use, or has a file that may not be replaced. Another directory would serve."""


@dataclass
class OutputDirectory:
    """A locked directory. Without `overwrite` no file is replaced, and with it none of `inputs` is."""

    path: Path
    manifest: Manifest
    overwrite: bool
    inputs: InputFiles
    overwrite_flag: str

    @classmethod
    @contextmanager
    def open(
        cls,
        path: Path,
        overwrite: bool = False,
        inputs: InputFiles | None = None,
        unrecorded_files: Iterable[str] = (),
        overwrite_flag: str = "--overwrite",
    ) -> Iterator[Self]:
        """Create and lock `path`, and complete any commit that a killed process left in it.

        `unrecorded_files` count as written by wbd if the directory has no manifest. Directories that were
        created here are removed again if they stay empty.
        """
        require_utf8_path(path)
        if blocking_file := next((parent for parent in (path, *path.parents) if parent.is_file()), None):
            raise OutputConflictError(f"{blocking_file} is a file, not a directory")
        with ExitStack() as stack:
            for directory in reversed([parent for parent in (path, *path.parents) if not parent.exists()]):
                directory.mkdir(exist_ok=True)
                stack.callback(_remove_if_empty, directory)
            stack.enter_context(_lock_directory(path))
            _complete_commit(path)
            shutil.rmtree(path / _STAGING_DIRECTORY, ignore_errors=True)
            manifest = Manifest.read(path) or Manifest(
                private_files=[name for name in unrecorded_files if (path / name).is_file()]
            )
            yield cls(path, manifest, overwrite, inputs or InputFiles(), overwrite_flag)

    def check_files(self, names: Iterable[str]) -> None:
        """Raise OutputConflictError unless all of `names` may be written."""
        for name in names:
            path = self.path / name
            self.inputs.check_output(path)
            parents = (self.path / parent for parent in Path(name).parents[:-1])
            if path.is_dir() or any(parent.is_file() or parent.is_symlink() for parent in parents):
                raise OutputConflictError(f"{path} cannot be written as a file: choose another directory")
            if path.exists(follow_symlinks=False) and not self.overwrite:
                raise OutputConflictError(
                    f"{self.path} already holds {name}: "
                    f"choose another directory, or pass {self.overwrite_flag}"
                )

    def delete_files(self, names: Iterable[str]) -> None:
        """Delete files that the manifest lists, except inputs, and any subdirectory that becomes empty."""
        _delete_files(self.path, [name for name in names if self.path / name not in self.inputs])

    @contextmanager
    def stage_files(self, private_files: Collection[str] = (), keep_earlier: bool = False) -> Iterator[Path]:
        """Yield an empty directory, whose files replace the earlier output if the block succeeds.

        All but `private_files` get checksums and may be published. With `keep_earlier`, the recorded files
        that are not written again stay.
        """
        staging_directory = self.path / _STAGING_DIRECTORY
        staging_directory.mkdir()
        try:
            yield staging_directory
            self._commit(staging_directory, private_files, keep_earlier)
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)

    def _commit(self, staging_directory: Path, private_files: Collection[str], keep_earlier: bool) -> None:
        names = list_files(staging_directory)
        manifest = Manifest(
            {name: compute_checksum(staging_directory / name) for name in names if name not in private_files},
            [name for name in names if name in private_files],
        )
        try:
            self.check_files(names)
        except WbdError as error:
            manifest.save(staging_directory)
            alternative = staging_directory.rename(find_unused_path(self.path / "wbd-output"))
            raise WbdError(
                f"nothing was replaced, and the output is in {alternative}, since {error}"
            ) from None

        earlier = self.manifest
        obsolete = {*earlier.checksums, *earlier.private_files} - set(names)
        if keep_earlier or not self.overwrite:
            manifest.checksums |= {
                name: value for name, value in earlier.checksums.items() if name in obsolete
            }
            manifest.private_files += [name for name in earlier.private_files if name in obsolete]
            obsolete = set()
        manifest.checkpoint_files, manifest.unfinished_run = earlier.checkpoint_files, earlier.unfinished_run
        manifest.save(staging_directory)
        for name in names:
            if (self.path / name).is_file():
                prepare_replacement(staging_directory / name, self.path / name)
        # The configuration goes first and returns last, so that a mixture of two models never loads.
        deleted = [CONFIG_FILE] * (CONFIG_FILE in names)
        deleted += sorted(name for name in obsolete if self.path / name not in self.inputs)
        write_text(staging_directory / _OBSOLETE_LIST, json.dumps(deleted))
        staging_directory.rename(self.path / _COMMIT_DIRECTORY)
        _complete_commit(self.path)
        self.manifest = manifest


def recover_directory(path: Path) -> None:
    """Complete a commit that a killed process left, unless another process holds the directory."""
    if (path / _COMMIT_DIRECTORY).is_dir():
        with suppress(OutputConflictError), _lock_directory(path):
            _complete_commit(path)


@contextmanager
def _lock_directory(path: Path) -> Iterator[None]:
    """The operating system releases the lock if the process dies."""
    from filelock import FileLock, Timeout

    def reject_deleted_file(descriptor: int) -> None:
        if os.fstat(descriptor).st_nlink == 0:  # Its previous holder deleted it after we opened it.
            raise Timeout(str(path))

    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path / _LOCK_FILE, blocking=False, on_acquired=reject_deleted_file))
        except Timeout:
            raise OutputConflictError(
                f"another wbd process is writing to {path}: wait for it, or choose another directory"
            ) from None
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot delete an open file; filelock does so on release.
                (path / _LOCK_FILE).unlink()


def _complete_commit(path: Path) -> None:
    """Move committed files into `path`. Calling this again after an interruption continues the work."""
    commit_directory = path / _COMMIT_DIRECTORY
    if not commit_directory.is_dir() or commit_directory.is_symlink():
        return
    if (obsolete_list := commit_directory / _OBSOLETE_LIST).exists():
        _delete_files(path, json.loads(obsolete_list.read_bytes()))
        obsolete_list.unlink()
    for name in sorted(
        list_files(commit_directory), key=lambda name: (name == CONFIG_FILE, name != MANIFEST_FILE)
    ):
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (commit_directory / name).replace(path / name)
    shutil.rmtree(commit_directory)


def _delete_files(directory: Path, names: Iterable[str]) -> None:
    for name in names:
        path = directory / name
        # A subdirectory may have been replaced by a link to a directory that is not ours.
        if path.parent.resolve().is_relative_to(directory.resolve()) and not path.is_dir():
            with suppress(FileNotFoundError, NotADirectoryError):
                path.unlink()
            for parent in Path(name).parents[:-1]:
                _remove_if_empty(directory / parent)


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()
