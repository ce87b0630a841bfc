"""A mutable set of weighted strings, with a trie in flat arrays that finds all their occurrences."""

import threading
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wbd.kernels import Kernel
from wbd.text.characters import to_code_points

# The layout of an entry's record: two fields, then its boundaries and a terminating 0. Compiled kernels embed
# these values, so after changing them touch dictionary.py and lexicon.py, to invalidate Numba's cache.
WEIGHT_FIELD, FORCES_INTERIOR_FIELD, BOUNDARIES_FIELD = range(3)
# Records hold integers: the weight is multiplied by this.
WEIGHT_SCALE = 1000
_CODE_POINT_BITS = 21
_MIN_CAPACITY = 1024


class Entry(NamedTuple):
    """What is known about a string. Only a lexicon reads `weight` and `forces_interior`."""

    boundaries: tuple[int, ...] = ()  # The offsets at which it is split into words.
    weight: float = 0.0  # The evidence of a match, in logits.
    forces_interior: bool = False  # Whether only the two ends of a match are weighed against the model.


class Matches(NamedTuple):
    """`rows` has a `(start, end, index in records)` row for each match, sorted by start and then by end."""

    rows: NDArray[np.int64]
    records: NDArray[np.int32]


def _hash_edge(parent: Any, code: Any) -> Any:
    """Hash integers or int64 arrays. No intermediate value overflows."""
    return (parent * 0x9E3779B1 + code * 0x85EBCA6B) >> 9


def _find_slot(keys: NDArray[np.int64], parent: int, code: int | np.int64) -> int:
    """Return the slot of the edge from the node `parent` by `code`, or the empty slot where it belongs."""
    key, mask = parent << _CODE_POINT_BITS | code, len(keys) - 1
    slot = _hash_edge(parent, code) & mask
    while keys[slot] != 0 and keys[slot] != key:
        slot = (slot + 1) & mask
    return slot


@partial(Kernel, helpers=(_hash_edge, _find_slot))
def _collect_matches(
    codes: NDArray[np.uint32], keys: NDArray[np.int64], values: NDArray[np.int32], rows: NDArray[np.int64]
) -> int:
    """Write as many matches as `rows` can hold, and return the total count."""
    match_count = 0
    for start in range(len(codes)):
        node = len(keys)
        for index in range(start, len(codes)):
            code = np.int64(codes[index])
            slot = _find_slot(keys, node, code)
            # Another thread may have filled the empty slot with a different edge.
            if keys[slot] != node << _CODE_POINT_BITS | code:
                break
            record = values[slot]
            if record != 0:
                if match_count < len(rows):
                    rows[match_count, 0], rows[match_count, 1] = start, index + 1
                    rows[match_count, 2] = record
                match_count += 1
            node = slot + len(keys) + 1
    return match_count


