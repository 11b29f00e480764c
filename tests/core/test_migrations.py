"""Stored models of every format keep their claims. Never write the files in stored/ again."""

import json
from pathlib import Path

import numpy as np
import pytest

import mouthed

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("path", sorted(STORED.glob("*/model.json")), ids=lambda path: path.parent.name)
def test_a_stored_model_claims_and_lists_what_it_did_when_it_was_written(path):
    written, read = json.loads(path.read_text()), mouthed.Model.load(path.parent).info.to_json()
    claims = [(each["ledger"] or {}) | {"speakers": None} for each in (written, json.loads(json.dumps(read)))]
    assert claims[0] == claims[1] and read["seen"] == written["seen"]


def test_format_1_gets_a_record_that_admits_what_is_not_known():
    trained, taught = mouthed.Model.load(STORED / "taught-format-1").info.provenance.uses
    assert (trained.kind, taught.kind, taught.naming, len(taught.recordings)) == ("simulated", "personal", "unknown", 4)


@pytest.mark.parametrize("name", ["model-format-2", "taught-format-2"])
def test_format_2_reads_its_phrases(name):
    recognizer, times = mouthed.Recognizer.load(STORED / name), np.linspace(0, 1, 30)[:, None]
    clips = (mouthed.FeatureClip(np.sin(2 * np.pi * times * turns + np.arange(3))) for turns in (1, 3))
    assert [recognizer.transcribe(clip, always_answer=True).text for clip in clips] == ["up", "down"]
