"""Pictures: the echo profile that `check --plot` draws, and the pattern of an array's beams."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mouthed.core.errors import NoSignalError
from mouthed.sensors.sonar.beamforming import LinearArray
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.frontend import probe_of, receiver_of
from mouthed.sensors.sonar.inspection import RangeProfiles
from mouthed.sensors.sonar.probe import Tones
from mouthed.sensors.sonar.receiver.stream import STRETCH_S

_SPAN_DB = 45


def draw(figure: Figure, clip: SonarClip) -> None:
    """Draw the start of a recording. Without the probe in it, draw its spectrum, to show what is there."""
    probe, receiver = probe_of(clip, {}), receiver_of(clip, {}, clip.start_s)
    span_s = clip.start_s, clip.start_s + min(clip.seconds, STRETCH_S)
    try:
        heard = receiver.hear(*span_s)
    except NoSignalError:
        samples = clip.audio.read(*(round(at_s * clip.audio.rate_hz) for at_s in span_s))[:, 0]
        _spectrogram(figure.subplots(), samples, clip.audio.rate_hz, 1024, span_s, "The probe was not found")
        return
    beams = range(len(probe.shifts_s)) if clip.beam is None else [clip.beam]
    figure.set_size_inches(14, 1 + 3.2 * len(beams))
    panels = figure.subplots(len(beams), 1 if isinstance(probe, Tones) else 3, squeeze=False)
    for row, beam in zip(panels, beams, strict=True):
        echo, title = heard.echoes[beam], f"Beam {beam}: Doppler shift of the strongest motion"
        _spectrogram(row[-1], echo.changes[0].ravel(), echo.rate_hz, round(0.2 * echo.rate_hz), span_s, title)
    if heard.residual and not isinstance(probe, Tones):
        _profiles(panels, beams, RangeProfiles.of(heard.residual, probe))


def _profiles(panels: np.ndarray, beams: Sequence[int], found: RangeProfiles) -> None:
    times_s, ranges_m, still, changing = found.times_s, found.ranges_m, found.still, found.changing
    so_far = np.cumsum(np.square(changing).sum((0, 1)))
    shown = ranges_m <= max(1.3 * ranges_m[np.searchsorted(so_far, 0.9 * so_far[-1])], 1)
    for row, beam in zip(panels, beams, strict=True):
        for axes, sizes, title, span_db in (
            (row[0], still, "echo profile", 60),
            (row[1], changing, "differential profile", 32),
        ):
            levels_db = 20 * np.log10(sizes[:, beam, shown].T + 1e-12)
            top_db = 20 * np.log10(np.quantile(sizes[..., shown], 0.999) + 1e-12)
            axes.pcolormesh(times_s, ranges_m[shown], levels_db, cmap="magma", vmin=top_db - span_db, vmax=top_db)
            axes.set(title=f"Beam {beam}: {title}", xlabel="seconds", ylabel="metres beyond the direct path")


def _spectrogram(
    axes: Axes, samples: np.ndarray, rate_hz: float, size: int, span_s: tuple[float, float], title: str
) -> None:
    from scipy.signal import ShortTimeFFT

    sides = "centered" if np.iscomplexobj(samples) else "onesided"
    transform = ShortTimeFFT(np.hanning(size), size // 4, rate_hz, fft_mode=sides, mfft=2 * size)
    levels_db = 10 * np.log10(transform.spectrogram(np.pad(samples, (0, max(size - len(samples), 0)))) + 1e-24)
    limits = {"vmin": levels_db.max() - _SPAN_DB * (1 if sides == "centered" else 2), "vmax": levels_db.max()}
    axes.imshow(
        levels_db, "magma", origin="lower", aspect="auto", extent=(*span_s, transform.f[0], transform.f[-1]), **limits
    )
    axes.set(title=title, xlabel="seconds", ylabel="Hz")


def draw_pattern(figure: Figure, array: LinearArray, angles_deg: Sequence[float], frequency_hz: float) -> None:
    axes, sweep_deg = figure.subplots(), np.linspace(-90, 90, 721)
    gains = array.pattern(array.weights(angles_deg, np.array([frequency_hz]))[0], sweep_deg, frequency_hz)
    for beam, angle_deg in enumerate(angles_deg):
        [line] = axes.plot(sweep_deg, 20 * np.log10(np.abs(gains[:, beam]) + 1e-9), label=f"beam {beam}")
        axes.axvline(angle_deg, color=line.get_color(), linestyle=":")
    axes.set(title=f"Beams at {frequency_hz:g} Hz", xlabel="degrees", ylabel="dB", xlim=(-90, 90), ylim=(-50, 6))
    axes.legend(loc="lower right")
