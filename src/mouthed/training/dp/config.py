"""The `[private]` table of the training configuration."""

from pydantic import PositiveFloat, PositiveInt

from mouthed.core.config import Strict


class Private(Strict):
    """For --epsilon. None of these may be chosen by looking at the private data."""

    steps: PositiveInt = 80
    epochs: PositiveFloat = 20  # how often each speaker is sampled in the whole run, on average
    speakers_per_step: PositiveFloat = 500  # at most, on average: it bounds the time of a step in a large corpus
    recordings_per_speaker: PositiveInt = 8  # in one step, drawn at random from a speaker who has more
    clip_norm: PositiveFloat = 0.3
    learning_rate: PositiveFloat = 0.007
    # The starts of the names of weights that keep the public model's values. Noise harms each weight that is trained,
    # and the stem alone can follow new faces, accents and devices.
    frozen: tuple[str, ...] = ("encoder.velocity", "encoder.blocks", "decoder", "letters", "parts")
    augment: bool = False  # it lowers the agreement between the speakers' gradients
