"""Masked-language-model pretraining on unlabeled text that is out of the encoder's domain."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForMaskedLM, PreTrainedModel, PrinterCallback, Trainer

from wbd.errors import WbdError, wrap_errors
from wbd.models.encoder.torch_backend import load_pretrained
from wbd.models.encoder.transformers_config import load_config
from wbd.text.sentence import Sentence
from wbd.training.encoder.examples import NO_LABEL, WindowDataset
from wbd.training.encoder.hyperparameters import build_training_arguments
from wbd.training.encoder.model import TrainableModel, has_huge_embeddings
from wbd.training.options import TrainingOptions

# In nats per character. bert-base-chinese is well below this on modern Mandarin, and above it on
# ancient Chinese and Cantonese, where pretraining helps.
UNFAMILIAR_LOSS = 3.3
_PROBE_WINDOWS = 200
_PROBE_MASK_FRACTION, _TRAINING_MASK_FRACTION = 0.15, 0.25
_BATCH_CHARACTERS = 800
_SHARED_ARGUMENTS = ("output_dir", "seed", "use_cpu", "bf16", "fp16", "disable_tqdm")


class _MaskedLmTrainer(Trainer):
    trainable: TrainableModel
    mask_fraction = _PROBE_MASK_FRACTION

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **options: Any) -> Any:
        ids, labels = inputs["input_ids"], inputs.pop("labels")
        random_values = torch.rand(ids.shape, device=ids.device) / self.mask_fraction
        is_maskable = (labels != NO_LABEL) & (ids != self.trainable.config.special_ids.unknown)
        is_selected = is_maskable & (random_values < 1)
        # A tenth of the selected characters stay unmasked, as in BERT's pretraining.
        masked_ids = ids.masked_fill(
            is_maskable & (random_values < 0.9), self.trainable.tokenizer.mask_token_id
        )
        # The output projection is expensive, so it receives only the selected positions.
        decoder = self.accelerator.unwrap_model(model).get_output_embeddings()
        with decoder.register_forward_pre_hook(lambda _, hidden: hidden[0][is_selected]):
            logits = model(**inputs | {"input_ids": masked_ids}).logits.float()
        return torch.nn.functional.cross_entropy(
            logits, ids[is_selected], reduction="sum"
        ) / is_selected.sum().clamp(min=1)

    @torch.no_grad()
    def compute_probe_loss(self, dataset: WindowDataset) -> float:
        """Return the loss on the first windows. A fixed seed gives every process the same result."""
        torch.manual_seed(0)
        rows = [dataset[index] for index in range(min(len(dataset), _PROBE_WINDOWS))]
        batches = (self.data_collator(rows[start : start + 40]) for start in range(0, len(rows), 40))
        with self.accelerator.autocast():
            losses = [self.compute_loss(self.model, self._prepare_inputs(batch)) for batch in batches]
        return float(torch.stack(losses).mean())


def _language_model(trainable: TrainableModel) -> PreTrainedModel:
    """Load the pretrained encoder that `trainable` started from, with its masked-LM head."""
    if trainable.encoder is None:
        raise WbdError("the model's encoder is not known")
    with wrap_errors(f"cannot load {trainable.encoder}"):
        config = load_config(trainable.encoder)
        model, report = load_pretrained(AutoModelForMaskedLM, trainable.encoder, config, dtype=torch.float32)
    if report["missing_keys"] or trainable.tokenizer.mask_token_id is None:
        raise WbdError(f"{trainable.encoder} has no masked-LM head")
    return model


def pretrain_masked_lm(trainable: TrainableModel, texts: Sequence[str], options: TrainingOptions) -> str:
    """Update `trainable` in place if its masked-LM loss on `texts` is high, and return a status message.

    A fine-tuned model has no masked-LM head. So the pretrained encoder is trained, and its weight delta is
    added to the weights of `trainable`.
    """
    if trainable.config.pieces:
        return "No masked-LM training: the subword tokens around a masked character would reveal it."
    try:
        model = _language_model(trainable)
    except WbdError as error:
        return f"No masked-LM training: {error}."
    dataset = WindowDataset(
        [Sentence.from_words([text]) for text in texts], trainable.character_tokenizer, trainable.config
    )
    shared_arguments = {
        name: value for name, value in options.explicit_arguments.items() if name in _SHARED_ARGUMENTS
    }
    stage_options = TrainingOptions.from_keywords(
        recipe="plain",
        learning_rate=1e-4,
        num_train_epochs=1,
        per_device_train_batch_size=math.ceil(_BATCH_CHARACTERS * len(dataset) / dataset.characters),
        remove_unused_columns=False,
        **shared_arguments,
    )
    args = build_training_arguments(stage_options, dataset.characters, len(dataset), is_intermediate=True)
    trainer = _MaskedLmTrainer(model, args, trainable.collator, dataset)
    trainer.trainable, trainer.model_accepts_loss_kwargs = trainable, False
    trainer.remove_callback(PrinterCallback)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0  # Each sentence is seen once.
    if (loss := trainer.compute_probe_loss(dataset)) < UNFAMILIAR_LOSS:
        return f"No masked-LM training: the encoder knows such text well (loss {loss:.1f})."

    model.get_input_embeddings().requires_grad_(not has_huge_embeddings(model))
    initial_weights = {name: value.clone() for name, value in model.base_model.state_dict().items()}
    trainer.mask_fraction = _TRAINING_MASK_FRACTION
    trainer.train()
    trainable.has_masked_lm_training = True
    trained_weights = model.base_model.state_dict()
    for name, value in trainable.model.base_model.state_dict().items():
        value += (trained_weights[name] - initial_weights[name]).to(value.device)
    return f"Adapted the encoder to the raw text, which was unfamiliar to it (masked-LM loss {loss:.1f})."
