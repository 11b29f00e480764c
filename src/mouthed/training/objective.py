"""Learning words without their times: a flat start, then CTC with label priors.

Plain CTC on a small corpus learns the frequent words and leaves the rare ones blank. Spreading each transcript evenly
over the speech first puts every word near its place, and the priors then stop the blank from taking it back.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from mouthed.text.alphabet import BLANK, PARTS
from mouthed.training.augment.adversarial import perturbed
from mouthed.training.compression.distillation import divergence
from mouthed.training.compression.pruning import gate_cost
from mouthed.training.examples import WORD_OVERHEAD, Batch
from mouthed.training.models.recognizer import Head, RecognizerNetwork
from mouthed.training.models.silentmatch import SilentMatch
from mouthed.training.plan import TrainingPlan

Network = RecognizerNetwork | SilentMatch


def training_loss(network: Network, batch: Batch, plan: TrainingPlan, done: float) -> tuple[Tensor, list[Tensor]]:
    """Return all that the recipe asks to be made small, and each head's mean prediction, which its prior follows."""

    def loss(batch: Batch) -> tuple[Tensor, list[Tensor]]:
        with torch.autocast(plan.device.type, torch.bfloat16, plan.mixed_precision):
            if isinstance(network, SilentMatch):
                return _window_loss(network, batch, plan), []
            return _recognition_loss(network, batch, plan, done)

    if (adversary := plan.recipe.adversary).radius and done >= plan.flat_start:
        clean = batch.features
        hard = perturbed(
            clean, lambda tried: loss(replace(batch, features=tried))[0], adversary.radius, adversary.steps
        )
        attacked = torch.rand(len(clean), *[1] * (clean.ndim - 1), device=clean.device) < adversary.share
        batch = replace(batch, features=torch.where(attacked, hard, clean))
    fit, usage = loss(batch)
    return fit + gate_cost(network, plan.recipe.pruning, done), usage


def _recognition_loss(
    network: RecognizerNetwork, batch: Batch, plan: TrainingPlan, done: float
) -> tuple[Tensor, list[Tensor]]:
    alphabet, schedule, flat = plan.alphabet, plan.recipe.schedule, done < plan.flat_start
    embeddings, distilling = network.embed(batch.features), plan.recipe.distillation
    words = [alphabet.split(text) for text in batch.texts]
    letters = [[letter for word in said for letter in alphabet.letters(word)] for said in words]
    # At a flat start a longer word gets more time; CTC needs each part just once.
    parts = [
        [p for w in said for p in alphabet.parts(w) for _ in range(len(w) + WORD_OVERHEAD if flat else 1)]
        for said in words
    ]
    taught = plan.teacher.targets(batch.features, distilling.temperature) if plan.teacher else []
    loss, usage = plan.recipe.network.noise.stability * network.instability(batch.features), []
    heads = (network.letters, letters, schedule.letter_weight), (network.parts, parts, 1.0)
    for index, (head, targets, weight) in enumerate(heads):
        log_probs = head(embeddings)
        usage.append(log_probs.detach().exp().mean((0, 1)))
        fit = _flat_loss(log_probs, targets, batch.position) if flat else _ctc_loss(head, log_probs, targets)
        if schedule.consistency and not flat:
            other_view = log_probs.detach().roll(len(log_probs) // 2, 0).exp()
            fit = fit - schedule.consistency * (other_view * log_probs).sum(-1).mean()
        if taught:
            fit = fit + distilling.weight * divergence(
                head.over_prior(log_probs), taught[index], distilling.temperature
            )
        loss = loss + weight * fit
    return loss, usage


def _window_loss(network: SilentMatch, batch: Batch, plan: TrainingPlan) -> Tensor:
    """Return the cross-entropy of each window's word. Words are spread over the speech, as at a flat start."""
    alphabet = plan.alphabet
    classes = [
        [(alphabet.parts(w).stop - 1) // PARTS for w in alphabet.split(text) for _ in range(len(w) + WORD_OVERHEAD)]
        for text in batch.texts
    ]
    log_probs = network.words(network.embed(batch.features)).float().log_softmax(-1)
    return _flat_loss(log_probs, classes, batch.position[:, network.centres(batch.position)])


def _flat_loss(log_probs: Tensor, targets: list[list[int]], position: Tensor) -> Tensor:
    position = position.repeat_interleave(log_probs.shape[1] // position.shape[1], 1)
    labels = [
        torch.tensor([BLANK, *units, BLANK])[(along * len(units) + 1).clamp(0, len(units) + 1).long()]
        for units, along in zip(targets, position, strict=True)
    ]
    return functional.nll_loss(log_probs.flatten(0, 1), torch.cat(labels).to(log_probs.device))


def _ctc_loss(head: Head, log_probs: Tensor, targets: list[list[int]]) -> Tensor:
    batch, frames, _ = log_probs.shape
    scores = head.over_prior(log_probs)
    # PyTorch's gradient is right only for scores that sum to one, so their total is taken out and added back.
    totals = scores.logsumexp(-1, keepdim=True)
    losses = functional.ctc_loss(
        (scores - totals).transpose(0, 1),
        torch.tensor([unit for units in targets for unit in units], dtype=torch.long, device=scores.device),
        torch.full((batch,), frames),
        torch.tensor(list(map(len, targets))),
        reduction="none",
        zero_infinity=True,  # a transcript with more units than frames
    )
    return (losses - totals.sum((1, 2)) * (losses > 0)).mean() / frames
