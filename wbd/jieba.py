"""jieba's interface over a `Segmenter`: `import wbd.jieba as jieba`. Names and parameters are jieba's."""

import math
import os
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from copy import copy
from itertools import accumulate
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from wbd.errors import WbdError
from wbd.models.loading import load_ready_model
from wbd.segmenter import Segmenter
from wbd.text.dictionary_file import check_entry_length
from wbd.text.lexicon import Lexicon
from wbd.text.matcher import Entry
from wbd.text.rules import Rule
from wbd.text.search import find_search_spans
from wbd.text.segmentation import Segmentation
from wbd.text.whitespace import WHITESPACE

type Text = str | bytes
type Token = tuple[str, int, int]
type DictionaryFile = str | Path | Iterable[Text]

# An added word's weight in logits is length ** 2 + _WEIGHT_OFFSET + a bonus for its frequency. With these
# values it outweighs any added words that it consists of, whatever their frequencies.
_WEIGHT_OFFSET, _BONUS_PER_DECADE, _MAX_FREQUENCY = 3.0, 0.4, 10**6
_DICTIONARY_LINE = re.compile(r"(.+?)(?: ([0-9]+))?(?: [a-z]+)?", re.DOTALL)
_WHITESPACE_TOKEN = re.compile(rf"\r\n|{WHITESPACE}")
# Guards loading and updates. It is not an attribute, so that a `Tokenizer` can be pickled.
_LOCK = threading.RLock()


class UnsupportedFeatureError(WbdError, NotImplementedError):
    """The call asks for a feature of jieba that wbd lacks."""


