"""Re-identification and attribute inference, by linear attackers that are cross-validated on the audited data."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import kurtosis, skew
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import normalize, scale

from mouthed.audit.subject import by_speaker
from mouthed.audit.verdicts import AttackResult

Descriptions = dict[str, np.ndarray]
"""Named sets of summary features, each [recordings, D]. The attacker tries every set, and the best AUC is reported."""

_MODES, _COMPONENTS = 12, 60
_MAX_PAIRED = 400  # recordings of a fold, as the pairs grow with the square
_MAX_FRAMES = 6000


def describe(sequences: Sequence[np.ndarray]) -> Descriptions:
    """Summarise sequences [T, ...] by their mean (shape), deviation (range) and dynamics of PCA modes (habits)."""
    flat = [sequence.reshape(len(sequence), -1) for sequence in sequences]
    means, spreads = (np.array([measure(f, 0, np.float32) for f in flat]) for measure in (np.mean, np.std))
    stride = sum(map(len, flat)) // _MAX_FRAMES + 1
    modes = _pca(np.concatenate([f[::stride] - mean for f, mean in zip(flat, means, strict=True)]), _MODES)
    habits = np.array(
        [_motion_statistics((f - mean) @ modes.components_.T) for f, mean in zip(flat, means, strict=True)]
    )
    shape, spread = (
        _pca(each, _COMPONENTS).transform(each) for each in (means, np.log(spreads + 0.05 * spreads.mean() + 1e-9))
    )
    found = {"shape": shape, "range": spread, "habits": habits}
    found = {name: scale(np.nan_to_num(each).astype(np.float64).round(5)) for name, each in found.items()}
    return found | {"all": np.hstack(list(found.values()))}


def reidentification(descriptions: Descriptions, speakers: np.ndarray) -> AttackResult | None:
    """Speaker linkage: tell same-speaker pairs from others by cosine similarity, among held-out speakers."""
    found = []
    for vectors in descriptions.values():
        firsts, seconds, scores = [], [], []
        for known, scored in by_speaker(speakers):
            chosen = np.flatnonzero(scored)[np.argsort(speakers[scored], kind="stable")][:_MAX_PAIRED]
            prints = normalize(_lda_projection(vectors[known], speakers[known], vectors[chosen]))
            one, other = np.triu_indices(len(chosen), 1)
            firsts.append(speakers[chosen[one]])
            seconds.append(speakers[chosen[other]])
            scores.append((prints @ prints.T)[one, other])
        first, second = np.concatenate(firsts), np.concatenate(seconds)
        if 0 < np.sum(first == second) < len(first):
            found.append(AttackResult.of(first == second, np.concatenate(scores), first, second))
    return max(found, key=lambda each: each.auc.value, default=None)


def attribute(descriptions: Descriptions, values: np.ndarray, speakers: np.ndarray) -> AttackResult:
    """Attribute inference by one-vs-rest ridge regression, with the trials of all values pooled."""
    truth = values[:, None] == np.unique(values)[None]
    truth, found = truth[:, :1] if truth.shape[1] == 2 else truth, []
    for vectors in descriptions.values():
        scores = np.zeros(truth.shape)
        for known, scored in by_speaker(speakers):
            # Left-out recordings share their speakers with the rest, so small penalties would look too good.
            attacker = RidgeCV(known.sum() * np.array([0.3, 1, 3]), fit_intercept=False)
            centre = vectors[known].mean(0)
            attacker.fit(vectors[known] - centre, truth[known] - truth[known].mean(0))
            scores[scored] = attacker.predict(vectors[scored] - centre).reshape(scored.sum(), -1)
        found.append(AttackResult.of(truth.ravel(), scores.ravel(), speakers.repeat(truth.shape[1])))
    return max(found, key=lambda each: each.auc.value)


def _pca(rows: np.ndarray, components: int) -> PCA:
    with np.errstate(all="ignore"):  # rows that are all alike have no variance to share out
        return PCA(min(components, *rows.shape), svd_solver="randomized", random_state=0).fit(rows)


def _motion_statistics(modes: np.ndarray) -> np.ndarray:
    changes, upper = np.diff(modes, axis=0, prepend=modes[:1]), np.triu_indices(modes.shape[1])
    moments = (each.T @ each / len(modes) for each in (modes, changes))
    ends = modes[:4].mean(0) + modes[-4:].mean(0)
    shapes = skew(modes), np.log(kurtosis(modes, fisher=False)), *np.quantile(modes, [0.1, 0.9], 0)
    return np.concatenate([*(each[upper] for each in moments), np.log(changes.var(0) + 1e-6), ends, *shapes])


def _lda_projection(known: np.ndarray, speakers: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """Project `scored` by linear discriminant analysis (LDA) of the known speakers, if there are enough of them."""
    count = len(set(speakers))
    if count < 8 or len(speakers) < 2 * count or not known.any():
        return scored
    with np.errstate(all="ignore"):
        space = LinearDiscriminantAnalysis("eigen", 0.3, n_components=min(count - 1, known.shape[1], 25))
        return space.fit(known, speakers).transform(scored - known.mean(0))
