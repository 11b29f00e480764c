"""Train starter:sonar, while the other cores simulate ever more people for it.

python -m tools.train_sonar_starter OUT --minutes 15 [--start-from MODEL]

`mouthed train` reads a fixed corpus, and varies each recording by itself. This takes new rooms as they come, holds all
features on the training device, and varies a whole batch there, which keeps a GPU busy too.
"""

import multiprocessing
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import typer
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import get_ema_multi_avg_fn

from mouthed.core.errors import NoSignalError
from mouthed.core.files import scratch_folder
from mouthed.core.model import WEIGHTS, TrainingInfo, write_model
from mouthed.core.parallel import cores
from mouthed.core.provenance import Provenance
from mouthed.data.manifest import Row
from mouthed.data.provenance import uses_of
from mouthed.recognition.card import model_card
from mouthed.recognition.metadata import GRAPH, read_info
from mouthed.sensors.registry import locate
from mouthed.sensors.sonar.frontend import RATE_HZ, SAMPLES
from mouthed.sensors.sonar.sensor import SENSOR
from mouthed.sensors.sonar.simulator.corpus import Scene
from mouthed.text.alphabet import BLANK
from mouthed.text.confidence import fit_calibration
from mouthed.training.config import TrainingConfig, make_recipe, preset
from mouthed.training.examples import Example as Stored
from mouthed.training.export import export_recognizer, library_versions
from mouthed.training.models.recognizer import RecognizerNetwork
from mouthed.training.models.temporal import cpu_has_bfloat16
from mouthed.training.plan import TrainingPlan
from mouthed.training.recognition import word_errors
from tools.muon import Muon
from tools.sonar_scenes import Turn, draw_scene, person, simulated_turn

# Trained on the times of the words alone, the blank needs less holding back than under CTC.
RECIPE = make_recipe(preset(SENSOR, "large"), {"network": {"prior_power": 0.1}})
INFERENCE = read_info("starter:sonar").inference
ALPHABET = INFERENCE.alphabet
_OTHER, _PLAYING = 0.25, 0.3  # the shares of the turns without speech, and of the scenes with audio
_RESTS_S = 0.4, 1.8  # around the words. With always the same, a network learns when the first word is due.
_SHARD, _ENOUGH_TO_START, _LONGEST_FRAMES = 400, 2000, 200
_FRAME_SHAPE, _VALID = (SAMPLES, 3), 600
_LOOKED_AT = 5000  # examples, among which those of a batch are chosen
_BATCH_FRAMES = {"cpu": 2000, "cuda": 14_000}


@dataclass(frozen=True)
class Example:
    frames: np.ndarray  # [T, SAMPLES, 3]
    text: str
    times_s: Sequence[float]

    def labels(self) -> np.ndarray:
        """Return the letter and the word part [T * 4, 2], four times a frame. A word's units share its time."""
        labels, times_s = (
            np.full((4 * len(self.frames), 2), BLANK),
            (np.arange(4 * len(self.frames)) + 0.5) / (4 * RATE_HZ),
        )
        for word, start_s, end_s in zip(self.text.split(), self.times_s, self.times_s[1:], strict=False):
            during = (times_s >= start_s) & (times_s < end_s)
            along = (times_s[during] - start_s) / (end_s - start_s)
            for head, units in enumerate((ALPHABET.letters(word), ALPHABET.parts(word))):
                labels[during, head] = np.array(units)[(along * len(units)).astype(int)]
        return labels


def heard(scene: Scene, turns: Sequence[Turn], rng: np.random.Generator) -> Iterator[Example]:
    clip = scene.hear([turn.face for turn in turns], [rng] * len(turns))
    for beam, turn in enumerate(turns):
        with suppress(NoSignalError):
            yield Example(SENSOR.features(clip.on_beam(beam), RECIPE.front_end).frames, turn.text, turn.times_s)


def examples_of(least: int, rng: np.random.Generator) -> list[Example]:
    examples: list[Example] = []
    while len(examples) < least:
        scene, rest_s = draw_scene(rng, _PLAYING), rng.uniform(*_RESTS_S)
        examples += heard(scene, [simulated_turn(person(rng), rng, _OTHER, rest_s) for _ in scene.angles_deg], rng)
    return examples


def simulate(folder: Path, seed: int) -> None:
    """Write shards of examples until the process is ended."""
    rng = np.random.default_rng([1_000_003, seed])
    for shard in count():
        examples = examples_of(_SHARD, rng)
        np.savez(
            draft := folder / f"{seed}.npz",
            samples=np.concatenate([each.frames.reshape(-1, 3) for each in examples]).astype(np.float16),
            labels=np.concatenate([each.labels() for each in examples]).astype(np.uint8),
            spans=[
                (len(each.frames), *(np.take(each.times_s, [0, -1]) * RATE_HZ if each.text else (0, 0)))
                for each in examples
            ],
            texts=[each.text for each in examples],
        )
        draft.rename(folder / f"{seed}-{shard}.shard")


