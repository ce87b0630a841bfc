"""The HKCanCor corpus from `pycantonese`, split by conversation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wbd.errors import WbdError
from wbd.text.sentence import Sentence

# Five conversations and two radio programmes. Each is a single file, so none overlaps the training split.
TEST_RECORDINGS = frozenset({"FC-001", "FC-019", "FC-035", "FC-052", "FC-103", "FC-R004", "FC-R011"})


@dataclass(frozen=True)
class HkcancorSplit:
    """The test recordings if `held_out`, else all the others."""

    held_out: bool
    source = "[pycantonese](https://pypi.org/project/pycantonese/)"

    def read(self) -> list[Sentence]:
        try:
            import pycantonese
        except ImportError:
            raise WbdError("the hkcancor corpus ships in pycantonese: pip install 'wbd[train]'") from None
        corpus = pycantonese.hkcancor()
        file_names = [Path(path).name for path in corpus.file_paths]
        recordings: Any = corpus.words(by_utterance=True, by_file=True)
        return [
            Sentence.from_words(utterance)
            for name, utterances in sorted(zip(file_names, recordings, strict=True))
            if (name.partition("_")[0] in TEST_RECORDINGS) == self.held_out
            for utterance in utterances
        ]
