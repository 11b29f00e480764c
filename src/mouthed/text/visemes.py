"""Text to visemes: the mouth shapes that sounds share."""

import re
import unicodedata
import zlib

ARTICULATORS = ("jaw", "part", "spread", "protrude", "tuck", "tongue")
"""The jaw drops; the lips part (or press), spread (or round) and protrude; the lower lip tucks; the tongue rises."""

# Each viseme's target for every articulator, how hard it pulls the lips toward it, and its length in seconds.
# Sounds made behind the teeth pull weakly, so they take the lip shape of their neighbours.
VISEMES: dict[str, tuple[tuple[float, ...], float, float]] = {
    "p": ((0.05, -0.6, 0.0, 0.1, 0.0, 0.0), 4.0, 0.09),
    "f": ((0.12, 0.0, 0.1, -0.1, 1.0, 0.0), 3.5, 0.10),
    "th": ((0.30, 0.4, 0.1, 0.0, 0.0, 1.0), 1.2, 0.09),
    "t": ((0.22, 0.4, 0.2, 0.0, 0.0, 0.5), 0.8, 0.07),
    "s": ((0.05, 0.7, 0.5, 0.0, 0.0, 0.2), 1.3, 0.10),
    "sh": ((0.10, 1.0, -0.3, 0.8, 0.0, 0.2), 1.8, 0.11),
    "k": ((0.40, 0.3, 0.1, 0.0, 0.0, 0.0), 0.6, 0.08),
    "l": ((0.45, 0.4, 0.0, 0.0, 0.0, 0.9), 0.9, 0.08),
    "r": ((0.20, 0.4, -0.5, 0.5, 0.0, 0.1), 1.1, 0.08),
    "w": ((0.12, -0.1, -1.0, 1.0, 0.0, 0.0), 2.5, 0.09),
    "a": ((1.00, 0.5, 0.2, -0.1, 0.0, 0.0), 1.3, 0.14),
    "e": ((0.60, 0.6, 0.6, -0.2, 0.0, 0.1), 1.2, 0.11),
    "i": ((0.28, 0.7, 1.0, -0.3, 0.0, 0.2), 1.2, 0.11),
    "o": ((0.70, 0.1, -0.7, 0.6, 0.0, 0.0), 1.5, 0.14),
    "u": ((0.28, 0.0, -0.9, 0.9, 0.0, 0.0), 1.6, 0.12),
}

# English spelling, roughly. At each position the first pattern that matches wins.
_SPELLING = {
    r"tion": "sh e t",
    r"igh|(?<=wh)y|i(?=[^aeiou]e$)": "a i",
    r"a(?=[^aeiou]e$)|ai|ay|ey": "e i",
    r"(?<=[aeiou][^aeiou])e$|(?<=\w\w[^aeiou])e$|h": "",
    r"t?ch|sh|j|g(?=e$)": "sh",
    r"th": "th",
    r"ph|[fv]+": "f",
    r"wh?": "w",
    r"qu": "k w",
    r"x": "k s",
    r"ee|ea|ie|[iy]": "i",
    r"ou|ow": "a u",
    r"oo|ew|ue?": "u",
    r"c(?=[eiy])|[sz]+": "s",
    r"ng|ck|[cgkq]": "k",
    r"pp|bb|mm|[pbm]": "p",
    r"tt|dd|nn|[tdn]": "t",
    r"l+": "l",
    r"r+": "r",
    r"a": "a",
    r"e": "e",
    r"oa?": "o",
}
_SOUNDS = list(_SPELLING.values())
_PATTERN = re.compile("|".join(f"({pattern})" for pattern in _SPELLING) + r"|\w")
_CONSONANTS, _VOWELS = list(VISEMES)[:-5], list(VISEMES)[-5:]


def visemes(word: str) -> list[str]:
    """Return a word's visemes. A character outside the Latin alphabet gets a fixed syllable of no real language."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", word.lower()) if not unicodedata.combining(c))
    found: list[str] = []
    for match in _PATTERN.finditer(plain):
        if match.lastindex:
            found += _SOUNDS[match.lastindex - 1].split()
        else:
            vowel, consonant = divmod(zlib.crc32(match[0].encode()), len(_CONSONANTS))
            found += [_CONSONANTS[consonant], _VOWELS[vowel % len(_VOWELS)]]
    return found
