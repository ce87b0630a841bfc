"""The one orchestration of training. Commands, `train_segmenter`, teaching and experiments all call it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import replace
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from accelerate.utils import broadcast_object_list

from wbd.data.sampling import collect_vocabulary
from wbd.data.splits import DatasetSplits
from wbd.errors import WbdError
from wbd.evaluation.metrics import format_percentage
from wbd.evaluation.segmentation import Metric, evaluate_segmentations
from wbd.models.stored import read_training_words
from wbd.storage.run_directory import RunDirectory
from wbd.text.segmentation import Segmentation
from wbd.text.sentence import Sentence
from wbd.text.spaces import get_word_separator
from wbd.training.encoder.checkpoints import CheckpointCallback
from wbd.training.encoder.disk import DiskSpaceCallback, check_disk_space
from wbd.training.encoder.hyperparameters import check_training_arguments
from wbd.training.encoder.input_selection import configure_for_text
from wbd.training.encoder.model import TrainableModel
from wbd.training.encoder.trained_model import TrainedModel, build_card
from wbd.training.encoder.trainer import WbdTrainer
from wbd.training.optimizer_check import check_optimizer_options
from wbd.training.options import TrainingOptions
from wbd.training.recipes import RECIPES, Stage
from wbd.training.report import Reporter, discard_message, format_plan
from wbd.training.semi_supervised.masked_lm import pretrain_masked_lm
from wbd.training.semi_supervised.self_training import compute_pseudo_labels
from wbd_metric.scoring import score


@dataclass(frozen=True)
class RunResult:
    """`metrics` is the content of all_results.json. `model` is None if nothing was trained."""

    data: DatasetSplits
    metrics: dict[str, Any]
    predictions: dict[str, list[Segmentation]]
    separator: str
    model: TrainedModel | None = None


@dataclass
class RunState:
    """What the stages of a run read and update."""

    options: TrainingOptions
    data: DatasetSplits
    model: TrainableModel
    # The labeled sentences, and any pseudo-labeled ones.
    sentences: list[Sentence]
    # The words that are not OOV, if they are known.
    vocabulary: set[str] | None
    directory: RunDirectory | None
    report: Reporter
    metric: Metric
    trainer_class: type[WbdTrainer]
    metrics: dict[str, Any] = field(default_factory=dict)
    # That of the latest stage that trained on labels.
    trainer: WbdTrainer | None = None

    def compute_metrics(self, results: Sequence[Segmentation], gold: Sequence[Sentence]) -> dict[str, Any]:
        return evaluate_segmentations(results, gold, self.vocabulary, self.metric)


def train_model(
    options: TrainingOptions,
    data: DatasetSplits,
    directory: RunDirectory | None = None,
    report: Reporter = discard_message,
    metric: Metric = score,
    *,
    trainer_class: type[WbdTrainer] = WbdTrainer,
    on_stage_end: Callable[[Stage, RunState], object] | None = None,
) -> RunResult:
    """Load the encoder, run the recipe's stages on `data.train`, and evaluate on the other splits.

    `data` is used as it is: see `prepare_splits`. Checkpoints are written only to a `directory`.
    """
    with _start_run(options, data, directory, report, metric, trainer_class) as state:
        if directory:
            keeps_best = bool(options.trainer_arguments.get("load_best_model_at_end"))
            check_disk_space(directory.output.path, state.model.model, keeps_best)
        if state.model.config.scheme != "wbd" and any(sentence.is_partial for sentence in data.train):
            raise WbdError("partially annotated text needs --scheme wbd: a BMES tag takes two known gaps")
        notes = configure_for_text(state.model, data, options.use_lora, options.pieces, options.joins_spaces)
        for note in [*data.notes, *notes]:
            report(note)
        state.vocabulary = collect_vocabulary(data.train) | (state.vocabulary or set())

        for stage in RECIPES[options.recipe].stages:
            _STAGE_FUNCTIONS[stage](state)
            if on_stage_end:
                on_stage_end(stage, state)

        assert state.trainer, "every recipe ends with fine-tuning"
        result = _evaluate_splits(state, state.trainer)
        card = build_card(state.trainer, options, state.data, result.metrics)
        return replace(result, model=TrainedModel.from_trainer(state.trainer, card, state.vocabulary, notes))


def evaluate_model(
    options: TrainingOptions, data: DatasetSplits, report: Reporter = discard_message, metric: Metric = score
) -> RunResult:
    """Evaluate a fine-tuned checkpoint without training it."""
    with _start_run(options, data, None, report, metric, WbdTrainer) as state:
        if not state.model.is_fine_tuned:
            raise WbdError(
                f"{options.model_name_or_path} is not a trained {state.model.config.scheme} model: "
                "give data and --do_train"
            )
        options = replace(state.options, use_lora=False)
        return _evaluate_splits(
            state, WbdTrainer.from_options(state.model, [], options, is_intermediate=True)
        )


@contextmanager
def _start_run(
    options: TrainingOptions,
    data: DatasetSplits,
    directory: RunDirectory | None,
    report: Reporter,
    metric: Metric,
    trainer_class: type[WbdTrainer],
) -> Iterator[RunState]:
    check_training_arguments(options, has_validation="validation" in data.splits)
    check_optimizer_options(options)
    # The Trainer creates its output directory even if it writes nothing to it.
    with TemporaryDirectory(prefix="wbd-") as temporary_directory:
        (output_path,) = broadcast_object_list([directory and str(directory.output.path)])
        options = replace(options, output_dir=output_path or temporary_directory)
        if not output_path:
            options = replace(options, trainer_arguments={**options.trainer_arguments, "save_strategy": "no"})

        model = TrainableModel.load(options.model_name_or_path, options.num_layers)
        vocabulary = None
        if model.is_fine_tuned:
            vocabulary, data = read_training_words(Path(options.model_name_or_path)), data.mark_warm_start()
        model.configure_head(options.scheme, options.max_seq_length)
        unknown_fraction = model.character_tokenizer.compute_unknown_fraction(data.text)
        report(f"The encoder does not know {format_percentage(unknown_fraction)}% of the data's characters.")
        metrics = {"unknown_character_rate": unknown_fraction}
        yield RunState(
            options, data, model, data.train, vocabulary, directory, report, metric, trainer_class, metrics
        )


def _run_masked_lm(state: RunState) -> None:
    # An adapter could not carry a change to the encoder's own weights.
    if state.data.unlabeled and not state.options.use_lora:
        state.report(pretrain_masked_lm(state.model, state.data.unlabeled, state.options))


def _run_pseudo_labeling(state: RunState) -> None:
    """Train on the labels, and add the unlabeled text with that model's labels for one more epoch."""
    if not state.data.unlabeled:
        return
    state.report("Training on the labels alone, to label the raw text.")
    state.trainer = state.trainer_class.from_options(
        state.model, state.sentences, state.options, is_intermediate=True
    )
    state.trainer.train()
    state.trainer.check_trained()
    predictions = state.trainer.analyze_texts(state.data.unlabeled, "Labeling the raw text")
    state.sentences = [*compute_pseudo_labels(predictions, state.sentences), *state.sentences]
    state.options = replace(state.options, num_train_epochs=1)


