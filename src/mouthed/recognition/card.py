"""The model card. It holds counts and settings, and none of the user's own text."""

import math
from collections.abc import Iterator
from pathlib import Path
from textwrap import fill

from mouthed.core.model import TAUGHT, WEIGHTS, write_model
from mouthed.recognition.metadata import GRAPH, RecognizerInfo, graph_path


def write_beside(original: Path, out: Path, info: RecognizerInfo, taught: bytes | None = None) -> None:
    """Write a model with the network of the one in `original`, and with new metadata and a card to match."""
    graphs, weights = {GRAPH: graph_path(original).read_bytes()}, (original / WEIGHTS).read_bytes()
    write_model(out, info, graphs, weights, model_card(info), taught)


def model_card(info: RecognizerInfo) -> str:
    table = "\n".join(f"| {name} | {value} |" for name, value in _facts(info))
    limits = "Expect more errors on people, devices and words that it was not trained on."
    if info.training.simulated:
        limits += " It has only seen simulated recordings: train it on real ones before you rely on it."
    limits += f" {info.training.credit}" if info.training.credit else ""
    use = use_notices(info) or ["Reading a recording has no guarantee of its own."]
    prose = (limits, "## Privacy", *_training_promise(info), *use)
    head = f"# A mouthed lip-reading model\n\n    mouthed transcribe THIS_FOLDER RECORDING\n\n| | |\n|---|---|\n{table}"
    return "\n\n".join([head, *(fill(paragraph, 120) for paragraph in prose)]) + "\n"


def rounded_up(epsilon: float) -> str:
    return f"{math.ceil(epsilon * 100 - 1e-9) / 100:g}"


def use_notices(info: RecognizerInfo) -> list[str]:
    """Return what anyone who reads a recording with this model should know about its randomness."""
    return [*_noise_notices(info), *_command_notices(info)]


def _noise_notices(info: RecognizerInfo) -> Iterator[str]:
    if noise := info.inference.noise:
        # Features are computed from the noisy points, so the smaller epsilon covers all that comes out.
        epsilon = min(stage.epsilon for stage in noise.stages.values())
        yield (
            f"This model adds noise to {' and '.join(noise.stages)}. One reading of one utterance has epsilon "
            f"{rounded_up(epsilon)} at delta {noise.delta:g}. That adds up over readings, does not hide the "
            "length, and does not protect the training data."
        )
        if noise.guesses:
            yield "Under this much noise the model can only guess. Its text does not tell what was said."


def _facts(info: RecognizerInfo) -> Iterator[tuple[str, str]]:
    run = info.training
    yield "Sensor", f"{info.sensor}, front end version {info.front_end_version}"
    yield "Parameters", f"{run.parameters:,}"
    if kinds := info.inference.kinds:
        yield "Reads", " and ".join(kinds)
    if info.front_end.get("audio"):
        yield "Audio", "needed beside the lips" if info.front_end.get("lips", 1) else "all that it reads"
    if info.recipe.get("export", {}).get("int8"):
        yield "Graph", "8-bit integers, without calibration; validation was of the weights before that"
    yield "Started from", (run.started_from or "random weights") + ", with a teacher" * run.distilled
    if run.recordings is not None:
        people = "simulated " if run.simulated else "" if run.credit else "recorded "
        yield "Trained on", f"{run.recordings} recordings of {run.speakers or 'unnamed'} {people}speakers"
        yield "Training", f"{run.steps:,} steps, {run.minutes} minutes, {run.device}"
        yield "Validation WER", "nothing was held out" if run.valid_wer is None else f"{run.valid_wer:.1%}"
    for number, spend in enumerate(info.ledger.spends if info.ledger else (), 1):
        noise = f"sampling rate {spend.sampling_rate:.4g}, noise multiplier {spend.noise_multiplier:.4g}"
        yield f"Private run {number}", f"at most {spend.steps:,} steps, {noise}"
    yield "Units", f"{len(info.inference.characters)} characters, {len(info.inference.words)} whole words"
    if taught := info.inference.taught:
        yield "Answers with", f"{len(set(taught.phrases))} taught phrases, from {len(taught.phrases)} examples"
    else:
        kind = "command head" if info.inference.head else info.inference.language.kind
        yield "Decodes under", f"its own {kind}"


def _training_promise(info: RecognizerInfo) -> Iterator[str]:
    if info.inference.taught:
        yield f"`{TAUGHT}` holds the motion of every taught example. It is biometric data."
    if ledger := info.ledger:
        yield (
            f"**Differentially private for each speaker, with epsilon {rounded_up(ledger.epsilon)} and delta "
            f"{ledger.delta:g}.** Adding or removing all the recordings of one speaker changes the chance of any "
            "model folder by at most a factor of e^epsilon, plus delta. That covers the private runs above together."
        )
        yield (
            f"Not covered: the number of speakers ({ledger.speakers}), the grammar and the settings, which are public; "
            "the data behind the model that private training started from (`--from`); and other models trained on "
            "the same people, whose budgets add to this one. Training it further without `--epsilon` voids the claim."
        )
        if info.training.recordings is not None:
            yield (
                "The guarantee is its teacher's. The recordings that it was distilled on were simulated or marked as "
                "public, and are not covered."
            )
    else:
        yield (
            "**Nothing is guaranteed for the training data.** This model was last fitted without speaker-level "
            "differential privacy, which also voids any earlier claim. It may reveal its recordings, and the data "
            "behind a model that it started from (`--from`) is not covered either. `model.json` holds words and "
            "phrases of the transcripts, and fingerprints of the recordings and of the speakers' names, against which "
            "a guess can be checked. Share this folder only as widely as you would share those recordings."
        )


def _command_notices(info: RecognizerInfo) -> Iterator[str]:
    if not (head := info.inference.head):
        return
    from mouthed.privacy.mechanisms import RandomizedResponse

    for epsilon, what in (
        (head.label_epsilon, "label that the command head learned from"),
        (head.answer_epsilon, "answer"),
    ):
        if epsilon:
            kept = RandomizedResponse(epsilon, len(head.commands)).kept
            yield (
                f"Each {what} goes through randomised response with epsilon {epsilon:g}, and is left unchanged "
                f"{kept:.1%} of the time. That hides which command it was, once; it does not hide the movement itself."
            )
    if head.guesses:
        yield "With this much randomising the model can only guess. Its answers do not tell what was said."
