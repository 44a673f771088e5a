"""Random reads, edits, outside changes, reverts and compactions, against an oracle that knows every line.

Four conversations share each file: two on the command line and two over MCP, in both spellings. They run
in this process, through each door's own entry point. FSTATE_MODEL_STEPS and FSTATE_MODEL_SEED make a longer run.

A twin can be replaced by its like in ways that leave no trace in the bytes. The oracle excuses a landing on
such a twin only if that really happened between two of the conversation's looks, and counts how often.
"""

import os
import random
import re
from collections import Counter, namedtuple
from unittest import mock

import fstate_session
import fstate_views
import hledit_core
from tests.support import ROW, Cli, InProcessCli, InProcessMcp, Mcp, Project

TWINS = ["return None", "}", "", "@admin"]
Line = namedtuple("Line", "id text")
Held = namedtuple("Held", "anchor line doubts")


def patched(copy, reply):
    """A reader's copy of the file after applying a reply's rows to the letter. None is a line it lacks."""
    old, new = iter([*copy, *[None] * 200]), []
    for row in reply.text.split("\n"):
        found = ROW.match(row)
        if found and int(found[1]) <= len(new):
            new[int(found[1]) - 1] = found[3]
        elif found:
            new += [next(old) for _ in range(int(found[1]) - 1 - len(new))] + [found[3]]
            assert row[0] == "+" or next(old) in (None, found[3]), "the diff's context is not what was delivered"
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
        self.door, self.held, self.shown, self.looks = door, [], set(), []
        self.doubts = Counter()  # untraceable swaps so far, by the twins' text
        self.changes = 0  # since it last looked
        self.forget()

    def forget(self):
        self.delivered, self.owed = set(), set()  # lines it has; those among them removed behind its back
        self.retracted = set()  # told as removed, as a moved line is before it is sent again
        self.copy, self.receipt = None, ""  # the text as it knows it, when that is exactly defined

    def write_off(self):
        """It was told, though not line by line, what is gone from where it stood."""
        self.retracted |= self.delivered
        self.owed = set()


