"""Model inversion: how much of a recording can be reconstructed from its embeddings?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mouthed.audit.subject import by_speaker, speakers_of
from mouthed.metrics.bootstrap import Estimate, ratio
from mouthed.training.examples import Example
from mouthed.training.models.recognizer import RecognizerNetwork

MATCH_MM = 1.5
_LEARNED, _ATTACKED, _FRAMES = 600, 32, 8  # recordings, recordings, and frames of each
_STEPS = 100


@dataclass(frozen=True)
class ReconstructionQuality:
    recordings: int
    explained: Estimate  # the share of the average face's squared error that is removed
    chamfer_mm: Estimate | None = None  # for a surface: the mean distance to the nearest point, in both directions
    f1: Estimate | None = None  # of the points within `MATCH_MM`


def inversion(
    network: RecognizerNetwork,
    examples: Sequence[Example],
    embeddings: Sequence[np.ndarray],
    truths: Sequence[np.ndarray],
    cell_mm: float | None = None,
) -> dict[str, ReconstructionQuality]:
    """Attack one fold of speakers, having learned from the rest.

    `truths` are all that the front end saw, each [T, ...]. With `cell_mm` they are surfaces: heights [T, H, W] in mm.
    """
    speakers = speakers_of(examples)
    known, attacked = (
        np.flatnonzero(mask).tolist()
        for mask in next(by_speaker(speakers if len(set(speakers)) > 1 else np.arange(len(speakers))))
    )
    known, attacked = (each[:: -(-len(each) // most)] for each, most in ((known, _LEARNED), (attacked, _ATTACKED)))
    surfaces = np.concatenate([_sampled(truths[i]) for i in known])

    def decoded(seen: Sequence[np.ndarray], stolen: Sequence[np.ndarray]) -> np.ndarray:
        decoder = make_pipeline(StandardScaler(), Ridge(alpha=len(surfaces) / 10))
        decoder.fit(np.concatenate(list(map(_with_context, seen))), surfaces)
        return decoder.predict(np.concatenate(list(map(_with_context, stolen))))

    inputs = [examples[i].frames.numpy() for i in known]
    typical = torch.tensor(np.mean([each.mean(0, np.float32) for each in inputs], 0))
    guesses = {
        "average_face": np.tile(surfaces.mean(0), (len(attacked) * _FRAMES, 1)),
        "optimisation": decoded(
            inputs, [_invert_by_gradient_descent(network, embeddings[i], typical) for i in attacked]
        ),
        "decoder": decoded([embeddings[i] for i in known], [embeddings[i] for i in attacked]),
    }
    truth = np.concatenate([_sampled(truths[i]) for i in attacked])
    errors = {name: np.square(guess - truth).reshape(len(attacked), -1).sum(1) for name, guess in guesses.items()}
    average = errors["average_face"] / (unit := errors["average_face"].mean() + 1e-12)
    return {
        name: ReconstructionQuality(
            len(attacked),
            ratio(average - errors[name] / unit, average),
            *(_surface_quality(guess, truth, truths[0].shape[1:], cell_mm) if cell_mm else ()),
        )
        for name, guess in guesses.items()
    }


def _sampled(sequence: np.ndarray) -> np.ndarray:
    return sequence[np.linspace(0, len(sequence) - 1, _FRAMES).astype(int)].reshape(_FRAMES, -1).astype(np.float32)


def _with_context(sequence: np.ndarray) -> np.ndarray:
    """Append the recording's standard deviation over time, which identifies the face, to each sampled frame."""
    spread = sequence.reshape(len(sequence), -1).std(0, np.float32)
    return np.c_[_sampled(sequence), np.tile(spread, (_FRAMES, 1))]


def _invert_by_gradient_descent(
    network: RecognizerNetwork, embeddings: np.ndarray, typical: torch.Tensor
) -> np.ndarray:
    """Return an input that gives these embeddings, with an L2 penalty on its distance from the mean input."""
    change = torch.zeros(1, len(embeddings), *typical.shape, requires_grad=True)
    optimizer, target = torch.optim.Adam([change], 0.05), torch.from_numpy(embeddings)
    no_noise = [torch.zeros(1, len(embeddings), *shape) for shape in network.draws.values()]
    for _ in range(_STEPS):
        misfit = (network.embed(typical + change, *no_noise)[0] - target).square().mean()
        [change.grad] = torch.autograd.grad(misfit + 0.05 * change.square().mean(), [change])
        optimizer.step()
    return (typical + change.detach()[0]).numpy()


def _surface_quality(guesses: np.ndarray, truths: np.ndarray, shape: tuple[int, ...], cell_mm: float) -> list[Estimate]:
    y, x = cell_mm * np.indices(shape).reshape(2, -1)
    figures = []
    for pair in zip(guesses, truths, strict=True):
        guess, truth = (np.c_[x, y, heights] for heights in pair)
        gaps = np.array([KDTree(truth).query(guess)[0], KDTree(guess).query(truth)[0]])
        precision, recall = (gaps < MATCH_MM).mean(1)
        figures.append((gaps.mean(), 2 * precision * recall / (precision + recall + 1e-9)))
    by_recording = np.reshape(figures, (-1, _FRAMES, 2)).mean(1)
    return [ratio(column, np.ones(len(column))) for column in by_recording.T]
