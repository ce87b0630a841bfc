"""Training labels disable the optional rules that they contradict."""

import json

import pytest
import toy
from distilling import distill_directory

from wbd import Segmenter, WbdError
from wbd.export.exporter import export_model
from wbd.models.encoder.config import EncoderConfig, SpecialIds
from wbd.text.rule_selection import count_rule_conflicts, select_disabled_rules
from wbd.text.rules import Rule
from wbd.text.sentence import UNKNOWN, Sentence


def build_digit_sentences(split_count, joined_count):
    return [Sentence.from_words(["1", "2"])] * split_count + [Sentence.from_words(["12"])] * joined_count


@pytest.mark.parametrize(
    ("split_count", "joined_count", "previously_disabled", "expected"),
    [
        (20, 79, [], ["digits"]),
        (20, 80, [], []),
        (19, 0, [], []),
        (0, 0, ["digits"], ["digits"]),
        (0, 99, ["digits"], ["digits"]),
        (0, 100, ["digits", "latin"], ["latin"]),
        (300, 900, ["digits"], ["digits"]),
    ],
)
def test_selection_thresholds(split_count, joined_count, previously_disabled, expected):
    sentences = build_digit_sentences(split_count, joined_count)
    assert select_disabled_rules(sentences, previously_disabled) == expected


@pytest.mark.parametrize(
    ("line", "rule_name"),
    [
        ("12 : 30", "datetime"),
        ("a b", "latin"),
        ("l' homme", "apostrophe"),
        ("き ょ", "syllable"),
        ("好。 好", "punctuation"),
        ("好 （好） 。", "delimiter"),
        ("用Python", "script"),
    ],
)
def test_each_rule_is_disabled_separately(line, rule_name):
    assert select_disabled_rules([Sentence.from_words(line.split())] * 20) == [rule_name]


def test_unlabeled_gaps_and_links_are_not_counted():
    sentences = [
        Sentence("12", bytes([UNKNOWN])),
        Sentence("", b""),
        Sentence.from_words(["http://ab.cn/12"]),
    ]
    assert set(count_rule_conflicts(sentences).values()) == {(0, 0)}


def test_unknown_rule_name_in_settings_is_rejected():
    config = EncoderConfig(scheme="wbd", max_seq_length=16, special_ids=SpecialIds(0, 1, 2, 3))
    stored_settings = config.to_dict() | {"disabled_rules": ["digit"]}
    with pytest.raises(WbdError, match="disabled_rules must be among"):
        EncoderConfig.from_dict(stored_settings, "model")


def test_selection_is_stored_and_inherited(train, tmp_path):
    rows = [[*words, "1", "2", "3"] for words in toy.generate_sentences(60, seed=0)]
    train_file = toy.write_corpus(tmp_path / "train.txt", rows)
    train(tmp_path / "checkpoint", "--max_steps", 30, data=("--train_file", train_file))
    train(tmp_path / "continued", "--max_steps", 5, "--model_name_or_path", tmp_path / "checkpoint")
    export_model(str(tmp_path / "checkpoint"), tmp_path / "export")
    distill_directory(tmp_path / "export", tmp_path / "small", toy.generate_texts(600, 11))
    for name in ("checkpoint", "continued", "export", "small"):
        config = json.loads((tmp_path / name / "config.json").read_text())
        assert config["wbd"]["disabled_rules"] == ["digits"]
        rules = Segmenter.from_pretrained(tmp_path / name).analyze("12ab").rules
        assert rules.tolist() == [Rule.MODEL, Rule.MODEL, Rule.LATIN]
