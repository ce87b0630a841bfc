"""`wbd score`: evaluate segmented files against a gold file."""

import json
from argparse import Namespace
from typing import Any

from wbd.cli.output import require_standard_output
from wbd.errors import WbdError
from wbd.evaluation.error_analysis import ERROR_KINDS, find_errors, find_exclusive_oov_words
from wbd.evaluation.metrics import METRIC_LABELS, format_percentage
from wbd.text.formats import numbered_sentences
from wbd.text.spaces import count_spaces, has_space_examples
from wbd_metric.scoring import CharacterMismatchError, score, split_words

_SCORE_LABELS = METRIC_LABELS | {"iv_recall": "IV recall", "oov_rate": "OOV rate"}
_HEADINGS = ERROR_KINDS | {"oov": "OOV words found"}


class _SegmentedFile:
    def __init__(self, path: str, **options: Any) -> None:
        """Read `path`, passing `options` to `numbered_sentences`."""
        numbered_rows = numbered_sentences(path, **options)
        self.encoding = options["encoding"]
        self.path = path
        self.sentences = [sentence for _, sentence in numbered_rows]
        self.line_numbers = [line for line, _ in numbered_rows]
        self.words = [split_words(sentence.words) for _, sentence in numbered_rows]


def _evaluate_system(
    gold: _SegmentedFile, system: _SegmentedFile, vocabulary: set[str] | None, protocol: str
) -> dict[str, Any]:
    # Compare the common prefix first, so that a missing line is reported as a mismatch at its location.
    common_count = min(len(gold.words), len(system.words))
    try:
        result = score(system.words[:common_count], gold.words[:common_count], vocabulary, protocol)
    except CharacterMismatchError as error:
        locations = " and ".join(f"{file.path}:{file.line_numbers[error.index]}" for file in (system, gold))
        hint = ""
        if gold.encoding or system.encoding:
            hint = (
                f"; {system.path} was read as {system.encoding or 'utf-8'}: if that is wrong, "
                "pass --predicted-encoding (`wbd segment` writes utf-8)"
            )
        raise WbdError(f"{locations}: {error}{hint}") from None
    if len(gold.words) != len(system.words):
        raise WbdError(
            f"{system.path} has {len(system.words):,} sentences and {gold.path} has {len(gold.words):,}"
        )
    return result


def _summarize_errors(
    gold: _SegmentedFile,
    system: _SegmentedFile,
    other: _SegmentedFile | None,
    vocabulary: set[str] | None,
    limit: int,
) -> dict[str, Any]:
    counters = find_errors(gold.words, system.words, other.words if other else None)
    if other and vocabulary is not None:
        counters["oov"] = find_exclusive_oov_words(gold.words, system.words, other.words, vocabulary)
    summaries = {kind: counter.summarize(limit) for kind, counter in counters.items()}
    for summary in summaries.values():
        for item in summary["commonest"]:
            item["line"] = gold.line_numbers[item.pop("sentence")]
    return summaries


def _print_result(result: dict[str, Any], heading_suffix: str) -> None:
    for name, label in _SCORE_LABELS.items():
        if result[name] is not None:
            print(f"{label:11}{format_percentage(result[name]):>6}")
    print(
        "{correct_words:,} words right, of {predicted_words:,} predicted and {gold_words:,} gold".format(
            **result
        )
    )
    for kind, summary in result.get("errors", {}).items():
        print(f"\n{_HEADINGS[kind]}{heading_suffix}: {summary['total']:,}")
        for item in summary["commonest"]:
            change = item["gold"] if kind == "oov" else f"{item['gold']} -> {item['predicted']}"
            print(f"{item['count']:6}  {change}    (line {item['line']}: {item['example']})")


def _read_predictions(path: str, args: Namespace, gold: _SegmentedFile) -> _SegmentedFile:
    return _SegmentedFile(
        path,
        encoding=args.predicted_encoding or args.encoding,
        encoding_option="--predicted-encoding",
        file_format=args.predicted_format,
        format_option="--predicted-format",
        require_segmented=False,
        spaced_words=count_spaces(gold.sentences)[0] > 0,
    )


def _read_vocabulary(path: str, args: Namespace, gold: _SegmentedFile) -> set[str]:
    # --encoding does not apply: nothing is compared with this file, so a wrong decoding is undetectable.
    vocabulary_file = _SegmentedFile(
        path,
        encoding=args.vocabulary_encoding,
        encoding_option="--vocabulary-encoding",
        file_format=args.vocabulary_format,
        format_option="--vocabulary-format",
        require_segmented=False,
        spaced_words=has_space_examples(gold.sentences),
        word_list=True,
    )
    return {word for words in vocabulary_file.words for word in words}


def run(args: Namespace) -> None:
    require_standard_output()
    gold = _SegmentedFile(
        args.gold, encoding=args.encoding, file_format=args.file_format, format_option="--file-format"
    )
    systems = [_read_predictions(path, args, gold) for path in (args.predicted, args.compare) if path]
    vocabulary = _read_vocabulary(args.vocabulary, args, gold) if args.vocabulary else None
    results = [_evaluate_system(gold, system, vocabulary, args.protocol) for system in systems]
    if args.errors is not None or args.compare:
        limit = 10 if args.errors is None else args.errors
        for system, result in zip(systems, results, strict=True):
            other = next((candidate for candidate in systems if candidate is not system), None)
            result["errors"] = _summarize_errors(gold, system, other, vocabulary, limit)
    if args.json:
        print(json.dumps(results[0] | ({"compare": results[1]} if args.compare else {}), ensure_ascii=False))
    elif args.compare:
        for system, result in zip(systems, results, strict=True):
            print(f"== {system.path}")
            _print_result(result, " by this system only")
            print()
    else:
        _print_result(results[0], "")
