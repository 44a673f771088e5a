"""Random work on a small tree, by show, grep, read, patch, batch, undo and changes.

Two conversations, one on each door, work from whatever they were last shown, however stale. Others
change lines, rename files and retarget a link. ``tests/oracle.py`` says what each request must do.
FSTATE_MODEL_STEPS and FSTATE_MODEL_SEED make a longer run.
"""

import itertools
import re
import shlex
from collections import Counter, defaultdict

from tests.oracle import (
    ELLIPSIS,
    LINK,
    TWINS,
    Held,
    Hunk,
    Line,
    Outcome,
    Request,
    Unsound,
    Unspecified,
    texts,
    unique,
)
from tests.support import (
    POSIX,
    ROW,
    InProcessCli,
    InProcessMcp,
    ModelCase,
    ModelWorld,
    Untraceable,
    forcing_every_patch,
)

LINKS = [LINK] if POSIX else []  # Under Wine the worlds have no link.
LINK_TARGETS = ["a", "b"]  # These are never moved or deleted.
SPARE_NAMES = ["c", "d", "e"]
WORDS = ["w1", "w2", "w3", "w11"]
UNDO_DEPTH = 4
HEADER = re.compile(r"(\w+)(?::(\d+)(?:-(\d+))?)? @([0-9a-f]{6,})(?: ([\d,-]+)(?: |$))?")
NOT_FOLLOWED = re.compile("is gone|n't fit|printed|another file|too old")


class Conversation:
    def __init__(self, door):
        self.door = door
        self.held = []
        self.printed = set()  # a file's name and texts, and a line number
        self.known = set()  # lines that it was shown, wrote, or derived from those
        self.delivered = set()  # the same, since its context was compacted
        self.owed = set()  # files that lost a delivered line behind its back
        self.turns = Counter()  # by file: the replies that told of it
        # By file, what others did: 1 for a plain change. From 2 on, twins may be untraceable.
        self.noise = Counter()
        self.link_target = None  # when it last read through the link
        self.saves = []  # the tree before and after each
        self.written = set()  # ids
        self.removed = set()
        self.reworded = set()  # by its sweeps and indents, under which a line keeps its id

    def learn(self, lines):
        self.known.update(lines)
        self.delivered.update(lines)


