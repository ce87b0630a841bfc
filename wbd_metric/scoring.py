"""Precision, recall, F1 and OOV recall of a word segmentation.

`evaluate` copies this file beside the metric, so it may import only the standard library.
"""

from collections.abc import Container, Iterable, Sequence
from itertools import accumulate, pairwise, zip_longest
from statistics import fmean
from typing import Any, NamedTuple

PROTOCOLS = ("sighan", "paper")

Row = str | Iterable[str]


class CharacterMismatchError(ValueError):
    """A prediction and its reference have different characters. `index` is the zero-based sentence index."""

    def __init__(self, predicted: str, reference: str, index: int = 0) -> None:
        super().__init__(predicted, reference, index)
        self.predicted, self.reference, self.index = predicted, reference, index

    def __str__(self) -> str:
        offset = next(
            i
            for i, (predicted, expected) in enumerate(zip_longest(self.predicted, self.reference))
            if predicted != expected
        )
        context = slice(max(offset - 10, 0), offset + 10)
        return (
            f"sentence {self.index + 1} (index {self.index}) has different characters in the prediction and "
            f"the reference, from character {offset + 1}: "
            f"predicted {self.predicted[context]!r}, reference {self.reference[context]!r}"
        )


class Counts(NamedTuple):
    """Word counts of one or more sentences. `oov` and `oov_correct` count reference words."""

    correct: int = 0
    predicted: int = 0
    gold: int = 0
    oov_correct: int = 0
    oov: int = 0


def split_words(row: Row) -> list[str]:
    """Return the words of a space-separated string or a list. Whitespace inside a list item is removed."""
    if isinstance(row, str):
        return _split_on_whitespace(row)
    try:
        words = list(row)
        text = "".join(words)
    except TypeError:
        raise TypeError(f"a sentence must be a string or a list of strings, got {row!r:.80}") from None
    if all(words) and _split_on_whitespace(text) == [text]:
        return words
    return [stripped_word for word in words if (stripped_word := "".join(_split_on_whitespace(word)))]


def word_spans(words: Row) -> list[tuple[int, int]]:
    """Return the (start, end) offsets of `split_words(words)` in the text without whitespace."""
    return list(pairwise(accumulate(map(len, split_words(words)), initial=0)))


def recovered_words(prediction: Row, reference: Row, protocol: str = "sighan") -> list[bool]:
    """Return, for each word of `reference`, whether `prediction` matches it.

    Under "sighan", a match is a predicted word with the same span. Under "paper", a word of two or more
    characters also matches if it is the suffix of a longer predicted word.
    """
    _check_protocol(protocol)
    return _match_words(split_words(prediction), split_words(reference), protocol)


def count_sentence(
    prediction: Row, reference: Row, vocabulary: Container[str] | None = None, protocol: str = "sighan"
) -> Counts:
    """Count the words of one sentence. `vocabulary` should be a set; if it is None, no word is OOV."""
    _check_protocol(protocol)
    predicted, gold = split_words(prediction), split_words(reference)
    matches = _match_words(predicted, gold, protocol)
    oov_matches = (
        []
        if vocabulary is None
        else [is_match for is_match, word in zip(matches, gold, strict=True) if word not in vocabulary]
    )
    return Counts(sum(matches), len(predicted), len(gold), sum(oov_matches), len(oov_matches))


def pair_rows(predictions: Iterable[Row], references: Iterable[Row]) -> list[tuple[Row, Row]]:
    """Zip two collections of sentences. Raise an error if either is a string or their lengths differ."""
    for name, rows in ("predictions", predictions), ("references", references):
        if isinstance(rows, str) or rows is None:
            raise TypeError(f"{name} must be a collection of sentences, got {rows!r:.80}")
    predictions, references = list(predictions), list(references)
    if len(predictions) != len(references):
        raise ValueError(f"got {len(predictions)} predicted sentences for {len(references)} references")
    return list(zip(predictions, references, strict=True))


