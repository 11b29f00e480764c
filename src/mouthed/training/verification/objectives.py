"""Training examples and losses for the speaker embeddings and for the liveness detector."""

import math
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, Protocol

import numpy as np
import torch
from scipy.signal import firwin, resample_poly
from torch import Tensor, nn

from mouthed.sensors.vibration import voice
from mouthed.sensors.vibration.forgeries import SpoofGenerator
from mouthed.sensors.vibration.motion_removal import MotionRemover
from mouthed.sensors.vibration.spectrogram import Spectrogram
from mouthed.sensors.vibration.synchrony import synchrony
from mouthed.sensors.vibration.utterance import Gesture, Utterance
from mouthed.training.models.safari import Identifier, SpectrogramTransformer
from mouthed.training.models.voiceprint import AdditiveMarginSoftmax, Voiceprint
from mouthed.training.verification.config import Face, Harmonics, Visemes

_BUMPS = np.exp(-(((voice.HZ - np.linspace(50, 500, 7)[:, None]) / 70) ** 2) / 2)
_RUMBLE = np.exp(-(((voice.HZ[voice.HZ < 150] - 98) / 22) ** 2))
_LOW_RATE_SHARE = 0.15  # the share of examples that lose the top of the band
_VARIANT_EVERY = 3
# Of whole logs: a place in the range of speeds, and a share of a turn of the phase.
_VARIANTS = ((0, 0), (1, 0), (0.25, 0.5), (0.75, 0.5), (0.5, 0.25), (0.5, 0.75))
_SPOOF_ACCEPT_RATES = {
    None: 0.005,
    "loudspeaker": 0.002,
}  # the share of forgeries that may pass: of all kinds, and of one
_MAX_FRAMES = 400


class VoiceObjective(Protocol):
    """`logs` are indices of utterances."""

    def member(self) -> tuple[nn.Module, nn.Module]:
        """Return a new network, and the loss of its `pooled` output."""

    def batch(self, logs: np.ndarray, rng: np.random.Generator) -> tuple[Tensor, Tensor]: ...

    def finish(self, member: Any, logs: np.ndarray) -> np.ndarray:
        """Fit what needs no gradients. Return the anchor users' embeddings, if the scorer takes any."""

    def cohort(self, network: nn.Module, logs: np.ndarray) -> np.ndarray | None:
        """Return embeddings against which to normalise scores, if the scorer takes any."""


