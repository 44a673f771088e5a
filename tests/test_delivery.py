"""No false "unchanged" and no silent cut: what a read sends, and what it then counts as sent."""

import json
import os
import random
import time

from tests.support import POSIX, Cli, InProcessProject, numbered, through_both_doors

DROPPING_HOSTS = (
    "CLAUDE_CODE_SESSION_ID",
    "CODEX_THREAD_ID",
    "CURSOR_CONVERSATION_ID",
    "DSH_SESSION_ID",
)


class CommandLineReads(InProcessProject):
    def setUp(self):
        super().setUp()
        self.door = self.cli()

    def assertUnchanged(self, reply):
        self.assertRegex(reply.text, r"\A[^\n]* unchanged [^\n]*--mode full[^\n]*\Z")

    def assertSends(self, reply, first, last):
        self.assertEqual(list(self.ok(reply).lines), list(range(first, last + 1)))

    def test_body_then_one_line_then_only_the_diff(self):
        self.assertSends(self.door.read(self.put("f", numbered(100))), 1, 100)
        self.assertUnchanged(self.door.read("f"))
        self.swap("f", "line 50\n", "fifty\n")
        self.assertEqual(
            self.door.read("f").text.split("\n")[1:],
            ["49:line 49", "-line 50", "+50:fifty", "51:line 51"],
        )
        self.assertUnchanged(self.door.read("f"))
        self.assertSends(self.door.body("f"), 1, 100)

    def test_content_decides_not_mtime(self):
        self.door.read(self.put("f", numbered(9)))
        status = os.stat(self.work / "f")
        self.swap("f", "line 5", "LINE 5")
        os.utime(self.work / "f", ns=(status.st_atime_ns, status.st_mtime_ns))
        self.assertIn("LINE 5", self.door.read("f").text)
        os.utime(self.work / "f", (1, 1))
        self.assertUnchanged(self.door.read("f"))

    def test_a_long_file_pages_to_its_end(self):
        first = self.door.read(self.put("f", numbered(1000)))
        self.assertSends(first, 1, 400)
        self.assertIn("400/1000", first.text)
        self.assertSends(self.door.read("f"), 401, 800)
        self.assertSends(self.door.read("f"), 801, 1000)
        self.assertUnchanged(self.door.read("f"))
        self.assertSends(self.door.body("f"), 1, 1000)

    def test_ranges_count_toward_the_file(self):
        self.put("f", numbered(300))
        self.assertSends(self.door.read("f", start=1, end=50), 1, 50)
        self.assertSends(self.door.read("f", start=40, end=90), 40, 90)
        self.assertSends(self.door.read("f"), 91, 300)
        self.assertSends(self.door.read("f", start=20), 20, 219)
        for options in ({"start": 301}, {"start": 9, "end": 3}, {"start": 0}, {"start": "x"}):
            self.refused(self.door.read("f", **options), "range")

    def test_conversations_are_apart(self):
        other = self.cli(FSTATE_SESSION="two")
        self.door.read(self.put("f", numbered(20)))
        other.read("f", start=1, end=5)
        self.assertSends(other.read("f"), 6, 20)
        self.swap("f", "line 5\n", "five\n")
        self.assertSends(self.cli(FSTATE_SESSION="three").read("f"), 1, 20)

    def test_each_host_names_its_conversation(self):
        self.put("f", "a\n")
        for variables in ({"DSH_SESSION_ID": "../1", "DSH_FSTATE_EPOCH": "0"}, {}):
            door = self.cli(FSTATE_SESSION=None, **variables)
            self.assertSends(door.read("f"), 1, 1)
            self.assertUnchanged(door.read("f"))
        for name in DROPPING_HOSTS:
            door, other = (self.cli(FSTATE_SESSION=None, **{name: each}) for each in ("../1", "2"))
            receipt = door.read("f").receipt
            self.assertIn("unchanged", door.read("f", since=receipt).text)
            self.assertSends(other.read("f", since=receipt), 1, 1)

    def test_compaction_clears_delivery_but_not_anchors(self):
        anchors = self.door.read(self.put("f", "a\nx\nb\nx\n"), anchors=True).anchors
        self.door.edit("f", "", anchor=anchors[1], end_anchor=anchors[2])
        compacted = self.cli(DSH_FSTATE_EPOCH="1")
        self.assertSends(compacted.read("f"), 1, 2)
        self.refused(compacted.edit("f", "y", anchor=anchors[2]), "stale")

    def test_every_reset_brings_the_body_back(self):
        door = self.cli(FSTATE_SESSION=None, CLAUDE_CODE_SESSION_ID="s")
        receipt = door.read(self.put("f", "a\n")).receipt
        self.door.read("f")
        for target in ("f", "--conversation", "--all"):
            self.ok(door.run("reset", target))
            self.ok(self.door.run("reset", target))
            self.assertSends(door.read("f", since=receipt), 1, 1)
            self.assertSends(self.door.read("f"), 1, 1)
        hook = self.cli(FSTATE_SESSION=None).run(
            "reset", "--hook", stdin=json.dumps({"session_id": "s"})
        )
        self.assertEqual(hook, ("", False))
        self.assertSends(door.read("f", since=receipt), 1, 1)

    def test_delivery_lapses_where_no_host_reports_compaction(self):
        self.put("f", "a\n")
        lapsing = [self.cli(FSTATE_SESSION=None)]
        lasting = [
            self.door,
            self.cli(FSTATE_SESSION=None, DSH_SESSION_ID="2", DSH_FSTATE_EPOCH="0"),
        ]
        for door in lapsing + lasting:
            door.read("f")
        for path in self.cache.rglob("*"):
            os.utime(path, (time.time() - 31 * 60,) * 2)
        self.assertEqual(
            [bool(door.read("f").lines) for door in lapsing + lasting], [True, False, False]
        )

    def test_output_for_a_program_is_no_delivery(self):
        relayed = self.cli(DSH_FSTATE_RELAYED="1")
        self.assertSends(relayed.read(self.put("f", numbered(9))), 1, 9)
        self.assertSends(self.door.read("f"), 1, 9)
        self.assertSends(relayed.read("f"), 1, 9)
        self.assertUnchanged(self.door.read("f"))

    def test_an_edit_is_no_read(self):
        self.door.edit(self.put("f", numbered(9)), "x", old="line 1")
        self.assertSends(self.door.read("f"), 1, 9)
        self.door.edit("f", "y", old="line 2")
        self.assertUnchanged(self.door.read("f"))

    def test_an_outside_deletion_is_shown_despite_an_edit_beside_it(self):
        self.door.read(self.put("f", numbered(30)))
        self.swap("f", "line 5\n", "")
        self.door.edit("f", "", old="line 6\n")
        self.assertIn("-line 5", self.door.read("f").text)

    def test_part_of_a_change_does_not_stand_for_all_of_it(self):
        self.door.read(self.put("f", numbered(30)))
        self.swap("f", "line 5\nline 6\n", "five\n")
        self.door.read("f", start=4, end=5)
        self.assertIn("-line 6", self.door.read("f").text)

    def test_invisible_changes_are_named(self):
        self.door.read(self.put("f", numbered(30)))
        changes = [
            ("line 5\n", "line 5\r\n", "is CRLF"),
            ("line 30\n", "line 30", "no final newline"),
        ]
        for old, new, named in [*changes, ("line 1\n", "\ufeffline 1\n", "BOM")]:
            self.swap("f", old, new)
            self.door.read("f", start=4, end=6)
            self.assertIn(named, self.door.read("f").text)

    def test_a_revert_of_a_delivered_change_is_a_change(self):
        self.door.read(self.put("f", numbered(30)))
        self.swap("f", "line 5\n", "line 5\nextra\n")
        self.door.read("f")
        self.put("f", numbered(30))
        self.assertIn("-extra", self.door.read("f").text)

    def test_the_body_comes_when_it_is_shorter_or_there_is_no_baseline(self):
        self.door.read(self.put("f", numbered(30)))
        self.put("f", numbered(30, "other"))
        self.assertNotIn("-line", self.door.read("f").text)
        self.put("f", numbered(30))
        self.assertIn("-other 1", self.door.read("f", mode="diff").text)
        for shadow in self.cache.rglob("*.shadow"):
            shadow.unlink()
        self.swap("f", "line 5\n", "five\n")
        reply = self.door.read("f")
        self.assertIn("no baseline", reply.text)
        self.assertSends(reply, 1, 30)

    def test_modes_that_give_no_body(self):
        self.assertIn("not read", self.door.read(self.put("f", numbered(30)), mode="cached").text)
        self.assertEqual(self.door.read("f", mode="diff").lines, {})
        self.assertSends(self.door.read("f", mode="changed"), 1, 30)
        self.assertIn("no change", self.door.read("f", mode="changed").text)
        self.swap("f", "line 5\n", "five\n")
        self.assertEqual(self.door.read("f", mode="cached").text, "f changed since it was read")
        self.assertIn("changed 5\n", self.door.read("f", mode="changed").text)

    def test_a_diff_too_large_for_one_reply_goes_on(self):
        self.door.body(self.put("f", numbered(900)))
        wanted = {f"new {n}" for n in range(1, 201)} | {f"odd {n}" for n in range(500, 600, 5)}
        self.swap("f", "line 2\n", numbered(200, "new"))
        self.put(
            "f",
            "".join(
                f"odd {line[5:]}" if f"odd {line[5:-1]}" in wanted else line
                for line in self.get("f").decode().splitlines(True)
            ),
        )
        for _ in range(20):
            reply = self.door.read("f", max_chars=1000)
            self.assertLessEqual(len(reply.text), 1000)
            wanted -= set(reply.lines.values())
            if "unchanged" in reply.text:
                break
        self.assertEqual(wanted, set())
        self.assertUnchanged(reply)

    def test_reads_always_get_further(self):
        self.door.read(self.put("f", "a" * 1500 + "\n"))
        self.put("f", "a" * 1500 + "\n" + "b" * 19000 + "\n")
        self.assertEqual(self.door.read("f").lines[2], "b" * 19000)
        self.put("g", numbered(3))
        self.assertEqual(
            [number for _ in range(4) for number in self.door.read("g", max_chars=200).lines],
            [1, 2, 3],
        )
        self.assertTrue(self.mcp(HLEDIT_MAX_CHARS="200").read("g").lines)

    def test_a_batch_over_many_files_keeps_to_the_budget(self):
        edits = [
            {"path": self.put(f"{'folder' * 9}/{n}", "a\n"), "old": "a", "content": "b"}
            for n in range(100)
        ]
        for door, old, new in (
            (self.door, "a", "b"),
            (self.mcp(HLEDIT_MAX_CHARS="4000"), "b", "c"),
        ):
            budget = {"max_chars": 4000} if door is self.door else {}
            for _ in range(2):  # the second time, every edit fails
                reply = door.batch(
                    ".", [{**edit, "old": old, "content": new} for edit in edits], **budget
                )
                self.assertLessEqual(len(reply.text), 4000)
                self.assertRegex(reply.text, r"\d\d more files")

    def test_every_reply_keeps_to_its_budget(self):
        self.put("f.py", "".join(f"def f{n}(): return '{'价' * 60}'\n" for n in range(900)))
        self.assertLessEqual(len(self.door.read("f.py").text.encode()), 45_000)
        for words in (
            ["read", "f.py", "f.py", "f.py"],
            ["read", "f.py", "--grep", "def"],
            ["edit", "f.py", "--old", "return", "--new", "x"],
            ["edit", "f.py", "--old", "return", "--new", "yield", "--all"],
            ["diff", "f.py"],
            ["undo", "f.py"],
            ["digest", "."],
            ["explore", "return", "--max-hits", "99"],
        ):
            reply = self.door.run(*words, "--max-chars", 900)
            self.assertLessEqual(len(reply.text), 900, words)
            self.assertRegex(reply.text, r"-- .*\d.*fstate.* --", words)

    def test_suggested_commands_run_as_printed(self):
        forbidden_on_windows = ['a "f".txt', "a\nb"] if POSIX else []
        for name in ("it's a $HOME `x`.txt", "-dash", *forbidden_on_windows):
            reply = self.door.read(self.put(name, numbered(500)), label="short")
            self.assertTrue(reply.text.startswith("short "))
            self.assertSends(Cli(self.work, self.env).follow(reply), 401, 500)
        matches = self.door.read(name, grep="line 4", context=0, max_lines=100)
        self.assertEqual(len(matches.lines) + len(self.door.follow(matches).lines), 111)

    def test_several_files_share_a_reply_and_one_may_fail(self):
        reply = self.refused(
            self.door.run("read", self.put("a", "A\n"), "absent", self.put("b", "B\n")), "absent"
        )
        self.assertRegex(reply.text, r"(?s)1:A\n.*1:B\n")

    def test_worst_case_diffs_finish(self):
        lines = numbered(50_000).splitlines(True)
        for before, after in (
            (lines, random.Random(1).sample(lines, len(lines))),
            (["x\n"] * 50_000, ["x\n"] * 49_999),
        ):
            self.door.read(self.put("f", "".join(before)), mode="full", max_chars=10**7)
            self.put("f", "".join(after))
            reply = self.ok(self.door.read("f"))
            self.assertIn("changed", reply.text.split("\n")[0])
        self.assertEqual(reply.text.split("\n")[1:], ["49999:x", "-x"])


