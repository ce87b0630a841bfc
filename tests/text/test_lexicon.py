"""Lexicon evidence: the best path, its interaction with rules, and loading."""

import json
import pickle
import subprocess
import sys
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wbd import Segmenter, WbdError
from wbd.cli.rendering import render_explanation, render_json
from wbd.models.protocol import FunctionModel
from wbd.text.dictionary import Dictionary
from wbd.text.lexicon import BASE_WEIGHT, SPLIT_COST_FACTOR, Lexicon
from wbd.text.matcher import Entry
from wbd.text.rules import Rules


def create_segmenter(gap_logits, entries, **rules):
    """`gap_logits` is one logit for all gaps, or a list with one for each."""

    def compute_logits(text):
        logits = np.zeros(len(text), np.float32)
        logits[1:] = gap_logits
        return logits

    lexicon = Lexicon(entries, rules.get("joins_spaces", False))
    return Segmenter(FunctionModel(compute_logits), Rules(lexicon=lexicon, **rules))


@pytest.mark.parametrize(
    ("logits", "entries", "expected"),
    [
        ([-6, 6, -6], ["有机"], "没有 机会"),
        ([-0.2, 0.5, -0.2], ["有机"], "没 有机 会"),
        ([0.5, -0.5, 0.5], ["有机", "没有", "机会"], "没有 机会"),
        ([-6, 0.5, -6], ["没有", "机会", "没有机会"], "没有机会"),
        ([-0.5, -0.5, 6], ["没|有"], "没 有 机 会"),
        ([-0.5, -0.5, -0.5], ["有"], "没有机会"),
    ],
)
def test_best_path_weighs_matches_against_model(logits, entries, expected):
    assert create_segmenter(logits, entries).spaced("没有机会") == expected


@given(st.text("一丁", min_size=2, max_size=8), st.data())
def test_result_has_the_highest_score_of_all_segmentations(text, data):
    entries = data.draw(st.sets(st.text("一丁", min_size=2, max_size=4), max_size=8))
    logits = data.draw(st.lists(st.integers(-40, 40), min_size=len(text) - 1, max_size=len(text) - 1))
    logits = np.array(logits) / 8 + 1 / 128
    segmenter = create_segmenter(logits, entries)
    lexicon_entries = segmenter.rules.lexicon.copy_entries()
    scaled_logits = np.where(logits < 0, SPLIT_COST_FACTOR * logits, logits)

    def compute_score(cuts):
        offsets = [0, *np.flatnonzero(cuts) + 1, len(text)]
        matches = (lexicon_entries.get(text[start:end]) for start, end in pairwise(offsets))
        return scaled_logits @ cuts + sum(entry.weight for entry in matches if entry)

    best_score = max(map(compute_score, product([0, 1], repeat=len(logits))))
    assert compute_score(segmenter.analyze(text).cuts) == pytest.approx(best_score)


@pytest.mark.parametrize("protect", [True, False])
@pytest.mark.parametrize(
    ("entry", "text"), [("1号线", "11号线"), ("用app", "用apple"), ("一丁", "一丁\u0301"), ("一 丁", "一 丁")]
)
def test_match_never_starts_or_ends_where_no_word_can(entry, text, protect):
    expected = create_segmenter(0.1, [], protect=protect).gap_probabilities(text)
    assert create_segmenter(0.1, [entry], protect=protect).gap_probabilities(text) == expected


def test_dictionary_overrides_lexicon():
    segmenter = create_segmenter(0.1, ["没有", "会的"], dictionary=Dictionary(["有机"]))
    assert segmenter.spaced("没有机会的") == "没 有机 会的"


def test_forced_interior_overrides_only_optional_rules():
    segmenter = create_segmenter(20, [])
    for text in ("iPhone手机", "一 丁"):
        segmenter.rules.lexicon.set_entry(text, Entry((), 1, forces_interior=True))
    assert segmenter.segment("买iPhone手机一 丁") == ["买", "iPhone手机", "一", "丁"]


@pytest.mark.parametrize("logit", [-0.5, 0.5])
def test_entry_with_spaces_decides_both_gaps_of_a_space(logit):
    segmenter = create_segmenter(logit, ["công an", "thành | phố"], joins_spaces=True)
    assert segmenter.segment("anh công an thành phố này") == ["anh", "công an", "thành", "phố", "này"]


def test_explanation_shows_evidence():
    result = create_segmenter(0.5, ["有机"]).analyze("是有机菜吗")
    gaps = json.loads("".join(render_json(result, explain=True)))["gaps"]
    assert [gap["rule"] for gap in gaps] == ["lexicon", "lexicon", "lexicon", "model"]
    at_boundary = BASE_WEIGHT / SPLIT_COST_FACTOR
    assert [gap.get("evidence") for gap in gaps] == [at_boundary, -BASE_WEIGHT, at_boundary, None]
    line = "".join(render_explanation(result, " ")).splitlines()[2]
    assert line.split()[1:] == ["join", "lexicon", "'有'", "'机'", f"{-BASE_WEIGHT:.1f}"]


@pytest.mark.parametrize("word_list_type", [Dictionary, Lexicon])
def test_source_can_be_several_paths(word_list_type, tmp_path):
    paths = [tmp_path / "first.txt", tmp_path / "second.txt"]
    paths[0].write_text("有机 3 n\n机会 5 n\n", encoding="utf-8")
    paths[1].write_text("机会 0\n将|来\n", encoding="utf-8")
    assert word_list_type.from_source([*paths, "没有"]).list_entries() == ["有机", "将|来", "没有"]
    with pytest.raises(WbdError, match=r"names a file.*Path\("):
        word_list_type.from_source(map(str, paths))


def test_command_combines_lexicons_and_dictionary_without_compiling(tmp_path):
    for name, entry in {"first": "量子纠缠实验装置", "second": "低温超导测量系统", "forced": "和的"}.items():
        (tmp_path / name).write_text(entry, encoding="gbk")
    arguments = "segment zh --lexicon first --lexicon second --dictionary forced --dictionary-encoding gbk"
    script = "import sys; from wbd.cli.main import main; main(); assert 'numba' not in sys.modules"
    expected = ["量子纠缠实验装置", "和的", "低温超导测量系统"]
    process = subprocess.run(
        [sys.executable, "-c", script, *arguments.split()],
        input="".join(expected),
        cwd=tmp_path,
        capture_output=True,
        encoding="utf-8",
    )
    assert (process.returncode, process.stdout.split()) == (0, expected), process.stderr


def test_compiled_kernels_agree_with_interpreted_ones():
    script = """
from wbd import Segmenter
from wbd.kernels import compile_kernels
lexicon = ["有机", "量子|纠缠", "1号线", "机会吃"]
segmenter = Segmenter.from_pretrained("zh", ["将|来", "北京大"], lexicon=lexicon)
text = "他将来北京大学，没有机会吃有机蔬菜，坐11号线研究量子纠缠"
expected = segmenter.analyze(text)
compile_kernels()
result = segmenter.analyze(text)
assert result.words == expected.words and expected.lexicon_evidence.any()
assert (result.lexicon_evidence == expected.lexicon_evidence).all()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_settings_depend_on_content_only():
    rules = Rules(lexicon=Lexicon(["有机", "机会"]))
    settings = json.dumps(rules.describe_settings())
    assert json.dumps(Rules(lexicon=Lexicon(["机会", "有机"])).describe_settings()) == settings
    assert json.dumps(pickle.loads(pickle.dumps(rules)).describe_settings()) == settings
    rules.lexicon.set_entry("有机", Entry(weight=0.5))
    assert json.dumps(rules.describe_settings()) != settings
