"""A fine-tuned Transformers checkpoint, which runs with PyTorch."""

import numpy as np
from numpy.typing import NDArray

from wbd.errors import require_extra
from wbd.models.encoder.config import TOKENIZER_FILE
from wbd.models.encoder.inference import Backend
from wbd.models.encoder.stored import StoredEncoder

ADAPTER_DIRECTORY = "adapter"
ADAPTER_WEIGHTS_FILE = f"{ADAPTER_DIRECTORY}/adapter_model.safetensors"
ADAPTER_FILES = (f"{ADAPTER_DIRECTORY}/adapter_config.json", ADAPTER_WEIGHTS_FILE)


class CheckpointModel(StoredEncoder):
    required_files = (TOKENIZER_FILE, "model.safetensors")
    optional_files = ("tokenizer_config.json", *ADAPTER_FILES)

    def open_backend(self) -> Backend:
        require_extra("train", "a model that has not been through `wbd export`", "torch", "transformers")
        from wbd.models.encoder.torch_backend import TorchBackend

        return TorchBackend.load(self.directory, self.device, self.threads)

    def read_embedding_rows(self, token_ids: list[int]) -> NDArray[np.float32]:
        from wbd.models.encoder.torch_backend import load_checkpoint

        return (
            load_checkpoint(self.directory).get_input_embeddings().state_dict()["weight"][token_ids].numpy()
        )
