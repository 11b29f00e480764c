"""No sequence of commands makes a model claim more than it has. Everything here is tiny, so that many can be tried."""

import json
import os
import random
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from scipy.optimize import brentq
from scipy.stats import norm

import mouthed
from mouthed import MouthedError
from mouthed.api.privacy import fit_head
from mouthed.core.model import fingerprint
from mouthed.sensors import registry
from mouthed.sensors.features.sensor import FeatureSensor
from mouthed.training import train as training

PHRASES = ("up", "down")
GRAMMAR = mouthed.Language("grammar", "\n".join(PHRASES))
TINY = {"network": {"width": 4, "blocks": []}}
GROUPS = {"a": ("ann", "al", "amy"), "b": ("bob", "bea", "ben"), "c": ("cy", "cat", "col")}


class Toy(FeatureSensor):
    name = "toy"

    def anonymized(self, recording):
        return replace(recording, features=-recording.features)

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
    rows: mouthed.Dataset
    people: frozenset  # who they really are, whatever they are called; nobody if they are simulated or public
    named: bool = True  # by their own names


@dataclass(frozen=True)
class Truth:
    """What really went into a model, kept apart from anything that the product records."""

    model: object = None
    exposed: frozenset = frozenset()  # people in the weights without noise
    held: frozenset = frozenset()  # people in taught examples or a head
    runs: frozenset = frozenset()  # (a number of its own, epsilon, people) of each private run
    knowable: bool = True  # names alone show that the exposed people were in no run

    def __or__(self, other):
        """Only the weights pass on. One parent's runs were never compared with the other's people."""
        apart = (self.exposed and other.runs) or (other.exposed and self.runs)
        knowable = self.knowable and other.knowable and not apart
        return Truth(None, self.exposed | other.exposed, frozenset(), self.runs | other.runs, knowable)


class Commands:
    """A state machine. Each command takes random models and corpora, and adds what it makes to them."""

    def __init__(self, lab, seed):
        self.lab, self.random, self.outcomes, self.models = lab, random.Random(seed), Counter(), [Truth()]
        self.corpora = [Corpus(lab.corpus(names), frozenset(names)) for names in GROUPS.values()] + [
            Corpus(lab.corpus([name.upper() for name in GROUPS["a"]]), frozenset(GROUPS["a"])),
            Corpus(lab.corpus(["", "", ""]), frozenset(GROUPS["b"]), named=False),
            Corpus(lab.corpus(["s1", "s2", "s3"], "simulated"), frozenset()),
            Corpus(lab.corpus(["p1", "p2", "p3"], "public"), frozenset()),
        ]

    def corpus(self):
        return self.random.choice(self.corpora)

    def parent(self, chance=1.0):
        """Half are models with a guarantee, since only those can go on to claim too much."""
        guaranteed = [each for each in self.models[1:] if each.model.info.ledger and self.random.random() < 0.5]
        some = guaranteed if guaranteed and self.random.random() < 0.5 else self.models
        return self.random.choice(some) if self.random.random() < chance else Truth()

    def anonymize(self):
        original = self.corpus()
        self.corpora.append(Corpus(self.lab.anonymized(original.rows), original.people, named=False))

    def train(self, teacher_chance=0.0, public=False):
        base, teacher = self.parent(0.6), self.parent(teacher_chance)
        used = [self.corpora[5] if public else self.corpus(), *[self.corpus()][: self.random.random() < 0.3]]
        valid = used[1].rows if used[1:] else None
        model = self.lab.train(used[0].rows, valid=valid, start_from=base.model, teacher=teacher.model)
        truth, people = base | teacher, frozenset().union(*(each.people for each in used))
        knowable = truth.knowable and all(each.named for each in used) and not (people and truth.runs)
        self.add(replace(truth, model=model, exposed=truth.exposed | people, knowable=knowable))

    def distil(self):
        self.train(teacher_chance=1, public=self.random.random() < 0.6)

    def train_privately(self, killed_on=None):
        base, teacher, data, epsilon = self.parent(0.9), self.parent(0.2), self.corpus(), self.random.choice([6, 8])
        options = {"start_from": base.model, "teacher": teacher.model, "out": self.lab.path(), "epsilon": epsilon}
        truth, people, options["steps"] = base | teacher, data.people, 2
        if killed_on:
            with pytest.raises((KilledError, MouthedError)):
                self.lab.private(replace(killed_on.rows, name=data.rows.name), killed=True, **options)
        try:
            model = self.lab.private(data.rows, **options)
        except MouthedError:
            self.outcomes["refused"] += 1
            assert truth.exposed & people or teacher.exposed or not (people and data.rows.speakers)
            return
        assert "Resuming from step 1." not in self.lab.notices or killed_on is data
        knowable = truth.knowable and (data.named or not truth.exposed)
        assert claim(model) or not knowable, "what can be known is claimed"
        self.outcomes["claimed" if claim(model) else "unclaimed"] += 1
        self.add(
            replace(truth, model=model, runs=truth.runs | {(len(self.models), epsilon, people)}, knowable=knowable)
        )

    def resume(self):
        self.train_privately(killed_on=self.corpus())

    def teach(self, how="teach"):
        if (base := self.parent()).model:
            data = self.corpus()
            with suppress(MouthedError):  # a head on taught phrases, or the reverse
                self.add(
                    replace(base, model=getattr(self.lab, how)(base.model, data.rows), held=base.held | data.people)
                )

    def head(self):
        self.teach("head")

    def add(self, truth):
        epsilon, protected = claim(truth.model), {person for *_, people in truth.runs for person in people}
        if epsilon is not None:
            assert truth.runs and not protected & (truth.exposed | truth.held)
            assert epsilon == pytest.approx(composed(*sorted(each for _, each, _ in truth.runs)), rel=0.01)
        text = Path(truth.model, "model.json").read_text() + Path(truth.model, "README.md").read_text()
        for person in protected - truth.exposed - truth.held:
            assert f'"{person}"' not in text and fingerprint(person) not in text
        self.outcomes["deep"] += epsilon is not None and len(truth.runs) > 2
        self.models.append(truth)


