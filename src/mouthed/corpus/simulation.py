"""Writing a corpus of simulated people."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.core.files import new_folder, read_text, write_text
from mouthed.corpus.batch import Show, cores, quiet
from mouthed.corpus.manifest import write_manifest
from mouthed.depth.formats.npz import write_npz
from mouthed.depth.simulator.people import Person
from mouthed.depth.simulator.scene import PLACEMENTS
from mouthed.face.prompts import draw_prompt, prompt_grammar
from mouthed.text.normalize import normalize

MAX_PROMPT_CHARACTERS = 300


@dataclass(frozen=True)
class Cast:
    """Who is simulated. One seed always gives the same people, and two seeds share nobody."""

    speakers: int
    takes: int  # by each speaker
    seed: int = 0
    prompts: Sequence[str] = ()  # normalised; without any, they speak the built-in prompts
    dialect: int = 0


def read_prompts(path: Path) -> list[str]:
    prompts = [prompt for prompt in map(normalize, read_text(path).splitlines()) if prompt]
    if not prompts or max(map(len, prompts)) > MAX_PROMPT_CHARACTERS:
        raise MouthedError(f"{path}: needs a phrase of at most {MAX_PROMPT_CHARACTERS} characters on each line.")
    return prompts


def simulate_depth(folder: Path, cast: Cast, show: Show = quiet) -> Path:
    """Write clips, and grammar.jsgf or phrases.txt, into a new folder. Return its manifest."""
    new_folder(folder)
    rows = []
    with ProcessPoolExecutor(min(cores(), cast.speakers), get_context("spawn")) as pool:
        for takes in pool.map(partial(_record, folder, cast), range(cast.speakers)):
            rows += takes
            show("Simulating", len(rows) / (cast.speakers * cast.takes))
    if cast.prompts:
        write_text(folder / "phrases.txt", "".join(f"{prompt}\n" for prompt in cast.prompts))
    else:
        write_text(folder / "grammar.jsgf", prompt_grammar())
    write_manifest(folder / "manifest.csv", rows)
    return folder / "manifest.csv"


def _record(folder: Path, cast: Cast, speaker: int) -> list[dict[str, str]]:
    person = Person.draw(np.random.default_rng([cast.seed, speaker, 0]), cast.dialect)
    name, rows = f"sim{cast.seed}-{speaker:03}", []
    for take in range(cast.takes):
        rng = np.random.default_rng([cast.seed, speaker, take + 1])
        text = cast.prompts[(speaker * cast.takes + take) % len(cast.prompts)] if cast.prompts else draw_prompt(rng)
        device, path = str(rng.choice(list(PLACEMENTS))), f"{name}-{take:03}.npz"
        write_npz(folder / path, person.say(text, device, rng).clip)
        rows.append({"path": path, "text": text, "speaker": name, "device": device, "source": "simulated"})
    return rows
