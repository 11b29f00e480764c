"""A corpus of people before a simulated sonar. Their mouths move as simulated faces do, or as point clips do."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from mouthed.core.audio import Audio, write_wav
from mouthed.core.errors import MouthedError
from mouthed.core.progress import SILENT, ProgressCallback
from mouthed.sensors.base import Cells
from mouthed.sensors.face.head import Speaker
from mouthed.sensors.face.motion import Motion, speak
from mouthed.sensors.face.non_speech import move
from mouthed.sensors.face.prompts import SONAR_GRAMMAR
from mouthed.sensors.simulation import RecordedMotion, SimulationConfig, record_all
from mouthed.sensors.sonar.beamforming import LinearArray
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.emitter.emitter import USABLE_SHARE
from mouthed.sensors.sonar.probe import Probe, Sweep, default_probe, read_probe, write_probe
from mouthed.sensors.sonar.simulator.bodies import Face, body
from mouthed.sensors.sonar.simulator.impairments import damaged
from mouthed.sensors.sonar.simulator.room import BABBLE_RATE_HZ, Room, SeatedPerson, babble, record
from mouthed.text.language import Language

ANGLES_DEG = ((0.0,), (-20.0, 20.0), (-35.0, 0.0, 35.0), (-45.0, -15.0, 15.0, 45.0))
DISTANCE_RANGE_M = (0.05, 4.0)
_FPS = 50.0
_PACE, _PAUSE_S = 0.7, 0.08  # the paper's people spoke a little slowly
_SEATING = 0.03  # how far from their stated distance people sit, as a share of it
_DRIFT_PPM = 50.0
_WORST_ROOM = 20.0, 0.5, 0.3  # coloration in dB, the second path's amplitude, and the reverberation time in seconds


@dataclass(frozen=True)
class Scene:
    probe: Probe = field(default_factory=Sweep)
    angles_deg: Sequence[float] = ANGLES_DEG[0]  # one for each beam
    distances_m: Sequence[float] = (1.5,)
    posture_deg: tuple[float, float] = (0.0, 0.0)  # yaw and pitch
    pace: float = 1.0
    playing: bool = False
    rate_hz: int = 96_000
    impaired: bool = False  # by the devices' responses, reverberation, and the faults of sound cards

    def __post_init__(self) -> None:
        users = len(self.probe.shifts_s)
        if len(self.angles_deg) != users or len(self.distances_m) not in (1, users):
            raise MouthedError(f"the probe has {users} beams. Give an --angle for each, and one --distance or as many.")
        if not all(DISTANCE_RANGE_M[0] <= distance_m <= DISTANCE_RANGE_M[1] for distance_m in self.distances_m):
            raise MouthedError(f"a distance is outside {DISTANCE_RANGE_M[0]} to {DISTANCE_RANGE_M[1]} m. Give metres.")
        if self.probe.high_hz > 0.47 * self.rate_hz:
            raise MouthedError(f"{self.rate_hz} samples/s cannot hold this probe. Give a higher --rate.")
        LinearArray().check(self.angles_deg, self.probe.centre_hz)

    @classmethod
    def of(
        cls,
        users: int | None = None,
        angles: Sequence[float] | None = None,
        distance: Sequence[float] | None = None,
        yaw: float = 0,
        pitch: float = 0,
        pace: float = 1,
        playing: bool = False,
        probe: Path | str | None = None,
        rate: int = 96_000,
        impaired: bool = False,
    ) -> Self:
        """Take the options of `mouthed simulate sonar`."""
        chosen = (
            read_probe(probe) if probe else default_probe(users or len(angles or ()) or max(len(distance or ()), 2))
        )
        if (beams := len(chosen.shifts_s)) > len(ANGLES_DEG) or users not in (None, beams):
            remedy = f"Give a probe with one for each of 1 to {len(ANGLES_DEG)} users"
            raise MouthedError(f"{probe}: has {beams} beams. {remedy}.")
        seats = angles or ANGLES_DEG[beams - 1], distance or (1.5,)
        return cls(chosen, *seats, (yaw, pitch), pace, playing, rate, impaired)

    def groups(self, count: int) -> list[range]:
        """Divide so many people among recordings."""
        users = len(self.angles_deg)
        return [range(first, min(first + users, count)) for first in range(0, count, users)]

    def hear(self, faces: Sequence[Face], rngs: Sequence[np.random.Generator]) -> SonarClip:
        """Record a face on each of the first beams, each with its own randomness. The first's also draws the room."""
        seconds, users = max(1.2, *(face.seconds for face in faces)), len(self.angles_deg)
        seats = zip(faces, rngs, self.angles_deg, np.resize(self.distances_m, users), strict=False)
        seated = [
            SeatedPerson(
                angle, far * (1 + rng.uniform(-_SEATING, _SEATING)), body(face, seconds, rng, self.posture_deg)
            )
            for face, rng, angle, far in seats
        ]
        rng, played = rngs[0], None
        room = Room(self.rate_hz, start_s=rng.uniform(0.1, 1.0), drift_ppm=rng.uniform(-_DRIFT_PPM, _DRIFT_PPM))
        if self.playing:
            played = Audio.of(np.stack([babble(seconds + 1.2, rng) for _ in range(users)], 1), BABBLE_RATE_HZ)
        if self.impaired:
            coloration_db, second_path, reverberation_s = rng.uniform(0, _WORST_ROOM)
            room = replace(room, coloration_db=coloration_db, second_path=second_path, reverberation_s=reverberation_s)
        samples = record(self.probe, seated, seconds, room, rng, played)
        samples = damaged(samples, self.rate_hz, rng) if self.impaired else samples
        return SonarClip(Audio.of(samples, self.rate_hz), self.probe, played)