class World(ModelWorld):
    """In some, one conversation is alone; in plain ones it also only writes and deletes lines."""

    STEPS = 80

    def __init__(self, test, rng, tally):
        super().__init__(test, rng, tally)
        self.is_alone = rng.random() < 0.35
        self.is_plain = self.is_alone and rng.random() < 0.6
        self.is_lean = rng.random() < 0.5  # they seldom read a file whole
        self.server = InProcessMcp(test.work, test.env)
        doors = rng.sample([InProcessCli(test.work, test.env), self.server], 2)
        self.talks = [Conversation(door) for door in doors[: 1 if self.is_alone else 2]]
        self.files = {}
        self.versions = {}  # the lines that each text last stood for
        self.originals = {name: self.fresh(14) for name in "ac"}
        # Like two stages' settings, the link's targets have the same twins under the same numbers.
        self.originals["b"] = tuple(
            other if line.is_unique else other._replace(text=line.text)
            for line, other in zip(self.originals["a"], self.fresh(14, twins=0))
        )
        self.put(self.originals)
        self.link_target = "a"
        for name in LINKS:
            (test.work / name).symlink_to("a")

    def close(self):
        self.server.close()

    def step(self):
        actions = {self.show: 14, self.grep: 7, self.read: 9, self.patch: 30, self.batch: 10}
        actions.update({self.undo: 4, self.changes: 5, self.compact: 1})
        if self.is_lean:
            actions.update({self.read: 0, self.grep: 2})
        if not self.is_alone:
            actions.update(
                {self.outside: 14, self.rename_outside: 1, self.retarget: 3 * len(LINKS)}
            )
            actions[self.lure] = 1
        talk = self.rng.choice([self.talks[0], *self.talks])
        self.rng.choices(list(actions), list(actions.values()))[0](talk)
        assert self.on_disk() == self.encode(self.files), "stray bytes"

    # The tree

    def fresh(self, count, twins=0.4):
        lines = []
        for number in itertools.islice(self.ids, count):
            text = f"v{number} = {self.rng.choice(WORDS)};"
            if self.rng.random() < twins:  # some twins are rare enough to match just once
                text = self.rng.choice([*TWINS, f"call({self.rng.randrange(4)})"])
            lines.append(Line(number, text))
        return tuple(lines)

    def real(self, name):
        return self.link_target if name == LINK else name

    def encode(self, files):
        return {
            name: "".join(line.text + "\n" for line in lines).encode()
            for name, lines in files.items()
        }

    def on_disk(self):
        """With LF endings. The files that we planted must have kept their own."""
        tree = self.test.tree()
        tree.pop(LINK, None)
        for name in LINK_TARGETS:
            assert tree[name].count(self.ending.encode()) == tree[name].count(b"\n"), "an ending"
        return {name: data.replace(self.ending.encode(), b"\n") for name, data in tree.items()}

    def put(self, files, is_tricky=False):
        """An outside change."""
        for name in self.differing(files):
            if name in files:
                self.test.put(name, "".join(line.text + self.ending for line in files[name]))
            else:
                (self.test.work / name).unlink()
        self.become(files, None, is_tricky)

    def differing(self, files):
        return [name for name in {**self.files, **files} if self.files.get(name) != files.get(name)]

    def become(self, files, author, is_tricky):
        for name in self.differing(files):
            lines = files.get(name, ())
            removed = set(self.files.get(name, ())) - set(lines)
            added = set(lines) - set(self.files.get(name, ()))
            is_lookalike = self.versions.get(tuple(texts(lines)), lines) != lines
            self.versions[tuple(texts(lines))] = lines
            swaps_twins = not set(texts(removed)).isdisjoint(texts(added))
            for talk in self.talks:
                if is_lookalike:
                    talk.noise[name] += 2
                if talk is not author:
                    talk.noise[name] += 2 if is_tricky or swaps_twins else 1
                    if unique(removed) & talk.delivered and not is_tricky:
                        talk.owed.add(name)
                    if is_tricky:  # it may have brought the line back
                        talk.owed.discard(name)
        self.files = files

    def outside(self, _):
        name = self.rng.choice(list(self.files))
        lines = self.files[name]
        at = self.rng.randint(0, len(lines))
        stop = at + self.rng.randint(0, 2 if len(lines) > 8 else 0)
        self.put(
            {**self.files, name: lines[:at] + self.fresh(self.rng.randint(0, 2)) + lines[stop:]}
        )

    def ambush(self, held):
        """Someone rewrites or deletes the line below one that is about to be used."""
        name = self.real(held.name)
        lines = self.files[name]
        if held.line in lines[:-1]:
            at = lines.index(held.line) + 1
            new = self.fresh(self.rng.choice([0, 1, 1]))
            self.put({**self.files, name: lines[:at] + new + lines[at + 1 :]})

    def rename_outside(self, _):
        """The conversations go on with their old anchors, under the new name."""
        for name in sorted(set(self.files) - set(LINK_TARGETS))[:1]:
            new_name = f"n{next(self.ids)}"
            files = dict(self.files)
            files[new_name] = self.fresh(self.rng.choice([0, 2])) + files.pop(name)
            self.put(files, is_tricky=True)
            for talk in self.talks:
                talk.held += [
                    held._replace(name=new_name, noise=0, turn=-1, borrowed=True)
                    for held in talk.held
                    if held.name == name
                ]
                talk.noise[new_name] = 0

    def retarget(self, talk):
        """Sometimes at the worst moment: both files are freshly read, and the link is used next."""
        target = next(name for name in LINK_TARGETS if name != self.link_target)
        is_timed = self.rng.random() < 0.5
        if is_timed:
            self.read(talk, target)
            self.read(talk, LINK)
        self.link_target = target
        (self.test.work / LINK).unlink()
        (self.test.work / LINK).symlink_to(target)
        if is_timed and self.rng.random() < 0.5:
            self.read(talk, LINK)
        elif is_timed:
            self.batch(talk)

    def lure(self, talk):
        """Of two new twins one is shown, and then rewritten, so that its row fits the other."""
        name = self.rng.choice(LINK_TARGETS)
        twin, other = (line._replace(text="lure()") for line in self.fresh(2))
        lines = self.files[name]
        if twin.text in texts(lines) or not lines:
            return
        self.put({**self.files, name: (twin, *lines, other)})
        self.receive(talk, talk.door.show(f"{name}:1-1"))
        self.put({**self.files, name: (*self.fresh(1, twins=0), *lines, other)})
        hunk = Hunk("replace", talk.held[-1], talk.held[-1], rows=(twin,))
        self.request(talk, Request([hunk]))

    def compact(self, talk):
        if talk.door is not self.server:
            talk.door.env["DSH_FSTATE_EPOCH"] = str(next(self.ids))
            talk.delivered.clear()
            talk.owed.clear()

    # Replies

    def hold(self, talk, name, number, anchor):
        real = self.real(name)
        file = self.files[real]
        if anchor:
            talk.printed.add((real, tuple(texts(file)), number))
            talk.held = [
                held
                for held in talk.held
                if not (held.borrowed and (held.name, held.anchor) == (name, anchor))
            ]
        held = Held(name, anchor, number - 1, file, talk.turns[real], talk.noise[real])
        talk.held = [*talk.held[-120:], held]

    def take_row(self, talk, name, number, text, anchor=""):
        line = self.files[self.real(name)][number - 1]
        assert text == line.text, f"row {number} is not {name}'s line"
        talk.learn([line])
        self.hold(talk, name, number, anchor)

    def told_of(self, talk, name):
        talk.turns[self.real(name)] += 1
        talk.owed.discard(self.real(name))

    def receive(self, talk, reply, name=""):
        """Check a reply's rows, and keep them. Returns them by file and number."""
        self.test.log.append(reply.text)
        shown = defaultdict(dict)
        tag = ""
        if name:
            self.told_of(talk, name)
        rows = iter(reply.text.split("\n"))
        for row in rows:
            if found := re.search(r"hunk \d+: (\w+): ", row):
                name = found[1]
                self.told_of(talk, name)
            elif found := HEADER.match(row):
                name, first, last, tag, ranges = found.groups()
                self.told_of(talk, name)
                ends = [first, last] if first else re.findall(r"\d+", ranges or "")
                if first:
                    for number in range(int(first), int(last or first) + 1):
                        shown[name][number] = next(rows)
                        anchor = f"{number}@{tag}" if str(number) in ends else ""
                        self.take_row(talk, name, number, shown[name][number], anchor)
                else:
                    for number in ends:
                        self.hold(talk, name, int(number), f"{number}@{tag}")
            elif found := ROW.match(row):
                number = int(found[1])
                shown[name][number] = found[3]
                self.take_row(talk, name, number, found[3], found[1] + (found[2] or "@" + tag))
        return shown

    def opened(self, talk, name):
        """A read through the link tells where it leads now."""
        if name == LINK and talk.link_target != self.link_target:
            talk.link_target = self.link_target
            talk.held = [held for held in talk.held if held.name != LINK]

    def show(self, talk):
        places = {}
        for name in self.rng.sample([*self.files, *LINKS], self.rng.randint(1, 2)):
            lines = dict(enumerate(texts(self.files[self.real(name)]), 1))
            if lines:
                first = self.rng.choice([1, *lines])
                last = min(
                    first + self.rng.choice([0, 1, 2] if self.is_lean else [3, 6, 99]), len(lines)
                )
                places[name] = {number: lines[number] for number in range(first, last + 1)}
                self.opened(talk, name)
        words = [f"{name}:{min(rows)}-{max(rows)}" for name, rows in places.items()]
        if words:
            assert self.receive(talk, talk.door.show(*words)) == places, "show left lines out"

    def grep(self, talk):
        pattern = self.rng.choice([*WORDS, r"call\(1", "^}", r"v\d*7 ", "^\t", r"^\r?$", "^"])
        expected = defaultdict(dict)
        for name, lines in self.files.items():
            for number, line in enumerate(lines, 1):
                if re.search(pattern, line.text):
                    expected[name][number] = line.text
        reply = talk.door.grep(pattern)
        found = self.receive(talk, reply)
        while "next: " in reply.text:
            reply = self.follow(talk, reply)
            for name, rows in self.receive(talk, reply).items():
                found[name].update(rows)
        assert found == expected, "grep missed a line, and didn't say so"

    def follow(self, talk, reply):
        if talk.door is self.server:
            return talk.door.follow(reply)
        return talk.door.run(*shlex.split(reply.advice)[2:])

    def read(self, talk, name=""):
        name = name or self.rng.choice([*self.files, *LINKS])
        reply = talk.door.read(name)
        if "unchanged" in reply.text:
            self.tally["unchanged"] += 1
            real = self.real(name)
            is_retargeted = name == LINK and talk.link_target not in (None, real)
            lacking = unique(self.files[real]) - talk.delivered
            assert not (lacking or is_retargeted or real in talk.owed), 'a false "unchanged"'
        self.opened(talk, name)
        self.receive(talk, reply, name)

    # Requests

    def random_ends(self, talk, pool, needs_text):
        """The held lines that can be used, and a first and a last among them."""
        if needs_text:  # a patch's reply numbers lines that it doesn't show
            pool = [held for held in pool if held.line in talk.known]
        else:
            pool = [held for held in pool if held.anchor]
        if not pool:
            raise Unspecified
        first = self.rng.choice(pool[-self.rng.choice([8, 40]) :])
        near = [held for held in pool if held.name == first.name]
        below = [held for held in near if 0 < held.index - first.index < 7]
        return pool, first, self.rng.choice([first, *below[-4:]])

    def random_hunk(self, talk, pool, verbs, by_rows):
        rng = self.rng
        verb = rng.choice(verbs)
        pool, first, last = self.random_ends(talk, pool, by_rows or verb in ("old", "sub"))
        new = self.fresh(rng.randint(0, 1)) + self.fresh(1, twins=0)
        if verb in ("old", "sub"):
            if not first.line.is_unique:
                raise Unspecified
            return Hunk(
                verb,
                first,
                first,
                new=rng.choice([new, (*new, first.line)]) if verb == "old" else new,
            )
        if verb in ("before", "after", "end"):
            return Hunk(verb, first, first, new=new)
        hunk = Hunk(verb, first, last)
        if by_rows:
            hunk = self.with_rows(talk, hunk)
        if verb == "move":
            return hunk._replace(to=rng.choice(pool[-40:]))
        may_add_none = hunk.context < len(hunk.rows) or not by_rows
        if may_add_none and (verb != "replace" or len(first.file) > 10) and rng.random() < 0.5:
            return hunk
        return hunk._replace(new=new)

    def with_rows(self, talk, hunk):
        def rows_from(held):
            lines = held.file[held.index : held.index + self.rng.randint(1, 3)]
            return tuple(itertools.takewhile(talk.known.__contains__, lines))

        rows = rows_from(hunk.first)
        context = self.rng.randint(0, len(rows) if hunk.verb == "replace" else len(rows) - 1)
        if hunk.last.index >= hunk.first.index + len(rows) and context < len(rows):
            rows += (ELLIPSIS, *rows_from(hunk.last))
        return hunk._replace(rows=rows, context=context)

    def patch(self, talk):
        verbs = ["replace"] * 5 + ["before", "after", "end", "sub"]
        if not self.is_plain:
            verbs += ["move", "move", "indent", "dedent"]
        pool = [held for held in talk.held if self.real(held.name) in self.files]
        hunks = []
        try:
            for _ in range(self.rng.choice([1, 1, 1, 2, 3])):
                verb = self.rng.choice(verbs)
                by_rows = verb not in ("before", "after") and self.rng.random() < 0.6
                hunks.append(self.random_hunk(talk, pool, [verb], by_rows))
        except Unspecified:
            return
        if self.rng.random() < 0.1:
            self.count_a_line(talk, hunks[0].first)
        if not self.is_alone and self.rng.random() < 0.2:
            self.ambush(hunks[0].first)
        self.request(talk, self.with_extras(Request(hunks, force=self.rng.random() < 0.1)))

    def with_extras(self, request):
        """Sometimes a rename, and a file to make, move or delete."""
        rng = self.rng
        if not self.is_plain and rng.random() < 0.12:
            one, other = rng.sample(WORDS, 2)
            request = request._replace(words=rng.choice([{one: other}, {one: other, other: one}]))
            request = request._replace(by_regex=rng.random() < 0.4)
        free = [name for name in SPARE_NAMES if name not in self.files]
        loose = [name for name in self.files if name not in LINK_TARGETS]
        choices = [request._replace(made={name: self.fresh(5)}) for name in free[:1]]
        choices += [request._replace(deleted=(name,)) for name in loose[-1:]]
        if free and loose:
            choices.append(request._replace(moved={rng.choice(loose): rng.choice(free)}))
        return rng.choice(choices) if rng.random() < 0.2 else request

    def batch(self, talk):
        anchored = [held for held in talk.held if held.anchor]
        name = self.rng.choice(anchored[-40:]).name if anchored else ""
        pool = [held for held in anchored if held.name == name]
        verbs = ["old", "old", "replace", "before", "after"] + ([] if self.is_plain else ["move"])
        try:
            count = self.rng.randint(1, 3)
            hunks = [self.random_hunk(talk, pool, verbs, by_rows=False) for _ in range(count)]
        except Unspecified:
            return
        self.request(talk, Request(hunks, is_batch=True))

    def count_a_line(self, talk, held):
        """A number that was never printed is no anchor, even under a tag that was."""
        tag = held.anchor.partition("@")[2]
        if not tag or held.borrowed or held.name == LINK:
            return
        number = held.index + 2
        if (held.name, tuple(texts(held.file)), number) not in talk.printed:
            reply = talk.door.patch(f"*** {held.name}\n@@ after {number}@{tag}\n+x\n")
            assert reply.failed, "a counted number was taken"
            self.tally["counted"] += 1
            self.receive(talk, reply)

    def request(self, talk, request):
        """Send it, and follow the refusal's advice if it is sound but stale."""
        try:
            verdict = Outcome(self.files, self.link_target, request)
        except Unspecified:
            return
        except Unsound as problem:
            verdict = problem
        reply = self.attempt(talk, request, verdict)
        if not reply.failed or isinstance(verdict, Unsound):
            return
        if "left of what it wraps" in reply.text and not request.force:  # our rows have any margin
            self.request(talk, request._replace(force=True))
            return
        assert not self.must_land(talk, request, verdict), "a sound hunk was refused"
        if NOT_FOLLOWED.search(reply.text) or self.has_doubtful_twin(talk, request):
            return
        self.tally["retried"] += 1
        retry = self.attempt(talk, remapped(request, reply.remaps), verdict)
        assert not retry.failed, "a dead end"

    def must_land(self, talk, request, outcome):
        """Unique rows are their own proof, wherever others have shifted them."""
        is_by_rows = all(
            hunk.rows == lines and hunk.first.name != LINK and not hunk.to
            for hunk, lines in zip(request.hunks, outcome.found)
        )
        is_clear = all(lines and set(lines) == unique(lines) for lines in outcome.found)
        is_quiet = all(
            talk.noise[hunk.first.name] - hunk.first.noise < 2 and not hunk.first.borrowed
            for hunk in request.hunks
        )
        return is_by_rows and is_clear and is_quiet and not request.deleted

    def has_doubtful_twin(self, talk, request):
        return any(
            not held.line.is_unique and talk.noise[self.real(held.name)] - held.noise > 1
            for hunk in request.hunks
            for held in hunk.anchored
        )

    def attempt(self, talk, request, verdict):
        self.test.log.append(f"{talk.door.name} {'batch' if request.is_batch else 'patch'}:")
        self.test.log.append(request.as_patch())
        reply = request.send(talk.door)
        name = request.hunks[0].first.name if request.is_batch else ""
        if reply.failed:
            self.tally["refused"] += 1
            self.receive(talk, reply, name)
            return reply
        self.tally["landed"] += 1
        is_doubtful = self.has_doubtful_twin(talk, request)
        if isinstance(verdict, Unsound) or self.on_disk() != self.encode(verdict.files):
            assert is_doubtful, f"a wrong line: {verdict!r}\n{reply.text}"
            raise Untraceable
        if not is_doubtful and "hash only" not in reply.text:
            self.check_what_was_dropped(talk, request, verdict)
        self.tally.update(request.kinds)
        self.saved(talk, verdict, is_doubtful)
        self.receive(talk, reply, name)
        return reply

    def check_what_was_dropped(self, talk, request, outcome):
        if not request.force and not request.is_batch:
            assert unique(outcome.dropped) <= talk.known, "lines were dropped unseen"
        for hunk, lines in zip(request.hunks, outcome.found):
            first = hunk.first
            real = self.real(first.name)
            if hunk.verb != "replace" or not first.turn == hunk.last.turn == talk.turns[real]:
                continue
            # No reply has told of the file since, so any difference is someone else's, and unseen.
            if first.line == lines[0] and first.line.is_unique and lines[-1] in unique(first.file):
                seen = first.file[first.index : first.file.index(lines[-1]) + 1]
                assert texts(seen) == texts(lines), "an unseen change was overwritten"
            is_twin = first.line not in self.files[real] and set(lines) <= set(first.file)
            if is_twin and talk.noise[real] - first.noise == 1:
                assert not talk.known.isdisjoint(lines), "a twin that was never seen was taken"

    def saved(self, talk, outcome, is_doubtful):
        before = {line.id for lines in self.files.values() for line in lines}
        after = {line for lines in outcome.files.values() for line in lines}
        written = {line for line in after if line.id not in before}
        talk.learn(written)
        talk.written.update(line.id for line in written)
        talk.removed.update(before - {line.id for line in after})
        talk.reworded.update(old.id for old, new in outcome.derived.items() if old != new)
        for lines in (talk.known, talk.delivered):
            lines.update([new for old, new in outcome.derived.items() if old in lines])
        for name in self.differing(outcome.files):
            talk.turns[name] += 1
            talk.noise[name] += 2 if is_doubtful else 0
        talk.saves = [*talk.saves, (self.files, outcome.files)][-UNDO_DEPTH:]
        self.become(outcome.files, talk, is_tricky=True)

    def undo(self, talk):
        if not talk.saves:
            return
        before, after = talk.saves[-1]
        names = [name for name in {**before, **after} if before.get(name) != after.get(name)]
        now = self.encode(self.files)
        then = self.encode(after)
        reply = talk.door.undo_patch()
        self.test.log += [f"{talk.door.name} undo:", reply.text]
        if any(now.get(name) != then.get(name) for name in names):
            assert reply.failed, "undo took back someone else's change"
            return
        assert not reply.failed, "undo was refused"
        self.tally["undone"] += 1
        talk.saves.pop()
        files = {name: lines for name, lines in self.files.items() if name not in names}
        files.update({name: before[name] for name in names if name in before})
        for name in names:
            talk.turns[name] += 1
            talk.noise[name] += 2
            talk.owed.discard(name)
        self.become(files, talk, is_tricky=True)

    # changes

    def changes(self, talk):
        reply = talk.door.changes()
        self.test.log += [f"{talk.door.name} changes:", reply.text]
        assert "lost" not in reply.text and "next: " not in reply.text
        parts = parse_changes(reply.text)
        added = set()
        removed = set()
        for name, _, rows in parts:
            self.told_of(talk, name)
            for number, mark, text in rows:
                if mark == "-":
                    removed.update(map(int, re.findall(r"v(\d+) =", text)))
                    continue
                self.take_row(talk, name, number, text)
                if mark == "+" and self.files[name][number - 1].is_unique:
                    added.add(self.files[name][number - 1].id)
        not_ours = (added - talk.written | removed - talk.removed) - talk.reworded
        assert not not_ours, "another's change shown as ours"
        if self.is_alone:
            present = {line.id for lines in self.files.values() for line in unique(lines)}
            assert added >= present & talk.written, "changes left out a line of ours"
        if self.is_plain:
            self.tally["replayed"] += 1
            present = {name: texts(lines) for name, lines in self.files.items()}
            assert replayed(self.originals, parts) == present, "changes doesn't lead to the files"


