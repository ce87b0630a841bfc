"""Uncertainty sampling: selecting the gaps to annotate."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from wbd.segmenter import Segmenter
from wbd.text.characters import get_gap_context
from wbd.text.rules import Rule
from wbd.text.segmentation import Segmentation
from wbd.text.sentence import UNKNOWN, Sentence
from wbd.text.whitespace import is_whitespace

# The number of unlabeled characters on which a round runs inference to select questions.
POOL_CHARACTERS = 40_000


@dataclass(frozen=True)
class Question:
    """A `prediction`, and the index of the `gap` to label; None requests the whole sentence."""

    prediction: Sentence
    gap: int | None

    @property
    def text(self) -> str:
        return self.prediction.text

    def apply_labels(self, labels: dict[int, int]) -> Sentence:
        """Return the sentence with `labels` at their gap indices and `UNKNOWN` at every other gap."""
        return Sentence(
            self.text, bytes(labels.get(gap, UNKNOWN) for gap in range(len(self.prediction.gaps)))
        )


def to_sentence(result: Segmentation) -> Sentence:
    return Sentence(result.text, result.cuts.tobytes())


def sample_pool(
    unlabeled_texts: Sequence[str], seed: int, character_count: int = POOL_CHARACTERS
) -> list[str]:
    pool = []
    for text in random.Random(seed).sample(unlabeled_texts, min(len(unlabeled_texts), character_count)):
        if character_count <= 0:
            break
        pool.append(text)
        character_count -= len(text)
    return pool


def rank_questions(
    segmenter: Segmenter, pool: Iterable[str], labeled_sentences: Iterable[Sentence]
) -> list[Question]:
    """Return the most uncertain unlabeled gap of each character pair, highest priority first.

    An answer generalizes to the pair's other occurrences, so the priority is the geometric mean of the pair's
    maximum and total uncertainty, divided by one plus its number of existing answers.
    """
    labeled_gaps: set[tuple[str, int]] = set()
    answer_counts: Counter[str] = Counter()
    for sentence in labeled_sentences:
        gaps = [gap for gap, value in enumerate(sentence.gaps) if value != UNKNOWN]
        labeled_gaps.update((sentence.text, gap) for gap in gaps)
        answer_counts.update(get_gap_context(sentence.text, gap) for gap in gaps if sentence.is_partial)
    total_uncertainty: dict[str, float] = {}
    most_uncertain: dict[str, tuple[float, Question]] = {}
    for result in segmenter.stream(pool):
        prediction, uncertainties = (
            to_sentence(result),
            np.minimum(result.probabilities, 1 - result.probabilities).tolist(),
        )
        for gap in np.flatnonzero(result.rules == Rule.MODEL).tolist():
            # The gap after whitespace determines the label of the gap before it.
            if (result.text, gap) not in labeled_gaps and not is_whitespace(result.text[gap + 1]):
                pair = get_gap_context(result.text, gap)
                total_uncertainty[pair] = total_uncertainty.get(pair, 0) + uncertainties[gap]
                if pair not in most_uncertain or uncertainties[gap] > most_uncertain[pair][0]:
                    most_uncertain[pair] = uncertainties[gap], Question(prediction, gap)
    ranked_pairs = sorted(
        most_uncertain,
        key=lambda pair: (
            -((most_uncertain[pair][0] * total_uncertainty[pair]) ** 0.5) / (1 + answer_counts[pair])
        ),
    )
    return [most_uncertain[pair][1] for pair in ranked_pairs]
