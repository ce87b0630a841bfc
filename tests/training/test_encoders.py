"""Encoder architectures, attention implementations, device selection and the Transformers pipeline."""

import json
import re
import shutil

import pytest
import torch
import toy
from huggingface_hub import ModelCard
from transformers import AutoConfig, AutoModelForMaskedLM, AutoTokenizer, TrainingArguments

from wbd import Segmenter, WbdError
from wbd.models.encoder import torch_backend
from wbd.storage.card import build_language_metadata
from wbd.text.sentence import Sentence
from wbd.training.encoder.examples import WindowDataset
from wbd.training.encoder.hyperparameters import build_training_arguments
from wbd.training.encoder.model import TrainableModel
from wbd.training.encoder.trainer import WbdTrainer
from wbd.training.options import TrainingOptions
from wbd.training.semi_supervised.masked_lm import _language_model

SENTENCES = [Sentence.from_words(words) for words in toy.generate_sentences(8, 0)]


def save_encoder(directory, model_type, **options):
    """Save a random encoder whose only tokenizer file is vocab.txt."""
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        model_type,
        vocab_size=len(toy.VOCABULARY),
        hidden_size=32,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=64,
        pad_token_id=0,
        **options,
    )
    AutoModelForMaskedLM.from_config(config).save_pretrained(directory)
    (directory / "vocab.txt").write_text("\n".join(toy.VOCABULARY), encoding="utf-8")
    return directory


@pytest.mark.parametrize(
    ("model_type", "options", "layer_count"),
    [
        ("modernbert", {}, 1),
        ("modernbert", {}, 2),
        ("deberta-v2", {"conv_kernel_size": 3, "relative_attention": True}, 2),
        ("albert", {"embedding_size": 16}, 2),
        ("roberta", {}, 2),
    ],
)
def test_architecture_trains_and_reloads(train, tmp_path, capsys, encoder, model_type, options, layer_count):
    encoder_directory = save_encoder(tmp_path / "encoder", model_type, **options)
    if model_type == "modernbert":
        AutoTokenizer.from_pretrained(encoder).save_pretrained(encoder_directory)
    (tmp_path / "raw.txt").write_text("\n".join(toy.generate_texts(60, 1)), encoding="utf-8")
    flags = "--num_layers", layer_count, "--max_steps", 40, "--unlabeled_file", tmp_path / "raw.txt"
    output_directory = tmp_path / "output"
    assert train(output_directory, "--model_name_or_path", encoder_directory, *flags)["test_f1"] > 0.9
    assert "Adapted the encoder" in capsys.readouterr().out
    assert Segmenter.from_pretrained(output_directory).segment_batch(
        toy.generate_texts(3, 2)
    ) == toy.generate_sentences(3, 2)
    trainable = TrainableModel.load(str(output_directory))
    assert trainable.model.config.num_hidden_layers == layer_count
    text = toy.generate_texts(1, 2)[0]
    token_ids = AutoTokenizer.from_pretrained(output_directory)(text)["input_ids"]
    assert token_ids[1:-1] == trainable.character_tokenizer.encode(text).tolist()


def test_encoder_without_tokenizer_files_is_rejected(tmp_path):
    (save_encoder(tmp_path, "albert") / "vocab.txt").unlink()
    with pytest.raises(WbdError, match="no tokenizer files"):
        TrainableModel.load(str(tmp_path))


@pytest.mark.parametrize(
    "overrides",
    [
        {"attn_implementation": "eager"},
        {"_attn_implementation": "eager"},
        {"attn_implementation": "flex_attention"},
        {"attn_implementation": "flash_attention_2"},
        {"attn_implementation": "eager", "output_attentions": True, "return_dict": False},
        {"is_decoder": True},
    ],
)
def test_sentences_in_a_batch_do_not_attend_to_each_other(tmp_path, overrides):
    config_path = save_encoder(tmp_path, "bert", initializer_range=0.5) / "config.json"
    config_path.write_text(json.dumps(json.loads(config_path.read_bytes()) | overrides))
    trainable = TrainableModel.load(str(tmp_path))
    dataset = WindowDataset(SENTENCES, trainable.character_tokenizer, trainable.config)
    examples = sorted(map(dataset.__getitem__, range(len(dataset))), key=lambda row: -len(row["labels"]))
    batch, first_ids = trainable.collator(examples), torch.from_numpy(examples[0]["input_ids"])
    del batch["labels"]
    for model in (trainable.model, _language_model(trainable)):
        expected = model(input_ids=first_ids[None]).logits[0]
        torch.testing.assert_close(model(**batch).logits[0, : len(first_ids)], expected, atol=1e-3, rtol=0)


def test_several_visible_gpus_do_not_enable_data_parallel(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(TrainingArguments, "n_gpu", property(lambda _: 4))
    trainable = TrainableModel.load(str(encoder))
    trainer = WbdTrainer.from_options(trainable, SENTENCES, TrainingOptions(output_dir=str(tmp_path)))
    assert trainer._wrap_model(trainer.model) is trainable.model
    assert trainer.args.train_batch_size == trainer.args.per_device_train_batch_size


@pytest.mark.parametrize(
    "message",
    ["CUDA error: no kernel image is available", "Cannot re-initialize CUDA in forked subprocess"],
)
def test_an_unusable_gpu_is_not_selected(monkeypatch, message):
    class FailingCuda(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function is torch.ones and kwargs["device"].type == "cuda":
                raise RuntimeError(message)
            return function(*args, **kwargs or {})

    with FailingCuda(), monkeypatch.context() as patch:
        patch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
        assert torch_backend.select_device().type == "cpu"
        assert build_training_arguments(TrainingOptions(), 1, 1).use_cpu


def test_an_accelerator_that_runs_a_kernel_is_selected(monkeypatch):
    accelerator = torch.device("cpu", 0)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: accelerator)
    assert torch_backend.select_device() is accelerator


def test_the_saved_tokenizer_drops_all_whitespace(checkpoint):
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    assert tokenizer.tokenize("\ufeffa\u200bb c\u3000d\x1ce\n") == list("abcde")


def test_the_card_example_preserves_long_mixed_case_text(checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(checkpoint, checkpoint.name)
    example = re.findall(r"```python\n(.*?)```", ModelCard.load(checkpoint / "README.md").text, re.DOTALL)[1]
    parts = ["iPhone", "".join(toy.generate_texts(40, 3)), "ＷｉＦｉ“İ𠮷”", "[SEP]Python"]
    namespace = {"text": " \u200b".join(parts)}
    exec(example, namespace)
    assert "".join(namespace["words"]) == "".join(parts)
    assert sum(word in toy.LEXICON for word in namespace["words"]) > 0.9 * sum(
        map(len, toy.generate_sentences(40, 3))
    )


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        ("yue", {"language": "yue"}),
        ("ZH_Hant_TW", {"language": "zh", "language_bcp47": ["zh-Hant-TW"]}),
        ("Chinese", {}),
        (None, {}),
    ],
)
def test_language_tag_is_converted_to_card_metadata(tag, expected):
    assert build_language_metadata(tag) == expected


def test_regional_language_tag_is_written_to_card(train, tmp_path):
    train(tmp_path, "--max_steps", 1, "--language", "zh-TW")
    metadata = ModelCard.load(tmp_path / "README.md").data
    assert (metadata["language"], metadata["language_bcp47"]) == ("zh", ["zh-TW"])
