"""CTC beam search: Viterbi token passing through a decoding graph, which is an automaton spelled in network units."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mouthed.core.kernels import helper, kernel
from mouthed.text.alphabet import BLANK, OTHER, PARTS, Alphabet
from mouthed.text.automaton import END, START, Arc, Automaton

SILENT = NO_WORD = -1
_NOTHING = -1
# Histogram pruning keeps this many tokens for each unit of the beam, so that a wider beam keeps more. Words that are
# only spelled are so many, and score so alike, that they would crowd out those learned whole: each kind has its quota.
_LEARNED_TOKENS, _SPELLED_TOKENS = 15.0, 5.0
_BINS = 256
_SLACK = 3.0  # a token is not made if it is this much farther behind than any that the last frame kept
_LATTICE_BEAM = 40.0  # how far behind the best arrival at a state another is still kept
_RIVALS = 60  # that are traced back; many differ from another only in their timing

# A token sits in slot 2 * node while it says the node's letter, and in 2 * node + 1 in the blank that follows.
# The lattice holds the tokens that arrived at one of the automaton's states.
_TOKEN = np.dtype([("score", "f8"), ("slot", "u4"), ("past", "i4"), ("start", "i4"), ("spelled", "u4")], align=True)
_ARRIVAL = np.dtype(
    [("score", "f8"), ("state", "u4"), ("past", "i4"), ("start", "i4"), ("edge", "u4"), ("frame", "i4")], align=True
)  # `past` is the arrival before, and `start` the first frame of the word since then


class Graph(NamedTuple):
    """Nodes are the automaton's states, which take no time, then a node for each letter. The last is the lead-in."""

    letter: np.ndarray  # [nodes], SILENT for the automaton's states
    part: np.ndarray  # [nodes]
    first_edge: np.ndarray  # [nodes + 1]
    target: np.ndarray  # [edges]
    pushed: np.ndarray  # [edges] the weights, paid as early in a word as they are known (language model look-ahead)
    log_weight: np.ndarray  # [edges] the same, paid at the word's end
    word: np.ndarray  # [edges] the word that this edge completes, or NO_WORD


def spell_out(automaton: Automaton, alphabet: Alphabet) -> tuple[Graph, list[str]]:
    """Return the decoding graph and its words. Words that leave one state share a prefix tree."""
    words = automaton.words
    indices = {word: index for index, word in enumerate(words)}
    spellings = {word: _units(word, alphabet) for word in words}
    nodes, ahead = [(SILENT, SILENT)] * automaton.states, [0.0] * automaton.states  # the best weight of a node's words
    children: dict[tuple[int, tuple[int, int]], int] = {}
    edges: list[tuple[int, int, float, int]] = []
    for node, target, word, log_weight in _sharing_prefixes(automaton.arcs):
        for unit in spellings[word] if word else ():
            if (node, unit) not in children:
                children[node, unit] = len(nodes)
                edges.append((node, len(nodes), 0.0, NO_WORD))
                nodes.append(unit)
                ahead.append(log_weight)
            node = children[node, unit]
            ahead[node] = max(ahead[node], log_weight)
        edges.append((node, target, log_weight, indices[word] if word else NO_WORD))
    edges.append((len(nodes), START, 0.0, NO_WORD))
    nodes.append((BLANK, BLANK))

    table = np.array(sorted(edges, key=lambda edge: edge[0])).T
    (sources, targets, completed), log_weights = table[[0, 1, 3]].astype(np.int32), table[2].copy()
    potential = np.nan_to_num([*ahead, 0.0], neginf=0)
    pushed = log_weights + potential[targets] - potential[sources]
    letter, part = np.array(nodes, np.int32).T.copy()
    first_edge = np.searchsorted(sources, np.arange(len(nodes) + 1))
    return Graph(letter, part, first_edge, targets.astype(np.uint32), pushed, log_weights, completed.copy()), words


