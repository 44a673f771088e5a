"""No side effect: a change by name, a move, an indent or a rename changes only what it names."""

import textwrap

from tests.support import InProcessProject, through_both_doors
from tests.test_patch import Patching

OVEN = (
    "class Oven:\n    def start(self):\n        return 1\n\n"
    "    def stop(self):\n        return 2\n\n    def wait(self):\n        return 4\n"
)
STOP = "    def stop(self):\n        return 2\n"
TWINS = "def net():\n    x = 0\n    return None\n\n\ndef gross():\n    x = 0\n    return None\n"
NET = "def net():\n    return 10\n\n\ndef gross():\n    return 1\n"
DIFF = "--- a/a.py\n+++ b/a.py\n"
COLOURS = "const (\n\tred int = iota\n\tgreen\n)\n"
LIMITS = "package p\n\nvar (\n\tlow = 1\n\t// The most.\n\thigh = 2\n)\n"


def added(text):
    return textwrap.indent(text, "+", lambda _: True)


class Cases(Patching, InProcessProject):
    """Each case makes its files afresh, and shows them whole."""

    def setUp(self):
        super().setUp()
        self.door = self.cli()

    def given(self, files):
        for name in self.tree():
            (self.work / name).unlink()
        for name, text in files.items():
            self.shown(name, text)

    def lands(self, name, before, hunks, after):
        with self.subTest(hunks):
            self.given({name: before})
            self.patch(f"*** {name}\n{hunks}")
            self.assertEqual(self.get(name).decode(), after)

    def fails(self, name, before, hunks, *causes):
        with self.subTest(hunks):
            self.given({name: before})
            self.rejected(f"*** {name}\n{hunks}", *causes)

    def moves(self, files, text, after):
        with self.subTest(text):
            self.given(files)
            self.patch(text)
            self.assertEqual({name: self.get(name).decode() for name in after}, after)


