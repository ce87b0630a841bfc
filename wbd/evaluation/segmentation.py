"""All the metrics of a model's segmentations against gold sentences."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from wbd.evaluation.calibration import compute_calibration
from wbd.text.segmentation import Segmentation
from wbd.text.sentence import Sentence
from wbd_metric.scoring import score

# Takes the keywords `predictions`, `references` and `vocabulary`, as the `evaluate` metric's `compute` does.
type Metric = Callable[..., dict[str, Any]]


def evaluate_segmentations(
    results: Sequence[Segmentation],
    gold_sentences: Sequence[Sentence],
    vocabulary: Iterable[str] | None,
    metric: Metric = score,
) -> dict[str, Any]:
    predictions, references = ([item.words for item in items] for items in (results, gold_sentences))
    word_metrics = metric(predictions=predictions, references=references, vocabulary=vocabulary)
    return word_metrics | compute_calibration(results, gold_sentences)
