"""The template store: one file under AES-256-GCM, changed only under a lock.

It is a line of JSON (`format_version`, the kind of `key`, a `salt`), a 12-byte nonce, and the sealed `State`.
The line is authenticated with it. A store of format 1 becomes format 2 at its first change.
"""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from filelock import FileLock, Timeout

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import atomic_file
from mouthed.verification.keys import Keys
from mouthed.verification.state import State, user_name

FORMAT_VERSION = 2
SEALED, _LOCK, _USED = "templates.sealed", "lock", "in-use"
_NONCE_BYTES = 12
_LOCK_TIMEOUT_S = 60
_START_AGAIN = "Restore it, or delete the whole folder and enrol everyone again."


@dataclass(frozen=True)
class User:
    name: str
    logs: int
    enrolled_at: float  # Unix time
    failures: int
    locked_for_s: float


class Store:
    def __init__(self, folder: os.PathLike[str] | str | None = None, secret: str | bytes | None = None) -> None:
        """`secret` is a passphrase or a key of 32 bytes. The default is MOUTHED_PASSPHRASE, or else the keyring."""
        self.folder = Path(folder) if folder else platformdirs.user_data_path("mouthed") / "store"
        self._keys = Keys(secret)

    def users(self) -> list[User]:
        with self.opened() as (state, _):
            return [
                User(name, one.logs, one.enrolled_at, state.tally(name).failures, state.tally(name).wait_s(time.time()))
                for name, one in sorted(state.users.items())
            ]

    def revoke(self, user: str) -> None:
        """Delete a user's template. Their failures stay, so that enrolling again clears no lockout."""
        with self.opened() as (state, save):
            state.enrolment(name := user_name(user))
            state.forget_voice(name)
            save()

    @contextmanager
    def opened(self, *, create: bool = False) -> Iterator[tuple[State, Callable[[], None]]]:
        """Yield the state, and a function that writes it to the disk. Other threads and processes wait meanwhile."""
        with self._locked(create):
            with about(self.folder):
                header, state = self._read() if (self.folder / SEALED).exists() else (self._new_header(create), State())
            yield state, lambda: self._write(header, state)

    @contextmanager
    def _locked(self, create: bool) -> Iterator[None]:
        with about(self.folder):
            if create:
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not any(self.folder.iterdir()):
                    self.folder.chmod(0o700)
            elif not any((self.folder / name).exists() for name in (SEALED, _USED)):
                raise MouthedError("nobody is enrolled here. Run `mouthed auth enroll`, or check --store.")
            lock = FileLock(self.folder / _LOCK, mode=0o600)
            try:
                lock.acquire(_LOCK_TIMEOUT_S)
            except Timeout as error:
                raise MouthedError(f"another program has held it for {_LOCK_TIMEOUT_S} s. Try again.") from error
        try:
            yield
        finally:
            lock.release()

    def _new_header(self, create: bool) -> bytes:
        if not create or (self.folder / _USED).exists():
            raise MouthedError(f"{SEALED} is missing. {_START_AGAIN}")
        salt = os.urandom(16)
        return json.dumps(
            {"format_version": FORMAT_VERSION, "key": self._keys.create(salt), "salt": salt.hex()}
        ).encode()

    def _cipher(self, header: bytes) -> AESGCM:
        fields = json.loads(header)
        if fields["format_version"] > FORMAT_VERSION:
            raise MouthedError(f"has format version {fields['format_version']}, which is newer. Upgrade mouthed.")
        return AESGCM(self._keys.find(fields["key"], bytes.fromhex(fields["salt"])))

    def _read(self) -> tuple[bytes, State]:
        header, _, sealed = (self.folder / SEALED).read_bytes().partition(b"\n")
        with parsing("store", _START_AGAIN):
            try:
                content = self._cipher(header).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], header)
            except InvalidTag as error:
                cause = f"the passphrase or key is wrong, or {SEALED} was changed"
                raise MouthedError(f"{cause}. Check the passphrase. If it is right: {_START_AGAIN.lower()}") from error
            current = json.dumps(json.loads(header) | {"format_version": FORMAT_VERSION}).encode()
            return current, State.from_bytes(content)

    def _write(self, header: bytes, state: State) -> None:
        with about(self.folder):
            nonce = os.urandom(_NONCE_BYTES)
            with atomic_file(self.folder / SEALED) as file:
                file.write(header + b"\n" + nonce + self._cipher(header).encrypt(nonce, state.to_bytes(), header))
            (self.folder / _USED).touch(0o600)
            for draft in self.folder.glob(f".{SEALED}.*"):  # left by a kill; it may hold a template since revoked
                draft.unlink()
            _sync(self.folder)


def _sync(folder: Path) -> None:
    """Flush a rename to the disk, so that a power cut cannot undo a counted failure. Windows cannot open a folder."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
