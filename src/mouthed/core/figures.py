"""Drawing a picture into a file, or into a page."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from warnings import catch_warnings, filterwarnings

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font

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
    with atomic_file(path) as file:
        _save(figure, file, format=kind)


def inline_svg(figure: Figure) -> str:
    """Return an <svg> element without a background, in which all that is black takes the colour of the page's text."""
    _save(figure, drawn := io.BytesIO(), format="svg", transparent=True, metadata=dict.fromkeys(_SVG_METADATA))
    element = drawn.getvalue().decode().partition("<svg ")[2].replace(": #000000", ": currentColor")
    return f'<svg fill="currentColor" {element}'


def fonts_for(text: str) -> tuple[list[str], str]:
    """Return a `font.family` that draws as much of the text as the installed fonts can, and the characters left."""
    families, missing = [], set(map(ord, text))
    regular = {font.name: font.fname for font in fontManager.ttflist if (font.weight, font.style) == (400, "normal")}
    for name in sorted(regular, key=lambda name: (name != "DejaVu Sans", name)):
        if (
            missing
            and not name.startswith("Last Resort")
            and (found := missing & get_font(regular[name]).get_charmap().keys())
        ):
            families.append(name)
            missing -= found
    return [*families, "sans-serif"], "".join(filter(str.isprintable, map(chr, sorted(missing))))


def _save(figure: Figure, file: BinaryIO, **options: Any) -> None:
    """Text stays text. Publishers refuse the Type 3 fonts that a PDF has by default."""
    with rc_context({"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "mouthed"}), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing")  # an SVG's viewer has its own fonts, and `fonts_for` tells of it
        figure.savefig(file, **options)
