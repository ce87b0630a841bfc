"""The tables and the plot of docs/fewer-labels.md, computed from the result records."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from experiments.configurations import ExperimentConfig, configure_training
from experiments.markdown import format_table
from experiments.paper import CORPORA
from experiments.summary import Results, Runs, average_by_seed, bootstrap_difference
from experiments.tables import COLUMNS, NOT_RUN, format_strict_row
from experiments.teaching import QUESTIONS, ROUNDS

_ANSWER_COUNTS = range(0, ROUNDS * QUESTIONS + 1, QUESTIONS)


def _get_step_runs(results: Results, system: str, step: str) -> list[Runs]:
    """Return the runs at `step` for each of CORPORA, for the most recently recorded warm-start model."""
    matching_configs = (
        config for config in reversed(results.records) if config.system == system and config.corpus in CORPORA
    )
    config = next(matching_configs, ExperimentConfig(system, ""))
    return [results.get_runs(replace(config, corpus=corpus), step) for corpus in CORPORA]


def _collect_3000_word_steps(results: Results) -> dict[str, list[Runs]]:
    return {
        "3,000 words": results.get_small_sample_runs("wbd", 3000, "plain"),
        "+ warm start": _get_step_runs(results, "raw_text", "labels"),
        "+ masked LM, where chosen": _get_step_runs(results, "raw_text", "masked LM"),
        "+ self-training": _get_step_runs(results, "raw_text", "self-training"),
    }


def _collect_1000_word_steps(results: Results) -> dict[str, list[Runs]]:
    rounds = {
        f"+ {n:,} answers" if n else "1,000 words, warm start": _get_step_runs(
            results, "questions", f"{n} answers"
        )
        for n in _ANSWER_COUNTS
    }
    return rounds | {
        "Exported, and trained by `run_wbd.py`": _get_step_runs(results, "questions+raw_text", "labels"),
        "+ masked LM, where chosen": _get_step_runs(results, "questions+raw_text", "masked LM"),
        "+ self-training": _get_step_runs(results, "questions+raw_text", "self-training"),
    }


def _format_step_rows(steps: dict[str, list[Runs]]) -> Iterator[list[str]]:
    previous_runs = None
    for name, corpus_runs in steps.items():
        gain = bootstrap_difference(corpus_runs, previous_runs) if previous_runs else None
        yield [
            name,
            *format_strict_row(corpus_runs),
            "{:+.2f} ({:+.2f} to {:+.2f})".format(*gain) if gain else "",
        ]
        previous_runs = corpus_runs


def _make_gain_formatter(
    collect_steps: Callable[[Results], dict[str, list[Runs]]],
) -> Callable[[Results], str]:
    return lambda results: format_table(
        ["Word F1", *COLUMNS, "Gain over the row above"], _format_step_rows(collect_steps(results))
    )


def format_calibration_table(results: Results) -> str:
    models = {
        "1,000 words": _get_step_runs(results, "questions", "0 answers"),
        "1,000 words and 1,000 answers": _get_step_runs(
            results, "questions", f"{_ANSWER_COUNTS[-1]} answers"
        ),
        "3,000 words": _get_step_runs(results, "raw_text", "labels"),
        "3,000 words and raw text": _get_step_runs(results, "raw_text", "self-training"),
    }

    def format_cell(corpora: list[Runs]) -> str:
        runs = [run for runs_by_seed in corpora for run in runs_by_seed.values()]
        metrics = ("calibration_error", "errors_in_doubt")
        return (
            "{:.1f} / {:.0f}".format(*(100 * fmean(r[metric] for r in runs) for metric in metrics))
            if all(corpora)
            else NOT_RUN
        )

    return format_table(
        ["Warm start, then", *COLUMNS],
        (
            [name, *(format_cell([r]) for r in corpus_runs), format_cell(corpus_runs)]
            for name, corpus_runs in models.items()
        ),
    )


def plot_active_learning_curves(results: Results, path: Path) -> None:
    """Plot F1 against labeled gaps. Word counts are converted with the corpora's mean gaps per word."""
    counts = [
        results.records.get(ExperimentConfig("statistics", c, variant="train"), {}).get("counts")
        for c in CORPORA
    ]
    gaps_per_word = fmean(count[1] / count[0] for count in counts if count) if any(counts) else 1.0
    cold_start_curve = results.get_learning_curve(configure_training("wbd", CORPORA[0], None, 0), None)
    active_learning_curve = {
        1000 * gaps_per_word + n: average_by_seed(_get_step_runs(results, "questions", f"{n} answers"))
        for n in _ANSWER_COUNTS
    }
    warm_start_curve = {
        1000 * gaps_per_word: active_learning_curve[1000 * gaps_per_word],
        3000 * gaps_per_word: average_by_seed(_get_step_runs(results, "raw_text", "labels")),
    }
    self_training_systems = {
        max(active_learning_curve): "questions+raw_text",
        3000 * gaps_per_word: "raw_text",
    }
    lines = {
        "Random sentences": (
            {words * gaps_per_word: scores for words, scores in cold_start_curve.items()},
            "o-",
            "#777777",
        ),
        "Random sentences, warm start": (warm_start_curve, "o-", "#e69f00"),
        "1,000 words, then doubtful gaps; warm start": (active_learning_curve, "o-", "#0072b2"),
        "The same, with raw text": (
            {
                n: average_by_seed(_get_step_runs(results, s, "self-training"))
                for n, s in self_training_systems.items()
            },
            "*",
            "#009e73",
        ),
    }
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for label, (curve, style, color) in lines.items():
        points = {gaps: fmean(scores) for gaps, scores in curve.items() if scores}
        axes.plot(
            list(points),
            list(points.values()),
            style,
            color=color,
            label=label,
            markersize=5 + 9 * (style == "*"),
        )
    ticks = [500, 1000, 2000, 5000, 10_000, 30_000]
    axes.set(xscale="log", xlabel="Gaps labelled", ylabel="Word F1, %, mean of five corpora")
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)


SECTIONS = {
    "three_thousand": _make_gain_formatter(_collect_3000_word_steps),
    "thousand": _make_gain_formatter(_collect_1000_word_steps),
    "calibration": format_calibration_table,
}
