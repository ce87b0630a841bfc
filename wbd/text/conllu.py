"""Parse CoNLL-U and CoNLL-U Plus into tokens and the whitespace between them."""

import re
import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import compress

import regex

from wbd.errors import WbdError
from wbd.text.spaces import has_spaced_syllables
from wbd.text.whitespace import is_whitespace, split_on_whitespace, strip_whitespace

_STANDARD_COLUMNS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
_ID = re.compile(r"(\d{1,9})(?:([-.])(\d{1,9}))?")
_ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|(.))")
_ESCAPED_WHITESPACE = {"s": " ", "t": "\t", "r": "\r", "n": "\n"}
# Han, kana, Yi, the scripts of Southeast Asia and Tibetan; not Hangul, which is written with spaces.
_UNSPACED_SCRIPT = regex.compile(
    r"[\p{Line_Break=ID}\p{Line_Break=CJ}\p{Line_Break=SA}\p{Tibetan}\p{Javanese}\p{Balinese}]"
)
# In such a script, original text rarely has a space at every boundary of this many tokens. If over this
# fraction of a file's sentences do, part of the file is tokenizer output.
_MIN_SPACED_TOKENS, _MAX_SPACED_FRACTION = 5, 0.05


@dataclass(slots=True)
class Token:
    """`space_after` is None where MISC does not record it. `parts` are a multi-word token's words."""

    form: str
    space_after: str | None
    parts: list[str] = field(default_factory=list)

    @property
    def words(self) -> list[str]:
        # Words are slices of the text, so keep `form` unsplit unless `parts` concatenate to it.
        return self.parts if "".join(self.parts) == self.form else [self.form]


@dataclass(slots=True)
class Block:
    """One sentence: the line number of its first token, its `# text` and its tokens."""

    line_number: int
    text: str | None
    tokens: list[Token]


def parse_blocks(lines: Iterable[tuple[int, str]], name: str) -> Iterator[Block]:
    """Yield the sentences of numbered, non-blank lines. Errors start with `name` and the line number."""
    columns = _STANDARD_COLUMNS
    block: Block | None = None
    next_text = None
    word_count = last_part_id = 0
    for line_number, line in lines:
        if (line := strip_whitespace(line)).startswith("#"):
            key, _, value = map(strip_whitespace, line[1:].partition("="))
            if key == "text":
                next_text = value
            elif key == "global.columns":
                columns = split_on_whitespace(value)
                if not {"ID", "FORM"} <= set(columns):
                    raise WbdError(f"{name}:{line_number}: `# global.columns` must include ID and FORM")
            continue
        cells = line.split("\t")
        row = dict(zip(columns, cells, strict=False))
        if len(cells) != len(columns) or not row["FORM"] or not (match := _ID.fullmatch(row["ID"])):
            raise WbdError(
                f"{name}:{line_number}: expected {len(columns)} columns with tabs between them, "
                f"not {reprlib.repr(line)}"
            )
        if match[2] == ".":  # An empty node is not in the text.
            continue
        word_id = int(match[1])
        if block is None or (word_id == 1 and word_count):
            if block:
                yield block
            block, next_text, word_count, last_part_id = Block(line_number, next_text, []), None, 0, 0
        if word_id != word_count + 1:
            raise WbdError(
                f"{name}:{line_number}: expected word {word_count + 1}, not {word_id}; "
                "a line is missing or extra"
            )
        if word_id > last_part_id:
            block.tokens.append(Token(row["FORM"], _parse_space_after(row.get("MISC", ""))))
            last_part_id = int(match[3] or word_id)
        else:
            block.tokens[-1].parts.append(row["FORM"])
        word_count += match[2] is None
    if block:
        yield block


def _parse_space_after(misc: str) -> str | None:
    attributes = misc.split("|")
    for attribute in attributes:
        if attribute.startswith("SpacesAfter="):
            value = _ESCAPE.sub(
                lambda match: chr(int(match[1], 16)) if match[1] else _ESCAPED_WHITESPACE.get(match[2], ""),
                attribute,
            )
            return "".join(filter(is_whitespace, value))
    return "" if "SpaceAfter=No" in attributes else None


def resolve_spacing(blocks: list[Block]) -> Iterator[tuple[list[str], str | None]]:
    """Yield each sentence's words and whitespace according to MISC, and its `# text` if that is original.

    In a script without spaces, a space at every boundary is tokenizer output, and leaks every label.
    """
    tokens = [token for block in blocks for token in block.tokens]
    is_syllable_spaced = has_spaced_syllables(token.form for token in tokens)
    # A file that has no SpaceAfter=No attribute does not record spacing.
    is_recorded = is_syllable_spaced or any(token.space_after == "" for token in tokens)
    default_space = " " if is_recorded else ""
    unspaced_count = sum(_UNSPACED_SCRIPT.search(token.form) is not None for token in tokens)
    word_count = sum(any(map(str.isalpha, token.form)) for token in tokens)
    is_unspaced_script = not is_syllable_spaced and 2 * unspaced_count > word_count
    spaced_flags = [is_unspaced_script and _is_fully_spaced(block, default_space) for block in blocks]
    is_mostly_spaced = 2 * sum(spaced_flags) > sum(len(block.tokens) > 1 for block in blocks)
    long_count = sum(len(block.tokens) >= _MIN_SPACED_TOKENS for block in compress(blocks, spaced_flags))
    is_partly_spaced = long_count > _MAX_SPACED_FRACTION * len(blocks)
    for block, is_spaced in zip(blocks, spaced_flags, strict=True):
        spaces, text = _get_spaces(block, default_space), block.text
        if is_spaced and not all(spaces) and is_recorded:
            text = None  # MISC contradicts `# text`.
        elif is_spaced and (
            is_mostly_spaced or (is_partly_spaced and len(block.tokens) >= _MIN_SPACED_TOKENS)
        ):
            spaces, text = _get_spaces(block, ""), None
        pairs = zip(block.tokens, [*spaces, ""], strict=True)
        yield [part for token, space in pairs for part in (*token.words, space)], text


def _get_spaces(block: Block, default_space: str) -> list[str]:
    return [default_space if token.space_after is None else token.space_after for token in block.tokens[:-1]]


def _is_fully_spaced(block: Block, default_space: str) -> bool:
    if len(block.tokens) < 2:
        return False
    if block.text is None:
        return all(_get_spaces(block, default_space))
    forms = " ".join(token.form for token in block.tokens)
    return split_on_whitespace(block.text) == split_on_whitespace(forms)
