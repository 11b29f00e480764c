"""Real signal paths: what is damaged is survived, or refused with its true cause."""

import numpy as np
import pytest
import soundfile
from fixtures.echoes import PROBE, RATE, SOUND, chirp, errors_mm, follow, hear, mouth_m
from scipy import signal

from mouthed import NoSignalError, Recognizer, SonarClip, check
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, Sweep, Waveform

ONE = PROBE | {"shifts_s": [0]}


@pytest.fixture(scope="module")
def clean():
    return hear(ONE, 4)


@pytest.fixture(scope="module")
def spoken(rooms):
    return rooms.heard([["turn the volume louder"]], turn_s=4.6) / 2**15


@pytest.fixture(scope="module")
def reader():
    return Recognizer.load("starter:sonar")


def noise(count, level):
    return np.random.default_rng(1).normal(0, level, count)


def at(seconds):
    return round(seconds * RATE)


def with_burst(samples, start_s, seconds, level):
    return samples + np.pad(noise(at(seconds), level), (at(start_s), len(samples)))[: len(samples)]


def filtered_in_blocks(samples, gains):
    spectra = signal.stft(samples, nperseg=512)[2]
    return signal.istft(spectra * gains(np.abs(spectra)), nperseg=512)[1][: len(samples)]


def low_passed(samples):
    taps = signal.firwin(801, 15_000, window=("kaiser", 14), fs=RATE)
    return signal.fftconvolve(samples + noise(len(samples), 1e-3), taps)


def spectral_subtraction(samples):
    def gains(sizes):
        return np.maximum(1 - 4 * signal.lfilter([0.01], [1, -0.99], sizes**2) / (sizes**2 + 1e-20), 0.05)

    return filtered_in_blocks(samples, gains)


@pytest.mark.parametrize(
    "damage",
    [
        lambda x: np.r_[x[: at(0.19)], np.zeros(128), x[at(0.19) + 128 :]],
        lambda x: np.r_[x[: at(2)], np.zeros(1024), x[at(2) + 1024 :]],
        lambda x: np.delete(x, np.arange(at(0.1), len(x), at(0.45))),
        lambda x: np.insert(x, places := np.arange(at(0.6), len(x), at(0.7)), x[places]),
        lambda x: (x + 0.5 * np.roll(x, 28)) / 1.5,
        lambda x: signal.lfilter(*signal.iirpeak(20_300, 45, RATE), x),
        lambda x: with_burst(x, 1.2, 0.05, 0.1),
        lambda x: x * np.linspace(0.4, 1.3, len(x)),
    ],
    ids=["zeros", "more zeros", "slips", "repeats", "second speaker", "resonance", "knock", "gain control"],
)
def test_damage_leaves_the_motion(clean, damage):
    assert errors_mm(follow(damage(clean), Sweep()))[0] < 0.2


@pytest.mark.parametrize("late_s", [0.31, 2.9])
def test_a_probe_may_start_late_and_stop_early(clean, late_s):
    samples = np.r_[noise(at(late_s), 2e-4), clean, noise(RATE, 2e-4)]
    table = follow(samples, Sweep())
    assert errors_mm(table[np.abs(table[:, 0] - late_s - 2) < 1.9], lambda t: t - late_s)[0] < 0.15
    found = check(SonarClip.of(samples, RATE, Sweep()))
    missing = "from 0.0 to 2.9 s" if late_s > 1 else "from 4.3 to 5.3 s"
    assert (found.facts["breaks"], [missing in problem for problem in found.problems]) == (0, [True])


@pytest.mark.parametrize("pause_s", [0.3, 2.2])
@pytest.mark.parametrize("start_s", [0.1, 0.81234])
def test_a_probe_may_pause_and_begin_anew(clean, pause_s, start_s):
    again = signal.hilbert(hear(ONE, 4, start=start_s)) * np.exp(2j * start_s * 10)
    table = follow(np.r_[clean, noise(at(pause_s), 2e-4), again.real], Sweep())
    assert errors_mm(table[table[:, 0] < 3.9])[0] < 0.15
    assert errors_mm(table[table[:, 0] > 4.2 + pause_s], lambda t: t - 4 - pause_s)[0] < 0.15


