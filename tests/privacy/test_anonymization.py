import stat

import numpy as np
import pytest

import mouthed
from mouthed import Hints
from mouthed.audit import reidentification
from mouthed.data.dataset import read_manifest
from mouthed.sensors.base import EVERYTHING
from mouthed.sensors.depth.formats.npz import write_npz
from mouthed.sensors.depth.sensor import SENSOR


def test_names_and_other_columns_are_dropped(anonymous, corpus):
    before, after = read_manifest(corpus / "manifest.csv"), read_manifest(anonymous / "manifest.csv")
    assert [row.text for row in before] == [row.text for row in after]
    assert list(after[0].columns) == ["path", "text", "speaker"]
    assert (
        len({(a.speaker, b.speaker) for a, b in zip(before, after, strict=True)})
        == len({r.speaker for r in after})
        == 8
    )
    for path in anonymous.iterdir():
        assert b"sim0" not in path.read_bytes() + path.name.encode() and stat.S_IMODE(path.stat().st_mode) == 0o600


def test_every_clip_has_one_face_pose_and_outline(anonymous):
    first, *rest = (np.load(path) for path in anonymous.glob("*.npz"))
    for clip in rest:
        assert ((clip["depth"] == 0) == (first["depth"][0] == 0)).all()
        assert (clip["depth"][:, :50] == first["depth"][0, :50]).all()  # all that is above the mouth
        np.testing.assert_array_equal(clip["intrinsics"], first["intrinsics"])


def test_faces_can_be_matched_before_and_less_well_after(anonymous, corpus):
    """With eight speakers the AUC depends on the attacker's folds, which the names decide. So try many namings."""
    _, people = np.unique([row.speaker for row in read_manifest(corpus / "manifest.csv")], return_inverse=True)
    rng, aucs = np.random.default_rng(0), []
    namings = [rng.permutation(8).astype(str)[people] for _ in range(8)]
    for folder in (corpus, anonymous):  # the rows keep their order
        rows = read_manifest(folder / "manifest.csv")
        described = reidentification.describe(
            [SENSOR.features(SENSOR.read(r.path, Hints()), EVERYTHING).frames for r in rows]
        )
        aucs.append([reidentification.reidentification(described, names).auc.value for names in namings])
    before, after = np.array(aucs)
    assert before.mean() > 0.8 and after.mean() < before.mean() - 0.1


def test_the_output_trains_and_transcribes(cli, anonymous, tmp_path):
    header, *rows = (anonymous / "manifest.csv").read_text("utf-8").replace("clip-", f"{anonymous}/clip-").splitlines()
    for name, some in (("train", rows[:24]), ("test", rows[24:])):
        (tmp_path / f"{name}.csv").write_text("\n".join([header, *some]), "utf-8")
    cli("train", tmp_path / "train.csv", "--out", tmp_path / "m", "--from", "starter:depth", "--steps", 60)
    assert cli("evaluate", tmp_path / "m", tmp_path / "test.csv", "--json").json["ser"] <= 0.25


def test_bad_rows_are_reported_and_kept_cells_stay_text(cli, clip_file, person, tmp_path):
    write_npz(tmp_path / "still.npz", person.say("", "desk", np.random.default_rng(0)).clip)
    (tmp_path / "m.csv").write_text(f"path,note\n{clip_file},=1+A1\ngone.npz,\nstill.npz,-1.5\n")
    command = "privacy", "anonymize", tmp_path / "m.csv", "--out", tmp_path / "out", "--keep"
    assert "points back" in cli(*command, "path").err and "no column 'age'" in cli(*command, "age").err
    run = cli(*command, "note")
    assert "2 of 3" in run.out and "gone.npz" in run.err and "already exists" in cli(*command, "note").err
    spoken, still = read_manifest(tmp_path / "out/manifest.csv")
    assert [line.split(",")[-1] for line in (tmp_path / "out/manifest.csv").read_text().split()[1:]] == [
        "'=1+A1",
        "-1.5",
    ]
    assert (
        np.ptp(np.load(spoken.path)["depth"], axis=0).any() and not np.ptp(np.load(still.path)["depth"], axis=0).any()
    )


def test_a_clip_depends_on_nobody_else(anonymous, corpus, tmp_path):
    [alone] = mouthed.anonymize(read_manifest(corpus / "manifest.csv")[:1], out=tmp_path / "alone")
    assert alone.path.read_bytes() == read_manifest(anonymous / "manifest.csv")[0].path.read_bytes()


@pytest.mark.parametrize(
    ("column", "cell"), [("audio", "v"), ("voice", "v.WAV"), ("start", "0"), ("session", "Ann_2"), ("played", "p")]
)
def test_no_column_that_leads_back_to_the_person_is_kept(clip_file, tmp_path, column, cell):
    rows = mouthed.Dataset.from_rows([{"path": clip_file, "speaker": "ann", column: cell}])
    with pytest.raises(mouthed.MouthedError, match="points back"):
        mouthed.anonymize(rows, out=tmp_path / "out", keep=column)


def test_landmarks_move_one_face_and_keep_their_words(tmp_path):
    rows = mouthed.simulate("video", tmp_path / "raw", speakers=1, takes=4, prompts=["what is the weather", "cancel"])
    after = mouthed.anonymize(rows, out=tmp_path / "out")
    eyes = np.concatenate([np.load(row.path)["landmarks"][:, [33, 263]] for row in after])
    assert np.ptp(eyes, axis=0).max() < 0.005 and "appearance" not in np.load(after[0].path)
    grammar = mouthed.Language("commands", "what is the weather\ncancel\nsend an email\nconfirm")
    recognizer = mouthed.Recognizer.load("starter:video", language=grammar)
    assert [recognizer.transcribe(row.path, always_answer=True).text for row in after] == [row.text for row in rows]
