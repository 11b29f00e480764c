"""Cross-validation in which an attacker is never scored on a speaker that it learned from."""

from collections.abc import Iterator

import numpy as np

FOLDS = 5


def by_speaker(speakers: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield masks [N] of the recordings to learn from and of those to score."""
    names, owners = np.unique(speakers, return_inverse=True)
    folds = min(FOLDS, max(len(names) // 2, 2))
    fold = (np.random.default_rng(0).permutation(len(names)) % folds)[owners]
    return ((fold != each, fold == each) for each in np.unique(fold))
