"""`mouthed` without its region of interest: the same 24 x 24 maps cover the whole face, in cells of 7 mm."""

from mouthed.cli import main
from mouthed.sensors.depth import tracker
from mouthed.sensors.depth.geometry import Grid

tracker.MOUTH = Grid(24, 0.007, -0.025, -0.05, 0.07)

if __name__ == "__main__":
    main()
