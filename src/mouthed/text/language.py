"""The language constraint as the user wrote it: a grammar, a word list, an n-gram model or commands.

A model stores one, and applies it by default. Files of prompts are read here too.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from mouthed.core.errors import MouthedError, about
from mouthed.core.files import read_text
from mouthed.text.automaton import MAX_ARCS, MAX_CHARACTERS, TOO_LARGE, Automaton, phrase_list, word_loop
from mouthed.text.ngrams import estimate_arpa, parse_arpa
from mouthed.text.normalize import normalize

Kind = Literal["grammar", "words", "ngram", "commands"]
MAX_BYTES = 32 * 2**20
MAX_PROMPT_CHARACTERS, MAX_PROMPT_BYTES = 300, 4 * 2**20
_JSGF = re.compile(r"^[ \t]*(#JSGF|(public\s+)?<[^<>\s]+>\s*=)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Language:
    """`text` is JSGF or a phrase a line for a grammar or commands, words for words, and ARPA or sentences for ngram."""

    kind: Kind
    text: str
    earlier: Language | None = (
        None  # what may be said besides: the language of the model that this one was adapted from
    )

    @classmethod
    def read(cls, kind: Kind, path: Path | str) -> Self:
        language = cls(kind, read_text(Path(path), MAX_BYTES))
        with about(path):
            if not (language.automaton.words and language.automaton.can_end()):
                raise MouthedError("allows nothing to be said. Give each rule a way to end, with at least one word.")
        return language

    @classmethod
    def of_sentences(cls, sentences: Iterable[str]) -> Self:
        return cls("ngram", estimate_arpa(sentences))

    @property
    def is_ascii(self) -> bool:
        return self.text.isascii() and (not self.earlier or self.earlier.is_ascii)

    @cached_property
    def automaton(self) -> Automaton:
        if not self.earlier:
            return self._own()
        both = Automaton()
        both.include(self._own())
        both.include(self.earlier.automaton)
        return both

    def _own(self) -> Automaton:
        arpa = self.kind == "ngram" and "\\data\\" in self.text
        _check_size(self.text, arpa)
        if self.kind == "words":
            return word_loop(normalize(self.text).split())
        lines = map(normalize, self.text.splitlines())
        if self.kind == "ngram":
            return parse_arpa(self.text if arpa else estimate_arpa(lines))
        if _JSGF.search(self.text):
            from mouthed.text.jsgf import parse_jsgf

            return parse_jsgf(self.text)
        return phrase_list(lines)


def _check_size(text: str, arpa: bool) -> None:
    """Refuse before the slow work, as far as the text alone tells."""
    if text.count("\n") > 2 * MAX_ARCS or (
        not arpa and (len(text) > 2 * MAX_CHARACTERS or sum(map(text.count, "|([")) > MAX_ARCS)
    ):
        raise MouthedError(TOO_LARGE)


def read_prompts(path: Path) -> list[str]:
    phrases = [phrase for phrase in map(normalize, read_text(path, MAX_PROMPT_BYTES).splitlines()) if phrase]
    if not phrases or max(map(len, phrases)) > MAX_PROMPT_CHARACTERS:
        raise MouthedError(f"{path}: needs a phrase of at most {MAX_PROMPT_CHARACTERS} characters on each line.")
    return phrases
