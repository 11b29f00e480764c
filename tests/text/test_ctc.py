from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mouthed import Language, MouthedError
from mouthed.text.alphabet import Alphabet
from mouthed.text.beam_search import search, spell_out
from mouthed.text.ctc import CtcSearch

ALPHABET = Alphabet().extended(["one six"] * 3 + ["between"])


def log_probs(*words):
    """What a confident network gives for ten frames of rest before each word, and at the end."""
    units = []
    for word in words:
        letters, parts = ALPHABET.letters(word), ALPHABET.parts(word)
        units += [(0, 0)] * 10
        for index, letter in enumerate(letters):
            units += [(unit, parts[2 * index // len(letters)]) for unit in (letter, 0)]
    labels = np.array(units + [(0, 0)] * 10).T
    heads = [np.eye(size)[column] + 0.001 for size, column in zip(ALPHABET.sizes, labels, strict=True)]
    return np.log(np.hstack([head / head.sum(1, keepdims=True) for head in heads])).astype("f4")


def decode(language, *words, always_answer=False, **options):
    return CtcSearch(ALPHABET, 0.02, language, **options).decode(log_probs(*words), always_answer)


@given(st.integers(0, 2**32))
def test_the_search_finds_what_trying_every_ctc_path_finds(seed):
    alphabet, phrases = Alphabet("ab"), ["a", "aa", "ab", "a b", "ba"]
    letters = np.random.default_rng(seed).normal(size=(5, 4)).astype("f4")
    spelled = {tuple(alphabet.letters(phrase)): phrase for phrase in phrases}
    paths = [
        (letters[range(5), path].sum(), spelled[units])
        for path in product(range(4), repeat=5)
        if (units := tuple(unit for unit, _ in groupby(path) if unit)) in spelled
    ]
    graph, words = spell_out(Language("grammar", "\n".join(phrases)).automaton, alphabet)
    best, *rivals = search(letters, np.zeros((5, 3), "f4"), graph, 1.0, np.inf)
    scores = {" ".join(words[word] for word, _ in each.words): each.score for each in (best, *rivals)}
    assert next(iter(scores)) == max(paths)[1]
    assert scores == pytest.approx({phrase: score for score, phrase in sorted(paths)}, abs=1e-5)


@pytest.mark.parametrize(
    "language",
    [
        None,
        Language("words", "six one between sex"),
        Language("grammar", "public <s> = (one | six)+ [between];"),
        Language("ngram", "six one\nbetween"),
    ],
)
def test_repeats_rare_words_times_and_confidence(language):
    transcript = decode(language, "one", "one", "six", "between")
    assert transcript.text == "one one six between"
    times = [(word.start, word.end) for word in transcript.words]
    np.testing.assert_allclose(times, [(0.2, 0.36), (0.56, 0.72), (0.92, 1.08), (1.28, 1.6)], atol=0.021)
    assert transcript.confidence > 0.7


def test_a_grammar_overrules_the_network_at_low_confidence():
    transcript = decode(Language("grammar", "one one\nsix six six"), "one", "six", always_answer=True)
    assert transcript.confidence < 0.25
    assert transcript.text == "one one" and transcript.words[1].confidence < 0.1 < 0.9 < transcript.words[0].confidence


def test_a_word_that_was_never_trained_on_can_win():
    assert decode(Language("words", "one six net ten"), "ten").text == "ten"


def test_silence_is_empty_under_a_grammar_unless_an_answer_is_demanded():
    language = Language("grammar", "one")
    assert (decode(language).text, decode(language, always_answer=True).text) == ("", "one")


def test_commands_can_be_none_of_them():
    commands = Language("commands", "One, one!\nbetween")
    assert decode(commands, "one", "one").text == "one one"
    assert decode(commands, "six", "six", "one").text == ""
    assert decode(commands, "six", "six", "one", always_answer=True).text in ("one one", "between")


@pytest.mark.parametrize("kind", ["grammar", "commands", "ngram"])
def test_speech_outside_the_language_is_refused_and_the_nearest_sentence_offered(kind):
    refusal = decode(Language(kind, "one one"), "one", "six", "six", "between")
    assert (refusal.text, refusal.confidence) == ("", 0)
    assert refusal.alternatives[0].text.startswith("one") and refusal.alternatives[0].confidence < 0.1


def test_two_words_that_look_the_same_share_the_confidence():
    search = CtcSearch(ALPHABET, 0.02, Language("grammar", "public <s> = (one | six) between;"))
    one, six = (np.exp(log_probs(word, "between")) for word in ("one", "six"))
    sure, torn = search.decode(np.log(one)), search.decode(np.log(0.51 * one + 0.49 * six))
    assert torn.confidence < 0.7 < 0.9 < sure.confidence
    assert (torn.text, torn.alternatives[0].text) == ("one between", "six between")
    assert torn.alternatives[0].confidence == pytest.approx(1 - torn.confidence, abs=0.01)


def test_spelling_corrects_near_misses_only():
    assert decode(None, "betwen", "xoo", vocabulary=["one", "between"]).text == "between xoo"


def test_a_character_that_the_model_lacks_is_named():
    with pytest.raises(MouthedError, match="'qué' has the character 'q'"):
        decode(Language("words", "qué"))
