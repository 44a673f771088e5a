"""Finding code by name through both doors: explore, digest, and reading one symbol."""

import re

from tests.support import Reply, through_both_doors

SHAPES = '''\
import math


class Circle:
    @property
    def area(self):
        """Surface enclosed by the ring."""
        return math.pi * self.r**2


class Square:
    def area(self):
        return self.a**2


def parse_header_value(text):
    return text.split("; ")
'''
OVERLOADED = {
    "function.ts": (
        "export function pick(a: 1): 1;\n/** Or two. */\nexport function pick(a: 2): { b: 2 };\n"
        "export function pick(a) {\n  return a;\n}\n"
    ),
    "method.ts": (
        "class Box {\n  pick(a: 1): 1\n  pick(a: { get(): 2 }): 2\n"
        "  pick(a) {\n    return a\n  } }\n"
    ),
    "ambient.d.ts": "declare function pick(a: 1): 1;\ndeclare function pick(\n  a: 2\n): 2;\n",
    "typed.py": (
        "@overload\ndef pick(a: int): ...\n@typing.overload\ndef pick(a: str): ...\n"
        "def pick(a):\n    return a\n"
    ),
}


def by_file(reply):
    """An explore reply's sections, by path."""
    sections = re.split(r"^(\S+\.py):\d+", reply.text, flags=re.M)
    return [(path, Reply(text, False)) for path, text in zip(sections[1::2], sections[2::2])]


@through_both_doors
class Symbols:
    def test_a_rename_over_five_files_takes_two_calls(self):
        files = {
            f"pkg/use{n}.py": "from pkg.lib import load\n\nreload = 1\nload(load())\n"
            for n in range(4)
        }
        files["pkg/lib.py"] = "def load():\n    return 1\n"
        for name, text in files.items():
            self.put(name, text)
        found = by_file(self.door.explore("load"))
        self.assertEqual(found[0][0], "pkg/lib.py")
        edits = [
            {
                "path": path,
                "anchor": part.anchors[number],
                "content": re.sub(r"\bload\b", "fetch", text),
            }
            for path, part in found
            for number, text in part.lines.items()
        ]
        self.assertNotIn("hash only", self.ok(self.door.batch(".", edits)).text)
        for name, text in files.items():
            self.assertFile(name, re.sub(r"\bload\b", "fetch", text))
        self.ok(self.door.undo("pkg/use2.py"))
        for name, text in files.items():
            self.assertFile(name, text)

    def test_explore_understands_names_words_and_text(self):
        self.put("shapes.py", SHAPES)
        self.put("tests/test_shapes.py", "def parse_header_value():\n    pass\n")
        queries = {
            "parse_header_value": 16,
            "parse header value": 16,
            "ring surface enclosed": 6,
            "Square.area": 12,
        }
        for query, line in {**queries, 'split("; ")': 17}.items():
            self.assertTrue(self.door.explore(query).text.startswith(f"shapes.py:{line}"), query)
        self.assertIn("no match", self.ok(self.door.explore("zebra")).text)
        self.assertIn("exact name", self.door.explore("parseHeaderValue").text)
        self.refused(self.door.explore("area", root="absent"), "absent")

    def test_explore_names_the_next_call(self):
        self.put("shapes.py", SHAPES)
        self.assertEqual(list(self.door.follow(self.door.explore("Circle")).lines), [4, 5, 6, 7, 8])

    def test_uses_left_out_are_counted_and_can_be_fetched(self):
        self.put("a.py", "def load():\n    pass\n")
        for number in range(40):
            self.put(f"use{number}.py", "load()\n")
        reply = self.door.explore("load")
        self.assertIn(f"{41 - len(by_file(reply))} more uses", reply.text)
        self.assertEqual(len(by_file(self.door.follow(reply.row("more uses")))), 41)

    def test_digest_and_symbols(self):
        self.put("src/shapes.py", SHAPES)
        self.assertRegex(
            self.door.digest("src").text,
            r"(?s)src/shapes.py.*4-8 class Circle.*16-17 def parse_header_value",
        )
        self.assertEqual(
            list(self.door.read("src/shapes.py", symbol="Circle.area").lines), [5, 6, 7, 8]
        )
        self.refused(
            self.door.read("src/shapes.py", symbol="area"), "Circle.area 5-8", "Square.area 12-13"
        )
        self.refused(self.door.read("src/shapes.py", symbol="Sqare"), "Square")

    def test_overloads_are_one_function(self):
        for name, text in OVERLOADED.items():
            with self.subTest(name):
                self.put(name, text)
                whole = list(range(1 + text.startswith("class"), text.count("\n") + 1))
                self.assertEqual(list(self.ok(self.door.read(name, symbol="pick")).lines), whole)
                *found, follow = self.door.explore("pick").text.strip().split("\n")
                self.assertEqual(
                    sum(row.startswith(name) for row in found[: found.index("uses:")]), 1
                )
                self.assertEqual(list(self.door.follow(Reply(follow, False)).lines), whole)
                self.put(name, "")

    def test_neighbours_with_their_own_bodies_stay_ambiguous(self):
        for name, text in {
            "twice.py": "def pick(): ...\ndef pick(): ...\n",
            "twice.js": "function pick() {}\nfunction pick() {}\n",
            "apart.ts": "declare function pick(): 1; let a;\ndeclare function pick(): 2;\n",
        }.items():
            self.refused(
                self.door.read(self.put(name, text), symbol="pick"), "pick 1-1", "pick 2-2"
            )

    def test_a_symbol_is_found_in_a_folder(self):
        self.put("src/shapes.py", SHAPES)
        found = self.door.read(".", symbol="Square.area")
        self.assertEqual((found.text.split()[0], list(found.lines)), ("src/shapes.py", [12, 13]))
        self.put("src/copy.py", SHAPES)
        self.refused(self.door.read("src", symbol="Circle"), "src/copy.py:4", "src/shapes.py:4")

    def test_constants_and_either_separator_are_found_in_a_folder(self):
        self.put("src/shapes.py", SHAPES)
        self.put("src/limits.py", "import os\n\nMAX_SIDES = 12\nnames: list = [\n    1,\n]\n")
        self.put("src/net.js", "// Waiting.\n\nexport const TIMEOUT = 30;\n")
        self.put("src/lib.rs", "struct Pen;\nimpl Pen {\n    fn lift(&self) {}\n}\n")
        for symbol, numbers in {
            "MAX_SIDES": [3],
            "names": [4, 5, 6],
            "TIMEOUT": [3],
            "Square::area": [12, 13],
            "Pen::lift": [3],
        }.items():
            with self.subTest(symbol):
                self.assertEqual(list(self.ok(self.door.read(".", symbol=symbol)).lines), numbers)
