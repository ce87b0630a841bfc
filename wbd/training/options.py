"""The options of a training run. None means unset, so that the recipe or the data decides.

This module imports no large library: `wbd train --help` is built from it.
"""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from difflib import get_close_matches
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self, get_args, get_type_hints

from wbd.errors import WbdError
from wbd.training.recipes import RECIPES

DEFAULT_ENCODER = "bert-base-chinese"
DEFAULT_SEED = 42
SCHEMES = ("wbd", "bmes")
TRAINING_MODULES = ("torch", "transformers", "accelerate", "peft")

_MINIMUMS = {
    **dict.fromkeys(("num_layers", "lora_rank", "num_threads", "max_processed_characters"), 1),
    **dict.fromkeys(("max_train_words", "max_unlabeled_characters"), 1),
    **dict.fromkeys(("per_device_train_batch_size", "gradient_accumulation_steps"), 1),
    **dict.fromkeys(("learning_rate", "head_lr_factor", "head_init_std", "seed"), 0),
    **dict.fromkeys(("hidden_dropout", "held_out_fraction"), 0),
    "max_seq_length": 8,
}
_FRACTIONS = ("hidden_dropout", "held_out_fraction")


class OptionError(WbdError, TypeError):
    """An option has an unknown name or the wrong type."""


def define_option(default: Any, help_text: str, **parser_arguments: Any) -> Any:
    return field(default=default, metadata={"help": help_text, **parser_arguments})


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    model_name_or_path: str = field(
        default=DEFAULT_ENCODER,
        kw_only=False,
        metadata={"help": "A pretrained encoder or a fine-tuned model: Hub id or directory."},
    )
    scheme: str | None = define_option(None, "The labels. Default: wbd, or the model's own.", choices=SCHEMES)
    recipe: str = define_option(
        "default", "Selects stages and unset hyperparameters.", choices=tuple(RECIPES)
    )
    num_layers: int | None = define_option(None, "Keep only the encoder's first N layers.")
    max_seq_length: int | None = define_option(None, "Tokens in a window. Default: 256.")
    pieces: bool | None = define_option(
        None, "Look characters up with the subword tokens around them. Default: where the encoder has many."
    )
    joins_spaces: bool | None = define_option(
        None, "Let words contain spaces. Default: if many labeled ones do."
    )
    use_lora: bool = define_option(False, "Train a LoRA adapter instead of the encoder's weights.")
    lora_rank: int = define_option(16, "The adapter's rank.")
    max_processed_characters: int | None = define_option(
        None, "Reduce the number of epochs, to at least 1, so that at most this many characters are read."
    )


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    unlabeled_file: str | Path | None = define_option(None, "Unlabeled text of the same kind, to learn from.")
    max_unlabeled_characters: int = define_option(80_000, "The size of the random sample of unlabeled text.")
    validation_file: str | Path | None = define_option(None, "Segmented text to evaluate on during training.")
    test_file: str | Path | None = define_option(None, "Segmented text for the final score.")
    held_out_fraction: float = define_option(
        0.1, "The fraction of words to hold out if there is no test data."
    )
    file_format: str = define_option("auto", "The files' format, such as words, tagged or conllu.")
    encoding: str | None = define_option(None, "The files' encoding, such as big5 or gbk. Default: UTF-8.")
    max_train_words: int | None = define_option(None, "Train on a random sample of this many words.")
    language: str | None = define_option(None, "For the model card: the text's language code.")
    data_terms: str | None = define_option(
        None, "For the model card: the training data's source and license."
    )


@dataclass(frozen=True, kw_only=True)
class ProcessOptions:
    num_threads: int | None = define_option(None, "CPU threads for each process. Default: all cores.")
    overwrite_output_dir: bool = define_option(False, "Replace what an earlier run left in --output_dir.")


@dataclass(frozen=True, kw_only=True)
class FineTuningOptions:
    """The hyperparameters that wbd adds to the Trainer's."""

    head_lr_factor: float | None = define_option(None, "The head's learning rate, as a multiple.")
    head_init_std: float | None = define_option(None, "The standard deviation of a new head's weights.")
    hidden_dropout: float | None = define_option(None, "Replaces the encoder's own dropout rate.")
    calibrate: bool | None = define_option(None, "Apply temperature scaling to a WBD model at the end.")
    freeze_embeddings: bool | None = define_option(None, "Do not train the character embeddings.")


@dataclass(frozen=True, kw_only=True)
class TrainerOptions:
    """The commonest fields of Transformers' `TrainingArguments`."""

    output_dir: str | Path | None = define_option(
        None, "Where to save the model, its scores and checkpoints."
    )
    seed: int | None = define_option(None, f"Seeds the sample and the training. Default: {DEFAULT_SEED}.")
    learning_rate: float | None = define_option(None, "The peak learning rate.")
    num_train_epochs: float | None = define_option(None, "The number of epochs.")
    max_steps: int | None = define_option(None, "The number of steps, in place of --num_train_epochs.")
    per_device_train_batch_size: int | None = define_option(None, "Windows in a batch.")
    bf16: bool | None = define_option(None, "Train in bfloat16. Default: if the hardware has it.")
    use_cpu: bool | None = define_option(None, "Train on the CPU even if there is a GPU.")
    disable_tqdm: bool | None = define_option(None, "Hide the progress bars.")
    resume_from_checkpoint: str | Path | bool | None = define_option(None, "A checkpoint to resume from.")


