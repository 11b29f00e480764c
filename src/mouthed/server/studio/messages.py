"""Errors in the words of the page, whose user has no flags to pass."""

import errno
import re

from mouthed.core.errors import MouthedError

_FLAG = re.compile(r"(?<![\w-])--[a-z]")
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_FULL, _FORBIDDEN = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG), (errno.EACCES, errno.EPERM, errno.EROFS)


def for_page(error: MouthedError | OSError, remedy: str = "Try again.") -> str:
    """Return the cause and a remedy. `remedy` takes the place of any advice about the command line."""
    if failure := os_cause(error):
        return _about_disk(failure)
    cause, *advice = _SENTENCE_END.split(str(error))
    kept = [sentence for sentence in advice if not _FLAG.search(sentence)]
    return " ".join([cause, *kept, *[remedy] * (len(kept) < len(advice))])


def os_cause(error: BaseException | None) -> OSError | None:
    """Return the failure of the file system that lies behind an error, if any does."""
    while error and not (isinstance(error, OSError) and type(error).__module__ == "builtins" and error.errno):
        error = error.__cause__
    return error  # type: ignore[return-value]


def _about_disk(error: OSError) -> str:
    path, cause = error.filename or "the studio's folder", str(error.strerror).lower()
    if error.errno in _FULL:
        return (
            f"there is no room on the disk for {path}. What was saved before is safe. Free some space, and try again."
        )
    if error.errno in _FORBIDDEN:
        remedy = "Let your account read and write that folder, or start the server in another one"
        return f"the server is not allowed to use {path} ({cause}). {remedy}."
    return f"the server cannot use {path} ({cause}). Check that its folder is there, and try again."
