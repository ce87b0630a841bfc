"""The Trainer subclass with packed batches, per-group learning rates, and evaluation through Segmenter."""

import copy
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import torch
from accelerate.utils import gather_object
from peft import PeftModel
from tqdm.auto import tqdm
from transformers import PreTrainedModel, PrinterCallback, Trainer
from transformers.trainer_utils import TrainOutput

from wbd.errors import WbdError, wrap_errors
from wbd.models.encoder.inference import WindowedEncoder
from wbd.models.encoder.torch_backend import (
    TorchBackend,
    build_model_inputs,
    silence_transformers,
)
from wbd.models.encoder.transformers_config import block_stock_loading
from wbd.models.protocol import FunctionModel
from wbd.segmenter import Segmenter
from wbd.text.segmentation import Segmentation
from wbd.text.sentence import Sentence
from wbd.training.encoder.dropout import set_hidden_dropout
from wbd.training.encoder.embedding_rows import train_used_rows
from wbd.training.encoder.examples import WindowDataset
from wbd.training.encoder.hyperparameters import WbdTrainingArguments, build_training_arguments
from wbd.training.encoder.model import TrainableModel, has_huge_embeddings
from wbd.training.options import TrainingOptions

# Takes the predictions and the gold sentences.
MetricFunction = Callable[[list[Segmentation], Sequence[Sentence]], dict[str, Any]]

_MAX_TEMPERATURE = 2


