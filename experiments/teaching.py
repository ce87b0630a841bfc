"""An annotator simulated from gold labels, using the code of `wbd teach` and `--unlabeled_file`."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from experiments.records import Record, compute_scores
from wbd.annotation.project import MAX_UNLABELED_CHARACTERS
from wbd.annotation.questions import rank_questions, sample_pool
from wbd.annotation.rounds import train_round
from wbd.data.sampling import collect_vocabulary
from wbd.data.splits import DatasetSplits
from wbd.data.unlabeled import sample_unlabeled, split_line
from wbd.errors import WbdError
from wbd.evaluation.calibration import compute_calibration
from wbd.segmenter import Segmenter
from wbd.storage.files import write_text
from wbd.text import kytea
from wbd.text.formats import read_sentences
from wbd.text.sentence import Sentence, merge_sentences
from wbd.training.options import TrainingOptions
from wbd.training.pipeline import RunState, train_model
from wbd.training.recipes import Stage

ROUNDS, QUESTIONS = 4, 250


def _index_gold_gaps(corpus: list[Sentence]) -> dict[str, bytes]:
    """Return the gold labels of each chunk that `split_line` yields."""
    gaps = {}
    for sentence in corpus:
        offset = 0
        for chunk in split_line(sentence.text):
            start = sentence.text.index(chunk, offset)
            offset = start + len(chunk)
            gaps[chunk] = sentence.gaps[start : offset - 1]
    return gaps


@dataclass(frozen=True)
class Simulation:
    """The rest of `corpus` is the unlabeled text, and its gold labels answer the questions."""

    options: TrainingOptions
    labeled: list[Sentence]
    corpus: list[Sentence]
    test: list[Sentence]
    answers_file: Path

    def _sample_unlabeled(self, characters: int) -> list[str]:
        labeled_texts, scored_texts = ([s.text for s in rows] for rows in (self.labeled, self.test))
        return sample_unlabeled(
            (sentence.text for sentence in self.corpus), characters, labeled_texts, scored_texts
        )

    def _evaluate_segmenter(self, segmenter: Segmenter) -> Record:
        results = list(segmenter.stream(sentence.text for sentence in self.test))
        words, gold = [result.words for result in results], [sentence.words for sentence in self.test]
        return compute_scores(words, gold, collect_vocabulary(self.labeled)) | compute_calibration(
            results, self.test
        )

    def run_active_learning(self) -> Record:
        unlabeled, gold = self._sample_unlabeled(MAX_UNLABELED_CHARACTERS), _index_gold_gaps(self.corpus)
        answers: list[Sentence] = []
        scores_by_step = {}
        for round_index in range(ROUNDS + 1):
            labeled = [*self.labeled, *merge_sentences(answers)]
            start = time.perf_counter()
            segmenter = Segmenter(train_round(self.options, labeled))
            seconds = round(time.perf_counter() - start, 1)
            scores_by_step[f"{round_index * QUESTIONS} answers"] = self._evaluate_segmenter(segmenter) | {
                "train_seconds": seconds
            }
            if round_index < ROUNDS:
                questions = rank_questions(segmenter, sample_pool(unlabeled, round_index), labeled)[
                    :QUESTIONS
                ]
                answers += [
                    question.apply_labels({question.gap: gold[question.text][question.gap]})
                    for question in questions
                    if question.gap is not None
                ]
        write_text(
            self.answers_file, kytea.format_file(map(kytea.format_line, merge_sentences(answers)), None)
        )
        return {"tests": scores_by_step}

    def run_self_training(self) -> Record:
        """Scores before and after self-training; and, where it was used, without masked-LM training."""
        unlabeled = self._sample_unlabeled(self.options.max_unlabeled_characters)
        data = DatasetSplits(splits={"train": self.labeled}, unlabeled=unlabeled)
        step_names = {Stage.PSEUDO_LABELING: "masked LM", Stage.FINE_TUNING: "self-training"}
        record: Record = {"tests": {}}

        def score_stage(stage: Stage, state: RunState) -> None:
            record["adapted"] = state.model.has_masked_lm_training
            if state.trainer:
                record["tests"][step_names[stage]] = self._evaluate_segmenter(state.trainer.build_segmenter())

        train_model(self.options, data, on_stage_end=score_stage)
        record["tests"]["labels"] = record["tests"]["masked LM"]
        if record["adapted"]:
            model = train_model(self.options, replace(data, unlabeled=[])).model
            assert model
            record["tests"]["labels"] = self._evaluate_segmenter(Segmenter(model))
        return record

    def run_self_training_with_answers(self) -> Record:
        if not self.answers_file.exists():
            raise WbdError("the answers are not here: run the part `questions` first")
        answers = read_sentences(self.answers_file, file_format="kytea", partial=True)
        return replace(self, labeled=[*self.labeled, *answers]).run_self_training()


SYSTEMS: dict[str, Callable[[Simulation], Record]] = {
    "questions": Simulation.run_active_learning,
    "raw_text": Simulation.run_self_training,
    "questions+raw_text": Simulation.run_self_training_with_answers,
}
