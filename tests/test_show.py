"""show gives the text at places, bare, and counts as delivered only what went out."""

import re
import subprocess

from tests.support import (
    PYTHON,
    ROOT,
    InProcessProject,
    needs_posix_names,
    numbered,
    through_both_doors,
)

PROSE = numbered(13, "        Rule")
CART = f'''\
#!/usr/bin/env python
RATE = 2


class Cart:
    # What is owed.
    @property
    def total(self):
        """The sum to pay.

{PROSE}        """
        return RATE

    def add(self, item):
        return item


def add(one, other):
    return one + other
'''
SUM = """\
class Sum {
    int add(int n) {
        return n;
    }

    int add(String text, int base) {
        return 0;
    }
}
"""


def rows(reply):
    """The reply without its tags."""
    return re.sub(r" @[0-9a-f]{6,}", "", reply.text).split("\n")


def headers(reply):
    return re.findall(r"^(\S+:[\d-]+) @", reply.text, re.M)


def methods(number):
    body = "".join(f"        value_{line} = compute({line})\n" for line in range(8))
    return "class C:\n" + "".join(f"    def m{at}(self):\n{body}" for at in range(number))


def tag(reply):
    return re.search(r" @([0-9a-f]{6,})", reply.text)[1]


@through_both_doors
class Show:
    def test_ranges_are_bare_under_a_header(self):
        self.put("f", numbered(30))
        for place, header, numbers in (
            ("f", "f:1-30", range(1, 31)),
            ("f:3-4", "f:3-4", [3, 4]),
            ("f:28-", "f:28-30", [28, 29, 30]),
            ("f:29-99", "f:29-30", [29, 30]),
            ("f:-2", "f:29-30", [29, 30]),
            ("f:15", "f:5-25", range(5, 26)),
            ("f:2:7", "f:1-12", range(1, 13)),
        ):
            with self.subTest(place):
                expected = [header, *(f"line {number}" for number in numbers)]
                self.assertEqual(rows(self.ok(self.door.show(place))), expected)

    def test_it_always_gives_text(self):
        self.put("f", "a\n")
        self.assertEqual([rows(self.door.show("f")) for _ in range(2)], [["f:1", "a"]] * 2)

    def test_a_definition_has_its_comment_and_decorators_and_a_folded_docstring(self):
        self.put("shop/cart.py", CART)
        lines = CART.split("\n")
        for place in ("::Cart.total", "shop::total", "shop/cart.py::Cart::total"):
            self.assertEqual(
                rows(self.ok(self.door.show(place))),
                ["shop/cart.py:6-25", *lines[5:9], "-- 10-24 docstring --", lines[24]],
            )
        self.assertEqual(rows(self.door.show("::Cart.total", full=True))[1:], lines[5:25])
        self.assertEqual(rows(self.door.show("shop/cart.py:6-25"))[1:], lines[5:25])
        self.assertEqual(rows(self.door.show("::RATE")), ["shop/cart.py:2", "RATE = 2"])

    def test_a_docstring_that_is_the_whole_body_is_not_folded(self):
        text = f'class Options:\n    """Listed.\n{PROSE}{PROSE}    """'
        self.assertEqual(rows(self.door.show(self.put("a.py", text)))[1:], text.split("\n"))

    def test_a_location_gives_its_short_definition(self):
        self.put("cart.py", CART)
        self.assertEqual(rows(self.door.show("cart.py:28:9"))[0], "cart.py:27-28")

    def test_a_name_with_several_definitions_shows_them_all(self):
        self.put("a.py", "def f():\n    return 1\n")
        self.put("b/c.py", "class C:\n    def f(self):\n        return 2\n")
        reply = self.ok(self.door.show("::f"))
        self.assertEqual([row for row in rows(reply) if ".py:" in row], ["a.py:1-2", "b/c.py:2-3"])

    def test_one_bad_place_loses_no_other_and_the_nearest_is_named(self):
        self.put("cart.py", CART)
        reply = self.door.show("crat.py", "cart.py::totl", "::totel", "cart.py:99", "cart.py:2-2")
        self.refused(
            reply, "did you mean cart.py", "Cart.total 7-25", "cart.py::Cart.total", "1-32"
        )
        self.assertEqual(rows(reply)[:2], ["cart.py:2", "RATE = 2"])

    @needs_posix_names
    def test_a_path_that_exists_wins_over_its_colons(self):
        self.put("f", numbered(9))
        self.put("f:2-3", "the other\n")
        self.assertEqual(rows(self.door.show("f:2-3"))[1:], ["the other"])

    def test_a_line_like_our_own_output_makes_the_block_numbered(self):
        for line in ("-- 3-9 docstring --", "a.py:1-2 @9c1e5b"):
            self.put("f", f"x\n{line}\n")
            self.assertEqual(rows(self.door.show("f"))[1], "1:x")

    def test_only_printed_numbers_are_anchors(self):
        self.put("f", numbered(9))
        label = tag(self.door.show("f:3-6"))
        self.refused(self.door.patch(f"*** f\n@@ 4@{label}\n+x\n"), "4:line 4")
        self.ok(self.door.patch(f"*** f\n@@ 3-6@{label}\n+x\n"))
        self.assertFile("f", "line 1\nline 2\nx\nline 7\nline 8\nline 9\n")

    def test_a_file_too_large_to_send_has_its_bodies_folded(self):
        body = "".join(f"    value_{number} = compute({number})\n" for number in range(45))
        self.put("big.py", "".join(f"def f{number}():\n{body}\n\n" for number in range(40)))
        shown = rows(self.ok(self.door.show("big.py")))
        self.assertEqual(shown[1:3], ["def f0():", "-- 2-46 body --"])
        self.assertIn("def f39():", shown)
        self.assertEqual(len(rows(self.door.show("big.py::f3"))), 47)

    def test_many_tests_are_folded_but_for_the_last(self):
        body = numbered(4, "    #")
        tests = [f"def test_{number}():\n{body}    pass\n" for number in range(5)]
        self.put("t.py", "".join([f"def testament():\n{body}    pass\n", *tests]))
        folds = [row for row in rows(self.door.show("t.py")) if row.startswith("-- ")]
        self.assertEqual(folds, [f"-- {at}-{at + 4} body --" for at in (8, 14, 20, 26)])
        self.assertEqual(len(rows(self.door.show("t.py::test_1"))), 7)

    def test_a_long_class_gives_its_outline_and_a_short_one_its_text(self):
        self.put("short.py", methods(20))
        self.assertEqual(rows(self.door.show("short.py::C"))[1:], methods(20).splitlines())
        self.put("long.py", methods(40))
        outline = ["class C:"]
        for at in range(40):
            outline += [f"    def m{at}(self):", f"-- {9 * at + 3}-{9 * at + 10} body --"]
        self.assertEqual(rows(self.door.show("long.py::C"))[1:], outline)
        whole = methods(40).splitlines()
        self.assertEqual(rows(self.door.show("long.py::C", full=True))[1:], whole)
        self.assertEqual(rows(self.door.show("long.py"))[1:], outline)
        self.assertEqual(rows(self.door.show("long.py", full=True))[1:], whole)

    def test_a_long_function_is_not_folded_for_the_helper_in_it(self):
        helper = "  function helper() {\n" + "    step();\n" * 9 + "  }\n"
        text = "function long() {\n" + helper + "  compute(something, else);\n" * 400 + "}"
        self.put("a.js", text)
        self.assertEqual(rows(self.door.show("a.js::long"))[1:], text.split("\n"))

    def test_several_names_in_one_place(self):
        self.put("cart.py", CART)
        self.put("b/c.py", "def other():\n    pass\n")
        for place in ("cart.py::RATE,Cart.add", "cart.py::RATE, Cart.add,", "::RATE,Cart.add"):
            self.assertEqual(
                headers(self.ok(self.door.show(place))), ["cart.py:2", "cart.py:27-28"], place
            )
        self.assertEqual(headers(self.door.show("::other,RATE")), ["b/c.py:1-2", "cart.py:2"])
        for place in ("cart.py::totl,RATE", "::totl,RATE"):
            self.assertEqual(headers(self.refused(self.door.show(place), "total")), ["cart.py:2"])

    def test_a_title_with_a_comma_is_one_name(self):
        self.put("a.md", "# read\nr\n# write\nw\n# read, write\nboth\n")
        self.put("a.test.js", "it('adds, then saves', () => {\n  go();\n});\n")
        for place, header in {
            "a.md::read, write": "a.md:5-6",
            "::read, write": "a.md:5-6",
            "a.test.js::adds, then saves": "a.test.js:1-3",
        }.items():
            self.assertEqual(headers(self.ok(self.door.show(place))), [header])

    def test_an_overload_is_named_by_its_parameters(self):
        self.put("Sum.java", SUM)
        for place in ("Sum.java::add(String, int)", "::add(String,int)"):
            self.assertEqual(headers(self.ok(self.door.show(place))), ["Sum.java:6-8"])
        both = self.door.show("Sum.java::add(String, int),add(int)")
        self.assertEqual(headers(both), ["Sum.java:6-8", "Sum.java:2-4"])
        for refusal in (
            self.door.show("Sum.java::add(long)"),
            self.door.read("Sum.java", symbol="add"),
        ):
            choices = re.findall(r"::Sum\.add\(.*?\)", self.refused(refusal).text)
            shown = self.ok(self.door.show(*(f"Sum.java{each}" for each in choices)))
            self.assertEqual(headers(shown), ["Sum.java:2-4", "Sum.java:6-8"])

    def test_a_prototype_comes_beside_its_definition(self):
        self.put("a.c", "static int f(int n);\n\nstatic int f(int n) {\n  return n;\n}\n")
        self.assertEqual(headers(self.ok(self.door.show("a.c::f"))), ["a.c:1", "a.c:3-5"])
        self.put("g.h", "int g(void);\n")
        self.put("g.c", "int g(void) {\n  return 1;\n}\n")
        self.assertEqual(headers(self.ok(self.door.show("::g"))), ["g.c:1-3", "g.h:1"])

    def test_other_tools_locations(self):
        self.put("cart.py", CART)
        for place in ("cart.py(28,9)", "cart.py(28,9):", "cart.py:[28,9]", "cart.py#L28"):
            self.assertEqual(headers(self.ok(self.door.show(place))), ["cart.py:27-28"], place)
        for place in ("cart.py#L2-L5", "cart.py#L2C1-L5C3"):
            self.assertEqual(headers(self.ok(self.door.show(place))), ["cart.py:2-5"], place)
        self.assertEqual(rows(self.door.show(self.put("cart.py(28)", "a copy\n")))[1], "a copy")

    def test_bounds_that_are_in_doubt_are_said_to_be(self):
        sides = "<<<<<<< a\n    return 1\ndef two():\n    pass\n=======\n    return 2\n>>>>>>> b\n"
        self.put("a.py", f"def one():\n{sides}")
        self.assertRegex(
            self.ok(self.door.show("a.py::one")).text, r"-- .*conflict .* line \d.*by rows"
        )

    def test_a_file_too_large_for_names_says_so(self):
        self.put("a.py", "def f():\n    pass\n" + f"# {'x' * 1000}\n" * 3100)
        for place in ("a.py::f", "::f"):
            self.assertRegex(self.refused(self.door.show(place)).text, "3,000,000|3 MB")

    def test_a_path_without_its_folders_means_the_one_file_that_fits(self):
        self.put("src/shop/cart.py", CART)
        for place in ("cart.py::RATE", "shop/cart.py:2-2"):
            reply = self.ok(self.door.show(place))
            self.assertEqual(rows(reply), ["src/shop/cart.py:2", "RATE = 2"])
        self.assertRegex(self.ok(self.door.read("cart.py")).text, r"\Asrc/shop/cart.py ")
        self.put("old/cart.py", CART)
        self.refused(self.door.show("cart.py"), "one of old/cart.py, src/shop/cart.py")

    def test_a_file_that_has_gone_is_not_replaced_by_its_namesake(self):
        self.put("sub/a.txt", "other\n")
        self.door.read(self.put("a.txt", "mine\n"))
        (self.work / "a.txt").unlink()
        for reply in (self.door.show("a.txt"), self.door.read("a.txt")):
            self.assertNotIn("other", self.refused(reply, "No such file").text)

    def test_a_name_may_begin_with_its_module(self):
        self.put("shop/cart.py", CART)
        self.assertEqual(headers(self.door.show("::shop.cart.Cart.add")), ["shop/cart.py:27-28"])
        self.assertEqual(list(self.door.read(".", symbol="cart.Cart.add").lines), [27, 28])

    def test_following_the_cuts_gives_every_line_once(self):
        text = numbered(6000)
        reply = self.door.show(self.put("f", text))
        got = []
        while "next:" in reply.text:
            got += rows(reply)[1:-1]
            reply = self.ok(self.door.follow(reply))
        self.assertEqual("\n".join([*got, *rows(reply)[1:], ""]), text)

    def test_places_past_the_budget_are_counted_with_their_call(self):
        self.put("f", numbered(6000))
        self.put("g", "last\n")
        reply = self.door.show("f", "g")
        self.assertEqual(rows(self.door.follow(reply.row("1 place left out"))), ["g:1", "last"])
        names = [self.put(f"some/other/file_{number}", "x\n") for number in range(6)]
        rest = self.door.follow(self.door.show("f", *names).row("6 places left out"))
        self.assertEqual(headers(rest), [f"{name}:1" for name in names])

    def test_an_over_long_line_can_be_fetched_whole(self):
        line = "".join(f"{number}," for number in range(20_000))
        reply = self.door.show(self.put("f", line + "\n"))
        got = reply.lines[1]
        while "more:" in reply.text:
            reply = self.ok(self.door.follow(reply))
            got += reply.lines[1]
        self.assertEqual(got.replace("…", ""), line)

    def test_what_rows_cannot_show_is_in_the_header(self):
        self.put("f", b"\xef\xbb\xbfa\r\nb")
        self.assertEqual(rows(self.door.show("f")), ["f:1-2 BOM CRLF no final newline", "a", "b"])
        self.assertEqual(self.ok(self.door.show(self.put("e", ""))).text, "e is empty")

    def test_a_folder_gives_names_and_a_large_one_counts(self):
        for name in ("a.py", "src/b c.py", "src/deep/d.py"):
            self.put(name, "")
        self.assertEqual(rows(self.door.show(".")), ["./ a.py", "src/ 'b c.py'", "src/deep/ d.py"])
        for number in range(300):
            self.put(f"src/deep/generated_{number}.py", "")
        self.assertEqual(rows(self.door.show("src/")), ["src/ 'b c.py'", "src/deep/ (301 files)"])


