"""Devices: a virtual sound card, a RealSense recording, and a stand-in for Record3D's library."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from mouthed import SonarClip
from mouthed.sensors.sonar.emitter.emitter import probe_loop
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, Sweep, Tones
from mouthed.sensors.sonar.sensor import SENSOR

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
    sinks = [f"--load=module-null-sink sink_name={name} rate={RATE} channels=1" for name in ("speaker", "room")]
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


@pytest.mark.needs("PortAudio")
def test_an_unknown_sound_card_is_named(cli):
    assert "python -m sounddevice" in cli("listen", "starter:sonar", "--source", "sound:no such card").err
