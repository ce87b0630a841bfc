"""Every command and API call, on a tiny input and on one ten times the usual size."""

import argparse
import sys
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import WBD, measure_seconds, print_hardware, print_table, run_command, sample_texts
from wbd import Segmenter
from wbd.text.formats import read_sentences
from wbd_dataset.corpora import load_split

# (training words, words to read or evaluate, unlabeled characters for an encoder)
SIZES = {"Tiny": (300, 100, 3000), "Ten times usual": (30_000, 1_000_000, 1_000_000)}


def _monitor_disk_usage(directory: Path, peak_bytes: list[int], stop_event: threading.Event) -> None:
    while not stop_event.wait(0.05):
        with suppress(OSError):
            peak_bytes[0] = max(peak_bytes[0], sum(path.stat().st_size for path in directory.rglob("*")))


def _measure_command(*command: str | Path, monitored_directory: Path | None = None) -> str:
    peak_bytes, stop_event = [0], threading.Event()
    if monitored_directory:
        threading.Thread(
            target=_monitor_disk_usage, args=(monitored_directory, peak_bytes, stop_event), daemon=True
        ).start()
    elapsed, memory = run_command(*command)
    stop_event.set()
    return f"{elapsed:.1f} s, {memory:,.0f} MB" + f"; disk {peak_bytes[0] / 1e6:,.0f} MB" * bool(
        monitored_directory
    )


def _measure_column(
    work_directory: Path, train_word_count: int, word_count: int, character_count: int
) -> dict[str, str]:
    sentences = load_split("weibo", "train")
    corpus_path, unlabeled_path, test_path = (
        work_directory / "corpus.txt",
        work_directory / "raw.txt",
        work_directory / "test.txt",
    )
    lines = [" ".join(sentence.words) for sentence in sentences]
    # A word and its delimiter average 2.6 characters.
    corpus_path.write_text("\n".join(sample_texts(lines, int(2.6 * word_count))), encoding="utf-8")
    unlabeled_path.write_text(
        "\n".join(texts := sample_texts([s.text for s in sentences], character_count)), encoding="utf-8"
    )
    test_path.write_text(
        "\n".join(" ".join(s.words) for s in load_split("weibo", "test")[:20]), encoding="utf-8"
    )
    model_directory, export_directory, student_directory = (
        work_directory / "model",
        work_directory / "export",
        work_directory / "small",
    )
    train_command: list[str | Path] = [
        sys.executable,
        "-m",
        "run_wbd",
        "--dataset_name",
        "weibo",
        "--test_file",
        test_path,
    ]
    measurements = {
        "`run_wbd.py --help`": _measure_command(*train_command[:3], "--help"),
        "`run_wbd.py`": _measure_command(
            *train_command,
            f"--max_train_words={train_word_count}",
            "--output_dir",
            model_directory,
            monitored_directory=model_directory,
        ),
        "`wbd export`": _measure_command(WBD, "export", model_directory, export_directory),
        "`wbd distill`, from the export": _measure_command(
            WBD, "distill", export_directory, unlabeled_path, student_directory
        ),
        "`wbd ask`, with the export": _measure_command(WBD, "ask", export_directory, unlabeled_path),
        "`wbd segment`, small model": _measure_command(
            WBD, "segment", student_directory, unlabeled_path, "-o", work_directory / "out"
        ),
        "`wbd segment --jsonl`, small model": _measure_command(
            WBD, "segment", student_directory, unlabeled_path, "--jsonl", "-o", work_directory / "out"
        ),
        "`wbd score --errors`": _measure_command(
            WBD, "score", corpus_path, corpus_path, "--vocabulary", corpus_path, "--errors"
        ),
    }
    segmenter = Segmenter.from_pretrained(student_directory)
    calls = {
        "`read_sentences`": lambda: read_sentences(corpus_path),
        "`segment_batch`, small model": lambda: segmenter.segment_batch(texts),
        "`stream`": lambda: list(segmenter.stream(texts)),
        **{
            f"`{call.__name__}` in a loop": lambda call=call: list(map(call, texts))
            for call in (segmenter.segment, segmenter.spans, segmenter.gap_probabilities)
        },
    }
    return measurements | {
        name: f"{1000 * seconds:,.1f} ms" for name, seconds in measure_seconds(calls, 3).items()
    }


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_hardware()
    columns = []
    for sizes in SIZES.values():
        with TemporaryDirectory() as work_directory:
            columns.append(_measure_column(Path(work_directory), *sizes))
    print_table(["", *SIZES], [[name, *(column[name] for column in columns)] for name in columns[0]])


if __name__ == "__main__":
    main()
