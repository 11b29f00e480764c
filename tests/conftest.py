"""The rule for skipping, and the command line. Fixtures that more than one layer uses are in `fixtures/`."""

import json
import os
import shutil
from ctypes.util import find_library
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from mouthed.cli import main

pytest_plugins = [f"fixtures.{path.stem}" for path in sorted(Path(__file__).with_name("fixtures").glob("*.py"))]
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# What `@pytest.mark.needs` may name, other than a program on the PATH.
SYSTEM = {
    "PortAudio": lambda: find_library("portaudio"),
    "libusb": lambda: find_library("usb-1.0"),
    "ALSA's pulse plugin": lambda: any(
        any(Path("/usr").glob(f"{lib}/alsa-lib/*pcm_pulse.so")) for lib in ("lib*", "lib/*")
    ),
    "chromium": lambda: any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))),
    "sclite": lambda: shutil.which("sctk"),
}


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    needed = [name for mark in item.iter_markers("needs") for name in mark.args]
    if missing := [name for name in needed if not (SYSTEM[name]() if name in SYSTEM else shutil.which(name))]:
        pytest.skip(f"needs {', '.join(missing)}")
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs CUDA")


def failing_in_ci(report):
    """CI installs everything, so a skip there is a test that nobody runs."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if reason != "Skipped: needs CUDA":
            report.outcome, report.longrepr = "failed", f"{reason}. With CI set, no test may be skipped."
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return failing_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return failing_in_ci((yield))


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["MOUTHED_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code, *capsys.readouterr())

    return run
