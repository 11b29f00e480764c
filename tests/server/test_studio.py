"""Profiles, and the model that follows the takes, through the studio's routes. The people are simulated."""

import errno
import io
import os
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image
from scipy.signal import resample_poly
from starlette.testclient import TestClient

import mouthed
from mouthed.data.cache import cache_folder
from mouthed.data.live import Cut
from mouthed.data.takes import TakeFolder
from mouthed.sensors.depth.formats.npz import write_npz
from mouthed.sensors.video.sensor import SENSOR
from mouthed.sensors.video.simulator import Person
from mouthed.server.app import make_app
from mouthed.server.service import Service

WATER, TIME, WINDOW = "I would like some Water", "=what time is it?", "open the window"


@cache
def clip(text, take=9, person=0):
    return Person.draw(np.random.default_rng(person)).say(text.lower(), np.random.default_rng(take), 25)


class Tab:
    """What one tab of the page does."""

    def __init__(self, folder, model=None, profile="me", service=None, **options):
        self.service, self.profile = service or Service(model, folder, **options), profile
        self.client = TestClient(make_app(self.service, "t"), "http://localhost", headers={"Authorization": "Bearer t"})

    def ask(self, method, path, **options):
        return self.client.request(method, f"/studio/{path}?profile={self.profile}&source=webcam", **options)

    def do(self, verb, **order):
        return self.ask("POST", verb, json=order).json()

    def keep(self, text, take, mouthed_text=None, person=0):
        recording = clip(mouthed_text or text, take, person)
        utterance = self.service.studio.hold(self.profile, "video", Cut(recording, 0, recording.seconds))
        return self.do("keep", utterances=[utterance], text=text)

    def teach(self, *texts, person=0):
        return [self.keep(text, take, person=person)["saved"] for text in texts for take in range(2)]

    @property
    def state(self):
        return self.ask("GET", "state").json()

    @property
    def takes(self):
        return {each["text"]: len(each["takes"]) for each in self.state["phrases"] if each["text"] or each["takes"]}

    def reads(self, *texts):
        recognizer = self.service.recognizer("video", self.profile)
        return [recognizer.transcribe(clip(text), always_answer=True).text for text in texts]

    @property
    def taught(self):
        model = self.state["model"]
        return sorted(mouthed.Model.load(model).info.inference.taught.phrases) if model else []


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MOUTHED_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "studio"


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    Tab(folder := tmp_path_factory.mktemp("taught")).teach(WATER, TIME)
    return folder


@pytest.fixture
def tab(taught, folder):
    return Tab(shutil.copytree(taught, folder))


def cached():
    return len(list(cache_folder().glob("*.npz")))


def examples(*texts):
    return mouthed.Dataset.from_rows({"recording": clip(text, take), "text": text} for text in texts for take in (5, 6))


def test_a_restart_serves_the_taught_phrases_as_typed_to_every_client(tab, folder, tmp_path):
    again = Tab(folder)
    assert again.reads(WATER, TIME) == [WATER, TIME]
    assert again.state["model"] == str(folder / "taught")
    upload = (tmp_path / SENSOR.write_take(tmp_path / "upload", clip(TIME, 0))["path"]).read_bytes()
    assert again.client.post("/transcribe", content=upload).json()["results"][0]["text"] == TIME
    assert Tab(folder, folder / "taught").state == again.state
    again.do("add-phrases", lines=[WATER.upper()])
    assert again.taught == [TIME] * 2 + [WATER.upper()] * 2


def test_nothing_is_read_or_written_before_teaching(folder):
    tab = Tab(folder)
    assert (tab.state["model"], tab.state["source"], folder.exists()) == (None, "webcam", False)
    assert tab.keep(WATER, 0)["model"] is None
    assert Tab(folder, "starter:video").state["untaught"] == "starter:video"


def test_what_is_deleted_leaves_the_disk_the_model_and_the_cache_and_can_be_restored(own_cache, tab, folder):
    before = cached()
    names = tab.teach(WINDOW)
    assert cached() > before
    for _ in range(2):
        [deletion] = tab.do("delete-take", name=names[0])["deleted"]
    assert (tab.takes[WINDOW], (folder / names[0]).exists(), WINDOW in tab.taught) == (1, False, False)
    tab.do("restore", id=deletion["id"])
    assert tab.reads(WINDOW) == [WINDOW]

    [deletion] = tab.do("delete-phrase", text=WINDOW)["deleted"]
    assert (tab.takes, cached()) == ({WATER: 2, TIME: 2}, before) and WINDOW not in tab.reads(WINDOW)
    assert not any(b"window" in path.read_bytes() for path in folder.glob("*.*"))
    tab.do("restore", id=deletion["id"])
    assert tab.reads(WINDOW) == [WINDOW]

    for name in [take["name"] for phrase in tab.state["phrases"] for take in phrase["takes"]]:
        (folder / name).unlink()  # in a file manager
    assert (tab.state["model"], cached(), (folder / "taught").exists()) == (None, 0, False)


