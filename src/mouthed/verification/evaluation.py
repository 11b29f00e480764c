"""Evaluating a verifier on an enrolment and a test manifest, without a template store or a lockout."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.core.progress import ProgressCallback
from mouthed.data.loading import Source, each_row
from mouthed.data.manifest import Row
from mouthed.metrics.bootstrap import Estimate
from mouthed.metrics.detection import Trials, weighted_share
from mouthed.sensors.base import Hints
from mouthed.verification.calibration import PairedTrials
from mouthed.verification.model import VerificationModel
from mouthed.verification.scoring import Embedded
from mouthed.verification.takes import as_vibration, attack_of, read_take

_SIZES = (1, 2, 4, 8, 16)
_LISTED_RATES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1)
LABELS = {
    "eer": "EER of the voice",
    "min_dcf": "minDCF of the voice",
    "tpr": "TPR",
    "tnr": "TNR",
    "balanced_accuracy": "balanced accuracy",
    "tpr_with_second_command": "TPR with a second command",
    "tnr_with_second_command": "TNR with a second command",
    "voice_tpr": "TPR of the voice alone",
    "face_pass_rate": "TPR of the face check alone",
    "too_much_motion": "owners told to stand still",
}


@dataclass(frozen=True)
class EmbeddedLog:
    """One row's embeddings and liveness decision. A log that could not be used has no embeddings."""

    row: Row
    voice: Embedded | None = None
    silence: Embedded | None = None  # of its pauses alone
    is_live: bool = False
    is_moving: bool = False
    fingerprint: str = ""
    trained: bool = False
    simulated: bool = False
    failure: str | None = None


def hear(model: VerificationModel, rows: Sequence[Row], hints: Hints, progress: ProgressCallback) -> list[EmbeddedLog]:
    def work(source: Source, row: Row) -> EmbeddedLog:
        take = read_take(source, row)
        utterance = model.align(take.utterance)
        voice, pauses = model.embed(utterance), utterance.silence()
        silence = None if pauses is None else model.embed(pauses)
        facts = take.fingerprint, take.trained(model.info), take.simulated
        return EmbeddedLog(row, voice, silence, model.is_live(utterance), utterance.is_moving, *facts)

    heard = []
    for row, result in each_row(rows, work, as_vibration(hints)):
        heard.append(EmbeddedLog(row, failure=str(result)) if isinstance(result, MouthedError) else result)
        progress.update("Evaluating", len(heard) / len(rows))
    return heard


@dataclass(frozen=True)
class OperatingPoint:
    """The whole decision on a first command, at the threshold that `auth calibrate --rate` would choose."""

    rate: float
    threshold: float
    false_accepts: Estimate
    false_rejects: Estimate


