"""Train, score and publish a word segmenter. docs/training.md explains the flags.

accelerate launch run_wbd.py --model_name_or_path bert-base-chinese --train_file my_words.txt
"""

import sys
from copy import replace
from dataclasses import dataclass
from pathlib import Path

from wbd.cli.process import configure_streams, exit_on_user_error, exit_worker, log_message, tune_process
from wbd.errors import WbdError, require_extra
from wbd.training.options import SCHEMES, TRAINING_MODULES, TrainingOptions, define_option

with exit_on_user_error("run_wbd"):
    require_extra("train", "training", *TRAINING_MODULES, "evaluate")

    import evaluate

    import wbd_metric
    from wbd.cli.trainer_arguments import parse_arguments
    from wbd.data.sources import load_dataset_splits
    from wbd.data.splits import DatasetSplits, DataSource
    from wbd.distributed import is_main_process
    from wbd.models.loading import find_model
    from wbd.training.output import create_repository, get_default_directory, open_output, publish_model
    from wbd.training.pipeline import evaluate_model, train_model
    from wbd.training.preparation import prepare_splits
    from wbd.training.report import format_result
    from wbd_dataset.corpora import CORPORA, Corpus, load_split

DEMO_CORPUS, DEMO_WORD_COUNT = "hkcancor", 3000


@dataclass(frozen=True)
class SourceArguments:
    dataset_name: str | None = define_option(None, "A named corpus, or a dataset with a `words` column.")
    dataset_config_name: str | None = define_option(None, "The dataset's configuration.")
    train_file: list[str] | None = define_option(
        None, "Segmented or partially annotated text to train on: one file or several.", action="extend"
    )

    def __post_init__(self) -> None:
        if self.dataset_name and self.train_file:
            raise WbdError("give --dataset_name or --train_file, not both")


def find_corpus(source: SourceArguments) -> tuple[Corpus | None, str | None]:
    """Return the named corpus that `source` selects, if any, and the scheme in a name like `pku_bmes`."""
    name = source.dataset_config_name if source.dataset_name == "wbd_dataset" else source.dataset_name
    corpus_name, _, scheme = (name or "").partition("_")
    if corpus_name in CORPORA and scheme in ("", *SCHEMES):
        return CORPORA[corpus_name], scheme or None
    return None, None


def load_data(source: SourceArguments, options: TrainingOptions, training: bool) -> DatasetSplits:
    if corpus := find_corpus(source)[0]:
        # A split that is unused, or that a file replaces, is not downloaded.
        skipped = {"train": not training, "validation": options.validation_file, "test": options.test_file}
        splits = {split: load_split(corpus.name, split) for split in corpus.splits if not skipped.get(split)}
        credit = DataSource(corpus.name, corpus.terms, corpus.credit, corpus.language)
        return DatasetSplits(credit, splits, published_splits=frozenset(splits))
    if name := source.dataset_name:
        is_local = Path(name).exists()
        if "/" not in name and not is_local:
            raise WbdError(f"{name} is not a directory, a Hub id (OWNER/NAME) or one of {', '.join(CORPORA)}")
        credit = DataSource() if is_local else DataSource(name, "See the dataset's card")
        return DatasetSplits(credit, load_dataset_splits(name, source.dataset_config_name))
    return DatasetSplits().read_files(
        {"train": source.train_file or []}, options.encoding, options.file_format
    )


def main(argv: list[str]) -> None:
    # Flags to options
    source, options = parse_arguments(argv, SourceArguments)
    has_training_data = bool(source.dataset_name or source.train_file)
    has_data = has_training_data or bool(options.validation_file or options.test_file)
    flags = options.trainer_arguments
    only_evaluate = flags.get("do_eval") or flags.get("do_predict") or (has_data and not has_training_data)
    training = flags.get("do_train", not only_evaluate)

    if options.push_to_hub and not training:
        if is_main_process():
            model_directory, _ = find_model(options.model_name_or_path)
            repository = create_repository(options, Path(options.model_name_or_path))
            log_message(publish_model(model_directory, repository))
        if not has_data:
            return

    # Data
    if not has_data:
        if options.unlabeled_file:
            raise WbdError("raw text alone cannot train a segmenter: give --train_file, or use `wbd teach`")
        source = SourceArguments(DEMO_CORPUS)
        options = replace(options, max_train_words=options.max_train_words or DEMO_WORD_COUNT)
        log_message(
            f"No data was given, so this run uses {DEMO_CORPUS} (spoken Cantonese): "
            f"{options.max_train_words:,} words to train on, and other conversations to score on. "
            "For your own text, pass --train_file."
        )
    if scheme := find_corpus(source)[1]:
        if options.scheme not in (None, scheme):
            raise WbdError(f"--scheme {options.scheme} does not fit the dataset's {scheme} view")
        options = replace(options, scheme=scheme)
    data = prepare_splits(load_data(source, options, training), options, training)

    # Train, report, save and push
    tune_process(options.num_threads)
    metric = evaluate.load(wbd_metric.__path__[0], keep_in_memory=True)
    input_names = [source.dataset_name] if source.dataset_name else source.train_file or []
    default_directory = get_default_directory(
        [*input_names, options.model_name_or_path][0], options, training
    )
    with open_output(options, data, default_directory, input_names, training) as output:
        if training:
            result = train_model(
                options, data, output.directory if output else None, log_message, metric.compute
            )
        else:
            result = evaluate_model(options, data, log_message, metric.compute)
        if output is None:
            exit_worker()
        log_message(format_result(result))
        output.save_result(result, log_message)


if __name__ == "__main__":
    configure_streams()
    with exit_on_user_error("run_wbd"):
        main(sys.argv[1:])
