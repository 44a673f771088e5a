"""No wrong line and no dead end: what becomes of an anchor, in both spellings."""

import itertools
import json
import random
import unittest

from hledit_core import line_hash
from tests.support import ROOT, InProcessProject, numbered, through_both_doors


def colliding_lines():
    seen = {}
    for text in (f"limit = {number}" for number in itertools.count()):
        if seen.setdefault(line_hash(1, text), text) != text:
            return seen[line_hash(1, text)], text
    return None


class Hash(unittest.TestCase):
    def test_every_anchor_of_hledit_matches(self):
        with open(ROOT / "tests/data/anchors.jsonl", encoding="utf-8") as rows:
            cases = [json.loads(row) for row in rows]
        self.assertEqual(len(cases), 138)
        self.assertEqual(
            [f"{c['line']}#{line_hash(c['line'], c['text'])}" for c in cases],
            [c["anchor"] for c in cases],
        )


class HashInBulk(InProcessProject):
    def test_a_long_read_gives_each_line_its_own_hash(self):
        rng = random.Random(1)
        lines = [
            "".join(rng.choices("ab}{ \t价。", k=rng.choice([0, 2, 30, 87, 88, 89, 200])))
            for _ in range(400)
        ]
        anchors = self.mcp().read(self.put("f", "\n".join(lines) + "\n")).anchors
        self.assertEqual(
            anchors, {n: f"{n}#{line_hash(n, line)}" for n, line in enumerate(lines, 1)}
        )


