"""False answers of a video or depth model in a simulated hour of ordinary movement, with nobody speaking."""

from collections import Counter
from functools import partial

import numpy as np
import typer

from mouthed import Recognizer
from mouthed.core.parallel import in_processes
from mouthed.sensors.base import Recording
from mouthed.sensors.depth import simulator as depth
from mouthed.sensors.face.motion import Motion
from mouthed.sensors.face.non_speech import KINDS, move
from mouthed.sensors.video import simulator as video

FPS = 30


def minute(sensor: str, seed: int, number: int) -> tuple[Recording, list[str]]:
    """Return a new person making one movement after another, and the kind of movement in each frame."""
    rng, motions, kinds = np.random.default_rng([2**41, seed, number]), list[Motion](), list[str]()
    while len(kinds) < 60 * FPS:
        motions.append(move(FPS, rng, kind := str(rng.choice(KINDS)), rest_s=rng.uniform(0.3, 2)))
        kinds += [kind] * len(motions[-1].articulators)
    hands = [np.ones(len(each.articulators)) if each.hand is None else each.hand for each in motions]
    mouth, head = (np.vstack([getattr(each, name) for each in motions]) for name in ("articulators", "head"))
    motion = Motion(mouth, np.empty((0, 2)), head, np.concatenate(hands))
    if sensor == "video":
        return video.Person.draw(rng).track(motion, rng, FPS), kinds
    placement = depth.PLACEMENTS[str(rng.choice(list(depth.PLACEMENTS)))]
    return depth.film(depth.Person.draw(rng).head, motion, placement, rng, FPS).clip, kinds


def answers(model: str, seed: int, number: int) -> tuple[float, list[tuple[str, str]]]:
    recognizer = Recognizer.load(model)
    recording, kinds = minute(recognizer.sensor.name, seed, number)
    stream = recognizer.stream(partials=False)
    said = [*stream.push(recording), *stream.flush()]
    return recording.seconds, [(kinds[int(FPS * np.mean(each.span_s))], each.text) for each in said]


def main(model: str, minutes: int = 60, seed: int = 0) -> None:
    lengths_s, found = zip(*in_processes(partial(answers, model, seed), range(minutes)), strict=True)
    counts = Counter(answer for each in found for answer in each)
    print(f"{counts.total()} false answers in {sum(lengths_s) / 60:.0f} minutes")
    for (kind, text), count in counts.most_common():
        print(f"{count:3} {kind}: {text}")


if __name__ == "__main__":
    typer.run(main)