@through_both_doors
class Hints:
    def test_a_pattern_that_finds_nothing_is_said_to_be_literal(self):
        self.put("f", "a\nb\n")
        for pattern in ("a|b", "a\\|b", "^a", "a.*", "[ab]", "\\bb"):
            self.assertIn("literal", self.ok(self.door.read("f", grep=pattern)).text, pattern)

    def test_after_an_outside_change_an_edit_names_the_call_that_shows_just_that(self):
        for name, old, new, shown in (
            ("changed", "line 15\n", "fifteen\n", ":fifteen"),
            ("deleted", "line 15\n", "", "-line 15"),
        ):
            anchors = self.door.lines(self.put(name, numbered(1000)), 1, 20).anchors
            self.swap(name, old, new)
            edited = self.ok(self.door.edit(name, "x", anchor=anchors[3]))
            change = edited if shown in edited.text else self.ok(self.door.follow(edited))
            self.assertIn(shown, change.text)
            self.assertLess(len(change.lines), 15)


class CommandLineReceipts(InProcessProject):
    """In a host that can drop a reply without telling us."""

    def setUp(self):
        super().setUp()
        self.door = self.cli(FSTATE_SESSION=None, CURSOR_CONVERSATION_ID="1")

    def test_without_a_receipt_nothing_is_said_to_be_unchanged(self):
        self.put("f", numbered(30))
        for host in (*DROPPING_HOSTS, "GEMINI_CLI"):
            door = self.cli(FSTATE_SESSION=None, **{host: "1"})
            for mode in ("auto", "auto", "changed"):
                self.assertEqual(len(door.read("f", mode=mode).lines), 30, host)
        for mode in ("cached", "diff"):
            self.assertRegex(self.door.read("f", mode=mode).text, r"\Af [^\n]*--since needs")
        self.swap("f", "line 5\n", "five\n")
        self.assertEqual(len(self.door.read("f").lines), 30)

    def test_with_one_comes_one_line_and_then_the_diff(self):
        receipt = self.door.read(self.put("f", numbered(100))).receipt
        again = self.door.read("f", since=receipt)
        self.assertEqual(again.text, f"-- f unchanged; receipt {receipt} --")
        self.assertIn("f unchanged", self.door.read("f", since=receipt, mode="cached").text)
        self.swap("f", "line 50\n", "fifty\n")
        self.assertIn("changed since", self.door.read("f", since=receipt, mode="cached").text)
        for _ in range(2):  # the second time, as after a rewind
            changed = self.door.read("f", since=receipt)
            self.assertEqual(
                changed.text.split("\n")[1:-1],
                ["49:line 49", "-line 50", "+50:fifty", "51:line 51"],
            )
        self.assertIn("unchanged", self.door.read("f", since=changed.receipt).text)
        self.assertEqual(len(self.door.read("f", since=changed.receipt, mode="full").lines), 100)

    def test_following_the_pages_ends_with_a_receipt_for_them_all(self):
        reply = self.door.read(self.put("f", numbered(1000)))
        got = list(reply.lines)
        while "next:" in reply.text:
            reply = self.ok(self.door.follow(reply))
            got += reply.lines
        self.assertEqual(got, list(range(1, 1001)))
        self.assertIn("unchanged", self.door.read("f", since=reply.receipt).text)

    def test_several_receipts_serve_several_files_and_ranges(self):
        self.put("a", numbered(9))
        self.put("b", numbered(8))
        reads = [self.door.lines("a", 1, 3), self.door.read("b"), self.door.lines("a", 4, 7)]
        for separator in (" ", ","):
            since = separator.join(each.receipt for each in reads)
            reply = self.ok(self.door.run("read", "a", "b", "--since", since))
            self.assertEqual(list(reply.lines), [8, 9])
            self.assertIn("b unchanged", reply.text)

    def test_a_reader_who_keeps_only_some_replies_always_has_the_file(self):
        rng = random.Random(19)
        lines = [f"v{rng.randrange(30)}" for _ in range(60)]
        has, receipt = [], "none"
        for step in range(120):
            at = rng.randrange(len(lines))
            lines[at : at + rng.randrange(3)] = [f"n{step}", "v1"][: rng.randrange(3)]
            self.put("f", "".join(line + "\n" for line in lines))
            reply = self.ok(self.door.read("f", since=receipt))
            if rng.random() < 0.4:  # the host drops it
                continue
            has = with_reply(has, reply)
            receipt = reply.receipt
            self.assertEqual(has, lines, reply.text)


