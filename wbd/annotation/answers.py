"""The annotation log: one JSON line per answer or undo, synced to disk before it is applied."""

import json
import os
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from wbd.annotation.questions import Question
from wbd.errors import check_format, wrap_errors
from wbd.storage.files import write_text
from wbd.text import kytea
from wbd.text.sentence import UNKNOWN, Sentence, merge_sentences

FORMAT_VERSION = 2
HEADER = json.dumps({"format": "wbd answers", "format_version": FORMAT_VERSION}) + "\n"
# Replaces a damaged line of format 1, where an undo refers to its answer by position.
_DAMAGE_MARKER = {"damaged": True}


@dataclass(frozen=True)
class Answer:
    """`labels` has only the gaps that the user labeled. For a skip, `question.gap` is not among them."""

    id: str
    question: Question
    labels: Sentence


class Answers:
    """The answers that are not undone, oldest first. Appending requires the project lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.active: list[Answer] = []
        self.by_text: dict[str, list[Answer]] = {}
        self._by_id: dict[str, Answer] = {}
        with wrap_errors(f"cannot read {path}"):
            content = path.read_bytes()
            header, *lines = content.split(b"\n")
            version = json.loads(header)["format_version"]
            check_format(path, version, FORMAT_VERSION)
        if lines and _is_truncated(lines[-1]):
            content = content.removesuffix(lines.pop())
        self._valid_size, self._needs_newline = len(content), not content.endswith(b"\n")
        self._migration = _Format1Migration() if version == 1 else None
        repair_hint = "repair or delete it"
        if self._migration:
            repair_hint = f"repair it, or replace it with {json.dumps(_DAMAGE_MARKER)}"
        for line_number, line in enumerate(lines, 2):
            if line.strip():
                with wrap_errors(f"{path}:{line_number}: this line is damaged; {repair_hint}"):
                    record = json.loads(line)
                    if not self._migration or (record := self._migration.convert_record(record, line_number)):
                        self._apply_record(record)

    def migrate_file(self) -> None:
        """Atomically rewrite a file of format 1 in the current format. Needs the project's lock."""
        if self._migration:
            content = HEADER + "".join(map(_format_record, self._migration.records))
            with wrap_errors(f"cannot convert {self.path} to format {FORMAT_VERSION}"):
                write_text(self.path, content)
            self._valid_size, self._needs_newline, self._migration = len(content.encode()), False, None

    def _apply_record(self, record: dict[str, Any]) -> None:
        if "undo" in record:
            if not isinstance(record["undo"], str):
                raise ValueError("`undo` must be the `id` of an answer")
            # The id is unknown if the user has deleted that answer's line.
            if undone_answer := self._by_id.pop(record["undo"], None):
                _remove_answer(self.active, undone_answer)
                _remove_answer(self.by_text[undone_answer.question.text], undone_answer)
            return
        question = Question(kytea.parse_line(record["shown"]), record["asked"])
        answer = Answer(record["id"], question, kytea.parse_line(record["labels"]))
        if not isinstance(answer.id, str) or answer.id in self._by_id:
            raise ValueError(f"`id` must be a unique string, got {answer.id!r}")
        if answer.labels.text != answer.question.text:
            raise ValueError("`labels` and `shown` have different characters")
        self._by_id[answer.id] = answer
        self.active.append(answer)
        self.by_text.setdefault(answer.question.text, []).append(answer)

    def _append_record(self, record: dict[str, Any]) -> None:
        self.migrate_file()
        record["time"] = datetime.now(UTC).isoformat(timespec="seconds")
        line = ("\n" * self._needs_newline + _format_record(record)).encode()
        with wrap_errors(f"the answer was not saved in {self.path}"), self.path.open("r+b") as file:
            # Bytes beyond `_valid_size` are from a failed write that was never acknowledged.
            file.truncate(self._valid_size)
            file.seek(self._valid_size)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self._valid_size, self._needs_newline = self._valid_size + len(line), False
        self._apply_record(record)

    def add(self, question: Question, labels: Sentence) -> None:
        self._append_record(
            {
                # Random, so that a deleted line or a corrupt digit cannot make an id refer to another answer.
                "id": secrets.token_hex(8),
                "labels": kytea.format_line(labels),
                "asked": question.gap,
                "shown": kytea.format_line(question.prediction),
            }
        )

    def undo(self) -> Answer:
        """Undo the last active answer and return it."""
        answer = self.active[-1]
        self._append_record({"undo": answer.id})
        return answer

    def get_labels(self, text: str) -> Sentence:
        """Merge the labels of all active answers for `text`. On conflict, the later answer wins."""
        unlabeled = Sentence(text, bytes([UNKNOWN]) * (len(text) - 1))
        return merge_sentences([unlabeled, *(answer.labels for answer in self.by_text.get(text, ()))])[0]


class _Format1Migration:
    """Converts format 1, in which answers have no `id` and an undo withdraws the latest remaining answer."""

    def __init__(self) -> None:
        self.records: list[dict[str, Any]] = []
        self._undoable_ids: list[str] = []

    def convert_record(self, record: dict[str, Any], line_number: int) -> dict[str, Any] | None:
        """Return the record in the current format, or None if it has no effect."""
        if record == _DAMAGE_MARKER:
            # The line may have held several records, so a later undo cannot be matched to an earlier one.
            self._undoable_ids.clear()
            return None
        if not record.get("undo"):
            # Derived from the record, so that readers get the same id before and after the file is rewritten.
            answer_id = sha256(json.dumps([line_number, record]).encode()).hexdigest()[:16]
            self._undoable_ids.append(answer_id)
            self.records.append({"id": answer_id} | record)
        elif self._undoable_ids:
            self.records.append(record | {"undo": self._undoable_ids.pop()})
        else:
            return None
        return self.records[-1]


def _format_record(record: dict[str, Any]) -> str:
    return json.dumps(record, ensure_ascii=False) + "\n"


def _remove_answer(answers: list[Answer], answer: Answer) -> None:
    """Search from the end, where an undone answer usually is, so that loading takes linear time."""
    del answers[next(index for index in reversed(range(len(answers))) if answers[index] is answer)]


def _is_truncated(last_line: bytes) -> bool:
    try:
        json.loads(last_line)
    except ValueError:
        return True
    return False
