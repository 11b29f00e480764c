"""The receiver, on echoes computed here from the formula for a delayed chirp, and not by the package's simulator."""

import json
import re

import numpy as np
import pytest
import soundfile
from fixtures.echoes import PROBE, RATE, SOUND, chirp, errors_mm, follow, hear, mouth_m, voice
from scipy import signal

from mouthed import MouthedError, NoSignalError
from mouthed.sensors.sonar.probe import Sweep, Tones
from mouthed.sensors.sonar.receiver.separation import fast_ica


@pytest.fixture(scope="module")
def quiet():
    return hear()


@pytest.fixture
def folder(tmp_path, quiet):
    (tmp_path / "probe.json").write_text(json.dumps(PROBE))
    soundfile.write(tmp_path / "take.wav", quiet, RATE)
    return tmp_path


def test_two_users_are_followed_through_played_audio(cli, folder):
    soundfile.write(folder / "loud.flac", hear(playing=True), RATE)
    t = np.arange(7 * 16_000) / 16_000
    soundfile.write(folder / "played.wav", np.c_[voice(t, 0), voice(t, 1)], 16_000)

    def errors(*flags):
        assert cli("sonar", "motion", folder / "loud.flac", "--out", folder / "m.csv", "--overwrite", *flags).code == 0
        return errors_mm(np.loadtxt(folder / "m.csv", delimiter=",", skiprows=1))

    assert max(errors("--played", folder / "played.wav")) < 0.1
    assert (folder / "m.csv").read_text().startswith("time_s,beam0_mm,beam1_mm\n0.00,")
    assert min(errors()) > 0.5


@pytest.mark.parametrize(("start", "ppm"), [(0.0, 0), (0.235, -100), (0.02, 200)])
def test_any_start_and_drift_keep_users_on_their_beams(start, ppm):
    assert max(errors_mm(follow(hear(start=start, ppm=ppm, seconds=4)))) < 0.1


@pytest.mark.parametrize("lost", [1, 128, 4096])
def test_a_dropped_buffer_is_survived(cli, folder, quiet, lost):
    broken = np.delete(quiet, np.s_[100_000 : 100_000 + lost])
    table = follow(broken)
    table = table[np.abs(table[:, 0] - 100_000 / RATE) > 0.06]
    assert max(errors_mm(table, lambda t: t + (t > 100_000 / RATE) * lost / RATE)) < 0.12
    soundfile.write(folder / "broken.wav", broken, RATE)
    found = cli("check", folder / "broken.wav", "--json").json
    assert found["breaks"] == 1
    assert "first at 2.1 s" in found["problems"][0]


@pytest.mark.parametrize(
    ("spec", "probe"),
    [
        ({"shape": "tone", "frequencies_hz": [19000]}, Tones((19000,))),
        (
            {"shape": "sawtooth", "low_hz": 18000, "high_hz": 20525, "period_s": 0.1},
            Sweep("sawtooth", 18000, 20525, 0.1),
        ),
    ],
)
def test_other_probes_at_another_rate(spec, probe):
    assert errors_mm(follow(hear(spec, seconds=4, rate=44_100), probe, 44_100))[0] < 0.15


