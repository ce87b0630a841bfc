import shutil

import numpy as np
import pytest
import torch
import toy
from transformers import AutoModelForTokenClassification, BertConfig, XLMRobertaConfig

from wbd import Segmenter, WbdError
from wbd.export import exporter
from wbd.export.exporter import export_model
from wbd.export.graph import build_graph, quantize_weight
from wbd.models.encoder.onnx_backend import OnnxBackend, require_onnxruntime
from wbd.models.encoder.torch_backend import TorchBackend


@pytest.mark.parametrize(
    ("config_class", "activation"), [(BertConfig, "gelu"), (XLMRobertaConfig, "gelu_new")]
)
def test_graph_logits_match_model_and_are_independent_of_batch(config_class, activation):
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 96}
    config = config_class(vocab_size=50, pad_token_id=1, hidden_act=activation, num_labels=4, **sizes)
    model = AutoModelForTokenClassification.from_config(config)
    for parameter in model.parameters():
        parameter.data += torch.randn_like(parameter) * 0.1
    backend = OnnxBackend(
        require_onnxruntime().InferenceSession(build_graph(model, [1, *range(10, 50)]).SerializeToString())
    )
    ids, lengths = np.random.default_rng(0).integers(10, 50, (3, 20)), np.array([20, 7, 13])
    token_mask = np.arange(20) < lengths[:, None]
    ids[~token_mask] = 1
    expected, actual = TorchBackend(model)(ids, lengths)[token_mask], backend(ids, lengths)
    assert np.abs(actual[token_mask] - expected).max() < 0.1 * expected.std()
    np.testing.assert_allclose(backend(ids[1:2, :7], lengths[1:2])[0], actual[1, :7], atol=0.02)


def test_quantized_weight_pairs_cannot_overflow_int16():
    weight = np.random.default_rng(0).normal(size=(64, 300)).astype(np.float32)
    levels, scales = quantize_weight(weight)
    pairs = levels.astype(int).reshape(32, 2, -1)
    assert 255 * max(np.maximum(sign * pairs, 0).sum(axis=1).max() for sign in (1, -1)) < 2**15
    assert (np.abs(levels * scales - weight) <= 0.501 * scales).all()
    assert np.abs(levels).max() > 100


def test_agreement_is_measured_and_card_keeps_license(checkpoint, tmp_path):
    texts = toy.generate_texts(20, 5)
    agreement = export_model(str(checkpoint), tmp_path / "export", texts)
    assert agreement.fraction > 0.99
    assert agreement.gaps == sum(len(text) - 1 for text in texts)
    card = (tmp_path / "export" / "README.md").read_text()
    assert str(agreement) in card
    assert "Data and terms" in card
    assert {path.name for path in tmp_path.rglob("*")} == {
        "export",
        "README.md",
        "config.json",
        "model.onnx",
        "tokenizer.json",
        "wbd_manifest.json",
    }


def test_agreement_uses_random_characters_without_test_predictions(checkpoint, tmp_path):
    model_directory = shutil.copytree(checkpoint, tmp_path / "model", ignore=shutil.ignore_patterns("*.txt"))
    assert export_model(str(model_directory), tmp_path / "export").source == "random characters"


def test_low_agreement_export_is_discarded(checkpoint, tmp_path, monkeypatch):
    def build_inverted_graph(model, used_ids, uses_subwords):
        model.classifier.weight.data *= -1
        graph = build_graph(model, used_ids)
        model.classifier.weight.data *= -1
        return graph

    monkeypatch.setattr(exporter, "build_graph", build_inverted_graph)
    with pytest.raises(WbdError, match="nothing was written"):
        export_model(str(checkpoint), tmp_path / "export")
    assert not list(tmp_path.iterdir())


def test_only_existing_export_is_replaced_and_only_with_overwrite(checkpoint, exported, tmp_path):
    with pytest.raises(WbdError, match="is not a model of this kind"):
        export_model(str(checkpoint), checkpoint, overwrite=True)
    with pytest.raises(WbdError, match="already an exported or"):
        export_model(str(exported), tmp_path / "again")
    model_directory = shutil.copytree(exported, tmp_path / "export")
    (model_directory / "model.onnx").write_bytes(b"old")
    with pytest.raises(WbdError, match="--overwrite"):
        export_model(str(checkpoint), model_directory)
    (model_directory / "notes.txt").write_text("mine")
    export_model(str(checkpoint), model_directory, overwrite=True)
    assert (model_directory / "notes.txt").read_text() == "mine"
    assert Segmenter.from_pretrained(model_directory).segment("一丁") == ["一", "丁"]
