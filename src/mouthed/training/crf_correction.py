"""Fitting the CRF that marks a window classifier's wrong words."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pycrfsuite
import torch
from torch import nn

from mouthed.metrics.error_rates import Outcome
from mouthed.recognition.metadata import WindowSettings
from mouthed.text.ngrams import estimate_arpa
from mouthed.text.window_decoder import RIGHT, WRONG, WindowDecoder
from mouthed.training.examples import Example, make_batch
from mouthed.training.models.config import Windows
from mouthed.training.plan import TrainingPlan

_EXAMPLES = 300


@torch.no_grad()
def fit_correction(
    network: nn.Module, plan: TrainingPlan, windows: Windows, examples: Sequence[Example]
) -> WindowSettings:
    """Return what a `WindowDecoder` needs. The CRF learns from augmented recordings, on which the network errs."""
    spoken, split = [example for example in examples if example.row.text], plan.alphabet.split
    word_s = np.median([np.ptp(example.speech) / len(split(example.row.text)) for example in spoken]) / plan.rate_hz
    settings: dict[str, Any] = {"hop_s": windows.hop_frames / plan.rate_hz, "word_s": round(float(word_s), 3)}
    arpa = estimate_arpa(" ".join(split(example.row.text)) for example in spoken)
    decoder, trainer = WindowDecoder(plan.alphabet, plan.frame_s, arpa, **settings), pycrfsuite.Trainer(verbose=False)
    for example in spoken[:_EXAMPLES]:
        features = make_batch([example], plan, plan.recipe.augmentation).features
        guesses = decoder.guesses(network(features)[0][0].cpu().numpy())
        pairs = Outcome("", example.row.text, " ".join(decoder.words(guesses))).alignment()
        trainer.append(decoder.features(guesses), [RIGHT if said == read else WRONG for said, read in pairs if read])
    trainer.set_params({"c2": 1.0, "max_iterations": 100, "feature.minfreq": -1e9})
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(path := str(Path(folder) / "crf"))
        tagger = pycrfsuite.Tagger()
        with tagger.open(path):
            learned = tagger.info()
    weights = learned.state_features | learned.transitions
    return WindowSettings(**settings, crf={":".join(key): weight for key, weight in weights.items()})