def test_phrases_from_the_command_line_stay_until_they_are_deleted(tab, folder, tmp_path):
    mouthed.teach(folder / "taught", examples(WINDOW), out=folder / "taught", overwrite=True)
    tab.keep(WATER, 2)
    assert Tab(folder).reads(WATER, TIME, WINDOW) == [WATER, TIME, WINDOW]
    assert Tab(folder, "starter:video").reads(WINDOW) == [WINDOW]
    tab.do("delete-phrase", text=WINDOW)
    assert WINDOW not in tab.taught

    mouthed.teach(folder / "taught", examples(WINDOW), out=folder / "taught", overwrite=True)
    assert WINDOW in tab.taught
    tab.do("delete-phrase", text=WINDOW)

    mouthed.teach("starter:video", examples("thank you", "hello"), out=tmp_path / "mine")
    Tab(folder, tmp_path / "mine").do("delete-phrase", text="hello")
    named = Tab(folder, tmp_path / "mine")
    assert set(named.taught) == set(Tab(folder).taught) == {WATER, TIME, "thank you"}
    named.profile = named.do("create", name="Bo")["profile"]
    assert named.state["model"] is None
    named.teach(WINDOW, person=1)
    assert named.taught == [WINDOW] * 2


def test_a_correction_can_be_changed_and_can_be_not_a_phrase(tab):
    utterance = tab.service.studio.hold("me", "video", Cut(clip(WINDOW), 0, 1))
    tab.do("keep", utterances=[utterance], text=WATER)
    tab.do("keep", utterances=[utterance], text="")
    assert tab.takes == {WATER: 2, TIME: 2, "": 1} and tab.taught.count("") == 1
    assert "Mouth it again" in tab.do("keep", utterances=["gone"], text=WATER)["error"]


def test_phrases_that_are_too_alike_are_named(tab):
    for take in (3, 4):
        state = tab.keep("other", take, mouthed_text=WATER)
    assert {each["text"]: each["alike"] for each in state["phrases"] if each["alike"]} == {
        WATER: ["other"],
        "other": [WATER],
    }


def test_people_are_kept_apart_and_are_erased_whole(own_cache, tab, folder):
    before, files = cached(), set(folder.rglob("*"))
    other = Tab(folder, service=tab.service, profile=tab.do("create", name="../Zoë")["profile"])
    other.teach(WINDOW, person=1)
    assert (tab.takes, other.takes, other.taught) == ({WATER: 2, TIME: 2}, {WINDOW: 2}, [WINDOW] * 2)
    assert "already" in tab.do("create", name="ME")["error"]
    other.do("delete-phrase", text=WINDOW)
    other.teach(WINDOW, person=1)
    assert other.do("erase")["profiles"] == ["me"]
    assert (set(folder.rglob("*")), cached(), tab.service.studio.deletions("../Zoë")) == (files, before, [])
    assert "no profile" in other.do("add-phrases", lines=["late"])["error"]
    tab.do("erase")
    assert ([path.name for path in folder.glob("[!.]*")], cached(), tab.takes) == (["profiles.json"], 0, {})


def test_a_folder_from_before_profiles_opens_with_a_profile_for_each_speaker(folder):
    for person, (speaker, text) in enumerate((("ann", WATER), ("bo", WINDOW))):
        for take in range(2):
            TakeFolder(folder).add(SENSOR, clip(text, take, person), text, speaker)
    mouthed.teach(
        "starter:video", mouthed.read_manifest(folder / "manifest.csv") + examples(TIME), out=folder / "taught"
    )
    ann, bo = Tab(folder, profile="ann"), Tab(folder, profile="bo")
    assert (ann.state["profiles"], set(ann.taught), set(bo.taught)) == (["ann", "bo"], {WATER, TIME}, {WINDOW})
    ann.do("erase")
    assert (bo.takes, len(list(folder.glob("take-*")))) == ({WINDOW: 2}, 2)


