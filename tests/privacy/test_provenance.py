"""No sequence of commands makes a model claim more than it has. Everything here is tiny, so that many can be tried."""

import json
import shutil
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, multiple, rule, run_state_machine_as_test
from scipy.optimize import brentq
from scipy.stats import norm

import mouthed
from mouthed import MouthedError
from mouthed.api.privacy import fit_head
from mouthed.core.model import fingerprint
from mouthed.sensors import registry
from mouthed.sensors.features.sensor import FeatureSensor
from mouthed.training import train as training

STORED = Path(__file__).parents[1] / "stored"
PHRASES = ("up", "down")
GRAMMAR = mouthed.Language("grammar", "\n".join(PHRASES))
TINY = {"network": {"width": 4, "blocks": []}}
GROUPS = {"a": ("ann", "al", "amy"), "b": ("bob", "bea", "ben"), "c": ("cy", "cat", "col")}


class Toy(FeatureSensor):
    name = "toy"

    def anonymized(self, recordings):
        return (replace(clip, features=-clip.features) for clip in recordings)

    def write_take(self, stem, take):
        np.savez(stem.with_suffix(".npz"), features=take.features, fps=take.fps)
        return {"path": f"{stem.name}.npz"}


class KilledError(Exception):
    pass


class Lab:
    """Makes corpora and models in one folder."""

    def __init__(self, folder):
        self._paths = (folder / str(number) for number in count())
        self._rng = np.random.default_rng(0)
        self.notices = []

    def path(self):
        return next(self._paths)

    def corpus(self, speakers, source="", phrases=PHRASES):
        (folder := self.path()).mkdir()
        lines = ["path,text,speaker,source"]
        for number, (speaker, text) in enumerate((speaker, text) for speaker in speakers for text in phrases):
            np.savez(folder / f"{number}.npz", features=self._rng.normal(size=(12, 3)), fps=25)
            lines.append(f"{number}.npz,{text},{speaker},{source}")
        (folder / "manifest.csv").write_text("\n".join(lines))
        return self.read(folder)

    def read(self, folder):
        return mouthed.read_manifest(folder / "manifest.csv", hints=mouthed.Hints(sensor="toy"))

    def anonymized(self, rows, **options):
        return self.read(Path(mouthed.anonymize(rows, out=self.path(), **options).name).parent)

    def train(self, rows, killed=False, **options):
        def update(stage, done):
            if killed and stage.startswith("Training") and done == 1:
                raise KilledError

        self.notices.clear()
        given = {"out": self.path(), "steps": 1, "config": TINY, "grammar": GRAMMAR} | options
        return mouthed.train(rows, progress=mouthed.ProgressCallback(self.notices.append, update), **given)

    def private(self, rows, **options):
        return self.train(rows, **{"epsilon": 8} | options)

    def teach(self, model, rows):
        return mouthed.teach(model, rows, out=self.path())

    def head(self, model, rows):
        return fit_head(model, rows, commands=PHRASES, out=self.path())


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """Exporting takes most of a tiny run, so networks of one shape share a graph."""
    export, graphs = training.export_recognizer, {}

    def shared(network, shape):
        key = tuple(each.shape for each in network.parameters())
        return graphs.get(key) or graphs.setdefault(key, export(network, shape))

    monkeypatch.setattr(training, "export_recognizer", shared)
    monkeypatch.setitem(registry._registered, "toy", Toy())
    return Lab(tmp_path)


def stored(model):
    return json.loads(Path(model, "model.json").read_text())


def claim(model):
    """What model.json claims, having seen that the card agrees."""
    ledger, card = stored(model)["ledger"], " ".join(Path(model, "README.md").read_text().split())
    assert ("Differentially private" in card, "Nothing is guaranteed" in card) == (bool(ledger), not ledger)
    return ledger and ledger["epsilon"]