def _sharing_prefixes(arcs: list[Arc]) -> Iterator[Arc]:
    """Merge states that only the same word from the same state reaches, so that phrases share their first words."""
    entries, left = Counter(arc.target for arc in arcs), {START, END}
    merged: dict[int, int] = {}
    firsts: dict[tuple[int, str | None, float], int] = {}
    for source, target, word, log_weight in arcs:
        left.add(source := merged.get(source, source))
        if entries[target] == 1 and target not in left:
            merged[target] = firsts.setdefault((source, word, log_weight), target)
        if merged.get(target, target) == target:
            yield Arc(source, target, word, log_weight)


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
    lattice = _lattice(letters, parts, graph, language_weight, beam)
    scores, states, frames, pasts = (lattice[field] for field in ("score", "state", "frame", "past"))

    def meeting(state: int, frame: int) -> np.ndarray:
        first, last = firsts[frame : frame + 2]
        return first + np.flatnonzero(states[first:last] == state)

    def history(arrival: int) -> list[int]:
        found = []
        while arrival != _NOTHING:
            found.append(arrival)
            arrival = pasts.item(arrival)
        return found[::-1]

    firsts = np.searchsorted(frames, np.arange(len(letters) + 2, dtype=frames.dtype))
    if not len(ends := meeting(END, len(letters))):
        return []
    best = history(last := ends[scores[ends].argmax()])
    meetings = [meeting(states[arrival], frames[arrival]) for arrival in best]
    rivals, steps = np.concatenate(meetings), np.repeat(np.arange(len(best)), list(map(len, meetings)))
    totals, found = scores[last] + scores[rivals] - scores[best][steps], dict[tuple[int, ...], Hypothesis]()
    chosen = np.argsort(-totals, kind="stable")[: len(best) + _RIVALS]
    for score, path in [
        (scores[last], best),
        *((totals[i], history(rivals[i]) + best[steps[i] + 1 :]) for i in chosen if rivals[i] != best[steps[i]]),
    ]:
        edges, starts = (arrivals := lattice[path])["edge"], arrivals["start"].tolist()
        words = [pair for pair in zip(graph.word[edges].tolist(), starts, strict=True) if pair[0] != NO_WORD]
        if (said := tuple(word for word, _ in words)) not in found:
            found[said] = Hypothesis(
                float(score), float(score - language_weight * graph.log_weight[edges].sum()), words
            )
    return list(found.values())


def _lattice(letters: np.ndarray, parts: np.ndarray, graph: Graph, language_weight: float, beam: float) -> np.ndarray:
    """Return the arrivals in order of time. If they do not fit into the room that was guessed, it is done again."""
    slots, room = 2 * len(graph.letter), 256 * (len(letters) + 1)
    letters, parts = (np.ascontiguousarray(each, np.float32) for each in (letters, parts))
    while True:
        lattice, tokens, places = np.empty(room, _ARRIVAL), np.empty((2, slots), _TOKEN), np.full(slots, _NOTHING)
        count = _pass_tokens(
            letters, parts, graph, language_weight, beam, lattice, tokens, places, np.zeros((2, _BINS), np.int64)
        )
        if count != _NOTHING:
            return lattice[:count]
        room *= 8


