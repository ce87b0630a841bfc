"""`wbd score`: which files it rejects, and which flag each error suggests."""

import json
import subprocess
import sys

import pytest

GOLD = "我 喜欢 小猫\n今天 下雨\n"
BAR_SEPARATED = GOLD.replace(" ", "|")


@pytest.fixture
def run_score(tmp_path):
    def run_score(*flags, **contents):
        for name, content in ({"gold": GOLD, "predicted": GOLD} | contents).items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        command = [sys.executable, "-m", "wbd", "score", "gold", "predicted", "--json", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    return run_score


def test_only_predictions_may_be_unsegmented(run_score):
    unsegmented = GOLD.replace(" ", "")
    result = run_score(gold=unsegmented)
    assert (result.returncode, result.stdout) == (1, "")
    assert "gold:1: not segmented" in result.stderr
    assert json.loads(run_score(predicted=unsegmented).stdout)["f1"] == 0
    assert json.loads(run_score("--file-format", "words", gold=unsegmented).stdout)["f1"] == 0


@pytest.mark.parametrize(
    ("name", "content", "flag"),
    [
        ("gold", GOLD.encode("gbk"), "--encoding"),
        ("gold", BAR_SEPARATED, "--file-format"),
        ("predicted", GOLD.encode("gbk"), "--predicted-encoding"),
        ("predicted", BAR_SEPARATED, "--predicted-format"),
        ("known", GOLD.encode("gbk"), "--vocabulary-encoding"),
        ("known", BAR_SEPARATED, "--vocabulary-format"),
    ],
)
def test_error_names_only_the_flag_for_its_file(run_score, name, content, flag):
    message = run_score("--vocabulary", "known", **{"known": GOLD, name: content}).stderr
    assert f"{name}:1: " in message
    assert {word for word in message.split() if word.startswith("--")} == {flag}


def test_encoding_does_not_apply_to_the_vocabulary(run_score):
    encoded = GOLD.encode("gbk")
    flags = ["--encoding", "gbk", "--vocabulary", "known"]
    result = run_score(*flags, gold=encoded, predicted=encoded, known="喜欢\n小猫\n今天\n下雨\n")
    assert json.loads(result.stdout)["oov_rate"] == 1 / 5


def test_utf8_predictions_decoded_as_gbk_get_encoding_hint(run_score):
    result = run_score("--encoding", "gbk", gold="今天 下雨".encode("gbk"), predicted="今天 下雨")
    assert "predicted was read as gbk: if that is wrong, pass --predicted-encoding" in result.stderr