class Owners(Cases):
    def test_rows_at_another_depth_are_refused_and_the_retry_lands(self):
        for verb in ("", "after ", "before "):
            hunk = f"@@ {verb}::Oven.stop\n"
            self.fails("a.py", OVEN, hunk + "+def halt(self):\n+    return 3\n", "4 spaces")
            self.patch(f"*** a.py\n{hunk}+    def halt(self):\n+        return 3\n")
        self.fails("a.py", OVEN, "@@ after ::Oven.wait\n+        def inner(): pass\n", "4 spaces")
        self.fails("a.py", "if x:\n    def f(): 1\n", "@@ ::f\n+def f(): 2\n", "4 spaces")
        self.fails("a.yml", "db:\n  host: x\n  port: 1\n", "@@ ::db.port\n+port: 5\n", "2 spaces")
        self.fails("a.yml", "on:\n- a: 1\n- b: 2\n", "@@ after ::on[0]\n+c: 3\n", "item")
        self.fails("a.md", "# A\n\n## B\n\n## C\n", "@@ ::B\n+# B\n", "top level")

    def test_a_body_or_a_value_alone_is_refused(self):
        script = "function f() {\n  return 1;\n}\n\nconst LIMIT = 1;\n"
        self.fails("a.py", OVEN, "@@ ::Oven.start\n+        return 3\n", "def start(self)")
        self.fails("a.py", NET, "@@ ::net\n+x = 1\n+return x\n", "def net()")
        self.fails("a.js", script, "@@ ::f\n+  const x = 1;\n+  return x;\n", "function f()")
        self.fails("a.js", script, "@@ ::LIMIT\n+5\n", "const LIMIT")
        self.fails("a.toml", "[lint]\na = 1\n", "@@ ::lint\n+b = 2\n", "[lint]")
        self.fails("a.yml", "db:\n  host: x\n", "@@ ::db\n+host: y\n", "db:")
        self.fails("a.md", "# A\n\n## B\n\nold\n", "@@ ::B\n+new\n", "## B")

    def test_a_definition_may_give_way_to_an_import_or_an_alias(self):
        for row in ("from lib import net\n", "net = gross\n", "# Gone.\n", "def other(): 0\n"):
            self.lands("a.py", NET, f"@@ ::net\n+{row}", row + NET[NET.index("\n\n\n") + 1 :])

    def test_rows_that_would_swallow_their_neighbours_are_refused(self):
        java = "class A {\n  void a() {\n  }\n\n  void b() {\n  }\n}\n"
        self.fails("A.java", java, "@@ ::a\n+  void a() {\n+    if (x) {\n+  }\n", "void b()")
        self.fails("A.java", java, "@@ ::a\n+  void a() {\n+  }\n+}\n", "force")
        self.fails("a.py", NET, '@@ ::net\n+def net():\n+    """Open\n', "def gross()", "quotes")
        self.fails("a.py", OVEN, "@@ after ::Oven.start\n+    @cached\n", "::Oven.stop")
        self.fails("a.py", OVEN, "@@ dedent ::Oven.stop\n", "def wait", "in ::stop")

    def test_rows_meant_for_the_other_side_of_a_brace_are_refused(self):
        script = "class A {\n  a() {\n  }\n}\n"
        self.fails("a.ts", script, "@@ after ::A\n+  b() {}\n", "`@@ after ::A.a`")
        self.fails("a.ts", script, "@@ after ::a\n+function b() {}\n", "2 spaces")
        self.fails("a.rb", "def a\n  1\nend\n\ndef b\nend\n", "@@ ::a\n+def a\n+  2\n", "`end`")

    def test_an_objects_methods_keep_their_commas(self):
        script = "const o = {\n  a() {},\n  b() {}\n};\n"
        after = "const o = {\n  b() {},\n  a() {},\n};\n"
        self.lands("a.js", script, "@@ move ::b to before ::a\n", after)
        self.lands("a.js", script, "@@ ::a\n+  a() { 1 }\n", script.replace("{},", "{ 1 },"))

    def test_a_toml_key_joins_only_the_table_that_was_named(self):
        table = "[lint]\nwidth = 1\n"
        self.lands("a.toml", table, "@@ after ::lint\n+fix = 2\n", table + "fix = 2\n")
        nested = table + "\n[lint.rules]\non = 1\n"
        self.fails("a.toml", nested, "@@ after ::lint\n+fix = 2\n", "::lint.rules")
        self.fails("a.toml", nested, "@@ before ::lint.width\n+[new]\n+a = 1\n", "width")
        self.lands(
            "a.toml", nested, "@@ after ::lint.rules\n+[b]\n+c = 1\n", nested + "\n[b]\nc = 1\n"
        )

    def test_text_hunks_may_nest_and_rename_as_they_like(self):
        hunks = "@@\n-class Oven:\n+class Hob:\n@@ ::Oven.stop\n"
        self.lands("a.py", OVEN, hunks, OVEN.replace("Oven", "Hob").replace(STOP + "\n", ""))

    def test_force_writes_the_rows_as_they_are(self):
        self.given({"a.py": OVEN})
        self.patch("*** a.py\n@@ ::Oven.stop\n+def stop(self): 3\n", force=True)
        self.assertFile("a.py", OVEN.replace(STOP, "def stop(self): 3\n"))

    def test_json_keeps_its_commas_right(self):
        data = '{\n  "a": 1,\n  "b": 2\n}\n'
        self.lands("a.json", data, "@@ ::b\n", '{\n  "a": 1\n}\n')
        self.lands("a.json", data, '@@ ::a\n+  "a": 3\n', data.replace("1", "3"))
        self.lands("a.json", data, '@@ after ::b\n+  "c": 3,\n', data.replace("2", '2,\n  "c": 3'))
        self.lands("a.json", data, "@@ move ::a to after ::b\n", '{\n  "b": 2,\n  "a": 1\n}\n')


