"""Something like speech, to play on a simulated carrier: a pitch, formants, syllables and pauses."""

import numpy as np
from scipy.signal import iirpeak, lfilter

RATE_HZ = 8000
_PEAK = 0.5


def babble(seconds: float, rng: np.random.Generator) -> np.ndarray:
    """Return audio at `RATE_HZ` that peaks at a modulation depth of one half."""
    times_s = np.arange(round(seconds * RATE_HZ)) / RATE_HZ

    def wander(per_s: float) -> np.ndarray:
        knots = rng.normal(size=int(seconds * per_s) + 2)
        return np.interp(times_s * per_s, np.arange(len(knots)), knots)

    turns = np.cumsum(rng.uniform(95, 240) * np.exp(0.12 * wander(5))) / RATE_HZ
    angles = (2 * np.pi * (turns % 1)).astype(np.float32)
    buzz = sum(np.sin(harmonic * angles) / harmonic for harmonic in range(1, 11)) + 0.1 * rng.normal(size=len(angles))
    formants = (lfilter(*iirpeak(rng.uniform(*band), 3, RATE_HZ), buzz) for band in ((300, 800), (900, 2200)))
    audio = (buzz + sum(np.exp(0.7 * wander(8)) * formant for formant in formants)) * np.clip(wander(8) + 0.6, 0, 1.5)
    return (_PEAK * audio / np.abs(audio).max()).astype(np.float32)