@cache
def composed(*epsilons):
    """The epsilon of Gaussian mechanisms together, each of which has its own at delta 1e-5 (Dong, Roth and Su)."""

    def delta(epsilon, mu):
        return norm.cdf(mu / 2 - epsilon / mu) - np.exp(epsilon) * norm.cdf(-mu / 2 - epsilon / mu) - 1e-5

    mu = np.linalg.norm([brentq(lambda mu, each=each: delta(each, mu), 0.01, 20) for each in epsilons])
    return brentq(delta, 0, 500, args=(mu,))


@dataclass(frozen=True)
class Corpus:
    rows: mouthed.Dataset = field(repr=False)
    people: frozenset  # who they really are, whatever they are called; nobody if they are simulated or public
    plainly_named: bool = True


@dataclass(frozen=True)
class Truth:
    """What really went into a model, kept apart from anything that the product records."""

    model: object = None
    exposed: frozenset = frozenset()  # people in the weights without noise
    held: frozenset = frozenset()  # people in taught examples or a head
    runs: frozenset = frozenset()  # (a number of its own, epsilon, people) of each private run
    knowable: bool = True  # the product has been told all that it needs to make the claim

    def check(self):
        epsilon, protected = claim(self.model), {person for *_, people in self.runs for person in people}
        if epsilon is not None:
            assert self.runs and not protected & (self.exposed | self.held)
            assert epsilon == pytest.approx(composed(*sorted(each for _, each, _ in self.runs)), rel=0.01)
        text = Path(self.model, "model.json").read_text() + Path(self.model, "README.md").read_text()
        for person in protected - self.exposed - self.held:
            assert f'"{person}"' not in text and fingerprint(person) not in text
        return self


