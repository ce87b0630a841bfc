"""The messages that a run shows its user."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from wbd.evaluation.metrics import METRIC_LABELS, format_percentage

if TYPE_CHECKING:
    from transformers import TrainingArguments

    from wbd.training.pipeline import RunResult

type Reporter = Callable[[str], object]

_EXAMPLE_COUNT = 3
_MIN_EXAMPLE_WORDS, _MAX_EXAMPLE_WORDS = 8, 16


def discard_message(message: str) -> None:
    """The `Reporter` of a silent run."""


def format_plan(args: TrainingArguments, data_summary: dict[str, Any]) -> str:
    duration = f"{args.max_steps} steps" if args.max_steps > 0 else f"{args.num_train_epochs:g} epochs"
    units = {"words": "words", "gaps": "single gaps", "raw_characters": "raw characters"}
    amounts = " and ".join(
        f"{data_summary[key]:,} {unit}" for key, unit in units.items() if data_summary.get(key)
    )
    return (
        f"Training on {amounts}: {duration}, batch {args.train_batch_size}, learning rate "
        f"{args.learning_rate:.2g}, {args.world_size} x {args.device.type}{', bf16' * args.bf16}."
    )


def format_result(result: RunResult) -> str:
    """A few test predictions beside their gold words, then the metrics of each split."""
    if not result.predictions:
        return "\nNo scores: no fully labeled sentences were held out. --test_file would give some."
    lines = [*_format_examples(result), f"\nScores in %, on {result.data.test_origin}:"]
    labels = METRIC_LABELS | {"calibration_error": "Calibration error"}
    for split in result.predictions:
        values = (
            f"{label} {format_percentage(result.metrics[f'{split}_{name}'])}"
            for name, label in labels.items()
        )
        lines.append(f"  {split}: {'  '.join(values)}  ({result.metrics[f'{split}_gold_words']:,} words)")
    return "\n".join(lines)


def _format_examples(result: RunResult) -> Iterator[str]:
    pairs = sorted(
        zip(result.predictions.get("test", []), result.data.splits.get("test", []), strict=True),
        key=lambda pair: not _MIN_EXAMPLE_WORDS <= len(pair[0].starts) <= _MAX_EXAMPLE_WORDS,
    )
    separator = result.separator.replace("\t", " | ")
    for prediction, reference in pairs[:_EXAMPLE_COUNT]:
        yield f"\n  model  {separator.join(prediction.words[:_MAX_EXAMPLE_WORDS])}"
        yield f"  gold   {separator.join(reference.words[:_MAX_EXAMPLE_WORDS])}"
