"""A teacher's logits for unlabeled text, cached on disk by chunk so that an interrupted run resumes."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from wbd.models.protocol import Model
from wbd.models.saving import compute_fingerprint
from wbd.storage.files import replace_atomically

CHUNK_CHARACTERS = 20_000


def _split_chunks(sentences: Sequence[str]) -> Iterator[str]:
    start = character_count = 0
    for end, sentence in enumerate(sentences, 1):
        character_count += len(sentence) + 1
        if character_count >= CHUNK_CHARACTERS or end == len(sentences):
            yield "".join(f"{text}\n" for text in sentences[start:end])
            start, character_count = end, 0


def _read_cached_logits(path: Path) -> NDArray[np.float32] | None:
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    return None


def label_sentences(teacher: Model, sentences: Sequence[str], cache_directory: Path) -> NDArray[np.float32]:
    """Return the boundary logit before each character of `sentences`, each followed by a line feed.

    A chunk's cache key is its text and the teacher's fingerprint, so a stale file is never used.
    """
    fingerprint = compute_fingerprint(teacher).encode()
    chunks = {
        cache_directory / f"{hashlib.sha256(fingerprint + text.encode()).hexdigest()[:32]}.npy": text
        for text in _split_chunks(sentences)
    }
    logits_by_path = {path: logits for path in chunks if (logits := _read_cached_logits(path)) is not None}
    total_count, cached_count = sum(map(len, chunks.values())), sum(map(len, logits_by_path.values()))
    with tqdm(
        desc="Labelling", total=total_count, initial=cached_count, unit=" characters", unit_scale=True
    ) as progress_bar:
        for path, text in chunks.items():
            if path not in logits_by_path:
                logits_by_path[path] = teacher.compute_logits(text)
                # `np.save` to a file would not report ENOSPC.
                np.save(buffer := BytesIO(), logits_by_path[path])
                with replace_atomically(path) as temporary_path:
                    temporary_path.write_bytes(buffer.getvalue())
                progress_bar.update(len(text))
    return np.concatenate([logits_by_path[path] for path in chunks])


def delete_labels(cache_directory: Path) -> None:
    """Delete the files that `label_sentences` wrote, and `cache_directory` itself if it has no others."""
    for path in cache_directory.glob(f"{'[0-9a-f]' * 32}.npy"):
        path.unlink()
    with suppress(OSError):
        cache_directory.rmdir()
