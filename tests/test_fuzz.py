"""Seeded fuzzing of all that we parse: no traceback, no hang, and no change by a refused call.

FSTATE_FUZZ_SEED gives other inputs.
"""

import json
import os
import random
import re
import shutil
import warnings

from tests.support import InProcessProject, Project, numbered

SEED = int(os.environ.get("FSTATE_FUZZ_SEED", 0))
SCALARS = [None, True, False, 0, -1, 1, 3, 2**70, 1.5, "", " ", "0", "true", "\0"]
STRINGS = ["\ud800", "价", "\n", "line 1", "x" * 5000, "[", "[]", "{}", ".", "..", "f"]
CONTAINERS = [[], [[]], [None], ["a"], {}, {"a": 1}]
JUNK = [*SCALARS, *STRINGS, *CONTAINERS, "utf-16", "idna", "latin-1"]
SPLINTERS = ["", "#", "@", ":", "-", ",", "0", "9" * 30, "²", "\\", '"', "{", "]", " ", "::", "\r"]
READ_KEYS = ["offset", "limit", "column", "grep", "context", "symbol", "since", "query"]
EDIT_KEYS = ["action", "anchor", "end_anchor", "after", "old", "all", "content", "edits"]
BATCH_KEYS = ["op", "anchor", "end_anchor", "to", "lines", "content", "old", "path"]
GREP_FLAGS = ["word", "ignore_case", "fixed", "files_only", "count", "glob", "context", "after"]
OPS = ["read", "read", "edit", "edit", "batch", "write", "undo", "diff", "explore", "digest"]

FILES = {
    "a.py": (
        "import os\n\nLIMIT = 3\n\n\nclass Cart:\n    @cached\n    def total(self):\n"
        '        """The sum."""\n        net = 1\n        return net\n\n\ndef tidy():\n    pass\n'
    ),
    "b.md": "# Title\r\n\r\n## Use\r\ntext\r\nlast",
    "c.json": '{\n  "key": {"inner": 1}\n}\n',
}
# TAG stands for a.py's tag.
PATCHES = [
    "*** a.py\n@@\n class Cart:\n-    @cached\n-...\n-        return net\n+    pass\n",
    "*** a.py\n@@ in ::Cart.total\n-        net = 1\n+        net = 2\n@@ end\n+done = 1\n",
    "*** a.py\n@@ ::LIMIT\n+LIMIT = 4\n@@ after ::tidy\n+def more():\n+    pass\n",
    "*** a.py\n@@ indent 1-15@TAG\n*** new.py\n+made = 1\n",
    "*** a.py\n@@ dedent\n+try:\n         net = 1\n+finally:\n@@ 1@TAG\n+import re\n",
    "*** a.py\n@@ move ::tidy to before ::Cart\n*** b.md\n@@ ::Use\n+## New\n",
    "*** a.py\n@@ move ::Cart to util.py\n*** Delete File: c.json\n",
    "*** a.py\n@@ sub all in ::Cart\n-net\n+sum\n@@ move ::Cart.total to c.py\n",
    "*** regex . -g *.py expect 1\n-class (\\w+)\n+class My\\1\n*** rename net=n a.py::Cart\n",
    "*** rename net=gross Cart=Bag .\n*** b.md\n*** Move to: sub/b.md\n",
    "--- a/a.py\n+++ b/a.py\n@@ -1,3 +1,3 @@\n import os\n \n-LIMIT = 3\n+LIMIT = 4\n",
    "diff --git a/b.md b/d.md\nrename from b.md\nrename to d.md\n--- a/b.md\n+++ b/d.md\n"
    "@@ -5 +5 @@\n-last\n\\ No newline at end of file\n+end\n",
    "*** Begin Patch\n*** Update File: a.py\n@@ def tidy():\n-    pass\n+    go()\n"
    "*** End of File\n*** Add File: e.py\n+e = 1\n*** End Patch\n",
]
PLACES = ["a.py", "a.py:2-9", "a.py:-3", "a.py:8:5", "a.py::Cart.total", "::tidy", ".", "b.md::Use"]
PLACES += ["c.json::key.inner", "a.py:1-3@TAG", "a.py:1#LKN", ".::Cart::total"]
PATTERN_PARTS = ["net", "a", "e", " ", ".", "*", "+", "?", "|", "(", ")", "[", "]", "^", "$", "{2}"]
PATTERN_PARTS += ["\\", "\\b", "\\s", "\\w", "\\1", "[^a]", "(?=", "(?<!", "价", "-"]


