"""One position and one label for each character, through the tokenizer, the windows and the batches."""

from copy import replace

import numpy as np
import pytest
import strategies
import torch
import toy
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForTokenClassification, BertConfig, XLMRobertaConfig

from wbd.models.encoder.inference import WindowedEncoder, compute_boundary_logits
from wbd.models.encoder.torch_backend import get_first_position
from wbd.models.encoder.windows import plan_windows
from wbd.text.segmentation import to_probabilities
from wbd.text.sentence import BMES, BOUNDARY, NON_BOUNDARY, UNKNOWN, Sentence
from wbd.text.whitespace import split_on_whitespace
from wbd.training.encoder.dropout import PooledDropout, set_hidden_dropout
from wbd.training.encoder.examples import NO_LABEL, Collator, WindowDataset, compute_character_labels
from wbd.training.encoder.model import TrainableModel


@pytest.fixture(scope="module")
def trainable(encoder):
    return TrainableModel.load(str(encoder))


@given(strategies.text)
def test_character_tokenizer_matches_saved_tokenizer(trainable, text):
    assert len(trainable.character_tokenizer.encode(text)) == len(text)
    unspaced_text = "".join(split_on_whitespace(text)).encode(errors="replace").decode()
    assert (
        trainable.tokenizer(unspaced_text)["input_ids"][1:-1]
        == trainable.character_tokenizer.encode(unspaced_text).tolist()
    )


def test_case_width_and_quotes_are_normalized(trainable):
    ids = trainable.character_tokenizer.encode("Ｓs１İ“’％ß㎎ ")
    assert trainable.tokenizer.convert_ids_to_tokens(ids) == [*"ss1i\"'%ß", "[UNK]", "[SEP]"]
    assert trainable.character_tokenizer.compute_unknown_fraction("a𠝹 b一") == 0.25


@given(st.lists(st.integers(0, 300), max_size=4), st.integers(8, 80))
def test_windows_output_each_character_once_with_context(lengths, size):
    text = "\n".join("字" * length for length in lengths)
    output_counts = np.zeros(len(text), dtype=int)
    for start, output_start, output_end, end in zip(*plan_windows(text, size), strict=True):
        assert start <= output_start < output_end <= end <= start + size - 2
        assert "\n" not in text[start:end]
        assert start < output_start or start == 0 or text[start - 1] == "\n"
        assert output_end < end or text[end : end + 1] in ("", "\n")
        output_counts[output_start:output_end] += 1
    assert output_counts.tolist() == [int(character != "\n") for character in text]


@given(st.lists(strategies.words, min_size=1, max_size=3), st.sampled_from(["wbd", "bmes"]))
def test_each_label_occurs_once_and_aligns_with_its_character(trainable, rows, scheme):
    config = replace(trainable.config, scheme=scheme, max_seq_length=24)
    dataset = WindowDataset(
        [Sentence.from_words(words) for words in rows], trainable.character_tokenizer, config
    )
    examples = [dataset[index] for index in range(len(dataset))]
    ids, labels = (
        np.concatenate([example[name] for example in examples]) for name in ("input_ids", "labels")
    )
    words = [word for row in rows for word in row]
    tags = "".join("S" if len(word) == 1 else "B" + "M" * (len(word) - 2) + "E" for word in words)
    assert labels[labels != NO_LABEL].tolist() == [
        tag in "BS" if scheme == "wbd" else BMES.index(tag) for tag in tags
    ]
    assert ids[labels != NO_LABEL].tolist() == trainable.character_tokenizer.encode("".join(words)).tolist()


def test_whitespace_and_unknown_gaps_have_no_label():
    sentence = Sentence("ab cd", bytes([NON_BOUNDARY, BOUNDARY, BOUNDARY, UNKNOWN]))
    assert compute_character_labels(sentence, "wbd").tolist() == [1, 0, NO_LABEL, 1, NO_LABEL]
    assert compute_character_labels(sentence, "bmes").tolist() == [
        BMES.index("B"),
        BMES.index("E"),
        *[NO_LABEL] * 3,
    ]


class ParityBackend:
    """Predicts a boundary before each odd token id, and checks each row's special tokens."""

    batch_tokens, workers = 100, 2

    def __call__(self, ids, lengths):
        assert (ids[:, 0] == toy.SPECIAL.index("[CLS]")).all()
        assert (ids[np.arange(len(ids)), lengths - 1] == toy.SPECIAL.index("[SEP]")).all()
        return np.stack([np.zeros(ids.shape), np.where(ids % 2, 9, -9)], axis=-1).astype(np.float32)


@given(st.lists(st.text(toy.HAN, max_size=70), max_size=8))
def test_logits_align_with_characters(trainable, lines):
    text = "\n".join(lines)
    logits = WindowedEncoder(
        ParityBackend(), trainable.character_tokenizer, replace(trainable.config, max_seq_length=16)
    )(text)
    assert (logits > 0).tolist() == (trainable.character_tokenizer.encode(text) % 2 == 1).tolist()


def test_bmes_probability_is_mean_of_both_neighbors():
    left, right = {"B": 0.1, "M": 0.2, "E": 0.3, "S": 0.4}, {"B": 0.05, "M": 0.6, "E": 0.2, "S": 0.15}
    logits = np.log([[[tags[tag] for tag in BMES] for tags in (left, right)]])
    assert to_probabilities(compute_boundary_logits(logits, "bmes")).item() == pytest.approx((0.7 + 0.2) / 2)


@pytest.mark.parametrize("config_class", [BertConfig, XLMRobertaConfig])
def test_packed_and_padded_batches_have_equal_loss(trainable, config_class):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    config = config_class(vocab_size=200, pad_token_id=0, initializer_range=0.5, **sizes)
    model = AutoModelForTokenClassification.from_config(config).eval()
    dataset = WindowDataset(
        list(map(Sentence.from_words, toy.generate_sentences(30, 1))),
        trainable.character_tokenizer,
        trainable.config,
    )
    examples = [dataset[index] for index in range(len(dataset))]
    packed, padded = (Collator(0, get_first_position(model), pack)(examples) for pack in (True, False))
    assert packed["input_ids"].numel() < 0.75 * padded["input_ids"].numel()
    assert model(**packed).loss.item() == pytest.approx(model(**padded).loss.item(), rel=1e-4)


def test_pooled_dropout_resamples_mask_at_given_rate_only_in_training():
    model = torch.nn.Sequential(torch.nn.Dropout(0.5))
    set_hidden_dropout(model, 0.2, seed=0)
    ones = torch.ones(200, 100)
    first, second = model(ones), model(ones)
    assert isinstance(model[0], PooledDropout)
    assert (first == 0).float().mean().item() == pytest.approx(0.2, abs=0.02)
    assert first.mean().item() == pytest.approx(1, abs=0.02)
    assert not first.equal(second)
    assert model.eval()(ones).equal(ones)
