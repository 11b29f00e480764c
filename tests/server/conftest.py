"""A real `mouthed serve` on a free port of this machine."""

import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import httpx2
import pytest
from websockets.sync.client import connect


@dataclass
class Server:
    process: subprocess.Popen
    url: str  # the studio's, with the token

    @property
    def base(self):
        return self.url.partition("/?")[0].replace("0.0.0.0", "127.0.0.1")

    @property
    def token(self):
        return self.url.partition("token=")[2]

    def ask(self, method, path, *, token=True, headers=(), verify=True, **options):
        headers = dict(headers) | ({"Authorization": f"Bearer {self.token}"} if token else {})
        with httpx2.Client(trust_env=False, timeout=60, verify=verify) as client:
            return client.request(method, self.base + path, headers=headers, **options)

    def socket(self, path="", **options):
        return connect(self.base.replace("http", "ws") + path, proxy=None, **options)


@contextmanager
def running(folder, *flags):
    command = [sys.executable, "-m", "mouthed", "serve", "--port", "0", "--workers", "1", "--out", folder / "takes"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen([*command, *map(str, flags)], stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            yield Server(process, process.stdout.readline().split()[1])
        finally:
            process.kill()


@pytest.fixture(scope="session")
def serving():
    """A context manager that takes a folder and flags, and yields a `Server`."""
    return running
