"""Scans in each language: names, bounds, doubts, literals and words."""

from __future__ import annotations

import ast
import io
import random
import re
import tokenize
import unittest
from pathlib import Path

from fstate_languages import Kind, find_words
from fstate_outline import MAX_CHARS, Definition, scan, supports
from tests.support import through_both_doors

PYTHON = '''\
import os
TEXT = """
def in_string(): pass
"""
@first(
    "a)",
)
# between
@second
class Shape(Base, metaclass=Meta):
    """A shape.

    It has an area.
    """
    async def area(
        self,  # the shape: any
        unit: str = "m:",
    ) -> dict[str, int]:
        def helper(): return 1
        table = [
1,
        ]
# def in_comment():
        return table + \\
    helper()
    # trailing

    def __len__(self): r"Raw\\n."
# Says hello,
# twice.
def _greet(key=lambda x: x):
    value = lambda: 1
if os:
    def guarded():
        'It\\'s here.'
'''

TYPESCRIPT = """\
import { type Thing } from "./thing";
const pattern = /[/{]function fake\\(/, half = total / 2 / 1;
const page = `class Fake { ${items.map((x) => { return `}${x}` })} }`;
/**
 * Keeps things.
 */
@Component({ name: "}" })
export class Store<K, V extends { id: K }> extends Base implements A, B {
  size = 0
  #hidden = (key: K) => key
  constructor(private items: Map<K, V>) {}
  private async *walk(
    from: K, // where to start
  ): AsyncIterable<{ key: K }> {
    const local = from;
    if (local) { visit(local); }
  }
  get length(): number { return 1 }
  [Symbol.iterator]() {}
  delete(key: K): void;
}
export interface Reader {
  name: string
  read(size?: number): string
}
export type Mode =
  | "a"
  | "b"
enum Colour { Red, Green }
namespace Outer.Inner {
  export const add = <T,>(a: T, b: T): T =>
    a + b
}
const handlers = { count: 1, open() {}, close: function () {}, map: (x) => x };
Store.prototype.clear = function () {};
export default function () {}
"""

GO = """\
package main

var raw = `
func fake() {
`

// List holds items.
type List[T any] struct {
\tnext *List[T]
}

type (
\tID = int
\treader interface {
\t\tRead() error
\t}
)

func (l *List[T]) Push(v T) interface{} {
\tbrace := '}'
\tfunc(x int) Result { return nil }(1)
\treturn brace
}

func external(a,
\tb int) int
"""

RUST = """\
#![allow(unused)]
/* outer /* inner */ fn fake() {} */
/// A point.
#[derive(Debug)]
pub struct Point<'a>(&'a str);
impl<'a> fmt::Display for Point<'a> {
    fn fmt(&self) -> Result<[u8; 2]> {
        let text = r#"} "fn fake() {"#;
        let brace = '}';
    }
}
impl<T: Fn() -> u8> Wrapper<T> where T: Copy {
    pub(crate) const fn new() {}
    fn hidden() {}
}
pub trait Draw {
    fn draw(&self);
}
macro_rules! square { () => {} }
"""

JAVA = '''\
@Entity(name = "}")
public class Account<T> extends Base {
    private final Lock lock = new Lock() { public void lock() {} };
    String text = """
        void fake() {
        """;
    Account(int id) { if (id > 0) { open(id); } else if (id < 0) { close(); } }
    @Override
    private <R> Map<R, T[]> load(int a) throws IOException {
        synchronized (this) { return null; }
    }
    enum Kind { A(1) {}, B(2); abstract int code(); }
    record Pair(int a, int b) {}
}
'''

CSHARP = """\
Console.WriteLine("start");
namespace Shop.Core
{
    #region Types
    /// Holds items.
    [Serializable]
    public sealed class Cart : Base
    {
        string path = @"c:\\"" { void Fake() {";
        public int Count { get; set; } = 0;
        public Cart() : base(1) { lock (path) { } }
        public T Find<T>(int id) where T : class => null;
    }
    public delegate void Changed(Cart cart);
}
"""

CPP = """\
#define OPEN { \\
    void fake() {
int prototype(void);
typedef struct { int x; } point;
typedef int (*callback)(void *);
static const char *
name_of(int id)
{
#ifdef FAST
    if (id) {
#else
    if (!id) {
#endif
        for_each(item) { use(R"x(})x"); }
    }
}
namespace geo {
template <typename T>
class API_EXPORT Box SEALED : public Base<T> {
    void hidden() {}
public:
    Box() : a(1), b{2} {}
    bool operator<(const Box &other) const noexcept { return a < other.a; }
};
}
Box<int>::~Box() {}
"""

RUBY = """\
module Shop
  # A cart.
  class Cart < Base
    TEXT = <<~SQL
  def fake
    SQL
    def self.build(a,
                   b = "#{a["x"]}")
      items.each do |item|
      end
    rescue Error
      nil
    end
    def empty? = items.none?
    def size; 1; end
  private
    def []=(key, value)
    end
  end
end
"""

PHP = """\
<p>It's function fake() {</p>
<?php
use function Other\\imported;
#[Route('/')]
final class Page {
    private static function &load(int $id): ?array {
        return <<<HTML
        } function fake() {
        HTML;
    }
    abstract public function show();
}
function helper() { $f = function () {}; }
"""

SHELL = """\
#!/bin/sh
# Builds it.
build() {
  case $1 in
    a) echo "${#1} }" ;;
  esac
  cat <<-'END'
fake() {
\tEND
  echo $((1<<n)) it\\'s
}
function _clean-up
{
  :
}
"""

MARKDOWN = """\
---
# front matter
---
# Title #

````md
```
# fenced
```
````

## C#
text

Second
======
#hashtag
"""

JSON = """\
{
  // What to run.
  "scripts": {
    "test:all": "a }",
    "inline": {"x": 1}
  },
  "items": [
    {
      "id": 1
    }
  ],
  "./lib.js": true
}
"""

YAML = """\
on: push
jobs:
  # Builds it.
  build:
    steps:
    - name: one
      run: |
        fake: 1
        # text

    - uses: two
  "quoted key": [1,
    2]
url: http://x
"""

TOML = '''\
name = "a"
# The linter.
[tool.ruff]
select = [
  "E",
]
text = """
[fake]
"""

[tool.ruff.lint]
a.b = 1
[[bin]]
path = "one"
[[bin]]
path = "two"
'''

VUE = """\
<template><p>It's {{ a }} /*</p></template>
<script setup lang="ts" generic="T extends A<B>">
const count = ref(0)
function add() {
  count.value++
}
</script>
<style>a { b: c }</style>
"""

