"""Train the network that finds utterances in a sonar stream: src/mouthed/sensors/sonar/graphs/activity.onnx.

python -m tools.train_sonar_activity GRID_POINTS.csv TONE.csv --minutes 8

The first manifest holds point clips with word_times_s, and the second real recordings of one gesture each.
"""

import io
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
import typer
from scipy.ndimage import maximum_filter1d
from torch import Tensor, nn

from mouthed import read, read_manifest
from mouthed.core.errors import NoSignalError
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.frontend import RATE_HZ, receiver_of
from mouthed.sensors.sonar.receiver.monitor import monitor_of
from mouthed.sensors.sonar.receiver.voice_activity import CUES, GRAPH, WIDTH, ActivityCues
from mouthed.sensors.sonar.sensor import SENSOR
from mouthed.sensors.sonar.simulator.bodies import Face
from tools.sonar_scenes import Turn, draw_scene, person, recorded_turn, recorded_turns, simulated_turn

type Spans = list[tuple[float, float]]
type Sequenced = tuple[np.ndarray, np.ndarray]
"""The cues [steps, CUES] of one beam, and whether an utterance is going on in each step."""

_STEPS, _BATCH = 240, 64
_TAIL_S = 0.1  # after the last word, which still counts as part of the utterance
_MOVING_M_S = 0.01


class ActivityNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.gru, self.last = (
            nn.Linear(CUES, WIDTH),
            nn.GRU(WIDTH, WIDTH, batch_first=True),
            nn.Linear(WIDTH, 1),
        )

    def logits(self, cues: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        hidden, state = self.gru(self.first(cues).relu(), state)
        return self.last(hidden)[..., 0], state

    def forward(self, cues: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        logits, state = self.logits(cues, state)
        return logits.sigmoid(), state


def active_spans(turn: Turn) -> Spans:
    """A sentence is one span. Other movement is active only while it moves, and not while a pose is held."""
    if turn.text:
        return [(turn.times_s[0], turn.times_s[-1] + _TAIL_S)]
    moving = np.abs(np.diff(turn.face.points[:, ::7], axis=0)).max((1, 2)) * turn.face.fps > _MOVING_M_S
    moving = moving if turn.face.hand is None else np.diff(turn.face.hand) != 0
    edges = np.flatnonzero(np.diff(np.r_[False, maximum_filter1d(moving, 15, origin=7), False]))
    return [tuple(pair) for pair in edges.reshape(-1, 2) / turn.face.fps]


def in_a_row(turns: Sequence[Turn]) -> tuple[Face, Spans]:
    starts_s = np.cumsum([0, *(turn.face.seconds for turn in turns)])
    spans = [
        (at + first, at + last) for turn, at in zip(turns, starts_s, strict=False) for first, last in active_spans(turn)
    ]
    return Face.joined([turn.face for turn in turns]), spans


def sequences(clip: SonarClip, spans: Sequence[Spans]) -> Iterator[Sequenced]:
    cues, found, times_s = ActivityCues(len(spans)), [], []
    for glimpse in monitor_of(receiver_of(clip, {}, 0)).glimpses(clip.seconds, final=True):
        found.append(cues.of(glimpse))
        times_s += glimpse.times_s.tolist()
    for beam, own in zip(np.concatenate(found, 1) if found else (), spans, strict=False):
        yield beam, np.array([any(first <= time_s < last for first, last in own) for time_s in times_s])


def simulated(real: Path, rng: np.random.Generator) -> Iterator[Sequenced]:
    scene, recorded, people = draw_scene(rng, 0.05), rng.random() < 0.25, []
    for _ in scene.angles_deg:
        speaker, turns = person(rng), [recorded_turn(recorded_turns(real), rng)] if recorded else []
        while not recorded and sum(turn.face.seconds for turn in turns) < 4.5:
            turns.append(simulated_turn(speaker, rng, 0.3, rng.uniform(0.4, 1.4)))
        face, spans = in_a_row(turns)
        held = face.points[[0] * (lead := rng.integers(50) * recorded)], face.points[[-1] * (25 * recorded)]
        face = Face(np.concatenate([held[0], face.points, held[1]]), face.fps) if recorded else face
        people.append((face, [(first + lead / face.fps, last + lead / face.fps) for first, last in spans]))
    faces, spans = zip(*people, strict=True)
    return sequences(scene.hear(faces, [rng] * len(faces)), spans)


def gestures(manifest: Path) -> Iterator[Sequenced]:
    for row in read_manifest(manifest):
        with suppress(NoSignalError):
            first, last = np.divide(SENSOR.features(clip := read(row.path), {}).span, RATE_HZ)
            yield from sequences(clip, [[(first, last + _TAIL_S)]])


def fit(data: Sequence[Sequenced], steps: int) -> ActivityNetwork:
    cues, labels, known = (torch.zeros(len(data), _STEPS, *shape) for shape in ((CUES,), (), ()))
    for index, (own, active) in enumerate(data):
        size = min(len(own), _STEPS)
        cues[index, :size], labels[index, :size], known[index, :size] = (
            torch.from_numpy(own[:size]),
            torch.from_numpy(active[:size]),
            1,
        )
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network, cues, labels, known = (each.to(device) for each in (ActivityNetwork(), cues, labels, known))
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.2)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps, pct_start=0.1)
    states = torch.zeros(1, _BATCH, WIDTH, device=device)
    for _ in range(steps):
        # Half of the sequences go on from the end of another, as in a stream that never ends.
        chosen = torch.randint(len(data), (_BATCH,))
        noisy = cues[chosen] + 0.08 * torch.randn(_BATCH, _STEPS, CUES, device=device)
        logits, states = network.logits(noisy, states.detach() * (torch.rand(_BATCH, 1, device=device) < 0.5))
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logits, labels[chosen], known[chosen]).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
    return network.cpu().eval()


def exported(network: ActivityNetwork) -> bytes:
    free, graph = {"cues": {0: "beams", 1: "steps"}, "state": {1: "beams"}}, io.BytesIO()
    given, names = (torch.zeros(1, 5, CUES), torch.zeros(1, 1, WIDTH)), ["probabilities", "next_state"]
    torch.onnx.export(
        network, given, graph, dynamo=False, input_names=list(free), output_names=names, dynamic_axes=free
    )
    return graph.getvalue()


def main(real: Path, recorded: Path, minutes: float = 8, steps: int = 3000, out: Path = GRAPH) -> None:
    """Simulate for MINUTES, then train for STEPS."""
    rng, data, until_s = np.random.default_rng(0), list(gestures(recorded)), time.monotonic() + 60 * minutes
    while time.monotonic() < until_s:
        data += simulated(real, rng)
    out.write_bytes(exported(fit(data, steps)))


if __name__ == "__main__":
    typer.run(main)
