"""Text normalisation and word segmentation, so that transcripts, grammars and commands can be compared.

Chinese and Japanese put no spaces between words, so each character counts as one. Arabic's vowel marks and elongation
are optional, so they are left out.
"""

import re
import unicodedata
from collections.abc import Iterable

_LOOSE_APOSTROPHE = re.compile(r"(?<!\w)'|'(?!\w)")
_UNSPACED = "\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
UNSPACED = re.compile(f"[{_UNSPACED}]")
_WORD = re.compile(f"[{_UNSPACED}]|[^\\s{_UNSPACED}]+")
_NEEDLESS_SPACE = re.compile(f"(?<=[{_UNSPACED}]) | (?=[{_UNSPACED}])")
_OPTIONAL = re.compile("[\u0640\u064b-\u0652\u0670\ufe00-\ufe0f\U000e0100-\U000e01ef]")  # and Han's variant glyphs
_SAME = str.maketrans("\u0660\u0661\u0662\u0663\u0664\u0665\u0666\u0667\u0668\u0669\u0671", "0123456789\u0627")


def normalize(text: str) -> str:
    """Return lower-case NFKC text with single spaces, and no punctuation but apostrophes inside words."""
    text = unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    kept = (c if c == "'" or kind[0] in "LMN" else " " for c in text if (kind := unicodedata.category(c)) != "Cf")
    return " ".join(_LOOSE_APOSTROPHE.sub(" ", "".join(kept)).split())


def phrase_key(text: str) -> str:
    """Return what two spellings of one taught phrase share. Symbols count, so that "C++" is not "C#"."""
    symbols = (c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c)[0] == "S" or c in "#%&*/@")
    return " ".join([*words_of(normalize(text)), *symbols])


def words_of(text: str) -> list[str]:
    """Split normalised text into words. Spaces typed between Chinese or Japanese characters change nothing."""
    return text.split() if text.isascii() else _WORD.findall(_OPTIONAL.sub("", text).translate(_SAME))


def written(words: Iterable[str]) -> str:
    """Join words as their script does."""
    return _NEEDLESS_SPACE.sub("", " ".join(words))
