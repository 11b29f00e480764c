"""Sound files. Samples stay on disk until they are asked for."""

import re
import wave
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Self

import numpy as np

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import atomic_file, check_packing

SUFFIXES = (".wav", ".flac")
MAX_SECONDS = 24 * 3600
MAX_CHANNELS = 64
MAX_RATE_HZ = 768_000
_LOUDEST = 2**32  # some programs write floats on the scale of integers
_BLOCK_FRAMES = 2**17
MAX_WAV_BYTES = 2**32 - 2**10
_SHORTFALL = re.compile(r"^data : (\d+) \(should be (\d+)\)", re.MULTILINE)  # in libsndfile's log
_OPEN_ENDED_BYTES = 2**31 - 2**24  # a recorder that cannot know the length, as into a pipe, states about 2 or 4 GiB


@dataclass(frozen=True, eq=False)
class Audio:
    """Samples [frames, channels] between -1 and 1, in a file or in an array."""

    source: Path | np.ndarray
    rate_hz: float
    frames: int
    channels: int
    first: int = 0  # the frame at which an array begins; what came before it is no longer held

    def __post_init__(self) -> None:
        if not self.frames:
            raise MouthedError("holds no samples. Record it again.")
        if (
            not 0 < self.rate_hz <= MAX_RATE_HZ
            or self.frames - self.first > MAX_SECONDS * self.rate_hz
            or self.channels > MAX_CHANNELS
        ):
            limits = f"{MAX_RATE_HZ} Hz, {MAX_SECONDS // 3600} hours and {MAX_CHANNELS} channels"
            raise MouthedError(f"has {self.channels} channels at {self.rate_hz:g} Hz. Keep it within {limits}.")

    @classmethod
    def open(cls, path: Path) -> Self:
        import soundfile

        with about(path), path.open("rb") as file, parsing("WAV or FLAC file"):
            info = soundfile.info(file)
            if (sizes := _SHORTFALL.search(info.extra_info)) and int(sizes[2]) < int(sizes[1]) < _OPEN_ENDED_BYTES:
                raise MouthedError(
                    f"is cut short: {sizes[2]} of its {sizes[1]} bytes of sound are there. Copy it again."
                )
            check_packing(2 * info.frames * info.channels, path.stat().st_size)
            return cls(path, info.samplerate, info.frames, info.channels)

    @classmethod
    def of(cls, samples: np.ndarray, rate_hz: float) -> Self:
        """Take samples [frames] or [frames, channels]. Integers span their type's whole range."""
        samples = np.asarray(samples)
        if samples.ndim not in (1, 2) or samples.dtype.kind not in "if":
            raise MouthedError(f"samples are {samples.dtype} {list(samples.shape)}. Give numbers [frames, channels].")
        samples = samples[:, None] if samples.ndim == 1 else samples
        return cls(samples, rate_hz, *samples.shape)

    @property
    def seconds(self) -> float:
        return self.frames / self.rate_hz

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Return float32 [stop - start, channels]. Before the first frame and after the last there is silence."""
        stop = self.frames if stop is None else stop
        first, last = (min(max(frame, self.first), self.frames) for frame in (start, stop))
        samples = self._stored(first, last)
        if not -_LOUDEST < samples.min(initial=0) <= samples.max(initial=0) < _LOUDEST:
            raise MouthedError("holds samples that are not numbers, or far too large. Export it again.")
        if len(samples) == stop - start:
            return samples
        before = min(max(self.first - start, 0), stop - start)
        return np.pad(samples, ((before, stop - start - before - len(samples)), (0, 0)))

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
        stop = self.frames if stop is None else min(stop, self.frames)
        return (self.read(at, min(at + _BLOCK_FRAMES, stop)) for at in range(start, stop, _BLOCK_FRAMES))

    def _stored(self, first: int, last: int) -> np.ndarray:
        if isinstance(self.source, Path):
            import soundfile

            with about(self.source), parsing("WAV or FLAC file"):
                return soundfile.read(self.source, start=first, stop=last, dtype="float32", always_2d=True)[0]
        part = self.source[first - self.first : last - self.first]
        return part / -np.float32(np.iinfo(part.dtype).min) if part.dtype.kind == "i" else np.asarray(part, np.float32)


def write_wav(
    path: Path, blocks: Iterable[np.ndarray], rate_hz: int, channels: int, bits: int = 16, durable: bool = False
) -> None:
    """Write blocks [frames, channels], of which only one is held at a time.

    libsndfile only encodes them: it takes no file descriptor on Windows, and loses a file object's errors.
    """
    import soundfile

    with about(path), atomic_file(path, durable=durable) as file, wave.open(file, "wb") as wav:
        wav.setparams((channels, bits // 8, rate_hz, 0, "NONE", ""))
        for block in blocks:
            if (wav.tell() + len(block)) * channels * bits // 8 > MAX_WAV_BYTES:
                raise MouthedError("would pass the 4 GiB that a WAV file can hold. Make it shorter.")
            soundfile.write(samples := BytesIO(), block, rate_hz, f"PCM_{bits}", format="RAW")
            wav.writeframesraw(samples.getbuffer())
