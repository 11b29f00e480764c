"""However a folder's frames are named, they are read in order, at their true times."""

import json
from datetime import datetime, timedelta

import numpy as np
import pytest

from mouthed import Hints, MouthedError, check, read

COUNTS = np.array([*range(5), *range(8, 14), *range(15, 36)])
TIMES_S = COUNTS / 30 + np.random.default_rng(0).uniform(0, 0.002, len(COUNTS))
EPOCH_S, MIDNIGHT = 1699303508.96, datetime(2026, 12, 31, 23, 59, 59, 500_000)
CAMERA = {"fx": 4, "fy": 4, "cx": 2, "cy": 2, "depth_scale": 0.001}


def folder_of(folder, names, **camera):
    """Each frame holds its own index."""
    (folder / "camera.json").write_text(json.dumps(CAMERA | camera))
    for index, name in enumerate(names):
        np.save(folder / f"{name}.npy", np.full((4, 4), index))
    return folder


def assert_timed(clip, times_s, fps=30):
    assert [frame[0, 0] for frame in clip.depth] == list(range(len(times_s)))
    np.testing.assert_allclose(clip.clock_s, times_s - times_s[0], atol=0.003)
    assert clip.fps == pytest.approx(fps, rel=0.02)


CLOCKS = {
    "seconds": lambda count, time_s: f"{EPOCH_S + time_s}",
    "rounded": lambda count, time_s: f"{round(time_s, 3):g}",
    "milliseconds": lambda count, time_s: f"d{1000 * time_s:.0f}",
    "RealSense Viewer": lambda count, time_s: f"take2_Depth_{1000 * (EPOCH_S + time_s):.14f}",
    "microseconds": lambda count, time_s: f"{1e6 * time_s + 5e8:.0f}_640x480",
    "Windows ticks": lambda count, time_s: f"{638_000_000_000_000_000 + round(1e7 * time_s)}",
    "nanoseconds": lambda count, time_s: f"{round(1e9 * (EPOCH_S + time_s))}",
    "ROS, unpadded": lambda count, time_s: "{}.{}".format(*divmod(round(1e9 * (EPOCH_S + time_s)), 10**9)),
    "date": lambda count, time_s: f"{MIDNIGHT + timedelta(seconds=time_s):%Y-%m-%d %H-%M-%S.%f}",
    "packed date": lambda count, time_s: f"{MIDNIGHT + timedelta(seconds=time_s):%Y%m%d%H%M%S%f}"[:-3],
    "time of day": lambda count, time_s: f"cam1_{MIDNIGHT + timedelta(hours=9, seconds=time_s):%H%M%S_%f}",
    "count and clock": lambda count, time_s: f"{np.searchsorted(COUNTS, count):04}_{EPOCH_S + time_s}",
}


@pytest.mark.parametrize("name", CLOCKS)
def test_frames_named_by_a_clock_need_no_rate_and_keep_their_gaps_under_one(tmp_path, name):
    folder_of(tmp_path, map(CLOCKS[name], COUNTS, TIMES_S.tolist(), strict=True))
    for hints in (Hints(), Hints(fps=30)):
        assert_timed(read(tmp_path, hints=hints), TIMES_S)


@pytest.mark.parametrize("form", ["{}", "take1.{}", "cam2_{:03}_640x480", "{0}_{1:x}"])
@pytest.mark.parametrize("every", [1, 2, 3])
def test_a_missing_number_is_a_missing_frame(tmp_path, form, every):
    names = [form.format(7 + every * count, 977 * count**3 % 4093) for count in COUNTS]
    with pytest.raises(MouthedError, match="--fps"):
        read(folder_of(tmp_path, names))
    assert_timed(read(tmp_path, hints=Hints(fps=30)), every * COUNTS / 30, 30 / every)


def test_steps_that_are_no_count_or_clock_need_the_rate_from_the_user(tmp_path):
    with pytest.raises(MouthedError, match=r"go up by 10.*--fps"):
        read(folder_of(tmp_path, 10 * COUNTS, fps=30))
    assert_timed(read(tmp_path, hints=Hints(fps=15)), COUNTS / 15, 15)


def test_a_stray_is_left_out_and_a_second_series_is_refused(tmp_path):
    assert len(read(folder_of(tmp_path, [*range(9), "3 - Copy"], fps=30)).depth) == 9
    with pytest.raises(MouthedError, match=r"two series .* 0\.npy, 0_mask\.npy"):
        read(folder_of(tmp_path, [*range(9), *(f"{count}_mask" for count in range(9))], fps=30))


@pytest.mark.parametrize("form", ["cam{0}_{1}", "{1}_{0}"])
def test_two_cameras_in_one_folder_are_refused(tmp_path, form):
    with pytest.raises(MouthedError, match="two series"):
        read(folder_of(tmp_path, [form.format(*divmod(index, 15)) for index in range(30)], fps=30))


def test_frames_that_are_counted_within_each_second_are_evenly_spaced(tmp_path):
    names = ["{}_{}".format(*divmod(30 * 1699303508 + index, 30)) for index in range(20, 60)]
    assert_timed(read(folder_of(tmp_path, names, fps=30)), np.arange(40) / 30)


def test_times_in_a_table_beside_the_frames(tmp_path):
    rows = (f"{index};{1000 * (EPOCH_S + time_s):.2f}\r\n".replace(".", ",") for index, time_s in enumerate(TIMES_S))
    (tmp_path / "times.csv").write_text("Frame;Timestamp\r\n" + "".join(rows))
    assert_timed(read(folder_of(tmp_path, range(len(COUNTS)))), TIMES_S)
    moments = [str(MIDNIGHT + timedelta(seconds=time_s)) for time_s in TIMES_S]
    (tmp_path / "times.csv").write_text("\n".join(["time", *moments]))
    assert_timed(read(tmp_path), TIMES_S)
    (tmp_path / "times.csv").write_text("frame,time\n0,n/a\n" + "1,2\n" * (len(COUNTS) - 1))
    with pytest.raises(MouthedError, match=r"times\.csv: .*n/a"):
        read(tmp_path)


@pytest.mark.parametrize("kind", ["depth", "points"])
def test_a_gap_is_reported(tmp_path, take, landmarks, caplog, kind):
    clip, kept = take.clip, np.r_[:10, 19:30]
    frames = {"depth": clip.depth, "points": landmarks + np.array([0, 0, 0.3])}[kind][kept]
    camera = {"intrinsics": clip.intrinsics, "depth_scale": clip.depth_scale}
    np.savez(tmp_path / "a.npz", **{kind: frames}, times_s=kept / 30, **camera)
    found, gap = check(tmp_path / "a.npz"), "9 frames are missing, and the longest gap is 0.33 s, from 0.30 s"
    assert found.facts["missing_frames"] == 9 and any(gap in problem for problem in found.problems)
    assert f"a.npz: {gap}" in caplog.text  # as `transcribe` shows it
