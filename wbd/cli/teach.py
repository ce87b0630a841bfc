"""`wbd teach`."""

import secrets
import shlex
import sys
import webbrowser
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from wbd.annotation.project import (
    ANSWERS_FILE,
    MAX_UNLABELED_CHARACTERS,
    MODEL_DIRECTORY,
    PROGRESS_FILE,
    PROJECT_FILE,
    REDIRECT_FILE,
    Project,
    lock_project,
    restrict_permissions,
)
from wbd.data.unlabeled import read_unlabeled
from wbd.errors import WbdError, require_extra
from wbd.storage.files import InputFiles, check_output_file, require_utf8_path, write_text
from wbd.text import kytea
from wbd.text.formats import read_training_sentences
from wbd.text.spaces import has_space_examples
from wbd.training.options import DEFAULT_ENCODER

_MAX_CHANGED_FRACTION = 0.2


def _export_annotations(project: Project, output_name: str, overwrite: bool) -> None:
    with suppress(WbdError):  # A read-only copy can still be exported.
        restrict_permissions(project.directory)
    answers = project.load_answers()
    train_sentences, checked_sentences = (
        project.get_training_sentences(answers),
        list(project.get_checked_sentences(answers).values()),
    )
    if not train_sentences:
        raise WbdError(f"{project.directory} has no answers to train on yet")
    project_files = InputFiles(
        [project.directory / name for name in (PROJECT_FILE, ANSWERS_FILE, PROGRESS_FILE)]
        + [project.directory / MODEL_DIRECTORY]
    )
    check_output_file(output_name, overwrite, project_files)
    train_path = Path(output_name)
    held_out_path = train_path.with_stem(f"{train_path.stem}-held-out")
    sentences_by_path = {
        path: sentences
        for path, sentences in ((train_path, train_sentences), (held_out_path, checked_sentences))
        if sentences
    }
    for path in sentences_by_path:
        if path.resolve().parent == project.directory.resolve() and path.suffix in (".json", ".jsonl"):
            raise WbdError(f"{path} could be one of the project's own files: choose another name")
        check_output_file(path, overwrite, project_files)
    for path, sentences in sentences_by_path.items():
        write_text(path, kytea.format_file(map(kytea.format_line, sentences), project.encoding), overwrite)
        print(f"Wrote {len(sentences):,} sentences to {path}")
    test_flags = ["--test_file", str(held_out_path)] * bool(checked_sentences)
    flags = ["--model_name_or_path", project.model, "--train_file", str(train_path), *test_flags]
    print(f"Train with: accelerate launch -m run_wbd {shlex.join(flags)}")


def _resolve_project(args: Namespace) -> tuple[Project, bool, bool]:
    """Return `(project, has_model, joins_spaces)`, with the flags in `args` applied to the project.

    The text of an existing project is immutable; its `model` and `num_layers` can change.
    """
    from wbd.training.encoder.model import read_encoder_config

    existing_project = (
        Project.open(args.project) if (args.project / PROJECT_FILE).exists() or not args.raw else None
    )
    model = args.model or (existing_project.model if existing_project else DEFAULT_ENCODER)
    if (model_directory := Path(model).expanduser()).exists():
        model = str(model_directory.resolve())
        if model_directory.resolve() == (args.project / MODEL_DIRECTORY).resolve():
            raise WbdError(
                f"each round replaces {model_directory}: to start from that model, copy it elsewhere first"
            )
    num_layers = args.num_layers or (
        existing_project.num_layers if existing_project and model == existing_project.model else None
    )
    seed = read_training_sentences(args.seed_file, args.encoding, args.file_format)
    if existing_project and seed and existing_project.seed != list(map(kytea.format_line, seed)):
        raise WbdError(
            f"{args.project} was started with another seed corpus: leave out --seed-file, or start anew"
        )
    if existing_project:
        seed = list(map(kytea.parse_line, existing_project.seed))
    _, settings = read_encoder_config(model, num_layers)
    joins_spaces = bool(settings and settings.joins_spaces) or has_space_examples(seed)
    if args.raw:
        unlabeled_texts = read_unlabeled(
            args.raw, args.encoding, MAX_UNLABELED_CHARACTERS, [s.text for s in seed], joins_spaces
        )
        new_project = Project.from_corpora(args.project, model, num_layers, seed, unlabeled_texts)
        if not existing_project:
            return replace(new_project, encoding=args.encoding), bool(settings), joins_spaces
        # Not equality: a project keeps the sentence splits of the release that created it.
        stored_texts = {*existing_project.raw, *existing_project.held_out}
        changed_texts = stored_texts ^ {*new_project.raw, *new_project.held_out}
        if len(changed_texts) > _MAX_CHANGED_FRACTION * len(stored_texts):
            raise WbdError(f"{args.project} was started from other raw text: leave out --raw, or start anew")
    assert existing_project
    existing_project.model, existing_project.num_layers = model, num_layers
    return existing_project, bool(settings), joins_spaces


def _open_browser(url: str, project_directory: Path) -> None:
    """Open a private file that redirects to `url`: any user can read the browser's command line."""
    path = project_directory.resolve() / REDIRECT_FILE
    write_text(path, f'<!doctype html><meta http-equiv="refresh" content="0;url={url}">')
    restrict_permissions(project_directory)
    webbrowser.open(path.as_uri())


def run(args: Namespace) -> None:
    if args.export:
        _export_annotations(Project.open(args.project), args.export, args.overwrite)
        return
    require_extra("teach", "wbd teach", "fastapi", "uvicorn", "torch", "transformers", "accelerate", "peft")
    from wbd.annotation.background import BackgroundTrainer
    from wbd.annotation.server import HOST, create_listener, run_server
    from wbd.annotation.session import AnnotationSession

    require_utf8_path(args.project)
    project, has_model, joins_spaces = _resolve_project(args)
    with lock_project(args.project), create_listener(args.port) as listener:
        project.save()
        session = AnnotationSession(project, BackgroundTrainer(args.project), has_model, joins_spaces)
        try:
            session.get_view()
            # Regenerated at each start: while the server is down, an open tab sends the token to any process
            # that binds the port.
            token = secrets.token_urlsafe(32)
            url = f"http://{HOST}:{listener.getsockname()[1]}/?token={token}"
            print(f"Teaching at {url}\nEach answer is saved at once. Ctrl-C stops the server.", flush=True)
            if args.browser and sys.stdout.isatty():
                _open_browser(url, args.project)
            run_server(session, listener, token)
        finally:
            session.trainer.stop_round()
            (args.project / REDIRECT_FILE).unlink(missing_ok=True)
