"""Finding definitions in a tree: ``explore``'s ranking, and ``definers`` for an exact name.

Scores run from 0 to 100, in the tiers below. A test, generated, vendored or prose file keeps 85 to
92% of its score: it loses to source within a tier, yet its exact name beats any loose match.

Reading a file is cheap and outlining it is not. So a pass looks at raw bytes first, and outlines
the most promising files until ``OUTLINE_CHARS`` is spent. Uses and literal lines need no outline,
so they are complete. No pass keeps a file's text: a later one reads it again, and memory does not
grow with the tree.

Lines count from 1.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from enum import IntEnum
from typing import Callable, Iterable, Iterator, NamedTuple

from fstate_outline import (
    MAX_CHARS,
    Definition,
    Kind,
    has_places,
    lookup,
    name_parts,
    outline,
    supports,
)
from fstate_syntax import word_pattern
from fstate_walk import VENDOR_FOLDERS, Skip, Skipped, as_utf8, read_bytes, texts_holding, walk

__all__: list[str] = []

# The best score for each way to match.
NAME = 100
DECLARED = 89  # a line that declares the name, such as a constant
DOC_START = 80
PHRASE = 70  # inside a name or docstring
LITERAL = 64
WORDS = 58  # in any order, within a definition's name, signature and docstring
LINE_WORDS = 40  # in any order, on one line

OUTLINE_CHARS = 2_000_000
_RESPELLED = 0.9  # what a name keeps when the query spells it in another style
_CLEAR_LEAD = 5  # points ahead of the next hit
_LONG_LINE = 500  # beyond this a line is data, not code

_BINARY_SUFFIXES = tuple(
    ".pyc .so .o .a .dll .exe .class .jar .zip .gz .png .jpg .gif .pdf .woff2 .mo .wasm".split()
)
_PROSE_SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".txt")
_PYTHON_SUFFIXES = (".py", ".pyi", ".pyw")
_SCRIPT_SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_TEST_PATH = r"[/_.-](?:tests?|specs?|testdata|fixtures|mocks|conftest)[/_.]|[a-z]Tests?[/.]"
_GENERATED_PATH = r"/(?:dist|generated)/|[._](?:min|pb|pb2|gen|generated)\.|\.(?:map|lock)$|-lock\."
_KEYWORDS = frozenset(
    "def class func function fn type interface struct enum trait namespace #define".split()
)
_MODIFIERS = frozenset(
    "const let var export default declare async pub public private abstract".split()
)
_SCRIPT_KEYWORDS = (
    b"function class interface type enum namespace module const let var declare export"
)
_FILLER = frozenset(
    "a an and are by do does for from how in is it of on or that the this to what where which"
    " with".split()
)
_PUNCTUATION = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_LOWER_CASE = bytes(range(256)).lower()
_FIRST_CJK = "\u2e80"  # scripts from here up put no space between words


class Hit(NamedTuple):
    path: str
    line: int
    score: float
    definition: Definition | None
    name: str  # the name that it was found by, if any
    is_loose: bool  # it holds the query's words, but not as a phrase
    is_assignment: bool  # a function assigned to a property, not declared


class Uses(NamedTuple):
    """The lines of one file that hold a name as a whole word."""

    path: str
    total: int
    lines: list[int]  # the first of them


class Limits(NamedTuple):
    """How much to look at and to keep. What is not kept is still counted."""

    hits: int = 3
    lines_of_use: int = 30  # in each file
    files_scanned: int = 20_000  # 0 for all
    min_score: float = 0


class Findings(NamedTuple):
    hits: list[Hit]  # best first: at least the best ``Limits.hits`` of as many files
    total: int  # hits, kept or not
    phrase_total: int  # those that are neither loose nor among the winner's uses
    uses: list[Uses]  # of the winner, if it was found by name; source files first
    scanned: int
    unranked: int  # files that hold the words, left when ``OUTLINE_CHARS`` was spent
    skipped: Skipped

    @property
    def is_clear(self) -> bool:
        """Whether the first hit is a definition so far ahead that it is shown alone."""
        winner = self.hits[0]
        if not (winner.name or winner.definition) or winner.score <= WORDS - _CLEAR_LEAD:
            return False
        return all(hit.score <= winner.score - _CLEAR_LEAD for hit in self.hits[1:2])


# One file


def _path_under(root: str, path: str) -> str:
    """A path from the root down, with forward slashes and one in front."""
    return "/" + (path[len(root) :] or os.path.basename(path)).replace(os.sep, "/").lstrip("/")


def _path_words(path: str) -> set[str]:
    return set(re.split(r"[^\w$]+", path))


class _File:
    """A text file under a root. Its ``worth`` is the share of a score that its hits keep."""

    def __init__(self, root: str, path: str, body: bytes) -> None:
        self.path = path
        self.short_path = _path_under(root, path)
        self.text = body.decode().replace("\r\n", "\n")
        self.worth = self._worth()

    @classmethod
    def read_again(cls, root: str, path: str) -> _File:
        """A file that an earlier pass has read. It is empty if it has gone since."""
        return cls(root, path, _body_again(path))

    def _worth(self) -> float:
        if self.path.endswith(_PROSE_SUFFIXES):
            return 0.85
        if not VENDOR_FOLDERS.isdisjoint(self.short_path.split("/")):
            return 0.88
        if re.search(_GENERATED_PATH, self.short_path) or "DO NOT EDIT" in self.text[:500]:
            return 0.9
        if re.search(_TEST_PATH, self.short_path):
            return 0.92
        return 1

    def lines_matching(self, pattern: str) -> Iterator[tuple[int, str, int]]:
        """For each line on which a match starts: its number, its text and the match's column."""
        text = self.text + "\n"
        search = re.compile(pattern).search
        number = 1
        counted = 0
        found = search(text)
        while found:
            at = found.start()
            number += text.count("\n", counted, at)
            counted = at
            start = text.rfind("\n", 0, at) + 1
            end = text.find("\n", at)
            yield number, text[start:end], at - start
            found = search(text, end + 1)

    def hit(self, line: int, score: float, name: str = "", is_loose: bool = False) -> Hit:
        return Hit(self.path, line, round(score * self.worth, 1), None, name, is_loose, False)

    def definition_hit(
        self, found: Definition, text: str, score: float, name: str = "", is_loose: bool = False
    ) -> Hit:
        """``text`` is the line that holds the definition's name."""
        whole = found.whole or found  # overloads make one hit
        is_assignment = bool(re.match(r"\s+[\w$.]+ ?[=:]", text))
        line = found.line if found.doc and not name else whole.line  # where the words were found
        hit = self.hit(line, score, name, is_loose)
        return hit._replace(definition=whole, is_assignment=is_assignment)


