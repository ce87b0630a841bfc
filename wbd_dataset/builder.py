"""The corpora as a `datasets` builder, with a WBD and a BMES configuration of each."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import datasets
import numpy as np

from wbd.errors import WbdError
from wbd.text.sentence import BMES, Sentence
from wbd_dataset.corpora import CORPORA, load_available_splits

# Label ids match the WBD authors' label files.
LABELS = {"wbd": ["no_boundary", "boundary"], "bmes": ["S", "B", "M", "E"]}
_BMES_LABEL_IDS = np.array([LABELS["bmes"].index(tag) for tag in BMES])


@dataclass
class WbdConfig(datasets.BuilderConfig):
    corpus: str = "hkcancor"
    scheme: str = "wbd"


class WbdDataset(datasets.GeneratorBasedBuilder):
    """Rows of `text`, `words` and `labels`, with one label per character.

    The rows come from `sentences`, keyed by split, if given. Otherwise the corpus is loaded, and each
    unavailable split is skipped with a warning.
    """

    BUILDER_CONFIG_CLASS = WbdConfig
    BUILDER_CONFIGS = [  # noqa: RUF012
        WbdConfig(name=f"{name}_{scheme}", description=corpus.description, corpus=name, scheme=scheme)
        for name, corpus in CORPORA.items()
        for scheme in LABELS
    ]
    config: WbdConfig

    def __init__(self, *, sentences: Mapping[str, list[Sentence]] | None = None, **kwargs: Any) -> None:
        if kwargs.get("data_dir") or kwargs.get("data_files"):
            raise WbdError("the builder takes no data_dir or data_files: set WBD_DATA_DIR")
        self._sentences = sentences
        super().__init__(**kwargs)

    def _info(self) -> datasets.DatasetInfo:
        corpus = CORPORA[self.config.corpus]
        features = {
            "text": datasets.Value("string"),
            "words": datasets.List(datasets.Value("string")),
            "labels": datasets.List(datasets.ClassLabel(names=LABELS[self.config.scheme])),
        }
        return datasets.DatasetInfo(
            description=corpus.description,
            citation=corpus.credit,
            license=corpus.terms,
            features=datasets.Features(features),
        )

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        splits = self._sentences
        if splits is None:
            splits, skip_messages = load_available_splits(self.config.corpus)
            if not splits:
                raise WbdError("\n".join(skip_messages))
            for message in skip_messages:
                warnings.warn(message, stacklevel=2)
        # Pass a tuple, because `datasets` interprets a list as a list of shards.
        return [datasets.SplitGenerator(split, {"sentences": tuple(rows)}) for split, rows in splits.items()]

    def _generate_examples(self, sentences: tuple[Sentence, ...]) -> Iterator[tuple[int, dict[str, Any]]]:
        for key, sentence in enumerate(sentences):
            labels = (
                sentence.padded_gaps[1:]
                if self.config.scheme == "wbd"
                else _BMES_LABEL_IDS[sentence.bmes_tags]
            )
            yield key, {"text": sentence.text, "words": sentence.words, "labels": labels.tolist()}