class Tokenizer:
    """A model with its own added words. One instance can serve many threads, and can be pickled."""

    def __init__(
        self, dictionary: str | Path | None = None, *, model: str | Path | Segmenter | None = None
    ) -> None:
        """See `set_dictionary` and `set_model`. Nothing is loaded until the first use."""
        self.dictionary = None if dictionary is None else str(Path(dictionary).absolute())
        self._model = model
        self._segmenter: Segmenter | None = None
        # The entry of each word that was added or split, or None if it was deleted.
        self._user_entries: dict[str, Entry | None] = {}
        self._frequencies: dict[str, int] = {}
        # The words of frequency 0: those that were deleted or split.
        self._disabled_words: set[str] = set()

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the segmenter, which is built on first use. The pickle still identifies the model."""
        model = self._model
        if not isinstance(model, Segmenter):
            model = Segmenter(self._get_segmenter().model)
        return vars(self) | {"_segmenter": None, "_model": model}

    @property
    def initialized(self) -> bool:
        return self._segmenter is not None

    def set_model(self, model: str | Path | Segmenter | None) -> None:
        """Use a directory, a Hub id, a copy of a `Segmenter`, or the ready model. Added words are kept."""
        with _LOCK:
            self._segmenter, self._model = self._build_segmenter(model), model

    def set_dictionary(self, dictionary_path: str | Path) -> None:
        """Use a main dictionary file as a lexicon. As in jieba, this discards the added words."""
        if not (path := Path(dictionary_path).absolute()).is_file():
            raise WbdError(f"{path}: no such dictionary file")
        with _LOCK:
            self.dictionary, self._segmenter = str(path), None
            self._user_entries, self._frequencies, self._disabled_words = {}, {}, set()

    def initialize(self, dictionary: str | Path | None = None) -> None:
        """Load the model now, and not at the first call."""
        if dictionary and str(Path(dictionary).absolute()) != self.dictionary:
            self.set_dictionary(dictionary)
        self._get_segmenter()

    def _get_segmenter(self) -> Segmenter:
        if (segmenter := self._segmenter) is None:
            with _LOCK:
                segmenter = self._segmenter = self._segmenter or self._build_segmenter(self._model)
        return segmenter

    def _build_segmenter(self, model: str | Path | Segmenter | None) -> Segmenter:
        if isinstance(model, Segmenter):
            segmenter = copy(model)
        else:
            segmenter = Segmenter(load_ready_model()) if model is None else Segmenter.from_pretrained(model)
        rules = segmenter.rules = copy(segmenter.rules)
        lexicon = rules.lexicon = copy(rules.lexicon or Lexicon())
        for word, frequency in _read_dictionary(self.dictionary or ()):
            _update_lexicon(lexicon, word, None if frequency == 0 else Lexicon.create_entry(len(word), ()))
        for word, entry in self._user_entries.items():
            _update_lexicon(lexicon, word, entry)
        return segmenter

    def _set_user_entry(self, word: str, entry: Entry | None, frequency: int) -> None:
        if not word:
            return
        check_entry_length(word)
        with _LOCK:
            self._user_entries[word], self._frequencies[word] = entry, frequency
            if frequency:
                self._disabled_words.discard(word)
            else:
                self._disabled_words.add(word)
            if self._segmenter and (lexicon := self._segmenter.rules.lexicon) is not None:
                _update_lexicon(lexicon, word, entry)

    def add_word(self, word: Text, freq: int | str | None = None, tag: str | None = None) -> None:
        """Make `word` one token wherever its two ends are plausible. `freq=0` deletes it; `tag` is unused."""
        word = _decode_text(word)
        frequency = self.suggest_freq(word) if freq is None else int(freq)
        if frequency < 0:
            raise ValueError(f"freq must not be negative, got {freq!r}")
        self._set_user_entry(word, _create_word_entry(len(word), frequency) if frequency else None, frequency)

    def del_word(self, word: Text) -> None:
        """Stop returning `word` as a token, whether it was added or the model knows it."""
        self.add_word(word, 0)

    def suggest_freq(self, segment: Text | Iterable[Text], tune: bool = False) -> int:
        """Return a frequency that joins a string or splits a tuple of strings, and apply it if `tune`."""
        if isinstance(segment, str | bytes):
            frequency = self._frequencies.get(_decode_text(segment)) or 1
            if tune:
                self.add_word(segment, frequency)
            return frequency
        if tune:
            parts = list(filter(None, map(_decode_text, segment)))
            word, boundaries = "".join(parts), tuple(accumulate(map(len, parts[:-1])))
            entry = Lexicon.create_entry(len(word), boundaries)._replace(forces_interior=True)
            self._set_user_entry(word, entry if boundaries else None, 0)
        return 0

    def load_userdict(self, f: DictionaryFile) -> None:
        """Add each `word [frequency] [tag]` line of a UTF-8 file, which is a path or an open file."""
        for word, frequency in _read_dictionary(f):
            self.add_word(word, frequency)

    def _split_disabled_words(self, result: Segmentation) -> Iterator[tuple[int, int]]:
        """Yield each word's span. A disabled word is split at its most probable gap that has no rule."""
        pending_spans = result.spans[::-1]
        while pending_spans:
            start, end = pending_spans.pop()
            gaps = slice(start, end - 1)
            is_disabled = result.text[start:end] in self._disabled_words
            if is_disabled and (is_free := result.rules[gaps] == Rule.MODEL).any():
                offset = start + 1 + int(np.where(is_free, result.probabilities[gaps], -1).argmax())
                pending_spans += (offset, end), (start, offset)
            else:
                yield start, end

    def _list_tokens(self, text: str, for_search: bool) -> list[Token]:
        """Return the words and the whitespace, sorted by end offset and then by length."""
        segmenter = self._get_segmenter()
        result = segmenter.analyze(text)
        spans: set[tuple[int, int]] = set()
        previous_end = 0
        for start, end in self._split_disabled_words(result):
            if start > previous_end:
                spans.update(_find_whitespace_spans(text, previous_end, start))
            spans.add((start, end))
            previous_end = end
        spans.update(_find_whitespace_spans(text, previous_end, len(text)))
        for start, end in find_search_spans(result, segmenter.rules) if for_search else ():
            if text[start:end] not in self._disabled_words:
                spans.add((start, end))
        return [
            (text[start:end], start, end)
            for start, end in sorted(spans, key=lambda span: (span[1], -span[0]))
        ]

    def lcut(
        self, sentence: Text, cut_all: bool = False, HMM: bool = True, use_paddle: bool = False
    ) -> list[str]:
        """Return the words and the whitespace, which join to `sentence`. `HMM` has no effect."""
        _check_mode(cut_all, use_paddle)
        text = _decode_text(sentence)
        if self._disabled_words or _WHITESPACE_TOKEN.search(text):
            return [word for word, _, _ in self._list_tokens(text, for_search=False)]
        return self._get_segmenter().segment(text)

    def cut(
        self, sentence: Text, cut_all: bool = False, HMM: bool = True, use_paddle: bool = False
    ) -> Iterator[str]:
        """Like `lcut`, as a generator."""
        _check_mode(cut_all, use_paddle)
        return self._generate_words(sentence)

    def _generate_words(self, sentence: Text) -> Iterator[str]:
        yield from self.lcut(sentence)

    def lcut_for_search(self, sentence: Text, HMM: bool = True) -> list[str]:
        """Return the tokens of `lcut`, each after its likely parts: see `Segmenter.segment_for_search`."""
        return [word for word, _, _ in self._list_tokens(_decode_text(sentence), for_search=True)]

    def cut_for_search(self, sentence: Text, HMM: bool = True) -> Iterator[str]:
        """Like `lcut_for_search`, as a generator."""
        yield from self.lcut_for_search(sentence)

    def tokenize(self, unicode_sentence: str, mode: str = "default", HMM: bool = True) -> Iterator[Token]:
        """Yield `(word, start, end)`. As in jieba, any other `mode` than "default" is search mode."""
        if not isinstance(unicode_sentence, str):
            raise ValueError(f"unicode_sentence must be a str, not {type(unicode_sentence).__name__}")
        yield from self._list_tokens(unicode_sentence, for_search=mode != "default")