def _body_again(path: str) -> bytes:
    return as_utf8(read_bytes(path, Skipped()) or b"") or b""


def _rank(hit: Hit) -> tuple[float, bool, int]:
    """Among equal scores, an assigned function comes last, and outer before inner."""
    depth = hit.definition.depth if hit.definition else 0
    return -hit.score, hit.is_assignment, depth


class _Tally:
    """The best hits so far, one a line, and a count of all of them."""

    def __init__(self, limits: Limits) -> None:
        self._min_score = limits.min_score
        self._most = limits.hits + 1  # the runner-up tells whether the winner is clear
        self._best: dict[str, list[Hit]] = {}  # by path
        self.total = 0
        self.phrases: Counter[str] = Counter()  # hits that are not loose, by their name or ""
        self.names: set[str] = set()  # found at all, whatever their score

    def add(self, path: str, hits: Iterable[Hit]) -> None:
        earlier = self._best.get(path, [])
        by_line: dict[int, Hit] = {}
        for hit in sorted([*earlier, *hits], key=_rank):
            if hit.name:
                self.names.add(hit.name)
            if hit.score >= self._min_score:
                by_line.setdefault(hit.line, hit)
        if not by_line:
            return
        self.total += len(by_line) - len(earlier)
        self.phrases.subtract(hit.name for hit in earlier if not hit.is_loose)
        self.phrases.update(hit.name for hit in by_line.values() if not hit.is_loose)
        self._best[path] = list(by_line.values())[: self._most]
        if len(self._best) > 2 * self._most + 100:
            leaders = sorted(self._best.items(), key=lambda item: _rank(item[1][0]))
            self._best = dict(leaders[: self._most])

    def ranked(self) -> list[Hit]:
        return sorted((hit for hits in self._best.values() for hit in hits), key=_rank)


