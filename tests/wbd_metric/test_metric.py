import doctest
import json
import subprocess
import sys
from pathlib import Path

import evaluate
import pytest
from mock_hub import start_mock_hub

from wbd_metric.scoring import PROTOCOLS, score

ROOT = Path(__file__).parents[2]
PREDICTIONS = [["我喜欢", "猫"], "下 雨 了", [], ["New York", "很", "大"]]
REFERENCES = ["我 喜欢 猫", ["下雨", "了"], "", ["New York", "很大"]]


@pytest.fixture
def metric(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return evaluate.load(str(ROOT / "wbd_metric"), cache_dir=str(tmp_path))


def run_python(hub, *arguments, cwd=ROOT):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, env=hub.env, capture_output=True, text=True)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_mixed_row_types_match_score_function(metric, protocol):
    result = metric.compute(
        predictions=PREDICTIONS, references=REFERENCES, vocabulary={"猫"}, protocol=protocol
    )
    assert result == score(PREDICTIONS, REFERENCES, {"猫"}, protocol)


def test_sentences_accumulate_after_empty_and_invalid_batches(metric):
    metric.add_batch(predictions=[], references=[])
    metric.add(prediction=PREDICTIONS[0], reference=REFERENCES[0])
    with pytest.raises(ValueError, match="2 predicted sentences for 1"):
        metric.add_batch(predictions=["天", "地"], references=["天"])
    with pytest.raises(TypeError, match="list of strings"):
        metric.add(prediction=[0, 1], reference="天地")
    metric.add_batch(predictions=PREDICTIONS[1:], references=REFERENCES[1:])
    assert metric.compute() == score(PREDICTIONS, REFERENCES)


def test_empty_input_is_rejected(metric):
    with pytest.raises(ValueError, match="no words to score"):
        metric.compute(predictions=[], references=[])


def test_mismatch_reports_sentence_index_and_clears_rows(metric):
    with pytest.raises(ValueError, match="sentence 2") as error_info:
        metric.compute(predictions=["天", "地"], references=["天", "人"])
    assert error_info.value.index == 1
    assert metric.compute(predictions=["天"], references=["天"])["gold_words"] == 1


def test_metric_card_example_runs_from_repository_root(monkeypatch):
    monkeypatch.chdir(ROOT)
    result = doctest.testfile(str(ROOT / "wbd_metric/README.md"), module_relative=False, encoding="utf-8")
    assert result.attempted and not result.failed


def test_pushed_space_loads_under_custom_name(tmp_path):
    load_script = (
        "import evaluate, json; metric = evaluate.load('me/word-f1');"
        f"print(json.dumps(metric.compute(predictions={PREDICTIONS}, references={REFERENCES})))"
    )
    with start_mock_hub() as hub:
        push_result = run_python(hub, "-m", "wbd_metric", "push", "me/word-f1")
        assert push_result.stdout.strip() == f"{hub.url}/spaces/me/word-f1", push_result.stderr
        assert set(hub.files("me/word-f1", "space")) == {"README.md", "scoring.py", "word-f1.py"}
        load_result = run_python(hub, "-c", load_script, cwd=tmp_path)
    assert load_result.returncode == 0, load_result.stderr
    assert json.loads(load_result.stdout) == score(PREDICTIONS, REFERENCES)


@pytest.mark.parametrize(("name", "message"), [("me/wbd_metric", "401"), ("me/scoring", "cannot be named")])
def test_push_error_reports_cause(name, message):
    with start_mock_hub() as hub:
        hub.status = 401
        result = run_python(hub, "-m", "wbd_metric", "push", name)
    assert result.returncode and message in result.stderr and "Traceback" not in result.stderr
