"""Datasets from manifests, rows and arrays."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader, Subset

import mouthed
from mouthed import Dataset, FeatureClip, MouthedError

LENGTHS = 12, 20, 16, 14, 18, 10
SPEAKERS = "Ada", "ada", "Bo", "Bo", "Cy", "Di"


@pytest.fixture
def arrays():
    return [np.random.default_rng(length).standard_normal((length, 3), np.float32) for length in LENGTHS]


@pytest.fixture
def data(arrays):
    return Dataset.from_arrays(arrays, ["Yes!", "no"] * 3, speaker=SPEAKERS, take=range(6))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MOUTHED_CACHE", str(tmp_path / "cache"))
    return lambda: list((tmp_path / "cache").rglob("*.npz"))


def takes(data):
    return [int(row.columns["take"]) for row in data]


def test_arrays_become_rows(data, arrays):
    assert (len(data), data[0].text, data[-1].speaker) == (6, "yes", "Di")
    np.testing.assert_array_equal(data.recording(2).features, arrays[2])
    assert takes(data[4:] + data[:1]) == [4, 5, 0]
    assert list(pd.DataFrame(data.records).speaker) == list(SPEAKERS)


def test_arrays_are_resampled_from_their_own_rate():
    ramp = torch.arange(100.0)[:, None]
    (batch,) = DataLoader(Dataset.from_arrays([ramp], ["up"], fps=50))
    torch.testing.assert_close(batch["features"][0], ramp[::2])


@pytest.mark.parametrize(
    ("given", "texts", "cause"),
    [
        ([np.ones((9, 3))] * 2, ["one"], "2 arrays, and 1 values of text"),
        ([np.ones((9, 3)), np.ones((3, 9))], ["one", "two"], r"row 1: has frames of \[9\]"),
        ([np.ones(9)], ["one"], r"row 0: features have the shape \[9\]"),
        (["clip.npz"], ["one"], "row 0: its recording is a str"),
    ],
)
def test_unfit_arrays_are_refused(given, texts, cause):
    with pytest.raises(MouthedError, match=cause):
        Dataset.from_arrays(given, texts)


@pytest.mark.parametrize("table", [list, pd.DataFrame])
def test_rows_may_mix_files_and_memory_and_leave_cells_empty(table, arrays, tmp_path):
    np.savez(tmp_path / "one.npz", features=arrays[0], fps=25)
    rows = [
        {"path": "one.npz", "Text": "One", "speaker": "Ada", "site": pd.NA},
        {"recording": FeatureClip(arrays[1]), "Text": "two", "start_s": 0.2, "end_s": 0.6},
    ]
    data = Dataset.from_rows(table(rows), tmp_path)
    assert [(row.text, row.speaker) for row in data] == [("one", "Ada"), ("two", "")]
    assert data[0].columns["site"] == ""
    np.testing.assert_array_equal(data.recording(0).features, arrays[0])
    np.testing.assert_array_equal(data.recording(1).features, arrays[1][5:15])
    with pytest.raises(MouthedError, match="row 2: has no path"):
        Dataset.from_rows(table([*rows, {"Text": "three"}]))


def test_filter(data):
    assert takes(data.filter(speaker="Bo")) == [2, 3]
    assert takes(data.filter(speaker=["Bo", "Di"], take=(0, 3, 5))) == [3, 5]
    assert takes(data.filter(lambda row: row.text == "yes", speaker=["Bo", "Cy"])) == [2, 4]
    with pytest.raises(MouthedError, match="no column 'site'"):
        data.filter(site="lab")
    with pytest.raises(MouthedError, match="has no rows"):
        mouthed.check(data.filter(speaker="nobody"))


def test_a_split_keeps_each_person_on_one_side_however_spelled(data):
    held_out = set()
    for seed in range(8):
        rest, held = data.split(0.5, seed=seed)
        ours, theirs = ({row.speaker.lower() for row in part} for part in (rest, held))
        assert len(ours) == len(theirs) == 2 and not ours & theirs
        assert sorted(takes(rest + held)) == takes(data)
        assert takes(data.split(0.5, seed=seed)[1]) == takes(held)
        held_out.add(frozenset(theirs))
    assert len(held_out) > 1


def test_a_split_by_rows_and_one_that_cannot_be_made(data):
    assert list(map(len, data.split(1 / 3, by=None))) == [4, 2]
    assert list(map(len, data.split(0.01, by="take"))) == [5, 1]
    for some, share in ((data.filter(speaker="Bo"), 0.5), (data, 1)):
        with pytest.raises(MouthedError, match="a split needs"):
            some.split(share)


def test_the_data_loader_pads_each_batch(data, arrays):
    first, last = DataLoader(data, batch_size=4)
    assert (first["features"].shape, last["features"].shape) == ((4, 20, 3), (2, 18, 3))
    assert (last["length"].tolist(), last["text"], last["speaker"]) == ([18, 10], ["yes", "no"], ["Cy", "Di"])
    np.testing.assert_array_equal(last["features"][1], np.pad(arrays[5], ((0, 8), (0, 0))))
    (shuffled,) = DataLoader(Subset(data, [0, 2, 5]), batch_size=3, shuffle=True)
    assert sorted(shuffled["length"].tolist()) == [10, 12, 16]


def test_the_data_loader_names_a_recording_without_signal():
    with pytest.raises(mouthed.NoSignalError, match="recording-0: every frame has a NaN"):
        list(DataLoader(Dataset.from_arrays([np.full((9, 2), np.nan)], ["one"])))


def test_only_recordings_that_are_on_disk_reach_the_cache(data, arrays, cache, tmp_path):
    list(DataLoader(data, batch_size=6))
    model = mouthed.train(data, out=tmp_path / "model", config={"network": {"width": 8, "blocks": []}}, steps=1)
    assert mouthed.evaluate(mouthed.teach(model, data, out=tmp_path / "taught"), data).rates.failed == 0
    assert not cache()
    np.savez(tmp_path / "one.npz", features=arrays[0], fps=25)
    list(DataLoader(Dataset.from_rows([{"path": tmp_path / "one.npz"}])))
    assert len(cache()) == 1
