"""The GRID corpus (Cooke, Barker, Cunningham and Shao, 2006), split as LipNet (Assael and others, 2016) splits it."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from mouthed.core.errors import MouthedError, about
from mouthed.core.files import new_folder, write_text
from mouthed.data.manifest import write_manifest
from mouthed.sensors.base import Cells

UNSEEN_SPEAKERS = ("s1", "s2", "s20", "s22")
OVERLAPPED_SHARE = 0.255  # LipNet tests on 255 of each speaker's 1,000 sentences

# A video's name spells its sentence, a character for each word.
_SLOTS = (
    {word[0]: word for word in ("bin", "lay", "place", "set")},
    {word[0]: word for word in ("blue", "green", "red", "white")},
    {word[0]: word for word in ("at", "by", "in", "with")},
    {letter: letter for letter in "abcdefghijklmnopqrstuvxyz"},
    dict(zip("z123456789", "zero one two three four five six seven eight nine".split(), strict=True)),  # noqa: SIM905
    {word[0]: word for word in ("again", "now", "please", "soon")},
)
SENTENCE = "\n    ".join(f"({' | '.join(slot.values())})" for slot in _SLOTS)
_VIDEO = re.compile("".join(f"[{''.join(slot)}]" for slot in _SLOTS) + r"\.(mpg|mp4)")
_SPEAKER = re.compile(r"s0*(\d+)(?![a-z0-9]).*")  # s1, s1_processed, s1.mpg_vcd


def write_splits(corpus: Path, out: Path, seed: int) -> list[str]:
    """Write the manifests and grammar.jsgf into a new folder, and return the manifests' names."""
    speakers, splits = _videos(corpus, out), defaultdict[str, list[Cells]](list)
    for number, rows in sorted(speakers.items()):
        splits[f"unseen-{'test' if f's{number}' in UNSEEN_SPEAKERS else 'train'}.csv"] += rows
        tested = np.random.default_rng([seed, number]).permutation(len(rows)) < round(OVERLAPPED_SHARE * len(rows))
        for row, test in zip(rows, tested, strict=True):
            splits[f"overlapped-{'test' if test else 'train'}.csv"].append(row)
    new_folder(out)
    write_text(out / "grammar.jsgf", f"#JSGF V1.0;\ngrammar grid;\npublic <sentence> = {SENTENCE};\n")
    for name, rows in splits.items():
        write_manifest(out / name, rows)
    return sorted(splits)


def _videos(corpus: Path, out: Path) -> dict[int, list[Cells]]:
    """Return each speaker's rows. Where a sentence is there in two qualities, only one is taken."""
    found = defaultdict[int, dict[str, Cells]](dict)
    with about(corpus):
        corpus.stat()
        for folder, _, names in sorted(corpus.resolve().walk(follow_symlinks=True)):
            parts = reversed(folder.relative_to(corpus.resolve().parent).parts)
            if not (speaker := next(filter(None, (_SPEAKER.fullmatch(part.lower()) for part in parts)), None)):
                continue
            for name in sorted(name for name in names if _VIDEO.fullmatch(name.lower())):
                text = " ".join(slot[key] for slot, key in zip(_SLOTS, name.lower(), strict=False))
                cells = {"path": _relative(folder / name, out), "text": text, "speaker": f"s{speaker[1]}"}
                found[int(speaker[1])].setdefault(text, cells | {"source": "public"})
        if not found:
            raise MouthedError("holds no GRID videos, such as s1/bbaf2n.mpg. Unpack each speaker's archive into it.")
    return {number: list(rows.values()) for number, rows in found.items()}


def _relative(path: Path, start: Path) -> str:
    """Windows has no relative path between two drives."""
    start = start.resolve()
    return (path.relative_to(start, walk_up=True) if path.anchor == start.anchor else path).as_posix()
