"""run_wbd.py, in-process, on the tiny encoder."""

import json
import shutil

import pytest
import torch
import toy
from datasets import Dataset, DatasetDict
from huggingface_hub import ModelCard
from peft import PeftModel
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    DistilBertConfig,
    DistilBertModel,
    pipeline,
)

import run_wbd
from wbd import Segmenter, WbdError
from wbd.cli.process import exit_on_user_error
from wbd.cli.trainer_arguments import parse_arguments
from wbd.export.exporter import export_model
from wbd.training.encoder.trainer import WbdTrainer


def read_json(path):
    return json.loads(path.read_text())


def test_model_converges_and_card_reports_metrics(checkpoint):
    results = read_json(checkpoint / "all_results.json")
    assert min(results["test_f1"], results["test_precision"], results["test_recall"]) > 0.98
    assert results["test_oov_recall"] is None
    assert results["test_gold_words"] + results["train_words"] == sum(
        map(len, toy.generate_sentences(400, 0))
    )
    card = ModelCard.load(checkpoint / "README.md")
    assert {r.metric_type: r.metric_value for r in card.data.eval_results}["f1"] == round(
        results["test_f1"], 4
    )
    assert "held out from the training data" in card.text
    assert str(checkpoint.parent) not in str(card)
    assert not [path for path in checkpoint.iterdir() if path.is_dir() or path.suffix == ".bin"]


def test_untrained_model_has_low_f1(train, tmp_path):
    flags = "--learning_rate", "1e-6", "--max_steps", "1", "--recipe", "paper"
    assert train(tmp_path, *flags)["test_f1"] < 0.6


def test_overlap_with_test_file_is_removed_and_reported(train, corpus, tmp_path, capsys):
    test_file = toy.write_corpus(tmp_path / "test.txt", toy.generate_sentences(400, 0)[:7])
    results = train(tmp_path / "out", "--max_steps", 2, "--test_file", test_file)
    assert (results["overlap"], results["test_sentences"]) == (7, 7)
    assert "7 training sentences are also in the test" in capsys.readouterr().out
    with pytest.raises(WbdError, match="nothing to train on"):
        train(tmp_path / "other", "--test_file", corpus)


def test_transformers_pipeline_returns_words(checkpoint):
    segment = pipeline("token-classification", model=str(checkpoint), aggregation_strategy="simple")
    assert [
        [word["word"] for word in words] for words in segment(toy.generate_texts(5, 1))
    ] == toy.generate_sentences(5, 1)


def test_bmes_converges_on_lines_longer_than_max_seq_length(train, tmp_path):
    train_file = toy.write_corpus(
        tmp_path / "long.txt", [[word for row in toy.generate_sentences(300, 6) for word in row]]
    )
    test_file = toy.write_corpus(
        tmp_path / "test.txt", [[word for row in toy.generate_sentences(300, 7) for word in row]]
    )
    results = train(
        tmp_path / "out", "--scheme", "bmes", data=["--train_file", train_file, "--test_file", test_file]
    )
    assert results["test_f1"] > 0.98
    assert min(results["test_gold_words"], results["train_words"]) > 2000
    assert read_json(tmp_path / "out" / "config.json")["label2id"].keys() == set("BMES")


def test_oov_rate_uses_sampled_vocabulary(train, tmp_path):
    results = train(tmp_path, "--max_train_words", "25", "--max_steps", "2")
    training_words = set((tmp_path / "training_words.txt").read_text(encoding="utf-8").split())
    assert results["train_words"] == 25 >= len(training_words)
    assert 0.3 < results["test_oov_rate"] < 1


def test_merged_lora_weights_equal_base_model_with_adapter(train, encoder, tmp_path):
    assert train(tmp_path, "--use_lora")["test_f1"] > 0.9
    inputs = AutoTokenizer.from_pretrained(tmp_path)(toy.generate_texts(1, 1), return_tensors="pt")
    adapted = PeftModel.from_pretrained(
        AutoModelForTokenClassification.from_pretrained(encoder), tmp_path / "adapter"
    )
    merged = AutoModelForTokenClassification.from_pretrained(tmp_path)
    torch.testing.assert_close(merged(**inputs).logits, adapted(**inputs).logits, atol=1e-3, rtol=0)
    assert not (tmp_path / "adapter_config.json").exists()


def test_num_layers_truncates_encoder(train, tmp_path):
    assert train(tmp_path, "--num_layers", "1")["test_f1"] > 0.98
    assert read_json(tmp_path / "config.json")["num_hidden_layers"] == 1
    assert Segmenter.from_pretrained(tmp_path).segment("一丁") == ["一", "丁"]


def test_distilbert_encoder_converges(train, encoder, tmp_path):
    encoder_directory = shutil.copytree(encoder, tmp_path / "encoder")
    config = DistilBertConfig(vocab_size=len(toy.VOCABULARY), dim=64, n_layers=1, n_heads=2, hidden_dim=64)
    DistilBertModel(config).save_pretrained(encoder_directory)
    assert train(tmp_path / "out", "--model_name_or_path", encoder_directory)["test_f1"] > 0.98


