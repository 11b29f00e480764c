import os

import numpy as np
import pytest

from mouthed import Hints, MouthedError
from mouthed.data.loading import each_row
from mouthed.data.manifest import Row


@pytest.mark.parametrize("forks", [False, True])
def test_a_batch_goes_on_in_order_past_a_librarys_error(tmp_path, monkeypatch, forks):
    monkeypatch.setattr("mouthed.core.parallel.cores", lambda: 2)
    rows = [Row(tmp_path / f"{number}.npz", start_s=number) for number in (2, 0, 4)]
    found = list(each_row(rows, lambda _, row: np.linalg.inv([[row.start_s]]).item(), Hints(), forks=forks))
    assert [row for row, _ in found] == rows and (found[0][1], found[2][1]) == (0.5, 0.25)
    assert "0.npz: could not be worked through (LinAlgError" in str(found[1][1])


def test_a_worker_that_dies_ends_the_batch_with_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr("mouthed.core.parallel.cores", lambda: 2)
    with pytest.raises(MouthedError, match="was killed"):
        list(each_row([Row(tmp_path / name) for name in "ab"], lambda *_: os._exit(1), Hints(), forks=True))