def test_the_erase_command_leaves_nothing_to_read_with(tab, folder, cli):
    assert WATER in (folder / "profiles.json").read_text()
    assert cli("privacy", "erase", "ME", folder, "--json").json["profiles"] == [str(folder / "profiles.json")]
    assert (tab.state["model"], tab.takes) == (None, {})
    assert WATER not in (folder / "profiles.json").read_text()


def test_an_exported_profile_is_imported_whole(tab, folder, tmp_path):
    mouthed.teach(folder / "taught", examples(WINDOW), out=folder / "taught", overwrite=True)
    tab.do("add-phrases", lines=["not yet recorded"])
    exported, other = tab.ask("GET", "export").content, Tab(tmp_path / "other")
    other.profile = other.ask("POST", "import", content=exported).json()["profile"]
    assert (other.takes, other.taught) == (tab.takes, tab.taught)
    other.do("delete-phrase", text=WATER)
    assert set(other.taught) == {TIME, WINDOW}

    def without(part):
        with ZipFile(io.BytesIO(exported)) as whole, ZipFile(file := io.BytesIO(), "w") as archive:
            for name in whole.namelist():
                archive.writestr(name, b"damaged" if part in name else whole.read(name))
        return file.getvalue()

    files, profiles = set(other.service.studio.store.folder.rglob("*")), other.state["profiles"]
    for content in (b"", exported[:-99], *map(without, ("profile.json", "manifest", "take-", "onnx"))):
        assert other.ask("POST", "import", content=content).status_code == 422
    assert (set(other.service.studio.store.folder.rglob("*")), other.state["profiles"]) == (files, profiles)


def test_profiles_of_format_1_open_and_are_imported(folder):
    stored = Path(__file__).parents[1] / "stored"
    folder.mkdir()
    shutil.copy(stored / "profiles-format-1.json", folder / "profiles.json")
    tab = Tab(folder, profile="Zoë")
    assert (tab.takes, tab.state["takes_each"]) == ({"C++": 0, "你好": 0}, 3)
    tab.profile = tab.ask("POST", "import", content=(stored / "profile-format-1.zip").read_bytes()).json()["profile"]
    assert (tab.profile, tab.takes) == ("Zoë 2", {"C++": 1, "你好": 0})


def test_two_tabs_and_two_servers_lose_nothing(folder):
    first = Tab(folder)
    tabs = [first, Tab(folder, service=first.service), Tab(folder)]

    def work(tab, text):
        tab.do("add-phrases", lines=[f"more {text}"])
        tab.teach(text)

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, tabs, (WATER, TIME, WINDOW)))
    wanted = dict.fromkeys((WATER, TIME, WINDOW), 2)
    assert first.takes == wanted | {f"more {text}": 0 for text in wanted}
    assert all(tab.taught == sorted([*wanted] * 2) for tab in tabs)


def test_a_kill_at_any_rename_loses_nothing(tab, folder, tmp_path, monkeypatch):
    moments = []

    def copying(real):
        def rename(source, target, **options):
            if Path(target).parent == folder:
                moments.append(shutil.copytree(folder, tmp_path / str(len(moments)), copy_function=os.link))
            return real(source, target, **options)

        return rename

    with monkeypatch.context() as patch:
        for name in ("replace", "rename"):
            patch.setattr(os, name, copying(getattr(os, name)))
        tab.keep(WATER, 2)
    assert len(moments) >= 4
    for moment in moments:
        after = Tab(moment)
        assert after.takes in ({WATER: 2, TIME: 2}, {WATER: 3, TIME: 2})
        assert after.taught == sorted(text for text, takes in after.takes.items() for _ in range(takes))


def test_a_full_disk_is_explained_and_loses_nothing(tab, monkeypatch):
    real, messages = os.fsync, []
    for room in range(5):
        written = count()

        def fsync(handle, room=room, written=written):
            if next(written) >= room:
                raise OSError(errno.ENOSPC, "No space left on device")
            real(handle)

        before = tab.takes[WATER]
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            reply = tab.keep(WATER, 2 + room)
            messages.append(reply.get("error") or reply["problem"])
            assert tab.reads(TIME) == [TIME]
        assert tab.takes[WATER] == before + ("saved" in reply)
    assert all("Free some space" in message for message in messages)
    assert Tab(tab.service.studio.store.folder).taught.count(WATER) == tab.takes[WATER] > 2


