"""Finding a name, explore and digest, through the doors."""

import random
import re
import tracemalloc
from unittest import mock

import fstate_search
from fstate_files import MAX_BYTES
from fstate_outline import MAX_CHARS
from tests.support import InProcessProject, through_both_doors

HEADERS = '''\
MAX_HEADER_BYTES = 8192


def parse_header(line):
    """Split one header into its key and the rest."""
    return parse_header_value(line)


def parse_header_value(text, strict=False):
    """Unfold continuation lines and strip
    the surrounding quotes.
    """
    # the proxy mangles trailing semicolons
    raise ValueError("bad header (a+b)*: giving up")


class Reader:
    def close(self):
        pass

    def _drain(self, limit):
        pass


class Writer:
    def close(self):
        pass
'''


class Tree(InProcessProject):
    def explore(self, query, *options):
        return self.ok(self.cli().run("explore", query, *options)).text

    def listed(self, query, *options):
        """The hits as ``path:line``, and the uses as ``path:lines``."""
        text = self.explore(query, "--brief", "--max-hits", 10, "--snippet-lines", 1, *options)
        return [re.findall(r"(?m)^\S+:[\d,]+", part) for part in text.partition("uses:\n")[::2]]

    def places(self, query, *options):
        return self.listed(query, *options)[0]


