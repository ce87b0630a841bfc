"""Reading unlabeled text, and semi-supervised training."""

import json
import random

import numpy as np
import pytest
import torch
import toy
from hypothesis import given
from hypothesis import strategies as st
from probabilities import to_logits

from wbd import Segmenter, WbdError
from wbd.data.splits import DatasetSplits
from wbd.data.unlabeled import MAX_SENTENCE_LENGTH, read_unlabeled, sample_unlabeled, split_line
from wbd.evaluation.calibration import compute_calibration
from wbd.models.protocol import FunctionModel
from wbd.text import kytea
from wbd.text.sentence import Sentence
from wbd.training.encoder.model import TrainableModel
from wbd.training.options import TrainingOptions
from wbd.training.semi_supervised import masked_lm
from wbd.training.semi_supervised.self_training import compute_pseudo_labels


def make_segmenter(get_probability):
    return Segmenter(
        FunctionModel(lambda text: to_logits([get_probability(text, offset) for offset in range(len(text))]))
    )


UNBREAKABLE_UNITS = ["3.5", "３．５", "1,000", "e\u0301", "🇭🇰", "👩\u200d💻", "ស្ត្រី", "https://a.org/b?c"]


@given(st.lists(st.sampled_from(["好", "天" * 30, "。", "。”", "，", " ", *UNBREAKABLE_UNITS]), min_size=40))
def test_line_is_split_without_loss_and_never_inside_a_unit(parts):
    # The separator keeps adjacent units from forming a longer one.
    line = "天".join(parts)
    fragments = list(split_line(line))
    assert "".join(fragments).replace(" ", "") == line.replace(" ", "")
    assert all(0 < len(fragment) <= MAX_SENTENCE_LENGTH for fragment in fragments)
    for unit in UNBREAKABLE_UNITS:
        assert sum(fragment.count(unit) for fragment in fragments) == line.count(unit)


@pytest.mark.parametrize("unit", [*UNBREAKABLE_UNITS, "1" * 95])
def test_unit_stays_whole_at_every_offset(unit):
    for offset in range(MAX_SENTENCE_LENGTH + 1):
        assert any(
            unit in fragment for fragment in split_line("天" * offset + unit + "天" * MAX_SENTENCE_LENGTH)
        )


def test_unit_longer_than_a_fragment_is_split():
    assert list(map(len, split_line("1" * 250))) == [100, 100, 50]


def test_long_line_is_split_at_sentence_ends():
    sentences = ["他说：“" + "好，" * 20 + "走吧。”", "天" * 30 + "有3.5度" + "天" * 30 + "。", "完" * 50]
    assert list(split_line("".join(sentences))) == sentences


def test_sample_ignores_order_and_duplicates_and_is_prefix_of_larger_sample():
    texts = toy.generate_texts(500, 0)
    sample = sample_unlabeled(texts, 1000, without=texts[:100])
    assert 1000 <= sum(map(len, sample)) < 1050
    assert not set(sample) & set(texts[:100])
    assert (
        sample == sample_unlabeled(random.Random(0).sample(texts * 2, 1000), 2000, texts[:100])[: len(sample)]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n \n", "no text"),
        ("\n".join(map(" ".join, toy.generate_sentences(20, 0))).encode(), "spaces between its words"),
        ("\n".join(map("\u200b".join, toy.generate_sentences(20, 0))).encode(), r"U\+200B"),
        ("\u200b".join(["ប្រទេស", "កម្ពុជា", "ស្រឡាញ់", "សន្តិភាព"]).encode(), r"U\+200B"),
        ("\u200b\ufeff\u200b\n".encode(), "no text"),
        ("今日落雨\n".encode("big5"), "--encoding"),
        ("some text\nand more\n".encode("utf-16-le"), "UTF-16"),
    ],
)
def test_invalid_unlabeled_file_is_rejected(tmp_path, content, message):
    (tmp_path / "raw.txt").write_bytes(content)
    with pytest.raises(WbdError, match=message):
        read_unlabeled(tmp_path / "raw.txt", None, 1000)


def test_unlabeled_text_excludes_training_and_test_sentences(tmp_path):
    (tmp_path / "raw.txt").write_text("今日落雨\n聽日好天\n後日打風\n", encoding="utf-8")
    data = DatasetSplits(
        splits={"train": [kytea.parse_line("今-日 落 雨")], "test": [Sentence.from_words(["聽日", "好天"])]}
    )
    assert data.add_unlabeled(tmp_path / "raw.txt", None, 1000).unlabeled == ["後日打風"]


