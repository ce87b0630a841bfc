"""Running a checkpoint with PyTorch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForTokenClassification, PreTrainedConfig, PreTrainedModel
from transformers.utils import logging

from wbd.errors import WbdError
from wbd.models.encoder.transformers_config import load_config

_IMPORTING_PROCESS_ID = os.getpid()
_DISABLE_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


def _is_forked() -> bool:
    return os.getpid() != _IMPORTING_PROCESS_ID


def _limit_threads_after_fork() -> None:
    """OpenMP's threads do not survive a fork, and a child that waits for them hangs."""
    if _is_forked():
        torch.set_num_threads(1)


def select_device() -> torch.device:
    """The accelerator, if this process can run a kernel on it; otherwise the CPU."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    # After a fork, CUDA raises an error if the parent initialized it, but Metal aborts the process.
    if accelerator is None or (accelerator.type == "mps" and _is_forked()):
        return torch.device("cpu")
    try:
        # Each process of a distributed run tests its own device, so that none allocates memory on another's.
        index = int(os.environ.get("LOCAL_RANK", 0)) % max(torch.accelerator.device_count(), 1)
        torch.ones(1, device=torch.device(accelerator.type, index)).add(1).item()
    except RuntimeError:
        return torch.device("cpu")
    return accelerator


def has_bf16(device: torch.device) -> bool:
    """Whether the device computes bfloat16 in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def select_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if has_bf16(device) else torch.float32


@contextmanager
def silence_transformers() -> Iterator[None]:
    """Hide the progress bars and reports of loading and saving; callers check the outcome themselves."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda factory, args, kwargs: factory(*args, **{**kwargs, "disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)


def get_first_position(model: PreTrainedModel) -> int:
    """Return the position id of a row's first token. RoBERTa's family starts after its padding id."""
    return getattr(getattr(model.base_model, "embeddings", None), "padding_idx", -1) + 1


def load_pretrained(
    auto_class: Any, name: str | Path, config: PreTrainedConfig, **options: Any
) -> tuple[PreTrainedModel, dict[str, Any]]:
    """Return the model and Transformers' loading report. No remote code runs, and nothing is printed."""
    # For a Hub repository with only .bin weights, Transformers would ask the Hub to open a pull request.
    was_unset = _DISABLE_CONVERSION not in os.environ
    os.environ.setdefault(_DISABLE_CONVERSION, "1")
    try:
        with silence_transformers():
            return auto_class.from_pretrained(
                name, config=config, trust_remote_code=False, output_loading_info=True, **options
            )
    finally:
        if was_unset:
            os.environ.pop(_DISABLE_CONVERSION, None)


def load_checkpoint(directory: Path, dtype: torch.dtype = torch.float32) -> PreTrainedModel:
    """Load a fine-tuned model from safetensors. Missing weights raise, instead of being randomized."""
    model, report = load_pretrained(
        AutoModelForTokenClassification, directory, load_config(directory), dtype=dtype, use_safetensors=True
    )
    if unmatched_keys := report["missing_keys"] or report["unexpected_keys"]:
        raise WbdError(f"{directory} is damaged: its weights and config.json differ on {min(unmatched_keys)}")
    return model


def build_model_inputs(model: PreTrainedModel, ids: torch.Tensor) -> dict[str, torch.Tensor]:
    """A position with a pair of ids gets the mean of their embeddings."""
    return (
        {"input_ids": ids} if ids.ndim == 2 else {"inputs_embeds": model.get_input_embeddings()(ids).mean(2)}
    )


class TorchBackend:
    workers = 1

    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model.eval()
        self.batch_tokens = 2048 if model.device.type == "cpu" else 65536

    @classmethod
    def load(cls, directory: Path, device: str | None = None, threads: int | None = None) -> Self:
        if threads:
            torch.set_num_threads(threads)
        _limit_threads_after_fork()
        target_device = torch.device(device) if device else select_device()
        return cls(load_checkpoint(directory, select_dtype(target_device)).to(target_device))

    @classmethod
    def from_model(cls, model: Any, device: torch.device) -> Self:
        """Convert `model` in place to the device and precision that `load` would choose."""
        _limit_threads_after_fork()
        return cls(model.to(device, select_dtype(device)))

    @torch.inference_mode()
    def __call__(self, ids: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.float32]:
        _limit_threads_after_fork()
        device = self.model.device
        # An integer mask, as tokenizers return: DeBERTa's convolution subtracts it from 1.
        mask = torch.from_numpy(np.arange(ids.shape[1]) < lengths[:, None]).to(device, torch.int64)
        inputs = build_model_inputs(self.model, torch.from_numpy(ids).to(device))
        logits = self.model(**inputs, attention_mask=mask).logits
        return logits.float().cpu().numpy()
