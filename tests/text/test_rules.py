"""Rules and segmentation, with models that predict a constant boundary probability."""

import pytest
import strategies
from hypothesis import given, settings
from hypothesis import strategies as st
from invariants import assert_lossless, find_cluster_boundaries
from toy import make_constant_segmenter

from wbd import WbdError
from wbd.text.dictionary import Dictionary
from wbd.text.rules import Rule, find_unbreakable_offsets
from wbd.text.whitespace import is_whitespace, split_on_whitespace


@settings(max_examples=600)
@given(strategies.text, st.sampled_from([0, 1]), st.booleans())
def test_segmentation_preserves_text_and_grapheme_clusters(text, probability, protect):
    result = make_constant_segmenter(probability, protect=protect).analyze(text)
    assert_lossless(text, result)
    assert "".join(result.words) == "".join(split_on_whitespace(text))
    edges = {edge for span in result.spans for edge in span}
    assert edges <= find_cluster_boundaries(text)
    if probability and not protect:
        assert {
            end for end in find_cluster_boundaries(text) if end and not is_whitespace(text[end - 1])
        } <= edges


@settings(max_examples=300)
@given(strategies.text, st.data())
def test_dictionary_and_patterns_preserve_text_and_grapheme_clusters(text, data):
    starts = data.draw(st.lists(st.integers(0, len(text)), max_size=5))
    entries = [
        entry for start in starts for entry in split_on_whitespace(text[start : start + 3].replace("|", ""))
    ]
    result = make_constant_segmenter(1, entries, patterns=[r"(?s)\d.."]).analyze(text)
    assert_lossless(text, result)
    assert {edge for span in result.spans for edge in span} <= find_cluster_boundaries(text)


@given(st.lists(strategies.text, max_size=5), st.sampled_from([0, 1]))
def test_rules_apply_to_each_batch_item_independently(texts, probability):
    segmenter = make_constant_segmenter(probability, ["a@"], patterns=[r"^\w\s*\w"])
    assert segmenter.segment_batch(texts) == [segmenter.segment(text) for text in texts]


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("  我用 Visual  Studio\t写代码 ", [(2, 4), (5, 11), (13, 19), (20, 23)]),
        ("\ufeff检\u200b查\ue123结果\ufeff正常\u200b", [(1, 2), (3, 7), (8, 10)]),
        ("\u3000\u3000学而\u00a0时习之", [(2, 4), (5, 8)]),
        ("维生素B12 0.5毫克", [(0, 6), (7, 12)]),
        ("主诉\r\n\r\n头痛三天\n", [(0, 2), (6, 10)]),
        ("好 好  好", [(0, 1), (2, 3), (5, 6)]),
        ("摘要 \n\n 本发明涉及电池", [(0, 2), (6, 13)]),
        ("卡拉OK", [(0, 4)]),
        ("", []),
        (" \n", []),
        ("好", [(0, 1)]),
    ],
)
def test_whitespace_forces_boundaries_and_counts_in_offsets(text, spans):
    assert make_constant_segmenter(0).spans(text) == spans


@pytest.mark.parametrize(
    "words",
    [
        "好 \U0001f469\u200d\U0001f52c \U0001f44d\U0001f3fd \U0001f1ed\U0001f1f0 \U0001f1ef\U0001f1f5",
        "\u0301",
        "e\u0301 很 葛\U000e0100 城",
        "检 查 \ue123 \ufffd \x00",
        "睇 https://example.org/a_b?x=1 ， 再 寄 去 li.na@example.org 啦",
        "( http://a.org/b_(c) ) , 见 www.example.org/x . 好 http://[::1]:80/",
        "率 92.5 % ， 共 1,280 例 1,234,567.89 元 ３．５ ㎎ ๑.๕",
        "1 , 2 和 12 , 3456 和 100 ， 200 和 5 .",
        "http://t.cn/a / / @ 明 http://t.cn/b # 话 http://t.cn/c ～ http://t.cn/d [ doge ] a@b.cn ： T",
        "awww . so ， https://a.cn/?a[]=1&q=a|b#c",
        "ｗｗｗ．ａ．ｃｎ ， ＡＢ＠ｃ．ｏｒｇ",
    ],
)
def test_protected_spans_are_not_split(words):
    assert make_constant_segmenter(1).segment(words.replace(" ", "")) == words.split(" ")


