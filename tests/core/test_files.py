import pytest

from mouthed.core.files import atomic_file, atomic_folder


def test_a_write_that_fails_leaves_what_was_there(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/a").write_text("old")
    with pytest.raises(OSError, match="full"), atomic_file(tmp_path / "model/a") as file:
        file.write(b"new")
        raise OSError("full")
    with pytest.raises(OSError, match="full"), atomic_folder(tmp_path / "model") as draft:
        (draft / "a").write_text("new")
        raise OSError("full")
    assert [path.name for path in tmp_path.rglob("*")] == ["model", "a"]
    assert (tmp_path / "model/a").read_text() == "old"
