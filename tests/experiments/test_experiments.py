"""The grid, its baselines and its report, on the toy language."""

import json
from dataclasses import replace
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest
import strategies
import torch
import toy
from hypothesis import given
from mock_hub import serve

import run_wbd
from experiments import chat, runner, teaching
from experiments.baselines import segment_by_maximum_matching
from experiments.configurations import BASELINES, PARTS, ExperimentConfig, Grid, configure_training
from experiments.grid import run_experiments
from experiments.notebook import NotebookTrainer
from experiments.paper import CORPORA, PROMPT
from experiments.plots import plot_learning_curves
from experiments.records import RESULTS_PATH, compute_scores, read_records
from experiments.report import PAGES, SECTIONS, render_sections
from experiments.summary import Results, bootstrap_difference, interpolate_word_count
from wbd import WbdError
from wbd.data.sampling import count_gaps
from wbd.distillation import distiller
from wbd.text.formats import read_sentences
from wbd.text.sentence import Sentence, merge_sentences
from wbd.training.encoder.model import TrainableModel
from wbd.training.options import TrainingOptions


@pytest.fixture
def run_grid(tmp_path, monkeypatch):
    """Return a function that runs experiments on the toy corpus (msr fails to load) and returns records."""
    loaded_splits = []

    def load_split(name, split):
        loaded_splits.append((name, split))
        if name == "msr":
            raise WbdError("no msr here")
        return list(
            map(Sentence.from_words, toy.generate_sentences(200 if split == "train" else 60, len(split)))
        )

    def run_configs(*configs, endpoint=None):
        run_experiments(
            configs, runner.Runner(tmp_path / "work", endpoint=endpoint), tmp_path / "results.jsonl"
        )
        return read_records(tmp_path / "results.jsonl")

    monkeypatch.setattr(runner, "load_split", load_split)
    run_configs.loaded_splits, run_configs.results_path = loaded_splits, tmp_path / "results.jsonl"
    return run_configs


def test_grid_resumes_loads_each_split_once_and_records_no_text(run_grid, capsys):
    configs = [ExperimentConfig(system, "hkcc", 1000) for system in BASELINES]
    records = run_grid(ExperimentConfig("jieba", "msr"), *configs[:3])
    assert "not run  jieba-msr-42: no msr here" in capsys.readouterr().out
    assert list(records) == configs[:3]
    assert len(run_grid.loaded_splits) == len(set(run_grid.loaded_splits))
    run_grid.results_path.write_bytes(
        run_grid.results_path.read_bytes()[:-40]
    )  # Simulates SIGKILL during a write.
    records = run_grid(*configs)
    assert capsys.readouterr().out.count("done ") == 2
    f1 = [records[config]["tests"]["hkcc"]["sighan"]["f1"] for config in configs]
    assert f1[0] < 0.3 < 0.95 < min(f1[1], f1[3])
    assert not set(json.dumps([*records.values()], ensure_ascii=False)) & set(toy.HAN)


def test_experiment_metrics_equal_those_of_run_wbd(run_grid, encoder, tmp_path):
    config = ExperimentConfig("bmes", "hkcc", 300, 7, "plain", str(encoder))
    metrics = run_grid(config)[config]["tests"]["hkcc"]["sighan"]
    files = [
        toy.write_corpus(tmp_path / name, toy.generate_sentences(n, len(name)))
        for name, n in (("train", 200), ("test", 60))
    ]
    argv = [
        "--model_name_or_path",
        encoder,
        "--train_file",
        files[0],
        "--test_file",
        files[1],
        "--scheme",
        "bmes",
    ]
    argv += ["--max_train_words", 300, "--seed", 7, "--output_dir", tmp_path / "out"]
    run_wbd.main(list(map(str, argv)))
    results = json.loads((tmp_path / "out" / "all_results.json").read_text())
    assert metrics == pytest.approx({name: results[f"test_{name}"] for name in metrics}, abs=1e-6)


