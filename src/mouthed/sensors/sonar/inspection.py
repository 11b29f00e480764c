"""What `check` reports of a sonar recording: level, clock drift, dropped buffers, and each beam's range and motion."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mouthed.core.errors import NoSignalError
from mouthed.sensors.base import Inspection
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.frontend import probe_of
from mouthed.sensors.sonar.probe import SOUND_M_S, Periodic, Tones
from mouthed.sensors.sonar.receiver.echoes import moving_part
from mouthed.sensors.sonar.receiver.matched_filter import grid_of
from mouthed.sensors.sonar.receiver.range_gating import beam_profiles
from mouthed.sensors.sonar.receiver.speech_activity import SPEECH_THRESHOLD, speaking
from mouthed.sensors.sonar.receiver.stream import ReceivedStretch, Receiver, stretches

_CLEAR = 20.0  # a change's size against that at the median range; noise gives about 4
_CLIPPED_SHARE = 1e-4
_EVEN_DB = 3.0
_FAINT_DB = -70.0
_TRAVEL_M = 0.25  # more than from a mouth to its chest


@dataclass(frozen=True)
class RangeProfiles:
    """The matched filter's output for each period of the probe, and its change between periods."""

    times_s: np.ndarray  # [periods]
    ranges_m: np.ndarray  # [ranges] beyond the direct path
    still: np.ndarray  # [periods, beams, ranges] the size of the echo
    changing: np.ndarray  # the same shape: of its change since the period before

    @classmethod
    def of(cls, heard: ReceivedStretch, probe: Periodic) -> Self:
        grid = grid_of(probe)
        aligned, moving = moving_part(heard.aligned, grid, heard.canceller)
        whole = aligned.valid.mean(1) > 0.5
        still, changing = (beam_profiles(grid.profiles(each[whole]), grid) for each in (aligned.samples, moving))
        return cls(
            aligned.times_s[grid.length // 2 :: grid.length][whole],
            grid.delays_s[: still.shape[2]] * SOUND_M_S / 2,
            np.abs(still),
            np.abs(np.diff(changing, axis=0, prepend=changing[1:2])),
        )

    def changes_m(self, beam: int) -> list[float]:
        """Return the range of the largest change, in each period that has a clear one."""
        sizes = self.changing[:, beam]
        return self.ranges_m[sizes.argmax(1)[sizes.max(1) > _CLEAR * np.median(sizes, 1)]].tolist()


def describe(clip: SonarClip) -> Inspection:
    probe, audio = probe_of(clip, {}), clip.audio
    receiver, end_s = Receiver(audio, probe, clip.played), clip.start_s + clip.seconds
    blocks = audio.blocks(*clip.frames)
    clipped = sum(np.count_nonzero(np.abs(block) > 0.999) for block in blocks) / (clip.seconds * audio.rate_hz)
    facts: dict[str, Any] = {"kind": "sonar", "seconds": round(clip.seconds, 3), "rate_hz": audio.rate_hz}
    problems = (
        [f"{clipped:.2%} of its samples are clipped. Turn the probe or the gain down."]
        if clipped > _CLIPPED_SHARE
        else []
    )
    drifts_ppm, levels_db, breaks_s, missing = [], [], set[float](), []
    best: list[tuple[float, float | None]] = [(0.0, None)] * len(probe.shifts_s)
    beams = range(len(best)) if clip.beam is None else [clip.beam]
    changes_m: dict[int, list[float]] = {beam: [] for beam in beams}
    for start_s, stop_s in stretches(clip.start_s, end_s):
        try:
            aligned, _, echoes = heard = receiver.hear(start_s, stop_s)
        except NoSignalError as error:
            missing.append((start_s, error))
            continue
        drifts_ppm.append(aligned.drift_ppm)
        breaks_s |= {round(at_s, 1) for at_s in aligned.breaks_s}
        levels_db += _levels_db(aligned.samples, aligned.valid, round(aligned.rate_hz / 4))
        found = zip(speaking(echoes).max(1).tolist(), (echo.range_m for echo in echoes), strict=True)
        best = [max(pair, key=lambda each: each[0]) for pair in zip(best, found, strict=True)]
        if all(best[beam][0] <= SPEECH_THRESHOLD for beam in beams) and not isinstance(probe, Tones):
            profiles = RangeProfiles.of(heard, probe)
            for beam in beams:
                changes_m[beam] += profiles.changes_m(beam)
    if not drifts_ppm:
        return Inspection(facts, [str(missing[0][1]), *problems], usable=False)
    facts |= {
        "probe_db": round(float(np.median(levels_db)), 1),
        "drift_ppm": round(float(np.median(drifts_ppm)), 1),
        "breaks": len(breaks_s),
        "moving": [best[beam][0] > SPEECH_THRESHOLD for beam in beams],
        "range_m": [
            round(far, 2) if level > SPEECH_THRESHOLD and far else None for level, far in map(best.__getitem__, beams)
        ],
    }
    if missing:
        problems.append(f"the probe is missing from {missing[0][0]:.0f} s. Words there are missed.")
    if breaks_s:
        problems.append(f"the probe is broken {len(breaks_s)} times, first at {min(breaks_s)} s: buffers were dropped.")
    if clip.played and receiver.lead_s is None and not isinstance(probe, Tones):
        problems.append("the played audio is not heard in it, so none was cancelled. Check --played.")
    problems += _level_problems(facts["probe_db"], levels_db)
    return Inspection(facts, problems if any(facts["moving"]) else [*problems, _why_no_speech(changes_m.values())])


def _levels_db(samples: np.ndarray, valid: np.ndarray, span: int) -> list[float]:
    """Return the probe's amplitude against full scale, in whole periods of about `span` samples in all."""
    whole = np.square(np.abs(samples[valid.mean(1) >= np.quantile(valid.mean(1), 0.3)])).mean(1)
    return [
        10 * np.log10(part.mean() + 1e-20) for part in np.array_split(whole, min(len(whole), samples.size // span + 1))
    ]


def _level_problems(probe_db: float, levels_db: list[float]) -> Iterator[str]:
    if (swing_db := np.ptp(np.quantile(levels_db, [0.1, 0.9]))) > _EVEN_DB:
        yield f"the probe's level swings by {swing_db:.0f} dB. Turn off automatic gain control."
    if probe_db < _FAINT_DB:
        yield f"the probe is faint, at {probe_db:.0f} dB. Turn it up, or choose a band that the devices pass."


def _why_no_speech(changes_m: Iterable[list[float]]) -> str:
    """Explain the lack of speech. The range gate is fixed, so a reflector that travels far does not count."""
    for near_m, far_m in (np.quantile(ranges_m, [0.1, 0.9]) for ranges_m in changes_m if len(ranges_m) >= 10):
        if far_m - near_m > _TRAVEL_M:
            cause = f"something moves between {near_m:.2f} and {far_m:.2f} m, too far for lips"
            return f"{cause}, so it reads as empty text. Keep the face at one distance."
    return "no lips are seen to move, so it reads as empty text."