class Ranking(Tree):
    def setUp(self):
        super().setUp()
        self.put("web/headers.py", HEADERS)

    def test_exact_name_is_a_clear_winner(self):
        text = self.explore("parse_header", "--min-score", 100)
        self.assertRegex(text, r"^web/headers.py:4 @\w+\n4:.*\n5:.*\n6:.*\nnext: .* 4 --end 6$")

    def test_name_in_any_spelling(self):
        for query in (
            "parse header value",
            "parseHeaderValue",
            "PARSE-HEADER-VALUE",
            "def parse_header_value",
        ):
            self.assertEqual(self.places(query)[0], "web/headers.py:9", query)

    def test_owner_picks_among_namesakes(self):
        self.assertEqual(self.places("close"), ["web/headers.py:18", "web/headers.py:26"])
        self.assertIn("Writer.close 26-27", self.explore("close"))
        for query in (
            "Writer.close",
            "Writer::close",
            "Writer.close()",
            "web.headers.Writer.close",
        ):
            self.assertEqual(self.places(query), ["web/headers.py:26"], query)

    def test_other_languages(self):
        self.put("a.go", "package a\n\nfunc (s *Server) ServeHTTP(w Writer) {\n}\n")
        self.put(
            "a.ts",
            "import { x } from 'y'\nloadUser(1)\nexport const loadUser = (id: number) => {\n}\n",
        )
        for query in ("Server.ServeHTTP", "serve http"):
            self.assertEqual(self.places(query)[0], "a.go:3")
        for query in ("loadUser", "load user"):
            self.assertEqual(self.places(query)[0], "a.ts:3")

    def test_docstring_words(self):
        for query in (
            "Unfold continuation lines and strip the",
            "quotes unfold surrounding",
            "unfolding quote",
        ):
            self.assertEqual(self.places(query)[0], "web/headers.py:9", query)

    def test_start_of_a_docstring_beats_its_middle(self):
        self.put("a.py", 'def wrapper():\n    """Do not split one header into two."""\n')
        self.assertEqual(self.places("Split one header into")[:2], ["web/headers.py:4", "a.py:1"])

    def test_words_lead_to_the_overload_that_has_them(self):
        signatures = "@overload\ndef f(a: int): ...\n" * 2
        self.put("a.py", signatures + 'def f(a):\n    """Ring the bells."""\n')
        self.assertEqual(self.places("bells ring")[0], "a.py:5")

    def test_words_of_a_comment_in_a_body(self):
        self.assertEqual(self.places("semicolons proxy mangles"), ["web/headers.py:13"])

    def test_literal_is_never_a_regex(self):
        self.assertEqual(self.places("header (a+b)*: giving")[0], "web/headers.py:14")
        self.assertEqual(self.places(")*:"), ["web/headers.py:14"])
        self.assertEqual(self.places(".*"), [])

    def test_constant(self):
        self.put("a.py", "from web.headers import MAX_HEADER_BYTES\n")
        for query in ("MAX_HEADER_BYTES", "max header bytes"):
            self.assertEqual(self.listed(query), [["web/headers.py:1"], ["a.py:1"]])

    def test_prose_about_a_name_declares_nothing(self):
        self.put("a.py", "# the function parse_header is slow\nrun(parse_header=1)\n")
        self.put("b.py", '"""\nfunction parse_header is the slow one\n"""\n')
        self.assertEqual(self.places("parse_header"), ["web/headers.py:4"])

    def test_a_name_in_a_docstring_counts_whole_and_in_parts(self):
        self.put("a.py", 'def f():\n    """Return the current ErrorHandler."""\n')
        for query in ("errorhandler current", "handler current"):
            self.assertEqual(self.places(query)[0], "a.py:1")

    def test_attribute(self):
        self.put(
            "a.py", "class A:\n  def __init__(self, size):\n    self._size = size\nA(1)._size\n"
        )
        self.assertEqual(self.listed("_size"), [["a.py:3"], ["a.py:4"]])

    def test_a_declaration_in_a_language_with_no_outline(self):
        self.put("a.lua", "settle()\nlocal function settle()\nend\n")
        self.assertEqual(self.listed("settle"), [["a.lua:2"], ["a.lua:1"]])

    def test_a_key_does_not_hide_code_in_another_spelling(self):
        self.put("a.json", '{\n"reader": 1\n}\n')
        self.assertEqual(self.places("reader")[:2], ["web/headers.py:17", "a.json:2"])

    def test_declared_method_before_an_assigned_one(self):
        self.put("a.ts", "function f() {\n  it.stop = () => {}\n}\nclass A {\n  stop() {}\n}\n")
        self.assertEqual(self.places("stop"), ["a.ts:5", "a.ts:2"])

    def test_keyword_before_a_name(self):
        self.put("a.py", "def name(): pass\ndef class_name(): pass\nclass Readers: pass\n")
        self.assertEqual(self.places("class Reader"), ["web/headers.py:17"])
        self.assertEqual(self.places("class name")[0], "a.py:2")

    def test_no_match(self):
        for query in ("zebra", "parse_header_zebra", "purple zebra header", "斑马", "\udcff"):
            self.assertEqual(self.explore(query), "no match in 1 file", ascii(query))

    def test_a_word_that_no_file_has_is_named_and_the_others_are_ranked(self):
        for query in ("unfold continuation quotes zebra", "continuation zebra"):
            self.assertEqual(self.places(query)[0], "web/headers.py:9")
            self.assertIn("-- no file has zebra --", self.explore(query))

    def test_words_that_never_meet_give_the_best_partial_match(self):
        self.put("a.py", "# zebra\n")
        self.put("b.py", "# giraffe\n")
        self.assertEqual(self.places("zebra giraffe continuation quotes"), ["web/headers.py:9"])

    def test_source_before_tests_and_generated_files(self):
        self.put("a_test.py", "def parse_header(): pass\n")
        self.put("a.py", "# Generated. DO NOT EDIT.\ndef parse_header(): pass\n")
        self.assertEqual(
            self.listed("parse_header"), [["web/headers.py:4"], ["a_test.py:1", "a.py:2"]]
        )

    def test_name_in_a_test_beats_a_loose_match_in_source(self):
        self.put("tests/a.py", "def header_value(): pass\n")
        self.assertEqual(self.places("header_value")[0], "tests/a.py:1")
        self.assertEqual(self.places("header value")[:2], ["tests/a.py:1", "web/headers.py:9"])

    def test_min_score(self):
        self.assertEqual(self.places("parse header", "--min-score", 85), ["web/headers.py:4"])
        self.assertEqual(self.places("parse header", "--min-score", 91), [])

    def test_uses_are_whole_words_with_source_first(self):
        self.put(
            "test_a.py",
            "parse_header(parse_header(1))\nparse_headers\nmy_parse_header\nx.parse_header",
        )
        self.put("web/z.py", "# 调用 parse_header 函数\n\fx = '\u2028'\nparse_header\n")
        for query in ("parse_header", "parse header"):
            self.assertEqual(self.listed(query)[1], ["web/z.py:1,3", "test_a.py:1,4"])

    @mock.patch.object(fstate_search, "_RANKED_BYTES", 1)
    def test_the_limit_on_ranking_is_told_and_does_not_hold_for_names(self):
        for number in range(3):
            self.put(f"m{number}.py", 'def run():\n  """Ring the bells."""\n')
        self.put("m3.py", "# bells\n" + "pass\n" * 99 + "# ring\n")
        self.assertEqual(self.places("run"), ["m0.py:1", "m1.py:1", "m2.py:1"])
        self.assertRegex(self.explore("bells ring"), "(?s)^m0.py:1 .*3 less likely files not")

    def test_every_encoding(self):
        source = 'import os\r\ndef load_settings():\r\n    """读取用户的配置文件"""\r\n'
        for encoding in ("utf-8", "utf-8-sig", "gbk", "utf-16", "utf-32"):
            self.put("a.py", source.encode(encoding))
            for query in (
                "load_settings",
                "load settings",
                "配置文件",
                "配置文件 读取",
                "读取配置文件",
            ):
                self.assertEqual(self.places(query)[0], "a.py:2", (encoding, query))

    def test_compiled_files_are_counted_and_not_matched(self):
        self.put("web/headers.pyc", b"\0parse_header")
        self.put("a.o", b"\0zebra")
        self.assertNotIn("skipped", self.explore("parse_header"))
        self.assertEqual(self.explore("zebra"), "no match in 1 file; skipped 2 binary")

    def test_root_may_be_one_file(self):
        self.put("a.py", "def parse_header(): pass\n")
        self.assertEqual(self.places("parse_header", "--root", "a.py"), ["a.py:1"])


