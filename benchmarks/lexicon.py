"""F1 with a list of each corpus's most frequent training words, and with the lists of the other corpora."""

import argparse
from collections import Counter
from functools import cache
from importlib.resources import files
from pathlib import Path
from statistics import fmean

from benchmarks.common import measure_seconds, print_table
from wbd import Segmenter
from wbd.models.loading import load_model
from wbd.models.protocol import FunctionModel
from wbd.text.characters import to_code_points
from wbd.text.dictionary import Dictionary
from wbd.text.lexicon import Lexicon
from wbd.text.rules import Rules
from wbd.text.sentence import Sentence
from wbd_dataset.corpora import load_split

CORPORA = ("weibo", "amttl", "pt", "evahan")
LIST_SIZE = 3000
_MAX_VALIDATION_SENTENCES = 2000


def load_corpus(name: str, use_validation: bool) -> tuple[list[str], list[Sentence]]:
    """Return the most frequent training words of two or more characters, and the sentences to score."""
    sentences = load_split(name, "train")
    if use_validation:
        count = min(len(sentences) // 5, _MAX_VALIDATION_SENTENCES)
        sentences, gold_sentences = sentences[:-count], sentences[-count:]
    else:
        gold_sentences = load_split(name, "test")
    counts = Counter(word for sentence in sentences for word in sentence.words if len(word) > 1)
    return [word.replace("|", "\\|") for word, _ in counts.most_common(LIST_SIZE)], gold_sentences


def print_load_time() -> None:
    path = Path(str(files("jieba") / "dict.txt"))

    def load_and_index() -> int:
        lexicon = Lexicon.from_file(path)
        lexicon.find_matches(to_code_points(""))
        return len(lexicon)

    seconds = measure_seconds({"load": load_and_index}, rounds=3)["load"]
    print(f"Loading and indexing jieba's {load_and_index():,} entries: {seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="zh")
    parser.add_argument(
        "--validation", action="store_true", help="score the end of each training split, to tune weights"
    )
    args = parser.parse_args()
    loaded_model = load_model(args.model)
    config = loaded_model.config
    model = FunctionModel(cache(loaded_model.compute_logits), config)
    corpora = {name: load_corpus(name, args.validation) for name in CORPORA}

    def compute_f1(name: str, dictionary: list[str], lexicon: list[str]) -> float:
        rules = Rules(
            Dictionary(dictionary), (), True, config.joins_spaces, config.disabled_rules, Lexicon(lexicon)
        )
        return 100 * Segmenter(model, rules).compute_metrics(corpora[name][1])["f1"]

    scores = {
        "No list": [compute_f1(name, [], []) for name in CORPORA],
        "Own list, as a dictionary": [compute_f1(name, corpora[name][0], []) for name in CORPORA],
        "Own list, as a lexicon": [compute_f1(name, [], corpora[name][0]) for name in CORPORA],
        "Another corpus's list, as a lexicon (mean of three)": [
            fmean(compute_f1(name, [], corpora[other][0]) for other in CORPORA if other != name)
            for name in CORPORA
        ],
    }
    baseline = fmean(scores["No list"])
    print_table(
        ["F1", *CORPORA, "Mean", "Change"],
        [
            [label, *(f"{score:.2f}" for score in (*row, fmean(row))), f"{fmean(row) - baseline:+.2f}"]
            for label, row in scores.items()
        ],
    )
    print_load_time()


if __name__ == "__main__":
    main()
