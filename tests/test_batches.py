"""Batches of edits: resolved against the file as it stands, all or nothing, and in one piece."""

from tests.support import numbered, through_both_doors

FUNCTIONS = "def a():\n    x\ndef b():\n    y\n"


@through_both_doors
class Batches:
    def test_a_batch_is_resolved_against_the_file_as_it_stands(self):
        a = self.door.read(self.put("f", numbered(6))).anchors
        edits = [
            {"op": "insert", "anchor": a[5], "lines": ["first"]},
            {"op": "delete", "anchor": a[1], "end_anchor": a[2]},
            {"op": "insert", "anchor": a[4], "after": True, "content": "second"},
            {"op": "replace", "anchor": a[5], "lines": ["", "x"]},
            {"old": "line 6", "content": "six"},
        ]
        self.ok(self.door.batch("f", edits))
        self.assertFile("f", "line 3\nline 4\nfirst\nsecond\n\nx\nsix\n")

    def test_two_exact_texts_may_share_a_line(self):
        self.ok(
            self.door.batch(
                self.put("f", "a b\n"), [{"old": "b", "content": "a"}, {"old": "a", "content": "b"}]
            )
        )
        self.assertFile("f", "b a\n")

    def test_a_batch_is_all_or_nothing(self):
        a = self.door.read(self.put("f", numbered(6))).anchors
        good = {"path": "g", "old": "g", "content": "G"}
        self.put("g", "g\n")
        wide = {"anchor": a[2], "end_anchor": a[4], "content": "x"}
        for bad, cause in (
            ([wide, {"op": "insert", "anchor": a[3], "content": "y"}], "edits 1 and 2 overlap"),
            ([wide, {"old": "line 4", "content": "y"}], "overlap"),
            ([{"anchor": a[2], "text": "x"}], "unknown key 'text'"),
            ([{"anchor": a[2]}], "content is missing"),
            ([{"anchor": a[2], "lines": [1]}], "list of strings"),
            ([{"path": "absent", "old": "a", "content": "b"}], "absent"),
            ([{"op": "move", "anchor": a[2], "end_anchor": a[4], "to": a[3]}], "inside"),
            ([wide] * 1000, "at most 1000"),
        ):
            self.refused(self.door.batch("f", [good, *bad]), cause)
        self.assertEqual((self.get("f").decode(), self.get("g")), (numbered(6), b"g\n"))

    def test_edits_in_the_shapes_that_clients_send(self):
        self.put("f", "a\n")
        for edits in (
            '[{"old": "a", "content": "b\nc"}]',
            {"old": "b", "content": "B"},
            ['{"old":"c","lines":["C"]}'],
        ):
            self.ok(self.door.batch("f", edits))
        self.assertFile("f", "B\nC\n")
        for edits in ("[{", "[]", "7", "[7]", "[" * 100_000):
            self.refused(self.door.batch("f", edits), "invalid")

    def test_moved_lines_keep_their_anchors(self):
        a = self.door.read(self.put("f", "a\r\nb\r\nc\r\nd\r\ne")).anchors
        self.ok(
            self.door.batch("f", [{"op": "move", "anchor": a[3], "end_anchor": a[5], "to": a[1]}])
        )
        self.assertFile("f", "c\r\nd\r\ne\r\na\r\nb")
        self.ok(self.door.batch("f", [{"op": "move", "anchor": a[4], "to": a[2], "after": True}]))
        self.ok(self.door.edit("f", "D", anchor=a[4]))
        self.assertFile("f", "c\r\ne\r\na\r\nb\r\nD")

    def test_exact_text_conflicts_with_moving_or_deleting_a_line_that_it_matched(self):
        at = self.door.read(self.put("f", FUNCTIONS)).anchors
        first_function = {"anchor": at[1], "end_anchor": at[2]}
        others = [
            {"op": "move", **first_function, "to": at[4], "after": True},
            {"op": "delete", **first_function},
            {"op": "replace", **first_function, "content": "def c(): pass"},
        ]
        texts = [
            {"old": "def a():", "content": "@auth\ndef a():"},
            {"old": "    x", "content": "    x\n    return x"},
            {"old": "    x\ndef b():", "content": "    x\ndef c():"},
        ]
        for other in others:
            for text in texts:
                for edits in ([text, other], [other, text]):
                    self.refused(self.door.batch("f", edits), "invalid")
        self.assertFile("f", FUNCTIONS)

    def test_every_match_of_all_counts_in_a_conflict(self):
        at = self.door.read(self.put("f", FUNCTIONS)).anchors
        decorate = {"old": "def ", "content": "@auth\ndef ", "all": True}
        self.refused(self.door.batch("f", [decorate, {"op": "delete", "anchor": at[3]}]))
        self.assertFile("f", FUNCTIONS)

    def test_exact_text_beside_a_moved_range_lands(self):
        at = self.door.read(self.put("f", FUNCTIONS)).anchors
        move = {"op": "move", "anchor": at[1], "end_anchor": at[2], "to": at[4], "after": True}
        self.ok(self.door.batch("f", [{"old": "def b():", "content": "@auth\ndef b():"}, move]))
        self.assertFile("f", "@auth\ndef b():\n    y\ndef a():\n    x\n")

    def test_new_text_stays_in_one_piece_beside_an_insert(self):
        grown = {"old": "    x", "content": "    x\n    return x"}
        decorated = {"old": "def b():", "content": "@auth\ndef b():"}
        for text, result in (
            (grown, "def a():\n    x\n    return x\n# b\ndef b():\n    y\n"),
            (decorated, "def a():\n    x\n# b\n@auth\ndef b():\n    y\n"),
        ):
            for number, after in ((3, False), (2, True)):
                for order in (list, reversed):
                    anchor = self.door.body(self.put("f", FUNCTIONS)).anchors[number]
                    insert = {"op": "insert", "anchor": anchor, "after": after, "content": "# b"}
                    self.ok(self.door.batch("f", list(order([insert, text]))))
                    self.assertFile("f", result)

    def test_new_text_stays_in_one_piece_beside_a_move(self):
        at = self.door.read(self.put("f", FUNCTIONS)).anchors
        move = {"op": "move", "anchor": at[4], "to": at[3]}
        self.ok(self.door.batch("f", [move, {"old": "    x", "content": "    x\n    z"}]))
        self.assertFile("f", "def a():\n    x\n    z\n    y\ndef b():\n")

    def test_an_insert_inside_matched_text_is_refused(self):
        at = self.door.read(self.put("f", FUNCTIONS)).anchors
        insert = {"op": "insert", "anchor": at[2], "content": "    w"}
        self.refused(
            self.door.batch("f", [{"old": "a():\n    x", "content": "a():\n    z"}, insert])
        )
        self.assertFile("f", FUNCTIONS)

    def test_an_edit_may_be_spelled_as_the_edit_command_spells_it(self):
        at = self.door.read(self.put("f", numbered(4))).anchors
        edits = [
            {"old": "line 1", "new": "one"},
            {"anchor": at[2], "insert": "after", "new": "after"},
            {"anchor": at[3], "insert": "before", "content": "before"},
            {"anchor": at[4], "new": ""},
        ]
        self.ok(self.door.batch("f", edits))
        self.assertFile("f", "one\nline 2\nafter\nbefore\nline 3\n")

    def test_two_spellings_that_disagree_are_refused(self):
        anchor = self.door.read(self.put("f", "a\n")).anchors[1]
        for edit in (
            {"new": "b", "content": "c"},
            {"new": "b", "insert": "sideways"},
            {"new": "b", "insert": "after", "op": "delete"},
        ):
            self.refused(self.door.batch("f", [{"anchor": anchor, **edit}]), "invalid")
        self.assertFile("f", "a\n")