class Memory(Tree):
    def peak(self, query):
        tracemalloc.start()
        try:
            self.assertTrue(self.places(query))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    def test_it_does_not_grow_with_the_tree(self):
        text = "rare_name = 1\n# the proxy mangles it\n" + f"# {'filler ' * 100}\n" * 300
        for query in ("mangles proxy", "proxy mangles", "rare_name", "rare name"):
            peaks = []
            for files in (3, 3, 30):  # the first round compiles the patterns
                for number in range(30):
                    self.put(f"f{number}.txt", text if number < files else "")
                peaks.append(self.peak(query))
            self.assertLess(peaks[2], peaks[1] + 2 * len(text), query)


class Definers(Tree):
    def definers(self, name):
        """Where ``show`` finds a name, once ``explore`` is seen to agree."""
        places = re.findall(r"(?m)^(\S+:\d+)\S* @", self.cli().show(f"::{name}").text)
        if places:
            self.assertEqual(self.places(name)[0], places[0], name)
        return places

    def test_constants_members_and_modules(self):
        self.put("web/headers.py", HEADERS)
        self.put("tests/a.py", "from web import *\nparse_header(1)\nMAX_HEADER_BYTES = 1\n")
        self.assertEqual(self.definers("MAX_HEADER_BYTES"), ["web/headers.py:1", "tests/a.py:3"])
        self.assertEqual(self.definers("Writer::close"), ["web/headers.py:26"])
        self.assertEqual(self.definers("web.headers.parse_header"), ["web/headers.py:4"])
        self.assertEqual(self.definers("other.parse_header"), [])

    def test_no_way_to_define_a_name_is_passed_over(self):
        forms = {
            "py": ["async def it(): pass", "it: int", "class K:\n  it = 1"],
            "ts": [
                "export function* it() {}",
                "const it = memo(() => {})",
                "export const { it } = slice.actions",
                "class K {\n  it() {}\n}",
                "class K {\n  static async it<T>(a: T) {}\n}",
                "interface K {\n  it?(): void\n}",
                "module.exports.it = function () {}",
            ],
            "go": ["func (a *K) it() {}"],
            "yaml": ["K:\n  it: 1"],
            "md": ["# it"],
        }
        for suffix, texts in forms.items():
            for text in texts:
                name = self.put(f"a.{suffix}", text + "\n")
                expected = [f"{name}:{2 if '  ' in text else 1}"]
                self.assertEqual(self.definers("it"), expected, text)
                self.assertEqual(self.definers("K.it"), expected if "K" in text else [], text)
            self.put(name, "")

    def test_an_item_of_a_list_and_one_overload(self):
        self.put("ci.yml", "steps:\n  - run: a\n  - run: b\n")
        self.put("A.java", "class A {\n  void add(int n) {}\n  void add(String s) {}\n}\n")
        self.assertIn("ci.yml:3 ", self.cli().show("::steps[1]").text)
        self.assertRegex(self.cli().show("::A.add(String)").text, r"^A.java:3 @\w+\n.*$")
        self.refused(self.cli().show("::A.add(long)"), "A.java::A.add(int), A.java::A.add(String)")

    def test_a_patch_is_not_sent_to_the_one_file_that_defines_a_name_plainly(self):
        self.put("src/auth.js", "export const { logout } = slice.actions;\n")
        self.put("src/old/auth.js", "export function logout() {\n  old();\n}\n")
        before = self.tree()
        patch = "*** src/auth.js\n@@ src::logout\n+export function logout() {}\n"
        self.refused(self.cli().patch(patch), "src/auth.js::logout", "src/old/auth.js::logout")
        self.assertEqual(self.tree(), before)


