import json
import sys

import lzfse
import numpy as np
import OpenEXR
import pytest
from PIL import Image

from mouthed import Hints, MouthedError
from mouthed.data.dataset import read_manifest
from mouthed.sensors.depth.formats import read
from mouthed.sensors.face.motion import speak

DEPTH = np.random.default_rng(0).integers(200, 900, (12, 24, 32)).astype("u2")
K = np.array([[40.0, 0, 16], [0, 41, 12], [0, 0, 1]])
CAMERA = {"fx": 40, "fy": 41, "cx": 16, "cy": 12, "fps": 30}
RECORD3D = {"K": (K * [[3], [3], [1]]).T.ravel().tolist(), "w": 96, "h": 72, "fps": 30}


def assert_is_the_clip(path, hints=None, atol=1e-7):
    clip = read(path, hints or Hints())
    np.testing.assert_allclose(np.array(list(clip.depth)) * clip.depth_scale, DEPTH / 1000, atol=atol)
    np.testing.assert_allclose(clip.intrinsics, K)
    np.testing.assert_allclose(clip.clock_s, np.arange(12) / 30, atol=1e-3)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("depth", [DEPTH, DEPTH.astype(">i4"), DEPTH.astype("f2"), np.asfortranarray(DEPTH)])
def test_depth_clips(tmp_path, save, depth):
    save(tmp_path / "a.npz", depth=depth, depth_scale=0.001, intrinsics=K, fps=[30])
    assert_is_the_clip(tmp_path / "a.npz", atol=1e-3)
    np.testing.assert_array_equal(list(read(tmp_path / "a.npz", Hints()).cut(0.1, 0.2).depth), DEPTH[3:6])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("camera.json", json.dumps({"fx": "40", "fy": 41, "cx": 16, "cy": 12})),
        ("realsense.json", json.dumps({"fx": 80, "fy": 82, "ppx": 32, "ppy": 24, "width": 64, "height": 48})),
        ("open3d.json", json.dumps({"intrinsic_matrix": K.T.ravel().tolist(), "depth_scale": 1000})),
        ("k.csv", "\ufeff40,0;0;16\r\n0;41;12\r\n0;0;1\r\n"),
        ("TITLED.CSV", "Camera 2, May 2026\n\nfx;fy;cx;cy;note\n40,0;41;16;12;desk 3\n"),
        ("titled.csv", "Camera 2 at time 5\n4e1\t0\t16,0\n0\t41\t12\n0\t0\t1\n"),
        ("savetxt.csv", "# fx fy cx cy\n40 41 16 12\n"),
        ("k.json", "[\n\t[40,0,16],\n\t[0,41,12],\n\t[0,0,1]\n]"),
        ("row.csv", "FX, FY, CX, CY\n40,41,16,12\n"),
        ("rows.csv", "frame,fx,fy,cx,cy\n" + "0,40.2,41,16,12\n" + "1,40,41,16,12\n" * 11 + "the end\n"),
        ("both.json", json.dumps({"Depth": {"intrinsics": CAMERA}, "color_intrinsics": CAMERA | {"fx": 99}})),
        ("each.json", json.dumps([{"K": K.ravel().tolist()}] * 12)),
        ("padded.json", json.dumps(np.block([[K, np.zeros((3, 1))], [np.eye(4)[3:]]]).tolist())),
    ],
)
def test_png_folders(writers, tmp_path, name, text):
    writers.pngs(tmp_path, DEPTH, "depth{}.png")
    Image.new("RGB", (32, 24)).save(tmp_path / "colour0.png")
    (tmp_path / name).write_text(text, "utf-8")
    assert_is_the_clip(tmp_path, Hints(fps=30))


def test_a_png_folder_names_the_flags_that_it_needs(writers, tmp_path):
    writers.pngs(tmp_path, DEPTH, "{:05}.png")
    with pytest.raises(MouthedError, match="--fps"):
        read(tmp_path, Hints((40, 41, 16, 12)))
    with pytest.raises(MouthedError, match="--intrinsics"):
        read(tmp_path, Hints(fps=30))
    assert_is_the_clip(tmp_path, Hints((40, 41, 16, 12), fps=30))


def test_of_two_cameras_files_the_depths_is_read(writers, tmp_path):
    (writers.pngs(tmp_path, DEPTH) / "depth.json").write_text(json.dumps(CAMERA))
    (tmp_path / "rgb.json").write_text(json.dumps(CAMERA | {"fx": 99}))
    assert_is_the_clip(tmp_path)
    (tmp_path / "rgb.json").rename(tmp_path / "other.json")
    with pytest.raises(MouthedError, match="disagree about intrinsics"):
        read(tmp_path, Hints())


