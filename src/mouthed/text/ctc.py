"""CTC decoding: from a network's log-probabilities to words, with times and confidence.

With a language it is a beam search. Without one it is greedy (best path), with optional spelling correction.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from mouthed.text.alphabet import BLANK, OTHER, PARTS, SPACE, Alphabet
from mouthed.text.automaton import Automaton
from mouthed.text.beam_search import Graph, search, spell_out
from mouthed.text.language import Language
from mouthed.text.normalize import normalize
from mouthed.text.transcript import Transcript, Word

MIN_COMMAND_CONFIDENCE = 0.3  # on simulated people, listed commands score above this and other speech below 0.2
_LETTER_WEIGHT = 0.3  # against 1 for word parts
_LANGUAGE_WEIGHT = 2.0
_UNKNOWN_WORD_PENALTY = 0.7  # per frame: a word not learned whole scores as the best learned one, less this
_BEAMS = (60.0, 300.0, np.inf)  # each is tried only if no path ends within the one before
_SHORTEST_FRAMES, _PAUSE_FRAMES = 3, 10


def segmented_automaton(language: Language, alphabet: Alphabet) -> Automaton:
    """Return the language's automaton, with its words split as the alphabet splits them."""
    if language.is_ascii:
        return language.automaton
    if language.kind == "ngram" and "\\data\\" not in language.text:
        lines = language.text.splitlines()
        return Language.of_sentences(" ".join(alphabet.split(normalize(line))) for line in lines).automaton
    automaton = Automaton()
    automaton.states = language.automaton.states
    for source, target, word, log_weight in language.automaton.arcs:
        *leading, last = alphabet.split(word or "") or [""]
        for each in leading:
            automaton.add(source, source := automaton.new_state(), each, log_weight)
            log_weight = 0.0
        automaton.add(source, target, last or None, log_weight)
    return automaton


class CtcSearch:
    """Searches under `language`; without one it decodes greedily, and corrects spelling toward `vocabulary`."""

    def __init__(
        self, alphabet: Alphabet, frame_s: float, language: Language | None = None, vocabulary: Sequence[str] = ()
    ) -> None:
        self._alphabet, self._frame_s, self._vocabulary = alphabet, frame_s, vocabulary
        self._graph: Graph | None = None
        if language:
            self._graph, self._words = spell_out(segmented_automaton(language, alphabet), alphabet)
        self._may_refuse = language is not None and language.kind == "commands"

    def decode(self, log_probs: np.ndarray, always_answer: bool = False) -> Transcript:
        """Decode [T, letters + parts]. Unless `always_answer`, silence and "none of them" give no words."""
        letters, parts = np.split(np.exp(log_probs), self._alphabet.sizes[:1], axis=1)
        if self._graph is None:
            found = [
                (correct_spelling(word, self._vocabulary), at)
                for word, at in greedy_words(letters, parts, self._alphabet)
            ]
        else:
            found = self._search(self._graph, log_probs, always_answer)
        if not found:
            return Transcript((), round(float(parts[:, BLANK].mean()), 3))
        ends = [start for _, start in found[1:]] + [len(parts)]
        words = tuple(
            self._word(word, start, end, letters, parts) for (word, start), end in zip(found, ends, strict=True)
        )
        # Speech before the first word is unexplained, and lowers the confidence.
        unexplained_s = (parts[: found[0][1], BLANK] < 0.5).sum() * self._frame_s
        lengths_s = np.array([word.end - word.start for word in words])
        confidence = float(lengths_s @ [word.confidence for word in words] / (lengths_s.sum() + unexplained_s))
        if self._may_refuse and not always_answer and confidence < MIN_COMMAND_CONFIDENCE:
            return Transcript((), round(1 - confidence, 3))
        return Transcript(words, round(confidence, 3))

    def _search(self, graph: Graph, log_probs: np.ndarray, always_answer: bool) -> list[tuple[str, int]]:
        split = self._alphabet.sizes[0]
        letters, parts = _LETTER_WEIGHT * log_probs[:, :split], log_probs[:, split:].copy()
        other = parts[:, OTHER : OTHER + PARTS]
        other[:] = np.maximum(other.max(1), parts[:, OTHER:].max(1) - _UNKNOWN_WORD_PENALTY)[:, None]
        for beam in _BEAMS:
            score, path = search(letters, parts, graph, _LANGUAGE_WEIGHT, beam)
            if score > -np.inf:
                break
        if not always_answer and score < letters[:, BLANK].sum() + parts[:, BLANK].sum():
            return []
        return [(self._words[word], start) for word, start in path]

    def _word(self, word: str, start: int, limit: int, letters: np.ndarray, parts: np.ndarray) -> Word:
        """A word ends at its last frame of speech before `limit`. Its confidence is its units' mean probability."""
        speech = np.flatnonzero(parts[start:limit, BLANK] < 0.5)
        end = start + int(speech[-1]) + 1 if len(speech) else limit
        own = self._alphabet.parts(word)
        if own.start == OTHER:
            seen, spelled = letters[start:end], self._alphabet.letters(word)[1:]
            explained = seen[:, list(set(spelled))].sum() / (seen[:, SPACE + 1 :].sum() + 1e-9)
            confidence = min(seen[:, spelled].max(0).mean(), explained)  # its letters were seen, and few others
        else:
            confidence = parts[start:end, own.start : own.stop].sum(1)[speech if len(speech) else ...].mean()
        return Word(word, round(start * self._frame_s, 3), round(end * self._frame_s, 3), round(float(confidence), 3))


