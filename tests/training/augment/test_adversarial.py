"""Adversaries and synthetic data."""

import numpy as np
import torch

from mouthed.recognition.metadata import read_info
from mouthed.training.augment.adversarial import perturbed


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
        small = "schedule = {batch_frames = 300, consistency = 0, flat_start = 0.6}\nnetwork.width = 48\n"
        small += "augmentation.tempo = [1, 1]\n"  # 200 steps are too few for both that and an adversary
        train(name, "--steps", 200, config=f"{small}adversary = {{radius = {radius}}}")
        result = cli("evaluate", tmp_path / name, corpus / "train.csv", "--attack", "pgd", "--radius", 0.3, "--json")
        errors.append(result.json["under"]["pgd 0.3"]["ser"])
    assert errors[1] < errors[0] - 0.2


def test_private_training_takes_an_adversary_mixed_precision_and_occlusion(train, tmp_path):
    config = 'adversary = {radius = 0.1, steps = 2}\nschedule.precision = "bfloat16"\naugmentation.occlusion = 0.5'
    assert train("m", "--epsilon", 8, "--steps", 1, config=config).code == 0 and read_info(tmp_path / "m").ledger
