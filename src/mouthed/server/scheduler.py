"""Running many streams on several cores. Each stream's state stays in one worker, whose streams take turns.

Workers are processes, because a stream's steps are too small for threads to escape the global interpreter lock. What
passes between them and the server is pickled, over pipes that only those two hold.
"""

import asyncio
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from queue import SimpleQueue
from threading import Thread
from typing import Any, BinaryIO

from mouthed.core.errors import MouthedError

type Task = Callable[[], Any]

_POLL_S = 0.002
_CROWD = 4  # tasks that are waiting for one worker
_keys = count()

# In a worker. Making an object may load a model or compile a grammar, so a thread does it while the others go on.
_objects: dict[int, Future[Any]] = {}
_maker = ThreadPoolExecutor(2)


@dataclass(frozen=True)
class Placed:
    """An object that lives in a worker."""

    _worker: _Worker
    _key: int

    async def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        return await self._worker.ask(_call, self._key, method, *arguments)

    @property
    def crowded(self) -> bool:
        """Whether the worker is falling behind, so that optional work had better be left out."""
        return self._worker.unanswered >= _CROWD


class Scheduler:
    """Only the event loop's thread may use this. With `workers` = 1, the worker is a thread of this process."""

    def __init__(self, workers: int) -> None:
        self._most, self._workers = workers, list[_Worker]()

    @asynccontextmanager
    async def place(self, make: Task) -> AsyncIterator[Placed]:
        """Make an object in the worker that has the fewest."""
        worker, key = self._least_busy(make), next(_keys)
        worker.objects += 1
        try:
            worker.submit(_make, key, make)
            while not await worker.ask(_is_made, key):
                await asyncio.sleep(_POLL_S)
            yield Placed(worker, key)
        finally:
            worker.objects -= 1
            worker.submit(_drop, key)

    def _least_busy(self, make: Task) -> _Worker:
        """Workers start as they are needed, and one ahead, which loads what `make` needs before a client waits."""
        self._workers = [worker for worker in self._workers if worker.alive]
        while len(self._workers) < self._most and sum(not worker.objects for worker in self._workers) < 2:
            self._workers.append(worker := _Worker(in_process=self._most == 1))
            worker.submit(_make, key := next(_keys), make)
            worker.submit(_drop, key)
        return min(self._workers, key=lambda worker: worker.objects)


class _Worker:
    def __init__(self, in_process: bool) -> None:
        self.objects, self.unanswered, self._waiting = 0, 0, SimpleQueue[tuple[Task, Future[Any]]]()
        self._process = None if in_process else _start_process()
        Thread(target=self._hand_over, daemon=True).start()

    @property
    def alive(self) -> bool:
        return not self._process or self._process.poll() is None

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future = Future[Any]()
        future.set_running_or_notify_cancel()  # so that a client that leaves cannot cancel it
        self._waiting.put((partial(function, *arguments), future))
        return future

    async def ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self.unanswered += 1
        try:
            return await asyncio.wrap_future(self.submit(function, *arguments))
        finally:
            self.unanswered -= 1

    def _hand_over(self) -> None:
        """All that is waiting goes at once, so the busier the worker, the less each task costs to hand over."""
        while True:
            batch = [self._waiting.get() for _ in range(max(self._waiting.qsize(), 1))]
            for (_, future), result in zip(batch, self._results([task for task, _ in batch]), strict=True):
                (future.set_exception if isinstance(result, Exception) else future.set_result)(result)

    def _results(self, tasks: list[Task]) -> list[Any]:
        if not self._process:
            return _run(tasks)
        try:
            _send(tasks, self._process.stdin)
            return pickle.load(self._process.stdout)
        except OSError, EOFError, pickle.UnpicklingError:
            self._process.kill()
            return [MouthedError("a worker was killed, perhaps for want of memory. Connect again.") for _ in tasks]


def _start_process() -> Any:
    """Unlike `multiprocessing`, this neither forks nor runs the user's script again. It ends when its input does."""
    command = [sys.executable, "-P", "-c", f"from {__name__} import _work; _work()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


def _send(message: list[Any], pipe: BinaryIO) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _work() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not reach the pipe
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            _send(_run(pickle.load(sys.stdin.buffer)), results)
    os._exit(0)


def _run(tasks: list[Task]) -> list[Any]:
    """Return each task's result, or what it raised."""
    results = []
    for task in tasks:
        try:
            results.append(task())
        except Exception as error:
            results.append(error)
    return results


def _make(key: int, make: Task) -> None:
    _objects[key] = _maker.submit(make)


def _is_made(key: int) -> bool:
    """Raises what making it raised."""
    return any(future.result() is not None for future in wait([_objects[key]], _POLL_S).done)


def _call(key: int, method: Callable[..., Any], *arguments: Any) -> Any:
    return method(_objects[key].result(), *arguments)


def _drop(key: int) -> None:
    del _objects[key]
