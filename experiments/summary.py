"""Statistics computed from records: means over seeds, bootstrap intervals and break-even sizes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from experiments.configurations import ALL_SIZES, NEWS, ExperimentConfig, configure_training
from experiments.paper import CORPORA
from experiments.records import Record

RESAMPLE_COUNT = 10_000

# One test set's results, by seed.
Runs = dict[int, Record]


@dataclass(frozen=True)
class Results:
    records: dict[ExperimentConfig, Record]

    def get_runs(self, config: ExperimentConfig, test: str | None = None) -> Runs:
        """Return the results by seed on the test set `test`, which defaults to `config.corpus`."""
        name = test or config.corpus
        matching_configs = (
            candidate for candidate in self.records if replace(candidate, seed=config.seed) == config
        )
        return {
            match.seed: self.records[match]["tests"][name]
            for match in matching_configs
            if name in self.records[match].get("tests", {})
        }

    def get_corpus_runs(self, config: ExperimentConfig) -> list[Runs]:
        """Return the runs for each of CORPORA: transfer if `config.corpus` is in NEWS, else in-domain."""
        return [
            self.get_runs(config if config.corpus in NEWS else replace(config, corpus=corpus), corpus)
            for corpus in CORPORA
        ]

    def get_small_sample_runs(self, scheme: str, words: int, recipe: str) -> list[Runs]:
        return self.get_corpus_runs(configure_training(scheme, CORPORA[0], words, 0, recipe))

    def get_transfer_configs(self) -> list[ExperimentConfig]:
        """Return the distinct WBD configurations trained on a NEWS corpus, with `seed` set to 0."""
        configs = (
            replace(config, seed=0)
            for config in self.records
            if config.corpus in NEWS and config.system == "wbd"
        )
        return sorted(
            set(configs),
            key=lambda config: (str(config.model).lower(), config.corpus, config.words or np.inf),
        )

    def get_learning_curve(self, config: ExperimentConfig, corpus: str | None) -> dict[int, list[float]]:
        """Return strict F1 per seed by training size, on `corpus` or, if None, averaged over CORPORA."""
        runs_by_size = {size: self.get_corpus_runs(replace(config, words=size)) for size in ALL_SIZES}
        selected_runs = {
            size: [runs[CORPORA.index(corpus)]] if corpus else runs for size, runs in runs_by_size.items()
        }
        return {size: scores for size, runs in selected_runs.items() if (scores := average_by_seed(runs))}


def find_common_seeds(groups: Sequence[Runs]) -> list[int]:
    return sorted(set.intersection(*(set(runs) for runs in groups)))


def average_by_seed(corpora: Sequence[Runs], protocol: str = "sighan", metric: str = "f1") -> list[float]:
    """Return `metric` in %, averaged over `corpora`, for each seed that they have in common."""
    rows = ([runs[seed][protocol][metric] for runs in corpora] for seed in find_common_seeds(corpora))
    return [100 * float(np.mean(row)) for row in rows if None not in row]


def _compute_f1(blocks: list[list[int]], weights: NDArray[Any]) -> NDArray[np.float64]:
    correct, predicted, gold = (weights @ np.array(blocks)).T
    return 200 * correct / np.maximum(predicted + gold, 1)


def bootstrap_difference(first: Sequence[Runs], second: Sequence[Runs]) -> tuple[float, float, float] | None:
    """Strict F1 of `first` minus `second` in points, and its 95% interval, as a mean over corpora.

    A paired bootstrap: both systems get the same resample of each test set's blocks, and of the seeds.
    """
    if not (seeds := find_common_seeds([*first, *second])):
        return None
    generator = np.random.default_rng(0)

    def draw_sample_counts(count: int) -> NDArray[np.int64]:
        """Return each item's count in each resample. Row 0 is the original sample."""
        return np.vstack(
            [np.ones(count, dtype=int), generator.multinomial(count, [1 / count] * count, RESAMPLE_COUNT)]
        )

    # All corpora share one resample of seeds, because a transfer model is evaluated on all of them.
    seed_weights, corpus_differences = draw_sample_counts(len(seeds)), []
    for first_runs, second_runs in zip(first, second, strict=True):
        block_weights = draw_sample_counts(len(first_runs[seeds[0]]["blocks"]))
        seed_differences = np.array(
            [
                _compute_f1(first_runs[seed]["blocks"], block_weights)
                - _compute_f1(second_runs[seed]["blocks"], block_weights)
                for seed in seeds
            ]
        )
        corpus_differences.append((seed_differences.T * seed_weights).mean(axis=1))
    mean = np.mean(corpus_differences, axis=0)
    low, high = np.percentile(mean[1:], [2.5, 97.5])
    return float(mean[0]), float(low), float(high)


def interpolate_word_count(curve: dict[int, list[float]], target: float) -> float:
    """Return the training size at which `curve` first reaches `target`, interpolated on a log scale.

    Return 0 if the smallest size reaches `target`, and infinity if no size does.
    """
    points = [(size, float(np.mean(scores))) for size, scores in sorted(curve.items())]
    if points[0][1] >= target:
        return 0
    for (lower_size, low), (upper_size, high) in pairwise(points):
        if high >= target:
            return lower_size * (upper_size / lower_size) ** ((target - low) / (high - low))
    return float("inf")
