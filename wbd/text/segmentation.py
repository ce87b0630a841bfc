"""Decoding logits and rule decisions into spans and words."""

import math
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from wbd.kernels import Kernel
from wbd.text.character_classes import CLASS_TABLE, SPACE
from wbd.text.characters import compute_whitespace_mask, from_code_points, to_code_points
from wbd.text.rules import Rules
from wbd.text.scan import GapDecisions
from wbd.text.sentence import BOUNDARY

_LINE_FEED = ord("\n")
_ONE = np.uint8(1)


@dataclass(frozen=True, slots=True, eq=False)
class Segmentation:
    """A text with its word spans, and the decision and rule of each gap.

    `probabilities`, `cuts` and `rules` hold one value per gap: gap i follows `text[i]`. So does
    `lexicon_evidence`, the part of each logit that is due to a lexicon. It can be None if nothing matched.
    """

    text: str
    starts: NDArray[np.intp]
    ends: NDArray[np.intp]
    probabilities: NDArray[np.float32]
    cuts: NDArray[np.bool_]
    rules: NDArray[np.uint8]
    lexicon_evidence: NDArray[np.float32] | None = None

    @property
    def spans(self) -> list[tuple[int, int]]:
        return list(zip(self.starts.tolist(), self.ends.tolist(), strict=True))

    @property
    def words(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]

    @property
    def confidences(self) -> list[float]:
        """Each word's lowest decision probability, over its inner and outer gaps. A rule counts as 1."""
        gap_confidences = np.ones(len(self.cuts) + 2, np.float32)
        gap_confidences[1:-1] = np.where(
            self.rules, 1, np.where(self.cuts, self.probabilities, 1 - self.probabilities)
        )
        # `reduceat` includes the gaps up to the next word, whose confidence equals that of this word's end.
        return np.minimum(
            np.minimum.reduceat(gap_confidences, self.starts), gap_confidences[self.ends]
        ).tolist()


@Kernel
def _apply_threshold(
    codes: NDArray[np.uint32],
    class_flags: NDArray[np.int32],
    logits: NDArray[np.float32],
    threshold: float,
    decisions: GapDecisions,
    separator: int,
    output: NDArray[np.uint32],
) -> int:
    """Fill in the model's decisions. Write the words and line feeds to `output`, and return its length."""
    output_length = after_word = 0
    for index in range(len(codes)):
        code = codes[index]
        decision = int(decisions[index]) | (
            int(decisions[index] == 0) & int(np.float64(logits[index]) > threshold)
        )
        decisions[index] = decision
        if class_flags[code] & SPACE and decision & BOUNDARY:
            if code == _LINE_FEED:
                output[output_length] = code
                output_length, after_word = output_length + 1, 0
        else:
            # Written unconditionally and kept only at a boundary, to avoid branch mispredictions.
            output[output_length] = separator
            output_length += decision & after_word
            output[output_length] = code
            output_length, after_word = output_length + 1, 1
    return output_length


@Kernel
def _write_spans(
    codes: NDArray[np.uint32],
    class_flags: NDArray[np.int32],
    decisions: GapDecisions,
    probabilities: NDArray[np.float32],
    starts: NDArray[np.intp],
    ends: NDArray[np.intp],
) -> int:
    """Write the word spans and return their count. Whitespace that a rule decides gets probability 1."""
    word_count = 0
    for index in range(len(codes)):
        is_space = int(class_flags[codes[index]] & SPACE != 0)
        if is_space and decisions[index + 1] > BOUNDARY:
            probabilities[index : index + 2] = 1
        if not (is_space and decisions[index] & BOUNDARY):
            starts[word_count] = index
            word_count += int(decisions[index]) & BOUNDARY
            ends[word_count - 1] = index + 1
    return word_count


def to_probabilities(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    # The bound keeps `exp` within float32.
    return 1 / (1 + np.exp(np.minimum(-logits, 80)))


def _to_logit(probability: float) -> float:
    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return math.log(probability / (1 - probability))


def _decide_gaps(
    text: str,
    codes: NDArray[np.uint32],
    logits: NDArray[np.float32],
    rules: Rules,
    threshold: float,
    separator: str,
) -> tuple[GapDecisions, NDArray[np.float32], NDArray[np.uint32], NDArray[np.float32] | None]:
    """Return the gap decisions, the final logits, the delimited text's code points and the evidence."""
    if len(logits) != len(codes):
        raise ValueError(f"{len(logits)} logits for {len(codes)} characters")
    decisions, output = rules.apply(text, codes), np.empty(2 * len(codes), np.uint32)
    if (evidence := rules.compute_lexicon_evidence(codes, logits, decisions)) is not None:
        logits = logits + evidence
    if rules.joins_spaces:
        # The logit of the character after a space applies to both of the space's gaps.
        is_space = compute_whitespace_mask(codes)
        logits = np.where(is_space, np.roll(logits, -1), logits)
        evidence = None if evidence is None else np.where(is_space, np.roll(evidence, -1), evidence)
    output_length = _apply_threshold.run(
        codes, CLASS_TABLE.offset_values, logits, _to_logit(threshold), decisions, ord(separator), output
    )
    return decisions, logits, output[:output_length], evidence


def delimit_words(
    text: str, logits: NDArray[np.float32], rules: Rules, threshold: float, separator: str
) -> str:
    """Return each line's words, delimited by the character `separator`. See `segment_texts` for `logits`."""
    return from_code_points(_decide_gaps(text, to_code_points(text), logits, rules, threshold, separator)[2])


def segment_texts(
    texts: list[str], logits: NDArray[np.float32], rules: Rules, threshold: float
) -> list[Segmentation]:
    """Segment `texts` in one vectorized pass.

    `logits` holds, for each character of the texts joined by line feeds, the logit of a boundary
    before it.
    """
    joined_text = "\n".join(texts)
    codes = to_code_points(joined_text)
    decisions, logits, _, evidence = _decide_gaps(joined_text, codes, logits, rules, threshold, " ")
    probabilities, starts, ends = (
        to_probabilities(logits),
        np.empty(len(codes), np.intp),
        np.empty(len(codes), np.intp),
    )
    word_count = _write_spans.run(codes, CLASS_TABLE.offset_values, decisions, probabilities, starts, ends)
    cuts, rule_ids = (decisions & _ONE).view(bool), decisions >> _ONE

    offsets = list(accumulate([len(text) + 1 for text in texts], initial=0))
    first_word_indices = starts[:word_count].searchsorted(offsets).tolist()
    results = []
    for text, offset, first, last in zip(
        texts, offsets, first_word_indices, first_word_indices[1:], strict=False
    ):
        gaps = slice(offset + 1, offset + len(text))
        spans = starts[first:last] - offset, ends[first:last] - offset
        gap_evidence = None if evidence is None else evidence[gaps]
        results.append(
            Segmentation(text, *spans, probabilities[gaps], cuts[gaps], rule_ids[gaps], gap_evidence)
        )
    return results
