import csv
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mouthed import MouthedError
from mouthed.data.dataset import Dataset, read_manifest
from mouthed.data.manifest import edit_manifest, write_manifest
from mouthed.text.normalize import normalize

CHARACTERS = "aÉ你 ,;\t\"'#=\r\n\0\x85\u2028\ufeff\\"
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
        f"# made by hand\r\n{json.dumps(NEMO)}\r\n# {json.dumps(NEMO)}\r\n",
        "\ufeff" + json.dumps([NEMO | {"note": float("nan")}], indent=2).replace("\n", "\r\n"),
        "file_name,transcription,speaker_id,start,end\na/b.npz,qué tal ana,007,1.5,2.5\n",
        "client_id\tpath\tsentence\tStart Time (ms)\tDuration [ms]\n007\ta/b.npz\tqué tal ana\t1500\t1000\n",
        "File,notes.xlsx\nFile,Transcript,Speaker,Onset,Offset\ra/b.npz,qué tal ana,007,00:01.5,0:00:02.500\r",
        "path,sentence,text,speaker,speaker_id,start,start_s,end_s\na/b.npz,12,qué tal ana,007,3,May,1.5,2.5\n",
        "# text, path\n" * 30 + 'path,text,speaker,offset,duration\n# a 5" screen\n#a/c.npz,no,1,0,1\n'
        '"# as Excel saves one, with a comma",,,,\na/b.npz,"qué\n#tal ana",007,1.5,1\n',
        "# path,text,speaker,start,stop\na/b.npz,qué tal ana,007,1.5,2.5\nTotal,,,1.5,2.5\n",
    ],
)
def test_every_way_of_saving_gives_the_same_row(tmp_path, text):
    [row] = read(tmp_path, text)
    assert (row.path, row.text, row.speaker) == (tmp_path / "a/b.npz", "qué tal ana", "007")
    assert (row.start_s, row.end_s) == (1.5, 2.5) and "\u0301" not in row.columns["text"]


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
        ('[{"path": "a", "text": "b"}, {"path": "c"}]', "entry 2: has no 'text'"),
        ('[{"path": "a", "text": "b"},]', "not a readable JSON array"),
        ("path,text,start_frame\na,b,30\n", "start_frame counts frames"),
        ("path,text,start\na,b,2026-05-01 10:00\n", "or rename the column"),
        ("path;text;start_ms\na;b;1,500\n", "start_ms is '1,500'"),
        ("path,text\n#N/A,go\n", "line 2: its path is #N/A"),
        ("path,text\na,#NAME?\n", "line 2: its text is #NAME"),
        ("text,path\n#1 fan,m.csv\n", "may be a comment"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(MouthedError, match=f"m.csv: .*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ('{"audio_filepath": "a", "text": "", "offset": 2}', [(2, None)]),
        ('{"audio_filepath": "a", "text": "", "duration": 2}', [(0, 2)]),
        ('{"audio_filepath": "a", "text": "", "offset": 2, "duration": 0}', [(2, None)]),
        ('[{"path": "a", "text": "", "duration": 2}, {"path": "a", "text": "", "offset": 2}]', [(0, 2), (2, None)]),
        ("path,text,start_s,duration\na,,,2\na,,2,1.5\n", [(0, 2), (2, 3.5)]),
        ("path,text,duration\na,,long\n", [(0, None)]),
    ],
)
def test_the_part_of_a_take_that_a_row_means(tmp_path, text, parts):
    assert [(row.start_s, row.end_s) for row in read(tmp_path, text)] == parts


def test_columns_answer_to_the_names_that_they_were_given(tmp_path):
    for rows in (
        read(tmp_path, "path,transcription,speaker_id\na,One,1\nb,Two,2\n"),
        Dataset.from_rows([{"Path": "b", "Transcription": "Two", "speaker_id": 2}]),
    ):
        assert (
            [row.text for row in rows.filter(speaker_id=2)] == [row.text for row in rows.filter(speaker=2)] == ["two"]
        )


def test_a_file_whose_name_starts_like_a_comment_is_listed(tmp_path):
    (tmp_path / "#1.npz").touch()
    assert [row.text for row in read(tmp_path, "path,text\n#1.npz,yes\n#2.npz,no\n")] == ["yes"]


@given(st.lists(st.text("=+-@'#1, \"\na", max_size=4).map(str.strip), min_size=1, max_size=4))
def test_written_cells_come_back_as_they_were_and_none_is_a_formula(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "ours.csv"
    write_manifest(path, [{"text": text, "path": "a"} for text in texts])
    assert [row.columns["text"] for row in read_manifest(path)] == texts
    with path.open(newline="") as file:
        assert not any(re.match(r"[=@]|[-+].*[^\d,]", row[0]) for row in csv.reader(file))


@pytest.mark.parametrize(
    ("before", "row", "after"),
    [
        ("\ufeffTitle\r\nText;Path\r\n", '"x\ny";b.npz\r\n', "# end\r\nz;a.npz"),
        ('# first\r\n{"path": "a.npz", "n": 1.50}\r\n\r\n', '{"path": "b.npz"}\r\n', ""),
        ('[\n  {\n    "path": "é.npz"\n  }', ', {"path": "b.npz"}', "\n]\n"),
        ("a.npz\n", "b.npz\n", "c.npz\n"),
    ],
)
def test_a_row_is_removed_from_any_form_and_the_rest_stays(tmp_path, before, row, after):
    (path := tmp_path / "m.txt").write_bytes((before + row + after).encode())
    [removed] = edit_manifest(path, lambda row: row.path.stem == "b")
    assert removed.path == tmp_path / "b.npz" and path.read_bytes().decode() == before + after


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_refused_with_the_remedy(tmp_path, encoding):
    with pytest.raises(MouthedError, match="Save it as UTF-8"):
        read(tmp_path, "path,text\na,qué\n", encoding)


@given(st.lists(st.text(CHARACTERS), min_size=1, max_size=4), st.sampled_from(",;\t"))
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
