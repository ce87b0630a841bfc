"""From labeled sentences and options to the splits of one run. Nothing here loads an encoder's weights."""

from copy import replace

from wbd.data.splits import DatasetSplits
from wbd.errors import WbdError
from wbd.storage.card import build_language_metadata
from wbd.training.options import DEFAULT_SEED, TrainingOptions
from wbd.training.recipes import RECIPES


def prepare_splits(data: DatasetSplits, options: TrainingOptions, training: bool = True) -> DatasetSplits:
    """Read the options' files, hold out test data, draw the training sample and add unlabeled text."""
    if options.language and not build_language_metadata(options.language):
        raise WbdError(f"--language must be a code such as yue or zh-TW, not {options.language!r}")
    source = replace(
        data.source,
        terms=options.data_terms or data.source.terms,
        language=options.language or data.source.language,
    )
    files = {"validation": options.validation_file, "test": options.test_file}
    data = replace(data, source=source).read_files(
        {split: [path] for split, path in files.items() if path}, options.encoding, options.file_format
    )
    data = data.ensure_test_split(options.held_out_fraction)
    unlabeled_source = options.unlabeled_file or options.unlabeled_texts
    if not training:
        if unlabeled_source:
            raise WbdError("--unlabeled_file is for training, which needs some labels: give --train_file")
        if not data.evaluation_splits:
            raise WbdError("there is nothing to score: give --test_file, with fully segmented sentences")
        return replace(data, splits={name: rows for name, rows in data.splits.items() if name != "train"})

    seed = DEFAULT_SEED if options.seed is None else options.seed
    data = data.sample_training_split(
        options.max_train_words, seed, RECIPES[options.recipe].validation_fraction
    )
    if unlabeled_source is not None:
        from wbd.training.encoder.model import read_encoder_config

        _, config = read_encoder_config(options.model_name_or_path)
        joins_spaces = bool(options.joins_spaces or (config and config.joins_spaces))
        data = data.add_unlabeled(
            unlabeled_source, options.encoding, options.max_unlabeled_characters, joins_spaces
        )
    return data
