import json
import subprocess
import sys

import pytest


def test_bench_times_each_stage_without_pytorch():
    program = "import sys; sys.modules['torch'] = None; from mouthed.cli import main; main()"
    arguments = "bench", "starter:vibration", "--runs", "1", "--json"
    found = json.loads(subprocess.check_output([sys.executable, "-c", program, *arguments]))
    assert found["total_ms"] == pytest.approx(found["front_end_ms"] + found["network_ms"], abs=0.02)
    assert found["real_time_factor"] == pytest.approx(found["total_ms"] / 1000 / found["seconds"], rel=0.05)
    assert found["recording"].startswith("simulated") and found["live_real_time_factor"] is None


def test_bench_gives_a_sonar_model_its_own_probe_and_streams(cli):
    run = cli("bench", "starter:sonar", "--runs", 1)
    assert run.code == 0 and "with 2 beams" in run.out and "\nlive " in run.out


def test_the_depth_sample_is_speech(starter, tmp_path):
    path, _ = starter.sensor.sample(starter.info.front_end, tmp_path)
    assert len(starter.transcribe(path).words) == 8