def _run_fine_tuning(state: RunState) -> None:
    validation = state.data.splits.get("validation", ())
    trainer = state.trainer = state.trainer_class.from_options(
        state.model, state.sentences, state.options, validation, state.compute_metrics
    )
    (checkpoint,) = broadcast_object_list([state.directory and state.directory.start_run()])
    state.report(format_plan(trainer.args, state.data.summary))
    if checkpoint:
        state.report(f"Resuming from {checkpoint}.")
    with CheckpointCallback(trainer.args, state.directory) as checkpoint_callback:
        trainer.add_callback(checkpoint_callback)
        trainer.add_callback(DiskSpaceCallback(state.report))
        state.metrics |= trainer.train(resume_from_checkpoint=checkpoint).metrics
    state.metrics |= {"train_words": state.data.summary["words"], "overlap": state.data.overlap}
    trainer.check_trained()


_STAGE_FUNCTIONS = {
    Stage.MASKED_LM: _run_masked_lm,
    Stage.PSEUDO_LABELING: _run_pseudo_labeling,
    Stage.FINE_TUNING: _run_fine_tuning,
}


def _evaluate_splits(state: RunState, trainer: WbdTrainer) -> RunResult:
    splits, metrics = state.data.evaluation_splits, dict(state.metrics)
    predictions: dict[str, list[Segmentation]] = {}
    for split, sentences in splits.items():
        if "eval" in predictions and sentences is splits["eval"]:
            predictions[split] = predictions["eval"]
        else:
            predictions[split] = trainer.analyze_texts(
                [sentence.text for sentence in sentences], f"Scoring {split}"
            )
        split_metrics = state.compute_metrics(predictions[split], sentences)
        metrics |= {f"{split}_{name}": value for name, value in split_metrics.items()}
    return RunResult(state.data, metrics, predictions, get_word_separator(state.model.config.joins_spaces))