@kernel(error_model="numpy")
def _pass_tokens(
    letters: np.ndarray, parts: np.ndarray, graph: Graph, language_weight: float, beam: float, lattice: np.ndarray,
    tokens: np.ndarray, places: np.ndarray, histogram: np.ndarray,
) -> int:  # fmt: skip
    """Fill the lattice, and return how much of it, or `_NOTHING` if it is too small.

    `tokens` [2, slots] is room for this frame's and the next's. `places` says where each slot's best is: among the
    next frame's tokens or, for a state, in the lattice.
    """
    index, now, following = np.uint32, tokens[0], tokens[1]
    now[0].score, now[0].slot, now[0].past, now[0].start = 0.0, len(places) - 1, _NOTHING, 0
    count, arrivals, reaches = 1, 0, (beam, beam)
    for frame in range(len(letters) + 1):
        taken, made, waiting, earlier, best = 0, 0, arrivals, arrivals, -np.inf
        while taken < count or waiting < arrivals:
            if taken < count:
                token, taken = now[index(taken)], taken + 1
                score, past, start = token.score, token.past, token.start
                node, in_blank = token.slot >> 1, token.slot & 1
                own = 2 - in_blank  # moves within the node: to its blank and, from its letter, to that again
            else:  # a state is left in the frame in which it is reached
                arrival, past, waiting = lattice[waiting], waiting, waiting + 1
                score, node, in_blank, start, own = arrival.score, arrival.state, 1, frame, 0
                if places[2 * node] != past:
                    continue
            first = graph.first_edge[index(node)]
            for edge in range(first - own, graph.first_edge[index(node + 1)]):
                target, onward = index(node), score
                if edge >= first:
                    target, onward = graph.target[index(edge)], score + language_weight * graph.pushed[index(edge)]
                letter, part, slot = graph.letter[target], graph.part[target], index(2 * target + (edge == first - 1))
                if letter == SILENT:
                    leader = lattice[places[slot]].score if places[slot] >= earlier else -np.inf
                    if onward > leader - _LATTICE_BEAM:
                        if arrivals == len(lattice):
                            return _NOTHING
                        new = lattice[arrivals]
                        new.score, new.past, new.start = onward, past, start
                        new.state, new.edge, new.frame = target, edge, frame
                        places[slot] = arrivals if onward > leader else places[slot]
                        arrivals += 1
                elif frame < len(letters) and (in_blank or edge < first or letter != graph.letter[index(node)]):
                    said = parts[index(frame), index(part)]
                    if edge == first - 1:
                        letter, said = BLANK, said if said > parts[index(frame), BLANK] else parts[index(frame), BLANK]
                    onward += letters[index(frame), index(letter)] + said
                    spelled = OTHER <= part < OTHER + PARTS
                    if onward > best - (reaches[1] if spelled else reaches[0]) - _SLACK:
                        best = onward if onward > best else best
                        if places[slot] == _NOTHING:
                            places[slot], following[index(made)].score, made = made, -np.inf, made + 1
                        kept = following[index(places[slot])]
                        if onward > kept.score:
                            kept.score, kept.past, kept.start = onward, past, start
                            kept.slot, kept.spelled = slot, spelled
        count, reaches = _prune(following, made, best, beam, now, places, histogram)
    return arrivals


@helper
def _prune(
    offered: np.ndarray, count: int, best: float, beam: float, kept: np.ndarray, places: np.ndarray,
    histogram: np.ndarray,
) -> tuple[int, tuple[float, float]]:  # fmt: skip
    """Keep the tokens within the beam, and of many only the best, so that a vocabulary does not cost its whole size.

    Return how many are kept, and the beam that this left for learned and for spelled words.
    """
    for at in range(count):
        behind = (best - offered[at].score) / beam
        if behind < 1:
            histogram[offered[at].spelled, np.uint32(behind * _BINS)] += 1
    reaches, survivors = (_reach(histogram[0], beam, _LEARNED_TOKENS), _reach(histogram[1], beam, _SPELLED_TOKENS)), 0
    for at in range(count):
        token, copy = offered[at], kept[np.uint32(survivors)]
        places[token.slot] = _NOTHING
        copy.score, copy.slot, copy.past, copy.start = token.score, token.slot, token.past, token.start
        survivors += token.score > best - (reaches[1] if token.spelled else reaches[0])
    return survivors, reaches


@helper
def _reach(histogram: np.ndarray, beam: float, tokens_per_beam: float) -> float:
    """Return the beam that keeps about as many tokens as are wanted, and empty the histogram."""
    total, bins = 0, 0
    for at in range(len(histogram)):
        bins += total <= tokens_per_beam * beam
        total, histogram[at] = total + histogram[at], 0
    return beam * bins / len(histogram)
