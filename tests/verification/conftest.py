import shutil
import time

import keyring
import pytest
from fixtures.vibration import KEY, PEOPLE, STARTER, MemoryKeyring

from mouthed import Verifier
from mouthed.verification.model import VerificationModel
from mouthed.verification.store import Store


@pytest.fixture(autouse=True)
def own_keyring(monkeypatch):
    """No test may reach the keyring of whoever runs it."""
    monkeypatch.delenv("MOUTHED_PASSPHRASE", raising=False)
    monkeypatch.setattr(keyring.core, "_keyring_backend", backend := MemoryKeyring())
    return backend


@pytest.fixture
def clock(monkeypatch):
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


@pytest.fixture(scope="session")
def starter():
    return VerificationModel(STARTER)


@pytest.fixture(scope="session")
def enrolled(wearers, starter, tmp_path_factory):
    verifier = Verifier(starter, Store(tmp_path_factory.mktemp("enrolled"), KEY))
    for name in "ab":
        verifier.enroll(name, [wearers.spoken(PEOPLE[name], take) for take in range(6)])
    return verifier.store.folder


@pytest.fixture
def verifier(starter, enrolled, tmp_path):
    return Verifier(starter, Store(shutil.copytree(enrolled, tmp_path / "store"), KEY))


@pytest.fixture(scope="session")
def judge():
    """A second starter, which no test patches."""
    return VerificationModel(STARTER)


@pytest.fixture
def says(wearers, judge):
    """Gives a log of a person that this test has not used yet."""
    logs = {name: wearers.typical(judge, person) for name, person in PEOPLE.items()}
    return lambda name: next(logs[name])
