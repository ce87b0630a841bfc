"""The kinds of model. To add one, write a module with a `ModelKind`, and add a row here."""

from abc import abstractmethod
from importlib import import_module
from pathlib import Path
from typing import ClassVar

from wbd.errors import WbdError
from wbd.models.config import ModelConfig, read_settings
from wbd.models.protocol import Model
from wbd.storage.manifest import CARD_FILE, CONFIG_FILE

# From the stored `backend` to a module and a class. A module imports large libraries only when it loads one.
MODEL_KINDS = {
    "torch": ("wbd.models.checkpoint", "CheckpointModel"),
    "onnx": ("wbd.models.exported", "ExportedModel"),
    "small": ("wbd.models.distilled", "DistilledModel"),
}


class ModelKind(Model):
    """A model that can be loaded from a directory."""

    config_class: ClassVar[type[ModelConfig]] = ModelConfig
    # Besides config.json and the card. `required_files` determine the logits.
    required_files: ClassVar[tuple[str, ...]] = ()
    optional_files: ClassVar[tuple[str, ...]] = ()

    @classmethod
    @abstractmethod
    def load(cls, directory: Path, device: str | None = None, threads: int | None = None) -> Model:
        """`directory` has all the required files. Load any children with `load_model`."""


def get_kind(backend: str) -> type[ModelKind]:
    if backend not in MODEL_KINDS:
        raise WbdError(
            f"unknown model kind {backend!r} in {CONFIG_FILE}: expected one of {list(MODEL_KINDS)}"
        )
    module_name, class_name = MODEL_KINDS[backend]
    return getattr(import_module(module_name), class_name)


def read_config(directory: Path, model_name: str | None = None) -> ModelConfig:
    model_name = model_name or str(directory)
    values = read_settings(directory / CONFIG_FILE, model_name)
    return get_kind(str(values.get("backend"))).config_class.from_dict(values, model_name)


def list_kind_files(kind: type[ModelKind], required_only: bool = False) -> list[str]:
    optional_files = () if required_only else (CARD_FILE, *kind.optional_files)
    return [CONFIG_FILE, *kind.required_files, *optional_files]


def list_model_files(directory: Path, required_only: bool = False) -> list[str]:
    """List the files of the model in `directory` and of its children. Optional ones may be absent."""
    config = read_config(directory)
    names = list_kind_files(get_kind(config.backend), required_only)
    for child in config.children:
        if child in ("", "..") or Path(child).name != child:
            raise WbdError(f"{directory / CONFIG_FILE}: child {child!r} is not the name of a subdirectory")
        names += [f"{child}/{name}" for name in list_model_files(directory / child, required_only)]
    return names
