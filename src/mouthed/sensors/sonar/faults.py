"""Faults that would make a reading wrong. `check` reports them, and reading refuses with the same words."""

import numpy as np

from mouthed.sensors.sonar.probe import Sweep
from mouthed.sensors.sonar.receiver.diagnosis import SUPPRESSION
from mouthed.sensors.sonar.receiver.stream import ReceivedStretch, Receiver

NOISE_BURST, NO_ECHO = 1, 2  # why a frame tells nothing
_MOST_BREAKS_PER_S = 3.8
_NEAREST_M, _CLICK = 0.2, 0.9  # the latter is a frame's weight
_SHAKIEST = 0.004  # of the direct path's gain, from frame to frame
_NOISIEST, _CLEAR_SPEECH = (
    3e-4,
    4.0,
)  # above this noise in the probe's band, against the probe, speech must score so high
_MOST_CLIPPED = 0.02
_SAMPLED_S = 0.52
_CLICK_SIZE, _MOST_CLICKS = 0.6, 200  # against the mean sample; and how many are compared
_ONE_CLOCK = "Play and record on one sound card, at one rate, with larger buffers."
_LONGEST_GAP_S = 0.35
_EDGE_FRAMES = 3


def clipped_share(samples: np.ndarray) -> float:
    """Return the share of samples at full scale or, where the level was changed afterward, on a flat top."""
    sizes = np.abs(samples)
    peak = sizes.max(initial=0)
    share = np.count_nonzero(sizes >= peak * (1 - 1e-4)) / sizes.size
    return float(share) if peak > 0.999 or (peak and share > 0.05) else 0.0


def clipping(share: float) -> str:
    return f"{share:.2%} of its samples are clipped. Turn the probe or the microphone's gain down."


def stretch_fault(heard: ReceivedStretch, receiver: Receiver, speaking: float) -> str | None:
    """Return why nothing that is read from a stretch can be trusted, given the highest score of speech in it."""
    (start_s, end_s), audio = heard.aligned.times_s[[0, -1]], receiver.audio
    middle = round((start_s + end_s - _SAMPLED_S) / 2 * audio.rate_hz)
    sampled = audio.read(middle, middle + round(_SAMPLED_S * audio.rate_hz))
    if (share := clipped_share(sampled)) > _MOST_CLIPPED:
        return clipping(share)
    if heard.residual and heard.residual.flutter > _SHAKIEST:
        return f"the probe's own level flutters, as under noise suppression. {SUPPRESSION}"
    if (per_s := _breaks(heard) / (heard.aligned.valid.sum() / heard.aligned.rate_hz)) > _MOST_BREAKS_PER_S:
        return f"samples are dropped or added about {per_s:.0f} times a second, too often to follow. {_ONE_CLOCK}"
    if isinstance(receiver.probe, Sweep) and _clicks_each_period(sampled, audio.rate_hz, receiver.probe):
        return f"samples are dropped or added in every period of the probe. {_ONE_CLOCK}"
    if heard.residual and speaking < _CLEAR_SPEECH and heard.residual.noise > _NOISIEST:
        cause = "noise fills the probe's band, and would hide any speech"
        return f"{cause}. Turn the probe up or, if audio was playing on it, give that with --played."
    return None


def _breaks(heard: ReceivedStretch) -> int:
    """Where no period is whole, breaks are not found. They show as clicks, and as motion of the direct path itself."""
    clicks = 0
    if heard.residual and min(echo.range_m or 0 for echo in heard.echoes) < _NEAREST_M:
        clicks = int(np.diff(heard.residual.weights < _CLICK).sum()) // 2
    return max(clicks, len(heard.aligned.breaks_s)) - 1


def _clicks_each_period(samples: np.ndarray, rate_hz: float, probe: Sweep) -> bool:
    """A slip that repeats with the probe passes for drift, but its click stands out once the probe is notched."""
    notch = np.array([1, -2 * np.cos(2 * np.pi * probe.centre_hz / rate_hz), 1], np.float32)
    mixed, period = samples.sum(1), round(probe.period_s * rate_hz)
    left = np.abs(np.convolve(mixed, np.convolve(notch, notch), "valid"))
    clicks = np.flatnonzero(left > max(_CLICK_SIZE * np.abs(mixed).mean(), 12 * left.mean()))[:_MOST_CLICKS]
    return bool((np.abs(clicks[:, None] - clicks - period) <= 2 + period // 2000).any())


def utterance_fault(lost: np.ndarray, motion: np.ndarray, speech: tuple[float, float], rate_hz: float) -> str | None:
    """Return why some of the words are missing from frames [T], of which `lost` tells those without an echo.

    `motion` is the power of each frame's quick movement, which breathing hardly raises.
    """
    first, last, longest = max(round(speech[0]) - 1, 0), round(speech[1]) + 1, round(_LONGEST_GAP_S * rate_hz)
    within = lost[first:last]
    if np.count_nonzero(within) > longest and np.count_nonzero(within == NOISE_BURST) > longest / 2:
        return "a burst of noise, such as a cough, buries some of the words. Say them again."
    if np.count_nonzero(within) > longest:
        return "the probe is missing for some of the words: it stopped, or buffers were dropped. Say them again."
    for order, event in (1, "starts"), (-1, "stops"):
        absent = int((lost[::order] == 0).argmax())
        if absent > longest and motion[::order][absent + 1 :][:_EDGE_FRAMES].mean() > 1.2 * np.quantile(motion, 0.75):
            return f"the probe {event} while the lips are moving, so words are missing. Play it from before to after."
    return None
