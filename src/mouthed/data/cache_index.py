"""Which recording each entry of the feature cache came from, so that features do not outlive their recording."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mouthed.core.files import atomic_file

_UNLISTED_S = 24 * 3600  # how long entries are kept that came from no file, or from an earlier release


class Origin(NamedTuple):
    entry: str  # the name of its file
    recording: str  # the fingerprint
    path: str
    modified_ns: int

    @property
    def exists(self) -> bool:
        """Whether the recording is still there, and has not been replaced."""
        with suppress(OSError):
            return Path(self.path).stat().st_mtime_ns == self.modified_ns
        return False


class CacheIndex:
    """A file of JSON lines beside the folder of entries, shared by all processes."""

    def __init__(self, entries: Path) -> None:
        self._entries, self._path = entries, entries.with_suffix(".index")
        self._known = set[Origin]()

    def add(self, entry: Path, recording: str, path: Path) -> None:
        """Call this before the entry is written, so that no kill leaves one that cannot be traced."""
        origin = Origin(entry.name, recording, str(path.absolute()), path.stat().st_mtime_ns)
        if origin not in self._known or not entry.exists():
            with self._locked(), self._path.open("ab") as file:
                file.write(_lines([origin]))
            self._known.add(origin)

    def prune(self) -> int:
        """Delete the entries whose recordings are gone. Return how many."""
        return self._keep(lambda origin: origin.exists, _UNLISTED_S)

    def forget(self, recordings: Iterable[str], paths: Iterable[Path]) -> int:
        """Delete these recordings' entries, those of their copies, and all that cannot be traced. Return how many."""
        marks, files = set(recordings), {path.resolve() for path in paths}
        origins = self._read()
        marks |= {each.recording for each in origins if files and Path(each.path).resolve() in files}
        return self._keep(lambda origin: origin.recording not in marks and origin.exists, 0)

    def _keep(self, wanted: Callable[[Origin], bool], unlisted_s: float) -> int:
        if not self._entries.is_dir():
            return 0
        with self._locked():
            origins = self._read()
            self._known = set(filter(wanted, origins))
            listed, kept = ({origin.entry for origin in some} for some in (origins, self._known))
            unwanted = [
                entry
                for entry in self._entries.iterdir()
                if entry.name not in kept and (entry.name in listed or _is_old(entry, unlisted_s))
            ]
            for entry in unwanted:
                entry.unlink(missing_ok=True)
            if len(self._known) < len(origins):
                with atomic_file(self._path, durable=False) as file:
                    file.write(_lines(self._known))
        return len(unwanted)

    def _read(self) -> list[Origin]:
        origins = []
        for line in self._path.read_bytes().split(b"\n") if self._path.exists() else ():
            with suppress(ValueError, TypeError):  # a line that a kill cut short
                origins.append(Origin(*json.loads(line)))
        return origins

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        self._entries.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self._path.with_suffix(".lock"), mode=0o600, poll_interval=0.002):
            self._path.touch(mode=0o600)
            yield


def _lines(origins: Iterable[Origin]) -> bytes:
    return "".join(f"\n{json.dumps(origin)}" for origin in origins).encode()


def _is_old(entry: Path, unlisted_s: float) -> bool:
    """A draft, whose name starts with a dot, may be another process's work in progress."""
    with suppress(OSError):
        return time.time() - entry.stat().st_mtime >= (_UNLISTED_S if entry.name.startswith(".") else unlisted_s)
    return False


@cache
def index_of(entries: Path) -> CacheIndex:
    """The first use in each process prunes the cache."""
    index = CacheIndex(entries)
    with suppress(OSError):
        index.prune()
    return index
