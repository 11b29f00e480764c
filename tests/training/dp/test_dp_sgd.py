import subprocess
import sys
import time
from dataclasses import replace

import msgspec
import numpy as np
import pytest
import safetensors.torch
import torch
from safetensors import safe_open

from mouthed import Hints
from mouthed.core.ledger import Ledger, Spend
from mouthed.core.progress import NO_PROGRESS
from mouthed.data.dataset import read_manifest
from mouthed.recognition.metadata import read_info
from mouthed.sensors.registry import locate
from mouthed.training.dp.dp_sgd import PrivateRecognition, private_gradient
from mouthed.training.examples import load_examples
from mouthed.training.plan import TrainingPlan
from mouthed.training.stop_criteria import StopCriteria

PRIVATE = "--epsilon", 8, "--steps", 3


def weights(folder):
    return safetensors.torch.load_file(folder / "weights.safetensors")


def rewritten(corpus, tmp_path, change):
    text = (corpus / "train.csv").read_text("utf-8").replace("\nsim0", f"\n{corpus}/sim0")
    (tmp_path / "m.csv").write_text(change(text), "utf-8")
    return tmp_path / "m.csv"


def test_each_speaker_is_clipped_as_a_whole_and_the_divisor_is_fixed():
    one, other = torch.zeros(1, requires_grad=True), torch.zeros(1, requires_grad=True)
    gradients = (300, 400), (0.1, 0), (np.nan, 1), (np.inf, 1), (1e30, 0)
    losses = [lambda a=a, b=b: (a * one + b * other).sum() for a, b in gradients]
    private_gradient([one, other], losses, 0.5, 0, 10)
    np.testing.assert_allclose([one.grad.item(), other.grad.item()], [(0.3 + 0.1 + 0.5) / 10, 0.4 / 10], rtol=1e-6)


@pytest.fixture(scope="module")
def step(corpus):
    """One private step of the starter, for a ledger and some of the corpus's examples."""
    plan = TrainingPlan.of_model(read_info("starter:depth"), "starter:depth")
    rows = [replace(row, text="open map") for row in read_manifest(corpus / "manifest.csv")]
    examples = load_examples(rows, {}, Hints(), NO_PROGRESS)

    def take(spend, change):
        network = plan.network(examples[0].frame_shape)
        task = PrivateRecognition(plan, change(examples), spend, 8)
        [sample] = task.epoch(0)
        task.backward(network, sample, 0.5)
        assert all(
            torch.equal(a, b) for a, b in zip(network.buffers(), plan.network((2, 18, 12)).buffers(), strict=True)
        )
        total = torch.cat([p.grad.ravel() for p in network.parameters()]) * spend.sampling_rate * 8
        return sample, total / plan.recipe.private.clip_norm

    return take


def test_an_empty_sample_gets_the_noise_that_the_ledger_claims(step):
    sample, total = step(Spend(0.5, 3.0, 1), lambda examples: [])
    assert sample == [] and total.std() == pytest.approx(3, rel=0.02)


def test_a_speaker_with_many_recordings_moves_a_step_by_one_clip_norm(step):
    def as_one(examples):
        return [replace(e, row=replace(e.row, text="pause", columns={"speaker": "a"})) for e in examples]

    assert step(Spend(1, 0, 1), as_one)[1].norm() == pytest.approx(1, rel=1e-4)


def test_speakers_are_sampled_whole_and_independently(corpus):
    plan = TrainingPlan.of_model(read_info("starter:depth"), None)
    examples = load_examples(read_manifest(corpus / "manifest.csv"), {}, Hints(), NO_PROGRESS)
    task = PrivateRecognition(plan, examples, Spend(0.25, 1, 1), 8)
    samples = [sample for _ in range(5000) for sample in task.epoch(0)]
    sizes = np.array(list(map(len, samples)))
    assert sizes.mean() == pytest.approx(2, abs=0.11) and sizes.var() == pytest.approx(8 * 0.25 * 0.75, abs=0.18)
    assert {len(speaker) for sample in samples for speaker in sample} == {4}


