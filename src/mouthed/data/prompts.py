"""Phrases as people type them, for prompting takes."""

import unicodedata
from collections.abc import Iterable

from mouthed.core.errors import MouthedError
from mouthed.text.language import MAX_PROMPT_CHARACTERS
from mouthed.text.normalize import phrase_key


def as_typed(line: str) -> str:
    """Return a line with its capitals and punctuation. Only its spacing and Unicode's encoding are evened."""
    line = " ".join(unicodedata.normalize("NFC", line).split())
    if len(line) > MAX_PROMPT_CHARACTERS:
        raise MouthedError(f"'{line[:30]}...' has more than {MAX_PROMPT_CHARACTERS} characters. Shorten it.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in line):
        raise MouthedError(f"{line!a} has a character that is not text. Type it again.")
    return line


def typed_phrases(lines: Iterable[str]) -> list[str]:
    """Return each phrase once, where it first comes and as it was last spelled."""
    phrases = {phrase_key(phrase): phrase for phrase in map(as_typed, lines) if phrase}
    if "" in phrases:
        raise MouthedError(f"'{phrases['']}' has only punctuation. Add a word to it.")
    return list(phrases.values())
