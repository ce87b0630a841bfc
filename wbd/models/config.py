"""The settings that every kind of model stores under the key "wbd" of its config.json."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from wbd.errors import WbdError, check_format, wrap_errors
from wbd.storage.manifest import CONFIG_FILE
from wbd.text.scan import OPTIONAL_RULES

FORMAT_VERSION = 4


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """A kind with settings of its own subclasses this."""

    # The kind's name in the registry.
    backend: str
    # Every corpus behind the weights, oldest first, so that a card can give all their licenses.
    training_data: list[dict[str, Any]] = field(default_factory=list)
    # Whether the model decides single spaces, having seen words that contain them.
    joins_spaces: bool = False
    # The names of the optional rules that the training labels contradict.
    disabled_rules: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not OPTIONAL_RULES.keys() >= set(self.disabled_rules):
            raise ValueError(
                f"disabled_rules must be among {list(OPTIONAL_RULES)}, got {self.disabled_rules!r}"
            )

    @property
    def children(self) -> Sequence[str]:
        """The subdirectories that hold the models that this one is composed of."""
        return ()

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    def save(self, directory: Path) -> None:
        (directory / CONFIG_FILE).write_text(json.dumps({"wbd": self.to_dict()}, indent=2), encoding="utf-8")

    @classmethod
    def from_dict(cls, values: dict[str, Any], model_name: str) -> Self:
        """Keys of other kinds are ignored: distilled models of formats 2 and 3 store their teacher's."""
        with wrap_errors(f"{model_name}: the settings in {CONFIG_FILE} are damaged"):
            check_format(model_name, values["format_version"], FORMAT_VERSION)
            return cls(**{entry.name: values[entry.name] for entry in fields(cls) if entry.name in values})


def read_settings(config_file: Path, model_name: str) -> dict[str, Any]:
    """Return the value of the key "wbd". `model_name` is what the user called the model."""
    with wrap_errors(f"{model_name}: cannot read {CONFIG_FILE}"):
        values = json.loads(config_file.read_bytes()).get("wbd")
        if values is None:
            raise WbdError(
                f"{model_name} is not a trained wbd model; train one with "
                f"accelerate launch -m run_wbd --model_name_or_path {model_name}"
            )
        check_format(model_name, values["format_version"], FORMAT_VERSION)
    return values
