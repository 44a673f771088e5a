"""Random reads, edits, outside changes, reverts and compactions, against an oracle.

Four conversations share one file: two on the command line and two over MCP, in both spellings.
FSTATE_MODEL_STEPS and FSTATE_MODEL_SEED make a longer run.

A twin can be replaced by its like in ways that leave no trace in the bytes. The oracle excuses a
landing on such a twin only if that really happened between two of the conversation's looks, and
counts how often.
"""

import itertools
import re
from collections import Counter, namedtuple
from unittest import mock

from tests.support import ROW, Cli, InProcessCli, InProcessMcp, Mcp, ModelCase, ModelWorld

TWINS = ["return None", "}", "", "@admin"]
KEYS = ("anchor", "end_anchor", "to")
Line = namedtuple("Line", "id text")
Held = namedtuple("Held", "anchor line doubts")


def patched(copy, reply):
    """A reader's copy of the file, after a reply's rows to the letter. None is a line it lacks."""
    old = iter([*copy, *[None] * 200])
    new = []
    for row in reply.text.split("\n"):
        found = ROW.match(row)
        if found and int(found[1]) <= len(new):
            new[int(found[1]) - 1] = found[3]
        elif found:
            new += [next(old) for _ in range(int(found[1]) - 1 - len(new))] + [found[3]]
            assert row[0] == "+" or next(old) in (None, found[3]), "the diff's context is wrong"
        elif counted := re.match(r"-- (\d+) old lines removed at line (\d+)", row):
            new += [next(old) for _ in range(int(counted[2]) - 1 - len(new))]
            list(zip(range(int(counted[1])), old))
        elif row.startswith("-") and not row.startswith("-- "):
            assert next(old) in (None, row[1:]), "the diff removes what was not there"
    new += old
    while new and new[-1] is None:
        new.pop()
    return new


class Conversation:
    def __init__(self, door):
        self.door = door
        self.held = []
        self.shown = set()
        self.looks = []
        self.versions = {}  # by bytes: each list of lines that it has met with them
        self.doubts = Counter()  # untraceable swaps so far, by the twins' text
        self.changes = 0  # since it last looked
        self.forget()

    def forget(self):
        self.delivered = set()
        self.owed = set()  # delivered lines that were removed behind its back
        self.retracted = set()  # told as removed, as a moved line is before it is sent again
        self.copy = None  # the text as it knows it, when that is exactly defined
        self.receipt = ""

    def write_off(self):
        """It was told, though not line by line, what is gone from where it stood."""
        self.retracted |= self.delivered
        self.owed = set()


