"""The one place that imports Numba: loops that are compiled on first use, and kept on the disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable


class _LeanCache(FunctionCache):
    """Before Numba loads a kernel it readies its whole compiler, SciPy included. Compiled code needs only the runtime.

    No public option skips that, so this extends Numba's private cache. `mouthed transcribe starter:depth` on one short
    clip takes 1.5 s of CPU with it and 2.0 s with `njit(cache=True)` (medians of 7, one busy AMD EPYC core, Numba
    0.68). tests/core/test_kernels.py fails if a release of Numba undoes it.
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

    A newcomer waits for whatever is compiled, so write plain loops. Each NumPy function that a kernel calls takes 0.1
    to 0.3 s to compile, and assigning an array to a slice takes 3 s. Reductions such as `argmax` also import SciPy.
    """

    def compiled(function: Function) -> Function:
        dispatcher = njit(nogil=True, **{"no_cfunc_wrapper": True, **options})(function)
        with suppress(RuntimeError):  # no folder can be written
            dispatcher._cache = _LeanCache(function)
        return dispatcher

    return compiled


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call a function, which stays plain Python for all other callers."""
    return register_jitable(fastmath=False, error_model="numpy", no_cfunc_wrapper=True, forceinline=True)(function)
