"""A distilled network: per gap, a sum of vectors for six characters and seven n-grams, a ReLU and a logit.

An n-gram has no vector of its own. A hash table gives its class, which encodes its count and the teacher's
boundary probabilities. Everything defined here is part of the saved format.
"""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from wbd.kernels import Kernel
from wbd.models.protocol import Logits
from wbd.text.characters import CharacterTable, normalize_character, to_code_points
from wbd.text.spaces import SPACE_CHARACTERS
from wbd.text.whitespace import is_whitespace

WEIGHTS_FILE = "small.npz"
HIDDEN_SIZE = 16
CONTEXT_RADIUS = 3
# The number of consecutive hash table slots that are probed for an n-gram.
PROBE_COUNT = 4
# The id of padding, and of whitespace unless " " is in `names`. No n-gram crosses it.
BREAK_ID = 1


def get_category(character: str) -> str:
    """Return the fallback category of an unknown character: its script, or else its general category."""
    return (
        unicodedata.name(character, "?").split()[0]
        if character.isalpha()
        else unicodedata.category(character)
    )


def build_id_table(names: list[str], aliases: Mapping[str, str]) -> CharacterTable:
    """Build a table whose `offset_values` are ids. `names` has characters, categories, then a fallback.

    A key of `aliases` gets the id of its value.
    """
    ids = {name: index for index, name in enumerate(names)}

    def get_id(character: str) -> int:
        if is_whitespace(character):
            return ids.get(" ", BREAK_ID) if character in SPACE_CHARACTERS else BREAK_ID
        name = normalize_character(aliases.get(character, character))
        return ids.get(name) or ids.get(f"<{get_category(character)}>", len(names) - 1)

    return CharacterTable(lambda characters: [get_id(character) - 1 for character in characters])


def hash_ngram(first: Any, second: Any, third: Any, slots: int) -> tuple[Any, Any]:
    """Return the first slot and the fingerprint of three ids, or arrays of ids. A bigram's `third` is 0.

    No step overflows 63 bits, so Python, NumPy and Numba agree.
    """
    slot_hash = (first * 0x9E3779B97F + second * 0xC2B2AE3D27 + third * 0x6A09E667F3) >> 8 & 0xFFFFFFFF
    fingerprint = (first * 0xBB67AE8585 + second * 0x510E527FAD + third * 0xA54FF53A5F) >> 24 & 0xFFFF
    return slot_hash * slots >> 32, fingerprint


# The next three functions hold the network's arithmetic. Their `offset`, `slot` and `unit` are numbers in the
# compiled kernel, and arrays in its NumPy fallback.


def _hash_offset(ids: NDArray[np.uint32], offset: Any, slot_count: int) -> tuple[Any, Any, Any, Any]:
    """Return the slot and fingerprint of the bigram at `offset`, then those of the trigram."""
    first, second, third = np.int64(ids[offset]), np.int64(ids[offset + 1]), np.int64(ids[offset + 2])
    is_unbroken = second != BREAK_ID
    bigram = hash_ngram(first, second, 0, slot_count)
    trigram = hash_ngram(first * is_unbroken, second, third * is_unbroken, slot_count)
    return bigram[0], bigram[1], trigram[0], trigram[1]


def _look_up_class(table: NDArray[np.uint32], slot: Any, fingerprint: Any) -> Any:
    best_match = np.uint32(0xFFFFFFFF)
    for probe in range(PROBE_COUNT):
        best_match = np.minimum(best_match, np.uint32(table[np.uint32(slot + probe)] ^ fingerprint << 16))
    return best_match * (best_match <= 0xFFFF)


def _compute_unit(
    ids: NDArray[np.uint32],
    bigram_rows: NDArray[np.uint32],
    trigram_rows: NDArray[np.uint32],
    vectors: NDArray[np.float32],
    offset: Any,
    unit: Any,
) -> Any:
    """Return what one hidden unit adds to the logit of the gap before character `offset`."""
    # A break hides the character beyond it.
    far_left = ids[np.uint64(offset + (ids[offset + 1] == BREAK_ID))]
    far_right = ids[np.uint64(offset + 5 - (ids[offset + 4] == BREAK_ID))]
    total = vectors[far_left, 0, unit] + vectors[ids[offset + 1], 1, unit] + vectors[ids[offset + 2], 2, unit]
    total += (
        vectors[ids[offset + 3], 3, unit] + vectors[ids[offset + 4], 4, unit] + vectors[far_right, 5, unit]
    )
    total += vectors[bigram_rows[offset + 1], 0, unit] + vectors[bigram_rows[offset + 2], 1, unit]
    total += vectors[bigram_rows[offset + 3], 2, unit]
    total += vectors[trigram_rows[offset], 0, unit] + vectors[trigram_rows[offset + 1], 1, unit]
    total += vectors[trigram_rows[offset + 2], 2, unit] + vectors[trigram_rows[offset + 3], 3, unit]
    return np.maximum(total, np.float32(0)) * vectors[0, 0, unit]


