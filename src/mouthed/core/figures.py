"""Drawing a picture into a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib.figure import Figure

from mouthed.core.errors import MouthedError
from mouthed.core.files import atomic_file

_KINDS = ("png", "svg", "pdf", "jpg", "jpeg")


@contextmanager
def picture(path: Path) -> Iterator[Figure]:
    """Yield a figure, and save it in the format that the path's ending names."""
    if (kind := path.suffix.lower()[1:]) not in _KINDS:
        raise MouthedError(f"cannot be drawn as {path.name}. End that name in .png, .svg or .pdf.")
    figure = Figure(layout="constrained")
    yield figure
    with atomic_file(path) as file:
        figure.savefig(file, format=kind)
