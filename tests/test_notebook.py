"""The example notebook runs from its first cell to its table."""

import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "examples/recordings_to_table.ipynb"


def test_it_is_stored_without_outputs():
    code = [cell for cell in nbformat.read(NOTEBOOK, 4).cells if cell.cell_type == "code"]
    assert code and not any(cell.outputs or cell.execution_count for cell in code)


def test_it_ends_in_a_table_of_two_models_that_have_learned(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    client = NotebookClient(nbformat.read(NOTEBOOK, 4), timeout=600, resources={"metadata": {"path": tmp_path}})
    outputs = [output for cell in client.execute().cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    (table,) = (path.read_text() for path in tmp_path.glob("mouthed-*/table.tex"))
    wer = dict(re.findall(r"^(\w+) & [\d,]+ & ([\d.]+)\\%", table, re.MULTILINE))
    assert set(wer) == {"Convolutional", "BiGRU"} and "simulated" in table
    assert max(map(float, wer.values())) < 40  # a guess among the phrases gets 75
