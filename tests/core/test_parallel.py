import subprocess
import sys

SCRIPT = """
import mouthed
import mouthed.core.parallel

mouthed.core.parallel.cores = lambda: 2
print(len(mouthed.simulate("depth", "people", speakers=2, takes=1, prompts=["hello"])))
"""


def test_workers_do_not_run_a_users_script_again(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True) == "2\n"
