import shutil
import signal
import subprocess
import sys
from itertools import count

from mouthed.sensors.registry import locate

KILLED = """
import os, signal, sys
from pathlib import Path
from mouthed.core.model import read_metadata, write_model
from mouthed.verification.model import VerifierInfo
folder, steps = Path(sys.argv[1]), iter(range(int(sys.argv[2])))
info = read_metadata(folder, VerifierInfo)
sys.addaudithook(lambda event, _: event == "os.rename" and next(steps, None) is None and os.kill(os.getpid(), 9))
write_model(folder, info, {"voice": b"new", "face": b"new"}, b"new", "new")
"""


def test_a_kill_at_any_step_leaves_a_whole_model(cli, tmp_path):
    def graphs():
        return {(locate(folder) / f"{name}.onnx").read_bytes() == b"new" for name in ("voice", "face")}

    for step in count():
        folder = shutil.copytree(locate("starter:vibration"), tmp_path / str(step) / "model")
        if (code := subprocess.run([sys.executable, "-c", KILLED, folder, str(step)]).returncode) == 0:
            break
        assert code == -signal.SIGKILL and graphs() == {False}
        assert "already exists" in cli("auth", "calibrate", "starter:vibration", "--out", folder).err
    assert step > 5 and graphs() == {True}
