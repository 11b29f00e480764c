"""Writing an emission to a WAV file, at an exact peak level and in constant memory."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from mouthed.core.audio import MAX_WAV_BYTES, write_wav
from mouthed.core.errors import MouthedError, about
from mouthed.sonar.emitter.emitter import Emission, Emitter

_BLOCK_FRAMES = 2**16
_BITS = 24  # rounding noise is audible, and the signal is not


def write_emission(
    path: Path, emitter: Emitter, emission: Emission, seconds: float, level_db: float, played: Path | None = None
) -> None:
    """`level_db` is the peak against full scale. `played` gets the audio that the receiver must cancel."""
    peak = gain_of(level_db)
    if not 0 < seconds * emission.rate_hz * emission.channels * _BITS / 8 <= MAX_WAV_BYTES:
        raise MouthedError(f"{path}: {seconds:g} s do not fit a WAV file, which holds 4 GiB. Make it shorter.")
    path.parent.mkdir(parents=True, exist_ok=True)
    peaks, beams = np.full(2, 1e-9), len(emission.probe.shifts_s)
    with about(path), tempfile.TemporaryFile(dir=path.parent) as out, tempfile.TemporaryFile(dir=path.parent) as audio:
        for blocks in emitter.blocks(seconds):
            peaks = np.maximum(peaks, [np.abs(block).max(initial=0) for block in blocks])
            out.write(blocks[0].tobytes())
            audio.write(blocks[1].tobytes())
        gain = peak / peaks[0]
        write_wav(path, _scaled(out, emission.channels, gain), emission.rate_hz, emission.channels, _BITS)
        if played:
            write_wav(played, _scaled(audio, beams, min(0.999 / peaks[1], 1)), emitter.rate_hz, beams)


def gain_of(level_db: float) -> float:
    if not -100 <= level_db <= 0:
        raise MouthedError(f"a level of {level_db:g} dB would clip or vanish. Give -100 to 0.")
    return min(10 ** (level_db / 20), 0.999)


def _scaled(file: IO[bytes], channels: int, gain: float) -> Iterator[np.ndarray]:
    file.seek(0)
    while content := file.read(4 * channels * _BLOCK_FRAMES):
        yield np.frombuffer(content, np.float32).reshape(-1, channels) * np.float32(gain)
