import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wbd.errors import WbdError
from wbd.text import kytea
from wbd.text.formats import FORMATS, numbered_sentences, parse_word_list, read_sentences
from wbd.text.sentence import Sentence

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)

PLAIN_LINES = [
    "我 喜欢 小猫 。",
    "今天 下雨",
    "图书馆 明天 不 开门 吗",
    "他 买 了 三 本 书",
    "请 关上 窗户",
    "火车 已经 到 站 了 ， 快 走",
]
WORDS = [line.split() for line in PLAIN_LINES]


def get_position_tags(word):
    return "S" if len(word) == 1 else "B" + "M" * (len(word) - 2) + "E"


def format_conllu_row(word_id, form, misc="SpaceAfter=No"):
    return f"{word_id}\t{form}\t_\tX\t_\t_\t0\tdep\t_\t{misc}\n"


WRITERS = {
    "kytea": lambda words: kytea.format_line(Sentence.from_words(words)),
    "words": " ".join,
    "tabbed": "\t".join,
    "tagged": lambda words: " ".join(f"{word}/n" for word in words),
    "bmes": lambda words: "".join(
        f"{c}\t{t}\n" for w in words for c, t in zip(w, get_position_tags(w), strict=True)
    ),
    "conllu": lambda words: "".join(format_conllu_row(i, word) for i, word in enumerate(words, 1)),
    "jsonl": lambda words: json.dumps({"words": words}, ensure_ascii=False),
}


def format_corpus(writer, sentences=WORDS):
    return "".join(f"{WRITERS.get(writer, writer)(words)}\n" for words in sentences)


