"""Compare the distilled model with jieba, rjieba and LTP, using the experiments' `distill` models."""

import argparse
import logging
import os
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean, harmonic_mean
from tempfile import TemporaryDirectory

import jieba
import rjieba
from matplotlib.figure import Figure
from transformers import pipeline

from benchmarks.common import WBD, measure_seconds, print_hardware, print_table, run_command, sample_texts
from experiments.baselines import train_ltp
from experiments.distill_table import collect_system_runs, get_distillation_config
from experiments.grid import WORK_DIRECTORY
from experiments.paper import CORPORA
from experiments.records import RESULTS_PATH, read_records
from experiments.summary import Results, average_by_seed
from experiments.tables import DISPLAY_NAMES
from wbd import Segmenter
from wbd.data.sampling import sample_words
from wbd_dataset.corpora import load_split
from wbd_metric.scoring import score

STUDENT_LABEL = "Small model"
# (test corpus, training corpus of the model) for each case. The WEIBO model is the largest.
TEXTS = {DISPLAY_NAMES[corpus]: (corpus, corpus) for corpus in CORPORA} | {
    "PKU news": ("pku", "weibo"),
    "MSR news": ("msr", "weibo"),
}
SegmentFunction = Callable[[str], object]


def get_model_directory(corpus: str, kind: str = "small") -> Path:
    return WORK_DIRECTORY / get_distillation_config(corpus).name / kind


def load_test_texts(corpus: str) -> list[str]:
    return [sentence.text for sentence in load_split(corpus, "test")]


def segment_each(segment: SegmentFunction, texts: list[str]) -> list[object]:
    return [segment(text) for text in texts]


def load_baselines(corpus: str) -> dict[str, SegmentFunction]:
    ltp = train_ltp(sample_words(load_split(corpus, "train"), 3000, 42))
    return {"jieba": jieba.lcut, "LTP's perceptron": ltp.predict, "rjieba": rjieba.cut}


def benchmark_python_api() -> dict[str, float]:
    """Print throughput and latency. Return each system's characters per second over CORPORA."""
    speeds, batch_rows, latency_rows = {}, [], []
    for case, (corpus, train_corpus) in TEXTS.items():
        texts, baselines = load_test_texts(corpus), load_baselines(train_corpus)
        student = Segmenter.from_pretrained(get_model_directory(train_corpus), threads=1)
        jobs = {name: partial(segment_each, segment, texts) for name, segment in baselines.items()}
        times = measure_seconds(jobs | {STUDENT_LABEL: partial(student.segment_batch, texts)}, rounds=9)
        speeds[corpus] = {name: sum(map(len, texts)) / seconds for name, seconds in times.items()}
        ratios = [
            f"{times[name] / times[STUDENT_LABEL]:.{digits}f}x"
            for name, digits in (("jieba", 0), ("rjieba", 2))
        ]
        batch_rows.append([case, *(f"{speed / 1e6:.2f}" for speed in speeds[corpus].values()), *ratios])
        sentences = [text[:20] for text in texts if len(text) >= 15]
        segment_functions = baselines | {STUDENT_LABEL: student.segment}
        times = measure_seconds(
            {name: partial(segment_each, segment, sentences) for name, segment in segment_functions.items()},
            rounds=9,
        )
        microseconds = (f"{1e6 * seconds / len(sentences):.1f}" for seconds in times.values())
        latency_rows.append([case, *microseconds, f"{times['jieba'] / times[STUDENT_LABEL]:.1f}x"])
    print_table(
        ["Lists of words, million characters a second", *times, "Against jieba", "Against rjieba"], batch_rows
    )
    print_table(["15 to 20 characters a call, in microseconds", *times, "Against jieba"], latency_rows)
    return {name: harmonic_mean([speeds[corpus][name] for corpus in CORPORA]) for name in times}


