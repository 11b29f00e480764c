"""Using every core. Each way yields the results in the order of the jobs."""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from threading import Thread
from typing import Any

from mouthed.core.errors import MouthedError

_MOST_AT_ONCE = 4  # jobs that a process is handed together, so that handing over costs little
_work: Callable[[Any], Any]  # in a worker process


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads[Job, Result](work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """Only a few results are held at a time."""
    with futures.ThreadPoolExecutor(cores()) as pool:
        waiting: deque[futures.Future[Result]] = deque()
        for job in jobs:
            waiting.append(pool.submit(work, job))
            if len(waiting) > 2 * cores():
                yield waiting.popleft().result()
        for future in waiting:
            yield future.result()


def in_forks[Job, Result](work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """Work in copies of this process, which share its model but not its interpreter's lock.

    Only results come back. The caller must have no busy threads. Where copying is not safe, this uses threads.
    """
    return in_processes(work, jobs, "fork") if sys.platform == "linux" else in_threads(work, jobs)


def in_processes[Job, Result](
    work: Callable[[Job], Result], jobs: Sequence[Job], start: str = "spawn"
) -> Iterator[Result]:
    if (workers := min(cores(), len(jobs))) < 2:
        yield from map(work, jobs)
        return
    from multiprocessing import get_context

    pool = futures.ProcessPoolExecutor(workers, get_context(start), _begin, (work,))
    try:
        yield from pool.map(_do, jobs, chunksize=min(len(jobs) // (32 * workers) + 1, _MOST_AT_ONCE))
    except futures.BrokenExecutor as error:
        raise MouthedError("a worker was killed, perhaps for want of memory. Do less at a time.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _begin(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, and quietly
    Thread(target=_end_with_parent, daemon=True).start()


def _do(job: Any) -> Any:
    return _work(job)


def _end_with_parent() -> None:
    """Or the workers of a command that was killed would wait for ever."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)
