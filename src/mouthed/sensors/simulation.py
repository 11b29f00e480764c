"""Writing a corpus of simulated people: what the sensors' simulators share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mouthed.core.files import write_text
from mouthed.core.parallel import in_processes
from mouthed.core.progress import ProgressCallback
from mouthed.data.manifest import write_manifest

Cells = dict[str, str]


@dataclass(frozen=True)
class SimulationConfig:
    """Who is simulated. One seed always gives the same people, and two seeds share nobody."""

    speakers: int
    takes: int  # by each speaker
    seed: int = 0
    prompts: Sequence[str] = ()  # normalised; without any, they speak the built-in prompts
    dialect: int = 0

    def name(self, speaker: int) -> str:
        return f"sim{self.seed}-{speaker:03}"

    def rng(self, speaker: int, take: int = -1) -> np.random.Generator:
        """Return the randomness of one take, or without one, of the person."""
        return np.random.default_rng([self.seed, speaker, take + 1])

    def prompt(self, speaker: int, take: int) -> str | None:
        return self.prompts[(speaker * self.takes + take) % len(self.prompts)] if self.prompts else None

    def write_language(self, folder: Path, built_in_grammar: str) -> None:
        if self.prompts:
            write_text(folder / "phrases.txt", "".join(f"{prompt}\n" for prompt in self.prompts))
        else:
            write_text(folder / "grammar.jsgf", built_in_grammar)


def record_all[Job](
    record: Callable[[Job], list[Cells]], jobs: Sequence[Job], progress: ProgressCallback
) -> list[Cells]:
    """Run the jobs on every core, and return the rows that they give."""
    rows = []
    for done, found in enumerate(in_processes(record, jobs), 1):
        rows += [cells | {"source": "simulated"} for cells in found]
        progress.update("Simulating", done / len(jobs))
    return rows


def finish(folder: Path, rows: Sequence[Cells]) -> Path:
    """Write the manifest, last, so that a folder which has one is whole."""
    write_manifest(folder / "manifest.csv", rows)
    return folder / "manifest.csv"
