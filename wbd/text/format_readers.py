"""One strict reader for each format of segmented file."""

import json
import re
import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from wbd.errors import WbdError
from wbd.text import conllu, kytea
from wbd.text.sentence import Sentence
from wbd.text.spaces import restore_word_spaces, split_at_separators
from wbd.text.whitespace import NON_WHITESPACE, WHITESPACE, split_on_whitespace, strip_whitespace

# `(line_number, line)` for each non-blank line of a file.
Lines = list[tuple[int, str]]
NumberedSentences = Iterator[tuple[int, Sentence]]

TAGGED_WORD = re.compile(r"(?P<word>.+)(?P<mark>[/_#|\\(])(?P<tag>[A-Z][\w+$-]{0,23}|[a-z]{1,5}\d?)\)?", re.A)
POSITION_TAG = re.compile(r"[BMIESbmies](?:[-_]\S+)?")

_LINE_ID = re.compile(rf"^{WHITESPACE}*+\d{{8}}-\d\d-\d{{3}}-\d{{3}}(?:/m)?(?!{NON_WHITESPACE})")
_GROUP_END = re.compile(r"(.+/[A-Za-z]+\d?)\](?:/?[A-Za-z]+)?")
_READING = re.compile(r"(?<=\S)\{[a-z]+\d\}(?=/)")


def format_excerpt(value: object) -> str:
    """Return a truncated, single-line repr of `value` for an error message."""
    return reprlib.repr(value)


def parse_word_list(value: object, location: str) -> Sentence:
    """Convert the list of strings `value` to a sentence, or raise a WbdError prefixed with `location`.

    A word may contain single spaces; other whitespace splits it. Empty strings are dropped.
    """
    if not isinstance(value, list | tuple):
        raise WbdError(f'{location}: `words` must be a list such as ["a", "bc"], not {format_excerpt(value)}')
    for word in value:
        if not isinstance(word, str):
            raise WbdError(f"{location}: `words` must contain only strings, not {format_excerpt(word)}")
    text = "".join(value)
    if re.search("[\ud800-\udfff]", text):
        raise WbdError(f"{location}: `words` contains an unpaired surrogate code point")
    if re.search(WHITESPACE, text):
        value = [part for word in value for part in split_at_separators(word)]
    return Sentence.from_words(value)


def _restore_whitespace(text: object, sentence: Sentence) -> Sentence:
    """Return `sentence` with the whitespace of `text`, if they differ only in whitespace between words."""
    if not isinstance(text, str) or text == sentence.text:
        return sentence
    chunks, end = [], 0
    for word in sentence.words:
        start = text.find(word, end)
        if start < 0 or strip_whitespace(text[end:start]):
            return sentence
        chunks += [text[end:start], word]
        end = start + len(word)
    return sentence if strip_whitespace(text[end:]) else Sentence.from_words([*chunks, text[end:]])


def read_words(lines: Lines, name: str) -> NumberedSentences:
    """Parse one sentence per line, with whitespace-delimited words."""
    return ((line_number, Sentence.from_words(split_on_whitespace(line))) for line_number, line in lines)


def read_tabbed(lines: Lines, name: str) -> NumberedSentences:
    """Parse one sentence per line, with tab-delimited words that may contain spaces."""
    rows = [
        parse_word_list([strip_whitespace(word) for word in line.split("\t")], f"{name}:{n}")
        for n, line in lines
    ]
    return zip((line_number for line_number, _ in lines), restore_word_spaces(rows), strict=True)


def read_tagged(lines: Lines, name: str) -> NumberedSentences:
    """Parse one sentence per line of `word/TAG` tokens, using the file's most frequent tag separator."""
    rows = [(line_number, _split_tagged_tokens(line)) for line_number, line in lines]
    tokens = dict.fromkeys(token for _, row in rows for token in row)
    separator_counts = Counter(match["mark"] for token in tokens if (match := TAGGED_WORD.fullmatch(token)))
    separator = max(["/", *separator_counts], key=separator_counts.__getitem__)
    words, tags = {}, {}
    for token in tokens:
        word, matched_separator, tag = token.rpartition(separator)
        # An untagged fraction or date also contains the separator, but no tag starts with a digit.
        if not matched_separator or not tag or tag[0].isdigit():
            line_number = next(line_number for line_number, row in rows if token in row)
            raise WbdError(
                f"{name}:{line_number}: {format_excerpt(token)} has no tag; tag every word or none"
            )
        words[token], tags[token] = word, tag
    multi_tag_tokens = {token for token, word in words.items() if separator in word[1:-1]}
    if len(multi_tag_tokens) > max(len(words) / 2, 1):
        line_number, token = next(
            (line_number, token) for line_number, row in rows for token in row if token in multi_tag_tokens
        )
        raise WbdError(
            f"{name}:{line_number}: {format_excerpt(token)} has several {separator!r}; "
            "keep one tag on each word"
        )
    if _are_position_tags(tags.values()) and sum(len(word) == 1 for word in words.values()) > len(words) / 2:
        yield from _decode_position_tags(
            [[(n, words[t], tags[t]) for t in row] for n, row in rows if row], name
        )
    else:
        yield from (
            (line_number, Sentence.from_words(map(words.__getitem__, row))) for line_number, row in rows
        )


