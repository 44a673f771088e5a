"""The real Claude Code, driven by a scripted model."""

import json
import re
from pathlib import Path
from uuid import uuid4

from harness import (
    CART,
    FSTATE,
    LONG,
    PATCH,
    PATCHED,
    ScriptedHost,
    receipt_of,
    server_sent,
    text_of,
    use,
)

PLUGIN = "mcp__plugin_fstate_fstate"
ALLOWED = ("--allowedTools", PLUGIN, "mcp__fstate", "Bash", "Agent", "EnterWorktree", "Skill")
WRITE = {"op": "write", "path": "cart.py", "content": "RATE = 3\n"}


def tool(name, **arguments):
    return use(f"{PLUGIN}__{name}", **arguments)


def bare_tool(name, **arguments):
    """A tool of the server that was added without the plugin."""
    return use(f"mcp__fstate__{name}", **arguments)


def bash(command):
    return use("Bash", command=command)


def sub_agent(**options):
    task = {"description": "Help", "prompt": "Help.", "subagent_type": "general-purpose"}
    return use("Agent", **task, run_in_background=False, **options)


def events(turn, number):
    usage = {"input_tokens": 100, "output_tokens": 1}
    if isinstance(turn, str):
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": turn}
        reason = "end_turn"
    else:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": turn.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(turn.arguments)}
        reason = "tool_use"
    message = {"id": uuid4().hex, "role": "assistant", "model": "mock", "content": []}
    return server_sent(
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    )


