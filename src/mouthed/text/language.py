"""The language constraint as the user wrote it: a grammar, a word list, an n-gram model or commands.

A model stores one, and applies it by default. Files of prompts are read here too.
"""

import gzip
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from io import BytesIO
from pathlib import Path
from typing import Literal, Self

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import read_text
from mouthed.text.automaton import MAX_ARCS, MAX_CHARACTERS, TOO_LARGE, Automaton, phrase_list, word_loop
from mouthed.text.ngrams import estimate_arpa, is_arpa, parse_arpa
from mouthed.text.normalize import normalize

Kind = Literal["grammar", "words", "ngram", "commands"]
MAX_BYTES = 32 * 2**20
MAX_PROMPT_CHARACTERS, MAX_PROMPT_BYTES = 300, 4 * 2**20
_JSGF = re.compile(r"(^|;)[ \t]*(#JSGF|(public\s+)?<[^<>\s]+>\s*=)", re.IGNORECASE | re.MULTILINE)
_ENCODING = re.compile(rb"\W*#JSGF[ \t]+V?[\d.]+[ \t]+([\w:.-]+)", re.IGNORECASE)
_COMMENT = re.compile(r"^[ \t]*#(?!\d).*", re.MULTILINE)  # "#1 fan" is a phrase
_OTHER_FORMS = re.compile(r'\s*(<\?xml|<grammar\s|#ABNF|FSG_BEGIN|\[\s*"[^"\n]*"\s*,|\{\s*")')
_BINARY_MODELS = (b"Trie Language Model", b"Darpa Trigram LM", b"mmap lm ")  # of PocketSphinx, Sphinx and KenLM


@dataclass(frozen=True)
class Language:
    """`text` is JSGF or a phrase a line for a grammar or commands, words for words, and ARPA or sentences for ngram."""

    kind: Kind
    text: str
    earlier: Language | None = (
        None  # what may be said besides: the language of the model that this one was adapted from
    )

    @classmethod
    def read(cls, kind: Kind, path: Path | str) -> Self:
        """Read a file, which may be gzipped. The grammars that JSGF imports are read with it."""
        with about(path):
            language = cls(kind, _of_kind(kind, _file_text(Path(path)), Path(path).parent))
            if not (language.automaton.words and language.automaton.can_end()):
                raise MouthedError("allows nothing to be said. Give each rule a way to end, with at least one word.")
        return language

    @classmethod
    def of_sentences(cls, sentences: Iterable[str]) -> Self:
        return cls("ngram", estimate_arpa(sentences))

    @property
    def is_ascii(self) -> bool:
        return self.text.isascii() and (not self.earlier or self.earlier.is_ascii)

    @cached_property
    def automaton(self) -> Automaton:
        if not self.earlier:
            return self._own()
        both = Automaton()
        both.include(self._own())
        both.include(self.earlier.automaton)
        return both

    def _own(self) -> Automaton:
        arpa = self.kind == "ngram" and is_arpa(self.text)
        _check_size(self.text, arpa)
        if self.kind == "words":
            return word_loop(normalize(self.text).split())
        lines = map(normalize, self.text.splitlines())
        if self.kind == "ngram":
            return parse_arpa(self.text if arpa else estimate_arpa(lines))
        if _JSGF.search(self.text):
            from mouthed.text.jsgf import parse_jsgf

            return parse_jsgf(self.text)
        return phrase_list(lines)


def _file_text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if content.startswith(b"\x1f\x8b") and len(content) <= MAX_BYTES:
        with parsing("gzip file"), gzip.open(BytesIO(content)) as unpacked:
            content = unpacked.read(MAX_BYTES + 1)
    if any(mark in content[:32] for mark in _BINARY_MODELS):
        raise MouthedError("is a binary n-gram model. Give its ARPA text, which sphinx_lm_convert can write.")
    if len(content) > MAX_BYTES:
        raise MouthedError(f"larger than the {MAX_BYTES >> 20} MiB allowed. Prune or shorten it.")
    return _decoded(content).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _decoded(content: bytes) -> str:
    """A JSGF header names an encoding. Editors save as UTF-8 without changing it, so valid UTF-8 is taken as that."""
    header = _ENCODING.match(content[:200].replace(b"\0", b""))
    named = header[1].decode() if header else "UTF-8"
    escaped = b"\x1b" in content or b"\0" in content  # JIS and UTF-16 can pass for UTF-8
    for encoding in (named,) if escaped else ("UTF-8", named):
        with suppress(UnicodeError, LookupError):
            return content.decode("iso2022_jp" if encoding.upper() == "JIS" else encoding)
    raise MouthedError(f"not {named} text. Save it as UTF-8.")


def _of_kind(kind: Kind, text: str, folder: Path) -> str:
    """Return a file's text as a `Language` holds it. Any file could pass for lines of words, so its form is checked."""
    if is_arpa(text):
        if kind != "ngram":
            raise MouthedError("is an ARPA n-gram model. Give it as --ngram.")
        return text
    if _JSGF.search(text):
        if kind in ("words", "ngram"):
            raise MouthedError("is a JSGF grammar. Give it as --grammar.")
        from mouthed.text.jsgf import with_imports

        _check_size(text, False)
        return with_imports(text, partial(_imported, folder))
    if _OTHER_FORMS.match(text):
        raise MouthedError("is SRGS, FSG or JSON, which are not read. Give JSGF, or a phrase on each line.")
    return _COMMENT.sub("", text)


def _imported(folder: Path, name: str) -> str:
    """The grammar com.acme.dates is in com/acme/dates.gram, as Sphinx looks for it, or lies beside the first."""
    parts = re.split(r"[.:\\]", name)
    stems = "/".join(filter(None, parts)), ".".join(parts), parts[-1]
    files = [folder / f"{stem}{suffix}" for stem in stems for suffix in (".gram", ".jsgf")]
    if not (file := next(filter(Path.is_file, files), None)):
        raise MouthedError(f"{parts[-1]}.gram is not beside the grammar that imports it. Put it there.")
    _check_size(text := _file_text(file), False)
    return text


def _check_size(text: str, arpa: bool) -> None:
    """Refuse before the slow work, as far as the text alone tells."""
    if text.count("\n") > 2 * MAX_ARCS or (
        not arpa and (len(text) > 2 * MAX_CHARACTERS or sum(map(text.count, "|([")) > MAX_ARCS)
    ):
        raise MouthedError(TOO_LARGE)


def read_prompts(path: Path) -> list[str]:
    phrases = list(filter(None, map(normalize, _COMMENT.sub("", read_text(path, MAX_PROMPT_BYTES)).splitlines())))
    if not phrases or max(map(len, phrases)) > MAX_PROMPT_CHARACTERS:
        raise MouthedError(f"{path}: needs a phrase of at most {MAX_PROMPT_CHARACTERS} characters on each line.")
    return phrases