# By name


class _Role(IntEnum):
    """What a line seems to do with a name."""

    USES = 0
    MAY_DEFINE = 1
    ASSIGNS = 2  # as a constant or an attribute
    DEFINES = 3  # by a keyword


def _role(line: str, column: int, name: str) -> _Role:
    before = line[:column][:_LONG_LINE]
    after = line[column + len(name) : _LONG_LINE].lstrip()
    lead = set(before.split())
    is_indented = line[0].isspace()
    assignment = r"=(?!=)" if is_indented else r"=(?!=)|:.*\w"
    is_assigned = "var" in lead or bool(re.match(assignment, after))

    starts_no_statement = lead & {"import", "//", "*"} or any(mark in before for mark in ".=\"'`")
    if starts_no_statement or len(line) > _LONG_LINE:
        return _role_in_expression(lead, after, is_assigned)

    if lead & _KEYWORDS and lead <= _KEYWORDS | _MODIFIERS:
        is_sentence = re.match("[a-z]+ [a-z]+ ", after)  # one can start with "class" too
        return _Role.MAY_DEFINE if is_sentence else _Role.DEFINES

    looks_constant = name[0].isupper() or not is_indented
    if is_assigned and looks_constant and (lead <= _MODIFIERS or "static" in lead):
        return _Role.ASSIGNS
    return _Role.MAY_DEFINE


def _role_in_expression(lead: set[str], after: str, is_assigned: bool) -> _Role:
    """``lead`` is the words before the name, and ``after`` the text that follows it."""
    if is_assigned and lead in ({"self."}, {"this."}):
        return _Role.ASSIGNS
    is_function = "def" in lead or after.startswith("= function") or "=>" in after
    return _Role.MAY_DEFINE if is_function else _Role.USES


def _mentions(file: _File, name: str) -> Iterator[tuple[int, str, _Role]]:
    """The lines that hold a name as a whole word: number, text and role."""
    for number, line, column in file.lines_matching(word_pattern(file.path, name)):
        yield number, line, _role(line, column, name)


class _Lead(NamedTuple):
    """A file that mentions a name."""

    uses: Uses
    worth: float
    role: _Role  # the strongest of its lines'
    has_owners: bool  # it mentions the classes or modules that the query puts the name in


def _name_leads(files: Iterable[_File], name: str, owners: list[str], most: int) -> list[_Lead]:
    leads = []
    for file in files:
        lines = []
        strongest = _Role.USES
        for number, _, role in _mentions(file, name):
            lines.append(number)
            strongest = max(strongest, role)
        if lines:
            has_owners = all(owner in file.text or owner in file.short_path for owner in owners)
            uses = Uses(file.path, len(lines), lines[: most + 1])  # one may be the definition
            leads.append(_Lead(uses, file.worth, strongest, has_owners))
    return leads


def _name_hits(
    file: _File, name: str, owners: list[str], share: float, outlining: bool
) -> list[Hit]:
    """One file's definitions of a name, and its lines that declare it."""
    texts = {}
    hits = {}
    for number, text, role in _mentions(file, name):
        texts[number] = text
        if role >= _Role.ASSIGNS and not owners:
            hits[number] = file.hit(number, DECLARED * share, name)
    definitions = outline(file.path, file.text, quick=True) if outlining else []
    for each in definitions:
        line = (each.whole or each).line
        if each.name != name or line not in texts:
            continue
        if _path_words(f"{file.short_path} {each.qualified[: -len(name)]}").issuperset(owners):
            hits.pop(each.line, None)
            hits[line] = file.definition_hit(each, texts[line], NAME * share, name)
    return list(hits.values())


