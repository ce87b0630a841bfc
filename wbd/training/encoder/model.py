"""Loading a pretrained encoder or a fine-tuned model for training, and configuring its head."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, cast

import torch
from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    BertTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerFast,
    set_seed,
)

from wbd.errors import WbdError, wrap_errors
from wbd.models.encoder.character_tokenizer import CharacterTokenizer
from wbd.models.encoder.config import BERT_FAMILY, LABELS, EncoderConfig, SpecialIds
from wbd.models.encoder.torch_backend import get_first_position, load_pretrained, silence_transformers
from wbd.models.encoder.transformers_config import load_config
from wbd.models.loading import find_model
from wbd.models.ready import is_ready_model_name
from wbd.storage.directory import recover_directory
from wbd.storage.files import require_utf8_path
from wbd.storage.manifest import CONFIG_FILE
from wbd.training.encoder.examples import Collator
from wbd.training.encoder.tokenizer import build_character_tokenizer, build_pre_tokenizer

MAX_SEQ_LENGTH = 256
# Config attributes that can be lists with one entry per layer.
_PER_LAYER_ATTRIBUTES = ("layer_types", "mlp_layer_types", "attention_window")


def has_huge_embeddings(model: PreTrainedModel) -> bool:
    """Updating a multilingual vocabulary costs more than all the layers do, mostly for rows never used."""
    return cast(Any, model.get_input_embeddings()).weight.numel() > 50_000_000


def read_encoder_config(
    name: str, num_layers: int | None = None
) -> tuple[PreTrainedConfig, EncoderConfig | None]:
    """Return a trainable model's Transformers config, and its wbd config if it is fine-tuned."""
    if is_ready_model_name(name):
        raise WbdError(
            f"{name} is a distilled model, which cannot be fine-tuned: name an encoder or a checkpoint"
        )
    if Path(name).is_dir():
        require_utf8_path(name)
        recover_directory(Path(name))
        if not Path(name, CONFIG_FILE).is_file():
            raise WbdError(f"{name} holds no finished model: {CONFIG_FILE} is missing")
    with wrap_errors(f"cannot load {name}"):
        stored_config = PreTrainedConfig.get_config_dict(name)[0].get("wbd")
        if stored_config and stored_config.get("backend") != EncoderConfig.backend:
            raise WbdError(
                f"{name} is an exported or distilled model: give the checkpoint that it was made from"
            )
        encoder_config = None if stored_config is None else EncoderConfig.from_dict(stored_config, name)
        config = load_config(name)
    if num_layers is not None:
        if not 1 <= num_layers <= config.num_hidden_layers:
            raise WbdError(f"--num_layers must be from 1 to {config.num_hidden_layers} for {name}")
        config.num_hidden_layers = num_layers
        for attribute in _PER_LAYER_ATTRIBUTES:
            if isinstance(values := getattr(config, attribute, None), list):
                setattr(config, attribute, values[:num_layers])
    return config, encoder_config


def _load_encoder_tokenizer(name: str) -> PreTrainedTokenizerFast:
    # Chinese ALBERT and RoBERTa checkpoints have BERT's vocab.txt. Their architecture's tokenizer class
    # ignores that file, and loads with only the special tokens.
    for tokenizer_class in (AutoTokenizer, BertTokenizer):
        tokenizer: Any = tokenizer_class.from_pretrained(name, trust_remote_code=False)
        if any(len(token) == 1 for token in tokenizer.get_vocab()):
            return tokenizer
    raise WbdError(f"{name} has no tokenizer files, or no single characters in its vocabulary")


