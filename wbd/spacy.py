"""A spaCy tokenizer, registered by entry point as `wbd.Tokenizer.v1`. Needs the `spacy` extra."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from spacy.language import Language
from spacy.tokens import Doc
from spacy.vocab import Vocab

from wbd.errors import WbdError, check_format, wrap_errors
from wbd.models.loading import find_model
from wbd.models.ready import is_ready_model_name
from wbd.segmenter import Segmenter
from wbd.text.dictionary import Dictionary
from wbd.text.lexicon import Lexicon
from wbd.text.segmentation import Segmentation
from wbd.text.word_list import is_file_name

# Format 2 added `lexicon`.
FORMAT_VERSION = 2


@dataclass(frozen=True)
class TokenizerOptions:
    """The arguments of `Segmenter.from_pretrained`, as JSON values."""

    model: str
    dictionary: str | list[str] | None
    threshold: float
    patterns: list[str]
    protect: bool
    device: str | None
    threads: int | None
    revision: str | None
    lexicon: str | list[str] | None = None

    @property
    def has_local_model(self) -> bool:
        return Path(self.model).expanduser().is_dir() and not is_ready_model_name(self.model)

    def resolve_paths(self) -> TokenizerOptions:
        """Return a copy with an absolute path for a local `model`, and the entries of each word list file."""
        model_directory, config = find_model(self.model, self.revision)
        dictionary, lexicon = self.dictionary, self.lexicon
        if isinstance(dictionary, str):
            dictionary = Dictionary.from_source(dictionary, config.joins_spaces).list_entries()
        if isinstance(lexicon, str):
            lexicon = Lexicon.from_source(lexicon, config.joins_spaces).list_entries()
        model = str(model_directory) if self.has_local_model else self.model
        return replace(self, model=model, dictionary=dictionary, lexicon=lexicon)

    def load_segmenter(self) -> Segmenter:
        # These are entries even if they happen to name files in the working directory.
        joins_spaces = find_model(self.model, self.revision)[1].joins_spaces
        arguments: dict[str, Any] = vars(self) | {
            "dictionary": self.dictionary and Dictionary(self.dictionary, joins_spaces),
            "lexicon": self.lexicon and Lexicon(self.lexicon, joins_spaces),
        }
        return Segmenter.from_pretrained(arguments.pop("model"), **arguments)


class Tokenizer:
    """Keeps `doc.text == text`: whitespace beyond one space after a word becomes a token."""

    def __init__(self, vocab: Vocab, options: TokenizerOptions) -> None:
        self.vocab = vocab
        self._options = options
        self._segmenter: Segmenter | None = None
        # `spacy.load` calls this before `from_disk`, with paths that may be stale. So errors wait for the
        # first use, and so does the Hub, where a stale relative path would be looked up as a model id.
        if options.has_local_model:
            with suppress(WbdError, OSError):
                self._load_options(options)

    def _load_options(self, options: TokenizerOptions) -> Segmenter:
        options = options.resolve_paths()
        if self._segmenter is None or options != self._options:
            self._segmenter, self._options = options.load_segmenter(), options
        return self._segmenter

    @property
    def segmenter(self) -> Segmenter:
        return self._segmenter or self._load_options(self._options)

    def __call__(self, text: str) -> Doc:
        return self._build_doc(self.segmenter.analyze(text))

    def pipe(self, texts: Iterable[str], **_: object) -> Iterator[Doc]:
        """Segment in batches. `nlp.pipe` tokenizes text by text, so give it these docs instead."""
        return map(self._build_doc, self.segmenter.stream(texts))

    def _build_doc(self, result: Segmentation) -> Doc:
        text, words, spaces, previous_end = result.text, [], [], 0
        for start, end in [*result.spans, (len(text), len(text))]:
            if start > previous_end:
                words.append(text[previous_end:start])
                spaces.append(False)
            if end > start:
                words.append(text[start:end])
                spaces.append(text.startswith(" ", end))
                previous_end = end + spaces[-1]
        return Doc(self.vocab, words=words, spaces=spaces)

    def to_bytes(self, **_: object) -> bytes:
        if self._segmenter is None:
            self._load_options(self._options)
        return json.dumps({"format_version": FORMAT_VERSION} | vars(self._options)).encode()

    def from_bytes(self, data: bytes, **_: object) -> Self:
        """Empty `data` is from a release that saved only the config, which then applies."""
        options = self._options
        if data:
            with wrap_errors("the saved wbd tokenizer is damaged"):
                stored = json.loads(data)
                check_format("the saved wbd tokenizer", stored.pop("format_version"), FORMAT_VERSION)
                saved = TokenizerOptions(**stored)
                has_moved = Path(saved.model).is_absolute() and not saved.has_local_model
            # The config overrides what depends on the machine.
            options = replace(
                saved,
                model=options.model if has_moved and options.has_local_model else saved.model,
                device=options.device or saved.device,
                threads=options.threads or saved.threads,
            )
        self._load_options(options)
        return self

    def to_disk(self, path: str | Path, **_: object) -> None:
        Path(path).write_bytes(self.to_bytes())

    def from_disk(self, path: str | Path, **_: object) -> Self:
        if not Path(path).exists():
            return self.from_bytes(b"")
        if not (data := Path(path).read_bytes()):
            raise WbdError(f"the saved wbd tokenizer is damaged: {path} is empty")
        return self.from_bytes(data)


def create_tokenizer(
    model: str,
    dictionary: str | list[str] | None = None,
    threshold: float = 0.5,
    patterns: list[str] | None = None,
    protect: bool = True,
    device: str | None = None,
    threads: int | None = None,
    revision: str | None = None,
    lexicon: str | list[str] | None = None,
) -> Callable[[Language], Tokenizer]:
    for entries in dictionary, lexicon:
        if isinstance(entries, list) and len(entries) > 1 and all(map(is_file_name, entries)):
            raise WbdError(f"the config takes one file or a list of entries, not several files: {entries}")
    options = TokenizerOptions(
        model, dictionary, threshold, patterns or [], protect, device, threads, revision, lexicon
    )
    return lambda nlp: Tokenizer(nlp.vocab, options)
