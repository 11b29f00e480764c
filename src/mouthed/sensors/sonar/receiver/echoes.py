"""The FMCW receiver's pipeline for one stretch: clutter removal, range gating and separation of each person's echo."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from mouthed.sensors.sonar.probe import SOUND_M_S, phasor
from mouthed.sensors.sonar.receiver.bursts import burst_weights
from mouthed.sensors.sonar.receiver.clutter_removal import (
    clutter_free_differences,
    mean_period,
    remove_breathing,
    remove_clutter,
)
from mouthed.sensors.sonar.receiver.direct_path import Gains, device_response, flutter
from mouthed.sensors.sonar.receiver.echo_cancellation import EchoCanceller, least_squares
from mouthed.sensors.sonar.receiver.matched_filter import SamplingGrid
from mouthed.sensors.sonar.receiver.range_gating import STIFF, SUPPLE, RangeGates, find_delays_s
from mouthed.sensors.sonar.receiver.separation import estimate_crosstalk
from mouthed.sensors.sonar.receiver.synchronization import Aligned

_BURST, _BURIED = 0.2, 2e-3  # the weights below which a frame disturbs the estimates, and tells nothing of the lips
_BRIDGE_S = 0.1
_REFITS = 2


@dataclass(frozen=True)
class Echo:
    """One person's complex echo. Static clutter adds an unknown offset to it, the same in every period."""

    samples: np.ndarray  # [tones, periods, frames] complex
    changes: np.ndarray  # the same shape: differences between frames, without the clutter
    valid: np.ndarray  # [periods, frames]
    times_s: np.ndarray  # [periods * frames] in the recording
    rate_hz: float
    carrier_hz: np.ndarray  # [tones, frames] the frequency that is returning in each frame
    range_m: float | None = None  # beyond the direct path; a tone gives no range


@dataclass(frozen=True)
class Residual:
    """A stretch without what is static or was played: the echoes of what moves, and noise."""

    aligned: Aligned  # with its gain normalised
    moving: np.ndarray  # [periods, L]
    weights: np.ndarray  # [periods * frames] 1 where all is well, down to 0 in bursts of noise and in breaks
    noise: float  # its usual power in the probe's band, against the probe's
    flutter: float  # how much the direct path's gain usually jumps from frame to frame

    @classmethod
    def of(cls, aligned: Aligned, grid: SamplingGrid, canceller: EchoCanceller | None) -> Self:
        heard = aligned.samples - canceller.echoes if canceller else aligned.samples
        gains, valid = Gains.of(heard, aligned.valid.astype(np.float32), grid), aligned.valid.copy()
        for jump in gains.sudden():
            valid.reshape(-1, grid.hop)[jump.start // grid.hop : jump.stop // grid.hop] = False
        samples = gains.undone(aligned.samples) * valid
        heard, weights = canceller.cancel(samples) if canceller else samples, valid.astype(np.float32)
        frames, noise = burst_weights(moving := remove_clutter(heard, weights), valid, grid)
        if (frames[valid.ravel()[:: grid.hop]] < _BURST).any():  # it has leaked into the gains and the clutter
            weights = np.square(frames).repeat(grid.hop).reshape(valid.shape)
            gains = Gains.of(heard, weights, grid)
            samples, heard = gains.undone(samples), gains.undone(heard)
            frames, noise = burst_weights(moving := (heard - mean_period(heard, weights)) * valid, valid, grid)
        usual = mean_period(samples, weights)[0]
        noise, shaking = noise * usual.size / (np.vdot(usual, usual).real + 1e-30), flutter(moving, usual, valid, grid)
        return cls(replace(aligned, samples=samples, valid=valid), moving, frames, noise, shaking)

    @property
    def sample_weights(self) -> np.ndarray:
        return self.weights.repeat(self.moving.size // len(self.weights)).reshape(self.moving.shape)


def extract_echoes(
    residual: Residual, grid: SamplingGrid, canceller: EchoCanceller | None, separating: bool, smooth: bool
) -> list[Echo]:
    """Return the echo of each beam."""
    aligned, weights = residual.aligned, residual.sample_weights
    shifts_s, delays_s = np.array(grid.probe.shifts_s), find_delays_s(residual.moving * np.sqrt(weights), grid)
    response = device_response(mean_period(aligned.samples, weights)[0], delays_s.min(), grid)
    carriers = grid.delayed(grid.spectrum * response, shifts_s + delays_s)
    gates = RangeGates(carriers, residual.weights, grid, STIFF if smooth else SUPPLE)
    fitted = gates.fit(residual.moving)
    if canceller:
        fitted = _refit_without_audio(fitted, gates, carriers, delays_s, residual, canceller)

    shape = len(shifts_s), len(weights), grid.frames
    samples, valid = gates.frames(fitted).reshape(shape), _bridged(residual.weights > _BURIED, grid).reshape(shape[1:])
    changes, offsets_hz = clutter_free_differences(samples, valid), grid.sweep_hz(shifts_s + delays_s)
    if separating and len(shifts_s) > 1:
        turns = phasor(-offsets_hz[:, None] * (delays_s - delays_s[:, None])[..., None])[:, :, None]
        flat = partial(np.reshape, shape=(*shape[:1], -1))
        leaks = estimate_crosstalk(
            flat(changes), np.broadcast_to(turns, (shape[0], *shape)).reshape(shape[0], shape[0], -1)
        )
        samples = samples - (leaks[..., None, None] * turns * samples).sum(1)
        changes = clutter_free_differences(samples, valid)
    changes = remove_breathing(changes, valid, offsets_hz)
    times_s, rate_hz = aligned.times_s, grid.rate_hz / grid.hop
    carriers_hz, ranges_m = grid.probe.centre_hz + offsets_hz, (delays_s * SOUND_M_S / 2).tolist()
    return [
        Echo(samples[beam, None], changes[beam, None], valid, times_s, rate_hz, carriers_hz[beam, None], range_m)
        for beam, range_m in enumerate(ranges_m)
    ]


def _bridged(heard: np.ndarray, grid: SamplingGrid) -> np.ndarray:
    """Say which frames have an echo: those that were heard, but for the edges, and those in short gaps."""
    size = 2 * round(_BRIDGE_S / grid.frame_s / 2) + 1
    padded = np.r_[np.zeros(size, bool), heard, np.zeros(size, bool)]
    return minimum_filter1d(maximum_filter1d(padded, size), size + 4)[size:-size]


def _refit_without_audio(
    fitted: np.ndarray,
    gates: RangeGates,
    carriers: np.ndarray,
    delays_s: np.ndarray,
    residual: Residual,
    canceller: EchoCanceller,
) -> np.ndarray:
    """Refit the gates and the canceller in turn. Moving echoes bias it, and carry audio that no fixed filter models."""
    samples, weights, late = residual.aligned.samples, residual.sample_weights, canceller.sidebands(delays_s)
    for _ in range(_REFITS):
        envelopes = gates.envelopes(fitted)
        people, riding = (envelopes * carriers[:, None]).sum(0), envelopes * late
        left = remove_clutter(canceller.cancel(samples - people), weights)
        riding = np.tensordot(least_squares(riding.reshape(len(riding), -1) * weights.ravel(), left.ravel()), riding, 1)
        left = canceller.cancel(samples - people - riding, weights) + people
        fitted = gates.fit(left - mean_period(left, weights))
    return fitted
