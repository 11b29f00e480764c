"""Adversaries and synthetic data."""

import numpy as np
import pytest
import torch

from mouthed.recognition.metadata import read_info
from mouthed.sensors.augmentation import AugmentationConfig, vary
from mouthed.training import recognition
from mouthed.training.augment.adversarial import perturbed
from mouthed.training.augment.flow import face_of, generate_faces, on_face


def test_fgsm_and_pgd_reach_the_worst_corner_of_a_linear_loss():
    features, slope = torch.randn(2, 50), torch.randn(2, 50)
    for steps in (1, 3, 10):
        change = perturbed(features, lambda tried: (tried * slope).sum(), 0.1, steps) - features
        np.testing.assert_allclose(change, 0.1 * slope.sign(), atol=1e-6)


def test_pgd_finds_a_peak_that_fgsm_steps_over():
    def loss(tried):
        return -(tried - 0.03).square().sum()

    fgsm, pgd = (perturbed(torch.zeros(50), loss, 0.1, steps) for steps in (1, 50))
    assert (fgsm == 0.1).all() and (pgd - 0.03).abs().max() < 0.01


def test_an_attack_does_more_harm_than_random_signs_of_its_size(cli, corpus, model):
    flags = "--attack", "random", "--attack", "fgsm", "--attack", "pgd", "--radius", 0.5
    result = cli("evaluate", model, corpus / "test.csv", "--json", *flags).json
    random, fgsm, pgd = (result["under"][f"{kind} 0.5"]["ser"] for kind in ("random", "fgsm", "pgd"))
    assert max(result["ser"], random) <= 0.25 and fgsm > random and pgd >= 0.75


def test_adversarial_training_resists_the_attack(train, cli, corpus, tmp_path):
    errors = []
    for name, radius in (("plain", 0), ("hardened", 0.3)):
        small = "schedule = {batch_frames = 300, consistency = 0, flat_start = 0.2}\nnetwork.width = 48\n"
        train(name, "--steps", 200, config=f"{small}adversary = {{radius = {radius}}}")
        result = cli("evaluate", tmp_path / name, corpus / "train.csv", "--attack", "fgsm", "--radius", 0.3, "--json")
        errors.append(result.json["under"]["fgsm 0.3"]["ser"])
    assert errors[1] < errors[0] - 0.2


def test_private_training_takes_an_adversary_mixed_precision_and_occlusion(train, tmp_path):
    config = 'adversary = {radius = 0.1, steps = 2}\nschedule.precision = "bfloat16"\naugmentation.occlusion = 0.5'
    assert train("m", "--epsilon", 8, "--steps", 1, config=config).code == 0 and read_info(tmp_path / "m").ledger


@pytest.mark.parametrize("shape", [(2, 18, 12), (40, 8), (16, 2)])
def test_occlusion_hides_one_stretch_in_the_given_share_of_recordings(shape):
    torch.manual_seed(0)
    batch = torch.rand(300, 40, *shape) - 0.5
    hidden = (vary(batch.clone(), AugmentationConfig(occlusion=0.5)) == 0).flatten(2).any(2)
    assert hidden.any(1).float().mean() == pytest.approx(0.43, abs=0.12) and hidden.sum(1).max() < 18
    assert (hidden[:, 1:] != hidden[:, :-1]).sum(1).max() <= 2


def test_a_roll_turns_points_and_normals_together_and_jitter_has_its_size():
    clouds = torch.randn(200, 3, 30, 8)
    rolled = vary(clouds.clone(), AugmentationConfig(roll_degrees=10))
    points, normals = (
        (torch.complex(*rolled[..., at : at + 2].unbind(-1)) / torch.complex(*clouds[..., at : at + 2].unbind(-1)))
        for at in (0, 3)
    )
    assert torch.allclose(points, normals, atol=1e-3) and torch.allclose(points.abs(), torch.ones(1), atol=1e-3)
    assert points.angle().rad2deg().std() == pytest.approx(10, rel=0.2)
    assert 30 * (vary(clouds.clone(), AugmentationConfig(jitter_mm=2)) - clouds)[..., :3].std() == pytest.approx(
        2, rel=0.2
    )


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