def test_links_force_boundaries_but_numbers_do_not():
    assert make_constant_segmenter(0).segment("睇http://a.org，寄li@a.org啦92.5%") == [
        "睇",
        "http://a.org",
        "，",
        "寄",
        "li@a.org",
        "啦92.5%",
    ]
    assert make_constant_segmenter(1, protect=False).segment("1.5") == ["1", ".", "5"]


def test_pattern_matches_are_not_split():
    words = make_constant_segmenter(1, patterns=["[A-Z][A-Za-z0-9₀-₉]+"]).segment(
        "CN109876543A公开了LiFePO₄材料"
    )
    assert words == ["CN109876543A", "公", "开", "了", "LiFePO₄", "材", "料"]
    with pytest.raises(WbdError, match="bad pattern"):
        make_constant_segmenter(1, patterns=["("])


@pytest.mark.parametrize(
    ("probability", "entries", "text", "words"),
    [
        (1, ["𠮷野家"], "去𠮷野家", ["去", "𠮷野家"]),
        (1, ["[笑cry]", "5-羟色胺(5-HT)"], "5-羟色胺(5-HT)低[笑cry]", ["5-羟色胺(5-HT)", "低", "[笑cry]"]),
        (0, ["维生素 D3"], "补充维生素 D3后", ["补充", "维生素 D3", "后"]),
        (0, ["carpet"], "买car pet用品", ["买", "car", "pet", "用品"]),
        (0, ["生命", "研究生", "研究"], "研究生命", ["研究生", "命"]),
        (0, ["奥美拉唑", "将|来"], "他将来取奥美拉唑", ["他", "将", "来", "取", "奥美拉唑"]),
        (1, ["将|来", "将来"], "将来", ["将来"]),
        (1, [r"a\|b"], "a|b", ["a|b"]),
        (0, ["org", "5号", "3.5号线"], "http://a.org和2.5号3.5号线", ["http://a.org", "和2.5号", "3.5号线"]),
        (0, ["葛城", "葛"], "葛城\U000e0100", ["葛", "城\U000e0100"]),
        (0, ["1号线", "AI", "B1"], "坐11号线EMAIL和B12或1号线", ["坐11号线", "EMAIL", "和B12或", "1号线"]),
        (0, ["Big|Co"], "BigCo", ["Big", "Co"]),
    ],
)
def test_dictionary_entries_override_model(probability, entries, text, words):
    assert make_constant_segmenter(probability, entries).segment(text) == words


@pytest.mark.parametrize(
    ("encoding", "encoding_argument"), [("utf-8-sig", None), ("utf-16", None), ("gbk", "gbk")]
)
def test_jieba_dictionary_loads_unmodified(tmp_path, encoding, encoding_argument):
    lines = [
        "云端 0.5 n1",
        "张三 2 nr",
        "",
        "李四 nrfg",
        "台南 ns 9",
        "删掉 0",
        "Big Co公司 20",
        "team meeting",
        "表格\t3\tn ",
    ]
    path = tmp_path / "user.dict"
    path.write_bytes("\r\n".join(lines).encode(encoding))
    segmenter = make_constant_segmenter(1)
    segmenter.rules.dictionary = Dictionary.from_file(path, encoding_argument)
    words = ["云端", "张三", "李四", "台南", "删", "掉", "Big Co公司", "team meeting", "表格"]
    assert segmenter.segment("".join(words)) == words


def test_analysis_reports_gap_rules_and_word_confidences():
    result = make_constant_segmenter(0.75, ["他们"]).analyze("他们 1.5元")
    assert list(map(Rule, result.rules)) == [
        Rule.DICTIONARY,
        Rule.DICTIONARY,
        Rule.WHITESPACE,
        Rule.NUMBER,
        Rule.NUMBER,
        Rule.MODEL,
    ]
    assert result.probabilities.tolist() == [0.75, 1, 1, 0.75, 0.75, 0.75]
    assert result.confidences == [1, 0.75, 0.75]


