"""What an edit or a patch is warned of: only what was sound before, and is broken now."""

import ast
import random
import re
import subprocess
import sysconfig
import unittest
import warnings
from pathlib import Path

from fstate_files import Text
from fstate_outline import Revision
from tests.support import ROOT, InProcessProject, needs_git

SHOP = """\
import json
import os


def total(items, tax):
    return sum(items) * tax


def dump(items):
    text = json.dumps(items)
    return text + json.dumps(os.sep)


class Cart:
    def __init__(self, owner):
        self.owner = owner

    def add(self, item):
        return item
"""
TILL = """\
from shop import Cart, total


def pay(items):
    cart = Cart("me")
    cart.add(1)
    {1}.add(2)
    return total(items, 2)  # total
"""
GO = """\
package shop

import (
\t"fmt"
\t"net/url"
)

const (
\tSmall = 1
\tLarge = 2
)

func Link(text string) string {
\tfmt.Println(text)
\treturn url.QueryEscape(text)
}
"""
GO_USER = 'package shop\n\nfunc use() {\n\tLink("a")\n\tprintln(Large)\n}\n'
TS = """\
import { join, sep } from "path";

export function link(text: string, mode?: number) {
  const tail = sep;
  return join(text, tail);
}

export const other = () => link("a");
"""
TS_USER = 'import { link } from "./shop";\n\nlink("b");\n'
TREE = {
    "shop.py": SHOP,
    "till.py": TILL,
    "shop.go": GO,
    "use.go": GO_USER,
    "shop.ts": TS,
    "use.ts": TS_USER,
}


def warnings_in(reply):
    return re.findall(r"(?m)^-- warning: (.*) --$", reply.text)


def quoted_in(reply):
    """The anchors that follow the first warning, as `file:line`, with their tags."""
    anchors, name, tag = {}, "", ""
    for row in reply.text.partition("-- warning")[2].splitlines():
        if header := re.fullmatch(r"(\S+) @(\w+)", row):
            name, tag = header.groups()
        elif number := re.match(r"(\d+):", row):
            anchors[f"{name}:{number[1]}"] = tag
    return anchors


