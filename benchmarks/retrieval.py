"""Retrieval collections and measures for the search benchmark."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import log
from typing import Self

import numpy as np

from wbd_dataset.download import CorpusFile

BM25_K1, BM25_B = 1.2, 0.75


@dataclass(frozen=True)
class Collection:
    """Passages with their articles' titles, and questions with the index of the passage that answers each."""

    passages: list[str]
    titles: list[str]
    questions: list[str]
    relevant_indices: list[int]

    @classmethod
    def from_file(cls, file: CorpusFile) -> Self:
        """Read a file in SQuAD's format."""
        collection = cls([], [], [], [])
        for article in json.loads(file.resolve_path().read_bytes())["data"]:
            for paragraph in article["paragraphs"]:
                collection.questions.extend(item["question"] for item in paragraph["qas"])
                collection.relevant_indices.extend([len(collection.passages)] * len(paragraph["qas"]))
                collection.passages.append(paragraph["context"])
                collection.titles.append(article["title"])
        return collection


def normalize_tokens(tokens: Iterable[str]) -> list[str]:
    """Lower-case `tokens`, and drop those with no letter or digit."""
    return [token.lower() for token in tokens if any(map(str.isalnum, token))]


def compute_recall_at_1(
    documents: Sequence[Sequence[str]], queries: Sequence[Sequence[str]], relevant_indices: Sequence[int]
) -> float:
    """Return the fraction of `queries` whose relevant document ranks first by BM25, with Lucene's IDF."""
    lengths = np.array([len(document) for document in documents])
    length_norms = BM25_K1 * (1 - BM25_B + BM25_B * lengths / lengths.mean())
    query_terms = {term for query in queries for term in query}
    postings: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for index, document in enumerate(documents):
        for term, count in Counter(filter(query_terms.__contains__, document)).items():
            postings[term].append((index, count))
    term_scores = {}
    for term, entries in postings.items():
        indices, counts = np.array(entries).T
        idf = log(1 + (len(documents) - len(indices) + 0.5) / (len(indices) + 0.5))
        term_scores[term] = indices, idf * counts * (BM25_K1 + 1) / (counts + length_norms[indices])
    hit_count = 0
    for query, relevant_index in zip(queries, relevant_indices, strict=True):
        scores = np.zeros(len(documents))
        for indices, values in filter(None, map(term_scores.get, query)):
            scores[indices] += values
        hit_count += bool(scores.any() and scores.argmax() == relevant_index)
    return hit_count / len(queries)
