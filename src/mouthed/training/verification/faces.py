"""What the face check learns from: the corpus's own movement, against forgeries under the same voice."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mouthed.training.verification.recipe import Face
from mouthed.vibration.forgeries import Forger
from mouthed.vibration.motion import Remover
from mouthed.vibration.synchrony import synchrony
from mouthed.vibration.utterance import Gesture

_PASSING = {None: 0.005, "loudspeaker": 0.002}  # the share of forgeries that may pass: of all kinds, and of one
_MAX_FRAMES = 400


class FaceLessons:
    def __init__(
        self, design: Face, gestures: Sequence[Gesture], remove_motion: Remover, rng: np.random.Generator
    ) -> None:
        self._design, self._remove_motion, self._rng = design, remove_motion, rng
        self._gestures, self._forger = sorted(gestures, key=len), Forger(gestures, rng)

    def batch(self) -> tuple[Tensor, Tensor]:
        """Return true and forged examples in turn. They come from logs of like length, so that little is cut off."""
        rng, pairs = self._rng, self._design.pairs
        first = int(rng.integers(-2 * pairs, len(self._gestures) - 1))
        chosen = np.sort(rng.integers(max(first, 0), min(first + 2 * pairs + 1, len(self._gestures)), pairs))
        frames, examples = min(len(self._gestures[chosen[0]]), _MAX_FRAMES), []
        for whole in map(self._gestures.__getitem__, chosen):
            gesture = whole[rng.integers(len(whole) - frames + 1) :][:frames]
            for movement in (gesture.movement * rng.lognormal(0, 0.3), self._forger.forged(gesture)):
                examples.append(self._features(gesture, self._forger.disturbed(movement)))
        return torch.cat(examples), torch.tensor([1.0, 0.0] * pairs)

    def threshold(self, network: nn.Module, unheard: Sequence[Gesture]) -> tuple[float, float]:
        """Return the log-odds that forgeries all but never pass, and the share of `unheard` that does."""
        forger, limits = self._forger, [0.0]
        for kind, passing in _PASSING.items():
            gestures = (unheard[index % len(unheard)] for index in range(self._design.forgeries // len(_PASSING)))
            odds = [network(self._features(one, forger.disturbed(forger.forged(one, kind)))).item() for one in gestures]
            limits.append(float(np.quantile(odds, 1 - passing, method="higher")))
        true = [network(self._features(one, one.movement)).item() for one in unheard]
        return max(limits), float(np.mean(np.greater(true, max(limits))))

    def _features(self, gesture: Gesture, movement: np.ndarray) -> Tensor:
        return torch.from_numpy(synchrony(gesture.loudness, self._remove_motion(movement)))[None]
