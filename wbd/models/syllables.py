"""A distilled network that reads each syllable as one character, which widens its context.

A syllable is a run of cased letters, as in Vietnamese, or a Thai character cluster: a consonant with its
leading and following vowels. Both include their combining marks. The network's input units are the syllables
and all other characters, except a space between two runs. Everything here is part of the saved format.
"""

import unicodedata
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from wbd.kernels import Kernel
from wbd.models.ngram_network import WEIGHTS_FILE, NgramNetwork
from wbd.models.protocol import Logits
from wbd.text.characters import CharacterTable, from_code_points, normalize_case_and_width, to_code_points
from wbd.text.spaces import SPACE_CHARACTERS

MAX_SYLLABLES = 20_000
# Private-use code points: unknown syllables by the class of their first letter, then the vocabulary.
_UNKNOWN_CODE, _FIRST_SYLLABLE_CODE = 0xF0000, 0xF0008
_INTERNAL_LOGIT = -12
_ARRAY_NAME = "syllables"
# The low bits of a value in `_CHARACTER_TABLE`. A letter's or mark's hash is above them.
_OTHER, _SPACE, _MARK, _THAI_LEADING_VOWEL, _THAI_CONSONANT, _LOWERCASE, _UPPERCASE = range(7)
_CLASS_BITS = 3


def _encode_character(character: str) -> int:
    """Return the class and hash of `character`. The hash is the sum over its canonical decomposition."""
    category = unicodedata.category(character)
    if category.startswith("M") or character in "ะาำๅ":
        character_class = _MARK
    elif "เ" <= character <= "ไ":
        character_class = _THAI_LEADING_VOWEL
    elif "ก" <= character <= "ฮ":
        character_class = _THAI_CONSONANT
    elif category in ("Ll", "Lu", "Lt"):
        character_class = _LOWERCASE if category == "Ll" else _UPPERCASE
    else:
        return _SPACE if character in SPACE_CHARACTERS else _OTHER
    components = map(normalize_case_and_width, unicodedata.normalize("NFD", character))
    return sum(zlib.crc32(part.encode()) >> 8 for part in components) << _CLASS_BITS | character_class


_CHARACTER_TABLE = CharacterTable(lambda characters: list(map(_encode_character, characters)))


@Kernel
def _scan_units(values: NDArray[np.int32], offsets: NDArray[np.intp], hashes: NDArray[np.uint32]) -> int:
    """Write each unit's offset and hash, and return the unit count. `values` are from `_CHARACTER_TABLE`."""
    unit_count = syllable_hash = 0
    # `base_class` is the class of the last character that is not an attached mark.
    base_class, class_mask = _OTHER, (1 << _CLASS_BITS) - 1
    for offset in range(len(values)):
        character_class, character_hash = int(values[offset]) & class_mask, int(values[offset]) >> _CLASS_BITS
        if character_class == _MARK and base_class > _MARK:
            # A mark is only added, so composed and decomposed text have the same hash.
            hashes[unit_count - 1] = syllable_hash = (syllable_hash + character_hash) & 0xFFFFFFFF
            continue
        is_after_run = base_class >= _LOWERCASE
        is_before_run = offset + 1 < len(values) and values[offset + 1] & class_mask >= _LOWERCASE
        if (is_after_run and character_class >= _LOWERCASE) or (
            base_class == _THAI_LEADING_VOWEL and character_class == _THAI_CONSONANT
        ):
            syllable_hash = (syllable_hash * 0x01000193 + character_hash) & 0xFFFFFFFF
            hashes[unit_count - 1] = syllable_hash
        elif not (is_after_run and character_class == _SPACE and is_before_run):
            offsets[unit_count] = offset
            hashes[unit_count] = syllable_hash = character_hash
            unit_count += 1
        base_class = character_class
    return unit_count