TWO_IMPLS = """\
struct V;
impl Display for V {
    fn fmt(&self) { 1 }
}
impl std::fmt::Debug for V {
    fn fmt(&self) { 2 }
}
impl From<u8> for V {
    fn from(a: u8) {}
}
impl From<&str> for V {
    fn from(a: &str) {}
}
"""

SAMPLES = {
    "a.py": PYTHON,
    "a.ts": TYPESCRIPT,
    "a.go": GO,
    "a.rs": RUST,
    "a.java": JAVA,
    "a.cs": CSHARP,
    "a.cpp": CPP,
    "a.rb": RUBY,
    "a.php": PHP,
    "a.sh": SHELL,
    "a.md": MARKDOWN,
    "a.vue": VUE,
    "a.json": JSON,
    "a.yml": YAML,
    "a.toml": TOML,
}


def outline(path: str, text: str) -> list[Definition]:
    return scan(path, text).outline


def ranges(path: str, text: str) -> str:
    return ", ".join(f"{d.qualified} {d.start}-{d.end}" for d in outline(path, text))


def places(path: str, text: str) -> str:
    """Each place with its comment. A star marks one that shares its lines."""
    rows = []
    for place in scan(path, text).definitions:
        star = "*" if place.shares_lines else ""
        rows.append(f"{place.qualified} {place.top}-{place.end}{star}")
    return ", ".join(rows)


def named(path: str, text: str, name: str) -> list[tuple[int, int]]:
    return [(place.top, place.end) for place in scan(path, text).find(name)]


def fields(path: str, text: str) -> list[object]:
    found = scan(path, text)
    names = "qualified signature doc top start head line body end docstring private shares_lines"
    rows = [[getattr(d, name) for name in names.split()] for d in found.definitions]
    return [rows, found.masked, found.string_lines, found.text_blocks]


def lines(text: str) -> str:
    """A text whose lines are written with "|" between them. A real bar is "¦"."""
    return text.replace("|", "\n").replace("¦", "|") + "\n"


def sure(path: str, text: str) -> str:
    """Each place with its lines; or with a question mark and the line that its doubt names."""
    found = scan(path, lines(text))
    rows = []
    for d in found.definitions:
        doubt = re.search(r"line (\d+)", found.doubt(d))
        rows.append(f"{d.qualified} ?{doubt[1]}" if doubt else f"{d.qualified} {d.top}-{d.end}")
    return ", ".join(rows)


def conflict(ours: str, theirs: str, base: str = "") -> str:
    base = base and f"¦¦¦¦¦¦¦ base|{base}|"
    return f"<<<<<<< HEAD|{ours}|{base}=======|{theirs}|>>>>>>> topic"


