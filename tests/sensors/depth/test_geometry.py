import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import convolve
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from mouthed.sensors.depth.geometry import Grid, blur, from_axes, front_surface, make_pose, rotation, undo
from mouthed.sensors.depth.simulator import Camera, render
from mouthed.sensors.depth.views import DepthView, farthest_points, normals
from mouthed.sensors.face.mesh import ellipsoid

generators = st.integers(0, 2**32).map(np.random.default_rng)


@given(generators)
def test_rotations_and_poses_agree_with_scipy_and_numpy(rng):
    vector, other = rng.normal(size=(2, 3))
    turn = Rotation.from_rotvec(vector).as_matrix()
    np.testing.assert_allclose(rotation(vector), turn, atol=1e-9)
    pose, motion = make_pose(turn, other), make_pose(rotation(other), vector)
    np.testing.assert_allclose(undo(pose, motion), pose @ np.linalg.inv(motion), atol=1e-9)
    np.testing.assert_allclose(from_axes(turn[:, 1] + turn[:, 2], 3 * turn[:, 2], other), pose, atol=1e-7)


@given(generators)
def test_each_sampled_point_is_the_farthest_from_those_before(rng):
    points = rng.normal(size=(80, 3))
    chosen = farthest_points(points, 12)
    for count in range(1, 12):
        assert chosen[count] == cdist(points, points[chosen[:count]]).min(1).argmax()


@given(generators)
def test_a_tilted_plane_keeps_its_height_and_normal(rng):
    slope, grid = rng.uniform(-0.7, 0.7, 2), Grid(12, 0.003, 0.01, -0.1, 0.1)
    xy = np.stack(np.meshgrid(*[np.arange(-0.04, 0.04, 0.0005)] * 2), -1).reshape(-1, 2)
    height, _ = front_surface(np.c_[xy, xy @ slope].astype("f4"), grid)
    x, y = grid.axes_m()
    np.testing.assert_allclose(height[2:-2, 2:-2], (slope[0] * x + slope[1] * y[:, None])[2:-2, 2:-2], atol=1e-4)
    np.testing.assert_allclose(
        normals(height, 0.003)[6, 6], np.r_[slope, -1] / np.hypot(np.hypot(*slope), 1), atol=0.02
    )


@given(generators)
def test_back_projection_puts_a_rendered_ball_back_on_its_sphere(rng):
    camera, pose = (
        Camera(),
        make_pose(rotation(rng.normal(size=3)), rng.uniform((-0.05, -0.05, 0.2), (0.05, 0.05, 0.5))),
    )
    view = DepthView(render(ellipsoid((0, 0, 0), [0.03] * 3), pose, camera, wall_m=2), 1.0, camera.intrinsics)
    points, _ = view.gather(pose, Grid(32, 0.003, 0.0, -0.05, 0.05), 0.001)
    assert len(points) > 300
    np.testing.assert_allclose(np.linalg.norm(points, axis=1), 0.0298, atol=0.00025)  # facets lie just inside


def test_blur_is_the_binomial_filter():
    image = np.random.default_rng(0).random((7, 9))
    np.testing.assert_allclose(blur(image, 1), convolve(image, np.outer([1, 2, 1], [1, 2, 1]) / 16, mode="nearest"))


@pytest.mark.parametrize("distance_m", [0.2, 0.8])
def test_simulated_noise_grows_with_the_square_of_distance(distance_m):
    camera = Camera()
    image = camera.measure(np.full(camera.size, distance_m, "f4"), np.random.default_rng(0))
    assert image[image > 0].std() * camera.unit_m == pytest.approx(0.0003 + 0.0025 * distance_m**2, rel=0.05)
    assert (image == 0).mean() == pytest.approx(camera.dropout, rel=0.3)
