import math
import re
from contextlib import suppress
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mouthed import Language, MouthedError
from mouthed.text.automaton import END, START
from mouthed.text.ngrams import estimate_arpa
from mouthed.text.normalize import normalize


def log_weight(language, sentence):
    """The best path's weight, found by plain relaxation."""
    words, best, queue = sentence.split(), {(START, 0): 0.0}, [(START, 0)]
    for state, said in queue:
        for arc in language.automaton.arcs:
            if arc.source == state and arc.word in (None, *words[said : said + 1]):
                onward, weight = (arc.target, said + bool(arc.word)), best[state, said] + arc.log_weight
                if weight > best.get(onward, -math.inf):
                    best[onward] = weight
                    queue.append(onward)
    return best.get((END, len(words)), -math.inf)


def allows(text, sentence):
    return log_weight(Language("grammar", text), sentence) > -math.inf


def combined(parts):
    """Pairs of a JSGF expansion and the regular expression that means the same."""
    forms = {"({} {})": "(?:{}{})", "({} | {})": "(?:{}|{})", "[{}]": "(?:{})?", "({})*": "(?:{})*", "({})+": "(?:{})+"}
    choices = st.tuples(st.sampled_from(list(forms)), parts, parts)
    return choices.map(lambda c: (c[0].format(c[1][0], c[2][0]), forms[c[0]].format(c[1][1], c[2][1])))


@given(st.recursive(st.sampled_from([("a", "a"), ("b", "b")]), combined, max_leaves=8))
def test_jsgf_allows_what_the_same_regular_expression_does(pair):
    language = Language("grammar", f"#JSGF V1.0; grammar g; public <s> = {pair[0]};")
    for words in (words for length in range(5) for words in product("ab", repeat=length)):
        assert (log_weight(language, " ".join(words)) > -math.inf) == bool(re.fullmatch(pair[1], "".join(words)))


def test_jsgf_as_people_write_it():
    text = """#JSGF V1.0 UTF-8 en;
        grammar com.acme.home; /* lights; doors */
        <place> = /3/ Kitchen {k} | /1/ "New York" | <VOID>;  // rooms
        public <go> = go to <place> [and <go>];
        public <stop> = <NULL> Don't!;"""
    assert allows(text, "go to kitchen and go to new york") and allows(text, "don't")
    assert not allows(text, "go to") and not allows(text, "kitchen")
    assert log_weight(Language("grammar", text), "go to new york") == pytest.approx(math.log(1 / 3))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("public <a> = (x;", "line 1"),
        ("public <a> = <b>;", "does not define"),
        ("<a> = x;", "no public rule"),
        ("public <a> = <a> x | y;", "refers to itself"),
        ("public <a> = " + "(" * 5000 + "x" + ")" * 5000 + ";", "nests"),
        ("public <0> = x;" + "".join(f"public <{i + 1}> = <{i}> <{i}>;" for i in range(40)), "Simplify"),
        ("#JSGF V1.0; import <b.*>; public <a> = x;", "imports"),
        ("#JSGF V1.0; public <a> = <VOID>;", "allows nothing"),
        ("\n!\n", "no phrases"),
    ],
    ids=range(9),
)
def test_bad_grammars_name_the_file_and_the_cause(tmp_path, text, message):
    (tmp_path / "g.jsgf").write_text(text)
    with pytest.raises(MouthedError, match=f"g.jsgf: .*{message}"):
        Language.read("grammar", tmp_path / "g.jsgf")


@given(st.lists(st.sampled_from([*"xy()[]|*+;=", "<a>", "<b>", "/2/", "/0/", '"', "{", "public"]), max_size=10))
def test_any_text_gives_a_grammar_or_a_clear_error(tokens):
    with suppress(MouthedError):
        assert set(Language("grammar", f"public <a> = {' '.join(tokens)};").automaton.words) <= {"x", "y", "public"}


def test_witten_bell_by_hand():
    # Unigrams: a 2/6, b 1/6, c 1/6, end 2/6. After "a", two of two tokens are new, so half of the mass backs off.
    language = Language("ngram", estimate_arpa(["a b", "a c"], order=2))
    first_a, a_then_b, b_then_end = 2 / 3 + 1 / 3 * 2 / 6, 1 / 4 + 1 / 2 * 1 / 6, 1 / 2 + 1 / 2 * 2 / 6
    assert math.exp(log_weight(language, "a b")) == pytest.approx(first_a * a_then_b * b_then_end, rel=1e-4)
    assert math.exp(log_weight(language, "b")) == pytest.approx(1 / 3 * 1 / 6 * b_then_end, rel=1e-4)


def test_a_truncated_arpa_file_is_refused():
    with pytest.raises(MouthedError, match="ends before"):
        _ = Language("ngram", estimate_arpa(["a b"]).removesuffix("\\end\\\n")).automaton


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("  It\u2019s 'ON', well-known!", "it's on well known"),
        ("\uff21\u3002你好\uff01", "a 你好"),
        ("नमस्ते, مرحبا\u200f", "नमस्ते مرحبا"),
    ],
)
def test_normalising_keeps_every_script(typed, expected):
    assert normalize(typed) == expected
