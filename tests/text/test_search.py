"""Search mode."""

import json
import subprocess
import sys

import numpy as np
import pytest
import strategies
import toy
from hypothesis import given, settings
from hypothesis import strategies as st
from invariants import find_cluster_boundaries

from wbd import Segmenter
from wbd.models.protocol import FunctionModel
from wbd.text.dictionary import Dictionary
from wbd.text.lexicon import Lexicon
from wbd.text.rules import Rules, find_unbreakable_offsets
from wbd.text.search import MAX_SPAN_COST, MAX_SPAN_UNITS
from wbd.text.whitespace import strip_whitespace

CERTAIN = 50
DOUBTFUL = 0.6 * MAX_SPAN_COST


def make_segmenter(logits_by_pair, default_logit=CERTAIN, threshold=0.5, **rules):
    """Return a segmenter whose logit for a gap depends only on the two characters around it."""

    def compute_logits(text):
        pairs = (text[max(index - 1, 0) : index + 1] for index in range(len(text)))
        return np.array([logits_by_pair.get(pair, default_logit) for pair in pairs], np.float32)

    return Segmenter(FunctionModel(compute_logits), Rules(**rules), threshold)


def test_word_follows_its_likely_parts():
    segmenter = make_segmenter({"量子": -CERTAIN, "子纠": -DOUBTFUL, "纠缠": -CERTAIN})
    assert segmenter.segment_for_search("用量子纠缠") == ["用", "量子", "子纠", "纠缠", "量子纠缠"]
    assert segmenter.spans_for_search(" 𠮷量子纠缠") == [(1, 2), (2, 4), (3, 5), (4, 6), (2, 6)]


@pytest.mark.parametrize("logit", [-DOUBTFUL, DOUBTFUL])
def test_name_is_indexed_at_both_granularities(logit):
    segmenter = make_segmenter({"岑朗": -CERTAIN, "朗天": logit})
    assert segmenter.segment_for_search("岑朗天说")[:2] == ["岑朗", "天"]
    assert segmenter.segment_for_search("岑朗天说")[-2:] == ["岑朗天", "说"]


def test_confident_word_yields_only_han_pairs():
    segmenter = make_segmenter({}, -CERTAIN)
    assert segmenter.segment_for_search("图书馆 コーヒー") == ["图书", "书馆", "图书馆", "コーヒー"]


def test_costs_of_reversed_decisions_add_up():
    tokens = make_segmenter({}, DOUBTFUL).segment_for_search("甲乙丙")
    assert tokens == ["甲", "乙", "甲乙", "丙", "乙丙"]


@pytest.mark.parametrize(("keyword", "word_list"), [("dictionary", Dictionary), ("lexicon", Lexicon)])
def test_listed_word_inside_word_is_token(keyword, word_list):
    segmenter = make_segmenter({}, -CERTAIN, **{keyword: word_list(["中华人民共和国", "共和国"])})
    assert segmenter.segment_for_search("中华人民共和国")[-2:] == ["共和国", "中华人民共和国"]


def test_listed_word_across_words_is_not_token():
    segmenter = make_segmenter({"没有": -CERTAIN, "机会": -CERTAIN}, lexicon=Lexicon(["有机"]))
    assert segmenter.segment_for_search("没有机会") == ["没有", "机会"]


def test_forced_boundary_is_not_joined():
    segmenter = make_segmenter({}, -CERTAIN, dictionary=Dictionary(["将|来"]))
    assert segmenter.segment_for_search("将来") == ["将", "来"]


@pytest.mark.parametrize(
    "unit", ["3.14", "1,000", "https://example.com/a", "a@example.com", "12:30", "Python", "👩‍👩‍👧", "型号"]
)
@pytest.mark.parametrize("is_listed", [False, True])
def test_protected_unit_is_not_split(unit, is_listed):
    text = f"甲{unit}乙"
    dictionary = Dictionary([text, unit[:2].strip("\u200d")] if is_listed else [])
    segmenter = make_segmenter({}, 0.1, dictionary=dictionary, patterns=["型号"])
    offsets = {offset for span in segmenter.spans_for_search(text, bigrams=True) for offset in span}
    assert offsets <= {0, 1, len(text) - 1, len(text)}


def test_bigrams_skip_punctuation_and_whitespace():
    tokens = make_segmenter({}).segment_for_search("甲乙，丙 丁2026年", bigrams=True)
    assert tokens == ["甲", "乙", "甲乙", "，", "丙", "丁", "2026", "丁2026", "年", "2026年"]


def test_parts_of_word_with_spaces_are_syllables():
    segmenter = make_segmenter({}, -0.1, joins_spaces=True)
    assert segmenter.segment_for_search("học sinh") == ["học", "sinh", "học sinh"]


@pytest.mark.parametrize("threshold", [0, 0.5, 1])
def test_token_count_is_linear_for_undecided_model(threshold):
    text = "字" * 2000
    assert len(make_segmenter({}, 0, threshold).spans_for_search(text)) <= MAX_SPAN_UNITS * len(text)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(strategies.text, st.integers(0, 100), st.booleans(), st.booleans())
def test_span_invariants(text, seed, bigrams, joins_spaces):
    model = FunctionModel(lambda text: np.random.default_rng(seed).normal(0, 4, len(text)).astype(np.float32))
    rules = Rules(Dictionary(toy.LEXICON[15:20]), joins_spaces=joins_spaces, lexicon=Lexicon(toy.HAN))
    segmenter = Segmenter(model, rules)
    spans, word_spans = segmenter.spans_for_search(text, bigrams=bigrams), set(segmenter.spans(text))
    assert word_spans <= set(spans)
    assert spans == sorted(spans, key=lambda span: (span[1], -span[0]))
    assert bigrams or len(spans) == len(set(spans))
    cluster_boundaries, is_unbreakable = find_cluster_boundaries(text), find_unbreakable_offsets(text)
    for start, end in set(spans) - word_spans:
        assert text[start:end] == strip_whitespace(text[start:end]) != ""
        assert {start, end} <= cluster_boundaries
        assert not is_unbreakable[[start, end]].any()


def run_segment_command(*arguments, text):
    command = [sys.executable, "-m", "wbd", "segment", *map(str, arguments)]
    return subprocess.run(command, input=text, capture_output=True, encoding="utf-8")


def test_command_matches_segmenter():
    lines, segmenter = ["岑朗天在图书馆 3.5", "", "南京市长江大桥"], Segmenter.from_pretrained("zh")
    text = "".join(f"{line}\n" for line in lines)
    output = run_segment_command("zh", "--search", "--separator", "/", text=text).stdout
    assert output.splitlines() == ["/".join(segmenter.segment_for_search(line)) for line in lines]
    output = run_segment_command("zh", "--bigrams", "--jsonl", text=text).stdout
    assert list(map(json.loads, output.splitlines())) == [
        {
            "text": line,
            "words": segmenter.segment_for_search(line, bigrams=True),
            "spans": list(map(list, segmenter.spans_for_search(line, bigrams=True))),
        }
        for line in lines
    ]


def test_command_rejects_search_with_explain():
    process = run_segment_command("zh", "--search", "--explain", text="")
    assert process.returncode != 0
    assert "--explain cannot be combined with --search" in process.stderr