@through_both_doors
class Explore:
    DEFINITION = "def settle():\n    pass\n"

    def test_an_empty_query_is_refused(self):
        self.refused(self.door.explore(" "), "query")

    def test_every_file_with_a_phrase_is_listed_or_counted(self):
        first_files = ['def f():\n    """Retry the upload later."""\n', "# retry the upload\n"]
        for first in [*first_files, "def retry_the_upload(): pass\n"]:
            self.put("a.py", first)
            for number in range(7):
                self.put(f"b{number}.py", "x = 1  # retry the upload\n")
            reply = self.door.explore("retry the upload")
            listed = set(re.findall(r"^\w+\.py", reply.text, re.MULTILINE))
            self.assertIn(f"{8 - len(listed)} more hits", reply.text)
            wider = self.door.follow(reply.row("more hits"))
            self.assertEqual(len(set(re.findall(r"^\w+\.py", wider.text, re.MULTILINE))), 8)
            self.assertNotIn("more hit", wider.text)

    def test_a_line_that_matches_in_several_ways_is_counted_once(self):
        self.put("a.py", "# retry the upload (later)\n" * 10)
        self.put("a.yml", "".join(f"job{number}:\n  steps: 1\n" for number in range(10)))
        for query in ("retry the upload", "upload retry", ")", "steps"):
            self.assertIn("-- 7 more hits", self.door.explore(query).text, query)

    def test_a_docstring_is_no_second_hit_beside_its_definition(self):
        self.put("a.py", HEADERS)
        text = self.door.explore("Split one header into").text
        self.assertEqual(re.findall(r"^a\.py:\d+|more hit", text, re.MULTILINE), ["a.py:4"])

    def test_vendored_code_is_found_and_ranks_lower(self):
        self.put("shop/vendor/models.py", self.DEFINITION)
        self.assertRegex(self.door.explore("settle").text, "^shop/vendor/models.py:1")
        self.assertIn("1 vendored (shop/vendor/)", self.door.digest(".").text)
        self.assertIn("def settle", self.door.digest("shop/vendor").text)
        self.put("web/own.py", self.DEFINITION)
        self.assertRegex(self.door.explore("settle").text, "^web/own.py:1")

    def test_a_nested_repository_is_not_under_its_parents_rules(self):
        self.put(".git/HEAD", "")
        self.put(".gitignore", "lib/\n")
        self.put("inner/.git/HEAD", "")
        self.put("inner/lib/a.py", self.DEFINITION)
        self.assertRegex(self.door.explore("settle").text, "^inner/lib/a.py:1")
        self.assertIn("def settle", self.door.digest(".").text)

    def test_a_worktrees_old_copy_is_passed_over(self):
        self.put(".claude/worktrees/old/.git", "gitdir: ../../../.git/worktrees/old\n")
        self.put(".claude/worktrees/old/a.py", self.DEFINITION)
        self.put("src/a.py", self.DEFINITION)
        text = self.door.explore("settle").text
        self.assertRegex(text, "^src/a.py:1")
        self.assertIn("1 worktree (.claude/worktrees/old/)", text)

    def test_a_miss_says_where_nobody_looked(self):
        self.put(".gitignore", "out\n")
        self.put("out/a.py", self.DEFINITION)
        self.put("zeros.py", self.DEFINITION + "\0")
        self.put("big.py", self.DEFINITION + "\n" * MAX_BYTES)
        self.put("node_modules/a.py", self.DEFINITION)
        replies = [self.door.explore("settle"), self.door.explore("def settle")]
        self.put("plain.py", "settle()\n")  # a use is not what was asked for
        replies += [self.door.explore("settle"), self.door.read(".", symbol="settle")]
        for reply in replies:
            for name in ("(zeros.py)", "(big.py)", "(node_modules/)", "(out/)"):
                self.assertIn(name, reply.text)

    def test_a_file_too_large_to_outline_is_told_of(self):
        self.put("big.py", self.DEFINITION + "#" * MAX_CHARS)
        self.assertRegex(self.door.explore("settle").text, "^big.py:1")
        self.assertIn("too large", self.door.digest(".").text)
        self.refused(self.door.read(".", symbol="settle"), "1 too large (big.py)", f"{MAX_CHARS:,}")

    def test_a_folders_constants_and_members_are_read_by_name(self):
        self.put("web/headers.py", HEADERS)
        self.assertEqual(list(self.door.read(".", symbol="MAX_HEADER_BYTES").lines), [1])
        self.assertEqual(list(self.door.read(".", symbol="Writer::close").lines), [26, 27])


