"""An invented language and a tiny encoder, so that tests need no download."""

import random
import string

import numpy as np
import torch
from transformers import BertConfig, BertForMaskedLM, BertTokenizer

from wbd import Segmenter
from wbd.models.protocol import FunctionModel
from wbd.text.dictionary import Dictionary
from wbd.text.rules import Rules

HAN = [chr(code) for code in range(0x4E00, 0x4E00 + 90)]
# Words of one, two and three characters. A boundary at every gap gives an F1 of about 0.3.
LEXICON = [*HAN[:15], *map("".join, zip(HAN[15:45], HAN[45:75], strict=True))]
LEXICON += map("".join, zip(HAN[75:80], HAN[80:85], HAN[85:90], strict=True))
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
VOCABULARY = [*SPECIAL, *HAN, *string.ascii_lowercase, *string.digits, *".,%\"'。", "##s", "##ß", "the"]
SPARE = [f"[unused{number}]" for number in range(100)]
# The encoder starts from random weights, so it needs a higher learning rate than the recipe's.
QUICK_FLAGS = ["--learning_rate", "3e-3", "--max_steps", "150", "--bf16", "false", "--disable_tqdm", "true"]


def generate_sentences(count, seed):
    generator = random.Random(seed)
    return [generator.choices(LEXICON, k=generator.randint(3, 14)) for _ in range(count)]


def generate_texts(count, seed):
    return ["".join(words) for words in generate_sentences(count, seed)]


def write_corpus(path, rows):
    path.write_text("".join(" ".join(words) + "\n" for words in rows), encoding="utf-8")
    return path


def save_encoder(output_directory, vocabulary=VOCABULARY):
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=128,
        max_position_embeddings=64,
    )
    BertForMaskedLM(config).save_pretrained(output_directory)
    vocab = {token: index for index, token in enumerate(vocabulary)}
    BertTokenizer(vocab=vocab, do_lower_case=False).save_pretrained(output_directory)
    return output_directory


def make_constant_segmenter(probability, dictionary=(), threshold=0.5, **rules):
    """Return a segmenter whose model predicts `probability` for every gap."""
    # Logits must be finite, so 0 and 1 are clipped to values that float32 rounds back to them.
    with np.errstate(divide="ignore"):
        logit = np.clip(np.log(probability) - np.log1p(-probability), -200, 200)
    model = FunctionModel(lambda text: np.full(len(text), logit, dtype=np.float32))
    return Segmenter(model, Rules(Dictionary(dictionary), **rules), threshold)