@pytest.fixture(scope="module")
def write_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "corpus"

    def write_file(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


def read_word_lists(path, **options):
    return [sentence.words for sentence in read_sentences(path, **options)]


def assert_rejected(path, line, reason, **options):
    location = re.escape(f"{path}:{line}" if line else str(path))
    with pytest.raises(WbdError, match=rf"^{location}: .*{reason}.*\Z"):
        read_sentences(path, **options)


word_strategy = st.text(
    st.characters(codec="utf-8", exclude_categories=["Z", "Cc"], exclude_characters="\ufeff\u200b/{"),
    min_size=1,
)


@seeded
@given(st.lists(st.lists(word_strategy, min_size=1), min_size=1, max_size=4), st.sampled_from(FORMATS))
def test_words_round_trip_in_every_format(write_file, sentences, file_format):
    sentences = [*sentences, ["end"]]  # A CoNLL-U file of nothing but "_" has no text.
    path = write_file(format_corpus(file_format, sentences))
    assert read_sentences(path, file_format=file_format) == list(map(Sentence.from_words, sentences))


@seeded
@given(st.data(), st.sampled_from(FORMATS), st.sampled_from(["auto", *FORMATS]))
def test_corrupt_file_yields_sentences_or_one_line_error(write_file, data, actual_format, declared_format):
    text = format_corpus(actual_format, WORDS[: data.draw(st.integers(1, 6))])
    for _ in range(data.draw(st.integers(1, 4))):
        offset = data.draw(st.integers(0, len(text)))
        inserted_text = data.draw(st.text('\t\n\r /_|[]{}",#-.01BES\0\ufeff\u2028好', max_size=5))
        text = text[:offset] + inserted_text + text[offset + data.draw(st.integers(0, 30)) :]
    path = write_file(text)
    try:
        assert all(sentence.words for sentence in read_sentences(path, file_format=declared_format))
    except WbdError as error:
        assert re.match(rf"{re.escape(str(path))}(:\d+)?: ", str(error))
        assert len(str(error).splitlines()) == 1


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be"])
def test_format_detection_ignores_boms_crlf_and_blank_lines(write_file, file_format, encoding):
    text = f"\ufeff\n \n{format_corpus(file_format)}\n\ufeff{format_corpus(file_format)}\u3000\n".replace(
        "\n", "\r\n"
    )
    assert read_word_lists(write_file(text.encode(encoding))) == WORDS * 2


@pytest.mark.parametrize(
    "writer",
    [
        "\t".join,
        "\u3000".join,
        "\u200b".join,
        "\ufeff".join,
        "\u200b ".join,
        lambda words: "\u200b".join(f"{word}/n" for word in words),
        lambda words: "\u200b" + WRITERS["jsonl"](words) + "\u200b\n\u200b",
        lambda words: "\u200b" + WRITERS["kytea"](words) + "\u200b",
        lambda words: WRITERS["bmes"](words).replace("\n", "\u200b\n") + "\u200b",
        lambda words: WRITERS["conllu"](words).replace("\n", "\u200b\n"),
        " \u00a0 ".join,
        lambda words: " ".join(f"{word}_NN" for word in words),
        lambda words: " ".join(f"{word}#NN" for word in words),
        lambda words: "\u3000".join(f"{word}(V_2)" for word in words),
        lambda words: " ".join(
            f"{c}/{t}" for w in words for c, t in zip(w, get_position_tags(w), strict=True)
        ),
        lambda words: "".join(f"{c} {'I' if i else 'B'}\n" for w in words for i, c in enumerate(w)),
        lambda words: WRITERS["bmes"](words).replace("\n", "-NN\n"),
        lambda words: WRITERS["bmes"](words).replace("M", "I").lower(),
    ],
)
def test_format_variants_yield_same_words(write_file, writer):
    assert read_word_lists(write_file(format_corpus(writer))) == WORDS


def test_peoples_daily_markup_is_removed_and_literal_symbols_are_kept(write_file):
    text = "20240101-01-001-001/m [市/n 图书馆/n]nt 1/2/m //w [/w 长{chang2}/a ]/w [笑]/x [东/f 门/n]/ns"
    assert read_word_lists(write_file(text)) == [
        ["市", "图书馆", "1/2", "/", "[", "长", "]", "[笑]", "东", "门"]
    ]


@pytest.mark.parametrize(
    "line",
    [
        "时速 120 km/h",
        "见 https://example.org/a/b 和 http://example.org/c_d",
        "2024/1/2 至 2024/3/4 , 共 1,280 人",
        "心率 80次/min , 血糖 mmol/L",
        "@小明_abc 你 好",
        "和 / 或 | 与",
        '{ " 好 " }',
        "[ 笑 ] <b> 好",
        "维 C",
        "检查 \ue123 血压\ufffd 偏高\0 。",
    ],
)
def test_text_resembling_markup_is_read_as_words(write_file, line):
    assert read_word_lists(write_file("\n".join([line, *PLAIN_LINES[:2]]))) == [line.split(), *WORDS[:2]]


def test_long_words_of_a_narrow_script_count_as_segmented(write_file):
    assert read_word_lists(write_file("นักเรียน ไป โรงเรียน\nมหาวิทยาลัย เปิด แล้ว"))[1][0] == "มหาวิทยาลัย"


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        (format_corpus("tagged") + "没有/v 标记\n", 7, "'标记' has no tag"),
        (format_corpus("tagged") + "1/2 杯/q\n", 7, "'1/2' has no tag"),
        (format_corpus("words") * 50 + "你/r 好/a\n", 301, "some words have tags"),
        ("小明/nr 在 家 里\n小红/nr 也 在 家\n他 找 小刚/nr 玩\n", 1, "some words have tags"),
        (format_corpus(lambda words: " ".join(f"{word}/n/O" for word in words)), 1, "several '/'"),
        (format_corpus(lambda words: " ".join(f"{word}/名詞" for word in words)), 1, "--file_format tagged"),
        (format_corpus(lambda words: "".join(f"{word}\tNN\n" for word in words)), 1, "columns of tags"),
        (format_corpus(lambda words: "".join(f"{word} n B-NP\n" for word in words)), 1, "columns of tags"),
        (format_corpus(lambda words: "".join(f"{word} 名詞\n" for word in words)), 1, "columns of tags"),
        ("我 B-NP\n很 B-VP\n喜欢 I-VP\n猫 B-NP\n", 3, "on words, not characters"),
        ("id,text\n1,我 喜欢 小猫\n", 1, "table"),
        ("text\tlabel\n我 喜欢 小猫\tpos\n", 1, "table"),
        ("编号;句子\n1;我 喜欢 小猫\n", 1, "table"),
        ("text\n" + format_corpus("words"), 1, "header"),
        (format_corpus(lambda words: "体育\t" + " ".join(words)), 1, "table"),
        (format_corpus(lambda words: '"' + " ".join(words) + '",1'), 1, "table"),
        ("".join(f"s{i} {line}\n" for i, line in enumerate(PLAIN_LINES)), 1, "ids"),
        (format_corpus(lambda words: f"<s> {' '.join(words)} </s>"), 1, "XML"),
        (format_corpus(lambda words: " ".join(f"(NN {word})" for word in words)), 1, "tree"),
        *[
            (format_corpus(mark.join), 1, "seems to separate words")
            for mark in ["/", " / ", "/ ", "|", " | "]
        ],
        *[
            (json.dumps(value, indent=indent), 1, "one JSON object per line")
            for value in [WORDS, [{"words": WORDS[0]}], PLAIN_LINES]
            for indent in [None, 2]
        ],
        (format_corpus(str), 1, "one JSON object per line"),
        (format_corpus("words") * 9 + format_corpus("jsonl", WORDS[:1]), 55, "looks like jsonl"),
        (format_corpus("words") * 9 + format_corpus("bmes", WORDS[:1]), 55, "looks like bmes"),
        (format_corpus("words") * 9 + format_corpus("conllu", WORDS[:1]), 55, "looks like conllu"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_markup_is_rejected_unless_format_is_words(write_file, text, line, reason):
    assert_rejected(write_file(text), line, reason)
    assert read_word_lists(write_file(text), file_format="words") == [
        x.split() for x in text.split("\n") if x.strip()
    ]


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        (format_corpus("".join), 1, "6 of 6 lines have no space"),
        (format_corpus("\n".join), 1, "lines have no space"),
        ("วันนี้อากาศดีมาก เราจะไปเที่ยวทะเลกัน\nเขาชอบอ่านหนังสือ แต่ไม่ชอบเขียน", 1, "phrases"),
        (format_corpus("words") * 2 + "".join(f"{'很长的句子' * n}\n" for n in (4, 5, 6)), 13, "partly"),
        (" ".join(map(chr, range(0x4E00, 0x4F00))), 1, "every character"),
    ],
    ids=["raw", "word list", "phrases", "partly raw", "spaced out"],
)
def test_unsegmented_text_is_rejected_except_as_prediction(write_file, text, line, reason):
    assert_rejected(write_file(text), line, reason)
    assert (
        numbered_sentences(write_file(text), require_segmented=False)[0][1].words
        == text.split("\n")[0].split()
    )


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        ("", None, "empty"),
        ("\ufeff \r\n\n", None, "empty"),
        ('{"words": []}', None, "no words"),
        ("好 B\n人 E\n们 E\n", 3, "no B"),
        ("好 B\n人 B\n们 E\n", 2, "previous word has no E tag"),
        ("好 B\n人 E\n们 B\n\n是 S\n", 3, "ends before"),
        ("张 B-PER\n三 I-PER\n来 O\n", 3, "expected a character and its tag"),
        (format_conllu_row(1, "好") + format_conllu_row(2, "人") + "3\t们\n", 3, "10 columns"),
        (format_conllu_row(1, "好") + format_conllu_row(3, "人"), 2, "expected word 2"),
        (format_conllu_row(1, "_") + format_conllu_row(2, "_"), None, "without its text"),
        ('{"words": ["好"]}\n{"words": ["人"', 2, "one JSON object"),
        ('{"tokens": ["好"]}', 1, "no `words` among .'tokens'"),
        ('{"words": "好 人"}', 1, "must be a list"),
        ('{"words": ' + "[" * 100_000, 1, "one JSON object"),
        (format_corpus("words").encode("gbk"), 1, "--encoding"),
        ("ไป ไหน มา\n".encode("utf-16-le"), 1, "UTF-16 without"),
        (format_corpus("words").encode("utf-16-be"), 1, "--encoding.*utf-16"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_parse_error_reports_line_and_cause(write_file, text, line, reason):
    assert_rejected(write_file(text), line, reason)


def test_an_unknown_format_lists_the_choices(write_file):
    assert_rejected(write_file("好 人"), None, "--file_format.*conllu", file_format="csv")


def test_sentences_are_numbered_by_their_first_word(write_file):
    assert [n for n, _ in numbered_sentences(write_file("\n好 人\n\n来 了"))] == [2, 4]
    assert [n for n, _ in numbered_sentences(write_file("好 B\n人 E\n\n\n来 S"))] == [1, 5]
    assert [
        n
        for n, _ in numbered_sentences(
            write_file(f"# c\n{format_conllu_row(1, '好')}\n{format_conllu_row(1, '来')}")
        )
    ] == [2, 4]


def test_bmes_rows_for_whitespace_and_boms_are_dropped(write_file):
    assert read_word_lists(write_file("好\tB\n人\tE\n\u3000\tS\n#\tS\n\n\ufeff\tS\n\n来\tS")) == [
        ["好人", "#"],
        ["来"],
    ]


def test_conllu_keeps_spaces_and_only_words_that_are_in_the_text(write_file):
    rows = [
        format_conllu_row("1-2", "del", "_"),
        format_conllu_row(1, "de"),
        format_conllu_row(2, "el"),
        format_conllu_row("3-4", "好人"),
        format_conllu_row(3, "好", "_"),
    ]
    rows += [
        format_conllu_row(4, "人", "_"),
        format_conllu_row("4.1", "空"),
        format_conllu_row(5, "1 000", "_"),
    ]
    assert read_sentences(write_file("".join(rows))) == [
        Sentence.from_words(["del", " ", "好", "人", "1 000"])
    ]


def test_conllu_spacing_comes_from_the_text_when_space_after_is_not_used(write_file):
    rows = format_conllu_row(1, "好", "_") + format_conllu_row(2, "人", "_") + format_conllu_row(3, "来", "_")
    assert [s.text for s in read_sentences(write_file(f"# text = 好人  来\n{rows}\n{rows}"))] == [
        "好人  来",
        "好人来",
    ]


def format_conllu(words, text, misc="_"):
    return f"# text = {text}\n" + "".join(
        format_conllu_row(index, word, misc) for index, word in enumerate(words, 1)
    )


def read_texts(path):
    return [sentence.text for sentence in read_sentences(path)]


@pytest.mark.parametrize(
    "writer",
    [
        lambda words: format_conllu(words, " ".join(words)),
        lambda words: format_conllu(words, " ".join(words), "SpaceAfter=No"),
        lambda words: format_conllu(words[:-1], " ".join(words)) + format_conllu_row(len(words), words[-1]),
    ],
)
def test_conllu_text_with_a_space_at_every_boundary_is_not_the_original(write_file, writer):
    assert read_sentences(write_file(format_corpus(writer))) == list(map(Sentence.from_words, WORDS))


@pytest.mark.parametrize(
    "words",
    [["나는", "學校에", "간다", "."], ["học sinh", "đi", "học", "."], ["tôi", "đi", "học"]],
    ids=ascii,
)
def test_conllu_keeps_the_spaces_of_a_script_that_has_them(write_file, words):
    assert read_texts(write_file(format_conllu(words, " ".join(words)))) == [" ".join(words)]


def test_conllu_keeps_a_short_spaced_sentence_among_original_texts(write_file):
    content = format_corpus(lambda words: format_conllu(words, "".join(words)))
    content += format_conllu(["张三", "李四"], "张三 李四") + format_conllu(WORDS[5], PLAIN_LINES[5])
    assert read_texts(write_file(content))[-2:] == ["张三 李四", "".join(WORDS[5])]


@pytest.mark.parametrize(
    ("misc", "space"),
    [
        ("CorrectSpaceAfter=No", " "),
        ("Gloss=a|SpaceAfter=No", ""),
        (r"SpacesAfter=\n", "\n"),
        (r"Gloss=a b|SpacesAfter=\s\t\u00A0", " \t\xa0"),
    ],
)
def test_conllu_misc_attributes_are_matched_by_name(write_file, misc, space):
    content = (
        format_conllu_row(1, "用")
        + format_conllu_row(2, "New", misc)
        + format_conllu_row(3, "Balance")
        + format_conllu_row(4, "。", "_")
    )
    assert read_texts(write_file(content)) == [f"用New{space}Balance。"]


@pytest.mark.parametrize(
    "columns", ["ID FORM UPOS MISC", "FORM ID", "ID LEMMA FORM UPOS XPOS FEATS HEAD DEPREL DEPS MISC"]
)
def test_conllu_plus_declares_its_columns(write_file, columns):
    def format_sentence(words):
        rows = ({"ID": str(index), "FORM": word} for index, word in enumerate(words, 1))
        return "".join("\t".join(cells.get(key, "x") for key in columns.split()) + "\n" for cells in rows)

    assert (
        read_word_lists(write_file(f"# global.columns = {columns}\n{format_corpus(format_sentence)}"))
        == WORDS
    )


def test_conllu_plus_without_form_column_is_rejected(write_file):
    assert_rejected(write_file("# global.columns = ID LEMMA\n1\t好\n"), 1, "must include ID and FORM")


@pytest.mark.parametrize("file_format", ["auto", "kytea"])
@pytest.mark.parametrize(
    "template", ["{}我 喜欢", "我{}喜欢 小猫 x", "1\t好" + "\t_" * 7 + "\t{}\tx", "我|喜{}欢"]
)
def test_long_whitespace_run_is_parsed_or_rejected(write_file, template, file_format):
    # A pattern that takes quadratic time would not finish on this line.
    path = write_file(format_corpus("words") + template.format(" " * 200_001))
    try:
        assert read_word_lists(path, file_format=file_format, partial=True)[:6] == WORDS
    except WbdError as error:
        assert str(error).startswith(f"{path}:")


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        (" 好人\t来吧 ", " 好人\t来吧 "),
        ("好人 来 吧", "好人来吧"),
        ("好人 来了", "好人来吧"),
        ("好 人来吧", "好人来吧"),
        (None, "好人来吧"),
    ],
)
def test_jsonl_text_is_kept_only_if_it_adds_whitespace_between_words(write_file, text, expected_text):
    (sentence,) = read_sentences(write_file(json.dumps({"text": text, "words": ["好人", "来", "吧"]})))
    assert (sentence.text, sentence.words) == (expected_text, ["好人", "来", "吧"])


