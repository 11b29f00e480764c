"""Writing a corpus of simulated people: what the sensors' simulators share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.core.files import write_text
from mouthed.core.parallel import in_processes
from mouthed.core.progress import ProgressCallback
from mouthed.sensors.base import Cells
from mouthed.sensors.face.prompts import draw_prompt, prompt_grammar


@dataclass(frozen=True)
class SimulationConfig:
    """Who is simulated. One seed always gives the same people, and two seeds share nobody."""

    speakers: int
    takes: int  # by each speaker
    seed: int = 0
    prompts: Sequence[str] = ()  # normalised; without any, they speak the built-in prompts
    dialect: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)  # that only one sensor's simulator has
    non_speech: float = 0.0  # the share of the takes that hold other movement, and have empty text

    def name(self, speaker: int) -> str:
        return f"sim{self.seed}-{speaker:03}"

    def rng(self, speaker: int, take: int = -1) -> np.random.Generator:
        """Return the randomness of one take, or without one, of the person."""
        return np.random.default_rng([self.seed, speaker, take + 1])

    def speaks(self, speaker: int, take: int) -> bool:
        """The takes without speech are spread evenly, and the others are as they would be without them."""
        number = speaker * self.takes + take
        return int((number + 1) * self.non_speech + 1e-9) == int(number * self.non_speech + 1e-9)

    def prompt(self, speaker: int, take: int) -> str | None:
        return self.prompts[(speaker * self.takes + take) % len(self.prompts)] if self.prompts else None

    def refuse_options(self, sensor: str) -> None:
        """Raise if there are `options`, for a simulator that has none of its own."""
        if self.options:
            raise MouthedError(f"the {sensor} simulator has no option '{min(self.options)}'. Leave it out.")

    def write_language(self, folder: Path, built_in_grammar: str) -> None:
        if self.prompts:
            write_text(folder / "phrases.txt", "".join(f"{prompt}\n" for prompt in self.prompts))
        else:
            write_text(folder / "grammar.jsgf", built_in_grammar)


@dataclass(frozen=True)
class RecordedMotion:
    """Real motion for a simulator to follow."""

    text: str
    speaker: str
    load: Callable[[], tuple[np.ndarray, float]]  # gives points [T, N, 3] in metres, without gaps, and their rate


def record_all[Item](
    record: Callable[[Item], list[Cells]], items: Sequence[Item], progress: ProgressCallback
) -> list[Cells]:
    """Call `record` on each item, on every core, and return the rows that it gives."""
    rows = []
    for done, found in enumerate(in_processes(record, items), 1):
        rows += [cells | {"source": "simulated"} for cells in found]
        progress.update("Simulating", done / len(items))
    return rows


type TakeWriter = Callable[[Path, str, np.random.Generator], Cells]
"""Writes one person's take of a text, or without one of other movement. It returns further cells for the row."""


def simulate_faces(
    draw: Callable[[np.random.Generator, int], TakeWriter],
    folder: Path,
    config: SimulationConfig,
    progress: ProgressCallback,
) -> list[Cells]:
    """Write a clip for each take, and grammar.jsgf or phrases.txt. `draw` makes a new person of a dialect."""
    config.write_language(folder, prompt_grammar())
    return record_all(partial(_record_face, draw, folder, config), range(config.speakers), progress)


def _record_face(
    draw: Callable[[np.random.Generator, int], TakeWriter], folder: Path, config: SimulationConfig, speaker: int
) -> list[Cells]:
    write, name, rows = draw(config.rng(speaker), config.dialect), config.name(speaker), []
    for take in range(config.takes):
        rng, path = config.rng(speaker, take), f"{name}-{take:03}.npz"
        text = (config.prompt(speaker, take) or draw_prompt(rng)) if config.speaks(speaker, take) else ""
        rows.append({"path": path, "text": text, "speaker": name} | write(folder / path, text, rng))
    return rows
