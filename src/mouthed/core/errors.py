"""The errors that users see. Each message names the item, the cause and the remedy."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


class MouthedError(Exception):
    """Bad input, or a request that cannot be met."""


class NoSignalError(MouthedError):
    """The recording is readable, but what the sensor needs is not in it: no face, or no probe."""


@contextmanager
def about(item: object) -> Iterator[None]:
    """Put `item`, usually a path, in front of any error raised inside."""
    try:
        yield
    except MouthedError as error:
        named = str(error).startswith(f"{item}")
        raise type(error)(str(error) if named else f"{item}: {error}") from error
    except OSError as error:
        raise os_failure(error, item) from error


def os_failure(error: OSError, item: object = None) -> MouthedError:
    remedy = "Check the path."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        remedy = "Free some space, or write elsewhere."
    elif error.errno == errno.EACCES and sys.platform == "win32":  # also what a file that is in use gives there
        remedy = "Close any program that has it open, such as a spreadsheet, and check its permissions."
    name, cause = error.filename or item, f"{error.strerror or error}. {remedy}"
    return MouthedError(f"{name}: {cause}" if name else cause)


@contextmanager
def parsing(what: str, remedy: str = "Copy or export it again.") -> Iterator[None]:
    """Report whatever a third-party parser raises inside as a damaged `what`."""
    try:
        yield
    except MouthedError, FileNotFoundError, PermissionError:
        raise
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error) or type(error).__name__
        raise MouthedError(f"not a readable {what} ({cause}). {remedy}") from error


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it.

    The line names this very interpreter, whose pip finds mouthed installed and fetches only what the extra adds.
    """
    try:
        return import_module(module)
    except ImportError as error:
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        raise MouthedError(f'this needs {module}. Run: {python} -m pip install "mouthed[{extra}]"') from error
