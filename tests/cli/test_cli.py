"""The `wbd` command, run as a subprocess."""

import json
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import sys
import termios
import time

import pytest
import toy
from file_tree import read_tree

from wbd.cli.rendering import render_explanation, render_json

WBD_COMMAND = [sys.executable, "-m", "wbd"]
TEXTS, WORDS = toy.generate_texts(3, 1), toy.generate_sentences(3, 1)


def run_wbd(*args, stdin=b"", **options):
    result = subprocess.run([*WBD_COMMAND, *map(str, args)], input=stdin, capture_output=True, **options)
    return result.returncode, result.stdout.decode(), result.stderr.decode()


def run_shell(command, directory):
    command = command.replace("$WBD", shlex.join(WBD_COMMAND))
    return subprocess.run(command, shell=True, cwd=directory, capture_output=True, text=True)


def start_wbd(*args):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*WBD_COMMAND, *map(str, args)], **pipes)


def test_one_line_out_for_each_line_in_and_nothing_else(model):
    stdin = f"\ufeff{TEXTS[0]}\r\n\r\n \u3000\n{TEXTS[1]}\u2028{TEXTS[2]}".encode()
    expected = f"{' '.join(WORDS[0])}\n\n\n{' '.join(WORDS[1] + WORDS[2])}\n"
    assert run_wbd("segment", model, stdin=stdin, env=os.environ | {"PYTHONIOENCODING": "ascii"}) == (
        0,
        expected,
        "",
    )


def test_files_options_and_encodings(exported, tmp_path):
    for name, content in {"a": "一丁丂\n", "b": "七AB12", "words": "一丁 3 n\n"}.items():
        (tmp_path / name).write_bytes(content.encode("gbk"))
    flags = [
        "--encoding",
        "gbk",
        "--dictionary",
        "words",
        "--dictionary-encoding",
        "gbk",
        "--separator",
        "/",
        "--pattern",
        "AB..",
        "-o",
        "out",
    ]
    assert run_wbd("segment", exported, *flags, "a", "b", cwd=tmp_path)[:2] == (0, "")
    assert (tmp_path / "out").read_text(encoding="utf-8") == "一丁/丂\n七/AB12\n"


def test_json_lines_and_explanations(exported):
    record = json.loads(
        run_wbd("segment", exported, "--format", "jsonl", "--explain", stdin=" 一丁 1.5".encode())[1]
    )
    assert (record["words"], record["spans"]) == (["一", "丁", "1.5"], [[1, 2], [2, 3], [4, 7]])
    assert record["confidence"] == [record["gaps"][1]["probability"]] * 2 + [1]
    assert [gap["rule"] for gap in record["gaps"]] == [
        "whitespace",
        "model",
        *["whitespace"] * 2,
        *["number"] * 2,
    ]
    lines = run_wbd("segment", exported, "--explain", stdin=b"1.5")[1].splitlines()
    assert lines[0] == "1.5"
    assert lines[1].split()[1:] == ["join", "number", "'1'", "'.'"]


def test_a_failed_run_leaves_the_old_output(exported, tmp_path):
    (tmp_path / "in").write_bytes("一丁\n".encode() * 20000 + "患者".encode("gbk"))
    (tmp_path / "out").write_text("old")
    status, _, error = run_wbd("segment", exported, "in", "-o", "out", "--overwrite", cwd=tmp_path)
    assert (status, error.count("\n")) == (1, 1)
    assert "in:20001" in error
    assert "--encoding" in error
    assert (tmp_path / "out").read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out"}


def test_the_input_is_never_the_output(exported, tmp_path):
    (tmp_path / "in").write_text("ab")
    (tmp_path / "link").symlink_to("in")
    assert "also an input" in run_wbd("segment", exported, "in", "-o", "link", "--overwrite", cwd=tmp_path)[2]
    with (tmp_path / "in").open("a") as appended_file:
        assert (
            subprocess.run(
                [*WBD_COMMAND, "segment", exported, "in"], stdout=appended_file, cwd=tmp_path
            ).returncode
            == 1
        )
    assert (tmp_path / "in").read_text() == "ab"


