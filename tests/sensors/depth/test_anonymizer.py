from dataclasses import replace

import numpy as np
import pytest

from mouthed import Anonymizer
from mouthed.sensors.depth.sensor import SENSOR


def frames_of(clips):
    return np.array([frame for clip in clips if clip for frame in clip.depth])


def stream(clip, size):
    anonymizer, depth = Anonymizer(), clip.depth
    chunks = (replace(clip, depth=depth[at : at + size], times_s=None) for at in range(0, len(depth), size))
    return [*map(anonymizer.push, chunks), anonymizer.flush()]


@pytest.fixture(scope="module")
def speech(person):
    return person.say("what is the weather send an email increase brightness", "wrist", np.random.default_rng(0)).clip


def test_a_stream_is_silent_until_it_knows_the_resting_face(speech):
    depth = np.concatenate([np.zeros_like(speech.depth[:90]), speech.depth])
    emitted = stream(replace(speech, depth=depth, times_s=None), 6)
    assert not any(emitted[: (90 + 54) // 6]) and all(emitted[(90 + 66) // 6 : -2])
    assert not any(stream(replace(speech, depth=depth[:90], times_s=None), 6))


def test_a_stream_does_not_depend_on_its_chunks_and_follows_the_lips(speech):
    whole, pieces = stream(speech, 10**6), stream(speech, 7)
    assert np.mean(np.abs(frames_of(whole).astype(int) - frames_of(pieces)) > 1) < 1e-4
    ours = SENSOR.features(replace(whole[0], depth=frames_of(whole), times_s=None), {}).frames
    theirs = SENSOR.features(speech, {}).frames
    assert np.corrcoef(ours[:, :, 3:14].ravel(), theirs[:, :, 3:14].ravel())[0, 1] > 0.5


def test_a_still_stream_does_not_amplify_noise(person):
    still = person.say("", "desk", np.random.default_rng(1)).clip
    assert not np.ptp(frames_of(stream(still, 10)), axis=0).any()
