"""The studio end to end, in Chromium and Firefox, with a drawn face for a camera and PulseAudio for sound."""

import os
import subprocess
import time
from contextlib import ExitStack

import numpy as np
import pytest
from fixtures import browsers
from selenium.webdriver import ActionChains, Keys

import mouthed
from mouthed.sensors.sonar.probe import LAPTOP_PROBE
from mouthed.sensors.video.formats import write_landmarks

RATE = 44_100
JAW = np.linspace(0, 1.8, 19)
# How far the jaw opens, at every third frame.
PHRASES = {
    "C++": [0, 1.8, 1.8, 0.9, 0.9, 0.3, 0],
    "C#": [0, 0.6, 0, 0.6, 0, 1.8, 0],
    "<b>Tea</b>": [0, 1.8, 0, 1.8, 0.8, 1.4, 0],
}
VOICES = """
window.spoken = [];
window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text; } };
speechSynthesis.speak = ({ text, voice }) => spoken.push([text, voice.name]);
speechSynthesis.getVoices = () => arguments[0].map((name) => (
  { name, voiceURI: name, lang: "en-US", localService: name === "local" }
));
navigator.clipboard.writeText = async (text) => { window.copied = text; };
"""
pytestmark = pytest.mark.needs("pulseaudio", "parec")


def mouthing(phrase, pace=3):
    """Return the index of each frame's picture."""
    keys = PHRASES[phrase]
    return (np.interp(np.arange(0, len(keys) - 0.5, 1 / pace), range(len(keys)), keys) / JAW[1]).round().astype(int)


@pytest.fixture(scope="module")
def faces(draw_faces):
    return np.array([draw_faces([(160, 95, 0.9, opening)]) for opening in JAW])


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """The environment of a stereo device at 44.1 kHz, whose microphone hears its speaker."""
    folder = tmp_path_factory.mktemp("pulse")
    environment = os.environ | {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder), "PULSE_SERVER": f"unix:{folder}/s"}
    modules = (
        f"null-sink sink_name=speaker rate={RATE} channels=2 norewinds=1",
        "remap-source master=speaker.monitor source_name=microphone",
        f"native-protocol-unix socket={folder}/s auth-anonymous=1",
    )
    command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--disable-shm", *(f"--load=module-{m}" for m in modules)]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as pulse:
        while not (folder / "s").exists() and pulse.poll() is None:
            time.sleep(0.05)
        yield environment
        pulse.terminate()


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(browsers.chromium, marks=pytest.mark.needs("chromium", "chromedriver")),
        pytest.param(browsers.firefox, marks=pytest.mark.needs("firefox-esr", "geckodriver")),
    ],
)
def page(request, sound, downloads):
    with request.param(downloads, sound) as driver:
        yield browsers.Page(driver)


@pytest.fixture(scope="module")
def studio(serving, tmp_path_factory):
    """The server, which one test restarts. It refuses nothing, as a busy machine drops pictures."""

    class Studio:
        folder = tmp_path_factory.mktemp("studio")

        def restart(self):
            stack.close()
            self.server = stack.enter_context(serving(self.folder, "--threshold", 0))

    with ExitStack() as stack:
        (studio := Studio()).restart()
        yield studio


@pytest.fixture(scope="module")
def profile(page, studio):
    """The page is open on a profile that is this browser's own."""
    page.open(studio.server.url)
    page.find("#new-profile").send_keys(Keys.ENTER)
    page.press(page.driver.name, Keys.ENTER)
    page.until("#profile :checked", page.driver.name)
    return page.driver.name


@pytest.fixture(autouse=True)
def no_error_is_left(page, profile):
    yield
    assert page.texts(".error:not(:empty)") == []


def start_camera(page, faces):
    page.give_camera(faces)
    page.run(VOICES, ["remote", "local"])
    page.find("#power").send_keys(Keys.ENTER)
    page.wait(lambda: page.find("#lips").get_attribute("points"), "a face")


