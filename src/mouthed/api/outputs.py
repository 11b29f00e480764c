"""What `listen` does with a phrase: speak it, type it, or run the command that the user has mapped to it.

Recognised text is only ever data: it reaches no shell, and no program's arguments.
"""

import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

from mouthed.core.errors import MouthedError, about, parsing, require
from mouthed.core.files import read_text
from mouthed.text.normalize import phrase_key

type Output = Callable[[str], object]
type Notice = Callable[[str], None]

_MAX_ACTIONS_BYTES = 2**20
_EXAMPLE = '"lights on" = ["lamp", "--on"]'


@contextmanager
def speaking(notice: Notice) -> Iterator[Output]:
    """Phrases are spoken in turn, while reading goes on. Both programs synthesise on this machine."""
    command = ["say"] if sys.platform == "darwin" else ["espeak-ng", "--stdin", "-b", "1"]  # 1 is UTF-8
    if not shutil.which(command[0]):
        raise MouthedError(f"speaking needs the program {command[0]}. Install it. On Debian: apt install espeak-ng")

    def speak(text: str) -> None:
        done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", errors="replace")
        cause = done.stderr.strip().rpartition("\n")[2]
        if done.returncode or cause.startswith("error:"):  # without a sound device, espeak-ng still exits with 0
            notice(f"{command[0]} could not speak ({cause}). Check the sound output.")

    with ThreadPoolExecutor(1) as voice:
        yield lambda text: voice.submit(speak, text)


def typing() -> Output:
    """A space follows each phrase. Enter and Tab are never pressed, so a terminal runs nothing."""
    try:
        keyboard = require("pynput.keyboard", "keyboard").Controller()
    except MouthedError as error:
        if isinstance(error.__cause__, ModuleNotFoundError):
            raise
        raise MouthedError("there is no desktop to type into. On Linux, run this in an X11 session.") from error
    return lambda text: keyboard.type("".join(c if c.isprintable() else " " for c in text) + " ")


def running(path: Path, known: Sequence[str], notice: Notice) -> Output:
    """`path` is TOML that maps phrases to commands. `known` is all that the model can answer, if that is a list."""
    text = read_text(path, _MAX_ACTIONS_BYTES)
    with about(path):
        with parsing("TOML file", f"Write each line as {_EXAMPLE}"):
            table = tomllib.loads(text)
        commands = {_key(phrase, known): _checked(phrase, command) for phrase, command in table.items()}
        if len(commands) < len(table):
            raise MouthedError("two of its lines are for the same phrase. Keep one.")

    def run(said: str) -> None:
        if command := commands.get(phrase_key(said)):
            try:  # its output goes to standard error, so that ours holds only results
                started = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=2)
            except OSError as error:
                notice(f"{command[0]} could not be started ({error.strerror}). Check its line in {path}.")
            else:
                Thread(target=_report_failure, args=(started, said, notice), daemon=True).start()

    return run


def _report_failure(process: subprocess.Popen[bytes], said: str, notice: Notice) -> None:
    if code := process.wait():
        notice(f"the command for '{said}' failed with exit code {code}.")


def _key(phrase: str, known: Sequence[str]) -> str:
    if known and phrase_key(phrase) not in map(phrase_key, known):
        raise MouthedError(f"the model never answers '{phrase}'. Write one of: {', '.join(known)}.")
    return phrase_key(phrase)


def _checked(phrase: str, command: object) -> list[str]:
    if not (isinstance(command, list) and command and all(isinstance(w, str) and "\0" not in w for w in command)):
        raise MouthedError(f"the command for '{phrase}' is not a list of a program and its arguments. Write {_EXAMPLE}")
    if not (program := shutil.which(Path(command[0]).expanduser())):
        raise MouthedError(f"the program '{command[0]}' for '{phrase}' was not found. Give its full path.")
    return [program, *command[1:]]
