"""Running an exported model with ONNX Runtime."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from wbd.errors import WbdError
from wbd.threads import count_usable_cpus

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


def require_onnxruntime() -> ModuleType:
    """Import and return `onnxruntime`, with telemetry off unless the user has set `ORT_DISABLE_TELEMETRY`."""
    if find_spec("onnxruntime") is None:
        if sys.version_info >= (3, 15):
            raise WbdError("an exported model needs Python 3.14: ONNX Runtime has no build for a later one")
        raise WbdError("an exported model needs ONNX Runtime: run pip install onnxruntime")
    # ONNX Runtime reads the variable once, when it initializes.
    is_telemetry_disabled = os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1") == "1"
    import onnxruntime

    if is_telemetry_disabled:
        # Suppresses the events of our sessions if the calling program imported ONNX Runtime first.
        onnxruntime.disable_telemetry_events()
    return onnxruntime


class OnnxBackend:
    """Runs batches in parallel, one thread each: 25% faster than intra-operator parallelism."""

    batch_tokens = 256

    def __init__(self, session: InferenceSession, workers: int = 1) -> None:
        self.session = session
        self.workers = workers

    @classmethod
    def load(cls, path: Path, device: str | None = None, threads: int | None = None) -> Self:
        if device not in (None, "cpu"):
            raise WbdError(f"an exported model runs on the CPU; for {device}, load the checkpoint")
        onnxruntime = require_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # Errors are raised, so logging would duplicate them.
        options.intra_op_num_threads = 1
        # The graph is fused already, and the optimizer would bring in slower operators.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return cls(session, threads or count_usable_cpus())

    def __call__(self, ids: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.float32]:
        return self.session.run(None, {"ids": ids, "lengths": lengths.astype(np.int32)})[0]
