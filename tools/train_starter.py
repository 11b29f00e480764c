"""Train starter:video or starter:depth on GRID's first speaker and on simulated people together.

python tools/train_starter.py SENSOR TRAIN.csv... --valid VALID.csv --out src/mouthed/sensors/SENSOR/starter

Real sentences teach real lips, and simulated people add an alphabet and an everyday vocabulary. Their other
movements are learned as a stream cuts them.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import mouthed
from mouthed.cli.output import progress_bar
from mouthed.core.files import scratch_folder
from mouthed.core.progress import SILENT
from mouthed.data.grid import SENTENCE
from mouthed.data.loading import usable_rows
from mouthed.data.manifest import Row
from mouthed.data.utterances import cached_utterances
from mouthed.recognition.card import write_beside
from mouthed.sensors.face.prompts import prompt_grammar

_CREDIT = (
    "It has seen the lip motion of one real person, speaker 1 of the GRID corpus (Cooke, Barker, Cunningham and Shao, "
    "2006; CC BY 4.0), {how}. Only GRID's 51 words come from real lips. All others were learned from simulated people, "
    "so teach or train them before you rely on them."
)
_HOW = {"video": "tracked in video", "depth": "as tracked points and rendered as depth on synthetic faces"}
_TAKES, _NON_SPEECH = 8, 1 / 4
_VALIDATED_SPEAKERS = 6  # simulated ones, so that the refusals are calibrated on short commands too


def _pieces(people: mouthed.Dataset) -> list[Row]:
    """Return a row for each utterance that a stream finds in the movements without speech."""
    found = usable_rows(
        [row for row in people if not row.text], partial(cached_utterances, settings={}), people.hints, SILENT
    )
    return [replace(row, start_s=each.start_s, end_s=each.end_s) for row, pieces in found for each in pieces]


def main(
    sensor: str,
    real: list[Path],
    valid: Annotated[Path, typer.Option()],
    out: Annotated[Path, typer.Option()],
    minutes: float | None = None,
    steps: int | None = None,
    speakers: int = 300,
    repeats: int = 2,
    start_from: str | None = None,
) -> None:
    """Each epoch holds SPEAKERS simulated people, and the real rows REPEATS times.

    START_FROM is a model of the default preset that has seen no other real people.
    """
    grammar = mouthed.Language("grammar", f"{prompt_grammar()}public <grid> = {SENTENCE};\n")
    with scratch_folder() as scratch, progress_bar() as progress:
        people = mouthed.simulate(
            sensor,
            Path(scratch, "people"),
            speakers=speakers,
            takes=_TAKES,
            seed=1,
            non_speech=_NON_SPEECH,
            progress=progress,
        )
        recorded = [
            replace(row, columns={**row.columns, "source": "public"}) for m in real for row in mouthed.read_manifest(m)
        ]
        held = mouthed.read_manifest(valid)
        held = replace(held, rows=tuple(replace(row, columns={**row.columns, "source": "public"}) for row in held))
        strangers = mouthed.simulate(sensor, scratch / "valid", speakers=_VALIDATED_SPEAKERS, takes=_TAKES, seed=2)
        model = mouthed.train(
            people + _pieces(people) + recorded * repeats, out=Path(scratch, "model"), valid=held + strangers,
            grammar=grammar, steps=steps, minutes=minutes, start_from=start_from, preset="default", progress=progress,
        )  # fmt: skip
        credit, distinct = _CREDIT.format(how=_HOW[sensor]), len(people) + len(recorded)
        origin = start_from and "an earlier model of the same data"
        training = replace(model.info.training, credit=credit, recordings=distinct, started_from=origin)
        write_beside(model.folder, out, replace(model.info, training=training))


if __name__ == "__main__":
    typer.run(main)
