"""Rejecting optimizer and scheduler options before the encoder loads, by building both on a stub model."""

import torch
from transformers import Trainer, get_scheduler

from wbd.errors import wrap_errors
from wbd.training.encoder.hyperparameters import build_training_arguments
from wbd.training.options import TrainingOptions

_STEP_COUNT = 1_000_000


def check_optimizer_options(options: TrainingOptions) -> None:
    """Raise `WbdError` if Transformers cannot build the optimizer or scheduler that `options` request."""
    if not any(name.startswith(("optim", "adam_", "lr_scheduler_")) for name in options.trainer_arguments):
        return
    args = build_training_arguments(options, characters=1, windows=1)
    stub_model = torch.nn.utils.skip_init(torch.nn.Linear, 1, 1)
    # An optimizer with target modules can only be built on the real model.
    if not args.optim_target_modules:
        with wrap_errors("cannot build the optimizer from --optim, --optim_args and --adam_*"):
            optimizer_class, keywords = Trainer.get_optimizer_cls_and_kwargs(args, stub_model)
            # Those of other libraries may need a GPU, or a model with particular layers.
            if optimizer_class.__module__.startswith("torch.optim"):
                optimizer_class(stub_model.parameters(), **keywords)
    with wrap_errors("cannot build the scheduler from --lr_scheduler_type and --lr_scheduler_kwargs"):
        get_scheduler(
            args.lr_scheduler_type,
            torch.optim.SGD(stub_model.parameters(), lr=args.learning_rate),
            args.get_warmup_steps(_STEP_COUNT),
            _STEP_COUNT,
            args.lr_scheduler_kwargs,  # type: ignore[arg-type]
        )