def _deserves_outline(lead: _Lead, best_worth: float, spent: int) -> bool:
    """``best_worth`` is that of the best file found to define the name so far, or 0."""
    if lead.uses.path.endswith(".py"):
        needed = _Role.DEFINES  # a keyword always precedes
    else:
        needed = _Role.MAY_DEFINE if best_worth else _Role.USES
    allowance = OUTLINE_CHARS / 40 if lead.worth < best_worth else OUTLINE_CHARS
    return lead.role >= needed and spent < allowance and supports(lead.uses.path)


def _tally_name(
    tally: _Tally, root: str, leads: list[_Lead], name: str, owners: list[str], share: float
) -> None:
    """Score a name's definitions. Each owner must be a class, module or folder around it."""
    spent = 0
    best_worth = 0.0
    for lead in sorted(leads, key=lambda lead: (-lead.role, -lead.worth)):
        outlining = _deserves_outline(lead, best_worth, spent)
        if not lead.has_owners or not (outlining or lead.role >= _Role.ASSIGNS):
            continue
        file = _File.read_again(root, lead.uses.path)
        hits = _name_hits(file, name, owners, share, outlining)
        tally.add(file.path, hits)
        if outlining:
            spent += len(file.text)
        if any(hit.definition for hit in hits):
            best_worth = max(best_worth, file.worth)


def _uses_beside(winner: Hit, leads: list[_Lead]) -> list[Uses]:
    """A name's uses but for the winning line itself, source files first."""
    found = []
    for lead in sorted(leads, key=lambda lead: -lead.worth):
        path, total, lines = lead.uses
        if path == winner.path:
            total -= 1
            lines = [line for line in lines if line != winner.line]
        if total:
            found.append(Uses(path, total, lines))
    return found


def _as_name(query: str) -> list[str]:
    """The parts of the name that a query spells, its owners first; none if it is no name."""
    keyword, _, rest = query.partition(" ")
    # "class Reader" asks for Reader, but "class name" for class_name.
    if rest and keyword in _KEYWORDS and (keyword == "def" or re.search("[A-Z_]", rest)):
        query = rest
    parts = name_parts(query)
    if not parts or not query.startswith(parts[0]) or query.endswith((".", ":")):
        return []  # ".load" is literal text
    if all(part.replace("$", "_").rstrip("?!").isidentifier() for part in parts):
        return parts
    return []


# By words


def _squash(text: str) -> bytes:
    """Lower case with no spaces or punctuation: one form for every case style and line wrap."""
    return text.lower().encode("utf-8", "replace").translate(None, _PUNCTUATION)


def _words(text: str) -> list[str]:
    """The words of prose or of names in any style. Chinese yields overlapping pairs."""
    words = []
    for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\x00-\x7f]+", text):
        if word >= _FIRST_CJK:
            words += [word[at : at + 2] for at in range(max(len(word) - 1, 1))]
        else:
            words.append(word.lower())
    return words


def _stem(word: str) -> str:
    return re.sub(r"(?<=...)(?:ing|ed|ies|es|(?<!s)s|e|y)$", "", word)


class _Term(NamedTuple):
    """One word of a query."""

    word: str
    stem: str
    squashed: bytes  # the stem, as it stands in squashed text
    weight: float  # rare words weigh more; a query's weights add up to 1


class _Candidate(NamedTuple):
    """A file that holds some of a query's words."""

    path: str
    size: int
    words: tuple[str, ...]
    has_phrase: bool  # in some spelling


def _coverage(terms: list[_Term], fields: list[tuple[str, float]], akin: float = 0.75) -> float:
    """The share of the query's weight that the fields hold. A field is a text and its worth.

    Another form of a word counts as ``akin``.
    """
    vocabularies = [
        ({*_words(text), *re.findall("[a-z]+", text.lower())}, worth) for text, worth in fields
    ]
    share = 0.0
    for term in terms:
        best = 0.0
        for words, worth in vocabularies:
            if term.word in words:
                best = max(best, worth)
            elif any(word.startswith(term.stem) for word in words):
                best = max(best, worth * akin)
        share += term.weight * best
    return share


