"""Evaluation sentences are excluded from the labeled and the unlabeled training data."""

import pytest
import toy
from datasets import Dataset, DatasetDict
from hypothesis import given
from hypothesis import strategies as st

from wbd import WbdError
from wbd.cli.main import main
from wbd.data.overlap import OverlapFilter, compute_overlap_key
from wbd.data.sampling import count_words, sample_words, split_held_out
from wbd.data.sources import load_dataset_splits
from wbd.data.splits import DatasetSplits
from wbd.data.unlabeled import exclude_overlaps, sample_unlabeled
from wbd.text import kytea
from wbd.text.sentence import Sentence

ROWS = toy.generate_sentences(100, 0)
SENTENCES = [Sentence.from_words(words) for words in ROWS]
PUNCTUATED_SENTENCES = [Sentence.from_words([*words, "。"]) for words in ROWS]


def prepare_training(data, max_train_words=None, validation_fraction=0):
    return data.ensure_test_split(0.1).sample_training_split(max_train_words, 0, validation_fraction)


def collect_keys(sentences):
    return {compute_overlap_key(sentence.text) for sentence in sentences}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("好啊。", True),
        ("“好\u200b \ufeff啊”", True),
        ("好啊我们走吧", False),
        ("ガス", True),
        ("给他们。", False),
        ("话给他们", True),
        ("ｉＰｈｏｎｅ", True),
        ("他们好啊", False),
        ("他说用 iPhone，打电话给他呢", True),
        ("他说用 iPhone，打电话给你呢", False),
        ("… …", True),
        ("！！", False),
    ],
)
def test_filter_ignores_whitespace_punctuation_and_width(text, expected):
    scored_texts = ["我用iPhone打电话给他们。", "好啊", "ｶﾞｽ", "……"]
    assert list(exclude_overlaps([text], scored_texts)) == ([] if expected else [text])


@given(st.lists(st.text("甲乙", min_size=1, max_size=40), max_size=4), st.data())
def test_filter_matches_its_definition(scored_texts, data):
    source = "".join(scored_texts)
    start = data.draw(st.integers(0, len(source)))
    text = source[start : start + data.draw(st.integers(0, 16))] + data.draw(st.text("甲乙", max_size=3))
    expected = any(
        text == scored
        or (len(text) >= 4 and text in scored)
        or any(text[index : index + 12] in scored for index in range(len(text) - 11))
        for scored in scored_texts
    )
    assert OverlapFilter(scored_texts).has_overlap(text) == expected


def test_unlabeled_sample_is_filled_after_filtering(tmp_path):
    clean_texts = [text + "了" for text in toy.generate_texts(20, 1)]
    path = tmp_path / "raw.txt"
    path.write_text("\n".join([*(s.text for s in PUNCTUATED_SENTENCES), *clean_texts]), encoding="utf-8")
    unlabeled = DatasetSplits(splits={"validation": SENTENCES}).add_unlabeled(path, None, 200).unlabeled
    assert set(unlabeled) < set(clean_texts)
    assert sum(map(len, unlabeled)) >= 200


def test_fragments_of_a_long_evaluation_sentence_are_not_sampled():
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 202)))
    assert sample_unlabeled([text, text[50:156], text[7:12]], 1000, scored_texts=[text]) == []


def test_ask_skips_held_out_sentences(small, tmp_path, capsys, monkeypatch):
    held_out_path = toy.write_corpus(tmp_path / "held_out.txt", ROWS)
    lines = [*(s.text for s in PUNCTUATED_SENTENCES), "".join(toy.HAN[:8])]
    (tmp_path / "raw.txt").write_text("\n".join(lines), encoding="utf-8")
    arguments = ["wbd", "ask", small, tmp_path / "raw.txt", "--held-out", held_out_path]
    monkeypatch.setattr("sys.argv", list(map(str, arguments)))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    main()
    questions = [line for line in capsys.readouterr().out.splitlines() if not line.startswith("#")]
    assert {compute_overlap_key(question) for question in questions} == {lines[-1]}


@pytest.mark.parametrize("split", ["test", "validation", "test_b"])
def test_duplicates_are_removed_before_sampling(split):
    partial_duplicate = kytea.parse_line(" ".join(SENTENCES[0].text) + "|。")
    splits = {
        "train": [*PUNCTUATED_SENTENCES, partial_duplicate],
        "test": SENTENCES[:1],
        split: SENTENCES[:60],
    }
    data = prepare_training(DatasetSplits(splits=splits), 100)
    assert data.splits[split] == SENTENCES[:60]
    assert data.train == sample_words(PUNCTUATED_SENTENCES[60:], 100, 0)
    assert (data.overlap, count_words(data.train)) == (61, 100)
    assert data.notes == [
        "61 training sentences are also in the test or validation data, "
        "and were removed from the training set."
    ]


@pytest.mark.parametrize("validation_fraction", [0, 0.2])
def test_same_file_for_training_and_test_is_refused(tmp_path, validation_fraction):
    paths = [str(toy.write_corpus(tmp_path / "words.txt", [*ROWS, ["。", "。"]]))]
    data = DatasetSplits().read_files({"train": paths, "test": paths}, None, "words")
    with pytest.raises(WbdError, match="every training sentence is also in the test"):
        prepare_training(data, validation_fraction=validation_fraction)


def test_automatic_splits_have_no_duplicates_in_the_training_set():
    sentences = SENTENCES + PUNCTUATED_SENTENCES
    data = prepare_training(DatasetSplits(splits={"train": sentences}), validation_fraction=0.2)
    assert data.splits["test"] == split_held_out(sentences, 0.1)[1]
    assert not collect_keys(data.train) & collect_keys(data.splits["test"] + data.splits["validation"])
    assert data.overlap == len(sentences) - sum(map(len, data.splits.values())) > 0


def test_dataset_splits_are_filtered(tmp_path):
    splits = {"train": ROWS, "test": ROWS[:10]}
    DatasetDict({name: Dataset.from_dict({"words": rows}) for name, rows in splits.items()}).save_to_disk(
        tmp_path
    )
    assert (
        prepare_training(DatasetSplits(splits=load_dataset_splits(str(tmp_path), None))).train
        == SENTENCES[10:]
    )


def test_published_splits_keep_and_report_their_overlap(tmp_path):
    splits = {"train": SENTENCES, "test": PUNCTUATED_SENTENCES[:10]}
    corpus = DatasetSplits(splits=splits, published_splits=frozenset(splits))
    data = prepare_training(corpus)
    assert (data.train, data.overlap) == (SENTENCES, 10)
    assert "kept because" in data.notes[0]
    assert data.test_origin == "the test split (10 of its 10 sentences also in the training data)"

    paths = [str(toy.write_corpus(tmp_path / "words.txt", ROWS[:20]))]
    assert prepare_training(corpus.read_files({"test": paths}, None, "words")).train == SENTENCES[20:]
    assert prepare_training(corpus.read_files({"train": paths}, None, "words")).train == SENTENCES[10:20]
