"""What a recording or a whole corpus holds, and what is wrong with it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mouthed.core.errors import MouthedError, about
from mouthed.core.progress import NO_PROGRESS, ProgressCallback
from mouthed.data.loading import Source, each_row
from mouthed.data.manifest import Row
from mouthed.sensors.base import Hints, Inspection, LipSensor, Sensor
from mouthed.text.alphabet import MIN_EXAMPLES
from mouthed.text.normalize import words_of

_FASTEST_CHARACTERS_PER_S = 40


def check_recording(row: Row, hints: Hints, plot: Path | None = None) -> Inspection:
    with about(row.path):
        return _inspect(Source.of(row, hints), row, plot)


def check_corpus(
    rows: Sequence[Row], hints: Hints, plot: Path | None = None, progress: ProgressCallback = NO_PROGRESS
) -> Inspection:
    """Check every row. `plot` shows the first recording that has a problem, or else the first."""
    each: list[dict[str, Any]] = []
    firsts: dict[str, Row] = {}
    problems, drawable, sensors = [], [], set()

    def look(source: Source, row: Row) -> tuple[Inspection, str, Sensor]:
        return _inspect(source, row), source.fingerprint(row), source.sensor

    for row, result in each_row(rows, look, hints):
        progress.update("Checking", (len(each) + 1) / len(rows))
        if isinstance(result, MouthedError):
            each.append({"path": row.name, "usable": False, "error": str(result)})
            problems.append(str(result))
            continue
        found, mark, sensor = result
        sensors.add(sensor)
        faults = [*found.problems, *_text_problems(row, found)]
        if firsts.setdefault(mark, row) is not row:
            faults.append(f"is the same recording as {firsts[mark].name}.")
        each.append({"path": row.name, "usable": found.usable, **found.facts})
        problems += [f"{row.name}: {fault}" for fault in faults]
        drawable.append((not found.problems, row))
    if plot and drawable:
        _, row = min(drawable, key=lambda candidate: candidate[0])
        _inspect(Source.of(row, hints), row, plot)
    words = Counter(word for row in rows for word in words_of(row.text))
    facts = {
        "recordings": len(rows),
        "unreadable": sum("error" in one for one in each),
        "unusable": sum(not one["usable"] for one in each),
        "seconds": round(sum(one.get("seconds", 0) for one in each), 1),
        "speakers": len({row.speaker for row in rows} - {""}),
        "words": len(words),
        "characters": "".join(sorted(set("".join(words)))),
        "each": each,
    }
    if any(isinstance(sensor, LipSensor) for sensor in sensors):  # a verifier does not learn the words
        problems += _corpus_problems(rows, words)
    return Inspection(facts, problems, all(one["usable"] for one in each))


def _inspect(source: Source, row: Row, plot: Path | None = None) -> Inspection:
    if plot is None:
        return source.sensor.inspect(source.recording(row))
    from mouthed.core.figures import picture

    with picture(plot) as figure:
        figure.suptitle(Path(row.name).name, parse_math=False)
        return source.sensor.inspect(source.recording(row), figure)


def _text_problems(row: Row, found: Inspection) -> Iterator[str]:
    if len(row.text) > _FASTEST_CHARACTERS_PER_S * found.facts["seconds"]:
        yield f"{len(row.text)} characters cannot be said in {found.facts['seconds']} s. Check the text and the rate."


def _corpus_problems(rows: Sequence[Row], words: Counter[str]) -> Iterator[str]:
    if silent := sum(not row.text for row in rows):
        yield f"{silent} rows have no text. Training takes them as examples of saying nothing."
    if unnamed := sum(not row.speaker for row in rows):
        yield f"{unnamed} rows name no speaker, so `evaluate` cannot tell whether they were trained on."
    if rare := [word for word, count in words.items() if count < MIN_EXAMPLES]:
        yield f"{len(rare)} words, such as '{rare[0]}', are said under {MIN_EXAMPLES} times: too few to learn whole."
