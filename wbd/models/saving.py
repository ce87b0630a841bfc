"""Saving, hashing and publishing a model of any kind."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from wbd.errors import WbdError, wrap_errors
from wbd.models.config import read_settings
from wbd.models.protocol import Model
from wbd.models.registry import MODEL_KINDS, get_kind, list_kind_files, list_model_files
from wbd.models.stored import StoredModel, compute_directory_fingerprint
from wbd.storage.directory import OutputDirectory
from wbd.storage.files import InputFiles
from wbd.storage.manifest import CONFIG_FILE, MANIFEST_FILE

if TYPE_CHECKING:
    from wbd.storage.hub import HubRepository


def list_reserved_files() -> set[str]:
    """The file names that belong to a model of some kind, as opposed to its user's own files."""
    return {MANIFEST_FILE}.union(*(list_kind_files(get_kind(backend)) for backend in MODEL_KINDS))


def get_source_directory(model: Model) -> Path | None:
    return model.directory if isinstance(model, StoredModel) else None


def list_source_paths(model: Model) -> list[Path]:
    """List the directory that backs `model` and its children's files, which no output may replace."""
    directory = get_source_directory(model)
    return [directory, *(directory / name for name in list_model_files(directory))] if directory else []


@contextmanager
def open_model_directory(model: Model, name: str = "model") -> Iterator[Path]:
    """Yield a directory with the model's files, to be read only: its own, or else a temporary one."""
    if directory := get_source_directory(model):
        yield directory
    else:
        with TemporaryDirectory(prefix="wbd-") as temporary_directory:
            model.save(Path(temporary_directory), name)
            yield Path(temporary_directory)


def compute_fingerprint(model: Model) -> str:
    """Hash the model's content. Saving and loading a model does not change the result."""
    if isinstance(model, StoredModel):
        return model.fingerprint
    with open_model_directory(model) as directory:
        return compute_directory_fingerprint(directory)


def _has_model(directory: Path, backend: str) -> bool:
    """Return whether `directory` has the configuration and required files of the kind `backend`."""
    try:
        settings = read_settings(directory / CONFIG_FILE, str(directory))
    except WbdError:
        return False
    required_files = get_kind(backend).required_files
    return settings.get("backend") == backend and all((directory / name).exists() for name in required_files)


@contextmanager
def open_destination(
    path: Path, backend: str, overwrite: bool, inputs: InputFiles, overwrite_flag: str = "--overwrite"
) -> Iterator[OutputDirectory]:
    """Lock `path` for a model of the kind `backend`. `overwrite` replaces only a model of that kind."""
    kind = get_kind(backend)
    names = list_kind_files(kind)
    with OutputDirectory.open(path, overwrite, inputs, kind.optional_files, overwrite_flag) as output:
        if _has_model(path, backend):
            output.check_files(names)
        elif name := next((name for name in names if (path / name).exists()), None):
            raise WbdError(f"{path} holds {name}, and is not a model of this kind: choose another directory")
        else:
            output.overwrite = False
        yield output


def save_model(model: Model, path: Path, overwrite: bool = False) -> None:
    inputs = InputFiles(list_source_paths(model))
    with (
        open_destination(path, model.config.backend, overwrite, inputs, "overwrite=True") as output,
        output.stage_files() as staging_directory,
        wrap_errors(f"cannot save the model in {path}"),
    ):
        model.save(staging_directory, path.resolve().name)


def push_directory(directory: Path, repository: HubRepository) -> str:
    """Upload the model in `directory`, without the files that hold the user's text. Return its URL."""
    names = [name for name in list_model_files(directory) if (directory / name).is_file()]
    return repository.upload_files(directory, names, list_reserved_files())
