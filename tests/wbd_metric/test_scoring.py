import csv
import json
import os
import pickle
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wbd_metric.scoring import (
    PROTOCOLS,
    CharacterMismatchError,
    Counts,
    count_sentence,
    recovered_words,
    score,
    word_spans,
)

deterministic_settings = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@st.composite
def generate_sentence_pairs(draw):
    """Generate two segmentations of one text. The alphabet is small, so words recur at other offsets."""
    text = draw(st.text("天地𠮷a", min_size=1, max_size=12))
    boundaries = st.sets(st.integers(0, len(text))).map(lambda offsets: sorted({0, len(text), *offsets}))
    return tuple([text[start:end] for start, end in pairwise(draw(boundaries))] for _ in range(2))


corpora = st.lists(generate_sentence_pairs(), min_size=1, max_size=5).map(
    lambda pairs: list(zip(*pairs, strict=True))
)


def encode_labels(words):
    return "".join("0" * (len(word) - 1) + "1" for word in words)


@pytest.fixture
def data_directory():
    directory = os.environ.get("WBD_DATA_DIR")
    if not directory or not (Path(directory).parent / "scoring").is_dir():
        pytest.skip("needs WBD_DATA_DIR, with the reference outputs in scoring/ beside it")
    return Path(directory)


def read_lines(path):
    return path.read_text(encoding="utf-8-sig").splitlines()


def test_score_matches_manual_calculation():
    assert score(["我 喜 欢 猫", "下雨"], ["我 喜欢 猫", "下 雨"], vocabulary=["我", "下"]) == {
        "precision": 2 / 5,
        "recall": 2 / 5,
        "f1": 2 / 5,
        "oov_recall": 1 / 3,
        "iv_recall": 1 / 2,
        "oov_rate": 3 / 5,
        "oov_words": 3,
        "oov_correct_words": 1,
        "correct_words": 2,
        "predicted_words": 5,
        "gold_words": 5,
        "sentences": 2,
    }


def test_same_word_at_different_offset_is_incorrect():
    assert score(["天 地天"], ["天地 天"])["f1"] == 0


def test_sighan_micro_averages_and_paper_macro_averages():
    pair = ["天 地 人", "山水"], ["天 地 人", "山 水"]
    assert score(*pair)["f1"] == 2 * 3 / (4 + 5)
    assert score(*pair, protocol="paper")["f1"] == 1 / 2


def test_paper_accepts_missing_boundary_only_before_multicharacter_word():
    pair = "我喜欢 小猫", "我 喜欢 小 猫"
    assert recovered_words(*pair) == [False, False, False, False]
    assert recovered_words(*pair, "paper") == [False, True, False, False]
    assert count_sentence(*pair, {"我"}, "paper") == Counts(1, 2, 4, oov_correct=1, oov=3)


def test_recall_over_zero_words_is_none():
    no_vocabulary = score(["天 地"], ["天 地"])
    assert [no_vocabulary[key] for key in ("oov_recall", "iv_recall", "oov_rate", "oov_words")] == [None] * 4
    all_known = score(["天 地"], ["天 地"], {"天", "地"})
    assert (all_known["oov_recall"], all_known["iv_recall"], all_known["oov_rate"]) == (None, 1, 0)
    none_known = score(["天 地"], ["天 地"], set())
    assert (none_known["oov_recall"], none_known["iv_recall"], none_known["oov_rate"]) == (1, None, 1)


def test_whitespace_is_ignored():
    words = ["New York", " ", "", "很\u3000大"]
    assert word_spans(words) == [(0, 7), (7, 9)]
    result = score([words], ["NewYork\u3000很大\r\n"], {"New York"})
    assert (result["f1"], result["oov_words"]) == (1, 1)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_empty_sentences_are_ignored(protocol):
    assert score(["", "天 地", []], [[], "天 地", " "], None, protocol) == score(
        ["天 地"], ["天 地"], None, protocol
    )


