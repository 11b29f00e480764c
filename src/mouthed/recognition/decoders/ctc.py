"""Decoding the network's own letters and words, under a language or without one."""

from dataclasses import dataclass

from mouthed.recognition.metadata import Inference
from mouthed.recognition.network import Network
from mouthed.sensors.base import Features
from mouthed.text.automaton import phrases_of
from mouthed.text.ctc import CtcSearch, segmented_automaton
from mouthed.text.language import Language
from mouthed.text.transcript import Transcript
from mouthed.text.window_decoder import WindowDecoder


@dataclass(frozen=True)
class DecodingOptions:
    language: Language | None = None  # in place of the model's own
    greedy: bool = False  # without any language
    spell: bool = False  # the same, and then each word is corrected to the nearest that the language has


class CtcDecoder:
    spelled = True

    def __init__(self, network: Network, inference: Inference, options: DecodingOptions) -> None:
        language = options.language or inference.language
        self._network, self.randomized = network, network.noisy
        self._language = None if options.greedy or options.spell else language
        vocabulary = segmented_automaton(language, inference.alphabet).words if options.spell else ()
        self._search = self._window_search(inference) or CtcSearch(
            inference.alphabet, inference.frame_s, self._language, vocabulary, inference.calibration
        )

    def _window_search(self, inference: Inference) -> WindowDecoder | None:
        """SilentMatch has a search of its own, which knows only the model's own n-grams."""
        units, own, windows = (inference.alphabet, inference.frame_s), inference.language, inference.windows
        if windows and not self._language:
            return WindowDecoder(*units, "", windows.hop_s, windows.word_s)
        if windows and self._language == own and own.kind == "ngram":
            return WindowDecoder(*units, own.text, windows.hop_s, windows.word_s, windows.crf)
        return None

    @property
    def phrases(self) -> list[str]:
        listed = self._language and self._language.kind in ("grammar", "commands")
        return phrases_of(self._language.automaton) if self._language and listed else []

    def decode(self, features: Features, always_answer: bool) -> Transcript:
        if features.closed and not (always_answer or self.randomized):  # it was judged without noise
            return Transcript()
        return self._search.decode(self._network.run(features.frames, "log_probs"), always_answer)