class ClaudeCode(ScriptedHost):
    def setUp(self):
        super().setUp()
        self.env.update(
            ANTHROPIC_BASE_URL=self.url,
            ANTHROPIC_API_KEY="mock",
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        )

    def answer(self, path, _, request):
        if "count_tokens" in path:
            return 200, {"input_tokens": 100}
        if not request.get("tools"):
            return 200, events("A title.", 0)
        contents = [message["content"] for message in request["messages"]]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        results = [text_of(block["content"]) for block in blocks if block["type"] == "tool_result"]
        turn = self.next_turn(request, results)
        return 200, events(turn, self.turns)

    def install_plugin(self):
        self.call("sh", "-ec", self.documented("Claude Code", "sh"))

    def install_server(self):
        self.call("sh", "-ec", self.documented("Claude Code", "sh", index=1))

    def converse(self, script, *options, mode="default", allowed=ALLOWED, prompts=("go",)):
        messages = [{"type": "user", "message": {"role": "user", "content": p}} for p in prompts]
        stdin = "".join(json.dumps(message) + "\n" for message in messages)
        streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        command = ["claude", "--print", *streams, "--permission-mode", mode, *options, *allowed]
        self.play(script, *command, stdin=stdin)

    def worktree(self):
        (folder,) = (self.project / ".claude/worktrees").iterdir()
        return folder

    def assert_only_patched_in(self, folder, reply):
        self.assertEqual((folder / "cart.py").read_text(), PATCHED, reply)
        self.assertEqual((self.project / "cart.py").read_text(), CART)

    def test_the_manifest_is_valid(self):
        self.call("claude", "plugin", "validate", self.checkout())

    def test_the_plugin_as_documented(self):
        def script():
            offered = {row["name"] for row in self.request["tools"] if not row.get("defer_loading")}
            self.assertLessEqual({f"{PLUGIN}__show", f"{PLUGIN}__hledit"}, offered)
            yield from self.show_grep_patch(tool)
            yield from self.reach_and_budget(tool)
            self.assertIn("No such tool", (yield tool("hook", cwd=str(self.tmp))))
            self.assertIn("Launching skill", (yield use("Skill", skill="fstate")))

        self.install_plugin()
        self.converse(script(), "--add-dir", self.added)

    def test_the_server_alone_as_documented(self):
        def script():
            yield from self.show_grep_patch(bare_tool)
            yield from self.reach_and_budget(bare_tool)

        self.install_server()
        self.converse(script(), "--add-dir", self.added)

    def test_the_plugin_for_one_run_from_an_awkward_path(self):
        self.converse(self.show_grep_patch(tool), "--plugin-dir", self.checkout("我的 插件"))

    def test_a_sub_agent_in_a_worktree_edits_its_own_checkout(self):
        def script():
            yield sub_agent(isolation="worktree")
            self.assert_only_patched_in(self.worktree(), (yield tool("patch", patch=PATCH)))
            astray = PATCH.replace("cart.py", str(self.project / "cart.py"))
            self.assertIn("outside the workspace", (yield tool("patch", patch=astray)))
            yield "Patched."
            self.assertIn("    return sum(items)", (yield tool("show", places=["cart.py"])))

        self.install_plugin()
        self.converse(script())

    def test_without_hooks_a_sub_agent_in_a_worktree_must_give_full_paths(self):
        def script():
            yield sub_agent(isolation="worktree")
            self.assertIn("give full paths", (yield bare_tool("patch", patch=PATCH)))
            patch = PATCH.replace("cart.py", str(self.worktree() / "cart.py"))
            self.assert_only_patched_in(self.worktree(), (yield bare_tool("patch", patch=patch)))
            yield "Patched."
            self.assertIn("    return sum(items)", (yield bare_tool("show", places=["cart.py"])))

        self.install_server()
        self.converse(script())

    def enter_a_worktree(self, tool):
        yield tool("show", places=["cart.py"])
        entered = yield use("EnterWorktree", name="side")
        reply = yield tool("patch", patch=PATCH)
        self.assert_only_patched_in(Path(re.search(r"/\S+/side", entered)[0]), reply)

    def test_the_plugin_follows_the_session_into_a_worktree(self):
        self.install_plugin()
        self.converse(self.enter_a_worktree(tool))

    def test_the_server_alone_follows_the_session_into_a_worktree(self):
        self.install_server()
        self.converse(self.enter_a_worktree(bare_tool))

    def test_a_parent_cannot_wipe_out_its_sub_agents_edit(self):
        def script():
            yield tool("show", places=["cart.py"])
            yield sub_agent()
            yield tool("patch", patch=PATCH)
            yield "Patched."
            for arguments in ({"op": "undo", "path": "cart.py"}, WRITE):
                reply = yield tool("hledit", **arguments)
                self.assertEqual((self.project / "cart.py").read_text(), PATCHED, reply)
            self.assertIn("stale", reply)

        self.install_plugin()
        self.converse(script())

    def test_parent_and_sub_agent_are_apart_in_the_shell_too(self):
        def script():
            first = yield bash(f"{FSTATE} read cart.py")
            again = f"{FSTATE} read cart.py --since {receipt_of(first)}"
            yield sub_agent()
            self.assertIn("1:RATE = 2", (yield bash(again)))
            self.assert_unchanged((yield bash(again)))
            yield bash(f"{FSTATE} patch <<'EOF'\n{PATCH}EOF")
            yield "Patched."
            for command in ("undo cart.py", "write cart.py --content x"):
                reply = yield bash(f"{FSTATE} {command}")
                self.assertEqual((self.project / "cart.py").read_text(), PATCHED, reply)
            self.assertIn("stale", reply)

        self.install_plugin()
        self.converse(script())

    def test_plan_mode_can_look_but_not_patch(self):
        def script():
            self.assertIn("    return sum(items)", (yield tool("show", places=["cart.py"])))
            self.assertIn("1:RATE = 2", (yield tool("grep", pattern="RATE")))
            self.assertIn("plan mode", (yield tool("patch", patch=PATCH)))

        self.install_plugin()
        self.converse(script(), mode="plan")
        self.assertEqual((self.project / "cart.py").read_text(), CART)

    def test_the_hooks_grant_no_permission(self):
        def script():
            self.assertIn("permission", (yield tool("patch", patch=PATCH)))
            self.assertIn("approval", (yield bash(f"{FSTATE} write cart.py --content x")))

        self.install_plugin()
        self.converse(script(), allowed=())
        self.assertEqual((self.project / "cart.py").read_text(), CART)

    def test_what_the_host_cuts_from_a_shell_call_is_not_delivered(self):
        def script():
            yield from self.read_what_was_crowded_out(bash)
            read = f"{FSTATE} read cart.py"
            reply = yield bash(f"{read}; cat long.txt")
            self.assertIn("too large", reply)
            self.assertIn(
                "force", (yield bash(f"echo '*** Delete File: cart.py' | {FSTATE} patch"))
            )
            reply = yield bash(f"{FSTATE} read b.txt; false")
            self.assertNotIn(LONG[140], reply)
            reply = yield bash(f"{FSTATE} read b.txt --since {receipt_of((reply))}")
            self.assertIn(LONG[140], reply)

        self.install_plugin()
        self.converse(script())

    def test_lowered_limits(self):
        self.install_plugin()
        self.env.update(BASH_MAX_OUTPUT_LENGTH="4000", MAX_MCP_OUTPUT_TOKENS="2000")
        self.converse(self.tools_under_a_lowered_limit(tool))
        self.converse(self.shell_under_a_lowered_limit(bash))
        del self.env["BASH_MAX_OUTPUT_LENGTH"]
        (self.home / ".claude/settings.json").write_text('{"bashOutputMaxChars": 4000}')
        self.converse(self.shell_under_a_lowered_limit(bash))

    def test_after_a_rewind_a_read_gives_the_text_again(self):
        session = str(uuid4())

        def before():
            yield "Ready."
            yield from self.read_by_receipt(bash)

        def after():
            self.assertNotIn("RATE = 2", json.dumps(self.request["messages"]))
            self.assertIn("1:RATE = 2", (yield bash(f"{FSTATE} read cart.py")))

        self.install_plugin()
        self.converse(before(), "--session-id", session, prompts=("go", "/fstate read it"))
        (transcript,) = self.home.glob(f".claude/projects/*/{session}.jsonl")
        entries = map(json.loads, transcript.read_text().splitlines())
        ready = next(entry["uuid"] for entry in entries if entry["type"] == "assistant")
        self.converse(after(), "--resume", session, "--resume-session-at", ready)