def test_a_camera_of_another_shape_is_refused_until_the_frames_own_is_given(writers, tmp_path):
    (writers.pngs(tmp_path, DEPTH) / "a.json").write_text(json.dumps(CAMERA | {"width": 1920, "height": 1080}))
    with pytest.raises(MouthedError, match=r"1920 x 1080.*--intrinsics"):
        read(tmp_path, Hints())
    assert_is_the_clip(tmp_path, Hints((40, 41, 16, 12)))


@pytest.mark.parametrize("form", ["files", "r3d", "stray"])
def test_a_matrix_for_each_frame(writers, tmp_path, form):
    path, terms = tmp_path, np.array([[40 + index, 41, 16, 12] for index in range(12)])
    if form == "r3d":
        fields = RECORD3D | {"perFrameIntrinsicCoeffs": (3 * terms).tolist()}
        path = writers.r3d(tmp_path / "a.r3d", DEPTH / 1000, fields)
    elif form == "stray":
        writers.pngs(tmp_path / "depth", DEPTH)
        np.savetxt(tmp_path / "camera_matrix.csv", K)
        table, header = np.c_[np.arange(12) / 30, 60 * terms], "timestamp, fx, fy, cx, cy"
        np.savetxt(tmp_path / "odometry.csv", table, delimiter=", ", header=header, comments="")
    else:
        for index, each in enumerate(terms.tolist()):
            (tmp_path / f"{index}.json").write_text(json.dumps({"intrinsics": each, "fps": 30}))
        writers.pngs(tmp_path, DEPTH)
    np.testing.assert_allclose(read(path, Hints()).intrinsics[:, [0, 1, 0, 1], [0, 1, 2, 2]], terms)


def test_stray_scanner(writers, tmp_path):
    writers.pngs(tmp_path / "depth", DEPTH, "{:06}.png")
    np.savetxt(tmp_path / "camera_matrix.csv", K * [[60], [60], [1]], delimiter=", ")
    (tmp_path / "odometry.csv").write_text("timestamp, frame\n" + "".join(f"{9 + i / 30}, {i}\n" for i in range(12)))
    assert_is_the_clip(tmp_path)


def test_truedepth_dump(writers, tmp_path):
    writers.pngs(tmp_path, DEPTH * 10, "depth_{}.png", [round(5000 + i * 1000 / 30) for i in range(12)])
    entry = {f"IntrinsicMatrix.{i}": str(tuple(row)) for i, row in enumerate(K.tolist())}
    (tmp_path / "DepthMetadata.json").write_text(json.dumps([entry] * 20))
    assert_is_the_clip(tmp_path)


@pytest.mark.parametrize("fields", [{}, {"dw": 32, "dh": 24, "frameTimestamps": [4 + i / 30 for i in range(12)]}])
def test_record3d(writers, tmp_path, fields):
    assert_is_the_clip(writers.r3d(tmp_path / "a.r3d", DEPTH / 1000, RECORD3D | fields))


def test_record3d_frames_of_many_blocks(writers, tmp_path):
    frames = np.random.default_rng(0).integers(200, 900, (1, 480, 640)) / 1000
    np.testing.assert_allclose(
        list(read(writers.r3d(tmp_path / "a.r3d", frames, RECORD3D), Hints()).depth), frames, atol=1e-7
    )


def test_record3d_export(tmp_path):
    (tmp_path / "depth").mkdir()
    (tmp_path / "metadata.json").write_text(json.dumps(RECORD3D))
    for number, frame in enumerate(DEPTH / 1000):
        OpenEXR.File({"type": OpenEXR.scanlineimage}, {"R": frame.astype("f2")}).write(f"{tmp_path}/depth/{number}.exr")
    assert_is_the_clip(tmp_path, atol=3e-4)


def test_a_frame_that_unpacks_too_far_is_refused(writers, tmp_path):
    with pytest.raises(MouthedError, match="larger than"):
        read(writers.r3d(tmp_path / "a.r3d", [lzfse.compress(bytes(2**16))[:-4] * 1100 + b"bvx$"], RECORD3D), Hints())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"depth": DEPTH[0]}, "three axes"),
        ({"depth": DEPTH[:0]}, "no frames"),
        ({"depth": np.array([{}], object)}, "array of numbers"),
        ({"fps": 0}, "frames/s"),
        ({"depth_scale": np.nan}, "metres per unit"),
        ({"intrinsics": np.zeros((3, 3))}, "positive fx"),
        ({"times_s": 33.0 * np.arange(12)}, "times in seconds"),
        ({"times_s": -np.arange(12)}, "rising order"),
    ],
)
def test_bad_clips_name_the_file_and_the_cause(tmp_path, change, message):
    np.savez(tmp_path / "a.npz", **{"depth": DEPTH, "depth_scale": 0.001, "intrinsics": K, "fps": 30} | change)
    with pytest.raises(MouthedError, match=f"a.npz: .*{message}"):
        read(tmp_path / "a.npz", Hints())


