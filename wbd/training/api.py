"""`train_segmenter`: training as one Python call."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import replace
from pathlib import Path
from typing import Any, Concatenate

from wbd.data.sources import SentenceSource, read_source, read_splits
from wbd.data.splits import DatasetSplits
from wbd.distributed import is_main_process
from wbd.errors import WbdError, require_extra
from wbd.segmenter import Segmenter
from wbd.training.global_state import preserve_global_state
from wbd.training.options import DEFAULT_ENCODER, TRAINING_MODULES, TrainingOptions
from wbd.training.output import open_output
from wbd.training.preparation import prepare_splits
from wbd.training.report import Reporter, discard_message, format_result

type TrainingSource = SentenceSource | Mapping[str, SentenceSource]


def _type_keywords_as[**Options](
    options_class: Callable[Options, TrainingOptions],
) -> Callable[[Callable[..., Segmenter]], Callable[Concatenate[TrainingSource, Options], Segmenter]]:
    """Give type checkers and editors the fields of `options_class` as the function's keywords."""
    return lambda function: function


@_type_keywords_as(TrainingOptions)
def train_segmenter(
    sentences: TrainingSource, model_name_or_path: str | Path = DEFAULT_ENCODER, **keywords: Any
) -> Segmenter:
    """Fine-tune an encoder on `sentences`, and return the segmenter.

    `sentences` is a list of word lists, a file's path, a `Dataset` with a `words` column, or a mapping from
    split names to those. `keywords` are the flags of run_wbd.py: see `TrainingOptions`. Without test data, a
    tenth of the words is held out and scored; `held_out_fraction=0` trains on all of them.

    No file is written unless `output_dir` is given. Progress goes to standard error, unless `disable_tqdm`.
    """
    require_extra("train", "training", *TRAINING_MODULES)
    with preserve_global_state():
        options = TrainingOptions.from_keywords(model_name_or_path=model_name_or_path, **keywords)
        for name in "push_to_hub", "resume_from_checkpoint", "load_best_model_at_end":
            if not options.output_dir and (vars(options) | options.explicit_arguments).get(name):
                raise WbdError(f"{name} needs output_dir")
        options = replace(
            options, trainer_arguments=_get_logging_defaults(options) | dict(options.trainer_arguments)
        )
        is_silent = options.disable_tqdm or not is_main_process()
        return run_training(sentences, options, discard_message if is_silent else _print_to_stderr)


def _get_logging_defaults(options: TrainingOptions) -> dict[str, Any]:
    """The Trainer prints its loss to standard output, which a library call does only on request."""
    names = ("logging_steps", "eval_strategy", "load_best_model_at_end")
    return {} if any(name in options.trainer_arguments for name in names) else {"logging_strategy": "no"}


def _print_to_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _set_thread_count(thread_count: int | None) -> None:
    import torch

    if thread_count:
        torch.set_num_threads(thread_count)


def run_training(
    sentences: TrainingSource,
    options: TrainingOptions,
    report: Reporter,
    default_directory: Path | None = None,
    configure_process: Callable[[int | None], None] = _set_thread_count,
) -> Segmenter:
    """Read the data, train, report and save. `default_directory` stands in for an unset `output_dir`.

    `configure_process` is called with `options.num_threads` just before the encoder loads.
    """
    sources = sentences if isinstance(sentences, Mapping) else {"train": sentences}
    sources = {split: list(rows) if isinstance(rows, Iterator) else rows for split, rows in sources.items()}
    if isinstance(sentences, Mapping):
        splits = read_splits(sources, options.encoding, options.file_format)
    else:
        splits = {"train": read_source(sources["train"], options.encoding, options.file_format, partial=True)}
    data = prepare_splits(DatasetSplits(splits=splits), options)

    with open_output(options, data, default_directory, _list_paths(sources.values())) as output:
        # Imported last, so that errors in the data and the output directory do not wait for PyTorch.
        from wbd.training.pipeline import train_model

        configure_process(options.num_threads)
        result = train_model(options, data, output.directory if output else None, report)
        report(format_result(result))
        if output:
            output.save_result(result, report)
    assert result.model
    return Segmenter(result.model)


def _list_paths(sources: Iterable[SentenceSource]) -> Iterator[Path]:
    for source in sources:
        if isinstance(source, str | os.PathLike):
            yield Path(source)
        elif isinstance(source, list | tuple):
            yield from (Path(item) for item in source if isinstance(item, os.PathLike))