class _Trie:
    """The edges of a trie in a hash table with linear probing, which is never more than half full.

    The root's id is the table's size, and the ids of the other nodes follow in the order of their edges'
    slots, so no key is 0. Edges and records are only added, and a single store publishes each change, so
    readers need no lock.
    """

    def __init__(self, entries: Mapping[str, Entry]) -> None:
        codes = to_code_points("".join(entries))
        capacity = max(1 << (5 * len(codes) // 2).bit_length(), _MIN_CAPACITY)
        self.keys, self.values = np.zeros(capacity, np.int64), np.zeros(capacity, np.int32)
        # Index 0 of `records` is unused: in `values`, 0 marks a prefix that is not an entry.
        self.records, self._record_end = np.zeros(_MIN_CAPACITY, np.int32), 1
        self._record_indices: dict[Entry, int] = {}
        for entry in set(entries.values()):
            self._store_record(entry)
        lengths = np.fromiter(map(len, entries), np.int64, len(entries))
        record_indices = np.fromiter(map(self._record_indices.get, entries.values()), np.int32, len(entries))
        ends = lengths.cumsum()
        offsets, nodes = ends - lengths, np.full(len(entries), capacity)
        while len(nodes):
            slots = self._insert_edges(nodes, codes[offsets].astype(np.int64))
            offsets += 1
            is_complete = offsets == ends
            self.values[slots[is_complete]] = record_indices[is_complete]
            nodes, offsets, ends, record_indices = (
                array[~is_complete] for array in (slots + capacity + 1, offsets, ends, record_indices)
            )
        self._free_edge_count = capacity // 2 - int(np.count_nonzero(self.keys))

    def _insert_edges(self, parents: NDArray[np.int64], codes: NDArray[np.int64]) -> NDArray[np.int64]:
        """Insert edges, which may repeat, and return their slots."""
        keys, mask = parents << _CODE_POINT_BITS | codes, len(self.keys) - 1
        slots, pending = _hash_edge(parents, codes) & mask, np.arange(len(keys))
        while len(pending):
            inserted = pending[self.keys[slots[pending]] == 0]
            self.keys[slots[inserted]] = keys[inserted]
            pending = pending[self.keys[slots[pending]] != keys[pending]]
            slots[pending] = (slots[pending] + 1) & mask
        return slots

    def _store_record(self, entry: Entry) -> int:
        if entry not in self._record_indices:
            record = [round(entry.weight * WEIGHT_SCALE), entry.forces_interior, *entry.boundaries, 0]
            start, end = self._record_end, self._record_end + len(record)
            if end > len(self.records):
                self.records = np.pad(self.records, (0, end))
            self.records[start:end] = record
            self._record_indices[entry], self._record_end = start, end
        return self._record_indices[entry]

    def try_update(self, text: str, entry: Entry | None) -> bool:
        """Set the entry of `text`, or delete it if `entry` is None. Return False if the table is full."""
        if len(text) > self._free_edge_count or len(self._record_indices) > len(self.keys):
            return False
        node = len(self.keys)
        for code in map(ord, text):
            slot = _find_slot(self.keys, node, code)
            if not self.keys[slot]:
                self.keys[slot] = node << _CODE_POINT_BITS | code
                self._free_edge_count -= 1
            node = slot + len(self.keys) + 1
        self.values[slot] = 0 if entry is None else self._store_record(entry)
        return True


class Matcher:
    """Maps non-empty strings to entries. An update takes amortized time linear in the string's length.

    Threads can match and update concurrently: a search sees each entry either before or after an update.
    """

    def __init__(self) -> None:
        self._entries: dict[str, Entry] = {}
        self._lock = threading.Lock()
        # Built by the first search, and by the first one after it has filled up.
        self._trie: _Trie | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Omit the trie and the lock. `copy.copy` therefore gives an independent matcher."""
        return vars(self) | {"_entries": self.copy_entries(), "_lock": None, "_trie": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def __len__(self) -> int:
        return len(self._entries)

    def copy_entries(self) -> dict[str, Entry]:
        with self._lock:
            return self._entries.copy()

    def set_entry(self, text: str, entry: Entry) -> None:
        """Add `text`, or replace its entry."""
        if not text:
            raise ValueError("text must not be empty")
        with self._lock:
            self._entries[text] = entry
            self._update_trie(text, entry)

    def delete_entry(self, text: str) -> None:
        """Remove `text` if it is present."""
        with self._lock:
            if self._entries.pop(text, None) is not None:
                self._update_trie(text, None)

    def _update_trie(self, text: str, entry: Entry | None) -> None:
        if self._trie and not self._trie.try_update(text, entry):
            self._trie = None

    def find_matches(self, codes: NDArray[np.uint32]) -> Matches:
        """Return every occurrence of every entry in `codes`, including overlapping ones."""
        if (trie := self._trie) is None:
            with self._lock:
                trie = self._trie = self._trie or _Trie(self._entries)
        rows = np.empty((len(codes), 3), np.int64)
        while (match_count := _collect_matches.run(codes, trie.keys, trie.values, rows)) > len(rows):
            rows = np.empty((match_count, 3), np.int64)
        # `records` is read last, so that it includes every record that `rows` refers to.
        return Matches(rows[:match_count], trie.records)

    def find_word_spans(self, text: str) -> list[tuple[int, int]]:
        """Return the span of every occurrence in `text` of an entry that is a single word."""
        rows, records = self.find_matches(to_code_points(text))
        return [(start, end) for start, end, _ in rows[records[rows[:, 2] + BOUNDARIES_FIELD] == 0].tolist()]
