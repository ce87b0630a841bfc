"""Baseline segmenters. Each takes `train_sentences` and `texts`, and returns the words of each text."""

import logging
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wbd.data.sampling import collect_vocabulary
from wbd.text.sentence import Sentence


def segment_characters(train_sentences: list[Sentence], texts: list[str]) -> list[list[str]]:
    return [list(text) for text in texts]


def segment_by_maximum_matching(train_sentences: list[Sentence], texts: list[str]) -> list[list[str]]:
    """Segment by forward maximum matching on the training vocabulary, with a single-character fallback."""
    vocabulary = collect_vocabulary(train_sentences)
    lengths = sorted({len(word) for word in vocabulary}, reverse=True)
    results = []
    for text in texts:
        predicted_words, offset = [], 0
        while offset < len(text):
            predicted_words.append(
                next(
                    (word for length in lengths if (word := text[offset : offset + length]) in vocabulary),
                    text[offset],
                )
            )
            offset += len(predicted_words[-1])
        results.append(predicted_words)
    return results


def segment_with_jieba(train_sentences: list[Sentence], texts: list[str]) -> list[list[str]]:
    """Segment with jieba's default settings and bundled dictionary."""
    import jieba

    jieba.setLogLevel(logging.WARNING)
    return [jieba.lcut(text) for text in texts]


def segment_with_fugashi(train_sentences: list[Sentence], texts: list[str]) -> list[list[str]]:
    """Segment with MeCab and unidic-lite, whose segmentation standard Japanese GSD follows."""
    import fugashi
    import unidic_lite

    tagger = fugashi.Tagger(f'-d "{unidic_lite.DICDIR}"')
    return [[word.surface for word in tagger(text)] for text in texts]


def segment_with_pythainlp(train_sentences: list[Sentence], texts: list[str]) -> list[list[str]]:
    """Segment with PyThaiNLP's default engine and dictionary."""
    from pythainlp import word_tokenize

    return [word_tokenize(text) for text in texts]


def train_ltp(train_sentences: list[Sentence]) -> Any:
    """Train LTP's averaged perceptron from scratch."""
    from ltp_extension.perceptron import Algorithm, CWSTrainer

    with TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory, "train.txt")
        path.write_text(
            "".join(" ".join(sentence.words) + "\n" for sentence in train_sentences), encoding="utf-8"
        )
        trainer = CWSTrainer()
        trainer.load_train_data(str(path))
        # The trainer keeps the best epoch on the evaluation data. Without any, F1 drops by several points.
        trainer.load_eval_data(str(path))
        trainer.eval_threads = 1
    trainer.epoch, trainer.algorithm, trainer.verbose, trainer.compress = 10, Algorithm("AP", 1), False, False
    return trainer.train()


def segment_with_ltp(train_sentences: list[Sentence], texts: list[str]) -> list[list[str]]:
    model = train_ltp(train_sentences)
    return [model.predict(text) for text in texts]


SEGMENTERS: dict[str, Callable[[list[Sentence], list[str]], list[list[str]]]] = {
    "cut_everywhere": segment_characters,
    "maximum_matching": segment_by_maximum_matching,
    "jieba": segment_with_jieba,
    "fugashi": segment_with_fugashi,
    "pythainlp": segment_with_pythainlp,
    "ltp_perceptron": segment_with_ltp,
}