def test_a_probe_from_a_file(cli, folder):
    soundfile.write(folder / "period.wav", 0.5 * chirp(np.arange(RATE // 4) / RATE, PROBE), RATE)
    (folder / "file.json").write_text('{"shape": "file", "path": "period.wav", "shifts_s": [0, 0.02]}')
    assert cli("sonar", "motion", folder / "take.wav", "--probe", folder / "file.json", "--out", folder / "m").code == 0
    assert max(errors_mm(np.loadtxt(folder / "m", delimiter=",", skiprows=1))) < 0.15


def test_separation_takes_out_side_lobes():
    samples = hear(leak=0.25)
    assert max(errors_mm(follow(samples))) < 0.5 * min(errors_mm(follow(samples, separating=False)))


def test_a_near_face_as_loud_as_the_direct_path_does_not_move_the_clock():
    t, spec = np.arange(4 * RATE) / RATE, PROBE | {"shifts_s": [0]}
    face = chirp(t * 1.00005 - 2 * (0.4 + mouth_m(t, 0)) / SOUND, spec)
    samples = 0.2 * (chirp(t * 1.00005 - 2e-4, spec) + 0.8 * face)
    assert errors_mm(follow(samples, Sweep()))[0] < 0.1


def test_stretches_join_without_a_step():
    assert max(errors_mm(follow(hear(seconds=13.5)))) < 0.1


def test_a_slow_gain_control_is_undone_and_reported(cli, folder, quiet):
    swelling = quiet * np.linspace(0.5, 1.2, len(quiet))
    assert max(errors_mm(follow(swelling))) < 0.2
    soundfile.write(folder / "swell.wav", swelling, RATE)
    assert "gain control" in cli("check", folder / "swell.wav").out


def test_check_finds_drift_and_range_and_draws(cli, folder):
    found = cli("check", folder / "take.wav", "--json", "--plot", folder / "echo.png").json
    assert (found["usable"], found["problems"], found["moving"]) == (True, [], [True, True])
    assert found["drift_ppm"] == pytest.approx(50, abs=0.2)
    assert found["range_m"] == pytest.approx([1.466, 1.479], abs=0.03)  # less the direct path's 0.2 ms
    assert (folder / "echo.png").read_bytes().startswith(b"\x89PNG")


def test_a_silent_neighbour_does_not_move(cli, folder):
    soundfile.write(folder / "one.wav", hear(moving=(1,)), RATE)
    assert cli("check", folder / "one.wav", "--json").json["moving"] == [False, True]


def test_check_tells_something_that_travels_from_a_still_face(cli, folder):
    t = np.arange(6 * RATE) / RATE
    echoes = [chirp(t - shift - 2 * (0.6 + 0.15 * t) / SOUND, PROBE) for shift in PROBE["shifts_s"]]
    soundfile.write(folder / "walk.wav", hear(seconds=6, start=0, ppm=0, moving=()) + 0.02 * sum(echoes), RATE)
    [problem] = cli("check", folder / "walk.wav", "--json").json["problems"]
    ranges_m = re.match(r"something moves between (\S+) and (\S+) m", problem).groups()
    assert list(map(float, ranges_m)) == pytest.approx([0.69, 1.41], abs=0.2)  # Doppler shifts a sweep's echo that far


def test_files_as_recorders_save_them(folder, quiet, cli):
    soundfile.write(folder / "a.wav", np.c_[np.zeros(len(quiet)), quiet], RATE, "PCM_24")
    soundfile.write(folder / "B.WAV", signal.resample_poly(quiet, 4, 1), 4 * RATE, "FLOAT")
    for name in ("a.wav", "B.WAV"):
        assert cli("sonar", "motion", folder / name, "--out", folder / f"{name}.csv").code == 0
        assert max(errors_mm(np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1))) < 0.1
    soundfile.write(folder / "clipped.wav", (5 * quiet).clip(-1, 1), RATE)
    assert "clipped" in cli("check", folder / "clipped.wav").out


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda quiet: 0 * quiet, "probe is not in it"),
        (lambda quiet: np.random.default_rng(0).normal(0, 0.1, len(quiet)), "probe is not in it"),
        (lambda quiet: hear({"shape": "tone", "frequencies_hz": [21000]}, 2), "probe"),
        (lambda quiet: hear(PROBE | {"shape": "sawtooth", "period_s": 0.1}, 2), "probe"),
        (lambda quiet: hear(PROBE | {"low_hz": 19000, "high_hz": 21000}, 2), "probe"),
        (lambda quiet: hear(PROBE | {"shifts_s": [0]}, 2), "fewer than the probe's 2 beams"),
        (lambda quiet: signal.sosfilt(signal.ellip(12, 1, 90, 20_600, fs=RATE, output="sos"), quiet), "top of"),
        (lambda quiet: quiet[:20_000], "shorter"),
    ],
)
def test_without_the_probe_there_is_an_error(quiet, make, cause):
    with pytest.raises(NoSignalError, match=cause):
        follow(make(quiet))


def test_a_tone_needs_its_tone(quiet):
    for samples in (0 * quiet, quiet, hear({"shape": "tone", "frequencies_hz": [21040]}, 1)):
        with pytest.raises(NoSignalError):
            follow(samples, Tones((21000,)))


def test_bad_input_is_named(cli, folder, quiet):
    with pytest.raises(MouthedError, match="not numbers"):
        follow(quiet * np.nan)
    with pytest.raises(MouthedError, match="cannot hold"):
        follow(quiet[::2], rate=24_000)
    (folder / "cut.wav").write_bytes((folder / "take.wav").read_bytes()[:30])
    assert "cut.wav: not a readable WAV" in cli("check", folder / "cut.wav").err
    assert "1 channels for 2 beams" in cli("check", folder / "take.wav", "--played", folder / "take.wav").err
    (folder / "probe.json").unlink()
    assert "--probe" in cli("check", folder / "take.wav").err


def test_fast_ica_unmixes_complex_sources():
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(3, 4000, 2)).view(complex)[..., 0] * rng.exponential(size=(3, 4000))
    found, _ = fast_ica((np.eye(3) + 0.5 * rng.normal(size=(3, 3, 2)).view(complex)[..., 0]) @ sources)
    assert np.abs(np.corrcoef(found, sources)[:3, 3:]).max(0).min() > 0.995