def read(page, phrase):
    count = len(page.texts("#history span"))
    page.play(mouthing(phrase))
    page.wait(lambda: len(page.texts("#history span")) > count, phrase)
    return page.texts("#history span")[-1]


def test_only_the_latest_file_is_shown(page, landmark_clip, tmp_path):
    for name in ("first.npz", "second.npz"):
        write_landmarks(tmp_path / name, landmark_clip)
    (tmp_path / "broken.npz").write_bytes(b"PK\x03\x04")
    page.run("""
        const real = fetch, held = new Promise((done) => { window.release = done; });
        window.fetch = (url, { body, ...options }) => body?.name === "first.npz"
          ? held.then(() => new Response('{"results": [{"text": "late"}]}')) : real(url, { body, ...options });
    """)
    page.find("#file").send_keys(str(tmp_path / "broken.npz"))
    page.until("#files .error", "Not a readable archive")
    page.find("#file").send_keys(str(tmp_path / "first.npz"))
    page.find("#file").send_keys(str(tmp_path / "second.npz"))
    page.until("#transcript", "take a screenshot")
    page.driver.execute_async_script("release(); setTimeout(arguments[0], 100)")
    assert page.texts("#file-name, #transcript") == ["second.npz", "take a screenshot"]
    assert page.find("#mouth").is_displayed()


