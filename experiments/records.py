"""The results file: one JSON line per completed run, with counts but no corpus text."""

import json
import os
import platform
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import date
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import wbd
from experiments.configurations import ExperimentConfig
from wbd_metric.scoring import PROTOCOLS, count_sentences, summarize

RESULTS_PATH = Path(__file__).with_name("results.jsonl")
BLOCK_COUNT = 50
_PACKAGES = (
    "torch",
    "transformers",
    "peft",
    "jieba",
    "ltp-extension",
    "fugashi",
    "unidic-lite",
    "pythainlp",
)

Record = dict[str, Any]


def _get_versions() -> dict[str, str]:
    """Those of wbd and of the installed `_PACKAGES`. A machine that only trains needs no peer."""
    versions = {"wbd": wbd.__version__}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def describe_hardware() -> dict[str, Any]:
    import torch

    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    cpu = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return {"cpu": cpu.strip(), "threads": torch.get_num_threads(), "gpu": gpu}


def compute_scores(
    predicted: Sequence[list[str]], gold: Sequence[list[str]], vocabulary: set[str] | None
) -> Record:
    """Return the metrics under both protocols, and strict counts per block of consecutive sentences.

    `blocks` holds the bootstrap's resampling units: (correct, predicted, gold) word counts per block.
    """
    result: Record = {}
    for protocol in PROTOCOLS:
        counts = count_sentences(predicted, gold, vocabulary, protocol)
        scores = summarize(counts, protocol, has_vocabulary=vocabulary is not None)
        result[protocol] = {k: round(v, 6) if isinstance(v, float) else v for k, v in scores.items()}
        if protocol == "sighan":
            blocks = (
                counts[len(counts) * i // BLOCK_COUNT : len(counts) * (i + 1) // BLOCK_COUNT]
                for i in range(BLOCK_COUNT)
            )
            result["blocks"] = [
                [sum(count[column] for count in block) for column in range(3)] for block in blocks
            ]
    return result


def read_records(path: Path) -> dict[ExperimentConfig, Record]:
    """Return the last record of each configuration, ignoring lines truncated by an interrupted write."""
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    records = (json.loads(line) for line in lines if line.endswith('"complete":true}'))
    return {ExperimentConfig(**record["cell"]): record for record in records}


def append_record(path: Path, config: ExperimentConfig, results: Record, seconds: float) -> None:
    record = {
        "cell": asdict(config),
        **results,
        "seconds": round(seconds, 1),
        "date": date.today().isoformat(),
        "versions": _get_versions(),
        "hardware": describe_hardware(),
        "complete": True,
    }
    with path.open("a+b", buffering=0) as file:
        file.seek(max(file.tell() - 1, 0))
        separator = b"" if file.read(1) in (b"", b"\n") else b"\n"
        file.write(separator + json.dumps(record, separators=(",", ":")).encode() + b"\n")
        os.fsync(file.fileno())
