"""Run the grid's experiments that have no record yet. Several processes can run in parallel."""

import argparse
import time
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path

from filelock import FileLock, Timeout

from experiments.configurations import PARTS, PEOPLES_DAILY, ExperimentConfig, Grid
from experiments.records import RESULTS_PATH, append_record, read_records
from experiments.runner import Runner
from wbd.cli.process import exit_on_user_error, tune_process
from wbd.errors import WbdError

WORK_DIRECTORY = Path("outputs", "experiments")


def run_experiments(configs: Iterable[ExperimentConfig], runner: Runner, results: Path) -> int:
    """Return the number of experiments that could not run, after printing the reason for each."""
    skipped_count = 0
    for config in dict.fromkeys(configs):
        try:
            with FileLock(runner.work / "locks" / config.name, blocking=False):
                if config in read_records(results):
                    continue
                start = time.perf_counter()
                append_record(results, config, runner.run(config), time.perf_counter() - start)
                print(f"done     {config.name} in {time.perf_counter() - start:.0f} s", flush=True)
        except Timeout:
            pass  # Another process holds the lock.
        except WbdError as error:
            print(f"not run  {config.name}: {error}", flush=True)
            skipped_count += 1
    return skipped_count


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.grid", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--seeds", nargs="+", type=int)
    add("--sizes", nargs="+", type=int, help="training words for Table 5 and its baselines")
    add("--recipes", nargs="+", choices=Grid.recipes, help="for Table 5")
    add("--schemes", nargs="+", choices=Grid.schemes)
    add("--encoders", nargs="+", help=f"for Table 6 (default: {' '.join(Grid.encoders)})")
    add("--peoples_daily", type=Path, metavar="FILE", help="train on this file in place of PKU's")
    add("--treebanks", type=Path, metavar="DIR", help="the directory of the Japanese and Thai CoNLL-U files")
    add("--news_words", type=int, help="a sample of the news corpus, in place of all of it")
    add(
        "--warm_model",
        metavar="MODEL",
        help="the general model that the parts questions and raw_text start from",
    )
    add("--endpoint", metavar="URL", help="an OpenAI-compatible server; its key goes in WBD_CHAT_KEY")
    add("--chat_model", help="the model's name on that server")
    add("--chat_whole", action="store_true", help="send it the whole HKCC test set, not only 50 sentences")
    add("--num_threads", type=int)
    add("--results", type=Path, default=RESULTS_PATH)
    args = parser.parse_args()
    if bool(args.endpoint) != bool(args.chat_model):
        parser.error("--endpoint and --chat_model go together")
    args.news = PEOPLES_DAILY if args.peoples_daily else None
    grid = Grid(**{option.name: value for option in fields(Grid) if (value := getattr(args, option.name))})
    tune_process(args.num_threads)
    with exit_on_user_error("experiments"):
        configs = (config for part in args.parts for config in getattr(grid, part)())
        runner = Runner(WORK_DIRECTORY, args.peoples_daily, args.endpoint, args.treebanks)
        if skipped_count := run_experiments(configs, runner, args.results):
            print(f"{skipped_count} experiments were not run; the tables will mark them.")


if __name__ == "__main__":
    main()