def test_bigram_majority_overrides_uncertain_pseudo_label():
    probabilities = {"乙丙": 0.65, "乙丁": 0.05, "乙戊": 0.05, "己": 0.5}
    model = make_segmenter(lambda text, offset: probabilities.get(text[offset : offset + 2], 0.99))
    results = list(model.stream(["甲乙丙", "甲乙丁", "甲乙戊", "庚己"]))
    labels = compute_pseudo_labels(results, [kytea.parse_line("甲-乙 辛")] * 9)
    assert list(map(kytea.format_line, labels)) == ["甲-乙|丙", "甲-乙|丁", "甲-乙|戊", "庚 己"]


def test_calibration_error_matches_manual_calculation():
    gold = [Sentence.from_words(["甲", "乙丙", " ", "丁"])] * 5
    assert compute_calibration(list(toy.make_constant_segmenter(0.8).stream(s.text for s in gold)), gold)[
        "calibration_error"
    ] == pytest.approx(0.3)
    uncertain_segmenter = make_segmenter(lambda text, offset: 0.6 if offset == 2 else 1)
    long_gold = [Sentence.from_words(["甲", "乙丙", *"丁" * 8])]
    assert (
        compute_calibration([uncertain_segmenter.analyze(long_gold[0].text)], long_gold)["errors_in_doubt"]
        == 1
    )


def test_calibration_lowers_confidence_and_preserves_boundaries(train, tmp_path):
    train(tmp_path / "soft")
    train(tmp_path / "hard", "--calibrate", "false")
    text = toy.generate_texts(1, 1)[0]
    soft, hard = (
        np.array(Segmenter.from_pretrained(tmp_path / name).gap_probabilities(text))
        for name in ("soft", "hard")
    )
    assert ((soft > 0.5) == (hard > 0.5)).all()
    assert (abs(soft - 0.5) < abs(hard - 0.5)).all()


@pytest.mark.parametrize("extra_flags", [[], ["--use_lora"], ["--scheme", "bmes"]])
def test_training_with_unlabeled_text(train, tmp_path, capsys, extra_flags):
    (tmp_path / "raw.txt").write_text("\n".join(toy.generate_texts(300, 12)), encoding="utf-8")
    flags = ["--unlabeled_file", tmp_path / "raw.txt", "--max_unlabeled_characters", "3000", *extra_flags]
    results = train(tmp_path / "out", *flags)
    assert results["test_f1"] > 0.95
    assert results["test_calibration_error"] < 0.15
    assert ("Adapted the encoder" in capsys.readouterr().out) == ("--use_lora" not in extra_flags)
    assert "characters of raw text" in (tmp_path / "out" / "README.md").read_text()
    assert json.loads((tmp_path / "out" / "config.json").read_text())["wbd"]["encoder"] is None


@pytest.mark.parametrize("loss_threshold", [0, 99])
def test_masked_lm_updates_only_encoder_and_only_above_loss_threshold(
    checkpoint, encoder, tmp_path, monkeypatch, loss_threshold
):
    monkeypatch.setattr(masked_lm, "UNFAMILIAR_LOSS", loss_threshold)
    trainable, original = (TrainableModel.load(str(checkpoint)) for _ in range(2))
    options = TrainingOptions.from_keywords(output_dir=str(tmp_path), disable_tqdm=True)
    assert "not known" in masked_lm.pretrain_masked_lm(trainable, toy.generate_texts(300, 1), options)
    trainable.encoder = str(encoder)
    masked_lm.pretrain_masked_lm(trainable, toy.generate_texts(300, 1), options)
    pairs = zip(trainable.model.named_parameters(), original.model.parameters(), strict=True)
    changed_modules = {name.partition(".")[0] for (name, new), old in pairs if not torch.equal(new, old)}
    assert changed_modules == (set() if loss_threshold else {"bert"})


def test_stray_zero_width_separators_are_whitespace(tmp_path):
    (tmp_path / "raw.txt").write_text("今日落雨\u200b\n\ufeff今日落雨\n聽日\ufeff好天\n", encoding="utf-8")
    assert set(read_unlabeled(tmp_path / "raw.txt", None, 1000)) == {"今日落雨", "聽日\ufeff好天"}


def test_verse_is_not_detected_as_segmented(tmp_path):
    (tmp_path / "raw.txt").write_text("關關雎鳩 在河之洲 窈窕淑女 君子好逑\n", encoding="utf-8")
    assert len(read_unlabeled(tmp_path / "raw.txt", None, 1000)) == 1