@pytest.mark.parametrize(
    "stack", [DEPTH, DEPTH / 1000, (DEPTH / 1000).astype("f4")[..., None], np.asfortranarray(DEPTH / 1000)]
)
def test_npy_is_millimetres_if_whole_and_else_metres(tmp_path, stack):
    np.save(tmp_path / "take.npy", stack)
    with pytest.raises(MouthedError, match="--intrinsics"):
        read(tmp_path / "take.npy", Hints())
    (tmp_path / "take.json").write_text(json.dumps(CAMERA))
    assert_is_the_clip(tmp_path / "take.npy")


def test_npy_frames_alone_and_in_a_folder(tmp_path):
    for number, frame in enumerate(DEPTH / 1000):
        np.save(tmp_path / f"{number}.npy", frame.astype("f4"))
        Image.new("RGB", (32, 24)).save(tmp_path / f"{number}.png")
    np.save(tmp_path / "K.npy", K)
    (tmp_path / "intrinsics.json").write_text(json.dumps(CAMERA))
    assert_is_the_clip(tmp_path)
    np.testing.assert_allclose(list(read(tmp_path / "5.npy", Hints()).depth), DEPTH[5:6] / 1000, atol=1e-7)
    np.save(tmp_path / "7.npy", DEPTH[0, :9] / 1000)
    with pytest.raises(MouthedError, match=r"7.npy: is \[9, 32\]"):
        list(read(tmp_path, Hints()).depth)


@pytest.mark.parametrize(
    "how", [{}, {"packing": "BZ2"}, {"packing": None, "option": "Depth_Units", "trailer": bytes(4)}]
)
def test_realsense_bags(writers, tmp_path, how):
    assert_is_the_clip(writers.bag(tmp_path / "a.bag", DEPTH * 4, K, 0.00025, **how))


def test_a_bag_goes_by_the_cameras_clock_unless_that_wraps_around(writers, tmp_path):
    taken_s, bursts_s = (4294.7 + np.arange(12) / 30) % 4294.99, np.r_[np.zeros(8), 0.1, 0.1 + 1 / 30, 0.2, 0.2]
    assert_is_the_clip(writers.bag(tmp_path / "a.bag", DEPTH, K, times_s=bursts_s, taken_s=taken_s))


@pytest.mark.parametrize(("depth", "packed"), [(DEPTH, False), ((DEPTH / 1000).astype("f4"), True)])
def test_ros_2_bags_and_their_folders(writers, tmp_path, depth, packed):
    path = writers.db3(tmp_path / "a #1%.db3", depth, K, packed)
    assert_is_the_clip(path)
    np.testing.assert_array_equal(list(read(tmp_path, Hints()).cut(0.09, 0.19).depth), depth[3:6])
    assert list(tmp_path.iterdir()) == [path]


def test_a_bag_without_its_unit_names_the_flag(writers, tmp_path):
    writers.bag(tmp_path / "a.bag", DEPTH, K, option="Gain")
    with pytest.raises(MouthedError, match="--depth-scale"):
        read(tmp_path / "a.bag", Hints())
    assert_is_the_clip(tmp_path / "a.bag", Hints(depth_scale=0.001))


@pytest.mark.parametrize("suffix", [".bag", ".mkv"])
def test_streams_keep_their_gaps_and_can_be_cut_in_any_order(writers, tmp_path, suffix):
    numbers, path = [*range(5), *range(8, 15)], tmp_path / f"a{suffix}"
    writers.bag(path, DEPTH, K, times_s=np.divide(numbers, 30)) if suffix == ".bag" else writers.mkv(
        path, DEPTH, None, numbers
    )
    clip = read(path, Hints((40, 41, 16, 12)))
    np.testing.assert_allclose(clip.clock_s * 30, numbers, atol=0.02)
    for start_s, end_s, part in ((0.32, None, DEPTH[7:]), (0.05, 0.15, DEPTH[2:5]), (0, None, DEPTH)):
        np.testing.assert_array_equal(list(clip.cut(start_s, end_s).depth), part)


