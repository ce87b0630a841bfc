"""Reading the sources into the texts that the teacher and the student learn from."""

import json
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import regex

from ready_model import sources
from ready_model.treebanks import (
    convert_classical_clause,
    convert_modern_sentence,
    punctuate_clauses,
    read_treebank,
)
from wbd.data.sampling import sample_words
from wbd.data.unlabeled import split_line
from wbd.text.lines import read_lines
from wbd_dataset.corpora import load_split

_CANTONESE_WORD_COUNT = 15_000
# A line is labeled only if this fraction of its 4-grams is new. Dialogues often repeat their passages.
_MIN_NOVELTY = 0.7
_HAN_WORD = regex.compile(r"\p{Han}{1,8}")
_HAN_RANGES = (range(0x3400, 0xA000), range(0xF900, 0xFB00), range(0x20000, 0x30000))
_TEXT_KEYS = ("context", "question", "message", "attrvalue")


@dataclass
class Corpus:
    """All text is in simplified characters.

    `aliases` maps each traditional character to its simplified form. `labeled` has the sentences of each
    variety, of which the teacher trains on `teacher_sentences`. `unlabeled` has lines of modern Mandarin in
    document order. `word_lists` has each list's words with their counts.
    """

    aliases: dict[str, str]
    labeled: dict[str, list[list[str]]]
    teacher_sentences: list[list[str]]
    unlabeled: list[str]
    word_lists: dict[str, dict[str, int]]


def _read_aliases() -> dict[str, str]:
    from opencc import OpenCC

    sources.OPENCC.locate_files()
    characters = [chr(code) for codes in _HAN_RANGES for code in codes]
    converted = OpenCC("t2s").convert("\n".join(characters)).split("\n")
    aliases = {
        old: new for old, new in zip(characters, converted, strict=True) if old != new and len(new) == 1
    }
    # OpenCC leaves 著 alone outside phrases, although Taiwan writes the particle 着 that way.
    aliases["著"] = "着"
    return {old: aliases.get(new, new) for old, new in aliases.items() if aliases.get(new) != old}


def _iterate_json_texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from [item] if key in _TEXT_KEYS and isinstance(item, str) else _iterate_json_texts(item)
    elif isinstance(value, list):
        for item in value:
            yield from _iterate_json_texts(item)


def _select_novel_lines(texts: Iterable[str]) -> Iterator[str]:
    seen_ngrams: set[str] = set()
    for line in (chunk for text in texts for part in text.splitlines() for chunk in split_line(part)):
        ngrams = {line[start : start + 4] for start in range(len(line) - 3)}
        if len(ngrams - seen_ngrams) > _MIN_NOVELTY * len(ngrams):
            seen_ngrams |= ngrams
            yield line


def _count_words(rows: Iterable[list[str]], aliases: dict[int, str]) -> dict[str, int]:
    """`rows` are a word and, optionally, its count."""
    counts: dict[str, int] = {}
    for word, *columns in filter(None, rows):
        if _HAN_WORD.fullmatch(word := word.translate(aliases)):
            count = int(columns[0]) if columns and columns[0].isdecimal() else 1
            counts[word] = counts.get(word, 0) + max(count, 1)
    return counts


def read_corpus() -> Corpus:
    aliases = _read_aliases()
    table = str.maketrans(aliases)

    def read_rows(source: sources.Source) -> Iterator[list[str]]:
        return (line.split() for path in source.locate_files() for line in read_lines(path))

    def read_json(*json_sources: sources.Source) -> list[Any]:
        return [json.loads(path.read_bytes()) for source in json_sources for path in source.locate_files()]

    word_lists = {
        "general": _count_words(read_rows(sources.JIEBA), table),
        "terms": _count_words(read_rows(sources.THUOCL), table),
        "cantonese": _count_words(([word] for word in read_json(sources.RIME)[0]), table),
    }
    dictionary = word_lists["general"]
    modern = [
        convert_modern_sentence(tokens, dictionary)
        for source in (sources.GSD, sources.PUD, sources.HK, sources.CFL)
        for path in source.locate_files()
        for tokens in read_treebank(path, table)
    ]
    clauses = [
        convert_classical_clause(tokens, dictionary)
        for path in sources.KYOTO.locate_files()
        for tokens in read_treebank(path, table)
    ]
    # The training conversations only: the demo is scored on the others.
    conversations = load_split("hkcancor", "train")
    classical = list(punctuate_clauses(clauses, random.Random(0)))
    cantonese, cantonese_sample = (
        [[word.translate(table) for word in sentence.words] for sentence in sentences]
        for sentences in (conversations, sample_words(conversations, _CANTONESE_WORD_COUNT, seed=0))
    )
    texts = _iterate_json_texts(read_json(sources.CMRC, sources.DRCD, sources.KDCONV))
    return Corpus(
        aliases,
        {"modern": modern, "classical": classical, "cantonese": cantonese},
        [*modern, *classical[::2], *cantonese_sample],
        list(_select_novel_lines(text.translate(table) for text in texts)),
        word_lists,
    )
