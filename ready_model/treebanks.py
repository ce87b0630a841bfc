"""The teacher's labels: treebanks converted to the ready model's word standard."""

import random
from collections.abc import Callable, Container, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from wbd.text.lines import read_lines

_DATE_UNITS = frozenset("年月日")
# UD separates these from the character before them, as in 作为, 位于, 美元 and 我们.
_BOUND_MORPHEMES = frozenset("为于元们")
_NOMINAL_TAGS = ("NOUN", "PROPN")
# A suffix is attached to a stem of up to this length even if the dictionary lacks the result.
_MAX_STEM_LENGTH = 2
_MAX_CLASSICAL_WORD_LENGTH = 3


class Token(NamedTuple):
    position: int
    form: str
    tag: str
    language_tag: str
    features: str
    head: int
    relation: str


def read_treebank(path: Path, aliases: dict[int, str]) -> Iterator[list[Token]]:
    """Yield each sentence's tokens, in simplified characters. These treebanks have no multi-word tokens."""
    tokens = []
    for line in [*read_lines(path), ""]:
        if line[:1].isdigit():
            position, form, _, tag, language_tag, features, head, relation, *_ = line.split("\t")
            tokens.append(
                Token(
                    int(position), form.translate(aliases), tag, language_tag, features, int(head), relation
                )
            )
        elif not line and tokens:
            yield tokens
            tokens = []


def _merge_tokens(tokens: list[Token], should_merge: Callable[[str, Token, Token], bool]) -> list[str]:
    """`should_merge` takes the word so far, its last token and the next token."""
    words = [tokens[0].form]
    for left, right in pairwise(tokens):
        if "PUNCT" not in (left.tag, right.tag) and should_merge(words[-1], left, right):
            words[-1] += right.form
        else:
            words.append(right.form)
    return words


def convert_modern_sentence(tokens: list[Token], dictionary: Container[str]) -> list[str]:
    """Attach the affixes, date units and percent signs that UD separates and most standards do not."""

    def should_merge(word: str, left: Token, right: Token) -> bool:
        is_listed = word + right.form in dictionary
        if right.language_tag.startswith("SF"):
            return is_listed or len(word) <= _MAX_STEM_LENGTH
        if left.language_tag.startswith("PF") or right.form in _BOUND_MORPHEMES:
            return is_listed and left.tag != "NUM"
        if left.form == "第":
            return right.tag == "NUM"
        is_date = (
            right.form in _DATE_UNITS
            and left.form.isdecimal()
            and (right.form != "年" or len(left.form) == 4)
        )
        return is_date or (left.tag == "NUM" and right.form in ("%", "％"))

    return _merge_tokens(tokens, should_merge)


def convert_classical_clause(tokens: list[Token], dictionary: Container[str]) -> list[str]:
    """Merge names, titles, numerals and listed compound nouns. Most tokens are single characters."""

    def should_merge(word: str, left: Token, right: Token) -> bool:
        if len(word + right.form) > _MAX_CLASSICAL_WORD_LENGTH:
            return False
        is_modifier = left.head == right.position and left.relation in (
            "nmod",
            "amod",
            "compound",
            "det",
            "nummod",
        )
        is_continuation = right.head == left.position and right.relation.startswith(
            ("flat", "fixed", "compound")
        )
        if left.tag == "PROPN" and right.tag == "PROPN":
            return is_continuation or (is_modifier and "NameType=Sur" in left.features)
        if left.tag == "PROPN":
            return right.tag == "NOUN" and (is_modifier or is_continuation) and ",人," in right.language_tag
        return (
            is_continuation or (is_modifier and right.tag in _NOMINAL_TAGS)
        ) and word + right.form in dictionary

    return _merge_tokens(tokens, should_merge)


def punctuate_clauses(clauses: list[list[str]], generator: random.Random) -> Iterator[list[str]]:
    """Join consecutive clauses with random punctuation, which modern editions have and the treebank lacks."""
    sentence: list[str] = []
    for clause in clauses:
        sentence += clause
        if clause[-1] == "曰":
            sentence += ["：", generator.choice("“「")]
        elif generator.random() < 0.65 and len(sentence) < 40:
            sentence.append(generator.choice("，，，，，，；。"))
        else:
            yield [*sentence, generator.choice("。。。。？！")]
            sentence = []
