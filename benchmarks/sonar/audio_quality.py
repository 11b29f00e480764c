"""PESQ and STOI after each step of the emitter, and pre-distortion against plain gradient descent.

Needs `pip install pesq`, whose licence keeps it out of the package.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import typer
from pesq import pesq

from benchmarks.common import fastest_ms
from mouthed.core.audio import Audio
from mouthed.sensors.sonar.emitter.demodulation import DemodulationModel, ForwardModel, predistort
from mouthed.sensors.sonar.emitter.emitter import Emission, Emitter
from mouthed.sensors.sonar.emitter.quality import RATE_HZ, listen, quality, reference
from mouthed.sensors.sonar.probe import Sweep, default_probe
from mouthed.sensors.sonar.simulator.corpus import ANGLES_DEG


def scores(
    emission: Emission, speech: list[Audio], real_air: DemodulationModel | None = None, mismatch: float = 0
) -> str:
    """`real_air` and `mismatch` are what the emitter does not know. Every file is heard once."""
    users, found = len(emission.angles_deg), []
    gains = 1 + mismatch * np.random.default_rng(0).normal(0, 0.5**0.5, (emission.channels, 2)).view(complex)[:, 0]
    for first in range(0, len(speech) - users + 1, users):
        played = speech[first : first + users]
        channels = np.concatenate(
            [block for block, _ in Emitter(emission, played).blocks(max(audio.seconds for audio in played))]
        )
        ears = listen(channels / np.abs(channels).max(), replace(emission, air=real_air or emission.air), gains)
        for ear, audio in zip(ears, played, strict=True):
            heard = ear[: round(audio.seconds * RATE_HZ)]
            wanted = reference(audio, len(heard))
            found.append(
                (
                    pesq(RATE_HZ, wanted, heard / heard.std() * wanted.std(), "wb"),
                    quality(heard, wanted).stoi,
                    heard.std(),
                )
            )
    score, stoi, level = np.mean(found, 0)
    return f"{score:.2f} | {stoi:.3f} | {20 * np.log10(level):.0f}"


def steps(users: int) -> dict[str, Emission]:
    probe = default_probe(users)
    full = Emission(probe=probe, angles_deg=ANGLES_DEG[users - 1], allow_audible=True)
    plain = replace(full, modulation="double", nulls=False, equalize=False, steps=0)
    return {
        "double sideband on a sawtooth, 4 kHz in 0.1 s": replace(
            plain, probe=Sweep("sawtooth", 19_000, 23_000, 0.1, probe.shifts_s)
        ),
        "a triangle, 2 kHz in 0.25 s": plain,
        "nulls on the other listeners": replace(plain, nulls=True),
        "upper sideband": replace(full, equalize=False, steps=0),
        "the transducer equalised": replace(full, steps=0),
        "pre-distortion (the default)": full,
        "the default with double sideband": replace(full, modulation="double"),
        "the default with square root": replace(full, modulation="root"),
        "the default under Berktay's law": replace(full, air=DemodulationModel("berktay")),
    }


def gradient_descent(target: np.ndarray, chain: ForwardModel, count: int, rate: float) -> np.ndarray:
    """Gradient descent on the audio's spectrum, through the same chain, on PyTorch's autograd."""
    wanted, audible, carriers, response = map(torch.from_numpy, (target, chain.audible, chain.carriers, chain.response))
    spectra = wanted.clone().requires_grad_()
    for _ in range(count):
        envelope = 1 + torch.fft.ifft(2 * spectra * audible, carriers.shape[1])
        pressure = torch.fft.ifft(torch.fft.fft(carriers * envelope) * response)
        loss = ((torch.fft.rfft(pressure.real**2 + pressure.imag**2) / 2 - wanted) * audible).abs().square().sum()
        spectra = (spectra - rate * torch.autograd.grad(loss, spectra)[0]).detach().requires_grad_()
    return spectra.detach().numpy() * chain.audible


def error_db(audio: np.ndarray, target: np.ndarray, chain: ForwardModel) -> float:
    return 20 * np.log10(np.linalg.norm((chain.heard(audio) - target) * chain.audible) / np.linalg.norm(target))


def time_predistortion(speech: list[Audio]) -> None:
    """Descent gets the best of several step sizes for free, and stops as soon as it is within 1 dB of ours."""
    torch.set_num_threads(1)
    emission = Emission(probe=default_probe(2), angles_deg=ANGLES_DEG[1])
    emitter = Emitter(emission, speech[:2])
    target, chain = emitter.target(emitter.rate_hz), emitter.chain(emitter.rate_hz)
    bare = Emitter(replace(emission, equalize=False), speech[:2]).chain(emitter.rate_hz)
    for count in (1, emission.steps, 4):
        ours_db, ours_ms = (
            error_db(predistort(target, chain, count), target, chain),
            fastest_ms(lambda n=count: predistort(target, chain, n)),
        )
        print(f"{count} of our steps on a block of two beams: error {ours_db:.1f} dB, {ours_ms:.1f} ms")
        for name, through in (("through the bare transducer, as in the paper", bare), ("given our equaliser", chain)):
            for taken in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128):
                with np.errstate(all="ignore"):
                    tried = {
                        rate: error_db(gradient_descent(target, through, taken, rate), target, through)
                        for rate in (0.3, 0.5, 0.7, 0.9)
                    }
                rate = min(tried, key=lambda rate: np.nan_to_num(tried[rate], nan=np.inf))
                if tried[rate] <= ours_db + 1:
                    break
            theirs_ms = fastest_ms(lambda c=through, n=taken, r=rate: gradient_descent(target, c, n, r), 3)
            print(f"  descent {name}: {taken} steps, {tried[rate]:.1f} dB, {theirs_ms / ours_ms:.1f} times as long")


def main(folder: Path) -> None:
    """FOLDER holds at least four files of clean speech."""
    speech = [Audio.open(path) for path in sorted(folder.iterdir())]
    print("| step | two listeners: PESQ | STOI | level (dB) | four: PESQ | STOI | level (dB) |")
    for name in steps(2):
        print(f"| {name} |", *(f"{scores(steps(users)[name], speech)} |" for users in (2, 4)), flush=True)
    unknown: dict[str, dict] = {
        "a transducer with Q 4 at 21.3 kHz": {"real_air": DemodulationModel(quality=4, resonance_hz=21_300)},
        "a flat transducer": {"real_air": DemodulationModel(quality=0)},
        "elements that differ by 1%": {"mismatch": 0.01},
        "elements that differ by 5%": {"mismatch": 0.05},
    }
    for name, truth in unknown.items():
        cells = (f"{scores(steps(users)['pre-distortion (the default)'], speech, **truth)} |" for users in (2, 4))
        print(f"| the default, on {name} |", *cells, flush=True)
    time_predistortion(speech)


if __name__ == "__main__":
    typer.run(main)
