"""Timing and printing for the benchmarks."""

import random
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile

from experiments.markdown import format_table
from experiments.records import describe_hardware

WBD = Path(sys.executable).with_name("wbd")


def sample_texts(texts: list[str], character_count: int) -> list[str]:
    """Sample `texts` with replacement until the sample has at least `character_count` characters."""
    generator, sampled_texts = random.Random(0), []
    while character_count > 0:
        sampled_texts.append(generator.choice(texts))
        character_count -= len(sampled_texts[-1])
    return sampled_texts


def measure_seconds(jobs: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Return each job's median seconds. Jobs are interleaved, so that system load affects all equally."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: median(durations) for name, durations in times.items()}


def run_command(*command: str | Path) -> tuple[float, float]:
    """Run `command` and return its elapsed seconds and peak memory in MB. Requires GNU time."""
    # A direct child process would inherit this process's peak resident set size.
    with NamedTemporaryFile("r") as memory_report:
        start = time.perf_counter()
        process = subprocess.run(
            ["time", "-f", "%M", "-o", memory_report.name, *command], capture_output=True, text=True
        )
        if process.returncode:
            raise RuntimeError(process.stderr)
        return time.perf_counter() - start, int(memory_report.read()) / 1024


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(format_table(headings, rows), end="\n\n", flush=True)


def print_hardware() -> None:
    print(", ".join(f"{name}: {value}" for name, value in describe_hardware().items()), end="\n\n")