def remapped(request, remaps):
    def remap(held):
        return held and held._replace(anchor=remaps.get(held.anchor, held.anchor))

    hunks = [
        hunk._replace(first=remap(hunk.first), last=remap(hunk.last), to=remap(hunk.to))
        for hunk in request.hunks
    ]
    return request._replace(hunks=hunks)


def parse_changes(text):
    """Each file's name, header and rows: the present line's number, the mark and the text."""
    parts = []
    rows = []
    for row in text.split("\n"):
        if row.startswith(("-- ", "no changes")):
            continue
        if row.startswith("@@ "):
            number = int(row.split()[1])
        elif row[0] in " +-~":
            rows.append((number, row[0], row[1:]))
            number += row[0] != "-"
        else:
            rows = []
            parts.append((row.split()[0], row, rows))
    return parts


def replayed(originals, parts):
    """The texts that the rows of ``changes`` make of the original files."""
    untouched = {name: texts(lines) for name, lines in originals.items()}
    files = {}
    for name, header, rows in parts:
        former = re.search(r" was (\w+)", header)
        old = [] if " new" in header else untouched.pop(former[1] if former else name)
        if " deleted" in header:
            continue
        new = []
        for number, mark, text in rows:
            while len(new) < number - 1:
                new.append(old.pop(0))
            if mark != "+":
                assert old.pop(0) == text, "changes quotes a line that was not there"
            if mark != "-":
                new.append(text)
        files[name] = new + old
    return {**untouched, **files}


class Tree(ModelCase):
    world = World

    def test_the_promises_hold(self):
        tally = self.play_as_asked(1200)
        kinds = "replace before after end indent move old sub words by_regex made moved deleted"
        for kind in [*kinds.split(), "undone", "replayed", "unchanged", "retried", "counted"]:
            self.assertGreater(tally[kind], 0, kind)
        self.assertLess(tally["excused"], tally["landed"] / 50)

    def test_the_oracle_catches_forced_patches(self):
        with forcing_every_patch():
            self.assertCaught("unseen", seed=4)
