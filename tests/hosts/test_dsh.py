"""The real DSH, driven by a scripted model."""

import json
import re
import shlex
import tempfile
from pathlib import Path

from harness import (
    CART,
    FSTATE,
    PATCH,
    PATCHED,
    ROOT,
    SERVER,
    TOOLS,
    HostTest,
    ScriptedHost,
    receipt_of,
    use,
)

SKILL = "file-state-cache"
# Over the 8,192 characters from which DSH prunes a result.
BODY = [f"line {number} of a file that is long enough to be pruned" for number in range(1, 251)]
OVERFLOW = {
    "error": {"code": "context_length_exceeded", "message": "over the maximum context length"}
}


def bash(command, **options):
    return use("bash", command=command, description="Run a step", **options)


def tool(name, **arguments):
    return use(f"fstate_{name}", **arguments)


def native_edit(old, new, path="cart.py"):
    return use("edit", file_path=path, old_string=old, new_string=new)


def chunks(turn, number):
    if isinstance(turn, str):
        delta = {"content": turn}
        last = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    else:
        function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        delta = {"tool_calls": [call]}
        usage = {"prompt_tokens": turn.tokens, "completion_tokens": 1}
        last = {"choices": [{"delta": {}, "finish_reason": "tool_calls"}], "usage": usage}
    first = {"choices": [{"delta": delta}]}
    return [f"data: {json.dumps(first)}", f"data: {json.dumps(last)}", "data: [DONE]"]


