"""An int8 ONNX export of a checkpoint, which runs with ONNX Runtime."""

import numpy as np
from numpy.typing import NDArray

from wbd.models.encoder.config import TOKENIZER_FILE
from wbd.models.encoder.inference import Backend
from wbd.models.encoder.onnx_backend import OnnxBackend
from wbd.models.encoder.stored import StoredEncoder

GRAPH_FILE = "model.onnx"


class ExportedModel(StoredEncoder):
    required_files = (TOKENIZER_FILE, GRAPH_FILE)

    def open_backend(self) -> Backend:
        return OnnxBackend.load(self.directory / GRAPH_FILE, self.device, self.threads)

    def read_embedding_rows(self, token_ids: list[int]) -> NDArray[np.float32]:
        """The graph's first two Gather nodes map token ids to rows, and rows to embeddings."""
        import onnx

        graph = onnx.load(self.directory / GRAPH_FILE).graph
        constants = {constant.name: constant for constant in graph.initializer}
        gather_nodes = [node for node in graph.node if node.op_type == "Gather"]
        rows, embeddings = (onnx.numpy_helper.to_array(constants[node.input[0]]) for node in gather_nodes[:2])
        return embeddings[rows[token_ids]].astype(np.float32)