@pytest.mark.parametrize(
    "redirection", ["/dev/stdout >>log", "/dev/stderr 2>>log", "/dev/fd/3 3>>log", "link 2>>log"]
)
def test_output_to_descriptor_appends(exported, tmp_path, redirection):
    (tmp_path / "log").write_text("old\n")
    (tmp_path / "link").symlink_to("/dev/stderr")
    assert run_shell(f"echo 1.5 | $WBD segment {exported} -o {redirection}", tmp_path).returncode == 0
    assert (tmp_path / "log").read_text() == "old\n1.5\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("in -o a1.txt", "exists: .*--overwrite"),
        ("-o a?.txt", "a1.txt exists"),
        ("in -o model/config.json --overwrite", "also an input"),
        ("in -o a1.txt --dictionary a1.txt --overwrite", "also an input"),
        ("in -o words/", "names a directory"),
        ("in -o words/.", "names a directory"),
        ("in -o missing/../in --overwrite", "also an input"),
        ("in -o missing/../a1.txt", "exists: .*--overwrite"),
        ("in -o x --separator $(printf '\\377')", "not valid UTF-8"),
        ("in -o x -o y", "more than once"),
        ("in >&-", "standard output is closed"),
        ("<&-", "standard input is closed"),
    ],
)
def test_unsafe_output_is_refused_and_changes_nothing(exported, tmp_path, flags, message):
    shutil.copytree(exported, tmp_path / "model")
    for name in "in", "a1.txt", "a2.txt":
        (tmp_path / name).write_text("ab")
    files = read_tree(tmp_path)
    result = run_shell(f"$WBD segment model {flags}", tmp_path)
    assert result.returncode and "Traceback" not in result.stderr
    assert re.search(message, result.stderr)
    assert read_tree(tmp_path) == files


def test_overwrite_keeps_mode_and_owner_and_needs_no_standard_output(exported, tmp_path):
    output_file = tmp_path / "out"
    output_file.write_text("old")
    output_file.chmod(0o640)
    owner = (1234, 1234) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(output_file, *owner)
    assert run_shell(f"echo 1.5 | $WBD segment {exported} -o out --overwrite >&-", tmp_path).returncode == 0
    file_stat = output_file.stat()
    assert (output_file.read_text(), file_stat.st_mode & 0o777) == ("1.5\n", 0o640)
    assert (file_stat.st_uid, file_stat.st_gid) == owner


def test_repeated_dictionaries_all_apply_and_ignore_input_encoding(exported, tmp_path):
    (tmp_path / "in").write_bytes("一丁丂七\n".encode("gbk"))
    (tmp_path / "first").write_text("一丁\n", encoding="utf-8")
    (tmp_path / "second").write_text("丂七\n", encoding="utf-8")
    flags = "--encoding", "gbk", "--dictionary", "first", "--dictionary", "second"
    _, output, log = run_wbd("segment", exported, "in", *flags, cwd=tmp_path)
    assert output == "一丁 丂七\n"
    assert "一丁丂七" in log


def test_long_line_renders_in_chunks_with_equal_content():
    result = toy.make_constant_segmenter(0.9).analyze("天地 3.5" * 3000)
    chunks = list(render_json(result, explain=True))
    record = json.loads("".join(chunks))
    assert (record["text"], record["words"]) == (result.text, result.words)
    assert list(map(tuple, record["spans"])) == result.spans
    assert len(record["confidence"]) == len(result.words)
    assert [gap["offset"] for gap in record["gaps"]] == list(range(1, len(result.text)))
    assert max(map(len, chunks)) < sum(map(len, chunks)) / 4
    lines = "".join(render_explanation(result, "/")).splitlines()
    assert (lines[0], len(lines)) == ("/".join(result.words), len(result.text))


def test_a_very_long_line_comes_out_whole(exported):
    words = [word for row in toy.generate_sentences(1000, 2) for word in row]
    assert run_wbd("segment", exported, stdin="".join(words).encode())[1] == " ".join(words) + "\n"


def test_a_closed_pipe_is_quiet(exported, tmp_path):
    (tmp_path / "in").write_text("一丁丂\n" * 50000, encoding="utf-8")
    with start_wbd("segment", exported, tmp_path / "in") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_is_quiet_and_leaves_no_file(exported, tmp_path, signal_number):
    # Tests that run in a shell's background ignore SIGINT, and the command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with start_wbd("segment", exported, "-o", tmp_path / "out") as process:
        while not list(tmp_path.glob("*/*")) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal_number)
        assert (process.stderr.read(), process.wait()) == (b"", 128 + signal_number)
    assert not list(tmp_path.iterdir())


