"""`wbd segment`."""

import os
import stat
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import BinaryIO

from wbd.cli.output import check_output, open_output
from wbd.cli.rendering import render_explanation, render_json
from wbd.cli.search_rendering import render_search_tokens
from wbd.errors import WbdError
from wbd.models.loading import find_model
from wbd.models.saving import list_reserved_files
from wbd.segmenter import Segmenter
from wbd.storage.files import InputFiles
from wbd.storage.manifest import Manifest
from wbd.text.dictionary import Dictionary
from wbd.text.lexicon import Lexicon
from wbd.text.lines import read_blocks

# Multithreading needs large blocks, to contend less for the GIL. A slow model needs small ones, to update the
# progress bar.
_BLOCK_BYTES, _SHARED_BLOCK_BYTES = 1 << 17, 1 << 19


def _render_blocks(segmenter: Segmenter, args: Namespace, blocks: Iterator[str]) -> Iterator[str]:
    """The output, in chunks that are written one after another."""
    if args.format == "text" and not args.explain and not args.search:
        for text in segmenter.map_chunks(partial(segmenter.spaced, separator=args.separator), blocks):
            yield text
            yield "\n"
        return
    for block in blocks:
        for result in segmenter.stream(block.split("\n")):
            if args.search:
                yield render_search_tokens(result, segmenter.rules, args)
            elif args.format == "jsonl":
                yield from render_json(result, args.explain)
            else:
                yield from render_explanation(result, args.separator)


def _check_paths(args: Namespace, model_directory: Path) -> None:
    """Validate the input and output paths before the model loads or any file is written."""
    for name in args.files:
        if name == "-" and sys.__stdin__ is None:
            raise WbdError("standard input is closed: name the files to segment")
        if name != "-" and (Path(name).is_dir() or not Path(name).exists()):
            raise WbdError(f"{name}: no such file")
    text_files = [sys.stdin.fileno() if name == "-" else name for name in args.files]
    model_files = [
        model_directory / name
        for name in {*list_reserved_files(), *(Manifest.read(model_directory) or Manifest()).checksums}
    ]
    check_output(
        args.output, args.overwrite, InputFiles([*text_files, *args.dictionary, *args.lexicon, *model_files])
    )


def _read_inputs(args: Namespace, byte_count: int, show_progress: bool) -> Iterator[str]:
    for name in args.files:
        with ExitStack() as stack:
            stream = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
            name = "standard input" if name == "-" else name
            blocks = read_blocks(stream, args.encoding, name, byte_count)
            yield from _track_progress(blocks, stream, name) if show_progress else blocks


def _track_progress(blocks: Iterator[str], stream: BinaryIO, name: str) -> Iterator[str]:
    from tqdm import tqdm

    file_status = os.fstat(stream.fileno())
    # On Windows a pipe claims to be seekable, and its size is that of its buffered bytes.
    byte_count = file_status.st_size if stat.S_ISREG(file_status.st_mode) else None
    with tqdm(
        desc=name, total=byte_count, unit="B" if byte_count else " characters", unit_scale=True, leave=False
    ) as progress_bar:
        for block in blocks:
            yield block
            progress_bar.update(stream.tell() - progress_bar.n if byte_count else len(block))


def run(args: Namespace) -> None:
    args.search |= args.bigrams
    if args.search and args.explain:
        raise WbdError("--explain cannot be combined with --search or --bigrams")
    if any("\ud800" <= character <= "\udfff" for character in args.separator or ""):
        raise WbdError("--separator is not valid UTF-8")
    model_directory, config = find_model(args.model)
    _check_paths(args, model_directory)
    dictionary = Dictionary.from_files(args.dictionary, args.dictionary_encoding, config.joins_spaces)
    lexicon = Lexicon.from_files(args.lexicon, args.dictionary_encoding, config.joins_spaces)
    segmenter = Segmenter.from_pretrained(
        model_directory,
        dictionary or None,
        args.threshold,
        lexicon=lexicon or None,
        patterns=args.pattern,
        protect=not args.no_protect,
        device=args.device,
        threads=args.threads,
    )
    args.separator = segmenter.separator if args.separator is None else args.separator
    is_interactive = args.line_buffered or ("-" in args.files and sys.stdin.isatty())
    # Only plain text output is rendered mostly without the GIL.
    if is_interactive or args.explain or args.search or args.format != "text":
        segmenter.worker_count = 1
    byte_count = _BLOCK_BYTES if segmenter.worker_count == 1 else _SHARED_BLOCK_BYTES
    with open_output(args.output, args.overwrite) as output:
        # A progress bar would be interleaved with output that goes to the terminal.
        show_progress = sys.stderr.isatty() and not output.isatty() and not is_interactive
        for chunk in _render_blocks(segmenter, args, _read_inputs(args, byte_count, show_progress)):
            output.write(chunk)
            if is_interactive:
                output.flush()
