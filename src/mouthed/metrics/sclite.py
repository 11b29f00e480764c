"""References and hypotheses as NIST's sclite reads them: trn against trn, and CTM against STM."""

import re
from collections.abc import Sequence
from pathlib import Path

from mouthed.core.files import write_text
from mouthed.metrics.error_rates import Outcome
from mouthed.text.normalize import words_of

FILES = ("ref.trn", "hyp.trn", "ref.stm", "hyp.ctm")


def write_sclite(folder: Path, outcomes: Sequence[Outcome]) -> None:
    """A recording is SPEAKER_NUMBER, counting in the order of the results. Times count from the start of its part."""
    lines: dict[str, list[str]] = {name: [] for name in FILES}
    # sclite ends a speaker's name at a hyphen or an underscore, and wants timed files in order.
    speakers = [re.sub(r"[\W_]", ".", outcome.speaker.lower()) or "unknown" for outcome in outcomes]
    names = [f"{speaker}_{number:07}" for number, speaker in enumerate(speakers, 1)]
    for name, speaker, outcome in sorted(zip(names, speakers, outcomes, strict=True)):
        said, end_s = " ".join(outcome.said), max((word.end for word in outcome.timed), default=0) + 1
        lines["ref.trn"].append(f"{said} ({name})")
        lines["hyp.trn"].append(f"{' '.join(outcome.read)} ({name})")
        lines["ref.stm"].append(f"{name} A {speaker} 0.000 {end_s:.3f} {said}")
        for word in outcome.timed:
            timing = f"{name} A {word.start:.3f} {word.end - word.start:.3f}"
            lines["hyp.ctm"] += [f"{timing} {each} {word.confidence:.3f}" for each in words_of(word.word)]
    for name, each in lines.items():
        write_text(folder / name, "".join(f"{line}\n" for line in each))