class Heads(Cases):
    def test_the_head_goes_to_the_definition_of_the_same_name(self):
        for name, head, old, helper, new in (
            (
                "a.py",
                "# Why.\n@login\n",
                "def f():\n    1\n",
                "def g():\n    2\n\n\n",
                "async def f():\n    3\n",
            ),
            ("a.rs", "#[test]\n", "fn f() {\n}\n", "const N: u8 = 2;\n", "fn f() {\n    N\n}\n"),
            (
                "a.ts",
                "/** Why. */\n",
                "function f() {}\n",
                "// G.\nconst g = 1;\n",
                "const f = () => g;\n",
            ),
            ("a.yml", "a: 1\n# Why.\n", "f: 1\n", "g: 2\n", "f: 3\n"),
        ):
            lead, _, head = head.rpartition("a: 1\n")
            lead += _
            self.lands(
                name,
                lead + head + old,
                "@@ ::f\n" + added(helper + new),
                lead + helper + head + new,
            )

    def test_failing_that_it_goes_to_the_only_one_or_is_refused(self):
        old = "@login\ndef f():\n    1\n"
        self.lands("a.py", old, "@@ ::f\n+N = 1\n+def g(): 2\n", "N = 1\n@login\ndef g(): 2\n")
        self.fails("a.py", old, "@@ ::f\n+def g(): 2\n+def h(): 3\n", "@login", "@@ before")
        self.fails("a.py", old, "@@ ::f\n+if a:\n+    def f(): 2\n", "give its decorators")

    def test_a_new_comment_leaves_a_directive_in_place(self):
        old = "package p\n\n// Old.\n//go:embed a.txt\nvar data string\n"
        hunk = "@@ ::data\n+// New.\n{}+var data string\n"
        self.lands("a.go", old, hunk.format(""), old.replace("Old", "New"))
        new = old.replace("Old", "New").replace("a.txt", "b.txt")
        self.lands("a.go", old, hunk.format("+//go:embed b.txt\n"), new)

    def test_a_licence_stays_with_the_file(self):
        licence = "// SPDX-License-Identifier: MIT\n"
        self.lands("a.js", f"{licence}function a() {{}}\n", "@@ ::a\n", licence)

    def test_a_text_hunk_may_change_the_head_that_is_kept(self):
        hunks = "@@ ::f\n+def f(): 2\n@@\n-@one\n+@two\n"
        self.lands("a.py", "@one\ndef f(): 1\n", hunks, "@two\ndef f(): 2\n")


class Bounds(Cases):
    CONFLICT = "<<<<<<< HEAD\n  if (a) {\n=======\n  if (b) {\n>>>>>>> topic\n"
    SCRIPT = f"function one() {{\n{CONFLICT}  }}\n}}\n\nfunction two() {{}}\n"

    def test_a_name_in_a_conflict_never_takes_its_neighbours(self):
        self.given({"a.js": self.SCRIPT})
        self.door.patch("*** a.js\n@@ ::one\n+function one() {}\n")
        self.assertIn(
            self.get("a.js").decode(), (self.SCRIPT, "function one() {}\n\nfunction two() {}\n")
        )

    def test_the_conflict_can_be_resolved_within_the_name(self):
        rows = textwrap.indent(self.CONFLICT, "-") + "+  if (c) {\n"
        after = self.SCRIPT.replace(self.CONFLICT, "  if (c) {\n")
        self.lands("a.js", self.SCRIPT, "@@ in ::one\n" + rows, after)

    def test_an_unclosed_bracket_leaves_a_name_without_bounds(self):
        self.fails(
            "a.js", "function one() {\n  if (a) {\n}\n\nfunction two() {}\n", "@@ ::one\n", "unsure"
        )

    def test_rows_are_sought_in_every_overload(self):
        java = (
            "class A {\n  void add(int n) {\n    a();\n"
            "  }\n  void add(String s) {\n    b();\n  }\n}\n"
        )
        self.lands(
            "A.java", java, "@@ in ::add\n-    b();\n+    c();\n", java.replace("b()", "c()")
        )
        self.fails("A.java", java, "@@ ::add\n", "add(int)", "add(String)")
        self.lands(
            "A.java", java, "@@ ::add(int)\n", java[:10] + java[java.index("  void add(S") :]
        )

    def test_a_definition_inside_an_overloaded_function_has_neighbours_like_any_other(self):
        before = (
            "@overload\ndef wrap(f: int): ...\n@overload\ndef wrap(f: str): ...\n"
            "def wrap(f):\n    def inner():\n        return f\n\n    return inner\n"
        )
        other = "    def other():\n        return 0\n"
        after = before.replace("    return inner", other + "\n    return inner")
        self.lands("a.py", before, "@@ after ::inner\n" + added(other), after)

    def test_several_names_are_deleted_or_moved_by_one_hunk(self):
        self.lands("a.py", OVEN, "@@ ::start,wait\n", "class Oven:\n" + STOP)
        self.fails("a.py", OVEN, "@@ ::start,wait\n+    x = 1\n", "several names")
        self.moves(
            {"a.py": NET}, "*** a.py\n@@ move ::net,gross to b.py\n", {"a.py": "", "b.py": NET}
        )


