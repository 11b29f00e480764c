from dataclasses import replace

import numpy as np
import pytest

from mouthed import DepthClip, NoSignalError, PointClip
from mouthed.sensors.base import EVERYTHING
from mouthed.sensors.depth.face_detection import candidates, find_face
from mouthed.sensors.depth.frontend import FrontEnd
from mouthed.sensors.depth.geometry import make_pose, rotation
from mouthed.sensors.depth.sensor import SENSOR
from mouthed.sensors.depth.simulator import PLACEMENTS, Camera, Person, Placement, draw_body, film, render
from mouthed.sensors.depth.views import DepthView
from mouthed.sensors.face.mesh import ellipsoid
from mouthed.sensors.face.motion import speak


def motion(clip):
    return SENSOR.features(clip, {}).frames[:, 0]


def likeness(one, other):
    frames = min(len(one), len(other))
    return np.corrcoef(one[:frames, 2:14, 2:10].ravel(), other[:frames, 2:14, 2:10].ravel())[0, 1]


def as_points(clip):
    rows, columns = np.indices(clip.depth.shape[1:])
    rays = np.stack([columns, rows, np.ones_like(rows)], -1).reshape(-1, 3) @ np.linalg.inv(clip.intrinsics).T
    depth_m = np.where(clip.depth > 0, clip.depth * clip.depth_scale, np.nan)
    return rays * depth_m.reshape(len(depth_m), -1, 1)


@pytest.mark.parametrize("placement", PLACEMENTS)
@pytest.mark.parametrize("seed", range(3))
def test_the_mouth_is_found_within_8_mm_and_a_resting_face_is_still(placement, seed):
    rng = np.random.default_rng([7, seed])
    take = Person.draw(rng).say("", placement, rng, fps=15)
    facts = SENSOR.inspect(take.clip).facts
    assert np.linalg.norm(facts["mouth_m"] - np.median(take.mouth_m, 0)) < 0.008
    assert facts["mouth_seen"] == 1 and not facts["moving"]


def test_head_and_sensor_motion_is_undone(person):
    rng = np.random.default_rng(0)
    articulators = speak("open map", person.habits, 30, rng).articulators
    steady, shaken = (film(person.head, articulators, Placement(0.25, 10, 0, sway), rng).clip for sway in (0, 5))
    assert likeness(motion(steady), motion(shaken)) > 0.9


def test_lips_that_hardly_part_count_as_closed_though_the_head_moves():
    person = Person.draw(rng := np.random.default_rng(0))
    articulators = speak("open map", person.habits, 30, rng).articulators
    clips = (film(person.head, size * articulators, Placement(0.25, 10, 0, 2), rng).clip for size in (1, 0.05))
    assert [SENSOR.features(clip, {}).closed for clip in clips] == [False, True]


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_sensor_sees_the_same_mouth(take, turns):
    turned = replace(take.clip, depth=np.rot90(take.clip.depth, turns, (1, 2)))
    assert likeness(motion(turned), motion(take.clip)) > 0.95


def test_units_and_frame_rate_do_not_matter(take):
    metres = np.where(take.clip.depth > 0, take.clip.depth * take.clip.depth_scale, np.nan)[::2]
    assert likeness(motion(DepthClip(metres, 1, take.clip.intrinsics, 15)), motion(take.clip)) > 0.93


def test_a_wall_nearer_than_the_face_is_ignored(take):
    depth = take.clip.depth.copy()
    depth[:, :, :22] = 1200
    assert likeness(motion(replace(take.clip, depth=depth)), motion(take.clip)) > 0.95


@pytest.mark.parametrize("cover", ["nothing seen", "a hand"])
def test_half_a_second_without_the_mouth_is_bridged(take, cover):
    depth, (x, y, z) = take.clip.depth.copy(), take.mouth_m[25]
    u, v, _ = (take.clip.intrinsics @ (x / z, y / z, 1)).astype(int)
    if cover == "a hand":
        depth[20:35, v - 15 : v + 45, u - 45 : u + 45] = (z - 0.04) / take.clip.depth_scale
    else:
        depth[20:35] = 0
    maps, clean = FrontEnd().push(replace(take.clip, depth=depth)), FrontEnd().push(take.clip)
    np.testing.assert_allclose(np.diff(maps[17:29], 2, axis=0), 0, atol=1e-3)
    assert likeness(*(each[31:, 0, 1:, 2::2] - clean[0, 0, 1:, 2::2] for each in (maps, clean))) > 0.95