class World:
    def __init__(self, test, seed):
        self.rng, self.test, self.tally, self.ids = random.Random(seed), test, Counter(), iter(range(10**9))
        self.name, self.ending = str(test.work / f"f{seed}"), self.rng.choice(["\n", "\r\n"])
        doors = [InProcessCli(test.work, {**test.env, "FSTATE_SESSION": f"{seed}{n}"}) for n in range(2)]
        doors += [InProcessMcp(test.work, {**test.env, "HLEDIT_FORMAT": form}) for form in ("hash", "plain")]
        self.conversations = [Conversation(door) for door in doors]
        self.lines, self.history = self.fresh(24), []
        self.save()

    def fresh(self, count):
        ids = [next(self.ids) for _ in range(count)]
        return [Line(n, self.rng.choice(TWINS) if self.rng.random() < 0.4 else f"value_{n} = {n}") for n in ids]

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
        """Note that the conversation is about to open the file, and whether the bytes can tell what happened."""
        before, now = talk.looks[-1] if talk.looks else self.lines, self.lines
        removed, added = ({line.text for line in set(a) - set(b)} for a, b in ((before, now), (now, before)))
        reordered = [line for line in before if line in now] != [line for line in now if line in before]
        lookalike = any(seen != now and self.encode(seen) == self.encode(now) for seen in talk.looks)
        anywhere = reordered or lookalike or (removed and added and talk.changes > 1)
        talk.doubts.update(TWINS if anywhere else removed & added)
        talk.looks, talk.changes = [*talk.looks, now], 0

    def receive(self, talk, reply):
        removed = {row[1:] for row in reply.text.split("\n") if row.startswith("-")}
        talk.owed = {line for line in talk.owed if line.text not in removed}
        talk.retracted |= {line for line in talk.delivered if line.text in removed}
        for number, anchor in reply.anchors.items():
            line = self.lines[number - 1]
            assert reply.lines[number] == line.text, "a row is not the file's line"
            talk.held = [*talk.held[-150:], Held(anchor, line, talk.doubts[line.text])]
            talk.delivered.add(line)
            talk.retracted.discard(line)
            talk.shown.add(line)
        return reply

    def step(self):
        talk = self.rng.choice(self.conversations[: self.rng.choice([1, 4])] + self.conversations[2:3])
        actions = [self.read, self.peek, self.edit, self.outside, self.revert, self.compact]
        self.rng.choices(actions, [30, 8, 40, 16, 3, 3])[0](talk)
        assert self.test.get(self.name) == self.encode(self.lines), "stray bytes"

    def outside(self, _):
        at = self.rng.randrange(len(self.lines) + 1)
        removed, added = (
            self.rng.randint(0, 3 if len(self.lines) > 12 else 0),
            self.rng.randint(0, 3 - len(self.lines) // 30),
        )
        new = self.fresh(added)
        if new[1:] and at < len(self.lines) and self.lines[at].text in TWINS:  # a block that opens as the next does
            new[0], removed = new[0]._replace(text=self.lines[at].text), 0
        self.become(self.lines[:at] + new + self.lines[at + removed :])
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
        texts, limit = [line.text for line in self.lines], self.rng.choice([15, 400, 400])
        if isinstance(talk.door, Mcp):
            reply = talk.door.read(self.name, since=talk.receipt)
            is_body = "-- changed " not in reply.text and len(texts) == len(reply.lines)
            talk.copy, talk.receipt = patched([] if is_body else talk.copy or [], reply), reply.receipt
            assert talk.copy == texts, "a read with a receipt left the copy wrong"
            self.receive(talk, reply)
            return
        reply = talk.door.read(self.name, max_lines=limit)
        header = reply.text.split("\n")[0]
        if re.search(r"(lines 1-\d+/\d+|\d lines?), changed", header):
            talk.forget()
        if "old lines removed" in reply.text or re.search(r"lines 1-|\d lines?\b", header):
            talk.write_off()
        self.receive(talk, reply)
        if talk.copy is not None and "next:" not in reply.text:
            assert patched(talk.copy, reply) == texts, 'a false "unchanged", or a diff that misleads'
        if "unchanged" in header:
            self.tally["unchanged"] += 1
            lacking = (set(self.lines) - talk.delivered) | talk.owed
            assert {line.text for line in lacking} <= set(TWINS), 'a false "unchanged"'
            talk.retracted -= set(self.lines)
        talk.copy = None if "next:" in reply.text else texts

    def peek(self, talk):
        self.look(talk)
        start = self.rng.randint(1, len(self.lines))
        if isinstance(talk.door, Cli):
            self.glimpse(talk, talk.door.read(self.name, start=start, end=start + 5, anchors=self.rng.random() < 0.7))
        else:
            self.glimpse(talk, talk.door.read(self.name, offset=start, limit=6))

    def glimpse(self, talk, reply):
        """Lines shown side by side tell of what is gone between them, in a way that a copy can't model."""
        talk.write_off()
        if isinstance(talk.door, Cli) and talk.copy != [line.text for line in self.lines]:
            talk.copy = None
        return self.receive(talk, reply)

    def edit(self, talk):
        if not talk.held:
            return
        at = self.rng.randrange(-min(len(talk.held), self.rng.choice([12, 150])), 0)
        twins = [at for at in range(-min(len(talk.held), 40), 0) if talk.held[at].line.text in TWINS]
        at = self.rng.choice(twins) if twins and self.rng.random() < 0.4 else at
        op = self.rng.choice(["insert", "replace", "move"] + ["delete", "range"] * (len(self.lines) > 12))
        first = last = talk.held[at]
        if op in ("range", "move") and at < -4 and self.rng.random() < 0.8:
            last = talk.held[at + self.rng.randint(1, 3)]
        picks = {"anchor": first, "end_anchor": last if op != "insert" else None}
        picks["to"] = self.rng.choice(talk.held[-30:]) if op == "move" else None
        picks = {key: held for key, held in picks.items() if held}
        reply = self.attempt(talk, op, picks)
        if reply.failed and "stale" in reply.text:
            self.tally["refused"] += 1
            remaps = reply.remaps
            if re.search("is gone|printed|fit", reply.text):
                op, picks = "replace", {"anchor": talk.held[-1]}
            else:
                picks = {key: held._replace(anchor=remaps.get(held.anchor, held.anchor)) for key, held in picks.items()}
            retry = self.attempt(talk, op, picks)
            assert not retry.failed or re.search("swap|inside", retry.text), f"a dead end:\n{reply.text}\n{retry.text}"

    def attempt(self, talk, op, picks):
        self.look(talk)
        new = [] if op in ("delete", "move") else self.fresh(self.rng.randint(1, 3 - len(self.lines) // 30 or 1))
        edit = {key: held.anchor for key, held in picks.items()}
        edit.update(op=op.replace("range", "replace"), lines=[line.text for line in new])
        reply = talk.door.batch(self.name, [edit])
        if reply.failed:
            return self.glimpse(talk, reply)
        assert "by hash only" not in reply.text
        self.tally["landed"] += 1
        places = [self.candidates(talk, picks.get(key, picks["anchor"])) for key in ("anchor", "end_anchor", "to")]
        outcomes = ((a, b, c, self.result(op, a, b, c, new)) for a in places[0] for b in places[1] for c in places[2])
        data = self.test.get(self.name)
        fitting = [o for o in outcomes if self.encode(o[3]) == data and (o[0] == o[1] or "end_anchor" in picks)]
        assert fitting, f"a wrong line: {edit}\n{reply.text}"
        start, end, to, lines = fitting[0]
        exact = all(
            self.lines[at] == picks.get(key, picks["anchor"]).line for key, at in (("anchor", start), ("to", to))
        )
        self.tally["excused"] += not exact
        if op == "range" and exact:
            overwritten = [line for line in self.lines[start:end] if line.text not in TWINS and line not in talk.shown]
            assert all(line in talk.looks[0] for line in overwritten), "an unseen change was overwritten"
        if isinstance(talk.door, Cli):
            talk.copy = [line.text for line in lines] if talk.copy == [line.text for line in self.lines] else None
        if data != self.encode(self.lines):
            self.become(lines, talk)
        talk.shown.update(new)
        talk.doubts.update(TWINS * (not exact or len(fitting) > 1))
        self.look(talk)
        return self.receive(talk, reply)

    def candidates(self, talk, held):
        """Where the anchor may land: on its own line first, and on a twin only after an untraceable swap."""
        own = [at for at, line in enumerate(self.lines) if line == held.line]
        twins = [at for at, line in enumerate(self.lines) if line.text == held.line.text and line != held.line]
        return own + twins * (talk.doubts[held.line.text] > held.doubts)

    def result(self, op, start, end, to, new):
        lines = self.lines
        if op == "insert":
            return lines[:start] + new + lines[start:]
        rest = lines[:start] + new + lines[end + 1 :]
        if op != "move":
            return rest
        to = to if to <= start else max(to - (end + 1 - start), start)
        return rest[:to] + lines[start : end + 1] + rest[to:]


class Model(Project):
    def play(self, steps, seed=0):
        tally = Counter()
        with mock.patch("os.fsync"):
            for number in range(steps // 250):
                world = World(self, seed * 10**6 + number)
                try:
                    for _ in range(250):
                        world.step()
                finally:
                    for talk in world.conversations[2:]:
                        talk.door.close()
                tally += world.tally
        return tally

    def test_the_promises_hold(self):
        steps = int(os.environ.get("FSTATE_MODEL_STEPS", 4000))
        tally = self.play(steps, int(os.environ.get("FSTATE_MODEL_SEED", 0)))
        if "FSTATE_MODEL_STEPS" in os.environ:
            print(dict(tally))
        self.assertGreater(min(tally["landed"], tally["refused"], tally["unchanged"]), steps // 200)
        self.assertLess(tally["excused"], tally["landed"] // 50)

    def assertCaught(self, owner, name, stand_in, fault):
        with mock.patch.object(owner, name, stand_in), self.assertRaisesRegex(AssertionError, fault):
            self.play(6000)

    def test_it_catches_anchors_judged_by_hash_alone(self):
        real = hledit_core._by_letters

        def by_hash(doc, anchor, letters):
            anchor = real(doc, anchor, letters)
            there = doc.text.lines[anchor.shown_at : anchor.shown_at + 1]
            if there and hledit_core.line_hash(anchor.shown_at + 1, there[0].decode()) == letters:
                return anchor._replace(at=anchor.shown_at, fault="")
            return anchor

        self.assertCaught(hledit_core, "_by_letters", by_hash, "wrong line")

    def test_it_catches_trusting_the_head_first_match(self):
        self.assertCaught(fstate_session, "match", fstate_views.diff, "wrong line")

    def test_it_catches_unchecked_ranges(self):
        self.assertCaught(fstate_views.View, "unreviewed", lambda *_: [], "unseen change")

    def test_it_catches_ignored_compaction(self):
        self.assertCaught(fstate_views.View, "forget_delivery", lambda _: None, "unchanged|diff")

    def test_it_catches_a_refusal_that_changes_nothing(self):
        self.assertCaught(fstate_views.View, "review", lambda *_: None, "dead end")