class HarmonicObjective:
    """AM-Softmax on harmonic features, augmented in speed, phase, channel response, noise and footsteps."""

    def __init__(self, design: Harmonics, utterances: Sequence[Utterance], speakers: np.ndarray) -> None:
        self._design, self._utterances, self._speakers = design, utterances, speakers
        self._frames = [[_voiced_frames(one.signal, speed) for one in utterances] for speed in design.speeds]
        self._pooled: dict[Voiceprint, Tensor] = {}
        self._channels = voice.CHANNELS[design.view]
        self._classes = (speakers.max() + 1, len(design.speeds), design.turns)

    def member(self) -> tuple[nn.Module, nn.Module]:
        design = self._design
        loss = AdditiveMarginSoftmax(2 * design.features, int(np.prod(self._classes)), design.margin)
        return Voiceprint(self._channels, design.width, design.layers, design.features, design.embedding), loss

    def batch(self, logs: np.ndarray, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        design, count = self._design, self._design.batch
        chosen, (speeds, turns) = rng.choice(logs, count), rng.integers(self._classes[1:], size=(count, 2)).T
        spans = rng.integers(2**20, size=(count, 1)) + np.arange(design.frames)
        crops = zip(speeds, chosen, spans, strict=True)
        frames = np.stack([self._frames[speed][log].take(span, 0, mode="wrap") for speed, log, span in crops])
        noisy = np.flatnonzero(rng.random(count) < 0.2)
        frames[noisy] += voice.WINDOW * rng.normal(0, rng.uniform(0, 0.1, (len(noisy), 1, 1)), frames[noisy].shape)
        response = self._channel_responses(rng) * np.exp(2j * np.pi * turns / design.turns)[:, None]
        detune = rng.normal(0, design.detune, (count, 1, 1)).astype(np.float32)
        spectra = voice.spectra(frames) * response[:, None].astype(np.complex64)
        spectra[..., : len(_RUMBLE)] += self._footsteps(rng)
        features = voice.harmonics(spectra, detune)[..., : self._channels]
        labels = np.ravel_multi_index((self._speakers[chosen], speeds, turns), self._classes)
        return torch.from_numpy(features), torch.from_numpy(labels)

    def finish(self, member: Voiceprint, logs: np.ndarray) -> np.ndarray:
        """Fit the whitening on the speakers, on their augmented selves, and on some logs at a low rate."""
        sources, variants, features = self._whole_logs
        if member not in self._pooled:
            self._pooled[member] = torch.cat([member.pooled(self._input(one)) for one in features])
        labels, chosen = self._speakers[sources] + variants * self._classes[0], np.isin(sources, logs)
        member.fit_whitening(self._pooled[member][torch.from_numpy(chosen)], torch.from_numpy(labels[chosen]))
        return np.zeros((0, 0))

    def cohort(self, network: nn.Module, logs: np.ndarray) -> np.ndarray | None:
        """Each speed and turn makes a new speaker here too, so that a few people cover more kinds of voice."""
        sources, _, features = self._whole_logs
        augmented = np.flatnonzero(np.isin(sources, logs))
        augmented = augmented[augmented >= len(self._utterances)]
        chosen = augmented[np.linspace(0, len(augmented) - 1, min(self._design.cohort, len(augmented)), dtype=int)]
        return torch.cat([network(self._input(features[at])) for at in chosen]).numpy() if len(chosen) else None

    @cached_property
    def _whole_logs(self) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """Return the log, the variant and the features of each log, and then of a third of them in each variant.

        A narrowed log has the variant 0, so that it counts as its own speaker's.
        """
        by_speaker, by_speed = np.argsort(self._speakers, kind="stable"), np.argsort(self._design.speeds)
        found = [(log, 0, one.harmonics) for log, one in enumerate(self._utterances)]
        found += [(log, 0, self._utterances[log].narrowed().harmonics) for log in by_speaker[::_VARIANT_EVERY]]
        for variant, (pace, turn) in enumerate(_VARIANTS, 1):
            frames, turned = self._frames[by_speed[round(pace * (len(by_speed) - 1))]], np.exp(2j * np.pi * turn)
            for log in by_speaker[variant % _VARIANT_EVERY :: _VARIANT_EVERY]:
                found.append((log, variant, voice.harmonics(voice.spectra(frames[log]) * np.complex64(turned))))
        sources, variants, features = zip(*found, strict=True)
        return np.array(sources), np.array(variants), list(features)

    def _input(self, harmonics: np.ndarray) -> Tensor:
        return torch.from_numpy(harmonics[None, :, : self._channels])

    def _footsteps(self, rng: np.random.Generator) -> np.ndarray:
        """Knocks [B, T, low bins] that reach the bottom of the voice band, in a third of the examples."""
        shape = (self._design.batch, self._design.frames, 1)
        levels = rng.lognormal(-1, 1, (shape[0], 1, 1)) * (rng.random((shape[0], 1, 1)) < 1 / 3)
        return levels * rng.lognormal(0, 1, shape) * np.exp(2j * np.pi * rng.random(shape)) * _RUMBLE

    def _channel_responses(self, rng: np.random.Generator) -> np.ndarray:
        """The frequency responses [B, F] of other fittings and sensors."""
        design = self._design
        gains, phases = rng.normal(size=(2, design.batch, len(_BUMPS))) @ _BUMPS
        response = 10 ** (gains * design.colour_db / 20) * np.exp(1j * phases * design.colour_rad)
        slow, edge_hz, slope_hz = rng.uniform([0, 380, 20], [1, 500, 100], (design.batch, 3)).T[..., None]
        return response * np.where(slow < _LOW_RATE_SHARE, np.clip((edge_hz - voice.HZ) / slope_hz, 0.003, 1), 1)


class VisemeObjective:
    """SAFARI's objective: identify the speaker from the spectrogram of one prominent viseme."""

    def __init__(
        self, design: Visemes, utterances: Sequence[Utterance], speakers: np.ndarray, remove_motion: MotionRemover
    ) -> None:
        self._design, self._speakers = design, speakers
        self._spectrograms = [Spectrogram.of(utterance, remove_motion) for utterance in utterances]

    def member(self) -> tuple[nn.Module, nn.Module]:
        design = self._design
        network = SpectrogramTransformer(design.width, design.layers, design.reliability_width)
        return network, Identifier(self._speakers.max() + 1)

    def batch(self, logs: np.ndarray, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        chosen = rng.choice(logs, self._design.batch)
        sizes = np.stack(
            [one.around(int(rng.choice(one.centres))) for one in map(self._spectrograms.__getitem__, chosen)]
        )
        return torch.from_numpy(sizes), torch.from_numpy(self._speakers[chosen])

    def finish(self, member: nn.Module, logs: np.ndarray) -> np.ndarray:
        rng, design = np.random.default_rng(0), self._design
        batches = [member(self.batch(logs, rng)[0]) for _ in range(0, design.anchors, design.batch)]
        return torch.cat(batches)[: design.anchors].double().numpy().round(4)

    def cohort(self, network: nn.Module, logs: np.ndarray) -> None:
        return None


@cache
def _resampling_filter(down: int) -> np.ndarray:
    """What `resample_poly` designs anew at each call."""
    most = max(100, down) // math.gcd(100, down)
    return firwin(20 * most + 1, 1 / max(most, 2), window=("kaiser", 5.0)).astype(np.float32)


def _voiced_frames(signal: np.ndarray, speed: float) -> np.ndarray:
    frames = voice.windows(
        resample_poly(signal, 100, round(100 * speed), window=_resampling_filter(round(100 * speed)))
    )
    sounding = voice.sounding(frames)
    return frames[sounding] if sounding.any() else frames


class LivenessObjective:
    """Tell the corpus's own facial movement from spoofed movement under the same voice."""

    def __init__(
        self, design: Face, gestures: Sequence[Gesture], remove_motion: MotionRemover, rng: np.random.Generator
    ) -> None:
        self._design, self._remove_motion, self._rng = design, remove_motion, rng
        self._gestures, self._spoofs = sorted(gestures, key=len), SpoofGenerator(gestures, rng)

    def batch(self) -> tuple[Tensor, Tensor]:
        """Return genuine and spoofed examples in turn, from logs of similar length, so that little is cropped."""
        rng, pairs = self._rng, self._design.pairs
        first = int(rng.integers(-2 * pairs, len(self._gestures) - 1))
        chosen = np.sort(rng.integers(max(first, 0), min(first + 2 * pairs + 1, len(self._gestures)), pairs))
        frames, examples = min(len(self._gestures[chosen[0]]), _MAX_FRAMES), []
        for whole in map(self._gestures.__getitem__, chosen):
            gesture = whole[rng.integers(len(whole) - frames + 1) :][:frames]
            for movement in (gesture.movement * rng.lognormal(0, 0.3), self._spoofs.forged(gesture)):
                examples.append(self._features(gesture, self._spoofs.disturbed(movement)))
        return torch.cat(examples), torch.tensor([1.0, 0.0] * pairs)

    def threshold(self, network: nn.Module, held_out: Sequence[Gesture]) -> tuple[float, float]:
        """Return the log-odds that keep to `_SPOOF_ACCEPT_RATES`, and the share of `held_out` logs above them."""
        spoofs, limits = self._spoofs, [0.0]
        for kind, passing in _SPOOF_ACCEPT_RATES.items():
            gestures = (
                held_out[index % len(held_out)] for index in range(self._design.forgeries // len(_SPOOF_ACCEPT_RATES))
            )
            odds = [network(self._features(one, spoofs.disturbed(spoofs.forged(one, kind)))).item() for one in gestures]
            limits.append(float(np.quantile(odds, 1 - passing, method="higher")))
        true = [network(self._features(one, one.movement)).item() for one in held_out]
        return max(limits), float(np.mean(np.greater(true, max(limits))))

    def _features(self, gesture: Gesture, movement: np.ndarray) -> Tensor:
        return torch.from_numpy(synchrony(gesture.loudness, self._remove_motion(movement)))[None]
