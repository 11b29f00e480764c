"""Sound cards: a virtual one, and a stand-in for PortAudio."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from mouthed import SonarClip
from mouthed.sensors.sonar.emitter.emitter import probe_loop
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, Sweep, Tones
from mouthed.sensors.sonar.sensor import SENSOR
from mouthed.sensors.sonar.sound_card import device_names, sound_card

RATE = 48_000


@pytest.mark.parametrize("probe", [LAPTOP_PROBE, Tones((19_050,)), Sweep("sawtooth", 18_000, 20_500, 0.125)])
def test_a_probe_loops_without_a_seam(probe):
    played = np.tile(probe_loop(probe, RATE, -20), 300)[: 3 * RATE]
    power = np.abs(np.fft.rfft(played * np.blackman(len(played)))) ** 2
    assert power[: 3 * 17_000].sum() < 1e-8 * power.sum()
    assert SENSOR.inspect(SonarClip.of(played, RATE, probe)).facts["breaks"] == 0


@pytest.mark.needs("pulseaudio", "pacat", "parec", "timeout", "PortAudio", "ALSA's pulse plugin")
def test_listen_plays_the_probe_and_reads_a_sound_card(rooms, tmp_path):
    """PulseAudio's null sinks stand for a speaker and for a room whose sound a microphone hears."""
    environment = os.environ | {
        "HOME": str(tmp_path),
        "XDG_RUNTIME_DIR": str(tmp_path),
        "PULSE_SERVER": f"unix:{tmp_path}/s",
    }
    sinks = [f"--load=module-null-sink sink_name={name} rate={RATE} channels=2" for name in ("speaker", "room")]
    socket = f"--load=module-native-protocol-unix socket={tmp_path}/s auth-anonymous=1"
    pcm = ["--raw", "--format=s16le", f"--rate={RATE}", "--channels=1"]
    (tmp_path / "room").write_bytes(np.tile(rooms.heard([["volume up"], ["turn it off"]], turn_s=3.25), 4).tobytes())
    started = []

    def start(*command, **options):
        started.append(subprocess.Popen(command, env=environment, **options))
        return started[-1]

    try:
        start("pulseaudio", "-n", "--exit-idle-time=-1", "--disable-shm", socket, *sinks, stderr=subprocess.DEVNULL)
        while not (tmp_path / "s").exists() and started[0].poll() is None:
            time.sleep(0.05)
        environment |= {"PULSE_SINK": "speaker", "PULSE_SOURCE": "room.monitor"}
        start("parec", *pcm, "--channels=2", "--device=speaker.monitor", "--latency-msec=100", tmp_path / "speaker")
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
    left, right = np.fromfile(tmp_path / "speaker", "<i2").reshape(-1, 2).T
    played = np.trim_zeros(left)
    assert not right.any()
    assert np.abs(played).max() == pytest.approx(0.1 * 2**15, rel=0.02)
    assert SENSOR.inspect(SonarClip.of(played, RATE, LAPTOP_PROBE)).facts["drift_ppm"] == pytest.approx(0, abs=1)


@pytest.mark.needs("PortAudio")
def test_an_unknown_sound_card_is_named(cli):
    assert "python -m sounddevice" in cli("listen", "starter:sonar", "--source", "sound:no such card").err


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ("", (None, None)),
        ("3, 5", (3, 5)),
        (",pulse", (None, "pulse")),
        ("hw:1,0", ("hw:1,0", "hw:1,0")),
        ("hw:1,0,plughw:2,0", ("hw:1,0", "plughw:2,0")),
        ("hw:1,0,4", ("hw:1,0", 4)),
        ("USB Audio (hw:1,0),default", ("USB Audio (hw:1,0)", "default")),
        ("front:CARD=USB,DEV=0,2", ("front:CARD=USB,DEV=0", 2)),
    ],
)
def test_a_comma_within_an_alsa_name_does_not_split_it(given, names):
    assert device_names(given) == names


def test_the_probe_plays_on_one_channel_and_lost_buffers_are_reported(monkeypatch):
    played = []

    @contextmanager
    def stream(rate_hz, frames, devices, channels, *_, callback):
        for index in range(6):
            played.append(np.full((frames, channels[1]), np.nan, np.float32))
            flags = dict.fromkeys(("input_underflow", "output_underflow", "output_overflow"), index == 0)
            status = SimpleNamespace(input_overflow=index == 4, **flags)
            callback(np.zeros((frames, 1), np.float32), played[-1], frames, None, status)
        yield

    card = SimpleNamespace(
        Stream=stream, query_devices=lambda *_: {"max_output_channels": 8}, sleep=int, PortAudioError=OSError
    )
    monkeypatch.setitem(sys.modules, "sounddevice", card)
    listener, problems = SENSOR.listener({}), []
    for chunk in islice(sound_card("", LAPTOP_PROBE, -20), 6):
        assert not list(listener.push(chunk))
        problems.append("input overflow" in listener.signal.problem or "underflow" in listener.signal.problem)
    assert problems == [False] * 4 + [True] * 2
    assert np.abs(np.concatenate(played)).max(0) == pytest.approx([0.1, 0], abs=0.005)
