"""The picture that `check --plot` draws: where the mouth was found, its shape, and its motion."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mouthed.sensors.base import RATE_HZ
from mouthed.sensors.depth.clips import Clip
from mouthed.sensors.depth.inspection import Trace
from mouthed.sensors.depth.tracker import MOUTH
from mouthed.sensors.depth.views import DepthView, View


def draw(figure: Figure, clip: Clip, found: Trace) -> None:
    figure.set_size_inches(11, 6)
    if not len(found.poses):
        _scene(figure.subplots(), next(clip.views()), None)
        return
    panels = figure.subplot_mosaic([["scene", "shape", "spread"], ["scene", "time", "time"]], width_ratios=[2, 1, 1])
    middle = len(found.poses) // 2
    _scene(panels["scene"], next(clip.cut(found.times_s[middle], None).views()), found.poses[middle])

    x, y = (1000 * axis for axis in MOUTH.axes_m())
    heights = found.maps[:, 0]
    resting = np.nanmean(heights, 0)
    for name, image, title, colours in (
        ("shape", resting, "Resting depth (mm)", "viridis_r"),
        ("spread", np.nanstd(heights, 0), "Motion (mm rms)", "magma"),
    ):
        figure.colorbar(panels[name].imshow(image, colours, extent=(x[0], x[-1], y[-1], y[0])), shrink=0.7)
        panels[name].set_title(title)
    midline = (heights - resting)[:, :, MOUTH.cells // 2].T
    extent = (0, len(heights) / RATE_HZ, y[-1], y[0])
    figure.colorbar(panels["time"].imshow(midline, "RdBu", vmin=-5, vmax=5, aspect="auto", extent=extent))
    panels["time"].set(title="The midline, less its rest (mm)", xlabel="seconds", ylabel="mm below the lips")


def _scene(axes: Axes, view: View, pose: np.ndarray | None) -> None:
    x, y = MOUTH.axes_m()
    corners = [(0, 0), (x[0], y[0]), (x[-1], y[0]), (x[-1], y[-1]), (x[0], y[-1]), (x[0], y[0])]
    outline = None if pose is None else np.c_[corners, np.zeros(6), np.ones(6)] @ pose[:3].T
    limits = (None, None) if pose is None else (pose[2, 3] - 0.04, pose[2, 3] + 0.08)
    if isinstance(view, DepthView):
        depth_m = np.where(view.image > 0, view.image * view.depth_scale, np.nan)
        axes.imshow(depth_m, "viridis_r", vmin=limits[0], vmax=limits[1])
        outline = None if outline is None else outline @ view.intrinsics.T / outline[:, 2:]
    else:
        axes.scatter(view.points[:, 0], view.points[:, 1], 6, view.points[:, 2], cmap="viridis_r")
        axes.set_aspect("equal")
        axes.invert_yaxis()
    axes.set_title("No face found" if outline is None else "The mouth that was found")
    if outline is not None:
        axes.plot(*outline[1:, :2].T, "r-", *outline[0, :2], "r+", markersize=12)
