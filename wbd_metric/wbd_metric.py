"""The word segmentation metric module that `evaluate.load` imports."""

# `evaluate` finds a module's imports by regular expression: keep each on one unindented line.
from collections.abc import Iterable
from typing import Any

import datasets
import evaluate

from .scoring import Row, pair_rows, score, split_words

_INPUTS_DESCRIPTION = """
Args:
    predictions: sentences, each a list of words or a space-separated string.
    references: the gold segmentations of the same sentences, in either form.
    vocabulary: the words of the training data. Pass it to `compute` only.
    protocol: "sighan" (exact spans pooled over the corpus, the default) or "paper" (the WBD authors' rule).
Returns:
    precision, recall, f1, oov_recall, iv_recall and oov_rate as fractions, and the underlying counts.
    A metric that requires a vocabulary is None without one, as is a recall over zero words.
"""


class WbdMetric(evaluate.Metric):
    """Rows are stored as space-separated strings, since Arrow would coerce mixed forms to the first row's."""

    def _info(self) -> evaluate.MetricInfo:
        string_feature = datasets.Value("string")
        return evaluate.MetricInfo(
            description="Precision, recall, F1 and out-of-vocabulary recall of a word segmentation.",
            citation="",
            inputs_description=_INPUTS_DESCRIPTION,
            features=datasets.Features({"predictions": string_feature, "references": string_feature}),
            license="Apache-2.0",
        )

    def add(self, *, prediction: Row, reference: Row, **kwargs: Any) -> None:
        """Add one sentence."""
        self.add_batch(predictions=[prediction], references=[reference], **kwargs)

    def add_batch(self, *, predictions: Iterable[Row], references: Iterable[Row], **kwargs: Any) -> None:
        """Add sentences. An invalid batch raises an error and leaves previous batches unchanged."""
        pairs = pair_rows(predictions, references)
        super().add_batch(
            predictions=[" ".join(split_words(prediction)) for prediction, _ in pairs],
            references=[" ".join(split_words(reference)) for _, reference in pairs],
            **kwargs,
        )

    def _compute(
        self,
        predictions: list[str],
        references: list[str],
        vocabulary: Iterable[str] | None = None,
        protocol: str = "sighan",
    ) -> dict[str, Any]:
        return score(predictions, references, vocabulary, protocol)
