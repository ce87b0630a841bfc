"""The ready model's card and its record of training data."""

from typing import Any

from ready_model.corpus import Corpus
from ready_model.sources import SOURCES, Source

_CARD = """---
language: [zh, yue, lzh]
license: cc-by-sa-4.0
library_name: wbd
tags: [wbd, word-segmentation]
---

# zh

wbd's ready word segmenter for simplified and traditional Mandarin, Cantonese and classical Chinese:
`wbd.Segmenter.from_pretrained("zh")`. It was distilled from `bert-base-chinese` (Devlin et al. 2019,
Apache 2.0), fine-tuned on the labeled sources below. `make ready-model` rebuilds it.

## What a word is

Its words follow Universal Dependencies, made coarser:

- Affixes, ordinals, dates and percentages are attached: `图书馆`, `第一`, `1975年`, `12%`.
- A person's name is one word. Longer names of organizations and places are split into their words.
- Modern text leans towards jieba's dictionary, above all for words of two characters.
- In classical Chinese, names, titles and common compounds are one word: `孟子`, `魏王`, `天下`.
- Cantonese follows HKCanCor. The model has seen most of that corpus, so a score on it is not a test.

## Terms and credits

The model is under [CC BY-SA 4.0](https://creativecommons.org/licenses/by-sa/4.0/). The sources' labels were
converted as described above. The weights are numbers: vectors for characters, and hashes of character pairs
and triples. They hold no sentence of any source.

| Source | Credit | License |
|---|---|---|
"""


def _format_source(source: Source) -> str:
    repository, _, commit = source.origin.rpartition("/")
    url = (
        f"https://github.com/{repository}/tree/{commit}"
        if repository
        else f"https://pypi.org/project/{source.origin}/"
    )
    return f"| [{source.name}]({url}) | {source.credit} | {source.terms} |\n"


def build_card() -> str:
    return _CARD + "".join(map(_format_source, SOURCES))


def describe_sources(corpus: Corpus) -> dict[str, Any]:
    """The entry of `training_data` that the model, and every model derived from it, carries."""
    return {
        "name": "wbd's ready model zh",
        "terms": "CC BY-SA 4.0",
        "credit": "; ".join(f"{source.name} ({source.credit})" for source in SOURCES),
        "language": "zh",
        "words": sum(len(words) for sentences in corpus.labeled.values() for words in sentences),
        "raw_characters": sum(map(len, corpus.unlabeled)),
    }