def test_errors_are_worded_for_the_page(tab, monkeypatch):
    np.savez(file := io.BytesIO(), landmarks=clip(WATER).landmarks, width=640, height=480)
    message = tab.ask("POST", "read", content=file.getvalue()).json()["error"]
    assert "frame rate" in message and "Export it again" in message and "--" not in message
    for lines, cause in ((["?!"], "only punctuation"), (["a" * 301], "Shorten"), (["a\0"], "not text")):
        assert cause in tab.do("add-phrases", lines=lines)["error"]
    assert "headset" in tab.client.get("/studio/probe?profile=me&rate=16000").json()["error"]

    def refuse(*_, **__):
        raise PermissionError(errno.EACCES, "Permission denied", "somewhere")

    monkeypatch.setattr("tempfile.mkstemp", refuse)
    assert "Let your account read and write that folder" in tab.keep(WATER, 3)["error"]


@pytest.mark.parametrize(
    "face, light, advice",
    [
        ((160, 95, 0.9), 1, None),
        ((160, 95, 0.5), 1, "move closer"),
        ((160, 150, 0.9), 1, "chin is out of view"),
        ((55, 95, 0.9), 1, "move to the middle"),
        ((160, 95, 0.9), 0.22, "too dark"),
        ((160, 95, 0.9), np.interp(range(320), [150, 165], [0.3, 1])[:, None], "in shadow"),
        ((999, 95, 0.9), 1, "face the camera"),
    ],
)
def test_the_guide_says_what_to_change_and_no_picture_is_stored(folder, draw_faces, face, light, advice):
    Image.fromarray((draw_faces([(*face, 0)]) * light).astype(np.uint8)).save(picture := io.BytesIO(), "JPEG")
    with Tab(folder).client.websocket_connect("ws://localhost/studio/live?profile=me&source=webcam") as live:
        assert live.receive_json()["ready"]
        live.send_bytes(struct.pack("<d", 0) + picture.getvalue())
        given = live.receive_json()["advice"]
        live.send_bytes(b"no picture")
        assert "not a readable picture" in live.receive_json()["error"]
    assert (advice in given if advice else given is None) and not folder.exists()


def test_sonar_phrases_are_taught_and_read_in_one_stream_at_44_1_khz(folder, rooms):
    texts, tab, read = ["volume up", "turn it off"], Tab(folder), []
    samples = resample_poly(rooms.heard([[text] for text in texts * 3], turn_s=3.5), 147, 160).astype("<i2")
    with tab.client.websocket_connect("ws://localhost/studio/live?profile=me&source=microphone&rate=44100") as live:
        live.receive_json()
        for turn, part in enumerate(np.array_split(samples, 6)):
            live.send_bytes(part.tobytes())
            reply = live.receive_json()
            read += [said["text"] for said in reply["said"] if said["final"] and said["text"]]
            if turn < 4:
                order = {"utterances": [said["id"] for said in reply["said"] if said["id"]], "text": texts[turn % 2]}
                assert tab.client.post("/studio/keep?profile=me&source=microphone", json=order).json()["saved"]
    assert read[-2:] == texts and np.shape(reply["echo"])[1] == 25


def test_the_server_opens_a_depth_source_for_the_page(folder, take, tmp_path, monkeypatch):
    monkeypatch.setattr("mouthed.data.live.time.sleep", lambda _: None)
    clip = replace(take.clip, depth=[*take.clip.depth, *[take.clip.depth[-1]] * 15], times_s=None)
    write_npz(source := tmp_path / "talk.npz", clip)
    tab, said = Tab(folder, "starter:depth", source=str(source)), []
    assert tab.client.get("/studio/state").json()["sources"] == [
        str(source),
        "webcam",
        "microphone",
        "realsense",
        "record3d",
    ]
    with tab.client.websocket_connect(f"ws://localhost/studio/live?profile=me&source={source}") as live:
        while "error" not in (reply := live.receive_json()):
            said += [each for each in reply.get("said", ()) if each["id"]]
            live.send_bytes(b"")
    assert [each["text"] for each in said] == ["what is the weather"] and "has ended" in reply["error"]
    saved = tab.do("keep", utterances=[said[0]["id"]], text="weather")["saved"]
    assert mouthed.Recognizer.load("starter:depth").transcribe(folder / saved).text == "what is the weather"
    with tab.client.websocket_connect(f"ws://localhost/studio/live?profile=me&source={folder / saved}") as live:
        assert "no source" in live.receive_json()["error"]
