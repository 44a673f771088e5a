"""Time and memory. Contenders take turns within one run, and each figure is a median.

A contender is a function that prepares one turn, untimed, and returns the work to time.
"""

import itertools
import os
import random
import re
import statistics
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial
from typing import Dict, NamedTuple, Optional

from rig import copy_tree, modules, source

OURS = "fstate"
FILESYSTEM = "filesystem"
HLEDIT = "hledit-mcp"
IMPORTS = "import argparse, difflib, hashlib, json"


class Row(NamedTuple):
    work: str
    target: Optional[float]  # the highest ratio that meets it
    values: Dict[str, float]  # by contender
    unit: str = "ms"
    against: str = ""  # the contender that the target is set against, if not the best

    @property
    def ratio(self):
        """The first contender against the one named, else against the best of the others."""
        first, *others = self.values.values()
        return first / (self.values[self.against] if self.against else min(others))

    def aimed_at(self, name, target):
        """With a target against one contender, if that one took part."""
        return self._replace(target=target, against=name) if name in self.values else self


def race(rounds, contenders):
    """Milliseconds, by contender."""
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, prepare in contenders.items():
            work = prepare()
            began = time.perf_counter()
            work()
            times[name].append((time.perf_counter() - began) * 1000)
    return {name: statistics.median(values) for name, values in times.items()}


def repeating(function, *arguments, **options):
    """A contender that needs no preparing."""
    return lambda: partial(function, *arguments, **options)


def expecting(word, function, *arguments, **options):
    """Call a function whose reply must hold this word."""
    reply = function(*arguments, **options)
    assert word in reply, reply


# Edits


class Change(NamedTuple):
    number: int  # of the line, from 1
    old: str
    new: str


class Editor:
    """Adds a comment to one line of a file after another. Its ``by_`` methods are contenders."""

    def __init__(self, rig, server, name, text):
        self._rig = rig
        self._server = server
        self._path = rig.put(name, text)
        self._lines = text.split("\n")
        counts = Counter(line.strip() for line in self._lines)
        fit = [
            index
            for index, line in enumerate(self._lines)
            if len(line.strip()) > 20 and counts[line.strip()] == 1 and not line.endswith("\\")
        ]
        self._turns = enumerate(itertools.cycle(random.Random(0).sample(fit, len(fit))))

    def _next_change(self):
        turn, index = next(self._turns)
        old = self._lines[index]
        self._lines[index] = old.partition("  # edit")[0] + f"  # edit {turn}"
        return Change(index + 1, old, self._lines[index])

    def _anchored(self, change):
        row = self._server.call(op="read", path=self._path, offset=change.number, limit=1)
        anchor = row.partition(":")[0]
        return partial(
            self._server.call, op="edit", path=self._path, anchor=anchor, content=change.new
        )

    def _quoted(self, change):
        edits = [{"oldText": change.old + "\n", "newText": change.new + "\n"}]
        path = str(self._rig.work / self._path)
        return partial(self._server.call, "edit_file", path=path, edits=edits)

    def by_anchor(self):
        return self._anchored(self._next_change())

    def by_text(self):
        """As the filesystem server edits."""
        return self._quoted(self._next_change())

    def by_command(self):
        number, _, new = self._next_change()
        page = self._rig.script("read", self._path, "--start", number, "--end", number)
        anchor = str(number) + re.search(r"@\w+", page)[0]
        return partial(self._rig.script, "edit", self._path, "--anchor", anchor, "--new", new)

    def check(self):
        assert self._rig.get(self._path) == "\n".join(self._lines), self._path


class Breaker(Editor):
    """Leaves a bracket open in one line, and mends that, untimed, before the next turn."""

    def __init__(self, rig, server, name, text):
        super().__init__(rig, server, name, text)
        fit = [
            Change(number, line, line.replace("return ", "return (", 1))
            for number, line in enumerate(self._lines, 1)
            if re.fullmatch(r" +return self\.\w+\(.*\)", line) and text.count(line.strip()) == 1
        ]
        self._breaks = itertools.cycle(random.Random(0).sample(fit, len(fit)))
        self._last = None

    def _break(self, edit):
        if self._last:
            number, sound, broken = self._last
            self._lines[number - 1] = sound
            edit(Change(number, broken, sound))()
        self._last = next(self._breaks)
        self._lines[self._last.number - 1] = self._last.new
        return edit(self._last)

    def by_anchor(self):
        return self._break(self._anchored)

    def by_text(self):
        return self._break(self._quoted)

    def with_warning(self):
        return partial(expecting, "no longer parses", self.by_anchor())


def sound_source(size):
    """That many lines of real Python that parse: whole modules, then blank lines."""
    text = ""
    for module in modules(200).values():
        if "__future__" not in module and (text + module).count("\n") <= size:
            text += module.replace("\f", "")
    return text + "\n" * (size - text.count("\n"))


