"""What dictionaries and lexicons share: the syntax of an entry, and loading from lists and files."""

import os
import re
from collections.abc import Iterable
from itertools import accumulate, pairwise
from pathlib import Path
from typing import ClassVar, Self

from wbd.errors import WbdError
from wbd.text.dictionary_file import MAX_ENTRY_LENGTH, check_entry_length, read_entries
from wbd.text.matcher import Entry, Matcher
from wbd.text.whitespace import ZERO_WIDTH_SEPARATORS, strip_whitespace

_SPLIT_MARK = re.compile(r"(?<!\\)\|")

# A file's path; entries and `Path`s, which are read in order; or a loaded list.
type WordListSource = Iterable[str | Path] | str | Path | WordList


class WordList(Matcher):
    """An entry is a word (`奥美拉唑`) or words with their boundaries (`将|来`); `\\|` is a literal bar."""

    kind_name: ClassVar[str]

    def __init__(self, entries: Iterable[str | Path] = (), spaced_words: bool = False) -> None:
        """A `Path` among `entries` is a file. With `spaced_words`, `a | b` splits `a b` at the space."""
        super().__init__()
        self._spaced_words = spaced_words
        if isinstance(entries, str):
            raise TypeError(f"expected a list of entries, got one string: pass [{entries!r}]")
        for entry in entries:
            if isinstance(entry, str):
                self._load_entry(entry)
            elif isinstance(entry, os.PathLike):
                self._load_file(Path(entry), None)
            else:
                raise TypeError(f"a {self.kind_name} entry is a string, not {type(entry).__name__}")

    @classmethod
    def from_source(cls, source: WordListSource, spaced_words: bool = False) -> Self:
        if isinstance(source, WordList):
            return source if isinstance(source, cls) else cls(source.list_entries(), spaced_words)
        if isinstance(source, str | os.PathLike):
            if not Path(source).exists():
                raise WbdError(
                    f"{source}: no such {cls.kind_name} file; entries go in a list: [{str(source)!r}]"
                )
            return cls.from_file(source, None, spaced_words)
        items = list(source)
        if items and all(map(is_file_name, items)):
            raise WbdError(
                f"{items[0]!r} names a file, but a string in a list is a {cls.kind_name} entry: "
                f"pass [Path({items[0]!r}), ...]"
            )
        return cls(items, spaced_words)

    @classmethod
    def from_file(cls, path: str | Path, encoding: str | None = None, spaced_words: bool = False) -> Self:
        """Read one entry a line. jieba's frequency and tag may follow; frequency 0 removes the entry."""
        return cls.from_files([path], encoding, spaced_words)

    @classmethod
    def from_files(
        cls, paths: Iterable[str | Path], encoding: str | None = None, spaced_words: bool = False
    ) -> Self:
        """Read the files in order. A later entry replaces an earlier one with the same text."""
        word_list = cls((), spaced_words)
        for path in paths:
            word_list._load_file(path, encoding)
        return word_list

    @staticmethod
    def create_entry(length: int, boundaries: tuple[int, ...]) -> Entry:
        """Return the default entry for a text of `length` characters."""
        raise NotImplementedError

    def _load_file(self, path: str | Path, encoding: str | None) -> None:
        for line_number, entry, is_enabled in read_entries(path, encoding, self._spaced_words):
            try:
                if is_enabled:
                    self._load_entry(entry)
                else:
                    self.delete_entry(self._parse_entry(entry)[0])
            except WbdError as error:
                raise WbdError(f"{path}:{line_number}: {error}") from None

    def _load_entry(self, entry: str) -> None:
        """Add `entry` during construction, when there is no trie to update and no other thread."""
        is_plain = entry.isalnum() and len(entry) <= MAX_ENTRY_LENGTH
        text, boundaries = (entry, ()) if is_plain else self._parse_entry(entry)
        if text:
            self._entries[text] = self.create_entry(len(text), boundaries)

    def _parse_entry(self, entry: str) -> tuple[str, tuple[int, ...]]:
        """Return the text that `entry` matches, and the offsets of the boundaries inside it."""
        check_entry_length(entry)
        text = strip_whitespace(entry)
        boundaries: tuple[int, ...] = ()
        if len(text) > 1 and "|" in text:
            text = text.replace(" | ", "| |") if self._spaced_words else text
            words = [word.replace("\\|", "|") for word in _SPLIT_MARK.split(text)]
            if not all(
                (word and word == word.strip()) or (word == " " and self._spaced_words) for word in words
            ):
                raise WbdError(f"{entry!r}: a | goes between two words, with no spaces; \\| is a plain bar")
            text, boundaries = "".join(words), tuple(accumulate(map(len, words[:-1])))
        if not text.isprintable() and (
            len(text.splitlines()) > 1 or any(character in text for character in f"\t{ZERO_WIDTH_SEPARATORS}")
        ):
            raise WbdError(
                f"{entry!r}: a {self.kind_name} entry cannot hold a tab, a line break or a zero-width space"
            )
        return text, boundaries

    def list_entries(self) -> list[str]:
        """Return entries from which the constructor builds the same list, with default weights."""
        return [
            "|".join(
                text[start:end].replace("|", "\\|")
                for start, end in pairwise((0, *entry.boundaries, len(text)))
            )
            for text, entry in self.copy_entries().items()
        ]


def is_file_name(item: object) -> bool:
    # Unlike `Path.is_file`, this accepts any string, whatever its length or characters.
    return isinstance(item, str) and ("." in item or os.sep in item) and os.path.isfile(item)  # noqa: PTH113
