"""Process-wide setup and exit codes. Only commands and scripts call these, never the library."""

import io
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import NoReturn

from wbd.distributed import is_main_process
from wbd.errors import WbdError, format_error

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# Matches a command line with one argument per line.
_LAUNCH_COMMAND = re.compile(r"^accelerate(\nlaunch|-launch|\.commands\.launch)$", re.MULTILINE)


@contextmanager
def exit_on_user_error(program: str) -> Iterator[None]:
    """Exit with a message and status 1 on a user's error. A bug keeps its traceback."""
    try:
        yield
    except WbdError as error:
        sys.exit(f"{program}: error: {error}")
    except OSError as error:
        sys.exit(f"{program}: error: {format_error(error)}")
    except KeyboardInterrupt:
        sys.exit(130)


def configure_streams() -> None:
    """For commands: write UTF-8 with line feeds whatever the locale, and wbd's log to standard error.

    A closed stream is opened on the null device, or the next file that is opened would get its descriptor.
    """
    for name in "stdin", "stdout", "stderr":
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("r" if name == "stdin" else "w", encoding="utf-8"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    logger = logging.getLogger("wbd")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO if is_main_process() else logging.ERROR)
    logger.propagate = False


def log_message(message: str) -> None:
    """Print once, however many processes run."""
    if is_main_process():
        print(message, flush=True)


def _is_launch_command(arguments: list[str]) -> bool:
    # PureWindowsPath splits on both separators. On Windows, pip and conda add suffixes to a script's name.
    names = (PureWindowsPath(argument).name.lower() for argument in arguments[:4])
    command = "\n".join(name.removesuffix(".exe").removesuffix("-script.py") for name in names)
    return bool(_LAUNCH_COMMAND.search(command))


def is_started_by_accelerate() -> bool:
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process()
        for parent in process.parents():
            # On Windows, a venv's python.exe runs the base interpreter as a child, with the same arguments.
            if parent.cmdline()[1:] != process.cmdline()[1:]:
                return _is_launch_command(parent.cmdline())
    return False


def exit_worker() -> NoReturn:
    """End a process other than the main one, without interpreter shutdown.

    A shutdown straight after a collective can abort, and the launcher then kills the process that saves.
    """
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def tune_process(num_threads: int | None = None) -> None:
    """Set the thread count and the memory allocator for training on a CPU."""
    import ctypes
    import platform

    import psutil
    import torch

    from wbd.threads import count_usable_cpus

    # `accelerate launch` sets one thread unless it is told otherwise, whatever the machine has.
    if num_threads is None and torch.get_num_threads() == 1 and is_started_by_accelerate():
        cores = min(psutil.cpu_count(logical=False) or count_usable_cpus(), count_usable_cpus())
        num_threads = max(cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)
    if num_threads:
        torch.set_num_threads(num_threads)
    # Cached kernels for batch shapes that will not recur fragment the heap, by gigabytes in a long run.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "1")
    if platform.libc_ver()[0] == "glibc":
        # By default glibc returns each step's gradient memory to the kernel, causing page faults.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