class _LooseQuery:
    """A query that is no defined name, and the files that hold its words, once weighed."""

    def __init__(self, text: str, paths: Iterable[str], skipped: Skipped) -> None:
        self.text = text
        self.phrase = _squash(text)
        words = _words(text)
        telling = [word for word in words if word not in _FILLER] or words
        self._stems = {word: _squash(_stem(word)) for word in telling}
        self.candidates = list(self._survey(paths, skipped))
        self.terms = self._weigh()
        # The share of the weight that a hit must hold: prose may miss a word, a name may not.
        self._least = 0.99 if " " not in text and text.isascii() else 0.6

    def _squash_file(self, body: bytes) -> bytes:
        if self.text.isascii():
            return body.translate(_LOWER_CASE, _PUNCTUATION)
        return _squash(body.decode("utf-8", "replace"))

    def _survey(self, paths: Iterable[str], skipped: Skipped) -> Iterator[_Candidate]:
        literal = (_as_name(self.text) or [self.text])[-1].encode("utf-8", "replace")
        for path in paths:
            data = read_bytes(path, skipped)
            if data is None:
                continue
            body = as_utf8(data)
            if body is None:
                matches = literal in data or (
                    self.phrase and self.phrase in self._squash_file(data)
                )
                skipped.add(Skip.BINARY_MATCH if matches else Skip.BINARY, path)
                continue
            squashed = self._squash_file(body)
            held = tuple(word for word, stem in self._stems.items() if stem in squashed)
            if held or not self._stems:
                yield _Candidate(path, len(body), held, self.phrase in squashed)

    def _weigh(self) -> list[_Term]:
        holders = Counter(word for each in self.candidates for word in each.words)
        files = len(self.candidates)
        rarities = {word: 1 + ((files + 1) / (holders[word] + 1)) ** 0.25 for word in self._stems}
        total = sum(rarities.values())
        return [
            _Term(word, _stem(word), self._stems[word], rarity / total)
            for word, rarity in rarities.items()
        ]

    def phrase_holders(self) -> list[str]:
        return [each.path for each in self.candidates if each.has_phrase]

    def respellings(self) -> list[str]:
        """The names in the tree that are this query in some case style."""
        could_be_name = self.phrase.isalnum() and re.fullmatch(r"[\w -]+", self.text)
        if not could_be_name or len(self.phrase) >= 200:
            return []
        letters = "_*".join(self.phrase.decode()).encode()
        spelling = re.compile(rb"\b_*" + letters + rb"_*\b", re.IGNORECASE)
        names = set()
        for path in self.phrase_holders():
            names.update(spelling.findall(_body_again(path)))
        return sorted(name.decode() for name in names)

    def most_promising(self) -> list[_Candidate]:
        """The files that hold enough of the words, those in which they stand closest first."""
        weights = {term.word: term.weight for term in self.terms}
        enough = [
            each
            for each in self.candidates
            if sum(weights[word] for word in each.words) >= self._least
        ]
        if sum(each.size for each in enough) < OUTLINE_CHARS / 10:  # all will have their turn
            return enough
        return sorted(enough, key=lambda each: (-self._promise(each), each.path))

    def _promise(self, candidate: _Candidate) -> float:
        """The most weight that stands close together anywhere in a file, plus 1 for the phrase."""
        squashed = self._squash_file(_body_again(candidate.path))
        held = [term for term in self.terms if term.word in candidate.words]
        rarest = max(held, key=lambda term: term.weight).squashed
        best = 0.0
        at = squashed.find(rarest)
        while at >= 0 and best < 1.99:
            near = squashed[max(at - 400, 0) : at + 400]
            nearer = squashed[max(at - 60, 0) : at + 70]
            weight = 0.0
            for term in held:
                if term.squashed in near:
                    weight += 2 * term.weight if term.squashed in nearer else term.weight
            best = max(best, weight)
            at = squashed.find(rarest, at + 40)
        return best + 1 if candidate.has_phrase else best

    def literal_hits(self, file: _File) -> list[Hit]:
        lines = file.lines_matching(re.escape(self.text))
        return [file.hit(number, LITERAL) for number, _, _ in lines]

    def word_hits(self, file: _File) -> Iterator[Hit]:
        """Definitions that the query describes, then lines that hold all of its words."""
        lines = file.text.split("\n")
        for each in outline(file.path, file.text, quick=True):
            hit = self._described(file, each, lines[each.line - 1])
            if hit:
                yield hit
        rarest = max(self.terms, key=lambda term: term.weight).stem
        for number, line in enumerate(lines, 1):
            if rarest not in line.lower() or len(line) >= _LONG_LINE:
                continue
            squashed = _squash(line)
            if all(term.squashed in squashed for term in self.terms):
                share = _coverage(self.terms, [(line, 1)])
                if share > 0.74:
                    yield file.hit(number, LINE_WORDS * share**2, is_loose=True)

    def _described(self, file: _File, found: Definition, line: str) -> Hit | None:
        everything = f"{found.qualified} {found.doc} {found.signature}"
        squashed = _squash(everything)
        held = sum(term.weight for term in self.terms if term.squashed in squashed)
        if held < self._least / 2:  # the path may hold the rest
            return None

        tokens = self.text.lower().split()
        if len(tokens) > 2 and found.doc.lower().split()[: len(tokens)] == tokens:
            return file.definition_hit(found, line, DOC_START)

        summary = found.doc.strip().partition("\n")[0]
        fields = [
            (found.name, 1),
            (summary, 1),
            (found.doc, 0.9),
            (found.qualified, 0.85),
            (found.signature, 0.7),
            (file.short_path, 0.6),
        ]
        share = _coverage(self.terms, fields)
        brevity = len(self.terms) / (len(self.terms) + len(_words(found.name)) + len(summary) / 40)
        has_phrase = self.phrase in _squash(found.name) or self.phrase in _squash(found.doc)
        if has_phrase and share > 0.85:
            return file.definition_hit(found, line, PHRASE - 5 + 5 * brevity)

        if _coverage(self.terms, [(everything + file.short_path, 1)], akin=1) < self._least:
            return None
        score = (WORDS - 3 + 3 * brevity) * share**2
        return file.definition_hit(found, line, score, is_loose=not has_phrase)


