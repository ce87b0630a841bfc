"""Array loops that are interpreted until the workload justifies compiling them with Numba."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import inf
from typing import Any

_KERNELS: list[Kernel[..., Any]] = []
_LOCK = threading.Lock()


class Kernel[**Parameters, Result]:
    """A function whose first argument has one item per character. Call it as `kernel.run(...)`.

    Numba's startup takes half a second, too long for a short job. The function is therefore interpreted for
    at most `max_interpreted_calls` calls, on inputs of at most `max_interpreted_length` items. Once either
    limit is exceeded, all kernels are compiled, and run without the GIL.
    """

    def __init__(
        self,
        function: Callable[Parameters, Result],
        max_interpreted_calls: float = inf,
        max_interpreted_length: int = 20_000,
        helpers: Iterable[Callable[..., Any]] = (),
        fallback: Callable[Parameters, Result] | None = None,
    ) -> None:
        """`helpers` are the undecorated functions that `function` calls.

        `fallback` is a vectorized equivalent to interpret in its place.
        """
        self.helpers, self.compiled = helpers, False
        self.function, self._fallback = function, fallback or function
        self._remaining_calls, self._max_input_length = max_interpreted_calls, max_interpreted_length
        self.run: Callable[Parameters, Result] = self._interpret
        _KERNELS.append(self)

    def _interpret(self, *arguments: Any, **keywords: Any) -> Result:
        self._remaining_calls -= 1
        if self._remaining_calls >= 0 and len(arguments[0]) <= self._max_input_length:
            return self._fallback(*arguments, **keywords)
        compile_kernels()
        return self.run(*arguments, **keywords)


def _enable_cache(dispatcher: Any, function: Callable[..., Any]) -> None:
    """Do what `njit(cache=True)` does, but treat any failure of the cache as a cache miss.

    Numba has no option for this: it raises the errors of reading and writing its files.
    """
    from numba.core.caching import FunctionCache

    class FaultTolerantCache(FunctionCache):
        def load_overload(self, signature: Any, target_context: Any) -> Any:
            try:
                return super().load_overload(signature, target_context)
            except Exception:  # Unpickling a corrupt file can raise any type.
                self.reset_index()
                return None

        def save_overload(self, signature: Any, compile_result: Any) -> None:
            try:
                super().save_overload(signature, compile_result)
            except Exception:
                # The index is written first, so it may now refer to a file with outdated code.
                self.reset_index()

        def reset_index(self) -> None:
            with suppress(OSError):
                self.flush()

    # Numba raises RuntimeError if no cache directory is writable.
    with suppress(RuntimeError, OSError):
        dispatcher._cache = FaultTolerantCache(function)


def compile_kernels() -> None:
    import numba

    with _LOCK:
        for kernel in (kernel for kernel in _KERNELS if not kernel.compiled):
            options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "nsz"}}
            for helper in kernel.helpers:
                numba.extending.register_jitable(**options)(helper)
            dispatcher = numba.njit(kernel.function, **options)
            _enable_cache(dispatcher, kernel.function)
            kernel.run, kernel.compiled = dispatcher, True
