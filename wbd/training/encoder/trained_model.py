"""A fine-tuned encoder in memory, which saves itself as a checkpoint."""

import copy
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from peft import PeftConfig, PeftModel, get_peft_model_state_dict
from safetensors.torch import save_file
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from wbd.data.splits import DatasetSplits
from wbd.errors import wrap_errors
from wbd.evaluation.metrics import METRIC_LABELS
from wbd.models.checkpoint import ADAPTER_DIRECTORY, ADAPTER_WEIGHTS_FILE
from wbd.models.encoder.character_tokenizer import CharacterTokenizer
from wbd.models.encoder.config import EncoderConfig
from wbd.models.encoder.inference import WindowedEncoder
from wbd.models.encoder.torch_backend import TorchBackend, select_device, silence_transformers
from wbd.models.encoder.transformers_config import block_stock_loading
from wbd.models.protocol import Logits, Model
from wbd.models.stored import TRAINING_WORDS_FILE
from wbd.storage.card import TrainingCard
from wbd.storage.manifest import CARD_FILE
from wbd.training.encoder.trainer import WbdTrainer
from wbd.training.options import TrainingOptions


def build_card(
    trainer: WbdTrainer, options: TrainingOptions, data: DatasetSplits, metrics: dict[str, Any]
) -> TrainingCard:
    trainable, args = trainer.trainable, trainer.args
    test_splits = [split for split in data.evaluation_splits if split.startswith("test")]
    return TrainingCard(
        base_model=None if Path(options.model_name_or_path).exists() else options.model_name_or_path,
        scheme=trainable.config.scheme,
        uses_subwords=bool(trainable.config.pieces),
        layer_count=trainable.model.config.num_hidden_layers,
        max_seq_length=trainable.config.max_seq_length,
        training_data=trainable.config.training_data,
        unknown_fraction=trainable.character_tokenizer.compute_unknown_fraction(data.text),
        recipe=options.recipe,
        lora_rank=trainer.lora_rank,
        step_count=trainer.state.global_step,
        epoch_count=args.num_train_epochs,
        batch_size=args.train_batch_size * args.world_size * args.gradient_accumulation_steps,
        learning_rate=args.learning_rate,
        schedule=str(getattr(args.lr_scheduler_type, "value", args.lr_scheduler_type)),
        precision="bf16" if args.bf16 else "fp16" if args.fp16 else "fp32",
        seed=args.seed,
        test_origin=data.test_origin,
        test_metrics={
            split: {name: metrics[f"{split}_{name}"] for name in (*METRIC_LABELS, "gold_words")}
            for split in test_splits
        },
    )


@dataclass(eq=False, repr=False)
class TrainedModel(Model):
    """`network` is in float32 on the CPU, with any `adapter` merged in. It pickles by value."""

    config: EncoderConfig
    network: PreTrainedModel
    tokenizer: PreTrainedTokenizerFast
    adapter: tuple[PeftConfig, dict[str, torch.Tensor]] | None
    card: TrainingCard
    training_words: list[str]
    # Notes for the user on the model's input representation.
    notes: list[str]
    uses_cpu: bool

    @classmethod
    def from_trainer(
        cls, trainer: WbdTrainer, card: TrainingCard, vocabulary: set[str], notes: list[str]
    ) -> Self:
        adapter = None
        if isinstance(trainer.model, PeftModel):
            adapter_config = copy.replace(trainer.model.active_peft_config, inference_mode=True)
            if (base_path := Path(adapter_config.base_model_name_or_path or ".")).exists():
                # The adapter may be published, and must not reveal a local path.
                adapter_config.base_model_name_or_path = base_path.resolve().name
            weights = get_peft_model_state_dict(trainer.model, save_embedding_layers=False)
            adapter = (
                adapter_config,
                {name: value.detach().cpu().contiguous() for name, value in weights.items()},
            )
        trainable, network = trainer.trainable, trainer.copy_merged_model().to("cpu")
        uses_cpu = trainer.args.device.type == "cpu"
        return cls(
            trainable.config, network, trainable.tokenizer, adapter, card, sorted(vocabulary), notes, uses_cpu
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, entry.name) for entry in fields(self))

    @cached_property
    def encoder(self) -> WindowedEncoder:
        device = torch.device("cpu") if self.uses_cpu else select_device()
        backend = TorchBackend.from_model(copy.deepcopy(self.network), device)
        return WindowedEncoder(
            backend, CharacterTokenizer(self.tokenizer.backend_tokenizer, self.config), self.config
        )

    def compute_logits(self, text: str) -> Logits:
        return self.encoder(text)

    def get_embeddings(self) -> Mapping[str, NDArray[np.float32]]:
        weights = self.network.get_input_embeddings().state_dict()["weight"].numpy()
        return {character: weights[index] for character, index in self.encoder.tokenizer.characters.items()}

    def get_vocabulary(self) -> set[str]:
        return set(self.training_words)

    def save(self, directory: Path, name: str) -> None:
        """An adapter goes in a subdirectory: beside the merged weights, it would be applied twice."""
        with silence_transformers():
            # Saving updates the configuration and the tokenizer's arguments, which would change the pickle.
            network = copy.copy(self.network)
            network.config = copy.deepcopy(network.config)
            network.save_pretrained(directory)
            copy.deepcopy(self.tokenizer).save_pretrained(directory)
        if self.config.pieces:
            block_stock_loading(directory)
        if self.adapter:
            adapter_config, weights = self.adapter
            adapter_config.save_pretrained(str(directory / ADAPTER_DIRECTORY))
            save_file(weights, directory / ADAPTER_WEIGHTS_FILE, {"format": "pt"})
        (directory / CARD_FILE).write_text(self.card.render_markdown(name), encoding="utf-8")
        for weights_file in directory.rglob("*.safetensors"):
            # Safetensors ignores the umask, and makes its files readable only by their owner.
            shutil.copymode(directory / CARD_FILE, weights_file)

    def save_with_training_words(self, directory: Path, name: str) -> None:
        """Also write TRAINING_WORDS_FILE, which is private: it holds the user's text."""
        with wrap_errors("cannot save the model"):
            self.save(directory, name)
        words = "".join(f"{word}\n" for word in self.training_words)
        (directory / TRAINING_WORDS_FILE).write_text(words, encoding="utf-8", errors="backslashreplace")
