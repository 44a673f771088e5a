"""grep through both doors, and its patterns against plain ``re``."""

import os
import random
import re
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import fstate_search
from fstate_files import MAX_BYTES, Refusal
from fstate_search import Pattern, Substituter, Timer
from tests.support import (
    PYTHON,
    ROOT,
    InProcessProject,
    Project,
    needs_proc,
    numbered,
    through_both_doors,
)

if os.name == "posix":
    import fcntl


def rows_of(reply):
    """Each row as (path, number, text)."""
    rows = []
    path = None
    for row in reply.text.split("\n"):
        if found := re.fullmatch(r"(\d+):(.*)", row):
            rows.append((path, int(found[1]), found[2]))
        elif found := re.match(r"(.*) @[0-9a-f]{6}", row):
            path = found[1]
    return rows


@through_both_doors
class Grep:
    def numbers(self, pattern, *paths, **options):
        return list(self.ok(self.door.grep(pattern, *paths, **options)).lines)

    def pages(self, reply):
        replies = [reply]
        while "next: " in replies[-1].text and len(replies) < 50:
            replies.append(self.ok(self.door.follow(replies[-1])))
        return replies

    def test_a_reply_is_headers_and_rows_alone(self):
        self.put(".gitignore", "*.log\n")
        self.put("a.log", "load\n")
        self.put("a.bin", b"\0")
        self.put("a.py", "x\nload(1)\r\n  reload\n")
        self.put(".ci/b", "load")
        text = re.sub("@[0-9a-f]{6}", "@TAG", self.door.grep("load").text)
        self.assertEqual(text, "a.py @TAG\n2:load(1)\n3:  reload\n.ci/b @TAG\n1:load")

    def test_rows_are_anchors_but_no_read(self):
        self.put("f", numbered(9))
        anchors = self.door.grep("line [47]").anchors
        self.refused(self.door.edit("f", "x", anchor=anchors[4].replace("4@", "5@")))
        self.ok(self.door.edit("f", "top", anchor=anchors[4], insert="before"))
        self.ok(self.door.edit("f", "seven", anchor=anchors[7]))
        self.assertFile(
            "f", numbered(9).replace("line 4", "top\nline 4").replace("line 7", "seven")
        )
        self.assertIn(1, self.door.read("f").lines)

    def test_options(self):
        self.put("f", "load\nLoad\nreload\nlo.d\n-x\nobj.load\n .load\n")
        self.assertEqual(self.numbers("load"), [1, 3, 6, 7])
        self.assertEqual(self.numbers("load", word=True, ignore_case=True), [1, 2, 6, 7])
        self.assertEqual(self.numbers("lo.d", fixed=True), [4])
        self.assertEqual(self.numbers(".load", fixed=True, word=True), [7])
        self.assertEqual(self.numbers("-x"), [5])
        self.assertEqual(self.numbers("^(re|L)", context=1), [1, 2, 3, 4])
        self.assertEqual(self.door.grep("load", count=True).text, "f:4")
        self.assertEqual(self.door.grep("load", files_only=True).text, "f")
        self.put("g.py", "load\n")
        self.assertEqual(self.door.grep("load", files_only=True, glob=["*.py"]).text, "g.py")

    def test_invert_with_counts_names_and_context(self):
        self.put("all", "hit\nhit")
        self.put("empty", "")
        self.put("none", "a\r\n\nb")
        self.put("some", "hit\nhit\nhit\nmiss\nhit\nhit\n")
        self.assertEqual(self.numbers("hit", "none", invert=True), [1, 2, 3])
        self.assertEqual(self.door.grep("hit", invert=True, count=True).text, "none:3\nsome:1")
        self.assertEqual(self.door.grep("hit", invert=True, files_only=True).text, "none\nsome")
        self.assertEqual(self.numbers("hit", "some", invert=True, context=1), [3, 4, 5])
        self.assertEqual(self.door.grep("hit", "all", invert=True).text, "no match in 1 file")

    def test_a_side_of_the_context_may_be_zero(self):
        self.put("f", numbered(9))
        self.assertEqual(self.numbers("5", context=1, after="0"), [4, 5])
        self.assertEqual(self.numbers("5", context=1, before="0"), [5, 6])

    def test_the_next_call_asks_for_the_same_lines(self):
        self.put("f", "a\nb\nc\n" * 150)
        pages = self.pages(self.door.grep("[ac]", invert=True, context=1, after="0"))
        self.assertEqual([row[2] for page in pages for row in rows_of(page)], ["a", "b"] * 150)

    def test_each_hit_is_under_the_name_of_its_definition(self):
        self.put("a.py", "import tax\nclass Cart:\n  def add(s):\n    tax\n    tax\nprint(tax)\n")
        self.put("b.txt", "tax\n")
        text = re.sub(" @[0-9a-f]{6}", "", self.door.grep("tax", show_function=True).text)
        expected = ["a.py", "1:import tax", "-- in Cart.add 3-5 --", "4:    tax", "5:    tax"]
        expected += ["-- at the top level --", "6:print(tax)", "b.txt", "1:tax"]
        self.assertEqual(text.split("\n"), expected)

    def test_a_glob_that_fits_no_file_is_blamed(self):
        self.put("a.ts", "load\n")
        self.assertIn("no file fits the glob *.py", self.door.grep("load", glob=["*.py"]).text)
        self.assertEqual(self.door.grep("save", glob=["*.ts"]).text, "no match in 1 file")
        reply = self.door.grep("load", glob=["*.ts,*.tsx"])
        self.assertEqual(reply.lines, {1: "load"})
        self.assertIn("'*.ts,*.tsx' was read as a list", reply.text)

    def test_a_secret_beside_a_match_is_not_copied_to_the_cache(self):
        self.put(".env", "PORT=80\nTOKEN=hunter2hunter2\n")
        self.assertEqual(self.numbers("PORT"), [1])
        stored = [path.read_bytes() for path in self.cache.rglob("*") if path.is_file()]
        self.assertEqual([data for data in stored if b"hunter2" in data], [])

    def test_no_match_says_what_was_searched_and_skipped(self):
        self.put(".gitignore", "out\n")
        self.put("out/a", "needle\n")
        self.put("node_modules/a", "needle\n")
        self.put("zeros", "needle\0\n")
        self.put("image", b"needle" + b"\0" * 99)
        self.put("big", b"needle" + b"\n" * MAX_BYTES)
        text = self.ok(self.door.grep("ne+dle")).text
        self.assertRegex(text, "^no match in 1 file; .*1 ignored .out/., 1 binary; .*no.ignore$")
        for name in ("1 binary with a match (zeros)", "1 too large (big)", "(node_modules/)"):
            self.assertIn(name, text)
        reply = self.door.grep("needle", no_ignore=True)
        self.assertEqual([row[0] for row in rows_of(reply)], ["node_modules/a", "out/a"])
        self.assertIn("(zeros), 1 too large (big) --", reply.text)

    def test_no_match_names_a_likely_misreading(self):
        self.put("f", "a;\r\nb\r\n")
        for pattern, hint in (
            (r"a\|b", "write a|b"),
            (r"\<b\>;", "write < and >"),
            ("a;$", r"\r?$"),
        ):
            self.assertIn(hint, self.ok(self.door.grep(pattern)).text)
        self.assertEqual(self.door.grep(r"a\|b", fixed=True).text, "no match in 1 file")

    def test_a_bad_pattern_names_the_cause_and_the_remedy(self):
        self.put("f", "load(\n")
        self.refused(self.door.grep("load("), "missing )", "literal text")
        self.refused(self.door.grep("*.py"), "not a glob")
        self.refused(self.door.grep(r"\p{L}"), r"[^\W\d_]")
        self.refused(self.door.grep(r"a\nb"), "line break")
        self.refused(self.door.grep("(" * 3000 + ")" * 3000), "bad pattern")

    def test_one_bad_path_loses_no_other(self):
        self.put("src/f", "load\n")
        reply = self.ok(self.door.grep("load", "src", "docs"))
        self.assertEqual(reply.lines, {1: "load"})
        self.assertIn("docs: No such file", reply.text)
        self.refused(self.door.grep("load", "scr/f"), "scr/f")
        self.refused(self.door.grep("load", "src/*.py"), "glob")

    def test_every_encoding(self):
        encodings = ("gbk", "utf-16", "utf-32", "utf-8", "utf-8-sig")
        for encoding in encodings:
            self.put(encoding, "Price 价格\n".encode(encoding))
        for pattern in ("^Price", "价格$", "(?i)price"):
            rows = rows_of(self.door.grep(pattern))
            self.assertEqual(rows, [(name, 1, "Price 价格") for name in encodings])

    def test_a_long_line_is_an_excerpt_around_the_match(self):
        self.put("f", "x" * 5000 + "needle" + "y" * 5000 + "\nneedle\n")
        reply = self.door.grep("needle")
        self.assertRegex(reply.lines[1], "^…x+needley+…$")
        self.assertIn("of 10006", reply.text)
        self.assertEqual(reply.lines[2], "needle")

    def test_the_rest_is_counted_by_file_and_one_call_gets_it(self):
        for name in "abc":
            self.put(name, numbered(70))
        self.put("d", "Line\n")
        first, rest = self.pages(self.door.grep("LINE", ignore_case=True, glob=["!d"]))
        self.assertIn("-- 130 more (b 60, c 70); next: ", first.text)
        expected = [(name, n, f"line {n}") for name in "abc" for n in range(1, 71)]
        self.assertEqual(rows_of(first) + rows_of(rest), expected)
        self.assertEqual(len(rows_of(self.door.grep("line [1-5]?.$|Line", "a", "d"))), 60)

    def test_a_few_rows_over_are_not_worth_another_call(self):
        self.put("f", numbered(95))
        self.assertEqual(len(self.numbers("line")), 95)

    def test_many_file_names_are_paged(self):
        names = [self.put(f"f{number:03}", "x\nx\n") for number in range(230)]
        first, rest = self.pages(self.door.grep("x", count=True))
        self.assertIn("70 more files", first.text)
        rows = first.text.split("\n")[:-1] + rest.text.split("\n")
        self.assertEqual(rows, [f"{name}:2" for name in names])
        self.assertIn("380 more (f040 2, ", self.door.grep("x").text)


