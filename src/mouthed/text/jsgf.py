"""The JSpeech Grammar Format: sequences, weighted alternatives, optionals, repeats, rules and imports.

A text may hold several grammars, each under its `grammar` line. The first is the one that is spoken, and the others
are those that it imports, so that a model can keep them all as one text.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput

from mouthed.core.errors import MouthedError, about
from mouthed.text.automaton import END, MAX_ARCS, START, Automaton
from mouthed.text.normalize import normalize

MAX_NESTING, MAX_GRAMMARS = 200, 100
_SYNTAX = r"""
start: (HEADER | named | imported | rule)*
named: "grammar" WORD ";"
imported: "import" NAME ";"
rule: [PUBLIC] NAME "=" choice ";"
choice: sequence ("|" sequence)*
sequence: [WEIGHT] item+
?item: WORD | QUOTED | NAME | "(" choice ")" | "[" choice "]" -> optional | item "*" -> any | item "+" -> some
PUBLIC: "public"
HEADER.2: /#JSGF[^;\n]*;?/i
NAME: /<[^<>\s]+>/
WEIGHT: /\/\s*(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?f?\s*\//
QUOTED: /"(\\.|[^"\\])*"/
WORD: /[^\s;=|*+<>()\[\]{}\/"]+/
%ignore /\s+/
%ignore /\/\/[^\n]*/
%ignore /\/\*.*?\*\//s
%ignore /\{(\\.|[^}\\])*\}/
"""


@cache
def _parser() -> Lark:
    return Lark(_SYNTAX, parser="lalr", maybe_placeholders=True)


@dataclass
class _Grammar:
    name: str = ""
    imports: list[str] = field(default_factory=list)  # such as com.acme.politeness.please, or com.acme.politeness.*
    rules: dict[str, Tree] = field(default_factory=dict)
    public: list[str] = field(default_factory=list)

    def add(self, is_public: Token | None, name: Token, body: Tree) -> None:
        owner, _, simple = name[1:-1].rpartition(".")
        if (rule := simple if _is_same(self.name, owner) else name[1:-1]) in self.rules:
            raise MouthedError(f"defines {name} twice. Join the two with '|'.")
        self.rules[rule] = body
        self.public += [rule] if is_public else []


def parse_jsgf(text: str) -> Automaton:
    """Return what the public rules allow. Tags are ignored, and a rule may refer to itself only at its end."""
    main, *_ = grammars = _grammars(text)
    if missing := next(_missing(grammars), None):
        raise MouthedError(f"imports from {missing}, which is not in it. Copy those rules into this file.")
    if not main.public:
        raise MouthedError("has no public rule. Put 'public' before the rule to start from.")
    compiler = _Compiler(grammars)
    for rule in main.public:
        compiler.expand(main, rule, START, END, 0)
    return compiler.automaton


def with_imports(text: str, load: Callable[[str], str]) -> str:
    """Return a grammar, followed by all that it imports. `load` gives the text of a grammar by its full name."""
    texts, grammars = [text], _grammars(text) if "import" in text else []
    while name := next(_missing(grammars), None):
        if len(grammars) >= MAX_GRAMMARS:
            raise MouthedError(f"imports more than the {MAX_GRAMMARS} grammars allowed. Join some.")
        with about(f"import {name}"):
            texts.append(load(name))
            grammars += (loaded := _grammars(texts[-1]))
            if not loaded[0].name or not _is_same(loaded[0].name, name):
                raise MouthedError(f"its file does not begin with 'grammar {name};'. Name it so.")
    return "\n".join(texts)


def _is_same(declared: str, imported: str) -> bool:
    """A grammar's name may be written with or without its package."""
    return declared == imported or declared.endswith(f".{imported}") or imported.endswith(f".{declared}")


def _missing(grammars: list[_Grammar]) -> Iterator[str]:
    names = dict.fromkeys(each.rpartition(".")[0] or each for grammar in grammars for each in grammar.imports)
    return (name for name in names if not any(_is_same(grammar.name, name) for grammar in grammars))


def _grammars(text: str) -> list[_Grammar]:
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        raise MouthedError(f"line {error.line}, column {error.column} is not JSGF. Check brackets and ';'.") from error
    grammars = [_Grammar()]
    for statement in (child for child in tree.children if isinstance(child, Tree)):
        if statement.data == "named":
            grammars.append(_Grammar(str(statement.children[0])))
        elif statement.data == "imported":
            grammars[-1].imports.append(str(statement.children[0])[1:-1])
        else:
            grammars[-1].add(*statement.children)  # type: ignore[arg-type]
    if len(grammars) > MAX_GRAMMARS + 1:
        raise MouthedError(f"holds more than the {MAX_GRAMMARS} grammars allowed. Join some.")
    return grammars[1:] if grammars[1:] and grammars[0] == _Grammar() else grammars