def test_transfer_and_error_analysis_are_rendered_in_tables(run_grid, encoder, tmp_path):
    configs = [replace(config, model=str(encoder)) for config in Grid(seeds=(1,), news_words=200).errors()]
    results = Results(run_grid(*configs))
    assert set(results.records[configs[0]]["tests"]) == {*CORPORA, "hkcc50", "hkcc+opencc", "evahan+opencc"}
    for section in ("table6_f1", "differences", "errors"):
        assert "not run" not in SECTIONS[section](results).splitlines()[2]
    assert SECTIONS["table5_plain_f1"](results).count("not run") == 16 * 6
    plot_learning_curves(results, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_simulated_annotator_uses_gold_labels(run_grid, checkpoint, monkeypatch):
    monkeypatch.setattr(teaching, "QUESTIONS", 10)
    config = ExperimentConfig("questions", "hkcc", 50, 42, "plain", str(checkpoint))
    records = run_grid(config, final_config := replace(config, system="questions+raw_text"))
    assert list(records[config]["tests"]) == [f"{count} answers" for count in range(0, 50, 10)]
    assert records[final_config]["tests"]["self-training"]["sighan"]["f1"] > 0.95
    answers = read_sentences(next(run_grid.results_path.parent.rglob("answers.txt")), partial=True)
    gold = {s.text: s for s in runner.load_split("hkcc", "train")}
    assert count_gaps(answers) == 40
    assert all(merge_sentences([gold[s.text], s]) == [gold[s.text]] for s in answers)


def test_distillation_result_is_rendered_in_table(run_grid, encoder, monkeypatch):
    monkeypatch.setattr(distiller, "MIN_CHARACTERS", 100)
    config = ExperimentConfig("distill", "weibo", 300, 42, "plain", str(encoder))
    record = run_grid(config)[config]
    results = Results({configure_training("distill", "weibo", 3000, 42): record})
    assert f"| Small model | {100 * record['tests']['small']['sighan']['f1']:.2f} |" in SECTIONS["distill"](
        results
    )


def test_full_grid_covers_tables_5_and_6():
    configs = {part: set(getattr(Grid(), part)()) for part in PARTS}
    assert (len(configs["table5"]), len(configs["table6"])) == (5 * 8 * 2 * 2 * 3, 2 * 2 * 3)


def test_notebook_sampled_padding_loss_equals_full_padding_loss(encoder, tmp_path):
    trainable = TrainableModel.load(str(encoder))
    torch.manual_seed(0)
    sentences = list(map(Sentence.from_words, toy.generate_sentences(12, 0)))
    options = TrainingOptions(recipe="paper", output_dir=str(tmp_path), use_cpu=True, head_init_std=0.3)
    trainer = NotebookTrainer.from_options(trainable, sentences, options)
    model = trainable.model.eval()
    padded = trainable.tokenizer([s.text for s in sentences], padding="max_length", return_tensors="pt")
    labels = torch.tensor([[*s.gaps, 1] + [0] * (64 - len(s.text)) for s in sentences])
    batch = trainer.data_collator(trainer.train_dataset)
    with torch.no_grad():
        mean_loss = np.mean([trainer.compute_loss(model, batch).item() for _ in range(200)])
        assert mean_loss == pytest.approx(model(**padded, labels=labels).loss.item(), rel=0.03)


def test_maximum_matching_selects_longest_word():
    train = [Sentence.from_words(["研究", "研究生", "生命"])]
    assert segment_by_maximum_matching(train, ["研究生命研究"]) == [["研究生", "命", "研究"]]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ("我哋 去 旅行", ["我哋", "去", "旅行"]),
        ("Sure! 我們 去 旅行 。", ["我哋", "去", "旅行"]),
        ("我哋 旅行", ["我哋", "去", "旅行"]),
        ("I cannot help.", ["我哋去旅行"]),
        ("", ["我哋去旅行"]),
    ],
)
def test_reply_is_aligned_to_input_text(reply, words):
    assert chat.align_reply(reply, "我哋去旅行") == words


@given(strategies.text, strategies.words)
def test_alignment_preserves_text_for_any_reply(reply, words):
    assert "".join(chat.align_reply(reply, "".join(words))) == "".join(words)
    assert chat.align_reply(" ".join(words), "".join(words)) == words


def test_all_chat_replies_are_evaluated_and_altered_ones_counted(run_grid):
    requests = []

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            text = requests[-1]["messages"][-1]["content"].removeprefix(PROMPT)
            reply = " ".join(text) if len(requests) % 5 else "No."
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": reply}}]}).encode())

    config = ExperimentConfig("chat", "hkcc", model="toy", variant="few-shot")
    with serve(Endpoint) as url:
        run_grid(config, endpoint=url)
        run_grid.results_path.unlink()
        record = run_grid(config, endpoint=url)[config]
    assert len(requests) == 50
    assert (record["changed_replies"], record["tests"]["hkcc50"]["sighan"]["sentences"]) == (10, 50)
    assert {len(request["messages"]) for request in requests} == {2 * chat.EXAMPLE_COUNT + 1}


def test_the_bootstrap_is_paired():
    gold = toy.generate_sentences(200, 0)
    noisy = [list("".join(words)) if index % 20 < 9 else words for index, words in enumerate(gold)]
    better = [words if index % 20 == 0 else noisy[index] for index, words in enumerate(gold)]
    better_scores, noisy_scores = ({1: compute_scores(rows, gold, None)} for rows in (better, noisy))
    assert bootstrap_difference([better_scores], [better_scores]) == (0, 0, 0)
    difference, low, high = bootstrap_difference([better_scores], [noisy_scores])
    assert difference == pytest.approx(
        100 * (better_scores[1]["sighan"]["f1"] - noisy_scores[1]["sighan"]["f1"]), abs=1e-3
    )
    assert 0 < low < difference < high
    assert bootstrap_difference([better_scores], [{2: noisy_scores[1]}]) is None


def test_word_count_for_target_f1_is_interpolated():
    curve = {100: [50], 10000: [60, 80]}
    assert [interpolate_word_count(curve, target) for target in (40, 60, 71)] == [
        0,
        pytest.approx(1000),
        float("inf"),
    ]


def test_published_tables_match_records():
    page = "".join(path.read_text(encoding="utf-8") for path in PAGES)
    assert all(f"<!-- {name} -->" in page for name in SECTIONS)
    assert render_sections(page, Results(read_records(RESULTS_PATH))) == page