def _split_tagged_tokens(line: str) -> list[str]:
    """Split `line` into tokens, removing a leading ID, `{readings}` and `[a/n b/n]nt` group brackets."""
    tokens = split_on_whitespace(_READING.sub("", _LINE_ID.sub("", line)))
    open_bracket_indices = []
    for i, token in enumerate(tokens if "]" in line else []):
        if token.startswith("[") and not token.startswith("[/"):
            open_bracket_indices.append(i)
        if open_bracket_indices and (match := _GROUP_END.fullmatch(token)):
            tokens[i] = match[1]
            start = open_bracket_indices.pop()
            tokens[start] = tokens[start][1:]
    return tokens


def _are_position_tags(tags: Iterable[str]) -> bool:
    """Return whether `tags` are character position tags (BMES) rather than part-of-speech tags."""
    distinct_tags = set(tags)
    return all(map(POSITION_TAG.fullmatch, distinct_tags)) and any(tag[0] in "Bb" for tag in distinct_tags)


def read_bmes(lines: Lines, name: str) -> NumberedSentences:
    """Parse one character and its position tag per line, with blank lines between sentences."""
    sentences: list[list[tuple[int, str, str]]] = []
    previous_line_number = -1
    for line_number, line in lines:
        # A line with only a tag labels a whitespace character.
        *characters, tag = split_on_whitespace(line)
        if len(characters) > 1 or not POSITION_TAG.fullmatch(tag):
            raise WbdError(
                f"{name}:{line_number}: expected a character and its tag (B, M, I, E or S), "
                f"not {format_excerpt(line)}"
            )
        if line_number > previous_line_number + 1:
            sentences.append([])
        sentences[-1].append((line_number, "".join(characters), tag))
        previous_line_number = line_number
    return _decode_position_tags(sentences, name)


def _decode_position_tags(sentences: list[list[tuple[int, str, str]]], name: str) -> NumberedSentences:
    """Yield numbered sentences from `(line_number, character, position_tag)` triples."""
    # Without E in the tag set, a word ends where the next one starts.
    requires_end_tag = any(tag[0] in "Ee" for rows in sentences for _, _, tag in rows)
    for rows in sentences:
        words: list[list[str]] = []
        is_inside_word = False
        for line_number, character, tag in rows:
            position = tag[0].upper()
            if position in "BS":
                if is_inside_word and requires_end_tag:
                    raise WbdError(
                        f"{name}:{line_number}: tag {position} is invalid: the previous word has no E tag"
                    )
                words.append([character])
            elif is_inside_word:
                words[-1].append(character)
            else:
                raise WbdError(f"{name}:{line_number}: tag {position} continues a word that no B has started")
            is_inside_word = position not in "ES"
        if is_inside_word and requires_end_tag:
            raise WbdError(f"{name}:{line_number}: the sentence ends before the E tag of its last word")
        yield rows[0][0], Sentence.from_words(map("".join, words))


def read_conllu(lines: Lines, name: str) -> NumberedSentences:
    """Parse CoNLL-U, restoring whitespace from `# text`, or else from the MISC column."""
    blocks = list(conllu.parse_blocks(lines, name))
    if all(token.form == "_" for block in blocks for token in block.tokens):
        raise WbdError(f"{name}: the FORM column has no words; this treebank is distributed without its text")
    for block, (parts, text) in zip(blocks, conllu.resolve_spacing(blocks), strict=True):
        yield (
            block.line_number,
            _restore_whitespace(text, parse_word_list(parts, f"{name}:{block.line_number}")),
        )


def read_jsonl(lines: Lines, name: str) -> NumberedSentences:
    """Parse one JSON object per line, with a `words` list and an optional original `text`."""
    line_numbers, texts, sentences = zip(*_parse_json_records(lines, name), strict=True)
    for line_number, text, sentence in zip(line_numbers, texts, restore_word_spaces(sentences), strict=True):
        # A `text` that equals the space-delimited words would leak every boundary label.
        is_space_delimited = (
            isinstance(text, str) and split_on_whitespace(text) == " ".join(sentence.words).split()
        )
        yield line_number, sentence if is_space_delimited else _restore_whitespace(text, sentence)


def _parse_json_records(lines: Lines, name: str) -> Iterator[tuple[int, object, Sentence]]:
    for line_number, line in lines:
        try:
            record = json.loads(strip_whitespace(line))
        except ValueError, RecursionError:
            record = None
        if not isinstance(record, dict):
            raise WbdError(
                f'{name}:{line_number}: expected one JSON object per line, like {{"words": ["a", "bc"]}}, '
                f"not {format_excerpt(line)}"
            )
        if "words" not in record:
            raise WbdError(
                f"{name}:{line_number}: no `words` among {format_excerpt(list(record))}; "
                "store the word list under that key"
            )
        yield line_number, record.get("text"), parse_word_list(record["words"], f"{name}:{line_number}")


def read_kytea(lines: Lines, name: str) -> NumberedSentences:
    """Parse one sentence per line in KyTea's notation, in which gaps may be unlabeled."""
    for line_number, line in lines:
        try:
            yield line_number, kytea.parse_line(line)
        except ValueError as error:
            raise WbdError(f"{name}:{line_number}: in {format_excerpt(line)}, {error}") from None


READERS: dict[str, Callable[[Lines, str], NumberedSentences]] = {
    "words": read_words,
    "tabbed": read_tabbed,
    "tagged": read_tagged,
    "bmes": read_bmes,
    "conllu": read_conllu,
    "jsonl": read_jsonl,
    "kytea": read_kytea,
}
