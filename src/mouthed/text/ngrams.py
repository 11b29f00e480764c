"""Back-off n-gram models: estimated from sentences, or read from the ARPA files that other tools write."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from mouthed.core.errors import MouthedError
from mouthed.text.automaton import END, MAX_ARCS, START, TOO_LARGE, Automaton
from mouthed.text.normalize import normalize

Gram = tuple[str, ...]
_FIRST, _LAST = "<s>", "</s>"
_UNSEEN = -15.0
_MAX_ORDER = 20
_DATA = re.compile(r"^[ \t]*\\data\\[ \t\r]*$", re.MULTILINE)  # CMU's tools also mention it in their preamble
_MARKS = {"<S>": _FIRST, "</S>": _LAST, "!ENTER": _FIRST, "!EXIT": _LAST, "!SENT_START": _FIRST, "!SENT_END": _LAST}
_NO_WORDS = ("<", "[", "++", "!!UNK", "!SIL")  # how unknown words, classes, noises and silence begin


def is_arpa(text: str) -> bool:
    return "\\data\\" in text and bool(_DATA.search(text))


def estimate_arpa(sentences: Iterable[str], order: int = 3) -> str:
    """Return the ARPA text of an interpolated Witten-Bell model of normalised sentences."""
    followers: dict[Gram, Counter[str]] = defaultdict(Counter)
    for sentence in filter(None, sentences):
        words = (_FIRST, *sentence.split(), _LAST)
        for end in range(1, len(words)):
            for start in range(max(end - order + 1, 0), end + 1):
                followers[words[start:end]][words[end]] += 1
            if 2 * len(followers) > MAX_ARCS:  # each history has a word and a back-off
                raise MouthedError(TOO_LARGE)
    if not followers:
        raise MouthedError("holds no sentences. Write one on each line.")
    chances: dict[Gram, float] = {(_FIRST,): 1e-99}
    backoffs: dict[Gram, float] = {}
    for history in sorted(followers, key=len):
        counts = followers[history]
        seen, kinds = counts.total(), len(counts) if history else 0
        backoffs[history] = kinds / (seen + kinds)
        for word, count in counts.items():
            chances[(*history, word)] = count / (seen + kinds) + backoffs[history] * chances.get(
                (*history[1:], word), 0
            )
    lines = ["\\data\\", *(f"ngram {n}={count}" for n, count in sorted(Counter(map(len, chances)).items()))]
    for n in range(1, order + 1):
        lines += ["", f"\\{n}-grams:"]
        for gram in sorted(gram for gram in chances if len(gram) == n):
            backoff = f"\t{math.log10(backoffs[gram]):.5f}" if gram in backoffs else ""
            lines.append(f"{math.log10(chances[gram]):.5f}\t{' '.join(gram)}{backoff}")
    return "\n".join([*lines, "", "\\end\\", ""])


def parse_arpa(text: str) -> Automaton:
    """Return an automaton with a state for each history, and an epsilon transition for each back-off."""
    grams = _read_grams(text)
    automaton = Automaton()
    histories = dict.fromkeys([(), *(gram[:-1] for gram in grams)])
    states = {history: automaton.new_state() for history in histories}

    def longest_known(history: Gram) -> tuple[int, float]:
        log_weight = 0.0
        while history not in states:
            log_weight, history = log_weight + grams.get(history, (0, 0))[1], history[1:]
        return states[history], log_weight

    automaton.add(START, longest_known((_FIRST,))[0])
    for history in filter(None, histories):
        target, log_weight = longest_known(history[1:])
        automaton.add(states[history], target, None, log_weight + grams.get(history, (0, 0))[1])
    for gram, (log_chance, _) in grams.items():
        if gram[-1] == _LAST:
            automaton.add(states[gram[:-1]], END, None, log_chance)
        elif not gram[-1].startswith(_NO_WORDS) and (words := normalize(gram[-1]).split()):
            target, log_weight = longest_known(gram)
            if len(words) > 1:  # such as NEW_YORK
                automaton.add_words(rest := automaton.new_state(), target, words[1:])
                target = rest
            automaton.add(states[gram[:-1]], target, words[0], log_chance + log_weight)
    if (_LAST,) not in grams:
        automaton.add(states[()], END)
    return automaton


class NgramModel:
    def __init__(self, arpa: str) -> None:
        self._grams = _read_grams(arpa)

    def log_chance(self, words: Sequence[str]) -> float:
        """Return the log-probability of the last word, after the others."""
        gram = tuple(words)
        if gram in self._grams or len(gram) == 1:
            return self._grams.get(gram, (_UNSEEN, 0))[0]
        return self._grams.get(gram[:-1], (0, 0))[1] + self.log_chance(gram[1:])


def _read_grams(text: str) -> dict[Gram, tuple[float, float]]:
    """Return each n-gram's natural log-probability and back-off weight."""
    grams: dict[Gram, tuple[float, float]] = {}
    order, start = 0, data.start() if (data := _DATA.search(text)) else 0
    for number, line in enumerate(map(str.strip, text[start:].split("\n")), text.count("\n", 0, start) + 1):
        try:
            if line == "\\end\\":
                return grams
            if line.startswith("\\") and line.endswith("-grams:"):
                order = int(line[1:].partition("-")[0])
            elif line and order:
                chance, *rest = line.split() if line.isascii() else re.split("[ \t]+", line)
                logs = float(chance) * math.log(10), float(rest[order] if len(rest) > order else 0) * math.log(10)
                if not 0 < order <= min(len(rest), _MAX_ORDER) or not logs[0] + logs[1] < math.inf:
                    raise ValueError
                grams[tuple([_MARKS.get(word, word) for word in rest[:order]])] = logs
                if len(grams) > MAX_ARCS:
                    raise MouthedError(TOO_LARGE)
        except ValueError as error:
            raise MouthedError(f"line {number} is not an ARPA {order}-gram. Export the model again.") from error
    raise MouthedError("ends before its \\end\\ line. Copy or export it again.")
