import gzip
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
        (f"public <0> = {'x' * 999};" + "".join(f"public <{i + 1}> = <{i}> <{i}>;" for i in range(40)), "Simplify"),
        ("#JSGF V1.0; import <b.*>; public <a> = x;", "import b: b.gram is not beside"),
        ("#JSGF V1.0; public <a> = <VOID>;", "allows nothing"),
        ("\n!\n", "no phrases"),
        ("grammar g; public <a> = <h.a>;", "does not define"),
        ("grammar g; import <h.*>; public <a> = <b>; grammar h; <b> = x;", "does not define"),
        ("import <g.*>; import <h.*>; public <a> = <b>; grammar g; public <b> = x; grammar h; public <b> = y;", "two"),
        (estimate_arpa(["a"]), "as --ngram"),
        ('<?xml version="1.0"?><grammar>go</grammar>', "SRGS"),
        ('["go", "stop"]', "JSON"),
    ],
    ids=range(15),
)
def test_bad_grammars_name_the_file_and_the_cause(tmp_path, text, message):
    (tmp_path / "g.jsgf").write_text(text)
    with pytest.raises(MouthedError, match=f"g.jsgf: .*{message}"):
        Language.read("grammar", tmp_path / "g.jsgf")


def test_qualified_names_and_imports(tmp_path):
    (tmp_path / "com/acme").mkdir(parents=True)
    for name, text in {
        "home.gram": "grammar com.acme.home; import <com.acme.polite.please>; import <rooms.*>; <word> = go;"
        "public <com.acme.home.all> = <please> <home.word> <com.acme.home.word> <rooms.room>;",
        "com/acme/polite.gram": "grammar com.acme.polite; <word> = kindly; public <please> = <word>; // the end",
        "rooms.jsgf": "grammar rooms; import <com.acme.polite.*>; public <room> = hall [<polite.please>];",
    }.items():
        (tmp_path / name).write_text(f"#JSGF V1.0;\n{text}")
    kept = Language("grammar", Language.read("grammar", tmp_path / "home.gram").text)  # as a model keeps it
    assert set(phrases_of(kept.automaton)) == {"kindly go go hall", "kindly go go hall kindly"}


@pytest.mark.parametrize(
    ("named", "saved", "word"),
    [
        ("ISO8859-1 fr", "latin-1", "été"),
        ("ISO8859-1", "utf-8-sig", "été"),
        ("Cp1251", "cp1251", "да"),
        ("SJIS ja", "shift_jis", "はい"),
        ("JIS ja", "iso2022_jp", "はい"),
        ("UTF-16", "utf-16", "да"),
        ("en", "ascii", "yes"),
    ],
)
def test_jsgf_in_the_encoding_that_its_header_names(tmp_path, named, saved, word):
    (tmp_path / "g").write_bytes(f"#JSGF V1.0 {named};\r\ngrammar g;\r\npublic <a> = {word};".encode(saved))
    assert Language.read("grammar", tmp_path / "g").automaton.words == [word]


CMU = r"""This file is in the ARPA-standard format introduced by Doug Paul.
Beginning of data mark: \data\
ngram 1=nr            # number of 1-grams

\1-grams:
p_1     wd_1 bo_wt_1

end of data mark: \end\

\data\
ngram 1=6
ngram 2=1

\1-grams:
-2.0000 <UNK>	0.0000
-1.0000 </S> -0.3010
-99.0000 <S> -0.5000
-1.0000 ++UM++ 0.0000
-0.5000 GO -0.2500
-0.7500 NEW_YORK 0.0000

\2-grams:
-0.1000 <S> GO

\end\
"""


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_arpa_as_cmus_tools_write_it(tmp_path, pack):
    (tmp_path / "a.lm").write_bytes(pack(CMU.replace("\n", "\r\n").encode()))
    language = Language.read("ngram", tmp_path / "a.lm")
    assert set(language.automaton.words) == {"go", "new", "york"}
    assert log_weight(language, "go new york") / math.log(10) == pytest.approx(-0.1 - 0.25 - 0.75 - 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(CMU.encode())[:-20], "not a readable gzip"),
        (gzip.compress(bytes(2**20)) * 40, "32 MiB"),
        (CMU.replace("-0.5000 GO", "GO").encode(), "line 19 "),
        (b"Trie Language Model\x03\xff", "binary"),
        (b"#JSGF V1.0; public <a> = go;", "as --grammar"),
        ("été".encode("latin-1"), "Save it as UTF-8"),
    ],
    ids=range(6),
)
def test_bad_models_name_the_file_and_the_cause(tmp_path, content, message):
    (tmp_path / "a.gz").write_bytes(content)
    with pytest.raises(MouthedError, match=f"a.gz: .*{message}"):
        Language.read("ngram", tmp_path / "a.gz")


def test_a_list_may_have_comments(tmp_path):
    (tmp_path / "a.txt").write_text("# for the kitchen\nLights on\n#1 fan\n")
    assert set(phrases_of(Language.read("commands", tmp_path / "a.txt").automaton)) == {"lights on", "1 fan"}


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