def race_editors(rounds, editors, ours):
    """``ours`` is fstate's contender. The others edit as they can, and all must land."""
    contenders = {OURS: ours, FILESYSTEM: editors[FILESYSTEM].by_text}
    if HLEDIT in editors:
        contenders[HLEDIT] = editors[HLEDIT].by_anchor
    medians = race(rounds, contenders)
    for editor in editors.values():
        editor.check()
    return medians


def edits(rig, servers, size, rounds, target):
    editors = {
        name: Editor(rig, server, f"{name}{size}.py", source(size))
        for name, server in servers.items()
    }
    medians = race_editors(rounds, editors, editors[OURS].by_anchor)
    return Row(f"edit in {size:,} lines", target, medians)


def breaking_edits(rig, servers):
    text = sound_source(5000)
    editors = {
        name: Breaker(rig, server, f"{name}-broken.py", text) for name, server in servers.items()
    }
    medians = race_editors(25, editors, editors[OURS].with_warning)
    return Row("edit that breaks the syntax of 5,000 lines", None, medians)


def synced_save(folder, data):
    """What any editor that syncs before it renames must pay."""
    with open(folder / "floor.tmp", "wb", buffering=0) as stream:
        stream.write(data)
        os.fsync(stream.fileno())
    os.replace(folder / "floor.tmp", folder / "floor.txt")


def floor(rig, filesystem):
    contenders = {
        "save": repeating(synced_save, rig.work, source(400).encode()),
        FILESYSTEM: Editor(rig, filesystem, "floor.py", source(400)).by_text,
    }
    return Row("a bare synced save of 400 lines, against that edit", None, race(100, contenders))


# Reads


def read_whole(server, path):
    """hledit-mcp stops at 50 KB, so it takes a second call for the rest."""
    reply = server.call(op="read", path=path)
    if cut := re.search(r"-- truncated.*offset (\d+)", reply[-100:]):
        server.call(op="read", path=path, offset=int(cut[1]))


def first_reads(rig, servers, size, target):
    serials = itertools.count()

    def prepare(server):
        path = rig.put(f"first/{size}-{next(serials)}.py", source(size))
        return partial(read_whole, server, path)

    contenders = {name: partial(prepare, servers[name]) for name in (OURS, HLEDIT)}
    return Row(f"first anchored read of {size:,} lines", target, race(15, contenders))


def rereader(server, path):
    """A contender that passes back its receipt for the whole file."""
    reply = server.call(op="read", path=path, limit=10_000)
    receipt = re.findall(r"receipt (\S+)", reply)[-1]
    return repeating(expecting, "unchanged", server.call, op="read", path=path, since=receipt)


def rereads(rig, servers, target):
    path = rig.put("again.py", source(400))
    absolute = str(rig.work / path)
    contenders = {
        OURS: rereader(servers[OURS], path),
        FILESYSTEM: repeating(servers[FILESYSTEM].call, "read_text_file", path=absolute),
    }
    if HLEDIT in servers:
        contenders[HLEDIT] = repeating(servers[HLEDIT].call, op="read", path=path)
    return Row("unchanged re-read, 400 lines", target, race(200, contenders))


# The server beside its peers


def start_and_stop(start):
    start().close()


def memory(work, servers, target):
    sizes = {name: server.resident_mib() for name, server in servers.items()}
    return Row(work, target, sizes, "MiB")


def cache_bytecode(rig):
    """Else the server that is measured would also hold the compiler's memory."""
    with closing(rig.fstate()) as server:
        Editor(rig, server, "warm.py", source(400)).by_anchor()()


def beside_peers(rig):
    cache_bytecode(rig)
    starts = {OURS: rig.fstate, FILESYSTEM: rig.filesystem}
    if rig.hledit_command:
        starts[HLEDIT] = rig.hledit
    with ExitStack() as stack:
        servers = {name: stack.enter_context(closing(start())) for name, start in starts.items()}
        contenders = {name: repeating(start_and_stop, start) for name, start in starts.items()}
        yield Row("start to first tools/list", None, race(15, contenders)).aimed_at(HLEDIT, 0.20)
        yield edits(rig, servers, 400, rounds=100, target=None).aimed_at(HLEDIT, 0.75)
        yield floor(rig, servers[FILESYSTEM])
        yield edits(rig, servers, 5000, rounds=100, target=0.55)
        if HLEDIT in servers:
            yield first_reads(rig, servers, 400, target=0.56)
            yield first_reads(rig, servers, 2000, target=0.72)
        yield rereads(rig, servers, target=0.46)
        yield memory("resident memory after the above", servers, target=0.30)
        yield edits(rig, servers, 100_000, rounds=25, target=0.80)
        yield breaking_edits(rig, servers)
        yield memory("resident memory after those too", servers, target=None)


