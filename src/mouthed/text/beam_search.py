"""CTC beam search: Viterbi token passing through a decoding graph, which is an automaton spelled in network units."""

from typing import NamedTuple

import numpy as np

from mouthed.core.kernels import kernel
from mouthed.text.alphabet import BLANK, PARTS, Alphabet
from mouthed.text.automaton import END, START, Automaton

SILENT = NO_WORD = -1
_NOTHING = -1
_MAX_TOKENS, _BINS = 20_000, 512


class Graph(NamedTuple):
    """Nodes are the automaton's states, which take no time, then a node for each letter. The last is the lead-in."""

    letter: np.ndarray  # [nodes], SILENT for the automaton's states
    part: np.ndarray  # [nodes]
    first_edge: np.ndarray  # [nodes + 1]
    target: np.ndarray  # [edges]
    log_weight: np.ndarray  # [edges]
    word: np.ndarray  # [edges] the word that this edge completes, or NO_WORD


def spell_out(automaton: Automaton, alphabet: Alphabet) -> tuple[Graph, list[str]]:
    """Return the decoding graph and its words. Words that leave one state share a prefix tree."""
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


@kernel()
def search(
    letters: np.ndarray, parts: np.ndarray, graph: Graph, language_weight: float, beam: float
) -> tuple[float, list[tuple[int, int]]]:
    """Return the best complete path's score and its (word, first frame) pairs; minus infinity if there is none.

    `letters` and `parts` are scores [T, units]. A token sits at 2 * node while it says the node's letter, and at
    2 * node + 1 in the blank that follows. It carries its score, its last finished word and its present word's start.
    """
    slots = 2 * len(graph.letter)
    scores, pasts, starts = np.full(slots, -np.inf), np.zeros(slots, np.int64), np.zeros(slots, np.int64)
    reached = [slots - 1][:0]
    finished = [(_NOTHING, NO_WORD, 0)][:0]  # the word before, this word, its first frame
    tokens = [(slots - 1, 0.0, _NOTHING, 0)]

    def offer(slot: int, score: float, past: int, start: int) -> bool:
        better = score > scores[slot]
        if better:
            if scores[slot] == -np.inf:
                reached.append(slot)
            scores[slot], pasts[slot], starts[slot] = score, past, start
        return better

    for frame in range(len(letters) + 1):
        while tokens:
            slot, score, past, start = tokens.pop()
            node, in_blank = slot // 2, slot % 2
            if graph.letter[node] == SILENT:
                start = frame
            else:
                offer(slot, score, past, start)
                offer(2 * node + 1, score, past, start)
            for edge in range(graph.first_edge[node], graph.first_edge[node + 1]):
                target, onward = graph.target[edge], score + language_weight * graph.log_weight[edge]
                if graph.letter[target] != SILENT:
                    if in_blank or graph.letter[target] != graph.letter[node]:
                        offer(2 * target, onward, past, start)
                elif offer(2 * target, onward, past, start):
                    if graph.word[edge] != NO_WORD:
                        pasts[2 * target] = len(finished)
                        finished.append((past, graph.word[edge], start))
                    tokens.append((2 * target, onward, pasts[2 * target], start))  # a state is left at once
        if frame == len(letters):
            break
        best = -np.inf
        for slot in reached:
            letter, part = graph.letter[slot // 2], graph.part[slot // 2]
            if letter == SILENT:
                scores[slot] = -np.inf
            elif slot % 2:
                scores[slot] += letters[frame, BLANK] + max(parts[frame, part], parts[frame, BLANK])
            else:
                scores[slot] += letters[frame, letter] + parts[frame, part]
            best = max(best, scores[slot])
        reach = (
            beam
            if len(reached) <= _MAX_TOKENS or beam == np.inf
            else _histogram_pruning_beam(scores, reached, best, beam)
        )
        for slot in reached:
            if scores[slot] > best - reach:
                tokens.append((slot, scores[slot], pasts[slot], starts[slot]))
            scores[slot] = -np.inf
        reached.clear()

    path, past = [(0, 0)][:0], pasts[2 * END] if scores[2 * END] > -np.inf else _NOTHING
    while past != _NOTHING:
        past, word, start = finished[past]
        path.append((word, start))
    return scores[2 * END], path[::-1]


@kernel()
def _histogram_pruning_beam(scores: np.ndarray, reached: list[int], best: float, beam: float) -> float:
    """Return the beam that keeps about `_MAX_TOKENS`, so that a large vocabulary does not cost its whole size."""
    counts, kept = np.zeros(_BINS, np.int64), 0
    for slot in reached:
        if scores[slot] > best - beam:
            counts[min(int((best - scores[slot]) / beam * _BINS), _BINS - 1)] += 1
    for index in range(_BINS):
        if (kept := kept + counts[index]) > _MAX_TOKENS:
            return beam * (index + 1) / _BINS
    return beam
