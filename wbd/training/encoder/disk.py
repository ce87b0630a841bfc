"""Disk space checks that reserve space for the final model."""

import shutil
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from wbd.errors import WbdError
from wbd.training.report import Reporter

# For the tokenizer and the predictions.
_SIZE_MARGIN = 1.05


def _estimate_model_bytes(model: torch.nn.Module, only_trained: bool = False) -> float:
    return _SIZE_MARGIN * sum(
        value.nbytes for value in model.parameters() if value.requires_grad or not only_trained
    )


def _get_free_bytes(output_directory: Path) -> int:
    return shutil.disk_usage(
        next(path for path in (output_directory, *output_directory.resolve().parents) if path.exists())
    ).free


def check_disk_space(output_directory: Path, model: torch.nn.Module, keeps_best: bool) -> None:
    """Raise WbdError before training if `output_directory` has too little space to save `model`."""
    required_bytes = _estimate_model_bytes(model)
    if keeps_best:
        required_bytes *= 2  # A lower bound: selecting the best model requires a checkpoint.
    if (free_bytes := _get_free_bytes(output_directory)) < required_bytes:
        raise WbdError(
            f"the run needs {required_bytes / 1e6:,.0f} MB, and the disk of {output_directory} has "
            f"{free_bytes / 1e6:,.0f} MB free: make room, or choose another --output_dir"
        )


class DiskSpaceCallback(TrainerCallback):
    """Skips any checkpoint that would leave too little space for the final model."""

    def __init__(self, report: Reporter) -> None:
        self._report = report
        self._warned = False

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **keywords: Any
    ) -> None:
        if not control.should_save or args.load_best_model_at_end:
            return
        model = keywords["model"]
        required_bytes = 2 * _estimate_model_bytes(model) + 2 * _estimate_model_bytes(
            model, only_trained=True
        ) * (not args.save_only_model)
        if not all(gather_object([_get_free_bytes(Path(str(args.output_dir))) > required_bytes])):
            control.should_save = False
            if not self._warned:
                self._report("The disk has no room for a checkpoint, so this run goes on without.")
            self._warned = True

    on_epoch_end = on_step_end