class LanguageTest(unittest.TestCase):
    def check(self, path: str, expected: str, private: str = "") -> dict[str, Definition]:
        found = outline(path, SAMPLES[path])
        self.assertEqual(ranges(path, SAMPLES[path]).split(", "), expected.split(", "))
        self.assertEqual([d.name for d in found if d.private], private.split())
        return {d.name: d for d in found}

    def test_python(self) -> None:
        found = self.check(
            "a.py",
            "Shape 5-28, Shape.area 15-25, Shape.area.helper 19-19, Shape.__len__ 28-28, "
            "_greet 31-32, guarded 34-35",
            private="_greet",
        )
        self.assertEqual(
            (found["Shape"].line, found["helper"].depth, found["guarded"].depth), (10, 2, 0)
        )
        self.assertEqual(
            found["area"].signature, 'async def area(self, unit: str = "m:") -> dict[str, int]'
        )
        self.assertEqual(found["_greet"].signature, "def _greet(key=lambda x: x)")
        docs = [found[name].doc for name in ("Shape", "area", "__len__", "_greet", "guarded")]
        self.assertEqual(
            docs,
            ["A shape.\n\nIt has an area.", "", "Raw\\n.", "Says hello,\ntwice.", "It's here."],
        )

    def test_python_agrees_with_ast_and_tokenize(self) -> None:
        for text in (PYTHON, *(Path(m).read_text("utf-8") for m in (__file__, random.__file__))):
            expected = []
            docstrings = set()
            nodes = [(ast.parse(text), "")]
            for node, owner in nodes:
                if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                    start = min(each.lineno for each in (node, *node.decorator_list))
                    expected.append((start, node.lineno, node.end_lineno, node.name, owner))
                    owner = f"{owner}.{node.name}".lstrip(".")
                if isinstance(node, (ast.Module, ast.FunctionDef, ast.ClassDef)):
                    if ast.get_docstring(node):
                        docstrings.update(range(node.body[0].lineno, node.body[0].end_lineno))
                nodes += [(child, owner) for child in ast.iter_child_nodes(node)]
            found = [(d.start, d.head, d.end, d.name, d.owner) for d in outline("a.py", text)]
            self.assertEqual(found, sorted(expected))
            tokens = tokenize.generate_tokens(io.StringIO(text).readline)
            inside = {index for each in tokens for index in range(each.start[0], each.end[0])}
            self.assertEqual(scan("a.py", text).string_lines, inside - docstrings)

    def test_python_that_does_not_parse(self) -> None:
        text = (
            "class A:\n    def open(self, x:\n        pass\n    def b(self):\n        f('\n\n"
            "def c():\n    pass\n"
        )
        self.assertEqual(ranges("a.py", text), "A 1-5, A.open 2-3, A.b 4-5, c 7-8")

    def test_typescript(self) -> None:
        found = self.check(
            "a.ts",
            "Store 7-21, Store.#hidden 10-10, Store.constructor 11-11, Store.walk 12-17, "
            "Store.length 18-18, "
            "Store.[Symbol.iterator] 19-19, Store.delete 20-20, Reader 22-25, Reader.read 24-24, "
            "Mode 26-28, "
            "Colour 29-29, Outer.Inner 30-33, Outer.Inner.add 31-32, open 34-34, close 34-34, "
            "Store.clear 35-35, "
            "default 36-36",
            private="#hidden walk",
        )
        self.assertEqual((found["Store"].line, found["Store"].doc), (8, "Keeps things."))
        self.assertEqual(
            found["walk"].signature, "private async *walk(from: K): AsyncIterable<{ key: K }>"
        )
        self.assertEqual(found["add"].signature, "export const add = <T,>(a: T, b: T): T =>")

    def test_jsx_text_is_not_a_string_or_regex(self) -> None:
        text = "function A() {\n  return <p>It's {a ? 'x' : <B c={1} />}</p>\n}\nfunction C() {}\n"
        self.assertEqual(ranges("a.tsx", text), "A 1-3, C 4-4")

    def test_a_semicolon_that_guards_the_next_line_is_not_the_end(self) -> None:
        self.assertEqual(ranges("a.ts", "const a = () => 1\n\n;[1].map(a)\n"), "a 1-1")

    def test_an_anonymous_enum_is_not_part_of_the_function_above(self) -> None:
        self.assertEqual(ranges("a.c", "void a() {}\nenum { B };\n"), "a 1-1")

    def test_a_quote_in_a_ruby_regex_opens_no_string(self) -> None:
        self.assertEqual(
            ranges("a.rb", "def a\n  1 if /'/\nend\ndef b\n  'x'\nend\n"), "a 1-3, b 4-6"
        )

    def test_minified_javascript(self) -> None:
        text = "function a(){return/x/}class B{c(){}*d(){}}var e=1,f=x=>x;"
        self.assertEqual(ranges("a.js", text), "a 1-1, B 1-1, B.c 1-1, B.d 1-1, f 1-1")

    def test_go(self) -> None:
        found = self.check(
            "a.go",
            "List 8-10, ID 13-13, reader 14-16, List.Push 19-23, external 25-26",
            private="reader external",
        )
        self.assertEqual(found["Push"].signature, "func (l *List[T]) Push(v T) interface{}")
        self.assertEqual(
            (found["List"].doc, found["Push"].depth, found["ID"].depth), ("List holds items.", 0, 0)
        )

    def test_rust(self) -> None:
        found = self.check(
            "a.rs",
            "Point 4-5, impl fmt::Display for Point<'a> 6-11, Point.fmt 7-10, "
            "impl Wrapper<T> 12-15, Wrapper.new 13-13, Wrapper.hidden 14-14, Draw 16-18, "
            "Draw.draw 17-17, square 19-19",
            private="hidden",
        )
        self.assertEqual(found["fmt"].signature, "fn fmt(&self) -> Result<[u8; 2]>")
        self.assertTrue(found["Point"].doc.endswith("\nA point."))

    def test_java(self) -> None:
        found = self.check(
            "a.java",
            "Account 1-14, Account.lock.lock 3-3, Account.Account 7-7, Account.load 8-11, "
            "Account.Kind 12-12, "
            "Account.Kind.code 12-12, Account.Pair 13-13",
            private="load",
        )
        self.assertEqual(
            found["load"].signature, "private <R> Map<R, T[]> load(int a) throws IOException"
        )

    def test_csharp(self) -> None:
        found = self.check(
            "a.cs",
            "Shop.Core 2-15, Shop.Core.Cart 6-13, Shop.Core.Cart.Count 10-10, "
            "Shop.Core.Cart.Cart 11-11, "
            "Shop.Core.Cart.Find 12-12, Shop.Core.Changed 14-14",
        )
        self.assertEqual(found["Count"].signature, "public int Count")
        self.assertEqual(outline("a.cs", CSHARP)[1].doc, "Holds items.")

    def test_c_and_cpp(self) -> None:
        found = self.check(
            "a.cpp",
            "point 4-4, callback 5-5, name_of 6-16, geo 17-25, geo.Box 18-24, "
            "geo.Box.hidden 20-20, "
            "geo.Box.Box 22-22, geo.Box.operator< 23-23, Box.~Box 26-26",
            private="name_of hidden",
        )
        self.assertEqual(
            (found["name_of"].line, found["name_of"].signature),
            (7, "static const char * name_of(int id)"),
        )
        self.assertEqual(found["Box"].signature, "Box()")

    def test_ruby(self) -> None:
        found = self.check(
            "a.rb",
            "Shop 1-20, Shop.Cart 3-19, Shop.Cart.build 7-13, Shop.Cart.empty? 14-14, "
            "Shop.Cart.size 15-15, "
            "Shop.Cart.[]= 17-18",
            private="[]=",
        )
        self.assertEqual((found["Cart"].doc, found["size"].signature), ("A cart.", "def size"))

    def test_php(self) -> None:
        self.check(
            "a.php", "Page 4-12, Page.load 6-10, Page.show 11-11, helper 13-13", private="load"
        )

    def test_shell(self) -> None:
        found = self.check("a.sh", "build 3-11, _clean-up 12-15", private="_clean-up")
        self.assertEqual((found["build"].signature, found["build"].doc), ("build()", "Builds it."))

    def test_markdown(self) -> None:
        found = self.check("a.md", "Title 4-13, Title.C# 12-13, Second 15-17")
        self.assertEqual((found["C#"].signature, found["C#"].depth), ("## C#", 1))


class JavaScriptTest(unittest.TestCase):
    def test_jsx_text_hides_nothing_after_it(self) -> None:
        for element in (
            "<p>image/*</p>",
            "<a>see https://x {y}</a>",
            "<>a ` b</>",
            "<p>:) or (a</p>",
            '<p title="\\\\">it\'s "x</p>',
            "a && <p {...b}>{/* c */}/*{`${d}`}</p>",
            "<ul>{a.map(x => <li key={x}>// {x}</li>)}</ul>",
            "<List<string> head=<b>/*</b>>/*</List>",
            "<p>{open ? (<b />) : (<i />)}</p>",
        ):
            text = f"function A() {{\n  return {element}}}\nfunction B() {{\n  /* c */\n}}\n"
            for path in ("a.js", "a.jsx", "a.tsx"):
                self.assertEqual(ranges(path, text), "A 1-2, B 3-5", element)

    def test_type_parameters_are_not_jsx(self) -> None:
        text = "const a = <T,>(x: T) => <p>/*</p>\ntype B = <T>(x: T) => T\nfunction c() {}\n"
        self.assertEqual(ranges("a.tsx", text), "a 1-1, B 2-2, c 3-3")

    def test_a_wrapped_function_is_a_definition(self) -> None:
        for value in (
            "memo(() => {\n})",
            "React.memo<P>(function F(p) {\n}, same)",
            "memo(forwardRef((p, ref) => (\n<p />)))",
            "connect(a, b)(async (p) => {\n}) as G",
        ):
            self.assertEqual(ranges("a.tsx", f"export const F = {value};\n"), "F 1-2", value)

    def test_a_call_that_gives_data_is_only_a_variable(self) -> None:
        text = "const ids = rows.map((row) => {\n});\n"
        self.assertEqual(ranges("a.js", text), "")
        self.assertEqual(places("a.js", text), "ids 1-2")

    def test_tests_hooks_and_routes_are_definitions(self) -> None:
        text = (
            'describe("cart", () => {\n'
            "  beforeEach(() => {});\n"
            '  it("adds", async () => {\n  });\n'
            "  test.each([1])('reads a.json', function () {}, 100);\n"
            '  it("is still to do");\n'
            "});\n"
            'app.get("/cart", auth, (request) => {});\n'
        )
        self.assertEqual(
            ranges("a.js", text),
            "cart 1-7, cart.beforeEach 2-2, cart.adds 3-4, cart.reads a.json 5-5, get./cart 8-8",
        )
        for name in ("adds", "cart::adds", 'cart."adds"'):
            self.assertEqual(named("a.js", text, name), [(3, 4)], name)
        self.assertEqual(named("a.js", text, "json"), [])

    def test_only_the_scripts_of_a_component_are_code(self) -> None:
        for path in ("a.vue", "a.svelte", "a.html"):
            self.assertEqual(places(path, VUE), "count 3-3, add 4-6")
        two = "<script>\nfunction a() {}\n</script>\n{#if a}{/if}\n<script>\nlet b\n</script>\n"
        self.assertEqual(places("a.svelte", two), "a 2-2, b 6-6")

    def test_a_key_may_be_spelled_like_a_label(self) -> None:
        self.assertEqual(ranges("a.js", "x = {\n  default: async () => {\n  },\n}"), "default 2-3")


