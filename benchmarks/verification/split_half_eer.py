"""EER on a folder with one contact-sensor recording of each person: its first half enrols, and its second is tried."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from benchmarks.common import mouthed
from mouthed.core.audio import SUFFIXES, Audio
from mouthed.data.manifest import write_manifest


def main(model: str, folder: Path) -> None:
    files = sorted(file.resolve() for file in folder.iterdir() if file.suffix in SUFFIXES)
    with TemporaryDirectory() as scratch:
        manifests = {column: Path(scratch, f"{column}.csv") for column in ("end_s", "start_s")}
        for column, manifest in manifests.items():
            rows = [{"path": str(f), "speaker": f.stem, column: str(Audio.open(f).seconds / 2)} for f in files]
            write_manifest(manifest, rows)
        result = json.loads(mouthed("auth", "evaluate", model, *manifests.values(), "--json"))
    for name in ("eer", "voice_tpr", "voice_tnr", "face_pass_rate"):
        print("{}: {:.1%} ({:.1%} to {:.1%})".format(name, result[name], *result["intervals"][name]))
    print(f"silence alone: {result['silence_eer']}; unusable logs: {result['failed']}")


if __name__ == "__main__":
    typer.run(main)
