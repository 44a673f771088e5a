"""One rule for what a whole word is, shared by every command that takes one."""

from tests.support import through_both_doors

# A file, a word, a line on which it stands whole, and a line on which it is only part of names.
SAMPLES = [
    ("f.py", "gr", "gr = (gr)", "größe = ögr"),
    ("f.py", "用户", "用户 = 1", "用户名 = 新用户"),
    ("f.py", "cafe", "cafe = 1", "cafe\u0301 = cafe2"),
    ("f.py", "कम", "कम = 1", "कमी = कमल"),
    ("f.txt", "имя", "«имя», имя…", "имя_файла время_имя"),
    ("f.js", "el", "el = f(el);", "$el = el$;"),
    ("f.ts", "$el", "$el.hide();", "$element = my$el;"),
    ("f.sh", "el", "echo $el ${el}", "echo $else"),
    ("f.py", ".load", "obj.load(1)", "obj.loads(1)"),
    ("f.py", "load(", "load(x)", "reload(x)"),
]


@through_both_doors
class Words:
    def test_word_leaves_longer_names_alone(self):
        self.ok(
            self.door.edit(
                self.put("f", "load reload load_all (load)\nload"),
                "get",
                old="load",
                all=True,
                word=True,
            )
        )
        self.assertFile("f", "get reload load_all (get)\nget")
        self.refused(
            self.door.batch("f", [{"old": "load", "content": "x", "word": True}]), "no whole word"
        )

    def test_edit_replaces_only_whole_words(self):
        for name, word, whole, parts in SAMPLES:
            with self.subTest(word):
                self.put(name, f"{parts}\n{whole}\n")
                self.ok(self.door.edit(name, "new", old=word, all=True, word=True))
                self.assertFile(name, f"{parts}\n{whole.replace(word, 'new')}\n")

    def test_grep_finds_the_same_words(self):
        """But for those with punctuation in or beside them, where it follows ripgrep."""
        for name, word, whole, parts in SAMPLES:
            if word in (".load", "load(") or (name, word) == ("f.js", "el"):
                continue
            with self.subTest(word):
                self.put(name, f"{parts}\n{whole}\n")
                self.assertEqual(
                    self.door.grep(word, name, word=True, fixed=True).lines, {2: whole}
                )

    def test_rename_replaces_the_same_words(self):
        for name, word, whole, parts in SAMPLES[:8]:
            with self.subTest(word):
                self.put(name, f"{parts}\n{whole}\n")
                self.ok(self.door.patch(f"*** rename {word}=new {name}\n"))
                self.assertFile(name, f"{parts}\n{whole.replace(word, 'new')}\n")

    def test_the_rule_holds_in_other_encodings(self):
        self.put("gbk", "用户名 = 用户\n".encode("gbk"))
        self.ok(self.door.edit("gbk", "user", old="用户", word=True))
        self.assertFile("gbk", "用户名 = user\n".encode("gbk"))
        self.put("wide", "größe = gr\n".encode("utf-16"))
        self.ok(self.door.edit("wide", "group", old="gr", word=True))
        self.assertFile("wide", "größe = group\n".encode("utf-16"))