def mutated(rng, text):
    at = rng.randrange(len(text) + 1)
    return text[:at] + rng.choice(SPLINTERS) + text[at + rng.randint(0, 2) :]


def mutated_patch(rng):
    """A sound patch with rows dropped, repeated, garbled or taken from another."""
    rows = rng.choice(PATCHES).split("\n")
    for _ in range(rng.randint(0, 2)):
        at = rng.randrange(len(rows))
        foreign = rng.choice(rng.choice(PATCHES).split("\n"))
        rows[at : at + 1] = rng.choice(
            [[], [rows[at]] * 2, [mutated(rng, rows[at])], [foreign], [rows[at], foreign]]
        )
    return "\n".join(rows)


def some_fields(rng, keys, likely):
    """A few of the keys, with values that are junk, likely, or nearly likely."""
    values = rng.choice([JUNK, likely, [*likely, *(mutated(rng, text) for text in likely)]])
    chosen = rng.sample(keys, rng.randint(0, min(len(keys), 4)))
    return {key: rng.choice(rng.choice([values, values, JUNK])) for key in chosen}


class Fuzz(InProcessProject):
    """The doors themselves fail a test on a traceback, an internal error or a stray exit code."""

    def setUp(self):
        super().setUp()
        self.rng = random.Random(f"{SEED} {self.id()}")

    def plant(self, door):
        """Put the files back as they were, show them all, and return a.py's tag."""
        for path in self.work.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        for name, text in FILES.items():
            self.put(name, text)
        return re.search(r"@(\w{6,})", self.ok(door.show(*FILES, full=True)).text)[1]


class Messages(Fuzz):
    def test_json_rpc_messages(self):
        door = Project.mcp(self)
        params = {"name": "hledit", "arguments": {"op": "read", "path": self.put("f", "a\n")}}
        sound = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        for trial in range(600):
            message = {**sound, "params": {**params, "_meta": {}}}
            holder = self.rng.choice([message, message["params"]])
            holder[self.rng.choice(list(holder))] = self.rng.choice(JUNK)
            door.send(mutated(self.rng, json.dumps(sound)).encode() if trial % 2 else message)
            answer = door.ask({"jsonrpc": "2.0", "id": "last", "method": "ping"})
            if answer.get("id") != "last":
                self.assertNotEqual(answer.get("error", {}).get("code"), -32603, answer)
                self.assertEqual(json.loads(door.process.stdout.readline())["id"], "last")
        self.assertFile("f", "a\n")