@pytest.mark.parametrize("prediction", ["山 火", "山", "山 水 水", ""])
def test_character_mismatch_reports_sentence_index(prediction):
    with pytest.raises(CharacterMismatchError, match=r"sentence 3 .*reference '山水'") as error_info:
        score(["天", "", prediction], ["天", "", "山 水"])
    assert pickle.loads(pickle.dumps(error_info.value)).index == 2


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([], []), ValueError, "no words"),
        (([""], [[]]), ValueError, "no words"),
        ((["天"], ["天", "地"]), ValueError, "1 predicted sentences for 2"),
        ((["天"], ["天"], None, "conll"), ValueError, "'conll'.*sighan, paper"),
        (("天 地", "天 地"), TypeError, "predictions must be a collection"),
        ((["天"], ["天"], "words.txt"), TypeError, "vocabulary must be a collection"),
        (([[0, 1]], ["天地"]), TypeError, r"list of strings, got \[0, 1\]"),
        (([None], ["天地"]), TypeError, "got None"),
    ],
)
def test_invalid_input_is_rejected(arguments, error, message):
    with pytest.raises(error, match=message):
        score(*arguments)


@deterministic_settings
@given(generate_sentence_pairs())
def test_both_protocols_match_their_label_definitions(pair):
    predicted, gold = ("1" + encode_labels(words) for words in pair)
    spans = word_spans(pair[1])
    exact = [predicted[start : end + 1] == gold[start : end + 1] for start, end in spans]
    relaxed = [
        end - start > 1 and predicted[start + 1 : end + 1] == gold[start + 1 : end + 1]
        for start, end in spans
    ]
    assert recovered_words(*pair) == exact
    assert recovered_words(*pair, "paper") == [a or b for a, b in zip(exact, relaxed, strict=True)]


@deterministic_settings
@given(corpora)
def test_swapping_arguments_swaps_precision_and_recall(corpus):
    forward, backward = score(*corpus), score(*reversed(corpus))
    assert (forward["precision"], forward["f1"]) == (backward["recall"], backward["f1"])
    assert (forward["f1"] == 1) == (corpus[0] == corpus[1])


@deterministic_settings
@given(corpora, st.sets(st.text("天地𠮷a", min_size=1, max_size=2)))
def test_sighan_is_invariant_to_row_type_and_sentence_breaks(corpus, vocabulary):
    joined = [[" ".join(word for row in side for word in row)] for side in corpus]
    assert score(*joined, vocabulary) == score(*corpus, vocabulary) | {"sentences": 1}


def test_bakeoff_baseline_matches_published_scores(data_directory):
    result = score(
        read_lines(data_directory.parent / "scoring/pku_test_maximum_matching.utf8"),
        read_lines(data_directory / "pku_test_gold.utf8"),
        read_lines(data_directory.parent / "scoring/pku_training_words.utf8"),
    )
    rates = [
        round(result[k], 3) for k in ("precision", "recall", "f1", "oov_rate", "oov_recall", "iv_recall")
    ]
    assert rates == [0.843, 0.907, 0.874, 0.058, 0.069, 0.958]
    counts = [result[f"{kind}_words"] for kind in ("correct", "predicted", "gold", "oov_correct", "oov")]
    assert counts == [94_641, 112_281, 104_372, 412, 6_006]


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [
        ("paper", {"precision": 0.917499, "recall": 0.892717, "f1": 0.903783, "oov_recall": 0.846333}),
        ("sighan", {"f1": 0.897689, "oov_recall": 0.831082}),
    ],
)
def test_authors_predictions_match_expected_scores(data_directory, protocol, expected):
    rows = list(csv.DictReader(read_lines(data_directory.parent / "scoring/WBD_BERT_output.csv")))

    def insert_separators(row, column):
        return "".join(
            char + " " * is_boundary
            for char, is_boundary in zip(row["text"], json.loads(row[column]), strict=True)
        )

    result = score(
        [insert_separators(row, "prediction") for row in rows],
        [insert_separators(row, "label") for row in rows],
        read_lines(data_directory.parent / "scoring/Evahan_training_words.utf8.txt"),
        protocol,
    )
    assert {key: round(result[key], 6) for key in expected} == expected


def test_zero_width_separators_are_whitespace():
    result = score(["\ufeffa\u200bb c", ["d\u200be", "\ufeff"]], ["a b c", ["de"]])
    assert (result["f1"], result["predicted_words"]) == (1, 4)
