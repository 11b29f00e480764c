"""A stretch of a probe that can be played over and over."""

import numpy as np

from mouthed.sonar.emitter.emitter import Emission, Emitter
from mouthed.sonar.emitter.writing import gain_of
from mouthed.sonar.probe import Probe, Tones

_SETTLED_S, _LONGEST_S = 0.1, 4.0


def probe_loop(probe: Probe, rate_hz: int, level_db: float) -> np.ndarray:
    """Return whole periods, as many as make the seam smoothest: ideally whole numbers of samples and of cycles."""
    period_s = 0.01 if isinstance(probe, Tones) else probe.period_s
    lengths_s = period_s * np.arange(1, _LONGEST_S / period_s + 1)
    rates_hz = [rate_hz, *(probe.frequencies_hz if isinstance(probe, Tones) else [probe.centre_hz])]
    counts = lengths_s[:, None] * rates_hz
    length_s = lengths_s[np.abs(counts - counts.round()).sum(1).round(4).argmin()]
    blocks = Emitter(Emission(probe=probe, rate_hz=rate_hz, equalize=False)).blocks(length_s + 2 * _SETTLED_S)
    loop = np.concatenate([block[:, 0] for block, _ in blocks])[round(_SETTLED_S * rate_hz) :][
        : round(length_s * rate_hz)
    ]
    return loop * np.float32(gain_of(level_db) / np.abs(loop).max())