class Patches(InProcessProject):
    def setUp(self):
        super().setUp()
        self.door = self.cli()
        for name, text in TREE.items():
            self.put(name, text)

    def assertWarns(self, patch, words, *places):
        """The patch gets one warning, which quotes those places. Then it is undone."""
        reply = self.ok(self.door.patch(patch, force=True))
        self.assertEqual(len(warnings_in(reply)), 1, reply.text)
        self.assertIn(words, warnings_in(reply)[0])
        self.assertEqual(sorted(quoted_in(reply)), sorted(places), reply.text)
        self.ok(self.door.undo_patch())

    def assertSilent(self, patch):
        self.assertNotIn("warning", self.ok(self.door.patch(patch, force=True)).text)
        self.ok(self.door.undo_patch())

    @staticmethod
    def swapping(name, old, new):
        rows = [f"-{row}" for row in old.split("\n")] + [f"+{row}" for row in new.split("\n")]
        return "\n".join([f"*** {name}", "@@", *rows, ""])

    def test_the_underscore_of_gettext_is_a_name_like_any_other(self):
        patch = self.swapping("shop.py", "    return sum(items) * tax", '    return _("free")')
        self.assertWarns(patch, "_: not defined", "shop.py:2", "shop.py:6")

    def test_a_name_that_is_neither_defined_nor_imported(self):
        old = "    return sum(items) * tax"
        for new in ("    return math.fsum(items)", '    return f"{math.pi}"'):
            patch = self.swapping("shop.py", old, new)
            self.assertWarns(patch, "math: not defined", "shop.py:2", "shop.py:6")
        self.assertSilent(self.swapping("shop.py", old, "    return [dump(x) for x in items]"))
        self.assertWarns("*** shop.py\n@@\n-import os\n", "os: not", "shop.py:1", "shop.py:10")

        old = "\tfmt.Println(text)"
        for name in ("strings", "assert"):
            patch = self.swapping("shop.go", old, f"\tfmt.Println({name}.Title(text))")
            self.assertWarns(patch, f"{name}: not defined", "shop.go:5", "shop.go:14")
        self.put("log.go", "package shop\n\nvar log = New()\n")
        self.assertSilent(self.swapping("shop.go", old, f"{old}\n\tlog.Print()"))
        self.assertSilent(self.swapping("shop.go", old, f"{old}\n\tos := f()\n\tos.Run()"))

    def test_unsure_python_gets_no_warning(self):
        self.put("star.py", "from os import *\nx = 1\n")
        self.assertSilent(self.swapping("star.py", "x = 1", "x = sep"))
        for name, text in (
            ("__init__.py", "import os\n"),
            ("a.py", "import os as os\n"),
            ("a.py", "import os  # noqa\n"),
            ("a.py", "import os\n__all__ = ['os']\n"),
            ("a.py", "import os\ny: 'list[os.PathLike]'\n"),
            ("a.py", "from __future__ import annotations\nimport os\ndef f(a: os.PathLike): ...\n"),
        ):
            self.put(name, text + "x = os.sep\n")
            self.assertSilent(self.swapping(name, "x = os.sep", "x = 1"))

    def test_an_import_that_lost_its_last_use(self):
        for name, old, new, word, line in (
            ("shop.py", "    return text + json.dumps(os.sep)", "    return text  # os", "os", 2),
            ("shop.go", "\tfmt.Println(text)", "\t// fmt.Println(text)", "fmt", 4),
            ("shop.ts", "  const tail = sep;", "  const tail = text.sep;", "sep", 1),
        ):
            patch = self.swapping(name, old, new)
            self.assertWarns(patch, f"{word}: imported but", f"{name}:{line}")
        self.assertSilent(self.swapping("shop.py", "    text = json.dumps(items)", "    text = 1"))
        self.put("a.tsx", 'import { A } from "a";\nA.b();\nf(<A />);\n')
        self.assertSilent("*** a.tsx\n@@\n-A.b();\n")

    def test_a_new_name_that_hides_an_import(self):
        for name, old, new, lines in (
            ("shop.py", "    text = json.dumps(items)", "    text = json = 1", (10, 11)),
            ("shop.go", "\tfmt.Println(text)", "\turl := fmt.Sprint(text)", (14, 15)),
            ("shop.ts", "  const tail = sep;", "  const tail = sep; let join;", (4, 5)),
        ):
            places = [f"{name}:{line}" for line in lines]
            self.assertWarns(self.swapping(name, old, new), "hides an import", *places)
        old = "\tfmt.Println(text)"
        self.assertSilent(self.swapping("shop.go", old, f"{old}\n\tvar f func(url.URL)"))
        patch = "*** shop.py\n@@ end\n+def os():\n+    pass\n"
        self.assertIn("os: now hides", self.ok(self.door.patch(patch, check=True)).text)
        self.assertSilent(self.swapping("shop.py", "        return item", "        json = item"))

    def test_a_definition_that_is_gone(self):
        for name, place, *places in (
            ("shop.py", "total", "till.py:1", "till.py:8"),
            ("shop.py", "Cart.add", "till.py:6"),
            ("shop.go", "Large", "use.go:5"),
        ):
            self.assertWarns(f"*** {name}\n@@ ::{place}\n", f"{place}: gone", *places)
        self.assertWarns("*** Delete File: shop.ts\n", "shop.ts: gone", "use.ts:1")
        self.put("A.java", "class A {\n  int sizeOf() { return 1; }\n}\n")
        self.put("B.java", "class B {\n  int f(A a) { return a.sizeOf(); }\n}\n")
        self.assertWarns("*** A.java\n@@ ::sizeOf\n", "A.sizeOf: gone", "B.java:2")

    def test_a_name_with_another_definition_gets_no_warning(self):
        self.put("other.py", "class Bag:\n    def add(self, item): ...\n")
        self.assertSilent("*** shop.py\n@@ ::Cart.add\n")

    def test_many_uses_are_a_few_and_a_count(self):
        self.put("many.py", "import shop\n" + "shop.dump(1)\n" * 50)
        reply = self.ok(self.door.patch("*** shop.py\n@@ ::dump\n", force=True))
        self.assertIn("-- 42 more lines --", reply.text)

    def test_calls_that_no_longer_fit(self):
        head = "def total(items, tax):"
        for new in ("def total(items, tax, rate):", "def total(tax, items):"):
            self.assertWarns(self.swapping("shop.py", head, new), new[:-1], "till.py:8")
        self.assertSilent(self.swapping("shop.py", head, "def total(items, tax, rate=1):"))
        self.assertSilent(self.swapping("shop.py", head, "def total(items, tax, *more):"))
        mended = self.swapping(
            "till.py", "    return total(items, 2)  # total", "    total(1, 2, 3)"
        )
        self.assertSilent(self.swapping("shop.py", head, "def total(items, tax, rate):") + mended)

        head = "    def __init__(self, owner):"
        self.assertWarns(self.swapping("shop.py", head, head[:-2] + ", b):"), "fit", "till.py:5")
        head = "func Link(text string) string {"
        patch = self.swapping("shop.go", head, "func Link(n int, text string) string {")
        self.assertWarns(patch, "fit", "use.go:4")
        head = "export function link(text: string, mode?: number) {"
        patch = self.swapping("shop.ts", head, head.replace("?", ""))
        self.assertWarns(patch, "fit", "shop.ts:8", "use.ts:3")

    def test_a_rename_that_mends_the_users_gets_no_warning(self):
        self.assertSilent("*** rename total=amount Link=Href link=href\n")
        self.put("a.js", "export default function make() {}\n")
        self.put("b.js", 'import make from "./a";\nmake();\n')
        self.assertSilent("*** rename make=build a.js\n")

    def test_a_definition_that_became_a_variable_is_not_gone(self):
        self.assertSilent("*** shop.py\n@@ ::Cart.add\n+    add = abs\n")
        self.assertSilent("*** shop.py\n@@ ::total\n+if os:\n+    total = max\n")

    def test_a_move_leaves_importers_behind(self):
        move = "*** shop.py\n@@ move ::total to sums.py\n"
        self.assertWarns(move, "total: moved to sums.py", "till.py:1")
        old = "from shop import Cart, total"
        self.assertSilent(
            move + self.swapping("till.py", old, "from shop import Cart\nfrom sums import total")
        )
        self.assertSilent(move + "@@\n import os\n+from sums import total\n")

    def test_a_moved_file_leaves_importers_behind(self):
        move = "*** Begin Patch\n*** Update File: {}\n*** Move to: {}\n*** End Patch\n".format
        self.assertWarns(move("shop.py", "lib/store.py"), "shop.py: gone", "till.py:1")
        self.assertWarns(move("shop.ts", "lib/shop.ts"), "shop.ts: gone", "use.ts:1")
        self.assertSilent(move("shop.ts", "shop/index.tsx"))
        self.assertSilent(move("shop.py", "shop/__init__.py"))
        self.assertSilent(move("shop.go", "store.go"))
        self.put("lib/__init__.py", "")
        self.put("lib/json.py", "def dumps(): ...\n")
        self.assertSilent("*** Delete File: lib/json.py\n")

    def test_moved_rows_lack_their_imports(self):
        self.put("b.go", "package shop\n")
        self.put("A.java", "import a.List;\nclass A {\n  List f() { }\n  List g() { }\n}\n")
        self.put("B.java", "class B {\n  void h() { }\n}\n")
        for patch, hint in (
            ("*** shop.py\n@@ move ::dump to b.py\n", "import json"),
            ("*** shop.go\n@@ move ::Link to b.go\n", '"net/url"'),
            ("*** shop.ts\n@@ move ::link to b.ts\n", 'from "path"'),
            ("*** A.java\n@@ move ::f to after B.java::h\n", "import a.List;"),
        ):
            reply = self.ok(self.door.patch(patch, force=True))
            self.assertRegex(reply.text, f"not defined or imported .*{hint}")

    def test_the_anchors_of_a_warning_need_no_read(self):
        for door in (self.door, self.mcp()):
            self.put("shop.py", SHOP)
            self.put("till.py", TILL)
            reply = door.patch(
                self.swapping("shop.py", "def total(items, tax):", "def total(items, tax, c):")
            )
            tag = quoted_in(reply)["till.py:8"]
            fix = door.patch(f"*** till.py\n@@ 8@{tag}\n+    return total(items, 2, 3)\n")
            self.assertNotIn("--", self.ok(fix).text)
            self.assertFile("till.py", TILL.replace("2)  # total", "2, 3)"))

    def test_a_check_warns_alike_but_gives_no_anchor(self):
        reply = self.ok(self.door.patch("*** shop.py\n@@ ::total\n", force=True, check=True))
        self.assertIn("total: gone, but still used; at till.py:1, till.py:8", reply.text)
        self.assertNotIn("@", reply.text)
        self.assertFile("shop.py", SHOP)

    def test_an_old_word_in_new_rows(self):
        patch = "*** rename dump=save\n*** notes.md\n@@ end\n+Call dump.\n+Or save.\n"
        self.assertWarns(patch, "dump was not renamed", "notes.md:1")

    @needs_git
    def test_an_old_word_in_a_tracked_but_ignored_file(self):
        self.put(".gitignore", "built/\n")
        self.put("built/tracked.txt", "a\ndump\n")
        self.put("built/untracked.txt", "dump\n")
        for words in (["init", "-q"], ["add", "-f", "built/tracked.txt"]):
            subprocess.run(["git", *words], cwd=self.work, check=True, capture_output=True)
        self.assertWarns("*** rename dump=save\n", "dump was not renamed", "built/tracked.txt:2")

    def test_a_conflict_that_is_partly_resolved(self):
        self.put("a.txt", "a\n<<<<<<< ours\nb\n=======\nc\n>>>>>>> theirs\n")
        first = "*** a.txt\n@@\n-<<<<<<< ours\n-b\n-=======\n"
        self.assertWarns(first, "conflict markers remain", "a.txt:3")
        self.assertSilent(first + " c\n->>>>>>> theirs\n")
        self.assertSilent(self.swapping("a.txt", "b", "d"))

    def test_a_file_with_crlf_and_a_bom_is_warned_of_alike(self):
        self.put("shop.py", "\ufeff" + SHOP.rstrip().replace("\n", "\r\n"))
        self.assertWarns("*** shop.py\n@@\n-import os\n", "os: not", "shop.py:1", "shop.py:10")