class WbdTrainer(Trainer):
    args: WbdTrainingArguments
    model: Any
    train_dataset: WindowDataset
    eval_dataset: Any
    _is_head_trained = False

    def __init__(
        self,
        trainable: TrainableModel,
        args: WbdTrainingArguments,
        train_dataset: WindowDataset,
        validation: Sequence[Sentence] = (),
        score: MetricFunction | None = None,
        lora_rank: int | None = None,
    ) -> None:
        """Trains `trainable.model` in place. `score` computes the metrics on `validation`."""
        self.trainable, self.score, self.lora_rank = trainable, score, lora_rank
        model: Any = trainable.model
        model.config.wbd = trainable.config.to_dict()
        if args.head_init_std and not trainable.is_fine_tuned:
            generator = torch.Generator().manual_seed(args.seed)
            torch.nn.init.normal_(model.classifier.weight, std=args.head_init_std, generator=generator)
        is_frozen = args.freeze_embeddings or lora_rank
        self._trains_used_rows = has_huge_embeddings(model) and not is_frozen
        model.get_input_embeddings().requires_grad_(not (is_frozen or self._trains_used_rows))
        if args.hidden_dropout is not None:
            set_hidden_dropout(model, args.hidden_dropout, args.seed)
        if lora_rank:
            model = trainable.with_lora(lora_rank, args.seed)
        super().__init__(
            model,
            args,
            trainable.collator,
            train_dataset,
            eval_dataset=validation or None,
            processing_class=trainable.tokenizer,
        )
        # Token classifiers take the keyword that asks for a summed loss, and return a mean regardless.
        self.model_accepts_loss_kwargs = False
        if args.logging_strategy == "no":
            self.remove_callback(PrinterCallback)

    @classmethod
    def from_options(
        cls,
        trainable: TrainableModel,
        sentences: Sequence[Sentence],
        options: TrainingOptions,
        validation: Sequence[Sentence] = (),
        score: MetricFunction | None = None,
        is_intermediate: bool = False,
    ) -> Self:
        """A trainer for `sentences`. One that `is_intermediate` logs, evaluates and saves nothing."""
        dataset = WindowDataset(sentences, trainable.character_tokenizer, trainable.config)
        is_multilingual = has_huge_embeddings(trainable.model)
        args = build_training_arguments(
            options, dataset.characters, len(dataset), is_intermediate, is_multilingual
        )
        return cls(
            trainable, args, dataset, validation, score, options.lora_rank if options.use_lora else None
        )

    def create_optimizer(self, model: torch.nn.Module | None = None) -> torch.optim.Optimizer:
        """Create the optimizer, with `head_lr_factor` applied to the head and the embedding deltas."""
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(model)
        if is_new:
            named_parameters = self.model.named_parameters()
            head = {
                id(value)
                for name, value in named_parameters
                if "classifier" in name or name.endswith(".changes")
            }
            for group in list(optimizer.param_groups):
                head_parameters = [value for value in group["params"] if id(value) in head]
                group["params"] = [value for value in group["params"] if id(value) not in head]
                optimizer.add_param_group(
                    group | {"params": head_parameters, "lr": group["lr"] * self.args.head_lr_factor}
                )
        return optimizer

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **options: Any) -> Any:
        other_inputs = {name: value for name, value in inputs.items() if name != "input_ids"}
        inputs = other_inputs | build_model_inputs(self.trainable.model, inputs["input_ids"])
        return super().compute_loss(model, inputs, *args, **options)

    def _get_head_parameters(self) -> list[torch.nn.Parameter]:
        named_parameters = self.model.named_parameters()
        return [value for name, value in named_parameters if "classifier" in name and value.requires_grad]

    def _copy_head(self) -> torch.Tensor:
        return torch.cat([value.detach().flatten() for value in self._get_head_parameters()]).cpu()

    def train(self, *args: Any, **options: Any) -> TrainOutput:
        if not self.trainable.is_fine_tuned and not self.args.head_lr_factor:
            raise WbdError(
                "--head_lr_factor 0 leaves a new classification head untrained: pass a number above 0"
            )
        initial_head = self._copy_head()
        embeddings = self.trainable.model.get_input_embeddings()
        with ExitStack() as stack:
            if self._trains_used_rows:
                stack.enter_context(train_used_rows(embeddings, self.train_dataset.ids))
            stack.callback(self._close_progress_bar)
            output = super().train(*args, **options)
        head = self._copy_head()
        self._is_head_trained = bool(head.any()) and (
            self.trainable.is_fine_tuned or not head.equal(initial_head)
        )
        self.trainable.is_fine_tuned = True
        self.trainable.epochs += self.state.epoch or 0
        if self.args.calibrate and self.trainable.config.scheme == "wbd":
            # Temperature scaling: each epoch increases overconfidence. No decision at threshold 0.5 changes.
            temperature = min(max(self.trainable.epochs, 1) ** 0.5, _MAX_TEMPERATURE)
            for value in self._get_head_parameters():
                value.data /= temperature
        return output

    def _close_progress_bar(self) -> None:
        """After a failure, an open progress bar would be drawn over the message."""
        for callback in self.callback_handler.callbacks:
            if (progress_bar := getattr(callback, "training_bar", None)) is not None:
                progress_bar.close()

    def check_trained(self) -> None:
        """Raise WbdError if the head is untrained or training diverged."""
        if not self.state.global_step:
            raise WbdError("no training step was taken: check the number of epochs, and the batch size")
        if not self._is_head_trained:
            raise WbdError(
                f"the classification head is untrained after {self.state.global_step} steps: "
                "check --max_steps, --learning_rate and --lr_scheduler_type"
            )
        if not math.isfinite(self.build_segmenter().gap_probabilities("00")[0]):
            raise WbdError("training diverged: lower --learning_rate")

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        """The progress bar would print the final summary even if logging is off."""
        if self.args.logging_strategy != "no" or "train_runtime" not in logs:
            super().log(logs, start_time)

    def _save_checkpoint(self, *args: Any, **options: Any) -> None:
        with wrap_errors("cannot save a checkpoint"):
            super()._save_checkpoint(*args, **options)

    def _load_from_checkpoint(self, resume_from_checkpoint: str, *args: Any, **options: Any) -> None:
        with wrap_errors(f"cannot resume from {resume_from_checkpoint}"):
            super()._load_from_checkpoint(resume_from_checkpoint, *args, **options)

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        with silence_transformers():
            super().save_model(output_dir, _internal_call)
        # A LoRA checkpoint holds only the adapter, and has no config.json.
        if self.args.should_save and self.trainable.config.pieces and not self.lora_rank:
            block_stock_loading(Path(output_dir or str(self.args.output_dir)))

    def copy_merged_model(self) -> PreTrainedModel:
        """Return a copy of the current model, with any adapter merged in."""
        model = copy.deepcopy(self.accelerator.unwrap_model(self.model, keep_torch_compile=False))
        model = self.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
        return model.merge_and_unload() if isinstance(model, PeftModel) else model

    def build_segmenter(self) -> Segmenter:
        """A copy of the current weights, at the precision that `Segmenter.from_pretrained` would choose."""
        backend, config = (
            TorchBackend.from_model(self.copy_merged_model(), self.args.device),
            self.trainable.config,
        )
        return Segmenter(
            FunctionModel(WindowedEncoder(backend, self.trainable.character_tokenizer, config), config)
        )

    def analyze_texts(self, texts: Sequence[str], description: str = "Segmenting") -> list[Segmentation]:
        """Return the result for each text, in order. Each process segments one shard."""
        rank, process_count = self.args.process_index, self.args.world_size
        shard = texts[rank::process_count]
        is_silent = bool(self.args.disable_tqdm or rank)
        results = tqdm(
            self.build_segmenter().stream(shard), description, len(shard), leave=False, disable=is_silent
        )
        shard_results = gather_object([list(results)])
        return [shard_results[index % process_count][index // process_count] for index in range(len(texts))]

    def evaluate(  # type: ignore[override]
        self,
        eval_dataset: Sequence[Sentence] | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> dict[str, float]:
        sentences = eval_dataset or self.eval_dataset
        if not sentences or self.score is None:
            raise ValueError("evaluation needs validation sentences and a score function")
        scores = self.score(self.analyze_texts([sentence.text for sentence in sentences]), sentences)
        metrics = {
            f"{metric_key_prefix}_{name}": value for name, value in scores.items() if value is not None
        }
        self.log(metrics)
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics
