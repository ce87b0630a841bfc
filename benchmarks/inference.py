"""Segmenting speed beside `transformers.pipeline`, with the same weights and text, and what export costs."""

import argparse
import sys
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import torch
from transformers import pipeline

from benchmarks.common import WBD, measure_seconds, print_hardware, print_table, run_command, sample_texts
from wbd import Segmenter
from wbd.export.exporter import export_model
from wbd.text.sentence import Sentence
from wbd_dataset.corpora import load_split
from wbd_metric.scoring import score


def benchmark_api(
    checkpoint: str, segmenters: dict[str, Segmenter], texts: list[str], characters: int
) -> None:
    stock_pipeline = pipeline("token-classification", checkpoint, aggregation_strategy="simple")
    sampled_texts = sample_texts(texts, characters)
    line, short_text = "".join(sampled_texts), min(texts, key=lambda text: abs(len(text) - 20))
    sizes = (16, 64, 256) if torch.cuda.is_available() else (1, 2, 4, 8, 16)
    stock_pipeline(short_text)
    trial_seconds = measure_seconds(
        {str(n): partial(stock_pipeline, sampled_texts[: 3 * sizes[-1]], batch_size=n) for n in sizes},
        rounds=1,
    )
    best_batch_size = int(min(trial_seconds, key=trial_seconds.__getitem__))
    cases = {
        f"{len(sampled_texts):,} sentences": (
            sampled_texts,
            partial(stock_pipeline, sampled_texts, batch_size=best_batch_size),
            3,
        ),
        f"One line of {len(line):,} characters": ([line], partial(stock_pipeline, line, stride=32), 1),
        f"One sentence of {len(short_text)} characters": (
            [short_text],
            partial(stock_pipeline, short_text),
            15,
        ),
    }
    rows = []
    for case, (input_texts, stock_job, rounds) in cases.items():
        jobs = {name: partial(segmenter.segment_batch, input_texts) for name, segmenter in segmenters.items()}
        times, count = measure_seconds({"stock": stock_job, **jobs}, rounds), sum(map(len, input_texts))
        wbd_speeds = (
            f"{count / times[name]:,.0f} ({times['stock'] / times[name]:.1f}x)" for name in segmenters
        )
        rows.append([case, f"{count / times['stock']:,.0f}", *wbd_speeds])
    print_table(
        ["Characters per second", f"`pipeline`, best batch size ({best_batch_size})", *segmenters], rows
    )


def benchmark_command(models: dict[str, str], texts: list[str], characters: int, directory: Path) -> None:
    inputs = {"One sentence": texts[0]}
    for size in (characters, 10 * characters):
        inputs[f"{size:,} characters in sentences"] = "\n".join(sample_texts(texts, size))
    for size in (characters, 10 * characters):
        inputs[f"{size:,} characters in one line"] = "".join(sample_texts(texts, size))
    rows = []
    for case, text in inputs.items():
        (directory / "input").write_text(text, encoding="utf-8")
        runs = (run_command(WBD, "segment", model, directory / "input") for model in models.values())
        rows.append([case, *(f"{seconds:.1f} s, {memory:,.0f} MB" for seconds, memory in runs)])
    print_table(["`wbd segment`, start to exit", *models], rows)
    startup_commands = {"`import wbd`": (sys.executable, "-c", "import wbd"), "`wbd --help`": (WBD, "--help")}
    times = {
        name: median(run_command(*command)[0] for _ in range(5)) for name, command in startup_commands.items()
    }
    print_table(["Start-up", "Seconds"], [[name, f"{seconds:.2f}"] for name, seconds in times.items()])


def benchmark_fidelity(segmenters: dict[str, Segmenter], test: list[Sentence]) -> None:
    """Print F1 on the test set, and the agreement between batched and unbatched decisions."""
    rows = []
    for name, segmenter in segmenters.items():
        results = list(segmenter.stream(sentence.text for sentence in test))
        f1 = score([result.words for result in results], [sentence.words for sentence in test])["f1"]
        is_equal = np.concatenate(
            [segmenter.analyze(result.text).cuts == result.cuts for result in results[:300]]
        )
        rows.append([name, f"{100 * f1:.2f}", f"{is_equal.mean():.2%} of {len(is_equal):,}"])
    print_table(["Model", "F1", "Gaps decided alike, alone and in a batch"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="a model that run_wbd.py trained on the corpus")
    parser.add_argument("--corpus", default="hkcancor", help="its test split is the text")
    parser.add_argument("--characters", type=int, default=2_000_000 if torch.cuda.is_available() else 8000)
    parser.add_argument(
        "--parts", nargs="+", choices=("api", "command", "fidelity"), default=("api", "command", "fidelity")
    )
    args = parser.parse_args()
    test = load_split(args.corpus, "test")
    texts = [sentence.text for sentence in test]
    print_hardware()
    with TemporaryDirectory() as directory:
        models = {"Checkpoint": args.checkpoint}
        if not torch.cuda.is_available():
            models["Export"] = f"{directory}/export"
            print(f"The export agrees on {export_model(args.checkpoint, Path(models['Export']))}\n")
        segmenters = {name: Segmenter.from_pretrained(model) for name, model in models.items()}
        if "api" in args.parts:
            benchmark_api(args.checkpoint, segmenters, texts, args.characters)
        if "command" in args.parts:
            benchmark_command(models, texts, args.characters, Path(directory))
        if "fidelity" in args.parts:
            benchmark_fidelity(segmenters, test)


if __name__ == "__main__":
    main()
