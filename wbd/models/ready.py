"""The ready Chinese model, which ships inside the package."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from wbd.errors import WbdError
from wbd.models.distilled import DistilledModel
from wbd.storage.manifest import CONFIG_FILE, MANIFEST_FILE

READY_MODEL_NAME = "zh"
READY_MODEL_DIRECTORY = Path(__file__).resolve().with_name(READY_MODEL_NAME)


class ReadyModel(DistilledModel):
    """It pickles by name, so that it loads on any machine that has the same model."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_ready_model, (self.fingerprint,)


def _restore_ready_model(fingerprint: str) -> ReadyModel:
    model = ReadyModel.load(READY_MODEL_DIRECTORY)
    if model.fingerprint != fingerprint:
        raise WbdError(
            f"the pickle was made with another release's {READY_MODEL_NAME} model: "
            "create it again, or install that release"
        )
    return model


def is_ready_model_name(name: str | Path) -> bool:
    """Whether `name` selects the bundled model. A local directory wins if it holds a wbd model."""
    if str(name) != READY_MODEL_NAME or (
        Path(name, MANIFEST_FILE).is_file() and Path(name, CONFIG_FILE).is_file()
    ):
        return False
    with suppress(OSError, ValueError, TypeError):
        return "wbd" not in json.loads(Path(name, CONFIG_FILE).read_bytes())
    return True
