"""Question ranking, the annotation log and projects, without the HTTP server."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import toy
from file_tree import write_tree
from probabilities import to_logits
from synchronous_trainer import SynchronousTrainer

from wbd import Segmenter, WbdError
from wbd.annotation.answers import HEADER, Answers
from wbd.annotation.background import BackgroundTrainer
from wbd.annotation.project import ANSWERS_FILE, Progress, Project, lock_project
from wbd.annotation.questions import Question, rank_questions
from wbd.annotation.session import AnnotationSession
from wbd.models.protocol import FunctionModel
from wbd.text import kytea
from wbd.text.characters import get_gap_context
from wbd.text.formats import read_sentences
from wbd.text.sentence import BOUNDARY, UNKNOWN, Sentence

GOLD_BY_TEXT = {s.text: s for s in map(Sentence.from_words, toy.generate_sentences(300, 9))}
STORED_DIRECTORY = Path(__file__).parents[1] / "stored"


def run_wbd_command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "wbd", *map(str, arguments)], capture_output=True, encoding="utf-8"
    )


@pytest.fixture
def project(checkpoint, tmp_path):
    project = Project.from_corpora(tmp_path / "project", str(checkpoint), None, [], list(GOLD_BY_TEXT))
    project.save()
    return project


@pytest.fixture
def session(project):
    session = AnnotationSession(project, SynchronousTrainer(project.directory), has_model=True)
    session.poll_training()
    session.get_view()
    return session


def submit_answers(session, answer_count=1):
    for _ in range(answer_count):
        question = session.current_question
        gold = GOLD_BY_TEXT[question.text].gaps
        if question.gap is None:
            session.apply_action("accept", {gap: value == BOUNDARY for gap, value in enumerate(gold)})
        else:
            session.apply_action("cut" if gold[question.gap] == BOUNDARY else "join", {})
        session.get_view()


def test_ranking_prefers_uncertain_distinct_unlabeled_pairs():
    probabilities = {"乙": 0.5, "丁": 0.4, "己": 0.45, "5": 0.5}
    model = Segmenter(FunctionModel(lambda text: to_logits([probabilities.get(c, 0.999) for c in text])))
    pool = ["甲乙", "丙丁一", "丙丁二", "丙丁三", "戊己", "1.5", "庚 乙"]

    def get_ranked_pairs(labeled_sentences):
        return [q.text[q.gap : q.gap + 2] for q in rank_questions(model, pool, labeled_sentences)]

    assert get_ranked_pairs([]) == ["丙丁", "甲乙", "戊己", "丁一", "丁二", "丁三"]
    assert get_ranked_pairs([kytea.parse_line("甲|乙"), kytea.parse_line("丙-丁 一")])[:2] == ["戊己", "丙丁"]


def test_session_trains_on_answers_and_excludes_held_out_sentences(session, project):
    submit_answers(session, 115)
    status = session.get_status()
    assert (status["rounds"], status["checked_sentences"], status["answers"]) == (2, 10, 105)
    assert [point["answers"] for point in status["curve"]] == [0, 100]
    assert min(point["f1"] for point in status["curve"]) > 0.9
    answers = project.load_answers()
    train = project.get_training_sentences(answers)
    assert sum(len(s.gaps) - s.gaps.count(UNKNOWN) for s in train) == 105
    assert not {s.text for s in train} & set(project.held_out)
    first_round = [a.question for a in answers.active[:105] if a.question.gap is not None]
    assert len({get_gap_context(q.text, q.gap) for q in first_round}) == len(first_round)
    assert "100 single gaps" in (project.directory / "model" / "README.md").read_text()
    assert Segmenter.from_pretrained(project.directory / "model").segment("一丁") == ["一", "丁"]


def test_skip_undo_and_marks_persist_across_sessions(session, project):
    first = session.current_question
    other_gap = 1 - min(first.gap, 1)
    session.apply_action("skip", {other_gap: True})
    session.get_view()
    second = session.current_question
    assert (second.text, second.gap) != (first.text, first.gap)
    session.apply_action("accept", {})
    reopened = AnnotationSession(project, SynchronousTrainer(project.directory), has_model=True)
    assert not reopened.answers.get_labels(second.text).is_partial
    reopened.apply_action("undo", {})
    assert reopened.current_question == second
    assert project.get_training_sentences(project.load_answers()) == [
        first.apply_labels({other_gap: BOUNDARY})
    ]


def test_truncated_write_loses_only_the_last_record(session, project):
    submit_answers(session, 2)
    path = project.directory / ANSWERS_FILE
    content = path.read_bytes()
    last_line_offset = content.rindex(b"\n", 0, -1) + 1
    for size in range(last_line_offset, len(content)):
        path.write_bytes(content[:size])
        answers = project.load_answers()
        expected_count = 2 if size == len(content) - 1 else 1
        assert len(answers.active) == expected_count
        answers.add(session.current_question, session.current_question.prediction)
        assert len(project.load_answers().active) == expected_count + 1


def test_failed_write_does_not_apply_the_answer(session, project, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(WbdError, match=r"not saved.*disk is full"):
        patch.setattr(os, "fsync", raise_disk_full)
        submit_answers(session)
    submit_answers(session)
    assert len(session.answers.active) == len(project.load_answers().active) == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"labels"', b'"lab', r"jsonl:2: this line is damaged"),
        (b'version": 2', b'version": 3', "upgrade wbd"),
    ],
)
def test_corrupt_or_newer_answers_file_is_rejected(session, project, old, new, message):
    submit_answers(session, 2)
    path = project.directory / ANSWERS_FILE
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    with pytest.raises(WbdError, match=message):
        project.load_answers()


@pytest.mark.parametrize("name", ["project-1", "project-2"])
def test_stored_project_loads(name):
    project = Project.open(STORED_DIRECTORY / name)
    answers = project.load_answers()
    assert list(map(kytea.format_line, project.get_training_sentences(answers))) == [
        "我|喜-欢|猫",
        "今-日 落 雨",
    ]
    assert project.get_checked_sentences(answers)[0].words == ["早晨", "啊"]
    assert Progress.read(project.directory).rounds[0]["guesses"] == ["早|晨|啊"]


def test_format_1_migrates_with_every_answer_and_id(tmp_path):
    project = Project.open(shutil.copytree(STORED_DIRECTORY / "project-1", tmp_path / "project"))
    path = project.directory / ANSWERS_FILE
    original_content = path.read_bytes()
    expected = project.load_answers().active
    assert path.read_bytes() == original_content
    session = AnnotationSession(project, BackgroundTrainer(project.directory), has_model=True)
    assert path.read_bytes() == (STORED_DIRECTORY / "project-2" / ANSWERS_FILE).read_bytes()
    assert project.load_answers().active == expected
    session.apply_action("undo", {})
    assert project.load_answers().active == expected[:-1]


def get_texts(answers):
    return [answer.question.text for answer in answers.active]


@pytest.mark.parametrize(
    ("line_index", "expected"),
    [(1, ["戊己"]), (2, ["甲乙", "戊己"]), (3, ["甲乙", "丙丁", "戊己"]), (4, ["甲乙"])],
)
def test_deleting_corrupt_line_preserves_other_answers(tmp_path, line_index, expected):
    path = tmp_path / ANSWERS_FILE
    path.write_text(HEADER)
    answers = Answers(path)
    for labels in map(kytea.parse_line, ["甲|乙", "丙|丁", "戊|己"]):
        answers.add(Question(labels, 0), labels)
        if labels.text == "丙丁":
            answers.undo()
    lines = path.read_bytes().splitlines(keepends=True)
    lines[line_index] = lines[line_index][5:]
    path.write_bytes(b"".join(lines))
    with pytest.raises(WbdError, match=f":{line_index + 1}: this line is damaged; repair or delete it"):
        Answers(path)
    del lines[line_index]
    path.write_bytes(b"".join(lines))
    assert get_texts(Answers(path)) == expected


@pytest.mark.parametrize("undo_count", [1, 2])
def test_format_1_damage_marker_preserves_other_answers(tmp_path, undo_count):
    """With `undo_count` 2, the corrupt line replaces the records of two answers."""
    path = tmp_path / ANSWERS_FILE
    first, last = ({"labels": labels, "asked": 0, "shown": labels} for labels in ("甲|乙", "戊|己"))
    records = [{"format_version": 1}, first, "DAMAGE", *[{"undo": True}] * undo_count, last]
    path.write_text("\n".join(map(json.dumps, records)))
    with pytest.raises(WbdError, match=r':3: .* replace it with {"damaged": true}') as error:
        Answers(path)
    assert "delete" not in str(error.value)
    path.write_text(path.read_text().replace('"DAMAGE"', '{"damaged": true}'))
    answers = Answers(path)
    assert get_texts(answers) == ["甲乙", "戊己"]
    answers.undo()
    assert get_texts(Answers(path)) == ["甲乙"]


def test_opening_makes_an_existing_project_private(tmp_path):
    directory = shutil.copytree(STORED_DIRECTORY / "project-1", tmp_path / "project")
    (directory / "model").mkdir()
    for path in (directory / "model" / "config.json", directory / "training.log", tmp_path / "other.txt"):
        path.touch()
    for path in tmp_path.rglob("*"):
        path.chmod(0o755)
    (directory / "model" / "link").symlink_to(tmp_path / "other.txt")
    with lock_project(directory):
        readable_names = {path.name for path in tmp_path.rglob("*") if path.stat().st_mode & 0o077}
    assert readable_names == {"other.txt", "link"}


@pytest.mark.parametrize("separator", ["\u200b", "\ufeff"])
def test_no_question_is_about_a_zero_width_separator(tmp_path, separator):
    text, prediction = f"甲{separator}乙丙", f"甲|{separator}|乙|丙"
    model = toy.make_constant_segmenter(0.6)
    assert [question.gap for question in rank_questions(model, [text], ())] == [2]
    project = Project(tmp_path, "model", None, [], [], [text])
    project.save()
    stored_round = {"records": 0, "answers": 0, "labels": 0, "start": project.initial_model, "guesses": []}
    Progress([stored_round], [(prediction, gap) for gap in range(3)]).save(tmp_path)
    question = AnnotationSession(project, BackgroundTrainer(tmp_path), has_model=True).get_view()["question"]
    assert (question["gap"], question["fixed"]) == (2, [True, True, False])
    assert question["whitespace"] == [False, True, False, False]


def test_non_project_directory_is_not_modified(tmp_path):
    (tmp_path / ANSWERS_FILE).write_text("mine")
    with pytest.raises(WbdError, match="not a teaching project"), lock_project(tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == [ANSWERS_FILE]


def test_exported_annotations_are_valid_training_data(session, project, train, checkpoint, tmp_path):
    submit_answers(session, 30)
    output_path = tmp_path / "labels.txt"
    assert "--test_file" in run_wbd_command("teach", project.directory, "--export", output_path).stdout
    assert read_sentences(output_path, partial=True) == project.get_training_sentences(project.load_answers())
    assert "exists" in run_wbd_command("teach", project.directory, "--export", output_path).stderr
    data = ["--train_file", output_path, "--test_file", tmp_path / "labels-held-out.txt"]
    results = train(tmp_path / "out", "--model_name_or_path", checkpoint, "--max_steps", "2", data=data)
    assert results["test_sentences"] == 2


def test_ask_writes_editable_questions_and_skips_labeled_gaps(exported, tmp_path):
    (tmp_path / "raw.txt").write_text("\n".join(GOLD_BY_TEXT), encoding="utf-8")
    output_path = tmp_path / "questions.txt"
    command = ["ask", exported, tmp_path / "raw.txt", "-n", "20"]
    assert run_wbd_command(*command, "-o", output_path).returncode == 0
    lines = output_path.read_text(encoding="utf-8").splitlines()
    assert [line.count("?") for line in lines] == [1] * 20
    assert all(
        set(s.gaps) == {UNKNOWN} and s.text in GOLD_BY_TEXT for s in read_sentences(output_path, partial=True)
    )
    output_path.write_text("\n".join(lines).replace("?", "|"), encoding="utf-8")
    next_lines = run_wbd_command(*command, "--labelled", output_path).stdout.splitlines()
    assert len(next_lines) == 20
    assert not set(next_lines) & set(lines)
    assert "may hold answers" in run_wbd_command(*command, "-o", output_path).stderr


def test_ask_output_is_readable_with_gbk_encoding(exported, tmp_path):
    (tmp_path / "raw.txt").write_text("\n".join(GOLD_BY_TEXT), encoding="gbk")
    run_wbd_command(
        "ask", exported, tmp_path / "raw.txt", "-n", "5", "--encoding", "gbk", "-o", tmp_path / "a.txt"
    )
    assert all(
        s.text in GOLD_BY_TEXT for s in read_sentences(tmp_path / "a.txt", encoding="gbk", partial=True)
    )


def test_model_change_starts_round_only_with_labels(session, project, encoder):
    submit_answers(session)
    project.model = str(encoder)
    project.save()
    pretrained_session = AnnotationSession(project, SynchronousTrainer(project.directory), has_model=False)
    pretrained_session.poll_training()
    assert pretrained_session.get_status()["rounds"] == 2
    pretrained_session.apply_action("undo", {})
    pretrained_session._queue_index = 10**6
    pretrained_session.poll_training()
    assert pretrained_session.get_status()["rounds"] == 2


def test_held_out_sentences_exclude_seed_overlaps(tmp_path):
    seed = [sentence for sentence in GOLD_BY_TEXT.values() if len(sentence.text) >= 12][:100]
    raw = [*toy.generate_texts(100, 1), *(f"。{sentence.text}。" for sentence in seed)]
    held_out = Project.from_corpora(tmp_path, "model", None, seed, raw).held_out
    assert len(held_out) == 20
    assert not any("。" in text for text in held_out)


def test_model_backup_of_interrupted_format_1_round_is_restored(tmp_path):
    project_directory = shutil.copytree(
        Path(__file__).parents[1] / "stored" / "project-1", tmp_path / "project"
    )
    write_tree(project_directory, {".wbd-model-x/old/model/config.json": b"only copy"})
    with lock_project(project_directory):
        assert (project_directory / "model" / "config.json").read_bytes() == b"only copy"
    assert not list(project_directory.glob(".wbd-*"))
