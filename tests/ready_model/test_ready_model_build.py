"""The steps of `make ready-model`, on invented data."""

import random

import pytest
import toy

from ready_model import __main__ as build
from ready_model import sources, student, teacher
from ready_model.corpus import Corpus
from ready_model.treebanks import Token, convert_classical_clause, convert_modern_sentence, punctuate_clauses
from wbd import Segmenter, WbdError
from wbd.models.loading import load_model
from wbd.models.ready import READY_MODEL_DIRECTORY


def make_tokens(*rows):
    """Each row is `form tag language_tag features head relation`; missing columns are empty."""
    columns = (
        [*row.split(), "_", "_", "0", "_"][:6] if len(row.split()) == 2 else row.split() for row in rows
    )
    return [Token(index, *row[:4], int(row[4]), row[5]) for index, row in enumerate(columns, 1)]


def test_modern_affixes_and_dates_are_attached():
    tokens = make_tokens(
        "1975 NUM", "年 NOUN", "3 NUM", "年 NOUN", "图书 NOUN", "馆 PART SFN _ 0 _", "位 VERB", "于 ADP"
    )
    assert convert_modern_sentence(tokens, {"位于"}) == ["1975年", "3", "年", "图书馆", "位于"]


def test_classical_names_and_listed_compounds_are_merged():
    tokens = make_tokens(
        "樊 PROPN _ NameType=Sur 0 root", "迟 PROPN _ _ 1 flat", "问 VERB", "天 NOUN _ _ 5 nmod", "下 NOUN"
    )
    assert convert_classical_clause(tokens, {"天下"}) == ["樊迟", "问", "天下"]
    assert convert_classical_clause(tokens, ()) == ["樊迟", "问", "天", "下"]


def test_punctuation_keeps_words_in_order():
    clauses = toy.generate_sentences(50, 0)
    sentences = list(punctuate_clauses(clauses, random.Random(0)))
    words = [word for sentence in sentences for word in sentence if word.isalpha()]
    assert 1 < len(sentences) < len(clauses)
    assert words == [word for clause in clauses for word in clause][: len(words)]


def test_changed_package_file_is_refused():
    assert sources.JIEBA.locate_files()[0].name == "dict.txt"
    with pytest.raises(WbdError, match="not the pinned file"):
        sources.Source("name", "credit", "terms", "jieba", {"dict.txt": "0" * 40}).locate_files()


def test_sources_exclude_search_benchmark_and_are_credited():
    names = {name.rpartition("/")[2] for source in sources.SOURCES for name in source.checksums}
    assert names.isdisjoint({"DRCD_dev.json", "cmrc2018_dev.json"})
    assert (READY_MODEL_DIRECTORY / "README.md").read_text(encoding="utf-8") == build.build_card()


def test_student_learns_listed_words_and_reads_aliases(exported, tmp_path, monkeypatch):
    monkeypatch.setattr(student, "CLASS_COUNT", 20)
    monkeypatch.setattr(student, "_CLUSTERING_SAMPLE_SIZE", 2000)
    monkeypatch.setattr(teacher, "_LABELED_WORD_COUNT", 10)
    monkeypatch.setattr(build, "STEP_COUNT", 100)
    rows = toy.generate_sentences(100, 1)
    word_lists = {"general": dict.fromkeys(toy.LEXICON, 9), "terms": {}}
    corpus = Corpus(
        {"龜": toy.HAN[15]},
        dict.fromkeys(("modern", "classical", "cantonese"), rows),
        rows,
        toy.generate_texts(200, 2),
        word_lists,
    )
    network = build.distill_teacher(load_model(exported), corpus, tmp_path / "labels")
    build.save_ready_model(network, corpus, tmp_path / "model")
    segmenter = Segmenter.from_pretrained(tmp_path / "model")
    assert segmenter.compute_metrics(toy.generate_sentences(50, 3))["f1"] > 0.98
    text = "".join(toy.LEXICON[14:17])
    assert segmenter.gap_probabilities(text.replace(toy.HAN[15], "龜")) == segmenter.gap_probabilities(text)