@through_both_doors
class Anchors:
    def start(self, text=None):
        return self.door.read(self.put("f", numbered(10) if text is None else text)).anchors

    def test_a_twin_does_not_answer_for_a_deleted_line(self):
        anchors = self.start("[a]\non=1\n[b]\non=1\n")
        deleted = self.ok(self.door.edit("f", "", anchor=anchors[1], end_anchor=anchors[2]))
        self.refused(self.door.edit("f", "on=0", anchor=anchors[2]), "stale")
        self.assertFile("f", "[b]\non=1\n")
        self.ok(self.door.edit("f", "on=0", anchor=deleted.anchors[2]))
        self.assertFile("f", "[b]\non=0\n")

    def test_a_change_inside_a_range_is_shown_and_then_the_retry_lands(self):
        for old, new, shown in (
            ("line 5", "five", "five"),
            ("line 5\nline 6", "line 6\nsix", "-line 5"),
        ):
            anchors = self.door.body(self.put("f", numbered(10))).anchors
            self.swap("f", old, new)
            retry = {"anchor": anchors[2], "end_anchor": anchors[8]}
            self.refused(self.door.edit("f", "x", **retry), "stale", shown)
            self.ok(self.door.edit("f", "x", **retry))
            self.assertFile("f", "line 1\nx\nline 9\nline 10\n")

    def test_an_own_change_inside_a_range_is_shown_too(self):
        anchors = self.start()
        self.ok(self.door.edit("f", "", anchor=anchors[3]))
        self.refused(self.door.edit("f", "x", anchor=anchors[2], end_anchor=anchors[8]), "stale")
        self.ok(self.door.edit("f", "x", anchor=anchors[2], end_anchor=anchors[8]))
        self.assertFile("f", "line 1\nx\nline 9\nline 10\n")

    def test_a_range_may_end_on_a_line_just_written(self):
        anchors = self.start()
        written = self.door.edit("f", "a\nb\nc", anchor=anchors[3]).anchors
        self.ok(self.door.edit("f", "x", anchor=anchors[2], end_anchor=written[5]))
        self.assertFile("f", "line 1\nx\n" + numbered(10).partition("line 3\n")[2])

    def test_seeing_only_the_ends_again_does_not_clear_a_range(self):
        self.start("BEGIN\n" + numbered(9) + "BEGIN 2\n")
        self.swap("f", "line 5", "five")
        ends = self.door.read("f", grep="BEGIN", context=0).anchors
        self.refused(self.door.edit("f", "x", anchor=ends[1], end_anchor=ends[11]), "five")

    def test_other_text_with_the_same_hash_is_stale(self):
        seen, unseen = colliding_lines()
        anchors = self.start(seen + "\n")
        self.put("f", unseen + "\n")
        refusal = self.refused(self.door.edit("f", "x", anchor=anchors[1]), "stale", unseen)
        self.assertEqual(refusal.remaps, {})
        self.refused(self.door.edit("f", "x", anchor=anchors[1], force=True), "stale")
        self.ok(self.door.edit("f", "x", anchor=refusal.anchors[1]))
        self.assertFile("f", "x\n")

    def test_anchors_follow_own_edits_unless_strict(self):
        anchors = self.start()
        self.door.edit("f", "a\nb\nc", anchor=anchors[1], insert="before")
        self.assertIn(
            "line 8",
            self.ok(self.door.edit("f", "x", anchor=anchors[5])).text.replace("-line 5", ""),
        )
        self.assertFile("f", "a\nb\nc\n" + numbered(10).replace("line 5", "x"))
        self.door = self.new_door(HLEDIT_STRICT="1")
        anchors = self.door.body("f").anchors
        self.door.edit("f", "", anchor=anchors[1])
        remaps = self.refused(self.door.edit("f", "y", anchor=anchors[3]), "stale").remaps
        self.ok(self.door.edit("f", "y", anchor=remaps[anchors[3]]))
        self.assertTrue(self.get("f").startswith(b"b\ny\nline 1\n"))

    def test_an_outside_shift_gives_every_remap_at_once(self):
        anchors = self.start()
        self.put("f", "new\n" + numbered(10))
        edits = [{"anchor": anchors[number], "content": "x"} for number in (3, 9)]
        remaps = self.refused(self.door.batch("f", edits), "stale").remaps
        self.ok(
            self.door.batch("f", [{**edit, "anchor": remaps[edit["anchor"]]} for edit in edits])
        )
        self.assertFile("f", "new\n" + numbered(10).replace("line 3", "x").replace("line 9", "x"))

    def test_a_twin_inserted_above_is_not_picked_silently(self):
        anchors = self.start("@admin\ndef old\n")
        self.put("f", "@admin\ndef new\n@admin\ndef old\n")
        self.assertEqual(
            self.refused(self.door.edit("f", "@user", anchor=anchors[1]), "stale").remaps, {}
        )
        anchors = self.door.read(self.put("g", "@admin\ndef old\n")).anchors
        self.door.edit("g", "@admin\ndef new\n@admin\ndef old", old="@admin\ndef old")
        self.refused(self.door.edit("g", "@user", anchor=anchors[1]), "stale")

    def test_twins_do_not_trade_places_when_functions_do(self):
        anchors = self.start("def f():\n  pass\ndef g():\n  pass\ndef h():\n  pass\n")
        self.put("f", "def h():\n  pass\ndef g():\n  pass\ndef f():\n  pass\n")
        self.refused(self.door.edit("f", "  return 1", anchor=anchors[2]), "stale")

    def test_tombstones_outlive_the_kept_versions(self):
        anchors = self.start("a\nx\nb\nx\nn0\n")
        self.door.edit("f", "", anchor=anchors[1], end_anchor=anchors[2])
        for number in range(10):
            self.ok(self.door.edit("f", f"n{number + 1}", old=f"n{number}"))
        self.refused(self.door.edit("f", "y", anchor=anchors[2]), "stale")
        self.ok(self.door.edit("f", "y", anchor=anchors[4]))
        self.assertFile("f", "b\ny\nn10\n")

    def test_a_change_further_down_survives(self):
        anchors = self.start(numbered(100))
        self.swap("f", "line 90", "ninety")
        self.ok(self.door.edit("f", "x", anchor=anchors[3]))
        self.assertFile("f", numbered(100).replace("line 90", "ninety").replace("line 3\n", "x\n"))
        self.assertIn("ninety", self.door.read("f").text)

    def test_a_revert_brings_anchors_back(self):
        anchors = self.start()
        self.put("f", "other\n")
        self.door.read("f")
        self.put("f", numbered(10))
        self.ok(self.door.edit("f", "x", anchor=anchors[4]))
        self.ok(self.door.edit("f", "line 4", old="x"))
        self.ok(self.door.edit("f", "y", anchor=anchors[4]))
        self.assertFile("f", numbered(10).replace("line 4", "y"))

    def test_a_change_taken_back_unseen_blocks_nothing(self):
        anchors = self.start()
        self.swap("f", "line 4", "four")
        self.door.read("f", grep="line 9", context=0)
        self.put("f", numbered(10))
        self.ok(self.door.edit("f", "x", anchor=anchors[2], end_anchor=anchors[6]))
        self.assertFile("f", "line 1\nx\nline 7\nline 8\nline 9\nline 10\n")
        self.ok(self.door.write("f", "new\n"))
        self.assertFile("f", "new\n")

    def test_an_anchor_from_elsewhere_is_checked_by_hash_only(self):
        anchors = self.new_door(FSTATE_SESSION="other").read(self.put("f", numbered(10))).anchors
        self.assertIn(
            "checked by hash only", self.ok(self.door.edit("f", "x", anchor=anchors[2])).text
        )
        self.refused(self.door.edit("f", "y", anchor=anchors[2]), "stale")
        self.refused(self.door.edit("f", "y", anchor="99#AAA"), "stale")

    def test_without_a_shadow_an_outside_change_makes_all_stale(self):
        text = numbered(3000, "x" * 800)
        anchors = self.start(text)
        self.ok(self.door.edit("f", "", anchor=anchors[1]))
        self.ok(self.door.edit("f", "own", anchor=anchors[3]))
        self.swap("f", " 2999\n", " changed\n")
        refusal = self.refused(self.door.edit("f", "x", anchor=anchors[2]), "stale")
        self.ok(self.door.edit("f", "x", anchor=refusal.anchors[1]))
        self.assertTrue(self.get("f").startswith(b"x\nown\n"))

    def test_malformed_anchors_and_ranges(self):
        anchors = self.start()
        for anchor in (
            "3",
            "3#",
            "#AAA",
            "0#AAA",
            "3#TOOLONG",
            "3@xyz",
            "-3#AAA",
            "٣#AAA",
            "9" * 50 + "#AAA",
        ):
            self.refused(self.door.edit("f", "x", anchor=anchor), "invalid", "no anchor")
        self.refused(self.door.edit("f", "x", anchor=anchors[5], end_anchor=anchors[2]), "range")
        self.assertFile("f", numbered(10))

    def test_each_spelling_of_an_anchor_works_in_each_command(self):
        spellings = ("2 {}", "2{}:line 2", "+2{}:std::swap(a, b) 3@abcd", " 2{}: ")
        for at, spelling in enumerate(spellings):
            with self.subTest(spelling):
                name = self.put(f"f{at}", numbered(3))
                anchor = spelling.format(self.door.read(name).anchors[2][1:])
                place = f"{name}:{anchor.lstrip()}"
                self.assertEqual(self.ok(self.door.show(place)).text.split("\n")[1:], ["line 2"])
                self.assertEqual(self.ok(self.door.read(place)).lines, {2: "line 2"})
                self.ok(self.door.patch(f"*** {name}\n@@ after {anchor}\n+new\n"))
                self.ok(self.door.edit(name, "x", anchor=anchor))
                self.assertFile(name, "line 1\nx\nnew\nline 3\n")

    def test_echoed_output_is_refused_unless_forced(self):
        read = self.door.read(self.put("f", numbered(2500)))
        notice = next(row for row in read.text.split("\n") if "next:" in row)
        row = read.text.split("\n")[7]
        for content in (read.anchors[7] + ":x = 2", row, "a\n" + notice):
            self.refused(self.door.edit("f", content, anchor=read.anchors[7]), "force")
            self.refused(self.door.write("f", content), "force")
        self.assertFile("f", numbered(2500))
        self.ok(self.door.edit("f", "7#ZZZ:x", anchor=read.anchors[6]))
        self.ok(self.door.edit("f", read.anchors[7] + ":x", anchor=read.anchors[7], force=True))
        self.assertIn(f"\n7#ZZZ:x\n{read.anchors[7]}:x\n".encode(), self.get("f"))

    def test_likely_slips_land_with_a_warning(self):
        anchors = self.start()
        self.assertIn("warning", self.ok(self.door.edit("f", "x\nline 3", anchor=anchors[2])).text)
        self.assertNotIn(
            "warning", self.ok(self.door.edit("f", "y", anchor=anchors[5], insert="after")).text
        )
        self.assertIn(
            "warning", self.ok(self.door.edit("f", "y", anchor=anchors[5], insert="after")).text
        )
        self.assertIn(b"x\nline 3\nline 3\nline 4\nline 5\ny\ny\n", self.get("f"))


