"""A run's sentences: read from files or a dataset, then split and sampled."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from wbd.data.overlap import compute_overlap_key
from wbd.data.sampling import count_gaps, count_words, sample_words, split_held_out
from wbd.data.unlabeled import read_unlabeled
from wbd.errors import WbdError
from wbd.text.formats import read_sentences, read_training_sentences
from wbd.text.sentence import Sentence, merge_sentences
from wbd.text.spaces import has_space_examples

MAX_HELD_OUT_WORDS = 20_000
_MIN_WORDS_TO_HOLD_OUT = 500
_HELD_OUT = "sentences held out from the training data"


@dataclass(frozen=True)
class DataSource:
    """What a model card may say of the data. It holds none of the text, and no path."""

    name: str = "private data"
    terms: str = "Not stated"
    credit: str | None = None
    language: str | None = None


@dataclass(frozen=True)
class DatasetSplits:
    """`splits` may have "train", "validation", "test" and further names that start with "test".

    `published_splits` names the splits that come from a benchmark corpus. If "train" is one, it keeps its
    duplicates of the others, so that scores stay comparable with published ones. `sample_training_split`
    counts training sentences that duplicate a scored one in
    `removed_duplicate_count` and `kept_duplicate_count`.
    """

    source: DataSource = DataSource()
    splits: dict[str, list[Sentence]] = field(default_factory=dict)
    test_origin: str = "the test split"
    unlabeled: list[str] = field(default_factory=list)
    published_splits: frozenset[str] = frozenset()
    removed_duplicate_count: int = 0
    kept_duplicate_count: int = 0

    @property
    def train(self) -> list[Sentence]:
        return self.splits.get("train", [])

    @property
    def text(self) -> str:
        return "".join(sentence.text for rows in self.splits.values() for sentence in rows)

    @property
    def training_text(self) -> str:
        return "".join([*(sentence.text for sentence in self.train), *self.unlabeled])

    @property
    def summary(self) -> dict[str, Any]:
        """What a model records of the data that it was trained on."""
        extra = {"gaps": count_gaps(self.train), "raw_characters": sum(map(len, self.unlabeled))}
        return (
            asdict(self.source) | {"words": count_words(self.train)} | {k: n for k, n in extra.items() if n}
        )

    @property
    def evaluation_splits(self) -> dict[str, list[Sentence]]:
        """The splits to score, by the prefix of their figures."""
        return {
            "eval" if name == "validation" else name: rows
            for name, rows in self.splits.items()
            if name != "train"
        }

    @property
    def overlap(self) -> int:
        """The number of given training sentences that duplicate a scored one, before sampling."""
        return self.removed_duplicate_count + self.kept_duplicate_count

    @property
    def notes(self) -> list[str]:
        """The lines of a run's report that state the overlap."""
        counts = {
            "removed from the training set": self.removed_duplicate_count,
            "kept because the corpus's splits are published": self.kept_duplicate_count,
        }
        return [
            f"{count:,} training {'sentence is' if count == 1 else 'sentences are'} also in the test or "
            f"validation data, and {'was' if count == 1 else 'were'} {outcome}."
            for outcome, count in counts.items()
            if count
        ]

    def read_files(
        self, files: Mapping[str, Sequence[str | Path]], encoding: str | None, file_format: str
    ) -> Self:
        """Take each split that has files from them. Only "train" can have several."""
        read = {
            split: read_training_sentences(paths, encoding, file_format)
            if split == "train"
            else read_sentences(paths[0], encoding=encoding, file_format=file_format)
            for split, paths in files.items()
            if paths
        }
        origin = "a test file" if "test" in read else self.test_origin
        published_splits = self.published_splits.difference(read)
        return replace(self, splits=self.splits | read, test_origin=origin, published_splits=published_splits)

    def _separate_partial(self) -> tuple[list[Sentence], list[Sentence], bool]:
        """Return the fully and partially annotated training sentences, and whether any can be held out."""
        full, partial = [s for s in self.train if not s.is_partial], [s for s in self.train if s.is_partial]
        return full, partial, count_words(full) >= _MIN_WORDS_TO_HOLD_OUT if partial else bool(full)

    def ensure_test_split(self, held_out_fraction: float) -> Self:
        """Without a test split, use the validation split, or else hold out fully annotated sentences."""
        if "test" in self.splits:
            return self
        if "validation" in self.splits:
            return replace(
                self,
                splits=self.splits | {"test": self.splits["validation"]},
                test_origin="the validation split",
            )
        full, partial, can_hold_out = self._separate_partial()
        if not held_out_fraction or not can_hold_out:
            return self
        full, test = split_held_out(full, held_out_fraction, MAX_HELD_OUT_WORDS)
        return replace(
            self, splits=self.splits | {"train": full + partial, "test": test}, test_origin=_HELD_OUT
        )

    def sample_training_split(
        self, max_word_count: int | None, seed: int, validation_fraction: float = 0
    ) -> Self:
        """Remove duplicates of evaluation sentences, and sample from the fully annotated sentences.

        `validation_fraction` of the sample becomes the validation split, if there is none.
        """
        if not self.train:
            raise WbdError("there is nothing to train on: give --train_file, or a dataset with a train split")
        splits, origin = (
            {name: rows for name, rows in self.splits.items() if name != "train"},
            self.test_origin,
        )
        train, partial, can_hold_out = self._separate_partial()
        exempt_splits = self.published_splits if "train" in self.published_splits else frozenset()
        filtered_splits = [rows for name, rows in splits.items() if name not in exempt_splits]
        train, partial, removed_count = _remove_duplicates(train, partial, filtered_splits)
        kept_count = _count_duplicates(
            train, [rows for name, rows in splits.items() if name in exempt_splits]
        )
        train = sample_words(train, max_word_count, seed)
        if validation_fraction and "validation" not in splits and can_hold_out and train:
            train, splits["validation"] = split_held_out(train, validation_fraction)
            if filtered_splits:
                train, partial, count = _remove_duplicates(train, partial, [splits["validation"]])
                removed_count += count
        splits["train"] = _merge_partial_labels(train, partial)
        if not splits["train"]:
            raise WbdError(
                "there is nothing to train on: every training sentence is also in the test or validation data"
            )
        if kept_count and (count := _count_duplicates(splits["test"], [train])):
            origin += f" ({count:,} of its {len(splits['test']):,} sentences also in the training data)"
        return replace(
            self,
            splits=splits,
            test_origin=origin,
            removed_duplicate_count=removed_count,
            kept_duplicate_count=kept_count,
        )

    def add_unlabeled(
        self,
        source: str | Path | Iterable[str],
        encoding: str | None,
        max_characters: int,
        joins_spaces: bool = False,
    ) -> Self:
        """Sample a file or lines, except sentences that are labeled or overlap an evaluation sentence."""
        labeled_texts = [sentence.text for sentence in self.train]
        evaluation_texts = [sentence.text for rows in self.evaluation_splits.values() for sentence in rows]
        joins_spaces = joins_spaces or has_space_examples(self.train)
        unlabeled = read_unlabeled(
            source, encoding, max_characters, labeled_texts, joins_spaces, evaluation_texts
        )
        return replace(self, unlabeled=unlabeled)

    def mark_warm_start(self) -> Self:
        """Return a copy whose `test_origin` warns that a held-out split may overlap earlier training data."""
        caveat = ", though an earlier run may have trained on them" * (self.test_origin == _HELD_OUT)
        return replace(self, test_origin=self.test_origin + caveat)


