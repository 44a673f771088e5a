"""No stray byte: encodings, line endings, links and literal text, judged by the file's bytes."""

import codecs
import os
import random

from tests.support import InProcessProject, needs_modes, needs_symlinks, through_both_doors

MARKED = [
    ("utf-8", codecs.BOM_UTF8),
    ("utf-16-le", codecs.BOM_UTF16_LE),
    ("utf-16-be", codecs.BOM_UTF16_BE),
    ("utf-32-le", codecs.BOM_UTF32_LE),
    ("utf-32-be", codecs.BOM_UTF32_BE),
]


@through_both_doors
class Bytes:
    def replace(self, data, old, new, **options):
        self.put("f", data)
        self.ok(self.door.edit("f", new, old=old, **options))
        return self.get("f")

    def at_line(self, data, number, new, **options):
        self.put("f", data)
        self.ok(self.door.edit("f", new, anchor=self.door.body("f").anchors[number], **options))
        return self.get("f")

    def test_latin_1_stays_one_byte(self):
        self.assertEqual(self.replace(b"caf\xe9\nn = 1\n", "n = 1", "n = 2"), b"caf\xe9\nn = 2\n")
        self.assertIn("latin-1", self.door.body("f").text)

    def test_text_that_the_encoding_cannot_hold_is_refused(self):
        self.put("f", b"caf\xe9\nn = 1\n")
        for text in ("价", "\udce9"):
            self.refused(self.door.batch("f", [{"old": "n = 1", "content": text}]), "latin-1")
        self.refused(self.door.write("f", "价\n"), "latin-1")
        self.assertFile("f", b"caf\xe9\nn = 1\n")

    def test_gbk_stays_gbk(self):
        self.assertEqual(
            self.replace("价格 = 1\n".encode("gbk"), "1", "二"), "价格 = 二\n".encode("gbk")
        )

    def test_western_text_that_is_valid_gbk_too_stays_western(self):
        for at, text in enumerate(["Jürgen Müller", "Größe", "éléphant", "mañana", "AÇÃO"]):
            name = self.put(f"f{at}", f"# {text}\n=\n".encode("cp1252"))
            self.assertEqual(self.door.body(name).lines[1], f"# {text}")
            self.ok(self.door.edit(name, "# café", old="="))
            self.assertFile(name, f"# {text}\n# café\n".encode("cp1252"))

    def test_chinese_text_of_any_kind_is_gbk(self):
        for at, text in enumerate(
            [
                "取第i个元素",
                "檔案讀取錯誤，請檢查設定",
                "用户ID",
                "關於設計與實現連結選項說明",
                "# 中",
            ]
        ):
            name = self.put(f"f{at}", f"{text}\n=\n".encode("gbk"))
            self.ok(self.door.edit(name, "好", old="="))
            self.assertFile(name, f"{text}\n好\n".encode("gbk"))

    def test_an_unsure_guess_takes_no_new_character_until_the_encoding_is_named(self):
        for at, text in enumerate(["第i", "镕"]):
            name = self.put(f"f{at}", f"{text}\n1 2\n".encode("gbk"))
            self.ok(self.door.edit(name, "3", old="1"))
            self.refused(self.door.edit(name, "ü", old="2"), "encoding gbk")
            self.ok(self.door.read(name, encoding="gbk"))
            self.ok(self.door.edit(name, "ü", old="2"))
            self.assertFile(name, f"{text}\n3 ü\n".encode("gbk"))

    def test_own_edit_never_changes_the_encoding(self):
        self.replace("café\nMüller\n".encode("latin-1"), "café\n", "")
        self.assertEqual(self.new_door(FSTATE_SESSION="two").body("f").lines, {1: "Müller"})
        self.put("f", "Müller\n")
        self.assertEqual(self.door.body("f").lines, {1: "Müller"})

    def test_a_given_encoding_is_remembered(self):
        self.put("f", "привет\n".encode("cp1251"))
        self.assertEqual(self.door.body("f", encoding="cp1251").lines, {1: "привет"})
        self.assertEqual(
            self.replace("привет мир\n".encode("cp1251"), "мир", "я"), "привет я\n".encode("cp1251")
        )
        for wrong, cause in (
            ("utf-8", "not valid utf-8"),
            ("klingon", "unknown encoding"),
            ("hex", "unknown"),
        ):
            self.refused(self.door.body("f", encoding=wrong), cause)
        self.assertEqual(self.door.body("f").lines, {1: "привет я"})

    def test_a_remembered_encoding_does_not_outlive_its_file(self):
        for encoding in ("latin-1", "utf-16-le"):
            self.door.body(self.put("f", "café\n".encode(encoding)), encoding=encoding)
            self.assertEqual(self.replace("café 价\n", "caf", "é"), "éé 价\n".encode())
        self.door.body(self.put("f", b"caf\xe9\n"), encoding="latin-1")
        (self.work / "f").unlink()
        self.door.write("f", "a\n")
        self.assertEqual(self.replace("a\n", "a", "é"), "é\n".encode())
        self.replace(b"caf\xe9\nn\n", "n", "m")
        self.assertEqual(self.replace("价 n\n".encode("gbk"), "n", "é"), "价 é\n".encode("gbk"))

    def test_a_codec_may_not_swap_a_character_for_its_like(self):
        self.refused(
            self.door.edit(self.put("f", "x\n"), "¥", old="x", encoding="shift_jis"),
            "shift_jis cannot hold",
        )

    def test_bytes_that_do_not_round_trip_are_read_and_never_changed(self):
        # cp932 has two codes for each of these characters, and encodes to the other one.
        for odd in (b"\xfb\xfc", b"\x87\x90", b"\xee\xf9"):
            name = self.put(odd.hex(), b"name = " + odd + b"\nn = 1\n")
            read = self.ok(self.door.read(name, encoding="cp932"))
            self.assertEqual(read.lines[1], "name = " + odd.decode("cp932"))
            self.ok(self.door.edit(name, "n = あ", anchor=read.anchors[2]))
            rest = b"\nn = \x82\xa0\n"
            self.assertFile(name, b"name = " + odd + rest)
            if not self.door.edit(name, "who", old="name").failed:
                self.assertFile(name, b"who = " + odd + rest)
                self.ok(self.door.undo(name))
            self.ok(self.door.undo(name))
            self.assertFile(name, b"name = " + odd + b"\nn = 1\n")

    def test_boms_stay_and_are_no_part_of_line_1(self):
        for encoding, bom in MARKED:
            self.put(encoding, bom + "count = 1\nb\n".encode(encoding))
            self.ok(self.door.edit(encoding, "é", anchor="1#L9J"))
            self.assertFile(encoding, bom + "é\nb\n".encode(encoding))

    def test_a_file_never_gains_a_bom(self):
        self.put("f", "a\n")
        self.refused(self.door.edit("f", "\ufeffb", old="a"), "BOM")
        self.ok(self.door.write("f", "\ufeffb\n"))
        self.assertFile("f", "b\n")

    def test_line_endings_adapt(self):
        self.assertEqual(
            self.replace("a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz"), b"x\r\ny\r\nz\r\nc\r\n"
        )
        self.assertEqual(self.replace("a\nb\n", "a\r\nb", "x\r\ny"), b"x\ny\n")
        self.assertEqual(self.replace("a\r\nb\nc\r\n", "a\nb\nc", "A\nb\nC"), b"A\r\nb\nC\r\n")

    def test_a_lone_carriage_return_is_content(self):
        self.assertEqual(self.at_line("p\r\nq\n5%\r9%\nr\r\n", 2, "Q"), b"p\r\nQ\n5%\r9%\nr\r\n")
        self.assertEqual(self.door.body("f").lines, {1: "p", 2: "Q", 3: "5%\r9%", 4: "r"})

    def test_a_missing_final_newline_stays_missing(self):
        self.assertEqual(self.replace("one\ntwo", "two", "2"), b"one\n2")
        self.assertEqual(self.at_line("one\ntwo", 2, "2\n"), b"one\n2")
        self.assertEqual(self.at_line("one\ntwo", 2, ""), b"one")
        self.assertEqual(self.at_line("one\ntwo", 2, "2\r"), b"one\n2\r")
        self.assertEqual(self.at_line("one\r\ntwo", 2, "3", insert="after"), b"one\r\ntwo\r\n3")
        self.assertEqual(self.at_line("one\n\ntwo", 3, ""), b"one\n")
        self.assertEqual(self.door.body("f").lines, {1: "one"})

    def test_one_line_and_no_lines(self):
        self.assertEqual(self.door.read(self.put("one", "one\n")).lines, {1: "one"})
        empty = self.ok(self.door.read(self.put("f", "")))
        self.assertEqual(empty.lines, {})
        self.assertNotIn("unchanged", empty.text)
        self.ok(self.door.edit("f", "filled\n"))
        self.assertFile("f", "filled\n")

    def test_only_newline_ends_a_line(self):
        self.assertEqual(
            self.at_line("a\x0cb\nc\u2028d\ne\n", 3, "E").decode(), "a\x0cb\nc\u2028d\nE\n"
        )

    def test_nothing_is_normalised(self):
        self.put("f", "x = 1  \ny = “q”\n")
        self.assertEqual(
            self.refused(self.door.edit("f", "z", old='y = "q"'), "line 2").lines[2], "y = “q”"
        )
        self.assertFile("f", "x = 1  \ny = “q”\n")

    def test_no_match_makes_whitespace_visible(self):
        self.refused(self.door.edit(self.put("f", "\tgo()\n"), "x", old="    go()"), r"'\tgo()'")

    def test_new_text_is_literal(self):
        for text in ("$$ $& \\1", "--flag", "--", "a\\nb {0} %s"):
            self.assertEqual(self.replace("x\n", "x", text).decode(), text + "\n")

    def test_several_matches_are_listed(self):
        self.refused(self.door.edit(self.put("f", "v\nk\nv\n"), "w", old="v"), "lines 1, 3")
        self.refused(self.door.edit(self.put("f", "aaa\n"), "w", old="aa"), "2 times")
        self.assertEqual(self.replace("v v\nk\nv\n", "v", "w", all=True), b"w w\nk\nw\n")

    def test_exact_text_can_join_and_split_lines(self):
        self.assertEqual(self.replace("a\nb\nc\n", "a\n", "x"), b"xb\nc\n")
        self.assertEqual(self.replace("a\nb\nc\n", "\n", "", all=True), b"abc")
        self.assertEqual(self.replace("a,b\r\n", ",", "\n"), b"a\r\nb\r\n")

    def test_an_over_long_line(self):
        line = "".join(f"{number:05}" for number in range(10_000))
        reply = self.door.read(self.put("f", f"a\n{line}\nb\n"))
        self.assertIn("of 50000", reply.text)
        self.assertEqual(reply.lines[3], "b")
        self.assertNotIn("unchanged", self.door.read("f").text)
        self.refused(self.door.edit("f", "x", anchor=reply.anchors[2]), "force")
        self.refused(self.door.write("f", f"a\n{reply.lines[2]}\nb\n"), "force")
        edited = self.ok(self.door.edit("f", "HERE", old="0777707778"))
        self.assertIn("HERE", edited.lines[2])
        self.assertLess(len(edited.text), 2000)
        self.assertFile("f", f"a\n{line.replace('0777707778', 'HERE')}\nb\n")
        self.ok(self.door.edit("f", "x", anchor=edited.anchors[2], force=True))

    def test_an_over_long_line_can_be_fetched_whole(self):
        line = "".join(f"{number:05}é" for number in range(10_000))
        reply = first = self.door.read(self.put("f", f"{line}\nb\n"))
        fetched = reply.lines[1]
        while "clipped" in reply.text:
            reply = self.door.follow(
                reply._replace(
                    text=reply.text[: reply.text.index(" --\n") + 3]
                    if " --\n" in reply.text
                    else reply.text
                )
            )
            fetched += reply.lines[1]
        self.assertEqual(fetched.replace("…", ""), line)
        self.ok(self.door.edit("f", "x", anchor=first.anchors[1]))

    @needs_symlinks
    def test_links_stay_links(self):
        self.put("real", "a\n")
        os.symlink("real", self.work / "soft")
        self.ok(self.door.edit("soft", "b", old="a"))
        self.assertTrue((self.work / "soft").is_symlink())
        os.link(self.work / "real", self.work / "hard")
        edits = [{"old": "b", "content": "c"}, {"path": "real", "old": "\n", "content": ""}]
        self.refused(self.door.batch("hard", edits), "links to one file")
        self.ok(self.door.batch("soft", edits))
        self.assertEqual([self.get(name) for name in ("real", "soft", "hard")], [b"c"] * 3)
        self.assertEqual(sorted(os.listdir(self.work)), ["hard", "real", "soft"])

    @needs_modes
    def test_mode_and_owner_stay_and_read_only_is_refused(self):
        path = self.work / self.put("f", "a\n")
        owner = 4321 if os.geteuid() == 0 else os.geteuid()
        os.chown(path, owner, -1)
        path.chmod(0o751)
        self.ok(self.door.edit("f", "b", old="a"))
        self.assertEqual((path.stat().st_mode & 0o7777, path.stat().st_uid), (0o751, owner))
        path.chmod(0o444)
        self.refused(self.door.edit("f", "c", old="b"), "read-only")
        self.assertFile("f", "b\n")

    def test_write_keeps_encoding_bom_and_endings(self):
        self.put("f", codecs.BOM_UTF16_BE + "a\r\nb\nc\r\n".encode("utf-16-be"))
        self.ok(self.door.write("f", "new\na\nb\nç\n"))
        self.assertFile("f", codecs.BOM_UTF16_BE + "new\r\na\r\nb\nç\r\n".encode("utf-16-be"))

    def test_what_is_no_text_file_is_refused(self):
        (self.work / "folder").mkdir()
        self.put("zero", b"a\0b\n")
        self.put("noise", bytes([1, 2, 0xFF, 3, 0x80]) * 50)
        self.put("huge", b"x\n" * (4 * 1024 * 1024 + 1))
        causes = {
            "absent": "check the path",
            "folder": "folder",
            "zero": "binary",
            "noise": "binary",
            "huge": "toolarge",
        }
        if hasattr(os, "mkfifo"):
            os.mkfifo(self.work / "pipe")
            causes["pipe"] = "pipe"
        for name, cause in causes.items():
            self.refused(self.door.read(name), name, cause)
            self.refused(self.door.edit(name, "y", old="a"), name, cause)
        self.refused(self.door.batch(self.put("f", "a\n"), [{"old": "a", "content": "\0"}]), "NUL")

    def test_names_and_text_survive_another_locale(self):
        door = self.new_door(
            LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0", PYTHONIOENCODING="ascii"
        )
        name = self.put("价 格 é.txt", "é\n")
        self.assertEqual(door.read(name).lines, {1: "é"})
        self.ok(door.edit(name, "价", old="é"))
        self.assertFile(name, "价\n")
        self.assertIn(name, door.explore("价").text)


