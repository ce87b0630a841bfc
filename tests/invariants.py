"""Properties that hold for every segmentation."""

import regex

from wbd.text.whitespace import is_whitespace, strip_whitespace


def assert_lossless(text, result):
    """Assert that words match their spans, which are ordered, non-empty and cover all non-whitespace."""
    assert result.words == [text[start:end] for start, end in result.spans]
    previous_end = 0
    for start, end in result.spans:
        assert previous_end <= start < end
        assert not strip_whitespace(text[previous_end:start])
        previous_end = end
    assert not strip_whitespace(text[previous_end:])
    assert len(result.probabilities) == len(result.cuts) == len(result.rules) == max(len(text) - 1, 0)


def find_cluster_boundaries(text):
    """Return the grapheme cluster boundaries. Whitespace forces one, even before a combining mark."""
    whitespace_offsets = {
        index + step for index, character in enumerate(text) if is_whitespace(character) for step in (0, 1)
    }
    return {0, *(match.end() for match in regex.finditer(r"\X", text))} | whitespace_offsets
