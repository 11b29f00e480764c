import numpy as np
import pytest

from mouthed.sensors.vibration import gait
from mouthed.sensors.vibration.bands import movement_band
from mouthed.sensors.vibration.simulator.body import walking
from mouthed.sensors.vibration.utterance import Utterance

COUPLINGS = np.outer([0.7, 1, 1.3], [0.15, 0.5, 0.4])


@pytest.fixture(scope="module")
def voices(wearers):
    return [Utterance.of(wearers.spoken(0, take)) for take in range(20)]


def test_a_jaw_is_found_under_steps_ten_times_as_strong_and_not_in_the_steps_alone(voices):
    rng, found = np.random.default_rng(0), []
    for one in voices:
        steps = movement_band(walking(len(one.signal), rng)) / one.voice_ms2
        jaw = np.outer(gait.jaw_reference(one.signal), COUPLINGS[1])
        assert steps.std() > 10 * jaw.std()
        found.append([gait.face_log_odds(one.signal, steps + part, COUPLINGS) > gait.MIN_LOG_ODDS for part in (jaw, 0)])
    with_jaw, without = np.mean(found, 0)
    assert with_jaw >= 0.8 and without == 0


def test_a_loudspeaker_that_pushes_where_a_jaw_would_is_told_from_one(voices):
    rng, alike, passed = np.random.default_rng(1), [], []
    for one in voices:
        push = movement_band(np.abs(one.signal)[:, None])
        movement = movement_band(walking(len(one.signal), rng)) / one.voice_ms2 - 2 * push / push.std() * COUPLINGS[1]
        alike.append(gait.log_likelihood_ratio(gait.jaw_reference(one.signal), movement, COUPLINGS))
        passed.append(gait.face_log_odds(one.signal, movement, COUPLINGS))
    assert np.median(alike) > gait.MIN_LOG_ODDS > np.quantile(passed, 0.9)


def test_in_white_noise_the_ratio_is_that_of_a_matched_filter():
    rng = np.random.default_rng(2)
    reference, size = np.sin(np.cumsum(rng.uniform(0, 1, 20_000))), np.array([0.03, 0.05, 0.02])
    movement = rng.normal(size=(len(reference), 3)) + np.outer(reference, size)
    expected = reference @ movement @ size - reference @ reference * size @ size / 2
    assert gait.log_likelihood_ratio(reference, movement, size[None]) == pytest.approx(expected, rel=0.2)
