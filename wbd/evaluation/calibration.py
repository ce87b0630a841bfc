"""Calibration metrics for a model's boundary probabilities."""

from collections.abc import Sequence

import numpy as np

from wbd.text.rules import Rule
from wbd.text.segmentation import Segmentation
from wbd.text.sentence import BOUNDARY, Sentence

_BIN_COUNT = 10
UNCERTAIN_FRACTION = 0.1


def compute_calibration(results: Sequence[Segmentation], gold: Sequence[Sentence]) -> dict[str, float | None]:
    """Compute two metrics over the gaps that no rule decides. An undefined metric is None.

    `calibration_error` is the expected calibration error of the boundary probability, over 10
    equal-width bins. `errors_in_doubt` is the fraction of all errors that are in the most uncertain
    UNCERTAIN_FRACTION of the gaps.
    """
    model_gap_mask = np.concatenate([result.rules for result in results]) == Rule.MODEL
    probabilities = np.concatenate([result.probabilities for result in results])[model_gap_mask]
    is_boundary = (np.frombuffer(b"".join(sentence.gaps for sentence in gold), dtype=np.uint8) == BOUNDARY)[
        model_gap_mask
    ]
    bin_indices = np.minimum(probabilities * _BIN_COUNT, _BIN_COUNT - 1).astype(int)
    total_deviation = np.abs(np.bincount(bin_indices, probabilities - is_boundary)).sum()
    error_mask = ((probabilities > 0.5) != is_boundary)[
        np.argsort(np.abs(probabilities - 0.5), kind="stable")
    ]
    uncertain_error_mask = error_mask[: round(UNCERTAIN_FRACTION * len(error_mask))]
    return {
        "calibration_error": float(total_deviation / len(is_boundary)) if len(is_boundary) else None,
        "errors_in_doubt": float(uncertain_error_mask.sum() / error_mask.sum()) if error_mask.any() else None,
    }
