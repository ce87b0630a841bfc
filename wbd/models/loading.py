"""Finding a saved model in a directory or on the Hub, checking it, and loading it."""

import re
from pathlib import Path

from wbd.errors import WbdError, wrap_errors
from wbd.models.config import ModelConfig, read_settings
from wbd.models.protocol import Model
from wbd.models.ready import READY_MODEL_DIRECTORY, ReadyModel, is_ready_model_name
from wbd.models.registry import get_kind, list_kind_files, list_model_files, read_config
from wbd.storage.directory import recover_directory
from wbd.storage.manifest import CARD_FILE, CONFIG_FILE, MANIFEST_FILE, Manifest

_FIRST_CHECKSUM_FORMAT = 4
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


def load_model(
    name: str | Path, device: str | None = None, threads: int | None = None, revision: str | None = None
) -> Model:
    """Load a model of any kind from a directory or a Hub id, or the ready model by its name."""
    if threads is not None and threads < 1:
        raise WbdError(f"the number of threads must be at least 1, not {threads}")
    directory, config = find_model(name, revision)
    kind = ReadyModel if directory == READY_MODEL_DIRECTORY else get_kind(config.backend)
    return kind.load(directory, device, threads)


def load_ready_model() -> Model:
    """Load the bundled `zh`, whatever the working directory holds."""
    return load_model(READY_MODEL_DIRECTORY)


def find_model(name: str | Path, revision: str | None = None) -> tuple[Path, ModelConfig]:
    """Return the directory and configuration of a complete model, downloaded if `name` is a Hub id."""
    directory = READY_MODEL_DIRECTORY if is_ready_model_name(name) else Path(name).expanduser()
    if not directory.is_dir():
        if directory.exists():
            raise WbdError(f"{name} is a file: give the model's directory")
        if not _HUB_ID.fullmatch(str(name)):
            raise WbdError(f"{name}: no such model directory")
        directory = _download_model(str(name), revision)
    recover_directory(directory)
    if not (directory / CONFIG_FILE).is_file():
        raise WbdError(f"{name} holds no finished model: {CONFIG_FILE} is missing")
    config = read_config(directory, str(name))
    for file_name in list_model_files(directory, required_only=True):
        if not (directory / file_name).is_file():
            raise WbdError(f"{name} is incomplete: {file_name} is missing")
    # Earlier formats have no checksums, so a manifest beside one belongs to a model that it replaced.
    if read_settings(directory / CONFIG_FILE, str(name))["format_version"] >= _FIRST_CHECKSUM_FORMAT:
        (Manifest.read(directory) or Manifest()).verify_checksums(directory)
    return directory.resolve(), config


def _download_model(repo_id: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, snapshot_download

    def download_files(names: list[str]) -> Path:
        return Path(snapshot_download(repo_id, revision=revision, allow_patterns=names))

    with wrap_errors(f"{repo_id} is not a directory, and cannot be downloaded from the Hub"):
        # The configuration comes first, so that a pretrained encoder is refused before its weights arrive.
        config = read_config(Path(hf_hub_download(repo_id, CONFIG_FILE, revision=revision)).parent, repo_id)
        directory = download_files(
            [MANIFEST_FILE, CARD_FILE, *list_kind_files(get_kind(config.backend), True)]
        )
        if config.children:
            directory = download_files(list((Manifest.read(directory) or Manifest()).checksums))
        return directory
