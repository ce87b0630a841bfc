"""A BERT encoder as an int8 ONNX graph, written with ONNX Runtime's fused operators.

Activations are quantised token by token. That needs no calibration text, and a sentence's result
does not depend on the others in its batch.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from transformers import PreTrainedModel

from wbd.models.encoder.torch_backend import get_first_position

Weights = Mapping[str, NDArray[np.float32]]

_CONTRIB = "com.microsoft"
_CONTRIB_OPS = (
    "BiasGelu",
    "FastGelu",
    "MatMulIntegerToFloat",
    "MultiHeadAttention",
)
ACTIVATIONS = {"gelu": "BiasGelu", "gelu_new": "FastGelu", "gelu_pytorch_tanh": "FastGelu"}


def quantize_weight(weight: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Quantize an (inputs, outputs) matrix to int8, and return it with a scale for each output.

    An x86 processor without VNNI adds the products of two neighbouring inputs in 16 bits. So the scale
    keeps the sum of each such pair of weights within 128, which costs less than dropping to seven bits.
    """
    pairs = np.arange(0, len(weight), 2)
    pair_maxima = [np.add.reduceat(np.maximum(sign * weight, 0), pairs).max(axis=0) for sign in (1, -1)]
    scales = np.maximum(np.maximum(*pair_maxima), 1e-12) / 127
    return np.round(weight / scales).astype(np.int8), scales


class _GraphBuilder:
    """Hidden states are (tokens, width) throughout, except around attention."""

    def __init__(self, weights: Weights, config: Mapping[str, Any]) -> None:
        self.weights, self.config = weights, config
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add_node(self, op_type: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input is the name of a value, or a constant."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        output = f"{op_type}{len(self.nodes)}"
        domain = _CONTRIB if op_type in _CONTRIB_OPS else None
        self.nodes.append(helper.make_node(op_type, names, [output], domain=domain, **attributes))
        return output

    def quantize(self, values: str) -> tuple[str, str]:
        """Return each token's values as uint8 with zero point 128, and a column of their scales."""
        highest, lowest = self.add_node("ReduceMax", values, [1]), self.add_node("ReduceMin", values, [1])
        largest = self.add_node("Max", highest, self.add_node("Neg", lowest), np.float32(1e-12))
        scale = self.add_node("Mul", largest, np.float32(1 / 127))
        flat_scale = self.add_node("Squeeze", scale, [1])
        return self.add_node("QuantizeLinear", values, flat_scale, "middle", axis=0), scale

    def add_linear(self, quantized: tuple[str, str], name: str) -> str:
        """Add a matrix product without its bias, which the next operator adds at no cost."""
        quantized_weight, scales = quantize_weight(self.weights[f"{name}.weight"].T)
        product = self.add_node(
            "MatMulIntegerToFloat", quantized[0], quantized_weight, np.float32(1), scales, np.uint8(128)
        )
        return self.add_node("Mul", product, quantized[1])

    def add_layer_norm(self, values: str, name: str) -> str:
        gain, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self.add_node("LayerNormalization", values, gain, bias, epsilon=self.config["layer_norm_eps"])

    def add_residual_block(self, values: str, skip: str, name: str) -> str:
        """Uses three operators, which on a CPU take a fifth of the time of SkipLayerNormalization."""
        product = self.add_linear(self.quantize(values), f"{name}.dense")
        return self.add_layer_norm(
            self.add_node("Add", self.add_node("Add", product, self.weights[f"{name}.dense.bias"]), skip),
            name,
        )

    def add_encoder_layer(self, hidden: str, name: str) -> str:
        quantized = self.quantize(hidden)
        parts = [f"{name}.attention.self.{part}" for part in ("query", "key", "value")]
        rows = [self.add_node("Reshape", self.add_linear(quantized, part), "rows_shape") for part in parts]
        bias = np.concatenate([self.weights[f"{part}.bias"] for part in parts])
        context = self.add_node(
            "MultiHeadAttention", *rows, bias, "lengths", num_heads=self.config["num_attention_heads"]
        )
        context = self.add_node("Reshape", context, [-1, self.config["hidden_size"]])
        hidden = self.add_residual_block(context, hidden, f"{name}.attention.output")
        intermediate = self.add_linear(self.quantize(hidden), f"{name}.intermediate.dense")
        intermediate = self.add_node(
            ACTIVATIONS[self.config["hidden_act"]],
            intermediate,
            self.weights[f"{name}.intermediate.dense.bias"],
        )
        return self.add_residual_block(intermediate, hidden, f"{name}.output")

    def add_embeddings(self, used_ids: list[int], first_position: int, uses_subwords: bool) -> str:
        """Only the rows in `used_ids` are stored: a small fraction of a multilingual vocabulary.

        `ExportedModel.read_embedding_rows` depends on the order of the two Gather nodes.
        """
        words, positions, types = (
            self.weights[f"embeddings.{part}_embeddings.weight"]
            for part in ("word", "position", "token_type")
        )
        row_by_id = np.zeros(len(words), dtype=np.int32)
        row_by_id[used_ids] = np.arange(len(used_ids))
        embeddings = self.add_node(
            "Gather", words[used_ids].astype(np.float16), self.add_node("Gather", row_by_id, "ids")
        )
        embeddings = self.add_node("Cast", embeddings, to=TensorProto.FLOAT)
        if uses_subwords:
            embeddings = self.add_node("ReduceMean", embeddings, [2], keepdims=0)
        length = self.add_node("Shape", "ids", start=1, end=2)
        summed = self.add_node(
            "Add", embeddings, self.add_node("Slice", positions[first_position:] + types[0], [0], length, [0])
        )
        return self.add_node(
            "Reshape", self.add_layer_norm(summed, "embeddings"), [-1, self.config["hidden_size"]]
        )

    def rename_last_output(self, name: str) -> None:
        self.nodes[-1].output[0] = name


def build_graph(model: PreTrainedModel, used_ids: list[int], uses_subwords: bool = False) -> onnx.ModelProto:
    """From `ids` (rows, positions[, 2]) and `lengths` (rows) to `logits` (rows, positions, labels)."""
    config, prefix = model.config.to_dict(), f"{model.base_model_prefix}."
    weights = {name.removeprefix(prefix): value.numpy() for name, value in model.state_dict().items()}
    graph = _GraphBuilder(weights, config)
    shape = graph.add_node("Shape", "ids", end=2)
    graph.add_node("Concat", shape, [-1], axis=0)
    graph.rename_last_output("rows_shape")
    graph.add_node("Expand", np.uint8(128), graph.add_node("ReduceProd", shape))
    graph.rename_last_output("middle")
    hidden = graph.add_embeddings(used_ids, get_first_position(model), uses_subwords)
    for index in range(config["num_hidden_layers"]):
        hidden = graph.add_encoder_layer(hidden, f"encoder.layer.{index}")
    logits = graph.add_node(
        "Gemm", hidden, weights["classifier.weight"], weights["classifier.bias"], transB=1
    )
    graph.add_node("Reshape", logits, "rows_shape")
    graph.rename_last_output("logits")
    inputs = [
        helper.make_tensor_value_info("ids", TensorProto.INT64, ["rows", "positions", *[2] * uses_subwords]),
        helper.make_tensor_value_info("lengths", TensorProto.INT32, ["rows"]),
    ]
    output = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["rows", "positions", "labels"])
    return helper.make_model(
        helper.make_graph(graph.nodes, "wbd", inputs, [output], graph.constants),
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid(_CONTRIB, 1)],
        ir_version=9,
        producer_name="wbd",
    )
