"""Rules that decide a gap, overriding the model."""

import re
from collections.abc import Collection, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from wbd.errors import WbdError
from wbd.text.character_classes import ASCII_TABLE, COMPLEX_GRAPHEME, NOT_ASCII
from wbd.text.characters import to_code_points
from wbd.text.dictionary import Dictionary, force_matches
from wbd.text.lexicon import Lexicon, compute_evidence
from wbd.text.scan import (
    FIRST_OPTIONAL_DECISION,
    HAS_PATTERN_CANDIDATE,
    OPTIONAL_RULES,
    WHITESPACE_BOUNDARY,
    GapDecisions,
    Rule,
    build_rule_mask,
    find_grapheme_clusters,
    find_pattern_candidates,
    scan_text,
)
from wbd.text.sentence import BOUNDARY
from wbd.text.spaces import find_single_spaces
from wbd.text.whitespace import NON_WHITESPACE

__all__ = ["Rule", "Rules", "find_line_spans", "find_unbreakable_offsets"]

# Part of `Segmenter.fingerprint`: raise it when a change to the rules can change any text's words.
RULES_VERSION = 1

# Each pattern can start only once in a run of its own characters, so that the scan stays linear.
_NUMBER = re.compile(rb"(?<!\d)(?:(?<!\d,)\d{1,3}+(?:,\d{3})++(?!,?\d)(?:\.\d++)*+|\d++(?:\.\d++)++)")
_EMAIL = re.compile(rb"(?<![\w.+%-])[.+%-]*+(\w[\w.+%-]*+@[a-z\d-]++(?:\.[a-z\d-]++)++)")
_URL = re.compile(
    rb"(?:(?:https?|ftp)://|(?<![a-z])www\.(?=[a-z\d]))"
    # "//@" starts a quoted post, and punctuation belongs to a link only if more of the link follows.
    rb"(?:[\w=&%+~@$*-]++|/(?!/@)|[.,:;!?'#|]++(?=[\w=&%+~@$*(-]|/(?!/@))"
    rb"|\([\w.,%+-]*+\)|\[\w*+\](?==)|(?<=//)\[[\da-f:.]++\])++"
)
_LINE = re.compile(rf"{NON_WHITESPACE}(?:[^\r\n]*{NON_WHITESPACE})?")
# No word list's match starts or ends where these rules join, even if they are disabled for the model.
_WORD_INTERNAL_MASK = build_rule_mask([Rule.DIGITS, Rule.LATIN, Rule.SYLLABLE])
_DATETIME_MASK = build_rule_mask([Rule.DATETIME])
_PUNCTUATION_MASK = build_rule_mask([Rule.PUNCTUATION, Rule.DELIMITER])


def find_line_spans(text: str) -> list[tuple[int, int]]:
    """Return each line's span, without surrounding whitespace. No rule or model reads across lines."""
    return [match.span() for match in _LINE.finditer(text)]


def _find_links(
    ascii_codes: NDArray[np.uint8], codes: NDArray[np.uint32]
) -> Iterator[tuple[tuple[int, int], Rule]]:
    """Yield the spans of URLs and e-mail addresses.

    Half-width and full-width text are matched separately, so that a full-width colon or tilde after an ASCII
    link is excluded from it.
    """
    for width_mask in (codes < NOT_ASCII, codes >= NOT_ASCII):
        ascii_bytes = np.where(width_mask, ascii_codes, NOT_ASCII).tobytes()
        if b"@" in ascii_bytes:
            yield from ((match.span(1), Rule.EMAIL) for match in _EMAIL.finditer(ascii_bytes))
        if b"://" in ascii_bytes or b"www." in ascii_bytes:
            yield from ((match.span(), Rule.URL) for match in _URL.finditer(ascii_bytes))


def _find_joins(decisions: GapDecisions) -> NDArray[np.bool_]:
    return (decisions != 0) & (decisions & BOUNDARY == 0)


def _join_span(decisions: bytearray, start: int, end: int, rule: int, boundaries: Iterable[int] = ()) -> None:
    """Mark the gaps inside a span as non-boundaries, and `boundaries` as boundaries unless already joined."""
    decisions[start + 1 : end] = bytes([2 * rule]) * (end - start - 1)
    for boundary in boundaries:
        if not decisions[boundary] or decisions[boundary] & BOUNDARY:
            decisions[boundary] = 2 * rule + BOUNDARY


def _decide_numbers_and_links(codes: NDArray[np.uint32]) -> bytearray:
    """Return the decisions of the number and link rules. Their patterns scan only candidate runs."""
    offsets = find_pattern_candidates(codes)
    candidate_codes = codes[offsets]
    ascii_codes, candidate_decisions = (
        ASCII_TABLE[candidate_codes].astype(np.uint8),
        bytearray(len(candidate_codes) + 1),
    )
    ascii_bytes = ascii_codes.tobytes()
    for match in _NUMBER.finditer(ascii_bytes):
        _join_span(candidate_decisions, *match.span(), Rule.NUMBER)
    for span, rule in (
        _find_links(ascii_codes, candidate_codes)
        if b"@" in ascii_bytes or b"://" in ascii_bytes or b"www." in ascii_bytes
        else ()
    ):
        _join_span(candidate_decisions, *span, rule, span)
    decisions = bytearray(len(codes) + 1)
    np.frombuffer(decisions, np.uint8)[offsets] = np.frombuffer(candidate_decisions, np.uint8)[:-1]
    return decisions


