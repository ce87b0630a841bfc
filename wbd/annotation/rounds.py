"""One active learning round: train on the current annotations, then rank the next questions."""

from copy import replace
from pathlib import Path

from wbd.annotation.project import MODEL_DIRECTORY, Progress, Project
from wbd.annotation.questions import rank_questions, sample_pool, to_sentence
from wbd.data.splits import DatasetSplits
from wbd.models.stored import TRAINING_WORDS_FILE
from wbd.segmenter import Segmenter
from wbd.storage.directory import OutputDirectory
from wbd.text import kytea
from wbd.text.sentence import Sentence
from wbd.training.encoder.trained_model import TrainedModel
from wbd.training.options import TrainingOptions
from wbd.training.pipeline import train_model

# A round reads at most this many characters: a little over a minute on two cores.
ROUND_CHARACTERS = 45_000
MAX_QUESTIONS = 2000


def train_round(options: TrainingOptions, sentences: list[Sentence]) -> TrainedModel:
    """Train on all of `sentences`. Rounds share one initial model, so an undone answer has no effect."""
    options = replace(options, scheme="wbd", max_processed_characters=ROUND_CHARACTERS, disable_tqdm=True)
    model = train_model(options, DatasetSplits(splits={"train": sentences})).model
    assert model
    return model


def _update_model(project: Project, sentences: list[Sentence]) -> tuple[Segmenter, list[str]]:
    """Return the new segmenter, and notes on it for the user."""
    if not sentences:
        return Segmenter.from_pretrained(project.model), []
    model = train_round(TrainingOptions(project.model, num_layers=project.num_layers), sentences)
    with (
        OutputDirectory.open(project.directory / MODEL_DIRECTORY, overwrite=True) as output,
        output.stage_files([TRAINING_WORDS_FILE]) as staging_directory,
    ):
        model.save_with_training_words(staging_directory, MODEL_DIRECTORY)
    return Segmenter(model), model.notes


def run_round(project_directory: Path) -> None:
    project, progress = Project.open(project_directory), Progress.read(project_directory)
    answers = project.load_answers()
    labeled_sentences = project.get_training_sentences(answers)
    segmenter, notes = _update_model(project, labeled_sentences)
    questions = rank_questions(segmenter, sample_pool(project.raw, len(progress.rounds)), labeled_sentences)
    progress.questions = [(kytea.format_line(q.prediction), q.gap or 0) for q in questions[:MAX_QUESTIONS]]
    progress.rounds.append(
        {
            **project.count_annotations(answers),
            "start": project.initial_model,
            "notes": notes,
            "guesses": [
                kytea.format_line(to_sentence(result)) for result in segmenter.stream(project.held_out)
            ],
        }
    )
    progress.save(project_directory)
