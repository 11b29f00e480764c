"""Training a recogniser."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mouthed.api.arguments import AnyPath, as_grammar, optional_path, require_training
from mouthed.api.recognition import Model
from mouthed.core.progress import NO_PROGRESS, ProgressCallback

if TYPE_CHECKING:
    from torch import nn

    from mouthed.data.dataset import Data
    from mouthed.sensors.base import Hints
    from mouthed.sensors.registry import ModelName
    from mouthed.text.language import Language


def train(
    data: Data,
    *,
    out: AnyPath,
    valid: Data | None = None,
    grammar: AnyPath | Language | None = None,
    preset: str | None = None,
    config: AnyPath | dict[str, Any] | None = None,
    network: nn.Module | None = None,
    start_from: ModelName | None = None,
    teacher: ModelName | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    device: Literal["cpu", "cuda"] | None = None,
    seed: int = 0,
    hints: Hints | None = None,
    trusted_network: bool = False,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
) -> Model:
    """Train a recogniser, and write it to `out`. With `epsilon` it is differentially private for each speaker.

    `network` is a module of your own, from features [batch, frames, ...] to [batch, frames, width]. A copy of it is
    trained, under the usual CTC heads. `trusted_network` allows private training across machines.
    """
    from mouthed.data.dataset import as_dataset
    from mouthed.training.stop_criteria import StopCriteria

    stop = StopCriteria(minutes, steps)  # its clock runs while PyTorch loads
    require_training()
    from mouthed.training import train as training
    from mouthed.training.plan import TrainingOptions

    rows = as_dataset(data)
    options = TrainingOptions(
        data=rows, out=Path(out), valid=None if valid is None else as_dataset(valid), grammar=as_grammar(grammar),
        preset=preset, config=config if isinstance(config, dict) else optional_path(config), network=network,
        start_from=start_from, teacher=teacher, stop=stop, epsilon=epsilon, delta=delta, hints=hints or rows.hints,
        device=device, seed=seed, overwrite=overwrite, trusted_network=trusted_network,
    )  # fmt: skip
    return Model(Path(out), training.train(options, progress))