@dataclass(frozen=True)
class _Turn:
    """What one person does in one recording."""

    face: Face
    cells: Cells
    rng: np.random.Generator


def simulate_sonar(
    folder: Path,
    config: SimulationConfig,
    scene: Scene,
    progress: ProgressCallback,
    motion: Sequence[RecordedMotion] = (),
) -> list[Cells]:
    """Write recordings and probe.json. Without `motion`, simulated people speak a grammar, which is written too.

    Neighbouring items of `motion` share a recording.
    """
    if motion:
        motion[0].load()  # a wrong manifest is refused before anything is written
    write_probe(folder / "probe.json", scene.probe)
    if motion:
        groups = [{index: motion[index] for index in group} for group in scene.groups(len(motion))]
        return record_all(partial(_recorded_group, folder, scene, config.seed), groups, progress)
    config.write_language(folder, SONAR_GRAMMAR)
    return record_all(partial(_simulated_group, folder, config, scene), scene.groups(config.speakers), progress)


def _simulated_group(folder: Path, config: SimulationConfig, scene: Scene, speakers: range) -> list[Cells]:
    people = {speaker: Speaker.draw(config.rng(speaker), config.dialect) for speaker in speakers}
    grammar, rows = Language("grammar", SONAR_GRAMMAR).automaton, []
    for take in range(config.takes):
        turns = []
        for speaker, person in people.items():
            rng = config.rng(speaker, take)
            text = (config.prompt(speaker, take) or grammar.sample(rng)) if config.speaks(speaker, take) else ""
            face, times_s = mouthing(person, text, scene.pace, rng) if text else (moving(person, rng), ())
            cells = {
                "text": text,
                "speaker": config.name(speaker),
                "word_times_s": " ".join(map("{:.2f}".format, times_s)),
            }
            turns.append(_Turn(face, cells, rng))
        rows += _record(folder, f"{config.name(speakers[0])}-{take:03}", turns, scene)
    return rows


def mouthing(
    person: Speaker, text: str, pace: float, rng: np.random.Generator, rest_s: float = 0.5
) -> tuple[Face, np.ndarray]:
    """Return the skin around a person's mouth as they say `text`, and the times [words + 1] around the words."""
    habits = person.habits
    habits = replace(habits, pace=habits.pace * _PACE * pace, pause_s=(habits.pause_s + _PAUSE_S) / pace)
    motion = speak(text, habits, _FPS, rng, rest_s)
    return _skin(person, motion), np.r_[motion.word_times_s[:, 0], motion.word_times_s.max(initial=0)]


def moving(person: Speaker, rng: np.random.Generator, kind: str | None = None, rest_s: float = 0.6) -> Face:
    """Return the skin around a person's mouth in one movement that is not speech."""
    return _skin(person, move(_FPS, rng, kind, rest_s))


def _skin(person: Speaker, motion: Motion) -> Face:
    rest, (x, y, z) = person.head.rest, person.head.rest.vertices.T
    near = ((np.abs(x) < 0.055) & (np.abs(y - 0.015) < 0.055) & (z < 0.05))[rest.triangles].all(1)
    used, triangles = np.unique(rest.triangles[near][::2], return_inverse=True)
    points = np.tensordot(motion.articulators.astype(np.float32), person.head.shapes[:, used], 1)
    points += rest.vertices[used]
    return Face(points, _FPS, triangles.reshape(-1, 3)).carried(motion)


def _recorded_group(folder: Path, scene: Scene, seed: int, motions: dict[int, RecordedMotion]) -> list[Cells]:
    turns = []
    for index, motion in motions.items():
        points, fps = motion.load()
        face, cells = (
            Face(points - points.mean((0, 1)), fps).steadied(),
            {"text": motion.text, "speaker": motion.speaker},
        )
        turns.append(_Turn(replace(face, fps=fps * scene.pace), cells, np.random.default_rng([seed, index])))
    return _record(folder, f"{min(motions):05}", turns, scene)


def _record(folder: Path, name: str, turns: Sequence[_Turn], scene: Scene) -> list[Cells]:
    clip, cells = scene.hear([turn.face for turn in turns], [turn.rng for turn in turns]), {"path": f"{name}.wav"}
    if played := clip.played:
        cells["played"] = f"{name}-played.wav"
        write_wav(folder / cells["played"], played.blocks(), BABBLE_RATE_HZ, played.channels)
    write_wav(folder / cells["path"], clip.audio.blocks(), scene.rate_hz, 1)
    return [cells | turn.cells | {"beam": str(beam)} for beam, turn in enumerate(turns)]


def write_sample(probe: Probe, folder: Path) -> tuple[Path, str]:
    """Write one recording with somebody on each beam. Return it, and what it is."""
    beams = len(probe.shifts_s)
    rate_hz = next(hz for hz in (48_000, 96_000, 192_000, 384_000) if probe.high_hz <= USABLE_SHARE * hz)
    spread_deg = np.degrees(np.arcsin(np.linspace(-0.85, 0.85, beams)))
    scene = Scene(probe, tuple(ANGLES_DEG[beams - 1] if beams <= len(ANGLES_DEG) else spread_deg), rate_hz=rate_hz)
    [row, *_] = simulate_sonar(folder, SimulationConfig(beams, 1), scene, SILENT)
    return folder / row["path"], f"sonar at {rate_hz} Hz, with {beams} {'beam' if beams == 1 else 'beams'}"