class Syntax(InProcessProject):
    def warning(self, name, text, old, new):
        self.put(name, text)
        reply = self.ok(self.cli().edit(name, new, old=old))
        self.assertFile(name, text.replace(old, new))
        return "".join(re.findall(r"no longer parses, (line \d+)", reply.text))

    def test_an_edit_that_breaks_brackets_is_written_with_a_warning(self):
        for name, text, new in (
            ("a.ipynb", '{"cells": ["x"]}\n', 'a"b'),
            ("a.ts", "function f() {\n  x\n}\n", "if (a) {"),
            ("a.go", "func f() {\n\tx\n}\n", "}"),
            ("a.rs", "fn f() {\n    x\n}\n", "g("),
            ("a.java", "class A {\n  x }\n", "//"),
            ("a.vue", "<script>\nx\n</script>\n", "{"),
            ("a.c", "int f() {\n#if A\ng(1,\n#else\ng(2,\n#endif\nx);\n}\n", "{"),
        ):
            self.assertTrue(self.warning(name, text, "x", new), name)

    def test_a_bracket_in_a_literal_or_a_file_already_broken_gets_none(self):
        for name, text, new in (
            ("a.js", "function f() {\n  x\n}\n", '"{" + /[(]/ // }'),
            ("a.tsx", "const f = <p>x</p>\n", ":)"),
            ("a.rs", "fn f() {\n    x\n}\n", "'{'"),
            ("b.js", "function f() {\n  x\n", "{"),
            ("a.md", "x\n", "{"),
        ):
            self.assertFalse(self.warning(name, text, "x", new), name)

    def test_python_breaks_that_lie_beyond_the_edited_statement(self):
        inner = "def f():\n    n = 0\n    def g():\n        nonlocal n\n"
        self.assertEqual(self.warning("a.py", inner, "n = 0", "m = 0"), "line 4")
        newer = "match a:\n    case 1:\n        pass\nb = f(2)\n"
        self.assertEqual(self.warning("b.py", newer, "(2)", "(2"), "line 4")
        self.assertFalse(self.warning("c.py", "pass\n", "pass\n", newer))
        quoted = 'a = """\ndef f():\n    pass\ndef g(): pass\n"""\n'
        self.assertTrue(self.warning("d.py", quoted, "    pass", '    """Says so."""'))

    def test_configuration_files(self):
        toml = 'a = 1\n[b]\nc = "x"\nd = [1, {e = 2}]\n[[f]]\ng = 1\n[[f]]\ng = 2\n'
        yaml = "a: &base\n  b: 1\n  c: [x, 'y']\nd:\n- *base\n- e: |\n    it's: text\n  f: 2\n"
        commented = '{\n  // a comment\n  "a": [1,],\n  "b": "//"\n}\n'
        for name, text, old, new, line in (
            ("a.toml", toml, '"x"', "x", 3),
            ("a.toml", toml, '"x"', r'"C:\path"', 3),
            ("a.toml", toml, "d =", "c =", 4),
            ("a.toml", toml, "1, {", "1 {", 4),
            ("a.toml", toml, "g = 2", "[b]", 8),
            ("a.toml", toml, '"x"', '"""\n[b]\n"""', 0),
            ("a.yml", yaml, "  c:", "  b:", 3),
            ("a.yml", yaml, "  c:", "   c:", 3),
            ("a.yml", yaml, "  c:", " c:", 3),
            ("a.yml", yaml, "  c:", "\tc:", 3),
            ("a.yml", yaml, "b: 1", 'b: "1', 2),
            ("a.yml", yaml, " &base", "", 5),
            ("a.yml", yaml, "b: 1", "b: one\n    two's # c: d", 0),
            ("a.yml", yaml, "b: 1", "{{ if a }}\n  b: 1", 0),
            ("a.yml", yaml, "d:\n", "---\nz: &base 1\na:\n", 0),
            ("a.yml", yaml, "  b: 1", "  'it''s': 1", 0),
            ("a.yml", yaml, "b: 1", 'b:\n    !!map {"a": "*b"}', 0),
            ("a.yml", yaml, "b: 1", "b:\n    |\n   x", 0),
            ("a.json", commented, "],", "]", 4),
            ("a.json", commented, '"//"', "/* c */ 2,", 0),
            ("a.json", '{"a": 1}', "1", "1,", 1),
            ("tsconfig.json", '{"a": 1}', "1", "1, // c\n", 0),
        ):
            expected = f"line {line}" if line else ""
            self.assertEqual(self.warning(name, text, old, new), expected, (name, new))

    def test_files_too_many_to_check_are_counted_if_they_are_code(self):
        for suffix in ("py", "txt"):
            for number in range(25):
                self.put(f"{suffix}/{number}.{suffix}", "old = 1\n")
            reply = self.ok(self.cli().patch(f"*** rename old=new {suffix}\n"))
            self.assertEqual("5 files not checked" in reply.text, suffix == "py", reply.text)

    def test_a_go_file_made_by_a_move_needs_its_package(self):
        self.put("old.go", "package p\n\nfunc Alone() {}\n")
        reply = self.ok(self.cli().patch("*** old.go\n@@ move ::Alone to new.go\n"))
        self.assertIn("needs a `package` line", reply.text)

    def test_braces_are_judged_alone_where_parentheses_were_uneven(self):
        text = "#define X )\nint f() { g(X; }\nint h() {\n  x;\n}\n"
        self.assertEqual(self.warning("a.c", text, "  x;", "  if (x) {"), "line 3")

    def test_an_expression_too_deep_to_parse_can_still_be_edited(self):
        for terms in (49_000, 200_000):
            self.warning("deep.py", "x = a" + "+a" * terms + "\n", "x = ", "y = ")


