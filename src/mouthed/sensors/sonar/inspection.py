"""What `check` reports of a sonar recording: level, clock drift, dropped buffers, and each beam's range and motion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from mouthed.core.errors import NoSignalError
from mouthed.sensors.base import Inspection
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.faults import clipped_share, clipping
from mouthed.sensors.sonar.frontend import RATE_HZ, receiver_of, track_of
from mouthed.sensors.sonar.probe import SOUND_M_S, Periodic, Tones
from mouthed.sensors.sonar.receiver.echoes import Residual
from mouthed.sensors.sonar.receiver.matched_filter import grid_of
from mouthed.sensors.sonar.receiver.range_gating import beam_profiles
from mouthed.sensors.sonar.receiver.speech_activity import SPEECH_THRESHOLD, speaking
from mouthed.sensors.sonar.receiver.stream import ReceivedStretch, Receiver, stretches
from mouthed.sensors.sonar.utterance import utterance_features

_CLEAR = 20.0  # a change's size against that at the median range; noise gives about 4
_CLIPPED_SHARE = 1e-4
_LOUD_BURST = 0.05  # the weight of a frame that is worth a word
_MISSING_S, _FADE_S = 0.4, 0.3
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
    def of(cls, residual: Residual, probe: Periodic) -> Self:
        grid, aligned, moving = grid_of(probe), residual.aligned, residual.moving
        whole = aligned.valid.mean(1) > 0.5
        still, changing = (beam_profiles(grid.profiles(each[whole]), grid) for each in (aligned.samples, moving))
        return cls(
            aligned.times_s[grid.frames // 2 :: grid.frames][whole],
            grid.delays_s[: still.shape[2]] * SOUND_M_S / 2,
            np.abs(still),
            np.abs(np.diff(changing, axis=0, prepend=changing[1:2])),
        )

    def changes_m(self, beam: int) -> list[float]:
        """Return the range of the largest change, in each period that has a clear one."""
        sizes = self.changing[:, beam]
        return self.ranges_m[sizes.argmax(1)[sizes.max(1) > _CLEAR * np.median(sizes, 1)]].tolist()


@dataclass
class _Survey:
    """What the stretches of one recording have shown so far."""

    beams: Sequence[int]
    drifts_ppm: list[float] = field(default_factory=list)
    levels_db: list[float] = field(default_factory=list)
    breaks_s: set[float] = field(default_factory=set)
    bursts_s: set[float] = field(default_factory=set)
    heard_s: list[tuple[float, float]] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # each of them makes reading refuse
    speech: dict[int, tuple[float, float | None]] = field(default_factory=dict)  # each beam's best score, and its range
    changes_m: dict[int, list[float]] = field(default_factory=dict)

    def add(self, heard: ReceivedStretch, receiver: Receiver) -> None:
        aligned, scores = heard.aligned, speaking(heard.echoes).max(1).tolist()
        self.drifts_ppm.append(aligned.drift_ppm)
        self.breaks_s |= {round(at_s, 1) for at_s in aligned.breaks_s}
        self.levels_db += _levels_db(aligned.samples, aligned.valid, round(aligned.rate_hz / 4))
        known = aligned.valid.reshape(len(aligned.times_s), -1)[:, 0]
        self.heard_s.append(tuple(aligned.times_s[known][[0, -1]].tolist()))
        self._add_faults(heard, receiver)
        for beam in self.beams:
            found = scores[beam], heard.echoes[beam].range_m
            self.speech[beam] = max(self.speech.get(beam, found), found, key=lambda each: each[0])
        if heard.residual and not isinstance(receiver.probe, Tones):
            inner = (aligned.times_s > self.heard_s[-1][0] + _FADE_S) & (
                aligned.times_s < self.heard_s[-1][1] - _FADE_S
            )
            self.bursts_s |= set(
                aligned.times_s[known & inner & (heard.residual.weights < _LOUD_BURST)].round().tolist()
            )
            profiles = RangeProfiles.of(heard.residual, receiver.probe)
            for beam in self.beams:
                self.changes_m.setdefault(beam, []).extend(profiles.changes_m(beam))

    def _add_faults(self, heard: ReceivedStretch, receiver: Receiver) -> None:
        try:
            track = track_of(heard, receiver, np.arange(*self.heard_s[-1], 1 / RATE_HZ), {})
            for beam in self.beams:
                utterance_features(track, beam, {})
        except NoSignalError as error:
            self.faults.append(str(error))

    def travel_m(self, beam: int) -> tuple[float, float] | None:
        """Return the ranges between which something moves, if they are too far apart for lips."""
        if len(ranges_m := self.changes_m.get(beam, ())) >= 10:
            near_m, far_m = np.quantile(ranges_m, [0.1, 0.9]).tolist()
            return (near_m, far_m) if far_m - near_m > _TRAVEL_M else None
        return None

    def speaks(self, beam: int) -> bool:
        return self.speech[beam][0] > SPEECH_THRESHOLD

    def facts(self) -> dict[str, Any]:
        moving = [self.speaks(beam) or bool(self.travel_m(beam)) for beam in self.beams]
        ranges_m = (self.speech[beam][1] if moves else None for beam, moves in zip(self.beams, moving, strict=True))
        return {
            "probe_db": round(float(np.median(self.levels_db)), 1),
            "drift_ppm": round(float(np.median(self.drifts_ppm)), 1),
            "breaks": len(self.breaks_s),
            "moving": moving,
            "range_m": [far_m and round(far_m, 2) for far_m in ranges_m],
        }

    def problems(self, start_s: float, end_s: float) -> Iterator[str]:
        yield from self.faults[:1]
        starts_s, ends_s = zip(*self.heard_s, strict=True)
        for from_s, until_s in zip((start_s, *ends_s), (*starts_s, end_s), strict=True):
            if until_s - from_s > _MISSING_S:
                yield f"the probe is missing from {from_s:.1f} to {until_s:.1f} s. Words there are missed."
                break
        if breaks_s := self.breaks_s:
            yield f"the probe is broken {len(breaks_s)} times, first at {min(breaks_s)} s: buffers were dropped."
        if self.bursts_s:
            yield f"a burst of noise hides the echoes at about {min(self.bursts_s):.0f} s. Words there may be misread."
        yield from _level_problems(float(np.median(self.levels_db)), self.levels_db)
        if not self.faults and not any(map(self.speaks, self.beams)):
            yield _why_no_speech(next(filter(None, map(self.travel_m, self.beams)), None))


def describe(clip: SonarClip) -> Inspection:
    receiver, audio, end_s = receiver_of(clip, {}, clip.start_s), clip.audio, clip.start_s + clip.seconds
    facts: dict[str, Any] = {"kind": "sonar", "seconds": round(clip.seconds, 3), "rate_hz": audio.rate_hz}
    clipped = sum(clipped_share(block) * len(block) for block in audio.blocks(*clip.frames)) / (
        clip.seconds * audio.rate_hz
    )
    clips = [clipping(clipped)] if clipped > _CLIPPED_SHARE else []
    survey, missing = _Survey(range(len(receiver.probe.shifts_s)) if clip.beam is None else [clip.beam]), []
    for span_s in stretches(clip.start_s, end_s):
        try:
            survey.add(receiver.hear(*span_s), receiver)
        except NoSignalError as error:
            missing.append(str(error))
    if not survey.heard_s:
        return Inspection(facts, [missing[0], *clips], usable=False)
    problems = list(survey.problems(clip.start_s, end_s))
    problems += [] if any("clipped" in problem for problem in problems) else clips
    if clip.played and receiver.lead_s is None and not isinstance(receiver.probe, Tones):
        problems.append("the played audio is not heard in it, so none was cancelled. Check --played.")
    return Inspection(facts | survey.facts(), problems, usable=not survey.faults)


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


def _why_no_speech(travel_m: tuple[float, float] | None) -> str:
    """The range gate is fixed, so a reflector that travels far does not count as speech."""
    if not travel_m:
        return "no lips are seen to move, so it reads as empty text."
    cause = f"something moves between {travel_m[0]:.2f} and {travel_m[1]:.2f} m, too far for lips"
    return f"{cause}, so it reads as empty text. Keep the face at one distance."
