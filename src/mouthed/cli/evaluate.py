"""mouthed evaluate"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from mouthed.cli import options
from mouthed.cli.output import progress_bar
from mouthed.cli.scores import print_evaluation
from mouthed.core.errors import MouthedError

if TYPE_CHECKING:
    from mouthed.recognition.evaluation import Condition

_RADIUS = 0.05


class Attack(StrEnum):
    FGSM = "fgsm"
    PGD = "pgd"
    RANDOM = "random"


def evaluate(
    model: options.Model,
    manifest: options.Manifest,
    by: options.By = None,
    report: options.Report = None,
    sclite: Annotated[Path | None, Option(metavar="FOLDER", help="Write trn, STM and CTM files for sclite.")] = None,
    snr: Annotated[list[float] | None, Option(metavar="DB", help="Also score with noise added to the audio.")] = None,
    noise: Annotated[Path | None, Option(metavar="FILE.wav", help="For --snr. Default: white noise.")] = None,
    attack: Annotated[list[Attack] | None, Option(help="Also score under this attack on the features.")] = None,
    radius: Annotated[list[float] | None, Option(help=f"The most that it changes one. Default: {_RADIUS}.")] = None,
    grammar: options.Grammar = None,
    words: options.Words = None,
    ngram: options.Ngram = None,
    commands: options.Commands = None,
    greedy: options.Greedy = False,
    spell: options.Spell = False,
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
    from mouthed.core.files import refuse_existing
    from mouthed.data.manifest import read_manifest
    from mouthed.metrics.report import write_report
    from mouthed.metrics.sclite import FILES, write_sclite
    from mouthed.recognition import evaluation

    for path in filter(None, [report, *(sclite and sclite / name for name in FILES)]):
        refuse_existing(path, overwrite)
    rows = read_manifest(manifest)
    hints = options.parse_hints(intrinsics, depth_scale, fps, probe=probe, played=played, sensor=sensor)
    recognizer = options.load_recognizer(
        model, greedy, spell, grammar=grammar, words=words, ngram=ngram, commands=commands
    )
    under = _conditions(model, snr or [], noise, attack or [], radius or [])
    with progress_bar() as progress:
        result = evaluation.evaluate(
            recognizer, rows, by=by or (), under=under, always_answer=always_answer, hints=hints, progress=progress
        )
    print_evaluation(result, as_json)
    if report:
        write_report(report, result, f"{Path(model).name} on {manifest.name}")
    if sclite:
        write_sclite(sclite, result.outcomes)
    raise Exit(all(outcome.failure for outcome in result.outcomes))


def _conditions(
    model: str, snrs_db: list[float], noise: Path | None, attacks: list[Attack], radii: list[float]
) -> dict[str, Condition]:
    from mouthed.recognition.evaluation import in_noise
    from mouthed.sensors.audio.features import Voice

    if (noise and not snrs_db) or (radii and not attacks):
        raise MouthedError("--noise goes with --snr, and --radius with --attack. Give both.")
    sound = Voice.read(noise) if noise else None
    if sound and not sound.samples.any():
        raise MouthedError(f"{noise}: is silent. Give a recording of noise.")
    conditions = {f"SNR {snr_db:g} dB": in_noise(snr_db, sound) for snr_db in snrs_db}
    if attacks:
        options.require_training()
        from mouthed.audit.adversarial import attack

        conditions |= {f"{kind} {size:g}": attack(model, kind, size) for kind in attacks for size in radii or [_RADIUS]}
    return conditions