class Shortcuts(unittest.TestCase):
    """To look only around the hunks finds all that a check of the whole file finds."""

    def slips(self, sources, trials):
        """Each is a path, its lines, its lines after one or two slips, and their hunks."""
        chance = random.Random(1)
        for _ in range(trials):
            path, old = chance.choice(sources)
            new, hunks = list(old), []
            for at in sorted(chance.sample(range(len(old)), chance.choice((1, 1, 2)))):
                row, other = old[at], chance.choice(old)
                choices = (
                    [],
                    [other],
                    [row, other],
                    [b"  " + row],
                    [row[4:] or row],
                    [row[:-2] + b"\n"],
                )
                rows = chance.choice(choices)
                start = at + len(new) - len(old)
                new[start : start + 1] = rows
                hunks.append((at, at + 1, start, start + len(rows)))
            yield path, *(Text(b"".join(lines), "utf-8") for lines in (old, new)), hunks

    def test_python(self):
        stdlib = Path(sysconfig.get_path("stdlib"))
        sources = [
            (name, (stdlib / name).read_bytes().splitlines(True)) for name in ("pty.py", "sched.py")
        ]
        own = [("shop.py", SHOP.encode().splitlines(True))]
        kinds = set()
        for path, old, new, hunks in [*self.slips(own, 150), *self.slips(sources, 80)]:
            found = [each.message for each in Revision(path, old, new, hunks).loose_ends()]
            whole = Revision(path, old, new, [(0, len(old.lines), 0, len(new.lines))])
            self.assertEqual(
                [each for each in found if "hides" not in each],  # needs an untouched use
                [each.message for each in whole.loose_ends()],
                hunks,
            )
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    ast.parse(new.body)
            except SyntaxError:
                self.assertIn("no longer parses", "".join(found), hunks)
            kinds.update(re.findall("parses|not defined|longer used", "".join(found)))
        self.assertEqual(len(kinds), 3)

    def test_brackets(self):
        path = next((ROOT / "dsh").glob("*.*js"))
        sources = [
            ("a.js", path.read_bytes().splitlines(True)),
            ("a.go", GO.encode().splitlines(True)),
        ]
        broken = 0
        for path, old, new, hunks in self.slips(sources, 120):
            revision = Revision(path, old, new, hunks)
            is_warned = any("parses" in each.message for each in revision.loose_ends())
            self.assertEqual(is_warned, bool(revision.after.scan.bracket_fault), hunks)
            broken += is_warned
        self.assertGreater(broken, 15)