class SmallBudgets(InProcessProject):
    def test_paging_sends_every_match_once_within_the_budget(self):
        rng = random.Random(0)
        expected = []
        for name in "abcdefgh":
            lines = [rng.choice(["hit", "no", "no"]) + "价" * rng.randrange(40) for _ in range(25)]
            self.put(name, "\n".join(lines))
            expected += [(name, n, line) for n, line in enumerate(lines, 1) if "hit" in line]
        door = self.mcp(HLEDIT_MAX_CHARS="1500")
        for context in (0, 2, 30):
            reply = door.grep("hit", context=context)
            rows = rows_of(reply)
            while "next: " in reply.text:
                self.assertLessEqual(len(reply.text), 1500)
                reply = self.ok(door.follow(reply))
                rows += rows_of(reply)
            self.assertEqual([row for row in rows if "hit" in row[2]], expected, context)


class CommandLine(InProcessProject):
    def test_ripgreps_flags(self):
        self.put("f", numbered(9))
        self.put("g", "line 5\n")
        for words, numbers in (
            ("-rnE -wi LINE.5 f", [5]),
            ("-C1 5 f", [4, 5, 6]),
            ("5 f -A 2 -B1", [4, 5, 6, 7]),
            ("-e 2 -e 9 f", [2, 9]),
            ("-r -h 5 --include=f", [5]),
        ):
            reply = self.ok(self.cli().run("grep", *words.split()))
            self.assertEqual([row[:2] for row in rows_of(reply)], [("f", n) for n in numbers])

    def test_it_does_without_the_outliner(self):
        self.put("a.py", "def load(): pass\n")
        script = "import fstate, sys; fstate.main(['grep', '-w', 'load']); print(*sys.modules)"
        env = {**self.env, "PYTHONPATH": str(ROOT)}
        output = subprocess.check_output([*PYTHON, "-c", script], cwd=self.work, env=env).decode()
        self.assertIn("1:def load", output)
        self.assertNotRegex(output, "fstate_outline|fstate_languages")

    def test_an_empty_pattern_matches_every_line_and_a_missing_one_is_refused(self):
        self.put("f", "a\n\nb")
        self.assertEqual(self.cli().run("grep", "-c", "", "f").text, "f:3")
        self.refused(self.cli().run("grep"), "pattern is missing")
        self.refused(self.mcp().tool("grep", paths=["f"]), "pattern")

    def test_the_next_call_keeps_several_patterns_and_quotes_them(self):
        self.put("it's", "-a $b\n" * 120)
        door = self.cli()
        for words in (["-e", "-a", "-e", "z", "it's"], ["-F", "--", "-a $b"], ["-e", "b"]):
            rest = door.follow(door.run("grep", *words))
            self.assertEqual(list(rest.lines), list(range(81, 121)), words)

    @needs_proc
    def test_rows_are_those_of_the_file_as_it_is_when_locked(self):
        self.put("f", "old needle\n")
        door = self.cli()
        with open(self.work / "f") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            command = [*door.program, "grep", "needle"]
            process = subprocess.Popen(command, cwd=self.work, env=door.env, stdout=subprocess.PIPE)
            while process.poll() is None and not self.is_pausing(process):
                time.sleep(0.002)
            self.put("f", "first\nnew needle\n")
        self.assertRegex(process.communicate()[0], rb"^f @\w+\n2:new needle\n$")

    @staticmethod
    def is_pausing(process):
        """Waiting for the lock is the only time that it sleeps."""
        with open(f"/proc/{process.pid}/stat") as status:
            return status.read().rpartition(")")[2].split()[0] == "S"


