import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mouthed import MouthedError
from mouthed.data.dataset import read_manifest
from mouthed.text.normalize import normalize

NEMO = {"audio_filepath": "a/b.npz", "text": "¿Qué tal, Ana?", "speaker": "007", "offset": 1.5, "duration": 1}


def read(folder, text, encoding="utf-8"):
    (folder / "m.csv").write_bytes(text.encode(encoding))
    return read_manifest(folder / "m.csv")


@pytest.mark.parametrize(
    "text",
    [
        "path,text,speaker,start_s,end_s\na/b.npz,qué tal ana,007,1.5,2.5\n",
        "\ufeffMy takes;;;;\r\n\r\n Path ;TEXT;Speaker;Start_S;end_s;\r\n;;;;\r\n"
        'a\\b.npz;"Que\u0301 tal; Ana";007;1,5;2,5;\r\n',
        "sep=\t\nspeaker\tfile_name\ttext\tstart_s\tend_s\n007\ta/b.npz\t QUÉ  tal, ana! \t1.5\t2.5",
        f"\n{json.dumps(NEMO)}\n\n",
    ],
)
def test_every_way_of_saving_gives_the_same_row(tmp_path, text):
    [row] = read(tmp_path, text)
    assert (row.path, row.text, row.speaker) == (tmp_path / "a/b.npz", "qué tal ana", "007")
    assert (row.start_s, row.end_s) == (1.5, 2.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no 'path' column"),
        ("path,text\n", "no recordings"),
        ("path,speaker\na,b\n", "line 2: has no 'text'"),
        ("path,text\na,hello, there\n", "line 2 has more cells"),
        ('path,text\na,"hello\nb,there\n', "not a readable manifest"),
        ("path,text,Text\na,b,c\n", "two columns are named 'text'"),
        ("path,text\n,hello\n", "line 2: has no path"),
        ("path,text,end_s\na,b,0:03\n", "line 2: end_s is '0:03'"),
        ("path,text,start_s,end_s\na,b,2,1\n", "not after its start"),
        ('{"path": "a", "text": "b"}\n[1]\n', "line 2"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(MouthedError, match=f"m.csv: .*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_refused_with_the_remedy(tmp_path, encoding):
    with pytest.raises(MouthedError, match="Save it as UTF-8"):
        read(tmp_path, "path,text\na,qué\n", encoding)


@given(st.lists(st.text(), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_any_transcript_survives_the_csv_module(tmp_path_factory, texts, delimiter):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("path", "text"), *(("a", text) for text in texts)])
    assert [row.text for row in read_manifest(path)] == [normalize(text) for text in texts]


@pytest.mark.parametrize(
    ("head", "valid"), [("", "path,text\na,b"), ("path,text,end_s\n", "a,b,1"), ('{"path":', '"a", "text": "b"}')]
)
def test_any_text_gives_rows_or_a_clear_error(fuzz, tmp_path, head, valid):
    def check(body):
        rows = read(tmp_path, head + body)
        assert rows and all(row.columns["path"] for row in rows)

    fuzz(st.text('ab,;"\n\r\0{}[]:1.\\', max_size=30), check, [valid])


def test_any_list_of_paths_gives_rows_or_a_clear_error(fuzz, tmp_path):
    def check(text):
        (tmp_path / "Train.txt").write_text(f"a.npz\n{text}")
        assert read_manifest(tmp_path / "Train.txt", need_text=False)[0].path.name == "a.npz"

    tokens = "a.npz", "User1_Head", "Sentences", "..", *"/\\\n\0_. ", "x" * 300
    fuzz(fuzz.pieces(*tokens), check, valid=["", "User1_Head/a.npz"])


@pytest.mark.parametrize(
    ("text", "message"),
    [("path\n" + "a\n" * 2_000_000, "lines"), ("path," + ",".join(map(str, range(999))), "columns")],
    ids=["long", "wide"],
)
def test_a_manifest_that_explodes_is_refused(tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(MouthedError, match=f"{message} allowed"):
        read_manifest(tmp_path / "m.csv")


def test_a_list_of_numbered_files_has_no_text(tmp_path):
    (tmp_path / "Test.txt").write_text("take1.npz\nlast.npz\n")
    assert [row.path.name for row in read_manifest(tmp_path / "Test.txt", need_text=False)] == ["take1.npz", "last.npz"]
    with pytest.raises(MouthedError, match="has no 'text'"):
        read_manifest(tmp_path / "Test.txt")
