"""Restoring the process-wide state that PyTorch, Transformers and Accelerate change during training."""

import logging
import os
import random
from collections.abc import Iterator, MutableMapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np


def _restore_mapping(mapping: MutableMapping[str, Any], original: dict[str, Any]) -> None:
    for key in mapping.keys() - original.keys():
        del mapping[key]
    mapping.update({key: value for key, value in original.items() if mapping.get(key) is not value})


@contextmanager
def preserve_global_state() -> Iterator[None]:
    """Restore the environment, random states, thread count, log levels and Accelerate's singletons."""
    with ExitStack() as stack:
        # Importing the libraries below sets variables and draws random numbers too.
        stack.callback(_restore_mapping, os.environ, dict(os.environ))
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())

        import torch
        import transformers
        from accelerate.state import AcceleratorState, GradientState, PartialState

        # Querying a GPU's generator would initialize the GPU, which a CPU run must not do.
        device_count = torch.cuda.device_count() if torch.cuda.is_initialized() else 0
        stack.enter_context(torch.random.fork_rng(range(device_count), device_type="cuda"))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.callback(torch.use_deterministic_algorithms, torch.are_deterministic_algorithms_enabled())
        for name in "deterministic", "benchmark":
            stack.callback(setattr, torch.backends.cudnn, name, getattr(torch.backends.cudnn, name))
        logger = logging.getLogger(transformers.__name__)
        stack.callback(logger.setLevel, logger.level)
        for singleton in AcceleratorState, GradientState, PartialState:
            stack.callback(_restore_mapping, singleton._shared_state, dict(singleton._shared_state))
        yield
