"""Word segmentation by Word Boundary Decision."""

from importlib import import_module
from typing import TYPE_CHECKING

from wbd.errors import WbdError

if TYPE_CHECKING:
    from wbd.segmenter import Segmenter
    from wbd.training.api import train_segmenter

__all__ = ["Segmenter", "WbdError", "train_segmenter"]
__version__ = "0.1.0"

# Imported on first use, so that `wbd --help` does not wait for NumPy.
_LAZY_MODULES = {"Segmenter": "wbd.segmenter", "train_segmenter": "wbd.training.api"}


def __getattr__(name: str) -> object:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'wbd' has no attribute {name!r}")
    return getattr(import_module(_LAZY_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
