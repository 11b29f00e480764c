"""The template store's key: from a passphrase by scrypt, from the caller, or from the system's keyring.

It is never written beside the store.
"""

import hashlib
import os
import unicodedata
from types import ModuleType

from mouthed.core.errors import MouthedError

VARIABLE = "MOUTHED_PASSPHRASE"
KEY_BYTES = 32
_SERVICE = "mouthed"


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
    import keyring

    try:
        _refuse_unsafe(keyring)
        if new_key:
            keyring.set_password(_SERVICE, salt.hex(), new_key.hex())
        key = keyring.get_password(_SERVICE, salt.hex())
    except Exception as error:  # each backend has errors of its own
        remedy = (
            f"Set {VARIABLE}, or give --passphrase-file." if new_key else "Unlock the keyring that it was made with."
        )
        raise MouthedError(f"needs a key, and no secure keyring answers ({type(error).__name__}). {remedy}") from error
    if key is None:
        raise MouthedError("its key is not in this account's keyring. Use the account that made it, or a new --store.")
    return bytes.fromhex(key)


def _refuse_unsafe(keyring: ModuleType) -> None:
    """Backends that keep secrets in plain files, or drop them, rank below 1. A chain uses its first member."""
    backend = keyring.get_keyring()
    if getattr(backend, "backends", [backend])[0].priority < 1:
        raise keyring.errors.NoKeyringError
