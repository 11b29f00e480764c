"""Whether a recipe's tables fit each other, the sensor, and private training."""

from collections.abc import Iterator

from mouthed.core.errors import MouthedError
from mouthed.sensors.base import LipSensor
from mouthed.training.config import TrainingConfig


def check_recipe(recipe: TrainingConfig, sensor: LipSensor, private: bool) -> None:
    if fault := next(_faults(recipe, sensor, private), None):
        raise MouthedError(fault)


def _faults(recipe: TrainingConfig, sensor: LipSensor, private: bool) -> Iterator[str]:
    front_end, design, varied = recipe.front_end, recipe.network, recipe.augmentation
    points, layout = front_end.get("points"), sensor.layout(front_end)
    for name in sorted(front_end.keys() - sensor.setting_names - {"audio", "lips"}):
        yield f"front_end.{name} is no setting for {sensor.name}. See docs/training.md."
    if layout == "audio" and points:
        yield "front_end.points cannot be fused with audio. Start from the preset audio or fusion."
    if not design.custom and design.takes_clouds != (layout == "clouds"):
        yield "front_end.points goes with network.points, pointnet or pvconv. Start from a preset, such as points."
    if design.points and max(design.points.anchors, design.points.neighbours) > (points or 0):
        yield "network.points has more anchors or neighbours than there are points. Raise front_end.points."
    if not design.custom and design.echoes != (layout == "echoes"):
        yield "network.echoes is for sonar without front_end.bands. Start from a preset."
    if (not design.custom and design.fusion != (layout == "audio")) or not (
        layout == "audio" or front_end.get("lips", 1)
    ):
        yield "front_end.audio and lips do not fit the network. Start from the preset audio or fusion."
    if (varied.roll_degrees or varied.jitter_mm) and not points:
        yield "augmentation.roll_degrees and jitter_mm move the points of a cloud. Use a preset such as points."
    if design.windows and (private or design.noise.mechanisms()):
        cause = "SilentMatch's BatchNorm and its corrector would keep statistics of the recordings, without privacy"
        yield f"{cause}. Use the default preset."
    stem = design.points and (design.points.tnet_widths or design.points.convolution)
    if recipe.pruning.gates and (design.windows or not (stem or set(design.blocks) - {"retired"})):
        yield "this network has nothing that a gate could retire. Leave out pruning.gates."
    if design.details and not (len(sensor.frame_shape) == 1 and sum(design.details) < sensor.frame_shape[0]):
        yield "network.details is for video's frames. Start from a preset."
    if design.mobilenet and layout != "maps":
        yield "network.mobilenet takes maps, which this front end does not give. Leave it out."
    if (recipe.synthetic.simulated and not sensor.synthesizes) or (recipe.synthetic.flow and not sensor.has_surface):
        cause = "synthetic recordings of this kind cannot be made for this sensor"
        yield f"{cause}. Add rows from `mouthed simulate` to the manifest instead."