class Rules:
    """Later rules override earlier ones, in the order of `Rule`. Optional rules have the lowest priority."""

    def __init__(
        self,
        dictionary: Dictionary | None = None,
        patterns: Iterable[str | re.Pattern[str]] = (),
        protect: bool = True,
        joins_spaces: bool = False,
        disabled_rules: Collection[str] = (),
        lexicon: Lexicon | None = None,
    ) -> None:
        """Each match of `patterns` is one word. `joins_spaces` leaves lone spaces to the model.

        `protect` enables the rules for numbers, URLs and e-mail addresses, and the optional rules other than
        those named in `disabled_rules`. `lexicon` decides no gap: see `compute_lexicon_evidence`.
        """
        if isinstance(patterns, str):
            raise TypeError(f"expected a list of patterns, got one string: pass [{patterns!r}]")
        try:
            self.patterns = [re.compile(pattern) for pattern in patterns]
        except re.error as error:
            raise WbdError(f"bad pattern {error.pattern!r}: {error}") from None
        self.dictionary = dictionary
        self.lexicon = lexicon
        self.protect = protect
        self.joins_spaces = joins_spaces
        self._rule_mask = build_rule_mask(
            rule for name, rule in OPTIONAL_RULES.items() if name not in disabled_rules
        )

    def describe_settings(self) -> list[object]:
        """Return JSON values that differ whenever two instances could decide a gap differently."""
        patterns = [(pattern.pattern, pattern.flags) for pattern in self.patterns]
        entries = sorted(self.dictionary.list_entries()) if self.dictionary else []
        settings = [RULES_VERSION, self.protect and self._rule_mask + 1, self.joins_spaces, patterns, entries]
        return [*settings, sorted(self.lexicon.copy_entries().items())] if self.lexicon else settings

    def _find_word_internal(self, codes: NDArray[np.uint32]) -> NDArray[np.bool_]:
        """For each offset, whether it is inside a unit at which no word can start or end."""
        datetime_mask = self._rule_mask & _DATETIME_MASK if self.protect else 0
        return _find_joins(scan_text(codes, _WORD_INTERNAL_MASK | datetime_mask)[0])

    def compute_lexicon_evidence(
        self, codes: NDArray[np.uint32], logits: NDArray[np.float32], decisions: GapDecisions
    ) -> NDArray[np.float32] | None:
        """Return what the lexicon adds to `logits`, or None if nothing matches.

        `decisions` is from `apply`, and may be updated: see `compute_evidence`.
        """
        if not self.lexicon or not len((matches := self.lexicon.find_matches(codes)).rows):
            return None
        return compute_evidence(matches, codes, logits, decisions, self._find_word_internal(codes))

    def apply(self, text: str, codes: NDArray[np.uint32]) -> GapDecisions:
        """Return the decision for each offset of `text`: 0 where the model decides."""
        rule_mask = self._rule_mask if self.protect else 0
        decisions, text_flags = scan_text(codes, rule_mask)
        protect = self.protect and text_flags & HAS_PATTERN_CANDIDATE
        span_decisions = None
        if protect or self.patterns or text_flags & COMPLEX_GRAPHEME:
            span_decisions = _decide_numbers_and_links(codes) if protect else bytearray(len(decisions))
            for pattern in self.patterns:
                for offset, line_end in find_line_spans(text):
                    for match in pattern.finditer(text[offset:line_end]):
                        if match[0]:
                            span = offset + match.start(), offset + match.end()
                            _join_span(span_decisions, *span, Rule.PATTERN, span)
            for span in find_grapheme_clusters(text, codes) if text_flags & COMPLEX_GRAPHEME else ():
                _join_span(span_decisions, *span, Rule.GRAPHEME)
            overrides = np.frombuffer(span_decisions, np.uint8)
            is_overridable = (decisions == 0) | (decisions >= FIRST_OPTIONAL_DECISION)
            np.copyto(decisions, overrides, where=is_overridable & (overrides != 0))
        if self.dictionary and len((matches := self.dictionary.find_matches(codes)).rows):
            force_matches.run(decisions, self._find_word_internal(codes), *matches)
        if self.joins_spaces:
            is_undecided = decisions == WHITESPACE_BOUNDARY
            if span_decisions:
                is_undecided &= np.frombuffer(span_decisions, np.uint8) == 0
            spaces = find_single_spaces(codes)
            spaces = spaces[is_undecided[spaces] & is_undecided[spaces + 1]]
            if punctuation_mask := rule_mask & _PUNCTUATION_MASK:
                # A space is a boundary if the characters around it would be separated without it.
                unspaced_decisions, _ = scan_text(np.delete(codes, spaces), punctuation_mask)
                spaces = spaces[unspaced_decisions[spaces - np.arange(len(spaces))] & BOUNDARY == 0]
            decisions[spaces] = decisions[spaces + 1] = 0
        return decisions


def find_unbreakable_offsets(text: str) -> NDArray[np.bool_]:
    """For each of the `len(text) + 1` offsets, whether the default rules forbid a boundary there."""
    return _find_joins(Rules().apply(text, to_code_points(text)))