class Tags(InProcessProject):
    def test_a_number_that_was_never_printed_is_refused(self):
        door = self.cli()
        tag = door.read(self.put("f", numbered(50)), start=1, end=5).anchors[1][1:]
        self.assertEqual(
            self.refused(door.edit("f", "x", anchor="40" + tag), "printed").lines[40], "line 40"
        )
        self.ok(door.edit("f", "x", anchor="40" + tag))
        self.assertFile("f", numbered(50).replace("line 40", "x"))

    def test_both_doors_take_both_spellings(self):
        cli = self.cli()
        mcp = self.mcp(HLEDIT_FORMAT="plain")
        self.ok(
            cli.edit("f", "a", anchor=cli.read(self.put("f", numbered(4)), anchors=True).anchors[1])
        )
        self.ok(mcp.edit("f", "b", anchor=mcp.read("f").anchors[2]))
        written = self.ok(mcp.edit("f", "c", anchor=cli.read("f", anchors=True).anchors[3]))
        self.ok(cli.edit("f", "C", anchor=written.anchors[3]))
        hashed = self.mcp()
        self.ok(hashed.edit("f", "d", anchor="4@" + hashed.read("f").receipt.partition(":")[0]))
        self.assertFile("f", "a\nb\nC\nd\n")

    def test_a_number_copied_into_the_new_text_is_refused(self):
        door = self.cli()
        self.refused(
            door.edit("f", "2:new", anchor=door.read(self.put("f", numbered(4))).anchors[2]),
            "--force",
        )
