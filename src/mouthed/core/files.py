"""Reading text, and writing so that a kill or a full disk leaves what was there before."""

import hashlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

import platformdirs

from mouthed.core import leftovers
from mouthed.core.errors import MouthedError, about

MAX_TEXT_BYTES = 256 * 2**20
_DESKTOP_FILES = (".DS_Store", "Thumbs.db")
_ANY_UNPACKED_BYTES, _MAX_PACKING = 256 * 2**20, 400  # a far face on an empty background packs about 250 to 1


def cache_root() -> Path:
    return Path(os.environ.get("MOUTHED_CACHE") or platformdirs.user_cache_dir("mouthed"))


def sweep_leftovers() -> None:
    """Delete the temporary files of commands that were killed. A process also does this before its first write."""
    leftovers.sweep(cache_root() / "running")


def _draft_prefix(path: Path) -> str:
    return f".{path.name[:60]}{leftovers.mark_for(path.parent, cache_root() / 'running')}"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a temporary folder that only its owner can read. Even after a kill, the next command deletes it."""
    parent = parent or Path(tempfile.gettempdir())
    with tempfile.TemporaryDirectory(
        prefix=_draft_prefix(parent / "scratch"), dir=parent, ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Return a UTF-8 file's text, without a byte order mark and with plain line ends."""
    with about(path):
        try:
            size = path.stat().st_size if path.is_file() else max_bytes  # a pipe has no size, and may have no end
            with path.open(encoding="utf-8-sig") as file:
                if size > max_bytes or len(text := file.read(size + 1)) > max_bytes:
                    raise MouthedError(f"larger than the {max_bytes >> 20} MiB allowed. Split it.")
                return text
        except UnicodeDecodeError as error:
            raise MouthedError("not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8').") from error


def check_packing(unpacked_bytes: int, stored_bytes: int) -> None:
    """Refuse a small file that would take minutes to unpack. Nothing that a sensor recorded packs so well."""
    if unpacked_bytes > max(_ANY_UNPACKED_BYTES, _MAX_PACKING * stored_bytes):
        sizes = f"unpacks to {unpacked_bytes >> 20:,} MiB, over {_MAX_PACKING} times its size"
        raise MouthedError(f"{sizes}, so it is blank or damaged. Record or export it again.")


def digest(path: Path) -> str:
    """Return the SHA-256 of a file's content, or of a folder's files and their names."""
    if path.is_dir():
        found = (file for file in path.rglob("*") if file.is_file() and file.name not in _DESKTOP_FILES)
        files = sorted((file.relative_to(path).parts, file) for file in found)  # in one order on every system
        parts = (f"{'/'.join(names)}:{digest(file)}" for names, file in files)
        return hashlib.sha256(os.fsencode("\n".join(parts))).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _occupied(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()


def refuse_existing(path: Path, overwrite: bool = False) -> None:
    """Raise unless writing to `path` would lose nothing, or the user has asked for that."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise MouthedError(f"{path}: is a device or a pipe, which would be replaced. Name a file.")
    if not overwrite and (_occupied(path) or (not path.exists() and set_aside(path).exists())):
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
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=_draft_prefix(path))
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(handle)
        _rename(Path(name), path)
    except OSError as error:
        if error.errno and error.filename in (None, name):  # the user has never heard of the draft
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        Path(name).unlink(missing_ok=True)


def _rename(source: Path, target: Path) -> None:
    """Windows refuses while any program has either open, as a virus scanner briefly has each new file."""
    for wait_s in (0.01, 0.05, 0.2, 0.5, 1) if sys.platform == "win32" else ():
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(wait_s)
    source.replace(target)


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
    draft, previous = Path(tempfile.mkdtemp(dir=path.parent, prefix=_draft_prefix(path))), set_aside(path)
    try:
        yield draft
        if path.exists():
            shutil.rmtree(previous, ignore_errors=True)
            _rename(path, previous)
        _rename(draft, path)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        if previous.exists() and not path.exists():
            _rename(previous, path)
        shutil.rmtree(draft, ignore_errors=True)


def arrays_in(path: Path) -> set[str]:
    """Return the names in an .npz file, or none if it is anything else."""
    with suppress(Exception):  # whoever reads it will say what is wrong
        if path.suffix.lower() == ".npz":
            with ZipFile(path) as archive:
                return {name.removesuffix(".npy") for name in archive.namelist()}
    return set()


def first_bytes(path: Path, count: int = 2**16) -> bytes:
    """Return the first bytes of a file, and none of anything else."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(count)