class Moves(Cases):
    def test_a_definition_shifts_to_the_depth_of_its_target(self):
        text = 'def stop(self):\n    """Doc\n    more."""\n    return """a\nb"""\n'
        method = textwrap.indent(text, "    ").replace('    b"""', 'b"""')
        oven = OVEN.replace(STOP, method)
        without = OVEN.replace(STOP + "\n", "")
        self.moves(
            {"a.py": oven}, "*** a.py\n@@ move ::stop to b.py\n", {"a.py": without, "b.py": text}
        )
        self.lands("a.py", f"{without}\n\n{text}", "@@ move ::stop to after ::start\n", oven)
        self.lands(
            "a.yml",
            "a:\n  b: |\n    x\n  c: 1\n",
            "@@ move ::a.b to before ::a\n",
            "b: |\n  x\na:\n  c: 1\n",
        )

    def test_to_a_file_it_lands_where_it_can_run(self):
        main = "def main():\n    net()\n\n\n"
        guard = "# Run.\nif __name__ == '__main__':\n    main()\n"
        files = {"a.py": "def net(): 1\n", "b.py": main + guard}
        self.moves(
            files, "*** a.py\n@@ move ::net to b.py\n", {"b.py": f"{main}def net(): 1\n\n\n{guard}"}
        )
        files = {
            "A.java": "class A {\n  void a() {\n  }\n}\n",
            "B.java": "class B {\n  void b() {\n  }\n}\n",
        }
        after = {
            "A.java": "class A {\n}\n",
            "B.java": "class B {\n  void b() {\n  }\n\n  void a() {\n  }\n}\n",
        }
        self.moves(files, "*** A.java\n@@ move ::a to B.java\n", after)
        files["B.java"] = "class B {\n}\n"
        after = {"B.java": "class B {\n  void a() {\n  }\n}\n"}
        self.moves(files, "*** A.java\n@@ move ::a to B.java\n", after)

    def test_what_would_be_no_definition_there_is_refused(self):
        script = "class A {\n  go() {\n  }\n}\n\nfunction f() {\n}\n"
        self.fails("a.js", script, "@@ move ::go to b.js\n", "no definition")
        self.fails("a.js", script, "@@ move ::f to after ::go\n", "no definition")
        self.fails("a.rs", "impl A {\n    fn go(&self) {}\n}\n", "@@ move ::go to b.rs\n", "member")
        self.fails("a.toml", "a = 1\n\n[b]\nc = 1\n", "@@ move ::a to a.toml\n", "in ::b")

    def test_go_groups_stay_valid(self):
        files = {"a.go": f"package p\n\n{COLOURS}", "b.go": "package p\n"}
        after = {"a.go": "package p\n", "b.go": files["a.go"]}
        self.moves(files, "*** a.go\n@@ move ::green to b.go\n", after)
        self.moves(files, "*** a.go\n@@ move ::red,green to b.go\n", after)
        self.fails("a.go", files["a.go"], "@@ ::red\n", "::green takes its value")
        after = {
            "a.go": LIMITS.replace("\t// The most.\n\thigh = 2\n", ""),
            "b.go": "// The most.\nvar high = 2\n",
        }
        self.moves({"a.go": LIMITS}, "*** a.go\n@@ move ::high to b.go\n", after)
        self.lands("a.go", LIMITS, "@@ after ::low\n+func f() {}\n", LIMITS + "\nfunc f() {}\n")

    def test_text_hunks_and_renames_go_along_with_moved_lines(self):
        hunks = (
            "@@ move ::stop to b.py\n@@\n     def stop(self):\n"
            "+        log()\n@@ sub\n-return 2\n+return n\n"
        )
        after = {
            "a.py": OVEN.replace(STOP + "\n", ""),
            "b.py": "def halt(self):\n    log()\n    return n\n",
        }
        self.moves({"a.py": OVEN}, f"*** a.py\n{hunks}*** rename stop=halt\n", after)
        self.assertIn("+    log()\n", self.door.changes().text)
        self.ok(self.door.undo_patch())
        self.assertEqual(self.tree(), {"a.py": OVEN.encode()})


