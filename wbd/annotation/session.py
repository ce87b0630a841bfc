"""The state of an annotation session: question selection and user actions, independent of HTTP."""

from collections.abc import Iterator
from functools import cache, cached_property
from hashlib import sha256
from typing import Any, Literal

import numpy as np

from wbd.annotation.background import BackgroundTrainer
from wbd.annotation.project import Progress, Project
from wbd.annotation.questions import Question, rank_questions, sample_pool
from wbd.errors import WbdError
from wbd.models.protocol import FunctionModel
from wbd.segmenter import Segmenter
from wbd.text import kytea
from wbd.text.characters import compute_whitespace_mask, get_gap_context, to_code_points
from wbd.text.rules import Rules
from wbd.text.sentence import BOUNDARY, NON_BOUNDARY, UNKNOWN, Sentence, merge_sentences
from wbd.text.whitespace import is_whitespace
from wbd_metric.scoring import count_sentences, summarize

Action = Literal["cut", "join", "accept", "skip", "undo", "check"]

# A round starts when this many gaps have been labeled since the previous round.
LABELS_PER_ROUND = 100


class AnnotationSession:
    """Not thread-safe. `has_model` is whether the project's initial model is already fine-tuned."""

    def __init__(
        self, project: Project, trainer: BackgroundTrainer, has_model: bool, joins_spaces: bool = False
    ) -> None:
        self._rules = Rules(protect=False, joins_spaces=joins_spaces)
        self.project, self.trainer = project, trainer
        self.answers = project.load_answers()
        self.answers.migrate_file()
        self.current_question: Question | None = None
        self._has_model_or_seed = has_model or bool(project.seed)
        self._load_progress(Progress.read(project.directory))

    def _load_progress(self, progress: Progress) -> None:
        self._rounds = progress.rounds
        self._queue = progress.questions
        self._queue_index = 0
        self._curve_cache: tuple[object, list[dict[str, float]]] = None, []

    def poll_training(self) -> None:
        """Load the results of a finished round, and start the next round if one is due."""
        if self.trainer.poll_round():
            self._load_progress(Progress.read(self.project.directory))
        if self.trainer.is_running or self.trainer.error:
            return
        label_count, last_round = (
            self.project.count_annotations(self.answers)["labels"],
            self._rounds[-1] if self._rounds else {},
        )
        pending_label_count = abs(label_count - last_round.get("labels", 0))
        queue_exhausted = last_round and pending_label_count and self._queue_index >= len(self._queue)
        initial_model_changed = (
            last_round["start"] != self.project.initial_model if last_round else self._has_model_or_seed
        )
        if (label_count or self._has_model_or_seed) and (
            pending_label_count >= LABELS_PER_ROUND or queue_exhausted or initial_model_changed
        ):
            self.trainer.start_round()

    def start_retraining(self) -> None:
        if not self._has_model_or_seed and not self.project.count_annotations(self.answers)["labels"]:
            raise WbdError("cannot train: the project has no model, seed sentences or labels")
        self.trainer.start_round()

    @cached_property
    def _initial_questions(self) -> list[tuple[str, int]]:
        """Questions for use before any model exists: uncertainty is uniform, so frequent pairs rank first."""
        uniform_segmenter = Segmenter(FunctionModel(lambda text: np.full(len(text), 0.004, dtype=np.float32)))
        questions = rank_questions(uniform_segmenter, sample_pool(self.project.raw, 0, 10_000), ())
        return [(kytea.format_line(question.prediction), question.gap or 0) for question in questions[:1000]]

    def _iter_held_out_questions(self) -> Iterator[Question]:
        predictions = self._rounds[-1]["guesses"] if self._rounds else ()
        pairs = zip(self.project.held_out, predictions, strict=False)
        return (
            Question(kytea.parse_line(prediction), None)
            for text, prediction in pairs
            if not self.answers.by_text.get(text)
        )

    def _select_question(self) -> Question | None:
        active_answers = self.answers.active
        check_count = sum(answer.question.gap is None for answer in active_answers)
        # Held-out checks are frequent at first, to start the learning curve early, and never consecutive.
        is_check_due = len(active_answers) - check_count >= 10 * min(check_count + 1, 20) + 25 * max(
            check_count - 19, 0
        )
        if (
            is_check_due
            and active_answers[-1].question.gap is not None
            and (held_out_question := next(self._iter_held_out_questions(), None))
        ):
            return held_out_question
        awaits_first_round = not self._rounds and self._has_model_or_seed
        queue = () if awaits_first_round else self._queue if self._rounds else self._initial_questions
        # Answers that may be missing from the training data of the model that ranked the queue.
        recent_answers = active_answers[max(self._rounds[-1]["records"] - 20, 0) if self._rounds else 0 :]
        recent_contexts = {
            get_gap_context(q.text, q.gap)
            for answer in recent_answers
            if (q := answer.question).gap is not None
        }
        while self._queue_index < len(queue):
            line, gap = queue[self._queue_index]
            question = Question(kytea.parse_line(line), gap)
            earlier_answers = self.answers.by_text.get(question.text, ())
            is_answered = any(a.question.gap == gap or a.labels.gaps[gap] != UNKNOWN for a in earlier_answers)
            is_new = not is_answered and get_gap_context(question.text, gap) not in recent_contexts
            # An earlier release may have queued a gap that is now fixed, such as one beside U+200B.
            if is_new and not self._find_fixed_gaps(question.text)[gap]:
                return question
            self._queue_index += 1
        return next(self._iter_held_out_questions(), None)

    @property
    def question_token(self) -> str:
        """A hash of the question and the answer count, used to reject duplicate and stale submissions."""
        return sha256(repr((len(self.answers.active), self.current_question)).encode()).hexdigest()[:16]

    def _get_displayed_sentence(self, question: Question) -> Sentence:
        """Return the prediction, overridden by the labels of earlier answers."""
        return merge_sentences([question.prediction, self.answers.get_labels(question.text)])[0]

    def _find_fixed_gaps(self, text: str) -> list[bool]:
        """Return a mask of gaps in a grapheme cluster, before whitespace, or after separating whitespace."""
        code_points = to_code_points(text)
        return (
            (self._rules.apply(text, code_points)[1:-1] != 0) | compute_whitespace_mask(code_points)[1:]
        ).tolist()

    def get_view(self) -> dict[str, Any]:
        self.poll_training()
        self.current_question = self.current_question or self._select_question()
        view: dict[str, Any] = {
            "question_token": self.question_token,
            "can_undo": bool(self.answers.active),
            "question": None,
        }
        if question := self.current_question:
            view["question"] = {
                "characters": list(question.text),
                "whitespace": list(map(is_whitespace, question.text)),
                "cuts": [gap == BOUNDARY for gap in self._get_displayed_sentence(question).gaps],
                "known": [gap != UNKNOWN for gap in self.answers.get_labels(question.text).gaps],
                "fixed": self._find_fixed_gaps(question.text),
                "gap": question.gap,
                "guessed": bool(self._rounds),
            }
        return view

    def apply_action(self, action: Action, marks: dict[int, bool]) -> None:
        """Apply `action` to the current question. `marks` maps edited gap indices to True for a boundary."""
        question = self.current_question
        if action == "undo":
            if not self.answers.active:
                raise WbdError("there is nothing to undo")
            self.current_question, self._queue_index = self.answers.undo().question, 0
        elif action == "check":
            if not (held_out_question := next(self._iter_held_out_questions(), None)):
                raise WbdError("no held-out sentence is waiting to be checked")
            self.current_question = held_out_question
        elif question is None:
            raise WbdError("there is no question to answer")
        else:
            self.answers.add(question, self._build_labels(question, action, marks))
            self.current_question = None

    def _build_labels(self, question: Question, action: Action, marks: dict[int, bool]) -> Sentence:
        fixed = self._find_fixed_gaps(question.text)
        if any(not 0 <= gap < len(fixed) or fixed[gap] for gap in marks):
            raise WbdError("`marks` contains a gap index that is fixed or out of range")
        gap_labels = {gap: BOUNDARY if is_boundary else NON_BOUNDARY for gap, is_boundary in marks.items()}
        if action == "accept":
            displayed_gaps = enumerate(self._get_displayed_sentence(question).gaps)
            gap_labels = {
                gap: value for gap, value in displayed_gaps if not is_whitespace(question.text[gap + 1])
            } | gap_labels
        elif question.gap is None:
            if action != "skip":
                raise WbdError("a held-out sentence is checked as a whole: correct it, then accept it")
            gap_labels = {}
        elif action == "skip":
            gap_labels.pop(question.gap, None)
        else:
            gap_labels[question.gap] = BOUNDARY if action == "cut" else NON_BOUNDARY
        return question.apply_labels(gap_labels)

    def get_status(self) -> dict[str, Any]:
        self.poll_training()
        checked = self.project.get_checked_sentences(self.answers)
        if self._curve_cache[0] != checked:
            # Omit rounds trained on more answers than the latest (after an undo), so that the last point is
            # the latest model's.
            rounds = (r for r in self._rounds if r["answers"] <= self._rounds[-1]["answers"])
            points = {r["answers"]: r["guesses"] for r in rounds} if checked else {}
            curve = []
            for answer_count, predictions in sorted(points.items()):
                counts = [_count_matches(predictions[index], gold) for index, gold in checked.items()]
                curve.append(
                    {"answers": answer_count, "f1": summarize(counts, "sighan", has_vocabulary=False)["f1"]}
                )
            self._curve_cache = checked, curve
        return {
            "project": self.project.directory.resolve().name,
            "answers": self.project.count_annotations(self.answers)["answers"],
            "checked_sentences": len(checked),
            "checked_words": sum(len(sentence.words) for sentence in checked.values()),
            "rounds": len(self._rounds),
            "training": self.trainer.is_running,
            "error": self.trainer.error,
            "notes": self._rounds[-1].get("notes", []) if self._rounds else [],
            "curve": self._curve_cache[1],
        }


@cache
def _count_matches(prediction: str, gold: Sentence) -> Any:
    """Return the word counts for F1. Cached, so that a request does not re-evaluate the whole curve."""
    return count_sentences([kytea.parse_line(prediction).words], [gold.words], None, "sighan")[0]
