import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from mouthed.data.live import LiveSource


def write_bag(path, clip):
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
    recorder = rs.recorder(str(path), device)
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


def test_record3d_frames_get_intrinsics_at_their_own_size(monkeypatch):
    class Stream:
        get_connected_devices = staticmethod(lambda: ["phone"])
        get_depth_frame = staticmethod(lambda: np.full((256, 192), 0.4, np.float32))
        get_rgb_frame = staticmethod(lambda: np.zeros((960, 720, 3), np.uint8))
        get_intrinsic_mat = staticmethod(lambda: SimpleNamespace(fx=750, fy=750, tx=360, ty=480))
        disconnect = staticmethod(lambda: None)

        def connect(self, device):
            threading.Thread(
                target=lambda: [call() for call in [self.on_new_frame] * 3 + [self.on_stream_stopped]]
            ).start()
            return True

    monkeypatch.setitem(sys.modules, "record3d", SimpleNamespace(Record3DStream=Stream))
    first, _ = LiveSource("record3d").chunks()
    np.testing.assert_allclose(first.intrinsics, [[200, 0, 96], [0, 200, 128], [0, 0, 1]])
    assert (first.depth.shape, first.depth_scale) == ((1, 256, 192), 1)