class DirectiveTest(unittest.TestCase):
    def test_branches_that_repeat_a_brace_count_once(self) -> None:
        for body in (
            "#ifdef A|if (a) {|#endif|#ifndef A|if (b) {|#endif|}",
            "#if A|if (a) {|#elif B|if (b) {|#else|{|#endif|}",
            "#if defined(A)|if (a) {|#endif|{ x(); }|#if !defined(A)|if (b) {|#endif|}",
            "#if V > 2|if (a) {|#endif|x();|#if V <= 2|if (b) {|#endif|}",
            "#ifdef A|if (a) {|#endif|x();|#ifdef A|}|#endif",
            "if (a) {|#ifdef A|}|#else|}|#endif",
            "#ifdef A|#ifdef B|if (a) {|#else|if (c) {|#endif|#else|if (b) {|#endif|}",
            "#ifdef A|if (a &&|#else|if (b &&|#endif|c) {|}",
            "#if 0|if (a) { don't|#endif",
        ):
            text = f"int f() {{|{body}|}}|int g() {{}}|".replace("|", "\n")
            last = text.count("\n")
            for path in ("a.c", "a.cpp"):
                self.assertEqual(ranges(path, text), f"f 1-{last - 1}, g {last}-{last}", body)

    def test_csharp_has_them_too(self) -> None:
        text = "class A {|void F() {|#if X|if (a) {|#else|if (b) {|#endif|}|}|void G() {}|}"
        self.assertEqual(ranges("a.cs", text.replace("|", "\n")), "A 1-11, A.F 2-9, A.G 10-10")


class PlaceTest(unittest.TestCase):
    def test_variables(self) -> None:
        for path, text, expected in (
            ("a.py", "# Doc.\nA = (\n1)\nb, c = 1, 2\nf(d=1)\n", "A 1-3, b 4-4*, c 4-4*"),
            ("a.py", "class A:\n  x: int\n  def f(s):\n    y = 1\n", "A 1-4, A.x 2-2, A.f 3-4"),
            ("a.ts", "export const A = {\n};\nlet b = 1,\n  c;\n", "A 1-2, b 3-3*, c 4-4*"),
            ("a.go", "const (\n\t// Doc.\n\tA = iota\n)\nvar b = T{\n}\n", "A 2-3, b 5-6"),
            ("a.rs", "pub const A: T = T {\n};\nstatic mut B: u8 = 1;\n", "A 1-2, B 3-3"),
            ("a.java", "class A {\n  @X\n  static int B = 1;\n}\n", "A 1-4, A.B 2-3"),
            (
                "a.c",
                "#define A \\\n  1\nstatic int b[] = {\n};\nint c(void);\n",
                "A 1-2, b 3-4, c 5-5",
            ),
            ("a.rb", "A = [\n].freeze\n", "A 1-2"),
            ("a.php", "<?php\nconst A = 1;\ndefine('B', 2);\n", "A 2-2, B 3-3"),
            ("a.sh", 'export A="a\nb"\nB=1 make\n', "A 1-2"),
        ):
            self.assertEqual(places(path, text), expected)

    def test_the_comment_directly_above_belongs_to_it(self) -> None:
        for path, text, expected in (
            ("a.py", "#!/bin/python\n# Doc.\n@a\ndef f(): pass\n", "f 2-4"),
            ("a.py", "# -*- coding: utf-8 -*-\ndef f(): pass\n", "f 2-2"),
            ("a.py", "# Licence.\n\ndef f(): pass\n", "f 3-3"),
            ("a.py", "if a:\n    b()\n    # Of b.\ndef f(): pass\n", "f 4-4"),
            ("a.sh", "#!/bin/sh\nf() { :; }\n", "f 2-2"),
            ("a.js", "#!/bin/node\nfunction f() {}\n", "f 2-2"),
            ("a.js", "/* Doc,\n\n*/\nfunction f() {}\n", "f 1-4"),
            ("a.js", "a(); /* Of\na. */\nfunction f() {}\n", "f 3-3"),
            ("a.rs", "//! The crate.\n/// Doc.\n#[test]\nfn f() {}\n", "f 2-4"),
        ):
            self.assertEqual(places(path, text), expected, text)

    def test_a_place_never_holds_half_a_comment(self) -> None:
        self.assertEqual(places("a.js", "/* Doc\n*/ function f() {}\n"), "f 1-2")
        self.assertEqual(places("a.js", "a(); /*\n*/ function f() {}\n"), "f 2-2*")
        self.assertEqual(places("a.js", "function f() {} /*\n*/\n"), "f 1-1*")

    def test_the_ranges_that_can_be_folded(self) -> None:
        (found,) = scan("a.py", 'def f(\n):\n    # c\n    """a\n    b"""\n    return 1\n').find("f")
        self.assertEqual((found.body, found.docstring, found.end), (3, (4, 5), 6))
        (found,) = scan("a.ts", "/**\n * Doc.\n */\nfunction f()\n{\n  a();\n}\n").find("f")
        self.assertEqual((found.top, found.start, found.body, found.docstring), (1, 4, 6, None))

    def test_json_keys(self) -> None:
        self.assertEqual(
            places("a.json", JSON),
            "scripts 2-6, scripts.test:all 4-4, scripts.inline 5-5, scripts.inline.x 5-5*, "
            "items 7-11, items.0 8-10, items.0.id 9-9, ./lib.js 12-12",
        )
        self.assertEqual(named("a.json", JSON, "items[0].id"), [(9, 9)])

    def test_yaml_keys(self) -> None:
        self.assertEqual(
            places("a.yml", YAML).replace("jobs.build.steps.", ""),
            "on 1-1, jobs 2-13, jobs.build 3-11, jobs.build.steps 5-11, 0 6-9, 0.name 6-6*, "
            "0.run 7-9, 1 11-11, 1.uses 11-11*, jobs.quoted key 12-13, url 14-14",
        )

    def test_toml_keys(self) -> None:
        self.assertEqual(
            places("a.toml", TOML),
            "name 1-1, tool.ruff 2-12, tool.ruff.select 4-6, tool.ruff.text 7-9, "
            "tool.ruff.lint 11-12, tool.ruff.lint.a.b 12-12, "
            "bin.0 13-14, bin.0.path 14-14, bin.1 15-16, bin.1.path 16-16",
        )
        self.assertEqual(named("a.toml", TOML, "bin[1]"), [(15, 16)])

    def test_headings(self) -> None:
        text = "# A\n## Use\n### `a.json` files\ntext\n\n# B\n## Use\n"
        self.assertEqual(named("a.md", text, "Use"), [(2, 4), (7, 7)])
        self.assertEqual(named("a.md", text, "B::Use"), [(7, 7)])
        self.assertEqual(named("a.md", text, "# B"), [(6, 7)])
        self.assertEqual(named("a.md", text, "a.json files"), [(3, 4)])
        self.assertEqual(places("a.rst", "Top\n===\n\nUse\n---\nx\n"), "Top 1-6, Top.Use 4-6")

    def test_every_separator_means_the_same(self) -> None:
        for name in ("Shape.area", "Shape::area", "Shape#area", "area", "Shape.area()"):
            self.assertEqual(named("a.py", PYTHON, name), [(15, 25)], name)

    def test_a_whole_name_wins_over_a_members(self) -> None:
        text = "class A:\n    def f(self): pass\ndef f(): pass\n"
        self.assertEqual(named("a.py", text, "f"), [(3, 3)])

    def test_each_of_a_rust_types_methods_can_be_named_by_its_trait(self) -> None:
        for name, expected in {
            "V::fmt": [(3, 3), (6, 6)],
            "Display::fmt": [(3, 3)],
            "V.Debug.fmt": [(6, 6)],
            "<V as std::fmt::Debug>::fmt": [(6, 6)],
            "From<&str>::from": [(12, 12)],
            "impl Display for V": [(2, 4)],
            "V": [(1, 1)],
        }.items():
            self.assertEqual(named("a.rs", TWO_IMPLS, name), expected, name)

    def test_c_has_second_names(self) -> None:
        text = "typedef struct tag {\n} name;\nTEST(Cart, Adds) {}\nTEST(Cart, Sums) {}\n"
        self.assertEqual(named("a.cc", text, "tag"), [(1, 2)])
        self.assertEqual(places("a.cc", text), "name 1-2, Cart.Adds 3-3, Cart.Sums 4-4")

    def test_the_nearest_name_comes_first(self) -> None:
        two = "class A:\n    def run(self): pass\nclass B:\n    def run(self): pass\n"
        for path, text, name, expected in (
            ("a.py", two, "B.runn", "B.run"),
            ("a.py", PYTHON, "shape", "Shape"),
            ("a.md", "# Install it on a server\n", "install", "Install it on a server"),
            ("a.toml", "[tool.ruff]\n", "tool", "tool.ruff"),
        ):
            self.assertEqual(named(path, text, name), [])
            self.assertEqual(scan(path, text).nearest(name)[0].qualified, expected)
        self.assertEqual(scan("a.py", two).nearest("zebra"), [])