def with_reply(lines, reply):
    """A reader's copy of a file, once it has taken in a body or a diff."""
    header, *rows = reply.text.split("\n")[:-1] or ["changed"]
    if " lines" in header:
        return list(reply.lines.values())
    lines = list(lines)
    at = 0
    for row in rows:
        number, _, text = row.partition(":")
        if row.startswith("-"):
            assert lines.pop(at) == row[1:], row
            continue
        if row.startswith("+"):
            lines.insert(int(number) - 1, text)
        at = int(number)
    return lines


class Receipts(InProcessProject):
    def setUp(self):
        super().setUp()
        self.door = self.mcp()

    def test_without_since_every_agent_gets_the_body(self):
        self.put("f", numbered(9))
        self.assertEqual([len(self.door.read("f").lines) for _ in range(2)], [9, 9])

    def test_since_gives_one_line_then_the_diff(self):
        receipt = self.door.read(self.put("f", numbered(100))).receipt
        self.assertEqual(
            self.door.read("f", since=receipt).text, f"-- unchanged; receipt {receipt} --"
        )
        self.swap("f", "line 50\n", "")
        changed = self.door.read("f", since=receipt)
        self.assertIn("\n-line 50\n", changed.text)
        self.assertEqual(list(changed.lines), [49, 50])
        self.assertIn("unchanged", self.door.read("f", since=changed.receipt).text)
        self.assertIn("\n-line 50\n", self.door.read("f", since=receipt).text)

    def test_every_read_is_counted(self):
        receipt = self.door.read(self.put("f", numbered(100))).receipt
        self.door.read("f", since=receipt)
        self.door.close()
        self.assertRegex(
            self.cli().run("hot").text, rf"f: 2 reads, \d KB, {len(numbered(100))} saved"
        )

    def test_since_fills_in_what_the_receipt_did_not_cover(self):
        first = self.door.read(self.put("f", numbered(2500)))
        self.assertIn("offset=2001", first.text)
        rest = self.door.read("f", since=first.receipt)
        self.assertEqual(list(rest.lines), list(range(2001, 2501)))
        self.assertTrue(rest.receipt.endswith(":1-2500"))

    def test_since_names_a_change_of_line_endings(self):
        receipt = self.door.read(self.put("f", numbered(30))).receipt
        self.put("f", numbered(30).replace("\n", "\r\n"))
        self.assertIn("was LF, is CRLF", self.door.read("f", since=receipt).text)

    def test_since_serves_a_symbol_too(self):
        receipt = self.door.read(
            self.put("f.py", "a = 1\ndef f():\n    pass\n"), symbol="f"
        ).receipt
        self.assertIn("unchanged", self.door.read("f.py", symbol="f", since=receipt).text)

    def test_a_receipt_that_we_did_not_give_is_worth_nothing(self):
        tag = self.door.read(self.put("f", numbered(9)), limit=3).receipt.partition(":")[0]
        self.assertEqual(list(self.door.read("f", since=tag + ":1-9").lines), [4, 5, 6, 7, 8, 9])
        for since in ("abcdef:1-9", tag, tag + ":x", "?"):
            self.assertEqual(len(self.door.read("f", since=since).lines), 9)
        self.assertEqual(len(self.mcp().read("f", since=tag + ":1-9").lines), 9)

    def test_grep_context_and_paging(self):
        self.put("f", numbered(30))
        self.assertEqual(list(self.door.read("f", grep="line 15").lines), [13, 14, 15, 16, 17])
        cut = self.door.read("f", grep="line 2", context=0, limit=4)
        self.assertEqual([*cut.lines, *self.door.follow(cut).lines], [2, *range(20, 30)])
        self.assertIn("no line matches", self.ok(self.door.read("f", grep="zzz")).text)
        self.refused(self.door.read("f", offset=31), "Error: range")

    def test_the_budget_cuts_at_a_line_and_names_the_rest(self):
        door = self.mcp(HLEDIT_MAX_CHARS="1000")
        got = []
        reply = door.read(self.put("f", numbered(300)))
        while "next:" in reply.text:
            self.assertLessEqual(len(reply.text), 1000)
            got += reply.lines.values()
            reply = door.follow(reply)
        self.assertEqual([*got, *reply.lines.values()], numbered(300).splitlines())