class ShowAndRead(InProcessProject):
    def test_a_name_with_many_definitions_keeps_to_the_budget(self):
        for number in range(80):
            self.put(f"{number}.py", "def f():\n    pass\n")
        reply = self.ok(self.cli().read("::f", max_chars=3000))
        self.assertLessEqual(len(reply.text), 3000)
        left = int(re.search(r"(\d+) places left out", reply.text)[1])
        self.assertEqual(reply.text.count("def f") + left, 80)
        self.assertIn("def f", self.ok(self.cli().follow(reply)).text)

    def test_a_tag_finds_its_file(self):
        self.put("other.txt", "x\n")
        anchor = self.cli().read(self.put("src/a.txt", "a\nb\n")).anchors[2]
        self.assertRegex(self.ok(self.cli().show(anchor)).text, r"^src/a.txt:2 @\w+\nb$")
        self.assertEqual(self.ok(self.cli().read(anchor)).lines, {2: "b"})

    def test_any_range_of_an_empty_file_is_empty(self):
        self.assertIn("is empty", self.ok(self.cli().show(self.put("a", "") + ":1-9")).text)

    def test_show_delivers_all_but_folded_lines(self):
        door = self.cli()
        door.show(self.put("cart.py", CART))
        self.assertEqual(list(door.read("cart.py").lines), list(range(10, 25)))
        self.assertIn("unchanged", door.read("cart.py").text)

    def test_read_takes_places_and_answers_in_numbers(self):
        self.put("cart.py", CART)
        for door in (self.cli(), self.mcp()):
            self.assertEqual(list(door.read("cart.py:2-3").lines), [2, 3])
            self.assertEqual(list(door.read("cart.py:-1").lines), [32])
            self.assertEqual(list(door.read("::Cart.total").lines), list(range(6, 26)))

    def test_a_symbol_and_a_place_give_the_same_lines(self):
        self.put("cart.py", CART)
        self.put("a.md", "# One\ntext\n\n\n# Two\n")
        for door in (self.cli(), self.mcp()):
            for path, name in (("cart.py", "total"), ("cart.py", "RATE,add"), ("a.md", "One")):
                by_place = self.ok(door.read(f"{path}::{name}")).lines
                self.assertEqual(self.ok(door.read(path, symbol=name)).lines, by_place)

    def test_a_name_that_thousands_of_keys_have_is_counted(self):
        self.put("a.yaml", "".join(f"k{number}:\n  name: x\n" for number in range(3000)))
        reply = self.ok(self.cli().show("a.yaml::name"))
        self.assertLessEqual(len(reply.text), 20_000)
        left = int(re.search(r"(\d+) places left out", reply.text)[1])
        self.assertEqual(len(headers(reply)) + left, 3000)

    def test_names_in_many_files_keep_to_any_budget(self):
        for name in "abc":
            text = "".join(f"class C{at}:\n    def f(self):\n        pass\n" for at in range(150))
            self.put(f"a/rather/long/folder/{name}.py", text)
        for budget in (1500, 2300, 5000, 20_000):
            for command in ("show", "read"):
                reply = self.cli().run(command, "::f", "a.py::C1,f,no", "--max-chars", budget)
                self.assertLessEqual(len(reply.text), budget, command)
                self.assertIn("def f", reply.text)
                self.assertIn("left out; next:", reply.text)

    def test_a_look_at_lines_loads_no_outliner_search_or_planner(self):
        self.put("a.py", "x = 1\n")
        code = (
            f"import sys; sys.path[0] = {str(ROOT)!r}; import fstate\n"
            "fstate.main(['read', 'a.py']); fstate.main(['show', 'a.py:1-1']); print(*sys.modules)"
        )
        words = subprocess.check_output([*PYTHON, "-c", code], cwd=self.work, env=self.env).split()
        self.assertIn(b"1:x", words)
        heavy = ("outline", "languages", "search", "patch", "plan", "edit")
        self.assertEqual([name for name in heavy if f"fstate_{name}".encode() in words], [])
