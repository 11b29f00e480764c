"""mouthed evaluate"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import mouthed
from mouthed.cli import options
from mouthed.cli.output import progress_bar
from mouthed.cli.scores import print_evaluation


class Attack(StrEnum):
    FGSM = "fgsm"
    PGD = "pgd"
    RANDOM = "random"


def evaluate(
    model: options.Model,
    manifest: options.Manifest,
    by: options.By = None,
    report: options.Report = None,
    export: options.Export = None,
    sclite: Annotated[Path | None, Option(metavar="FOLDER", help="Write trn, STM and CTM files for sclite.")] = None,
    snr: Annotated[list[float] | None, Option(metavar="DB", help="Also score with noise added to the audio.")] = None,
    noise: Annotated[Path | None, Option(metavar="FILE.wav", help="For --snr. Default: white noise.")] = None,
    attack: Annotated[list[Attack] | None, Option(help="Also score under this attack on the features.")] = None,
    radius: Annotated[list[float] | None, Option(help="The most that it changes one. Default: 0.05.")] = None,
    grammar: options.Grammar = None,
    words: options.Words = None,
    ngram: options.Ngram = None,
    commands: options.Commands = None,
    greedy: options.Greedy = False,
    spell: options.Spell = False,
    threshold: options.Threshold = None,
    always_answer: options.AlwaysAnswer = False,
    intrinsics: options.Intrinsics = None,
    depth_scale: options.DepthScale = None,
    fps: options.Fps = None,
    probe: options.Probe = None,
    played: options.Played = None,
    sensor: options.Sensor = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Measure a model's word, character and sentence error rates."""
    hints = options.parse_hints(intrinsics, depth_scale, fps, probe=probe, played=played, sensor=sensor)
    recognizer = options.load_recognizer(
        model, greedy, spell, threshold, grammar=grammar, words=words, ngram=ngram, commands=commands
    )
    with progress_bar() as progress:
        result = mouthed.evaluate(
            recognizer, manifest, by=by or (), always_answer=always_answer, snr=snr or (), noise=noise,
            attack=attack or (), radius=radius or (), report=report, export=export, sclite=sclite, hints=hints,
            overwrite=overwrite, progress=progress,
        )  # fmt: skip
    print_evaluation(result, as_json)
    raise Exit(all(outcome.failure for outcome in result.outcomes))
