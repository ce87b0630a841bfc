"""Writing an exported model's directory, after verifying the export against the checkpoint."""

import json
import random
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from wbd.errors import WbdError, wrap_errors
from wbd.export.graph import ACTIVATIONS, build_graph
from wbd.models.checkpoint import CheckpointModel
from wbd.models.encoder.config import BERT_FAMILY, TOKENIZER_FILE
from wbd.models.encoder.inference import WindowedEncoder
from wbd.models.encoder.onnx_backend import require_onnxruntime
from wbd.models.encoder.torch_backend import TorchBackend, load_checkpoint
from wbd.models.exported import GRAPH_FILE, ExportedModel
from wbd.models.loading import find_model
from wbd.models.protocol import FunctionModel
from wbd.models.registry import get_kind
from wbd.models.saving import open_destination
from wbd.models.stored import compute_directory_fingerprint
from wbd.segmenter import Segmenter
from wbd.storage.card import read_card, write_derived_card
from wbd.storage.directory import OutputDirectory
from wbd.storage.files import InputFiles
from wbd.storage.manifest import CONFIG_FILE
from wbd.text.lines import read_lines
from wbd.text.rules import Rule
from wbd.text.whitespace import split_on_whitespace

CHECK_CHARACTERS = 5000
# On real text, agreement exceeds 99% of gaps. Far less means that int8 quantization breaks the model.
MIN_AGREEMENT = 0.95


@dataclass(frozen=True)
class Agreement:
    fraction: float
    gaps: int
    source: str

    def __str__(self) -> str:
        return f"{self.fraction:.2%} of {self.gaps:,} gaps in {self.source}"


def _take_check_texts(lines: Iterable[str]) -> list[str]:
    texts, remaining_count = [], CHECK_CHARACTERS
    for line in filter(str.strip, lines):
        texts.append(line[:remaining_count])
        if (remaining_count := remaining_count - len(line)) <= 0:
            break
    return texts


def _get_fallback_texts(
    model_directory: Path, characters: list[str], joins_spaces: bool
) -> tuple[list[str], str]:
    """Return the run's test sentences, or else random text, and a description of their source."""
    if (path := model_directory / "test_predictions.txt").is_file():
        return _take_check_texts(
            line.replace("\t", " ") if joins_spaces else "".join(split_on_whitespace(line))
            for line in read_lines(path, encoding_option=None)
        ), "its test sentences"
    generator = random.Random(0)
    return _take_check_texts(
        "".join(generator.choices(characters, k=25)) for _ in range(CHECK_CHARACTERS)
    ), "random characters"


def _compute_agreement(original: Segmenter, exported: Segmenter, texts: list[str], source: str) -> Agreement:
    result_pairs = zip(original.stream(texts), exported.stream(texts), strict=True)
    is_equal = np.array([gap for a, b in result_pairs for gap in (a.cuts == b.cuts)[a.rules == Rule.MODEL]])
    if not len(is_equal):
        raise WbdError(f"there are no gaps to check in {source}: give --text a file of unsegmented text")
    return Agreement(float(is_equal.mean()), len(is_equal), source)


def export_model(
    name: str,
    output_directory: Path,
    lines: Iterable[str] | None = None,
    overwrite: bool = False,
    text_file: str | None = None,
) -> Agreement:
    """Export a checkpoint, and compare the two on the start of `lines`, which come from `text_file`."""
    directory, config = find_model(name)
    if get_kind(config.backend) is not CheckpointModel:
        raise WbdError(f"{name} is already an exported or distilled model")
    require_onnxruntime()
    checkpoint = CheckpointModel(directory, config, compute_directory_fingerprint(directory))
    with open_destination(output_directory, "onnx", overwrite, InputFiles([directory, text_file])) as output:
        return _write_export(checkpoint, output, None if lines is None else _take_check_texts(lines))


def _write_export(checkpoint: CheckpointModel, output: OutputDirectory, texts: list[str] | None) -> Agreement:
    directory, config, card = checkpoint.directory, checkpoint.config, read_card(checkpoint.directory)
    with wrap_errors(f"cannot load the model in {directory}"):
        network = load_checkpoint(directory)
    if network.config.model_type not in BERT_FAMILY or network.config.hidden_act not in ACTIVATIONS:
        raise WbdError(
            f"cannot export {directory}: only {', '.join(BERT_FAMILY)} models with GELU can be exported"
        )
    tokenizer = checkpoint.read_tokenizer()
    graph = build_graph(network, tokenizer.used_ids, bool(config.pieces))
    source = "the given text"
    if texts is None:
        texts, source = _get_fallback_texts(directory, list(tokenizer.characters), config.joins_spaces)
    reference = Segmenter(FunctionModel(WindowedEncoder(TorchBackend(network), tokenizer, config), config))

    with output.stage_files() as staging_directory:
        with wrap_errors(f"cannot save {output.path}"):
            (staging_directory / GRAPH_FILE).write_bytes(graph.SerializeToString())
            shutil.copyfile(directory / TOKENIZER_FILE, staging_directory / TOKENIZER_FILE)
            values = json.loads((directory / CONFIG_FILE).read_bytes())
            values["wbd"] = replace(config, backend="onnx").to_dict()
            (staging_directory / CONFIG_FILE).write_text(json.dumps(values, indent=2), encoding="utf-8")
        agreement = _compute_agreement(
            reference, Segmenter(ExportedModel.load(staging_directory)), texts, source
        )
        if agreement.fraction < MIN_AGREEMENT:
            raise WbdError(f"nothing was written: the export agrees with {directory} on only {agreement}")
        introduction = (
            f"An int8 ONNX export of a wbd word segmenter. It makes the original's decision on {agreement}."
        )
        write_derived_card(staging_directory, card, output.path.resolve().name, "onnx", introduction)
    return agreement
