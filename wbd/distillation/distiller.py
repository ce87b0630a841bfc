"""From a teacher of any kind and unlabeled text to a distilled model's directory."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wbd.data.splits import DatasetSplits
from wbd.distillation import MIN_CHARACTERS
from wbd.distillation.labeling import delete_labels, label_sentences
from wbd.distillation.report import Report, evaluate_student
from wbd.distillation.student import Student
from wbd.distillation.syllables import has_syllable_units, train_syllable_network
from wbd.errors import WbdError, wrap_errors
from wbd.models.config import ModelConfig
from wbd.models.distilled import DistilledModel
from wbd.models.ngram_network import WEIGHTS_FILE, NgramNetwork
from wbd.models.protocol import Model
from wbd.models.saving import list_source_paths, open_destination, open_model_directory
from wbd.models.syllables import SyllableNetwork
from wbd.segmenter import Segmenter
from wbd.storage.card import read_card, write_derived_card
from wbd.storage.directory import OutputDirectory
from wbd.storage.files import InputFiles
from wbd.text.segmentation import to_probabilities
from wbd.text.sentence import BOUNDARY, UNKNOWN
from wbd.text.whitespace import split_on_whitespace

_BACKEND = "small"
_HELD_OUT_FRACTION, _MAX_HELD_OUT_CHARACTERS = 0.04, 20_000
# The weight of a gold label, relative to one of the teacher's.
_GOLD_WEIGHT = 3


def get_label_cache_directory(output_directory: Path) -> Path:
    output_directory = output_directory.resolve()
    return output_directory.with_name(f"{output_directory.name}.wbd-labels")


def open_student_directory(
    path: Path, teacher: Model, overwrite: bool = False, input_files: Iterable[str | None] = ()
) -> AbstractContextManager[OutputDirectory]:
    return open_destination(
        path, _BACKEND, overwrite, InputFiles([*list_source_paths(teacher), *input_files])
    )


def _train_network(
    teacher: Model, text: str, targets: NDArray[np.float32], weights: NDArray[np.float32]
) -> NgramNetwork | SyllableNetwork:
    joins_spaces = teacher.config.joins_spaces
    if has_syllable_units(text, targets, joins_spaces):
        return train_syllable_network(teacher, text, targets, weights)
    return Student(text, targets, weights, teacher.get_embeddings(), joins_spaces).train()


def distill_model(teacher: Model, data: DatasetSplits, output: OutputDirectory) -> Report:
    """`data.unlabeled` is in random order. `output` is from `open_student_directory`."""
    config = teacher.config
    text_runs = data.unlabeled if config.joins_spaces else split_on_whitespace("\n".join(data.unlabeled))
    if (usable_count := sum(len(run) for run in text_runs if len(run) > 1)) < MIN_CHARACTERS:
        raise WbdError(
            f"{usable_count:,} raw characters are too few: the minimum is {MIN_CHARACTERS:,}, "
            "and 100,000 or more make a good model"
        )
    with open_model_directory(teacher) as teacher_directory:
        teacher_card = read_card(teacher_directory)

    # The teacher also labels the unknown gaps of partially annotated sentences, which therefore come first.
    gold_sentences = sorted(data.train, key=lambda sentence: not sentence.is_partial)
    texts_to_label = [*data.unlabeled, *(sentence.text for sentence in gold_sentences if sentence.is_partial)]
    logits = label_sentences(teacher, texts_to_label, get_label_cache_directory(output.path))
    text = "".join(f"{line}\n" for line in (*data.unlabeled, *(sentence.text for sentence in gold_sentences)))
    targets, weights = np.ones((2, len(text)), np.float32)
    targets[: len(logits)] = to_probabilities(logits)
    line_ends = np.cumsum([len(line) + 1 for line in data.unlabeled])
    gold_labels = np.concatenate(
        [np.zeros(0, np.uint8), *(sentence.padded_gaps for sentence in gold_sentences)]
    )
    gold_offsets = line_ends[-1] + np.flatnonzero(gold_labels != UNKNOWN)
    targets[gold_offsets], weights[gold_offsets] = (
        gold_labels[gold_labels != UNKNOWN] == BOUNDARY,
        _GOLD_WEIGHT,
    )

    held_out_count = (
        int(np.searchsorted(line_ends, min(_HELD_OUT_FRACTION * line_ends[-1], _MAX_HELD_OUT_CHARACTERS))) + 1
    )
    start = int(line_ends[held_out_count - 1])
    network = _train_network(teacher, text[start:], targets[start:], weights[start:])

    student_config = ModelConfig(
        backend=_BACKEND,
        training_data=[*config.training_data, data.summary],
        joins_spaces=config.joins_spaces,
        disabled_rules=config.disabled_rules,
    )
    with output.stage_files() as staging_directory:
        with wrap_errors(f"cannot save {output.path} (the labels are kept)"):
            network.save(staging_directory)
            student_config.save(staging_directory)
        student = Segmenter(DistilledModel.load(staging_directory), threads=1)
        byte_count = (staging_directory / WEIGHTS_FILE).stat().st_size
        vocabulary = network.vocabulary if isinstance(network, SyllableNetwork) else None
        report = evaluate_student(
            student, Segmenter(teacher), data, held_out_count, logits[: start - 1], byte_count, vocabulary
        )
        write_derived_card(
            staging_directory, teacher_card, output.path.resolve().name, "wbd", report.format_for_card(data)
        )
    delete_labels(get_label_cache_directory(output.path))
    return report
