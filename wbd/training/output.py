"""Where a run's result goes: its output directory and its Hub repository."""

import hashlib
import json
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

from wbd.data.splits import DatasetSplits
from wbd.distributed import get_process_count, is_main_process
from wbd.errors import WbdError
from wbd.models.checkpoint import ADAPTER_FILES, CheckpointModel
from wbd.models.registry import list_kind_files
from wbd.models.saving import push_directory
from wbd.models.stored import TRAINING_WORDS_FILE
from wbd.storage.files import InputFiles
from wbd.storage.hub import HubRepository
from wbd.storage.manifest import CARD_FILE, MANIFEST_FILE, compute_checksum
from wbd.storage.run_directory import RunDirectory, RunPlan
from wbd.training.options import ModelOptions, TrainingOptions
from wbd.training.report import Reporter

if TYPE_CHECKING:
    from wbd.training.pipeline import RunResult

RESULTS_FILE = "all_results.json"
# Prefixes of the arguments that do not change the weights, and so may differ when a run is resumed.
_INCIDENTAL_ARGUMENTS = ("output_dir", "resume_", "hub_", "log", "report_", "disable_")


def get_default_directory(data_name: str | Path, options: TrainingOptions, training: bool = True) -> Path:
    """The output directory of a command without --output_dir. `data_name` names its training data."""
    stem = Path(data_name).stem.encode(errors="replace").decode().replace("?", "_")
    return Path("outputs", f"{stem}-{(options.scheme or 'wbd') if training else 'scores'}")


def describe_run(options: TrainingOptions, data: DatasetSplits) -> dict[str, str]:
    """The values that must be equal for one run to resume from another's checkpoint."""
    values = {option.name: getattr(options, option.name) for option in fields(ModelOptions)}
    values |= options.explicit_arguments | {"processes": get_process_count()}
    description = {
        name: str(value) for name, value in values.items() if not name.startswith(_INCIDENTAL_ARGUMENTS)
    }
    if (encoder_directory := Path(options.model_name_or_path)).is_dir():
        paths = (path for path in sorted(encoder_directory.iterdir()) if path.is_file())
        # Documentation and results beside an encoder do not affect training.
        checksums = (
            compute_checksum(p) for p in paths if p.name not in (CARD_FILE, RESULTS_FILE, MANIFEST_FILE)
        )
        description["the encoder's files"] = hashlib.sha256("".join(checksums).encode()).hexdigest()
    digest = hashlib.sha256()
    for sentence in data.train:
        digest.update(sentence.text.encode("utf-8", "surrogatepass") + sentence.gaps)
    digest.update("\n".join(data.unlabeled).encode("utf-8", "surrogatepass"))
    return description | {"training data": digest.hexdigest()}


def create_repository(options: TrainingOptions, directory: Path) -> HubRepository:
    name = options.hub_model_id or directory.resolve().name
    return HubRepository.create(
        name, options.hub_private_repo, options.hub_revision, options.hub_token, not options.hub_model_id
    )


def publish_model(directory: Path, repository: HubRepository) -> str:
    """Upload the model in `directory`, and return the message that reports it."""
    try:
        url = push_directory(directory, repository)
    except WbdError as error:
        flags = ["--model_name_or_path", str(directory), "--do_train", "false", "--push_to_hub"]
        flags += ["--hub_model_id", repository.repo_id, *["--hub_private_repo"] * repository.private]
        flags += ["--hub_revision", repository.revision] if repository.revision else []
        raise WbdError(
            f"{error}. The model is safe in {directory}: run `python -m run_wbd {shlex.join(flags)}`"
        ) from error
    visibility = "private; --hub_private_repo false creates a public one" if repository.private else "public"
    return f"Pushed to {url} ({visibility})"


@dataclass(frozen=True)
class RunOutput:
    directory: RunDirectory
    repository: HubRepository | None
    keep_checkpoints: bool

    def save_result(self, result: RunResult, report: Reporter) -> None:
        """Write the metrics, the predictions and any trained model, then push the model if requested."""
        path = self.directory.output.path
        with self.directory.finish_run(self.keep_checkpoints) as staging_directory:
            _write_lines(staging_directory / RESULTS_FILE, [json.dumps(result.metrics, indent=2)])
            for split, predictions in result.predictions.items():
                lines = (result.separator.join(prediction.words) for prediction in predictions)
                _write_lines(staging_directory / _get_predictions_file(split), lines)
            if result.model:
                name = self.repository.repo_id if self.repository else path.resolve().name
                result.model.save_with_training_words(staging_directory, name)
        report(f"\nSaved {'the model, its card and ' * bool(result.model)}the scores in {path}")
        if self.repository:
            report(publish_model(path, self.repository))


def _get_predictions_file(split: str) -> str:
    return f"{split}_predictions.txt"


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", errors="backslashreplace")


@contextmanager
def open_output(
    options: TrainingOptions,
    data: DatasetSplits,
    default_directory: Path | None = None,
    input_files: Iterable[str | Path | None] = (),
    training: bool = True,
) -> Iterator[RunOutput | None]:
    """Lock the output directory and create the Hub repository, so that either fails before training.

    Yield None if there is no directory to write to, and in all but the main process.
    """
    path = Path(options.output_dir) if options.output_dir else default_directory
    if path is None or not is_main_process():
        yield None
        return
    private_files = [RESULTS_FILE, *map(_get_predictions_file, data.evaluation_splits)]
    input_files = [*input_files, options.unlabeled_file, options.validation_file, options.test_file]
    if training:
        checkpoint = options.resume_from_checkpoint
        checkpoint = None if str(checkpoint).lower() in ("true", "false", "none") else str(checkpoint)
        model_files = [
            name for name in list_kind_files(CheckpointModel) if options.use_lora or name not in ADAPTER_FILES
        ]
        plan = RunPlan(
            [*private_files, TRAINING_WORDS_FILE],
            model_files,
            ADAPTER_FILES,
            describe_run(options, data),
            checkpoint,
        )
        input_files += [options.model_name_or_path, checkpoint]
    else:
        plan = RunPlan(private_files)
    is_default = not options.output_dir
    with RunDirectory.open(
        path, is_default, plan, InputFiles(input_files), options.overwrite_output_dir
    ) as directory:
        repository = (
            create_repository(options, directory.output.path) if training and options.push_to_hub else None
        )
        yield RunOutput(
            directory, repository, any(name.startswith("save_") for name in options.trainer_arguments)
        )
