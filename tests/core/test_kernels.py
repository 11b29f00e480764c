import subprocess
import sys


def test_kernels_that_were_compiled_before_load_without_the_compiler(starter, clip_file):
    text = starter.transcribe(clip_file).text
    program = (
        "import sys, mouthed; print(mouthed.Recognizer.load('starter:depth').transcribe(sys.argv[1]).text);"
        "print({'numba.np.linalg', 'scipy.linalg'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, clip_file], text=True) == f"{text}\nset()\n"
