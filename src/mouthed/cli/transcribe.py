"""mouthed transcribe"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from mouthed.cli import options
from mouthed.cli.output import complain, notice, plain, print_json
from mouthed.core.errors import MouthedError


def transcribe(
    model: options.Model,
    recordings: Annotated[list[Path], Argument(help="Recordings, or manifests of them.")],
    audio: Annotated[Path | None, Option(help="The one recording's sound, for a model that needs it.")] = None,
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
    as_json: options.Json = False,
) -> None:
    """Print what was said in each recording."""
    from mouthed.data.dataset import as_dataset
    from mouthed.data.loading import Source, each_row
    from mouthed.data.manifest import Row
    from mouthed.recognition.card import use_notices
    from mouthed.text.transcript import Transcript

    hints = options.parse_hints(intrinsics, depth_scale, fps, probe=probe, played=played, sensor=sensor, audio=audio)
    recognizer = options.load_recognizer(
        model, greedy, spell, threshold, grammar=grammar, words=words, ngram=ngram, commands=commands
    )

    for text in use_notices(recognizer.info):
        notice(text)

    def read(source: Source, row: Row) -> list[Transcript]:
        return recognizer.transcribe_beams(source.recording(row), always_answer=always_answer)

    rows, failed = [row for path in recordings for row in as_dataset(path, need_text=False)], False
    if audio and len(rows) > 1:
        raise MouthedError("--audio is for one recording. For several, give a manifest with an `audio` column.")
    for row, result in each_row(rows, read, recognizer.expecting(hints), forks=True):
        if isinstance(result, MouthedError):
            complain(result)
            failed = True
            continue
        for said in result:
            if as_json:
                part = {"start_s": row.start_s, "end_s": row.end_s} if row.is_part else {}
                print_json({"path": str(row.path), **part, **said.shifted(row.start_s).to_json()})
            else:
                labels = [plain(row.name)] * (len(rows) > 1) + [f"beam {said.beam}"] * (len(result) > 1)
                print(*labels, said.text, sep="\t", flush=True)
    raise Exit(failed)