class BoundsTest(unittest.TestCase):
    def check(self, *cases: tuple[str, str, str]) -> None:
        for path, text, expected in cases:
            with self.subTest(path=path, text=text):
                self.assertEqual(sure(path, text), expected)

    def test_a_conflict_inside_a_definition_leaves_it_whole(self) -> None:
        opens = conflict("  if (a) {", "  if (b) {")
        self.check(
            ("a.js", f"function a() {{|{opens}|  }}|}}|function b() {{}}", "a 1-8, b 9-9"),
            ("a.php", f"<?php function a() {{|{opens}|  }}|}}|function b() {{}}", "a 1-8, b 9-9"),
            ("a.py", f"def a():|{conflict('  x', '  y', '  z')}||def b(): 1", "a 1-8, b 10-10"),
            ("a.rb", f"def a|{conflict('  if x', '  if y')}|  end|end|def b|end", "a 1-8, b 9-10"),
            ("a.sh", f"a() {{|{conflict('  x', '  y')}|}}|b() {{ :; }}", "a 1-7, b 8-8"),
            ("a.yml", f"a:|{conflict('  - 1', '')}|b: 2", "a 1-6, a.0 3-3, b 7-7"),
            ("a.md", f"A|=======|{conflict('x', 'y')}|# B", "A 1-7, B 8-8"),
            ("a.py", 'def a():|  """|' + conflict('x"""', 'y"""') + "|def b(): 1", "a 1-7, b 8-8"),
        )

    def test_a_conflict_that_moves_a_bound_leaves_only_that_definition_unsure(self) -> None:
        splits = conflict("}|function n() {", "  x()")
        self.check(
            ("a.js", f"function a() {{|{splits}|}}|function b() {{}}", "a ?2, n ?2, b 9-9"),
            ("a.py", f"def a():|  x|{conflict('  y', 'n = 1')}|b = 2", "a ?3, n 6-6, b 8-8"),
            ("a.py", f"a = 1|{conflict('@x', '@y')}|def b(): 1|c = 1", "a 1-1, b ?2, c 8-8"),
            ("a.go", f"{conflict('func a(x) {', 'func a(y) {')}|}}|var b", "a ?1, a ?1, b 7-7"),
            ("a.py", "def a():|  x|=======|  y|>>>>>>> t||def b(): 1", "a ?3, b 7-7"),
        )

    def test_markers_in_a_string_or_a_fence_are_no_conflict(self) -> None:
        markers = conflict("x", "y")
        for path, text in (
            ("a.py", f"a = '{2 * chr(39)}|{markers}|'{2 * chr(39)}"),
            ("a.go", f"var a = `|{markers}|`"),
            ("a.md", f"a|=======|```|{markers}|```"),
            ("a.rst", "Example|=======||x"),
        ):
            found = scan(path, lines(text))
            self.assertEqual((found.conflicts, found.stray_markers), ([], []), path)
        self.assertEqual(scan("a.txt", lines(conflict("x", "y", "z"))).conflicts, [(1, 3, 5, 7)])

    def test_a_sure_definition_has_the_bounds_that_it_had_before_a_conflict(self) -> None:
        """Wrap a line in a conflict with any other line, and compare with the clean file."""
        chance = random.Random(7)
        judged = 0
        for _ in range(400):
            path, text = chance.choice(list(SAMPLES.items()))
            rows = text.splitlines()
            at = chance.randrange(len(rows))
            block = ["<<<<<<< a", rows[at], "=======", chance.choice(rows), ">>>>>>> b"]
            found = scan(path, "\n".join([*rows[:at], *block, *rows[at + 1 :], ""]))
            if not found.conflicts:
                continue
            clean = {(d.name, d.line): d for d in scan(path, text).definitions}
            for d in found.definitions:
                if not found.doubt(d) and not at < d.line <= at + 5:
                    top, line, end = (n if n <= at else n - 4 for n in (d.top, d.line, d.end))
                    before = clean[d.name, line]
                    self.assertEqual(top, before.top, (path, block, d))
                    is_grown = d.end == at + 5 and before.end <= at + 1  # by the other side
                    self.assertTrue(end == before.end or is_grown, (path, block, d))
                    judged += 1
        self.assertGreater(judged, 1000)

    def test_an_unpaired_bracket_or_quote(self) -> None:
        self.check(
            (
                "a.java",
                "class A {|  void e() {|  }|  void f() {|    if (x) {|  }|}",
                "A ?1, A.e 2-3, A.f ?1",
            ),
            ("a.go", "func e() {|}|func f() {|\t}|\tb()|}|func g() {|}", "e 1-2, f ?6, g 7-8"),
            ("a.go", "func e() {|}|func f() {|\ta := `|}|var g = ``", "e 1-2, f ?4"),
            ("a.py", "def f():|    g(||X = 1|def g(): 1", "f ?2, g 5-5"),
            ("a.py", 'e = 1|def f():|  """|def g():|  """|x|"""', "e 1-1, f ?7"),
            ("a.js", "const a = 'x|y';|function b() {}", "a ?1, b 3-3"),
            ("a.rs", 'fn e() {}|fn f() {|  "|}', "e 1-1, f ?3"),
            ("a.sh", "e() { :; }|f() {|  cat <<END|  END|}", "e 1-1, f ?3"),
            ("a.rb", "def a|  x| end|def b|end", "a ?1, b 4-5"),
            ("a.json", '{|  "a": [|    1,|  "b": 2|}', "a ?2, a.b 4-4"),
            ("a.json", '{|  "a": 1|  "b": 2,|  "c": 3|}', "a ?3, c 4-4"),
            ("a.yml", 'a: 1|b: "x|c: "y"|d: [1,|e: 2', "a 1-1, b ?2, d ?4, d.e ?5"),
            ("a.toml", "a = 1|b = [1,|[c]", "a 1-1, b ?2"),
            ("a.md", "# A|# B|```|# C", "A 1-1, B ?2"),
            ("a.cs", "class A {|#if X|[T]|#endif|void F() {}|}", "A 1-6, A.F ?4"),
        )

    def test_a_template_line(self) -> None:
        helm = "a:|  b: 1|{{- if .x }}|  c: 2|{{- end }}|d:|  {{- toYaml .d }}|e: {{ .e }}"
        self.check(
            ("a.yml", helm, "a ?3, a.b 2-2, a.c 4-4, d ?7, e 8-8"),
            ("a.yml", "a: ¦|  {% if x %}|b: 1", "a 1-2, b 3-3"),
            ("a.toml", "[a]|{% if x %}|b = 1|{% endif %}|[c]", "a ?2, a.b 3-3, c 5-5"),
            ("a.py", "def a():|  x|{% if y %}|  y|{% endif %}|def b(): 1", "a ?3, b 6-6"),
        )

    def test_a_licence_or_a_first_line_directive_is_the_files(self) -> None:
        for path, header in (
            ("a.js", "// Copyright 2026 Example Ltd|// SPDX-License-Identifier: MIT"),
            ("a.js", "/*| * Licensed under the Apache License.| */"),
            ("a.js", "/*! lib v1 */"),
            ("a.js", "// @flow"),
            ("a.ts", "// @ts-nocheck"),
            ("a.ts", "/** @jsx h */"),
            ("a.ts", "/* eslint-disable */"),
            ("a.go", "//go:build linux"),
            ("a.py", "#!/bin/python|# (c) 2020 Ann|# Author: Ann|#"),
            ("a.yml", "#cloud-config"),
            ("a.yml", "# syntax=docker/dockerfile:1"),
        ):
            code, mark = {"py": ("a = 1", "#"), "yml": ("a: 1", "#")}.get(path[2:], ("var a", "//"))
            top = header.count("|") + 2
            self.check(
                (path, f"{header}|{code}", f"a {top}-{top}"),
                (path, f"{header}|{mark} What it is.|{code}", f"a {top}-{top + 1}"),
            )
        self.check(
            ("a.py", "# Permission is hereby granted|# to anyone.|a = 1", "a 3-3"),
            ("a.js", "// Returns the copyright line.|var a", "a 1-2"),
            ("a.js", "/** @deprecated */|var a", "a 1-2"),
            ("a.js", "var a|// Copyright 2020 Ann, who wrote b.|var b", "a 1-1, b 2-3"),
        )

    def test_what_goes_with_a_definition(self) -> None:
        self.check(
            ("a.py", "def a():|  x||  # Of x.|# Of b.|b = 1  # and|       # so on", "a 1-4, b 5-7"),
            ("a.yml", "a:|  b: 1|  # c: 2|? k|: v|---|d: 1", "a 1-3, a.b 2-2, d 7-7"),
            ("a.yml", "a: >|    x|  # Of a.|b: ¦+|  y||c: 1", "a 1-3, b ?4, c 7-7"),
            ("a.toml", "[a]|# x = 1||# Of b.|[b]", "a 1-2, b 4-5"),
            ("a.go", "//go:embed a.txt||var a string // and|    // so on|var b", "a 1-4, b 5-5"),
            ("a.rs", "/// Doc.||#[a]||// More.|#[b]|fn a() {}", "a 1-7"),
            ("a.rb", "sig { void }|def a|  f(<<~A, <<-B)|end|  A|end|  B|end", "a 1-8"),
            ("a.sh", "a() {|  cat <<-E ¦ { b; }|\tE or|}|\tE|}", "a 1-6"),
            ("a.cs", "[assembly: X]|[A]|class B {}", "B 2-3"),
            ("a.rst", "A|==||.. _b:||B|==", "A 1-2, B 4-7"),
            ("a.md", "# [1]|# [0]|x||[1]: http://a|[0]: http://b", "[1] 1-1, [0] 2-3"),
        )

    def test_heads_directives_and_owners(self) -> None:
        text = "class A {|  // Doc.|  // eslint-disable-next-line x|  @a(|  )||  @b|  f() {}|}"
        (found,) = scan("a.ts", lines(text)).find("f")
        self.assertEqual((found.top, found.directives, found.start, found.head), (2, (3,), 4, 8))
        self.assertEqual(found.owner, "A")
        self.assertEqual(scan("a.go", GO).find("List.Push")[0].owner, "")
        self.assertEqual(scan("a.ts", TYPESCRIPT).find("open")[0].owner, "handlers")

    def test_the_definition_around_a_line(self) -> None:
        found = scan("a.py", PYTHON)
        around = [found.enclosing(number) for number in (1, 5, 19, 20, 27, 29, 33)]
        names = [None, "Shape", "helper", "area", "Shape", "_greet", None]
        self.assertEqual([each and each.name for each in around], names)

    def test_go_groups(self) -> None:
        text = "// G.|const (|\ta = 1 << iota|\tb|)|const (|\tc = 1|)|type (|\td int|)|var e int"
        groups = [d.group for d in scan("a.go", lines(text)).definitions]
        counted, plain = ("const", 1, 2, 5, True), ("const", 6, 6, 8, False)
        self.assertEqual(groups, [counted, counted, plain, ("type", 9, 9, 11, False), None])