def test_a_longer_loss_is_not_made_up(take):
    depth = take.clip.depth.copy()
    depth[10:45] = 0
    clip = replace(take.clip, depth=depth)
    assert np.isnan(FrontEnd().push(clip)[9:37]).all()
    assert "lost or covered for 1.2 s" in SENSOR.inspect(clip).problems[0]


@pytest.mark.parametrize("size", [1, 7])
def test_the_stream_does_not_depend_on_its_chunks(take, size):
    depth = take.clip.depth.copy()
    depth[:3] = depth[12:20] = depth[-2:] = 0

    def stream(step):
        front_end = FrontEnd()
        chunks = (replace(take.clip, depth=depth[i : i + step], times_s=None) for i in range(0, len(depth), step))
        return np.concatenate([*map(front_end.push, chunks), front_end.flush()])

    np.testing.assert_allclose(stream(size), stream(len(depth)), atol=1e-3)


def test_a_cloud_of_the_scene_joins_the_same_path(take):
    assert likeness(motion(PointClip(as_points(take.clip), 30)), motion(take.clip)) > 0.9


def test_the_order_of_points_does_not_matter(landmarks):
    rng = np.random.default_rng(0)
    shuffled = [rng.permutation(np.r_[frame, np.full((rng.integers(3), 3), np.nan)]) for frame in landmarks]
    np.testing.assert_array_equal(motion(PointClip(shuffled, 25)), motion(PointClip(landmarks, 25)))


def test_landmarks_are_steadied(landmarks):
    sway = np.sin(np.arange(len(landmarks)) / 6)
    moved = [
        p @ rotation(s * np.array([0.05, 0.08, 0.05])).T + (0.01 * s, 0, 0.3)
        for p, s in zip(landmarks, sway, strict=True)
    ]
    assert likeness(motion(PointClip(moved, 25)), motion(PointClip(landmarks, 25))) > 0.9


def test_clouds_hold_unit_normals_and_the_motion(take):
    clouds = SENSOR.features(take.clip, {"points": 576}).frames
    np.testing.assert_allclose(np.linalg.norm(clouds[..., 3:6], axis=-1), 1, atol=1e-5)
    heights_mm = SENSOR.features(take.clip, EVERYTHING).frames[:, 0].reshape(len(clouds), -1)
    np.testing.assert_allclose(np.sort(clouds[..., 2]) * 30, np.sort(heights_mm), atol=1e-4)
    np.testing.assert_allclose(np.sort(clouds[..., 6]), 0.7 * np.sort(heights_mm - heights_mm.mean(0)), atol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_a_body_with_a_ball_for_a_head_has_no_face(seed):
    rng, camera = np.random.default_rng(seed), Camera()
    scene = draw_body(rng) + ellipsoid((0, -0.05, 0.09), (0.075, 0.11, 0.09), rng, 0.1)
    depth_m = render(scene, make_pose(np.eye(3), (0, 0, rng.uniform(0.25, 0.7))), camera, 1.5)
    frames = np.array([camera.measure(depth_m, rng) for _ in range(20)])
    with pytest.raises(NoSignalError, match="no face"):
        motion(DepthClip(frames, camera.unit_m, camera.intrinsics, 30))


@pytest.mark.parametrize("spread_m", [(0.02, 0.015, 0.02), (0.02, 0.015, 0), (1, 1, 1), (0, 0, 0), (np.nan,) * 3])
def test_points_that_are_no_mouth_have_no_face(spread_m):
    points = np.random.default_rng(0).normal(size=(50, 150, 3)) * spread_m + (0, 0, 0.3)
    with pytest.raises(NoSignalError, match="no face"):
        motion(PointClip(points, 25))


def test_furniture_that_the_detector_takes_for_a_face_is_not_one():
    rng, camera, fooled = np.random.default_rng(0), Camera((150, 150), 400, unit_m=0.001), 0
    for _ in range(25):
        posts = [
            ellipsoid(rng.uniform(-0.1, 0.1, 3), rng.uniform((0.03, 0.08, 0.03), (0.07, 0.3, 0.07)), rng, 0.2)
            for _ in range(4)
        ]
        depth = render(sum(posts[1:], posts[0]), make_pose(np.eye(3), np.array([0, 0, 1.0])), camera, 2)
        view = DepthView(camera.measure(depth, rng), camera.unit_m, camera.intrinsics)
        fooled += next(candidates(view, 5), None) is not None
        assert find_face(view) is None
    assert fooled
