"""A training run's output directory: choosing it, resuming from its checkpoints, and finishing it."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from wbd.errors import WbdError
from wbd.storage.directory import OutputConflictError, OutputDirectory
from wbd.storage.files import InputFiles, iterate_numbered_paths
from wbd.storage.manifest import CONFIG_FILE

_CHECKPOINT_NAME = re.compile(r"checkpoint-[0-9]+")


@dataclass(frozen=True)
class RunPlan:
    """What a run will write. A run that only evaluates has just `private_files`."""

    private_files: Sequence[str]
    model_files: Sequence[str] = ()
    # Files that belong to an earlier model even if its directory has no manifest.
    unrecorded_files: Sequence[str] = ()
    # The values that must be equal for one run to resume from another's checkpoint.
    description: dict[str, str] | None = None
    named_checkpoint: str | None = None


def _is_complete(checkpoint: Path) -> bool:
    # The Trainer writes this file last.
    with suppress(OSError, ValueError):
        return json.loads((checkpoint / "trainer_state.json").read_bytes()) is not None
    return False


@dataclass(frozen=True)
class RunDirectory:
    output: OutputDirectory
    plan: RunPlan

    @classmethod
    @contextmanager
    def open(
        cls, path: Path, is_default: bool, plan: RunPlan, inputs: InputFiles, overwrite: bool
    ) -> Iterator[Self]:
        """Lock `path`. If it `is_default` and has a conflict, lock its first numbered variant without one."""
        if plan.named_checkpoint and not _is_complete(Path(plan.named_checkpoint)):
            raise WbdError(f"--resume_from_checkpoint {plan.named_checkpoint} is not a complete checkpoint")
        for candidate in iterate_numbered_paths(path):
            unrecorded_files = plan.unrecorded_files if (candidate / CONFIG_FILE).exists() else ()
            with ExitStack() as stack:
                try:
                    output = stack.enter_context(
                        OutputDirectory.open(
                            candidate, overwrite, inputs, unrecorded_files, "--overwrite_output_dir"
                        )
                    )
                    directory = cls(output, plan)
                    directory._check_conflicts()
                except OutputConflictError:
                    if not is_default or overwrite or path.parent.is_file():
                        raise
                    continue
                yield directory
                return

    def _check_conflicts(self) -> None:
        output = self.output
        advice = f"choose another --output_dir, or pass {output.overwrite_flag}"
        if self.plan.description is None:
            output.check_files(self.plan.private_files)
            return
        if (output.path / CONFIG_FILE).exists() and not output.overwrite:
            raise OutputConflictError(f"{output.path} already holds a finished model: {advice}")
        output.check_files([*self.plan.model_files, *self.plan.private_files])
        checkpoints = [path for path in output.path.iterdir() if _CHECKPOINT_NAME.fullmatch(path.name)]
        if not self._resumes_named_checkpoint():
            for checkpoint in checkpoints:
                output.inputs.check_output(checkpoint / CONFIG_FILE)
        earlier_run = output.manifest.unfinished_run or {}
        if output.overwrite or earlier_run == self.plan.description or self._resumes_named_checkpoint():
            return
        if checkpoints:
            differences = sorted(
                name
                for name in earlier_run | self.plan.description
                if earlier_run.get(name) != self.plan.description.get(name)
            )
            detail = f" (it differs in {differences[0]})" if earlier_run else ""
            raise OutputConflictError(
                f"{output.path} holds the checkpoints of another run{detail}: "
                f"name one with --resume_from_checkpoint, {advice}"
            )

    def _resumes_named_checkpoint(self) -> bool:
        checkpoint = self.plan.named_checkpoint
        return checkpoint is not None and Path(checkpoint).resolve().parent == self.output.path.resolve()

    def list_checkpoints(self) -> list[Path]:
        """The checkpoints that the manifest records, oldest first."""
        names = {name.partition("/")[0] for name in self.output.manifest.checkpoint_files}
        return [self.output.path / name for name in sorted(names, key=lambda name: (len(name), name))]

    def start_run(self) -> str | None:
        """Record this run, and return the checkpoint to resume from, if any. An earlier model stays."""
        manifest = self.output.manifest
        if manifest.unfinished_run != self.plan.description:
            if self.output.overwrite and not self.plan.named_checkpoint:
                self.delete_checkpoints(self.list_checkpoints())
            manifest.checkpoint_files, manifest.unfinished_run = [], self.plan.description
            manifest.save(self.output.path)
        complete_checkpoints = filter(_is_complete, reversed(self.list_checkpoints()))
        return self.plan.named_checkpoint or next(map(str, complete_checkpoints), None)

    def record_checkpoint_files(self, names: Iterable[str]) -> None:
        manifest = self.output.manifest
        if new_names := set(names).difference(manifest.checkpoint_files):
            manifest.checkpoint_files += sorted(new_names)
            manifest.save(self.output.path)

    def delete_checkpoints(self, checkpoints: Iterable[Path]) -> None:
        manifest, prefixes = self.output.manifest, tuple(f"{path.name}/" for path in checkpoints)
        self.output.delete_files(name for name in manifest.checkpoint_files if name.startswith(prefixes))
        manifest.checkpoint_files = [
            name for name in manifest.checkpoint_files if not name.startswith(prefixes)
        ]
        manifest.save(self.output.path)

    @contextmanager
    def finish_run(self, keep_checkpoints: bool = False) -> Iterator[Path]:
        """Yield an empty directory for the run's files, then commit them."""
        with self.output.stage_files(
            self.plan.private_files, keep_earlier=self.plan.description is None
        ) as staging_directory:
            yield staging_directory
        if self.plan.description is not None:
            self.output.manifest.unfinished_run = None
            self.delete_checkpoints([] if keep_checkpoints else self.list_checkpoints())
