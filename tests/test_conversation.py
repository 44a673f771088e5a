"""Scripted conversations through both doors, compared with their recordings in data/conversation.

Other tests check behaviour; these pin every reply's wording and every byte written, so that no
change to either goes unnoticed. After a change that is meant, record again and review the diff::

    FSTATE_TEST_RECORD=1 python -m unittest tests.test_conversation

FSTATE_TEST_PRODUCT=FOLDER records, or replays, against another checkout.
"""

import codecs
import difflib
import hashlib
import json
import os
import re
import shlex

from tests.support import (
    PRODUCT,
    PYTHON,
    ROOT,
    Cli,
    InProcessCli,
    InProcessMcp,
    Mcp,
    Project,
    numbered,
)

RECORDINGS = ROOT / "tests/data/conversation"
# Runs as an installed `fstate`, so that no suggested command holds this machine's paths.
LAUNCHER = f"""
import sys
sys.path[0] = {str(PRODUCT)!r}
sys.argv[0] = "fstate"
import fstate
sys.exit(fstate.main())
"""
# What depends on the Python that runs us, on the scratch folder's name, or on the release.
VARYING = {
    r"(no longer parses, line \d+).*": r"\1…",
    r"\b\d+ KB": "N KB",
    r"^fstate \d+\.\d+\.\d+$": "fstate VERSION",
}
CART = '''\
"""A shopping cart."""

from tax import rate


class Cart:
    def __init__(self):
        self.items = []

    # Items are kept in order.
    def add(self, item):
        self.items.append(item)

    @property
    def total(self):
        """The sum to pay, with tax."""
        net = sum(item.price for item in self.items)
        return net * rate("home")


class Wishlist:
    def add(self, item):
        return None
'''
TAX = 'def rate(region):\n    """Tax by region."""\n    return 1.2\n'
VIEW = "export class View {\n  draw(cart) {\n    return cart.total;\n  }\n}\n"


def abridged(text):
    """Long text as its ends, with a digest standing for the rest."""
    rows = []
    for row in text.split("\n"):
        if len(row) > 300:
            row = f"{row[:100]}[{len(row)} characters, {digest(row)}]{row[-100:]}"
        rows.append(row)
    if len(rows) > 40:
        rows[10:-8] = [f"[{len(rows) - 18} rows, {digest(text)}]"]
    return rows


def digest(text):
    return hashlib.sha1(text.encode("utf-8", "backslashreplace")).hexdigest()[:8]


class Transcript:
    """Each call, its reply, and the files whose bytes it changed."""

    def __init__(self, project):
        self.folder = project.work
        self.files = project.tree
        self.rows = []

    def add(self, call, make_call):
        before = self.files()
        reply = make_call()
        after = self.files()
        text = reply.text.replace(str(self.folder), "/scratch/app")
        text = text.replace(str(self.folder.parent), "/scratch")
        for pattern, stand_in in VARYING.items():
            text = re.sub(pattern, stand_in, text)
        self.rows += abridged("$ " + call)
        self.rows += ["  " + row.replace("\r", "\\r") for row in abridged(text)]
        if reply.failed:
            self.rows.append("! failed")
        for name in sorted({*before, *after}):
            if before.get(name) != after.get(name):
                self.rows += abridged(f"> {name}: {after.get(name, 'removed')!r}")
        self.rows.append("")
        return reply


class RecordedCli(InProcessCli):
    program = (*PYTHON, "-c", LAUNCHER)
    started_as = "fstate"

    def __init__(self, transcript, env):
        super().__init__(transcript.folder, {**env, "MSYSTEM": "1"})  # Git Bash quotes as sh does.
        self.transcript = transcript

    def run(self, *words, stdin=""):
        call = "fstate " + " ".join(ascii(str(word)) for word in words)
        call = re.sub(r"'([\w./@#-]+)'", r"\1", call)
        if stdin:
            call += f" <<< {stdin!a}"
        return self.transcript.add(call, lambda: Cli.run(self, *words, stdin=stdin))

    def follow(self, reply):
        return self.run(*shlex.split(reply.advice)[1:])


class RecordedMcp(InProcessMcp):
    def __init__(self, transcript, env):
        super().__init__(transcript.folder, env, arguments=())
        self.transcript = transcript

    def tool(self, name, /, **arguments):
        call = f"{name} {json.dumps(arguments)}"
        return self.transcript.add(call, lambda: Mcp.tool(self, name, **arguments))


