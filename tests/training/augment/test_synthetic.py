import numpy as np
import pytest
import torch

from mouthed.recognition.metadata import read_info
from mouthed.training import recognition
from mouthed.training.augment.flow import face_of, generate_faces, on_face


def test_a_flow_learns_two_kinds_of_face_and_copies_none():
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    faces = rng.choice([-5, 5], (200, 1, 1, 1)) * np.eye(4)[0, :, None, None] + rng.normal(0, 0.3, (200, 4, 1, 1))
    new = generate_faces(list(faces), 500, rng)
    heights = new[:, 0, 0, 0]
    assert 0.35 < (heights > 0).mean() < 0.65 and (np.abs(heights) < 2).mean() < 0.15  # a Gaussian would give 0.31
    assert np.abs(new[:, None] - faces).max((2, 3, 4)).min() > 1e-3


def test_motion_keeps_its_timing_on_another_face():
    rng = np.random.default_rng(0)
    maps, other = rng.normal(0, 3, (50, 2, 4, 4)), rng.normal(5, 4, (50, 2, 4, 4))
    moved = on_face(maps, face_of(other))
    np.testing.assert_allclose(face_of(moved), face_of(other), atol=0.03)
    assert np.corrcoef(moved[:, 0, 1, 1], maps[:, 0, 1, 1])[0, 1] > 0.999


def test_synthetic_clouds_are_mixed_in_at_their_shares(train, tmp_path, monkeypatch):
    epochs, deal = [], recognition.epoch
    monkeypatch.setattr(recognition, "epoch", lambda examples, *rest: epochs.append(examples) or deal(examples, *rest))
    config = "front_end.points = 64\nsynthetic = {simulated = 0.25, flow = 0.25, recordings = 4}"
    assert train("m", "--preset", "pvconv-tcn", "--steps", 1, config=config).code == 0
    kinds = ["recorded" if e.row.speaker else "flow" if e.row.path.suffix else "simulated" for e in epochs[0]]
    assert [kinds.count(kind) / len(kinds) for kind in ("simulated", "flow")] == pytest.approx([0.25, 0.25], abs=0.02)
    assert {example.frame_shape for example in epochs[0]} == {(64, 8)}
    assert read_info(tmp_path / "m").training.recordings == 24
