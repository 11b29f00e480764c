"""The search's share of transcribing a long simulated depth recording under a long list of words, in processor time."""

import re
import sysconfig
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import mouthed
from mouthed.sensors.depth.simulator import PLACEMENTS, Person, film
from mouthed.sensors.face.motion import speak
from mouthed.sensors.face.prompts import draw_prompt
from mouthed.text.ctc import CtcSearch
from mouthed.text.language import Language


def common_words(count: int, first: tuple[str, ...]) -> list[str]:
    """Return `first`, and then the commonest words in Python's standard library, which every machine has."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    found = Counter(word for path in files for word in re.findall(r" ([a-z]{2,12}) ", path.read_text("utf-8")))
    return list(dict.fromkeys([*first, *(word for word, _ in found.most_common())]))[:count]


def talk(minutes: float) -> mouthed.DepthClip:
    """Return one person who says eight prompts, with rests between them, again and again."""
    person = Person.draw(rng := np.random.default_rng(0))
    motion = np.concatenate(
        [speak(draw_prompt(rng), person.habits, 30, rng, rest_s=0.6).articulators for _ in range(8)]
    )
    clip = film(person.head, motion, PLACEMENTS["head"], rng, 30).clip
    return replace(clip, depth=[clip.depth[at % len(motion)] for at in range(round(1800 * minutes))], times_s=None)


def main(
    minutes: float = 10,
    count: int = 5000,
    words: Annotated[Path | None, typer.Option(help="A list of your own, in place of --count words.")] = None,
) -> None:
    starter, clip = mouthed.Recognizer.load("starter:depth"), talk(minutes)
    listed = (
        words.read_text("utf-8") if words else "\n".join(common_words(count, starter.info.inference.alphabet.words))
    )
    recognizer, read, searching_s = starter.under(Language("words", listed)), CtcSearch.read, 0.0
    recognizer.transcribe(clip.cut(0, 5))

    def timed(search: CtcSearch, log_probs: np.ndarray) -> object:
        nonlocal searching_s
        began = time.process_time()
        reading = read(search, log_probs)
        searching_s += time.process_time() - began
        return reading

    CtcSearch.read, began = timed, time.process_time()
    recognizer.transcribe(clip)
    whole_s = time.process_time() - began
    print(f"{len(listed.split())} words, {clip.seconds:.0f} s of {clip.depth[0].shape} in memory:", end=" ")
    print(f"{whole_s:.2f} s in all, of which the search takes {searching_s:.2f} s ({searching_s / whole_s:.0%})")


if __name__ == "__main__":
    typer.run(main)
