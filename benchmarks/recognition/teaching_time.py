"""The CPU time of teaching 1,000 simulated examples, and then of adding one."""

import time

import typer

import mouthed
from mouthed.core.files import scratch_folder


def main(sensor: str = "video") -> None:
    with scratch_folder() as folder:
        prompts = [
            f"{one} {other} please" for one in ["play", "stop", "open", "find", "show"] for other in "abcdefghij"
        ]
        rows = mouthed.simulate(sensor, folder / "takes", speakers=1, takes=1001, prompts=prompts)
        for model, some in ((f"starter:{sensor}", rows[:1000]), (folder / "model", rows[1000:])):
            start_s = time.process_time()
            taught = mouthed.teach(model, some, out=folder / "model", overwrite=True)
            print(f"adding {len(some)} to make {taught.examples}: {time.process_time() - start_s:.2f} s")


if __name__ == "__main__":
    typer.run(main)
