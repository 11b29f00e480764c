"""The FMCW receiver's pipeline for one stretch: clutter removal, range gating and separation of each person's echo."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import fft

from mouthed.sensors.sonar.probe import SOUND_M_S, phasor
from mouthed.sensors.sonar.receiver.clutter_removal import (
    clutter_free_differences,
    normalize_gain,
    period_gains,
    remove_breathing,
    remove_clutter,
    steady_periods,
)
from mouthed.sensors.sonar.receiver.echo_cancellation import EchoCanceller
from mouthed.sensors.sonar.receiver.matched_filter import SamplingGrid
from mouthed.sensors.sonar.receiver.range_gating import RangeGates, find_delays_s
from mouthed.sensors.sonar.receiver.separation import estimate_crosstalk
from mouthed.sensors.sonar.receiver.synchronization import Aligned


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


def moving_part(aligned: Aligned, grid: SamplingGrid, canceller: EchoCanceller | None) -> tuple[Aligned, np.ndarray]:
    """Return the gain-normalised recording, and its residual after clutter removal and echo cancellation."""
    cancelled = (lambda samples: samples - canceller.echoes(samples)) if canceller else lambda samples: samples
    samples, valid = aligned.samples, aligned.valid
    for _ in range(2):
        gains = period_gains(cancelled(samples), valid, grid)
        valid = valid & steady_periods(gains)[:, None]
        samples = normalize_gain(samples, gains) * valid
    return replace(aligned, samples=samples, valid=valid), remove_clutter(cancelled(samples), valid)


def extract_echoes(
    aligned: Aligned, grid: SamplingGrid, canceller: EchoCanceller | None, separating: bool = True
) -> list[Echo]:
    """Return the echo of each beam."""
    aligned, moving = moving_part(aligned, grid, canceller)
    shifts_s, delays_s = np.array(grid.probe.shifts_s), find_delays_s(moving, grid)
    carriers = grid.delayed(grid.spectrum, shifts_s + delays_s)
    gates = RangeGates(carriers, len(moving), grid)
    fitted = gates.fit(moving)
    if canceller:
        fitted = _refit_without_audio(fitted, gates, carriers, delays_s, aligned, canceller)

    shape = len(shifts_s), len(moving), grid.frames
    samples = gates.frames(fitted).reshape(shape)
    valid = aligned.valid.reshape(*shape[1:], grid.hop).all(-1).ravel()
    valid = (valid & np.roll(valid, 1) & np.roll(valid, 2) & np.roll(valid, -1)).reshape(shape[1:])
    changes, offsets_hz = clutter_free_differences(samples, valid), _offsets_hz(carriers, grid)
    if separating and len(shifts_s) > 1:
        turns = phasor(-offsets_hz[:, None] * (delays_s - delays_s[:, None])[..., None])[:, :, None]
        flat = partial(np.reshape, shape=(*shape[:1], -1))
        leaks = estimate_crosstalk(
            flat(changes), np.broadcast_to(turns, (shape[0], *shape)).reshape(shape[0], shape[0], -1)
        )
        samples = samples - (leaks[..., None, None] * turns * samples).sum(1)
        changes = clutter_free_differences(samples, valid)
    changes = remove_breathing(changes, valid, offsets_hz)
    times_s, rate_hz = aligned.times_s[:: grid.hop], grid.rate_hz / grid.hop
    carriers_hz, ranges_m = grid.probe.centre_hz + offsets_hz, (delays_s * SOUND_M_S / 2).tolist()
    return [
        Echo(samples[beam, None], changes[beam, None], valid, times_s, rate_hz, carriers_hz[beam, None], range_m)
        for beam, range_m in enumerate(ranges_m)
    ]


def _offsets_hz(carriers: np.ndarray, grid: SamplingGrid) -> np.ndarray:
    """Return each carrier's frequency above the centre [beams, frames], around the start of each frame."""
    steps = np.roll(np.roll(carriers, -1, 1) * carriers.conj(), grid.hop // 2, 1).reshape(len(carriers), -1, grid.hop)
    return np.angle(steps.sum(-1)) * grid.rate_hz / (2 * np.pi)


def _refit_without_audio(
    fitted: np.ndarray,
    gates: RangeGates,
    carriers: np.ndarray,
    delays_s: np.ndarray,
    aligned: Aligned,
    canceller: EchoCanceller,
) -> np.ndarray:
    """Refit the gates and the canceller in turn. Moving echoes bias it, and carry audio that no fixed filter models."""
    samples, valid = aligned.samples, aligned.valid
    late = phasor(-delays_s[:, None] * fft.fftfreq(samples.size, 1 / aligned.rate_hz))
    envelopes = gates.envelopes(fitted)
    people = (envelopes * carriers[:, None]).sum(0) * valid
    riding = envelopes * fft.ifft(canceller.sidebands * late).reshape(envelopes.shape) * valid
    audio = canceller.echoes(samples - people)
    left = remove_clutter(samples - people - audio, valid).ravel()
    depths = np.linalg.lstsq(riding.reshape(len(riding), -1).T, left, rcond=1e-4)[0]
    samples = samples - np.tensordot(depths, riding, 1)
    return gates.fit(remove_clutter(samples - canceller.echoes(samples - people), valid))
