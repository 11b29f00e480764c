import json

import numpy as np
import pytest
from hypothesis import strategies as st

from mouthed import MouthedError
from mouthed.sensors.sonar.probe import Sweep, carriers, probe_from_json, read_probe

numbers = st.one_of(st.floats(), st.floats(0, 0.3), st.integers(17_000, 24_000))


def test_a_probe_is_refused_or_survives_its_json(fuzz):
    def check(content):
        probe = probe_from_json(content)
        assert probe_from_json(json.loads(json.dumps(probe.to_json(), allow_nan=False))) == probe

    contents = st.fixed_dictionaries(
        {"shape": st.sampled_from(["triangle", "sawtooth", "tone", "square"])}
        | dict.fromkeys(("low_hz", "high_hz", "period_s"), numbers)
        | dict.fromkeys(("shifts_s", "frequencies_hz"), st.lists(numbers, max_size=3))
    )
    fuzz(contents, check, fuzz.valid_probes[:2])


def test_any_file_gives_a_finite_carrier_or_a_message(fuzz, tmp_path):
    def check(content):
        (tmp_path / "probe.json").write_text(json.dumps(content))
        assert np.isfinite(carriers(read_probe(tmp_path / "probe.json"), np.arange(9) / 99)).all()

    fuzz(fuzz.probes, check, fuzz.valid_probes)


def test_shifts_that_leave_the_start_in_doubt_are_refused():
    with pytest.raises(MouthedError, match="any beam could be the first"):
        Sweep(period_s=0.1, shifts_s=(0, 0.025, 0.05, 0.075))