def test_unknown_characters_get_new_embeddings(train, tmp_path, capsys):
    latin_encoder = toy.save_encoder(tmp_path / "latin", [*toy.SPECIAL, *"abc", *toy.SPARE])
    assert train(tmp_path / "out", "--model_name_or_path", latin_encoder)["test_f1"] > 0.98
    assert "90 characters get new embeddings" in (output := capsys.readouterr().out)
    assert "xlm-roberta-base" in output
    export_model(str(tmp_path / "out"), tmp_path / "export")
    assert Segmenter.from_pretrained(tmp_path / "export").segment_batch(
        toy.generate_texts(5, 1)
    ) == toy.generate_sentences(5, 1)


def test_fine_tuned_model_is_evaluated_without_training(train, checkpoint, tmp_path):
    test_file = toy.write_corpus(
        tmp_path / "test.txt", [*toy.generate_sentences(30, 7), ["新词", *toy.HAN[:3]]]
    )
    results = train(tmp_path / "out", "--model_name_or_path", checkpoint, data=["--test_file", test_file])
    assert results["test_f1"] > 0.95
    assert results["test_oov_words"] == 1
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "all_results.json",
        "test_predictions.txt",
        "wbd_manifest.json",
    }
    predicted = (tmp_path / "out" / "test_predictions.txt").read_text(encoding="utf-8").splitlines()
    texts = [line.replace(" ", "") for line in predicted]
    assert [line.split() for line in predicted] == Segmenter.from_pretrained(checkpoint).segment_batch(texts)


def test_warm_start_keeps_head_and_data_terms(train, checkpoint, tmp_path):
    flags = ["--max_steps", "2", "--learning_rate", "1e-9", "--max_train_words", "9", "--data_terms", "CC0"]
    results = train(tmp_path, "--model_name_or_path", checkpoint, *flags)
    assert results["test_f1"] > 0.98
    assert results["test_oov_words"] == 0
    card = (tmp_path / "README.md").read_text()
    assert "Terms: Not stated" in card
    assert "an earlier run may have trained on them" in card
    assert "9 words. Terms: CC0" in card


def test_validation_selects_best_checkpoint(train, tmp_path):
    validation = toy.write_corpus(tmp_path / "dev.txt", toy.generate_sentences(20, 8))
    flags = [
        "--validation_file",
        validation,
        "--load_best_model_at_end",
        "--eval_strategy",
        "steps",
        "--eval_steps",
        "20",
    ]
    results = train(tmp_path / "out", *flags)
    assert results["eval_f1"] == results["test_f1"] > 0.98


@pytest.mark.parametrize("dataset_format", ["saved", "files"])
def test_dataset_directory_is_loaded(train, tmp_path, dataset_format):
    splits = DatasetDict(
        {
            name: Dataset.from_dict({"words": toy.generate_sentences(n, n)})
            for name, n in (("train", 200), ("test", 9))
        }
    )
    if dataset_format == "saved":
        splits.save_to_disk(tmp_path / "data")
    else:
        for name, rows in splits.items():
            rows.to_parquet(tmp_path / "data" / f"{name}.parquet")
    results = train(tmp_path / "out", data=["--dataset_name", tmp_path / "data"])
    assert (results["test_sentences"], results["test_f1"] > 0.98) == (9, True)


