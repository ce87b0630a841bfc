"""Labeled sentences from Python objects, files and Hugging Face datasets."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from wbd.errors import WbdError, wrap_errors
from wbd.text.formats import parse_word_list, read_sentences, read_training_sentences
from wbd.text.sentence import Sentence
from wbd.text.spaces import restore_word_spaces
from wbd.text.whitespace import strip_whitespace

# A file, several files, a `Dataset` with a `words` column, or sentences: lists of words or `Sentence`s.
type SentenceSource = str | Path | Iterable[Path] | Iterable[Sequence[str] | Sentence | Mapping[str, Any]]

_SPLIT_ALIASES = dict.fromkeys(("dev", "eval", "val", "valid"), "validation")


def read_source(
    source: SentenceSource,
    encoding: str | None = None,
    file_format: str = "auto",
    partial: bool = False,
    name: str = "sentences",
) -> list[Sentence]:
    """Return at least one sentence. Unknown gaps need `partial`. Errors call the source `name`."""
    if isinstance(source, Mapping):
        raise TypeError(f"{name} must be one split, not a mapping with the keys {list(source)}")
    if columns := getattr(source, "column_names", None):
        if "words" not in columns:
            raise WbdError(f"{name} has no `words` column; its columns are {', '.join(columns)}")
        source = source.select_columns("words")  # type: ignore[union-attr]
    items: list[Any] = [Path(source)] if isinstance(source, str | os.PathLike) else list(source)
    if items and all(isinstance(item, os.PathLike) for item in items):
        if partial:
            return read_training_sentences(items, encoding, file_format)
        return [s for path in items for s in read_sentences(path, encoding=encoding, file_format=file_format)]

    rows = (item.get("words") if isinstance(item, Mapping) else item for item in items)
    sentences = [
        row if isinstance(row, Sentence) else parse_word_list(row, f"{name}, row {index}")
        for index, row in enumerate(rows)
    ]
    if not (sentences := [sentence for sentence in sentences if strip_whitespace(sentence.text)]):
        raise WbdError(f"{name} has no words")
    if not partial and any(sentence.is_partial for sentence in sentences):
        raise WbdError(f"{name} has unknown gaps; partially annotated text can only be trained on")
    return sentences if any(isinstance(item, Sentence) for item in items) else restore_word_spaces(sentences)


def _get_split_name(key: str) -> str | None:
    name = _SPLIT_ALIASES.get(key, str(key))
    return name if name in ("train", "validation") or name.startswith("test") else None


def read_splits(
    sources: Mapping[str, SentenceSource],
    encoding: str | None = None,
    file_format: str = "auto",
    name: str = "sentences",
) -> dict[str, list[Sentence]]:
    """Read the train, validation and test splits of `sources`, and skip empty ones."""
    splits = {}
    for key, source in sources.items():
        if (split := _get_split_name(key)) is None:
            raise WbdError(f"{name} has the unknown split {key!r}: use train, validation or test")
        if source:
            splits[split] = read_source(source, encoding, file_format, split == "train", f"{name}, {split}")
    if not splits:
        raise WbdError(f"{name} has no train, validation or test split with words in it")
    return splits


def load_dataset_splits(name: str, config_name: str | None) -> dict[str, list[Sentence]]:
    """Read a Hub dataset or a dataset directory, without any splits that have other purposes."""
    import datasets

    with wrap_errors(f"cannot load the dataset {name}"):
        is_saved = Path(name, "dataset_dict.json").exists() or Path(name, "state.json").exists()
        dataset = datasets.load_from_disk(name) if is_saved else datasets.load_dataset(name, config_name)
    splits = dataset if isinstance(dataset, dict) else {"train": dataset}
    return read_splits({key: rows for key, rows in splits.items() if _get_split_name(key)}, name=name)
