"""Learning words without their times: a flat start, then CTC with label priors.

Plain CTC on a small corpus learns the frequent words and leaves the rare ones blank. Spreading each transcript evenly
over the speech first puts every word near its place, and the priors then stop the blank from taking it back.
"""

import torch
from torch import Tensor
from torch.nn import functional

from mouthed.nets.recognizer import Head, RecognizerNetwork
from mouthed.nets.silentmatch import SilentMatch
from mouthed.text.alphabet import BLANK, PARTS
from mouthed.training.examples import WORD_OVERHEAD, Batch
from mouthed.training.plan import Plan

_PRIOR_RATE = 0.05


def recognition_loss(network: RecognizerNetwork, batch: Batch, plan: Plan, done: float, learn_priors: bool) -> Tensor:
    """Return the loss for each frame. `learn_priors` moves each head's prior toward what it predicts."""
    alphabet, schedule, flat = plan.alphabet, plan.recipe.schedule, done < plan.flat_start
    embeddings = network.embed(batch.features)
    words = [text.split() for text in batch.texts]
    letters = [[letter for word in said for letter in alphabet.letters(word)] for said in words]
    # At a flat start a longer word gets more time; CTC needs each part just once.
    parts = [
        [p for w in said for p in alphabet.parts(w) for _ in range(len(w) + WORD_OVERHEAD if flat else 1)]
        for said in words
    ]
    loss = plan.recipe.network.noise.stability * network.instability(batch.features)
    for head, targets, weight in ((network.letters, letters, schedule.letter_weight), (network.parts, parts, 1.0)):
        log_probs = head(embeddings)
        if learn_priors:
            head.prior.lerp_(log_probs.detach().exp().mean((0, 1)), _PRIOR_RATE)
        fit = _flat_loss(log_probs, targets, batch.progress) if flat else _ctc_loss(head, log_probs, targets)
        if schedule.consistency and not flat:
            other_view = log_probs.detach().roll(len(log_probs) // 2, 0).exp()
            fit = fit - schedule.consistency * (other_view * log_probs).sum(-1).mean()
        loss = loss + weight * fit
    return loss


def window_loss(network: SilentMatch, batch: Batch, plan: Plan) -> Tensor:
    """Return the cross-entropy of each window's word. Words are spread over the speech, as at a flat start."""
    classes = [
        [(plan.alphabet.parts(w).stop - 1) // PARTS for w in text.split() for _ in range(len(w) + WORD_OVERHEAD)]
        for text in batch.texts
    ]
    log_probs = network.words(network.embed(batch.features)).log_softmax(-1)
    return _flat_loss(log_probs, classes, batch.progress[:, network.centres(batch.progress)])


def _flat_loss(log_probs: Tensor, targets: list[list[int]], progress: Tensor) -> Tensor:
    progress = progress.repeat_interleave(log_probs.shape[1] // progress.shape[1], 1)
    labels = [
        torch.tensor([BLANK, *units, BLANK])[(along * len(units) + 1).clamp(0, len(units) + 1).long()]
        for units, along in zip(targets, progress, strict=True)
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
