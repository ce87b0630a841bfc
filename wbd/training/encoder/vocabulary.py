"""Embeddings for characters that are missing from the encoder's vocabulary."""

from collections import Counter
from typing import Any

import torch

from wbd.evaluation.metrics import format_percentage
from wbd.text.characters import normalize_case_and_width, to_code_points
from wbd.training.encoder.model import TrainableModel
from wbd.training.encoder.tokenizer import build_character_tokenizer

# Cantonese, at 6% for bert-base-chinese, gains nothing that can be measured.
MIN_UNKNOWN_FRACTION = 0.1
_MIN_OCCURRENCES = 2
_MULTILINGUAL_ENCODER = "FacebookAI/xlm-roberta-base"


def _add_characters(trainable: TrainableModel, text: str) -> int:
    unknown_id = trainable.config.special_ids.unknown
    codes = to_code_points(text)[trainable.character_tokenizer.encode(text) == unknown_id]
    counts = Counter(normalize_case_and_width(chr(code)) for code in codes.tolist())
    new_characters = [character for character, count in counts.most_common() if count >= _MIN_OCCURRENCES]
    trainable.tokenizer = build_character_tokenizer(
        trainable.tokenizer, new_characters, set(trainable.character_tokenizer.used_ids)
    )
    ids = [
        index
        for index in trainable.character_tokenizer.encode("".join(new_characters)).tolist()
        if index != unknown_id
    ]
    embeddings: Any = trainable.model.get_input_embeddings()
    weight = embeddings.weight.data
    # Initialize near the unknown token's trained embedding, with noise to make the rows distinct.
    noise = torch.randn(len(ids), weight.shape[1], generator=torch.Generator().manual_seed(0))
    weight[ids] = 0.7 * (weight[unknown_id] + weight[unknown_id].std() * noise)
    return len(ids)


def extend_vocabulary(trainable: TrainableModel, text: str, use_lora: bool = False) -> str | None:
    """If MIN_UNKNOWN_FRACTION of `text` is unknown, add embeddings for it and return a note for the user."""
    unknown_fraction = trainable.character_tokenizer.compute_unknown_fraction(text)
    if unknown_fraction < MIN_UNKNOWN_FRACTION:
        return None
    if use_lora:
        outcome = "An adapter cannot carry new embeddings, so train without --use_lora."
    else:
        added_count = _add_characters(trainable, text)
        outcome = f"{added_count:,} characters get new embeddings, which have to be learnt from nothing."
    suggested_encoder = (
        "one trained on it" if str(trainable.encoder).endswith("xlm-roberta-base") else _MULTILINGUAL_ENCODER
    )
    return (
        f"{format_percentage(unknown_fraction)}% of the training text is unknown to the encoder. "
        f"{outcome} An encoder that knows the script will do far better: try {suggested_encoder}."
    )