def test_swapping_a_speaker_changes_nothing_but_the_weights(train, cli, corpus, tmp_path):
    def swap(text):
        kept = [line for line in text.splitlines() if "sim0-000" not in line]
        added = [f"{corpus}/sim0-007-00{take}.npz,map map {word},new,desk," for take, word in enumerate(("mop", "ωω"))]
        return "\n".join([*kept, *added, "missing.npz,who,new,desk,"])

    assert train("a", *PRIVATE).code == train("b", *PRIVATE, manifest=rewritten(corpus, tmp_path, swap)).code == 0
    for name in ("model.json", "README.md"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    one, other = weights(tmp_path / "a"), weights(tmp_path / "b")
    assert all(torch.equal(one[name], other[name]) for name in one if name.endswith("prior"))
    assert "epsilon 8 and delta 1e-05" in " ".join((tmp_path / "a/README.md").read_text().split())
    assert "cannot be checked" in cli("evaluate", tmp_path / "a", corpus / "test.csv").err


def test_the_seed_does_not_fix_the_noise(train, tmp_path):
    for name in "ab":
        train(name, "--epsilon", 8, "--steps", 1, "--seed", 3)
    start = weights(locate("starter:depth"))["letters.bias"]
    one, other = ((weights(tmp_path / name)["letters.bias"][: len(start)] - start).sign() for name in "ab")
    assert (one != other).float().mean() > 0.1


def test_further_private_training_adds_up_and_plain_training_voids_the_claim(oracle, train, cli, corpus, tmp_path):
    train("a", *PRIVATE)
    train("b", "--epsilon", 6, "--steps", 2, "--from", tmp_path / "a")
    ledger = read_info(tmp_path / "b").ledger
    spends = [(spend.sampling_rate, spend.noise_multiplier, spend.steps) for spend in ledger.spends]
    assert len(spends) == 4 and 8 < oracle(1e-5, *spends) <= ledger.epsilon < 14

    real = rewritten(corpus, tmp_path, lambda text: text.replace("simulated", ""))
    assert "loses the privacy guarantee" in train("c", "--steps", 1, "--from", tmp_path / "b", manifest=real).err
    assert (
        read_info(tmp_path / "c").ledger is None and "Nothing is guaranteed" in (tmp_path / "c/README.md").read_text()
    )
    assert "cannot be checked" in cli("evaluate", tmp_path / "c", corpus / "test.csv").err
    assert "cannot be undone" in train("d", *PRIVATE, "--from", tmp_path / "c").err


def test_minutes_only_stop_early_and_the_whole_run_is_charged(train, tmp_path, monkeypatch):
    clock = iter(range(0, 10**6, 5))
    monkeypatch.setattr(StopCriteria, "spent_s", property(lambda self: next(clock)))
    assert "Time ran out after" in train("a", "--epsilon", 8, "--steps", 40, "--minutes", 1).err
    assert read_info(tmp_path / "a").ledger.spends[-1].steps == 40


def test_a_killed_run_has_its_ledger_and_resumes_within_it(cli, corpus, tmp_path):
    flags = "--grammar", corpus / "phrases.txt", "--epsilon", 8, "--steps", 20
    arguments = list(map(str, ["train", corpus / "train.csv", "--out", tmp_path / "m", *flags]))
    with subprocess.Popen([sys.executable, "-m", "mouthed", *arguments]) as process:
        while process.poll() is None and not (tmp_path / "m.checkpoint").exists():
            time.sleep(0.01)
        process.kill()
    with safe_open(tmp_path / "m.checkpoint", "pt") as file:
        charged = msgspec.json.decode(file.metadata()["ledger"], type=Ledger)
    assert "Resuming from step" in cli(*arguments).err
    assert read_info(tmp_path / "m").ledger == charged and charged.epsilon <= 8


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda text: text.replace(",sim0-001,", ",,"), PRIVATE, "name no speaker"),
        (lambda text: text.replace("speaker", "person"), PRIVATE, "name no speaker"),
        (lambda text: text.replace(",sim0-001,", ",Sim0-1,", 1), PRIVATE, "look like one person"),
        (lambda text: text.replace("001-000.npz", "002-000.npz"), PRIVATE, "is listed under"),
        (str, (*PRIVATE, "--delta", 0.05), "too large for 6 speakers"),
        (str, ("--epsilon", 1), "noise would drown"),
        (str, ("--epsilon", "inf"), "--epsilon is inf"),
        (str, ("--epsilon", 0), "--epsilon is 0"),
        (str, ("--delta", 1e-5), "Give --epsilon too"),
    ],
)
def test_what_cannot_be_protected_is_refused_before_any_step(train, corpus, tmp_path, change, flags, message):
    run = train("m", *flags, manifest=rewritten(corpus, tmp_path, change))
    assert run.code == 1 and message in run.err and [path.name for path in tmp_path.iterdir()] == ["m.csv"]


def test_a_private_model_never_takes_its_words_from_the_transcripts(cli, corpus, tmp_path):
    command = "train", corpus / "train.csv", "--out", tmp_path / "m", *PRIVATE
    assert "Give --grammar or --from" in cli(*command, "--preset", "default").err
    assert "12 transcripts have characters" in cli(*command).err
    assert read_info(tmp_path / "m").inference == replace(
        read_info("starter:depth").inference, by_script=True, kinds=["depth images"], calibration=None
    )