@pytest.mark.parametrize(
    "value", ["好 人", None, 3, {"好": 1}, ["好", None], [["好"]], ["\ud800"]], ids=ascii
)
def test_a_words_value_must_be_a_list_of_strings(value):
    with pytest.raises(WbdError, match=r"^row 3: `words`"):
        parse_word_list(value, "row 3")


def test_word_keeps_single_spaces_and_splits_at_other_whitespace():
    sentence = parse_word_list(["去", "New York ", "", "a  b\tc"], "row 3")
    assert (sentence.text, sentence.words) == ("去New York a  b\tc", ["去", "New York", "a", "b", "c"])


def require_corpus(name):
    if "WBD_DATA_DIR" not in os.environ or not (path := Path(os.environ["WBD_DATA_DIR"], name)).exists():
        pytest.skip(f"needs {name} under WBD_DATA_DIR")
    return path


@pytest.mark.parametrize(
    ("name", "encoding", "words", "characters"),
    [
        ("as_testing_gold.utf8", None, 122_610, 197_681),
        ("medical_train.txt", None, 45_212, 72_715),
        ("patent_train.txt", None, 480_551, 827_353),
        ("nlpcc2016-wordseg-dev.dat", None, 43_697, 73_242),
        ("EvaHan_cleaned_zuozhuan_train_utf8.txt", None, 166_141, 194_995),
        ("../extra/pku_test_gold.gbk.txt", "gbk", 104_372, 172_733),
        ("../extra/cityu_test_gold.big5hkscs.txt", "big5", 40_936, 67_689),
        ("../extra/EvaHan_testa_gold.txt", None, 28_131, 33_297),
        ("../extra/amttl_forum_dev.bies", None, 12_969, 20_952),
        ("../ud/ja_gsd-ud-test.conllu", None, 13_034, 21_322),
    ],
)
def test_real_corpora_have_their_known_sizes(name, encoding, words, characters):
    corpus_words = [
        word for sentence in read_word_lists(require_corpus(name), encoding=encoding) for word in sentence
    ]
    assert (len(corpus_words), len("".join(corpus_words))) == (words, characters)


def test_real_treebank_text_is_reconstructed_and_rejected_as_unsegmented(write_file):
    content = require_corpus("../ud/th_tud-ud-test.conllu").read_text("utf-8")
    texts = re.findall(r"^# text = (.*)", content, re.M)
    assert [s.text for s in read_sentences(write_file(content.replace("# text", "# gone")))] == texts
    assert_rejected(write_file("\n".join(texts)), 1, "not segmented")


def test_real_unlabeled_posts_are_rejected():
    assert_rejected(require_corpus("../extra/weibo_raw.txt"), 1, "not segmented")
