"""Pseudo-labels for self-training on unlabeled text."""

from collections.abc import Sequence

import numpy as np

from wbd.text.characters import get_gap_context
from wbd.text.rules import Rule
from wbd.text.segmentation import Segmentation
from wbd.text.sentence import BOUNDARY, UNKNOWN, Sentence

# A gap stays unknown unless its probability differs from 0.5 by at least this.
_MARGIN = 0.1


def compute_pseudo_labels(
    results: Sequence[Segmentation], labeled_sentences: Sequence[Sentence]
) -> list[Sentence]:
    """Label each gap by the mean of its own probability and its bigram's mean over all the texts.

    A bigram is segmented consistently throughout a text, so these labels beat the model's predictions.
    """
    bigram_ids: dict[str, int] = {}
    texts = [*(result.text for result in results), *(sentence.text for sentence in labeled_sentences)]
    gap_bigrams = np.array(
        [
            bigram_ids.setdefault(get_gap_context(text, gap), len(bigram_ids))
            for text in texts
            for gap in range(len(text) - 1)
        ]
    )
    probabilities = np.concatenate([result.probabilities for result in results])
    gold_labels = np.frombuffer(b"".join(sentence.gaps for sentence in labeled_sentences), dtype=np.uint8)
    is_counted = np.concatenate([np.ones(len(probabilities)), gold_labels != UNKNOWN])
    bigram_means = np.bincount(
        gap_bigrams, np.concatenate([probabilities, gold_labels == BOUNDARY])
    ) / np.maximum(np.bincount(gap_bigrams, is_counted), 1)
    blended = (probabilities + bigram_means[gap_bigrams[: len(probabilities)]]) / 2
    gaps = np.where(np.abs(blended - 0.5) < _MARGIN, UNKNOWN, blended > 0.5).astype(np.uint8)
    is_rule_decided = np.concatenate([result.rules for result in results]) != Rule.MODEL
    gaps[is_rule_decided] = np.concatenate([result.cuts for result in results])[is_rule_decided]
    sentence_labels = np.split(gaps, np.cumsum([len(result.cuts) for result in results]))
    return [
        Sentence(result.text, labels.tobytes())
        for result, labels in zip(results, sentence_labels, strict=False)
    ]