@dataclass(frozen=True, kw_only=True)
class HubOptions:
    """Spelled as in `TrainingArguments`. The Trainer never sees them: it would upload the training text."""

    push_to_hub: bool = define_option(False, "Upload the model to the Hub.")
    hub_model_id: str | None = define_option(None, "The repository. Default: the output directory's name.")
    hub_private_repo: bool | None = define_option(None, "Pass false to make a new repository public.")
    hub_revision: str | None = define_option(None, "The branch to upload to.")
    hub_token: str | None = define_option(
        None, "A token with write access. Default: that of `hf auth login`."
    )


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(
    HubOptions, TrainerOptions, FineTuningOptions, ProcessOptions, DataOptions, ModelOptions
):
    # Any other fields of `TrainingArguments`.
    trainer_arguments: Mapping[str, Any] = field(default_factory=dict)
    # Unlabeled lines in memory, in place of `unlabeled_file`.
    unlabeled_texts: Iterable[str] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for option in list_options():
            _check_value(option, getattr(self, option.name))
        for name, value in (vars(self) | dict(self.trainer_arguments)).items():
            if name in _MINIMUMS and value is not None and not _MINIMUMS[name] <= value < math.inf:
                raise WbdError(f"--{name} must be at least {_MINIMUMS[name]}, not {value}")
            if name in _FRACTIONS and (value or 0) >= 1:
                raise WbdError(f"--{name} must be less than 1, not {value}")
        if isinstance(self.unlabeled_texts, str | os.PathLike):
            raise OptionError("unlabeled_texts must be a list of lines; give a file as unlabeled_file")
        if self.unlabeled_file and self.unlabeled_texts is not None:
            raise WbdError("give unlabeled_file or unlabeled_texts, not both")

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Self:
        """Like the constructor, but any field of `TrainingArguments` is a keyword, and `~` is expanded."""
        own_names = {option.name for option in fields(cls)}
        keywords = dict(keywords.pop("trainer_arguments", {})) | keywords
        own_values = {name: value for name, value in keywords.items() if name in own_names}
        if trainer_arguments := {name: value for name, value in keywords.items() if name not in own_names}:
            _check_trainer_arguments(trainer_arguments, own_names)
        for name in "model_name_or_path", "output_dir":
            if isinstance(own_values.get(name), str | os.PathLike):
                own_values[name] = os.path.expanduser(own_values[name])  # noqa: PTH111
        return cls(**own_values, trainer_arguments=trainer_arguments)

    @property
    def explicit_arguments(self) -> dict[str, Any]:
        """The fields of `WbdTrainingArguments` that were set, and so override the recipe."""
        names = [option.name for group in (FineTuningOptions, TrainerOptions) for option in fields(group)]
        values = {name: getattr(self, name) for name in names} | dict(self.trainer_arguments)
        return {name: value for name, value in values.items() if value is not None}


_OPTION_TYPES = get_type_hints(TrainingOptions)


def list_options() -> list[Field[Any]]:
    """The options that have a command-line flag."""
    return [option for option in fields(TrainingOptions) if "help" in option.metadata]


def get_option_types(option: Field[Any]) -> tuple[Any, ...]:
    # Not `option.type`, which HfArgumentParser modifies.
    return get_args(_OPTION_TYPES[option.name]) or (_OPTION_TYPES[option.name],)


def _check_type(name: str, value: object, types: tuple[Any, ...]) -> None:
    accepted_types = tuple({int: Integral, float: Real}.get(expected, expected) for expected in types)
    if not isinstance(value, accepted_types) or (isinstance(value, bool) and bool not in types):
        raise OptionError(f"{name} must be of type {types[0].__name__}, not {value!r:.60}")


def _check_value(option: Field[Any], value: object) -> None:
    _check_type(option.name, value, get_option_types(option))
    if value is not None and value not in option.metadata.get("choices", [value]):
        raise WbdError(f"{option.name} must be one of {', '.join(option.metadata['choices'])}, not {value!r}")


def _check_trainer_arguments(arguments: Mapping[str, Any], own_names: set[str]) -> None:
    from transformers import TrainingArguments

    defaults = {option.name: option.default for option in fields(TrainingArguments) if option.init}
    known_names = own_names | defaults.keys()
    for name, value in arguments.items():
        if name not in known_names:
            (nearest_name,) = get_close_matches(name, sorted(known_names), n=1, cutoff=0)
            raise OptionError(f"unknown option {name!r}; the nearest is {nearest_name!r}")
        # Only numeric fields are checked: many of the others accept several types.
        if value is not None and type(defaults[name]) in (int, float):
            _check_type(name, value, (float,))