class OverloadTest(unittest.TestCase):
    JAVA = lines(
        "class A {|void add() {}|void add(final @N(1) String s) {}|void add(int a, int b) {}"
        "|void add(java.util.List<String> all) {}|void add(String... more) {}|}"
    )
    CPP = lines(
        "int f(int);|CALL(x);|class Box {|Box();|int get() const;|int get();"
        "|void put(const char* s, unsigned int = 1);|};|int f(int a) {}|int Box::get() const {}"
    )

    def test_a_signature_picks_one(self) -> None:
        for name, expected in {
            "add": [2, 3, 4, 5, 6],
            "add()": [2],
            "A.add(String)": [3],
            "add(String s)": [3],
            "add(int, int)": [4],
            "add(List)": [5],
            "add(List<String>)": [5],
            "add(String[])": [6],
            "add(int)": [],
            "add(List<Long>)": [],
        }.items():
            self.assertEqual([d.line for d in scan("a.java", self.JAVA).find(name)], expected, name)

    def test_a_definition_wins_over_its_prototype(self) -> None:
        found = scan("a.cc", self.CPP)
        for name, expected in {"f": 9, "f;": 1, "put": 7, "get()const;": 5, "get();": 6}.items():
            self.assertEqual([d.line for d in found.find(name)], [expected], name)
        both = found.find("f", with_prototypes=True)
        self.assertEqual([d.kind for d in both], [Kind.PROTOTYPE, Kind.CODE])
        self.assertEqual(ranges("a.cc", self.CPP), "Box 3-8, f 9-9, Box.get 10-10")

    def test_each_has_a_name_that_finds_it_alone(self) -> None:
        accessors = "class A:|  @property|  def x(self): 1|  @x.setter|  def x(self, value): 2"
        for path, text in (("a.java", self.JAVA), ("a.cc", self.CPP), ("a.py", lines(accessors))):
            found = scan(path, text)
            for each in found.definitions:
                self.assertEqual(found.find(found.unique_name(each)), [each], each)
        twins = scan("a.py", "def a(): 1\ndef a(): 2\n")
        self.assertEqual(twins.unique_name(twins.definitions[0]), "")