def matching_lines(pattern, body):
    return pattern.matching_lines(body, Timer(str), "f")


class Runaway(InProcessProject):
    def test_it_is_stopped_and_the_server_goes_on(self):
        self.put("f", "a" * 60 + "!\n")
        door = Project.mcp(self)
        self.refused(door.grep("^(a+)+$"), "ran away in f", "(a+)+")
        self.assertEqual(list(door.grep("^a+!").lines), [1])

    @mock.patch.object(fstate_search, "_PATIENCE", 0.02)
    def test_each_kind_is_stopped_in_any_thread(self):
        line = "a" * 60 + "é" * 60 + "!"
        self.put("f", line + "\n")
        with ThreadPoolExecutor() as threads:
            for pattern in r"""
                ^(a|a)*$  (\w+\s?)+$  (a*)*\d  (?i)(É+é+)+$  (a?){40}a{40}\d  (?=(a+)+\d)
                (a+)+\1\d  (a{1,9}){9,}\d  (|){40}\d  (.*){9}\d  (a|aa|aaa)+?\d
            """.split():
                self.refused(threads.submit(self.cli().grep, pattern).result(), "ran away in f")
                sweep = threads.submit(Substituter(pattern, "").apply, [line], "f")
                self.assertIn("ran away in f", sweep.exception().message)
            self.assertEqual(list(threads.submit(self.cli().grep, "a+é").result().lines), [1])

    @mock.patch.object(fstate_search, "_PATIENCE", 0)
    def test_a_file_that_re_was_given_whole_is_timed_too(self):
        self.put("f", "a" * 4000 + "\n")
        self.refused(self.cli().grep(r"\w+\d", count=True), "ran away in f")

    def test_ordinary_patterns_match_on_a_minified_line(self):
        for letter in "eé":
            self.put("f", f"bar;{f'foo(a.b,{letter});' * 2000}end\n")
            for pattern, matches in (
                (r"(\w+\.)+\w+", True),
                (r"(\w+\.){2,}\w+", False),
                (".*foo.*bar", False),
                (".*bar.*foo.*end", True),
                ("a.*b.*foo.*bar", False),
                (r"\w+\s*\(\w+\)", False),
            ):
                reply = self.ok(self.cli().grep(pattern, count=True))
                self.assertEqual(reply.text == "f:1", matches, pattern)


