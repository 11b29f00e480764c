"""Evaluating a verifier on an enrolment and a test manifest, without a template store or a lockout."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.core.progress import ProgressCallback
from mouthed.data.loading import Source, each_row
from mouthed.data.manifest import Row
from mouthed.metrics.bootstrap import Estimate
from mouthed.metrics.detection import Trials, weighted_share
from mouthed.sensors.base import Hints
from mouthed.verification.model import VerificationModel
from mouthed.verification.scoring import Embedded
from mouthed.verification.takes import as_vibration, attack_of, read_take

_SIZES = (1, 2, 4, 8, 16)


@dataclass(frozen=True)
class EmbeddedLog:
    """One row's embeddings and liveness decision. A log that could not be used has no embeddings."""

    row: Row
    voice: Embedded | None = None
    silence: Embedded | None = None  # of its pauses alone
    is_live: bool = False
    fingerprint: str = ""
    trained: bool = False
    simulated: bool = False
    failure: str | None = None


def hear(model: VerificationModel, rows: Sequence[Row], hints: Hints, progress: ProgressCallback) -> list[EmbeddedLog]:
    def work(source: Source, row: Row) -> EmbeddedLog:
        take = read_take(source, row)
        voice, pauses = model.embed(take.utterance), take.utterance.silence()
        silence = None if pauses is None else model.embed(pauses)
        facts = take.fingerprint, take.trained(model.info), take.simulated
        return EmbeddedLog(row, voice, silence, model.is_live(take.utterance), *facts)

    heard = []
    for row, result in each_row(rows, work, as_vibration(hints)):
        heard.append(EmbeddedLog(row, failure=str(result)) if isinstance(result, MouthedError) else result)
        progress.update("Evaluating", len(heard) / len(rows))
    return heard


@dataclass
class Evaluation:
    """Every test log is tried against everyone enrolled. One that cannot be used is rejected."""

    model: VerificationModel
    enrolment: Sequence[EmbeddedLog]
    tests: Sequence[EmbeddedLog]
    notices: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self._genuine = [one for one in self.tests if not attack_of(one.row)]
        self._templates = self._enroll()
        if len(self._templates) < 2 or not any(one.row.speaker_key in self._templates for one in self._genuine):
            failure = next((f" One log fails: {one.failure}" for one in self.enrolment if one.failure), "")
            raise MouthedError(f"needs two people enrolled, and test logs of one. Check the speakers' names.{failure}")
        self.trials = self._trials(self._templates)
        self._live = np.repeat([one.is_live for one in self._genuine], len(self._templates))
        self.notices = self._notices()

    def rates(self, chosen: np.ndarray | None = None) -> dict[str, Estimate]:
        """`eer` and `min_dcf` are of the voice's score. The rest are of the whole decision, as `verify` makes it."""
        chosen = np.ones(len(self._live), bool) if chosen is None else chosen
        trials, live = self.trials.where(chosen), self._live[chosen]
        matches, genuine = trials.scores > self.model.calibration.threshold(), trials.genuine
        right = (matches & live) == genuine

        def balanced(weights: np.ndarray) -> float:
            return sum(weighted_share(right, kind, weights) for kind in (genuine, ~genuine)) / 2

        return {
            "eer": trials.estimate(trials.eer),
            "min_dcf": trials.estimate(trials.min_dcf),
            "tpr": trials.share(right, genuine),
            "tnr": trials.share(right, ~genuine),
            "balanced_accuracy": trials.estimate(balanced),
            "voice_tpr": trials.share(matches, genuine),
            "voice_tnr": trials.share(~matches, ~genuine),
            "face_pass_rate": trials.share(live, genuine),
        }

    def groups(self, column: str) -> dict[str, np.ndarray]:
        """Mark the trials of each value's test logs, if some of them are genuine."""
        values = np.repeat([one.row.columns.get(column, "") for one in self._genuine], len(self._templates))
        return {str(value): values == value for value in np.unique(values[self.trials.genuine])}

    def with_first(self, logs: int) -> Trials:
        """The same trials, with each person enrolled on their first few logs."""
        return self._trials(self._enroll(logs))

    def silence(self) -> Trials | None:
        """A control for session leakage: verify on the pauses alone. Its EER should be near 50%."""
        templates = self._enroll(part="silence")
        trials = self._trials(templates, "silence")
        trials = trials.where(np.isfinite(trials.scores))
        return trials if 0 < trials.genuine.sum() < len(trials.scores) else None

    def curves(self, by: Sequence[str] = ()) -> dict[str, Trials]:
        groups = {f"{c} = {v}": self.trials.where(chosen) for c in by for v, chosen in self.groups(c).items()}
        silence = self.silence()
        return {"all": self.trials, **groups} | ({"silence alone": silence} if silence else {})

    def attacks(self) -> dict[str, dict[str, float]]:
        """For each kind, how many attempts were scored against their victim, and the share that was rejected."""
        outcomes = defaultdict(list)
        for one in self.tests:
            if attack_of(one.row) and one.voice is not None and one.row.speaker_key in self._templates:
                score = self.model.scorer.score(self._templates[one.row.speaker_key], one.voice)
                outcomes[attack_of(one.row)].append(not (score > self.model.calibration.threshold() and one.is_live))
        return {kind: {"attempts": len(each), "rejected": float(np.mean(each))} for kind, each in outcomes.items()}

    def to_json(self, by: Sequence[str] = ()) -> dict[str, Any]:
        most = max(np.unique([one.row.speaker_key for one in self.enrolment], return_counts=True)[1])
        silence = self.silence()
        return _figures(self.rates()) | {
            "people": len(self._templates),
            "recordings": len(self.tests),
            "failed": sum(one.failure is not None for one in self.tests),
            "target_false_accept_rate": self.model.calibration.rate,
            "silence_eer": silence and silence.eer(),
            "eer_by_enrolment_size": {str(size): self.with_first(size).eer() for size in _SIZES if size < most}
            | {str(most): self.trials.eer()},
            "groups": {c: {v: _figures(self.rates(chosen)) for v, chosen in self.groups(c).items()} for c in by},
            "attacks": self.attacks(),
            "notices": self.notices,
        }

    def _enroll(self, logs: int | None = None, part: str = "voice") -> dict[str, np.ndarray]:
        embeddings = defaultdict(list)
        for one in self.enrolment:
            if getattr(one, part) is not None and not attack_of(one.row):
                embeddings[one.row.speaker_key].append(getattr(one, part))
        return {speaker: self.model.scorer.enroll(own[:logs]) for speaker, own in embeddings.items()}

    def _trials(self, templates: Mapping[str, np.ndarray], part: str = "voice") -> Trials:
        scores = np.full((len(self._genuine), len(templates)), -np.inf)
        for line, one in zip(scores, self._genuine, strict=True):
            if getattr(one, part) is not None:
                line[:] = [self.model.scorer.score(template, getattr(one, part)) for template in templates.values()]
        return Trials.of_table(scores, list(templates), [one.row.speaker_key for one in self._genuine])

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