class Literals(Cases):
    def test_an_indent_leaves_the_lines_of_a_string(self):
        body = '    text = """\\\nname: x\n"""\n    use(text)\n'
        after = 'def f():\n    if a:\n        text = """\\\nname: x\n"""\n        use(text)\n'
        self.lands(
            "a.py",
            "def f():\n" + body,
            '@@ indent\n+    if a:\n     text = """\\\n ...\n     use(text)\n',
            after,
        )
        shell = "f() {\n  cat <<END\nhello\nEND\n  echo\n}\n"
        after = "f() {\n    cat <<END\nhello\nEND\n    echo\n}\n"
        self.lands("a.sh", shell, "@@ indent\n-  cat <<END\n-...\n-  echo\n", after)
        self.lands(
            "a.py", 'x = """\na\nb\n"""\n', "@@ indent\n-a\n-b\n", 'x = """\n    a\n    b\n"""\n'
        )

    def test_the_unit_is_the_codes(self):
        text = 'S = """\n' + "a:\n  b\n" * 9 + '"""\n'
        self.lands(
            "a.py",
            f"{text}def f():\n    g()\n",
            "@@ indent\n-    g()\n",
            f"{text}def f():\n        g()\n",
        )

    def test_context_outside_the_wrapping_rows_stays(self):
        body = "def f():\n    a()\n    b()\n"
        rows = "@@ indent\n def f():\n+    try:\n     a()\n+    except E:\n"
        head = "def f():\n    try:\n        a()\n    except E:\n"
        self.lands(
            "a.py", body, rows + "+        log()\n     b()\n", head + "        log()\n    b()\n"
        )
        self.lands("a.py", body, rows + "     b()\n", head + "        b()\n")

    def test_a_dedent_drops_the_rows_that_wrapped_its_context(self):
        script = "function f() {\n  if (a) {\n    b();\n  }\n  c();\n}\n"
        rows = "@@ dedent\n function f() {\n-  if (a) {\n     b();\n-  }\n   c();\n"
        self.lands("a.js", script, rows, "function f() {\n  b();\n  c();\n}\n")
        self.lands(
            "a.py",
            "if a:\n    b()\n    c()\nd()\n",
            "@@ dedent\n-if a:\n     b()\n     c()\n d()\n",
            "b()\nc()\nd()\n",
        )


class Headings(Cases):
    def sent(self, before, text):
        self.given({"a.py": before})
        return text if text.startswith("---") else f"*** a.py\n{text}"

    def test_a_hunk_stays_under_its_heading_in_every_dialect(self):
        rows = "def net():\n-    return 1\n+    return 5\n"
        for text in (
            f"*** a.py\n@@ {rows}",
            f"*** Begin Patch\n*** Update File: a.py\n@@ {rows}*** End Patch\n",
            f"{DIFF}@@ {rows}",
            f"{DIFF}@@ -6 +6 @@ {rows}",
        ):
            self.given({"a.py": NET})
            self.rejected(text, "line 6, not under its @@ line")
        self.fails(
            "a.kt",
            "fun a() {\n  x()\n}\nfun b() {\n  y()\n}\n",
            "@@ fun a() {\n-  y()\n",
            "not under",
        )
        self.fails(
            "a.py",
            OVEN + "class B:\n    def go(): 1\n",
            "@@ class Oven:\n@@ def go\n-    def go(): 1\n",
            "not under",
        )

    def test_a_variable_or_an_ini_section_bounds_a_hunk_too(self):
        script = "const a = {\n  x: 10,\n};\nconst b = {\n  x: 1,\n};\n"
        self.fails("a.js", script, "@@ const a = {\n-  x: 1,\n", "not under")
        self.fails("a.ini", "[a]\nx = 10\n[b]\nx = 1\n", "@@ [a]\n-x = 1\n", "not under")
        self.fails("a.py", "def a():\n    x\n    y\n    x\n", "@@ def a():\n-    x\n", "lines 2, 4")

    def test_a_heading_chooses_between_twins_unless_the_number_disagrees(self):
        rows = " def gross():\n     x = 0\n-    return None\n+    return x\n"
        for numbers in ("", " -1,2 +1,2 @@", " -7,2 +7,2 @@"):
            self.patch(self.sent(TWINS, f"{DIFF}@@{numbers}{rows}"))
            self.assertFile("a.py", TWINS[: -len("None\n")] + "x\n")
        self.rejected(self.sent(TWINS, f"{DIFF}@@ -2,2 +2,2 @@{rows}"), "not under")

    def test_gits_heading_is_the_definition_above_the_first_row(self):
        hunk = "@@ -4,3 +4,3 @@ def net():\n \n def gross():\n-    return 1\n+    return 5\n"
        self.patch(self.sent(NET, DIFF + hunk))
        self.assertFile("a.py", NET[:-2] + "5\n")

    def test_a_number_from_before_the_callers_own_edit_chooses_no_twin(self):
        self.given({"a.py": TWINS})
        self.patch("*** a.py\n" + "+import os\n" * 5 + " def net():\n")
        hunk = DIFF + "@@ -{0},2 +{0},2 @@\n     x = 0\n-    return None\n+    return x\n"
        self.rejected(hunk.format(7), "match at 7, and at 12")
        self.patch(hunk.format(12))
        self.assertTrue(
            self.get("a.py").endswith(b"None\n\n\ndef gross():\n    x = 0\n    return x\n")
        )

    def test_a_diff_does_not_land_twice(self):
        for hunk in (
            "@@ -2,2 +2,2 @@\n     x = 0\n-    return None\n+    return x\n",
            "@@ -3 +2,0 @@\n-    return None\n",
            "@@ -1 +1,2 @@\n def net():\n+    log()\n",
            "@@ -1 +1,2 @@\n+import os\n def net():\n",
        ):
            self.patch(self.sent(TWINS, DIFF + hunk))
            self.rejected(DIFF + hunk, "force")
            if "\n+" in hunk:  # then the file itself tells
                self.refused(self.cli(FSTATE_SESSION="two").patch(DIFF + hunk), "already")

    def test_skipped_lines_that_the_rows_repeat_need_no_look(self):
        self.put("b.txt", "a\nb\nc\nd\n")
        self.patch("*** b.txt\n-a\n-...\n-d\n+A\n+c\n+b\n")
        self.assertFile("b.txt", "A\nc\nb\n")


