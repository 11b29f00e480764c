import numpy as np
import pytest
import ruptures
from scipy.signal import butter, resample_poly, sosfiltfilt
from scipy.spatial.transform import Rotation

from mouthed import MouthedError, VibrationLog
from mouthed.sensors.vibration import voice
from mouthed.sensors.vibration.bands import Bands
from mouthed.sensors.vibration.formats import write_table
from mouthed.sensors.vibration.motion_removal import high_pass, reverse_diffusion
from mouthed.sensors.vibration.segments import change_point, prominent_visemes
from mouthed.sensors.vibration.sensor import SENSOR
from mouthed.sensors.vibration.simulator.body import MOVING
from mouthed.sensors.vibration.simulator.headset import HeadsetFit
from mouthed.sensors.vibration.simulator.people import Script
from mouthed.sensors.vibration.synchrony import synchrony
from mouthed.sensors.vibration.utterance import Utterance


@pytest.mark.parametrize("rate_hz", [800, 1000, 1666.7, 48000])
def test_each_band_keeps_its_own_tone_at_any_rate(rate_hz):
    time_s = np.arange(round(2 * rate_hz)) / rate_hz
    bands = Bands.of(VibrationLog(9.8 + np.sin(2 * np.pi * 6 * time_s) + np.sin(2 * np.pi * 210 * time_s), rate_hz))
    for band, hz, band_rate_hz in ((bands.voice, 210, 1000), (bands.movement, 6, 100)):
        sizes = 2 * np.abs(np.fft.rfft(band[:band_rate_hz, 0])) / band_rate_hz
        assert (sizes.argmax(), sizes.max()) == (hz, pytest.approx(1, abs=0.02))
        assert np.delete(sizes, hz).max() < 0.05


@pytest.mark.parametrize("pitch_hz", [85, 120, 163, 230])
def test_pitch_and_pulse_shape_are_those_of_the_waveform(pitch_hz):
    phase = 2 * np.pi * pitch_hz * np.arange(1000) / 1000 + 0.7
    spectra = voice.spectra(voice.windows(np.cos(phase) + 0.6 * np.cos(2 * phase + 1.0))[3:-3])
    described = voice.harmonics(spectra)
    np.testing.assert_allclose(voice.pitch_hz(described), pitch_hz, rtol=0.025)
    np.testing.assert_allclose(np.arctan2(described[:, 34], described[:, 31]), 1.0, atol=0.05)
    assert voice.periodic(described).all()


def test_what_the_networks_see_ignores_gain_and_a_tilt(wearers):
    log = wearers.spoken(0, 0)
    tilted = VibrationLog(37 * Rotation.from_rotvec([0.3, -0.2, 0.4]).apply(log.samples), 1000)
    one, other = Utterance.of(log), Utterance.of(tilted)
    assert np.mean(np.abs(one.harmonics - other.harmonics) < 0.01) > 0.99
    np.testing.assert_allclose(*(synchrony(**vars(u.gesture())) for u in (one, other)), atol=0.01)


def test_the_knocks_of_footsteps_are_not_taken_for_voice(wearers):
    log, since_s = wearers.spoken(0, 0), np.arange(len(wearers.spoken(0, 0).samples))[:, None] % 550 / 1000
    knocks = np.sin(2 * np.pi * 60 * since_s) * np.exp(-(((since_s - 0.1) / 0.012) ** 2))
    still, walking = (Utterance.of(VibrationLog(log.samples + size * knocks, 1000)) for size in (0, 1))
    assert np.mean(still.sounding == walking.sounding) > 0.98