def _fill_logits_with_loops(
    codes: NDArray[np.uint32],
    id_table: NDArray[np.int32],
    table: NDArray[np.uint32],
    vectors: NDArray[np.float32],
    first_class: int,
    logits: NDArray[np.float32],
) -> bool:
    """Fill `logits`, or return False if `id_table` lacks a character. See `NgramNetwork` for `vectors`."""
    ids = np.full(len(codes) + 2 * CONTEXT_RADIUS, BREAK_ID, np.uint32)
    for offset in range(len(codes)):
        ids[offset + CONTEXT_RADIUS] = id_table[codes[offset]]
        if ids[offset + CONTEXT_RADIUS] == 0:
            return False
    count = len(ids) - 2
    slots, rows = np.empty(2 * count, np.uint32), np.empty(2 * count, np.uint32)
    for offset in range(count):
        hashes = _hash_offset(ids, offset, len(table) - PROBE_COUNT)
        slots[offset], rows[offset], slots[count + offset], rows[count + offset] = hashes
    # The table is too large for the cache, so it has a loop of its own in which the reads can overlap.
    for offset in range(2 * count):
        rows[offset] = first_class + _look_up_class(table, slots[offset], rows[offset])
    bigram_rows, trigram_rows = rows[:count], rows[count:]
    for offset in range(len(codes)):
        total = vectors[0, 1, 0]
        for unit in range(HIDDEN_SIZE):
            total += _compute_unit(ids, bigram_rows, trigram_rows, vectors, offset, unit)
        logits[offset] = total
    return True


def _fill_logits_with_numpy(
    codes: NDArray[np.uint32],
    id_table: NDArray[np.int32],
    table: NDArray[np.uint32],
    vectors: NDArray[np.float32],
    first_class: int,
    logits: NDArray[np.float32],
) -> bool:
    ids = np.full(len(codes) + 2 * CONTEXT_RADIUS, BREAK_ID, np.uint32)
    ids[CONTEXT_RADIUS:-CONTEXT_RADIUS] = id_table[codes]
    if not ids.all():
        return False
    offsets = np.arange(len(ids) - 2)
    hashes = _hash_offset(ids, offsets, len(table) - PROBE_COUNT)
    bigram_rows, trigram_rows = (
        first_class + _look_up_class(table, *pair) for pair in (hashes[:2], hashes[2:])
    )
    units = _compute_unit(ids, bigram_rows, trigram_rows, vectors, offsets[: len(codes)], slice(None))
    logits[:] = vectors[0, 1, 0] + units.sum(axis=1)
    return True


# A short script never waits for the compiler, which takes seconds on the first run after an installation.
_LOGITS_KERNEL = Kernel(
    _fill_logits_with_loops,
    max_interpreted_calls=300,
    helpers=(hash_ngram, _hash_offset, _look_up_class, _compute_unit),
    fallback=_fill_logits_with_numpy,
)


@dataclass
class NgramNetwork:
    """`vectors` has a row for each of `names`, then one for each class, with a vector for each position.

    Row 0 belongs to no character: it holds the output's weights, and then its bias. An entry of `table` is a
    fingerprint in the upper 16 bits and a class in the lower; class 0 is that of an unseen n-gram.
    """

    names: list[str]
    vectors: NDArray[np.float32]
    table: NDArray[np.uint32]
    # Characters that are read as another one, as traditional Chinese is read as simplified.
    aliases: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Compiled code checks no bounds.
        class_count = len(self.vectors) - len(self.names)
        expected_shape = 2 * CONTEXT_RADIUS, HIDDEN_SIZE
        if self.vectors.shape[1:] != expected_shape:
            raise ValueError(f"vectors.shape[1:] must be {expected_shape}, got {self.vectors.shape[1:]}")
        if self.vectors.dtype != np.float32 or not np.isfinite(self.vectors).all():
            raise ValueError("vectors must hold finite float32 values")
        if self.table.ndim != 1 or self.table.dtype != np.uint32:
            raise ValueError(f"table must be 1-D uint32, got {self.table.ndim}-D {self.table.dtype}")
        if not BREAK_ID + 1 < len(self.names) < 1 << 21:
            raise ValueError(f"len(names) is out of range: {len(self.names)}")
        if not PROBE_COUNT < len(self.table) < 1 << 30:
            raise ValueError(f"len(table) is out of range: {len(self.table)}")
        if (max_class := (self.table & 0xFFFF).max()) >= class_count:
            raise ValueError(f"table refers to class {max_class}, but vectors has {class_count} classes")
        self._ids = build_id_table(self.names, self.aliases)
        # Align to 64 bytes, so that each vector occupies exactly one cache line.
        buffer = np.empty(self.vectors.size + HIDDEN_SIZE, np.float32)
        aligned = buffer[-buffer.ctypes.data % 64 // 4 :][: self.vectors.size].reshape(self.vectors.shape)
        aligned[:] = self.vectors
        self.vectors = aligned

    @classmethod
    def load(cls, directory: Path) -> Self:
        with (directory / WEIGHTS_FILE).open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
            pairs = arrays["aliases"].tobytes().decode() if "aliases" in arrays else ""
            return cls(
                arrays["names"].tobytes().decode().split("\n"),
                arrays["vectors"].astype(np.float32),
                arrays["table"],
                dict(zip(pairs[::2], pairs[1::2], strict=True)),
            )

    def save(self, directory: Path) -> None:
        names = np.frombuffer("\n".join(self.names).encode(), np.uint8)
        np.savez(
            directory / WEIGHTS_FILE,
            names=names,
            vectors=self.vectors.astype(np.float16),
            table=self.table,
            aliases=np.frombuffer("".join(map("".join, self.aliases.items())).encode(), np.uint8),
        )

    def compute_logits(self, text: str) -> Logits:
        codes, logits = to_code_points(text), np.empty(len(text), np.float32)
        while not _LOGITS_KERNEL.run(
            codes, self._ids.offset_values, self.table, self.vectors, len(self.names), logits
        ):
            self._ids.populate_cache(codes)
        return logits
