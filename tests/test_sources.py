"""Devices: a virtual sound card, a RealSense recording, and a stand-in for Record3D's library."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from rooms import RATE, heard

from mouthed import SonarClip
from mouthed.data.live import Input
from mouthed.sensors.sonar.emitter.emitter import probe_loop
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, Sweep, Tones
from mouthed.sensors.sonar.sensor import SENSOR


@pytest.mark.parametrize("probe", [LAPTOP_PROBE, Tones((19_050,)), Sweep("sawtooth", 18_000, 20_500, 0.125)])
def test_a_probe_loops_without_a_seam(probe):
    played = np.tile(probe_loop(probe, RATE, -20), 300)[: 3 * RATE]
    power = np.abs(np.fft.rfft(played * np.blackman(len(played)))) ** 2
    assert power[: 3 * 17_000].sum() < 1e-8 * power.sum()
    assert SENSOR.inspect(SonarClip.of(played, RATE, probe)).facts["breaks"] == 0


def test_listen_plays_the_probe_and_reads_a_sound_card(tmp_path):
    """PulseAudio's null sinks stand for a speaker and for a room whose sound a microphone hears."""
    environment = os.environ | {
        "HOME": str(tmp_path),
        "XDG_RUNTIME_DIR": str(tmp_path),
        "PULSE_SERVER": f"unix:{tmp_path}/s",
    }
    sinks = [f"--load=module-null-sink sink_name={name} rate={RATE} channels=1" for name in ("speaker", "room")]
    socket = f"--load=module-native-protocol-unix socket={tmp_path}/s auth-anonymous=1"
    pcm = ["--raw", "--format=s16le", f"--rate={RATE}", "--channels=1"]
    (tmp_path / "room").write_bytes(np.tile(heard([["volume up"], ["turn it off"]], turn_s=3.25), 4).tobytes())
    started = []

    def start(*command, **options):
        started.append(subprocess.Popen(command, env=environment, **options))
        return started[-1]

    try:
        start("pulseaudio", "-n", "--exit-idle-time=-1", "--disable-shm", socket, *sinks, stderr=subprocess.DEVNULL)
        while not (tmp_path / "s").exists() and started[0].poll() is None:
            time.sleep(0.05)
        environment |= {"PULSE_SINK": "speaker", "PULSE_SOURCE": "room.monitor"}
        start("parec", *pcm, "--device=speaker.monitor", "--latency-msec=100", tmp_path / "speaker")
        start("pacat", *pcm, "--device=room", tmp_path / "room")
        command = (
            "timeout",
            "40",
            sys.executable,
            "-m",
            "mouthed",
            "listen",
            "starter:sonar",
            "--source",
            "sound:pulse",
            "--json",
        )
        listening = start(*command, stdout=subprocess.PIPE)
        assert json.loads(listening.stdout.readline())["words"]
        listening.send_signal(signal.SIGINT)
        assert listening.wait(10) == 0
    finally:
        for process in reversed(started):
            process.terminate()
            process.communicate()
    played = np.trim_zeros(np.fromfile(tmp_path / "speaker", "<i2"))
    assert np.abs(played).max() == pytest.approx(0.1 * 2**15, rel=0.02)
    assert SENSOR.inspect(SonarClip.of(played, RATE, LAPTOP_PROBE)).usable


def test_an_unknown_sound_card_is_named(cli):
    assert "python -m sounddevice" in cli("listen", "starter:sonar", "--source", "sound:no such card").err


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
    first, _ = Input("record3d").chunks()
    np.testing.assert_allclose(first.intrinsics, [[200, 0, 96], [0, 200, 128], [0, 0, 1]])
    assert (first.depth.shape, first.depth_scale) == ((1, 256, 192), 1)