class Substitution(unittest.TestCase):
    def test_templates_and_empty_matches(self):
        for pattern, template, line, expected, matches in (
            (r"size\((\w+)\)", r"\1.size()", "size(a) + size(é)", "a.size() + é.size()", 2),
            (r"(?<key>\w+)=(x)?", r"\g<key>\2\g<1>0\0", "k=", "kk0k=", 1),
            ("a", r"\\\.\t&$x$1", "a", "\\.\t&$x$1", 1),
            ("(a)", r"\$1", "a", "$1", 1),
            ("(.*)", r"[\1]", "abc", "[abc]", 1),
            (".*b", "", "abc", "c", 1),
            ("x*", "-", "axb", "-a-b-", 3),
            ("(?i)İ(.)", r"\1", "İı iı", "ı iı", 1),
            ("^", "#", "", "#", 1),
        ):
            result = Substituter(pattern, template).apply([line], "f")
            self.assertEqual(result, ([expected], matches), pattern)

    def test_a_bad_template_is_refused_before_any_match(self):
        for template in (r"\2", r"\g<name>", r"\10", r"\d", r"\g<1", "a\\", "$1", "${1}"):
            with self.assertRaisesRegex(Refusal, "write ", msg=template):
                Substituter("(a)", template)


class Patterns(unittest.TestCase):
    ATOMS = r"a b ab abc B é É k . \. \w \s \d [ab] [^a] \b ^ $ \x61 (?=a) (?!b) (?<=a)".split()
    QUANTIFIERS = ["", "", "", "", "*", "+", "?", "{2}", "{0,2}", "{,1}", "+?"]

    def random_regex(self, rng, depth=2):
        parts = []
        for _ in range(rng.randint(1, 3)):
            atom = rng.choice(self.ATOMS)
            if depth and rng.random() < 0.25:
                opening = rng.choice(["(", "(?:", "(?i:", "(?!"])
                atom = f"{opening}{self.random_regex(rng, depth - 1)})"
            repeats = atom not in ("^", "$", r"\b")
            parts.append(atom + rng.choice(self.QUANTIFIERS) if repeats else atom)
        if rng.random() < 0.2:
            parts += ["|", self.random_regex(rng, 0)]
        return "".join(parts)

    def test_no_shortcut_changes_what_matches(self):
        rng = random.Random(0)
        for _ in range(int(os.environ.get("FSTATE_PATTERNS", 150))):
            source = rng.choice(["", "", "", ".*"]) + self.random_regex(rng)
            ignore_case = rng.random() < 0.3
            word = rng.random() < 0.2
            letters = rng.choice(["aabbcAB. 1", "abcéÉ\u212a .\r"])
            lines = ["".join(rng.choices(letters, k=rng.randrange(7))) for _ in range(6)]
            lines += ["---"] * rng.choice([1, 150, 150])  # makes occurrences sparse
            plain = rf"(?<!\w)(?:{source})(?!\w)" if word else source
            search = re.compile(plain, re.IGNORECASE if ignore_case else 0).search
            expected = [at for at, line in enumerate(lines) if search(line)]
            pattern = Pattern(source, ignore_case=ignore_case, word=word)
            body = "\n".join(lines).encode()
            found = matching_lines(pattern, body)
            self.assertEqual(found, expected, (source, ignore_case, word, lines[:6]))

    def test_our_own_matcher_and_the_windows_find_what_re_does(self):
        rng = random.Random(1)
        for _ in range(int(os.environ.get("FSTATE_PATTERNS", 200))):
            ending = rng.choice(["", "", r"\1", "(?(1)b|c)"])
            source = f"({self.random_regex(rng)})" if ending else ""
            source += self.random_regex(rng) + ending
            pattern = Pattern(source, whole_match=True)
            timer = Timer(str)
            with mock.patch.object(fstate_search, "_QUICK_STEPS", rng.choice([0.5, 0.5, 99])):
                for _ in range(8):
                    line = "".join(rng.choices("aaabbcB. 1", k=rng.randrange(8)))
                    with timer.running("f", 0):
                        found = list(pattern.matches(line, timer))
                    self.assertEqual(found, list(self.matches(source, line)), (source, line))

    @staticmethod
    def matches(source, line):
        at = 0
        ends = set()
        while at <= len(line) and (match := re.compile(source).search(line, at)):
            if match.end() not in ends:
                yield sum(match.regs, ())
            ends.add(match.end())
            at = max(match.end(), match.start() + 1)

    def test_ripgreps_spellings(self):
        body = "Ab1\nकमी\nकम\nİ\n".encode()
        for source, expected in (
            ("^[[:upper:]][[:alnum:]]+$", [0]),
            (r"\x{41}(?<name>b)1\z", [0]),
            (r"कम\b", [2]),
            (r"^\w{3}$", [0, 1]),
            ("(?i)i", []),
            (r"\x0aकमी", []),
            ("^[[:word:]]+$", [0]),
            ("^[[:^alpha:]]+$", [1, 2, 3]),
            ("[^[:ascii:]]{3}", [1]),
            ("[[:space:]-z]", []),
            (r"\<कम\>", [2]),
            (r"\b{start}b|1\b{end}", [0]),
            (r"\b{start-half}कम\b{end-half}", [2]),
            (r"^[\u{41}]\w{1, 2}$", [0]),
            (r"[[(]|[^[]1|[\[\]]|[||]", [0]),
            ("(?x) b 1  # a comment", [0]),
        ):
            self.assertEqual(matching_lines(Pattern(source), body), expected, source)
        self.assertEqual(matching_lines(Pattern(r"\B"), b"a\n\n"), [1])

    def test_what_python_would_misread_is_refused(self):
        for source in r"""
            [a-z&&[^aeiou]]  [\w--\d]  [a~~b]  [a[bc]]  [^[a-z]]  [[:^alpha:]x]  [[:letter:]]
            \b{middle}  a++a  a?+  a{2}+  a(?i)b  (?x)[a#]
        """.split():
            with self.assertRaisesRegex(Refusal, "bad pattern", msg=source):
                Pattern(source)
