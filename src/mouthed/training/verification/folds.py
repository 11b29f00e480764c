"""Whom each member of the ensemble never hears, so that they can set its threshold."""

from itertools import permutations

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.identity.calibration import MIN_LOGS, MIN_PEOPLE, lowest_rate, refuse_unshowable

_MIN_HEARD = 4
_ENOUGH = 100  # people held out by one member


def held_out(people: int, members: int, rate: float) -> list[np.ndarray]:
    """Return each member's people: a third or less, or as many more as it takes to show the rate."""
    if people < (needed := MIN_PEOPLE + _MIN_HEARD * (members == 1)):
        raise MouthedError(f"has {people} people with {MIN_LOGS} usable logs each, and needs {needed}. Record more.")
    fewest = min(-(-people // max(members, 3)), _ENOUGH)
    for count in range(fewest, max(min(people - _MIN_HEARD, MIN_PEOPLE), min(people // 2, _ENOUGH)) + 1):
        folds = [(member * people // members + np.arange(count)) % people for member in range(members)]
        pairs = {pair for fold in folds for pair in permutations(fold.tolist(), 2)}
        covered = len({first for first, _ in pairs})
        if covered >= MIN_PEOPLE and rate >= lowest_rate(len(pairs)):
            break
    refuse_unshowable(rate, covered, len(pairs))
    return folds