def test_azure_kinect_frames_lose_their_lens(writers, tmp_path):
    """Each frame holds its own pixels' column or row, so the result tells where each came from."""
    rows, columns = np.indices((288, 320), "u2")
    terms = [0.5, 0.52, 0.49, 0.495, 0.55, -0.02, 0, 0.89, 0.09, 0, 0, 0, 0.004, -0.002]
    clip = read(writers.mkv(tmp_path / "a.mkv", [columns, rows], terms), Hints())
    fx, fy, cx, cy = 0.49 * 512, 0.495 * 512, 256 - 96.5, 0.52 * 512 - 90.5
    np.testing.assert_allclose(clip.intrinsics, [[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    assert (clip.depth_scale, clip.fps) == (0.001, 30)
    x, y = (300 - cx) / fx, (20 - cy) / fy
    r2 = x * x + y * y
    bend = (1 + 0.55 * r2 - 0.02 * r2**2) / (1 + 0.89 * r2 + 0.09 * r2**2)
    seen = x * bend - 0.004 * x * y + 0.004 * (r2 + 2 * x * x), y * bend + 0.008 * x * y - 0.002 * (r2 + 2 * y * y)
    assert [frame[20, 300] for frame in clip.depth] == [round(seen[0] * fx + cx), round(seen[1] * fy + cy)]


def test_other_matroska_files_say_what_is_missing(writers, tmp_path):
    with pytest.raises(MouthedError, match="no track named DEPTH"):
        read(writers.mkv(tmp_path / "a.mkv", DEPTH, titles=["IR"]), Hints())
    with pytest.raises(MouthedError, match="--intrinsics"):
        read(writers.mkv(tmp_path / "b.mkv", DEPTH), Hints())


@pytest.mark.parametrize(("name", "module"), [("a.bag", "rosbags.rosbag1"), ("a.mkv", "av")])
def test_a_missing_reader_names_its_pip_line(tmp_path, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MouthedError, match=f'{name}: .* -m pip install "mouthed.{name[2:]}."'):
        read(tmp_path / name, Hints())


@pytest.mark.parametrize("turns", [0, 1, 2])
def test_a_turned_face_gives_the_same_transcript_from_any_format(writers, tmp_path, take, starter, turns):
    depth, k = np.rot90(take.clip.depth, turns, (1, 2)), take.clip.intrinsics
    if turns == 0:
        np.save(path := tmp_path / "a.npy", np.where(depth > 0, depth * take.clip.depth_scale, np.nan).astype("f4"))
    elif turns == 1:
        path = writers.bag(tmp_path / "a.bag", np.rint(depth * 0.4), k, 0.00025)
    else:
        path = writers.mkv(tmp_path / "a.mkv", np.rint(depth / 10))
    hints = Hints() if turns == 1 else Hints((k[0, 0], k[1, 1], k[0, 2], k[1, 2]), fps=30 if turns == 0 else None)
    assert starter.transcribe(path, hints=hints).text == "what is the weather"


@pytest.mark.parametrize("fps", [15, 24, 60])
def test_another_frame_rate_gives_the_same_transcript(person, starter, fps):
    clip = person.say("what is the weather", "handheld", np.random.default_rng(2), fps).clip
    assert starter.transcribe(clip).text == "what is the weather"


@pytest.mark.parametrize("unit_ball", [False, True])
def test_watch_your_mouth(cli, tmp_path, person, starter, unit_ball):
    rng, rest = np.random.default_rng(0), person.head.rest.vertices
    near = np.flatnonzero((np.hypot(rest[:, 0], rest[:, 1] - 0.005) < 0.036) & (rest[:, 2] < 0.02))
    shapes = speak("open map", person.habits, 30, rng).articulators
    clouds = [person.head.vertices(shape)[rng.permutation(near)[rng.integers(9) :]] + (0, 0, 0.3) for shape in shapes]
    centre = clouds[0].mean(0) * unit_ball
    stored = [np.c_[(cloud - centre) / (0.04 if unit_ball else 1), np.zeros_like(cloud)] for cloud in clouds]
    (folder := tmp_path / "Sentences/User12_Wrist/Point_zip").mkdir(parents=True)
    np.savez(folder / "Open Map.npz", *stored)
    (listing := tmp_path / "Sentences/Splits/Train.txt").parent.mkdir()
    listing.write_bytes(b"\xef\xbb\xbfUser12_Wrist\\Point_zip\\Open Map.npz\r\n\r\n")

    [row] = read_manifest(listing)
    assert (row.text, row.speaker, row.columns["device"]) == ("open map", "User12", "Wrist")
    for found, cloud in zip(read(row.path, Hints()).points, clouds, strict=True):  # arr_10 comes after arr_9
        np.testing.assert_allclose(found, cloud - centre, atol=1e-12)
    [facts] = cli("check", listing, "--json").json["each"]
    assert (facts["fps"], facts["mouth_seen"], facts["moving"]) == (30, 1, True)