class Dsh(ScriptedHost):
    def setUp(self):
        super().setUp()
        del self.env["FSTATE_HOME"]
        self.env.update(
            PATH=f"{TOOLS}/dsh/node_modules/.bin:{self.env['PATH']}",
            DSH_HOME=str(self.home / ".dsh"),
            DSH_TELEMETRY_DISABLED="1",
            DSH_PERMISSION_MODE="workspace-write",
            DEEPSEEK_API_KEY="mock",
            DEEPSEEK_BASE_URL=self.url,
            DEEPSEEK_SEARCH_BASE_URL=self.url,
            npm_config_offline="true",
            npm_config_update_notifier="false",
        )
        (self.project / "src").mkdir()
        (self.project / "src/long.txt").write_text("\n".join(BODY) + "\n")
        self.commit(self.project)
        self.summaries = 0

    def answer(self, _, headers, request):
        if "x-deepseek-harness-compact" in headers:
            self.summaries += 1
            return 200, chunks("A summary.", 0)
        if not request.get("tools"):
            return 200, chunks("A title.", 0)
        messages = request["messages"]
        turn = self.next_turn(
            request, [row["content"] for row in messages if row["role"] == "tool"]
        )
        if turn is OVERFLOW:
            return 400, OVERFLOW
        return 200, chunks(turn, self.turns)

    @property
    def context(self):
        return "\n".join(str(message["content"]) for message in self.request["messages"])

    def install(self, source):
        self.call("dsh", "plugin", "--profile", "headless", "add", source)

    def converse(self, script, **env):
        self.play(script, "dsh", "--profile", "headless", "go", **env)

    def assert_body(self, reply):
        self.assertIn("\n".join(f"{number}:{line}" for number, line in enumerate(BODY, 1)), reply)

    def load_and_read_twice(self, needs_receipt=False):
        """Do as the skill says, from the folder that DSH names."""
        _, header, instructions = (ROOT / "SKILL.md").read_text().split("---\n", 2)
        self.assertIn(SKILL, self.context)
        self.assertIn(re.search("description: (.{40})", header)[1], self.context)
        skill = yield use("skill", name=SKILL)
        self.assertIn(instructions.strip(), skill)
        self.assertNotIn(header, skill)
        base = re.search(r"Base directory.*?: (/.*)", skill)[1]
        self.fstate = f"sh {shlex.quote(base)}/scripts/fstate"
        self.read = f"{self.fstate} read {shlex.quote(str(self.project))}/src/long.txt"
        first = yield bash(self.read, workdir="src")
        self.assert_body(first)
        if needs_receipt:
            self.assert_body((yield bash(self.read)))
        since = f" --since {receipt_of(first)}" if needs_receipt else ""
        self.assert_unchanged((yield bash(self.read + since)))

    def whole_conversation(self):
        yield from self.load_and_read_twice()

        yield use(
            "subagent", description="Read it", prompt="Read the file.", run_in_background=False
        )
        self.assertNotIn(BODY[125], self.context)  # this turn is the sub-agent's
        self.assert_body((yield bash(self.read)))
        yield "Read."
        self.assert_unchanged((yield bash(self.read)))

        self.assertIn(BODY[125], self.context)
        yield bash("true")._replace(tokens=900_000)
        self.assertNotIn(BODY[125], self.context)
        self.assertEqual(self.summaries, 0)  # so it was pruned
        self.assert_body((yield bash(self.read)))
        self.assert_unchanged((yield bash(self.read)))

        yield OVERFLOW
        self.assertNotIn(BODY[125], self.context)
        self.assertGreater(self.summaries, 0)
        self.assert_body((yield bash(self.read)))
        self.assert_unchanged((yield bash(self.read)))

    def test_as_documented(self):
        def script():
            yield from self.load_and_read_twice()
            shown = yield bash(f"{self.fstate} show cart.py::total")
            self.assertIn("    return sum(items)", shown)
            self.assertIn("1:RATE = 2", (yield bash(f"{self.fstate} grep RATE")))
            reply = yield bash(f"{self.fstate} patch <<'EOF'\n{PATCH}EOF")
            self.assertEqual((self.project / "cart.py").read_text(), PATCHED, reply)
            yield from self.read_what_was_crowded_out(bash)

        self.call("sh", "-ec", self.documented("DSH", "sh"))
        self.converse(script())

    def test_from_a_folder(self):
        self.install(self.checkout("我的 插件"))
        self.converse(self.whole_conversation(), DSH_PERMISSION_MODE="danger-full-access")
        self.assertTrue((self.home / ".dsh/fstate-cache/v1").is_dir())

    def test_from_a_git_url(self):
        self.install(self.git_url())
        self.converse(self.whole_conversation())

    def test_as_a_copied_skill(self):
        self.checkout(f"home/.dsh/skills/{SKILL}")
        self.converse(self.load_and_read_twice(needs_receipt=True))

    def test_when_the_default_cache_cannot_be_created(self):
        self.install(self.checkout())
        (self.home / ".dsh/fstate-cache").write_text("a file in the folder's place stops even root")
        self.converse(self.load_and_read_twice())
        self.assertTrue((self.project / ".fstate-cache/v1").is_dir())
        self.assertEqual(self.call("git", "status", "--porcelain").stdout, "")

        # With no repository to mark the workspace, only DSH can tell where its root is.
        self.call("rm", "-r", ".git", ".fstate-cache")
        self.converse(self.load_and_read_twice())
        self.assertEqual(
            list(self.project.rglob(".fstate-cache")), [self.project / ".fstate-cache"]
        )

    def test_what_a_program_reads_in_code_mode_is_not_delivered(self):
        def script():
            yield from self.load_and_read_twice()
            (self.project / "other.txt").write_text("seen by a program\n")
            read = self.read.replace("src/long.txt", "other.txt")
            code = (
                f"return await tools.bash({json.dumps({'command': read, 'description': 'Read'})})"
            )
            self.assertIn(
                "1:seen by a program", (yield use("run_code", code=code, description="Read"))
            )
            self.assertIn("1:seen by a program", (yield bash(read)))
            self.assertIn(
                "1:seen by a program", (yield use("run_code", code=code, description="Read"))
            )

        self.install(self.checkout())
        self.converse(script(), DSH_TOOLS_MODE="both")

    def test_the_tools_are_the_servers_and_the_prompt_says_when_to_use_them(self):
        listing = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
        served = json.loads(self.call(*SERVER, "--tools", "split", stdin=listing).stdout)

        def script():
            offered = {row["function"]["name"]: row["function"] for row in self.request["tools"]}
            self.assertLessEqual({"read", "grep", "edit"}, offered.keys())
            for each in served["result"]["tools"]:
                ours = offered[f"fstate_{each['name']}"]
                self.assertEqual(ours["parameters"], each["inputSchema"])
                self.assertEqual(ours["description"], each["description"])
            prompt = self.request["messages"][0]["content"]
            self.assertGreater(
                prompt.index("prefer fstate_show"), prompt.index("Use the grep tool")
            )
            yield from self.show_grep_patch(tool)
            reply = yield tool("show", places=["long.txt:1-2000"])
            self.assert_arrived_whole(reply)
            self.assertIn("next: fstate_show places=", reply)
            # The tools and the model's own commands are one conversation.
            self.assertIn("RATE * sum", (yield tool("changes")))
            reply = yield bash(f"{FSTATE} undo")
            self.assertEqual((self.project / "cart.py").read_text(), CART, reply)

        self.install(self.checkout("it's 我的 $(插件)"))
        self.converse(script())

    def test_a_models_arguments_are_never_shell_text(self):
        rows = [
            'it\'s "quoted"',
            "$(touch ran) `touch ran` $HOME",
            "EOF",
            "'; touch ran; '",
            "中 😀 \\n",
        ]
        name = "a '$(touch ran)' b.txt"

        def script():
            reply = yield tool("patch", patch="\n+".join([f"*** Add File: {name}", *rows]))
            self.assertEqual((self.project / name).read_text().splitlines(), rows, reply)
            self.assertIn("\n".join(rows), (yield tool("show", places=[name])))
            self.assertIn(f"2:{rows[1]}", (yield tool("grep", pattern=rows[1], fixed=True)))
            self.assertIn("ERROR: ", (yield tool("show", places=["x\ntouch ran\n"])))

        self.install(self.checkout())
        self.converse(script())
        self.assertEqual(list(self.tmp.rglob("ran")), [])

    def test_dshs_own_edit_follows_a_whole_show_or_a_patch(self):
        cart = self.project / "cart.py"

        def script():
            yield tool("grep", pattern="RATE")
            yield tool("show", places=["cart.py::total"])
            self.assertIn("requires reading", (yield native_edit("RATE = 2", "RATE = 3")))
            yield tool("show", places=["cart.py"])
            reply = yield native_edit("RATE = 2", "RATE = 3")
            self.assertEqual(cart.read_text(), CART.replace("2", "3"), reply)
            yield tool("patch", patch=PATCH)
            reply = yield native_edit("RATE = 3", "RATE = 2")
            self.assertEqual(cart.read_text(), PATCHED, reply)
            yield tool("show", places=["cart.py"])
            cart.write_text(CART + "# theirs\n")
            reply = yield native_edit("RATE = 2", "RATE = 4")
            self.assertEqual(cart.read_text(), CART + "# theirs\n", reply)
            yield tool("show", places=["cart.py"])
            yield tool("patch", patch="*** Delete File: cart.py")
            reply = yield use("write", file_path="cart.py", content="again\n")
            self.assertEqual(cart.read_text(), "again\n", reply)

        self.install(self.checkout())
        self.converse(script())

    def test_no_patch_leaves_the_workspace(self):
        # The sandbox allows /tmp, where the other scratch folders are.
        outside = Path(self.enterContext(tempfile.TemporaryDirectory(dir=TOOLS))) / "cart.py"
        outside.write_text(CART)

        def script():
            self.assertIn("RATE = 2", (yield tool("show", places=[str(outside)])))
            for astray in (PATCH.replace("cart.py", str(outside)), f"*** {outside}.new\n+x\n"):
                reply = yield tool("patch", patch=PATCH + astray)
                self.assertIn(f"can't write outside {self.project}", reply)

        self.install(self.checkout())
        self.converse(script())
        self.assertEqual(list(outside.parent.iterdir()), [outside])
        self.assertEqual([outside.read_text(), (self.project / "cart.py").read_text()], [CART] * 2)

    def test_under_read_only_the_tools_look_and_a_patch_says_why_it_cannot_land(self):
        def script():
            self.assertIn("    return sum(items)", (yield tool("show", places=["cart.py::total"])))
            self.assertIn("1:RATE = 2", (yield tool("grep", pattern="RATE")))
            self.assertNotIn("ERROR", (yield tool("changes")))
            for patch in (PATCH, "*** new.py\n+x = 1\n", "*** Delete File: cart.py\n"):
                self.assertIn(
                    "sandbox is read-only", (yield tool("patch", patch=patch, force=True))
                )
            self.assertIn("ERROR", (yield bash(f"{FSTATE} patch <<< {shlex.quote(PATCH)}")))

        self.install(self.checkout())
        self.converse(script(), DSH_PERMISSION_MODE="read-only")
        self.assertEqual(self.call("git", "status", "--porcelain", "--ignored").stdout, "")


