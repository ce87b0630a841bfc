"""The directory of an active learning project. docs/teaching.md describes its files."""

import json
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from wbd.annotation.answers import HEADER, Answers
from wbd.data.unlabeled import exclude_overlaps
from wbd.errors import WbdError, check_format, wrap_errors
from wbd.storage.directory import recover_directory
from wbd.storage.files import TEMPORARY_PREFIX, write_text
from wbd.text import kytea
from wbd.text.sentence import Sentence

FORMAT_VERSION = 1
PROJECT_FILE, ANSWERS_FILE, PROGRESS_FILE = "project.json", "answers.jsonl", "progress.json"
MODEL_DIRECTORY, LOG_FILE, _LOCK_FILE = "model", "training.log", ".lock"
REDIRECT_FILE = ".open.html"
MAX_UNLABELED_CHARACTERS = 10_000_000
_MAX_HELD_OUT = 100
_MIN_SENTENCES = 10


@contextmanager
def lock_project(project_directory: Path) -> Iterator[None]:
    """Lock an existing or new project directory. The OS releases the lock when the process exits."""
    if project_directory.is_file():
        raise WbdError(f"{project_directory} is a file: give a directory for the project")
    if not (project_directory / PROJECT_FILE).exists() and (
        unrelated_path := next(filter(_is_unrelated_file, project_directory.glob("*")), None)
    ):
        raise WbdError(
            f"{project_directory} is not a teaching project, and holds {unrelated_path.name}: "
            "give a new directory"
        )
    project_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(project_directory / _LOCK_FILE, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise WbdError(
            f"another `wbd teach` has {project_directory} open: use its page, or stop it first"
        ) from None
    try:
        _recover_interrupted_writes(project_directory)
        restrict_permissions(project_directory)
        yield
    finally:
        lock.release()


def _recover_interrupted_writes(project_directory: Path) -> None:
    model_directory = project_directory / MODEL_DIRECTORY
    for temporary_directory in project_directory.glob(f"{TEMPORARY_PREFIX}*"):
        # Projects of format 1 moved the model here before replacing it, so this can be its only copy.
        if (
            backup := temporary_directory / "old" / MODEL_DIRECTORY
        ).is_dir() and not model_directory.exists():
            backup.rename(model_directory)
        shutil.rmtree(temporary_directory, ignore_errors=True)
    recover_directory(model_directory)


def restrict_permissions(project_directory: Path) -> None:
    """Remove group and other permissions from the directory and from the files that wbd writes in it."""
    names = (PROJECT_FILE, ANSWERS_FILE, PROGRESS_FILE, MODEL_DIRECTORY, LOG_FILE, REDIRECT_FILE, _LOCK_FILE)
    paths = [project_directory.resolve(), *(project_directory / name for name in names)]
    with wrap_errors(f"cannot make {project_directory} private to its owner"):
        for path in (*paths, *project_directory.glob(f"{MODEL_DIRECTORY}/**/*")):
            # The target of a symbolic link is not the project's. A running round can replace model files.
            with suppress(FileNotFoundError):
                if not path.is_symlink() and (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
                    path.chmod(mode & ~0o077)


def _is_unrelated_file(path: Path) -> bool:
    """Return whether `path` is anything other than a leftover of an interrupted project creation."""
    return not path.name.startswith(".") and not (
        path.name == ANSWERS_FILE and path.read_bytes() == HEADER.encode()
    )


@dataclass
class Project:
    """A project's initial model and data. `seed` is in KyTea format; `raw` and `held_out` are disjoint."""

    directory: Path
    model: str
    num_layers: int | None
    seed: list[str]
    held_out: list[str]
    raw: list[str] = field(repr=False)
    # The encoding of the input files, or None for UTF-8.
    encoding: str | None = None

    @classmethod
    def from_corpora(
        cls, project_directory: Path, model: str, num_layers: int | None, seed: list[Sentence], raw: list[str]
    ) -> Self:
        """Create a project in memory. `raw` must be shuffled and contain no sentence of `seed`."""
        if len(raw) < _MIN_SENTENCES:
            raise WbdError(
                f"teaching needs at least {_MIN_SENTENCES} different raw sentences, not {len(raw)}"
            )
        # Sample from the end, because `--unlabeled_file` reads a prefix of the same permutation.
        candidates = exclude_overlaps(reversed(raw), (sentence.text for sentence in seed))
        held_out = list(islice(candidates, min(len(raw) // 10, _MAX_HELD_OUT)))
        if not (unlabeled_texts := list(exclude_overlaps(raw, held_out))):
            raise WbdError("the raw sentences are too much alike to hold some out and ask about the others")
        return cls(
            project_directory,
            model,
            num_layers,
            list(map(kytea.format_line, seed)),
            held_out,
            unlabeled_texts,
        )

    @classmethod
    def open(cls, project_directory: Path) -> Self:
        path = project_directory / PROJECT_FILE
        if not path.is_file():
            raise WbdError(f"{project_directory} is not a teaching project: start one with --raw FILE")
        with wrap_errors(f"{path} is damaged"):
            fields = json.loads(path.read_bytes())
            check_format(path, fields.pop("format_version"), FORMAT_VERSION)
            return cls(project_directory, **fields)

    def save(self) -> None:
        if not (self.directory / PROJECT_FILE).exists():
            write_text(self.directory / ANSWERS_FILE, HEADER)
        fields = {"format_version": FORMAT_VERSION} | vars(self)
        del fields["directory"]
        write_text(self.directory / PROJECT_FILE, json.dumps(fields, ensure_ascii=False, indent=0))
        restrict_permissions(self.directory)

    @property
    def initial_model(self) -> list[object]:
        """The initial model of every round, as `[model, num_layers]`."""
        return [self.model, self.num_layers]

    def load_answers(self) -> Answers:
        return Answers(self.directory / ANSWERS_FILE)

    def get_training_sentences(self, answers: Answers) -> list[Sentence]:
        """Return the `seed` sentences and every annotated sentence that is not in `held_out`."""
        held_out = set(self.held_out)
        annotated = (answers.get_labels(text) for text in answers.by_text if text not in held_out)
        return [*map(kytea.parse_line, self.seed), *(s for s in annotated if s.known_gap_count)]

    def count_annotations(self, answers: Answers) -> dict[str, int]:
        """Count the active annotations.

        `records` counts answers that are not undone, `answers` the gap answers with at least one label, and
        `labels` the gaps labeled by those answers.
        """
        label_counts = [
            answer.labels.known_gap_count for answer in answers.active if answer.question.gap is not None
        ]
        return {
            "records": len(answers.active),
            "answers": sum(map(bool, label_counts)),
            "labels": sum(label_counts),
        }

    def get_checked_sentences(self, answers: Answers) -> dict[int, Sentence]:
        """Return the fully annotated held-out sentences, keyed by their index in `held_out`."""
        labels = {
            index: answers.get_labels(text)
            for index, text in enumerate(self.held_out)
            if answers.by_text.get(text)
        }
        return {index: sentence for index, sentence in labels.items() if not sentence.is_partial}


@dataclass
class Progress:
    """The output of the training rounds. Deleting it loses only the learning curve's earlier points.

    Each round stores `answers`, the number of answers that it trained on, and `guesses`, its predictions for
    all held-out sentences, so every point is evaluated on the same sentences whenever they are annotated.
    """

    rounds: list[dict[str, Any]] = field(default_factory=list)
    questions: list[tuple[str, int]] = field(default_factory=list)

    @classmethod
    def read(cls, project_directory: Path) -> Self:
        path = project_directory / PROGRESS_FILE
        with wrap_errors(f"{path} is damaged; delete it, which loses no answer"):
            return cls(**json.loads(path.read_bytes())) if path.exists() else cls()

    def save(self, project_directory: Path) -> None:
        write_text(project_directory / PROGRESS_FILE, json.dumps(asdict(self), ensure_ascii=False))