class LiteralTest(unittest.TestCase):
    def test_the_lines_that_an_indent_would_change(self) -> None:
        """Each case gives those line numbers, and then the lines that may only shift together."""
        for path, text, fixed, together in (
            ("a.py", '"""|Doc."""|a = """|x"""|b = (|1)', [4], []),
            ("a.ts", "a = `|x${|b}|y`|/*|*/", [2, 4], []),
            ("a.tsx", 'a = <p|  b="x|y">|  text|</p>', [3], []),
            ("a.sh", "cat <<-A <<'B'|\tx|\tA|y|B|c", [2, 3, 4, 5], []),
            ("a.rb", "f(<<~A, <<-B)|  x|A|y|  B|c", [4, 5], [2, 3]),
            ("a.rb", "a = /|  x|/x|b = c / d + ?/|e = %w!|f!", [2, 3, 6], []),
            ("a.java", 'a = """|  x|  """;|b', [], [2, 3]),
            ("a.cs", 'a = """|  x|  """;|b = @"|y";', [5], [2, 3]),
            ("a.php", "<p>|<?php $a = <<<A|  x|  A;|$b = '|y'; ?>|</p>", [6], [3, 4]),
            ("a.yml", "- a: ¦|    x|  b: ls ¦|    y", [], [2]),
            ("a.toml", "a = '''|x'''|b = 1", [2], []),
            ("a.md", "```|x|```", [], []),
            ("a.kt", 'val a = """|x"""', [2], []),
            ("tool", "#!/usr/bin/env bash|cat <<A|A", [3], []),
        ):
            found = scan(path, lines(text))
            self.assertEqual([index + 1 for index in sorted(found.string_lines)], fixed, path)
            self.assertEqual([i + 1 for block in found.text_blocks for i in block], together, path)

    def test_a_letter_of_notation_is_no_word(self) -> None:
        """Just the occurrences between « and » are words."""
        words = [*"abdefgnrsxz", "rb", "gi", "ld", "dx", "e5", "L", "load", "name", "Data", "fetch"]
        for path, marked in (
            ("a.py", r"""'%s\n' % «s», '%5d %(«n»)s %-s', «a» %«s», 1e5, 1.e5, "«a»\n«load»()" """),
            ("a.py", r"""f"{«x»!r:>{«n»}d} {«a» %«s»} {«d»:%d} {«g»('%s')}" '{0:d} {:x>4}'"""),
            (
                "a.py",
                r"""r'\d+\b«fetch»\b' rb'\x41' b"" '\name' r'C:\«name»' {«a»:«b»} # \n it's""",
            ),
            ("a.js", r"/\d[a-z]\b«load»/gi.test(«s») /«g»; `${«a» %«s»}\n${«s»}`; 10n"),
            ("a.php", r"""<?php use App\«n»; 'App\«Data»\«name»'; "\n«fetch» %1$s $«n»" """),
            ("a.c", """#define X "%d\\n" «n»\r\n'n'; L"%ld%dx" «n» %«d»; 1.f"""),
            ("a.sh", r"""echo -n $«n»; date +%s; printf '%s\n«load»' $((«a» %«s»))"""),
            ("a.rb", r"""t = /\s/x + "#{«a» %«s»} %s %<«n»>d" """),
            ("a.rs", r'''r"\d" b'a' "{«n»:x} {:«n»$e}"'''),
            ("a.java", r'''"\\d+\\b«load»" "%n" "%«load»%"'''),
            ("a.yml", r'''«a»: "%s\n«load»"'''),
            ("a.kt", r'''«a» %«s»; "%s\n«load» ${«a» %«s»}"'''),
            ("a.txt", r'''Hello %s\n, \«name» "\n«load»"'''),
        ):
            text = re.sub("[«»]", "", marked)
            for start, stop in reversed(list(find_words(path, text, words))):
                text = f"{text[:start]}«{text[start:stop]}»{text[stop:]}"
            self.assertEqual(text, marked)

    def test_a_phrase_may_spell_notation_out_and_the_longest_wins(self) -> None:
        text = r'"%s\n" % a.b'
        self.assertEqual(list(find_words("a.py", text, ["%s", "a", "a.b"])), [(1, 3), (9, 12)])
        self.assertEqual(list(find_words("a.py", r'"\n = 1"; n = 1', ["n = 1"])), [(10, 15)])


