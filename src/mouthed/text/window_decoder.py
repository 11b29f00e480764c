"""M²Silent's sliding-window decoder: a word per window, duplicates merged, then CRF and n-gram correction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np

from mouthed.text.alphabet import OTHER, PARTS, Alphabet
from mouthed.text.ngrams import NgramModel
from mouthed.text.transcript import Transcript, Word

MIN_CONFIDENCE = 0.3  # a window below this is a blank
_CANDIDATES = 5
_LANGUAGE_WEIGHT = 0.7
RIGHT, WRONG = "right", "wrong"


@dataclass(frozen=True)
class WordHypothesis:
    """Consecutive windows that agree on a word, with their mean posterior."""

    chances: np.ndarray  # [words]
    start_s: float
    end_s: float


@dataclass(frozen=True)
class WindowDecoder:
    alphabet: Alphabet
    frame_s: float
    arpa: str
    hop_s: float
    word_s: float  # how long a word usually lasts; the same word for twice as long was said twice
    crf: dict[str, float] = field(default_factory=dict)  # weights by "feature:label" and "previous label:label"

    @cached_property
    def _ngrams(self) -> NgramModel:
        return NgramModel(self.arpa)

    def decode(self, log_probs: np.ndarray, always_answer: bool = False) -> Transcript:
        guesses = self.guesses(log_probs, always_answer)
        said, words = self.words(guesses), list[Word]()
        for index, (guess, wrong) in enumerate(zip(guesses, self._wrong(guesses), strict=True)):
            best = self._best([word.word for word in words], guess, said[index + 1 :]) if wrong else said[index]
            if best:
                chance = float(guess.chances[self.alphabet.words.index(best)])
                words.append(Word(best, round(guess.start_s, 3), round(guess.end_s, 3), round(chance, 3)))
        return Transcript(tuple(words), round(float(np.mean([word.confidence for word in words] or 1)), 3))

    def guesses(self, log_probs: np.ndarray, always_answer: bool = False) -> list[WordHypothesis]:
        middles = (
            np.arange(0, len(log_probs) * self.frame_s - self.hop_s / 2, self.hop_s) + self.hop_s / 2
        ) / self.frame_s
        parts = np.exp(log_probs[middles.astype(int), self.alphabet.sizes[0] + OTHER + PARTS :])
        if not parts.size:
            return []
        chances = parts.reshape(len(parts), -1, PARTS).sum(2)
        least = min(MIN_CONFIDENCE, chances.max()) if always_answer else MIN_CONFIDENCE
        labels, found = np.where(chances.max(1) >= least, chances.argmax(1), -1), []
        for label, group in groupby(range(len(labels)), labels.__getitem__):
            run = np.array(list(group))
            repeats = min(max(int(len(run) * self.hop_s / self.word_s + 0.25), 1), len(run))
            for once in np.array_split(run, repeats) if label >= 0 else ():
                found.append(WordHypothesis(chances[once].mean(0), once[0] * self.hop_s, (once[-1] + 1) * self.hop_s))
        return found

    def words(self, guesses: Sequence[WordHypothesis]) -> list[str]:
        return [self.alphabet.words[guess.chances.argmax()] for guess in guesses]

    def features(self, guesses: Sequence[WordHypothesis]) -> list[dict[str, float]]:
        """Return what the CRF sees of each word: its chance as a unigram, bigram and trigram, and by the network."""
        said = ["<s>", *self.words(guesses)]
        return [
            {"bias": 1.0, "posterior": math.log(guess.chances.max())}
            | {f"{n}-gram": self._ngrams.log_chance(said[max(at - n + 1, 0) : at + 1]) / 5 for n in (1, 2, 3)}
            for at, guess in enumerate(guesses, 1)
        ]

    def _wrong(self, guesses: Sequence[WordHypothesis]) -> list[bool]:
        """Return the CRF's likeliest labels, by Viterbi."""
        if not self.crf:
            return [False] * len(guesses)
        paths: list[tuple[float, list[str]]] = [(0.0, [])]
        for seen in self.features(guesses):
            paths = [
                max((score + self._score(seen, path, label), [*path, label]) for score, path in paths)
                for label in (RIGHT, WRONG)
            ]
        return [label == WRONG for label in max(paths)[1]]

    def _score(self, seen: dict[str, float], path: list[str], label: str) -> float:
        return sum(
            self.crf.get(f"{name}:{label}", 0) * value for name, value in (seen | dict.fromkeys(path[-1:], 1)).items()
        )

    def _best(self, before: list[str], guess: WordHypothesis, after: list[str]) -> str | None:
        """Rescore the network's best candidates, and deletion, with the trigram model. Return the winner."""

        def score(word: str | None, chance: float) -> float:
            said = [*["<s>", *before][-2:], *filter(None, [word]), *[*after, "</s>"][:2]]
            fit = sum(
                self._ngrams.log_chance(said[max(at - 2, 0) : at + 1])
                for at in range(min(len(before) + 1, 2), len(said))
            )
            return math.log(chance + 1e-9) + _LANGUAGE_WEIGHT * fit

        options: dict[str | None, float] = {None: 0.1 * max(1 - guess.chances.max(), 0)}
        options |= {
            self.alphabet.words[index]: guess.chances[index] for index in guess.chances.argsort()[-_CANDIDATES:]
        }
        return max(options, key=lambda word: score(word, options[word]))
