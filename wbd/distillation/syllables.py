"""Training a distilled model on syllables: when to do so, the vocabulary, and the teacher's embeddings."""

import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from wbd.distillation.student import Student
from wbd.models.encoder.config import TOKENIZER_FILE
from wbd.models.encoder.stored import StoredEncoder
from wbd.models.protocol import Model
from wbd.models.syllables import MAX_SYLLABLES, SyllableNetwork, SyllableVocabulary, Units

# Syllables must be this fraction of the units, and have at most this many internal boundaries each.
_MIN_SYLLABLE_FRACTION, _MAX_INTERNAL_BOUNDARIES = 0.25, 0.02
_SAMPLE_CHARACTERS = 100_000
# Rarer syllables train the two fallbacks for unknown ones, unless the teacher has a token for them.
_MIN_COUNT = 2
# With fewer gaps than _MAX_SHORT_RUN_GAPS, the student's default step count overfits.
_MAX_SHORT_RUN_GAPS, _GAPS_PER_STEP, _MIN_STEPS = 64_000, 160, 100


def has_syllable_units(text: str, targets: NDArray[np.float32], joins_spaces: bool) -> bool:
    """Return whether `text` consists of syllables in which `targets` almost never have a boundary.

    Runs of cased letters count only with `joins_spaces`. Only the start of `text` is examined.
    """
    units, targets = Units.from_text(text[:_SAMPLE_CHARACTERS]), targets[:_SAMPLE_CHARACTERS]
    return bool(
        (units.is_syllable if joins_spaces else units.is_thai_cluster).mean() >= _MIN_SYLLABLE_FRACTION
        and (targets[units.is_internal] > 0.5).sum() <= _MAX_INTERNAL_BOUNDARIES * units.is_syllable.sum()
    )


def _collect_trigrams(syllable: str) -> set[str]:
    padded = f" {syllable} "
    return {padded[offset : offset + 3] for offset in range(len(syllable))}


def _select_syllables(tokens: Iterable[str], known_syllables: set[str]) -> set[str]:
    """Return the `tokens` whose letter trigrams all occur in `known_syllables`, to omit other languages."""
    trigrams = set().union(*map(_collect_trigrams, known_syllables))
    return {token for token in tokens if token and _collect_trigrams(token) <= trigrams}


def read_syllable_embeddings(teacher: Model, text: str) -> dict[str, NDArray[np.float32]]:
    """Return the teacher's embedding of each lowercase token that is spelled like the syllables of `text`."""
    if not isinstance(teacher, StoredEncoder) or not (subwords := teacher.read_tokenizer().pieces):
        return {}
    from tokenizers import Tokenizer

    tokens = Tokenizer.from_file(str(teacher.directory / TOKENIZER_FILE)).get_vocab()
    text = unicodedata.normalize("NFC", text.lower())
    separators = {ord(character): " " for character in set(text) if unicodedata.category(character) != "Ll"}
    known_syllables = set(text.translate(separators).split())
    token_ids = {}
    for syllable in sorted(_select_syllables((token.removeprefix("▁") for token in tokens), known_syllables)):
        starting_ids, _ = subwords.find_subwords(syllable, np.full(len(syllable), -1, np.int32))
        if starting_ids[0] >= 0:
            token_ids[syllable] = int(starting_ids[0])
    return dict(zip(token_ids, teacher.read_embedding_rows(list(token_ids.values())), strict=True))


def _compute_cluster_embeddings(
    text: str, units: Units, character_embeddings: Mapping[str, NDArray[np.float32]]
) -> dict[str, NDArray[np.float32]]:
    """Return the mean of its characters' embeddings for each Thai cluster that occurs _MIN_COUNT times."""
    cluster_indices = np.flatnonzero(units.is_thai_cluster)
    _, first_indices, counts = np.unique(units.hashes[cluster_indices], return_index=True, return_counts=True)
    offsets, embeddings = np.append(units.offsets, len(text)), {}
    for index in cluster_indices[first_indices[counts >= _MIN_COUNT]]:
        cluster = text[offsets[index] : offsets[index + 1]]
        if vectors := [character_embeddings[name] for name in cluster if name in character_embeddings]:
            embeddings[cluster] = np.mean(vectors, axis=0)
    return embeddings


def _build_vocabulary(units: Units, embedded_hashes: NDArray[np.uint32]) -> SyllableVocabulary:
    """Keep the most frequent syllables. Each of `embedded_hashes` counts _MIN_COUNT more."""
    hashes, counts = np.unique(
        np.append(units.hashes[units.is_syllable], embedded_hashes.repeat(_MIN_COUNT)),
        return_counts=True,
    )
    size = np.clip((counts >= _MIN_COUNT).sum(), 1, MAX_SYLLABLES)
    return SyllableVocabulary(np.sort(hashes[np.argsort(-counts, kind="stable")[:size]]))


def train_syllable_network(
    teacher: Model, text: str, targets: NDArray[np.float32], weights: NDArray[np.float32]
) -> SyllableNetwork:
    """`targets` and `weights` have one element per character of `text`, as for `Student`."""
    units, character_embeddings = Units.from_text(text), teacher.get_embeddings()
    syllable_embeddings = read_syllable_embeddings(teacher, text)
    syllable_embeddings |= _compute_cluster_embeddings(text, units, character_embeddings)
    # Every second unit is a line feed.
    embedded_units = Units.from_text("\n".join(syllable_embeddings))
    vocabulary = _build_vocabulary(units, embedded_units.hashes[::2])
    encoded_text = vocabulary.encode_units(units)
    # The embeddings of absent characters would dominate the principal components.
    characters = set(encoded_text)
    embeddings = {name: vector for name, vector in character_embeddings.items() if name in characters}
    embeddings |= zip(vocabulary.encode_units(embedded_units)[::2], syllable_embeddings.values(), strict=True)
    student = Student(
        encoded_text, targets[units.offsets], weights[units.offsets], embeddings, teacher.config.joins_spaces
    )
    gap_count = len(student.gaps)
    step_count = max(gap_count // _GAPS_PER_STEP, _MIN_STEPS) if gap_count < _MAX_SHORT_RUN_GAPS else None
    return SyllableNetwork(student.train(step_count), vocabulary)
