import numpy as np
import pytest

import mouthed
from mouthed.sensors.face.non_speech import HEAD, KINDS, MOUTH, move


@pytest.mark.parametrize("kind", KINDS)
def test_each_movement_starts_and_ends_at_rest(kind):
    motion = move(30, np.random.default_rng(1), kind)
    for curves, moves in ((motion.articulators, kind in MOUTH), (motion.head, kind in HEAD)):
        assert not curves[:8].any() and not curves[-8:].any()
        assert curves.any() == moves
    assert (motion.hand is not None) == (kind == "hand")


def test_takes_without_speech_leave_the_others_as_they_were(tmp_path):
    plain = mouthed.simulate("video", tmp_path / "a", speakers=1, takes=4)
    mixed = mouthed.simulate("video", tmp_path / "b", speakers=1, takes=4, non_speech=0.5)
    assert [row.text for row in mixed] == [plain[0].text, "", plain[2].text, ""]
    np.testing.assert_array_equal(*(np.load(rows[2].path)["landmarks"] for rows in (plain, mixed)))
