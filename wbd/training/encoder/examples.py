"""Sentences as labeled windows, and packed batches with minimal padding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from wbd.models.encoder.character_tokenizer import CharacterTokenizer
from wbd.models.encoder.config import EncoderConfig
from wbd.models.encoder.windows import Windows, plan_windows
from wbd.text.characters import compute_whitespace_mask, to_code_points
from wbd.text.sentence import BOUNDARY, UNKNOWN, Sentence
from wbd.text.spaces import find_single_spaces

NO_LABEL = -100
# Attention costs the square of a row's length, so packed rows stay near this.
ROW_TOKENS = 160
# Context characters on each side of an isolated label. Whole sentences would cost three times as much.
LABEL_CONTEXT = 10

Example = dict[str, NDArray[np.int64]]


def _find_separating_whitespace(text: str, joins_spaces: bool) -> NDArray[np.bool_]:
    """Return whether each character is whitespace that always separates words."""
    codes = to_code_points(text)
    is_separating = compute_whitespace_mask(codes)
    is_separating[find_single_spaces(codes)] = not joins_spaces
    return is_separating


def compute_character_labels(
    sentence: Sentence, scheme: str, joins_spaces: bool = False
) -> NDArray[np.int64]:
    """Return a label per character, or NO_LABEL to exclude it from the loss. WBD labels the gap before it."""
    if scheme == "wbd":
        labels = sentence.padded_gaps[:-1].astype(np.int64)
        is_unknown = labels == UNKNOWN
    else:
        labels = sentence.bmes_tags.astype(np.int64)
        is_unknown = labels < 0
    labels[is_unknown | _find_separating_whitespace(sentence.text, joins_spaces)] = NO_LABEL
    return labels


def _crop_to_labels(window: Sequence[int], labels: NDArray[np.int64]) -> Iterator[tuple[int, ...]]:
    """Yield the sub-windows of `window` that lie within LABEL_CONTEXT of a label."""
    start, output_start, output_end, end = window
    labeled_offsets = output_start + np.flatnonzero(labels[output_start:output_end] != NO_LABEL)
    for run in (
        np.split(labeled_offsets, np.flatnonzero(np.diff(labeled_offsets) > 2 * LABEL_CONTEXT) + 1)
        if len(labeled_offsets)
        else ()
    ):
        yield max(run[0] - LABEL_CONTEXT, start), run[0], run[-1] + 1, min(run[-1] + LABEL_CONTEXT, end)


class WindowDataset(torch.utils.data.Dataset[Example]):
    """The windows of inference, without long runs of unknown gaps.

    Each character's label counts in exactly one window. `characters` approximates the total input length.
    """

    def __init__(
        self, sentences: Sequence[Sentence], tokenizer: CharacterTokenizer, config: EncoderConfig
    ) -> None:
        sentences = [sentence for sentence in sentences if sentence.text]
        concatenated = Sentence(
            "\n".join(s.text for s in sentences), bytes([BOUNDARY, BOUNDARY]).join(s.gaps for s in sentences)
        )
        self.special = tokenizer.special
        self.ids = tokenizer.build_inputs(concatenated.text)
        self.labels = compute_character_labels(concatenated, config.scheme, config.joins_spaces)
        self.windows = plan_windows(concatenated.text, config.max_seq_length)
        self.characters = int((self.windows.output_end - self.windows.output_start).sum())
        if concatenated.is_partial:
            # A boundary after whitespace is trivial, and does not get a window of its own.
            after_space = np.concatenate(
                ([True], _find_separating_whitespace(concatenated.text, config.joins_spaces)[:-1])
            )
            self.labels[after_space & (concatenated.padded_gaps[1:] == UNKNOWN)] = NO_LABEL
            rows = zip(*self.windows, strict=True)
            cropped_windows = [cropped for window in rows for cropped in _crop_to_labels(window, self.labels)]
            self.windows = Windows(*np.array(cropped_windows, dtype=np.int64).reshape(-1, 4).T)
            self.characters = int((self.windows.end - self.windows.start).sum())

    def __len__(self) -> int:
        return len(self.windows.start)

    def __getitem__(self, index: int) -> Example:
        start, output_start, output_end, end = (column[index] for column in self.windows)
        ids = np.empty((end - start + 2, *self.ids.shape[1:]), np.int64)
        ids[0], ids[1:-1], ids[-1] = self.special.start, self.ids[start:end], self.special.end
        labels = np.full(len(ids), NO_LABEL)
        labels[output_start - start + 1 : output_end - start + 1] = self.labels[output_start:output_end]
        return {"input_ids": ids, "labels": labels}


@dataclass(frozen=True)
class Collator:
    """Packs a batch's windows into a few rows, with a block-diagonal attention mask.

    The model computes what it would for padded rows, and the batch can stay in random order.
    `pack=False` gives padded rows with a tokenizer's integer mask, for encoders that take no such mask.
    """

    pad_id: int
    first_position: int
    pack: bool = True

    def __call__(self, examples: list[Example]) -> dict[str, torch.Tensor]:
        examples = sorted(examples, key=lambda example: -len(example["labels"]))
        lengths = [len(example["labels"]) for example in examples]
        rows = max(round(sum(lengths) / max(ROW_TOKENS, lengths[0])), 1) if self.pack else len(examples)
        row_lengths, placements = [0] * rows, []
        for length in lengths:
            row = row_lengths.index(min(row_lengths))
            placements.append((row, slice(row_lengths[row], row_lengths[row] + length)))
            row_lengths[row] += length
        # Each new shape makes the CPU's matrix library compile kernels, so shapes are kept few.
        shape = rows, -(-max(row_lengths) // 16) * 16 if self.pack else max(row_lengths)
        ids = np.full((*shape, *examples[0]["input_ids"].shape[1:]), self.pad_id)
        labels = np.full(shape, NO_LABEL)
        positions, example_numbers = np.zeros(shape, dtype=np.int64), np.zeros(shape, dtype=np.int64)
        for number, (example, length, placement) in enumerate(
            zip(examples, lengths, placements, strict=True), 1
        ):
            ids[placement], labels[placement] = example["input_ids"], example["labels"]
            positions[placement], example_numbers[placement] = np.arange(length) + self.first_position, number
        batch = {"input_ids": ids, "labels": labels, "attention_mask": (example_numbers > 0).astype(np.int64)}
        if self.pack:
            batch["position_ids"] = positions
            batch["attention_mask"] = example_numbers[:, None, :, None] == example_numbers[:, None, None, :]
        return {name: torch.from_numpy(array) for name, array in batch.items()}
