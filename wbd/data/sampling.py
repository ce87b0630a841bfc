"""Sampling of training sentences, and the held-out split."""

import random
import zlib
from collections.abc import Iterable, Sequence

from wbd.errors import WbdError
from wbd.text.sentence import UNKNOWN, Sentence

# With fewer distinct sentences than this, they are split into chunks to get a balanced held-out split.
_MIN_SENTENCE_COUNT = 10


def _get_labeled_words(sentence: Sentence) -> list[str]:
    """Return the words of `sentence` that contain no UNKNOWN gap."""
    if not sentence.is_partial:
        return sentence.words
    return [
        sentence.text[start:end]
        for start, end in sentence.spans
        if UNKNOWN not in sentence.gaps[start : end - 1]
    ]


def count_words(sentences: Iterable[Sentence]) -> int:
    """Count the words of the fully annotated `sentences`."""
    return sum(len(sentence.words) for sentence in sentences if not sentence.is_partial)


def count_gaps(sentences: Iterable[Sentence]) -> int:
    """Count the labeled gaps of the partially annotated `sentences`."""
    return sum(sentence.known_gap_count for sentence in sentences if sentence.is_partial)


def collect_vocabulary(sentences: Iterable[Sentence]) -> set[str]:
    return {word for sentence in sentences for word in _get_labeled_words(sentence)}


def _split_into_chunks(sentence: Sentence, words_per_chunk: int) -> list[Sentence]:
    spans = sentence.spans
    groups = (spans[first : first + words_per_chunk] for first in range(0, len(spans), words_per_chunk))
    bounds = ((group[0][0], group[-1][1]) for group in groups)
    return [Sentence(sentence.text[start:end], sentence.gaps[start : end - 1]) for start, end in bounds]


def sample_words(sentences: Sequence[Sentence], word_count: int | None, seed: int) -> list[Sentence]:
    """Sample sentences with `word_count` words in total; the last may be truncated at a word boundary.

    For the same `seed`, a smaller sample is a prefix of a larger one.
    """
    if word_count is None:
        return list(sentences)
    sample = []
    for sentence in random.Random(seed).sample(sentences, len(sentences)):
        if word_count <= 0:
            break
        sentence_word_count = len(sentence.words)
        sample.append(
            sentence if sentence_word_count <= word_count else _split_into_chunks(sentence, word_count)[0]
        )
        word_count -= sentence_word_count
    return sample


def split_held_out(
    sentences: Sequence[Sentence], fraction: float, max_words: int | None = None
) -> tuple[list[Sentence], list[Sentence]]:
    """Return (training, held-out) sentences, with about `fraction` of the words held out.

    Assignment depends on a hash of the text, not on a seed. Duplicates are therefore in the same split, and
    continued training on the same file never includes the held-out sentences.
    """
    if len({sentence.text for sentence in sentences}) < _MIN_SENTENCE_COUNT:
        words_per_chunk = min(max(count_words(sentences) // _MIN_SENTENCE_COUNT, 10), 50)
        sentences = [
            chunk for sentence in sentences for chunk in _split_into_chunks(sentence, words_per_chunk)
        ]
    word_counts: dict[str, int] = {}
    for sentence in sentences:
        word_counts[sentence.text] = word_counts.get(sentence.text, 0) + len(sentence.words)
    if len(word_counts) < 2:
        raise WbdError(
            "there is too little text to hold any out for a score: add sentences, or give --test_file"
        )
    remaining_word_count = min(fraction * sum(word_counts.values()), max_words or float("inf"))
    held_out_texts: set[str] = set()
    for text in sorted(word_counts, key=lambda text: zlib.crc32(text.encode("utf-8", "surrogatepass"))):
        if remaining_word_count <= 0:
            break
        # Skip a very long line, which would remove most of the training data.
        if word_counts[text] <= 2 * remaining_word_count:
            held_out_texts.add(text)
            remaining_word_count -= word_counts[text]
    held_out_texts = held_out_texts or {min(word_counts, key=word_counts.__getitem__)}
    training_sentences = [sentence for sentence in sentences if sentence.text not in held_out_texts]
    return training_sentences, [sentence for sentence in sentences if sentence.text in held_out_texts]