def test_no_sequence_of_commands_claims_too_much(lab):
    """MOUTHED_WALK=2000 makes a longer test of it."""
    commands = Commands(lab, seed=0)
    weights = {"train_privately": 5, "train": 2, "distil": 2, "teach": 2, "head": 1, "resume": 1, "anonymize": 0.5}
    for name in commands.random.choices(list(weights), list(weights.values()), k=int(os.getenv("MOUTHED_WALK", "120"))):
        getattr(commands, name)()
    assert all(commands.outcomes[each] >= 3 for each in ("claimed", "unclaimed", "refused", "deep")), commands.outcomes


@pytest.mark.parametrize("between", ["teach", "head"])
def test_spends_outlive_teaching_and_a_head(lab, between):
    rows = lab.corpus(GROUPS["a"])
    twice = lab.private(rows, start_from=lab.private(rows))
    personal = getattr(lab, between)(twice, rows)
    third = lab.private(rows, start_from=personal)
    assert claim(personal) is None and claim(third) == pytest.approx(composed(8, 8, 8), rel=0.01)
    assert stored(third)["seen"] == {"speakers": [], "recordings": []}
    assert claim(lab.private(rows, start_from=twice, teacher=twice)) == claim(third), "a shared past counts once"


def test_speakers_who_were_seen_without_privacy_are_never_claimed_for(lab):
    plain = lab.train(lab.corpus(GROUPS["a"]), valid=lab.corpus(GROUPS["b"]))
    later = lab.private(lab.corpus(GROUPS["c"]), start_from=plain)
    assert claim(later) <= 8
    for base, names in ((plain, GROUPS["a"]), (later, ["Ann ", "x", "y"]), (later, GROUPS["b"])):
        with pytest.raises(MouthedError, match="has seen the speaker"):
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
            use(replace(rows, rows=(*rows, part)))
    assert claim(lab.private(replace(rows, rows=(*rows[1:], replace(rows[0], end_s=0.1), part))))


def test_anonymising_does_not_hide_one_person_under_two_names(lab):
    rows = lab.corpus([*GROUPS["a"], "Ann"])
    once, twice = lab.anonymized(rows), lab.anonymized(rows)
    assert len(once.speakers) == 3 and claim(lab.private(once))
    for mixed in (once + twice, once + lab.corpus(["al"])):
        with pytest.raises(MouthedError, match="not anonymised together"):
            lab.private(mixed)
    with pytest.raises(MouthedError, match="no provenance"):
        lab.private(lab.anonymized(once + lab.corpus(["al"])))
    once[0].path.with_name("provenance.json").unlink()
    with pytest.raises(MouthedError, match="no provenance"):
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
    student = lab.train(lab.corpus(["s1"], "simulated"), teacher=model)
    assert claim(student) == 8
    assert "how many speakers" in " ".join(Path(student, "README.md").read_text().split())
    further = claim(lab.private(rows, start_from=model))
    assert further == (None if started_from else pytest.approx(composed(8, 8), rel=0.01))