class Scene(Project):
    """A test is a script. It passes if its transcript is the recording of the same name."""

    def setUp(self):
        super().setUp()
        self.transcript = Transcript(self)
        self.door = self.new_door()

    def new_door(self, **env):
        door = self.door_class(self.transcript, {**self.env, **env})
        if isinstance(door, Mcp):
            self.addCleanup(door.close)
        return door

    def assertAsRecorded(self):
        scene = self.id().rpartition(".test_")[2]
        path = RECORDINGS / f"{self.door.name}-{scene}.txt"
        played = "\n".join(self.transcript.rows).encode()
        if os.environ.get("FSTATE_TEST_RECORD"):
            path.write_bytes(played)
        recorded = path.read_bytes().replace(b"\r\n", b"\n")
        sides = [text.decode().split("\n") for text in (recorded, played)]
        difference = difflib.unified_diff(*sides, path.name, "now", lineterm="")
        self.assertTrue(played == recorded, "\n".join(difference))

    def put_shop(self):
        self.put("shop/cart.py", CART)
        self.put("shop/tax.py", TAX)
        self.put("web/view.js", VIEW)
        self.put("README.md", "# Shop\n\n## Tax\n\nSee rate.\n")


class EitherDoor:
    """The scenes that both doors play."""

    def test_symbols_and_matches(self):
        door = self.door
        self.put_shop()
        for symbol in ("Cart.total", "Cart", "add", "totl"):
            door.read("shop/cart.py", symbol=symbol)
        door.read("web/view.js", symbol="draw")
        door.read("README.md", symbol="Tax")
        door.read(".", symbol="rate")
        door.read("shop/cart.py", grep="items")
        door.read("shop/cart.py", grep="add", context=0)
        door.read("shop/cart.py", grep="zebra")
        self.assertAsRecorded()

    def test_explore_and_digest(self):
        door = self.door
        self.put_shop()
        door.follow(door.explore("rate"))
        for query in ("Cart.total", "sum to pay", "items.append(", "zebra"):
            door.explore(query)
        door.explore("add", root="shop")
        door.explore("add", root="absent")
        for path in (".", "shop/cart.py", "absent"):
            door.digest(path)
        self.assertAsRecorded()

    def test_exact_text(self):
        door = self.door
        door.read(self.put("cart.py", CART))
        door.edit("cart.py", "self.items = list()", old="self.items = []")
        door.edit("cart.py", "entry", old="item")
        door.edit("cart.py", "entry", old="item", all=True, word=True)
        door.edit("cart.py", "", old="    # Items are kept in order.\n")
        door.edit("cart.py", "x", old="\treturn None")
        door.edit("cart.py", "x", old="nothing like it")
        door.edit("cart.py", "Wishlist", old="Wishlist")
        door.edit("cart.py", "return (None", old="return None")
        door.diff("cart.py")
        door.read("cart.py")
        self.assertAsRecorded()

    def test_anchors(self):
        door = self.door
        first = door.read(self.put("f", numbered(20))).anchors
        written = door.edit("f", "two\n2", anchor=first[2]).anchors
        door.edit("f", "TWO", anchor=written[3])
        door.edit("f", "moved five", anchor=first[5] + ":line 5")
        door.edit("f", "", anchor=first[7], end_anchor=first[8])
        for side in ("before", "after", "after"):
            door.edit("f", "beside", anchor=first[10], insert=side)
        door.edit("f", "x\nline 13", anchor=first[12])
        door.edit("f", "x", anchor=first[7])
        door.edit("f", "x", anchor=first[20], end_anchor=first[18])
        door.edit("f", "x", anchor="3#")
        door.edit("f", "x", anchor="99#AAA")
        door.edit("f", first[15] + ":echo", anchor=first[15])
        door.edit("f", first[15] + ":echo", anchor=first[15], force=True)
        self.assertAsRecorded()

    def test_outside_changes(self):
        door = self.door
        first = door.read(self.put("f", numbered(20))).anchors
        self.put("f", "top\n" + numbered(20))
        remaps = door.edit("f", "x", anchor=first[3]).remaps
        door.edit("f", "x", anchor=remaps[first[3]])
        self.swap("f", "line 6\n", "six\n")
        door.edit("f", "y", anchor=first[6])
        second = door.body("f").anchors
        self.swap("f", "line 12\n", "twelve\n")
        for _ in range(2):
            door.edit("f", "z", anchor=second[11], end_anchor=second[15])
        stranger = self.new_door(FSTATE_SESSION="two")
        stranger.edit("f", "by hash", anchor=door.body("f").anchors[1])
        strict = self.new_door(FSTATE_SESSION="three", HLEDIT_STRICT="1")
        third = strict.read("f").anchors
        strict.edit("f", "", anchor=third[1])
        strict.edit("f", "", anchor=third[3])
        self.assertAsRecorded()

    def test_batches(self):
        door = self.door
        at = door.read(self.put("f", numbered(12))).anchors
        self.put("g", "one\ntwo\n")
        wide = {"anchor": at[2], "end_anchor": at[4], "content": "x"}
        for edits in (
            [wide, {"op": "delete", "anchor": at[3]}],
            [{"anchor": at[2], "txet": "x"}],
            [{"anchor": at[2]}],
            [{"op": "move", "anchor": at[2], "end_anchor": at[4], "to": at[3]}],
            [wide, {"path": "g", "old": "three", "content": "3"}],
            "[{",
            "[]",
            [wide, {"op": "insert", "anchor": at[6], "after": True, "lines": ["a", ""]}],
            [{"op": "move", "anchor": at[10], "end_anchor": at[11], "to": at[1]}],
            [{"op": "delete", "anchor": at[8]}, {"path": "g", "old": "two", "content": "2"}],
        ):
            door.batch("f", edits)
        door.undo("g")
        door.undo("g")
        door.undo("f")
        self.swap("f", "line 12", "twelve")
        door.undo("f")
        self.assertAsRecorded()

    def test_writes(self):
        door = self.door
        door.write("new/f", "a\n")
        door.write("f", "")
        door.write("new/f", "a\nb\n", mkdir=True)
        door.diff("new/f")
        door.undo("new/f")
        door.read(self.put("g", numbered(9).replace("\n", "\r\n")))
        door.diff("g")
        door.write("g", numbered(8))
        self.swap("g", "line 5", "five")
        door.write("g", numbered(7))
        door.write("g", numbered(7), force=True)
        door.undo("g")
        self.assertAsRecorded()

    def test_encodings_and_unfit_files(self):
        door = self.door
        door.read(self.put("latin", b"caf\xe9\nn = 1"))
        door.edit("latin", "价", old="1")
        door.read(self.put("gbk", "价格 = 1\r\n".encode("gbk")))
        door.edit("gbk", "二", old="1")
        door.read(self.put("wide", codecs.BOM_UTF16_LE + "a\n".encode("utf-16-le")))
        for encoding in ("cp1251", "utf-8", "klingon"):
            door.body(self.put("cyrillic", "привет\n".encode("cp1251")), encoding=encoding)
        door.read(self.put("empty", ""))
        door.edit("empty", "filled\n")
        door.read(self.put("zero", b"a\0b\n"))
        door.read("absent")
        (self.work / self.put("fixed", "a\n")).chmod(0o444)
        door.edit("fixed", "b", old="a")
        door.read(self.put("huge", b"x\n" * (4 * 1024 * 1024 + 1)))
        self.assertAsRecorded()

    def test_long_lines(self):
        door = self.door
        line = "".join(f"{number:05}" for number in range(10_000))
        clipped = door.read(self.put("f", f"a\n{line}\nb\n"))
        door.edit("f", "x", anchor=clipped.anchors[2])
        door.edit("f", "HERE", old="0777707778")
        door.follow(clipped.row("clipped"))
        self.assertAsRecorded()


