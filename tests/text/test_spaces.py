"""Words that contain spaces, in a synthetic language with a space after every syllable."""

import json
import subprocess
import sys
from itertools import pairwise

import pytest
import strategies
import toy
from distilling import distill_directory
from hypothesis import given
from synchronous_trainer import SynchronousTrainer

from wbd import Segmenter, WbdError
from wbd.annotation.project import Project
from wbd.annotation.session import AnnotationSession
from wbd.export.exporter import export_model
from wbd.text import kytea
from wbd.text.formats import numbered_sentences, read_sentences
from wbd.text.sentence import BOUNDARY, NON_BOUNDARY, UNKNOWN, Sentence
from wbd.text.spaces import count_spaces
from wbd.text.whitespace import split_on_whitespace, strip_whitespace


def generate_spaced_sentences(count, seed):
    return [[" ".join(word) for word in words] for words in toy.generate_sentences(count, seed)]


def write_rows(path, rows, format_row=lambda words: json.dumps({"words": words})):
    path.write_text("".join(f"{format_row(words)}\n" for words in rows), encoding="utf-8")
    return path


def format_conllu(words):
    rows = (f"{index}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t_\n" for index, word in enumerate(words, 1))
    return f"# text = {' '.join(words)}\n{''.join(rows)}"


def run_wbd(*arguments):
    command = [sys.executable, "-m", "wbd", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


@pytest.fixture(scope="module")
def workspace(train, tmp_path_factory):
    workspace = tmp_path_factory.mktemp("syllables")
    write_rows(workspace / "raw.txt", generate_spaced_sentences(600, 11), " ".join)
    train(
        workspace / "checkpoint",
        data=("--train_file", write_rows(workspace / "train", generate_spaced_sentences(400, 0))),
    )
    export_model(str(workspace / "checkpoint"), workspace / "export")
    distill_directory(
        workspace / "export", workspace / "small", list(map(" ".join, generate_spaced_sentences(600, 11)))
    )
    return workspace


@pytest.mark.parametrize("model_kind", ["checkpoint", "export", "small"])
def test_every_model_kind_joins_syllables(workspace, model_kind):
    gold, segmenter = generate_spaced_sentences(20, 5), Segmenter.from_pretrained(workspace / model_kind)
    texts = list(map(" ".join, gold))
    assert segmenter.segment_batch(texts) == [result.words for result in segmenter.stream(texts)] == gold
    assert segmenter.spaced(texts[0]) == "\t".join(gold[0])


def test_bmes_model_joins_syllables(train, workspace, tmp_path):
    assert train(tmp_path, "--scheme", "bmes", data=("--train_file", workspace / "train"))["test_f1"] > 0.95


def test_commands_read_each_others_output(workspace, tmp_path):
    gold = write_rows(tmp_path / "gold", generate_spaced_sentences(600, 11), format_conllu)
    run_wbd("segment", workspace / "small", workspace / "raw.txt", "-o", tmp_path / "predicted")
    assert json.loads(run_wbd("score", gold, tmp_path / "predicted", "--json"))["f1"] > 0.99
    assert json.loads(run_wbd("score", gold, workspace / "raw.txt", "--json"))["f1"] < 0.3
    questions = run_wbd("ask", workspace / "export", workspace / "raw.txt", "-n", 20).splitlines()
    assert [count_spaces([kytea.parse_line(line.replace("?", "-"))]) for line in questions] == [(1, 0)] * 20


@pytest.mark.parametrize(
    ("format_row", "file_format"),
    [
        (format_conllu, "auto"),
        (lambda words: format_conllu(words).partition("\n")[2], "auto"),
        (lambda words: json.dumps({"text": " ".join(words), "words": words}), "auto"),
        ("\t".join, "tabbed"),
    ],
)
def test_every_format_preserves_original_text(tmp_path, format_row, file_format):
    gold = generate_spaced_sentences(30, 1)
    sentences = read_sentences(write_rows(tmp_path / "file", gold, format_row), file_format=file_format)
    assert [(s.text, s.words) for s in sentences] == [(" ".join(words), words) for words in gold]


def test_mixed_tabs_and_spaces_require_explicit_format(tmp_path):
    with pytest.raises(WbdError, match="--file_format tabbed"):
        read_sentences(write_rows(tmp_path / "file", generate_spaced_sentences(30, 1), "\t".join))


def test_rare_internal_spaces_do_not_enable_joins_spaces(train, tmp_path, capsys):
    rows = [
        [*words, "a b"] if index < 30 else words for index, words in enumerate(toy.generate_sentences(400, 0))
    ]
    train(tmp_path / "model", data=("--train_file", write_rows(tmp_path / "train", rows)))
    assert "will cut at every space" in capsys.readouterr().out
    assert Segmenter.from_pretrained(tmp_path / "model").segment("a b") == ["a", "b"]


@given(strategies.text)
def test_only_single_spaces_are_joined_and_text_is_preserved(text):
    for probability in (0, 1):
        segmenter = toy.make_constant_segmenter(probability, joins_spaces=True)
        result = segmenter.analyze(text)
        assert result.words == segmenter.segment(text)
        edges = [0, *(edge for span in result.spans for edge in span), len(text)]
        assert not strip_whitespace("".join(text[a:b] for a, b in list(pairwise(edges))[::2]))
        for word in result.words:
            assert word == strip_whitespace(word) and len(word.splitlines()) == 1 and "\t" not in word
            assert len(word) == len(" ".join(split_on_whitespace(word)))


def test_rules_force_boundaries_at_spaces():
    segmenter = toy.make_constant_segmenter(0, ["cd"], joins_spaces=True)
    assert segmenter.segment("a b cd e f www.a.org g  h") == ["a b", "cd", "e f", "www.a.org", "g", "h"]
    assert segmenter.gap_probabilities("a b\tc") == pytest.approx([0, 0, 1, 1], abs=1e-30)


@pytest.mark.parametrize(
    ("line", "gaps"),
    [
        (r"a \ -b c", [NON_BOUNDARY, NON_BOUNDARY, UNKNOWN]),
        (r"a|\ -b c", [BOUNDARY, BOUNDARY, UNKNOWN]),
        (r"a \  b c", [UNKNOWN] * 3),
        (r"a \  b-c", [BOUNDARY, BOUNDARY, NON_BOUNDARY]),
        (r"a-\ -\ -b", [BOUNDARY] * 3),
    ],
)
def test_kytea_space_gaps_share_one_label(line, gaps):
    assert list(kytea.parse_line(line).gaps) == gaps


def test_annotation_session_queries_spaces_and_stores_labels(workspace, tmp_path):
    gold = {" ".join(words): words for words in generate_spaced_sentences(120, 7)}
    project = Project.from_corpora(tmp_path, str(workspace / "checkpoint"), None, [], list(gold))
    project.save()
    session = AnnotationSession(project, SynchronousTrainer(tmp_path), has_model=True, joins_spaces=True)
    session.poll_training()
    question = session.get_view()["question"]
    assert question["characters"][question["gap"]] == " " and question["fixed"][question["gap"] - 1]
    session.apply_action("join", {})
    text = "".join(session.get_view()["question"]["characters"])
    session.apply_action("accept", {})
    first, second = project.get_training_sentences(project.load_answers())
    assert (count_spaces([first]), first.known_gap_count) == ((1, 0), 2)
    assert second == Sentence.from_words([part for word in gold[text] for part in (" ", word)][1:])
    session.start_retraining()
    assert "Words can contain spaces" in session.get_status()["notes"][0]


def test_joins_spaces_flag_overrides_detection(train, tmp_path):
    rows = [
        [*words, "a b", " ", "c"] if index < 20 else words
        for index, words in enumerate(toy.generate_sentences(400, 0))
    ]
    data = "--train_file", write_rows(tmp_path / "train", rows)
    for name, flags in (("default", []), ("explicit", ["--joins_spaces", "true"])):
        train(tmp_path / name, "--max_steps", 1, *flags, data=data)
    assert [Segmenter.from_pretrained(tmp_path / name).separator for name in ("default", "explicit")] == [
        " ",
        "\t",
    ]


def test_small_file_restores_spaces_unless_text_is_given(tmp_path):
    words = ["học sinh", "."]
    lines = {
        json.dumps({"words": words}): "học sinh .",
        json.dumps({"words": ["học\xa0sinh", "."]}): "học\xa0sinh .",
        json.dumps({"words": words, "text": "học sinh."}): "học sinh.",
        format_conllu(words).replace("sinh .", "sinh."): "học sinh.",
    }
    for line, text in lines.items():
        assert read_sentences(write_rows(tmp_path / "file", [line], str))[0].text == text


def test_tabbed_labels_combine_with_annotations_and_unlabeled_text(train, workspace, tmp_path):
    tabbed = write_rows(tmp_path / "tabbed", generate_spaced_sentences(3, 1), "\t".join)
    answers = write_rows(tmp_path / "answers", [r"a \ -b c"], str)
    assert read_sentences(answers, file_format="tabbed", partial=True)[0].text == "a bc"
    with pytest.raises(WbdError, match="not tabbed"):
        read_sentences(workspace / "raw.txt", file_format="tabbed")
    flags = ["--model_name_or_path", workspace / "checkpoint", "--unlabeled_file", workspace / "raw.txt"]
    data = "--train_file", tabbed, answers, "--file_format", "tabbed"
    train(tmp_path / "model", *flags, "--max_steps", 2, data=data)
    assert Segmenter.from_pretrained(tmp_path / "model").separator == "\t"


def test_score_command_handles_trailing_tabs(workspace, tmp_path):
    rows = [["a b", "c"], *toy.generate_sentences(20, 0)]
    gold, predicted = (
        write_rows(tmp_path / "gold", rows),
        write_rows(tmp_path / "predicted", rows, lambda w: " ".join(w) + "\t"),
    )
    assert json.loads(run_wbd("score", gold, predicted, "--json"))["f1"] > 0.98
    with pytest.raises(WbdError, match="both tabs and spaces"):
        numbered_sentences(write_rows(predicted, ["a b\tc"], str), require_segmented=False)
    gold = write_rows(gold, generate_spaced_sentences(40, 0))
    vocabulary_file = workspace / "checkpoint" / "training_words.txt"
    assert (
        json.loads(run_wbd("score", gold, gold, "--vocabulary", vocabulary_file, "--json"))["oov_rate"] == 0
    )


def test_dictionary_keeps_last_syllables_and_splits_at_spaces(workspace, tmp_path):
    entries = write_rows(
        tmp_path / "entries", ["công an", "thí sinh 3 n", f"{' | '.join(toy.LEXICON[20])}"], str
    )
    predicted = Segmenter.from_pretrained(workspace / "small", entries).segment(
        f"công an thí sinh {' '.join(toy.LEXICON[20])}"
    )
    assert predicted == ["công an", "thí sinh", *toy.LEXICON[20]]


def test_short_predicted_lines_are_not_detected_as_word_list(tmp_path):
    rows = [["a b"], *(words[: 2 + index % 2] for index, words in enumerate(toy.generate_sentences(20, 0)))]
    gold, predicted = write_rows(tmp_path / "gold", rows), write_rows(tmp_path / "predicted", rows, " ".join)
    assert json.loads(run_wbd("score", gold, predicted, "--json"))["correct_words"] == 50
