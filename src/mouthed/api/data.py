"""Reading, checking and making recordings."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mouthed.api.arguments import AnyPath, as_hints, optional_path
from mouthed.core.errors import MouthedError, about
from mouthed.core.progress import NO_PROGRESS, ProgressCallback

if TYPE_CHECKING:
    from mouthed.data.dataset import Data, Dataset
    from mouthed.sensors.base import Hints, Inspection, Recording, Sensor


def read(path: AnyPath, *, hints: Hints | None = None) -> Recording:
    """Open a recording of any sensor. Its samples stay on disk until they are used."""
    from mouthed.data.loading import Source
    from mouthed.data.manifest import Row

    with about(file := Path(path)):
        return Source(file, as_hints(hints)).recording(Row(file))


def check(
    subject: Data | Recording,
    *,
    plot: AnyPath | None = None,
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
) -> Inspection:
    """Say what a recording, a manifest or a dataset holds, and what is wrong with it."""
    from mouthed.core.files import refuse_existing
    from mouthed.data.checking import check_corpus, check_recording
    from mouthed.data.dataset import Dataset, as_dataset
    from mouthed.data.manifest import Row, is_manifest

    if picture := optional_path(plot):
        refuse_existing(picture, overwrite)
    if not isinstance(subject, str | PathLike | Dataset):
        return check_recording(Row(Path("the recording"), recording=subject), as_hints(hints), picture)
    if isinstance(subject, Dataset) or is_manifest(Path(subject)):
        rows = as_dataset(subject, need_text=False)
        return check_corpus(rows, hints or rows.hints, picture, progress)
    return check_recording(Row(Path(subject)), as_hints(hints), picture)


def simulate(
    sensor: str | Sensor,
    out: AnyPath,
    *,
    speakers: int = 8,
    takes: int = 10,
    seed: int = 0,
    prompts: AnyPath | Sequence[str] | None = None,
    dialect: int = 0,
    non_speech: float = 0.0,
    progress: ProgressCallback = NO_PROGRESS,
    **options: Any,
) -> Dataset:
    """Write a corpus of simulated people into a new folder. `options` are the sensor's own, named as its flags are."""
    from mouthed.data.dataset import as_dataset, read_manifest
    from mouthed.data.simulation import recorded_motion, simulate_corpus
    from mouthed.sensors.registry import sensor_named
    from mouthed.sensors.simulation import SimulationConfig
    from mouthed.text.language import read_prompts
    from mouthed.text.normalize import normalize

    if min(speakers, takes) < 1:
        raise MouthedError("nobody would be simulated. Give at least one speaker and one take.")
    if not 0 <= non_speech <= 1:
        raise MouthedError(f"non_speech is {non_speech}. Give a share of the takes, from 0 to 1.")
    if (motion := options.pop("motion", None)) is not None:
        options["motion"] = recorded_motion(as_dataset(motion))
    texts = read_prompts(Path(prompts)) if isinstance(prompts, str | PathLike) else list(map(normalize, prompts or ()))
    config = SimulationConfig(speakers, takes, seed, texts, dialect, options, non_speech)
    return read_manifest(simulate_corpus(sensor_named(sensor), Path(out), config, progress))


def prepare_grid(folder: AnyPath, *, out: AnyPath, seed: int = 0) -> dict[str, Dataset]:
    """Write the literature's splits of the GRID corpus into a new folder, and return them by their manifests' names."""
    from mouthed.data.dataset import read_manifest
    from mouthed.data.grid import write_splits

    return {name: read_manifest(Path(out) / name) for name in write_splits(Path(folder), Path(out), seed)}
