"""Training a huge embedding table at the cost of only the rows that the text uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray


def _add_changes(embeddings: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> torch.Tensor:
    return output + torch.nn.functional.embedding(embeddings.row_by_id[inputs[0]], embeddings.changes, 0)


def _save_merged(embeddings: Any, state: dict[str, torch.Tensor], prefix: str, _: object) -> None:
    """Merge `changes` into the weight, so that a checkpoint has the standard state dict."""
    used_ids, changes = embeddings.row_by_id.nonzero()[:, 0], state.pop(f"{prefix}changes")
    state[f"{prefix}weight"] = state[f"{prefix}weight"].index_add(0, used_ids, changes[1:])


def _load_merged(embeddings: Any, state: dict[str, torch.Tensor], prefix: str, *_: object) -> None:
    state[f"{prefix}changes"] = torch.zeros_like(embeddings.changes)


@contextmanager
def train_used_rows(embeddings: Any, ids: NDArray[np.int32]) -> Iterator[None]:
    """Give frozen `embeddings` a trainable delta for the rows in `ids`, and merge it on exit."""
    weight = embeddings.weight
    used_ids = torch.from_numpy(np.unique(ids)).long().to(weight.device)
    row_by_id = weight.new_zeros(len(weight), dtype=torch.long)
    row_by_id[used_ids] = torch.arange(1, len(used_ids) + 1, device=weight.device)
    embeddings.register_buffer("row_by_id", row_by_id, persistent=False)
    # Row 0 stays zero, for all other ids.
    embeddings.changes = torch.nn.Parameter(weight.new_zeros(len(used_ids) + 1, weight.shape[1]))
    try:
        with (
            embeddings.register_forward_hook(_add_changes),
            embeddings.register_state_dict_post_hook(_save_merged),
            embeddings.register_load_state_dict_pre_hook(_load_merged),
        ):
            yield
    finally:
        embeddings.weight.data[used_ids] += embeddings.changes.data[1:]
        del embeddings.changes, embeddings.row_by_id
