"""Training the teacher, and labeling the corpus and the word lists with it."""

import logging
import random
from collections.abc import Container
from itertools import batched
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download

from ready_model.corpus import Corpus
from ready_model.student import LabeledText
from wbd import train_segmenter
from wbd.distillation.labeling import label_sentences
from wbd.export.exporter import export_model
from wbd.models.loading import load_model
from wbd.models.protocol import Logits, Model
from wbd.storage.manifest import CONFIG_FILE
from wbd.text.segmentation import to_probabilities

ENCODER, ENCODER_REVISION = "bert-base-chinese", "8f23c25b06e129b6c986331a13d8d025a92cf0ea"
_LABELED_WORD_COUNT = 60_000
# By a rarer word's length: the probability assumed for a boundary inside it.
_INNER_PROBABILITIES = {2: 0.05, 3: 0.2, 4: 0.35}
# Added to the logits of modern text: inside a word of jieba's best path, by its length, and at its ends.
_SHORT_WORD_BIAS, _LONG_WORD_BIAS, _EDGE_BIAS = -5.5, -2.5, 2
# The magnitude of a treebank label as a logit, so that the same bias can override it.
_GOLD_LOGIT = 4


def train_teacher(corpus: Corpus, work_directory: Path) -> Model:
    """Return the teacher's int8 export, after any step that `work_directory` does not hold yet."""
    checkpoint_directory, export_directory = work_directory / "teacher", work_directory / "export"
    if not (checkpoint_directory / CONFIG_FILE).exists():
        patterns = ["*.json", "vocab.txt", "model.safetensors"]
        train_segmenter(
            corpus.teacher_sentences,
            snapshot_download(ENCODER, revision=ENCODER_REVISION, allow_patterns=patterns),
            recipe="plain",
            num_train_epochs=1,
            held_out_fraction=0,
            output_dir=checkpoint_directory,
        )
    if not (export_directory / CONFIG_FILE).exists():
        export_model(str(checkpoint_directory), export_directory, corpus.unlabeled)
    return load_model(export_directory)


def label_word_lists(teacher: Model, corpus: Corpus, cache_directory: Path) -> LabeledText:
    """Return the listed words, one a line. The teacher says how it splits the commonest ones."""
    counts = corpus.word_lists["general"]
    words = {word for word_list in corpus.word_lists.values() for word in word_list if len(word) > 1}
    ranked_words = sorted(words, key=lambda word: (-counts.get(word, 0), word))
    common_words, rare_words = ranked_words[:_LABELED_WORD_COUNT], ranked_words[_LABELED_WORD_COUNT:]
    random.Random(0).shuffle(common_words)
    lines = ["，".join(group) for group in batched(common_words, 8, strict=False)]
    rare_probabilities = np.repeat(
        [_INNER_PROBABILITIES[min(len(word), 4)] for word in rare_words],
        [len(word) + 1 for word in rare_words],
    )
    return LabeledText(
        "".join(f"{word}\n" for word in (*common_words, *rare_words)),
        np.concatenate(
            [to_probabilities(label_sentences(teacher, lines, cache_directory)), rare_probabilities],
            dtype=np.float32,
        ),
    )


def compute_dictionary_bias(text: str, dictionary: Container[str]) -> Logits:
    """Favor the `dictionary` words of several characters on jieba's best path through `text`.

    jieba's HMM is not used, since its training data is not among the sources.
    """
    import jieba

    jieba.setLogLevel(logging.WARNING)
    bias = np.zeros(len(text) + 1, np.float32)
    for word, start, end in jieba.tokenize(text, HMM=False):
        if len(word) > 1 and word in dictionary:
            bias[start + 1 : end] = _SHORT_WORD_BIAS if len(word) == 2 else _LONG_WORD_BIAS
            bias[start] = bias[end] = _EDGE_BIAS
    return bias[:-1]


def label_modern_text(teacher: Model, corpus: Corpus, cache_directory: Path) -> LabeledText:
    """Return the treebanks and the unlabeled text. The teacher has seen few words, hence the bias."""
    treebanks = LabeledText.from_sentences(corpus.labeled["modern"])
    text = treebanks.text + "".join(f"{line}\n" for line in corpus.unlabeled)
    teacher_logits = label_sentences(teacher, corpus.unlabeled, cache_directory)
    logits = np.concatenate([(2 * treebanks.targets - 1) * _GOLD_LOGIT, teacher_logits])
    return LabeledText(
        text, to_probabilities(logits + compute_dictionary_bias(text, corpus.word_lists["general"]))
    )