def test_a_window_on_each_sweep_is_no_break():
    t, spec = np.arange(3 * RATE) / RATE, {"shape": "sawtooth", "low_hz": 10_000, "high_hz": 20_000, "period_s": 0.1}

    def played(t):
        return chirp(t, spec) * np.sin(np.pi * t / 0.1) ** 2

    samples = 0.3 * (played(t + 0.033) + 0.1 * played(t + 0.033 - 2 * (0.5 + mouth_m(t, 0)) / SOUND)) + noise(
        len(t), 1e-3
    )
    found = check(SonarClip.of(samples, RATE, Waveform(tuple(played(t[: at(0.1)])), RATE)))
    assert (found.problems, found.facts["moving"]) == ([], [True])
    assert found.facts["range_m"] == [pytest.approx(0.5, abs=0.03)]


CAUSES = (
    "rate is given",
    "suppression",
    "cut off",
    "clipped",
    "dropped",
    "noise fills",
    "burst of noise",
    "starts while",
)


@pytest.mark.parametrize(
    ("damage", "rate", "cause"),
    [
        (lambda x: x, 44_100, "rate is given"),
        (lambda x: x, 96_000, "rate is given"),
        (spectral_subtraction, RATE, "suppression"),
        (lambda x: x * (np.arange(len(x)) < at(0.4)) + noise(len(x), 1e-4), RATE, "suppression"),
        (low_passed, RATE, "cut off"),
        (lambda x: (x / x.std()).clip(-1, 1), RATE, "clipped"),
        (lambda x: (x / x.std()).clip(-1, 1) / 3, RATE, "clipped"),
        (lambda x: np.delete(x, np.arange(0, len(x), at(0.15))), RATE, "dropped"),
        (lambda x: np.delete(x, np.arange(1000, len(x), at(0.25))), RATE, "dropped"),
        (lambda x: x + noise(len(x), 0.05), RATE, "noise fills"),
        (lambda x: with_burst(x, 1.8, 0.7, 0.25), RATE, "burst of noise"),
    ],
)  # fmt: skip
def test_reading_refuses_with_the_cause_that_check_gives(spoken, reader, tmp_path, damage, rate, cause):
    soundfile.write(tmp_path / "take.wav", damage(spoken), rate, "PCM_24")
    clip = SonarClip.of(*soundfile.read(tmp_path / "take.wav"), LAPTOP_PROBE)
    with pytest.raises(NoSignalError) as refusal:
        reader.transcribe(clip)
    assert [each for each in CAUSES if each in str(refusal.value)] == [cause]
    found = check(clip)
    assert (found.usable, cause in found.problems[0]) == (False, True)


@pytest.mark.parametrize(("damage", "rate", "cause"), [(1, 44_100, "fits 48000 Hz"), (40, RATE, "clipped")])
def test_a_stream_says_what_is_wrong_and_gives_no_words(spoken, reader, damage, rate, cause):
    stream, problems = reader.stream(), []
    for part in np.array_split((damage * spoken).clip(-1, 1), 20):
        assert not stream.push(SonarClip.of(part, rate, LAPTOP_PROBE))
        problems.append(stream.signal.problem or "")
    assert any(cause in problem for problem in problems)


def test_a_cough_between_words_and_a_late_probe_are_read_through(spoken, reader):
    samples = np.r_[noise(at(0.6), 2e-4), with_burst(spoken, 1.9, 0.06, 0.03)]
    assert reader.transcribe(SonarClip.of(samples, RATE, LAPTOP_PROBE)).text.endswith("turn the volume louder")
