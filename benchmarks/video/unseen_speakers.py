"""WER on real people whom a model has never seen, with controls for shortcuts, and how often it answers by default."""

from dataclasses import replace
from pathlib import Path

import typer

import mouthed
from mouthed.data.cache import cached_features
from mouthed.recognition.evaluation import Condition, evaluate


def _changed(frames: slice | None) -> Condition:
    """Keep each recording's length, and play it backward or, with None, hold its first frame."""

    def condition(*arguments):
        features = cached_features(*arguments)
        held = features.frames[:1].repeat(len(features.frames), 0)
        return replace(features, frames=features.frames[frames].copy() if frames else held)

    return condition


def main(model: str, grammar: Path, manifests: list[Path]) -> None:
    recognizer = mouthed.Recognizer.load(model, language=mouthed.Language.read("grammar", grammar))
    controls = {"played backward": _changed(slice(None, None, -1)), "frozen": _changed(None)}
    for manifest in manifests:
        rows = mouthed.read_manifest(manifest)
        answered = sum(bool(outcome.hypothesis) for outcome in mouthed.evaluate(recognizer, rows).outcomes)
        print(f"{manifest}: {answered} of {len(rows)} get words by default")
        if any(row.text for row in rows):
            by = ["speaker"] if 1 < len(rows.speakers) < 10 else []
            for name, rates in evaluate(
                recognizer, rows, by=by, under=controls, always_answer=True
            ).named_rates.items():
                print(f"  {name}: WER {rates.wer}, {rates.failed} failed")


if __name__ == "__main__":
    typer.run(main)
