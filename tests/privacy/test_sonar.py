"""What is particular to recordings that hold several people, and that have a probe beside them."""

from dataclasses import replace

import numpy as np
import pytest

import mouthed
from mouthed.core.provenance import DataUse
from mouthed.data.provenance import corpus_record
from mouthed.privacy.speakers import refuse_shared
from mouthed.recognition.card import write_beside
from mouthed.training.plan import TrainingOptions, TrainingPlan


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """Two beams that follow the motion of two real people."""
    rng = np.random.default_rng(0)
    clips = [mouthed.PointClip(rng.normal(0, 0.02, (1, 30, 3)) + rng.normal(0, 1e-3, (9, 30, 3)), 25) for _ in "ab"]
    motion = mouthed.Dataset.from_arrays(clips, ["go", "up"], speaker=["ann", "bob"], source=["public", ""])
    return mouthed.simulate("sonar", tmp_path_factory.mktemp("followed") / "c", motion=motion, users=2, rate=48_000)


def test_real_motion_is_not_marked_as_simulated(followed):
    assert [row.columns["source"] for row in followed] == ["personal"] * 2
    assert corpus_record(followed[0].path.parent).uses[-1].kind == "personal"


@pytest.mark.parametrize("rows", [2, 1])
def test_several_beams_are_refused_whoever_is_listed(followed, rows):
    with pytest.raises(mouthed.MouthedError, match="has 2 beams"):
        refuse_shared(followed[:rows], mouthed.Hints(), {})


def test_a_private_model_keeps_only_a_probe_that_is_public(followed, tmp_path):
    grammar, probe = mouthed.Language("grammar", "go"), followed[0].path.with_name("probe.json")
    plain = TrainingOptions(data=followed, out=tmp_path, preset="default", grammar=grammar)
    private = replace(plain, epsilon=8)
    named = replace(private, hints=mouthed.Hints(probe=probe))
    assert ["probe" in TrainingPlan.of_options(each).kept for each in (plain, private, named)] == [True, False, True]


def test_the_probe_of_taught_examples_stays_behind_after_they_are_gone(followed, tmp_path):
    starter, probe = mouthed.Model.load("starter:sonar"), {"shape": "tone", "frequencies_hz": [19_000]}
    for kind, inherits in (("public", True), ("personal", False)):
        history = starter.info.provenance.grown([DataUse(action="teach", kind=kind, dropped=True)])
        info = replace(starter.info, front_end=starter.info.front_end | {"probe": probe}, provenance=history)
        write_beside(starter.folder, tmp_path / kind, info)
        options = TrainingOptions(data=followed, out=tmp_path, start_from=tmp_path / kind, epsilon=8)
        assert ("probe" in TrainingPlan.of_options(options).kept) == inherits
