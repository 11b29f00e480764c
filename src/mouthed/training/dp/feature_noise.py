"""Setting up the depth paper's noise: clip norms from public recordings, and refusing noise that leaves no words."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from mouthed.core.errors import MouthedError
from mouthed.core.progress import ProgressCallback
from mouthed.data.manifest import Row
from mouthed.recognition.metadata import NoiseSettings, NoiseStage, read_info
from mouthed.sensors.base import Hints
from mouthed.sensors.registry import ModelName
from mouthed.training.examples import load_examples
from mouthed.training.models.config import Noise
from mouthed.training.models.recognizer import RecognizerNetwork
from mouthed.training.plan import TrainingPlan

_UNCLIPPED = 0.98
_GUESSING_WER = 0.7


@torch.no_grad()
def clip_norms(model: ModelName, public: Sequence[Row], hints: Hints, progress: ProgressCallback) -> dict[str, float]:
    """Return, for each stage, the norm that 98% of the public recordings stay within."""
    plan = TrainingPlan.of_model(read_info(model), model)
    examples = load_examples(public, plan.front_end, replace(hints, sensor=plan.sensor), progress)
    if not isinstance(network := plan.network(examples[0].frame_shape), RecognizerNetwork):
        raise MouthedError(f"{model}: SilentMatch takes no noise. Use the default preset.")
    encoder = network.eval().encoder
    points = (example.frames[None].float() for example in examples)
    norms = np.quantile([(float(each.norm()), float(encoder(each).norm())) for each in points], _UNCLIPPED, axis=0)
    return dict(zip(("points", "features"), norms.round(1).tolist(), strict=True))


def refuse_guessing(noise: Noise, rows: Sequence[Row]) -> None:
    needed = math.log2(max(len({row.text for row in rows}), 2))
    for stage, mechanism in noise.mechanisms().items():
        if mechanism.bits < needed and not noise.allow_guessing:
            raise MouthedError(
                f"noise on {stage} at epsilon {mechanism.epsilon(noise.delta):.3g} lets at most {mechanism.bits:.2g} "
                f"bits of an utterance through, and telling these transcripts apart takes {needed:.1f}: the model "
                "could only guess. Use less noise, or set network.noise.allow_guessing to measure that."
            )


def describe_noise(noise: Noise, valid_wer: float | None) -> NoiseSettings | None:
    """Return what inference and the card need to know."""
    stages = {
        stage: NoiseStage(each.clip_norm, each.sigma, each.epsilon(noise.delta))
        for stage, each in noise.mechanisms().items()
    }
    guesses = noise.allow_guessing if valid_wer is None else valid_wer >= _GUESSING_WER
    return NoiseSettings(stages, noise.delta, guesses) if stages else None
