"""Drawing a picture into a file, or into a page."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from warnings import catch_warnings, filterwarnings

from matplotlib import rc_context
from matplotlib.figure import Figure

from mouthed.core.errors import MouthedError
from mouthed.core.files import atomic_file

_KINDS = ("png", "svg", "pdf", "jpg", "jpeg")
_SVG_METADATA = ("Creator", "Date", "Format", "Type")


@contextmanager
def picture(path: Path) -> Iterator[Figure]:
    """Yield a figure, and save it in the format that the path's ending names."""
    if (kind := path.suffix.lower()[1:]) not in _KINDS:
        raise MouthedError(f"cannot be drawn as {path.name}. End that name in .png, .svg or .pdf.")
    figure = Figure(layout="constrained")
    yield figure
    with atomic_file(path) as file, rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3 fonts
        figure.savefig(file, format=kind)


def inline_svg(figure: Figure) -> str:
    """Return an <svg> element without a background, in which all that is black takes the colour of the page's text."""
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "mouthed"}), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
        figure.savefig(drawn := io.StringIO(), format="svg", transparent=True, metadata=dict.fromkeys(_SVG_METADATA))
    element = drawn.getvalue().partition("<svg ")[2].replace(": #000000", ": currentColor")
    return f'<svg fill="currentColor" {element}'
