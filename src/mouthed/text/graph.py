"""An automaton over words, spelled out in a network's units for the search."""

from typing import NamedTuple

import numpy as np

from mouthed.text.alphabet import BLANK, PARTS, Alphabet
from mouthed.text.automaton import START, Automaton

SILENT = NO_WORD = -1


class Graph(NamedTuple):
    """Nodes are the automaton's states, which take no time, then a node for each letter. The last is the lead-in."""

    letter: np.ndarray  # [nodes], SILENT for the automaton's states
    part: np.ndarray  # [nodes]
    first_edge: np.ndarray  # [nodes + 1]
    target: np.ndarray  # [edges]
    log_weight: np.ndarray  # [edges]
    word: np.ndarray  # [edges] the word that this edge completes, or NO_WORD


def spell_out(automaton: Automaton, alphabet: Alphabet) -> tuple[Graph, list[str]]:
    """Return the graph and its words. Words that leave one state share the nodes on which they agree."""
    words = automaton.words
    indices = {word: index for index, word in enumerate(words)}
    spellings = {word: _units(word, alphabet) for word in words}
    nodes = [(SILENT, SILENT)] * automaton.states
    children: dict[tuple[int, tuple[int, int]], int] = {}
    edges: list[tuple[int, int, float, int]] = []
    for node, target, word, log_weight in automaton.arcs:
        for unit in spellings[word] if word else ():
            if (node, unit) not in children:
                children[node, unit] = len(nodes)
                edges.append((node, len(nodes), 0.0, NO_WORD))
                nodes.append(unit)
            node = children[node, unit]
        edges.append((node, target, log_weight, indices[word] if word else NO_WORD))
    edges.append((len(nodes), START, 0.0, NO_WORD))
    nodes.append((BLANK, BLANK))

    sources, targets, log_weights, completed = np.array(sorted(edges, key=lambda edge: edge[0])).T.copy()
    letter, part = np.array(nodes, np.int64).T.copy()
    first_edge = np.searchsorted(sources, np.arange(len(nodes) + 1))
    return Graph(letter, part, first_edge, targets.astype(np.int64), log_weights, completed.astype(np.int64)), words


def _units(word: str, alphabet: Alphabet) -> list[tuple[int, int]]:
    letters, parts = alphabet.letters(word), alphabet.parts(word)
    return [(letter, parts[index * PARTS // len(letters)]) for index, letter in enumerate(letters)]
