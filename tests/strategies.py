"""Hypothesis strategies for arbitrary Unicode text, biased toward edge-case characters."""

import toy
from hypothesis import strategies as st

from wbd.text.whitespace import split_on_whitespace

_EDGE_CASES = [
    *" \t\r\n\u3000\u00a0\u2028\x1c\x00\ufeff\ufffd\u200b\u200d\u0301\ufe0f\U000e0100\ud800\u0600",
    *"\U0001f1ed\U0001f1f0\U0001f469\U0001f3fd\u1100\u1161\u11a8가ก\u0e33\u0e48क\u094dİ㎎Ａ１．ß𠮷|@.,05",
    "http://",
    "www.a",
    "a@b.c",
    "[SEP]",
    *"。》，:/-'éเาကာ်きょー",
    "abc",
    "12:30",
]
_fragments = st.one_of(
    st.characters(exclude_categories=()), st.sampled_from(_EDGE_CASES), st.sampled_from(toy.LEXICON)
)
text = st.lists(_fragments, max_size=40).map("".join)
words = st.lists(
    text.map(lambda word: "".join(split_on_whitespace(word))[:5]).filter(bool), min_size=1, max_size=60
)
