import numpy as np
import pytest

from mouthed.sensors.audio.features import Voice


@pytest.mark.parametrize("noise", [None, Voice(np.sin(np.arange(5000.0)), 44_100)])
def test_noise_comes_at_the_ratio_that_is_asked_for(noise):
    voice = Voice(np.sin(0.1 * np.arange(16_000)), 16_000)
    added = voice.in_noise(6, noise, np.random.default_rng(0)).samples - voice.samples
    assert 10 * np.log10(np.mean(voice.samples**2) / np.mean(added**2)) == pytest.approx(6, abs=0.01)