class _Exploration:
    """One query's passes over a tree."""

    def __init__(self, root: str, allows: Callable[[str], bool], limits: Limits) -> None:
        self._root = root
        self._allows = allows
        self._limits = limits
        self._tally = _Tally(limits)
        self._leads: dict[str, list[_Lead]] = {}  # by name
        self._skipped = Skipped()
        self._scanned = 0
        self._unranked = 0

    def _start_walk(self) -> list[str]:
        """Each pass over the tree counts afresh what it skips."""
        self._skipped = Skipped()
        limit = self._limits.files_scanned
        paths = []
        for path in walk([self._root], self._allows, self._skipped, follow_links=True, limit=limit):
            if path.endswith(_BINARY_SUFFIXES):  # not worth reading to find out
                self._skipped.add(Skip.BINARY, path)
            else:
                paths.append(path)
        self._scanned = len(paths)
        return paths

    def _seek_name(
        self, paths: list[str], skipped: Skipped, parts: list[str], share: float = 1
    ) -> None:
        *owners, name = parts
        holders = texts_holding(paths, name.encode(), skipped)
        files = (_File(self._root, path, body) for path, body in holders)
        self._leads[name] = _name_leads(files, name, owners, self._limits.lines_of_use)
        _tally_name(self._tally, self._root, self._leads[name], name, owners, share)

    def _seek_loosely(self, text: str) -> None:
        paths = self._start_walk()
        query = _LooseQuery(text, paths, self._skipped)
        for name in query.respellings():
            share = _RESPELLED if _words(name) == _words(text) else _RESPELLED - 0.01
            self._seek_name(query.phrase_holders(), Skipped(), [name], share)

        # After a name, the rest are only runners-up.
        allowance = OUTLINE_CHARS / 10 if self._tally.names else OUTLINE_CHARS
        chosen = set()
        for path, size, _, _ in query.most_promising():
            if allowance > 0:
                chosen.add(path)
                allowance -= size if supports(path) else size // 10
            else:
                self._unranked += 1

        for path, _, _, has_phrase in query.candidates:
            if has_phrase or path in chosen:
                file = _File.read_again(self._root, path)
                hits = query.literal_hits(file)
                if path in chosen:
                    hits += query.word_hits(file)
                self._tally.add(path, hits)

    def run(self, query: str) -> Findings:
        parts = _as_name(query)
        if parts:
            paths = self._start_walk()
            self._seek_name(paths, self._skipped, parts)
        if not self._tally.names:
            self._seek_loosely(query)

        hits = self._tally.ranked()
        phrase_total = sum(self._tally.phrases.values())
        uses = []
        if hits and hits[0].name:
            uses = _uses_beside(hits[0], self._leads[hits[0].name])
            phrase_total -= self._tally.phrases[hits[0].name]
        return Findings(
            hits=hits,
            total=self._tally.total,
            phrase_total=phrase_total,
            uses=uses,
            scanned=self._scanned,
            unranked=self._unranked,
            skipped=self._skipped,
        )


