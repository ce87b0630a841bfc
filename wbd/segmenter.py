"""`Segmenter`: a lexicon, rules and a threshold over a model of any kind."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from wbd.errors import WbdError
from wbd.models.loading import load_model
from wbd.models.protocol import Model
from wbd.models.saving import compute_fingerprint, open_model_directory, push_directory, save_model
from wbd.text.dictionary import Dictionary
from wbd.text.lexicon import Lexicon
from wbd.text.rules import Rules
from wbd.text.search import find_search_spans
from wbd.text.segmentation import Segmentation, delimit_words, segment_texts
from wbd.text.spaces import get_word_separator
from wbd.text.word_list import WordListSource
from wbd.threads import count_usable_cpus, map_in_threads

if TYPE_CHECKING:
    from wbd.data.sources import SentenceSource

CHUNK_CHARACTERS = 32_768
# Delimits words internally. As a line break it occurs in no word, and it differs from the LF between texts.
_DELIMITER = "\r"


class Segmenter:
    """Segments text into words. One instance can serve many threads, and can be pickled."""

    def __init__(
        self,
        model: Model,
        rules: Rules | None = None,
        threshold: float = 0.5,
        threads: int | None = None,
    ) -> None:
        """`rules` default to the model's own. `threads` share a stream, if the model is single-threaded."""
        if not 0 <= threshold <= 1:
            raise WbdError(f"the threshold must lie between 0 and 1, not {threshold}")
        self.model = model
        self.rules = rules or Rules(None, (), True, model.config.joins_spaces, model.config.disabled_rules)
        self.threshold = float(threshold)
        self.chunk_characters = CHUNK_CHARACTERS
        self.worker_count = (threads or _choose_worker_count()) if model.is_single_threaded else 1

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.rules, self.threshold)

    @classmethod
    def from_pretrained(
        cls,
        path_or_hub_id: str | Path,
        dictionary: WordListSource | None = None,
        threshold: float = 0.5,
        *,
        lexicon: WordListSource | None = None,
        patterns: Iterable[str | re.Pattern[str]] = (),
        protect: bool = True,
        device: str | None = None,
        threads: int | None = None,
        revision: str | None = None,
    ) -> Self:
        """Load a trained, exported or distilled model.

        `dictionary` and `lexicon` are each a list of entries, a file's path or a list of `Path`s. A match of
        `dictionary` is forced; a match of `lexicon` is evidence that is weighed against the model.

        A gap is a boundary when its probability is above
        `threshold`, so a higher one gives longer words. Each match of `patterns` is one word.
        `protect` enables the built-in rules for links, numbers, dates, Latin words, syllables and
        punctuation. For a checkpoint, `threads` sets PyTorch's thread count, which is the whole process's.
        """
        model = load_model(path_or_hub_id, device, threads, revision)
        config = model.config
        if dictionary is not None:
            dictionary = Dictionary.from_source(dictionary, config.joins_spaces)
        if lexicon is not None:
            lexicon = Lexicon.from_source(lexicon, config.joins_spaces)
        rules = Rules(dictionary, patterns, protect, config.joins_spaces, config.disabled_rules, lexicon)
        return cls(model, rules, threshold, threads)

    def save_pretrained(self, output_directory: str | Path, *, overwrite: bool = False) -> None:
        """Save the model, without training text. Word lists and the threshold are not part of it.

        `overwrite` replaces an earlier model of the same kind.
        """
        save_model(self.model, Path(output_directory).expanduser(), overwrite)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        revision: str | None = None,
        token: str | None = None,
    ) -> str:
        """Upload what `save_pretrained` writes, and return its URL.

        A new repository is private unless `private` is False. If it is True, a public one is refused.
        """
        from wbd.storage.hub import HubRepository

        repository = HubRepository.create(repo_id, private, revision, token)
        with open_model_directory(self.model, repository.repo_id) as directory:
            return push_directory(directory, repository)

    @cached_property
    def _model_fingerprint(self) -> str:
        return compute_fingerprint(self.model)

    @property
    def fingerprint(self) -> str:
        """A SHA-256 digest of the model's content, the rules, the word lists and the threshold."""
        description = [self._model_fingerprint, self.rules.describe_settings(), self.threshold]
        return hashlib.sha256(json.dumps(description).encode()).hexdigest()

    def compute_metrics(
        self, sentences: SentenceSource, vocabulary: Iterable[str] | None = None
    ) -> dict[str, Any]:
        """Return `precision`, `recall`, `f1` and more, as fractions, against the gold `sentences`.

        `vocabulary` defines the OOV words. It defaults to the training words, where those are known.
        """
        from wbd.data.sources import read_source
        from wbd.evaluation.segmentation import evaluate_segmentations

        gold_sentences = read_source(sentences)
        results = list(self.stream(sentence.text for sentence in gold_sentences))
        vocabulary = self.model.get_vocabulary() if vocabulary is None else vocabulary
        return evaluate_segmentations(results, gold_sentences, vocabulary)

    def segment(self, text: str) -> list[str]:
        """Return the words, as slices of `text`. Only whitespace lies between them."""
        if not isinstance(text, str):
            raise _make_type_error(text)
        text = text.replace("\n", _DELIMITER)
        words = delimit_words(text, self.model.compute_logits(text), self.rules, self.threshold, _DELIMITER)
        return words.split(_DELIMITER) if words else []

    @property
    def separator(self) -> str:
        """A space, or a tab if this model's words can contain spaces."""
        return get_word_separator(self.rules.joins_spaces)

    def spaced(self, text: str, separator: str | None = None) -> str:
        """Return each line's words with `separator` between them. Of the whitespace, only line feeds stay."""
        separator = self.separator if separator is None else separator
        if not isinstance(text, str):
            raise _make_type_error(text)
        if len(separator) != 1:
            return self.spaced(text, _DELIMITER).replace(_DELIMITER, separator)
        return delimit_words(text, self.model.compute_logits(text), self.rules, self.threshold, separator)

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Return each word's start and end offsets, in code points."""
        return self.analyze(text).spans

    def segment_for_search(self, text: str, *, bigrams: bool = False) -> list[str]:
        """Return the overlapping tokens for a search index: each word, after its likely parts.

        Adjacent words that could be one word are a token too. `bigrams` adds the character bigrams.
        """
        return [text[start:end] for start, end in self.spans_for_search(text, bigrams=bigrams)]

    def spans_for_search(self, text: str, *, bigrams: bool = False) -> list[tuple[int, int]]:
        """Return the start and end offsets of the tokens of `segment_for_search`, in code points."""
        return find_search_spans(self.analyze(text), self.rules, bigrams)

    def gap_probabilities(self, text: str) -> list[float]:
        """Return the probability of a boundary after each character but the last; 1 at whitespace."""
        return self.analyze(text).probabilities.tolist()

    def segment_batch(self, texts: Iterable[str]) -> list[list[str]]:
        """Return the words of each text, in order. Several times faster than a loop over `segment`."""
        chunks = self.map_chunks(self._delimit_texts, self._group_texts(texts))
        return [line.split(_DELIMITER) if line else [] for chunk in chunks for line in chunk.split("\n")]

    def analyze(self, text: str) -> Segmentation:
        """Return words, spans, confidences and the rule that decided each gap, from one model call."""
        if not isinstance(text, str):
            raise _make_type_error(text)
        return self._analyze_texts([text])[0]

    def stream(self, texts: Iterable[str]) -> Iterator[Segmentation]:
        """Analyze any number of texts in order, with bounded read-ahead."""
        for results in self.map_chunks(self._analyze_texts, self._group_texts(texts)):
            yield from results

    def map_chunks[Chunk, Result](
        self, function: Callable[[Chunk], Result], chunks: Iterable[Chunk]
    ) -> Iterator[Result]:
        """Like the built-in `map`, on `worker_count` threads."""
        if self.worker_count == 1:
            return map(function, chunks)
        return map_in_threads(function, chunks, self.worker_count)

    def _group_texts(self, texts: Iterable[str]) -> Iterator[list[str]]:
        if isinstance(texts, str):
            raise TypeError("expected a list of texts, got one string: use segment(text)")
        chunk: list[str] = []
        character_count = 0
        for text in texts:
            if not isinstance(text, str):
                raise _make_type_error(text)
            chunk.append(text)
            character_count += len(text) + 1
            if character_count >= self.chunk_characters:
                yield chunk
                chunk, character_count = [], 0
        if chunk:
            yield chunk

    def _delimit_texts(self, texts: list[str]) -> str:
        return self.spaced("\n".join([text.replace("\n", _DELIMITER) for text in texts]), _DELIMITER)

    def _analyze_texts(self, texts: list[str]) -> list[Segmentation]:
        return segment_texts(texts, self.model.compute_logits("\n".join(texts)), self.rules, self.threshold)


def _choose_worker_count() -> int:
    """One extra thread uses a core while another waits for the GIL. More than four would all wait."""
    return min(cpu_count + 1, 4) if (cpu_count := count_usable_cpus()) > 1 else 1


def _make_type_error(text: object) -> TypeError:
    hint = ": use segment_batch(texts)" if isinstance(text, list | tuple) else ""
    return TypeError(f"a text must be a string, not {type(text).__name__}{hint}")
