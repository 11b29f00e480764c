"""Recording into a folder never disturbs what the user has typed into its manifest."""

import numpy as np
import pytest

from mouthed import DepthClip, MouthedError
from mouthed.data.takes import TakeFolder
from mouthed.sensors.depth.sensor import SENSOR

CLIP = DepthClip(np.ones((2, 4, 4), "u2"), 0.001, np.array([[4.0, 0, 2], [0, 4, 2], [0, 0, 1]]), 30)
EDITED = (
    "\ufeffPilot study;;;;\r\nSpeaker ID;Transcription;File Name;;Room\r\n# the first day\r\n"
    '007;"Qué tal; Ana";old\\a.npz;=LEN(B4);Küche\r\n;;;;\r\n007;short row;b.npz'
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "manifest.csv").write_bytes(EDITED.encode())
    return TakeFolder(tmp_path)


def test_rows_are_added_and_removed_in_the_users_own_form(folder):
    name = folder.add(SENSOR, CLIP, "=1; 2", "#8")
    assert folder.manifest.read_bytes().decode() == f'{EDITED}\r\n"#8";"\'=1; 2";"{name}";"";""\r\n'
    assert [(row.speaker, row.columns["text"]) for row in folder.rows()][1:] == [("007", "short row"), ("#8", "=1; 2")]
    folder.delete(name, "unlisted.npz")
    assert folder.manifest.read_bytes().decode() == f"{EDITED}\r\n" and not (folder.folder / name).exists()


def test_a_new_column_changes_only_the_header(folder):
    name = folder.add(SENSOR, CLIP, "", "8", session="2")
    expected = EDITED.replace("Room", "Room;session") + f"\r\n8;;{name};;;2\r\n"
    assert folder.manifest.read_bytes().decode() == expected


def test_a_retake_keeps_the_users_cells_but_not_their_times(tmp_path):
    folder = TakeFolder(tmp_path)
    first = folder.add(SENSOR, CLIP, "go", "8", room="hall", start="0.01")
    second = folder.add(SENSOR, CLIP, "go", "8", replacing=first)
    assert [dict(row.columns) for row in folder.rows()] == [
        {"path": second, "text": "go", "speaker": "8", "room": "hall", "start": ""}
    ]
    assert [file.name for file in tmp_path.glob("take*")] == [second]


def test_the_users_own_file_outlives_its_row(folder):
    (folder.folder / "b.npz").touch()
    folder.delete("b.npz", "old\\a.npz")
    assert folder.rows() == [] and (folder.folder / "b.npz").exists() and "first day" in folder.manifest.read_text()


def test_takes_are_added_all_or_none(folder):
    with pytest.raises(MouthedError, match="at most"):
        folder.add_all(SENSOR, [(CLIP, {"text": "go"}), (CLIP, {"text": "a" * 9999})])
    assert folder.manifest.read_bytes().decode() == EDITED and not list(folder.folder.glob("take*"))