class Arguments(Fuzz):
    def random_hledit_call(self, door, likely):
        """Make one call, and return whether it changed the file."""
        rng = self.rng
        op = rng.choice(OPS)
        path = "f" if rng.random() < 0.9 else rng.choice(SCALARS)
        edits = [some_fields(rng, BATCH_KEYS, likely) for _ in range(rng.randint(1, 2))]
        needed = {"batch": {"edits": edits}, "edit": {"content": "x"}, "write": {"content": "x"}}
        extras = some_fields(rng, [*READ_KEYS, *EDIT_KEYS, "encoding", "force"], likely)
        before = self.get("f")
        reply = door.call(op, path, **{**needed.get(op, {}), **extras})
        reply.text.encode()
        if reply.failed or op not in ("edit", "batch", "write", "undo"):
            self.assertFile("f", before)
        return self.get("f") != before

    def test_hledit_arguments_anchors_and_receipts(self):
        cramped = {"HLEDIT_FORMAT": "plain", "HLEDIT_MAX_CHARS": "900", "HLEDIT_MCP_DIFF": "1"}
        landed = 0
        for door in (self.mcp(), self.mcp(**cramped)):
            for _ in range(50):
                read = door.read(self.put("f", numbered(self.rng.choice([1, 9]))), encoding="utf-8")
                likely = [*read.anchors.values(), read.receipt, "insert", "delete", "move"]
                landed += sum(self.random_hledit_call(door, likely) for _ in range(10))
        self.assertGreater(landed, 15)

    def test_the_arguments_of_show_grep_patch_and_changes(self):
        door = self.mcp()
        self.plant(door)
        before = self.tree()
        calls = [
            ("show", {"places": ["a.py"]}, ["places", "full"]),
            ("grep", {"pattern": "net"}, ["pattern", "paths", *GREP_FLAGS, "before", "no_ignore"]),
            ("patch", {"patch": PATCHES[2]}, ["patch", "force", "check", "undo"]),
            ("changes", {}, ["paths", "stat"]),
        ]
        for _ in range(250):
            name, needed, keys = self.rng.choice(calls)
            reply = door.tool(name, **{**needed, **some_fields(self.rng, keys, PLACES)})
            self.assertTrue(reply.text.encode())
            if name == "patch" and not reply.failed and self.tree() != before:
                self.ok(door.undo_patch())
            self.assertEqual(self.tree(), before)

    def test_command_lines(self):
        door = self.cli()
        self.plant(door)
        before = self.tree()
        values = [
            "",
            "0",
            "1",
            "5",
            "250",
            "-1",
            "9" * 30,
            "²",
            "diff",
            "\n",
            "utf-32",
            "--anchors",
        ]
        commands = {
            "read a.py": "--start --end --column --grep --symbol --mode --max-lines --label",
            "show a.py": "--full --label",
            "grep net": "-e -w -wi -F -l -c -g -A -B -C -C2 -nrE -v -p --no-ignore",
            "patch --check": "--file --force",
            "changes": "--stat",
        }
        for _ in range(200):
            command, flags = self.rng.choice(list(commands.items()))
            words = command.split()
            for flag in self.rng.sample([*flags.split(), "--max-chars", "--encoding", "--"], 2):
                words += [flag, self.rng.choice(values)][: self.rng.choice([1, 2, 2])]
            self.assertTrue(door.run(*words).text, words)
        self.assertEqual(self.tree(), before)


class Texts(Fuzz):
    def test_a_patch_is_refused_whole_or_can_be_undone_whole(self):
        door = self.mcp()
        tag = self.plant(door)
        before = self.tree()
        landed = 0
        for _ in range(160):
            text = mutated_patch(self.rng).replace("TAG", tag)
            checked = door.patch(text, force=True, check=True)
            self.assertEqual(self.tree(), before, text)
            reply = door.patch(text, force=True)
            self.assertEqual(reply.failed, checked.failed, f"{text}\n{checked.text}\n{reply.text}")
            if not reply.failed and self.tree() != before:
                landed += 1
                self.ok(door.changes())
                self.ok(door.undo_patch())
            self.assertEqual(self.tree(), before, f"{text}\n{reply.text}")
        self.assertGreater(landed, 45)

    def test_places(self):
        door = self.mcp()
        tag = self.plant(door)
        before = self.tree()
        shown = 0
        for _ in range(120):
            place = mutated(self.rng, self.rng.choice(PLACES).replace("TAG", tag))
            shown += not door.read(place).failed
            self.assertIn('"inner": 1', door.show(place, "c.json").text, place)
            door.patch(f"*** a.py\n@@ {place}\n+x\n", check=True)
        self.assertGreater(shown, 4)
        self.assertEqual(self.tree(), before)

    def test_a_pattern_finds_what_re_finds_or_is_refused(self):
        door = self.mcp()
        self.plant(door)
        lines = dict(enumerate(FILES["a.py"].splitlines(), 1))
        for _ in range(300):
            pattern = "".join(self.rng.choices(PATTERN_PARTS, k=self.rng.randint(1, 4)))
            reply = door.grep(pattern, "a.py")
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    compiled = re.compile(pattern)
            except re.error:
                self.refused(reply, "invalid")
                continue
            if "\\n" in pattern and reply.failed:
                self.refused(reply, "line break")
            elif re.search(r"[*+?}]\+", pattern) and reply.failed:  # rg and re read it differently
                self.refused(reply, "invalid")
            else:
                found = {number: line for number, line in lines.items() if compiled.search(line)}
                self.assertEqual(self.ok(reply).lines, found, pattern)
