"""The process that runs one training round for `wbd teach`. Its arguments: the project, the server's pid."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from wbd.cli.process import exit_on_user_error, tune_process


def _exit_with_server(server_pid: int) -> None:
    """Exit when the server does, since its lock on the project is then released.

    This polls: on Windows, a thread blocked in a read of standard input hangs imports that load a DLL.
    """
    with suppress(psutil.NoSuchProcess):
        server = psutil.Process(server_pid)
        while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.1)
    os._exit(1)


if __name__ == "__main__":
    os.umask(0o077)
    threading.Thread(target=_exit_with_server, args=(int(sys.argv[2]),), daemon=True).start()
    from wbd.annotation.rounds import run_round

    tune_process()
    with exit_on_user_error("wbd"):
        run_round(Path(sys.argv[1]))
