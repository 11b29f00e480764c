"""The sonar presets on the same simulated echoes of a corpus of point clips, in the same training time."""

from pathlib import Path

import typer

from benchmarks.common import evaluate, mouthed, paired_gap, rate


def main(corpus: Path, work: Path, minutes: float = 10) -> None:
    """CORPUS has train.csv, test.csv and grammar.jsgf. What WORK already holds is not made again."""
    for seed, split in enumerate(("train", "test")):
        if not (work / split).exists():
            mouthed(
                "simulate", "sonar", work / split, "--motion", corpus / f"{split}.csv", "--users", 1, "--seed", seed
            )
    test, grammar, results = work / "test/manifest.csv", corpus / "grammar.jsgf", {}
    for preset in ("default", "paper"):
        if not (work / preset).exists():
            options = "--preset", preset, "--minutes", minutes, "--out", work / preset
            print(mouthed("train", work / "train/manifest.csv", *options), end="")
        for decoding, flags in (("as trained", ()), ("grammar", ("--grammar", grammar)), ("greedy", ("--greedy",))):
            results[preset, decoding] = evaluate(work / preset, test, *flags)
            print(f"{preset}, {decoding}: WER {rate(results[preset, decoding])}", flush=True)
    for decoding in ("as trained", "grammar"):
        ours, theirs = results["default", decoding], results["paper", decoding]
        print(f"{decoding}: ratio {ours['wer'] / theirs['wer']:.2f}, gap {paired_gap(ours, theirs)}")


if __name__ == "__main__":
    typer.run(main)
