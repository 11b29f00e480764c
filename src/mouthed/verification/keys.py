"""The template store's key: from a passphrase by scrypt, from the caller, or from the system's keyring.

It is never written beside the store.
"""

import hashlib
import os
import unicodedata
from contextlib import suppress
from typing import TYPE_CHECKING

from mouthed.core.errors import MouthedError
from mouthed.core.progress import NO_PROGRESS

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

VARIABLE = "MOUTHED_PASSPHRASE"
KEY_BYTES = 32
_SERVICE = "mouthed"
_SECURE_PRIORITY = 1  # backends that keep secrets in plain files, or drop them, rank below it


class Keys:
    """A secret is a passphrase, or 32 random bytes from hardware of your own. Without one, the keyring is used."""

    def __init__(self, secret: str | bytes | None) -> None:
        self._secret = secret or os.environ.get(VARIABLE) or None
        self._known: dict[tuple[str, bytes], bytes] = {}
        if isinstance(self._secret, bytes) and len(self._secret) != KEY_BYTES:
            raise MouthedError(f"the key has {len(self._secret)} bytes. Give {KEY_BYTES}, or a passphrase as text.")

    def create(self, salt: bytes) -> str:
        """Provide for a new store's key, and return its kind."""
        if self._secret is not None:
            return "passphrase" if isinstance(self._secret, str) else "key"
        _in_keyring(salt, os.urandom(KEY_BYTES))
        return "keyring"

    def find(self, kind: str, salt: bytes) -> bytes:
        if (kind, salt) not in self._known:
            self._known[kind, salt] = self._derived(kind, salt)
        return self._known[kind, salt]

    def _derived(self, kind: str, salt: bytes) -> bytes:
        if kind == "keyring":
            return _in_keyring(salt)
        if kind == "key" and isinstance(self._secret, bytes):
            return self._secret
        if kind == "passphrase" and isinstance(self._secret, str):
            phrase = os.fsencode(unicodedata.normalize("NFC", self._secret))
            return hashlib.scrypt(phrase, salt=salt, n=2**15, r=8, p=3, maxmem=2**26, dklen=KEY_BYTES)
        remedy = "Open it from Python, with that key." if kind == "key" else f"Set {VARIABLE}, or --passphrase-file."
        raise MouthedError(f"is locked with a {kind}. {remedy}")


def _in_keyring(salt: bytes, new_key: bytes | None = None) -> bytes:
    """Call the backends themselves: a chain of them falls through to its later members, which may be plain files."""
    import keyring

    name = salt.hex()
    try:
        chosen = keyring.get_keyring()
        backends = getattr(chosen, "backends", [chosen])
        secure = [backend for backend in backends if backend.priority >= _SECURE_PRIORITY]
        if new_key:
            _put(secure, name, new_key.hex())
        key = _get(secure, name) or _rescued([one for one in backends if one not in secure], secure, name)
        if key is None and not secure:
            raise keyring.errors.NoKeyringError
    except Exception as error:  # each backend has errors of its own
        remedy = (
            f"Set {VARIABLE}, or give --passphrase-file." if new_key else "Unlock the keyring that it was made with."
        )
        raise MouthedError(f"needs a key, and no secure keyring answers ({type(error).__name__}). {remedy}") from error
    if key is None:
        raise MouthedError("its key is not in this account's keyring. Use the account that made it, or a new --store.")
    return bytes.fromhex(key)


def _get(backends: list[KeyringBackend], name: str) -> str | None:
    return next(filter(None, (backend.get_password(_SERVICE, name) for backend in backends)), None)


def _put(secure: list[KeyringBackend], name: str, key: str) -> None:
    from keyring.errors import NoKeyringError

    for backend in secure:
        with suppress(NotImplementedError):  # one that can only be read
            backend.set_password(_SERVICE, name, key)
        if backend.get_password(_SERVICE, name) == key:
            return
    raise NoKeyringError


def _rescued(plain: list[KeyringBackend], secure: list[KeyringBackend], name: str) -> str | None:
    """Find the key of a store of format 1 that a chain left unprotected, and move it to where it is safe."""
    for backend in plain if secure else ():
        if key := backend.get_password(_SERVICE, name):
            try:
                _put(secure, name, key)
                backend.delete_password(_SERVICE, name)
            except Exception:
                NO_PROGRESS.notice(f"This store's key lies unprotected in {backend.name}. Make a new store.")
            return key
    return None