class OtherVersions(HostTest):
    """The plugin among imitated services: a newer version's, or broken ones."""

    def load(self, services, **env):
        (self.project / "cart.py").write_text(CART)
        script = Path(__file__).with_name("imitated_dsh.mjs")
        return json.loads(self.call("node", script, json.dumps(services), **env).stdout)

    def test_newer_spellings(self):
        found = self.load(["tools", "shell", "shellEnv", "systemPrompt"])
        self.assertEqual((found["warnings"], found["sections"]), ([], [1500.5]))
        self.assertIn("1:RATE = 2", found["reply"])

    def test_the_skill_outlives_any_service(self):
        services = ["tools", "shell", "shellEnv", "systemPrompt"]
        for missing in services:
            others = [name for name in services if name != missing]
            for offered in (others, [*others, f"empty {missing}"]):
                with self.subTest(offered):
                    found = self.load(offered)
                    self.assertEqual((found["skills"], found["sections"]), ([SKILL], []))
                    self.assertEqual("reply" in found, missing == "systemPrompt")

    def test_without_python_there_are_no_tools(self):
        programs = self.tmp / "bin"
        programs.mkdir()
        (programs / "node").symlink_to(TOOLS / "main/bin/node")
        found = self.load(["tools", "shell", "shellEnv"], PATH=programs, FSTATE_PYTHON="")
        self.assertEqual((found["skills"], "reply" in found), ([SKILL], False))
        self.assertIn("needs Python 3.8", found["warnings"][0])
