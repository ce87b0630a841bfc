"""F1 from 3,000 training words on the five corpora, with and without LoRA, and what the rules change."""

import argparse
from pathlib import Path
from statistics import fmean

from benchmarks.common import print_table
from experiments.configurations import SEEDS, ExperimentConfig, Grid
from experiments.grid import WORK_DIRECTORY, run_experiments
from experiments.paper import CORPORA
from experiments.records import read_records
from experiments.runner import Runner
from wbd.cli.process import tune_process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS[:1])
    parser.add_argument(
        "--results",
        type=Path,
        default=Path("outputs", "accuracy.jsonl"),
        help="runs found here are not repeated",
    )
    args = parser.parse_args()
    grid = Grid(seeds=tuple(args.seeds), sizes=(3000,), recipes=("plain",), schemes=("wbd",))
    systems = {
        "Plain recipe": list(grid.table5()),
        "LoRA": list(grid.lora()),
        "jieba": [ExperimentConfig("jieba", c) for c in CORPORA],
    }
    tune_process()
    if run_experiments(
        (config for configs in systems.values() for config in configs), Runner(WORK_DIRECTORY), args.results
    ):
        raise SystemExit(1)
    records = read_records(args.results)

    def format_row(name: str, configs: list[ExperimentConfig], rules: bool = True) -> list[str]:
        tests = [
            [records[config]["tests"][corpus] for config in configs if config.corpus == corpus]
            for corpus in CORPORA
        ]
        scores = [
            fmean(test["sighan"]["f1"] if rules else test["f1_without_rules"] for test in runs)
            for runs in tests
        ]
        return [name, *(f"{100 * score:.2f}" for score in (*scores, fmean(scores)))]

    rows = [format_row(name, configs) for name, configs in systems.items()]
    rows.insert(1, format_row("The same models, rules off", systems["Plain recipe"], rules=False))
    print_table(["F1", *CORPORA, "Mean"], rows)


if __name__ == "__main__":
    main()