class CommandLineConversation(EitherDoor, Scene):
    door_class = RecordedCli

    def test_rereading(self):
        door = self.door
        self.put("f", numbered(30))
        for mode in ("cached", "diff", "auto", "auto", "changed", "cached"):
            door.read("f", mode=mode)
        self.swap("f", "line 5\n", "five\n5\n")
        door.read("f", mode="cached")
        door.read("f")
        self.swap("f", "line 9\n", "")
        door.read("f", mode="changed")
        self.swap("f", "line 20\n", "line 20\r\n")
        door.read("f", mode="diff")
        self.put("f", numbered(4, "other"))
        door.read("f")
        door.read("f", anchors=True, label="short")
        door.run("read", "f", "absent", self.put("g", "g\n"))
        self.assertAsRecorded()

    def test_paging(self):
        door = self.door
        door.follow(door.read(self.put("f", numbered(1000))))
        door.read("f")
        door.read("f")
        door.read("f", start=10, end=12)
        door.read("f", mode="range", start=700)
        door.read("f", start=1001)
        door.body("f")
        door.follow(door.read("f", grep="line 9", context=0, max_lines=5))
        door.follow(door.read(self.put("it's g", numbered(90)), max_chars=300))
        door.run("edit", "f", "--old", "line", "--new", "row", "--all", "--max-chars", 400)
        door.follow(door.run("diff", "f", "--max-chars", 400))
        self.assertAsRecorded()

    def test_sources_of_text(self):
        run = self.door.run
        self.put("f", numbered(9))
        run("edit", "f", "--old-file", self.put("old", "line 1\n"), "--stdin", stdin="é\n")
        run("edit", "f", "--old=line 2", "--new-file", self.put("new", "two"), "--anchors")
        run("edit", "--old", "line 3", "--new", "--three", "f", "--check")
        run("batch", "--check", stdin='{"path": "f", "old": "line 4", "content": "4"}')
        run("write", "g", "--content", "a\n", "--encoding", "utf-16")
        run("write", "g", "--content-file", self.put("none", ""), "--allow-empty")
        self.assertAsRecorded()

    def test_search_options(self):
        run = self.door.run
        self.put_shop()
        run("explore", "add", "--brief")
        run("explore", "add", "--max-hits", 1, "--snippet-lines", 1)
        run("explore", "tax", "by", "region", "--max-files", 1, "--min-score", 10)
        run("explore", "add", "--max-sigs", 1, "--max-scan", 2)
        run("digest", "shop", "web", "--brief")
        run("digest", "--max-files", 1, "--max-sigs", 2)
        run("digest", "--all-ext", "--max-scan", 3)
        self.assertAsRecorded()

    def test_the_memory(self):
        run = self.door.run
        run("state", self.put("f", numbered(9)))
        run("read", "f", "--end", 4)
        run("edit", "f", "--old", "line 2", "--new", "two", "--reason", "spell it")
        run("state", "f")
        run("diff", "f")
        for _ in range(2):
            run("read", self.put("g", numbered(3)))
        run("hot", "--n", 1)
        for target in ("g", "--conversation", "--all"):
            run("reset", target)
            run("read", "g")
        self.assertAsRecorded()

    def test_usage_errors(self):
        self.put("f", "a\n")
        for command in (
            "--version",
            "fly",
            "read",
            "read f --strat 1",
            "read f --start",
            "read f --start x",
            "read f --mode fast",
            "edit f --old a",
            "edit f --new a",
            "edit f --old a --new b --new c",
            "write f",
        ):
            self.door.run(*command.split())
        self.assertAsRecorded()


