"""A distilled model's accuracy and speed, and an estimate of how much unlabeled text it needs."""

import html
import math
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wbd.data.splits import DatasetSplits
from wbd.evaluation.metrics import format_percentage
from wbd.models.syllables import SyllableVocabulary, Units
from wbd.segmenter import Segmenter
from wbd.text.characters import to_code_points
from wbd.text.segmentation import segment_texts
from wbd_metric.scoring import score

# Most disagreement with the teacher is on bigrams that are absent from the unlabeled text.
_TARGET_UNSEEN_FRACTION = 0.1
_TIMED_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Report:
    """`agreement` is word F1 against the teacher; `f1` and `teacher_f1` are against gold, if given."""

    agreement: float
    gap_agreement: float
    held_out_characters: int
    f1: float | None
    teacher_f1: float | None
    byte_count: int
    characters_per_second: float
    unseen_fraction: float
    suggested_characters: int | None
    # What the model's n-grams consist of: "character" or "syllable".
    unit_name: str

    def format_scores(self, data: DatasetSplits) -> list[str]:
        lines = [
            f"Agreement with the teacher on {self.held_out_characters:,} held-out characters: "
            f"{format_percentage(self.gap_agreement)}% of gaps, word F1 {format_percentage(self.agreement)}."
        ]
        if self.f1 is not None:
            lines.append(
                f"F1 on {data.test_origin}: {format_percentage(self.f1)}; "
                f"the teacher's is {format_percentage(self.teacher_f1)}."
            )
        return lines

    def format_for_terminal(self, data: DatasetSplits) -> str:
        lines = [
            *self.format_scores(data),
            f"Size {self.byte_count / 1e6:.1f} MB. "
            f"Speed {self.characters_per_second / 1e6:.1f} million characters a second on one core.",
        ]
        if self.suggested_characters:
            lines.append(
                f"More raw text would help: {self.unseen_fraction:.0%} of the {self.unit_name} pairs in new "
                f"text are unseen. About {self.suggested_characters:,} characters would bring that to "
                f"{max(self.unseen_fraction / 2, _TARGET_UNSEEN_FRACTION):.0%}."
            )
        return "\n".join(lines)

    def format_for_card(self, data: DatasetSplits) -> str:
        summary = data.summary
        return (
            f"A small, fast word segmenter, distilled by wbd from the original below. It learnt from "
            f"{summary['raw_characters']:,} characters of raw text that the original labelled, and from "
            f"{summary['words']:,} "
            f"gold words. The terms of that text: {html.escape(data.source.terms)}. "
            f"The model holds hashes of that text's {self.unit_name} pairs, and of its repeated triples.\n\n"
            + "\n".join(self.format_scores(data))
        )


def _encode_bigrams(lines: list[str], vocabulary: SyllableVocabulary | None) -> NDArray[np.int64]:
    text = "\n".join(lines)
    if vocabulary:
        text = vocabulary.encode_units(Units.from_text(text))
    codes = to_code_points(text).astype(np.int64)
    return (codes[:-1] << 21 | codes[1:])[(codes[:-1] != ord("\n")) & (codes[1:] != ord("\n"))]


def _estimate_required_text(
    texts: list[str], held_out_count: int, vocabulary: SyllableVocabulary | None
) -> tuple[float, int | None]:
    """Return the fraction of unseen bigrams, and the text size that would halve it, by a power-law fit."""
    held_out_bigrams, training_bigrams = (
        _encode_bigrams(texts[:held_out_count], vocabulary),
        _encode_bigrams(texts[held_out_count:], vocabulary),
    )
    unseen_fraction, quarter_unseen_fraction = (
        1 - float(np.isin(held_out_bigrams, part).mean())
        for part in (training_bigrams, training_bigrams[: len(training_bigrams) // 4])
    )
    if unseen_fraction <= 1.2 * _TARGET_UNSEEN_FRACTION:
        return unseen_fraction, None
    slope = max(math.log(quarter_unseen_fraction / unseen_fraction, 4), 0.25)
    suggested_characters = sum(map(len, texts)) * min(unseen_fraction / _TARGET_UNSEEN_FRACTION, 2) ** (
        1 / slope
    )
    return unseen_fraction, int(float(f"{suggested_characters:.2g}"))


def evaluate_student(
    student: Segmenter,
    teacher: Segmenter,
    data: DatasetSplits,
    held_out_count: int,
    teacher_logits: NDArray[np.float32],
    byte_count: int,
    vocabulary: SyllableVocabulary | None,
) -> Report:
    """Evaluate on the first `held_out_count` unlabeled sentences, which `teacher_logits` cover.

    `vocabulary` is that of a student that reads syllables.
    """
    texts = data.unlabeled[:held_out_count]
    student_results, teacher_results = (
        list(student.stream(texts)),
        segment_texts(texts, teacher_logits, student.rules, student.threshold),
    )
    is_equal = np.concatenate(
        [a.cuts == b.cuts for a, b in zip(student_results, teacher_results, strict=True)]
    )
    agreement = score(
        [result.words for result in student_results], [result.words for result in teacher_results]
    )["f1"]
    f1 = teacher_f1 = None
    if test := data.splits.get("test"):
        gold, texts = [sentence.words for sentence in test], [sentence.text for sentence in test]
        f1, teacher_f1 = (
            score(segmenter.segment_batch(texts), gold)["f1"] for segmenter in (student, teacher)
        )
    sample = "\n".join(data.unlabeled)[: student.chunk_characters]
    student.spaced(sample)
    repeat_count, start = _TIMED_CHARACTERS // len(sample), time.perf_counter()
    for _ in range(repeat_count):
        student.spaced(sample)
    characters_per_second = repeat_count * len(sample) / (time.perf_counter() - start)
    character_count = sum(map(len, data.unlabeled[:held_out_count]))
    return Report(
        agreement,
        float(is_equal.mean()),
        character_count,
        f1,
        teacher_f1,
        byte_count,
        characters_per_second,
        *_estimate_required_text(data.unlabeled, held_out_count, vocabulary),
        "syllable" if vocabulary else "character",
    )
