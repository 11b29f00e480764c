"""Whether adversarial training and synthetic data beat `default`, on recordings held out from training."""

from pathlib import Path

import typer

from benchmarks.ablation import Variant, print_row, training_info
from benchmarks.common import paired_gap, rate
from mouthed.data.dataset import read_manifest
from mouthed.data.manifest import write_manifest

RADIUS = 0.05
VARIANTS = (
    Variant("default"),
    Variant("FGSM", config=f"adversary.radius = {RADIUS}"),
    Variant("PGD", config=f"adversary = {{radius = {RADIUS}, steps = 3}}"),
    Variant("occlusion", config="augmentation.occlusion = 0.3"),
    Variant("simulated", config="synthetic.simulated = 0.15"),
    Variant("flow", config="synthetic.flow = 0.2"),
)
ATTACKS = "random", "fgsm", "pgd"


def main(corpus: Path, work: Path, steps: int = 2000, held_out: int = 200, only: list[str] | None = None) -> None:
    """The corpus's test recordings are not used. Its last rows are held out, so list each speaker's together."""
    rows = [*read_manifest(corpus / "train.csv"), *read_manifest(corpus / "valid.csv")]
    cells = [{**row.columns, "path": str(row.path.resolve())} for row in rows]
    train, valid, few = (work / name for name in ("train.csv", "valid.csv", "few.csv"))
    for path, some in ((train, cells[:-held_out]), (valid, cells[-held_out:]), (few, cells[-2:])):
        write_manifest(path, some)
    print_row("", "Minutes", "WER", "Less default", *ATTACKS)
    print_row(*["---"] * 7)
    results = {}
    for variant in VARIANTS:
        if not only or variant.name in only:
            model = variant.model(work, train, few, corpus / "grammar.jsgf", "--steps", steps)
            attacked = variant.name in ("default", "FGSM", "PGD")
            flags = [*(f"--attack={kind}" for kind in ATTACKS), "--radius", RADIUS] if attacked else []
            result = results[variant.name] = variant.evaluate(model, valid, *flags)
            gap = paired_gap(result, results["default"]) if "default" in results else ""
            under = (f"{each['wer']:.1%}" for each in result["under"].values())
            print_row(variant.name, training_info(model)["minutes"], rate(result), gap, *under)


if __name__ == "__main__":
    typer.run(main)
