"""Reading text, and writing so that a kill or a full disk leaves what was there before."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mouthed.core.errors import MouthedError, about

MAX_TEXT_BYTES = 256 * 2**20


def read_text(path: Path) -> str:
    """Return a UTF-8 file's text, without a byte order mark and with plain line ends."""
    with about(path):
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise MouthedError(f"larger than the {MAX_TEXT_BYTES >> 20} MiB allowed for text. Split it.")
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise MouthedError("not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8').") from error


def digest(path: Path) -> str:
    """Return the SHA-256 of a file's content, or of a folder's files and their names."""
    if path.is_dir():
        parts = (f"{file.relative_to(path)}:{digest(file)}" for file in sorted(path.rglob("*")) if file.is_file())
        return hashlib.sha256(os.fsencode("\n".join(parts))).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _occupied(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()


def refuse_existing(path: Path, overwrite: bool = False) -> None:
    """Raise unless writing to `path` would lose nothing, or the user has asked for that."""
    if not overwrite and _occupied(path):
        raise MouthedError(f"{path}: already exists. Choose another name, or pass --overwrite.")


def new_folder(path: Path) -> None:
    """Make a folder that only its owner can read, or take one that is empty."""
    if _occupied(path):
        raise MouthedError(f"{path}: already exists. Choose a new folder.")
    path.mkdir(mode=0o700, parents=True, exist_ok=True)


@contextmanager
def atomic_file(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that only its owner can read, and that takes the place of `path` once it is whole.

    What can be computed again need not be `durable`, which saves waiting for the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(handle)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())


def set_aside(path: Path) -> Path:
    """Where `atomic_folder` keeps the earlier folder for the instant between its two renames."""
    path = path.resolve()
    return path.with_name(f".{path.name}.previous")


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that only its owner can read, and that takes the place of `path` once it is whole."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, previous = Path(tempfile.mkdtemp(dir=path.parent, prefix=f".{path.name}.")), set_aside(path)
    try:
        yield draft
        if path.exists():
            shutil.rmtree(previous, ignore_errors=True)
            path.rename(previous)
        draft.rename(path)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
