"""Recognition, as a task for the training loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mouthed.nets.recognizer import RecognizerNetwork
from mouthed.scoring.errors import Outcome
from mouthed.text.alphabet import Alphabet
from mouthed.text.decoder import Decoder
from mouthed.training.examples import Batch, Example, epoch, make_batch
from mouthed.training.objective import recognition_loss
from mouthed.training.recipe import Recipe

REJOIN_AT = 0.7


@dataclass(frozen=True)
class Recognition:
    train: Sequence[Example]
    valid: Sequence[Example]
    rejoin: bool  # `valid` was taken from the training manifest, and goes back to it for the end of the run
    alphabet: Alphabet
    decoder: Decoder
    recipe: Recipe
    device: torch.device

    def epoch(self, done: float) -> Iterator[Batch]:
        examples = [*self.train, *self.valid] if self._rejoined(done) else self.train
        for group in epoch(examples, self.recipe.schedule.batch_frames):
            yield make_batch(group, self.recipe.augmentation, self.device, 2 if self.recipe.schedule.consistency else 1)

    def loss(self, network: RecognizerNetwork, batch: Batch, done: float) -> Tensor:
        schedule = self.recipe.schedule
        return recognition_loss(network, batch, self.alphabet, schedule, flat=done < schedule.flat_start)

    def validate(self, network: RecognizerNetwork, done: float) -> np.ndarray | None:
        if not self.valid or self._rejoined(done):
            return None
        counts = []
        for example in self.valid:
            log_probs = network(example.frames[None].to(self.device, torch.float32))[0][0].cpu().numpy()
            counts.append(Outcome("", example.row.text, self.decoder.decode(log_probs).text).counts[0])
        return np.array(counts)

    def _rejoined(self, done: float) -> bool:
        return self.rejoin and done >= REJOIN_AT