def _collect_keys(splits: Iterable[list[Sentence]]) -> set[str]:
    return {compute_overlap_key(sentence.text) for rows in splits for sentence in rows}


def _count_duplicates(sentences: list[Sentence], splits: list[list[Sentence]]) -> int:
    """Count the `sentences` that duplicate a sentence of `splits`."""
    keys = _collect_keys(splits)
    return sum(compute_overlap_key(sentence.text) in keys for sentence in sentences) if keys else 0


def _remove_duplicates(
    whole: list[Sentence], partial: list[Sentence], splits: list[list[Sentence]]
) -> tuple[list[Sentence], list[Sentence], int]:
    """Return `whole` and `partial` without duplicates of sentences in `splits`, and the number removed."""
    total_count = len(whole) + len(partial)
    if keys := _collect_keys(splits):
        whole, partial = (
            [s for s in rows if compute_overlap_key(s.text) not in keys] for rows in (whole, partial)
        )
    return whole, partial, total_count - len(whole) - len(partial)


def _merge_partial_labels(whole: list[Sentence], partial: list[Sentence]) -> list[Sentence]:
    """Partial lines with one text are merged, and correct any whole sentence that has it."""
    answers = {sentence.text: sentence for sentence in merge_sentences(partial)}
    texts = {sentence.text for sentence in whole}
    corrected = [merge_sentences([s, answers[s.text]])[0] if s.text in answers else s for s in whole]
    return corrected + [sentence for text, sentence in answers.items() if text not in texts]
