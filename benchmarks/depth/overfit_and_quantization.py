"""Whether the `paper` preset can overfit a few recordings, and the size, latency and WER of int8 quantisation."""

import shutil
from pathlib import Path

import typer

from benchmarks.ablation import Variant, latency_ms, print_row
from benchmarks.common import rate
from mouthed.data.dataset import read_manifest
from mouthed.data.manifest import write_manifest
from mouthed.text.alphabet import MIN_EXAMPLES
from mouthed.training.compression.quantization import quantized

PAPER = Variant("paper", "paper", "export.int8 = false\nschedule = {flat_start = 0.5, batch_frames = 300}")


def compare(model: Path, manifest: Path, work: Path) -> None:
    small = shutil.copytree(model, work / f"{model.name}-int8", dirs_exist_ok=True)
    (small / "recognizer.onnx").write_bytes(quantized((model / "recognizer.onnx").read_bytes()))
    for each in (model, small):
        graph, results = each / "recognizer.onnx", (PAPER.evaluate(each, manifest, *how) for how in ([], ["--greedy"]))
        print_row(each.name, f"{graph.stat().st_size / 1e6:.1f} MB", f"{latency_ms(graph):.1f} ms", *map(rate, results))


def main(corpus: Path, work: Path, recordings: int = 4, steps: int = 150, also: list[Path] | None = None) -> None:
    """`paper` is scored on the recordings that it was fitted to, and each model in --also on the corpus's test."""
    rows = read_manifest(corpus / "train.csv")[:recordings]
    cells = [{"path": str(row.path.resolve()), "text": row.text} for row in rows]
    write_manifest(few := work / "few.csv", cells * MIN_EXAMPLES)  # so that their words are learned whole
    print_row("", "Graph", "Latency", "WER", "Greedy WER")
    compare(PAPER.model(work, few, few, corpus / "grammar.jsgf", "--steps", steps), few, work)
    for model in also or ():
        compare(model, corpus / "test.csv", work)


if __name__ == "__main__":
    typer.run(main)