class Pool:
    """All the examples so far, on one device."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self._folder, self._device, self._read = folder, device, set[Path]()
        self._samples, self._labels = (
            torch.empty(0, 3, dtype=torch.half, device=device),
            torch.empty(0, 2, dtype=torch.uint8, device=device),
        )
        self._spans, self.texts = np.empty((0, 3)), list[str]()

    def refresh(self) -> None:
        if not (new := sorted(set(self._folder.glob("*.shard")) - self._read)):
            return
        shards, self._read = [dict(np.load(path)) for path in new], self._read | set(new)
        self._samples, self._labels = (
            torch.cat([held, *(torch.from_numpy(shard[name]).to(self._device) for shard in shards)])
            for held, name in ((self._samples, "samples"), (self._labels, "labels"))
        )
        self._spans = np.concatenate([self._spans, *(shard["spans"] for shard in shards)])
        self.texts += [str(text) for shard in shards for text in shard["texts"]]
        self._firsts = np.cumsum(self._spans[:, 0]) - self._spans[:, 0]

    def batch(self, rng: np.random.Generator) -> tuple[Tensor, Tensor, list[str]]:
        """Return features [B, T, SAMPLES, 3] of about one length, their labels [B, T * 2, 2], and their texts."""
        some = rng.integers(len(self._spans), size=_LOOKED_AT)
        frames, first, last = self._spans[some].T
        spoken = last - first
        length = int(
            min(16 * ((1.12 * rng.choice(spoken[spoken > 0]) + 10 + rng.exponential(24)) // 16 + 1), _LONGEST_FRAMES)
        )
        fitting = np.flatnonzero((1.12 * spoken + 6 < length) & ((spoken > 0.7 * length - 45) | (spoken == 0)))
        silent = spoken[fitting] == 0
        odds = np.where(silent, _OTHER / (silent.sum() + 1), (1 - _OTHER) / ((~silent).sum() + 1))
        chosen = some[rng.choice(fitting, _BATCH_FRAMES[self._device.type] // length, p=odds / odds.sum())]
        frames, first, last = self._spans[chosen].T
        paces = rng.uniform(0.9, 1.1, len(chosen))
        earliest, latest = np.where(
            last > 0, [last + 3 - paces * length, first - 3], [0 * last, frames - paces * length]
        )
        starts = earliest + (latest - earliest) * rng.random(len(chosen))
        table = torch.from_numpy(np.stack([paces, starts, frames, self._firsts[chosen]])).to(self._device)[..., None]
        places = table[1] * SAMPLES + table[0] * torch.arange(length * SAMPLES, device=self._device)
        inside = (places >= 0) & (places < table[2] * SAMPLES - 1)
        places = places * inside + table[3] * SAMPLES
        samples = torch.lerp(
            self._samples[places.long()].float(),
            self._samples[places.long() + 1].float(),
            places.frac().float()[..., None],
        )
        labels = self._labels[places[:, 4::8].long() // 4].long() * inside[:, 4::8, None]
        return (
            (torch.cat([varied(samples[..., :2].contiguous()), samples[..., 2:]], 2) * inside[..., None]).unflatten(
                1, (length, SAMPLES)
            ),
            labels,
            [self.texts[i] for i in chosen],
        )


def varied(samples: Tensor) -> Tensor:
    """Vary echoes [B, N, 2] in level and phase, and add noise and a little of another."""
    size, count, _ = samples.shape
    echoes = torch.view_as_complex(samples)[..., None]

    def normal(*shape: int) -> Tensor:
        return torch.randn(size, *shape, device=samples.device)

    def wander(every: int, channels: int = 1) -> Tensor:
        return functional.interpolate(normal(channels, count // every + 2), count, mode="linear").transpose(1, 2)

    noise = torch.view_as_complex(wander(4, 2).contiguous())[..., None]
    echoes = (
        echoes
        + 0.05 * normal(1, 1) * noise
        + 0.05 * torch.complex(normal(1, 1), normal(1, 1)) * echoes.roll(1, 0).flip(1)
    )
    gains = torch.polar((0.2 * normal(1, 1) + 0.1 * wander(160)).exp(), 0.6 * normal(1, 1) + 0.08 * wander(64))
    return torch.view_as_real(echoes * gains).flatten(2)


def loss_of(network: RecognizerNetwork, features: Tensor, labels: Tensor) -> Tensor:
    """Return the cross-entropy of each frame against the true times of the words. The heads' priors follow along."""
    with torch.autocast(features.device.type, torch.bfloat16, features.is_cuda or cpu_has_bfloat16()):
        embeddings = network.embed(features)
        letters, parts = network.letters(embeddings), network.parts(embeddings)
    for head, log_probs in (network.letters, letters), (network.parts, parts):
        head.prior.lerp_(log_probs.detach().exp().mean((0, 1)), 0.02)
    # A frame spans two labels, and is trained on both.
    on_parts = -parts.gather(2, labels[..., 1].unflatten(1, (-1, 2))).mean()
    return on_parts - 0.3 * letters.gather(2, labels[..., :1]).mean()


