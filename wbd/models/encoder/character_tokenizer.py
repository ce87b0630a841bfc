"""One encoder position for each character."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from wbd.models.encoder.config import EncoderConfig
from wbd.models.encoder.subwords import SubwordIndex
from wbd.text.characters import CharacterTable, to_code_points
from wbd.text.whitespace import is_whitespace

if TYPE_CHECKING:
    from tokenizers import Tokenizer


class CharacterTokenizer:
    """Maps characters to ids through a cached table, using the vocabulary and normalizer of `tokenizer`."""

    def __init__(self, tokenizer: Tokenizer, config: EncoderConfig) -> None:
        self.special = config.special_ids
        self._scripts = config.pieces
        self._tokenizer = tokenizer
        self._table = CharacterTable(self._look_up_ids)

    @cached_property
    def pieces(self) -> SubwordIndex | None:
        return SubwordIndex(self._tokenizer.get_vocab(), self._scripts) if self._scripts else None

    def _look_up_ids(self, characters: str) -> list[int]:
        # The tokenizer rejects lone surrogates. No vocabulary has the noncharacter U+FFFF.
        normalized = "".join("\uffff" if "\ud800" <= c <= "\udfff" else c for c in characters)
        if normalizer := self._tokenizer.normalizer:
            normalized = normalizer.normalize_str(normalized)
        # Encoders have no token for whitespace, so it maps to their separator token.
        ids = [self.special.end if is_whitespace(c) else self._tokenizer.token_to_id(c) for c in normalized]
        return [self.special.unknown if token_id is None else token_id for token_id in ids]

    def encode(self, text: str) -> NDArray[np.int32]:
        return self._table[to_code_points(text)]

    def build_inputs(self, text: str) -> NDArray[np.int32]:
        """Return the encoder's input: an id for each character or, with subwords, a pair of ids."""
        character_ids = self.encode(text)
        if self.pieces is None:
            return character_ids
        starting_ids, ending_ids = self.pieces.find_subwords(text, character_ids)
        return np.stack([starting_ids, np.append(np.int32(self.special.end), ending_ids)[:-1]], axis=1)

    @property
    def characters(self) -> dict[str, int]:
        """The vocabulary's single characters, in order."""
        return dict(sorted(item for item in self._tokenizer.get_vocab().items() if len(item[0]) == 1))

    @property
    def used_ids(self) -> list[int]:
        """Every id that `build_inputs` can return, and the special ids."""
        subword_ids = self.pieces.ids if self.pieces else ()
        return sorted({*vars(self.special).values(), *self.characters.values(), *subword_ids})

    def compute_unknown_fraction(self, text: str) -> float:
        """Return the fraction of non-whitespace characters that map to the unknown token."""
        ids = self.encode(text)
        return float((ids == self.special.unknown).sum() / max((ids != self.special.end).sum(), 1))
