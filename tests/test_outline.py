"""Outlines of small samples in each language, and their behaviour on odd input."""

from __future__ import annotations

import random
import time
import unittest
import warnings
from pathlib import Path

from fstate_outline import Definition, outline, supports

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
}


def ranges(path: str, text: str, quick: bool = False) -> str:
    return ", ".join(f"{d.qualified} {d.start}-{d.end}" for d in outline(path, text, quick))


def fields(path: str, text: str, quick: bool = False) -> list[list[object]]:
    return [list(d) for d in outline(path, text, quick)]


class LanguageTest(unittest.TestCase):
    def check(self, path: str, expected: str, private: str = "") -> dict[str, Definition]:
        found = outline(path, SAMPLES[path])
        self.assertEqual(ranges(path, SAMPLES[path]).split(", "), expected.split(", "))
        self.assertEqual([d.name for d in found if d.private], private.split())
        return {d.name: d for d in found}

    def test_python(self) -> None:
        found = self.check(
            "a.py",
            "Shape 5-28, Shape.area 15-25, Shape.area.helper 19-19, Shape.__len__ 28-28, _greet 31-32, guarded 34-35",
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

    def test_python_scanner_agrees_with_ast(self) -> None:
        for text in (
            PYTHON,
            Path(__file__).read_text("utf-8"),
            Path(random.__file__).read_text("utf-8"),
        ):
            self.assertEqual(fields("a.py", text, quick=True), fields("a.py", text))

    def test_python_that_does_not_parse(self) -> None:
        text = "class A:\n    def open(self, x:\n        pass\n    def b(self):\n        f('\n\ndef c():\n    pass\n"
        self.assertEqual(ranges("a.py", text), "A 1-5, A.open 2-3, A.b 4-5, c 7-8")

    def test_typescript(self) -> None:
        found = self.check(
            "a.ts",
            "Store 7-21, Store.#hidden 10-10, Store.constructor 11-11, Store.walk 12-17, Store.length 18-18, "
            "Store.[Symbol.iterator] 19-19, Store.delete 20-20, Reader 22-25, Reader.read 24-24, Mode 26-28, "
            "Colour 29-29, Outer.Inner 30-33, Outer.Inner.add 31-32, open 34-34, close 34-34, Store.clear 35-35, "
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
            "Account 1-14, Account.lock 3-3, Account.Account 7-7, Account.load 8-11, Account.Kind 12-12, "
            "Account.Kind.code 12-12, Account.Pair 13-13",
            private="load",
        )
        self.assertEqual(
            found["load"].signature, "private <R> Map<R, T[]> load(int a) throws IOException"
        )

    def test_csharp(self) -> None:
        found = self.check(
            "a.cs",
            "Shop.Core 2-15, Shop.Core.Cart 6-13, Shop.Core.Cart.Count 10-10, Shop.Core.Cart.Cart 11-11, "
            "Shop.Core.Cart.Find 12-12, Shop.Core.Changed 14-14",
        )
        self.assertEqual(found["Count"].signature, "public int Count")
        self.assertEqual(outline("a.cs", CSHARP)[1].doc, "Holds items.")

    def test_c_and_cpp(self) -> None:
        found = self.check(
            "a.cpp",
            "point 4-4, callback 5-5, name_of 6-16, geo 17-25, geo.Box 18-24, geo.Box.hidden 20-20, "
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
            "Shop 1-20, Shop.Cart 3-19, Shop.Cart.build 7-13, Shop.Cart.empty? 14-14, Shop.Cart.size 15-15, "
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

    def test_only_a_line_feed_ends_a_line(self) -> None:
        text = "x = 1\ry = '\u2028'\n\f\n\fdef a():\r    pass\ndef b():\n    pass\n"
        for quick in (False, True):
            self.assertEqual(ranges("a.py", text, quick), "a 3-3, b 4-5")

    def test_parsing_warns_of_nothing(self) -> None:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self.assertEqual(ranges("a.py", "def a():\n    '\\d'\n"), "a 1-2")
        self.assertEqual(caught, [])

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
        ]
        for _ in range(2500):
            path, text = chance.choice(list(SAMPLES.items()))
            for _ in range(chance.randint(1, 8)):
                at = chance.randrange(len(text) + 1)
                text = (
                    text[:at]
                    + chance.choice(scraps)
                    + text[at + chance.choice((0, 0, 1, 9, 200)) :]
                )
            found = outline(path, text, quick=chance.random() < 0.5)
            self.assertEqual([d.start for d in found], sorted(d.start for d in found))
            for d in found:
                self.assertTrue(
                    1 <= d.start <= d.line <= d.end <= text.count("\n") + 1, (path, text, d.name)
                )
                self.assertTrue(
                    d.name and d.qualified.endswith(d.name) and "\n" not in d.signature,
                    (path, text),
                )

    def test_repetition_takes_linear_time(self) -> None:
        units = [
            "{",
            "(",
            "a<",
            "/*",
            "\\'",
            "`${",
            "=/[",
            " ",
            "a ",
            "a\n",
            "class a{",
            "def a(\n",
            "@a(\n",
            "#\n",
        ]
        units += ["private class A\n", "module A\nprivate (\n"]
        for path in SAMPLES:
            for unit in units:
                began = time.process_time()
                outline(path, "<?php " * (path == "a.php") + unit * (20_000 // len(unit)))
                self.assertLess(time.process_time() - began, 1, (path, unit))

    def test_deep_nesting_overflows_no_stack(self) -> None:
        self.assertEqual(len(outline("a.js", "function a() {" * 3000 + "}" * 3000)), 40)
        for terms in (49_000, 300_000):
            self.assertEqual(
                ranges("a.py", "def a():\n    return " + "a+" * terms + "a\n"), "a 1-2"
            )


if __name__ == "__main__":
    unittest.main()
