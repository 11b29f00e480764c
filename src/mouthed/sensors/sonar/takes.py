"""Keeping a take of echoes, without anything that was said aloud nearby."""

from pathlib import Path

import numpy as np

from mouthed.core.audio import write_wav
from mouthed.core.errors import MouthedError
from mouthed.sensors.base import Cells
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.probe import Probe, read_probe, write_probe

_SKIRT_HZ = 400.0
_SPEECH_BELOW_HZ = 17_000.0


def write_take(path: Path, clip: SonarClip) -> Cells:
    """All the takes of a folder share its probe.json."""
    if not (probe := clip.probe):
        raise MouthedError("a take needs to know what was played. Give --probe.")
    if probe.low_hz - _SKIRT_HZ < _SPEECH_BELOW_HZ:
        raise MouthedError("a take of this probe would keep audible sound. Use one above 18 kHz.")
    if (shared := path.with_name("probe.json")).exists() and read_probe(shared) != probe:
        raise MouthedError(f"{path.parent}: holds takes of another probe. Give --probe {shared}, or a new folder.")
    write_probe(shared, probe)
    samples = _inaudible(clip, probe)
    write_wav(path, [samples], round(clip.audio.rate_hz), samples.shape[1], 24, durable=True)
    return {"path": path.name} | ({} if clip.beam is None else {"beam": str(clip.beam)})


def _inaudible(clip: SonarClip, probe: Probe) -> np.ndarray:
    """Return only the probe's band, so that nothing said aloud nearby is kept."""
    rate_hz = clip.audio.rate_hz
    samples = clip.audio.read(*clip.frames)
    hz = np.fft.rfftfreq(len(samples), 1 / rate_hz)[:, None]
    gains = np.clip(np.minimum(hz - probe.low_hz, probe.high_hz - hz) / (_SKIRT_HZ / 2) + 2, 0, 1)
    # SciPy would keep a large plan for each length of take.
    return np.fft.irfft(np.fft.rfft(samples, axis=0) * gains, len(samples), axis=0).clip(-1, 1)
