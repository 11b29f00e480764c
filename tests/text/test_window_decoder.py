import numpy as np

from mouthed.text.alphabet import Alphabet
from mouthed.text.ngrams import estimate_arpa
from mouthed.text.window_decoder import WindowDecoder


def windows(*labels):
    """Return a decoder and what a window classifier would give it. A label is a word, or words with their chances."""
    alphabet = Alphabet().extended(["one six on turn it"] * 3)
    parts = np.full((len(labels), alphabet.sizes[1]), 1e-4)
    for row, label in zip(parts, labels, strict=True):
        for word, chance in ({label: 0.9} if isinstance(label, str) else label).items():
            row[list(alphabet.parts(word))] = chance / 2
    return alphabet, np.log(np.c_[np.full((len(labels), alphabet.sizes[0]), 0.1), parts])


def test_duplicates_go_and_real_repeats_stay():
    def read(*labels):
        alphabet, log_probs = windows(*labels)
        return WindowDecoder(alphabet, 0.15, "", hop_s=0.15, word_s=0.45).decode(log_probs).text

    assert read(*["one"] * 4, *["six"] * 3) == "one six"
    assert read(*["one"] * 6, *["six"] * 3) == "one one six"
    assert read("one", "one", {"one": 0.2}, "one", "one", "six") == "one one six"
    assert read({"one": 0.1}, {"six": 0.2}) == ""


def test_a_word_that_the_crf_doubts_is_corrected_by_the_ngrams():
    alphabet, log_probs = windows("turn", "it", {"one": 0.5, "on": 0.3})
    settings = alphabet, 0.15, estimate_arpa(["turn it on", "one six"] * 5), 0.15, 0.3
    assert WindowDecoder(*settings).decode(log_probs).text == "turn it one"
    assert WindowDecoder(*settings, {"3-gram:wrong": -5, "bias:right": 2}).decode(log_probs).text == "turn it on"
