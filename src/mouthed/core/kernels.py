"""The one place that imports Numba: loops that are compiled on first use, and kept on the disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _LeanCache(FunctionCache):
    """Before Numba loads a kernel it readies its whole compiler, SciPy included: half of a short command's time.

    Compiled code needs only the runtime, and the compiler readies itself when there is something to compile.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs time, and nothing else
            super().save_overload(sig, data)


def kernel[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """Like `numba.njit`. Sets, dictionaries and linear algebra need more than the runtime: use none.

    Reductions such as `argmax` and `sum` work, but loading them imports SciPy, so transcribing does without.
    """

    def compiled(function: Function) -> Function:
        dispatcher = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # no folder can be written
            dispatcher._cache = _LeanCache(function)
        return dispatcher

    return compiled
