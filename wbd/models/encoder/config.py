"""The settings of a model that is a Transformer encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from wbd.errors import wrap_errors
from wbd.models.config import ModelConfig
from wbd.storage.manifest import CONFIG_FILE
from wbd.text.sentence import BMES

TOKENIZER_FILE = "tokenizer.json"
# WBD's labels describe the gap before a character: only then does the stock pipeline group words.
LABELS = {"wbd": ("I-WORD", "B-WORD"), "bmes": BMES}
# The architectures whose layers equal BERT's. These train on packed rows, and can be exported.
BERT_FAMILY = ("bert", "roberta", "xlm-roberta", "camembert")


@dataclass(frozen=True)
class SpecialIds:
    start: int
    end: int
    pad: int
    unknown: int


@dataclass(frozen=True, kw_only=True)
class EncoderConfig(ModelConfig):
    scheme: str
    max_seq_length: int
    special_ids: SpecialIds
    backend: str = "torch"
    # The Hub id of the pretrained encoder that training began with.
    encoder: str | None = None
    # The scripts in which characters are looked up with the subword tokens around them.
    pieces: Sequence[str] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheme not in LABELS:
            raise ValueError(f"scheme must be one of {list(LABELS)}, got {self.scheme!r}")
        if not isinstance(self.max_seq_length, int) or self.max_seq_length <= 2:
            raise ValueError(f"max_seq_length must exceed the 2 special tokens, got {self.max_seq_length!r}")

    @classmethod
    def from_dict(cls, values: dict[str, Any], model_name: str) -> Self:
        with wrap_errors(f"{model_name}: special_ids in {CONFIG_FILE} is damaged"):
            special_ids = SpecialIds(**values["special_ids"])
        return super().from_dict(values | {"special_ids": special_ids}, model_name)
