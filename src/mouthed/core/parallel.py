"""Parallel maps over threads or processes. Each yields its results in the order of the items."""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager, nullcontext
from threading import Thread
from types import ModuleType
from typing import Any

from mouthed.core.errors import MouthedError

_MOST_AT_ONCE = 4  # items that a process is handed together, so that handing over costs little
_MOST_PROCESSES = 61 if sys.platform == "win32" else sys.maxsize  # a pool there refuses more
_work: Callable[[Any], Any]  # in a worker process


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Only a few results are held at a time."""
    with futures.ThreadPoolExecutor(cores()) as pool:
        waiting: deque[futures.Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * cores():
                yield waiting.popleft().result()
        for future in waiting:
            yield future.result()


def in_forks[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Work in copies of this process, which share its model but not its interpreter's lock.

    Only results come back. The caller must have no busy threads. Where copying is not safe, this uses threads.
    """
    return in_processes(work, items, "fork") if sys.platform == "linux" else in_threads(work, items)


def in_processes[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], start: str = "spawn"
) -> Iterator[Result]:
    if (workers := min(cores(), len(items), _MOST_PROCESSES)) < 2:
        yield from map(work, items)
        return
    from multiprocessing import get_context

    pool = futures.ProcessPoolExecutor(workers, get_context(start), _begin, (work,))
    try:
        with _without_main(work) if start == "spawn" else nullcontext():  # `map` starts the workers at once
            results = pool.map(_do, items, chunksize=min(len(items) // (32 * workers) + 1, _MOST_AT_ONCE))
        yield from results
    except futures.BrokenExecutor as error:
        raise MouthedError("a worker was killed, perhaps for want of memory. Do less at a time.") from error
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _without_main(work: Callable[..., object]) -> Iterator[None]:
    """A spawned worker would run the user's script again, which only work that is defined there needs."""
    main = sys.modules["__main__"]
    if getattr(work, "func", work).__module__.startswith("mouthed."):
        sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _begin(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, and quietly
    Thread(target=_end_with_parent, daemon=True).start()


def _do(item: Any) -> Any:
    return _work(item)


def _end_with_parent() -> None:
    """Or the workers of a command that was killed would wait for ever."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)