def test_run_without_data_reports_defaults_and_numbers_output_directories(
    encoder, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        run_wbd.main(["--model_name_or_path", str(encoder), "--max_steps", "2"])
    output = capsys.readouterr().out
    for part in ("uses hkcancor", "Training on 3,000 words", "does not know", "OOV recall", "  gold  "):
        assert part in output
    assert sorted(path.name for path in tmp_path.glob("outputs/*")) == ["hkcancor-wbd", "hkcancor-wbd-2"]
    assert "Terms: CC BY" in (tmp_path / "outputs/hkcancor-wbd/README.md").read_text()


@pytest.mark.parametrize("extra_flags", [[], ["--use_lora"]])
def test_resumed_run_gives_identical_weights(train, tmp_path, monkeypatch, capsys, extra_flags):
    flags = ["--max_steps", "20", *extra_flags]
    train(tmp_path / "whole", *flags)
    training_step = WbdTrainer.training_step

    def interrupt_step(self, *args):
        if self.state.global_step == 14:
            raise KeyboardInterrupt
        return training_step(self, *args)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(WbdTrainer, "training_step", interrupt_step)
        train(tmp_path / "out", *flags)
    with pytest.raises(WbdError, match="no finished model"):
        Segmenter.from_pretrained(tmp_path / "out")
    with pytest.raises(WbdError, match=r"another run \(it differs in learning_rate\)"):
        train(tmp_path / "out", *flags, "--learning_rate", "1e-5")
    (tmp_path / "out" / "checkpoint-15").mkdir()  # Simulates SIGKILL during a save.
    train(tmp_path / "out", *flags)
    assert "checkpoint-10." in capsys.readouterr().out
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "out")}) == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--train_file", "raw.txt"], r"raw\.txt.*segmented"),
        (["--train_file", "gbk.txt"], r"gbk\.txt:1: .*--encoding"),
        (["--train_file", "absent.txt"], r"absent\.txt"),
        (["--dataset_name", "hkc"], "one of .*hkcc"),
        (["--dataset_name", "hkcc", "--train_file", "raw.txt"], "not both"),
        (["--max_train_words", "0"], "at least 1"),
        (["--dataset_name", "hkcancor_bmes", "--scheme", "wbd"], "bmes view"),
        (["--eval_on_start"], "needs --validation_file"),
        (["--metric_for_best_model", "loss"], "must be one of"),
        (["--per_device_train_batch_size", "0"], "at least 1"),
        (["--learning_rate", "nan"], "at least 0"),
        (["--bf16", "--fp16"], "At most one"),
        (["--test_file", "a.txt", "--test_file=b.txt"], "--test_file .*more than once"),
        (["--unlabeled_file", "a.txt", "--unlabeled-file", "b.txt"], "more than once"),
        (["--scheme", "bio"], "invalid choice"),
        (["--learning_rat", "1"], "unrecognized"),
        (["--test_file", "gbk.txt", "--encoding", "gbk", "--do_train"], "nothing to train on"),
    ],
)
def test_invalid_input_is_rejected_before_model_loads(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "raw.txt").write_text("\n".join(toy.generate_texts(50, 0)), encoding="utf-8")
    (tmp_path / "gbk.txt").write_bytes("患者 发热 三 天\n".encode("gbk"))
    with pytest.raises(WbdError, match=message):
        run_wbd.main(["--model_name_or_path", "./no/such/model", *flags])
    assert not (tmp_path / "outputs").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--max_steps", "-1", "--num_train_epochs", "0"], "no training step"),
        (["--max_steps", "5", "--adam_epsilon", "0"], "diverged"),
    ],
)
def test_failed_run_saves_no_model(train, tmp_path, flags, message):
    with pytest.raises(WbdError, match=message):
        train(tmp_path, *flags)
    assert not (tmp_path / "config.json").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--lr_scheduler_type", "cosine_with_min_lr"], "scheduler.*min_lr"),
        (["--lr_scheduler_type", "cosine", "--lr_scheduler_kwargs", '{"cycles": 1}'], "scheduler.*cycles"),
        (["--adam_beta1", "2"], "optimizer.*beta"),
        (["--optim", "galore_adamw"], "optimizer.*(?i:galore)"),
    ],
)
def test_invalid_optimizer_or_scheduler_is_rejected_before_model_loads(train, tmp_path, flags, message):
    with pytest.raises(WbdError, match=message) as error:
        train(tmp_path / "out", "--model_name_or_path", "./no/such/model", *flags)
    assert "\n" not in str(error.value)
    assert not (tmp_path / "out").exists()


def test_bug_during_training_keeps_its_traceback(train, tmp_path, monkeypatch):
    def divide_by_zero(*_, **__):
        return 1 / 0

    monkeypatch.setattr(WbdTrainer, "compute_loss", divide_by_zero)
    with pytest.raises(ZeroDivisionError) as error, exit_on_user_error("run_wbd"):
        train(tmp_path)
    assert error.traceback[-1].name == "divide_by_zero"
    assert not (tmp_path / "config.json").exists()


def test_dataset_name_suffix_sets_scheme(train, tmp_path):
    train(tmp_path, "--max_steps", "2", "--max_train_words", "99", data=["--dataset_name", "hkcancor_bmes"])
    assert read_json(tmp_path / "config.json")["wbd"]["scheme"] == "bmes"


def test_evaluation_of_pretrained_encoder_is_rejected(train, corpus, tmp_path):
    with pytest.raises(WbdError, match="not a trained wbd model"):
        train(tmp_path, data=["--test_file", corpus])


def test_json_config_counts_as_explicit_flags(tmp_path):
    config = {
        "scheme": "bmes",
        "use_lora": True,
        "max_train_words": 5,
        "learning_rate": 5e-5,
        "seed": 1,
        "bf16": False,
    }
    (tmp_path / "run.json").write_text(json.dumps(config), encoding="utf-8-sig")
    _, options = parse_arguments([str(tmp_path / "run.json"), "--seed", "2"], run_wbd.SourceArguments)
    assert (options.scheme, options.use_lora, options.max_train_words) == ("bmes", True, 5)
    assert options.explicit_arguments == {"learning_rate": 5e-5, "seed": 2, "bf16": False}
