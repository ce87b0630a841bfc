"""Compare the ready model `zh` with rjieba, THULAC and pkuseg: accuracy, start-up time and speed."""

import argparse
import io
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from statistics import fmean, median
from tempfile import TemporaryDirectory

from benchmarks.common import measure_seconds, print_hardware, print_table
from wbd import Segmenter
from wbd.models.loading import load_ready_model
from wbd_dataset.corpora import load_split
from wbd_metric.scoring import score

CORPORA = ("WEIBO", "AMTTL", "PT", "EvaHan", "PKU", "MSR", "AS", "CITYU")
SYSTEMS = ("zh", "rjieba", "thulac", "pkuseg")
PARTS = ("accuracy", "startup", "speed")
STARTUP_CALL_COUNT = 100
# Each program defines `segment`. Imports and model loading count as start-up.
STARTUP_PROGRAMS = {
    "zh": "from wbd import Segmenter; segment = Segmenter.from_pretrained('zh').segment",
    "rjieba": "from rjieba import cut as segment",
}
_TIMED_PROGRAM = """
import sys, time
start = time.perf_counter()
{setup}
segment(sys.argv[1])
print(time.perf_counter() - start)
for text in sys.argv[2:]:
    segment(text)
print(time.perf_counter() - start)
"""

type BatchFunction = Callable[[list[str]], list[list[str]]]


def load_system(name: str, pkuseg_model: str) -> BatchFunction:
    """Return the system's function from texts to words. Raises ModuleNotFoundError if it is not installed."""
    match name:
        case "zh":
            return Segmenter(load_ready_model(), threads=1).segment_batch
        case "rjieba":
            segment = import_module("rjieba").cut
        case "pkuseg":
            segment = import_module("spacy_pkuseg").pkuseg(pkuseg_model).cut
        case _:
            with redirect_stdout(io.StringIO()):
                thulac = import_module("thulac").thulac(seg_only=True)
            return lambda texts: [thulac.cut(text, text=True).split() for text in texts]
    return lambda texts: [segment(text) for text in texts]


def benchmark_accuracy(systems: dict[str, BatchFunction]) -> None:
    test_splits = [load_split(corpus.lower(), "test") for corpus in CORPORA]
    rows = []
    for name, segment_batch in systems.items():
        f1_scores = [
            100 * score(segment_batch([row.text for row in split]), [row.words for row in split])["f1"]
            for split in test_splits
        ]
        rows.append([name, *(f"{f1:.1f}" for f1 in (*f1_scores, fmean(f1_scores)))])
    print_table(["Strict F1, no labels", *CORPORA, "Mean"], rows)


def measure_startup(setup: str, texts: list[str]) -> list[float]:
    """Return a new process's seconds to its first answer and to its last, with an empty Numba cache."""
    with TemporaryDirectory() as directory:
        # The empty working directory has no local `zh` that could override the bundled one.
        output = subprocess.check_output(
            [sys.executable, "-c", _TIMED_PROGRAM.format(setup=setup), *texts],
            env=os.environ | {"NUMBA_CACHE_DIR": directory},
            cwd=directory,
        )
    return [float(line) for line in output.split()]


def benchmark_startup(system_names: list[str], texts: list[str]) -> None:
    rows = []
    for name in filter(STARTUP_PROGRAMS.__contains__, system_names):
        runs = [measure_startup(STARTUP_PROGRAMS[name], texts[:STARTUP_CALL_COUNT]) for _ in range(5)]
        rows.append([name, *(f"{median(seconds):.2f}" for seconds in zip(*runs, strict=True))])
    print_table(["Seconds from a cold process", "First answer", f"First {STARTUP_CALL_COUNT} calls"], rows)


def benchmark_speed(systems: dict[str, BatchFunction], texts: list[str]) -> None:
    jobs = {name: partial(function, texts) for name, function in systems.items() if name in ("zh", "rjieba")}
    character_count = sum(map(len, texts))
    # The median excludes the first round, which compiles the kernels.
    rows = [
        [name, f"{character_count / seconds / 1e6:.2f}"]
        for name, seconds in measure_seconds(jobs, rounds=9).items()
    ]
    print_table(["Lists of words, one thread", "Million characters a second"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--pkuseg-model",
        metavar="MODEL",
        help="for spacy-pkuseg, which has none: pkuseg/models/default from pkuseg's source distribution, "
        "or the name of a model to download",
    )
    args = parser.parse_args()
    print_hardware()
    systems = {}
    for name in args.systems:
        if name == "pkuseg" and not args.pkuseg_model:
            print("skipped pkuseg: it needs --pkuseg-model", file=sys.stderr)
            continue
        try:
            systems[name] = load_system(name, args.pkuseg_model)
        except ModuleNotFoundError as error:
            print(f"skipped {name}: {error}", file=sys.stderr)
    texts = [sentence.text for sentence in load_split("weibo", "test")]
    if "accuracy" in args.parts:
        benchmark_accuracy(systems)
    if "startup" in args.parts:
        benchmark_startup(list(systems), texts)
    if "speed" in args.parts:
        benchmark_speed(systems, texts)


if __name__ == "__main__":
    main()
