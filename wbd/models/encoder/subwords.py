"""Subword token features, for scripts whose single letters carry little information for the encoder.

Subword tokens can cross word boundaries, so they cannot be the input units. Each character keeps its
position, and is represented by the longest subword that starts at it and the longest that ends directly
before it. This lookup is part of the saved model format.
"""

import unicodedata
from collections.abc import Collection, Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray

from wbd.text.whitespace import is_whitespace

_MAX_SUBWORD_LENGTH = 16


@cache
def get_script(character: str) -> str:
    """Return the first word of a letter's or mark's Unicode name, such as THAI; "" for other characters."""
    is_letter = unicodedata.category(character)[0] in "LM"
    return unicodedata.name(character, "?").split()[0] if is_letter else ""


@cache
def _decompose_character(character: str) -> str:
    return unicodedata.normalize("NFKD", character)


class SubwordIndex:
    """An index of the multi-character tokens whose characters all belong to `scripts`."""

    def __init__(self, vocabulary: Mapping[str, int], scripts: Collection[str]) -> None:
        letters = {character for character in set("".join(vocabulary)) if get_script(character) in scripts}
        # Maps each subword to its token ids inside a run of letters and at the start of a run.
        self._ids: dict[str, tuple[int, int]] = {}
        candidate_tokens = (token for token in vocabulary if token[-1:] in letters)
        for token in sorted(candidate_tokens, key=vocabulary.__getitem__):
            subword = token.removeprefix("▁").removeprefix("##")
            if len(subword) > 1 and letters.issuperset(subword):
                # Some vocabularies are normalized and some texts are not, so both are decomposed.
                key, token_id = "".join(map(_decompose_character, subword)), vocabulary[token]
                continuation_id, initial_id = self._ids.get(key, (token_id, token_id))
                is_initial = token[0] == "▁" or f"##{token}" in vocabulary
                self._ids[key] = (continuation_id, token_id) if is_initial else (token_id, initial_id)
        self._prefixes = {key[:end] for key in self._ids for end in range(1, len(key) + 1)}

    @property
    def ids(self) -> set[int]:
        return {token_id for id_pair in self._ids.values() for token_id in id_pair}

    def find_subwords(
        self, text: str, character_ids: NDArray[np.int32]
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Return the ids of the longest subwords that start and that end at each character of `text`.

        Where no subword matches, the id comes from `character_ids`.
        """
        starting_ids, ending_ids = character_ids.copy(), character_ids.copy()
        decomposed_characters = list(map(_decompose_character, text))
        # Iterate from right to left, so that a longer subword overwrites a shorter one in both arrays.
        for start in reversed(range(len(text))):
            key, is_initial = "", start == 0 or is_whitespace(text[start - 1])
            for end in range(start, min(start + _MAX_SUBWORD_LENGTH, len(text))):
                key += decomposed_characters[end]
                if key not in self._prefixes:
                    break
                if id_pair := self._ids.get(key):
                    starting_ids[start] = ending_ids[end] = id_pair[is_initial]
        return starting_ids, ending_ids
