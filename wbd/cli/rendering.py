"""The --jsonl and --explain output of `wbd segment`, in chunks, so that a long line needs little memory."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from wbd.text.rules import Rule
from wbd.text.segmentation import Segmentation

_CHUNK_SIZE = 4096
_RULE_NAMES = {rule.value: rule.name.lower() for rule in Rule}
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def _iterate_slices(length: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK_SIZE) for start in range(0, length, _CHUNK_SIZE))


def _get_spans(result: Segmentation, part: slice) -> list[tuple[int, int]]:
    return list(zip(result.starts[part].tolist(), result.ends[part].tolist(), strict=True))


def _get_words(result: Segmentation, part: slice) -> list[str]:
    return [result.text[start:end] for start, end in _get_spans(result, part)]


def _get_gaps(result: Segmentation, part: slice) -> Iterator[tuple[int, float, bool, str, float]]:
    """Each gap's offset, probability, decision and rule, and the lexicon's evidence unless a rule applies."""
    columns = [column[part].tolist() for column in (result.probabilities, result.cuts, result.rules)]
    evidence = result.lexicon_evidence
    columns.append([0.0] * len(columns[0]) if evidence is None else evidence[part].tolist())
    for offset, (probability, cut, rule, logit) in enumerate(zip(*columns, strict=True), part.start + 1):
        if logit and rule == Rule.MODEL:
            yield offset, probability, cut, "lexicon", logit
        else:
            yield offset, probability, cut, _RULE_NAMES[rule], 0.0


def render_json(result: Segmentation, explain: bool) -> Iterator[str]:
    """One JSON object and a line feed."""
    word_count, confidences = len(result.starts), np.round(result.confidences, 4)
    arrays: dict[str, tuple[int, Callable[[slice], list[Any]]]] = {
        "words": (word_count, lambda part: _get_words(result, part)),
        "spans": (word_count, lambda part: _get_spans(result, part)),
        "confidence": (word_count, lambda part: confidences[part].tolist()),
    }
    if explain:
        arrays["gaps"] = (
            len(result.cuts),
            lambda part: [
                {"offset": offset, "probability": round(probability, 4), "cut": cut, "rule": rule}
                | ({"evidence": round(evidence, 4)} if evidence else {})
                for offset, probability, cut, rule, evidence in _get_gaps(result, part)
            ],
        )
    if len(result.text) <= _CHUNK_SIZE:
        values = {key: get_items(slice(0, None)) for key, (_, get_items) in arrays.items()}
        yield _encode({"text": result.text} | values) + "\n"
        return
    yield f'{{"text": {_encode(result.text)}'
    for key, (length, get_items) in arrays.items():
        yield f', "{key}": ['
        for part in _iterate_slices(length):
            yield ", " * bool(part.start) + _encode(get_items(part))[1:-1]
        yield "]"
    yield "}\n"


def render_explanation(result: Segmentation, separator: str) -> Iterator[str]:
    """A line of words, then a line for each gap."""
    for part in _iterate_slices(len(result.starts)):
        yield separator * bool(part.start) + separator.join(_get_words(result, part))
    yield "\n"
    text = result.text
    for part in _iterate_slices(len(result.cuts)):
        yield "".join(
            f"  {probability:.3f}  {'cut' if cut else 'join':4}  {rule:11}  "
            f"{text[offset - 1]!r} {text[offset]!r}{f'  {evidence:+.1f}' if evidence else ''}\n"
            for offset, probability, cut, rule, evidence in _get_gaps(result, part)
        )
