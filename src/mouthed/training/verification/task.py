"""The speaker-embedding ensemble and the liveness detector, as one task for the training loop."""

from collections.abc import Iterator, Sequence, Set
from itertools import permutations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mouthed.core.errors import MouthedError
from mouthed.sensors.vibration.motion_removal import motion_remover
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.training.models.liveness import LivenessDetector
from mouthed.training.models.voiceprint import Ensemble
from mouthed.training.verification.config import Harmonics, VerifierConfig
from mouthed.training.verification.objectives import (
    HarmonicObjective,
    LivenessObjective,
    VisemeObjective,
    VoiceObjective,
)
from mouthed.verification.calibration import (
    MIN_LOGS,
    MIN_PEOPLE,
    PairedTrials,
    check_rate_measurable,
    lowest_measurable_rate,
    trials_among,
)
from mouthed.verification.model import VIEWS
from mouthed.verification.scoring import Embedded, scorer_for
from mouthed.verification.takes import Take

_MIN_TRAINING_PEOPLE = 4
_MAX_HELD_OUT = 100  # people held out by one member

Batch = list[tuple[Tensor, Tensor]]


class VerifierNetworks(nn.Module):
    def __init__(self, voices: VoiceObjective, recipe: VerifierConfig) -> None:
        super().__init__()
        members, losses = zip(*(voices.member() for _ in range(recipe.voice.members)), strict=True)
        self.voice, self.face, self.losses = (
            Ensemble(members),
            LivenessDetector(recipe.face.width),
            nn.ModuleList(losses),
        )


class VerificationTask:
    """Held-out speakers calibrate the thresholds, so they are not also used for validation."""

    def __init__(
        self, recipe: VerifierConfig, takes: Sequence[Take], rate: float, rng: np.random.Generator, known: Set[str]
    ) -> None:
        """The starting weights have heard the `known` speakers, so those are never held out."""
        self._recipe, self._takes, self._rng = recipe, takes, rng
        new = rng.permutation(sorted({take.speaker for take in takes} - known)).tolist()
        if known and len(new) < MIN_PEOPLE:
            raise MouthedError(
                f"the threshold needs {MIN_PEOPLE} people whom the model of --from never heard, and there are "
                f"{len(new)}. Record more, or train without --from."
            )
        numbers = {name: number for number, name in enumerate([*new, *sorted(known)])}
        speakers = np.array([numbers[take.speaker] for take in takes], int)
        outs = [np.isin(speakers, people) for people in held_out(len(new), recipe.voice.members, rate)]
        self.folds = [(np.flatnonzero(~out), np.flatnonzero(out)) for out in outs]
        utterances, remove_motion = [take.utterance for take in takes], motion_remover(recipe.front_end.model_dump())
        self._remove_motion = remove_motion
        self.voices: VoiceObjective = (
            HarmonicObjective(recipe.voice, utterances, speakers)
            if isinstance(recipe.voice, Harmonics)
            else VisemeObjective(recipe.voice, utterances, speakers, remove_motion)
        )
        trained_on, self._held_gestures = ([utterances[log].gesture() for log in logs] for logs in self.folds[0])
        self.faces = LivenessObjective(recipe.face, trained_on, remove_motion, rng)

    def epoch(self, done: float) -> Iterator[Batch]:
        for _ in range(0, len(self._takes), self._recipe.voice.batch):
            yield [self.faces.batch(), *(self.voices.batch(trained_on, self._rng) for trained_on, _ in self.folds)]

    def backward(self, network: VerifierNetworks, batch: Batch, done: float) -> None:
        (movements, live), *voices = batch
        functional.binary_cross_entropy_with_logits(network.face(movements), live).backward()
        for member, loss, (features, labels) in zip(network.voice.members, network.losses, voices, strict=True):
            loss(member.pooled(features), labels).backward()  # type: ignore[operator]

    def validate(self, network: VerifierNetworks, done: float) -> None:
        return None

    def voice_input(self, utterance: Utterance) -> Tensor:
        """Return what a voice network takes at inference."""
        return torch.from_numpy(VIEWS[self._recipe.voice.view](utterance, self._remove_motion))

    @torch.no_grad()
    def cross_fit(self, network: VerifierNetworks) -> tuple[PairedTrials, float, np.ndarray, np.ndarray | None]:
        """Cross-fitting: score each member of the ensemble on its own held-out speakers, with a cohort of the others.

        Return those trials, the rise in the 99th percentile of impostor scores at a low sampling rate, the anchors,
        and the whole ensemble's cohort.
        """
        full: list[PairedTrials] = []
        narrow: list[PairedTrials] = []
        for member, (trained_on, held) in zip(network.voice.members, self.folds, strict=True):
            anchors, takes = self.voices.finish(member, trained_on), [self._takes[log] for log in held.tolist()]
            scorer = scorer_for(anchors, self.voices.cohort(member, trained_on))
            for parts, as_logged in ((full, lambda utterance: utterance), (narrow, Utterance.narrowed)):
                logs = [Embedded(member(self.voice_input(as_logged(take.utterance))).numpy()) for take in takes]
                parts.append(trials_among([take.speaker for take in takes], logs, scorer))
            if len(self.folds) > 1:  # a lone member stays exactly as it was measured
                self.voices.finish(member, trained_on := np.arange(len(self._takes)))
        trials, slower = PairedTrials.joined(full), PairedTrials.joined(narrow)
        usual, raised = (np.quantile(one.scores[~one.genuine], 0.99) for one in (trials.first, slower.first))
        return trials, max(float(raised - usual), 0), anchors, self.voices.cohort(network.voice, trained_on)

    @torch.no_grad()
    def face_threshold(self, network: VerifierNetworks) -> tuple[float, float]:
        return self.faces.threshold(network.face, self._held_gestures)


def held_out(people: int, members: int, rate: float) -> list[np.ndarray]:
    """Return each member's held-out speakers: at most a third, or more if measuring `rate` needs them."""
    if people < (needed := MIN_PEOPLE + _MIN_TRAINING_PEOPLE * (members == 1)):
        raise MouthedError(f"has {people} people with {MIN_LOGS} usable logs each, and needs {needed}. Record more.")
    fewest = min(-(-people // max(members, 3)), _MAX_HELD_OUT)
    for count in range(
        fewest, max(min(people - _MIN_TRAINING_PEOPLE, MIN_PEOPLE), min(people // 2, _MAX_HELD_OUT)) + 1
    ):
        folds = [(member * people // members + np.arange(count)) % people for member in range(members)]
        pairs = {pair for fold in folds for pair in permutations(fold.tolist(), 2)}
        covered = len({first for first, _ in pairs})
        if covered >= MIN_PEOPLE and rate >= lowest_measurable_rate(len(pairs)):
            break
    check_rate_measurable(rate, covered, len(pairs))
    return folds
