"""Membership inference: can someone tell that a recording, a speaker or a command's take was trained on?"""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.sparse import hstack
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

from mouthed.audit.subject import ModelOutputs, by_speaker, speakers_of
from mouthed.audit.verdicts import AttackResult
from mouthed.core.ledger import Ledger
from mouthed.metrics.detection import LOW_FPR
from mouthed.training.examples import Example


def membership(
    examples: Sequence[Example], member: np.ndarray, readings: ModelOutputs, reference: ModelOutputs | None
) -> dict[str, dict[str, AttackResult]]:
    """Return each test's success by recording, speaker and command. `reference` is from a model that saw none."""
    speakers, texts = speakers_of(examples), np.array([example.row.text for example in examples])
    units = independent_units(examples, member)
    tests = {
        "loss": -np.log(readings.loss),
        "classifier": _classifier_attack(readings, member, units),
        "likelihood_ratio": likelihood_ratio(examples, member, readings, reference),
    }
    found = {"recording": {name: AttackResult.of(member, scores, units) for name, scores in tests.items()}}

    _, owners = np.unique(speakers, return_inverse=True)
    counts, inside = np.bincount(owners), np.bincount(owners, member) > 0
    if not inside.all():
        means = {name: np.bincount(owners, scores) / counts for name, scores in tests.items()}
        found["speaker"] = {name: AttackResult.of(inside, mean, np.arange(len(mean))) for name, mean in means.items()}

    shared = np.isin(texts, np.intersect1d(texts[member], texts[~member]))
    if shared.any():
        _, commands = np.unique(texts[shared], return_inverse=True)
        found["command"] = {
            name: AttackResult.of(member[shared], _centred_by_group(commands, scores[shared]), units[shared])
            for name, scores in (tests | {"top_logit": readings.top_logit}).items()
        }
    return found


def independent_units(examples: Sequence[Example], member: np.ndarray) -> np.ndarray:
    """Return each trial's speaker or, where everyone is in both manifests so that speakers cancel, its recording."""
    speakers = speakers_of(examples)
    return np.arange(len(examples)) if set(speakers[member]) == set(speakers[~member]) else speakers


def bounds(ledger: Ledger) -> dict[str, float]:
    """Return the upper bounds that (epsilon, delta) puts on any membership test for one speaker."""
    odds = np.exp(min(ledger.epsilon, 50))
    return {
        "auc": min(float(expit(ledger.epsilon)) + ledger.delta, 1),
        "tpr_at_1_percent_fpr": float(min(odds * LOW_FPR + ledger.delta, 1 - (1 - LOW_FPR - ledger.delta) / odds)),
    }


def likelihood_ratio(
    examples: Sequence[Example], member: np.ndarray, readings: ModelOutputs, reference: ModelOutputs | None
) -> np.ndarray:
    """A likelihood-ratio attack with difficulty calibration: score each recording by its expected less its real loss.

    The expected log-loss is a ridge regression on the words, the length and the reference model's loss, fitted to other
    speakers' non-members. Log-losses are taken as Gaussian, with those of members shifted down, so this difference
    ranks recordings as the likelihood ratio does.
    """
    words = CountVectorizer(analyzer=lambda text: ["", *text.split()]).fit_transform(e.row.text for e in examples)
    measures = [np.log([len(example.frames) for example in examples]), *([np.log(reference.loss)] if reference else [])]
    difficulty, losses = hstack([words, 5 * scale(np.transpose(measures))]).tocsr(), np.log(readings.loss)
    scores = np.zeros(len(examples))
    for known, scored in by_speaker(independent_units(examples, member)):
        if (outside := known & ~member).any():
            expected = Ridge(alpha=10).fit(difficulty[outside], losses[outside])
            scores[scored] = expected.predict(difficulty[scored]) - losses[scored]
    return scores


def _classifier_attack(readings: ModelOutputs, member: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """DepthSense+DP's attack: a small MLP on the loss and the top logit."""
    signs, scores = scale(np.c_[np.log(readings.loss), readings.top_logit]), np.zeros(len(member))
    for known, scored in by_speaker(speakers):
        if 0 < (share := member[known].mean()) < 1:
            attacker = MLPClassifier((8,), solver="lbfgs", alpha=1, max_iter=60, random_state=0)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                attacker.fit(signs[known], member[known])
            # The prior of membership differs between folds. Subtracting it makes their scores comparable.
            scores[scored] = attacker.predict_proba(signs[scored])[:, 1] - share
    return scores


def _centred_by_group(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return scores - (np.bincount(groups, scores) / np.bincount(groups))[groups]