@through_both_doors
class Doors:
    def test_the_digest_tells_two_impls_apart(self):
        self.put("v.rs", TWO_IMPLS)
        digest = self.ok(self.door.digest("v.rs")).text
        self.assertRegex(digest, r"(?s)Display for V.*fn fmt.*Debug for V.*fn fmt")
        self.assertEqual(list(self.ok(self.door.read("v.rs", symbol="Debug::fmt")).lines), [6])

    def test_a_macro_a_private_method_and_a_typedef_keep_their_comment(self):
        typedef = "typedef struct {\n+  T2 a;\n+\n+} B;"
        for name, text, place, row in (
            ("a.c", "/* Doc. */\n#define A 1\n", "A", "#define A 2"),
            ("a.js", "class A {\n  // Doc.\n  #b() { 1 }\n}\n", "#b", "  #b() { 2 }"),
            ("b.c", "// Doc.\ntypedef struct {\n  T1 a;\n\n} B;\n", "B", typedef),
        ):
            self.ok(self.door.show(self.put(name, text)))
            self.ok(self.door.patch(f"*** {name}\n@@ ::{place}\n+{row}\n"))
            self.assertFile(name, text.replace("1", "2"))


class TextTest(unittest.TestCase):
    def test_support_goes_by_suffix(self) -> None:
        self.assertTrue(all(map(supports, ("a.py", "dir.x/B.TSX", "a.d.ts", "README.md"))))
        self.assertFalse(any(map(supports, ("", "py", "a.txt", "a.py/Makefile"))))
        self.assertEqual(outline("a.txt", PYTHON), [])

    def test_crlf_a_bom_and_no_final_newline_change_nothing(self) -> None:
        for path, text in SAMPLES.items():
            self.assertEqual(
                fields(path, "\ufeff" + text.rstrip().replace("\n", "\r\n")),
                fields(path, text),
                path,
            )

    def test_tabs_indent_as_spaces_do(self) -> None:
        for path in ("a.py", "a.java", "a.cs", "a.rs", "a.php"):
            text = SAMPLES[path]
            self.assertEqual(places(path, text.replace("    ", "\t")), places(path, text), path)

    def test_only_a_line_feed_ends_a_line(self) -> None:
        text = "x = 1\ry = '\u2028'\n\f\n\fdef a():\r    pass\ndef b():\n    pass\n"
        self.assertEqual(ranges("a.py", text), "a 3-3, b 4-5")

    def test_a_text_without_names_says_why(self) -> None:
        large = scan("a.go", "func f() {}\n" + " " * MAX_CHARS + "\nvar x = `\n`\n")
        self.assertEqual((large.find("f"), large.too_large), ([], True))
        self.assertIn("3,000,000 characters", large.why_no_names)
        self.assertIn(3, large.string_lines)
        self.assertIn("kind of file", scan("a.txt", "").why_no_names)
        self.assertEqual(scan("a.py", "").why_no_names, "")

    def test_an_unclosed_brace_runs_to_the_end(self) -> None:
        self.assertEqual(
            ranges("a.js", "}\nfunction a() { f( }\nclass B {\n  c() {}\n"), "a 2-2, B 3-4, B.c 4-4"
        )


class OddInputTest(unittest.TestCase):
    def test_damaged_samples_give_ordered_ranges_inside_the_file(self) -> None:
        chance = random.Random(4)
        scraps = [
            *"{}()[]<>\"'`/\\#@:;,=\n\r\f\t\0é\ud800",
            "/*",
            "${",
            '"""',
            "<<A",
            "def ",
            "class ",
            "\n\n",
            "\n<<<<<<< a\n",
            "\n=======\n",
            "\n>>>>>>> b\n",
            "\n" + lines(conflict("{", "def a():")),
            "\n{{ x }}\n",
        ]
        for _ in range(1500):
            path, text = chance.choice(list(SAMPLES.items()))
            for _ in range(chance.randint(1, 8)):
                at = chance.randrange(len(text) + 1)
                text = (
                    text[:at]
                    + chance.choice(scraps)
                    + text[at + chance.choice((0, 0, 1, 9, 200)) :]
                )
            scanned = scan(path, text)
            found = scanned.definitions
            self.assertEqual(len(scanned.masked), len(re.findall(".*\n|.+", text)), (path, text))
            self.assertLessEqual(scanned.string_lines, set(range(1, len(scanned.masked))))
            self.assertEqual([d.start for d in found], sorted(d.start for d in found))
            for d in found:
                self.assertTrue(
                    1 <= d.top <= d.start <= d.head <= d.line <= d.end <= text.count("\n") + 1,
                    (path, text, d.name),
                )
                self.assertTrue(
                    d.name and d.qualified and "\n" not in d.signature,
                    (path, text),
                )
                self.assertRegex(scanned.doubt(d), r"^$|on line \d+")

    def test_a_run_of_macro_calls_takes_no_exponential_time(self) -> None:
        text = "_DEFINE_EXPRESSION_OPERATOR(a)\n" * 12 + "\nint f() {}\n"
        self.assertEqual(ranges("a.h", text), "f 14-14")

    def test_deep_nesting_overflows_no_stack(self) -> None:
        self.assertEqual(len(outline("a.js", "function a() {" * 3000 + "}" * 3000)), 40)
        for terms in (49_000, 300_000):
            self.assertEqual(
                ranges("a.py", "def a():\n    return " + "a+" * terms + "a\n"), "a 1-2"
            )
