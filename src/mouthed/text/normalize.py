"""One spelling for transcripts, grammars and commands, so that they can be compared."""

import re
import unicodedata

_LOOSE_APOSTROPHE = re.compile(r"(?<!\w)'|'(?!\w)")


def normalize(text: str) -> str:
    """Return lower-case NFKC text with single spaces, and no punctuation but apostrophes inside words."""
    text = unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    kept = (c if c == "'" or kind[0] in "LMN" else " " for c in text if (kind := unicodedata.category(c)) != "Cf")
    return " ".join(_LOOSE_APOSTROPHE.sub(" ", "".join(kept)).split())
