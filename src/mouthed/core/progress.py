"""The one way in which long work reports how far it is, and what it has left out."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class ProgressCallback:
    """`notice` takes a remark for the user. `update` takes the name of a stage and the share of it that is done."""

    notice: Callable[[str], None] = logging.getLogger("mouthed").warning
    update: Callable[[str, float], None] = _ignore

    def within(self, task: str) -> Self:
        """Return a callback that puts `task` before the name of each stage."""
        return replace(self, update=lambda stage, done: self.update(f"{task}: {stage}", done))


NO_PROGRESS = ProgressCallback()
"""Shows no progress. Notices go to the logger "mouthed"."""
SILENT = ProgressCallback(_ignore)