def test_line_buffered_answers_before_the_input_ends(exported):
    with start_wbd("segment", exported, "--line-buffered") as process:
        process.stdin.write("一丁\n".encode())
        process.stdin.flush()
        assert process.stdout.readline().decode() == "一 丁\n"


def test_progress_goes_to_a_terminal_only(exported, tmp_path):
    (tmp_path / "raw.txt").write_text("一丁\n", encoding="utf-8")
    master_descriptor, slave_descriptor = pty.openpty()
    termios.tcsetwinsize(slave_descriptor, (24, 80))
    result = subprocess.run(
        [*WBD_COMMAND, "segment", exported, "raw.txt"],
        stdout=subprocess.PIPE,
        stderr=slave_descriptor,
        cwd=tmp_path,
    )
    os.close(slave_descriptor)
    assert result.stdout.decode() == "一 丁\n"
    assert b"raw.txt:   0%" in os.read(master_descriptor, 1000)
    os.close(master_descriptor)


def test_errors_are_one_line(encoder, exported):
    for args, message in [
        (["segment", encoder], "not a trained wbd model"),
        (["segment", exported, "absent.txt"], "absent.txt: no such file"),
        (["segment", exported, "--threshold", "2"], "between 0 and 1"),
    ]:
        status, output, error = run_wbd(*args)
        assert (status, output, error.count("\n")) == (1, "", 1)
        assert message in error


def test_export_reports_its_agreement(checkpoint, tmp_path):
    status, output, error = run_wbd("export", checkpoint, tmp_path / "fast")
    assert (status, error) == (0, "")
    assert "gaps in its test sentences" in output


@pytest.fixture
def run_score(tmp_path):
    files = {
        "gold": "我 也 有 茶葉\n\n江中 藥谷 也 有\n",
        "a": "我 也有 茶 葉\n江 中藥谷 也有\n",
        "b": "我 也有 茶葉\n江中 藥谷 也 有\n",
        "other": "我 也有 茶葉\n\n\n江中 藥\n",
        "short": "我 也有 茶葉\n",
        "words": "我\n也\n有\n藥谷\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    return lambda *args: run_wbd("score", "gold", *args, cwd=tmp_path)


def test_score_and_its_commonest_errors(run_score):
    result = json.loads(run_score("a", "--vocabulary", "words", "--errors", "--json")[1])
    assert (result["precision"], result["recall"], result["oov_recall"]) == (1 / 7, 1 / 8, 0)
    actual = {
        kind: [(e["count"], e["gold"], e["predicted"], e["line"]) for e in errors["commonest"]]
        for kind, errors in result["errors"].items()
    }
    assert actual == {
        "joined": [(2, "也 有", "也有", 1)],
        "split": [(1, "茶葉", "茶 葉", 1)],
        "moved": [(1, "江中 藥谷", "江 中藥谷", 3)],
    }
    assert "F1          13.33" in run_score("a")[1]


def test_two_systems_are_compared_on_what_only_one_gets(run_score):
    result = json.loads(run_score("a", "--compare", "b", "--vocabulary", "words", "--json")[1])
    totals = [
        {kind: e["total"] for kind, e in system["errors"].items()} for system in (result, result["compare"])
    ]
    assert totals == [
        {"joined": 1, "split": 1, "moved": 1, "oov": 0},
        {"joined": 0, "split": 0, "moved": 0, "oov": 2},
    ]
    assert (
        "OOV words found by this system only: 2"
        in run_score("a", "--compare", "b", "--vocabulary", "words")[1]
    )


def test_gold_and_prediction_may_differ_in_encoding_and_format(run_score, tmp_path):
    (tmp_path / "gold").write_bytes("我/r 也有/v 茶葉/n".encode("gbk"))
    flags = ["--encoding", "gbk", "--file-format", "tagged", "--predicted-encoding", "utf-8", "--json"]
    assert json.loads(run_score("short", *flags)[1])["f1"] == 1


def test_different_text_gets_no_score(run_score):
    assert run_score("other")[:2] == (1, "")
    assert "other:4 and gold:3" in run_score("other")[2]
    assert "short has 1 sentences and gold has 2" in run_score("short")[2]
