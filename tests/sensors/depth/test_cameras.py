import sys
import threading
import time
from contextlib import closing
from itertools import repeat, takewhile
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from mouthed import read
from mouthed.data.live import LiveSource
from mouthed.sensors.base import LiveOptions


def write_bag(path, clip, compress=False):
    """Record a clip through the RealSense library's own software camera."""
    import pyrealsense2 as rs

    device, lens, stream = rs.software_device(), rs.intrinsics(), rs.video_stream()
    sensor = device.add_sensor("Depth")
    lens.height, lens.width = clip.depth.shape[1:]
    (lens.fx, _, lens.ppx), (_, lens.fy, lens.ppy) = clip.intrinsics[:2]
    stream.type, stream.fmt, stream.bpp, stream.fps, stream.intrinsics = rs.stream.depth, rs.format.z16, 2, 30, lens
    stream.height, stream.width = lens.height, lens.width
    profile = sensor.add_video_stream(stream)
    sensor.add_read_only_option(rs.option.depth_units, clip.depth_scale)
    recorder = rs.recorder(str(path), device, compress)
    sensor.open(profile)
    sensor.start(lambda frame: None)
    for index, image in enumerate(clip.depth):
        frame = rs.software_video_frame()
        frame.pixels, frame.bpp, frame.stride, frame.depth_units = image, 2, 2 * lens.width, clip.depth_scale
        frame.timestamp, frame.frame_number, frame.profile = index * 1000 / 30, index, profile.as_video_stream_profile()
        sensor.on_video_frame(frame)
        time.sleep(0.004)
    sensor.stop()
    sensor.close()
    del recorder


@pytest.mark.needs("libusb")
def test_listen_reads_a_realsense_recording(cli, take, tmp_path):
    write_bag(tmp_path / "face.db3", take.clip)
    run = cli("listen", "starter:depth", "--source", f"realsense:{tmp_path}/face.db3", "--no-paced")
    assert run.out == "what is the weather\n"
    assert "Check the file" in cli("listen", "starter:depth", "--source", f"realsense:{tmp_path}/none.bag").err


@pytest.mark.needs("libusb")
@pytest.mark.parametrize("compress", [False, True])
def test_a_db3_reads_the_same_with_and_without_the_library(take, tmp_path, compress):
    write_bag(path := tmp_path / "a.db3", clip := take.clip.cut(0, 0.3), compress)
    found = read(path)
    assert (found.depth_scale, found.fps) == (clip.depth_scale, 30) and (found.intrinsics == clip.intrinsics).all()
    np.testing.assert_allclose(found.clock_s, clip.clock_s, atol=1e-6)
    np.testing.assert_array_equal(list(found.depth), clip.depth)
    every, paced = (LiveSource(f"realsense:{path}", LiveOptions(paced=paced)).chunks() for paced in (False, True))
    np.testing.assert_array_equal([chunk.depth[0] for chunk in every], clip.depth[:-1])
    with closing(paced):  # through the queue that a camera's frames take
        assert (next(paced).depth[0] == clip.depth).all((1, 2)).any()


class Record3DStream:
    """Behaves as the library's source does: `disconnect` reports a stop, and the thread reports another as it ends."""

    get_connected_devices = staticmethod(lambda: ["phone"])
    get_depth_frame = staticmethod(lambda: np.full((256, 192), 0.4, np.float32))
    get_rgb_frame = staticmethod(lambda: np.zeros((960, 720, 3), np.uint8))
    get_intrinsic_mat = staticmethod(lambda: SimpleNamespace(fx=750, fy=750, tx=360, ty=480))

    def __init__(self, waits_s):
        self.waits_s, self.connected, self.stops = waits_s, False, []

    def connect(self, device):
        self.connected, self.thread = True, threading.Thread(target=self.run, daemon=True)
        self.thread.start()
        return True

    def run(self):
        for wait_s in takewhile(lambda _: self.connected, self.waits_s):
            time.sleep(wait_s)
            self.on_new_frame()
        time.sleep(0.02)
        self.disconnect()

    def disconnect(self):
        self.connected = False
        self.stops.append(threading.current_thread())
        self.on_stream_stopped()


def phone(monkeypatch, waits_s):
    stream = Record3DStream(waits_s)
    kind = Mock(return_value=stream, get_connected_devices=stream.get_connected_devices)
    monkeypatch.setitem(sys.modules, "record3d", SimpleNamespace(Record3DStream=kind))
    return stream, LiveSource("record3d").chunks()


def test_record3d_frames_get_intrinsics_at_their_own_size_and_a_gap_keeps_its_length(monkeypatch):
    _, (first, gap) = phone(monkeypatch, [0, 0, 0.25])
    np.testing.assert_allclose(first.intrinsics, [[200, 0, 96], [0, 200, 128], [0, 0, 1]])
    assert (first.depth[0].shape, first.depth_scale) == ((256, 192), 1)
    assert gap.seconds > 0.24 and gap.depth[0].all() and not gap.depth[1].any()


def test_closing_record3d_waits_for_its_thread_and_disconnects_only_there(monkeypatch):
    """From any other thread it can deadlock, and a thread that outlives Python aborts the process."""
    stream, chunks = phone(monkeypatch, repeat(0.001))
    next(chunks)
    chunks.close()
    assert stream.stops == [stream.thread] * 2