@pytest.mark.parametrize(
    "expected",
    [
        "10000 元 １００ 个 ၁၈၃၈",
        "12:30 到 9：05：59 和 2024/1/15 - 2024/1/20 或 2024-01-15 或 15/1/24 或 １／１５／２０２４",
        "3 : 2 和 1 : 100 和 1993 - 2013 和 2 / 3 和 7 - 5 / 7 - 6 和 4 - 4 - 2",
        "café 和 cafe\u0301s 和 Việt 和 ＯＫ 和 B 12 和 U . S .",
        "don't 和 l’homme 和 ' a '",
        "เก ม มา จัน ทร์ ເກ ມ",
        "ကား ကန် က သော်",
        "きょ う コー ヒー カッ プ だ っ て 人々 一 ー",
        "1\ufe0f\u20e3 2\ufe0f\u20e3",
    ],
)
def test_optional_rules_prevent_boundaries_at_any_threshold(expected):
    assert make_constant_segmenter(1, threshold=0).segment(expected.replace(" ", "")) == expected.split()


@pytest.mark.parametrize(
    "expected",
    [
        "《 百年孤独 》。 龙烟 ， 好 ！",
        "好 …… 真的 ?! 好——好 !!!",
        "“ 甲 ” 乙 、 丙 ： 丁 ( abc ) 戊 . 己",
        "用 Python 写卡拉OK和T恤和MP3机 e\u0301te\u0301 好 ＡＢＣ",
        "U.S. 和 don't",
        "92.5% ， 3,5和3:2和100 ， 200 , 好",
        "ก.ค.Pythonで 。 ကား ။ က",
    ],
)
def test_optional_rules_force_boundaries_at_any_threshold(expected):
    assert make_constant_segmenter(0, threshold=1).segment(expected.replace(" ", "")) == expected.split()


def test_optional_rules_can_be_disabled_separately_or_together():
    text = "12:30和10000ab"
    assert make_constant_segmenter(1, disabled_rules=["datetime"]).spaced(text) == "12 : 30 和 10000 ab"
    assert (
        make_constant_segmenter(1, disabled_rules=["digits", "latin"]).spaced(text)
        == "12:30 和 1 0 0 0 0 a b"
    )
    assert make_constant_segmenter(1, protect=False).segment(text) == list(text)
    assert make_constant_segmenter(0, protect=False).segment("《用Python》。") == ["《用Python》。"]
    assert (
        make_constant_segmenter(0, disabled_rules=["delimiter", "script"]).spaced("《用Python》好。")
        == "《用Python》好 。"
    )


def test_patterns_and_dictionaries_override_optional_rules():
    assert (
        make_constant_segmenter(0, patterns=["[A-Z][a-z]+", r"\d{4}"]).spaced("BigCo20240115")
        == "Big Co 2024 0115"
    )
    assert make_constant_segmenter(0, patterns=["《.+?》"]).spaced("读《用Python》吧") == "读 《用Python》 吧"
    assert (
        make_constant_segmenter(0, ["用Python", "Yahoo!", "John"]).spaced("我用Python上Yahoo!John's")
        == "我 用Python 上 Yahoo! John 's"
    )


@pytest.mark.parametrize("protect", [True, False])
@pytest.mark.parametrize(
    ("entry", "text"),
    [
        ("กม", "เกม"),
        ("က", "ကား"),
        ("က", "ကန်"),
        ("き", "きょう"),
        ("caf", "café"),
        ("s", "e\u0301s"),
        ("ក", "កត់"),
    ],
)
def test_dictionary_match_never_starts_or_ends_inside_a_syllable_or_word(entry, text, protect):
    assert make_constant_segmenter(0, [entry], protect=protect).segment(text) == [text]
    assert make_constant_segmenter(0, [entry], protect=protect).segment(f"天{entry}天") == ["天", entry, "天"]


def test_punctuation_is_not_joined_to_a_word_across_a_space():
    assert make_constant_segmenter(0, joins_spaces=True).segment("học sinh , giáo viên: Hà Nội") == [
        "học sinh",
        ",",
        "giáo viên",
        ":",
        "Hà Nội",
    ]


def test_optional_rules_are_named_in_the_analysis():
    rule_names = [
        Rule(rule).name.lower()
        for rule in make_constant_segmenter(0).analyze("10》好。I'll好abc好1:00เก").rules
    ]
    assert " ".join(rule_names) == (
        "digits delimiter delimiter punctuation punctuation apostrophe apostrophe latin model "
        "script latin latin script model datetime datetime datetime model syllable"
    )


@given(strategies.text)
def test_unbreakable_offsets_match_forced_non_boundaries(text):
    is_unbreakable = find_unbreakable_offsets(text)
    assert len(is_unbreakable) == len(text) + 1
    assert is_unbreakable[1:-1].tolist() == (~make_constant_segmenter(1).analyze(text).cuts).tolist()
