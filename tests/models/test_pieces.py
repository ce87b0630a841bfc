"""An invented alphabetic language with combining marks, and an encoder with subword tokens for it."""

import json
import random
import unicodedata

import numpy as np
import pytest
import torch
from distilling import distill_directory
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models
from transformers import (
    AutoModelForTokenClassification,
    PreTrainedTokenizerFast,
    XLMRobertaConfig,
    XLMRobertaForMaskedLM,
    pipeline,
)

from wbd import Segmenter
from wbd.export.exporter import export_model
from wbd.models.encoder.subwords import SubwordIndex
from wbd.models.loading import find_model
from wbd.training.encoder import trainer
from wbd.training.encoder.model import TrainableModel
from wbd.training.encoder.vocabulary import extend_vocabulary
from wbd_metric.scoring import score

CONSONANTS, MARKS = "กขคงจชดตนบปมยรลวสห", "\u0e34\u0e35\u0e38\u0e48\u0e33"
_rng = random.Random(0)
SYLLABLES = sorted({a + _rng.choice(MARKS) + b for a in CONSONANTS for b in _rng.sample(CONSONANTS, 2)})
LEXICON = [*SYLLABLES[:20], *map("".join, zip(SYLLABLES[20::2], SYLLABLES[21::2], strict=False))]


def generate_sentences(count, seed):
    rng = random.Random(seed)
    return [rng.choices(LEXICON, k=rng.randint(3, 9)) for _ in range(count)]


@pytest.fixture(scope="module")
def train_thai(train, tmp_path_factory):
    encoder_directory = tmp_path_factory.mktemp("letters")
    subwords = [unicodedata.normalize("NFKC", syllable[start:]) for syllable in SYLLABLES for start in (0, 1)]
    tokens = dict.fromkeys(
        ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *CONSONANTS, *MARKS, *subwords, "▁the"]
    )
    special = dict(
        zip(("cls_token", "pad_token", "sep_token", "unk_token", "mask_token"), tokens, strict=False)
    )
    tokenizer = Tokenizer(models.Unigram([(token, -1.0) for token in tokens], unk_id=3))
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(encoder_directory)
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 128}
    config = XLMRobertaConfig(vocab_size=len(tokens), max_position_embeddings=66, **sizes)
    XLMRobertaForMaskedLM(config).save_pretrained(encoder_directory)
    (encoder_directory / "words.txt").write_text(
        "\n".join(map(" ".join, generate_sentences(400, 0))), encoding="utf-8"
    )
    data = "--train_file", encoder_directory / "words.txt"
    return lambda output, *flags: train(
        output, "--model_name_or_path", encoder_directory, "--max_steps", 400, *flags, data=data
    )


def test_subwords_are_selected_and_work_in_every_model_kind(train_thai, tmp_path):
    assert train_thai(tmp_path / "checkpoint")["test_f1"] > 0.95
    assert find_model(tmp_path / "checkpoint")[1].pieces == ["THAI"]
    assert "pipeline(" not in (tmp_path / "checkpoint" / "README.md").read_text()
    assert export_model(str(tmp_path / "checkpoint"), tmp_path / "export").fraction > 0.99
    distill_directory(tmp_path / "export", tmp_path / "small", list(map("".join, generate_sentences(600, 1))))
    gold = generate_sentences(60, 2)
    for kind in ("checkpoint", "export", "small"):
        predictions = Segmenter.from_pretrained(tmp_path / kind).segment_batch(map("".join, gold))
        assert score(predictions, gold)["f1"] > 0.95
    text = "".join(map("".join, gold))
    checkpoint_probabilities, export_probabilities = (
        Segmenter.from_pretrained(tmp_path / k).gap_probabilities(text) for k in ("checkpoint", "export")
    )
    assert export_probabilities == pytest.approx(checkpoint_probabilities, abs=0.15)


def test_pieces_flag_disables_subwords(train_thai, tmp_path):
    train_thai(tmp_path, "--pieces", "false", "--max_steps", "2")
    assert find_model(tmp_path)[1].pieces == []
    assert pipeline("token-classification", str(tmp_path))("กข")


def assert_stock_loading_fails(model_directory):
    with pytest.raises(ValueError, match=r"wbd\.Segmenter.*--pieces false"):
        pipeline("token-classification", str(model_directory))
    with pytest.raises(ValueError, match=r"wbd\.Segmenter.*--pieces false"):
        AutoModelForTokenClassification.from_pretrained(model_directory)