@pytest.mark.parametrize(
    ("samples", "rate_hz", "cause"),
    [
        (lambda wearers: resample_poly(wearers.spoken(0, 0).samples, 1, 5), 200, "too slow"),
        (lambda wearers: wearers.spoken(0, 0).samples[400:900], 1000, "too short"),
        (lambda _: np.zeros(61_000), 1000, "too long"),
        (lambda _: np.full(2000, 9.8), 1000, "voiced speech"),
        (lambda _: np.sin(np.arange(2000)), 1000, "voiced speech"),  # a motor's hum
        (
            lambda _: np.random.default_rng(0).normal(size=3000) * (1 + 30 * (np.arange(3000) // 300 % 2)),
            1000,
            "voiced",
        ),
        (lambda _: np.r_[np.nan, np.zeros(999)], 1000, "NaN"),
    ],
)
def test_a_log_that_cannot_be_verified_says_why(wearers, samples, rate_hz, cause):
    with pytest.raises(MouthedError, match=cause):
        Utterance.of(VibrationLog(samples(wearers), rate_hz))


def test_the_high_pass_is_a_butterworth_filter_run_both_ways(wearers):
    movement = Utterance.of(wearers.spoken(0, 0, motion="walking")).bands.movement
    expected = sosfiltfilt(butter(2, 2, "highpass", fs=100, output="sos"), movement, axis=0)
    np.testing.assert_allclose(high_pass(movement, 2)[70:-70], expected[70:-70], atol=0.01 * movement.std())


@pytest.mark.parametrize("motion", MOVING)
def test_diffusion_removes_most_of_the_bodys_motion(wearers, motion):
    still, moving = (Utterance.of(wearers.spoken(1, 0, motion=name)).bands.movement for name in ("still", motion))
    assert (reverse_diffusion(moving) - still).std() < 0.3 * (moving - still).std()


def test_reverse_diffusion_with_a_perfect_predictor_ends_at_the_face():
    face, body = np.random.default_rng(0).normal(size=(2, 64, 3))
    face, body = face - face.mean(0), body - body.mean(0)
    np.testing.assert_allclose(reverse_diffusion(face + body, 5, lambda _, share: share * body.T), face, atol=1e-5)


def test_change_points_agree_with_ruptures():
    rng = np.random.default_rng(0)
    for before in (6, 12, 19):
        series = np.r_[rng.normal(0, 1, before), rng.normal(6, 2, 25 - before)]
        with pytest.warns(UserWarning):
            search = ruptures.Dynp("normal", min_size=3, jump=1).fit(series[:, None])
        assert change_point(series) == search.predict(1)[0]


def test_each_vowel_is_found_inside_its_viseme(wearers):
    rng = np.random.default_rng(3)
    script = Script.of("take a big fat book", wearers.person(0).habits, rng)
    script = Script(script.articulators, [span for span in script.spans if span[0] in set("AEIOU")])
    utterance = Utterance.of(HeadsetFit.draw(rng).worn(wearers.person(0), script, rng))
    found = prominent_visemes(utterance, high_pass(utterance.bands.movement))
    assert len(found) == 5
    for viseme in found:
        assert viseme.opening_s < viseme.vowel_start_s < viseme.vowel_end_s < viseme.closing_s
        middle_s = (viseme.vowel_start_s + viseme.vowel_end_s) / 2
        assert any(start_s < middle_s < end_s for _, start_s, end_s in script.spans)


@pytest.mark.parametrize("expression", ["smile", "yawn"])
def test_an_expression_is_no_viseme_alone_or_before_speech(wearers, expression):
    rng = np.random.default_rng(0)
    log = HeadsetFit.draw(rng).worn(wearers.person(0), Script.expression(expression), rng)
    assert Bands.of(log).movement.std() > 0.015
    assert SENSOR.inspect(log).facts["visemes"] == 0
    speech = wearers.spoken(0, 0).samples
    both = VibrationLog(np.r_[log.samples - log.samples[-1] + speech[0], speech], 1000)
    assert min(viseme["opening_s"] for viseme in SENSOR.inspect(both).facts["each"]) > log.seconds


def test_check_draws_the_visemes_and_notices_clipping(wearers, cli, tmp_path):
    write_table(
        tmp_path / "$log$.csv",
        VibrationLog(
            wearers.spoken(0, 0).samples.clip(max=np.quantile(wearers.spoken(0, 0).samples[:, 1], 0.995)), 1000
        ),
    )
    found = cli("check", tmp_path / "$log$.csv", "--plot", tmp_path / "log.svg", "--json").json
    assert f"{found['visemes']} prominent visemes" in (tmp_path / "log.svg").read_text()
    assert found["visemes"] > 3 and "axis y is clipped" in found["problems"][0]