def test_phrases_are_taught_corrected_and_read_after_a_restart(page, studio, faces):
    page.find("#draft").send_keys("C++", Keys.ENTER, "C#")
    page.until("#phrases strong", "C++")
    page.open()
    assert (page.texts("#phrases strong"), page.find("#draft").get_property("value")) == (["C++"], "C#")

    start_camera(page, faces)
    page.find("#takes-each").send_keys(Keys.BACKSPACE, "2", Keys.TAB)
    page.run("const real = setTimeout; window.setTimeout = (then, ms) => real(then, ms === 6000 ? 50 : ms)")
    page.find("#record").send_keys(Keys.ENTER)
    page.until("#instruction", "1 of 4. No movement was seen. Again.")
    for number, phrase in enumerate(["C++", "C#"] * 2, 1):
        page.until("#instruction", f"{number} of 4")
        assert page.texts("#prompt") == [phrase]
        page.play(mouthing(phrase, 2.8 + 0.1 * number))
    page.until("#taught", "Saved 4 of 4")
    assert page.driver.switch_to.active_element == page.find("#record")

    clips = [mouthed.VideoClip(faces[np.pad(mouthing("<b>Tea</b>", pace), 13)], 25) for pace in (2.7, 3.3)]
    model = page.texts("#model")[0]
    mouthed.teach(model, mouthed.Dataset.from_arrays(clips, ["<b>Tea</b>"] * 2), out=model, overwrite=True)

    page.find("#speak").send_keys(" ")
    assert read(page, "C#") == page.texts("#latest")[0] == "C#"
    page.press("w")
    page.until("#correction-title", "was wrong")
    page.press("0")
    page.until("#done", "Kept as not a phrase")
    page.find("#wrong").send_keys(Keys.ENTER)
    assert page.texts("#choices bdi")[0] == "C#"
    page.press("1")
    page.until("#done", "Kept as a take")
    assert page.texts("#phrases summary") == ["2 takes", "3 takes", "0 takes"]
    assert page.run("return spoken") == [["C#", "local"]] * 2

    studio.restart()
    page.until("#camera .error", "mouthed serve")
    assert page.devices_on == 0
    page.open(studio.server.url)
    start_camera(page, faces)
    assert [read(page, phrase) for phrase in PHRASES] == list(PHRASES)
    page.until("#signal", "Ready")
    page.find("#power").send_keys(Keys.ENTER)
    assert page.devices_on == 0
    page.find("#copy-all").send_keys(Keys.ENTER)
    page.until("#done", "Copied")
    assert page.run("return copied") == "\n".join(PHRASES)

    page.find("#phrases li:nth-child(2) summary").click()
    ActionChains(page.driver).double_click(page.button("Delete C#, take 1")).perform()
    page.until("#taught", "Deleted C#, take 1")
    page.button("Deleted C#, take 1").click()
    assert page.texts("#phrases summary")[1] == "2 takes"
    page.button("Restore C#, take 1").send_keys(Keys.ENTER)
    page.until("#phrases li:nth-child(2) summary", "3 takes")

    shown = "return [...document.querySelectorAll(arguments[0])].filter((node) => node.checkVisibility())"
    assert all(
        control.accessible_name for control in page.run(shown, "button, input, select, textarea, video, summary")
    )
    if page.driver.name == "chrome":  # which alone can be made as narrow as a phone
        phone = {"width": 320, "height": 640, "deviceScaleFactor": 1, "mobile": False}
        page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        assert page.run("return document.documentElement.scrollWidth") <= 320
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    loaded = page.run("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert loaded and all(name.startswith(studio.server.base) for name in loaded)


def test_sonar_plays_on_one_channel_of_a_44_1_khz_device(page, faces, sound):
    page.give_camera(faces[:1])
    page.find("#source").send_keys("Sonar")
    page.until("#power", "Start the sonar")
    page.run("window.Worklet = AudioWorkletNode; window.AudioWorkletNode = null")
    page.find("#power").send_keys(Keys.ENTER)
    page.until("#camera .error", "")
    assert (page.devices_on, page.texts("#power")) == (0, ["Start the sonar"])

    page.run("window.AudioWorkletNode = Worklet")
    page.find("#power").send_keys(Keys.ENTER)
    page.until("#signal", "Ready")
    settings = page.run("return feed.streams.at(-1).getAudioTracks()[0].getSettings()")
    assert not any(settings[name] for name in ("echoCancellation", "noiseSuppression", "autoGainControl"))
    command = "parec", "--raw", "--format=s16le", f"--rate={RATE}", "--device=speaker.monitor", "--latency-msec=50"
    with subprocess.Popen(command, env=sound, stdout=subprocess.PIPE) as recorder:
        left, right = np.frombuffer(recorder.stdout.read(2 * RATE), "<i2").reshape(-1, 2).T
        recorder.terminate()
    power, hz = np.abs(np.fft.rfft(left)) ** 2, np.fft.rfftfreq(len(left), 1 / RATE)
    assert power[(hz > LAPTOP_PROBE.low_hz - 200) & (hz < LAPTOP_PROBE.high_hz + 200)].sum() > 0.99 * power.sum() > 0
    assert not right.any()
    page.find("#source").send_keys(Keys.HOME)
    page.until("#power", "Start the webcam")
    assert page.devices_on == 0


def test_a_profile_is_exported_erased_and_imported(page, studio, profile, downloads):
    (lock := studio.folder / "takes/.profiles.lock").unlink(missing_ok=True)
    lock.mkdir()  # so that nothing can be written, even by root
    page.find("#draft").send_keys("Good morning", Keys.ENTER)
    page.until("#teaching .row:has(#draft) + .error", "try again")
    assert page.find("#draft").get_property("value") == "Good morning"
    lock.rmdir()
    page.press(Keys.ENTER)
    page.until("#phrases strong", "Good morning")
    shown = "#profile :checked, #phrases > li > .row .grow, #phrases summary"
    before = sorted(page.texts(shown))

    page.find("#export").send_keys(Keys.ENTER)
    page.wait(lambda: [path for path in downloads.glob(f"{profile}*.zip") if path.stat().st_size], "the download")
    page.find("#erase").send_keys(Keys.ENTER)
    page.press(Keys.TAB, Keys.ENTER)
    page.until("#kept", "Erased")
    assert profile not in page.texts("#profile option")
    page.find("#archive").send_keys(str(downloads / f"{profile}.mouthed.zip"))
    page.until("#kept", "Imported")
    assert sorted(page.texts(shown)) == before


def test_no_remote_voice_is_used(page):
    page.run(VOICES, ["remote"])
    page.run("document.getElementById('speak').checked = false")
    page.find("#speak").send_keys(" ")
    page.until("#output .error", "no voice that runs on this machine")
    page.find("#speak").send_keys(" ")