def greedy_words(letters: np.ndarray, parts: np.ndarray, alphabet: Alphabet) -> list[tuple[str, int]]:
    """Return (word, first frame) pairs from probabilities [T, units]. Where no known word wins, letters spell one."""
    halves = parts[:, OTHER:].reshape(len(parts), -1, PARTS)
    found: list[tuple[str, int]] = []
    for frames in _word_frames(np.c_[parts[:, BLANK], halves.sum(1)].argmax(1)):
        winner, start = halves[frames].sum((0, 2)).argmax(), frames[0]  # 0 is any other word
        if not winner:
            found += _spelled(letters[start : frames[-1] + 1].argmax(1), start, alphabet)
        elif len(frames) >= _SHORTEST_FRAMES:
            found.append((alphabet.words[winner - 1], start))
    return found


def _word_frames(phases: np.ndarray) -> list[list[int]]:
    """A word ends where a second half gives way to a first, or at a pause. `phases` are 0 for a blank, then 1 and 2."""
    spoken = np.flatnonzero(phases)
    breaks = (np.diff(phases[spoken]) < 0) | (np.diff(spoken) > _PAUSE_FRAMES)
    return [frames.tolist() for frames in np.split(spoken, np.flatnonzero(breaks) + 1) if len(frames)]


def _spelled(best: np.ndarray, first: int, alphabet: Alphabet) -> list[tuple[str, int]]:
    words = [("", first)]
    for letter, start, _ in _runs(best):
        if letter == SPACE:
            words.append(("", first + start))
        elif letter != BLANK:
            words[-1] = words[-1][0] + alphabet.character(letter), words[-1][1]
    return [(word, start) for word, start in words if word]


def _runs(values: np.ndarray) -> Iterator[tuple[int, int, int]]:
    start = 0
    for value, run in groupby(values.tolist()):
        yield value, start, (start := start + len(list(run)))


def correct_spelling(word: str, vocabulary: Sequence[str]) -> str:
    """Return the nearest known word by edit distance, if at most half of the letters differ. Ties go to the first."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    match = process.extractOne(word, vocabulary, scorer=OSA.normalized_similarity, score_cutoff=0.5)
    return match[0] if match else word