class McpConversation(EitherDoor, Scene):
    door_class = RecordedMcp

    def test_receipts(self):
        door = self.door
        part = door.read(self.put("f", numbered(30)), limit=10).receipt
        whole = door.read("f", since=part).receipt
        door.read("f", since=whole)
        self.swap("f", "line 5\n", "five\n5\n")
        changed = door.read("f", since=whole).receipt
        self.put("f", self.get("f").replace(b"\n", b"\r\n"))
        door.read("f", since=changed)
        door.read("f", since="abcdef:1-9", limit=2)
        self.assertAsRecorded()

    def test_paging(self):
        door = self.door
        door.follow(door.read(self.put("f", numbered(2010))))
        door.read("f", offset="10", limit=3.0)
        door.read("f", offset=2011)
        door.follow(door.read("f", grep="line 199", context=0, limit=6))
        small = self.new_door(HLEDIT_MAX_CHARS="400")
        small.follow(small.read("f"))
        small.edit("f", "row", old="line", all=True)
        small.follow(small.diff("f"))
        self.assertAsRecorded()

    def test_variables(self):
        plain = self.new_door(HLEDIT_FORMAT="plain")
        plain.edit("f", "two", anchor=plain.read(self.put("f", numbered(9))).anchors[2])
        self.new_door(HLEDIT_MCP_DIFF="1").edit("f", "```", old="line 5")
        self.new_door(HLEDIT_MCP_DIFF="1", HLEDIT_MCP_DIFF_MAX_LINES="3").edit(
            "f", "7", old="line 7"
        )
        self.new_door(HLEDIT_MCP_DIFF="1", HLEDIT_MCP_DIFF_MAX_CELLS="1").edit(
            "f", "8", old="line 8"
        )
        self.new_door(HLEDIT_CWD="${workspaceFolder}").read("f")
        self.assertAsRecorded()

    def test_arguments(self):
        door = self.door
        at = door.read(self.put("f", numbered(9))).anchors
        door.call("edit", "f", action="delete", anchor=at[1], old="", edits=[], explanation="tidy")
        door.call("edit", "f", anchor=at[2], content="x", after="true")
        door.call("edit", "f", action="replace-range", anchor=at[3], end_anchor=at[4], content="\n")
        door.call("edit", "f", action="replace-range", anchor=at[6], content="x")
        door.call("edit", "f", action="append", anchor=at[6], content="x")
        door.call("edit", "f", anchor=at[6])
        door.batch("f", '[{"old": "line 7", "content": "a\nb"}]')
        door.call("write", "f")
        door.call("fly", "f")
        door.read("")
        door.read("f", offset="many")
        door.read("../f")
        self.assertAsRecorded()