# The command line


def cached_read(rig):
    path = rig.put("cached.py", source(400))
    rig.script("read", path)
    contenders = {
        OURS: repeating(expecting, "unchanged", rig.script, "read", path),
        "four imports": repeating(rig.run, sys.executable, "-c", IMPORTS),
    }
    return Row("a cached read, whole process", 1.4, race(100, contenders))


def seeking(names, search):
    """A contender that searches for one name after another."""
    turns = itertools.cycle(random.Random(0).sample(names, 40))
    return lambda: partial(search, next(turns))


def searches(rig):
    files = copy_tree(rig.work / "tree")
    fewer = copy_tree(rig.work / "tenth", 10)
    explore_all = partial(rig.script, "explore", "--root", "tree")
    explore_tenth = partial(rig.script, "explore", "--root", "tenth")

    names = re.findall(r"^def (\w{8,})\(", source(20_000), re.M)
    contenders = {
        OURS: seeking(names, explore_all),
        "ripgrep": seeking(names, partial(rig.run, "rg", "tree", "-nwe")),
    }
    yield Row(f"explore a name in {files:,} files", 5, race(40, contenders))

    text = "".join(path.read_text("utf-8") for path in sorted(rig.work.glob("tenth/*.py")))
    names = re.findall(r"def (\w{8,})\(", text)
    contenders = {"10 times": seeking(names, explore_all), "usual": seeking(names, explore_tenth)}
    yield Row(f"growth: explore, {files:,} against {fewer} files", None, race(20, contenders))


def hard_diff(rig, shape, before, after):
    read = partial(rig.script, "read", "big.txt", "--max-chars", 10**8, "--max-lines", 10**6)

    def whole():
        rig.script("reset", rig.put("big.txt", "".join(before)))
        return partial(read, "--mode", "full")

    def diffed():
        rig.put("big.txt", "".join(after))
        return partial(expecting, "changed", read, "--mode", "diff")

    medians = race(7, {"first full read": whole, "diff": diffed})
    return Row(f"diff of {len(before):,} {shape} lines", 5, dict(reversed(medians.items())))


def hard_diffs(rig):
    lines = source(50_000).replace("    ", " ").split("\n")[:-1]
    # Cut short, to stay under the 2 MB up to which a version is kept.
    unique = [f"{line} # {number}\n"[-38:] for number, line in enumerate(lines)]
    yield hard_diff(rig, "shuffled", unique, random.Random(0).sample(unique, len(unique)))
    same = ["return None\n"] * 50_000
    yield hard_diff(rig, "identical", same, same[1:])


# Growth


def growth_with_size(rig, server):
    sizes = {"10 times": 4000, "usual": 400}
    editors = {
        name: Editor(rig, server, f"grown{size}.py", source(size)).by_anchor
        for name, size in sizes.items()
    }
    yield Row("growth: edit, 4,000 against 400 lines", None, race(50, editors))
    readers = {name: rereader(server, f"grown{size}.py") for name, size in sizes.items()}
    yield Row("growth: re-read, 4,000 against 400 lines", None, race(100, readers))


def growth_with_age(rig, server, door, turn):
    """``turn`` is the method of Editor that goes through this door."""
    serials = itertools.count()

    def after(edits):
        editor = Editor(rig, server, f"aged/{door} {next(serials)}.py", source(2000))
        for _ in range(edits):
            turn(editor)()
        return editor

    contenders = {"1,000th": partial(turn, after(990)), "10th": lambda: turn(after(9))}
    return Row(f"growth: a file's 1,000th edit against its 10th, {door}", 2, race(21, contenders))


def growth_with_cache(rig):
    contenders = {}
    with ExitStack() as stack:
        for name, files in (("10 times", 2000), ("usual", 200)):
            server = rig.fstate(FSTATE_HOME=str(rig.work / f"cache{files}"))
            stack.enter_context(closing(server))
            for number in range(files):
                server.call(op="read", path=rig.put(f"many/{number}.py", source(400)), limit=1)
            contenders[name] = Editor(rig, server, f"among{files}.py", source(400)).by_anchor
        return Row("growth: edit, 2,000 against 200 files cached", None, race(100, contenders))


def on_its_own(rig):
    yield cached_read(rig)
    yield from searches(rig)
    yield from hard_diffs(rig)
    with closing(rig.fstate()) as server:
        yield from growth_with_size(rig, server)
        yield growth_with_age(rig, server, "MCP", Editor.by_anchor)
        yield growth_with_age(rig, server, "command line", Editor.by_command)
    yield growth_with_cache(rig)
