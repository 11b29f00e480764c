"""Train on a corpus folder's train.csv, score its test.csv, and run two controls that a shortcut would pass."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import typer

from benchmarks.common import evaluate, mouthed, paired_gap, rate
from mouthed import Hints, NoSignalError, Recognizer
from mouthed.data.dataset import read_manifest
from mouthed.metrics.error_rates import Outcome, Rates


def control(model: Path, manifest: Path, frozen: bool) -> Rates:
    """Score clips that keep their length, face and pose, but are frozen at their first frame or played backward."""
    recognizer, outcomes = Recognizer.load(model), []
    for row in read_manifest(manifest):
        clip: Any = recognizer.sensor.read(row.path, Hints())
        name = next(name for name in ("depth", "points", "landmarks") if hasattr(clip, name))
        count = len(getattr(clip, name))
        order = np.zeros(count, int) if frozen else np.arange(count)[::-1]
        series = {each: getattr(clip, each, None) for each in (name, "appearance")}
        changed = replace(clip, **{each: np.array(list(v))[order] for each, v in series.items() if v is not None})
        try:
            outcomes.append(Outcome(row.name, row.text, recognizer.transcribe(changed, always_answer=True).text))
        except NoSignalError as error:
            outcomes.append(Outcome(row.name, row.text, failure=str(error)))
    return Rates.of(outcomes)


def main(
    corpus: Path, model: Path, preset: str = "default", minutes: float = 15, by: str = "", against: Path | None = None
) -> None:
    """MODEL is trained unless it exists. --against gives the paired gap to another model."""
    test = corpus / "test.csv"
    if not model.exists():
        grammar = next(path for path in (corpus / "grammar.jsgf", corpus / "phrases.txt") if path.exists())
        valid = ["--valid", corpus / "valid.csv"] if (corpus / "valid.csv").exists() else []
        flags = "--out", model, "--grammar", grammar, "--preset", preset, "--minutes", minutes
        print(mouthed("train", corpus / "train.csv", *flags, *valid), end="")
    result = evaluate(model, test, *(["--by", by] if by else []))
    print(f"WER {rate(result)}, SER {rate(result, 'ser')}, {result['failed']} failed")
    for value, group in result["by"].get(by, {}).items():
        print(f"  {by} = {value}: WER {rate(group)}")
    print(f"greedy: WER {rate(evaluate(model, test, '--greedy'))}")
    for name, frozen in (("frozen first frame", True), ("played backward", False)):
        rates = control(model, test, frozen)
        print(f"{name}: WER {rates.wer}, SER {rates.ser}")
    if against:
        print(f"WER less that of {against.name}: {paired_gap(result, evaluate(against, test))}")


if __name__ == "__main__":
    typer.run(main)
