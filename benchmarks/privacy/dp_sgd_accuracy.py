"""DP-SGD against plain fine-tuning of the starter, on simulated people with an accent that it has not heard."""

import json
from pathlib import Path

import numpy as np
import typer

from benchmarks.common import evaluate, mouthed, paired_gap, rate

DIALECT, TAKES = 1, 3
OVERFIT = """[network]
dropout = 0
[augmentation]
stretch = 0
warp_frames = 0
shift = 0
zoom = 0
gain = 0
uneven_gain = 0
noise = 0
crosstalk = 0
mirror = false
[schedule]
consistency = 0
weight_decay = 0
"""


def simulated(folder: Path, speakers: int, seed: int) -> Path:
    if not folder.exists():
        mouthed(
            "simulate", "depth", folder, "--speakers", speakers, "--takes", TAKES, "--seed", seed, "--dialect", DIALECT
        )
    return folder / "manifest.csv"


def first(speakers: int, manifest: Path) -> Path:
    part = manifest.with_name(f"first-{speakers}.csv")
    part.write_text("".join(manifest.read_text().splitlines(keepends=True)[: 1 + TAKES * speakers]))
    return part


def tuned(model: Path, manifest: Path, *flags: object) -> Path:
    if not model.exists():
        mouthed(
            "train",
            manifest,
            "--out",
            model,
            "--from",
            "starter:depth",
            "--grammar",
            manifest.with_name("grammar.jsgf"),
            *flags,
        )
    return model


def membership(model: Path, members: Path, others: Path) -> str:
    found = json.loads(mouthed("privacy", "audit", model, "--members", members, "--others", others, "--json"))
    best = {
        unit: max((t["auc"] for t in tests.values()), key=lambda auc: auc["value"])
        for unit, tests in found["membership"].items()
    }
    return ", ".join(f"{unit} {auc['value']:.3f} ({auc['low']:.3f} to {auc['high']:.3f})" for unit, auc in best.items())


def main(work: Path) -> None:
    """WORK keeps the corpora (11 GB) and the models, so that a second run only scores them."""
    members, others = simulated(work / "members", 500, seed=2), simulated(work / "others", 150, seed=3)
    public = evaluate("starter:depth", others)
    print(f"public model: WER {rate(public)}", flush=True)
    for speakers in (500, 50, 12):
        some = first(speakers, members)
        plain = evaluate(tuned(work / f"plain-{speakers}", some, "--steps", min(20 * speakers, 3000)), others)
        private = evaluate(tuned(work / f"private-{speakers}", some, "--epsilon", 1.5, "--delta", 1e-5), others)
        kept = np.divide(public["wer"] - private["wer"], public["wer"] - plain["wer"])
        print(f"{speakers} speakers: plain {rate(plain)}, private {rate(private)}, {kept:.0%} of the gain")
        print(
            f"  private less plain {paired_gap(private, plain)}, less public {paired_gap(private, public)}", flush=True
        )
    (work / "overfit.toml").write_text(OVERFIT)
    tuned(work / "overfitted-50", first(50, members), "--config", work / "overfit.toml", "--steps", 800)
    for name, speakers in (("private", 500), ("plain", 500), ("overfitted", 50)):
        found = membership(work / f"{name}-{speakers}", first(speakers, members), others)
        print(f"{name}, best membership AUC by {found}", flush=True)


if __name__ == "__main__":
    typer.run(main)
