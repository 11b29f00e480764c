import math
import re
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mouthed import Language, MouthedError
from mouthed.text.automaton import END, START, phrases_of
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


def test_any_text_gives_a_grammar_or_a_clear_error(fuzz):
    def check(tokens):
        assert set(Language("grammar", f"public <a> = {' '.join(tokens)};").automaton.words) <= {"x", "y", "public"}

    tokens = st.sampled_from([*"xy()[]|*+;=", "<a>", "<b>", "/2/", "/0/", '"', "{", "public"])
    fuzz(st.lists(tokens, max_size=10), check, valid=["x", "(x|y)+[x]"])


def test_any_arpa_file_gives_weights_or_a_clear_error(fuzz, tmp_path):
    def check(body):
        (tmp_path / "a.arpa").write_text(f"\\data\\\n\\1-grams:\n-1 a\n{body}\n\\end\\\n")
        weights = [arc.log_weight for arc in Language.read("ngram", tmp_path / "a.arpa").automaton.arcs]
        assert not np.isnan(weights).any()

    tokens = "-1", "9e999", "-inf", "nan", " a", " <s>", " </s>", "\t0.5", "\n", "\n\\2-grams:\n", "\n\\-1-grams:\n"
    fuzz(fuzz.pieces(*tokens), check, valid=["-1 </s>", "-1 </s>\n\\2-grams:\n-1 a </s>"])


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


def doubling(times, leaf):
    return "public " + "".join(f"<r{n}> = <r{n + 1}> <r{n + 1}>;\n" for n in range(times)) + f"<r{times}> = {leaf};"


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("grammar", lambda: doubling(16, "a" * 5000), "4,000,000 letters"),
        ("grammar", lambda: "public <a> = " + "(" * 10**6, "500,000 words"),
        ("grammar", lambda: f"public <a> = /{'9' * 400}/ a | b;", "weight"),
        ("commands", lambda: "a" * 10**7, "4,000,000 letters"),
        ("words", lambda: "a" * 2**25 + "a", "32 MiB"),
        ("ngram", lambda: f"\\data\\\n\\99-grams:\n-1 {'a ' * 99}\n\\end\\", "line 3"),
    ],
)
def test_a_language_that_explodes_is_refused(tmp_path, kind, text, message):
    (tmp_path / "a.txt").write_text(text())
    with pytest.raises(MouthedError, match=f"a.txt: .*{message}"):
        Language.read(kind, tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("rule", "phrases"),
    [("[please] (go | stop)", {"go", "stop", "please go", "please stop"}), ("go+", set()), ("(a|b|c|d) " * 5, set())],
)
def test_only_a_small_grammar_counts_as_a_list(rule, phrases):
    assert set(phrases_of(Language("grammar", f"public <c> = {rule};").automaton)) == phrases
