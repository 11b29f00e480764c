"""The true epsilon and the WER of the paper's noise, and of lighter noise. Each model is tuned under its noise."""

import json
import tempfile
from pathlib import Path

import typer

from benchmarks.common import evaluate, mouthed, rate

PAPER = "points = {clip_norm = 0.001, sigma = 0.003}\nfeatures = {clip_norm = 0.001, sigma = 0.008}"


def main(corpus: Path, model: Path, public: Path, steps: int = 400) -> None:
    """MODEL was trained on the corpus without noise. PUBLIC is a manifest that sets the clip norms."""
    norms = json.loads(mouthed("privacy", "norms", model, public, "--json"))
    lighter = (("points", 1000), ("points", 100_000), ("features", 1000), ("features", 100_000))
    for noise in (PAPER, *(f"{stage} = {{clip_norm = {norms[stage]}, epsilon = {each}}}" for stage, each in lighter)):
        with tempfile.TemporaryDirectory() as work:
            config, noisy = Path(work, "noise.toml"), Path(work, "model")
            config.write_text(f"[network.noise]\nallow_guessing = true\n{noise}")
            flags = "--from", model, "--config", config, "--grammar", corpus / "grammar.jsgf", "--steps", steps
            mouthed("train", corpus / "train.csv", "--valid", corpus / "valid.csv", "--out", noisy, *flags)
            stages = json.loads((noisy / "model.json").read_text())["inference"]["noise"]["stages"]
            epsilons = ", ".join(f"{stage} at epsilon {each['epsilon']:.3g}" for stage, each in stages.items())
            print(f"{epsilons}: WER {rate(evaluate(noisy, corpus / 'test.csv', '--always-answer'))}", flush=True)


if __name__ == "__main__":
    typer.run(main)
