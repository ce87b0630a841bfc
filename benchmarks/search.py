"""Compare search mode with jieba: BM25 on CMRC 2018 and DRCD, and AND queries for CMRC's titles."""

import argparse
import logging
import re
from collections.abc import Callable
from functools import partial

import jieba

from benchmarks.common import print_table
from benchmarks.retrieval import Collection, compute_recall_at_1, normalize_tokens
from ready_model.sources import CMRC, DRCD
from wbd import Segmenter
from wbd.models.loading import load_model, load_ready_model
from wbd_dataset.download import CorpusFile

# Settings are chosen on "tuning", whose unlabeled text the ready model trains on. "development" is held out.
COLLECTION_FILES = {
    "development": (
        CorpusFile(
            CMRC.origin, "squad-style-data/cmrc2018_dev.json", "94c1f2df14a669b0b7b836665d6339a34df8aa97"
        ),
        CorpusFile(DRCD.origin, "DRCD_dev.json", "daa42e47130e8d5b907b87e75cecc8fb807fd4f5"),
    ),
    "tuning": tuple(
        CorpusFile(source.origin, *item) for source in (CMRC, DRCD) for item in source.checksums.items()
    ),
}
_HAN_TITLE = re.compile("[\u4e00-\u9fff]+")

type Tokenizer = Callable[[str], list[str]]


def cut_with_jieba_and_bigrams(text: str) -> list[str]:
    bigrams = (text[index : index + 2] for index in range(len(text) - 1))
    return [*jieba.cut(text), *filter(str.isalnum, bigrams)]


def tokenize_texts(tokenize: Tokenizer, texts: list[str]) -> list[list[str]]:
    return [normalize_tokens(tokenize(text)) for text in texts]


def measure_system(
    tokenize_document: Tokenizer, tokenize_query: Tokenizer, collections: list[Collection]
) -> list[str]:
    """Return the table cells: recall@1 on each collection, and the tokens per character over all passages."""
    cells, token_count, character_count = [], 0, 0
    for collection in collections:
        documents = tokenize_texts(tokenize_document, collection.passages)
        queries = tokenize_texts(tokenize_query, collection.questions)
        cells.append(f"{100 * compute_recall_at_1(documents, queries, collection.relevant_indices):.1f}")
        token_count += sum(map(len, documents))
        character_count += sum(map(len, collection.passages))
    return [*cells, f"{token_count / character_count:.2f}"]


def list_title_queries(collection: Collection) -> list[tuple[str, str]]:
    """Return each title that has only Han characters and occurs in its passage, with that passage."""
    pairs = zip(collection.titles, collection.passages, strict=True)
    return [(title, passage) for title, passage in pairs if _HAN_TITLE.fullmatch(title) and title in passage]


def count_misses(
    tokenize_document: Tokenizer, tokenize_query: Tokenizer, pairs: list[tuple[str, str]]
) -> int:
    """Count the `(title, passage)` pairs whose passage lacks a token of its title."""
    return sum(not set(tokenize_query(title)) <= set(tokenize_document(passage)) for title, passage in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a model's directory or Hub id (default: the ready model)")
    parser.add_argument("--split", choices=COLLECTION_FILES, default="development")
    args = parser.parse_args()
    jieba.setLogLevel(logging.WARNING)
    segmenter = Segmenter(load_model(args.model) if args.model else load_ready_model())
    collections = [Collection.from_file(file) for file in COLLECTION_FILES[args.split]]
    plain, search = segmenter.segment, segmenter.segment_for_search
    with_bigrams = partial(search, bigrams=True)

    systems: dict[str, tuple[Tokenizer, Tokenizer]] = {
        "jieba's `cut`": (jieba.lcut, jieba.lcut),
        "jieba's `cut_for_search`": (jieba.lcut_for_search, jieba.lcut_for_search),
        "jieba's `cut` with bigrams": (cut_with_jieba_and_bigrams, cut_with_jieba_and_bigrams),
        "Plain mode": (plain, plain),
        "Search mode, queries in plain mode": (search, plain),
        "Search mode": (search, search),
        "Search mode with bigrams": (with_bigrams, with_bigrams),
    }
    print_table(
        ["BM25, recall@1 in %", "CMRC", "DRCD", "Tokens per character"],
        [[name, *measure_system(*tokenizers, collections)] for name, tokenizers in systems.items()],
    )

    systems = {
        "jieba's `cut_for_search`": (jieba.lcut_for_search, jieba.lcut),
        "Plain mode": (plain, plain),
        "Search mode": (search, plain),
    }
    pairs = list_title_queries(collections[0])
    print_table(
        ["Documents", f"Misses of {len(pairs)} titles"],
        [[name, str(count_misses(*tokenizers, pairs))] for name, tokenizers in systems.items()],
    )


if __name__ == "__main__":
    main()
