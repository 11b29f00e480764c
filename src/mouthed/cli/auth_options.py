"""Options that the auth commands share."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mouthed.cli import options
from mouthed.core.errors import MouthedError

if TYPE_CHECKING:
    from mouthed.sensors.base import Hints

Model = Annotated[str, Argument(help="A folder from `mouthed auth train`, or starter:vibration.")]
Out = Annotated[Path, Option(metavar="MODEL", help="The folder to write.")]
Rate = Annotated[float, Option(help="The share of impostors' attempts that may be accepted.")]
Units = Annotated[str | None, Option(help="Of the logs, in place of what they say: m/s2, g or mg.")]
Fps = Annotated[float | None, Option(help="Samples per second, in place of a log's times.")]
Folder = Annotated[Path | None, Option(metavar="FOLDER", help="The store. Default: in your account's data folder.")]
Passphrase = Annotated[
    Path | None, Option(help="Holds the store's passphrase. Default: MOUTHED_PASSPHRASE, or else a key in the keyring.")
]


def log_hints(units: str | None, fps: float | None) -> Hints:
    return replace(options.parse_hints(None, None, fps), units=units)


def passphrase_in(file: Path | None) -> str | None:
    from mouthed.core.files import read_text

    passphrase = read_text(file).rstrip("\n") if file else None
    if passphrase == "":
        raise MouthedError(f"{file}: is empty. Write the passphrase in it.")
    return passphrase
