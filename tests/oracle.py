"""What hunks should do to a tree of files whose every line has an identity.

It is written from the manual, slowly and plainly, and shares no code with the product.
Lines count from 0, and a range stops before its end.
"""

import re
from typing import NamedTuple

TWINS = ["return None", "}", "", "\tpass", "@admin"]
LINK = "link"


class Line(NamedTuple):
    """An indent or a rename changes the text and keeps the id. A unique text holds its id."""

    id: int
    text: str

    @property
    def is_unique(self):
        return f"v{self.id} =" in self.text


ELLIPSIS = Line(-1, "...")


def unique(lines):
    return {line for line in lines if line.is_unique}


def texts(lines):
    return [line.text for line in lines]


class Held(NamedTuple):
    """A line as one reply showed it."""

    name: str
    anchor: str  # "" for a bare row
    index: int
    file: tuple  # all the lines at that time
    turn: int  # how many replies had told of the file
    noise: int  # see Conversation.noise
    borrowed: bool = False  # it was shown under the file's former name

    @property
    def line(self):
        return self.file[self.index]


class Hunk(NamedTuple):
    """Its lines are its ``rows``, less the ``context`` at their top; or else two anchors'."""

    verb: str  # replace, before, after, end, indent, dedent, move, sub; or old, for exact text
    first: Held
    last: Held
    rows: tuple = ()
    context: int = 0
    new: tuple = ()
    to: Held = None  # a move lands before this line or, if it has no anchor, at its file's end

    @property
    def anchored(self):
        ends = [] if self.rows or self.verb in ("end", "old", "sub") else [self.first, self.last]
        return ends + [self.to] if self.to and self.to.anchor else ends

    def as_patch(self):
        if self.verb == "sub":  # of a unique line's name, which makes it another line
            rows = [f"-v{self.first.line.id} =", f"+v{self.new[-1].id} ="]
            return [f"*** {self.first.name}", "@@ sub", *rows]
        place = self.first.anchor
        if self.last.anchor != place:
            place += "-" + self.last.anchor
        words = ["@@"] if self.verb == "replace" else ["@@", self.verb]
        if not self.rows and self.verb != "end":
            words.append(place)
        if self.to and self.to.anchor:
            words.append(f"to before {self.to.name}:{self.to.anchor}")
        elif self.to:
            words.append(f"to {self.to.name}")
        is_wrapped = self.verb in ("indent", "dedent") and self.new and not self.rows
        rows = [ELLIPSIS] if is_wrapped else self.rows
        return [
            f"*** {self.first.name}",
            " ".join(words),
            *(" " + line.text for line in rows[: self.context]),
            *("-" + line.text for line in rows[self.context :]),
            *("+" + line.text for line in self.new),
        ]

    def as_edit(self):
        if self.verb == "old":
            return {"old": self.first.line.text, "content": "\n".join(texts(self.new))}
        edit = {"anchor": self.first.anchor}
        if self.verb in ("before", "after"):
            return {**edit, "op": "insert", "after": self.verb == "after", "lines": texts(self.new)}
        edit["end_anchor"] = self.last.anchor
        if self.to:
            return {**edit, "op": "move", "to": self.to.anchor}
        return {**edit, "op": "replace" if self.new else "delete", "lines": texts(self.new)}


class Request(NamedTuple):
    """One patch or batch."""

    hunks: list
    is_batch: bool = False
    words: dict = {}  # to rename
    by_regex: bool = False  # each pair of words is a regex sweep
    made: dict = {}  # name: lines
    moved: dict = {}  # name: new name
    deleted: tuple = ()
    force: bool = False

    @property
    def kinds(self):
        extras = [
            name
            for name in ("words", "made", "moved", "deleted", "by_regex")
            if getattr(self, name)
        ]
        return [*(hunk.verb for hunk in self.hunks), *extras]

    def as_patch(self):
        rows = [row for hunk in self.hunks for row in hunk.as_patch()]
        for name, lines in self.made.items():
            rows += [f"*** Add File: {name}", *("+" + line.text for line in lines)]
        for name, new_name in self.moved.items():
            rows += [f"*** {name}", f"*** Move to: {new_name}"]
        rows += [f"*** Delete File: {name}" for name in self.deleted]
        if self.by_regex:
            for old, new in self.words.items():
                rows += ["*** regex", rf"-(= ){old}\b", rf"+\1{new}"]
        elif self.words:
            rows.append("*** rename " + " ".join(map("=".join, self.words.items())))
        return "".join(row + "\n" for row in rows)

    def send(self, door):
        if self.is_batch:
            return door.batch(self.hunks[0].first.name, [hunk.as_edit() for hunk in self.hunks])
        return door.patch(self.as_patch(), force=self.force)


class Unsound(Exception):
    """The request must be refused."""


class Unspecified(Exception):
    """The manual doesn't say what the request does, so it is not sent."""


class Claim(NamedTuple):
    start: int
    stop: int
    lines: list
    is_text: bool = False  # it may lie within lines that are moved


def index_of(lines, held):
    if held.line not in lines:
        raise Unsound(f"the line of {held.anchor} is gone")
    return lines.index(held.line)


def matches(lines, rows):
    """The ranges that rows fit. A ``...`` ends where the rows after it first do."""

    def starts(run, low):
        return [at for at in range(low, len(lines)) if texts(lines[at : at + len(run)]) == run]

    if ELLIPSIS not in rows:
        return [(at, at + len(rows)) for at in starts(texts(rows), 0)]
    head = texts(rows[: rows.index(ELLIPSIS)])
    tail = texts(rows[len(head) + 1 :])
    return [
        (at, end + len(tail)) for at in starts(head, 0) for end in starts(tail, at + len(head))[:1]
    ]


