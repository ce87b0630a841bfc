"""`wbd train`."""

from argparse import Namespace
from pathlib import Path

from wbd.cli.process import log_message, tune_process
from wbd.errors import require_extra
from wbd.training.options import TRAINING_MODULES, TrainingOptions, list_options


def run(args: Namespace) -> None:
    values = {option.name: getattr(args, option.name) for option in list_options()}
    options = TrainingOptions.from_keywords(
        **{name: value for name, value in values.items() if value is not None}
    )
    require_extra("train", "wbd train", *TRAINING_MODULES)
    from wbd.training.api import run_training
    from wbd.training.output import get_default_directory

    paths = [Path(name) for name in args.files]
    run_training(paths, options, log_message, get_default_directory(paths[0], options), tune_process)
