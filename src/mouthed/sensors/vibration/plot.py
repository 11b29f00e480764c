"""The picture that `check --plot` draws: both bands, and the prominent visemes in them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mouthed.sensors.vibration import voice
from mouthed.sensors.vibration.bands import FRAME_RATE_HZ
from mouthed.sensors.vibration.log import VibrationLog
from mouthed.sensors.vibration.motion_removal import high_pass
from mouthed.sensors.vibration.segments import Viseme, vowel_energy_db
from mouthed.sensors.vibration.utterance import HOP_S, Utterance

_MAX_POINTS = 20_000


def draw(figure: Figure, log: VibrationLog, utterance: Utterance | None, visemes: Sequence[Viseme]) -> None:
    figure.set_size_inches(11, 8 if utterance else 3)
    panels = figure.subplots(4 if utterance else 1, sharex=True, squeeze=False)[:, 0]
    step = 1 + len(log.samples) // _MAX_POINTS
    _lines(panels[0], (log.samples - log.samples.mean(0))[::step], log.rate_hz / step)
    panels[0].set(title="The log, less its mean", ylabel="m/s²")
    panels[0].legend("xyz"[: log.samples.shape[1]], loc="upper right", ncols=3)
    panels[-1].set(xlabel="seconds", xlim=(0, log.seconds))
    if utterance is None:
        return
    _, spectrum, vowels, mouth = panels
    level_db = 20 * np.log10(np.abs(voice.spectra(voice.windows(utterance.signal))).T + 1e-6)
    extent = (-HOP_S / 2, (level_db.shape[1] - 0.5) * HOP_S, 0, voice.HZ[-1])
    spectrum.imshow(level_db, "magma", vmin=level_db.max() - 50, origin="lower", aspect="auto", extent=extent)
    spectrum.set(title="The voice", ylabel="Hz")
    _lines(vowels, vowel_energy_db(utterance), 1 / HOP_S)
    vowels.set(title="Energy above 100 Hz, and the vowels", ylabel="dB")
    _lines(mouth, high_pass(utterance.bands.movement), FRAME_RATE_HZ)
    mouth.set(title=f"Movement, and {len(visemes)} prominent visemes from opening to closing", ylabel="voice rms")
    for number, viseme in enumerate(visemes):
        vowels.axvspan(viseme.vowel_start_s, viseme.vowel_end_s, color="C4", alpha=0.25, linewidth=0)
        lane = 0.5 * (number % 2)  # neighbours overlap
        mouth.axvspan(viseme.opening_s, viseme.closing_s, lane, lane + 0.5, color="C4", alpha=0.2, linewidth=0)


def _lines(axes: Axes, values: np.ndarray, rate_hz: float) -> None:
    axes.plot(np.arange(len(values)) / rate_hz, values, linewidth=0.8)