def count_sentences(
    predictions: Iterable[Row],
    references: Iterable[Row],
    vocabulary: Iterable[str] | None = None,
    protocol: str = "sighan",
) -> list[Counts]:
    """Return the `Counts` of each sentence pair. The arguments and exceptions are those of `score`."""
    if isinstance(vocabulary, str):
        raise TypeError(f"vocabulary must be a collection of words, got one string: {vocabulary!r:.80}")
    vocabulary_set = None if vocabulary is None else set(split_words(vocabulary))
    counts = []
    for index, (prediction, reference) in enumerate(pair_rows(predictions, references)):
        try:
            counts.append(count_sentence(prediction, reference, vocabulary_set, protocol))
        except CharacterMismatchError as error:
            raise CharacterMismatchError(error.predicted, error.reference, index) from None
    return counts


def summarize(
    counts: Sequence[Counts], protocol: str = "sighan", *, has_vocabulary: bool = True
) -> dict[str, Any]:
    """Aggregate per-sentence `counts` into the result of `score`. Empty sentences are ignored."""
    _check_protocol(protocol)
    counts = [sentence for sentence in counts if sentence.gold]
    if not counts:
        raise ValueError("there are no words to score")
    total = Counts(*map(sum, zip(*counts, strict=True)))
    averaged = counts if protocol == "paper" else [total]
    vocabulary_metrics = {
        "oov_recall": _compute_ratio(total.oov_correct, total.oov),
        "iv_recall": _compute_ratio(total.correct - total.oov_correct, total.gold - total.oov),
        "oov_rate": total.oov / total.gold,
        "oov_words": total.oov,
        "oov_correct_words": total.oov_correct,
    }
    return {
        "precision": fmean(count.correct / count.predicted for count in averaged),
        "recall": fmean(count.correct / count.gold for count in averaged),
        "f1": fmean(2 * count.correct / (count.predicted + count.gold) for count in averaged),
        **(vocabulary_metrics if has_vocabulary else dict.fromkeys(vocabulary_metrics)),
        "correct_words": total.correct,
        "predicted_words": total.predicted,
        "gold_words": total.gold,
        "sentences": len(counts),
    }


def score(
    predictions: Iterable[Row],
    references: Iterable[Row],
    vocabulary: Iterable[str] | None = None,
    protocol: str = "sighan",
) -> dict[str, Any]:
    """Compute metrics from 0 to 1 for sentences, each a list of words or a space-separated string.

    "sighan" micro-averages exact span matches over the corpus. "paper" uses the relaxed matching of
    `recovered_words` and macro-averages precision, recall and F1 over sentences. A metric is None if it
    requires `vocabulary` and that is None, or if it is a recall over zero words.

    Raises CharacterMismatchError at the first pair whose non-whitespace characters differ, and ValueError if
    the sentence counts differ or there are no words.
    """
    counts = count_sentences(predictions, references, vocabulary, protocol)
    return summarize(counts, protocol, has_vocabulary=vocabulary is not None)


def _split_on_whitespace(text: str) -> list[str]:
    """`str.split`, with U+200B and U+FEFF as whitespace too, as in `wbd.text.whitespace`."""
    return text.replace("\u200b", " ").replace("\ufeff", " ").split()


def _match_words(predicted: list[str], gold: list[str], protocol: str) -> list[bool]:
    if (predicted_text := "".join(predicted)) != (gold_text := "".join(gold)):
        raise CharacterMismatchError(predicted_text, gold_text)
    predicted_lengths = list(map(len, predicted))
    length_ending_at = dict(zip(accumulate(predicted_lengths), predicted_lengths, strict=True))
    gold_lengths = list(map(len, gold))
    pairs = zip(map(length_ending_at.get, accumulate(gold_lengths)), gold_lengths, strict=True)
    if protocol == "paper":
        return [
            predicted_length == gold_length or (predicted_length or 0) > gold_length > 1
            for predicted_length, gold_length in pairs
        ]
    return [predicted_length == gold_length for predicted_length, gold_length in pairs]


def _compute_ratio(numerator: int, denominator: int) -> float | None:
    return numerator / denominator if denominator else None


def _check_protocol(protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise ValueError(f"unknown protocol {protocol!r}: choose from {', '.join(PROTOCOLS)}")
