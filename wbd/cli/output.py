"""Where a command's text output goes: standard output, a device, or a file that is written atomically."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from wbd.errors import WbdError
from wbd.storage.files import InputFiles, check_output_file, replace_atomically

# The directories whose entries name open descriptors, as /dev/stderr and /dev/fd/3 do.
_DESCRIPTOR_DIRECTORY = re.compile(r"/dev(/fd)?|/proc/\d+/fd")
_STANDARD_OUTPUT = 1


def require_standard_output() -> None:
    if sys.__stdout__ is None:
        raise WbdError("standard output is closed, so the result would be lost")


def _is_stream(path: Path) -> bool:
    """Whether `path` is a device, a named pipe or an open descriptor, none of which can be replaced."""
    if not path.exists() or path.is_dir():
        return False
    if not path.is_file() or _DESCRIPTOR_DIRECTORY.fullmatch(str(path.parent.resolve())):
        return True
    return path.is_symlink() and _is_stream(path.parent / path.readlink())


def check_output(path: str | None, overwrite: bool, inputs: InputFiles) -> None:
    """Refuse before any work. A `path` of None is standard output."""
    if path is None:
        require_standard_output()
        inputs.check_output(_STANDARD_OUTPUT)
    else:
        check_output_file(path, overwrite or _is_stream(Path(path)), inputs)


@contextmanager
def open_output(path: str | None, overwrite: bool) -> Iterator[TextIO]:
    """Call `check_output` first."""
    if path is None or (
        _is_stream(Path(path)) and os.path.samestat(Path(path).stat(), os.fstat(_STANDARD_OUTPUT))
    ):
        yield sys.stdout
    elif _is_stream(Path(path)):
        with Path(path).open("a", encoding="utf-8", newline="\n") as stream:
            yield stream
    else:
        with (
            replace_atomically(Path(path), overwrite) as new_file,
            new_file.open("w", encoding="utf-8", newline="\n") as file,
        ):
            yield file
