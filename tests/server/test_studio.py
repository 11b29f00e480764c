"""The studio in headless Chromium, worked by keyboard, with a simulated recording as its microphone."""

import shutil

import pytest
import soundfile
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from mouthed.data.dataset import read_manifest

RATE = 48_000
PHRASE = "<b>volume</b> up"
SPY = """
const original = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wanted) => window.microphone = await original(wanted);
"""


@pytest.fixture
def browser(rooms, tmp_path):
    soundfile.write(tmp_path / "room.wav", rooms.heard([["volume up"]] * 12, turn_s=2.5), RATE)
    options = webdriver.ChromeOptions()
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    for flag in (
        *("headless", "no-sandbox", "window-size=1100,1150", "no-proxy-server", "disable-background-networking"),
        *("use-fake-ui-for-media-stream", "use-fake-device-for-media-stream"),
        f"use-file-for-fake-audio-capture={tmp_path}/room.wav",
    ):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.mark.needs("chromium", "chromedriver")
def test_from_a_microphone_to_live_text(serving, browser, tmp_path, clip_file):
    def find(selector):
        return browser.find_element("css selector", selector)

    def until(selector, text):
        message = lambda: f"{selector}: {find(selector).text!r}, error: {find('#error').text!r}"  # noqa: E731
        WebDriverWait(browser, 40, 0.1).until(lambda _: text in find(selector).text or find("#error").text)
        assert text in find(selector).text, message()

    def press(*keys):
        webdriver.ActionChains(browser).send_keys(*keys).perform()

    with serving(tmp_path) as server:
        browser.get(server.url)
        until("#folder", "takes")
        browser.execute_script(SPY)
        press(Keys.TAB, Keys.ENTER)
        until("#signal", "usable")
        settings = browser.execute_script("return microphone.getAudioTracks()[0].getSettings()")
        assert not any(settings[name] for name in ("echoCancellation", "noiseSuppression", "autoGainControl"))

        find("#phrases").clear()
        find("#phrases").send_keys(PHRASE)
        press(Keys.TAB, "me2", Keys.TAB, "3", Keys.TAB, "2", Keys.TAB, Keys.ENTER)
        until("#prompt", "Saved 3 of 3")
        find(f"[aria-label='Delete {PHRASE}, take 1']").send_keys(Keys.ENTER)
        until("#prompt", f"Deleted {PHRASE}")
        before = read_manifest(tmp_path / "takes/manifest.csv")
        find(f"[aria-label='Redo {PHRASE}, take 2']").send_keys(Keys.ENTER)
        until("#prompt", "Saved 1 of 1")
        after = read_manifest(tmp_path / "takes/manifest.csv")
        assert ([row.speaker for row in after], after[0], after[1] != before[1]) == (["me2"] * 2, before[0], True)

        find("#teach").send_keys(Keys.ENTER)
        until("#taught", "Phrases taught: 1.")
        until("#said", "b volume b up")
        find("#file").send_keys(str(clip_file))
        until("#transcript", "what is the weather")
        assert find("#mouth").is_displayed()
        controls = browser.find_elements("css selector", "button, input, textarea, canvas, img")
        assert all(control.accessible_name for control in controls)
        loaded = browser.execute_script("return performance.getEntriesByType('resource').map((entry) => entry.name)")
        assert loaded and all(name.startswith(server.base) for name in loaded)
        assert browser.get_log("browser") == []