def test_no_sequence_of_commands_claims_too_much(lab):
    numbers, outcomes = count(), []
    maybe = st.none

    class Commands(RuleBasedStateMachine):
        corpora, models = Bundle("corpora"), Bundle("models")

        @initialize(target=corpora)
        def begin(self):
            return multiple(*given)

        @initialize(target=models)
        def begin_privately(self):
            return first

        @rule(target=corpora, corpus=corpora)
        def anonymize(self, corpus):
            return Corpus(lab.anonymized(corpus.rows), corpus.people, plainly_named=False)

        @rule(target=models, data=corpora, valid=maybe() | corpora, base=maybe() | models, teacher=maybe() | models)
        def train_or_distil(self, data, valid, base, teacher):
            model = lab.train(data.rows, valid=valid and valid.rows, **parents(base, teacher))
            truth, people = inherited(base, teacher), data.people | (valid.people if valid else set())
            named = data.plainly_named and (not valid or valid.plainly_named)
            knowable = truth.knowable and named and not (people and truth.runs)
            return replace(truth, model=model, exposed=truth.exposed | people, knowable=knowable).check()

        @rule(target=models, data=corpora, base=models, teacher=maybe() | models, killed_on=maybe() | corpora)
        def train_privately(self, data, base, teacher, killed_on):
            options, truth = parents(base, teacher) | {"out": lab.path(), "steps": 2}, inherited(base, teacher)
            if killed_on:
                with pytest.raises((KilledError, MouthedError)):
                    lab.private(replace(killed_on.rows, name=data.rows.name), killed=True, **options)
            try:
                model = lab.private(data.rows, **options)
            except MouthedError:
                outcomes.append("refused")
                assert truth.exposed & data.people or (teacher and teacher.exposed) or not data.people or unclear(data)
                return multiple()
            people = data.people | (killed_on.people if "Resuming from step 1." in lab.notices else set())
            assert people == data.people
            truth = replace(truth, model=model, runs=truth.runs | {(next(numbers), 8, people)}).check()
            knowable = truth.knowable and (data.plainly_named or not truth.exposed) and not base_unclear(base, teacher)
            assert claim(model) or not knowable
            outcomes.append("claimed" if claim(model) else "unclaimed")
            return replace(truth, knowable=knowable)

        @rule(target=models, base=models, data=corpora, how=st.sampled_from([lab.teach, lab.head]))
        def teach_or_fit_a_head(self, base, data, how):
            try:
                return replace(base, model=how(base.model, data.rows), held=base.held | data.people).check()
            except MouthedError:  # a head on taught phrases, or the reverse; or unnamed noise with no phrase to teach
                return multiple()

    def parents(base, teacher):
        return {"start_from": base and base.model, "teacher": teacher and teacher.model}

    def inherited(*both):
        truths = [each for each in both if each]
        exposed, runs = (frozenset().union(*(getattr(each, name) for each in truths)) for name in ("exposed", "runs"))
        apart = len(truths) == 2 and exposed and runs  # one parent's runs never met the other's people
        return Truth(None, exposed, frozenset(), runs, all(each.knowable for each in truths) and not apart)

    def unclear(corpus):
        return not corpus.rows.speakers

    def base_unclear(*both):
        return not all(each.knowable for each in both if each)

    given = [Corpus(lab.corpus(names), frozenset(names)) for names in GROUPS.values()]
    given += [
        Corpus(lab.corpus([name.upper() for name in GROUPS["a"]]), frozenset(GROUPS["a"])),
        Corpus(lab.corpus(["", "", ""]), frozenset(GROUPS["b"]), plainly_named=False),
        Corpus(lab.corpus(["s1", "s2", "s3"], "simulated"), frozenset()),
        Corpus(lab.corpus(["p1", "p2", "p3"], "public"), frozenset()),
    ]
    first = Truth(lab.private(given[0].rows), runs=frozenset({(-1, 8, given[0].people)})).check()
    quick = settings(max_examples=20, stateful_step_count=12, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(Commands, settings=quick)
    assert set(outcomes) == {"claimed", "unclaimed", "refused"}


@pytest.mark.parametrize("between", ["teach", "head"])
def test_spends_outlive_teaching_and_a_head(lab, between):
    rows = lab.corpus(GROUPS["a"])
    twice = lab.private(rows, start_from=lab.private(rows))
    assert claim(personal := getattr(lab, between)(twice, rows)) is None
    assert claim(third := lab.private(rows, start_from=personal)) == pytest.approx(composed(8, 8, 8), rel=0.01)
    assert stored(third)["seen"] == {"speakers": [], "recordings": []}
    assert claim(lab.private(rows, start_from=twice, teacher=twice)) == claim(third), "a shared past counts once"


def test_speakers_who_were_seen_without_privacy_are_never_claimed_for(lab):
    plain = lab.train(lab.corpus(GROUPS["a"]), valid=lab.corpus(GROUPS["b"]))
    assert claim(later := lab.private(lab.corpus(GROUPS["c"]), start_from=plain)) <= 8
    for base, names in ((plain, GROUPS["a"]), (later, ["Ann ", "x", "y"]), (later, GROUPS["b"])):
        with pytest.raises(MouthedError, match="has seen the speaker .* without privacy"):
            lab.private(lab.corpus(names), start_from=base)
    assert claim(lab.private(lab.anonymized(lab.corpus(GROUPS["a"])), start_from=plain)) is None
    assert "will claim no guarantee" in lab.notices[0]


def test_real_validation_rows_are_not_public(lab):
    teacher = lab.train(lab.corpus(["s1"], "simulated"), valid=lab.corpus(GROUPS["a"]))
    assert not teacher.info.training.simulated
    with pytest.raises(MouthedError, match="fitted to recordings without privacy"):
        lab.private(lab.corpus(GROUPS["b"]), teacher=teacher)


def test_words_of_earlier_transcripts_stay_behind(lab):
    plain = lab.train(lab.corpus(GROUPS["a"], phrases=("qxz", "qxz down", "up")), grammar=None)
    rows = lab.corpus(GROUPS["b"])
    with pytest.raises(MouthedError, match="Give --grammar"):
        lab.private(rows, start_from=plain, grammar=None)
    model = lab.private(rows, start_from=plain, config=TINY | {"private": {"frozen": ["parts", "letters"]}})
    assert not set("qxz") & set(model.info.inference.characters) and "qxz" not in json.dumps(stored(model))
    for head, units in (("parts", lambda known: list(known.parts("down"))), ("letters", lambda a: a.letters("up"))):
        before, after = (
            safetensors.numpy.load_file(Path(each, "weights.safetensors"))[f"{head}.weight"][
                units(each.info.inference.alphabet)
            ]
            for each in (plain, model)
        )
        np.testing.assert_array_equal(before, after)


@pytest.mark.parametrize("change", ["nothing", "names", "fewer"])
def test_a_private_run_resumes_only_on_the_same_speakers(lab, change):
    rows, options = lab.corpus([*GROUPS["a"], "bob"]), {"out": lab.path(), "steps": 2}
    with pytest.raises(KilledError):
        lab.private(rows, killed=True, **options)
    lines = Path(rows.name).read_text().replace("bob", "bea" if change == "names" else "bob").splitlines()
    Path(rows.name).write_text("\n".join(lines[: -2 if change == "fewer" else None]))
    lab.private(lab.read(Path(rows.name).parent), **options)
    assert ("Resuming from step 1." in lab.notices) == (change == "nothing")


def test_a_private_model_does_not_tell_how_many_speakers_it_had(lab):
    config = TINY | {"private": {"speakers_per_step": 2}}
    few, more = (lab.private(lab.corpus([f"p{n}" for n in range(size)]), config=config) for size in (5, 6))
    for name in ("model.json", "README.md"):
        assert Path(few, name).read_bytes() == Path(more, name).read_bytes()


def test_overlapping_parts_of_a_file_cannot_have_two_speakers(lab):
    rows = lab.corpus(GROUPS["a"])
    shutil.copy(rows[0].path, copy := rows[0].path.with_name("copy.npz"))
    part = replace(rows[0], path=copy, start_s=0.1, columns={"speaker": "bob"})
    for use in (lab.private, lab.anonymized):
        with pytest.raises(MouthedError, match="listed under 'ann' and 'bob'"):
            use(rows + [part])
    assert claim(lab.private(rows[1:] + [replace(rows[0], end_s=0.1), part]))


def test_anonymising_does_not_hide_one_person_under_two_names(lab):
    rows = lab.corpus([*GROUPS["a"], "Ann"])
    once, twice = lab.anonymized(rows), lab.anonymized(rows)
    assert len(once.speakers) == 3 and claim(lab.private(once))
    for mixed in (once + twice, once + lab.corpus(["al"])):
        with pytest.raises(MouthedError, match="not anonymised together"):
            lab.private(mixed)
    with pytest.raises(MouthedError, match="provenance.json"):
        lab.private(lab.anonymized(once + twice))
    once[0].path.with_name("provenance.json").unlink()
    with pytest.raises(MouthedError, match="provenance.json"):
        lab.private(once)


def test_private_training_across_machines_needs_a_trusted_network(lab, monkeypatch):
    for name, value in {"TORCHELASTIC_RUN_ID": "x", "RANK": "0", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "1"}.items():
        monkeypatch.setenv(name, value)

    def joining(*arguments, **options):
        raise KilledError

    monkeypatch.setattr("torch.distributed.init_process_group", joining)
    with pytest.raises(MouthedError, match="--trusted-network"):
        lab.private(rows := lab.corpus(GROUPS["a"]))
    for options in ({"epsilon": 8, "trusted_network": True}, {}):
        with pytest.raises(KilledError):
            lab.train(rows, **options)


@pytest.mark.parametrize("started_from", [None, "an earlier model"])
def test_a_released_model_keeps_its_claim_and_passes_on_no_more(lab, started_from):
    content = stored(model := lab.private(rows := lab.corpus(GROUPS["a"])))
    ledger = {"epsilon": 8.0, "delta": 1e-5, "speakers": 3, "spends": content.pop("provenance")["uses"][0]["spends"]}
    training = content["training"] | {"started_from": started_from}
    Path(model, "model.json").write_text(
        json.dumps(content | {"format_version": 1, "ledger": ledger, "training": training})
    )
    assert mouthed.Model.load(model).info.ledger.epsilon == 8
    assert claim(student := lab.train(lab.corpus(["s1"], "simulated"), teacher=model)) == 8
    assert "how many speakers" in " ".join(Path(student, "README.md").read_text().split())
    further = claim(lab.private(rows, start_from=model))
    assert further == (None if started_from else pytest.approx(composed(8, 8), rel=0.01))
