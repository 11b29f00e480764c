"""The units that a network predicts.

Each output frame holds two distributions, side by side:

- letters: a blank, the space that starts every word, and the characters of any script;
- word parts: a blank, then the first and second half of "any other word" and of each word that was said often.

A word learned whole needs far fewer examples than its letters do. Letters reach the words that were rare or unseen.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from mouthed.core.errors import MouthedError
from mouthed.text.normalize import words_of

BLANK, SPACE, OTHER = 0, 1, 1
PARTS = 2
MIN_EXAMPLES = 3
MAX_WORDS = 1000


@dataclass(frozen=True)
class Alphabet:
    characters: str = ""
    words: tuple[str, ...] = ()
    by_script: bool = True  # whether words are those of `words_of`, or else whatever stands between spaces

    def split(self, text: str) -> list[str]:
        return words_of(text) if self.by_script else text.split()

    def extended(self, texts: Iterable[str]) -> Self:
        """Return an alphabet that also covers the normalised texts. Every unit keeps its index."""
        counts = Counter(word for text in texts for word in self.split(text))
        frequent = tuple(word for word, count in counts.most_common() if count >= MIN_EXAMPLES)
        return self.joined(Alphabet("".join(counts), frequent))

    def joined(self, other: Alphabet) -> Self:
        """Return an alphabet that has the other's units after its own."""
        characters = "".join(sorted(set(other.characters) - set(f" {self.characters}")))
        words = tuple(dict.fromkeys([*self.words, *other.words]))[:MAX_WORDS]
        return type(self)(self.characters + characters, words, self.by_script)

    @property
    def sizes(self) -> tuple[int, int]:
        """How many letters and how many word parts there are, with their blanks."""
        return 2 + len(self.characters), 1 + PARTS * (1 + len(self.words))

    def letters(self, word: str) -> list[int]:
        """Return the letters of a word, or of several with spaces between them."""
        try:
            return [self._letters[character] for character in f" {word}"]
        except KeyError as error:
            cause = f"'{word}' has the character {error}, which the model never learned"
            raise MouthedError(f"{cause}. Spell it another way, or train on it.") from error

    def parts(self, word: str) -> range:
        first = self._first_parts.get(word, OTHER)
        return range(first, first + PARTS)

    def character(self, letter: int) -> str:
        return f" {self.characters}"[letter - SPACE]

    @cached_property
    def _letters(self) -> dict[str, int]:
        return {character: index for index, character in enumerate(f" {self.characters}", SPACE)}

    @cached_property
    def _first_parts(self) -> dict[str, int]:
        return {word: OTHER + PARTS * index for index, word in enumerate(self.words, 1)}