def _check_mode(cut_all: bool, use_paddle: bool) -> None:
    if cut_all:
        raise UnsupportedFeatureError("wbd.jieba does not support cut_all=True: use cut_for_search")
    if use_paddle:
        raise UnsupportedFeatureError("wbd.jieba does not support use_paddle=True: omit it")


def _decode_text(text: Text) -> str:
    if not isinstance(text, str | bytes):
        raise TypeError(f"expected str or bytes, got {type(text).__name__}")
    return text if isinstance(text, str) else text.decode()


def _find_whitespace_spans(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    return (match.span() for match in _WHITESPACE_TOKEN.finditer(text, start, end))


def _create_word_entry(length: int, frequency: int) -> Entry:
    bonus = round(_BONUS_PER_DECADE * math.log10(min(frequency, _MAX_FREQUENCY)), 2)
    weight = length**2 + _WEIGHT_OFFSET + bonus if length > 1 else 0.0
    return Entry((), weight, forces_interior=True)


def _update_lexicon(lexicon: Lexicon, word: str, entry: Entry | None) -> None:
    if entry is None:
        lexicon.delete_entry(word)
    else:
        lexicon.set_entry(word, entry)


def _read_dictionary(file: DictionaryFile) -> Iterator[tuple[str, int | None]]:
    """Yield each line's word and frequency. Unlike in wbd's own files, `|`, `#` and `"` are ordinary."""
    with Path(file).open("rb") if isinstance(file, str | os.PathLike) else nullcontext(file) as lines:
        for line_number, line in enumerate(lines, 1):
            try:
                text = _decode_text(line).removeprefix("\ufeff").strip()
            except UnicodeDecodeError:
                name = getattr(lines, "name", "dictionary file")
                raise ValueError(f"{name}:{line_number}: not valid UTF-8") from None
            if match := _DICTIONARY_LINE.fullmatch(text):
                yield match[1], int(match[2]) if match[2] else None


def setLogLevel(log_level: Any) -> None:
    """Do nothing: programs call this to silence jieba's startup messages, and wbd prints none."""


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"wbd.jieba does not support jieba.{name}", name=name)


dt = Tokenizer()
add_word = dt.add_word
cut = dt.cut
cut_for_search = dt.cut_for_search
del_word = dt.del_word
initialize = dt.initialize
lcut = dt.lcut
lcut_for_search = dt.lcut_for_search
load_userdict = dt.load_userdict
set_dictionary = dt.set_dictionary
set_model = dt.set_model
suggest_freq = dt.suggest_freq
tokenize = dt.tokenize