def test_stock_loading_fails_unless_subwords_are_disabled(train_thai, tmp_path):
    train_thai(tmp_path / "first", "--max_steps", 2, "--save_steps", 2)
    flags = "--model_name_or_path", tmp_path / "first", "--max_steps", 2
    train_thai(tmp_path / "continued", *flags)
    train_thai(tmp_path / "lora", *flags, "--use_lora", "--save_steps", 2)
    for name in ("first", "first/checkpoint-2", "continued", "lora"):
        assert_stock_loading_fails(tmp_path / name)
        assert Segmenter.from_pretrained(tmp_path / name).segment("ก") == ["ก"]
    train_thai(tmp_path / "plain", *flags, "--pieces", "false")
    assert pipeline("token-classification", str(tmp_path / "plain"))("กข")


def test_format_3_model_with_stock_model_type_loads(train_thai, tmp_path):
    train_thai(tmp_path, "--max_steps", 2)
    text = "".join(LEXICON)
    expected = Segmenter.from_pretrained(tmp_path).gap_probabilities(text)
    config = json.loads((tmp_path / "config.json").read_bytes())
    config["model_type"], config["wbd"]["format_version"] = "xlm-roberta", 3
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert Segmenter.from_pretrained(tmp_path).gap_probabilities(text) == pytest.approx(expected)
    assert TrainableModel.load(str(tmp_path)).config.pieces == ["THAI"]


def test_large_embedding_table_updates_only_used_rows(train_thai, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "has_huge_embeddings", lambda _: True)
    tables = []
    for name, flags in (("frozen", ["--freeze_embeddings"]), ("rows", [])):
        train_thai(tmp_path / name, "--max_steps", 10, *flags)
        tables.append(TrainableModel.load(str(tmp_path / name)).model.get_input_embeddings().weight)
    changed = (tables[0] != tables[1]).any(dim=1)
    assert changed.sum() > len(SYLLABLES) and not changed[-1]


def test_large_embedding_checkpoints_load_and_resume(train_thai, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "has_huge_embeddings", lambda _: True)
    flags = "--max_steps", 10, "--save_steps", 5, "--save_total_limit", 2
    train_thai(tmp_path / "a", *flags)
    train_thai(tmp_path / "b", *flags, "--resume_from_checkpoint", tmp_path / "a" / "checkpoint-5")
    uninterrupted, last, resumed = (
        TrainableModel.load(str(tmp_path / name)).model.get_input_embeddings().weight
        for name in ("a", "a/checkpoint-10", "b")
    )
    assert torch.equal(uninterrupted, last) and torch.allclose(uninterrupted, resumed, atol=1e-4)
    assert Segmenter.from_pretrained(tmp_path / "a" / "checkpoint-5").segment("ก") == ["ก"]


def test_vocabulary_extension_preserves_subword_ids(train_thai, tmp_path):
    train_thai(tmp_path, "--max_steps", 1)
    trainable = TrainableModel.load(str(tmp_path))
    original_ids = trainable.character_tokenizer.pieces.ids
    assert "new embeddings" in extend_vocabulary(trainable, "ཀཁག" * 2)
    assert trainable.character_tokenizer.pieces.ids == original_ids


def test_subwords_work_with_lora_and_unlabeled_text(train_thai, tmp_path):
    (tmp_path / "raw.txt").write_text("\n".join(map("".join, generate_sentences(100, 1))), encoding="utf-8")
    assert train_thai(tmp_path / "a", "--unlabeled_file", tmp_path / "raw.txt")["test_f1"] > 0.95
    assert train_thai(tmp_path / "b", "--use_lora", "--learning_rate", "1e-2")["test_f1"] > 0.8


VOCABULARY = {"a": 1, "ab": 2, "▁ab": 3, "abc": 4, "bc": 5, "##bc": 6, "e\u0301a": 7, "<s>": 8, "где": 9}


@pytest.mark.parametrize(
    ("text", "start_ids", "end_ids"),
    [
        ("abc", [4, 6, 0], [0, 3, 4]),
        ("cab bc", [0, 2, 0, 0, 5, 0], [0, 0, 2, 0, 0, 5]),
        ("éa", [7, 0], [0, 7]),
        ("<s>где", [0] * 6, [0] * 6),
    ],
)
def test_longest_subword_is_found_at_start_and_end(text, start_ids, end_ids):
    token_ids = SubwordIndex(VOCABULARY, ["LATIN", "COMBINING"]).find_subwords(
        text, np.zeros(len(text), np.int32)
    )
    assert [ids.tolist() for ids in token_ids] == [start_ids, end_ids]


@given(st.text("abcé\u0301e \n\ud800"), st.text("abc"))
def test_subword_lookup_is_independent_of_earlier_lines(prefix, line):
    index, text = SubwordIndex(VOCABULARY, ["LATIN"]), f"{prefix}\n{line}"
    alone, after = (np.array(index.find_subwords(t, np.zeros(len(t), np.int32))) for t in (line, text))
    assert np.array_equal(alone, after[:, len(prefix) + 1 :])
    assert set(after.flat) <= {0, *index.ids}