def rank(query: str, root: str, allows: Callable[[str], bool], limits: Limits) -> Findings:
    """The definitions and lines under ``root`` that match a query, which is literal text."""
    return _Exploration(root, allows, limits).run(query)


# By exact name


def _might_define(path: str, body: bytes, name: str) -> bool:
    """False only if the file surely just uses the name, which saves outlining it."""
    if not (name.isascii() and name.isidentifier()):
        return True
    if path.endswith(_PYTHON_SUFFIXES):
        before = rb"(?:def|class|type)[\s\\]+\Z"
        after = rb"(?<!\.NAME)(?:[ \t]*:|[ \t)\]]*(?:,[\w\s,*()\[\]]*)?=(?!=))"
    elif path.endswith(_SCRIPT_SUFFIXES):
        before = rb"(?:%s)[\s*]+\Z" % b"|".join(_SCRIPT_KEYWORDS.split())
        after = rb"""[\s?!]*(?:=(?!=)|[:<'"`;]|/\*)|(?<![.(!]NAME)(?<![=&|] NAME)[\s?]*\("""
    else:
        return True
    word = name.encode()
    follows_keyword = re.compile(before).search
    starts_definition = re.compile(after.replace(b"NAME", word)).match
    for found in re.finditer(word + rb"(?<!\w" + word + rb")\b", body):
        start, end = found.span()
        if starts_definition(body, end) or follows_keyword(body, max(start - 80, 0), start):
            return True
    return False


def _named_in(file: _File, name: str) -> list[Definition]:
    """What a name names in one file. Its first parts may be the file's folders and module."""
    parts = name_parts(name)
    path_words = _path_words(file.short_path)
    found = lookup(file.path, file.text, name)
    while not found and len(parts) > 1 and parts.pop(0) in path_words:
        found = lookup(file.path, file.text, ".".join(parts))
    return found


def definers(
    name: str, root: str, allows: Callable[[str], bool], skipped: Skipped, best_only: bool = False
) -> list[tuple[str, Definition]]:
    """Every definition that ``root::name`` names, with its file's path.

    The best come first: code before headings and keys, source before tests and vendored code, and
    outer before inner.
    """
    parts = name_parts(name)
    if not parts:
        return []
    paths = filter(has_places, walk([root], allows, skipped, follow_links=True))
    needle = max(re.findall(r"\w+", parts[-1]), key=len, default="")  # a heading has several words
    ranked = []
    for path, body in texts_holding(paths, needle.encode(), skipped):
        if not _might_define(path, body, parts[-1]):
            continue
        file = _File(root, path, body)
        if len(file.text) > MAX_CHARS:
            skipped.add(Skip.TOO_LARGE, path)
        for each in _named_in(file, name):
            is_code = each.kind in (Kind.CODE, Kind.VARIABLE)
            ranked.append(((not is_code, -file.worth, each.depth), path, each))
    ranked.sort(key=lambda entry: entry[0])
    return [(path, each) for rank, path, each in ranked if not best_only or rank == ranked[0][0]]
