"""The command line. Each command's module is imported only when it runs, to keep --help quick."""

import argparse
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import wbd
from wbd.cli.process import configure_streams, exit_on_user_error
from wbd.distillation import DEFAULT_CHARACTERS
from wbd.training.options import get_option_types, list_options
from wbd_metric.scoring import PROTOCOLS

_MODEL_HELP = "a model's directory or Hub id"
_ENCODING_HELP = (
    "the input files' encoding, such as big5, gbk or shift_jis (default: UTF-8, or what a BOM says)"
)
_MULTIPLE_FILES: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "FILE"}


class _StoreOnce(argparse.Action):
    """For a flag that names one file. argparse's own action would silently keep the last of several."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        value: Any,
        flag: str | None = None,
    ) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{flag} takes one file, and was given more than once")
        setattr(namespace, self.dest, value)


_SINGLE_FILE: dict[str, Any] = {"action": _StoreOnce, "metavar": "FILE"}


def _add_file_format_flag(parser: argparse.ArgumentParser, help_text: str) -> None:
    parser.add_argument(
        "--file-format", "--file_format", default="auto", metavar="F", help=f"{help_text} (default: auto)"
    )


def _add_segment_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL_HELP)
    add("files", metavar="FILE", nargs="*", default=["-"], help="raw text (default: standard input)")
    add("-o", "--output", **_SINGLE_FILE, help="write here, whole or not at all")
    add("--overwrite", action="store_true", help="let --output replace a file")
    add("--format", choices=("text", "jsonl"), default="text", help="jsonl adds offsets and confidence")
    add("--jsonl", dest="format", action="store_const", const="jsonl", help="the same as --format jsonl")
    add("--separator", help="between words (default: a space, or a tab if words can contain spaces)")
    add("--explain", action="store_true", help="show each gap's probability and the rule that decided it")
    add("--search", action="store_true", help="write overlapping tokens for a search index")
    add("--bigrams", action="store_true", help="--search, with character bigrams too")
    add("--threshold", type=float, default=0.5, help="higher gives longer words (default: 0.5)")
    add(
        "--dictionary",
        action="append",
        default=[],
        metavar="FILE",
        help="words to keep whole, and splits such as 将|来; repeatable",
    )
    add(
        "--lexicon",
        action="append",
        default=[],
        metavar="FILE",
        help="a term list, whose matches count as evidence; repeatable",
    )
    add(
        "--dictionary-encoding",
        metavar="E",
        help="the encoding of --dictionary and --lexicon files (default: UTF-8)",
    )
    add("--pattern", action="append", default=[], metavar="REGEX", help="each match is one word; repeatable")
    add(
        "--no-protect",
        action="store_true",
        help="turn off the rules for numbers, links, Latin words and punctuation",
    )
    add("--encoding", metavar="E", help=_ENCODING_HELP)
    add("--line-buffered", action="store_true", help="answer each line before reading the next")
    add("--threads", type=int, metavar="N", help="CPU threads (default: all)")
    add("--device", help="such as cpu or cuda:1 (default: the fastest)")


def _add_score_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("gold", metavar="GOLD", help="the right segmentation")
    add("predicted", metavar="PREDICTED", help="a system's segmentation of the same sentences")
    add("--vocabulary", **_SINGLE_FILE, help="the training words, as a list or a corpus, for OOV recall")
    add("--protocol", choices=PROTOCOLS, default="sighan", help="the scoring rule (default: sighan)")
    add(
        "--errors",
        type=int,
        nargs="?",
        const=10,
        metavar="N",
        help="list the N commonest errors of each kind",
    )
    add(
        "--compare", **_SINGLE_FILE, help="a second system's output: show what only one of the two gets right"
    )
    add("--json", action="store_true", help="write one JSON object")
    add("--encoding", metavar="E", help=_ENCODING_HELP)
    _add_file_format_flag(parser, "the gold file's format")
    add("--vocabulary-encoding", metavar="E", help="for --vocabulary (default: UTF-8, or what a BOM says)")
    add("--vocabulary-format", default="auto", metavar="F", help="for --vocabulary (default: auto)")
    add("--predicted-encoding", metavar="E", help="for the systems' files (default: that of --encoding)")
    add("--predicted-format", default="auto", metavar="F", help="for the systems' files (default: auto)")


def _add_export_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL_HELP)
    add("out_dir", metavar="OUT_DIR", type=Path, help="a new directory")
    add("--text", **_SINGLE_FILE, help="raw text on which to compare the export with the original")
    add("--encoding", metavar="E", help=_ENCODING_HELP)
    add("--overwrite", action="store_true", help="replace an earlier export in OUT_DIR")


def _add_distill_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="the teacher, of any kind; an export is twice as fast as a checkpoint")
    add("raw_file", metavar="RAW_FILE", help="unsegmented text of the kind that you will segment")
    add("out_dir", metavar="OUT_DIR", type=Path, help="a new directory")
    add(
        "--gold",
        **_MULTIPLE_FILES,
        help="labelled text to learn from too; a tenth is held out unless --test-file is given",
    )
    add("--test-file", **_SINGLE_FILE, help="segmented text to score on")
    add(
        "--max-characters",
        type=int,
        default=DEFAULT_CHARACTERS,
        metavar="N",
        help="of raw text (default: %(default)s)",
    )
    add("--encoding", metavar="E", help=_ENCODING_HELP)
    _add_file_format_flag(parser, "of the labelled files")
    add("--data-terms", default="Not stated", metavar="TEXT", help="for the card: the text's terms of use")
    add("--threads", type=int, metavar="N", help="CPU threads for the teacher (default: all)")
    add("--overwrite", action="store_true", help="replace an earlier small model in OUT_DIR")


def _add_teach_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("project", metavar="PROJECT_DIR", type=Path, help="a new directory, or a project to go on with")
    add("--raw", **_SINGLE_FILE, help="for a new project: unsegmented text to ask about")
    add("--seed-file", **_MULTIPLE_FILES, help="text that is labelled already")
    add("--model", help="an encoder, or a checkpoint to start from (default: bert-base-chinese)")
    add("--num-layers", type=int, metavar="N", help="keep only the first N layers, for quicker rounds")
    add("--encoding", metavar="E", help=_ENCODING_HELP)
    _add_file_format_flag(parser, "of the seed files")
    add("--port", type=int, default=8765, help="0 takes any free one (default: 8765)")
    add("--no-browser", dest="browser", action="store_false", help="do not open the page")
    add("--export", **_SINGLE_FILE, help="write the labels for run_wbd.py, and start no server")
    add("--overwrite", action="store_true", help="let --export replace files")


def _add_ask_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL_HELP)
    add("raw_file", metavar="RAW_FILE", help="unsegmented text to ask about")
    add("-n", "--number", type=int, default=250, metavar="N", help="how many gaps (default: 250)")
    add("-o", "--output", **_SINGLE_FILE, help="a new file (default: standard output)")
    add(
        "--labelled",
        **_MULTIPLE_FILES,
        help="training files and earlier answers, so that no gap is asked twice",
    )
    add("--held-out", **_MULTIPLE_FILES, help="test files, whose sentences must not be asked about")
    _add_file_format_flag(parser, "of those files")
    add("--encoding", metavar="E", help=_ENCODING_HELP)


def _parse_boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"expected true or false, got {text!r}")
    return text.lower() == "true"


def _add_train_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", help="segmented or partially annotated text")
    aliases = {"model_name_or_path": ["--model"], "output_dir": ["-o"]}
    for option in list_options():
        value_type, arguments = get_option_types(option)[0], dict(option.metadata)
        if value_type is bool:
            arguments |= {"type": _parse_boolean, "nargs": "?", "const": True, "metavar": "true|false"}
        elif option.name.endswith("_file"):
            arguments |= _SINGLE_FILE
        else:
            arguments |= {"type": value_type} | ({} if "choices" in arguments else {"metavar": "VALUE"})
        flags = dict.fromkeys([f"--{option.name}", f"--{option.name.replace('_', '-')}"])
        parser.add_argument(*flags, *aliases.get(option.name, ()), **arguments)


_COMMANDS = {
    "train": ("fine-tune an encoder on segmented text, score it and save it", _add_train_flags),
    "segment": ("cut text into words, one output line for each input line", _add_segment_flags),
    "score": ("compare a segmentation with the right one", _add_score_flags),
    "export": ("write an int8 ONNX model that runs faster, and without PyTorch", _add_export_flags),
    "distill": ("have a model teach a small one that is thousands of times as fast", _add_distill_flags),
    "teach": ("answer a model's doubts on a local web page, while it learns", _add_teach_flags),
    "ask": ("write a model's most doubtful gaps in KyTea's notation, to answer in an editor", _add_ask_flags),
}


def _parse_arguments(argv: list[str]) -> tuple[str, argparse.Namespace]:
    parser = argparse.ArgumentParser(prog="wbd", description="Word segmentation for text without spaces.")
    parser.add_argument("--version", action="version", version=f"wbd {wbd.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (summary, add_flags) in _COMMANDS.items():
        add_flags(commands.add_parser(name, help=summary, description=summary))
    if not argv or argv[0] not in _COMMANDS:
        parser.parse_args(argv)  # Exits, with the help or an error.
    # Only a parser without sub-commands lets flags stand between MODEL and FILE.
    return argv[0], commands.choices[argv[0]].parse_intermixed_args(argv[1:])


def main() -> None:
    configure_streams()
    command, args = _parse_arguments(sys.argv[1:])
    # Raising SystemExit on termination lets context managers remove partial output.
    for signal_number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(signal_number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(signal_number, lambda number, _: sys.exit(128 + number))
    with exit_on_user_error("wbd"):
        try:
            import_module(f"wbd.cli.{command}").run(args)
            sys.stdout.flush()
        except BrokenPipeError:
            # Python flushes once more as it exits, and would report the closed pipe then.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
