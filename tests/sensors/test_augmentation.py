import numpy as np
import pytest

from mouthed.sensors.augmentation import AugmentationConfig
from mouthed.sensors.depth.sensor import SENSOR as DEPTH
from mouthed.sensors.sonar.sensor import SENSOR as SONAR

CLOUDS = {"points": 40}


def varied(sensor, batch, settings, **config):
    return sensor.augment(batch.copy(), settings, AugmentationConfig(**config), np.random.default_rng(1))


@pytest.mark.parametrize(
    ("sensor", "settings", "shape"), [(DEPTH, {}, (2, 18, 12)), (DEPTH, CLOUDS, (40, 8)), (SONAR, {}, (16, 2))]
)
def test_occlusion_hides_one_stretch_in_the_given_share_of_recordings(sensor, settings, shape):
    batch = np.random.default_rng(0).uniform(-0.5, 0.5, (300, 40, *shape)).astype("f4")
    hidden = (varied(sensor, batch, settings, occlusion=0.5) == 0).reshape(300, 40, -1).any(2)
    assert hidden.any(1).mean() == pytest.approx(0.43, abs=0.12) and hidden.sum(1).max() < 18
    assert (hidden[:, 1:] != hidden[:, :-1]).sum(1).max() <= 2


def test_a_roll_turns_points_and_normals_together_and_jitter_has_its_size():
    clouds = np.random.default_rng(0).standard_normal((200, 3, 30, 8), np.float32)
    rolled = varied(DEPTH, clouds, CLOUDS, roll_degrees=10)
    points, normals = (rolled[..., at : at + 2] @ (1, 1j) / (clouds[..., at : at + 2] @ (1, 1j)) for at in (0, 3))
    assert np.allclose(points, normals, atol=1e-3) and np.allclose(np.abs(points), 1, atol=1e-3)
    assert np.angle(points, deg=True).std() == pytest.approx(10, rel=0.2)
    assert 30 * (varied(DEPTH, clouds, CLOUDS, jitter_mm=2) - clouds)[..., :3].std() == pytest.approx(2, rel=0.2)
