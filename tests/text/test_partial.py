"""KyTea's notation, and training on partially annotated text."""

import json
import random

import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

from run_wbd import SourceArguments
from wbd import WbdError
from wbd.cli.trainer_arguments import parse_arguments
from wbd.data.sampling import collect_vocabulary
from wbd.data.splits import DatasetSplits
from wbd.text import kytea
from wbd.text.formats import read_sentences
from wbd.text.sentence import BOUNDARY, NON_BOUNDARY, UNKNOWN, Sentence, merge_sentences
from wbd.training.encoder.examples import LABEL_CONTEXT, NO_LABEL, WindowDataset
from wbd.training.encoder.model import TrainableModel


def read_content(tmp_path, content, **options):
    (tmp_path / "a.txt").write_text(content, encoding="utf-8")
    return read_sentences(tmp_path / "a.txt", **{"partial": True} | options)


def sample_partial_annotations(rows, labeled_fraction):
    rng = random.Random(0)
    sentences = map(Sentence.from_words, rows)
    return [
        Sentence(s.text, bytes(g if rng.random() < labeled_fraction else UNKNOWN for g in s.gaps))
        for s in sentences
    ]


@pytest.mark.parametrize(
    "line",
    [
        "我|喜-欢 猫",
        "我|喜-欢?猫",
        " 我|喜-欢 猫 \r\n",
        "我｜喜－欢？猫",
        "我/代词/wo3|喜-欢 猫/名词",
        "\ufeff我|喜-欢 猫|",
    ],
)
def test_ways_to_write_one_sentence(tmp_path, line):
    assert read_content(tmp_path, line) == [Sentence("我喜欢猫", bytes([BOUNDARY, NON_BOUNDARY, UNKNOWN]))]


@given(st.text(st.sampled_from("好a|-?/&\\ \u3000\u0301｜"), min_size=1), st.randoms())
def test_any_sentence_comes_back(text, rng):
    whitespace_flags = [a.isspace() or b.isspace() for a, b in zip(text, text[1:], strict=False)]  # noqa: RUF007
    sentence = Sentence(
        text, bytes(BOUNDARY if is_fixed else rng.randrange(3) for is_fixed in whitespace_flags)
    )
    assert kytea.parse_line(kytea.format_line(sentence)) == sentence


@given(st.text(st.sampled_from("好a|-?/\\ ")))
def test_any_line_parses_or_says_why_not(line):
    try:
        assert len(kytea.parse_line(line).text) <= len(line)
    except ValueError as error:
        assert "column" in str(error) or "ends with" in str(error)


def test_a_file_with_one_answer_among_many_sentences(tmp_path):
    assert len(read_content(tmp_path, "今 日 落 雨\n" * 30 + "聽-日 好 天\n")) == 31


@pytest.mark.parametrize(
    ("line", "message"), [("我|喜欢|猫", "a.txt:3: .*column 4"), ("我|喜-欢-", "a.txt:3: .*ends with a mark")]
)
def test_a_slip_names_its_place(tmp_path, line, message):
    with pytest.raises(WbdError, match=message):
        read_content(tmp_path, f"今-日|好\n好 天|啊\n{line}\n")


QUESTIONS = [
    "今 天?下 午 可 能 会 下 雨 。",
    "コ ー ヒ?ー を 飲 み ま す",
    "请 你 帮 我 关 上 窗?户",
    r"他 说?— — 3 \- 5 天 吗 ？",
    "我 们 坐 火?车 回 老 家",
]


def format_answers(answer, count):
    """Answer the last `count` questions with `answer`, and the others with a hyphen."""
    answers = ["-"] * (len(QUESTIONS) - count) + [answer] * count
    return "\n".join(line.replace("?", mark) for line, mark in zip(QUESTIONS, answers, strict=True))


@pytest.mark.parametrize("file_format", ["auto", "words", "tabbed", "kytea"])
@pytest.mark.parametrize("count", [1, 3, 5])
class TestEditedAnswers:
    @pytest.mark.parametrize(("typed", "mark"), ["ー-", "–-", "—-", "−-", "丨|", "│|"])
    def test_input_method_marks_are_labels(self, tmp_path, file_format, count, typed, mark):
        expected = list(map(kytea.parse_line, format_answers(mark, count).split("\n")))
        assert read_content(tmp_path, format_answers(typed, count), file_format=file_format) == expected

    @pytest.mark.parametrize("typed", ["", "一", "、", "l", "——", "?|", " - ", "| "])
    def test_invalid_answer_reports_its_line(self, tmp_path, file_format, count, typed):
        with pytest.raises(WbdError, match=rf"a\.txt:{len(QUESTIONS) - count + 1}: .*column \d+"):
            read_content(tmp_path, format_answers(typed, count), file_format=file_format)