@dataclass
class TrainableModel:
    """A Transformers model with the tokenizer and config that training and saving need."""

    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerFast
    config: EncoderConfig
    is_fine_tuned: bool
    # The pretrained encoder that training started from. Unlike `config.encoder`, this may be a local path.
    encoder: str | None = None
    # Epochs of fine-tuning since it was loaded.
    epochs: float = 0
    has_masked_lm_training: bool = False
    _lora: Any = None

    @property
    def collator(self) -> Collator:
        config = self.model.config
        # The mask of packed rows is boolean, which only SDPA applies, and it would replace a causal mask.
        pack = (
            config.model_type in BERT_FAMILY
            and config._attn_implementation == "sdpa"
            and not config.is_decoder
        )
        return Collator(self.config.special_ids.pad, get_first_position(self.model), pack)

    @property
    def character_tokenizer(self) -> CharacterTokenizer:
        return CharacterTokenizer(self.tokenizer.backend_tokenizer, self.config)

    @classmethod
    def load(cls, name: str, num_layers: int | None = None) -> Self:
        """Load a Hub id or a directory. Call `configure_head` before training."""
        config, stored_config = read_encoder_config(name, num_layers)
        if stored_config:
            find_model(name)  # Verifies the checksums.
        with wrap_errors(f"cannot load {name}"), silence_transformers():
            tokenizer: Any = (
                PreTrainedTokenizerFast.from_pretrained(name)
                if stored_config
                else _load_encoder_tokenizer(name)
            )
            model, report = load_pretrained(
                AutoModelForTokenClassification,
                name,
                config,
                dtype=torch.float32,
                use_safetensors=True if stored_config else None,
            )
        base_prefix = f"{model.base_model_prefix}."
        if missing_keys := [
            key for key in report["missing_keys"] if stored_config or key.startswith(base_prefix)
        ]:
            raise WbdError(f"{name} is damaged: it has no weights for {min(missing_keys)}")
        if stored_config:
            # Tokenizers saved with formats 1 to 3 keep U+200B and U+FEFF as tokens.
            tokenizer.backend_tokenizer.pre_tokenizer = build_pre_tokenizer()
            return cls(model, tokenizer, stored_config, is_fine_tuned=True, encoder=stored_config.encoder)
        tokenizer = build_character_tokenizer(tokenizer)
        special_ids = SpecialIds(
            tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id, tokenizer.unk_token_id
        )
        tokenizer.model_max_length = config.max_position_embeddings - get_first_position(model)
        encoder_config = EncoderConfig(
            scheme="wbd",
            max_seq_length=min(MAX_SEQ_LENGTH, tokenizer.model_max_length),
            special_ids=special_ids,
        )
        encoder_config = replace(encoder_config, encoder=None if Path(name).exists() else name)
        return cls(model, tokenizer, encoder_config, is_fine_tuned=False, encoder=name)

    def with_lora(self, rank: int, seed: int) -> torch.nn.Module:
        """Return the model with LoRA adapters on all linear layers. Later calls return the same instance."""
        if self._lora is None:
            set_seed(seed)
            modules = self.model.base_model.named_modules()
            linear_names = sorted(
                {name.rpartition(".")[2] for name, module in modules if isinstance(module, torch.nn.Linear)}
            )
            lora = LoraConfig(task_type="TOKEN_CLS", r=rank, lora_alpha=2 * rank, target_modules=linear_names)
            self._lora = get_peft_model(self.model, lora)
        return self._lora

    def configure_head(self, scheme: str | None = None, max_seq_length: int | None = None) -> None:
        """Set the scheme and the window length. A fine-tuned model keeps its head unless `scheme` changes."""
        scheme = scheme or self.config.scheme
        if max_seq_length and max_seq_length > self.tokenizer.model_max_length:
            raise WbdError(
                f"--max_seq_length can be at most {self.tokenizer.model_max_length} for this encoder"
            )
        if not self.is_fine_tuned or scheme != self.config.scheme:
            labels, model = LABELS[scheme], cast(Any, self.model)
            model.config.id2label = dict(enumerate(labels))
            model.config.label2id = {label: index for index, label in enumerate(labels)}
            model.num_labels = len(labels)
            model.classifier = torch.nn.Linear(model.classifier.in_features, len(labels))
            torch.nn.init.zeros_(model.classifier.weight)
            torch.nn.init.zeros_(model.classifier.bias)
            self.is_fine_tuned = False
        self.config = replace(
            self.config, scheme=scheme, max_seq_length=max_seq_length or self.config.max_seq_length
        )
