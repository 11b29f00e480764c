"""Whether a recipe's tables fit each other, the sensor, and private training."""

from collections.abc import Iterator

from mouthed.core.errors import MouthedError
from mouthed.sensors.audio.features import hears
from mouthed.training.config import TrainingConfig

_FRONT_ENDS = {"depth": {"points", "audio", "lips"}, "sonar": {"bands", "separation"}}


def check_recipe(recipe: TrainingConfig, sensor: str, private: bool) -> None:
    if fault := next(_faults(recipe, sensor, private), None):
        raise MouthedError(fault)


def _faults(recipe: TrainingConfig, sensor: str, private: bool) -> Iterator[str]:
    front_end, design, varied = recipe.front_end, recipe.network, recipe.augmentation
    points, audio, lips = front_end.get("points"), hears(front_end), front_end.get("lips", 1)
    for name in sorted(front_end.keys() - _FRONT_ENDS[sensor]):
        yield f"front_end.{name} is no setting for {sensor}. See docs/training.md."
    if design.takes_clouds != (points is not None):
        yield "front_end.points goes with network.points, pointnet or pvconv. Start from a preset, such as points."
    if design.points and max(design.points.anchors, design.points.neighbours) > (points or 0):
        yield "network.points has more anchors or neighbours than there are points. Raise front_end.points."
    if design.echoes != (sensor == "sonar" and "bands" not in front_end):
        yield "network.echoes is for sonar without front_end.bands. Start from a preset."
    if design.fusion != audio or not (audio or lips):
        yield "front_end.audio and lips do not fit the network. Start from the preset audio or fusion."
    if (varied.roll_degrees or varied.jitter_mm) and not points:
        yield "augmentation.roll_degrees and jitter_mm move the points of a cloud. Use a preset such as points."
    if design.windows and (private or design.noise.mechanisms()):
        cause = "SilentMatch's BatchNorm and its corrector would keep statistics of the recordings, without privacy"
        yield f"{cause}. Use the default preset."
    stem = design.points and (design.points.tnet_widths or design.points.convolution)
    if recipe.pruning.gates and (design.windows or not (stem or set(design.blocks) - {"retired"})):
        yield "this network has nothing that a gate could retire. Leave out pruning.gates."
    if (recipe.synthetic.simulated or recipe.synthetic.flow) and (sensor != "depth" or audio):
        yield "synthetic recordings have depth alone. Add rows from `mouthed simulate` to the manifest instead."