@dataclass(frozen=True)
class Units:
    """The units of a text. Every array but `is_internal` has one element per unit."""

    offsets: NDArray[np.intp]
    first_codes: NDArray[np.uint32]
    # Independent of case, width and Unicode normalization form. Only those of syllables are meaningful.
    hashes: NDArray[np.uint32]
    first_classes: NDArray[np.int32]
    # For each character, whether it continues a syllable.
    is_internal: NDArray[np.bool_]

    @classmethod
    def from_text(cls, text: str) -> Self:
        codes = to_code_points(text)
        values = _CHARACTER_TABLE[codes]
        offsets, hashes = np.empty(len(text), np.intp), np.empty(len(text), np.uint32)
        unit_count = _scan_units.run(values, offsets, hashes)
        offsets, classes = offsets[:unit_count], values & (1 << _CLASS_BITS) - 1
        is_internal = classes >= _MARK
        is_internal[offsets] = False
        return cls(offsets, codes[offsets], hashes[:unit_count], classes[offsets], is_internal)

    @property
    def is_syllable(self) -> NDArray[np.bool_]:
        return self.first_classes > _MARK

    @property
    def is_thai_cluster(self) -> NDArray[np.bool_]:
        return self.is_syllable & (self.first_classes < _LOWERCASE)


@dataclass(frozen=True)
class SyllableVocabulary:
    """The sorted `hashes` of the syllables that have a code point of their own."""

    hashes: NDArray[np.uint32]

    def __post_init__(self) -> None:
        if self.hashes.ndim != 1 or self.hashes.dtype != np.uint32:
            raise ValueError(f"syllables must be 1-D uint32, got {self.hashes.ndim}-D {self.hashes.dtype}")
        if not 0 < len(self.hashes) <= MAX_SYLLABLES or (self.hashes[1:] <= self.hashes[:-1]).any():
            raise ValueError(f"syllables must hold from 1 to {MAX_SYLLABLES:,} hashes in ascending order")

    def encode_units(self, units: Units) -> str:
        """Return the network's input: one character for each unit."""
        indices = self.hashes[:-1].searchsorted(units.hashes)
        syllable_codes = np.where(
            self.hashes[indices] == units.hashes,
            _FIRST_SYLLABLE_CODE + indices,
            _UNKNOWN_CODE + units.first_classes,
        )
        # A private-use character of the text must not be read as a syllable of the vocabulary.
        other_codes = np.minimum(units.first_codes, _UNKNOWN_CODE)
        return from_code_points(np.where(units.is_syllable, syllable_codes, other_codes).astype(np.uint32))


@dataclass(frozen=True)
class SyllableNetwork:
    """`network` was trained on text that `vocabulary` encoded. Both are saved in WEIGHTS_FILE."""

    network: NgramNetwork
    vocabulary: SyllableVocabulary

    def save(self, directory: Path) -> None:
        self.network.save(directory)
        with np.load(directory / WEIGHTS_FILE) as file:
            arrays = {**file, _ARRAY_NAME: self.vocabulary.hashes}
        np.savez(directory / WEIGHTS_FILE, **arrays)

    def compute_logits(self, text: str) -> Logits:
        units = Units.from_text(text)
        unit_logits = self.network.compute_logits(self.vocabulary.encode_units(units))
        # A space that is not a unit gets the logit of the syllable after it.
        logits = np.repeat(unit_logits, np.diff(units.offsets, prepend=-1))
        logits = np.append(logits, np.zeros(len(text) - len(logits), np.float32))
        logits[units.is_internal] = _INTERNAL_LOGIT
        return logits


def load_network(directory: Path) -> NgramNetwork | SyllableNetwork:
    """Load a distilled network, which reads syllables if its file has their vocabulary."""
    network = NgramNetwork.load(directory)
    with (directory / WEIGHTS_FILE).open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
        if _ARRAY_NAME in arrays:
            return SyllableNetwork(network, SyllableVocabulary(arrays[_ARRAY_NAME]))
    return network
