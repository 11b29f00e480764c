"""The time from the last lip movement to the text on the studio's page, with real video as the browser's camera.

python -m benchmarks.studio.text_latency MANIFEST [--clips 30] [--browser firefox]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import mouthed
from mouthed.sensors.video.features import lip_measures_mm
from mouthed.sensors.video.frontend import FrontEnd
from tests.fixtures import browsers

FPS, HEIGHT_PX = 25, 480
MOVEMENT_MM = 1.0  # of any measure of the lips, within two frames
SETTLE_S = 1.8  # for the cut from one clip to the next, which looks like movement
# Notes when the large text changes, and when a line joins the history.
WATCH = """
window.seen = [];
for (const id of ["latest", "history"]) {
  const node = document.getElementById(id), text = () => (node.querySelector("li:last-child span") ?? node).textContent;
  new MutationObserver(() => seen.push([id, text(), performance.now()])).observe(node, { childList: true });
}
"""


def last_movement(pictures: list[np.ndarray]) -> int:
    """Return the last frame in which the lips move. The page's own endpointing has no part in this."""
    lips_mm = lip_measures_mm(FrontEnd().whole(mouthed.VideoClip(pictures, FPS)))
    return int(np.flatnonzero(np.abs(lips_mm[2:] - lips_mm[:-2]).max(1) > MOVEMENT_MM)[-1]) + 2


def delays_s(page: browsers.Page, pictures: list[np.ndarray]) -> tuple[float, float] | None:
    """Return the time until the final text first shows, and until it is final. A refusal gives None."""
    last = last_movement(pictures)
    page.give_camera(pictures, FPS, HEIGHT_PX / len(pictures[0]))
    time.sleep(SETTLE_S)
    page.run("seen = []")
    page.play(range(len(pictures)))
    time.sleep(len(pictures) / FPS + 1.2)
    seen, moved_ms = page.run("return seen"), dict(page.run("return feed.shown"))[last]
    if not (finals := [(text, at_ms) for name, text, at_ms in seen if name == "history"]):
        return None
    text, final_ms = finals[-1]
    large = [(shown, at_ms) for name, shown, at_ms in seen if name == "latest"]
    shown_ms = large[-1][1] if large and large[-1][0] == text else final_ms
    return (shown_ms - moved_ms) / 1000, (final_ms - moved_ms) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--clips", type=int, default=30)
    parser.add_argument("--browser", choices=["chromium", "firefox"], default="chromium")
    options = parser.parse_args()
    clips = mouthed.read_manifest(options.manifest)[: options.clips]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "mouthed", "serve", "starter:video", "--port", "0", "--out", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                found = measure(server.stdout.readline().split()[1], clips, getattr(browsers, options.browser)(folder))
            finally:
                server.terminate()
    print(f"{len(found)} of {len(clips)} clips were answered. Load: {os.getloadavg()[0]:.1f}.")
    for name, seconds in zip(("shown", "final"), np.transpose(found), strict=True):
        print(f"{name}: median {np.median(seconds):.2f} s, nine in ten {np.quantile(seconds, 0.9):.2f} s")
        print("  ", *np.sort(seconds).round(2))


def measure(url: str, clips: mouthed.Dataset, driver: object) -> list[tuple[float, float]]:
    videos = ([picture for _, picture in clips.recording(index).pictures()] for index in range(len(clips)))
    with driver:
        (page := browsers.Page(driver)).open(url)
        page.give_camera([np.zeros((HEIGHT_PX, 600, 3), np.uint8)], FPS)
        page.run(WATCH)
        page.find("#power").click()
        page.until("#signal", "too dark")
        return [delays for pictures in videos if (delays := delays_s(page, pictures))]


if __name__ == "__main__":
    main()
