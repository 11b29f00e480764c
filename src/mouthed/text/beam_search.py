"""CTC beam search: Viterbi token passing through a decoding graph, which is an automaton spelled in network units."""

from typing import NamedTuple

import numpy as np

from mouthed.core.kernels import kernel
from mouthed.text.alphabet import BLANK, PARTS, Alphabet
from mouthed.text.automaton import END, START, Automaton

SILENT = NO_WORD = -1
_NOTHING = -1
_MAX_TOKENS, _BINS = 20_000, 512
_LATTICE_BEAM = 40.0  # how far behind the best arrival at a state another is still kept
_RIVALS = 60  # that are traced back; many differ from another only in their timing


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


class Hypothesis(NamedTuple):
    score: float
    acoustic: float  # the score without the language's weights
    words: list[tuple[int, int]]  # each with its first frame


def search(
    letters: np.ndarray, parts: np.ndarray, graph: Graph, language_weight: float, beam: float
) -> list[Hypothesis]:
    """Return the best complete path through scores [T, units], if there is one, and then its rivals, the best first.

    This is lattice N-best: a rival reaches one of the best path's states at the same frame, and goes on as it does.
    """
    arrivals, scores, last = _pass_tokens(letters, parts, graph, language_weight, beam)
    if last == _NOTHING:
        return []

    def history(arrival: int) -> list[int]:
        found = []
        while arrival != _NOTHING:
            found.append(arrival)
            arrival = arrivals[arrival, 0]
        return found[::-1]

    best, places = history(last), arrivals[:, 3]
    step_at = {places[arrival]: step for step, arrival in enumerate(best)}
    rivals = np.flatnonzero(np.isin(places, places[best]))
    steps = np.array([step_at[place] for place in places[rivals]])
    totals, found = scores[last] + scores[rivals] - scores[best][steps], dict[tuple[int, ...], Hypothesis]()
    chosen = np.argsort(-totals, kind="stable")[: len(best) + _RIVALS]
    for score, path in [
        (scores[last], best),
        *((totals[i], history(rivals[i]) + best[steps[i] + 1 :]) for i in chosen),
    ]:
        edges, starts = arrivals[path, 1:3].T
        words = [pair for pair in zip(graph.word[edges].tolist(), starts.tolist(), strict=True) if pair[0] != NO_WORD]
        acoustic = score - language_weight * graph.log_weight[edges].sum()
        found.setdefault(tuple(word for word, _ in words), Hypothesis(float(score), float(acoustic), words))
    return list(found.values())


@kernel()
def _pass_tokens(
    letters: np.ndarray, parts: np.ndarray, graph: Graph, language_weight: float, beam: float
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the word lattice as arrivals at the automaton's states [N, 4], their scores, and the best at the end.

    An arrival holds the one before it, its edge, its word's first frame, and one number for its state and frame.
    A token sits at 2 * node while it says the node's letter, and at 2 * node + 1 in the blank that follows. It carries
    its score, its last arrival and its present word's start.
    """
    slots = 2 * len(graph.letter)
    scores, pasts, starts = np.full(slots, -np.inf), np.zeros(slots, np.int64), np.zeros(slots, np.int64)
    reached = [slots - 1][:0]
    lattice = [(_NOTHING, 0, 0, 0, 0.0)][:0]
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
                elif onward > scores[2 * target] - _LATTICE_BEAM:
                    if offer(2 * target, onward, len(lattice), start):
                        tokens.append((2 * target, onward, len(lattice), start))  # a state is left at once
                    lattice.append((past, edge, start, frame * slots + target, onward))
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

    arrivals, totals = np.empty((len(lattice), 4), np.int64), np.empty(len(lattice))
    for at in range(len(lattice)):
        arrivals[at, 0], arrivals[at, 1], arrivals[at, 2], arrivals[at, 3], totals[at] = lattice[at]
    return arrivals, totals, pasts[2 * END] if scores[2 * END] > -np.inf else _NOTHING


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
