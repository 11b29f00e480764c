"""CTC decoding: from a network's log-probabilities to words, with times and confidence.

With a language it is a beam search. Without one it is greedy (best path), with optional spelling correction.

Utterance verification holds the best sentence against two other paths: silence, and a filler that may say anything.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from mouthed.text.alphabet import BLANK, OTHER, PARTS, SPACE, Alphabet
from mouthed.text.automaton import Automaton
from mouthed.text.beam_search import Graph, search, spell_out
from mouthed.text.confidence import Calibration, Evidence, alternatives
from mouthed.text.language import Language
from mouthed.text.normalize import normalize, written
from mouthed.text.transcript import Transcript, Word

# The share of the filler's gain over silence that a sentence must reach: always, and where the filler is far ahead.
_LEAST_EXPLAINED, _WELL_EXPLAINED = 0.28, 0.55
_SPEECH_MARGIN = 10.0  # by which a sentence must beat silence, before its words' own margins
_LEAST_COMMAND_FIT = 0.25  # on simulated people, listed commands score above this and other speech below 0.2
_FAR_AHEAD = 3.0  # for each frame of speech; real strangers who keep to the grammar stay below it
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


@dataclass(frozen=True)
class Reading:
    """The best sentence, before it is judged."""

    words: tuple[Word, ...]
    rivals: list[tuple[str, float]]  # other sentences, and how far their scores are behind
    evidence: Evidence
    word_margin: float = math.inf  # by which it beats silence, for each word
    in_language: bool = True


class CtcSearch:
    """Searches under `language`; without one it decodes greedily, and corrects spelling toward `vocabulary`."""

    def __init__(
        self,
        alphabet: Alphabet,
        frame_s: float,
        language: Language | None = None,
        vocabulary: Sequence[str] = (),
        calibration: Calibration | None = None,
    ) -> None:
        self._alphabet, self._frame_s, self._vocabulary = alphabet, frame_s, vocabulary
        self._calibration = calibration or Calibration()
        self._graph: Graph | None = None
        if language:
            self._graph, self._words = spell_out(segmented_automaton(language, alphabet), alphabet)
        self._commands = language is not None and language.kind == "commands"

    def decode(self, log_probs: np.ndarray, always_answer: bool = False) -> Transcript:
        """Decode [T, letters + parts]. Unless `always_answer`, only speech within the language gives words."""
        return self.judge(self.read(log_probs), always_answer)

    def judge(self, reading: Reading | None, always_answer: bool = False) -> Transcript:
        if reading is None or not (reading.word_margin > self._calibration.word_margin or always_answer):
            return Transcript()
        confidence = reading.evidence.confidence(self._calibration)
        said = Transcript(reading.words, confidence, alternatives=alternatives(reading.rivals, confidence))
        return said if reading.in_language or always_answer else said.refused()

    def read(self, log_probs: np.ndarray) -> Reading | None:
        """Return None if no sentence fits into so few frames, or if greedy decoding finds no word."""
        if self._graph:
            return self._search(self._graph, log_probs)
        found = greedy_words(*self._heads(np.exp(log_probs)), self._alphabet)
        words = self._timed([(correct_spelling(word, self._vocabulary), at) for word, at in found], log_probs)
        return Reading(words, [], Evidence.of([0.0], [word.confidence for word in words])) if words else None

    def _heads(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        letters = self._alphabet.sizes[0]
        return scores[:, :letters], scores[:, letters:]

    def _search(self, graph: Graph, log_probs: np.ndarray) -> Reading | None:
        letters, parts = self._heads(log_probs)
        letters, parts = _LETTER_WEIGHT * letters, parts.copy()
        other = parts[:, OTHER : OTHER + PARTS]
        other[:] = np.maximum(other.max(1), parts[:, OTHER:].max(1) - _UNKNOWN_WORD_PENALTY)[:, None]
        found = next(filter(None, (search(letters, parts, graph, _LANGUAGE_WEIGHT, beam) for beam in _BEAMS)), None)
        if not found or not (best := found[0]).words:
            return None
        words = self._timed([(self._words[word], start) for word, start in best.words], log_probs)
        rivals = [(written(self._words[w] for w, _ in each.words), best.score - each.score) for each in found[1:]]
        silence, filler = letters[:, BLANK].sum() + parts[:, BLANK].sum(), letters.max(1).sum() + parts.max(1).sum()
        explained = (best.acoustic - silence) / (filler - silence + 1)
        far_behind = filler - best.acoustic > _FAR_AHEAD * ((1 - np.exp(parts[:, BLANK])).sum() + 5)
        fits = [word.confidence for word in words]
        return Reading(
            words,
            [rival for rival in rivals if rival[0]],
            Evidence.of([deficit for _, deficit in rivals], fits, explained),
            word_margin=(best.score - silence - _SPEECH_MARGIN) / len(words),
            in_language=explained > (_WELL_EXPLAINED if far_behind else _LEAST_EXPLAINED)
            and not (self._commands and self._mean_fit(words, parts) < _LEAST_COMMAND_FIT),
        )

    def _mean_fit(self, words: Sequence[Word], parts: np.ndarray) -> float:
        """Return the words' mean probability over time. Speech before the first is unexplained, and lowers it."""
        before = parts[: round(words[0].start / self._frame_s), BLANK]
        lengths_s, unexplained_s = (
            np.array([w.end - w.start for w in words]),
            (before < np.log(0.5)).sum() * self._frame_s,
        )
        return float(lengths_s @ [word.confidence for word in words] / (lengths_s.sum() + unexplained_s))

    def _timed(self, found: list[tuple[str, int]], log_probs: np.ndarray) -> tuple[Word, ...]:
        heads, ends = self._heads(np.exp(log_probs)), [*(start for _, start in found[1:]), len(log_probs)]
        return tuple(self._word(word, start, end, *heads) for (word, start), end in zip(found, ends, strict=False))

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
