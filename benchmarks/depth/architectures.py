"""Each depth preset, each ablation of the paper's table 3, DAD and distillation, at equal training time."""

from pathlib import Path

import typer

from benchmarks.ablation import Variant, latency_ms, print_row, training_info
from benchmarks.common import paired_gap, rate

NO_TNET, NO_P4DCONV = "network.points.tnet_widths = []\n", "network.points.convolution = false\n"
THIRD = "network = {width = 48, dropout = 0.05}\nschedule.learning_rate = 0.006\nschedule.weight_decay = 0.05\n"


def variants(work: Path) -> list[tuple[Variant, str]]:
    """Each comes with the one that it is compared with."""
    presets = "tiny-conformer", "pointnet-gru", "pvconv-tcn", "mobilenet-tcn", "paper"
    whole_face = "-m", "benchmarks.depth.whole_face"
    return [
        (Variant("default"), ""),
        (Variant("points", "points"), "default"),
        *((Variant(name, name), "default") for name in presets),
        (Variant("without T-Net", "points", NO_TNET), "points"),
        (Variant("without P4DConv", "points", NO_P4DCONV), "points"),
        (Variant("without either", "points", NO_TNET + NO_P4DCONV), "points"),
        (Variant("without Conformer", "points", "network.blocks = []"), "points"),
        (Variant("without ROI", "points", program=whole_face), "points"),
        (Variant("DAD", "points", "pruning.gates = true"), "points"),
        (Variant("a third", config=THIRD), "default"),
        (
            Variant(
                "a third distilled", config=THIRD + "schedule.consistency = 0", flags=("--teacher", work / "default")
            ),
            "default",
        ),
    ]


def main(corpus: Path, work: Path, minutes: float = 4, only: list[str] | None = None) -> None:
    """Print the table. Models are kept in WORK, and trained unless they are there."""
    print_row("", "Steps", "Parameters", "Latency", "Validation WER", "Test WER", "Paired gap")
    print_row(*["---"] * 7)
    results, files = {}, [corpus / name for name in ("train.csv", "valid.csv", "grammar.jsgf")]
    for variant, against in variants(work):
        if not only or variant.name in only:
            model = variant.model(work, *files, "--minutes", minutes)
            run, results[variant.name] = training_info(model), variant.evaluate(model, corpus / "test.csv")
            gap = f"{paired_gap(results[variant.name], results[against])} to {against}" if against in results else ""
            sizes = f"{run['steps']:,}", f"{run['parameters']:,}", f"{latency_ms(model / 'recognizer.onnx'):.1f} ms"
            print_row(variant.name, *sizes, f"{run['valid_wer']:.1%}", rate(results[variant.name]), gap)


if __name__ == "__main__":
    typer.run(main)
