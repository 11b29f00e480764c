"""The language constraint as a weighted finite-state automaton (WFSA) over words.

Grammars, word lists and n-gram models all compile to one.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from numpy.random import Generator

from mouthed.core.errors import MouthedError

START, END = 0, 1
MAX_ARCS, MAX_CHARACTERS = 500_000, 4_000_000
TOO_LARGE = f"expands past the {MAX_ARCS:,} words and branches, or {MAX_CHARACTERS:,} letters, allowed. Simplify it."
MAX_PHRASES = 1000
_MAX_VISITS, _MAX_WORDS = 50_000, 100


class Arc(NamedTuple):
    source: int
    target: int
    word: str | None  # None is an epsilon transition
    log_weight: float


class Automaton:
    def __init__(self) -> None:
        self.states = 2
        self.arcs: list[Arc] = []
        self._characters = 0

    @property
    def words(self) -> list[str]:
        return list(dict.fromkeys(arc.word for arc in self.arcs if arc.word))

    def can_end(self) -> bool:
        """Say whether any path leads from the start to the end."""
        onward = defaultdict(list)
        for arc in self.arcs:
            onward[arc.source].append(arc.target)
        reached, waiting = {START}, [START]
        while waiting:
            fresh = set(onward[waiting.pop()]) - reached
            reached |= fresh
            waiting += fresh
        return END in reached

    def sample(self, rng: Generator) -> str:
        """Return the words along a random path. Every state must lead to the end."""
        state, words = START, []
        while state != END:
            arcs = [arc for arc in self.arcs if arc.source == state]
            _, state, word, _ = arcs[rng.integers(len(arcs))]
            words += [word] if word else []
        return " ".join(words)

    def new_state(self) -> int:
        self.states += 1
        return self.states - 1

    def add(self, source: int, target: int, word: str | None = None, log_weight: float = 0.0) -> None:
        self._characters += len(word or "")
        if len(self.arcs) >= MAX_ARCS or self._characters > MAX_CHARACTERS:
            raise MouthedError(TOO_LARGE)
        self.arcs.append(Arc(source, target, word, log_weight))

    def include(self, other: Automaton) -> None:
        """Also allow all that `other` allows, with its own weights."""
        first = self.states
        self.states += other.states
        self.add(START, first + START)
        self.add(first + END, END)
        for source, target, word, log_weight in other.arcs:
            self.add(first + source, first + target, word, log_weight)

    def add_words(self, source: int, target: int, words: list[str]) -> None:
        for word in words[:-1]:
            self.add(source, source := self.new_state(), word)
        self.add(source, target, words[-1] if words else None)


def phrase_list(phrases: Iterable[str]) -> Automaton:
    """Return an automaton that accepts exactly one of the normalised phrases."""
    automaton = Automaton()
    for phrase in dict.fromkeys(filter(None, phrases)):
        automaton.add_words(START, END, phrase.split())
    if not automaton.arcs:
        raise MouthedError("holds no phrases. Write one on each line.")
    return automaton


def word_loop(words: Iterable[str]) -> Automaton:
    """Return an automaton that accepts any sequence of the normalised words, all equally likely."""
    automaton, unique = Automaton(), list(dict.fromkeys(words))
    if not unique:
        raise MouthedError("holds no words. Write one on each line.")
    for word in unique:
        automaton.add(START, END, word, -math.log(len(unique)))
    automaton.add(END, START)
    return automaton


def phrases_of(automaton: Automaton) -> list[str]:
    """Return every accepted phrase, or an empty list if there are more than `MAX_PHRASES`."""
    onward = defaultdict(list)
    for arc in automaton.arcs:
        onward[arc.source].append(arc)
    waiting: list[tuple[int, tuple[str, ...]]] = [(START, ())]
    seen, phrases = set(waiting), []
    for state, words in waiting:  # breadth first: the loop appends to this list
        phrases += [" ".join(words)] if state == END and words else []
        steps = dict.fromkeys((arc.target, (*words, arc.word) if arc.word else words) for arc in onward[state])
        waiting += [step for step in steps if step not in seen]
        seen.update(steps)
        if len(phrases) > MAX_PHRASES or len(seen) > _MAX_VISITS or len(words) > _MAX_WORDS:
            return []
    return phrases