@through_both_doors
class Edits(Patching):
    def anchors(self, text):
        return self.ok(self.door.body(self.put("a.py", text))).anchors

    def move(self, anchors, first, last, to, **options):
        edit = {
            "op": "move",
            "anchor": anchors[first],
            "end_anchor": anchors[last],
            "to": anchors[to],
        }
        return self.door.batch("a.py", [{**edit, "after": True}], **options)

    def test_a_batchs_move_leaves_no_decorator_behind(self):
        text = "@login\ndef a():\n    1\ndef b():\n    2\n"
        anchors = self.anchors(text)
        self.refused(self.move(anchors, 2, 3, 5), "@login", "force")
        self.assertFile("a.py", text)
        self.ok(self.move(anchors, 1, 3, 5))
        self.assertFile("a.py", "def b():\n    2\n@login\ndef a():\n    1\n")

    def test_a_batchs_move_fits_its_new_depth(self):
        self.ok(
            self.move(
                self.anchors("class A:\n    x = 1\n    def f(): 1\ndef g():\n    2\n"), 3, 3, 5
            )
        )
        self.assertFile("a.py", "class A:\n    x = 1\ndef g():\n    2\ndef f(): 1\n")

    def test_an_escape_or_a_format_specifier_is_no_word(self):
        text = "def f(n, s):\n    print('%s\\n' % s, n)\n"
        self.ok(self.door.edit(self.put("a.py", text), "count", old="n", word=True, all=True))
        self.patch("*** rename s=text\n")
        self.assertFile("a.py", "def f(count, text):\n    print('%s\\n' % text, count)\n")

    def test_every_command_keeps_out_of_gits_folder(self):
        name = self.put(".git/config", "a\n")
        self.refused(self.door.edit(name, "b", old="a"), ".git", "force")
        self.refused(self.door.batch(name, [{"old": "a", "content": "b"}]), ".git", "force")
        self.refused(self.door.write(name, "b\n"), ".git", "force")
        self.assertFile(name, "a\n")
        self.ok(self.door.edit(name, "b", old="a", force=True))


class Leftovers(Cases):
    def test_a_hunk_of_context_alone_must_match_and_passes_with_a_note(self):
        self.fails("a.txt", "a\nb\n", "@@\n c\n@@\n-b\n", "hunk 1")
        self.assertIn("hunk 1 has only context", self.patch("*** a.txt\n@@\n a\n@@\n-b\n").text)
        self.assertFile("a.txt", "a\n")