class _Compiler:
    def __init__(self, grammars: list[_Grammar]) -> None:
        self.automaton = Automaton()
        self._grammars, self._scope = grammars, grammars[0]  # the grammar whose rule is being expanded
        self._resolved: dict[tuple[str, str], tuple[_Grammar, str]] = {}
        self._open: dict[tuple[str, str], tuple[int, int]] = {}  # the entry and exit of each rule being expanded
        self._visits = 0
        self._words = cache(lambda token: normalize(token).split())  # a rule may be expanded many times

    def connect(self, node: Tree | Token, source: int, target: int, depth: int) -> None:
        """Add paths that say `node`. None of them enters `source` or leaves `target`, so both can be shared."""
        self._visits += 1
        if depth > MAX_NESTING or self._visits > 2 * MAX_ARCS:
            raise MouthedError(f"nests more than {MAX_NESTING} deep or expands past {MAX_ARCS:,} words. Simplify it.")
        if isinstance(node, Token):
            if node.type == "NAME":
                self._refer(str(node), source, target, depth)
            else:
                self.automaton.add_words(source, target, self._words(node))
        elif node.data == "choice":
            self._choose(node.children, source, target, depth)
        elif node.data == "sequence":
            for item in node.children[1:-1]:
                self.connect(item, source, source := self.automaton.new_state(), depth + 1)
            self.connect(node.children[-1], source, target, depth + 1)
        else:
            if node.data in ("optional", "any"):
                self.automaton.add(source, target)
            if node.data in ("some", "any"):
                first, last = self.automaton.new_state(), self.automaton.new_state()
                for step in ((source, first), (last, first), (last, target)):
                    self.automaton.add(*step)
                source, target = first, last
            self.connect(node.children[0], source, target, depth + 1)

    def _choose(self, options: list[Tree], source: int, target: int, depth: int) -> None:
        weights = [float(str(option.children[0] or 1).strip("/f ")) for option in options]
        if (heaviest := max(weights)) == math.inf:
            raise MouthedError("has a weight that is too large to count with. Make it smaller.")
        for option, weight in zip(options, weights, strict=True):
            if weight and weight / heaviest:
                entry = source
                if weight < heaviest:
                    self.automaton.add(source, entry := self.automaton.new_state(), None, math.log(weight / heaviest))
                self.connect(option, entry, target, depth + 1)

    def _refer(self, name: str, source: int, target: int, depth: int) -> None:
        if name == "<NULL>":
            self.automaton.add(source, target)
        elif name != "<VOID>":
            if (key := (self._scope.name, name)) not in self._resolved:
                self._resolved[key] = self._resolve(name[1:-1])
            self.expand(*self._resolved[key], source, target, depth)

    def expand(self, grammar: _Grammar, rule: str, source: int, target: int, depth: int) -> None:
        if (key := (grammar.name, rule)) in self._open:
            entry, leaving = self._open[key]
            if leaving != target:
                raise MouthedError(f"<{rule}> refers to itself before its end. Write the repeat with + or *.")
            self.automaton.add(source, entry)
            return
        self.automaton.add(source, entry := self.automaton.new_state())
        self._open[key], outer, self._scope = (entry, target), self._scope, grammar
        self.connect(grammar.rules[rule], entry, target, depth + 1)
        self._scope = outer
        del self._open[key]

    def _resolve(self, name: str) -> tuple[_Grammar, str]:
        """A simple name is the grammar's own rule, or else an imported one. A qualified name says whose it is."""
        scope, (owner, _, rule) = self._scope, name.rpartition(".")
        if name in scope.rules:
            return scope, name
        imports = (each.rpartition(".") for each in scope.imports)
        owners = [owner] if owner else [package for package, _, wanted in imports if wanted in (rule, "*")]
        found = [
            grammar
            for grammar in self._grammars
            if rule in (grammar.rules if grammar is scope else grammar.public)
            and any(_is_same(grammar.name, each) for each in owners)
        ]
        if not found:
            raise MouthedError(f"uses <{name}> but does not define it. Add or import the rule, or fix its spelling.")
        if len(found) > 1:
            raise MouthedError(f"<{name}> is a rule of two grammars. Write it as <{found[0].name}.{rule}>.")
        return found[0], rule
