from itertools import product

import numpy as np
import pytest

from mouthed.text.alphabet import Alphabet
from mouthed.text.beam_search import search, spell_out
from mouthed.text.language import Language

ALPHABET = Alphabet("abc", ("ab", "c"))


def scores(seed, frames, spread=3):
    rng = np.random.default_rng(seed)
    return [spread * rng.standard_normal((frames, size), np.float32) for size in ALPHABET.sizes]


def found(language, heads, beam=np.inf):
    graph, words = spell_out(language.automaton, ALPHABET)
    return [(" ".join(words[word] for word, _ in each.words), each) for each in search(*heads, graph, 2.0, beam)]


@pytest.mark.parametrize("seed", range(5))
def test_phrases_that_share_their_first_words_score_as_they_do_alone(seed):
    phrases, heads = ["ab c", "ab c c", "ab ba", "ab", "c ab c", "c ab ba"], scores(seed, 14)
    alone = {phrase: found(Language("grammar", phrase), heads)[0][1].score for phrase in phrases}
    text, best = found(Language("grammar", "\n".join(phrases)), heads)[0]
    assert text == max(alone, key=alone.get) and best.score == pytest.approx(alone[text])


@pytest.mark.parametrize("seed", range(5))
def test_paying_a_words_weight_early_changes_no_score(seed):
    """`acoustic` takes the plain weights off a score that was made with the pushed ones."""
    heads = scores(seed, 14)
    text, best = found(Language("ngram", "ab abc\nab ab c\nabc c\nab\nac"), heads)[0]
    assert best.acoustic == pytest.approx(found(Language("grammar", text), heads)[0][1].score, abs=1e-4)
    assert best.score < best.acoustic


def test_a_lattice_that_outgrows_its_room_is_made_again():
    words = ["".join(letters) for letters in product("abc", repeat=6)]
    heads = scores(0, 30, spread=0.1)
    hypotheses = found(Language("words", "\n".join(words)), heads)
    text, best = hypotheses[0]
    assert len(hypotheses) > 20 and best.acoustic == pytest.approx(found(Language("grammar", text), heads)[0][1].score)