class World(ModelWorld):
    STEPS = 250
    name = "f"

    def __init__(self, test, rng, tally):
        super().__init__(test, rng, tally)
        shells = [InProcessCli(test.work, {**test.env, "FSTATE_SESSION": name}) for name in "ab"]
        self.servers = [
            InProcessMcp(test.work, {**test.env, "HLEDIT_FORMAT": form})
            for form in ("hash", "plain")
        ]
        self.conversations = [Conversation(door) for door in shells + self.servers]
        self.lines = self.fresh(24)
        self.history = []
        self.save()

    def close(self):
        for server in self.servers:
            server.close()

    def fresh(self, count):
        return [
            Line(n, self.rng.choice(TWINS) if self.rng.random() < 0.4 else f"value_{n} = {n}")
            for n in itertools.islice(self.ids, count)
        ]

    def encode(self, lines):
        return "".join(line.text + self.ending for line in lines).encode()

    def save(self):
        self.test.put(self.name, self.encode(self.lines))

    def become(self, lines, author=None):
        self.history.append(self.lines)
        for talk in self.conversations:
            if talk is not author:
                talk.changes += 1
                talk.owed |= (talk.delivered & set(self.lines)) - set(lines) - talk.retracted
            talk.owed -= set(lines)
        self.lines = lines

    def look(self, talk):
        """The conversation is about to open the file. Can the bytes tell what has happened?"""
        now = self.lines
        before = talk.looks[-1] if talk.looks else now
        removed = {line.text for line in set(before) - set(now)}
        added = {line.text for line in set(now) - set(before)}
        kept = set(before) & set(now)
        reordered = sorted(kept, key=before.index) != sorted(kept, key=now.index)
        alike = talk.versions.setdefault(self.encode(now), set())
        alike.add(tuple(now))
        lookalike = len(alike) > 1
        anywhere = reordered or lookalike or (removed and added and talk.changes > 1)
        talk.doubts.update(TWINS if anywhere else removed & added)
        talk.looks.append(now)
        talk.changes = 0

    def receive(self, talk, reply):
        self.test.log.append(reply.text)
        removed = {row[1:] for row in reply.text.split("\n") if row.startswith("-")}
        talk.owed = {line for line in talk.owed if line.text not in removed}
        talk.retracted |= {line for line in talk.delivered if line.text in removed}
        rows = reply.lines
        for number, anchor in reply.anchors.items():
            line = self.lines[number - 1]
            assert rows[number] == line.text, "a row is not the file's line"
            talk.held = [*talk.held[-150:], Held(anchor, line, talk.doubts[line.text])]
            talk.delivered.add(line)
            talk.retracted.discard(line)
            talk.shown.add(line)
        return reply

    def step(self):
        busiest = self.conversations[: self.rng.choice([1, 4])] + self.conversations[2:3]
        talk = self.rng.choice(busiest)
        actions = [self.read, self.peek, self.edit, self.outside, self.revert, self.compact]
        self.rng.choices(actions, [30, 8, 40, 16, 3, 3])[0](talk)
        assert self.test.get(self.name) == self.encode(self.lines), "stray bytes"

    def outside(self, _):
        at = self.rng.randrange(len(self.lines) + 1)
        removed = self.rng.randint(0, 3 if len(self.lines) > 12 else 0)
        new = self.fresh(self.rng.randint(0, 3 - len(self.lines) // 30))
        if new[1:] and at < len(self.lines) and self.lines[at].text in TWINS:
            new[0] = new[0]._replace(text=self.lines[at].text)  # it opens as the next block does
            removed = 0
        self.become(self.lines[:at] + new + self.lines[at + removed :])
        self.save()

    def rewrite_below(self, line):
        """An outside change that may lie inside a range, and moves neither of its ends."""
        if line in self.lines[:-1]:
            at = self.lines.index(line) + 1
            self.become(self.lines[:at] + self.fresh(1) + self.lines[at + 1 :])
            self.save()

    def mimic_above(self, line):
        """An outside insert that opens with a twin of the line below it."""
        if line in self.lines and line.text in TWINS and len(self.lines) < 60:
            at = self.lines.index(line)
            twin, other = self.fresh(2)
            self.become([*self.lines[:at], twin._replace(text=line.text), other, *self.lines[at:]])
            self.save()

    def revert(self, _):
        self.become(self.rng.choice(self.history[-6:] or [self.lines]))
        self.save()

    def compact(self, talk):
        if isinstance(talk.door, Cli):
            talk.door.env["DSH_FSTATE_EPOCH"] = str(next(self.ids))
        talk.forget()

    def read(self, talk):
        self.look(talk)
        texts = [line.text for line in self.lines]
        limit = self.rng.choice([15, 400, 400])
        if isinstance(talk.door, Mcp):
            self.read_by_receipt(talk, texts)
            return
        reply = talk.door.read(self.name, max_lines=limit)
        header = reply.text.split("\n")[0]
        if re.search(r"(lines 1-\d+/\d+|\d lines?), changed", header):
            talk.forget()
        if "old lines removed" in reply.text or re.search(r"lines 1-|\d lines?\b", header):
            talk.write_off()
        self.receive(talk, reply)
        if talk.copy is not None and "next:" not in reply.text:
            assert patched(talk.copy, reply) == texts, (
                'a false "unchanged", or a diff that misleads'
            )
        if "unchanged" in header:
            self.tally["unchanged"] += 1
            lacking = (set(self.lines) - talk.delivered) | talk.owed
            assert {line.text for line in lacking} <= set(TWINS), 'a false "unchanged"'
            talk.retracted -= set(self.lines)
        talk.copy = None if "next:" in reply.text else texts

    def read_by_receipt(self, talk, texts):
        reply = talk.door.read(self.name, since=talk.receipt)
        is_body = "-- changed " not in reply.text and len(texts) == len(reply.lines)
        talk.copy = patched([] if is_body else talk.copy or [], reply)
        talk.receipt = reply.receipt
        assert talk.copy == texts, "a read with a receipt left the copy wrong"
        self.receive(talk, reply)

    def peek(self, talk):
        self.look(talk)
        start = self.rng.randint(1, len(self.lines))
        if isinstance(talk.door, Cli):
            reply = talk.door.lines(self.name, start, start + 5, anchors=self.rng.random() < 0.7)
        else:
            reply = talk.door.lines(self.name, start, start + 5)
        self.glimpse(talk, reply)

    def glimpse(self, talk, reply):
        """Lines shown side by side tell of what is gone between them, which a copy can't model."""
        talk.write_off()
        if isinstance(talk.door, Cli) and talk.copy != [line.text for line in self.lines]:
            talk.copy = None
        return self.receive(talk, reply)

    def some_held(self, talk):
        """A place in what it holds, from the end: mostly a recent one, and often a twin's."""
        recent = range(-min(len(talk.held), 40), 0)
        twins = [at for at in recent if talk.held[at].line.text in TWINS]
        if twins and self.rng.random() < 0.4:
            return self.rng.choice(twins)
        return self.rng.randrange(-min(len(talk.held), self.rng.choice([12, 150])), 0)

    def edit(self, talk):
        if not talk.held:
            return
        at = self.some_held(talk)
        ops = ["insert", "replace", "move"]
        if len(self.lines) > 12:
            ops += ["delete", "range"]
        op = self.rng.choice(ops)
        picks = {"anchor": talk.held[at]}
        if op in ("range", "move") and at < -4 and self.rng.random() < 0.8:
            picks["end_anchor"] = talk.held[at + self.rng.randint(1, 3)]
        if op == "move":
            picks["to"] = self.rng.choice(talk.held[-30:])
        if op == "range" and self.rng.random() < 0.3:
            self.rewrite_below(talk.held[at].line)
        elif self.rng.random() < 0.1:
            self.mimic_above(talk.held[at].line)
        reply = self.attempt(talk, op, picks)
        if reply.failed and "stale" in reply.text:
            self.tally["refused"] += 1
            self.retry(talk, op, picks, reply)

    def retry(self, talk, op, picks, refusal):
        if re.search("is gone|printed|fit", refusal.text):
            reply = self.attempt(talk, "replace", {"anchor": talk.held[-1]})
        else:
            remaps = refusal.remaps
            for key, held in picks.items():
                picks[key] = held._replace(anchor=remaps.get(held.anchor, held.anchor))
            reply = self.attempt(talk, op, picks)
        assert not reply.failed or re.search("swap|inside", reply.text), "a dead end"

    def attempt(self, talk, op, picks):
        self.look(talk)
        most = max(3 - len(self.lines) // 30, 1)
        new = [] if op in ("delete", "move") else self.fresh(self.rng.randint(1, most))
        edit = {key: held.anchor for key, held in picks.items()}
        edit.update(op=op.replace("range", "replace"), lines=[line.text for line in new])
        self.test.log.append(f"{talk.door.name} {edit}")
        reply = talk.door.batch(self.name, [edit])
        if reply.failed:
            return self.glimpse(talk, reply)
        assert "by hash only" not in reply.text
        self.tally["landed"] += 1
        lines = self.judge(talk, op, picks, new)
        if isinstance(talk.door, Cli):
            was_whole = talk.copy == [line.text for line in self.lines]
            talk.copy = [line.text for line in lines] if was_whole else None
        if self.encode(lines) != self.encode(self.lines):
            self.become(lines, talk)
        talk.shown.update(new)
        self.look(talk)
        return self.receive(talk, reply)

    def judge(self, talk, op, picks, new):
        """The lines after an edit that landed, if the file's bytes are a right result of it."""
        first, last, target = (picks.get(key, picks["anchor"]) for key in KEYS)
        places = itertools.product(*(self.candidates(talk, held) for held in (first, last, target)))
        data = self.test.get(self.name)
        fitting = [
            (start, end, to)
            for start, end, to in places
            if start == end or "end_anchor" in picks
            if self.encode(self.result(op, start, end, to, new)) == data
        ]
        assert fitting, "a wrong line"
        start, end, to = fitting[0]
        exact = (self.lines[start], self.lines[to]) == (first.line, target.line)
        if not exact:
            self.tally["excused"] += 1
        elif op == "range":
            unseen = set(self.lines[start:end]) - talk.shown - set(talk.looks[0])
            assert all(line.text in TWINS for line in unseen), "an unseen change was overwritten"
        if not exact or len(fitting) > 1:
            talk.doubts.update(TWINS)
        return self.result(op, start, end, to, new)

    def candidates(self, talk, held):
        """Where the anchor may land: on its own line, or a twin after an untraceable swap."""
        own = [at for at, line in enumerate(self.lines) if line == held.line]
        if talk.doubts[held.line.text] == held.doubts:
            return own
        alike = [at for at, line in enumerate(self.lines) if line.text == held.line.text]
        return own + [at for at in alike if at not in own]

    def result(self, op, start, end, to, new):
        lines = self.lines
        if op == "insert":
            return lines[:start] + new + lines[start:]
        rest = lines[:start] + new + lines[end + 1 :]
        if op != "move":
            return rest
        to = to if to <= start else max(to - (end + 1 - start), start)
        return rest[:to] + lines[start : end + 1] + rest[to:]


class Model(ModelCase):
    world = World

    def test_the_promises_hold(self):
        tally = self.play_as_asked(750)
        least = min(tally["landed"], tally["refused"], tally["unchanged"])
        self.assertGreater(least, tally["steps"] / 200)
        self.assertLess(tally["excused"], tally["landed"] / 50)

    def test_the_oracle_catches_a_compaction_that_fstate_is_not_told_of(self):
        with mock.patch.object(World, "compact", lambda _, talk: talk.forget()):
            self.assertCaught("unchanged|diff", seed=2)
