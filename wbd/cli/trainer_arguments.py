"""Parsing the flags of run_wbd.py: wbd's options and all of Transformers' `TrainingArguments`."""

import argparse
import json
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

from transformers import HfArgumentParser, TrainingArguments

from wbd.errors import WbdError, wrap_errors
from wbd.text.lines import read_lines
from wbd.training.options import DataOptions, FineTuningOptions, ModelOptions, ProcessOptions, TrainingOptions

# argparse would silently keep the last of several.
_SINGLE_VALUE_FLAGS = ("dataset_name", "unlabeled_file", "validation_file", "test_file")


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        # argparse would print the usage first, which has some two hundred flags.
        raise WbdError(f"{message} (--help lists the flags)")


def _list_flag_names(argv: list[str]) -> list[str]:
    return [flag[2:].partition("=")[0].replace("-", "_") for flag in argv if flag.startswith("--")]


def _read_json_flags(path: str, overridden_names: list[str]) -> list[str]:
    """Convert a JSON object to command-line flags, so that both get the same checks."""
    with wrap_errors(f"{path} is not a JSON object of flags"):
        values = json.loads("\n".join(read_lines(Path(path), encoding_option=None))).items()
    flags = []
    for name, value in values:
        if name in overridden_names or value is None:
            continue
        if isinstance(value, list):
            flags += [f"--{name}", *map(str, value)] if value else []
        else:
            flags.append(f"--{name}={value if isinstance(value, str) else json.dumps(value)}")
    return flags


def parse_arguments[Extra](argv: list[str], extra_class: type[Extra]) -> tuple[Extra, TrainingOptions]:
    """`extra_class` is a dataclass of the script's own flags. A JSON file of flags may come first."""
    if argv and argv[0].endswith(".json"):
        argv = _read_json_flags(argv[0], _list_flag_names(argv)) + argv[1:]
    for name in _SINGLE_VALUE_FLAGS:
        if _list_flag_names(argv).count(name) > 1:
            raise WbdError(f"--{name} takes one value, and was given more than once")
    groups: list[Any] = [
        extra_class,
        ModelOptions,
        DataOptions,
        FineTuningOptions,
        ProcessOptions,
        TrainingArguments,
    ]
    parser = _Parser(groups, prog="run_wbd.py", allow_abbrev=False)
    # HfArgumentParser requires a value for a Boolean flag whose default is None.
    for name in "hub_private_repo", "calibrate", "freeze_embeddings":
        action = parser._option_string_actions[f"--{name}"]
        action.nargs, action.const = "?", True
    # argparse does not reset an attribute that the namespace has, which tells a given flag from a default.
    # The sentinel is a list, so that a repeatable flag can extend a copy of it.
    unset: list[str] = []
    namespace = argparse.Namespace(
        **{entry.name: unset for group in groups for entry in fields(group) if entry.init}
    )
    values = {
        name: value for name, value in vars(parser.parse_args(argv, namespace)).items() if value is not unset
    }
    extra = extra_class(
        **{entry.name: values.pop(entry.name) for entry in fields(groups[0]) if entry.name in values}
    )
    return extra, TrainingOptions.from_keywords(**values)
