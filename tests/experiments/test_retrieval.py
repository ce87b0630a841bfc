"""The measures of the search benchmark."""

from benchmarks.retrieval import compute_recall_at_1, normalize_tokens


def test_normalization_lowers_case_and_drops_punctuation():
    assert normalize_tokens(["BERT", "，", " ", "3.5", "分词"]) == ["bert", "3.5", "分词"]


def test_bm25_prefers_rare_terms_and_short_documents():
    documents = [["common", "filler", "filler"], ["common", "filler"], ["rare", "filler", "filler"]]
    assert compute_recall_at_1(documents, [["common"], ["common", "rare"]], [1, 2]) == 1


def test_query_without_match_is_miss():
    assert compute_recall_at_1([["first"], ["second"]], [["absent"], ["second"]], [0, 1]) == 0.5
