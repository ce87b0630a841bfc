"""What a saved checkpoint and a saved export have in common."""

from abc import abstractmethod
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from wbd.errors import WbdError, wrap_errors
from wbd.models.encoder.character_tokenizer import CharacterTokenizer
from wbd.models.encoder.config import TOKENIZER_FILE, EncoderConfig
from wbd.models.encoder.inference import Backend, WindowedEncoder
from wbd.models.protocol import Logits
from wbd.models.stored import StoredModel
from wbd.storage.files import require_utf8_path


class StoredEncoder(StoredModel):
    config: EncoderConfig
    config_class = EncoderConfig

    @abstractmethod
    def open_backend(self) -> Backend: ...

    @abstractmethod
    def read_embedding_rows(self, token_ids: list[int]) -> NDArray[np.float32]: ...

    def read_tokenizer(self) -> CharacterTokenizer:
        from tokenizers import Tokenizer

        with wrap_errors(f"{self.directory / TOKENIZER_FILE} is damaged"):
            return CharacterTokenizer(Tokenizer.from_file(str(self.directory / TOKENIZER_FILE)), self.config)

    def open_files(self) -> Callable[[str], Logits]:
        require_utf8_path(self.directory)
        encoder = WindowedEncoder(self.open_backend(), self.read_tokenizer(), self.config)
        if not np.isfinite(encoder("0")).all():
            raise WbdError(f"the model in {self.directory} is damaged: it returned NaN or infinite logits")
        return encoder

    def get_embeddings(self) -> Mapping[str, NDArray[np.float32]]:
        token_ids = self.read_tokenizer().characters
        return dict(zip(token_ids, self.read_embedding_rows(list(token_ids.values())), strict=True))