class ExploreOverBudget(InProcessProject):
    def test_the_suggested_call_is_not_cut_at_the_same_place(self):
        self.put("a.py", "def settle():\n    pass\n")
        for number in range(60):
            self.put(f"module_number_{number}.py", "settle()\n")
        door = self.cli()
        reply = door.run("explore", "settle", "--max-hits", 99, "--max-chars", 900)
        self.assertLessEqual(len(reply.text), 900)
        reply = door.follow(reply.row("more uses"))
        self.assertRegex(reply.text, r"(?s)1:settle\(\).*next: .*--start")


class Digest(InProcessProject):
    def setUp(self):
        super().setUp()
        self.put("a.py", HEADERS)
        self.door = self.cli()

    def digest(self, *names, **options):
        return self.ok(self.door.run("digest", *names, *self.door.flags(options)))

    def test_signatures_ranges_and_nesting(self):
        expected = [
            "a.py (27 lines)",
            "4-6 def parse_header(line)",
            "9-14 def parse_header_value(text, strict=False)",
            "17-22 class Reader",
            "18-19  def close(self)",
            "21-22  def _drain(self, limit)",
            "25-27 class Writer",
            "26-27  def close(self)",
        ]
        self.assertEqual(self.digest(".", "a.py").text.split("\n"), expected)
        self.assertIn("\n17-22 Reader\n18-19  close\n", self.digest(brief=True).text)

    def test_a_class_by_name(self):
        expected = "a.py (27 lines)\n25-27 class Writer\n26-27  def close(self)"
        self.assertEqual(self.digest("a.py::Writer").text, expected)
        self.assertEqual(self.digest("::Writer").text, expected)
        self.assertIn("17-22 class Reader", self.digest("a.py::Writer,Reader").text)
        self.assertIn(expected, self.mcp().digest("a.py::Writer").text)
        self.refused(self.door.digest("::Writter"), "a.py::Writer")
        self.put("a.go", "package a\ntype T struct{}\nfunc f() {}\nfunc (t T) m() {}\n")
        self.assertEqual(self.digest("::T", brief=True).text, "a.go (4 lines)\n2 T\n4 m")

    def test_what_is_left_out_of_a_class_is_fetched_as_that_class(self):
        capped = self.digest("::Reader", max_sigs=2)
        self.assertEqual(self.door.follow(capped), self.digest("a.py::Reader"))

    def test_the_keys_of_a_named_configuration_file(self):
        self.put("c.yml", "db:\n  host: x\n  token: secret\nport: 1\n")
        self.put("c.toml", "[tool.ruff]\nwidth = 100\n")
        yaml = "c.yml (4 lines)\n1-3 db\n2  host\n3  token\n4 port"
        self.assertEqual(self.digest("c.yml").text, yaml)
        self.assertEqual(self.digest("c.toml").text, "c.toml (2 lines)\n1-2 tool.ruff\n2  width")
        self.assertNotIn("c.yml", self.digest(".").text)

    def test_files_without_an_outline(self):
        self.put("sub/notes.cfg", "one\ntwo")
        self.put("sub/blob", b"\0")
        self.assertIn("no source files here; 2 files of other kinds", self.digest("sub").text)
        self.assertEqual(self.digest("sub", all_ext=True).text, "sub/notes.cfg (2 lines)")
        named = self.digest("sub/notes.cfg", "sub/blob").text
        self.assertEqual(named, "sub/notes.cfg (2 lines)\nsub/blob (binary)")

    def test_signatures_go_first_then_private_names_then_files(self):
        for number in range(8):
            self.put(f"pkg/module_number_{number}.py", HEADERS)
        for budget in range(300, len(self.digest("pkg").text), 197):
            text = self.digest("pkg", max_chars=budget).text
            self.assertLessEqual(len(text), budget)
            listed = [row for row in text.split("\n") if row[0].isdigit()]
            signed = [row for row in listed if "(" in row or " class " in row]
            counts = re.findall(r"(\d+) (signatures|definitions|files)", text)
            lost = {kind: int(count) for count, kind in counts}
            files = text.count(" lines)")
            self.assertEqual(files + lost.get("files", 0), 8, text)
            self.assertEqual(len(listed) + lost.get("definitions", 0), 7 * files, text)
            self.assertEqual(len(signed) + lost.get("signatures", 0), len(listed), text)
            self.assertTrue(not signed or len(listed) == 56, text)
            self.assertTrue("_drain" not in text or text.count("close") == 16, text)
            self.assertTrue(not listed or files == 8, text)

    def test_one_file_over_budget_is_paged_by_line(self):
        rng = random.Random(0)
        self.put("a.py", "".join(f"def f{rng.getrandbits(60)}(a): pass\n" for _ in range(60)))
        reply = self.digest("a.py", max_chars=900)
        rows = []
        while "next: " in reply.text:
            reply = self.door.follow(reply)
            rows += [row for row in reply.text.split("\n") if row[0].isdigit()]
        self.assertEqual(rows, self.digest("a.py").text.split("\n")[1:])

    def test_what_a_cap_leaves_out_is_counted_and_can_be_fetched(self):
        for name in ("b.py", "sub/c.py", "sub/deep/d.py"):
            self.put(name, HEADERS)
        self.assertRegex(self.digest(max_files=1).text, "left out 3 files; next: .* b.py sub")
        self.assertIn("stopped at 2 files", self.digest(max_scan=2).text)
        capped = self.digest("a.py", max_sigs=4)
        self.assertIn("25-27 class Writer\n-- left out 3 definitions", capped.text)
        self.assertEqual(self.door.follow(capped), self.digest("a.py"))

    def test_members_of_a_private_class_go_with_it(self):
        hidden = "class _Hidden:\n  def run(self): pass\n"
        self.put("b.py", hidden + "class Shown:\n  def stop(self): pass\n")
        expected = "(4 lines)\n3-4 class Shown\n4  def stop(self)\n--"
        self.assertIn(expected, self.digest("b.py", max_sigs=2).text)