class Outcome:
    """The tree after a request. Raises Unsound or Unspecified."""

    def __init__(self, files, link_target, request):
        self.old = files
        self.link_target = link_target
        self.words = request.words
        self.claims = {name: [] for name in files}
        self.derived = {}  # by the line that each came from
        self.dropped = []  # by hunks and deletions that don't spell them out
        self.moved = []  # each range, and its file
        self.found = [self.add(hunk) for hunk in request.hunks]  # the lines that each one names
        self.check_sweeps(request)
        self.files = {name: self.changed(name) for name in files}
        self.change_names(request)
        if self.files == files:
            raise Unspecified

    def check_sweeps(self, request):
        """Hunks within moved lines, and sweeps that hunks get in the way of, are tested apart."""
        for name, start, stop in self.moved:
            for claim in self.claims[name]:
                if claim.is_text and start <= claim.start <= claim.stop <= stop:
                    raise Unspecified
        if not request.by_regex:
            return
        named = {line for lines in self.found for line in lines}
        for word in self.words:
            files = [lines for name, lines in self.old.items() if name not in request.deleted]
            hits = {line for lines in files for line in lines if f"= {word};" in line.text}
            if not hits or hits & named:
                raise Unspecified

    def real(self, name):
        name = self.link_target if name == LINK else name
        if name not in self.old:
            raise Unspecified
        return name

    def span(self, hunk, lines):
        if hunk.verb == "end":
            return len(lines), len(lines)
        if hunk.verb == "sub":
            holders = [at for at, line in enumerate(lines) if line.id == hunk.first.line.id]
            if len(holders) != 1:
                raise Unsound("its text is gone")
            return holders[0], holders[0] + 1
        if hunk.verb == "old":
            holders = [line for line in lines if hunk.first.line.text in line.text]
            if holders not in ([], [hunk.first.line]):
                raise Unspecified
        if hunk.rows:
            found = matches(lines, hunk.rows)
            if len(found) != 1:
                raise Unsound(f"its rows match {len(found)} times")
            return found[0]
        start = index_of(lines, hunk.first)
        stop = index_of(lines, hunk.last) + 1
        if stop <= start:
            raise Unsound("its range is upside down")
        return start, stop

    def add(self, hunk):
        name = self.real(hunk.first.name)
        lines = self.old[name]
        top, stop = self.span(hunk, lines)
        start = top + hunk.context
        if hunk.verb == "before":
            claim = Claim(start, start, hunk.new)
        elif hunk.verb == "after":
            claim = Claim(stop, stop, hunk.new)
        elif hunk.verb in ("indent", "dedent"):
            claim = Claim(start, stop, [*self.shifted(lines, start, stop, hunk.verb), *hunk.new])
        elif hunk.verb == "move":
            claim = Claim(start, stop, [])
            self.add_arrival(name, start, stop, hunk.to)
            self.moved.append((name, start, stop))
        elif hunk.verb == "sub":
            new_id = hunk.new[-1].id
            text = lines[start].text.replace(f"v{lines[start].id} =", f"v{new_id} =")
            claim = Claim(start, stop, [Line(new_id, self.renamed(lines[start], text).text)])
        else:
            claim = Claim(start, stop, hunk.new)
            self.dropped += [line for line in lines[start:stop] if line not in hunk.rows]
        is_text = hunk.verb not in ("move", "indent", "dedent")
        self.claims[name].append(claim._replace(is_text=is_text))
        return lines[top:stop]

    def add_arrival(self, source, start, stop, to):
        name = self.real(to.name)
        at = index_of(self.old[name], to) if to.anchor else len(self.old[name])
        if name == source and at in (start, stop):
            raise Unspecified
        lines = [self.renamed(line, line.text) for line in self.old[source][start:stop]]
        self.claims[name].append(Claim(at, at, lines))

    def shifted(self, lines, start, stop, verb):
        depths = [line.text.count("\t") for line in lines if line.text]
        steps = [below - above for above, below in zip([0, *depths], depths) if below > above]
        if 2 * steps.count(1) <= len(steps):  # the file's unit may not be one tab
            raise Unspecified
        for line in lines[start:stop]:
            if not line.text:
                yield line
            elif verb == "indent":
                yield self.renamed(line, "\t" + line.text)
            elif line.text.startswith("\t"):
                yield self.renamed(line, line.text[1:])
            else:
                raise Unsound("a line has no indent to lose")

    def renamed(self, line, text):
        text = re.sub(r"\w+", lambda word: self.words.get(word[0], word[0]), text)
        self.derived[line] = Line(line.id, text)
        return self.derived[line]

    def changed(self, name):
        old = self.old[name]
        claims = sorted(self.claims[name], key=lambda claim: claim[:2])
        points = [claim.start for claim in claims if claim.start == claim.stop]
        if len(set(points)) < len(points):
            raise Unspecified
        new = []
        done = 0
        for start, stop, lines, _ in [*claims, Claim(len(old), len(old), [])]:
            if start < done:
                raise Unsound("hunks overlap")
            new += [self.renamed(line, line.text) for line in old[done:start]]
            new += lines
            done = stop
        if claims and texts(new) == texts(old):  # is that a step for undo?
            raise Unspecified
        if not new:  # an empty file has no ending for new lines to take
            raise Unspecified
        return tuple(new)

    def change_names(self, request):
        for name in request.deleted:
            if self.claims[name]:
                raise Unspecified
            self.dropped += self.old[name]
            del self.files[name]
        for name, new_name in request.moved.items():
            self.files[new_name] = self.files.pop(name)
        self.files.update(request.made)
