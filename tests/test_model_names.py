"""Random work on Python functions by name: folds, replacements, moves and others' changes.

The oracle holds each module as a list of functions, and spells it with two blank lines at each
seam. FSTATE_MODEL_STEPS and FSTATE_MODEL_SEED make a longer run.
"""

import re
from typing import NamedTuple

from tests.support import (
    ROW,
    InProcessCli,
    InProcessMcp,
    ModelCase,
    ModelWorld,
    forcing_every_patch,
)

MODULES = ["one.py", "two.py"]
FOLD = re.compile(r"-- (\d+)-(\d+) docstring --")


class Function(NamedTuple):
    """Every line but a decorator or a closing quote is unique."""

    name: str
    head: tuple  # its comment and decorator
    body: tuple  # below its ``def``

    @property
    def definition(self):
        return [f"def {self.name}():", *self.body]

    @property
    def lines(self):
        return [*self.head, *self.definition]


def unique(lines):
    return {line for line in lines if re.search(r"\d", line)}


class World(ModelWorld):
    STEPS = 60

    def __init__(self, test, rng, tally):
        super().__init__(test, rng, tally)
        self.server = InProcessMcp(test.work, test.env)
        self.door = rng.choice([InProcessCli(test.work, test.env), self.server])
        self.known = set()  # lines that were shown or written
        self.modules = {name: [self.fresh() for _ in range(4)] for name in MODULES}
        self.save()

    def close(self):
        self.server.close()

    def step(self):
        module = self.rng.choice(MODULES)
        at = self.rng.randrange(len(self.modules[module]))
        actions = [self.show, self.outside, self.replace, self.insert, self.delete, self.move]
        self.rng.choices(actions, [6, 3, 4, 1, 1, 2])[0](module, at)
        assert self.test.tree() == self.encode(), "a wrong line, or stray bytes"

    def fresh_body(self):
        body = [f"    step({next(self.ids)})" for _ in range(self.rng.randint(1, 3))]
        if self.rng.random() < 0.5:
            prose = [f"    Prose {next(self.ids)}." for _ in range(18)]
            body = [f'    """Summary {next(self.ids)}.', *prose, '    """', *body]
        return tuple(body)

    def fresh(self):
        number = next(self.ids)
        head = [line for line in (f"# Note {number}", "@cached") if self.rng.random() < 0.3]
        return Function(f"job_{number}", tuple(head), self.fresh_body())

    def lines(self, module):
        return [line for each in self.modules[module] for line in ["", "", *each.lines]][2:]

    def encode(self):
        return {
            module: "".join(line + self.ending for line in self.lines(module)).encode()
            for module in MODULES
        }

    def save(self):
        for module, data in self.encode().items():
            self.test.put(module, data)

    def outside(self, module, at):
        function = self.modules[module][at]
        kept = function.body[: self.rng.choice([-1, None])]
        self.modules[module][at] = function._replace(body=(*kept, f"    other({next(self.ids)})"))
        self.save()

    def show(self, module, at):
        function = self.modules[module][at]
        is_full = self.rng.random() < 0.4
        reply = self.door.show(f"{self.rng.choice([module, ''])}::{function.name}", full=is_full)
        self.test.log.append(reply.text)
        header, *rows = reply.text.split("\n")
        lines = self.lines(module)
        first = lines.index(function.definition[0]) - len(function.head) + 1
        assert header.startswith(f"{module}:{first}-{first + len(function.lines) - 1} @")
        unfolded = []
        for row in rows:
            fold = None if is_full else FOLD.fullmatch(row)
            unfolded += lines[int(fold[1]) - 1 : int(fold[2])] if fold else [row]
        assert unfolded == function.lines, "a silent cut"
        self.known.update(rows)
        self.tally["folded" if unfolded != rows else "whole"] += 1

    def patch(self, module, hunk, new=(), dropped=()):
        """One refusal is allowed to a hunk that drops lines, and required if they weren't shown."""
        text = "".join(f"{row}\n" for row in [f"*** {module}", hunk, *("+" + line for line in new)])
        reply = self.door.patch(text)
        self.test.log += [text, reply.text]
        if reply.failed:
            self.tally["refused"] += 1
            assert dropped, "a hunk that needs no look was refused"
            self.known.update(row[3] for row in map(ROW.match, reply.text.split("\n")) if row)
            reply = self.door.patch(text)
            self.test.log.append(reply.text)
            assert not reply.failed, "a dead end"
        assert unique(dropped) <= self.known, "lines were dropped unseen"
        self.known.update(new)
        self.tally["landed"] += 1

    def replace(self, module, at):
        old = self.modules[module][at]
        new = old._replace(body=self.fresh_body())
        self.patch(module, f"@@ ::{old.name}", new.definition, dropped=old.body)
        self.modules[module][at] = new

    def insert(self, module, at):
        functions = self.modules[module]
        name = functions[at].name
        places = {f"before ::{name}": at, f"after ::{name}": at + 1, "end": len(functions)}
        place = self.rng.choice(list(places))
        new = self.fresh()
        self.patch(module, f"@@ {place}", new.lines)
        functions.insert(places[place], new)

    def delete(self, module, at):
        functions = self.modules[module]
        if len(functions) > 3:
            self.patch(module, f"@@ ::{functions[at].name}", dropped=functions[at].lines)
            del functions[at]

    def move(self, module, at):
        target = self.rng.choice(MODULES)
        function = self.modules[module][at]
        neighbour = self.rng.choice(self.modules[target])
        if neighbour == function or len(self.modules[module]) < 4:
            return
        side = self.rng.choice(["before", "after"])
        self.patch(module, f"@@ move ::{function.name} to {side} {target}::{neighbour.name}")
        del self.modules[module][at]
        to = self.modules[target].index(neighbour)
        self.modules[target].insert(to + 1 if side == "after" else to, function)
        self.tally["moved"] += 1


class Names(ModelCase):
    world = World

    def test_the_promises_hold(self):
        tally = self.play_as_asked(480)
        for kind in ("folded", "whole", "refused", "landed", "moved"):
            self.assertGreater(tally[kind], tally["steps"] / 50, kind)

    def test_the_oracle_catches_forced_patches(self):
        with forcing_every_patch():
            self.assertCaught("unseen")