def benchmark_command_line(work_directory: Path) -> None:
    input_path, output_path, baseline_script = (
        work_directory / "in.txt",
        work_directory / "out.txt",
        Path(__file__).with_name("peer.py"),
    )
    wbd_command: list[str | Path] = [
        WBD,
        "segment",
        get_model_directory("weibo"),
        input_path,
        "-o",
        output_path,
    ]
    commands: dict[str, list[str | Path]] = {
        name: [sys.executable, baseline_script, name, input_path, output_path] for name in ("jieba", "rjieba")
    }
    commands |= {"`wbd segment`, one thread": [*wbd_command, "--threads", "1"], "All cores": wbd_command}
    corpus_bytes = "".join(
        f"{text}\n" for corpus, _ in TEXTS.values() for text in load_test_texts(corpus)
    ).encode()
    rows = []
    for copy_count in (0, 1, 100_000_000 // len(corpus_bytes) + 1, 1_000_000_000 // len(corpus_bytes) + 1):
        with input_path.open("wb") as file:
            file.writelines([corpus_bytes] * copy_count or ["今天天气很好\n".encode()])
        size = input_path.stat().st_size
        runs: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
        for _, name in product(range(5 if copy_count <= 1 else 3), commands):
            if name != "jieba" or copy_count <= 1:
                output_path.unlink(missing_ok=True)
                os.sync()
                runs[name].append(run_command(*commands[name]))
        table_cells = [
            "{:.2f} s, {:.0f} MB".format(*sorted(measurements)[len(measurements) // 2])
            if measurements
            else "not run"
            for measurements in runs.values()
        ]
        rows.append([f"{size / 1e6:,.0f} MB" if copy_count else "One sentence", *table_cells])
    print_table(["File to file, start to exit", *commands], rows)


def benchmark_encoders() -> dict[str, float]:
    texts = [text for corpus in CORPORA for text in sample_texts(load_test_texts(corpus), 600)]
    segmenters = {
        kind: Segmenter.from_pretrained(get_model_directory("weibo", kind.lower()), threads=1)
        for kind in ("Checkpoint", "Export")
    }
    transformers_pipeline = pipeline(
        "token-classification", str(get_model_directory("weibo", "checkpoint")), aggregation_strategy="simple"
    )
    jobs: dict[str, Callable[[], object]] = {
        kind: partial(segmenter.segment_batch, texts) for kind, segmenter in segmenters.items()
    }
    times = measure_seconds(
        jobs | {"Stock pipeline": partial(transformers_pipeline, texts, stride=32)}, rounds=2
    )
    return {name: sum(map(len, texts)) / seconds for name, seconds in times.items()}


def plot_speed_and_accuracy(speeds: dict[str, float], path: Path) -> None:
    f1 = {
        name: fmean(average_by_seed(corpus_runs))
        for name, corpus_runs in collect_system_runs(Results(read_records(RESULTS_PATH))).items()
    }
    tests = [load_split(corpus, "test") for corpus in CORPORA]
    f1["rjieba"] = 100 * fmean(
        score([rjieba.cut(s.text) for s in rows], [s.words for s in rows])["f1"] for rows in tests
    )
    f1["Stock pipeline"] = f1["Checkpoint"]
    print_table(
        ["System", "F1", "Characters a second"],
        [[name, f"{f1[name]:.1f}", f"{speeds[name]:,.0f}"] for name in speeds],
    )
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for name, speed in speeds.items():
        color = "#0072b2" if name in (STUDENT_LABEL, "Checkpoint", "Export") else "#777777"
        axes.plot(speed, f1[name], "o", color=color, markersize=9)
        label_offset = 0, -18 if name in ("Checkpoint", "jieba", "rjieba") else 9
        axes.annotate(
            name, (speed, f1[name]), label_offset, textcoords="offset points", ha="center", color=color
        )
    axes.set(xscale="log", xlim=(60, 8e7), ylim=(73, 93), ylabel="Word F1, %, mean of five corpora")
    axes.set_xlabel("Characters a second, one thread, to lists of words")
    axes.grid(alpha=0.25)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path("docs", "speed.png"))
    path = parser.parse_args().plot
    jieba.setLogLevel(logging.WARNING)
    print_hardware()
    speeds = benchmark_python_api()
    with TemporaryDirectory() as work_directory:
        benchmark_command_line(Path(work_directory))
    plot_speed_and_accuracy(speeds | benchmark_encoders(), path)


if __name__ == "__main__":
    main()
