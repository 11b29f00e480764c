"""Each audit catches a leak that was planted, and finds none where there is none."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import norm

import mouthed
from mouthed.audit import reidentification
from mouthed.audit.canaries import canary_bound, lower_bound
from mouthed.audit.inversion import inversion
from mouthed.audit.membership import bounds, membership
from mouthed.audit.subject import ModelOutputs, read
from mouthed.audit.verdicts import AttackResult, score_interval
from mouthed.core.ledger import Ledger, Spend
from mouthed.data.manifest import Row
from mouthed.privacy.accounting import noise_for
from mouthed.recognition.metadata import read_info
from mouthed.text.alphabet import Alphabet
from mouthed.text.language import Language
from mouthed.training.config import make_recipe
from mouthed.training.dp.dp_sgd import Budget, fit_privately
from mouthed.training.examples import Example
from mouthed.training.plan import TrainingPlan
from mouthed.training.recognition import fit
from mouthed.training.stop_criteria import StopCriteria

WORDS = ("up", "down", "left", "right", "stop", "go")


@pytest.fixture(scope="module")
def plan():
    """A small network without augmentation, which learns anything by heart."""
    starter = TrainingPlan.of_model(read_info("starter:depth"), None)
    settings = starter.recipe.model_dump() | {"network": {"width": 48, "dropout": 0}}
    settings["schedule"] |= {"consistency": 0, "learning_rate": 0.01}
    settings["augmentation"] = {"non_speech": 0}
    settings["private"] = {"learning_rate": 0.01}
    alphabet, language = Alphabet().extended(WORDS * 3), Language("words", " ".join(WORDS))
    return replace(starter, recipe=make_recipe(settings, None), alphabet=alphabet, language=language)


def people(count, takes, shape=(2, 12, 12), seed=0):
    """Random motion under random words."""
    rng = np.random.default_rng(seed)
    rows = [Row(Path(), str(rng.choice(WORDS)), columns={"speaker": f"p{i // takes}"}) for i in range(count * takes)]
    frames = rng.normal(size=(len(rows), 4, *shape)).repeat(6, 1).astype(np.float16)
    return [Example(row, str(i), frames[i], (0, 24)) for i, row in enumerate(rows)]


def silently(progress):
    pass


def test_membership_catches_a_model_that_learned_by_heart(plan):
    examples, member = people(60, 2), np.arange(120) < 60
    torch.manual_seed(0)
    aucs = []
    for trained_on in (examples[:60], people(30, 2, seed=1)):
        readings = read(
            fit(plan, trained_on, StopCriteria(steps=60), silently, valid=trained_on[:1]), plan.alphabet, examples
        )
        found = membership(examples, member, readings, None)
        assert list(found) == ["recording", "speaker", "command"]
        aucs.append([each.auc.value for tests in found.values() for each in tests.values()])
    assert min(aucs[0]) > 0.75 and max(aucs[1]) < 0.7


def test_the_calibrated_test_sees_through_differences_in_difficulty():
    rng, member = np.random.default_rng(0), np.arange(400) < 200
    difficulty = rng.normal(0, 2, 400)
    readings = ModelOutputs(np.exp(difficulty - 0.5 * member + rng.normal(0, 0.2, 400)), rng.random(400), [])
    found = membership(people(200, 2, (1,)), member, readings, ModelOutputs(np.exp(difficulty), None, []))["recording"]
    assert found["loss"].auc.value < 0.65 and found["likelihood_ratio"].auc.value > 0.9


def test_the_bounds_are_those_of_the_worst_mechanism():
    odds = np.exp(1.5)
    worst_auc = np.trapezoid([0, odds / (1 + odds), 1], [0, 1 / (1 + odds), 1])  # randomised response
    assert list(bounds(Ledger(1.5, 0, ())).values()) == pytest.approx([worst_auc, odds / 100])


@pytest.mark.parametrize("planted", ["nothing", "shape", "range", "habits"])
def test_identity_and_attributes_are_caught_wherever_they_are_planted(planted):
    rng, speakers = np.random.default_rng(0), np.arange(400) // 4
    traits, motion = rng.normal(size=(100, 1, 8))[speakers], rng.normal(size=(400, 60, 8))
    motion = {
        "nothing": motion,
        "shape": motion + 0.3 * traits,
        "range": motion * np.exp(0.3 * traits),
        "habits": (motion + np.tanh(traits) * np.roll(motion, 1, 1)) / np.sqrt(1 + np.tanh(traits) ** 2),
    }[planted]
    described = reidentification.describe(list(motion))
    found = (
        reidentification.reidentification(described, speakers),
        reidentification.attribute(described, traits[:, 0, 0] > 0, speakers),
    )
    assert all(each.auc.value < 0.6 if planted == "nothing" else each.auc.value > 0.7 for each in found)


@pytest.mark.parametrize("planted", [True, False])
def test_inversion_beats_the_average_face_only_when_the_face_gets_in(plan, planted):
    examples, unrelated = people(40, 2, (6,)), people(40, 2, (6,), seed=1)
    lumps = np.sin(np.arange(1, 7)[:, None, None] * np.linspace(0, 2, 24)[:, None] + np.zeros(24))
    heights = [np.tensordot(e.frames.float().numpy(), lumps, 1) * 2 for e in (examples if planted else unrelated)]
    torch.manual_seed(0)
    network = plan.network((6,)).eval()
    found = inversion(network, examples, read(network, plan.alphabet, examples).embeddings, heights, 3)
    average = found.pop("average_face")
    for each in found.values():
        assert (each.chamfer_mm.high < average.chamfer_mm.low, each.f1.low > average.f1.high) == (planted, planted)
        assert (each.explained.low > 0) == planted


def test_the_canary_bound_matches_its_formula():
    odds = 0.05 ** (1 / 40)  # the chance of one right guess at which forty in a row happen one time in twenty
    assert lower_bound(40, 40, 0) == pytest.approx(np.log(odds / (1 - odds))) and lower_bound(22, 40, 0) == 0


@pytest.mark.parametrize("noisy", [True, False])
def test_canaries_disprove_the_claim_when_the_noise_is_off(plan, noisy):
    budget = Budget(1e-5, Spend(1, 1, 1), Spend(1, noise_for(1, 1e-5, 1, 30) if noisy else 1e-6, 30))

    def retrain(examples):
        return fit_privately(plan, examples, budget, StopCriteria(), silently)

    assert (canary_bound(people(10, 1), plan.alphabet, 1e-5, retrain).epsilon_lower_bound > 1) != noisy


def test_the_whole_audit_from_the_command_line(cli, corpus, tmp_path):
    model, report = tmp_path / "<b>m", tmp_path / "r.html"
    cli(
        "train", corpus / "train.csv", "--out", model, "--grammar", corpus / "phrases.txt", "--epsilon", 8, "--steps", 2
    )
    command = "privacy", "audit", model, "--members", corpus / "train.csv", "--others"
    assert "in both" in cli(*command, corpus / "manifest.csv").err
    assert "no column 'age'" in cli(*command, corpus / "test.csv", "--attribute", "age").err
    sweep = "--retrain", "--epsilon", 0.1, "--epsilon", 4, "--epsilon", 9
    run = cli(*command, corpus / "test.csv", *sweep, "--json", "--report", report)
    found = run.json
    assert found["reidentification"]["recordings"]["auc"]["value"] > 0.8 and list(found["attributes"]) == ["device"]
    assert [point["epsilon"] for point in found["sweep"]] == [4, 9] and "leaves out one run" in run.err
    assert 9 < found["total_epsilon"] < 8 + 8 + 4 + 9 and "not itself private" in run.err
    page = report.read_text()
    assert page.index("too few to tell") < page.index("<table") and found["verdicts"][0]["outcome"] == "no leak found"
    assert "<b>m" not in page and all(
        part in page for part in ("bound at epsilon 8", "average face", "Canaries", "<svg")
    )


def test_the_score_interval_covers_the_true_auc():
    rng, true = np.random.default_rng(0), norm.cdf(2 / 2**0.5)
    aucs = (rng.normal(2, 1, (500, 6, 1)) > rng.normal(0, 1, (500, 1, 8))).mean((1, 2))
    assert np.mean([low <= true <= high for low, high in (score_interval(auc, 6, 8) for auc in aucs)]) > 0.94


@pytest.mark.parametrize(
    ("count", "shift", "outcome"),
    [(1, 9, "too few to tell"), (8, 0, "too few to tell"), (8, 9, "leaks"), (200, 0, "no leak found")],
)
def test_a_verdict_needs_enough_speakers(count, shift, outcome):
    member = np.arange(2 * count) < count
    scores = np.random.default_rng(1).normal(shift * member)
    found = AttackResult.of(member, scores, np.arange(2 * count))
    assert found.outcome == outcome and found.auc.high - found.auc.low > 0.05


@pytest.mark.parametrize(("sensor", "options"), [("video", {}), ("sonar", {"users": 1, "rate": 48_000})])
def test_every_lip_sensor_is_audited_against_its_starter_and_a_swap_is_noticed(cli, tmp_path, sensor, options):
    rows = mouthed.simulate(sensor, tmp_path / "c", speakers=1, takes=10, prompts=["go", "up"], **options)
    model = mouthed.train(rows[:5], out=tmp_path / "m", start_from=f"starter:{sensor}", steps=1)
    report = mouthed.privacy_audit(model, members=rows[:5], others=rows[5:], start_from=model)
    outcomes = {each.attack: each.outcome for each in report.verdicts}
    assert outcomes["Reading the model's folder"] == "leaks" and "Model inversion" in outcomes
    assert outcomes["Membership, by speaker"] == "too few to tell" and "too few to tell" in report._repr_html_()
    with pytest.raises(mouthed.MouthedError, match="swapped"):
        mouthed.privacy_audit(model, members=rows[5:], others=rows[:5])


def test_a_command_head_is_audited_by_its_own_scores(cli, corpus, tmp_path):
    members = corpus / "train.csv"
    cli("privacy", "head", "starter:depth", members, "--commands", corpus / "phrases.txt", "--out", tmp_path / "h")
    flags = "--members", members, "--others", corpus / "test.csv", "--json"
    with_head, without = (cli("privacy", "audit", model, *flags).json for model in (tmp_path / "h", "starter:depth"))
    assert with_head["membership"]["command"]["top_logit"] != without["membership"]["command"]["top_logit"]
    assert with_head["bounds"] is None
