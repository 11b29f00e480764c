"""Each depth preset, each ablation of the paper's table 3, DAD and distillation, at equal training time."""

from pathlib import Path

import typer
from common import paired_gap, rate
from trials import Trial, facts, latency_ms, print_row

NO_TNET, NO_P4DCONV = "network.points.tnet_widths = []\n", "network.points.convolution = false\n"
THIRD = "network = {width = 48, dropout = 0.05}\nschedule.learning_rate = 0.006\nschedule.weight_decay = 0.05\n"


def trials(work: Path) -> list[tuple[Trial, str]]:
    """Each comes with the one that it is compared with."""
    presets = "tiny-conformer", "pointnet-gru", "pvconv-tcn", "mobilenet-tcn", "paper"
    whole_face = (str(Path(__file__).with_name("whole_face.py")),)
    return [
        (Trial("default"), ""),
        (Trial("points", "points"), "default"),
        *((Trial(name, name), "default") for name in presets),
        (Trial("without T-Net", "points", NO_TNET), "points"),
        (Trial("without P4DConv", "points", NO_P4DCONV), "points"),
        (Trial("without either", "points", NO_TNET + NO_P4DCONV), "points"),
        (Trial("without Conformer", "points", "network.blocks = []"), "points"),
        (Trial("without ROI", "points", program=whole_face), "points"),
        (Trial("DAD", "points", "pruning.gates = true"), "points"),
        (Trial("a third", config=THIRD), "default"),
        (
            Trial(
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
    for trial, against in trials(work):
        if not only or trial.name in only:
            model = trial.model(work, *files, "--minutes", minutes)
            run, results[trial.name] = facts(model), trial.evaluate(model, corpus / "test.csv")
            gap = f"{paired_gap(results[trial.name], results[against])} to {against}" if against in results else ""
            sizes = f"{run['steps']:,}", f"{run['parameters']:,}", f"{latency_ms(model / 'recognizer.onnx'):.1f} ms"
            print_row(trial.name, *sizes, f"{run['valid_wer']:.1%}", rate(results[trial.name]), gap)


if __name__ == "__main__":
    typer.run(main)
