"""User-facing errors and their formatting."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from errno import EDQUOT, ENOSPC
from importlib.util import find_spec


class WbdError(Exception):
    """An error in the user's input or setup. Commands print its message, with no traceback."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raise WbdError with the install command for `extra`, unless all `modules` are installed."""
    if missing_modules := [module for module in modules if find_spec(module) is None]:
        raise WbdError(
            f"{purpose} needs {', '.join(missing_modules)}: in a clone of wbd, run pip install '.[{extra}]'"
        )


def check_format(name: object, version: object, latest_version: int) -> None:
    """Raise WbdError unless `version` is from 1 to `latest_version`."""
    if version not in range(1, latest_version + 1):
        raise WbdError(f"{name} has format {version}, and this wbd knows {latest_version}: upgrade wbd")


def format_error(error: BaseException) -> str:
    """Describe `error` in one line, by its root cause if that is a full disk or a failed Hub request."""
    cause: BaseException | None = error
    while cause:
        type_names = {error_type.__name__ for error_type in type(cause).__mro__}
        status = getattr(getattr(cause, "response", None), "status_code", 0) * (
            "HfHubHTTPError" in type_names
        )
        if getattr(cause, "errno", None) in (ENOSPC, EDQUOT) or os.strerror(ENOSPC) in str(cause):
            return "the disk is full; make room, then try again"
        # PyTorch's message for an incomplete write has no errno.
        if "inline_container" in str(cause) and ("unexpected pos" in str(cause) or "writing" in str(cause)):
            return "a write failed, as on a full disk; make room, then try again"
        if status in (401, 403):
            reason = " ".join(str(getattr(cause, "server_message", None) or "no reason given").split())
            return (
                f"the Hub refused (HTTP {status}: {reason}); "
                "check the name, your access, and your token with `hf auth login`"
            )
        if status >= 500:
            return f"the Hub failed (HTTP {status}); try again later"
        if type_names & {"RemoteProtocolError", "ReadError", "ReadTimeout"}:
            return "the connection broke off; run the same command again"
        cause = cause.__cause__ or cause.__context__
    return " ".join(str(error).split()) or type(error).__name__


@contextmanager
def wrap_errors(subject: str) -> Iterator[None]:
    """Turn any failure of another library into one line that starts with `subject`.

    Use it only around reading, writing and network calls, whose libraries raise unrelated types. Around our
    own logic it would hide the traceback of a bug.
    """
    try:
        yield
    except WbdError:
        raise
    except Exception as error:
        raise WbdError(f"{subject}: {format_error(error)}") from error