class RoundTrip(InProcessProject):
    """Any mix of encoding, BOM and endings changes only where it is edited, and undoes exactly."""

    def test_edits_touch_only_their_lines(self):
        rng = random.Random(1)
        door = self.mcp()
        kinds = [(encoding, bom, "é价😀\u2028") for encoding, bom in MARKED]
        kinds += [("utf-8", b"", "é价😀"), ("gbk", b"", "价格"), ("latin-1", b"", "ÿé\x85")]
        for trial in range(100):
            encoding, bom, letters = rng.choice(kinds)
            endings = rng.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
            words = [
                f"<{n}>" + "".join(rng.choices(letters + " \t\f\r", k=3)) + letters + "."
                for n in range(9)
            ]
            ends = [rng.choice(endings) for _ in range(7)]
            ends[-1] = rng.choice([ends[-2], ""])
            lines = [word + end for word, end in zip(words, ends)]
            new = words[7:]
            name = self.put(f"f{trial}", bom + "".join(lines).encode(encoding))
            at = rng.randrange(7)
            before = self.get(name)
            read = door.read(name)
            self.assertEqual(list(read.lines.values()), words[:7], (trial, encoding))
            ending = ends[at] or ends[-2]
            how = rng.choice(["anchor", "old", "after", "write"])
            if how == "after":
                self.ok(
                    door.edit(name, "\n".join(new), anchor=read.anchors[at + 1], insert="after")
                )
                new = [words[at], *new]
            elif how == "write":
                content = "\n".join(words[:at] + new + words[at + 1 : 7])
                self.ok(door.write(name, content + "\n" if ends[-1] else content))
            else:
                self.ok(
                    door.edit(
                        name,
                        "\n".join(new),
                        **{how: words[at] if how == "old" else read.anchors[at + 1]},
                    )
                )
            lines[at] = ending.join(new) + ends[at]
            self.assertEqual(
                self.get(name), bom + "".join(lines).encode(encoding), (trial, encoding, how)
            )
            self.ok(door.undo(name))
            self.assertFile(name, before)

    def test_exact_text_agrees_with_str_replace(self):
        rng = random.Random(2)
        door = self.mcp()
        for trial in range(150):
            text, new = (
                "".join(rng.choices("ab\n", k=rng.randint(low, high)))
                for low, high in ((1, 14), (0, 4))
            )
            start = rng.randrange(len(text))
            old = text[start : start + rng.randint(1, 4)]
            ending = rng.choice(["\n", "\r\n"] if "\n" in text else "\n")
            name = self.put(f"f{trial}", text.replace("\n", ending))
            self.ok(door.edit(name, new, old=old, all=True))
            wanted = text.replace(old, new)
            self.assertEqual(
                self.get(name).decode(), wanted.replace("\n", ending), (text, old, new)
            )
            self.assertEqual(
                "\n".join(door.read(name).lines.values()),
                wanted[: -1 if wanted[-1:] == "\n" else None],
            )
