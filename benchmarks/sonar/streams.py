"""Sonar live, on simulated people: false answers to ordinary movement, and taught phrases as files and as streams."""

import tempfile
from pathlib import Path

import numpy as np
import typer

import mouthed
from benchmarks.streaming.accuracy_and_latency import streamed
from mouthed import Recognizer
from mouthed.sensors.face.head import Speaker
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, write_probe
from mouthed.sensors.sonar.simulator.bodies import Face
from mouthed.sensors.sonar.simulator.corpus import Scene, moving

PHRASES = "good morning", "call my sister", "i need water", "open the window", "thank you", "what time is it"
_TAUGHT, _TESTED = 5, 5  # takes of each phrase


def false_answers(model: str = "starter:sonar", minutes: float = 60, seed: int = 31) -> None:
    """Stream people who make one movement after another, at 0.3 to 1.5 m. None of it is speech."""
    recognizer, rng, seconds, moves, answers = Recognizer.load(model), np.random.default_rng(seed), 0.0, 0, []
    while seconds < 60 * minutes:
        person, scene = Speaker.draw(rng), Scene(LAPTOP_PROBE, distances_m=(rng.uniform(0.3, 1.5),), rate_hz=48_000)
        clip = scene.hear([Face.joined([moving(person, rng, rest_s=1) for _ in range(5)])], [rng])
        answers += [said.text for said, _ in streamed(recognizer, clip, 1)]
        seconds, moves = seconds + clip.seconds, moves + 5
    print(f"{len(answers)} false answers to {moves} movements in {seconds / 60:.0f} minutes: {answers}")


def taught(model: str = "starter:sonar", people: int = 4, seed: int = 41) -> None:
    """Each person teaches six phrases that the model does not know, at 0.35 m from a laptop."""
    with tempfile.TemporaryDirectory() as name:
        write_probe(probe := Path(name, "probe.json"), LAPTOP_PROBE)
        corpus = mouthed.simulate(
            "sonar", Path(name, "takes"), speakers=people, takes=len(PHRASES) * (_TAUGHT + _TESTED), seed=seed,
            prompts=PHRASES, probe=probe, distance=[0.35], rate=48_000,
        )  # fmt: skip
        right = []
        for speaker in corpus.speakers:
            rows, count = corpus.filter(lambda row, speaker=speaker: row.speaker == speaker), _TAUGHT * len(PHRASES)
            recognizer = Recognizer.load(mouthed.teach(model, rows[:count], out=Path(name, speaker)))
            for row in rows[count:]:
                live = " ".join(said.text for said, _ in streamed(recognizer, mouthed.read(row.path), 0.2))
                right.append([recognizer.transcribe(row.path).text == row.text, live == row.text])
    print("right of {}: {:.1%} as files, {:.1%} as streams".format(len(right), *np.mean(right, 0)))


if __name__ == "__main__":
    app = typer.Typer()
    app.command()(false_answers)
    app.command()(taught)
    app()
