"""Defaults for unset hyperparameters, computed from the data's size and the hardware."""

import math
import os
from dataclasses import dataclass
from typing import Any

import torch
from transformers import TrainingArguments

from wbd.distributed import get_process_count
from wbd.errors import WbdError
from wbd.evaluation.metrics import METRIC_LABELS
from wbd.models.encoder.torch_backend import has_bf16, select_device
from wbd.training.options import TrainingOptions
from wbd.training.recipes import RECIPES

# About 3,000 words of Chinese: the size at which the default recipe was tuned.
_REFERENCE_CHARACTERS = 4800
_INTERMEDIATE_STAGE_ARGUMENTS: dict[str, Any] = {
    "save_strategy": "no",
    "eval_strategy": "no",
    "logging_strategy": "no",
    "eval_on_start": False,
    "load_best_model_at_end": False,
    "report_to": "none",
}


@dataclass
class WbdTrainingArguments(TrainingArguments):
    """`FineTuningOptions` describes these fields."""

    head_lr_factor: float = 1.0
    head_init_std: float = 0.02
    hidden_dropout: float | None = None
    calibrate: bool = False
    freeze_embeddings: bool = False

    @property
    def n_gpu(self) -> int:
        """At most one GPU per process, which disables `DataParallel`; `accelerate launch` uses several.

        `DataParallel` would multiply the recipe's batch size, average the losses of shards with unequal
        label counts, and split the batch that the masked-LM hook indexes.
        """
        return min(super().n_gpu, 1)

    def get_warmup_steps(self, num_training_steps: int) -> int:
        """A warmup's first step has a learning rate of 0, so a one-step run has no warmup."""
        return super().get_warmup_steps(num_training_steps) if num_training_steps > 1 else 0


def _get_paper_hyperparameters() -> dict[str, Any]:
    return {
        "learning_rate": 2e-5,
        "per_device_train_batch_size": 32,
        "num_train_epochs": 5,
        "lr_scheduler_type": "constant",
        "max_grad_norm": 0.0,
    }


def _scale_hyperparameters(
    characters: int, windows: int, process_count: int, multilingual: bool
) -> dict[str, Any]:
    relative_size = characters / _REFERENCE_CHARACTERS
    batch_characters = 270 * relative_size**0.25
    if multilingual:
        # A multilingual encoder was not pretrained on single characters, and needs more steps on small
        # samples.
        batch_characters = min(batch_characters, max(characters / 70, 135))
    # Equal batches, so that no epoch ends on a step of one or two sentences.
    steps_per_epoch = max(round(characters / batch_characters), 1)
    min_epochs = min(round(300 / steps_per_epoch), 10) if multilingual else 1
    return {
        "learning_rate": 1e-4 * min(relative_size**-0.1, 1),
        "per_device_train_batch_size": math.ceil(windows / steps_per_epoch / process_count),
        "num_train_epochs": max(round(5 * relative_size**-0.3), math.ceil(40 / steps_per_epoch), min_epochs),
        "warmup_steps": 0.1,
        "head_lr_factor": 10.0,
        "head_init_std": 0.0,
        "hidden_dropout": 0.15,
        "calibrate": True,
    }


def _validate_schedule(settings: dict[str, Any]) -> None:
    """Raise WbdError for `settings` under which no step would update the weights."""
    max_steps, epoch_count = settings.get("max_steps", -1), settings["num_train_epochs"]
    if max_steps == 0:
        raise WbdError("--max_steps 0 gives no training step: pass at least 1, or omit the flag")
    if max_steps < 0 and not 0 < epoch_count < math.inf:
        raise WbdError(
            f"--num_train_epochs {epoch_count:g} gives no training step: pass a finite number above 0"
        )
    if settings["learning_rate"] == 0:
        raise WbdError("--learning_rate 0 updates no weights: pass a number above 0")


def check_training_arguments(options: TrainingOptions, has_validation: bool) -> None:
    """Raise WbdError now for arguments that would fail after loading the model, or during training."""
    args = build_training_arguments(options, characters=1, windows=1)
    if (args.eval_strategy != "no" or args.eval_on_start) and not has_validation:
        raise WbdError("evaluation during training needs --validation_file")
    if str(args.metric_for_best_model).removeprefix("eval_") not in METRIC_LABELS:
        raise WbdError(f"--metric_for_best_model must be one of {', '.join(METRIC_LABELS)}")


def build_training_arguments(
    options: TrainingOptions,
    characters: int,
    windows: int,
    is_intermediate: bool = False,
    multilingual: bool = False,
) -> WbdTrainingArguments:
    """The recipe's values for this much training text, overridden by the options that are set.

    An intermediate stage logs, evaluates and saves nothing.
    """
    explicit = options.explicit_arguments
    process_count = get_process_count()
    on_cpu = explicit.get("use_cpu") or os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true"
    device = torch.device("cpu") if on_cpu else select_device()
    defaults = (
        _get_paper_hyperparameters()
        if RECIPES[options.recipe].hyperparameters == "paper"
        else _scale_hyperparameters(max(characters, 1), max(windows, 1), process_count, multilingual)
    )
    if options.use_lora:
        defaults |= {"learning_rate": 1e-3, "head_lr_factor": 1.0}
    # Without use_cpu, several CPU processes would each train a model of their own.
    defaults |= {"use_cpu": device.type == "cpu", "metric_for_best_model": "f1", "save_total_limit": 1}
    if not explicit.get("fp16") and os.environ.get("ACCELERATE_MIXED_PRECISION", "no") == "no":
        defaults["bf16"] = has_bf16(device)
    settings = defaults | explicit | (_INTERMEDIATE_STAGE_ARGUMENTS if is_intermediate else {})
    _validate_schedule(settings)
    if options.max_processed_characters:
        max_epochs = max(options.max_processed_characters // max(characters, 1), 1)
        settings["num_train_epochs"] = min(settings["num_train_epochs"], max_epochs)
    batch_size = (
        settings["per_device_train_batch_size"]
        * process_count
        * settings.get("gradient_accumulation_steps", 1)
    )
    step_count = settings.get("max_steps", -1)
    if step_count <= 0:
        step_count = math.ceil(settings["num_train_epochs"] * math.ceil(windows / batch_size))
    # A checkpoint takes seconds to write: one half-way, or one every few minutes in a long run.
    save_steps = max(min(math.ceil(step_count / 2), 200 if device.type == "cpu" else 2000), 1)
    intervals: dict[str, Any] = {"save_steps": save_steps, "logging_steps": max(step_count // 5, 1)}
    if settings.get("load_best_model_at_end"):
        strategy = settings.get("eval_strategy", "epoch")
        interval = settings.get("eval_steps") or settings.get("logging_steps") or intervals["logging_steps"]
        intervals |= {"eval_strategy": strategy, "save_strategy": strategy, "save_steps": interval}
    try:
        return WbdTrainingArguments(**intervals | settings)
    except ValueError as error:
        raise WbdError(" ".join(str(error).split())) from None
