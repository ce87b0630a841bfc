"""Recording and rotating a run's checkpoints."""

from pathlib import Path
from typing import Any, Self

from accelerate.utils import wait_for_everyone
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from wbd.storage.manifest import list_files
from wbd.storage.run_directory import RunDirectory


def _get_write_times(directory: Path) -> set[tuple[str, int]]:
    return {(name, (directory / name).stat().st_mtime_ns) for name in list_files(directory)}


class CheckpointCallback(TrainerCallback):
    """Replaces the Trainer's rotation, which deletes every `checkpoint-*` directory, whoever wrote it.

    Use it as a context manager around training. `directory` is None in all but the main process.
    """

    def __init__(self, args: TrainingArguments, directory: RunDirectory | None) -> None:
        self._limit, args.save_total_limit = args.save_total_limit, None
        self._directory = directory
        self._checkpoint: Path | None = None
        self._earlier_times: set[tuple[str, int]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._record_files()  # Those of a save that failed.

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        if self._limit == 1 and state.global_step >= state.max_steps and not args.load_best_model_at_end:
            # No step follows, and the optimizer is twice the size of the model.
            args.save_only_model = True
        if self._directory:
            self._checkpoint = self._directory.output.path / f"checkpoint-{state.global_step}"
            self._earlier_times = _get_write_times(self._checkpoint)

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        wait_for_everyone()  # Each process writes its own random state.
        self._record_files()
        self._rotate_checkpoints(state, [self._checkpoint])

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self._rotate_checkpoints(state, [])

    def _record_files(self) -> None:
        if self._directory and self._checkpoint:
            written_files = _get_write_times(self._checkpoint) - self._earlier_times
            self._directory.record_checkpoint_files(
                f"{self._checkpoint.name}/{name}" for name, _ in written_files
            )

    def _rotate_checkpoints(self, state: TrainerState, protected_paths: list[Path | None]) -> None:
        """Delete the oldest checkpoints over --save_total_limit, except the best and `protected_paths`."""
        if self._directory and self._limit and self._limit > 0:
            checkpoints = self._directory.list_checkpoints()
            best_name = Path(state.best_model_checkpoint or "").name
            deletable = [
                path for path in checkpoints if path not in protected_paths and path.name != best_name
            ]
            self._directory.delete_checkpoints(deletable[: max(len(checkpoints) - self._limit, 0)])
