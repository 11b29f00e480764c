"""mouthed evaluate"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from mouthed.cli import options
from mouthed.cli.output import complain, notice, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from mouthed.scoring.summary import Evaluation


def evaluate(
    model: options.Model,
    manifest: options.Manifest,
    by: Annotated[list[str] | None, Option(metavar="COLUMN", help="Also score each group of this column.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a self-contained report.")] = None,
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
    from mouthed.corpus.manifest import read_manifest
    from mouthed.runtime import evaluation
    from mouthed.scoring.report import write_report

    if report:
        refuse_existing(report, overwrite)
    rows, hints = (
        read_manifest(manifest),
        options.parse_hints(intrinsics, depth_scale, fps, probe=probe, played=played, sensor=sensor),
    )
    recognizer = options.load_recognizer(
        model, greedy, spell, grammar=grammar, words=words, ngram=ngram, commands=commands
    )
    with progress_bar() as show:
        result = evaluation.evaluate(recognizer, rows, by=by or (), always_answer=always_answer, hints=hints, show=show)
    print_evaluation(result, as_json)
    if report:
        write_report(report, result, f"{Path(model).name} on {manifest.name}")
    raise Exit(all(outcome.failure for outcome in result.outcomes))


def print_evaluation(result: "Evaluation", as_json: bool = False) -> None:
    for outcome in result.outcomes:
        if outcome.failure:
            complain(outcome.failure)
    for text in result.notices:
        notice(text)
    if as_json:
        print_json(result.to_json())
        return
    groups = {f"{column} = {v}": rates for column, values in result.groups().items() for v, rates in values.items()}
    lines = [(name, r.recordings, r.failed, r.wer, r.cer, r.ser) for name, r in {"all": result.rates, **groups}.items()]
    print_table([("", "recordings", "failed", "WER (95% interval)", "CER", "SER"), *lines])
