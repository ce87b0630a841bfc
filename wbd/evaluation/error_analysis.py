"""Classify segmentation errors, and compare the errors of two systems."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from wbd_metric.scoring import recovered_words, word_spans

ERROR_KINDS = {"joined": "Wrongly joined", "split": "Wrongly split", "moved": "Boundary in the wrong place"}
_CONTEXT_WORDS = 3

Sentences = Sequence[list[str]]


@dataclass
class ErrorCounter:
    """Counts of `(gold, predicted)` pairs, each with the index and context of its first occurrence."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    examples: dict[tuple[str, str], tuple[int, str]] = field(default_factory=dict)

    def add(self, sentence_index: int, gold: list[str], gold_slice: slice, predicted: str) -> None:
        key = " ".join(gold[gold_slice]), predicted
        self.counts[key] += 1
        if key not in self.examples:
            context = gold[max(gold_slice.start - _CONTEXT_WORDS, 0) : gold_slice.stop + _CONTEXT_WORDS]
            self.examples[key] = sentence_index, " ".join(context)

    def summarize(self, limit: int) -> dict[str, Any]:
        """Return the total count and the `limit` most common items. `sentence` is a 0-based index."""
        most_common = [
            {
                "count": count,
                "gold": key[0],
                "predicted": key[1],
                "sentence": sentence_index,
                "example": example,
            }
            for key, count in self.counts.most_common(limit)
            for sentence_index, example in [self.examples[key]]
        ]
        return {"total": self.counts.total(), "commonest": most_common}


def _find_disagreements(gold: list[str], predicted: list[str]) -> Iterator[tuple[slice, list[str]]]:
    """Yield `(gold_slice, predicted_words)` for each minimal span where the segmentations differ."""
    predicted_count_by_offset = {end: count for count, (_, end) in enumerate(word_spans(predicted), 1)}
    gold_start = predicted_start = 0
    for gold_stop, (_, end) in enumerate(word_spans(gold), 1):
        if predicted_stop := predicted_count_by_offset.get(end):
            if gold_stop - gold_start > 1 or predicted_stop - predicted_start > 1:
                yield slice(gold_start, gold_stop), predicted[predicted_start:predicted_stop]
            gold_start, predicted_start = gold_stop, predicted_stop


def find_errors(
    gold: Sentences, predicted: Sentences, other: Sentences | None = None
) -> dict[str, ErrorCounter]:
    """Count the errors of each of ERROR_KINDS; with `other`, only on words that it segments correctly.

    The sentences must have the same characters, and their words no whitespace.
    """
    counters = {kind: ErrorCounter() for kind in ERROR_KINDS}
    for index, (gold_words, predicted_words) in enumerate(zip(gold, predicted, strict=True)):
        if gold_words == predicted_words:
            continue
        other_correct_flags = recovered_words(other[index], gold_words) if other else None
        for gold_slice, words in _find_disagreements(gold_words, predicted_words):
            if other_correct_flags is None or all(other_correct_flags[gold_slice]):
                kind = (
                    "joined" if len(words) == 1 else "split" if len(gold_words[gold_slice]) == 1 else "moved"
                )
                counters[kind].add(index, gold_words, gold_slice, " ".join(words))
    return counters


def find_exclusive_oov_words(
    gold: Sentences, predicted: Sentences, other: Sentences, vocabulary: Container[str]
) -> ErrorCounter:
    """Count the words outside `vocabulary` that `predicted` segments correctly and `other` does not."""
    counter = ErrorCounter()
    for index, (gold_words, predicted_words, other_words) in enumerate(
        zip(gold, predicted, other, strict=True)
    ):
        outcomes = zip(
            gold_words,
            recovered_words(predicted_words, gold_words),
            recovered_words(other_words, gold_words),
            strict=True,
        )
        for word_index, (word, is_correct, is_other_correct) in enumerate(outcomes):
            if is_correct and not is_other_correct and word not in vocabulary:
                counter.add(index, gold_words, slice(word_index, word_index + 1), word)
    return counter
