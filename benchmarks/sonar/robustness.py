"""WER against users, angle, distance, pose and pace, on unseen simulated people. Every row has the same sentences."""

import tempfile
from dataclasses import replace
from pathlib import Path

import typer

from benchmarks.common import evaluate, mouthed, paired_gap, rate
from mouthed import Recognizer
from mouthed.data.dataset import read_manifest
from mouthed.data.manifest import write_manifest
from mouthed.recognition import evaluation

ONE = "--users 1"
CONDITIONS = {
    "1 user": ONE,
    "2 users": "--users 2",
    "3 users": "--users 3",
    "4 users": "--users 4",
    "4 users, audio playing": "--users 4 --playing",
    **{f"at {angle} degrees": f"{ONE} --angle {angle}" for angle in (60, 80)},
    **{f"at {distance} m": f"{ONE} --distance {distance}" for distance in (0.5, 2.5)},
    "head turned 20 degrees": f"{ONE} --yaw 20",
    "head up 15 degrees": f"{ONE} --pitch 15",
    "head down 15 degrees": f"{ONE} --pitch -15",
    **{f"{pace} times the pace": f"{ONE} --pace {pace}" for pace in (0.7, 1.4)},
}
TEN_WORDS = "volume\nturn\nup\ndown\nmute\nyou\none\nsix\nleft\nstop\n"


def in_order(result: dict) -> dict:
    return result | {"results": sorted(result["results"], key=lambda row: row["reference"])}


def without_separation(model: str, manifest: Path) -> dict:
    recognizer = Recognizer.load(model)
    recognizer.info = replace(recognizer.info, front_end=recognizer.info.front_end | {"separation": 0})
    return evaluation.evaluate(recognizer, read_manifest(manifest)).to_json()


def adaptation(model: str, folder: Path, people: int) -> tuple[dict, dict]:
    """Return the results of new people before and after each says ten words once."""
    (folder / "ten.txt").write_text(TEN_WORDS)
    common = *ONE.split(), "--speakers", people, "--seed", 12
    mouthed("simulate", "sonar", folder / "ten", *common, "--takes", 10, "--prompts", folder / "ten.txt")
    mouthed("simulate", "sonar", folder / "own", *common, "--takes", 40)
    ten, own = (read_manifest(folder / name / "manifest.csv") for name in ("ten", "own"))
    before, after = [], []
    for speaker in sorted({row.speaker for row in ten}):
        write_manifest(folder / "ten/one.csv", [row.columns for row in ten if row.speaker == speaker])
        write_manifest(folder / "own/one.csv", [row.columns for row in own if row.speaker == speaker][10:])
        flags = "--from", model, "--grammar", folder / "own/grammar.jsgf", "--steps", 100, "--out", folder / speaker
        mouthed("train", folder / "ten/one.csv", *flags)
        before += evaluate(model, folder / "own/one.csv")["results"]
        after += evaluate(folder / speaker, folder / "own/one.csv")["results"]
    return {"results": before}, {"results": after}


def main(model: str = "starter:sonar", speakers: int = 120, adapted: int = 5) -> None:
    with tempfile.TemporaryDirectory() as name:
        results: dict[str, dict] = {}

        def show(label: str, result: dict) -> None:
            results[label] = in_order(result)
            gap = paired_gap(results[label], results["1 user"])
            print(f"| {label} | {rate(result)} | {rate(result, 'ser').value:.0%} | {gap} |", flush=True)

        print("| | WER | SER | WER less that of 1 user |")
        for index, (label, flags) in enumerate(CONDITIONS.items()):
            folder = Path(name, str(index))
            mouthed("simulate", "sonar", folder, "--speakers", speakers, "--takes", 1, "--seed", 11, *flags.split())
            show(label, evaluate(model, folder / "manifest.csv"))
            if label == "4 users":
                show("4 users, without separation", without_separation(model, folder / "manifest.csv"))
        before, after = adaptation(model, Path(name), adapted)
        nothing = {"results": [row | {"text": row["reference"]} for row in before["results"]]}
        print(f"new users: WER {paired_gap(before, nothing)}; after ten words, {paired_gap(after, nothing)}")
        print(f"the change: {paired_gap(after, before)}")


if __name__ == "__main__":
    typer.run(main)