@pytest.mark.parametrize(
    "content",
    [
        "カード を 出 す\nスーパー に 行く\nゲーム だ",
        "子 曰 ： 学 而 时 习 之\n君子 不 器 也\n温 故 而 知 新\n孟子 见 梁 惠王\n三 人 行 必 有 我 师",
        "我 喜欢 猫\n他 喜欢 狗",
        "\n".join(line.replace("?", "").replace(" ", "\t") for line in QUESTIONS[::2]),
    ],
)
def test_plain_words_are_not_taken_for_answers(tmp_path, content):
    assert [s.words for s in read_content(tmp_path, content)] == [
        line.split() for line in content.split("\n")
    ]


@pytest.mark.parametrize("character", "\u3000\u200b")
def test_a_line_can_start_with_an_unescaped_space_character(tmp_path, character):
    assert read_content(tmp_path, f"{character}|猫|が|走-る\n雨|が|降-る")[0].text == f"{character}猫が走る"


def test_only_training_takes_unknown_gaps(tmp_path):
    assert read_content(tmp_path, "今-日|好", partial=False)[0].words == ["今日", "好"]
    with pytest.raises(WbdError, match=r"a\.txt:2: some gaps are unknown"):
        read_content(tmp_path, "今-日|好\n好 天|啊", partial=False)


def test_copies_are_merged_and_only_sure_words_are_known():
    [merged] = merge_sentences(map(kytea.parse_line, ["今|日|落 雨 啊", "今-日 落 雨|啊"]))
    assert kytea.format_line(merged) == "今-日|落 雨|啊"
    assert collect_vocabulary([merged]) == {"今日", "啊"}


def test_windows_hold_each_label_once_and_little_else(encoder):
    model = TrainableModel.load(str(encoder))
    sentences = sample_partial_annotations(
        [[word for row in toy.generate_sentences(40, seed) for word in row] for seed in range(5)], 0.01
    )
    windows = list(WindowDataset(sentences, model.character_tokenizer, model.config))
    actual = [
        (w["input_ids"][index], w["labels"][index])
        for w in windows
        for index in (w["labels"] != NO_LABEL).nonzero()[0]
    ]
    encode = model.character_tokenizer.encode
    expected = [
        (encode(s.text)[index], gap)
        for s in sentences
        for index, gap in enumerate(s.gaps, 1)
        if gap != UNKNOWN
    ]
    assert actual == expected
    assert sum(len(w["input_ids"]) for w in windows) <= len(expected) * (2 * LABEL_CONTEXT + 2)


def test_partial_text_alone_trains_a_model(train, tmp_path, capsys):
    partial = tmp_path / "partial.txt"
    partial.write_text(
        "\n".join(map(kytea.format_line, sample_partial_annotations(toy.generate_sentences(600, 1), 0.3))),
        encoding="utf-8",
    )
    test = toy.write_corpus(tmp_path / "test.txt", toy.generate_sentences(50, 2))
    assert train(tmp_path / "a", data=["--train_file", partial, "--test_file", test])["test_f1"] > 0.95
    assert "test_f1" not in train(tmp_path / "b", "--max_steps", "2", data=["--train_file", partial])
    assert "No scores" in capsys.readouterr().out
    assert "single gaps" in (card := (tmp_path / "b" / "README.md").read_text())
    assert "not been scored" in card
    with pytest.raises(WbdError, match="needs --scheme wbd"):
        train(tmp_path / "c", "--scheme", "bmes", data=["--train_file", partial])


def test_held_out_annotations_are_excluded_from_training():
    rows = toy.generate_sentences(200, 3)
    sentences = [*map(Sentence.from_words, rows), *sample_partial_annotations(rows, 0.2)]
    dataset_splits = (
        DatasetSplits(splits={"train": sentences}).ensure_test_split(0.1).sample_training_split(None, 0)
    )
    assert not {s.text for s in dataset_splits.train} & {s.text for s in dataset_splits.splits["test"]}
    assert not any(s.is_partial for s in dataset_splits.splits["test"])
    assert len(dataset_splits.train) > 150


def test_train_file_flags_accumulate_and_override_json_file(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"train_file": "old"}))
    flags = ["--train_file", "a", "b", "--train_file", "c"]
    assert parse_arguments([str(tmp_path / "run.json"), *flags], SourceArguments)[0].train_file == [
        "a",
        "b",
        "c",
    ]
    assert parse_arguments([str(tmp_path / "run.json")], SourceArguments)[0].train_file == ["old"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("我 S-r\n喜 B-v\n欢 E-v\n", ["我", "喜欢"]),
        ("我|S 喜|B 欢|E\n", ["我", "喜欢"]),
        ("子|n 曰|v\n", ["子", "曰"]),
    ],
)
def test_one_letter_tags_are_not_taken_for_marks(tmp_path, content, words):
    assert read_content(tmp_path, content)[0].words == words


def test_answers_are_never_read_as_words_and_correct_a_whole_sentence(tmp_path):
    answers = read_content(tmp_path, "我 喜-欢\n", file_format="words")
    splits = {"train": [Sentence.from_words([*"我喜欢"]), *answers], "test": []}
    assert [s.words for s in DatasetSplits(splits=splits).sample_training_split(None, 0).train] == [
        ["我", "喜欢"]
    ]
