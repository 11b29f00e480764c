"""The model card. It holds counts and settings, and none of the user's own text."""

import math
from collections.abc import Iterator
from pathlib import Path
from textwrap import fill

from mouthed.core.model import TAUGHT, WEIGHTS, write_model
from mouthed.core.provenance import UNKNOWN, DataUse, Provenance
from mouthed.recognition.metadata import GRAPH, RecognizerInfo, graph_path

_ACTIONS = {"train": "Trained", "distill": "Distilled", "teach": "Taught", "head": "Head fitted"}


def write_beside(original: Path, out: Path, info: RecognizerInfo, taught: bytes | None = None) -> None:
    """Write a model with the network of the one in `original`, and with new metadata and a card to match."""
    graphs, weights = {GRAPH: graph_path(original).read_bytes()}, (original / WEIGHTS).read_bytes()
    write_model(out, info, graphs, weights, model_card(info), taught)


def model_card(info: RecognizerInfo) -> str:
    table = "\n".join(f"| {name} | {value} |" for name, value in _facts(info))
    limits = "Expect more errors on people, devices and words that it was not trained on."
    if info.provenance.simulated:
        limits += " It has only seen simulated recordings: train it on real ones before you rely on it."
    limits += f" {info.training.credit}" if info.training.credit else ""
    use = use_notices(info) or ["Reading a recording has no guarantee of its own."]
    history = "\n".join(f"{number}. {_described(each)}" for number, each in enumerate(info.provenance.uses, 1))
    promises = (fill(paragraph, 120) for paragraph in (*_training_promise(info), *use))
    head = f"# A mouthed lip-reading model\n\n    mouthed transcribe THIS_FOLDER RECORDING\n\n| | |\n|---|---|\n{table}"
    return "\n\n".join([head, fill(limits, 120), "## Data that it has seen", history, "## Privacy", *promises]) + "\n"


def summary(info: RecognizerInfo) -> str:
    """Return the outcome of a training run in a few words."""
    if ledger := info.ledger:
        return f"private for each speaker, with epsilon {rounded_up(ledger.epsilon)} at delta {ledger.delta:g} in all"
    if (run := info.training).recordings is None:
        return "trained with noise, but without any guarantee"
    score = "" if run.valid_wer is None else f", validation WER {run.valid_wer:.1%}"
    return f"{run.recordings} recordings, {run.steps:,} steps{score}"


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
    yield "Units", f"{len(info.inference.characters)} characters, {len(info.inference.words)} whole words"
    if taught := info.inference.taught:
        yield "Answers with", f"{len(set(taught.phrases) - {''})} taught phrases, from {len(taught.phrases)} examples"
    else:
        kind = "command head" if info.inference.head else info.inference.language.kind
        yield "Decodes under", f"its own {kind}"


def _described(use: DataUse) -> str:
    if use.spends:
        steps = use.spends[-1]
        noise = f"sampling rate {steps.sampling_rate:.4g}, noise multiplier {steps.noise_multiplier:.4g}"
        return f"Trained with DP-SGD: at most {steps.steps:,} steps, {noise}."
    how = "that is no longer in the model" if use.dropped else "without privacy"
    return f"{_ACTIONS[use.action]} on {use.kind} data {how}."


def why_no_guarantee(provenance: Provenance) -> str:
    if not provenance.uses or not provenance.uses[-1].spends:
        return "It was last fitted without speaker-level differential privacy, which also voids any earlier claim."
    return (
        "Personal recordings were used without privacy, and it cannot be known that their speakers were in no private "
        "run: they were unnamed or renamed, or came after such a run, or from a model of an earlier release."
    )


def _training_promise(info: RecognizerInfo) -> Iterator[str]:
    if info.inference.taught:
        yield f"`{TAUGHT}` holds the motion of every taught example. It is biometric data."
    if not (ledger := info.ledger):
        yield (
            f"**Nothing is guaranteed for the training data.** {why_no_guarantee(info.provenance)} It may reveal any "
            "recording above. `model.json` may hold words and phrases of the transcripts, and fingerprints of the "
            "recordings and of the speakers' names, against which a guess can be checked. Share this folder only as "
            "widely as you would share those recordings."
        )
        return
    yield (
        f"**Differentially private for each speaker, with epsilon {rounded_up(ledger.epsilon)} and delta "
        f"{ledger.delta:g}.** Adding or removing all the recordings of one speaker in the DP-SGD runs above changes "
        "the chance of any model folder by at most a factor of e^epsilon, plus delta. That covers those runs together."
    )
    yield " ".join(_not_covered(info.provenance))


def _not_covered(provenance: Provenance) -> Iterator[str]:
    yield (
        "Not covered: the data above that was used without privacy, such as that behind `--from`; the grammar, the "
        "settings and the kind of recording, which are public; and other models trained on the same people, whose "
        "budgets add to this one. Training it further without `--epsilon` voids the claim."
    )
    if any(use.naming == UNKNOWN for use in provenance.exposures):
        yield "An earlier release kept no record of what it started from, so anybody who was in that is not covered."
    elif provenance.exposures:
        yield (
            "**The people whose personal data was used without privacy are not protected.** No DP-SGD run had any of "
            "their names or recordings, of which `model.json` holds fingerprints."
        )
    if any(run.counts_speakers for run in provenance.private_runs):
        yield (
            "An earlier release made one of the runs, and its sampling rate tells how many speakers it had. So that "
            "run hides what a speaker recorded, but not their presence from somebody who knows all the others."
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
