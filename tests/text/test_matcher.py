"""The matcher against a brute-force search, under updates, copies and threads."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

from hypothesis import given
from hypothesis import strategies as st

from wbd.text.characters import to_code_points
from wbd.text.matcher import WEIGHT_FIELD, WEIGHT_SCALE, Entry, Matcher

ALPHABET = "一丁\0\U0010ffff\ud800"
STRINGS = st.lists(st.sampled_from(ALPHABET), min_size=1, max_size=4).map("".join)


def list_matches(matcher, text):
    rows, records = matcher.find_matches(to_code_points(text))
    return [(start, end, records[index + WEIGHT_FIELD] / WEIGHT_SCALE) for start, end, index in rows.tolist()]


@given(st.lists(st.tuples(STRINGS, st.none() | st.integers(0, 3)), max_size=20))
def test_matches_reflect_every_update(updates):
    matcher, weights, text = Matcher(), {}, "".join(string for string, _ in updates)
    for string, weight in updates:
        weights[string] = weight
        if weight is None:
            matcher.delete_entry(string)
        else:
            matcher.set_entry(string, Entry(weight=weight))
        expected = [
            (start, end, weights[text[start:end]])
            for start in range(len(text))
            for end in range(start + 1, len(text) + 1)
            if weights.get(text[start:end]) is not None
        ]
        assert list_matches(matcher, text) == expected
    assert list_matches(pickle.loads(pickle.dumps(matcher)), text) == list_matches(matcher, text)


def test_concurrent_updates_survive_table_growth():
    matcher = Matcher()

    def add_and_find(number):
        matcher.set_entry(text := f"<{number}>", Entry(weight=number))
        return list_matches(matcher, text) == [(0, len(text), number)]

    with ThreadPoolExecutor(4) as executor:
        assert all(executor.map(add_and_find, range(2000)))
    assert [weight for *_, weight in list_matches(matcher, "<0><77><1999><2000>")] == [0, 77, 1999]


def test_copy_is_independent():
    matcher = Matcher()
    matcher.set_entry("一丁", Entry())
    matcher.set_entry("丁一", Entry((1,)))
    assert matcher.find_word_spans("一丁一丁") == [(0, 2), (2, 4)]
    copy.copy(matcher).delete_entry("一丁")
    assert matcher.find_word_spans("一丁") == [(0, 2)]
