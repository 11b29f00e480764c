import json

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from mouthed.sensors.sonar.beamforming import LinearArray
from mouthed.sensors.sonar.simulator.room import babble


def share_below(samples, rate, hz):
    frequencies, power = signal.welch(samples, rate, "blackmanharris", 4096, detrend=False, axis=0)
    return power[frequencies < hz].sum() / power.sum()


def demodulate(path, angle_deg, quality=5, berktay=False):
    """Delay and add the channels toward an angle, ring them, square them, and keep what can be heard at 8 kHz."""
    channels, rate = soundfile.read(path)
    hz = np.fft.rfftfreq(len(channels), 1 / rate)[:, None]
    leads = (np.arange(8) - 3.5) * 0.0082 * np.sin(np.radians(angle_deg)) / 343
    ringing = signal.freqs([21e3 / quality, 0], [1, 21e3 / quality, 21e3**2], hz[:, 0])[1]
    pressure = np.fft.irfft((np.fft.rfft(channels, axis=0) * np.exp(2j * np.pi * hz * leads)).sum(1) * ringing)
    heard = signal.resample_poly(np.gradient(np.gradient(pressure**2)) if berktay else pressure**2, 1, rate // 8000)
    return speech_band(heard)


def speech_band(samples):
    return signal.sosfiltfilt(signal.butter(6, (100, 3000), "band", fs=8000, output="sos"), samples)[1000:-1000]


def distortion_db(heard, wanted):
    return 10 * np.log10(1 - np.corrcoef(heard, wanted)[0, 1] ** 2)


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("voices"), np.random.default_rng(0)
    for name in "ab":
        soundfile.write(folder / f"{name}.wav", babble(2.2, rng), 8000)
    return [folder / "a.wav", folder / "b.wav"]


@pytest.fixture
def emit(cli, voices, tmp_path):
    return lambda *flags: cli(
        "sonar", "emit", *voices, "--angle", -20, "--angle", 25, "--out", tmp_path / "o.wav", *flags
    )


@pytest.mark.parametrize("shape", ["triangle", "sawtooth", "tone"])
def test_a_probe_is_quiet_faded_and_inaudible(cli, tmp_path, shape):
    assert (
        cli("sonar", "probe", "--shape", shape, "--beams", 2, "--seconds", 2.5, "--out", tmp_path / "p.json").code == 0
    )
    samples, rate = soundfile.read(tmp_path / "p.wav")
    assert (len(samples), np.abs(samples).max()) == (120_000, pytest.approx(0.1, abs=1e-4))
    assert max(np.abs(samples[:48]).max(), np.abs(samples[-48:]).max()) < 1e-3
    assert share_below(samples, rate, 18_000) < 1e-8
    assert json.loads((tmp_path / "p.json").read_text())["shifts_s"] == [0, 0.02]
    assert cli("check", tmp_path / "p.wav", "--probe", tmp_path / "p.json", "--json").json["breaks"] == 0
    assert "already exists" in cli("sonar", "probe", "--out", tmp_path / "p.json").err


def test_a_triangle_rises_then_falls(cli, tmp_path):
    cli("sonar", "probe", "--seconds", 2.5, "--out", tmp_path / "p.json")
    samples, rate = soundfile.read(tmp_path / "p.wav")
    hz = np.diff(np.unwrap(np.angle(signal.hilbert(samples)))) * rate / (2 * np.pi)
    wanted = 21_000 + 1000 * signal.sawtooth(2 * np.pi * np.arange(len(hz)) / rate / 0.25, 0.5)
    assert np.abs(hz - wanted)[4800:-4800].max() < 10


@pytest.mark.parametrize(
    ("flags", "remedy"), [(("--low-hz", 15_000), "--allow-audible"), (("--rate", 44_100), "--allow-aliasing")]
)
def test_an_audible_or_aliased_band_is_refused_unless_told(cli, tmp_path, flags, remedy):
    command = "sonar", "probe", "--seconds", 0.5, "--out", tmp_path / "p.json", *flags
    assert remedy in cli(*command).err
    assert not list(tmp_path.iterdir())
    assert cli(*command, remedy).code == 0


def test_gentler_sweeps_leave_better_audio(cli, voices, tmp_path):
    soundfile.write(tmp_path / "short.wav", soundfile.read(voices[0])[0][:7000], 8000)
    lines = [line.split() for line in cli("sonar", "probe", "--compare", tmp_path / "short.wav").out.splitlines()[1:]]
    sdr_db = {tuple(line[:3]): float(line[-1]) for line in lines}
    assert sdr_db["triangle", "1000", "0.25"] > sdr_db["triangle", "4000", "0.05"] > sdr_db["sawtooth", "4000", "0.05"]


def test_each_listener_hears_their_own_audio_and_nothing_audible_is_emitted(emit, voices, tmp_path):
    assert emit("--level-db", 0, "--plot", tmp_path / "beams.png").code == 0
    channels, rate = soundfile.read(tmp_path / "o.wav")
    assert channels.shape == (211_200, 8)
    assert 0.99 < np.abs(channels).max() < 1
    assert share_below(channels, rate, 18_000) < 1e-8
    for angle, path in zip((-20, 25), voices, strict=True):
        assert distortion_db(demodulate(tmp_path / "o.wav", angle), speech_band(soundfile.read(path)[0])) < -35
    assert (tmp_path / "beams.png").stat().st_size
    assert soundfile.info(tmp_path / "o-played.wav").channels == 2
    emit("--no-predistort", "--overwrite")
    assert distortion_db(demodulate(tmp_path / "o.wav", 25), speech_band(soundfile.read(voices[1])[0])) > -25


@pytest.mark.parametrize("modulation", ["double", "root"])
def test_lower_sidebands_are_refused_unless_told(emit, voices, tmp_path, modulation):
    assert "--modulation upper" in emit("--modulation", modulation).err
    assert emit("--modulation", modulation, "--allow-audible").code == 0
    assert distortion_db(demodulate(tmp_path / "o.wav", -20), speech_band(soundfile.read(voices[0])[0])) < -30


def test_berktays_law_is_equalised(emit, voices, tmp_path):
    emit("--air", "berktay")
    heard, wanted = demodulate(tmp_path / "o.wav", -20, berktay=True), speech_band(soundfile.read(voices[0])[0])
    hz, gains = signal.csd(wanted, heard, 8000)[0], np.abs(signal.csd(wanted, heard)[1] / signal.welch(wanted)[1])
    assert np.ptp(20 * np.log10(gains[(hz > 800) & (hz < 1800)])) < 3  # 14 dB without


def test_what_is_emitted_can_be_cancelled(cli, emit, tmp_path):
    emit()
    channels, rate = soundfile.read(tmp_path / "o.wav")
    noise = np.random.default_rng(0).normal(0, 3e-5, len(channels) - 20_000)
    soundfile.write(tmp_path / "heard.wav", channels[10_000:-10_000, 2] + noise, rate, "FLOAT")
    flags = "--probe", tmp_path / "o-probe.json", "--played", tmp_path / "o-played.wav"
    found = cli("check", tmp_path / "heard.wav", *flags, "--json").json
    assert found["problems"] == ["no lips are seen to move, so it reads as empty text."]


def test_impossible_requests_are_refused(cli, emit, voices, tmp_path):
    assert "Give one of each" in emit("--angle", 60).err
    assert "clip" in emit("--level-db", 3).err
    assert "apart" in cli("sonar", "emit", *voices, "--angle", 0, "--angle", 2, "--out", tmp_path / "o.wav").err
    assert "already exists" in cli("sonar", "emit", voices[0], "--out", voices[0], "--overwrite").err
    assert not list(tmp_path.iterdir())


@given(st.floats(-60, -15), st.floats(15, 60), st.floats(19_000, 22_000))
def test_beams_have_nulls_on_the_others(left, right, hz):
    array = LinearArray()
    gains = array.pattern(array.weights([left, right], np.array([hz]))[0], np.array([left, right]), hz)
    np.testing.assert_allclose(gains, np.eye(2), atol=2e-3)
