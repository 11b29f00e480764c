"""WER of streams against whole recordings, endpointing latency, and false words from a face at rest."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import typer

from mouthed import Hints, Language, Recognizer, SonarClip, Transcript
from mouthed.data.dataset import read_manifest
from mouthed.metrics.bootstrap import gap, rate
from mouthed.metrics.error_rates import Outcome
from mouthed.sensors.base import Recording
from mouthed.sensors.depth.simulator import PLACEMENTS, Person, film
from mouthed.sensors.face.motion import speak
from mouthed.sensors.face.prompts import SONAR_GRAMMAR, draw_prompt
from mouthed.sensors.sonar.probe import LAPTOP_PROBE
from mouthed.sensors.sonar.simulator.bodies import body
from mouthed.sensors.sonar.simulator.corpus import mouthing
from mouthed.sensors.sonar.simulator.room import Room, SeatedPerson, record
from mouthed.text.visemes import ARTICULATORS

FPS, REST_S = 30.0, 1.5


def streamed(recognizer: Recognizer, clip: Recording, chunk_s: float = 0.04) -> list[tuple[Transcript, float]]:
    """Return the final results, each with how much signal had been pushed when it came."""
    stream, pushed_s, results = recognizer.stream(partials=False), 0.0, []
    for chunk in recognizer.sensor.chunks(clip, chunk_s):
        pushed_s += chunk.seconds
        results += [(said, pushed_s) for said in stream.push(chunk)]
    return results + [(said, clip.seconds) for said in stream.flush()]


def compare(recognizer: Recognizer, clips: Sequence[tuple[str, Recording]]) -> list[float]:
    """Print both error rates. Return when each clip's last result came, or NaN."""
    counts, ends_s = [], []
    for text, clip in clips:
        results = streamed(recognizer, clip)
        texts = " ".join(said.text for said, _ in results), recognizer.transcribe(clip).text
        counts.append([Outcome("", text, read).counts[0] for read in texts])
        ends_s.append(results[-1][1] if results else np.nan)
    (live, words), (whole, _) = np.transpose(counts, (1, 2, 0))
    print(f"  WER streamed {rate(live, words)}, whole {rate(whole, words)}, gap {gap(live - whole, words)}")
    return ends_s


def print_latency(ends_s: list[float], spoken_s: list[float]) -> None:
    median_s, most_s = np.nanquantile(np.subtract(ends_s, spoken_s), [0.5, 0.9])
    print(f"  signal after the last word: median {median_s:.2f} s, nine in ten within {most_s:.2f} s")


def simulated_depth(count: int, minutes: int, seed: int) -> None:
    recognizer, rng, clips, spoken_s = Recognizer.load("starter:depth"), np.random.default_rng(seed), [], []
    placements = list(PLACEMENTS.values())
    for index in range(count):
        person, text = Person.draw(rng), draw_prompt(rng)
        motion = speak(text, person.habits, FPS, rng, REST_S)
        clips.append((text, film(person.head, motion.articulators, placements[index % 4], rng, FPS).clip))
        spoken_s.append(motion.word_times_s[-1, 1])
    print_latency(compare(recognizer, clips), spoken_s)
    still = np.zeros((round(30 * FPS), len(ARTICULATORS)))
    resting = (film(Person.draw(rng).head, still, placements[i % 4], rng, FPS).clip for i in range(2 * minutes))
    false = sum(len(said.words) for clip in resting for said, _ in streamed(recognizer, clip, 1))
    print(f"  false words in {minutes} minutes at rest: {false}")


def simulated_sonar(count: int, minutes: int, seed: int) -> None:
    recognizer, rng = Recognizer.load("starter:sonar"), np.random.default_rng(seed)
    grammar = Language("grammar", SONAR_GRAMMAR).automaton

    def hear(text: str, seconds: float | None = None) -> tuple[SonarClip, float]:
        face, (*_, spoken_s) = mouthing(Person.draw(rng), text, 1, rng, REST_S)
        seconds, room = seconds or face.seconds, Room(48_000, rng.uniform(0, 1), rng.uniform(-50, 50))
        person = SeatedPerson(0, rng.uniform(0.4, 1.5), body(face, seconds, rng, (0, 0)))
        return SonarClip.of(record(LAPTOP_PROBE, [person], seconds, room, rng, None), 48_000, LAPTOP_PROBE), spoken_s

    texts = [grammar.sample(rng) for _ in range(count)]
    clips, spoken_s = zip(*map(hear, texts), strict=True)
    print_latency(compare(recognizer, list(zip(texts, clips, strict=True))), list(spoken_s))
    false = sum(len(said.words) for _ in range(4 * minutes) for said, _ in streamed(recognizer, hear("", 15)[0], 1))
    print(f"  false words in {minutes} minutes at rest: {false}")


def main(
    model: Path | None = None, manifest: Path | None = None, count: int = 60, minutes: int = 10, seed: int = 21
) -> None:
    """With --model and --manifest, stream those recordings. Without, stream simulated people to the starters."""
    if model and manifest:
        recognizer = Recognizer.load(model)
        compare(recognizer, [(row.text, recognizer.sensor.read(row.path, Hints())) for row in read_manifest(manifest)])
        return
    for name, run in (("depth", simulated_depth), ("sonar", simulated_sonar)):
        print(name, flush=True)
        run(count, minutes, seed)


if __name__ == "__main__":
    typer.run(main)