@dataclass(repr=False)
class VerifierEvaluation:
    """Every test log is tried against everyone enrolled. One that cannot be used is rejected."""

    model: VerificationModel
    enrolment: Sequence[EmbeddedLog]
    tests: Sequence[EmbeddedLog]
    by: Sequence[str] = ()  # columns whose groups are scored apart
    notices: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self._genuine = [one for one in self.tests if not attack_of(one.row)]
        self._templates = self._enroll()
        if len(self._templates) < 2 or not any(one.row.speaker_key in self._templates for one in self._genuine):
            failure = next((f" One log fails: {one.failure}" for one in self.enrolment if one.failure), "")
            raise MouthedError(f"needs two people enrolled, and test logs of one. Check the speakers' names.{failure}")
        self.trials = self._trials(self._templates).first
        self._live = self._for_each_trial([one.is_live for one in self._genuine])
        self.notices = self._notices()

    def __repr__(self) -> str:
        return f"<VerifierEvaluation: EER {self.eer:.1%}, TPR {self.tpr:.1%}, TNR {self.tnr:.1%}>"

    @property
    def eer(self) -> float:
        return self.overall["eer"].value

    @property
    def tpr(self) -> float:
        return self.overall["tpr"].value

    @property
    def tnr(self) -> float:
        return self.overall["tnr"].value

    @property
    def failures(self) -> list[str]:
        return [one.failure for one in (*self.enrolment, *self.tests) if one.failure]

    @cached_property
    def overall(self) -> dict[str, Estimate]:
        return self.rates(np.ones(len(self._live), bool))

    @cached_property
    def grouped(self) -> dict[str, dict[str, dict[str, Estimate]]]:
        """The `rates` by column and by value."""
        return {c: {value: self.rates(chosen) for value, chosen in self.groups(c).items()} for c in self.by}

    def rates(self, chosen: np.ndarray) -> dict[str, Estimate]:
        """`eer` and `min_dcf` are of the voice's score. The rest are of the whole decision, as `verify` makes it."""
        trials, live = self.trials.where(chosen), self._live[chosen]
        matches, genuine = trials.scores > self.model.calibration.threshold(), trials.genuine
        right, right_after_two = (matches & live) == genuine, self._accepted_after_two[chosen] == genuine
        hidden = self._for_each_trial([one.is_moving and not one.is_live for one in self._genuine])[chosen]

        def balanced(weights: np.ndarray) -> float:
            return sum(weighted_share(right, kind, weights) for kind in (genuine, ~genuine)) / 2

        return {
            "eer": trials.eer_estimate(),
            "min_dcf": trials.estimate(trials.min_dcf),
            "tpr": trials.share(right, genuine),
            "tnr": trials.share(right, ~genuine),
            "balanced_accuracy": trials.estimate(balanced),
            "tpr_with_second_command": trials.share(right_after_two, genuine),
            "tnr_with_second_command": trials.share(right_after_two, ~genuine),
            "voice_tpr": trials.share(matches, genuine),
            "voice_tnr": trials.share(~matches, ~genuine),
            "face_pass_rate": trials.share(live, genuine),
            "too_much_motion": trials.share(hidden, genuine),
        }

    @cached_property
    def operating_points(self) -> list[OperatingPoint]:
        calibration, trials, points = self.model.calibration, self.trials, []
        for rate, threshold in zip(calibration.rates, calibration.thresholds, strict=True):
            if rate in (*_LISTED_RATES, calibration.rate):
                accepted = (trials.scores > threshold) & self._live
                errors = trials.share(accepted, ~trials.genuine), trials.share(~accepted, trials.genuine)
                points.append(OperatingPoint(rate, threshold, *errors))
        return points

    def groups(self, column: str) -> dict[str, np.ndarray]:
        """Mark the trials of each value's test logs, if some of them are genuine."""
        values = self._for_each_trial([one.row.columns.get(column, "") for one in self._genuine])
        return {str(value): values == value for value in np.unique(values[self.trials.genuine])}

    def with_first(self, logs: int) -> Trials:
        """The same trials, with each person enrolled on their first few logs."""
        return self._trials(self._enroll(logs)).first

    @cached_property
    def silence(self) -> Trials | None:
        """A control for session leakage: verify on the pauses alone. Its EER should be near 50%."""
        trials = self._trials(self._enroll(part="silence"), [one.silence for one in self._genuine]).first
        trials = trials.where(np.isfinite(trials.scores))
        return trials if 0 < trials.genuine.sum() < len(trials.scores) else None

    def curves(self) -> dict[str, Trials]:
        groups = {f"{c} = {v}": self.trials.where(chosen) for c in self.by for v, chosen in self.groups(c).items()}
        return {"all": self.trials, **groups} | ({"silence alone": self.silence} if self.silence else {})

    def attacks(self) -> dict[str, dict[str, float]]:
        """For each kind, how many attempts were scored against their victim, and the share that was rejected."""
        outcomes = defaultdict(list)
        for one in self.tests:
            if attack_of(one.row) and one.voice is not None and one.row.speaker_key in self._templates:
                score = self.model.scorer.score(self._templates[one.row.speaker_key], one.voice)
                outcomes[attack_of(one.row)].append(not (score > self.model.calibration.threshold() and one.is_live))
        return {kind: {"attempts": len(each), "rejected": float(np.mean(each))} for kind, each in outcomes.items()}

    def table(self) -> list[tuple[str, ...]]:
        """Return a heading, and a row for each figure with a column for each group."""
        groups = {f"{c} = {value}": rates for c, values in self.grouped.items() for value, rates in values.items()}
        columns = {"all (95% interval)": self.overall, **groups}
        rows = [(label, *(_shown(name, rates[name]) for rates in columns.values())) for name, label in LABELS.items()]
        return [("", *columns), *rows]

    def to_json(self) -> dict[str, Any]:
        most = max(np.unique([one.row.speaker_key for one in self.enrolment], return_counts=True)[1])
        return _figures(self.overall) | {
            "people": len(self._templates),
            "recordings": len(self.tests),
            "failed": sum(one.failure is not None for one in self.tests),
            "target_false_accept_rate": self.model.calibration.rate,
            "silence_eer": self.silence and self.silence.eer(),
            "eer_by_enrolment_size": {str(size): self.with_first(size).eer() for size in _SIZES if size < most}
            | {str(most): self.trials.eer()},
            "groups": {c: {v: _figures(rates) for v, rates in values.items()} for c, values in self.grouped.items()},
            "attacks": self.attacks(),
            "notices": self.notices,
        }

    @cached_property
    def _accepted_after_two(self) -> np.ndarray:
        """A speaker who is asked for one more command says their next test log."""
        limits = self.model.calibration.limits()
        paired = self._trials(self._templates, [one.voice if one.is_live else None for one in self._genuine])
        return paired.deciding(limits.accept, limits.undecided) > min(limits.combined, np.finfo(float).max)

    def _for_each_trial(self, values: Sequence[Any]) -> np.ndarray:
        return np.repeat(values, len(self._templates))

    def _enroll(self, logs: int | None = None, part: str = "voice") -> dict[str, np.ndarray]:
        embeddings = defaultdict(list)
        for one in self.enrolment:
            if getattr(one, part) is not None and not attack_of(one.row):
                embeddings[one.row.speaker_key].append(getattr(one, part))
        return {speaker: self.model.scorer.enroll(own[:logs]) for speaker, own in embeddings.items()}

    def _trials(self, templates: Mapping[str, np.ndarray], logs: Sequence[Embedded | None] = ()) -> PairedTrials:
        speakers = [one.row.speaker_key for one in self._genuine]
        return PairedTrials.of(self.model.scorer, templates, speakers, logs or [one.voice for one in self._genuine])

    def _notices(self) -> list[str]:
        everyone = [one for one in (*self.enrolment, *self.tests) if not one.failure]
        enrolled = {one.fingerprint for one in self.enrolment if not one.failure}
        trained = {one.row.speaker_key for one in everyone if one.trained}
        repeated = sum(one.fingerprint in enrolled for one in self.tests)
        missing = {one.row.speaker_key for one in self.enrolment} - set(self._templates)
        notices = {
            f"The model was trained on {len(trained)} of these people, so the figures flatter it.": trained,
            f"{repeated} test logs are enrolment logs too, so the figures flatter the model.": repeated,
            f"{len(missing)} people could not be enrolled, and count as impostors only.": missing,
            "These logs are simulated. The figures say nothing about real people.": any(o.simulated for o in everyone),
            "The threshold was set on simulated people: `verify` refuses real logs until `auth calibrate`.": (
                self.model.calibration.simulated and not all(one.simulated for one in everyone)
            ),
        }
        return [text for text, holds in notices.items() if holds]


def _figures(rates: Mapping[str, Estimate]) -> dict[str, Any]:
    values = {name: rate.value for name, rate in rates.items()}
    return values | {"intervals": {name: [rate.low, rate.high] for name, rate in rates.items()}}


def _shown(name: str, figure: Estimate) -> str:
    return f"{figure.value:.3f} ({figure.low:.3f} to {figure.high:.3f})" if name == "min_dcf" else str(figure)
