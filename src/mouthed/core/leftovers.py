"""Sweeping up the temporary files of processes that were killed. They may hold biometric data.

Each process puts a mark of its own in its temporary files' names, and lists their folders in a journal. It holds a lock
for as long as it lives, so a journal whose lock is free belongs to a process that did not clean up.
"""

import atexit
import os
import secrets
import shutil
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock

_starting = Lock()


def mark_for(folder: Path, journals: Path) -> str:
    """Return the mark for this process's temporary files in `folder`. An unwritable journal stops nothing."""
    with _starting:
        return _listed(folder.absolute(), journals, os.getpid())


@cache
def _listed(folder: Path, journals: Path, pid: int) -> str:
    mark = _mark(journals, pid)
    with suppress(OSError), (journals / f"{mark}.folders").open("ab") as journal:
        journal.write(os.fsencode(folder) + b"\0")
    return f".mouthed-{mark}."


@cache
def _mark(journals: Path, pid: int) -> str:
    from filelock import FileLock

    mark = secrets.token_hex(6)
    with suppress(OSError):
        journals.mkdir(mode=0o700, parents=True, exist_ok=True)
        sweep(journals)
        (lock := FileLock(journals / f"{mark}.lock", mode=0o600, thread_local=False)).acquire()
        if sys.platform != "win32":  # there a file that was still open is left, so the next command sweeps anyway
            atexit.register(_close, journals / f"{mark}.folders")
        atexit.register(lock.release)  # which also keeps the lock from being collected
    return mark


def sweep(journals: Path) -> None:
    """Delete what every dead process has left, wherever that is."""
    for journal in journals.glob("*.folders"):
        from filelock import FileLock

        with suppress(OSError):  # filelock's Timeout is one: the process is alive
            with FileLock(journal.with_suffix(".lock"), timeout=0, mode=0o600):
                for folder in filter(None, journal.read_bytes().split(b"\0")):
                    _clear(Path(os.fsdecode(folder)), journal.stem)
            _close(journal)


def _clear(folder: Path, mark: str) -> None:
    for path in folder.glob(f".*.mouthed-{mark}.*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for earlier in folder.glob(".*.previous"):  # see `set_aside`; while it has no successor it is the only copy
        if (earlier / "model.json").exists() and (folder / earlier.stem[1:] / "model.json").exists():
            shutil.rmtree(earlier)


def _close(journal: Path) -> None:
    with suppress(OSError):
        journal.unlink(missing_ok=True)
        journal.with_suffix(".lock").unlink()