def fit(network: RecognizerNetwork, pool: Pool, seconds: float, learning_rate: float) -> tuple[RecognizerNetwork, int]:
    """Return the exponential moving average of the weights, and the number of steps."""
    average, rng, began = deepcopy(network).eval(), np.random.default_rng(0), time.monotonic()
    optimizer = Muon(network.parameters())
    trained, averaged = (list(each.state_dict().values()) for each in (network, average))
    for step in count(1):
        if (done := (time.monotonic() - began) / seconds) >= 1:
            break
        features, labels, _ = pool.batch(rng)
        network.zero_grad()
        (loss := loss_of(network, features, labels)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimizer.step(learning_rate * min(step / 200, 1, 1.6 * (1 - done)))
        get_ema_multi_avg_fn(min(0.997, 1 - 10 / (9 + step)))(averaged, trained, None)
        if step % 250 == 0:
            pool.refresh()
            print(f"step {step}, {done:.0%}: loss {loss.item():.3f}, {len(pool.texts)} examples", flush=True)
    return average, step


def new_network(recipe: TrainingConfig, start_from: str | None) -> RecognizerNetwork:
    network = RecognizerNetwork(recipe.network, _FRAME_SHAPE, ALPHABET.sizes)
    if start_from:
        network.load_state_dict(network.state_dict() | safetensors.torch.load_file(locate(start_from) / WEIGHTS))
    return network


def write_starter(out: Path, network: RecognizerNetwork, recipe: TrainingConfig, facts: TrainingInfo) -> None:
    """Calibrate the confidence on new people, and write the model. `facts` are of this run alone."""
    base = read_info("starter:sonar")
    plan = TrainingPlan(SENSOR, recipe, ALPHABET, INFERENCE.language, None, torch.device("cpu"))
    valid = [
        Stored(Row(Path(), each.text), "", each.frames, ()) for each in examples_of(_VALID, np.random.default_rng(0))
    ]
    counts = word_errors(network.cpu().eval(), plan, valid)
    info = replace(
        base,
        front_end={**base.front_end, **recipe.front_end},
        inference=replace(base.inference, calibration=fit_calibration(counts.tolist())),
        recipe=recipe.model_dump(),
        training=replace(
            facts, parameters=sum(each.numel() for each in network.parameters()), simulated=True,
            versions=library_versions(),
            valid_wer=float(counts[:, 0].sum() / counts[:, 1].sum()),
        ),
        provenance=Provenance().grown(uses_of("train", [(Row(Path(), columns={"source": "simulated"}), None)])),
    )  # fmt: skip
    weights = safetensors.torch.save({name: each.contiguous() for name, each in network.state_dict().items()})
    write_model(out, info, {GRAPH: export_recognizer(network, _FRAME_SHAPE)}, weights, model_card(info))


def main(out: Path, minutes: float = 15, learning_rate: float = 0.002, start_from: str | None = None) -> None:
    """START_FROM is a model that this has written. Without one, the network is that of the preset `large`."""
    device, workers = torch.device("cuda" if torch.cuda.is_available() else "cpu"), max(cores() - 1, 1)
    recipe = make_recipe(read_info(start_from).recipe, {"front_end": RECIPE.front_end}) if start_from else RECIPE
    with scratch_folder() as folder, multiprocessing.get_context("spawn").Pool(workers) as simulators:
        simulators.starmap_async(simulate, [(folder, time.time_ns() + worker) for worker in range(workers)], 1)
        pool = Pool(folder, device)
        while len(pool.texts) < _ENOUGH_TO_START:
            time.sleep(1)
            pool.refresh()
        network, steps = fit(new_network(recipe, start_from).to(device), pool, 60 * minutes, learning_rate)
    origin = start_from and "a model of simulated people alone"
    facts = {"device": device.type, "recordings": len(pool.texts), "steps": steps, "minutes": minutes}
    write_starter(out, network, recipe, TrainingInfo(parameters=0, started_from=origin, **facts))


if __name__ == "__main__":
    typer.run(main)
